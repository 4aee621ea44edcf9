//! What may be written to a memory file, and by whom.

use std::collections::HashSet;

use super::document;
use super::frontmatter::plain_key;
use super::source::Source;
use super::{Author, Document, LEDGER, MemPath};
use crate::base::protocol::{Error, Result};
use crate::base::text;

pub const MAX_FILE_BYTES: usize = 1024 * 1024;

pub enum Edit {
    /// Replaces the body. Frontmatter in the text is merged into the file's.
    Write(String),
    Append(String),
    Delete,
}

impl Edit {
    /// Returns the edit's method name in the policy and the trail.
    pub fn method(&self) -> &'static str {
        match self {
            Self::Write(_) => "memory.write",
            Self::Append(_) => "memory.append",
            Self::Delete => "memory.delete",
        }
    }
}

/// Checks an edit against the rules, and returns the file's new content, or `None` for a deletion.
pub fn revise(path: &MemPath, old: Option<&[u8]>, edit: &Edit, author: &Author) -> Result<Option<Vec<u8>>> {
    if path.is_in("system/dynamic") {
        return Err(Error::NotPermitted("system/dynamic/ is written by the service alone".into()));
    }
    let old = old.unwrap_or_default();
    check_is_readable(path, old, edit, author)?;
    let old_text = text::decode_lossy(old);
    let before = Document::parse(&old_text);
    let new_text = apply(&old_text, &before, edit)?;
    let after = Document::parse(&new_text);
    check_guards(path, &before, &after, author)?;
    if matches!(edit, Edit::Delete) {
        return Ok(None);
    }
    check_header(path, &before, &after)?;
    let new = text::encode_like(old, &new_text);
    check_size(path, &after, new.len()).map(|()| Some(new))
}

fn apply(old: &str, before: &Document, edit: &Edit) -> Result<String> {
    let mut source = Source::parse(old);
    if !matches!(edit, Edit::Append(_)) {
        source.clear_body();
    }
    let (Edit::Write(text) | Edit::Append(text)) = edit else { return Ok(source.render()) };
    let given = Document::parse_supplied(text, before);
    if given.has_header() {
        source.merge_header(&Source::parse(&text::normalize(text)));
    }
    source.append(&given.body);

    let after = Document::parse(&source.render());
    let has_new_first_line = document::first_line(&before.body) != document::first_line(&after.body);
    let is_stale =
        before.is_described_by_first_line() && has_new_first_line && given.text("description").is_none();
    // In a file without frontmatter, a body that starts with a `---` block would be mistaken for some.
    let looks_like_header = after.has_header() && !before.has_header() && !given.has_header();
    if is_stale || looks_like_header || (old.is_empty() && after.text("description").is_none()) {
        source.describe_by_first_line()?;
    }
    Ok(source.render())
}

/// Refuses edits to a file that the author could not have read in full. The owner may still replace it.
fn check_is_readable(path: &MemPath, old: &[u8], edit: &Edit, author: &Author) -> Result<()> {
    let is_blind_write = matches!(edit, Edit::Write(_)) && *author != Author::Owner;
    if (is_blind_write || matches!(edit, Edit::Append(_))) && text::decode(old).is_err() {
        return Err(Error::Conflict(format!(
            "{path} is not UTF-8, and this would damage it; convert it first"
        )));
    }
    if is_blind_write && old.len() > MAX_FILE_BYTES {
        return Err(Error::Conflict(format!(
            "{path} is over 1 MiB, so it cannot be read whole, or replaced"
        )));
    }
    Ok(())
}

fn check_header(path: &MemPath, before: &Document, after: &Document) -> Result<()> {
    if let (Some(stated), None) = (after.get("limit"), after.limit()) {
        return Err(Error::InvalidArgument(format!("limit must be a number of characters, not {stated}")));
    }
    let kept: HashSet<_> = after.keys().map(plain_key).collect();
    if before.keys().any(|key| !kept.contains(&plain_key(key))) {
        return Err(Error::Conflict(format!(
            "the frontmatter of {path} would be damaged by this edit; use an editor"
        )));
    }
    Ok(())
}

/// Enforces `read_only`, `limit` and append-only files. Only the owner can lift the first two, and
/// `read_only` binds the owner too until then.
fn check_guards(path: &MemPath, before: &Document, after: &Document, author: &Author) -> Result<()> {
    let by_owner = *author == Author::Owner;
    let is_journal = path.is_in("journal") || path.is_in("private/journal");
    let reason = if before.read_only() && (after.read_only() || !by_owner) {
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
    Err(Error::NotPermitted(format!("{path} {reason}")))
}

fn check_size(path: &MemPath, document: &Document, bytes: usize) -> Result<()> {
    if let Some(limit) = document.limit()
        && document.length() > limit
    {
        return Err(Error::NotPermitted(format!(
            "{path} would hold {} characters, over its limit of {limit}, so nothing was written. \
             Shorten it, or put the detail in another file",
            document.length()
        )));
    }
    if bytes > MAX_FILE_BYTES {
        return Err(Error::InvalidArgument(format!(
            "{path} would be over the 1 MiB that a memory file may hold"
        )));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADER: &str = "---\n# Mine\nzip: 01234\nversion: 1.10  # Not 1.1\nvegan: no\nalias: a\nalias: b\nlist:\n- x\n\n- y\n---\n\n";

    fn edited(old: &[u8], edit: &Edit) -> Vec<u8> {
        revise(&MemPath::parse("note").unwrap(), Some(old), edit, &Author::Owner).unwrap().unwrap()
    }

    fn written(old: &str, text: &str) -> String {
        String::from_utf8(edited(old.as_bytes(), &Edit::Write(text.into()))).unwrap()
    }

    #[test]
    fn an_append_changes_no_byte_that_is_there() {
        for text in [format!("{HEADER}Body  \n"), "No frontmatter\n".into()] {
            for newline in ["\n", "\r\n", "\r"] {
                for mark in [&b""[..], b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"] {
                    let saved = |text: &str| text::encode_like(mark, &text.replace('\n', newline));
                    let new = edited(&saved(&text), &Edit::Append("One\nTwo".into()));
                    assert_eq!(new, saved(&format!("{text}One\nTwo\n")), "{newline:?} {mark:?}");
                }
            }
        }
    }

    #[test]
    fn a_write_changes_only_the_body_and_the_keys_that_it_names() {
        let old = format!("{HEADER}Old\n");
        assert_eq!(written(&old, "New"), format!("{HEADER}New\n"));
        assert_eq!(written(&old, &old.replace("Old", "New")), format!("{HEADER}New\n"));
        let changed = HEADER.replace("vegan: no", "Vegan: yes").replace("y\n---", "y\ntags: [a]\n---");
        assert_eq!(written(&old, "---\ntags: [a]\nVegan: yes\nversion: 1.10\n---\nNew"), changed + "New\n");
    }

    #[test]
    fn a_description_that_nobody_stated_follows_the_first_line_and_stays_text() {
        let first = written("", "Born on the 24th");
        assert!(!written(&first, "Born on the 25th").contains("24th"));
        assert!(!written(&first, &first.replace("24th\n", "25th\n")).contains("24th"));
        for body in ["read_only: true # \"x\"\n---\n", "---\nAllergy: nuts\n---\n"] {
            for old in ["", "Plain\n"] {
                let document = Document::parse(&written(old, body));
                assert_eq!((document.body.as_str(), document.read_only()), (body, false));
            }
        }
    }
}
