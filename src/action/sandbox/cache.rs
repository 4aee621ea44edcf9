//! The cache in which a workspace's commands keep their downloads. No program outside the sandbox reads it, so a
//! command cannot poison what the user's own builds use. Every function blocks on disk I/O.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::time::SystemTime;

use super::variables;
use crate::action::authority::PathPolicy;
use crate::action::changes::{Layer, remove_tree};
use crate::action::retention;
use crate::base::config::Environment;
use crate::base::disk::{self, At};
use crate::base::folder::Folder;

const STORE: &str = "caches";
/// Toolchains that keep their packages outside `~/.cache`. Each gets an overlay, so that a command also finds
/// the packages that the user has.
const PACKAGE_STORES: [&str; 2] = [".m2/repository", "go/pkg"];

pub struct Cache {
    /// The path of `~/.cache`, and the folder that is shown there.
    pub in_home: Option<(PathBuf, PathBuf)>,
    pub layers: Vec<Layer>,
    /// The variables that send other toolchains to the cache.
    pub variables: Vec<(&'static str, PathBuf)>,
    dir: PathBuf,
    _lock: File,
}

impl Cache {
    /// Commands that run at the same time get separate caches, since overlays cannot share an upper layer.
    pub fn open(
        data: &Folder,
        policy: &PathPolicy,
        environment: &Environment,
        has_overlays: bool,
    ) -> io::Result<Self> {
        let (dir, lock) = lock_a_free_one(data, policy)?;
        let place = disk::resolve(&policy.home.join(".cache"));
        let is_apart = |path: &PathBuf| {
            let mut others = policy.closed.iter().chain([&policy.workspace]);
            !others.any(|other| other.starts_with(path) || path.starts_with(other))
        };
        let cargo =
            environment.path("CARGO_HOME").ok().flatten().unwrap_or_else(|| policy.home.join(".cargo"));
        let mut cache =
            Self { in_home: None, layers: Vec::new(), variables: Vec::new(), dir: dir.clone(), _lock: lock };
        if is_apart(&place) && disk::create_dirs(&place).is_ok() {
            disk::create_dirs(&dir.join("home"))?;
            cache.variables =
                vec![("npm_config_cache", place.join("npm")), ("GRADLE_USER_HOME", place.join("gradle"))];
            cache.variables.extend((!cargo.is_dir()).then(|| ("CARGO_HOME", place.join("cargo"))));
            cache
                .variables
                .extend((!policy.home.join("go/pkg").is_dir()).then(|| ("GOMODCACHE", place.join("go"))));
            for (variable, settings) in variables::registries_without_logins(&policy.home) {
                disk::replace(&dir.join("home").join(variable), settings)?;
                cache.variables.push((variable, place.join(variable)));
            }
            cache.in_home = Some((place, dir.join("home")));
        }
        let stores = PACKAGE_STORES.iter().map(|store| policy.home.join(store)).chain([cargo]);
        for (number, store) in stores.map(|store| disk::resolve(&store)).enumerate() {
            if has_overlays && store.is_dir() && is_apart(&store) {
                cache.layers.push(Layer::create(&store, &dir.join(format!("store-{number}")))?);
            }
        }
        Ok(cache)
    }

    /// Writes a file that is to be mounted in the sandbox, and returns its path.
    pub fn keep(&self, name: &str, text: &str) -> io::Result<PathBuf> {
        let file = self.dir.join(name);
        std::fs::write(&file, text).at(&file).map(|()| file)
    }
}

fn lock_a_free_one(data: &Folder, policy: &PathPolicy) -> io::Result<(PathBuf, File)> {
    let name = disk::sha256_hex(policy.workspace.as_os_str().as_encoded_bytes());
    let mut number = 0;
    loop {
        let dir = data.state(STORE).join(format!("{}-{number}", &name[..16]));
        if !dir.exists() {
            // The service may run for months without a start.
            prune(data)?;
            disk::create_dirs(&dir)?;
        }
        let lock = File::open(&dir).at(&dir)?;
        match lock.try_lock() {
            Ok(()) => return lock.set_modified(SystemTime::now()).map(|()| (dir, lock)),
            Err(std::fs::TryLockError::WouldBlock) => number += 1,
            Err(error) => return Err(error.into()),
        }
    }
}

/// Removes the caches that no command has used for 30 days.
pub fn prune(data: &Folder) -> io::Result<()> {
    for dir in disk::children(&data.state(STORE))? {
        if retention::is_expired(&dir, SystemTime::now())? {
            remove_tree(&dir)?;
        }
    }
    Ok(())
}
