//! The lines at the end of a commit's message that say where the change came from.

use git2::{Commit, Oid};

pub const TURN_TRAILER: &str = "Turn: ";
pub const OUTSIDE_TRAILER: &str = "Outside-text: ";
/// A file that was written after outside text, in a commit that a repair could not keep. It holds a JSON array of
/// the path and the source.
pub const OUTSIDE_FILE_TRAILER: &str = "Outside-file: ";
/// A rewritten commit's original id, by which devices match their histories.
pub const WAS_TRAILER: &str = "Was: ";
/// Marks a `memory forget`. It holds an id and the length of each phrase.
pub const EPOCH_TRAILER: &str = "Epoch: ";
/// Marks a repair that has rewritten the history. It holds the number of objects that were lost.
pub const REPAIR_TRAILER: &str = "Lost-objects: ";

pub fn outside_sources(commit: &Commit<'_>) -> Vec<String> {
    trailers(commit, OUTSIDE_TRAILER)
}

pub fn trailers(commit: &Commit<'_>, name: &str) -> Vec<String> {
    let message = String::from_utf8_lossy(commit.message_bytes());
    message.lines().filter_map(|line| line.strip_prefix(name)).map(str::to_owned).collect()
}

/// Returns the id that a commit had before any rewrite.
pub fn origin(commit: &Commit<'_>) -> Oid {
    trailers(commit, WAS_TRAILER).pop().and_then(|id| id.parse().ok()).unwrap_or(commit.id())
}

/// Splits a commit message into its free text and the trailers that hold only ids and numbers.
pub fn split(commit: &Commit<'_>) -> (String, Vec<String>) {
    let message = String::from_utf8_lossy(commit.message_bytes());
    let is_id_trailer = |line: &&str| {
        [TURN_TRAILER, WAS_TRAILER, EPOCH_TRAILER, REPAIR_TRAILER].iter().any(|name| line.starts_with(name))
    };
    let (trailers, prose): (Vec<_>, Vec<_>) = message.lines().partition(is_id_trailer);
    (prose.join("\n").trim_end().to_owned(), trailers.into_iter().map(str::to_owned).collect())
}
