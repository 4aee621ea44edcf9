//! The `remote` command.

use std::io::{self, IsTerminal, Read};

use anyhow::{Result, anyhow, ensure};
use serde_json::{Value, json};

use super::output::{self, Output, table};
use super::prompter::Prompter;
use crate::api::remote::{CONNECT_TIMEOUT, Refused, connect};
use crate::base::config::{self, BaseUrl, NO_REMOTE, Remote, SecretRef, Settings};
use crate::base::text;

const MAX_TOKEN_BYTES: usize = 4096;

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
