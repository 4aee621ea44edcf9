//! Secrets in the config, and references to where they are stored. References are resolved lazily.

use std::collections::HashMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use std::{fmt, io};

use secret_service::{EncryptionType, SecretService};
use serde::{Deserialize, Serialize, Serializer};

use super::Environment;
use super::small_file::{MAX_BYTES, read_small};
use crate::base::protocol::{Dependency, Health};
use crate::base::sync::blocking;
use crate::base::{disk, text};

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);
/// A keyring may show a dialog, which the user needs time to answer.
const KEYRING_TIMEOUT: Duration = Duration::from_secs(40);

/// A secret's value, which debug output omits.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(…)")
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum SecretRef {
    #[default]
    None,
    Literal(Secret),
    Env(String),
    File(PathBuf),
    Keyring(String),
    /// A shell command that prints the key.
    Command(String),
}

impl SecretRef {
    pub(super) fn file(&self, environment: &Environment) -> Option<PathBuf> {
        let Self::File(path) = self else { return None };
        environment.expand(path, &environment.config_dir().ok()?).ok()
    }

    /// Adds the secret to the mask if it is cheap to look up: a literal, variable or file.
    /// Blocks on disk I/O.
    pub(super) fn mask_if_cheap(&self, environment: &Environment) {
        let text = match self {
            Self::Literal(secret) => Some(secret.0.clone()),
            Self::Env(name) => environment.get(name).map(str::to_owned),
            _ => self.file(environment).filter(|file| file.is_file()).and_then(|file| read_small(&file).ok()),
        };
        environment.mask().learn(&first_line(&text.unwrap_or_default()));
    }

    /// Looks up the secret and adds it to the mask. An error names the reference and says what is missing.
    pub async fn resolve(&self, environment: &Environment) -> Result<Option<Secret>, String> {
        let lookup = async {
            match self {
                Self::None => Ok(String::new()),
                Self::Literal(secret) => Ok(secret.0.clone()),
                Self::Env(name) => environment.require(name).map(str::to_owned),
                Self::File(path) => from_file(self.file(environment).as_ref().unwrap_or(path)).await,
                Self::Keyring(name) => from_keyring(name).await,
                Self::Command(command) => {
                    from_command(command, environment).await.map_err(|error| error.to_string())
                }
            }
        };
        let limit = if matches!(self, Self::Keyring(_)) { KEYRING_TIMEOUT } else { LOOKUP_TIMEOUT };
        let found = tokio::time::timeout(limit, lookup).await;
        let found = found.unwrap_or_else(|_| Err("it did not answer in time".into()));
        let text = found.map_err(|why| format!("the secret {self} is missing: {why}"))?;
        if *self == Self::None {
            return Ok(None);
        }
        let key = first_line(&text);
        if key.is_empty() {
            return Err(format!("the secret {self} is empty"));
        }
        environment.mask().learn(&key);
        Ok(Some(Secret(key)))
    }
}

/// Keeps only the first line, because password managers print notes below the secret.
fn first_line(text: &str) -> String {
    text::headline(&text::normalize(text), usize::MAX)
}

async fn from_file(path: &Path) -> Result<String, String> {
    let mode = tokio::fs::metadata(&path).await.map(|file| file.permissions().mode());
    if mode.is_ok_and(|mode| mode & 0o007 != 0) {
        tracing::warn!("other users can read the key in {}; run chmod 600 on it", path.display());
    }
    let path = path.to_owned();
    blocking(move || read_small(&path)).await.map_err(|error| error.to_string())
}

pub async fn examine_keyring() -> Dependency {
    let is_locked = async {
        let keyring = SecretService::connect(EncryptionType::Dh).await?;
        keyring.get_any_collection().await?.is_locked().await
    };
    let (health, detail, fix) = match tokio::time::timeout(LOOKUP_TIMEOUT, is_locked).await {
        Ok(Ok(false)) => return Dependency::new("keyring", Health::Live, "unlocked"),
        Ok(Ok(true)) => (Health::Refused, "it is locked", "Unlock it, if the config takes a key from there."),
        Ok(Err(_)) => (
            Health::Absent,
            "no Secret Service answers",
            "For ${KEYRING:name} keys, start gnome-keyring, KWallet or KeePassXC.",
        ),
        Err(_) => (Health::Silent, "it does not answer", "Restart it."),
    };
    Dependency::new("keyring", health, detail).fixed_by(fix)
}

