//! Reads `remotes.toml`, which lists Souveraine services on other machines.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

use super::{BaseUrl, DEFAULT_REMOTE, Error, SecretRef, Settings, read_toml};
use crate::base::text;

/// The remote name that stands for this machine's own service.
pub const NO_REMOTE: &str = "local";
const MAX_LABEL_LENGTH: usize = 24;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Remote {
    pub url: BaseUrl,
    #[serde(default)]
    pub api_key: SecretRef,
    pub default_agent: Option<String>,
    /// Whether the API key may be sent over plain HTTP.
    #[serde(default)]
    pub trusted_network: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    remote: BTreeMap<String, Remote>,
}

impl Remote {
    /// Fails if the API key would cross an untrusted network unencrypted.
    pub fn check_route(&self) -> Result<(), Error> {
        if self.url.is_encrypted() || self.url.is_loopback() || self.trusted_network {
            return Ok(());
        }
        Err(Error(format!(
            "{} is plain HTTP, so its token would travel in the clear. Use https or an SSH tunnel, \
             or add the remote with --trusted-network",
            self.url
        )))
    }
}

impl Settings {
    pub fn remotes_file(&self) -> PathBuf {
        self.file.with_file_name("remotes.toml")
    }

    pub fn remotes(&self) -> Result<BTreeMap<String, Remote>, Error> {
        read_toml::<File>(&self.remotes_file()).map(|file| file.remote)
    }

    /// Returns a short name for a remote that can be part of a file's name: its own, or else its host.
    pub fn label_of(&self, remote: &Remote) -> String {
        label(remote, &self.remotes().unwrap_or_default())
    }

    /// Returns the remote that `label_of` gives this label, if its token may be sent there.
    pub fn remote_labelled(&self, wanted: &str) -> Option<Remote> {
        let all = self.remotes().ok()?;
        all.values().find(|remote| remote.check_route().is_ok() && label(remote, &all) == wanted).cloned()
    }

    /// Returns the remote that commands are sent to, or `None` for this machine.
    pub fn remote(&self) -> Result<Option<Remote>, Error> {
        let client = &self.config.client;
        if client.remote_url.is_none() && self.environment.get(DEFAULT_REMOTE).is_none() {
            self.require(&["client", "default_remote"])?;
        }
        let mut remote = match (&client.remote_url, client.default_remote.as_str()) {
            (None, NO_REMOTE | "") => return Ok(None),
            (Some(url), _) => {
                self.remotes()?.into_values().find(|known| known.url == *url).unwrap_or_else(|| Remote {
                    url: url.clone(),
                    api_key: SecretRef::None,
                    default_agent: None,
                    trusted_network: false,
                })
            }
            (None, name) => {
                let mut all = self.remotes()?;
                let known = text::list([NO_REMOTE].into_iter().chain(all.keys().map(String::as_str)));
                all.remove(name).ok_or_else(|| Error(format!("there is no remote {name:?}, only {known}")))?
            }
        };
        if client.api_key != SecretRef::None {
            remote.api_key = client.api_key.clone();
        }
        remote.check_route().map(|()| Some(remote))
    }
}

fn label(remote: &Remote, all: &BTreeMap<String, Remote>) -> String {
    let known = all.iter().find(|(_, known)| known.url == remote.url);
    let name = known.map_or(remote.url.host(), |(name, _)| name);
    name.chars().take(MAX_LABEL_LENGTH).map(|c| if c.is_alphanumeric() { c } else { '-' }).collect()
}
