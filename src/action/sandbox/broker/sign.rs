//! Signs a commit or a tag with the key that the user's git config names. The command gets only the signature.

use std::io::Write;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use tempfile::NamedTempFile;
use tokio::process::Command;

use super::context::{Broker, run_with_input};
use super::permits::Need;
use crate::action::git_config::GitConfig;
use crate::action::sandbox::wire::{Answer, Signature};
use crate::base::disk;

pub async fn sign(broker: &Broker, folder: &Path, is_ssh: bool, object: &str) -> Answer {
    let object = BASE64_STANDARD.decode(object).ok().filter(|object| is_commit_or_tag(object));
    let object = object.ok_or("only a commit or a tag can be signed")?;
    // The settings are read out here, where a command cannot have changed them without consent.
    let workspace = &broker.path_policy.workspace;
    let folder = Some(disk::resolve(folder)).filter(|dir| dir.starts_with(workspace) && dir.is_dir());
    let config = broker.git_config(folder.as_ref().unwrap_or(workspace)).await;
    let (command, _key_file) = match (config.get("gpg.format").unwrap_or("openpgp"), is_ssh) {
        ("ssh", true) => with_ssh(broker, &config).await?,
        ("openpgp", false) => (with_gpg(broker, &config).await?, None),
        _ => return Err("the user's git config names no signing key of that kind".into()),
    };
    broker.permits.ask(Need::Sign).await?;
    let output =
        run_with_input(command, &object).await.map_err(|error| format!("signing failed: {error}"))?;
    let [text, status] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    if output.status.success() {
        Ok(Signature { text, status })
    } else {
        Err(format!("signing failed: {status}"))
    }
}

fn is_commit_or_tag(object: &[u8]) -> bool {
    let text = String::from_utf8_lossy(object);
    let head = text.split("\n\n").next().unwrap_or_default();
    let starts_with_id = |field: &str| {
        let id = head.lines().next().and_then(|line| line.strip_prefix(field)).unwrap_or_default();
        [40, 64].contains(&id.len()) && id.bytes().all(|digit| digit.is_ascii_hexdigit())
    };
    (starts_with_id("tree ") && head.contains("\ncommitter "))
        || (starts_with_id("object ") && head.contains("\ntagger "))
}

async fn with_gpg(broker: &Broker, config: &GitConfig) -> Result<Command, String> {
    let key = config.get("user.signingkey").map(str::to_owned);
    let key = key
        .or_else(|| Some(format!("<{}>", config.get("user.email")?)))
        .ok_or("git's config names no signing key")?;
    let mut gpg = broker
        .command(config.get("gpg.openpgp.program").or(config.get("gpg.program")).unwrap_or("gpg"))
        .await;
    gpg.args(["--status-fd=2", "-bsau", &key]);
    Ok(gpg)
}

/// A key that the config spells out is a public one, which `ssh-keygen` takes from a file, and finds in the agent.
async fn with_ssh(broker: &Broker, config: &GitConfig) -> Result<(Command, Option<NamedTempFile>), String> {
    let key = config.get("user.signingkey").ok_or("git's config names no signing key")?;
    let mut keygen = broker.command(config.get("gpg.ssh.program").unwrap_or("ssh-keygen")).await;
    keygen.args(["-Y", "sign", "-n", "git", "-f"]);
    let Some(public) = key.strip_prefix("key::").or(key.starts_with("ssh-").then_some(key)) else {
        keygen.arg(broker.environment.expand_text(key));
        return Ok((keygen, None));
    };
    let file = NamedTempFile::new().and_then(|mut file| file.write_all(public.as_bytes()).map(|()| file));
    let file = file.map_err(|error| error.to_string())?;
    keygen.arg(file.path()).arg("-U");
    Ok((keygen, Some(file)))
}
