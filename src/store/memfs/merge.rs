//! Merges two devices' changes. The merge always succeeds, loses no line and writes no conflict markers.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use git2::{Delta, DiffFindOptions, ErrorCode, FileFavor, MergeFileInput, MergeFileOptions, Oid};

use super::folders::{CONFLICTS, JOURNAL};
use super::objects::Batch;
use super::repo::Repo;
use super::snapshot::{self, Blob, Snapshot};
use super::{INBOX, LEDGER, MANIFEST};
use crate::base::protocol::{Conflict, Result};
use crate::base::text::frontmatter_length;

/// The paths that the service writes. The same change made there on two devices counts once.
const SERVICE_PATHS: [&str; 4] = ["system", LEDGER, INBOX, MANIFEST];
/// The folders of logs, in which a merge keeps the lines that both sides added.
const LOGS: [&str; 3] = [JOURNAL, LEDGER, INBOX];

impl Repo {
    /// Returns a commit that descends from both `ours` and `theirs`, and the conflicts.
    pub(super) fn merge(&self, ours: Oid, theirs: Oid) -> Result<(Oid, Vec<Conflict>)> {
        let base = match self.git.merge_base(ours, theirs) {
            Ok(base) if base == theirs => return Ok((ours, Vec::new())),
            Ok(base) if base == ours => return Ok((theirs, Vec::new())),
            Err(error) if error.code() == ErrorCode::NotFound => None,
            base => Some(base?),
        };
        let base_files = base.map(|base| snapshot::of(&self.git, Some(base))).transpose()?;
        let our_files = snapshot::of(&self.git, Some(ours))?;
        let their_files = snapshot::of(&self.git, Some(theirs))?;
        let (mut files, mut displaced) = self.merge_files(base_files.as_ref(), &our_files, &their_files)?;
        // A file on one side may be a folder on the other.
        let folders: BTreeSet<_> =
            files.keys().flat_map(|path| path.ancestors().skip(1)).map(Path::to_owned).collect();
        displaced.extend(files.extract_if(.., |path, _| folders.contains(path)));
        let mut conflicts = Vec::new();
        for (path, blob) in displaced {
            let copy = conflict_copy_path(&path, blob);
            conflicts.push(Conflict {
                path: path.display().to_string(),
                copy: copy.display().to_string(),
                renamed: false,
            });
            files.insert(copy, blob);
        }
        if let Some(base) = base {
            conflicts.extend(self.renamed_and_edited(base, ours, theirs)?);
            conflicts.extend(self.renamed_and_edited(base, theirs, ours)?);
        }
        let mut batch = Batch::new(&self.git, 0)?;
        let tree = snapshot::write(&self.git, &mut batch, &files)?;
        batch.finish()?;
        let merge = self.sign_as_owner("Merge another device's changes", tree, &[ours, theirs])?;
        Ok((merge, conflicts))
    }

    /// Returns the files that `mover` renamed while `editor` changed them. The merge keeps both names.
    fn renamed_and_edited(&self, base: Oid, mover: Oid, editor: Oid) -> Result<Vec<Conflict>> {
        let tree = |commit| self.git.find_commit(commit)?.tree();
        let base = tree(base)?;
        let editor = tree(editor)?;
        let mut changes = self.git.diff_tree_to_tree(Some(&base), Some(&tree(mover)?), None)?;
        changes.find_similar(Some(DiffFindOptions::new().renames(true)))?;
        let conflict = |delta: git2::DiffDelta<'_>| {
            let old = delta.old_file().path()?;
            let new = delta.new_file().path()?;
            let is_edited = editor.get_path(old).ok()?.id() != delta.old_file().id();
            is_edited.then(|| Conflict {
                path: new.display().to_string(),
                copy: old.display().to_string(),
                renamed: true,
            })
        };
        Ok(changes.deltas().filter(|delta| delta.status() == Delta::Renamed).filter_map(conflict).collect())
    }

    /// Returns the merged files, and the other side's version of each file that could not be merged.
    /// Unrelated histories have no `base`.
    fn merge_files(
        &self,
        base: Option<&Snapshot>,
        ours: &Snapshot,
        theirs: &Snapshot,
    ) -> Result<(Snapshot, Snapshot)> {
        let mut files = Snapshot::new();
        let mut displaced = Snapshot::new();
        for path in ours.keys().chain(theirs.keys()).collect::<BTreeSet<_>>() {
            // The same line added on two devices counts twice: "took a pill" on each means two pills.
            let is_note = |base: &Snapshot| {
                base.contains_key(path) && !SERVICE_PATHS.iter().any(|it| path.starts_with(it))
            };
            let keeps_duplicates = base.is_some_and(|base| path.starts_with(JOURNAL) || is_note(base));
            let are_related = base.is_some();
            let kept = match [base, Some(ours), Some(theirs)].map(|side| side?.get(path).copied()) {
                [base, ours, theirs] if base == theirs || (ours == theirs && !keeps_duplicates) => ours,
                [base, ours, theirs] if base == ours || path == Path::new(MANIFEST) => theirs,
                [base, Some(ours), Some(theirs)] => {
                    let merged = self.merge_file(path, [base, Some(ours), Some(theirs)], are_related)?;
                    if merged.is_none() || self.headers_conflict([base, Some(ours), Some(theirs)])? {
                        displaced.insert(path.clone(), theirs);
                    }
                    Some(merged.map_or(ours, |id| Blob { id, ..ours }))
                }
                // An edit wins over a deletion.
                [_, ours, theirs] => ours.or(theirs),
            };
            files.extend(kept.map(|blob| (path.clone(), blob)));
        }
        Ok((files, displaced))
    }

    /// Whether the frontmatter conflicts. That can happen even in a log, whose entries always merge.
    fn headers_conflict(&self, [base, ours, theirs]: [Option<Blob>; 3]) -> Result<bool> {
        let sides = [self.content(base)?, self.content(ours)?, self.content(theirs)?];
        Ok(base.is_some() && merged_header([&sides[0], &sides[1], &sides[2]])?.is_none())
    }

    /// Merges one file, or returns `None` if both sides changed the same lines.
    fn merge_file(&self, path: &Path, versions: [Option<Blob>; 3], are_related: bool) -> Result<Option<Oid>> {
        let sides = [self.content(versions[0])?, self.content(versions[1])?, self.content(versions[2])?];
        let [old, ours, theirs] = &sides;
        let is_log = LOGS.iter().any(|folder| path.starts_with(folder));
        let is_text = versions[1..].iter().flatten().all(|blob| blob.is_file())
            && !sides.iter().any(|side| side.contains(&0));
        let merged = if !is_text {
            (ours == theirs).then(|| ours.clone())
        } else if is_log && !are_related {
            // The common start of two copies of one log must not be duplicated.
            Some(union(&common_start(ours, theirs), ours, theirs)?)
        } else if is_log {
            Some(merge_log([old, ours, theirs])?)
        } else {
            merge_note([old, ours, theirs], versions[0].is_some())?
        };
        Ok(merged.map(|content| self.git.blob(&content)).transpose()?)
    }
}

