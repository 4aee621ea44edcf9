//! `.git/damaged`, where a repair puts what it sets aside, and its report of what was lost.

use std::fs;
use std::path::{Path, PathBuf};

use crate::base::damage;
use crate::base::disk::{self, At};
use crate::base::protocol::Result;

pub const DAMAGED_DIR: &str = "damaged";
const REPORT: &str = "report.txt";

/// Returns what repairs have reported for the repository at `dir`, and the folder with what they have set aside.
pub fn reports(dir: &Path) -> Option<(String, PathBuf)> {
    let damaged = dir.join(".git").join(DAMAGED_DIR);
    let text = String::from_utf8_lossy(&fs::read(damaged.join(REPORT)).ok()?).trim().replace('\n', " ");
    Some((text, damaged))
}

pub fn report(git_dir: &Path, sentences: &str) -> Result<()> {
    tracing::warn!("{} was repaired", git_dir.display());
    let file = git_dir.join(DAMAGED_DIR).join(REPORT);
    let earlier = disk::optional(fs::read(&file)).at(&file)?.unwrap_or_default();
    Ok(disk::replace(&file, format!("{}{sentences}\n", String::from_utf8_lossy(&earlier)))?)
}

pub fn set_aside(git_dir: &Path, path: &Path) -> Result<()> {
    let place = git_dir.join(DAMAGED_DIR).join(path.strip_prefix(git_dir).unwrap_or(path));
    Ok(disk::relocate(path, &damage::unused_name(&place))?)
}
