//! The `memory` command, which reads and edits memory files and shows their history.

use anyhow::Result;
use serde_json::json;

use super::client::Client;
use super::output::{local_time, table, warn};
use super::{forget, sync};
use crate::api::bus::{self, Memory1Proxy};
use crate::base::text::headline;
use crate::store::memfs::MemPath;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List files with their descriptions
    #[command(alias = "list")]
    Ls { folder: Option<String> },
    /// Print a file
    #[command(aliases = ["show", "cat"])]
    Read { path: String },
    /// Replace a file's text with the arguments, or else with standard input
    Write { path: String, words: Vec<String> },
    /// Append text to a file, from the arguments or else standard input
    Append { path: String, words: Vec<String> },
    /// Remove a file; its history stays
    Delete { path: String },
    /// Show a commit's changes
    Diff {
        /// A commit from `memory log`; the default is the latest
        commit: Option<String>,
    },
    /// Revert a commit
    Revert {
        /// A commit from `memory log`; the default is the latest
        commit: Option<String>,
    },
    /// Exchange memory with other devices, through a git remote
    Sync(sync::Sync),
    /// Permanently remove a phrase from every agent's memory, history and conversations
    Forget(forget::Forget),
    /// List the commits to memory, or to one file
    Log {
        path: Option<String>,
        /// How many changes to show
        #[arg(long, short = 'n', default_value_t = 20)]
        limit: u32,
    },
}

impl Command {
    /// For a command that stores text, returns the file and the words that follow it.
    pub fn text_for(&self) -> Option<(&str, &[String])> {
        match self {
            Self::Write { path, words } | Self::Append { path, words } => Some((path, words)),
            _ => None,
        }
    }
}

pub async fn run(client: &Client, command: Command, input: String) -> Result<()> {
    let memory = client.of_agent::<Memory1Proxy<'_>>().await?;
    let output = client.output;
    let (words, is_new) = match command.text_for() {
        Some((path, words)) => {
            (words.join(" "), matches!(memory.read(path).await, Err(bus::Error::NotFound(_))))
        }
        None => (String::new(), false),
    };
    let input = input + &words;
    let has_secret = client.environment.mask().finds(input.as_bytes());
    let (verb, commit, path) = match command {
        Command::Write { path, .. } => ("Wrote", memory.write(&path, input).await?, path),
        Command::Append { path, .. } => ("Added to", memory.append(&path, input).await?, path),
        Command::Delete { path } => ("Deleted", memory.delete(&path).await?, path),
        Command::Sync(options) => return sync::run(client, options).await,
        Command::Forget(options) => return forget::run(client, options).await,
        Command::Diff { commit } => {
            let commit = commit_or_latest(&memory, commit).await?;
            let diff = memory.diff(commit.clone()).await?;
            return output.show(&json!({"commit": commit, "diff": diff}), |_| diff.clone());
        }
        Command::Revert { commit } => {
            let reverted = commit_or_latest(&memory, commit).await?;
            let commit = memory.revert(reverted.clone()).await?;
            return output.show(&json!({"reverted": reverted, "commit": commit}), |_| {
                format!("Reverted {} ({}).", short_commit(&reverted), short_commit(&commit))
            });
        }
        Command::Read { path } => {
            let content = memory.read(&path).await?;
            return output
                .show(&json!({"path": MemPath::parse(&path)?.as_str(), "content": content}), |_| {
                    content.clone()
                });
        }
        Command::Ls { folder } => {
            let files: Vec<_> =
                memory.list(&folder.unwrap_or_default()).await?.into_iter().map(|file| file.0).collect();
            return output.show(&files, |files| match files.as_slice() {
                [] => "No files there.".into(),
                all => table(all.iter().map(|file| [file.path.clone(), file.description.clone()])),
            });
        }
        Command::Log { path, limit } => {
            let changes: Vec<_> = memory
                .log(&path.unwrap_or_default(), limit)
                .await?
                .into_iter()
                .map(|change| change.0)
                .collect();
            return output.show(&changes, |changes| {
                table(changes.iter().map(|change| {
                    [
                        short_commit(&change.commit),
                        local_time(change.time),
                        change.author.clone(),
                        change.summary.clone(),
                        origin(change),
                    ]
                }))
            });
        }
    };
    if has_secret {
        warn("a key was replaced by [secret], since memory is kept in git; store keys in a keyring");
    }
    let path = MemPath::parse(&path)?;
    let commit = Some(commit).filter(|commit| !commit.is_empty());
    output.show(&json!({"path": path.as_str(), "commit": commit}), |_| match &commit {
        // The first word of a sentence is easily given as the file.
        Some(commit) if is_new && !words.is_empty() && !has_secret => {
            format!("Created {path} ({}), with: {}", short_commit(commit), headline(&words, 60))
        }
        Some(commit) if is_new => format!("Created {path} ({}).", short_commit(commit)),
        Some(commit) => format!("{verb} {path} ({}).", short_commit(commit)),
        None => format!("{path} already has that content."),
    })
}

async fn commit_or_latest(memory: &Memory1Proxy<'_>, commit: Option<String>) -> Result<String> {
    let last = memory.log("", 1).await?.pop().map(|change| change.0.commit);
    Ok(commit.or(last).unwrap_or_default())
}

fn short_commit(commit: &str) -> String {
    commit.chars().take(8).collect()
}

fn origin(change: &crate::base::protocol::Change) -> String {
    let turn = change
        .turn
        .as_ref()
        .map(|turn| format!("in turn {}", super::output::short_id(turn)))
        .unwrap_or_default();
    if change.outside.is_empty() {
        turn
    } else {
        format!("{turn}, after outside text: {}", headline(&crate::base::text::list(&change.outside), 80))
    }
}
