//! Exports and imports a whole history in the format that `git bundle` writes and `git clone` reads.

use std::path::Path;

use git2::{Oid, Repository};

use super::advance::OldHistory;
use super::repo::Repo;
use super::{MemFs, pack};
use crate::base::protocol::{Error, Result};
use crate::base::sync::blocking;

const SIGNATURE: &str = "# v2 git bundle\n";

/// Bundles the repository at `dir` up to `tip`, or else its last commit. Returns `None` if it has no commits.
pub fn bundle(dir: &Path, tip: Option<Oid>) -> Result<Option<Vec<u8>>> {
    super::repo::configure_libgit2();
    let git = Repository::open(dir)?;
    let tip = if tip.is_some() { tip } else { super::repo::tip(&git)? };
    let Some(tip) = tip else { return Ok(None) };
    let pack = pack::whole(&git, tip)?;
    Ok(Some([format!("{SIGNATURE}{tip} HEAD\n{tip} refs/heads/main\n\n").as_bytes(), &pack].concat()))
}

/// Creates an empty repository to fetch into.
pub fn init_scratch(dir: &Path) -> Result<()> {
    super::repo::configure_libgit2();
    crate::base::disk::create_dirs(dir)?;
    Ok(Repository::init_opts(dir, git2::RepositoryInitOptions::new().external_template(false)).map(drop)?)
}

impl MemFs {
    /// Bundles each repository, in the order of `RepoKind::ALL`. No turn waits for it.
    pub async fn bundles(&self) -> Result<[Option<Vec<u8>>; 3]> {
        let this = self.clone();
        blocking(move || {
            let bundle_all = || {
                let [main, private, subconscious] = this.dirs.each_ref().map(|dir| bundle(dir, None));
                Ok([main?, private?, subconscious?])
            };
            match bundle_all() {
                Err(Error::Repository(_)) => {
                    this.with_blocking(super::Store::repair).and_then(|_| bundle_all())
                }
                bundles => bundles,
            }
        })
        .await
    }
}

impl Repo {
    /// Imports a bundle as the history of an empty repository.
    pub fn import_history(&mut self, bundle: &[u8]) -> Result<()> {
        let tip = self.unbundle(bundle)?;
        self.advance(tip, OldHistory::Kept)
    }

    /// Imports a bundle's history under `reference`, leaving the current branch unchanged.
    pub(super) fn import_as_ref(&self, reference: &str, bundle: &[u8]) -> Result<()> {
        self.git.reference(reference, self.unbundle(bundle)?, true, "")?;
        Ok(())
    }

    /// Stores a bundle's objects, and returns its last commit.
    fn unbundle(&self, bundle: &[u8]) -> Result<Oid> {
        let parts = || {
            let rest = bundle.strip_prefix(SIGNATURE.as_bytes())?;
            let tip = str::from_utf8(rest.get(..40)?).ok()?.parse::<Oid>().ok()?;
            Some((tip, &rest[memchr::memmem::find(rest, b"\n\n")? + 2..]))
        };
        let (tip, pack) =
            parts().ok_or_else(|| Error::InvalidArgument("the history is not a git bundle".into()))?;
        self.add_pack(pack).map(|()| tip)
    }
}
