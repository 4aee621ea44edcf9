//! Finds and sets aside damage to the files in `.git` that are not objects. It needs no open repository.

use std::fs;
use std::path::Path;

use git2::{ErrorClass, Oid, Repository};

use super::advance;
use super::damaged_dir::{report, set_aside};
use crate::base::disk;
use crate::base::protocol::Result;

/// A file's name, how to tell that it is intact, and what its loss means.
pub type GitFile = (&'static str, fn(&Path, &[u8]) -> bool, &'static str);

const FILES: [GitFile; 5] = [
    ("HEAD", |_, bytes| lines(bytes).is_some_and(is_head), "Nothing was lost."),
    ("config", is_config, "If memory had a remote, name it again: `souveraine memory sync URL`."),
    ("packed-refs", is_packed_refs, "Branches and tags that you made with git may be missing."),
    (
        "allowed_signers",
        |_, bytes| !bytes.contains(&0) && str::from_utf8(bytes).is_ok(),
        "The next sync may ask you to accept your other devices again.",
    ),
    (
        advance::INTENT_FILE,
        |_, bytes| lines(bytes).and_then(advance::parse_intent).is_some(),
        "Run the last `memory sync` or `memory forget` again.",
    ),
];

/// Returns the text without its last line end, if it is text and has one.
fn lines(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))?.strip_suffix('\n')
}

fn is_id(text: &str) -> bool {
    text.len() == 40 && text.parse::<Oid>().is_ok()
}

fn is_head(head: &str) -> bool {
    is_id(head) || head.starts_with("ref: refs/")
}

fn is_config(git_dir: &Path, bytes: &[u8]) -> bool {
    !bytes.contains(&0)
        && Repository::open(git_dir).err().is_none_or(|error| error.class() != ErrorClass::Config)
}

fn is_packed_refs(_: &Path, bytes: &[u8]) -> bool {
    let is_line = |line: &str| {
        let id = line.split_once(" refs/").map(|(id, _)| id).or(line.strip_prefix('^'));
        line.starts_with("# pack-refs") || id.is_some_and(is_id)
    };
    bytes.is_empty() || lines(bytes).is_some_and(|text| text.lines().all(is_line))
}

/// It looks at each only once those before it have been dealt with.
pub fn damaged(git_dir: &Path) -> impl Iterator<Item = GitFile> {
    let is_damaged = move |(name, is_intact, _): &GitFile| {
        fs::read(git_dir.join(name)).is_ok_and(|bytes| !is_intact(git_dir, &bytes))
    };
    FILES.into_iter().filter(is_damaged)
}

/// Sets aside each of the `FILES` that is damaged. Returns whether there was one.
pub fn repair(git_dir: &Path) -> Result<bool> {
    let mut has_repaired = false;
    for (name, _, loss) in damaged(git_dir) {
        set_aside(git_dir, &git_dir.join(name))?;
        report(git_dir, &format!("Its git file {name} was damaged. {loss}"))?;
        has_repaired = true;
    }
    if !git_dir.join("HEAD").exists() {
        // Otherwise libgit2 would begin the branch `main`, which the owner may have renamed.
        let logs = disk::children(&git_dir.join("logs/refs/heads"))?.into_iter().filter(|log| log.is_file());
        if let Some(last_used) = logs.max_by_key(|log| log.metadata().and_then(|file| file.modified()).ok()) {
            let branch = last_used.file_name().unwrap_or_default().display();
            disk::replace(&git_dir.join("HEAD"), format!("ref: refs/heads/{branch}\n"))?;
        }
    }
    Ok(has_repaired)
}
