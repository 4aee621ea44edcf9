//! The commands `memory sync` and `agent clone`.

use std::io::{self, IsTerminal};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::client::Client;
use super::continuity::describe_imported;
use super::output::{self, Reported};
use super::prompter::Prompter;
use crate::api::bus::{Continuity1Proxy, Dict};
use crate::base::protocol::{Cloned, JoinRequest, SyncOptions, Synced};
use crate::base::{disk, text};
use crate::mind::continuity::MAY_REMAIN;

const MAX_RECOVERY_KEY_BYTES: usize = 4096;

#[derive(clap::Args)]
pub struct Sync {
    /// The git remote's URL; it is saved for later syncs
    url: Option<String>,
    /// From now on, also sync conversations, schedules, settings and private/, and encrypt all of it
    #[arg(long)]
    all: bool,
    /// Accept a new device, by its glyphs or its key; or accept an unsigned commit
    #[arg(long, value_name = "WHOM")]
    accept: Vec<String>,
    /// Replace the remote's history with this device's, as a plain sync must after `memory forget`
    #[arg(long, visible_alias = "replace")]
    after_forget: bool,
}

pub async fn run(client: &Client, Sync { url, all, accept, after_forget }: Sync) -> Result<()> {
    let mut options = SyncOptions {
        url: url.map(absolute_if_local),
        all,
        accept,
        replaces: after_forget,
        ..SyncOptions::default()
    };
    let mut synced = once(client, options.clone()).await.inspect_err(|_| {
        let is_missing = |url: &&str| !client.is_remote() && !url.contains(':') && !Path::new(url).exists();
        if let Some(path) = options.url.as_deref().filter(is_missing) {
            output::note(&format!("{path} does not exist. `git init --bare {path}` makes a remote there."));
        }
    })?;
    let prompter = Prompter::new(client.output.json);
    if prompter.is_interactive() && synced.recovery_key.is_none() {
        let accepted = ask_about_devices(&prompter, &synced)?;
        if !accepted.is_empty() {
            if synced.waiting.is_empty() {
                // That sync has run, and may have more to tell than the next.
                show(client, &Synced { requests: Vec::new(), ..synced })?;
            }
            options.accept = accepted;
            synced = once(client, options).await?;
        }
    }
    show(client, &synced)
}

pub async fn once(client: &Client, options: SyncOptions) -> Result<Synced> {
    Ok(with_ssh_agent(client).await?.sync(&client.agent, Dict(options)).await?.0)
}

/// Prints the result, and fails if the sync waits for the user.
pub fn show(client: &Client, synced: &Synced) -> Result<()> {
    client.output.show(synced, describe)?;
    if synced.waiting.is_empty() && synced.own_request.is_none() { Ok(()) } else { Err(Reported(1).into()) }
}

/// Returns the keys and commits that the user accepts.
fn ask_about_devices(prompter: &Prompter, synced: &Synced) -> Result<Vec<String>> {
    let mut accepted = Vec::new();
    if !synced.waiting.is_empty() {
        output::note(where_to_compare(synced));
    }
    for author in &synced.waiting {
        ensure!(prompter.confirm(&format!("Accept {author}?"), false)?, "nothing was merged");
        accepted.push(author.id().to_owned());
    }
    for JoinRequest { public_key, glyphs } in &synced.requests {
        output::note(&format!("A device asks to join. It could then read everything.\n\n  {glyphs}\n"));
        if prompter.confirm("Does your new device show exactly these glyphs?", false)? {
            accepted.push(public_key.clone());
        }
    }
    Ok(accepted)
}

fn where_to_compare(synced: &Synced) -> &'static str {
    if synced.encrypted {
        "On the other device, `souveraine device list` shows its glyphs."
    } else {
        "On the other device, `souveraine agent show` shows its glyphs and its key."
    }
}

