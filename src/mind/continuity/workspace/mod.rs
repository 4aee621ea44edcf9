//! Makes an agent from the folder of OpenClaw or Hermes. That folder is only read. Every function blocks on disk I/O.

mod copier;
mod hermes;
mod jobs;
mod openclaw;

use std::path::Path;
use std::sync::Arc;

use super::staging::{StagedAgent, StagingArea};
use crate::base::protocol::{Error, Result};

pub fn read(staging: &Arc<StagingArea>, dir: &Path) -> Result<StagedAgent> {
    if hermes::is_home(dir) {
        return hermes::read(staging, dir);
    }
    match openclaw::Installation::at(dir, staging) {
        Some(installation) => installation.read(staging),
        None => Err(Error::InvalidArgument(format!(
            "{} is no folder of OpenClaw or Hermes, which would have a SOUL.md. \
             For an older Souveraine's folder, run `souveraine migrate --from`",
            dir.display()
        ))),
    }
}
