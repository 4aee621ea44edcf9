//! The `remote` command, and the connection to another machine's service.

use std::io::{self, IsTerminal, Read};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::header::{CONNECTION, UPGRADE};
use reqwest::{StatusCode, Upgraded};
use serde_json::{Value, json};
use zbus::Connection;

use super::output::{self, Output, table};
use super::prompter::Prompter;
use crate::api::{bus, http};
use crate::base::config::{self, BaseUrl, NO_REMOTE, Remote, SecretRef, Settings};
use crate::base::text;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_TOKEN_BYTES: usize = 4096;

/// The remote service answered, but refused the connection.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Refused(String);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add another machine's service; it needs a token with the owner scope, read from standard input
    Add {
        name: String,
        url: String,
        /// A reference such as ${KEYRING:laptop}, in place of standard input
        #[arg(long, value_name = "KEY")]
        api_key: Option<String>,
        /// Allow sending the token over plain HTTP, for example inside a VPN
        #[arg(long)]
        trusted_network: bool,
    },
    /// List the remotes
    List,
    /// Send commands to this remote by default; "local" means this machine
    Use { name: String },
    /// Remove a remote
    Remove { name: String },
}

pub async fn run(settings: &Settings, command: Command, agent: &str, output: Output) -> Result<()> {
    let remotes = settings.remotes()?;
    let default = &settings.config.client.default_remote;
    let ensure_exists = |name: &str| -> Result<()> {
        ensure!(remotes.contains_key(name), "there is no remote {name:?}; `remote list` names them");
        Ok(())
    };
    let set_default = |name| config::set(&settings.file, "client", &[("default_remote", name)]);
    let (name, result) = match command {
        Command::List => {
            let row = |name: &str, url: Option<String>| json!({"name": name, "url": url, "is_default": name == default});
            let rows: Vec<_> = [row(NO_REMOTE, None)]
                .into_iter()
                .chain(remotes.iter().map(|(name, remote)| row(name, Some(remote.url.to_string()))))
                .collect();
            return output.show(&rows, |rows| table(rows.iter().map(describe)));
        }
        Command::Add { name, url, api_key, trusted_network } => {
            ensure!(
                !["", NO_REMOTE].contains(&name.trim()) && !remotes.contains_key(&name),
                "the name {name:?} is taken"
            );
            add(settings, &name, url, api_key, trusted_network, agent).await?;
            (name, "is added. Reach it with --remote, or with `remote use`.")
        }
        Command::Use { name } => {
            if name != NO_REMOTE {
                ensure_exists(&name)?;
            }
            set_default(Some(&name))?;
            (name, "is where commands go from now on.")
        }
        Command::Remove { name } => {
            ensure_exists(&name)?;
            if name == *default {
                set_default(None)?;
            }
            config::set_table(&settings.remotes_file(), "remote", &name, None)?;
            (name, "is removed. Its token is valid until you revoke it there.")
        }
    };
    output.show(&json!({"name": name}), |_| format!("{name} {result}"))
}

fn describe(row: &Value) -> [String; 2] {
    let mark = if row["is_default"] == true { "*" } else { " " };
    [
        format!("{mark} {}", row["name"].as_str().unwrap_or_default()),
        row["url"].as_str().unwrap_or("this machine").to_owned(),
    ]
}

