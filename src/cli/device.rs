//! The `device` command, for the devices of an encrypted sync.

use anyhow::Result;

use super::client::Client;
use super::output::{self, table};
use super::sync;
use crate::api::bus::Continuity1Proxy;
use crate::base::protocol::{DeviceInfo, SyncOptions};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the devices, as of the last sync
    List,
    /// Give this device a new name
    Rename { name: String },
    /// Remove a device, so that it can read nothing new; or decline a request to join
    Remove {
        /// The device's name, key or glyphs
        device: String,
    },
    /// Print a new recovery key; the old one then reads nothing new
    RecoveryKey,
}

pub async fn run(client: &Client, command: Option<Command>) -> Result<()> {
    let options = match command.unwrap_or(Command::List) {
        Command::List => return list(client).await,
        Command::Rename { name } => SyncOptions { name: Some(name), ..SyncOptions::default() },
        Command::Remove { device } => SyncOptions { remove: Some(device), ..SyncOptions::default() },
        Command::RecoveryKey => SyncOptions { new_recovery_key: true, ..SyncOptions::default() },
    };
    sync::show(client, &sync::once(client, options).await?)
}

async fn list(client: &Client) -> Result<()> {
    let all = client.root::<Continuity1Proxy<'_>>().await?.devices(&client.agent).await?;
    let all: Vec<_> = all.into_iter().map(|device| device.0).collect();
    let row = |device: &DeviceInfo| {
        let contact = match device.report.last_contact {
            _ if device.is_this => "this device".into(),
            Some(time) => output::local_time(time),
            None => "not yet here".into(),
        };
        [device.name.clone(), device.report.kind.clone(), contact, device.glyphs.clone()]
    };
    client.output.show(&all, |all| match &all[..] {
        [] => "This agent is not on several devices. To begin: souveraine memory sync --all URL".into(),
        all => table(all.iter().map(row)),
    })
}
