//! The lines at the end of a commit's message that say where the change came from.

use git2::Commit;

pub const TURN_TRAILER: &str = "Turn: ";
pub const OUTSIDE_TRAILER: &str = "Outside-text: ";

pub fn outside_sources(commit: &Commit<'_>) -> Vec<String> {
    trailers(commit, OUTSIDE_TRAILER)
}

pub fn trailers(commit: &Commit<'_>, name: &str) -> Vec<String> {
    let message = String::from_utf8_lossy(commit.message_bytes());
    message.lines().filter_map(|line| line.strip_prefix(name)).map(str::to_owned).collect()
}