/// Adds a remote, even one that cannot be reached now, since it may be asleep.
async fn add(
    settings: &Settings,
    name: &str,
    url: String,
    api_key: Option<String>,
    trusted_network: bool,
    agent: &str,
) -> Result<()> {
    let url = BaseUrl::try_from(url).map_err(anyhow::Error::msg)?;
    let mut remote = Remote { url, api_key: SecretRef::None, default_agent: None, trusted_network };
    remote.check_route().map_err(|error| anyhow!("{error}"))?;
    let key = match api_key {
        Some(key) => key,
        None if io::stdin().is_terminal() => Prompter::new(false)
            .secret("Its token, from `souveraine token create NAME --scope owner` there:")?,
        None => {
            text::headline(&io::read_to_string(io::stdin().take(MAX_TOKEN_BYTES as u64 + 1))?, usize::MAX)
        }
    };
    ensure!(key.len() <= MAX_TOKEN_BYTES, "the input is too long for a token: it is over 4 KiB");
    ensure!(
        !key.is_empty(),
        "no token was given; pipe one in, from `souveraine token create NAME --scope owner` there"
    );
    remote.api_key = key.clone().try_into().map_err(anyhow::Error::msg)?;
    let mut entry =
        toml_edit::Table::from_iter([("url", String::from(remote.url.clone())), ("api_key", key)]);
    if !agent.is_empty() {
        entry.insert("default_agent", toml_edit::value(agent));
    }
    if trusted_network {
        entry.insert("trusted_network", toml_edit::value(true));
    }
    match connect(&remote, settings, CONNECT_TIMEOUT).await {
        Err(error) if error.is::<Refused>() => return Err(error),
        Err(error) => output::warn(&format!("{error:#}")),
        Ok(_) => {}
    }
    Ok(config::set_table(&settings.remotes_file(), "remote", name, Some(entry))?)
}

/// Returns the named agent, or the remote's default agent if the name is empty.
pub fn agent_at(remote: &Remote, named: String) -> String {
    if named.is_empty() { remote.default_agent.clone().unwrap_or_default() } else { named }
}

pub async fn connect(remote: &Remote, settings: &Settings, call_timeout: Duration) -> Result<Connection> {
    let socket = bus::relay(upgrade(remote, settings, http::DBUS, &[]).await?)?;
    let connected = tokio::time::timeout(CONNECT_TIMEOUT, bus::client(socket, call_timeout)).await;
    Ok(connected.with_context(|| format!("{} stopped responding", remote.url))??)
}

pub async fn upgrade(
    remote: &Remote,
    settings: &Settings,
    protocol: &str,
    query: &[(&str, &str)],
) -> Result<Upgraded> {
    let key = remote.api_key.resolve(&settings.environment).await.map_err(anyhow::Error::msg)?;
    let key = key
        .with_context(|| format!("{} needs a token, as its api_key or in SOUVERAINE_API_KEY", remote.url))?;
    let mut url = remote.url.beside(&format!("/v1/upgrade/{protocol}"));
    url.query_pairs_mut().extend_pairs(query);
    // Neither a redirect nor a proxy may send the token elsewhere unencrypted.
    let builder = crate::base::http::client().http1_only().redirect(reqwest::redirect::Policy::none());
    let builder = if remote.url.is_encrypted() { builder } else { builder.no_proxy().tls_certs_only([]) };
    let request = builder
        .build()?
        .get(url)
        .bearer_auth(key.expose())
        .header(CONNECTION, "upgrade")
        .header(UPGRADE, protocol);
    let answered = async {
        let response = request.send().await.map_err(|error| {
            anyhow!("cannot reach {}: {}", remote.url, text::causes(&error.without_url()))
        })?;
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            return Ok(response.upgrade().await?);
        }
        let status = response.status();
        let body = response.json::<Value>().await.unwrap_or_default();
        match body["detail"].as_str() {
            Some(detail) => bail!(Refused(format!("{} answers {status}: {detail}", remote.url))),
            None => bail!("{} answers {status}: it is not a Souveraine service", remote.url),
        }
    };
    tokio::time::timeout(CONNECT_TIMEOUT, answered)
        .await
        .with_context(|| format!("{} did not answer in {CONNECT_TIMEOUT:?}", remote.url))?
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::timeouts::{self, Silent, timed};

    #[tokio::test(start_paused = true)]
    async fn a_remote_has_15_seconds_to_answer() {
        let (server, (_home, settings)) = (Silent::after_connecting(), timeouts::settings(""));
        let remote =
            toml::from_str(&format!("url = 'http://{}'\napi_key = 'token'", server.address)).unwrap();
        let (upgraded, seconds) = timed(upgrade(&remote, &settings, http::DBUS, &[])).await;
        assert!(upgraded.is_err_and(|error| error.to_string().contains("did not answer")));
        assert_eq!(seconds, 15);
    }
}
