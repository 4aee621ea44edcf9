//! Packs the commits that other devices lack.

use std::process::Stdio;

use git2::Oid;
use tokio::io::AsyncWriteExt;

use super::{MemFs, RepoKind};
use crate::base::config::Environment;
use crate::base::protocol::{Error, Result};
use crate::base::text;

impl MemFs {
    /// Returns a git pack of the history of `tip` since `base`.
    ///
    /// It runs git, since libgit2 cannot write a thin pack, and would send all of a wide folder's tree for each
    /// change in it.
    pub async fn pack(
        &self,
        environment: &Environment,
        repo_kind: RepoKind,
        tip: Oid,
        base: Option<Oid>,
    ) -> Result<Vec<u8>> {
        let failed =
            |why: &str| Error::Failed(format!("git cannot pack memory: {}", text::headline(why, 400)));
        let mut git = environment.command("git");
        git.args(["--git-dir=.git", "--no-replace-objects", "pack-objects"])
            .args(["--revs", "--thin", "--delta-base-offset", "--stdout", "--quiet"])
            .current_dir(&self.dirs[repo_kind as usize])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        let mut child = git.spawn().map_err(|error| failed(&error.to_string()))?;
        let revisions = base.map_or_else(|| format!("{tip}\n"), |base| format!("{tip}\n^{base}\n"));
        if let Some(mut stdin) = child.stdin.take() {
            stdin.write_all(revisions.as_bytes()).await?;
        }
        let output = child.wait_with_output().await?;
        if output.status.success() {
            Ok(output.stdout)
        } else {
            Err(failed(&String::from_utf8_lossy(&output.stderr)))
        }
    }
}
