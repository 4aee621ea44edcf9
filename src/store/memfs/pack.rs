//! Packs the commits that other devices lack.

use std::io::Cursor;
use std::process::Stdio;

use git2::{Oid, Repository};
use tokio::io::AsyncWriteExt;

use super::pack_writer::PackWriter;
use super::{MemFs, RepoKind, walk};
use crate::base::config::Environment;
use crate::base::protocol::{Error, Result};
use crate::base::sync::blocking;
use crate::base::text;

/// Returns a git pack of the whole history of `tip`. git's own is about twice as large after ten years, since it keeps
/// the short chains of deltas that it finds. Blocks on disk I/O.
pub fn whole(git: &Repository, tip: Oid) -> Result<Vec<u8>> {
    let mut pack = PackWriter::new(Cursor::new(Vec::new()))?;
    walk::pack(git, &[tip], &mut pack)?;
    Ok(pack.finish()?.into_inner())
}

impl MemFs {
    /// Returns a git pack of the history of `tip` since `base`.
    ///
    /// With a base it runs git, since libgit2 cannot write a thin pack, and would send all of a wide folder's tree for
    /// each change in it.
    pub async fn pack(
        &self,
        environment: &Environment,
        repo_kind: RepoKind,
        tip: Oid,
        base: Option<Oid>,
    ) -> Result<Vec<u8>> {
        let dir = self.dirs[repo_kind as usize].clone();
        let Some(base) = base else { return blocking(move || whole(&Repository::open(dir)?, tip)).await };
        let failed =
            |why: &str| Error::Failed(format!("git cannot pack memory: {}", text::headline(why, 400)));
        let mut git = environment.command("git");
        git.args(["--git-dir=.git", "--no-replace-objects", "pack-objects"])
            .args(["--revs", "--thin", "--delta-base-offset", "--stdout", "--quiet"])
            .current_dir(dir)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        let mut child = git.spawn().map_err(|error| failed(&error.to_string()))?;
        if let Some(mut stdin) = child.stdin.take() {
            stdin.write_all(format!("{tip}\n^{base}\n").as_bytes()).await?;
        }
        let output = child.wait_with_output().await?;
        if output.status.success() {
            Ok(output.stdout)
        } else {
            Err(failed(&String::from_utf8_lossy(&output.stderr)))
        }
    }
}
