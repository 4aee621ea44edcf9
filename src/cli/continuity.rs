//! The commands `agent import` and `agent export`, and the import of exports.

use std::fs::File;
use std::io::Seek;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde_json::json;

use super::client::Client;
use super::output::{self, table};
use crate::api::bus::Continuity1Proxy;
use crate::base::disk::{self, At};
use crate::base::protocol::{ImportedAgent, ImportedConversations};
use crate::base::text;

pub async fn import(client: &Client, path: &Path) -> Result<()> {
    ensure!(
        !super::import::holds_conversations(path),
        "nothing was imported: that is not an agent file or an archive. For conversations, run: souveraine conversation import {}",
        path.display()
    );
    let file = OwnedFd::from(File::open(path).at(path)?);
    let imported: Vec<_> =
        local_continuity(client).await?.import(file.into()).await?.into_iter().map(|agent| agent.0).collect();
    let default = client.agent(Some("")).await?.describe().await?.0;
    let describe = |agent: &ImportedAgent| {
        let ImportedAgent { id, .. } = agent;
        if *id == default.id {
            return describe_imported(agent);
        }
        format!(
            "{}\n\nCommands still go to {}, unless you add `--agent {id}`. To switch for good:\n  souveraine agent default {id}",
            describe_imported(agent),
            default.name
        )
    };
    client.output.show(&imported, |all| all.iter().map(describe).collect::<Vec<_>>().join("\n\n"))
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
        let (messages, conversations) =
            (text::counted(*messages, "message"), text::counted(*conversations, "conversation"));
        format!("Imported {messages} in {conversations}.{unchanged}{notes}")
    })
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
    ensure!(dir.is_dir(), "there is no folder {}", dir.display());
    let temp_file = tempfile::Builder::new().prefix(disk::draft_prefix()).tempfile_in(&dir).at(&dir)?;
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
