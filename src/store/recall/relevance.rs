//! Chooses what to recall unasked. A search always has a best hit, so this asks for more: that the hit clearly
//! shares the message's subject.

use rusqlite::Result;

use super::english;
use super::index::{self, CONVERSATION, MEMORY, Ranked, Stored};
use super::matches::Matches;
use super::query::Query;
use super::rank;
use super::scope::Scope;
use super::vectors::Similarities;
use crate::base::protocol::{Hit, Quote};
use crate::store::memfs::LEDGER;

const MAX_RECALLED: usize = 3;
/// The limit on the words that are looked up, which bounds what a long message costs.
const MAX_TERMS: usize = 12;
/// A word names no subject if more than this share of the passages has it, and more than `FEW` of them.
const COMMON_SHARE: f64 = 0.03;
const FEW: usize = 20;
/// The share of the message's subject words that a note must have, and that an earlier message must have.
const NOTE_SHARE: f64 = 0.25;
const MESSAGE_SHARE: f64 = 0.5;
/// The similarity, in standard deviations, at which a note needs no word in common.
const CLEAR_SIMILARITY: f64 = 3.5;
/// These folders of memory are in the prompt already, or hold no facts.
const SKIPPED_FOLDERS: [&str; 4] = ["system", "skills", "tasks", LEDGER];

/// What a turn can use.
#[derive(Clone)]
pub struct Relevance {
    pub with_outside: bool,
    /// What was recalled before, and is still in the window.
    pub known: Vec<Quote>,
}

/// Whether a message has any word that could name a subject.
pub fn has_subject(query: &Query) -> bool {
    !subject_words(query).is_empty()
}

fn subject_words(query: &Query) -> Vec<String> {
    let is_subject = |term: &&String| !english::is_everyday(term) && term.len() > 2;
    query.terms.iter().filter(is_subject).take(MAX_TERMS).cloned().collect()
}

impl Relevance {
    /// Returns up to `MAX_RECALLED` passages. A user's message is followed by the reply that it got.
    pub(super) fn select(&self, scope: &Scope<'_>, similarities: Option<&Similarities>) -> Result<Vec<Hit>> {
        let words = subject_words(scope.query);
        let mut matches = Matches::find(scope, &words)?;
        let most = FEW.max((scope.size()? as f64 * COMMON_SHARE) as usize);
        matches.terms.retain(|term| term.ids.len() <= most);
        let mut recalled: Vec<Stored> = Vec::new();
        let ranked = rank::rank(scope, &[], &matches, similarities)?.into_iter();
        let mut count = 0;
        for Ranked { passage, .. } in ranked.filter(|it| is_clear(it, matches.terms.len())) {
            if !self.can_use(&passage) || recalled.iter().any(|it| it.text == passage.text) {
                continue;
            }
            let reply = scope.passage(passage.id + 1)?.filter(|next| self.is_reply_to(&passage, next));
            // A question alone tells nothing.
            if passage.is_question() && reply.is_none() {
                continue;
            }
            recalled.retain(|it| it.id != passage.id + 1 || reply.is_none());
            recalled.extend([passage].into_iter().chain(reply));
            count += 1;
            if count == MAX_RECALLED {
                break;
            }
        }
        Ok(recalled.into_iter().map(|passage| passage.hit(0.0)).collect())
    }

    fn is_reply_to(&self, message: &Stored, next: &Stored) -> bool {
        [&message.role, &next.role].map(Option::as_deref) == [Some("user"), Some("assistant")]
            && next.provenance.is_private() == message.provenance.is_private()
            && self.can_use(next)
    }

    fn can_use(&self, passage: &Stored) -> bool {
        let folder = passage.source.split_once('/').map(|(folder, _)| folder);
        let is_wanted = match &*passage.kind {
            MEMORY => folder.is_none_or(|folder| !SKIPPED_FOLDERS.contains(&folder)),
            kind => kind == CONVERSATION && passage.role.is_some(),
        };
        let is_known = self.known.iter().any(|known| match &known.entry {
            Some(_) => known.entry == passage.entry,
            None => {
                known.from == passage.source
                    && passage.text.replace('\n', " ").contains(known.text.trim_matches('…'))
            }
        });
        is_wanted && !is_known && (self.with_outside || !passage.provenance.is_outside())
    }
}

/// `subject_words` is the number of such words in the message.
fn is_clear(ranked: &Ranked, subject_words: usize) -> bool {
    let shared = ranked.terms.count_ones();
    let share = f64::from(shared) / subject_words.max(1) as f64;
    if index::is_note(ranked.passage.id) {
        share >= NOTE_SHARE || ranked.similarity >= CLEAR_SIMILARITY
    } else {
        share > MESSAGE_SHARE
            || (shared >= 2 && share >= NOTE_SHARE)
            || (shared > 0 && ranked.similarity >= CLEAR_SIMILARITY)
    }
}
