//! The metadata that sync needs: which agent a memory belongs to, and the URL of its git remote.

use git2::Oid;
use serde::{Deserialize, Serialize};

use super::repo::Repo;
use super::signing::Author;
use crate::base::disk;
use crate::base::protocol::{AgentId, Result};

/// The manifest's file name. It is hidden, so it does not count as a memory file.
pub const MANIFEST: &str = ".agent.json";
const REMOTE: &str = "remote.origin.url";

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub id: AgentId,
    pub name: String,
}

impl Manifest {
    /// Reads the manifest from a commit of the repository at `dir`.
    pub fn at(dir: &std::path::Path, commit: Oid) -> Option<Self> {
        let git = git2::Repository::open(dir).ok()?;
        let entry = git.find_commit(commit).ok()?.tree().ok()?.get_path(MANIFEST.as_ref()).ok()?;
        serde_json::from_slice(git.find_blob(entry.id()).ok()?.content()).ok()
    }
}

impl Repo {
    /// Returns the committed manifest. There is none before the first sync.
    pub fn manifest(&self) -> Option<Manifest> {
        Manifest::at(self.dir(), self.tip().ok()??)
    }

    pub fn set_manifest(&mut self, manifest: &Manifest) -> Result<()> {
        if self.manifest().as_ref() != Some(manifest) {
            disk::replace(&self.dir().join(MANIFEST), format!("{:#}\n", serde_json::json!(manifest)))?;
            self.commit(&[MANIFEST.into()], "Say whose memory this is", &Author::Owner)?;
        }
        Ok(())
    }

    /// Updates the manifest, if one exists.
    pub fn renew_manifest(&mut self, manifest: &Manifest) -> Result<()> {
        if self.manifest().is_some() {
            self.set_manifest(manifest)?;
        }
        Ok(())
    }

    /// Returns the URL of git's `origin` remote.
    pub fn remote(&self) -> Option<String> {
        self.git.config().ok()?.open_level(git2::ConfigLevel::Local).ok()?.get_string(REMOTE).ok()
    }

    pub fn set_remote(&self, url: &str) -> Result<()> {
        if self.remote().as_deref() != Some(url) {
            self.set_config(REMOTE, url)?;
        }
        Ok(())
    }
}
