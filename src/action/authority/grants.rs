//! Grants: the permissions that the owner has given by answering "always".

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fmt, io};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::is_hidden_name;
use crate::base::disk::{self, At};
use crate::base::protocol::{Error, GrantInfo, Result, is_named, new_id};
use crate::base::sync::{Locked, blocking};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    Method(String),
    /// Changes to this file.
    File(PathBuf),
    /// Changes in and below this folder, except to hidden files.
    Folder(PathBuf),
    /// Reading this hidden file or folder, also by commands.
    Read(PathBuf),
    /// One method, at one host or in one folder.
    Place {
        method: String,
        place: String,
    },
    /// Sending private memory to the model's server at this address.
    Server(String),
    /// Commands in this project reaching these hosts and git repositories.
    Network {
        project: PathBuf,
        places: Vec<String>,
    },
    /// Commands in this project pushing to this git repository.
    Push {
        project: PathBuf,
        repository: String,
    },
}

#[derive(Clone, Serialize, Deserialize)]
struct Grant {
    id: String,
    time: Timestamp,
    caller: String,
    scope: Scope,
}

pub struct Grants {
    all: Mutex<Vec<Grant>>,
    /// This lock is held while saving, so that the file and `all` agree.
    file: tokio::sync::Mutex<PathBuf>,
}

impl Grants {
    /// Loads the grants. A damaged or unreadable file grants nothing. Blocks on disk I/O.
    pub fn load(file: PathBuf) -> Self {
        let all = read(&file).inspect_err(|error| tracing::warn!("the saved grants are ignored: {error}"));
        Self { all: Mutex::new(all.unwrap_or_default()), file: file.into() }
    }

    pub fn list(&self) -> Vec<GrantInfo> {
        let info = |grant: &Grant| GrantInfo {
            id: grant.id.clone(),
            time: grant.time,
            caller: grant.caller.clone(),
            scope: grant.scope.to_string(),
        };
        self.all.locked().iter().map(info).collect()
    }

    /// Returns the hidden paths that this kind of caller may read.
    pub fn opened_to(&self, caller: &str) -> Vec<PathBuf> {
        let path = |grant: &Grant| match &grant.scope {
            Scope::Read(path) if grant.caller == caller => Some(path.clone()),
            _ => None,
        };
        self.all.locked().iter().filter_map(path).collect()
    }

    pub(super) fn cover(&self, caller: &str, wanted: &Scope) -> bool {
        self.all.locked().iter().any(|grant| grant.caller == caller && grant.scope.covers(wanted))
    }

    pub(super) async fn add(&self, caller: &str, scope: Scope, time: Timestamp) -> Result<()> {
        self.change(|all| {
            all.retain(|grant| grant.scope != scope || grant.caller != caller);
            all.push(Grant { id: new_id("grant"), time, caller: caller.into(), scope });
            Ok(())
        })
        .await
    }

    /// Revokes the grant with this full or short id.
    pub async fn revoke(&self, id: &str) -> Result<()> {
        self.change(|all| match all.extract_if(.., |grant| is_named(&grant.id, id)).count() {
            1 => Ok(()),
            _ => Err(Error::NotFound(format!("{id:?} does not name one grant"))),
        })
        .await
    }

    /// Rereads the file before changing it, so that grants which `load` could not read are not overwritten.
    async fn change(&self, change: impl FnOnce(&mut Vec<Grant>) -> Result<()>) -> Result<()> {
        let file = self.file.lock().await;
        let path = file.clone();
        let mut all = blocking(move || read(&path)).await?;
        change(&mut all)?;
        let path = file.clone();
        let json = serde_json::to_string_pretty(&all).map_err(io::Error::from)?;
        blocking(move || disk::replace(&path, json + "\n")).await?;
        *self.all.locked() = all;
        Ok(())
    }
}

fn read(file: &Path) -> io::Result<Vec<Grant>> {
    let Some(json) = disk::read_text(file)? else { return Ok(Vec::new()) };
    let damaged = |error| io::Error::other(format!("it is damaged, so repair or delete it: {error}"));
    serde_json::from_str(&json).map_err(damaged).at(file)
}

impl Scope {
    fn covers(&self, wanted: &Self) -> bool {
        match (self, wanted) {
            (Self::Folder(granted), Self::Folder(wanted)) => {
                wanted.strip_prefix(granted).is_ok_and(|below| !below.iter().any(is_hidden_name))
            }
            (Self::Read(granted), Self::Read(wanted)) => wanted.starts_with(granted),
            (Self::Network { project, places }, Self::Network { project: other, places: wanted }) => {
                project == other && wanted.iter().all(|place| places.contains(place))
            }
            _ => self == wanted,
        }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Method(method) => write!(f, "every use of {method}"),
            Self::Place { method, place } => write!(f, "every use of {method} at {place}"),
            Self::Server(server) => write!(f, "sending private memory to {server}"),
            Self::Network { project, places } => {
                write!(f, "commands in {} reaching {}", project.display(), places.join(", "))
            }
            Self::Push { project, repository } => {
                write!(f, "pushing from {} to {repository}", project.display())
            }
            Self::Read(path) => write!(f, "reading {}, also by commands", path.display()),
            Self::File(file) => write!(f, "changes to {}", file.display()),
            Self::Folder(folder) => write!(f, "changes in {}, except to hidden files", folder.display()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn grants_that_cannot_be_read_are_not_overwritten() {
        let dir = tempfile::tempdir().unwrap();
        let (file, scope) = (dir.path().join("grants.json"), |name: &str| Scope::Method(name.into()));
        Grants::load(file.clone()).add("agent", scope("old"), Timestamp::UNIX_EPOCH).await.unwrap();
        let whole = std::fs::read(&file).unwrap();
        std::fs::write(&file, "[{").unwrap();
        let grants = Grants::load(file.clone());
        assert!(grants.add("agent", scope("new"), Timestamp::UNIX_EPOCH).await.is_err());

        std::fs::write(&file, whole).unwrap();
        grants.add("agent", scope("new"), Timestamp::UNIX_EPOCH).await.unwrap();
        assert!(grants.cover("agent", &scope("old")) && grants.cover("agent", &scope("new")));
    }
}
