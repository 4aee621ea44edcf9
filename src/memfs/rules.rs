//! What may be written to a memory file, and by whom.

use super::{Author, Document, LEDGER, MemPath};
use crate::protocol::{Error, Result};
use crate::text;

pub const MAX_FILE_BYTES: usize = 1024 * 1024;

pub enum Edit {
    /// Replaces the body. Frontmatter in the text is merged into the file's.
    Write(String),
    Append(String),
    Delete,
}

impl Edit {
    /// What the policy and the trail call it.
    pub fn method(&self) -> &'static str {
        match self {
            Self::Write(_) => "memory.write",
            Self::Append(_) => "memory.append",
            Self::Delete => "memory.delete",
        }
    }
}

/// The file after the edit, if the rules allow it.
pub fn revise(path: &MemPath, old: Option<&[u8]>, edit: &Edit, author: &Author) -> Result<Option<String>> {
    if path.is_in("system/dynamic") {
        return Err(Error::NotPermitted("system/dynamic/ is written by the service alone".into()));
    }
    if matches!(edit, Edit::Append(_)) && text::decode(old.unwrap_or_default()).is_err() {
        return Err(Error::Conflict(format!(
            "{path} is not UTF-8, and appending would damage it; convert it first"
        )));
    }
    let before = Document::parse(&text::decode_lossy(old.unwrap_or_default()));
    let mut after = before.clone();
    if !matches!(edit, Edit::Append(_)) {
        after.clear();
    }
    if let Edit::Write(text) | Edit::Append(text) = edit {
        let given = Document::parse_supplied(text);
        after.merge_header(&given);
        after.append(&given.body);
    }
    check_guards(path, &before, &after, author)?;
    if matches!(edit, Edit::Delete) {
        return Ok(None);
    }
    after.complete()?;
    let text = after.render()?;
    check_size(path, &after, text.len()).map(|()| Some(text))
}

/// `read_only` binds everyone until the owner lifts it, and only the owner moves either guard.
fn check_guards(path: &MemPath, before: &Document, after: &Document, author: &Author) -> Result<()> {
    let by_owner = *author == Author::Owner;
    let is_journal = path.is_in("journal") || path.is_in("private/journal");
    let fault = if before.read_only() && (after.read_only() || !by_owner) {
        "is read-only; the owner can lift that by writing it with read_only: false in its frontmatter"
    } else if !by_owner && before.limit().is_some() && before.limit() != after.limit() {
        "has a limit that only the owner can change"
    } else if is_journal && !after.body.starts_with(before.body.trim_end()) {
        "is a journal, which is append-only; use append"
    } else if !by_owner && path.is_in(LEDGER) && !after.body.starts_with(before.body.trim_end()) {
        "is a ledger, which is append-only; add a line that starts with RESOLVED"
    } else {
        return Ok(());
    };
    Err(Error::NotPermitted(format!("{path} {fault}")))
}

fn check_size(path: &MemPath, document: &Document, bytes: usize) -> Result<()> {
    match document.limit() {
        Some(limit) if document.length() > limit => Err(Error::NotPermitted(format!(
            "{path} would hold {} characters, over its limit of {limit}, so nothing was written. \
             Shorten it, or put the detail in another file",
            document.length()
        ))),
        _ if bytes > MAX_FILE_BYTES => {
            Err(Error::InvalidArgument(format!("{path} would be over the 1 MiB that a memory file may hold")))
        }
        _ => Ok(()),
    }
}
