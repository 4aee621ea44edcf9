//! Reads connectivity, the connection type and whether it is metered from NetworkManager.

use zbus::Connection;

use super::Source;
use super::peer::{self, Peer, Reading};
use crate::device::body::link::Link;
use crate::device::body::wire::bus::Object;
use crate::device::plexus::{Evidence, key};

pub const SOURCE: Source = Source {
    name: "networkmanager",
    fix: "Only NetworkManager reports a metered network. If another program manages yours, no fix is needed.",
    socket: None,
    follow: |link| Box::pin(peer::follow::<NetworkManager>(link)),
};

#[derive(Default)]
struct NetworkManager;

impl Peer for NetworkManager {
    const ROOT: Object<'static> = Object {
        service: "org.freedesktop.NetworkManager",
        path: "/org/freedesktop/NetworkManager",
        interface: "org.freedesktop.NetworkManager",
    };
    const WATCHED: &[&str] = &["Connectivity", "State", "Metered", "PrimaryConnectionType"];

    async fn read(&mut self, bus: &Connection, _: &Link) -> Reading {
        let manager = Self::ROOT.properties(bus).await?;
        // Until NetworkManager has run a connectivity check, only `State` is informative.
        let connectivity = match (manager.get::<u32>("Connectivity"), manager.get::<u32>("State")) {
            (Some(1), _) | (Some(0), Some(10 | 20)) => Some("none"),
            (Some(2), _) => Some("portal"),
            (Some(3), _) | (Some(0), Some(50 | 60)) => Some("limited"),
            (Some(4), _) | (Some(0), Some(70)) => Some("full"),
            _ => None,
        };
        // The values 1 and 2 were set by the user, and 3 and 4 are NetworkManager's guess.
        let metered = manager.get::<u32>("Metered").filter(|metered| (1..=4).contains(metered));
        let bearer = match manager.text("PrimaryConnectionType") {
            "802-11-wireless" => Some("wifi"),
            "802-3-ethernet" => Some("ethernet"),
            "gsm" | "cdma" => Some("cellular"),
            _ => None,
        };
        let evidence = [
            connectivity.map(|reach| Evidence::new(key::CONNECTIVITY, reach, 0.9)),
            metered
                .map(|code| Evidence::new(key::METERED, code % 2 == 1, if code <= 2 { 0.95 } else { 0.7 })),
            bearer.map(|bearer| Evidence::new(key::BEARER, bearer, 0.95)),
        ];
        Ok(("connected", evidence.into_iter().flatten().collect()))
    }
}
