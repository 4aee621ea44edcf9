//! The body: sources of evidence about the device, and the beliefs that Plexus draws from them.

mod upower;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::watch;

use crate::clock::Clock;
use crate::nervous::{Event, Nerves};
use crate::plexus::{self, Beliefs, Evidence, Plexus};
use crate::protocol::{Belief, Health, Neighbour};
use crate::sync::Locked;

/// How long a question waits for the sources' first word, just after the start.
const WAKING: Duration = Duration::from_millis(500);

pub struct Body {
    plexus: Mutex<Plexus>,
    sources: watch::Sender<BTreeMap<&'static str, Neighbour>>,
    clock: Clock,
    nerves: Nerves,
}

impl Body {
    pub fn new(clock: Clock, nerves: Nerves) -> Arc<Self> {
        Arc::new(Self { plexus: Mutex::default(), sources: watch::Sender::default(), clock, nerves })
    }

    /// Listens to every source, for ever.
    pub async fn sense(self: Arc<Self>) {
        upower::watch(&self).await;
    }

    /// Waits briefly until the sources have spoken once, so that a first answer is not "unknown".
    pub async fn awake(&self) {
        let mut sources = self.sources.subscribe();
        let _ = tokio::time::timeout(WAKING, sources.wait_for(|sources| !sources.is_empty())).await;
    }

    pub fn beliefs(&self) -> Beliefs {
        self.plexus.locked().beliefs(self.clock.now().timestamp())
    }

    pub fn is_locked(&self) -> bool {
        let belief = self.plexus.locked().belief(plexus::SESSION_LOCKED, self.clock.now().timestamp());
        belief.value == Some(true.into())
    }

    /// Whether housekeeping would go unnoticed: the machine is not busy, and not known to be on battery.
    pub fn has_time_to_spare(&self) -> bool {
        let load = std::fs::read_to_string("/proc/loadavg")
            .ok()
            .and_then(|loads| loads.split(' ').next()?.parse::<f64>().ok());
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        self.beliefs()[plexus::POWER_SOURCE].value != Some("battery".into())
            && load.is_none_or(|load| load < cores as f64 / 2.0)
    }

    pub fn sources(&self) -> Vec<Neighbour> {
        self.sources.borrow().values().cloned().collect()
    }

    /// What is known, in a line for the agent.
    pub fn summary(&self) -> Option<String> {
        let beliefs = self.beliefs();
        let known = beliefs.iter().filter(|(_, belief)| belief.value.is_some());
        let parts: Vec<_> = known.map(|(key, belief)| format!("{key} {}", describe(key, belief))).collect();
        (!parts.is_empty()).then(|| parts.join(", "))
    }

    /// A source's health, and all that it says now.
    pub fn report(&self, source: &'static str, health: Health, detail: &str, evidence: Vec<Evidence>) {
        if self.plexus.locked().hear(source, evidence, self.clock.now().timestamp()) {
            self.nerves.publish(&Event::Beliefs);
        }
        let neighbour = Neighbour::new(source, health, detail);
        self.sources.send_modify(|sources| {
            if sources.insert(source, neighbour).is_none_or(|before| before.health != health) {
                tracing::info!("{source}: {detail}");
            }
        });
    }
}

/// A belief's value with its unit.
pub fn describe(key: &str, belief: &Belief) -> String {
    let Some(value) = &belief.value else { return "unknown".into() };
    match (key, value.as_f64()) {
        (plexus::BATTERY_LEVEL, Some(percent)) => format!("{percent:.0}%"),
        (plexus::BATTERY_TIME_LEFT, Some(seconds)) => format!("{:.0} min", seconds / 60.0),
        _ => value.as_str().map_or_else(|| value.to_string(), str::to_owned),
    }
}
