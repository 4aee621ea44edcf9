//! The commands `memory sync`, `agent import`, `agent export` and `agent clone`, and the import of exports.

use std::fs::File;
use std::io::Seek;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde_json::json;

use super::client::Client;
use super::output::{self, Reported, table};
use super::prompter::Prompter;
use crate::api::bus::{Continuity1Proxy, Dict};
use crate::base::disk::{self, At};
use crate::base::protocol::{ImportedAgent, ImportedConversations, SyncOptions, Synced};
use crate::base::text;
use crate::mind::continuity::MAY_REMAIN;

#[derive(clap::Args)]
pub struct Sync {
    /// The git remote's URL; it is saved for later syncs
    url: Option<String>,
    /// Accept a new device's commits, by its glyphs or its key; or accept an unsigned commit
    #[arg(long, value_name = "WHOM")]
    accept: Vec<String>,
    /// Replace the remote's history with the one that `memory forget` has rewritten
    #[arg(long)]
    after_forget: bool,
}

pub async fn sync(client: &Client, Sync { url, accept, after_forget }: Sync) -> Result<()> {
    let continuity = with_ssh_agent(client).await?;
    let prompter = Prompter::new(client.output.json);
    let mut options = SyncOptions { url: url.map(absolute_if_local), accept, after_forget };
    let mut synced = continuity.sync(&client.agent, Dict(options.clone())).await?.0;
    if !synced.waiting.is_empty() && prompter.is_interactive() {
        output::note("On the other device, `souveraine agent show` shows its glyphs and its key.");
        for author in &synced.waiting {
            ensure!(prompter.confirm(&format!("Accept {author}?"), false)?, "nothing was merged");
            options.accept.push(author.id().to_owned());
        }
        synced = continuity.sync(&client.agent, Dict(options)).await?.0;
    }
    client.output.show(&synced, describe_sync)?;
    if synced.waiting.is_empty() { Ok(()) } else { Err(Reported(1).into()) }
}

/// Makes a local path absolute, since the service has a different working directory. A URL is unchanged.
fn absolute_if_local(url: String) -> String {
    Path::new(&url)
        .canonicalize()
        .ok()
        .and_then(|path| path.into_os_string().into_string().ok())
        .unwrap_or(url)
}

fn describe_sync(synced: &Synced) -> String {
    let Synced { remote, waiting, .. } = synced;
    if !waiting.is_empty() {
        let lines: Vec<_> = waiting.iter().map(|author| format!("  {author}\n")).collect();
        return format!(
            "Nothing was merged. {remote} has commits from:\n{}On the other device, `souveraine agent show` shows its glyphs and its key.\n\
             If they match, run: souveraine memory sync --accept GLYPHS|KEY|COMMIT",
            lines.concat()
        );
    }
    let mut lines = vec![match (synced.received, synced.sent) {
        (false, false) => format!("Memory is up to date with {remote}."),
        (true, false) => format!("Received changes from {remote}."),
        (false, true) => format!("Sent changes to {remote}."),
        (true, true) => format!("Exchanged changes with {remote}."),
    }];
    if synced.forgot {
        lines.push("Another device had forgotten something, and now this one has too.".into());
    }
    lines.extend(synced.conflicts.iter().map(ToString::to_string));
    if synced.may_remain {
        lines.push(MAY_REMAIN.into());
    }
    lines.join("\n")
}

pub async fn import(client: &Client, path: &Path) -> Result<()> {
    let file = OwnedFd::from(File::open(path).at(path)?);
    let imported: Vec<_> =
        local_continuity(client).await?.import(file.into()).await?.into_iter().map(|agent| agent.0).collect();
    client.output.show(&imported, |all| all.iter().map(describe_imported).collect::<Vec<_>>().join("\n\n"))
}

pub async fn import_conversations(client: &Client, path: &Path) -> Result<()> {
    let mut file = File::open(path).at(path)?;
    let bar = output::bytes_bar("Importing", file.metadata()?.len());
    let continuity = local_continuity(client).await?;
    let mut import = std::pin::pin!(
        continuity.import_conversations(&client.agent, OwnedFd::from(file.try_clone()?).into())
    );
    let imported = loop {
        match tokio::time::timeout(Duration::from_millis(200), &mut import).await {
            Ok(imported) => break imported?.0,
            // The service reads from the same open file, so its offset is the progress.
            Err(_) => bar.set_position(file.stream_position()?),
        }
    };
    drop(bar);
    client.output.show(&imported, |ImportedConversations { conversations, messages, unchanged, notes }| {
        let unchanged = if *unchanged > 0 { format!(" {unchanged} had nothing new.") } else { String::new() };
        let notes: String = notes.iter().flat_map(|note| ["\n- ", note]).collect();
        format!("Imported {messages} messages in {conversations} conversations.{unchanged}{notes}")
    })
}

/// Returns the proxy, after telling the service of this terminal's ssh-agent.
async fn with_ssh_agent(client: &Client) -> Result<Continuity1Proxy<'static>> {
    let continuity = client.root::<Continuity1Proxy<'_>>().await?;
    if let Ok(socket) = std::env::var("SSH_AUTH_SOCK") {
        continuity.use_ssh_agent(&socket).await?;
    }
    Ok(continuity)
}

pub async fn clone(client: &Client, url: String) -> Result<()> {
    client
        .output
        .show(&with_ssh_agent(client).await?.clone_agent(absolute_if_local(url)).await?.0, describe_imported)
}

pub async fn export(client: &Client, path: &Path) -> Result<()> {
    ensure!(path.symlink_metadata().is_err(), "{} exists, and was not overwritten", path.display());
    // An archive holds the seed and private memory, so that format is never chosen as a fallback.
    let format = match path.extension().map(|extension| extension.to_string_lossy().to_lowercase()).as_deref()
    {
        Some("af") => "af",
        Some("gz" | "tgz") => "archive",
        _ => bail!("end the name in .af for an agent file, or in .tar.gz for an archive of everything"),
    };
    let dir = std::path::absolute(path).at(path)?.with_file_name("");
    let temp_file = tempfile::Builder::new().prefix(disk::DRAFT_PREFIX).tempfile_in(&dir).at(&dir)?;
    let mut notes = local_continuity(client)
        .await?
        .export(&client.agent, format, OwnedFd::from(temp_file.reopen()?).into())
        .await?;
    temp_file.as_file().sync_all().at(path)?;
    temp_file.persist_noclobber(path).map_err(std::io::Error::from).at(path)?;
    disk::sync_parent(path)?;
    if format == "archive" {
        notes.push("It holds the agent's seed and private memory, and is not encrypted.".into());
    }
    client.output.show(&json!({"file": path, "format": format, "notes": notes}), |_| {
        format!("Wrote {}.\n{}", path.display(), notes.join("\n"))
    })
}

async fn local_continuity(client: &Client) -> Result<Continuity1Proxy<'static>> {
    ensure!(!client.is_remote(), "a file cannot be passed to a remote; run this on that machine");
    client.root().await
}

pub fn describe_imported(imported: &ImportedAgent) -> String {
    let counts = [
        ("memory files", imported.files),
        ("conversations", imported.conversations),
        ("messages", imported.messages),
        ("schedules", imported.schedules),
    ];
    let counts = table(
        counts
            .into_iter()
            .filter(|(_, count)| *count > 0)
            .map(|(what, count)| [format!("  {what}"), count.to_string()]),
    );
    let notes: Vec<_> =
        imported.notes.iter().map(|note| format!("\n- {}", text::headline(note, 1200))).collect();
    format!("{} ({})\n{counts}{}", imported.name, imported.id, notes.concat())
}
