//! Reads connectivity, the connection type and whether it is metered from NetworkManager.

use zbus::Connection;

use super::Source;
use super::peer::{self, Peer, Reading};
use crate::device::body::link::Link;
use crate::device::body::wire::bus::{NETWORK_MANAGER, Object, Properties};
use crate::device::plexus::{Evidence, key};

pub const SOURCE: Source = Source {
    name: "networkmanager",
    fix: "Only NetworkManager reports a metered network. If another program manages yours, no fix is needed.",
    socket: None,
    follow: |link| Box::pin(peer::follow::<NetworkManager>(link)),
};

/// The values of `Connectivity`.
mod connectivity {
    pub const UNKNOWN: u32 = 0;
    pub const NONE: u32 = 1;
    pub const PORTAL: u32 = 2;
    pub const LIMITED: u32 = 3;
    pub const FULL: u32 = 4;
}

/// The values of `State`.
mod state {
    pub const ASLEEP: u32 = 10;
    pub const DISCONNECTED: u32 = 20;
    pub const CONNECTED_LOCAL: u32 = 50;
    pub const CONNECTED_SITE: u32 = 60;
    pub const CONNECTED_GLOBAL: u32 = 70;
}

/// The values of `Metered`.
mod metered {
    pub const YES: u32 = 1;
    pub const NO: u32 = 2;
    pub const GUESS_YES: u32 = 3;
    pub const GUESS_NO: u32 = 4;
}

#[derive(Default)]
struct NetworkManager;

impl Peer for NetworkManager {
    const ROOT: Object<'static> = NETWORK_MANAGER;
    const WATCHED: &[&str] = &["Connectivity", "State", "Metered", "PrimaryConnectionType"];

    async fn read(&mut self, bus: &Connection, _: &Link) -> Reading {
        let manager = Self::ROOT.properties(bus).await?;
        let bearer = match manager.text("PrimaryConnectionType") {
            "802-11-wireless" => Some("wifi"),
            "802-3-ethernet" => Some("ethernet"),
            "gsm" | "cdma" => Some("cellular"),
            _ => None,
        };
        let evidence = [
            connectivity(&manager).map(|reach| Evidence::new(key::CONNECTIVITY, reach, 0.9)),
            is_metered(&manager).map(|(is, confidence)| Evidence::new(key::METERED, is, confidence)),
            bearer.map(|bearer| Evidence::new(key::BEARER, bearer, 0.95)),
        ];
        Ok(("connected", evidence.into_iter().flatten().collect()))
    }
}

fn connectivity(manager: &Properties) -> Option<&'static str> {
    match manager.get::<u32>("Connectivity")? {
        connectivity::NONE => Some("none"),
        connectivity::PORTAL => Some("portal"),
        connectivity::LIMITED => Some("limited"),
        connectivity::FULL => Some("full"),
        // Until NetworkManager has run a connectivity check, only `State` is informative.
        connectivity::UNKNOWN => match manager.get::<u32>("State")? {
            state::ASLEEP | state::DISCONNECTED => Some("none"),
            state::CONNECTED_LOCAL | state::CONNECTED_SITE => Some("limited"),
            state::CONNECTED_GLOBAL => Some("full"),
            _ => None,
        },
        _ => None,
    }
}

/// Returns whether the connection is metered, and the confidence in that.
fn is_metered(manager: &Properties) -> Option<(bool, f64)> {
    match manager.get::<u32>("Metered")? {
        metered::YES => Some((true, 0.95)),
        metered::NO => Some((false, 0.95)),
        metered::GUESS_YES => Some((true, 0.7)),
        metered::GUESS_NO => Some((false, 0.7)),
        _ => None,
    }
}
