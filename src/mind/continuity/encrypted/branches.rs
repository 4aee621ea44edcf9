//! The branches of an encrypted remote.

use git2::Oid;

use crate::base::identity;
use crate::base::protocol::JoinRequest;
use crate::mind::continuity::remote::Branches;

/// The log of batches.
pub const LOG: &str = "encrypted";
const REQUEST_PREFIX: &str = "join-";
const PHRASE_PREFIX: &str = "forget-";
/// Anyone who can write to the remote can leave a request, so only so many are shown.
const MAX_REQUESTS: usize = 20;

/// Returns the branch of a device's request. Its name spells the key, so that listing requests needs no fetch.
pub fn of_request(key: &str) -> String {
    let base64 = key.split(' ').nth(1).unwrap_or_default();
    format!("{REQUEST_PREFIX}{}", base64.replace('/', "_").replace('+', "-"))
}

/// Returns the branch that keeps a forgotten phrase on the remote, until its device has read it.
pub fn of_phrase(commit: impl std::fmt::Display) -> String {
    format!("{PHRASE_PREFIX}{commit}")
}

pub fn phrases(branches: &Branches) -> impl Iterator<Item = (&String, &Oid)> {
    branches.iter().filter(|(name, _)| name.starts_with(PHRASE_PREFIX))
}

pub fn requesting_keys(branches: &Branches) -> impl Iterator<Item = String> {
    let key = |name: &String| {
        let base64 = name.strip_prefix(REQUEST_PREFIX)?.replace('_', "/").replace('-', "+");
        Some(format!("ssh-ed25519 {base64}")).filter(|key| identity::glyphs_of(key).is_some())
    };
    branches.keys().filter_map(key)
}

pub fn requests(branches: &Branches) -> Vec<JoinRequest> {
    requesting_keys(branches).map(|key| describe(&key)).take(MAX_REQUESTS).collect()
}

pub fn describe(key: &str) -> JoinRequest {
    JoinRequest { public_key: key.to_owned(), glyphs: identity::long_glyphs_of(key).unwrap_or_default() }
}

/// Whether the user's `word` is this key, or all of its glyphs.
pub fn names_key(word: &str, key: &str) -> bool {
    let bare = |glyphs: &str| glyphs.replace(|c: char| c == '-' || c.is_whitespace(), "");
    word.split_whitespace().any(|part| key.split(' ').nth(1) == Some(part))
        || identity::long_glyphs_of(key).is_some_and(|glyphs| bare(&glyphs) == bare(word))
}
