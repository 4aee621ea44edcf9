//! Finds the installed local models, which are the GGUF files in `models/`.

use std::path::{Path, PathBuf};

use super::Error;
use crate::base::{disk, text};

/// Returns the installed model files, newest first.
pub fn installed(dir: &Path) -> Result<Vec<PathBuf>, Error> {
    let unreadable = |error| Error::NotSetUp(format!("The installed models cannot be read: {error}"));
    let mut files = disk::children(dir).map_err(unreadable)?;
    files.retain(|file| file.extension().is_some_and(|end| end == "gguf") && file.is_file());
    files
        .sort_by_key(|file| std::cmp::Reverse(file.symlink_metadata().and_then(|file| file.modified()).ok()));
    Ok(files)
}

pub fn name(file: &Path) -> String {
    file.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// Returns where the projector lies with which `model` sees pictures, if it has one.
pub fn projector(model: &Path) -> PathBuf {
    model.with_extension("mmproj")
}

/// Returns the file of the named model, or the newest one if no name is given.
pub fn find(dir: &Path, wanted: Option<&str>) -> Result<PathBuf, Error> {
    let files = installed(dir)?;
    let is_wanted = |file: &&PathBuf| {
        wanted.is_none_or(|wanted| name(file).eq_ignore_ascii_case(wanted.trim_end_matches(".gguf")))
    };
    files.iter().find(is_wanted).cloned().ok_or_else(|| {
        let problem = match wanted {
            None => "No model is set up yet.".to_owned(),
            Some(wanted) if files.is_empty() => format!("{wanted} is not installed, and no server is set up for it."),
            Some(wanted) => format!("{wanted} is not installed, only {}.", text::list(files.iter().map(|file| name(file)))),
        };
        Error::NotSetUp(format!(
            "{problem} Run `souveraine init` to connect to a server, or `souveraine model install` to run one here."
        ))
    })
}
