//! Joins two devices' changes. It always succeeds, loses no line, and writes no conflict marker.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use git2::{ErrorCode, FileFavor, MergeFileInput, MergeFileOptions, Oid};

use super::repo::Repo;
use super::snapshot::{self, Blob, Snapshot};
use super::{INBOX, LEDGER, MANIFEST};
use crate::protocol::{Conflict, Result};

/// Outside `system/`, so that the second version is in no prompt.
pub const CONFLICTS: &str = "conflicts";
/// Files to which both sides add lines.
const LOGS: [&str; 3] = ["journal", LEDGER, INBOX];

impl Repo {
    /// A commit that has both in its history.
    pub(super) fn merge(&self, ours: Oid, theirs: Oid) -> Result<(Oid, Vec<Conflict>)> {
        let base = match self.git.merge_base(ours, theirs) {
            Ok(base) if base == theirs => return Ok((ours, Vec::new())),
            Ok(base) if base == ours => return Ok((theirs, Vec::new())),
            Err(error) if error.code() == ErrorCode::NotFound => None,
            base => Some(base?),
        };
        let read = |commit| snapshot::of(&self.git, commit);
        let (mut files, mut displaced) =
            self.merge_files(&read(base)?, &read(Some(ours))?, &read(Some(theirs))?)?;
        // A file on one side may be a folder on the other.
        let folders: BTreeSet<_> =
            files.keys().flat_map(|path| path.ancestors().skip(1)).map(Path::to_owned).collect();
        displaced.extend(files.extract_if(.., |path, _| folders.contains(path)));
        let keep = |(path, blob): (PathBuf, Blob)| {
            let copy = copy_of(&path, blob);
            files.insert(copy.clone(), blob);
            Conflict { path: path.display().to_string(), copy: copy.display().to_string() }
        };
        let conflicts = displaced.into_iter().map(keep).collect();
        let tree = snapshot::write(&self.git, &files)?;
        Ok((self.sign_own(&self.git, "Merge another device's changes", tree, &[ours, theirs])?, conflicts))
    }

    /// The merged files, and their versions of those that could not be merged.
    fn merge_files(
        &self,
        base: &Snapshot,
        ours: &Snapshot,
        theirs: &Snapshot,
    ) -> Result<(Snapshot, Snapshot)> {
        let (mut files, mut displaced) = (Snapshot::new(), Snapshot::new());
        for path in ours.keys().chain(theirs.keys()).collect::<BTreeSet<_>>() {
            let kept = match [base, ours, theirs].map(|side| side.get(path).copied()) {
                [base, ours, theirs] if base == theirs || ours == theirs => ours,
                [base, ours, theirs] if base == ours || path == Path::new(MANIFEST) => theirs,
                [base, Some(ours), Some(theirs)] => {
                    Some(self.merge_file(path, base, ours, theirs)?.unwrap_or_else(|| {
                        displaced.insert(path.clone(), theirs);
                        ours
                    }))
                }
                // A change outlives a deletion.
                [_, ours, theirs] => ours.or(theirs),
            };
            files.extend(kept.map(|blob| (path.clone(), blob)));
        }
        Ok((files, displaced))
    }

    fn merge_file(&self, path: &Path, base: Option<Blob>, ours: Blob, theirs: Blob) -> Result<Option<Blob>> {
        let sides = [self.content(base)?, self.content(Some(ours))?, self.content(Some(theirs))?];
        let [old, one, other] = &sides;
        let merged = if !ours.is_file() || !theirs.is_file() || sides.iter().any(|side| side.contains(&0)) {
            None
        } else if LOGS.iter().any(|folder| path.starts_with(folder))
            || (base.is_some() && both_appended([old, one, other])?)
        {
            Some(union(old, one, other)?)
        } else {
            three_way([old, one, other], FileFavor::Normal)?
        };
        Ok(merged.map(|content| self.git.blob(&content)).transpose()?.map(|id| Blob { id, ..ours }))
    }
}

/// Whether each side has only added lines at the end, and their frontmatter agrees.
fn both_appended(sides: [&[u8]; 3]) -> Result<bool> {
    let parts = sides.map(|side| side.split_at(frontmatter_length(side)));
    let [old, ours, theirs] = parts.map(|(_, body)| body);
    let has_grown =
        old.last().is_none_or(|end| *end == b'\n') && ours.starts_with(old) && theirs.starts_with(old);
    Ok(has_grown && three_way(parts.map(|(header, _)| header), FileFavor::Normal)?.is_some())
}

/// Keeps the lines of both. Frontmatter is merged apart, since a key must not come twice.
pub fn union(base: &[u8], ours: &[u8], theirs: &[u8]) -> Result<Vec<u8>> {
    let parts = [base, ours, theirs].map(|side| side.split_at(frontmatter_length(side)));
    let header = three_way(parts.map(|(header, _)| header), FileFavor::Normal)?;
    let body = three_way(parts.map(|(_, body)| body), FileFavor::Union)?;
    Ok([
        header.unwrap_or_else(|| parts[1].0.to_vec()),
        body.unwrap_or_else(|| [parts[1].1, parts[2].1].concat()),
    ]
    .concat())
}

/// With both its rules, however an editor saved them.
pub fn frontmatter_length(text: &[u8]) -> usize {
    let is_rule =
        |line: &[u8]| String::from_utf8_lossy(line).trim_start_matches('\u{feff}').trim_end() == "---";
    let lines: Vec<_> = text.split_inclusive(|byte| *byte == b'\n').collect();
    let is_end = |(index, line): &(usize, &&[u8])| *index > 0 && is_rule(line) && line.ends_with(b"\n");
    let end = lines.iter().enumerate().find(is_end).filter(|_| is_rule(lines[0]));
    end.map_or(0, |(index, _)| lines[..=index].iter().map(|line| line.len()).sum())
}

/// `None` if both changed the same lines.
fn three_way(sides: [&[u8]; 3], favor: FileFavor) -> Result<Option<Vec<u8>>> {
    let [base, ours, theirs] = sides.map(|side| {
        let mut input = MergeFileInput::new();
        input.content(side);
        input
    });
    if sides.iter().all(|side| side.is_empty()) {
        return Ok(Some(Vec::new()));
    }
    let merged = git2::merge_file(&base, &ours, &theirs, Some(MergeFileOptions::new().favor(favor)))?;
    Ok(merged.is_automergeable().then(|| merged.content().to_vec()))
}

/// Named by its content, so that every device gives it the same name.
fn copy_of(path: &Path, blob: Blob) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!("-{:.8}", blob.id.to_string()));
    Path::new(CONFLICTS)
        .join(path)
        .with_file_name(name)
        .with_added_extension(path.extension().unwrap_or_default())
}

#[cfg(test)]
#[test]
fn frontmatter_is_found_with_a_bom_and_crlf() {
    for header in ["---\na: b\n---\n", "\u{feff}--- \r\na: b\r\n---\r\n"] {
        assert_eq!(frontmatter_length(format!("{header}Body\n---\n").as_bytes()), header.len());
    }
    assert_eq!([&b""[..], b"Body\n---\n", b"---\nBody\n"].map(frontmatter_length), [0; 3]);
}
