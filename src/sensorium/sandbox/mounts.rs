//! The file system that a command sees. A later mount covers an earlier one.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::Guarded;
use crate::authority::Fence;

#[derive(Default)]
struct Mounts(Vec<OsString>);

/// With `guarded`, only the rest of the workspace is writable. Without, all of home is too.
pub fn arguments(fence: &Fence, guarded: Option<&Guarded>) -> Vec<OsString> {
    let mut mounts = Mounts::default();
    mounts.bind("--ro-bind", "/".as_ref());
    mounts.0.extend(["--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp"].map(Into::into));
    mounts.hide("/run/user".as_ref());
    if fence.home.parent().is_some() {
        mounts.bind(if guarded.is_some() { "--ro-bind-try" } else { "--bind-try" }, &fence.home);
    }
    mounts.bind("--bind", &fence.workspace);

    let secrets = fence.secrets.iter().filter(|_| !fence.are_secrets_open);
    let hidden: BTreeSet<&PathBuf> =
        fence.closed.iter().chain(secrets).filter(|path| path.exists()).collect();
    // A mount point cannot be renamed, so nothing hidden can be moved out from under its cover.
    let is_writable = |dir: &&Path| {
        dir.starts_with(&fence.workspace) || (guarded.is_none() && dir.starts_with(&fence.home))
    };
    let parents: BTreeSet<_> =
        hidden.iter().flat_map(|path| path.ancestors().skip(1)).filter(is_writable).collect();
    for parent in parents {
        mounts.bind("--bind", parent);
    }
    for path in guarded.into_iter().flat_map(Guarded::mountable) {
        mounts.bind("--ro-bind-try", path);
    }
    for path in
        hidden.iter().filter(|path| !hidden.iter().any(|outer| outer != *path && path.starts_with(outer)))
    {
        mounts.hide(path);
    }
    for path in &fence.readable {
        mounts.bind("--ro-bind-try", path);
    }
    mounts.0.extend(["--chdir".into(), fence.workspace.clone().into()]);
    mounts.0
}

impl Mounts {
    fn bind(&mut self, how: &str, path: &Path) {
        self.0.extend([how.into(), path.into(), path.into()]);
    }

    fn hide(&mut self, path: &Path) {
        if path.is_dir() {
            self.0.extend(["--tmpfs".into(), path.into()]);
        } else if path.exists() {
            self.0.extend(["--ro-bind".into(), "/dev/null".into(), path.into()]);
        }
    }
}
