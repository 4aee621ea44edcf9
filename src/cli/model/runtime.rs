//! Installs the programs that run models, with the scripts in `packaging/`.

use std::ffi::OsStr;
use std::process::Command;

use anyhow::Result;

use crate::base::config::Settings;
use crate::base::disk;

const SCRIPTS: [(&str, &str); 4] = [
    ("get-llama", include_str!("../../../packaging/get-llama")),
    ("get-piper", include_str!("../../../packaging/get-piper")),
    ("get-whisper", include_str!("../../../packaging/get-whisper")),
    ("need", include_str!("../../../packaging/need")),
];

/// Returns whether the script has succeeded.
pub fn run(script: &str, argument: impl AsRef<OsStr>, settings: &Settings) -> Result<bool> {
    let dir = tempfile::tempdir_in(settings.folder.models())?;
    for (name, script) in SCRIPTS {
        disk::replace_executable(&dir.path().join(name), script)?;
    }
    // Standard output is for this command's own result.
    let status = Command::new(dir.path().join(script)).arg(argument).stdout(std::io::stderr()).status();
    Ok(status.is_ok_and(|status| status.success()))
}
