//! Builds signed commits.

use std::fmt::Write;
use std::sync::Arc;

use git2::{ObjectType, Oid, Signature, Time};

use super::objects::Sink;
use super::trailers::{OUTSIDE_TRAILER, TURN_TRAILER};
use crate::base::clock::Clock;
use crate::base::identity::Seed;
use crate::base::mask::Mask;
use crate::base::protocol::{AgentId, Result, TurnId};

/// The namespace that `git verify-commit` expects of an SSH signature.
pub const GIT_SIGNATURES: &str = "git";
pub const OWNER: &str = "owner@souveraine.local";
/// The email suffix of every commit author that the service creates.
pub const DOMAIN: &str = "@souveraine.local";

/// The agent that a memory belongs to. Its seed signs every commit, whoever the author is.
#[derive(Clone)]
pub struct Signer {
    pub agent: AgentId,
    pub seed: Arc<Seed>,
    pub clock: Clock,
    /// Masks secrets before they reach a commit.
    pub mask: Mask,
}

/// Who made a change.
#[derive(Debug, Clone, PartialEq)]
pub enum Author {
    Owner,
    /// An agent. `outside` lists the sources of the outside text that its turn had read.
    Agent {
        name: String,
        turn: Option<TurnId>,
        outside: Vec<String>,
    },
}

impl Signer {
    pub(super) fn email(&self) -> String {
        format!("{}{DOMAIN}", self.agent)
    }

    /// Stores a commit that `author` makes now, without moving any branch.
    pub(super) fn commit(
        &self,
        sink: &mut dyn Sink,
        author: &Author,
        summary: &str,
        tree: Oid,
        parents: &[Oid],
    ) -> Result<Oid> {
        let now = self.clock.now();
        let when = Time::new(now.timestamp().as_second(), now.offset().seconds() / 60);
        let ours = |name: &str| Signature::new(name, &self.email(), &when);
        let (who, message) = match author {
            Author::Owner => (Signature::new("Owner", OWNER, &when)?, format!("{summary}\n")),
            Author::Agent { name, turn, outside } => {
                let turn = turn.as_deref().unwrap_or_default();
                let sources: Vec<_> =
                    outside.iter().map(|source| format!("{OUTSIDE_TRAILER}{source}\n")).collect();
                let message = format!("{summary}\n\n{TURN_TRAILER}{turn}\n{}", sources.concat());
                (ours(name).or_else(|_| ours("Agent"))?, message)
            }
        };
        self.sign(sink, &[who, ours("Souveraine")?], &message, tree, parents)
    }

    /// Stores a commit with this author and committer. Its tree and its parents need not be readable yet, as
    /// libgit2 would want them to be.
    pub(super) fn sign(
        &self,
        sink: &mut dyn Sink,
        [author, committer]: &[Signature<'_>; 2],
        message: &str,
        tree: Oid,
        parents: &[Oid],
    ) -> Result<Oid> {
        let mut header = format!("tree {tree}\n");
        for parent in parents {
            let _ = writeln!(header, "parent {parent}");
        }
        let _ = writeln!(header, "author {}\ncommitter {}", identity(author), identity(committer));
        let signature = self.seed.sign(GIT_SIGNATURES, format!("{header}\n{message}").as_bytes())?;
        let signature = signature.trim_end().replace('\n', "\n ");
        sink.write(ObjectType::Commit, format!("{header}gpgsig {signature}\n\n{message}").as_bytes())
    }
}

fn identity(who: &Signature<'_>) -> String {
    // A line break would end the header, and let the rest of a name pass for other fields.
    let [name, email] =
        [who.name_bytes(), who.email_bytes()].map(|part| String::from_utf8_lossy(part).replace('\n', " "));
    let when = who.when();
    let minutes = when.offset_minutes().abs();
    format!("{name} <{email}> {} {}{:02}{:02}", when.seconds(), when.sign(), minutes / 60, minutes % 60)
}