fn describe(synced: &Synced) -> String {
    let Synced { remote, waiting, .. } = synced;
    if let Some(request) = &synced.own_request {
        let notes = output::wrapped(&synced.notes.join("\n"));
        return format!("That remote is encrypted. {}\n\n{notes}", describe_own_request(request));
    }
    if !waiting.is_empty() {
        let lines: Vec<_> = waiting.iter().map(|author| format!("  {author}\n")).collect();
        return format!(
            "Nothing was merged. {remote} has commits from:\n{}{}\n\
             If they match, run this command again with --accept GLYPHS|KEY|COMMIT",
            lines.concat(),
            where_to_compare(synced)
        );
    }
    let how = if synced.encrypted { ", encrypted" } else { "" };
    let mut lines = vec![match (synced.received, synced.sent) {
        (false, false) if synced.encrypted => format!("Everything is up to date with {remote}."),
        (false, false) => format!("Memory is up to date with {remote}."),
        (true, false) => format!("Received changes from {remote}."),
        (false, true) => format!("Sent changes to {remote}{how}."),
        (true, true) => format!("Exchanged changes with {remote}{how}."),
    }];
    lines.extend(
        synced.forgot.then(|| "Another device had forgotten something, and now this one has too.".into()),
    );
    lines.extend(synced.conflicts.iter().map(ToString::to_string));
    lines.extend(synced.may_remain.then(|| MAY_REMAIN.into()));
    lines.extend(synced.notes.iter().map(|note| output::wrapped(note)));
    lines.extend(synced.requests.iter().map(describe_request));
    lines.extend(synced.recovery_key.as_deref().map(describe_recovery_key));
    lines.join("\n")
}

fn describe_request(JoinRequest { public_key, glyphs }: &JoinRequest) -> String {
    format!(
        "\nA device asks to join:\n\n  {glyphs}\n\n\
         If your new device shows exactly these glyphs: souveraine memory sync --accept '{public_key}'\n\
         If not: souveraine device remove '{public_key}'"
    )
}

fn describe_own_request(JoinRequest { glyphs, .. }: &JoinRequest) -> String {
    let next = "Run `souveraine memory sync` on a device that has the agent, and admit this one if it shows \
        exactly these glyphs. Then run this command again.";
    format!("This device has asked to join:\n\n  {glyphs}\n\n{}", output::wrapped(next))
}

fn describe_recovery_key(key: &str) -> String {
    let advice = "It is shown only this once. Print it or write it down, and keep it away from your devices. With it, \
        `souveraine agent clone --recover URL` brings the agent back when every device is lost. \
        Whoever has it and the remote can read everything.";
    format!("\nThis is your recovery key:\n\n  {key}\n\n{}", output::wrapped(advice))
}

pub async fn clone(client: &Client, url: String, recovers: bool) -> Result<()> {
    let (continuity, url) = (with_ssh_agent(client).await?, absolute_if_local(url));
    let cloned = if recovers {
        continuity.recover_agent(url, &read_recovery_key()?).await?
    } else {
        continuity.clone_agent(url).await?
    };
    client.output.show(&cloned.0, |cloned| match cloned {
        Cloned::Waiting { request, .. } => describe_own_request(request),
        Cloned::Arrived(imported) => describe_imported(imported),
    })
}

/// The key is never an argument, which the shell's history and other users could see.
fn read_recovery_key() -> Result<String> {
    if io::stdin().is_terminal() {
        return Prompter::new(false).secret("Recovery key:");
    }
    let bytes = disk::read_at_most(io::stdin(), MAX_RECOVERY_KEY_BYTES)?;
    Ok(text::decode(&bytes.context("standard input is too long to be a recovery key")?)?.replace('\0', ""))
}

/// Makes a local path absolute, since the service has a different working directory. A URL is unchanged.
fn absolute_if_local(url: String) -> String {
    Path::new(&url)
        .canonicalize()
        .ok()
        .and_then(|path| path.into_os_string().into_string().ok())
        .unwrap_or(url)
}

/// Returns the proxy, after telling the service of this terminal's ssh-agent.
async fn with_ssh_agent(client: &Client) -> Result<Continuity1Proxy<'static>> {
    let continuity = client.root::<Continuity1Proxy<'_>>().await?;
    if let Ok(socket) = std::env::var("SSH_AUTH_SOCK") {
        continuity.use_ssh_agent(&socket).await?;
    }
    Ok(continuity)
}
