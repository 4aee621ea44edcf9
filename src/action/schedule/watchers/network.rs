//! Watches NetworkManager for a connection with a given name.

use std::convert::Infallible;

use zbus::{Connection, OwnedObjectPath};

use super::{Fact, Failure, Watcher};
use crate::device::body::wire::bus::{self, NETWORK_MANAGER, Object};
use crate::device::body::wire::{SourceError, in_time};

const ACTIVE: &str = "org.freedesktop.NetworkManager.Connection.Active";
const ACTIVATED: u32 = 2;

pub async fn watch(watcher: &Watcher, name: &str) -> Failure {
    follow(watcher, name)
        .await
        .map_err(|error| format!("networks cannot be watched: NetworkManager: {}", error.detail))
}

async fn follow(watcher: &Watcher, name: &str) -> Result<Infallible, SourceError> {
    let bus = watcher.bus(true).await?;
    let mut signals =
        bus::listen(&bus, NETWORK_MANAGER.service, &format!("interface='{ACTIVE}',member='StateChanged'"))
            .await?;
    loop {
        let joined =
            in_time(joined(&bus)).await?.into_iter().find(|it| it.to_lowercase() == name.to_lowercase());
        watcher
            .report(joined.map(|name| Fact::new("joined", None, format!("The network {name} is connected"))));
        signals.recv().await.ok_or_else(|| SourceError::absent("its bus has closed"))?;
    }
}

async fn joined(bus: &Connection) -> Result<Vec<String>, SourceError> {
    let paths: Vec<OwnedObjectPath> = NETWORK_MANAGER.properties(bus).await?.list("ActiveConnections");
    let mut names = Vec::new();
    for path in paths {
        // A connection may be gone by now.
        let connection = Object { path: path.as_str(), interface: ACTIVE, ..NETWORK_MANAGER }
            .properties(bus)
            .await
            .unwrap_or_default();
        names.extend((connection.get("State") == Some(ACTIVATED)).then(|| connection.text("Id").to_owned()));
    }
    Ok(names)
}