async fn from_keyring(name: &str) -> Result<String, String> {
    let keyring = SecretService::connect(EncryptionType::Dh).await.map_err(
        |_| "no keyring (Secret Service) answers; start one, or use ${FILE:path} or ${CMD:command}",
    )?;
    match read_item(&keyring, name).await {
        Ok(Some(bytes)) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
        Ok(None) => Err(format!(
            "store it with `secret-tool store --label=Souveraine service souveraine username {name}`"
        )),
        Err(secret_service::Error::Prompt | secret_service::Error::Locked) => {
            Err("the keyring is locked, or access to the key was not allowed".into())
        }
        Err(error) => Err(error.to_string()),
    }
}

/// Reads an item, and has the keyring unlock it if necessary. KeePassXC locks each item for each new client,
/// and finds none at all in a locked database.
async fn read_item(
    keyring: &SecretService<'_>,
    name: &str,
) -> Result<Option<Vec<u8>>, secret_service::Error> {
    let search = || keyring.search_items(HashMap::from([("service", "souveraine"), ("username", name)]));
    let mut found = search().await?;
    if found.unlocked.is_empty()
        && found.locked.is_empty()
        && let Ok(collection) = keyring.get_default_collection().await
        && collection.is_locked().await?
    {
        collection.unlock().await?;
        found = search().await?;
    }
    if let Some(item) = found.unlocked.first() {
        return item.get_secret().await.map(Some);
    }
    let Some(item) = found.locked.first() else { return Ok(None) };
    keyring.unlock_all(&[item]).await?;
    item.get_secret().await.map(Some)
}

async fn from_command(command: &str, environment: &Environment) -> io::Result<String> {
    let mut shell = environment.command("sh");
    shell.args(["-c", command]).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = shell.kill_on_drop(true).spawn()?;
    let output = disk::read_pipe_at_most(child.stdout.take(), MAX_BYTES).await?;
    let output = output.ok_or_else(|| io::Error::other("the command printed over 1 MiB"))?;
    match child.wait().await? {
        status if status.success() => Ok(String::from_utf8_lossy(&output).into_owned()),
        status => Err(io::Error::other(format!("the command failed ({status})"))),
    }
}

impl TryFrom<String> for SecretRef {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let text = text.trim();
        let Some(reference) = text.strip_prefix("${") else {
            return Ok(if text.is_empty() { Self::None } else { Self::Literal(Secret(text.into())) });
        };
        let invalid = || "expected ${KEYRING:name}, ${ENV:NAME}, ${FILE:path} or ${CMD:command}".to_owned();
        let parts = reference.strip_suffix('}').and_then(|inner| inner.split_once(':'));
        let (kind, argument) = parts.ok_or_else(invalid)?;
        let argument = argument.trim().to_owned();
        if argument.is_empty() {
            return Err(invalid());
        }
        match kind.trim().to_uppercase().as_str() {
            "ENV" => Ok(Self::Env(argument)),
            "FILE" => Ok(Self::File(argument.into())),
            "KEYRING" => Ok(Self::Keyring(argument)),
            "CMD" => Ok(Self::Command(argument)),
            _ => Err(invalid()),
        }
    }
}

impl fmt::Display for SecretRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => Ok(()),
            Self::Literal(_) => f.write_str("(hidden)"),
            Self::Env(name) => write!(f, "${{ENV:{name}}}"),
            Self::File(path) => write!(f, "${{FILE:{}}}", path.display()),
            Self::Keyring(name) => write!(f, "${{KEYRING:{name}}}"),
            Self::Command(command) => write!(f, "${{CMD:{command}}}"),
        }
    }
}

impl Serialize for SecretRef {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
