//! Reads the session's lock and idle hints, sleep and resume, and inhibitors from logind.

use std::collections::{BTreeSet, HashMap};

use zbus::{Connection, Message, OwnedVariant};

use super::Source;
use super::peer::{self, Peer, Reading};
use crate::base::text;
use crate::device::body::link::Link;
use crate::device::body::wire::bus::Object;
use crate::device::body::wire::logind::{LOGIND, Session};
use crate::device::plexus::key::{self, Key};
use crate::device::plexus::{Evidence, LOCKED_HINT};

pub const SOURCE: Source = Source {
    name: "logind",
    fix: "It comes with systemd. On a system without that, install elogind.",
    socket: None,
    follow: |link| Box::pin(peer::follow::<Logind>(link)),
};

/// An entry of `ListInhibitors`: what, who, why, mode, user id and process id.
type Inhibitor = (String, String, String, String, u32, u32);

#[derive(Default)]
struct Logind {
    /// The hints that have been seen to be true. Many desktops never set them, and then false means nothing.
    proven: BTreeSet<Key>,
    sessions: Vec<String>,
    is_sleeping: bool,
    woke_at: Option<String>,
}

impl Peer for Logind {
    const ROOT: Object<'static> = LOGIND;
    const WATCHED: &[&str] =
        &["LockedHint", "IdleHint", "Active", "Type", "State", "BlockInhibited", "NCurrentInhibitors"];

    async fn read(&mut self, bus: &Connection, _: &Link) -> Reading {
        let (sessions, inhibitors) =
            tokio::join!(Session::all(bus), LOGIND.call::<Vec<Inhibitor>>(bus, "ListInhibitors", &()));
        let mut sessions = sessions?;
        self.sessions = sessions.iter().map(|session| session.object().path.to_owned()).collect();
        let session = sessions.pop();
        let mut hint = |key, name| {
            let is_set = session.as_ref()?.properties.get::<bool>(name)?;
            if is_set {
                self.proven.insert(key);
            }
            Some(self.proven.contains(&key).then_some(is_set))
        };
        let evidence = [
            hint(key::LOCKED, "LockedHint").map(lock),
            hint(key::IDLE, "IdleHint").map(|is| Evidence::new(key::IDLE, is, 0.4)),
            inhibitors.ok().map(|all| Evidence::new(key::INHIBITORS, blockers(&all), 0.95)),
            Some(Evidence::new(key::SLEEPING, self.is_sleeping, 0.95)),
            self.woke_at.clone().map(|time| Evidence::new(key::WOKE_AT, time, 0.95)),
        ];
        let detail =
            if session.is_some() { "connected" } else { "connected; you are not logged in at this device" };
        Ok((detail, evidence.into_iter().flatten().collect()))
    }

    fn children(&self) -> Vec<String> {
        self.sessions.clone()
    }

    /// Tracks sleep. Both signals may be read only after resuming, so the wake time is the proof of a sleep.
    fn handle_signal(&mut self, signal: &Message, link: &Link) {
        if signal.header().member().is_some_and(|member| member == "PrepareForSleep") {
            self.is_sleeping = signal.body().deserialize().unwrap_or(false);
            if !self.is_sleeping {
                self.woke_at = Some(format!("{:.0}", link.body.now()));
            }
        }
    }

    fn handle_change(&mut self, signal: &Message, changed: &HashMap<&str, OwnedVariant>, link: &Link) {
        let is_ours = signal
            .header()
            .path()
            .is_some_and(|path| self.sessions.last().is_some_and(|it| it == path.as_str()));
        if is_ours && changed.get("LockedHint").is_some_and(|hint| bool::try_from(hint).unwrap_or(false)) {
            self.proven.insert(key::LOCKED);
            link.amend(lock(Some(true)));
        }
    }

    /// A restarted logind has lost the hints, though the screen may still be locked.
    fn restart(&mut self) {
        self.proven.clear();
        self.is_sleeping = false;
    }
}

fn lock(is_locked: Option<bool>) -> Evidence {
    Evidence::new(key::LOCKED, is_locked, 0.9).repeating(LOCKED_HINT)
}

/// Lists the inhibitors that block idling or sleep, in the form `idle: mpv`.
fn blockers(inhibitors: &[Inhibitor]) -> Vec<String> {
    let blocking = inhibitors.iter().filter(|(_, _, _, mode, ..)| mode.starts_with("block"));
    let each = blocking.flat_map(|(what, who, ..)| what.split(':').map(move |what| (what, who)));
    let mut blockers: Vec<_> = each
        .filter(|(what, _)| ["idle", "sleep"].contains(what))
        .map(|(what, who)| format!("{what}: {}", text::headline(who, 40)))
        .collect();
    blockers.sort();
    blockers.dedup();
    blockers
}