/// Merges a log, keeping both sides' lines. If the frontmatter conflicts, ours is kept.
fn merge_log(sides: [&[u8]; 3]) -> Result<Vec<u8>> {
    let [base, ours, theirs] = sides;
    let Some(body) = appended(sides) else { return union(base, ours, theirs) };
    let header = merged_header(sides)?.unwrap_or_else(|| split(ours).0.to_vec());
    Ok([header, body].concat())
}

/// Merges any other text file, or returns `None` on a conflict. If both sides only appended, it keeps both.
fn merge_note(sides: [&[u8]; 3], has_base: bool) -> Result<Option<Vec<u8>>> {
    if has_base
        && let Some(body) = appended(sides)
        && let Some(header) = merged_header(sides)?
    {
        return Ok(Some([header, body].concat()));
    }
    three_way(sides, FileFavor::Normal)
}

/// If both sides only appended to the body, returns the body with our new lines and then theirs.
fn appended(sides: [&[u8]; 3]) -> Option<Vec<u8>> {
    let [old, ours, theirs] = sides.map(|side| split(side).1);
    let ends_line = |text: &[u8]| text.last().is_none_or(|end| *end == b'\n');
    let added = |new| {
        let rest: &[u8] = <[u8]>::strip_prefix(new, old)?;
        if ends_line(old) || rest.is_empty() {
            Some(rest)
        } else {
            rest.strip_prefix(b"\n").or(rest.strip_prefix(b"\r\n"))
        }
    };
    let more = added(ours).and(added(theirs))?;
    let gap: &[u8] = if ends_line(ours) || more.is_empty() { b"" } else { b"\n" };
    Some([ours, gap, more].concat())
}

fn common_start(a: &[u8], b: &[u8]) -> Vec<u8> {
    let lines = |text| <[u8]>::split_inclusive(text, |byte| *byte == b'\n');
    lines(a).zip(lines(b)).take_while(|(a, b)| a == b).flat_map(|(line, _)| line).copied().collect()
}

/// Merges by keeping both sides' lines. Frontmatter is merged separately, so that no key appears twice.
pub fn union(base: &[u8], ours: &[u8], theirs: &[u8]) -> Result<Vec<u8>> {
    let header = merged_header([base, ours, theirs])?.unwrap_or_else(|| split(ours).0.to_vec());
    let bodies = [base, ours, theirs].map(|side| split(side).1);
    Ok([header, three_way(bodies, FileFavor::Union)?.unwrap_or_else(|| bodies[1..].concat())].concat())
}

fn merged_header(sides: [&[u8]; 3]) -> Result<Option<Vec<u8>>> {
    three_way(sides.map(|side| split(side).0), FileFavor::Normal)
}

/// Splits a file into its frontmatter and its body.
fn split(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(frontmatter_length(text))
}

/// Runs git's three-way merge, and returns `None` on a conflict.
fn three_way(sides: [&[u8]; 3], favor: FileFavor) -> Result<Option<Vec<u8>>> {
    let [base, ours, theirs] = sides.map(|side| {
        let mut input = MergeFileInput::new();
        input.content(side);
        input
    });
    if sides.iter().all(|side| side.is_empty()) {
        return Ok(Some(Vec::new()));
    }
    // Without diff3 style, git keeps a line that two additions share only once, which breaks them apart.
    let merged = git2::merge_file(
        &base,
        &ours,
        &theirs,
        Some(MergeFileOptions::new().favor(favor).style_diff3(true)),
    )?;
    Ok(merged.is_automergeable().then(|| merged.content().to_vec()))
}

/// Returns the path for a conflict copy. It includes the content hash, so every device picks the same one.
fn conflict_copy_path(path: &Path, blob: Blob) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!("-{:.8}", blob.id.to_string()));
    Path::new(CONFLICTS)
        .join(path)
        .with_file_name(name)
        .with_added_extension(path.extension().unwrap_or_default())
}
