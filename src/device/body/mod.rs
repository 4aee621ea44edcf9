//! The body: sources of evidence about the device, and the beliefs that Plexus draws from them.

mod link;
mod sources;
mod summary;
pub mod wire;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use jiff::Timestamp;
use link::Link;
use serde_json::Value;
use sources::SOURCES;
pub use sources::shell::ShellReport;
pub use sources::source_names;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::base::clock::Clock;
use crate::base::config::Settings;
use crate::base::nervous::{Event, EventBus};
use crate::base::protocol::{Belief, Charge, Dependency};
use crate::base::sync::Locked;
use crate::device::plexus::key::{self, Key};
use crate::device::plexus::{Beliefs, Concerns, Evidence, Plexus};

/// How long a query waits for the sources to answer.
const PATIENCE: Duration = Duration::from_millis(500);
/// Queries closer together than this share one refresh, so a client that queries on each signal cannot loop.
const LOOKS_APART: Duration = Duration::from_millis(250);
const GLANCES_APART: Duration = Duration::from_secs(30);
/// How long `refresh_quickly` waits. It is short, so that a slow source does not delay a turn.
const GLANCE: Duration = Duration::from_millis(5);
/// How long the sensors stay claimed after a query, since another query often follows.
const LINGER: Duration = Duration::from_secs(20);

pub struct Body {
    mind: Mutex<BeliefState>,
    sources: watch::Sender<BTreeMap<&'static str, SourceStatus>>,
    attention: watch::Sender<RefreshRequests>,
    shells: Mutex<sources::shell::Shells>,
    is_roused: watch::Sender<bool>,
    has_heard: Notify,
    settings: watch::Receiver<Arc<Settings>>,
    clock: Clock,
    event_bus: EventBus,
}

#[derive(Default)]
struct BeliefState {
    plexus: Plexus,
    /// The beliefs as they were last signalled, without their ages.
    shown: Beliefs,
    /// When each belief last changed from one known value to another.
    changed: BTreeMap<String, Timestamp>,
    concerns: Concerns,
    /// Each change of the battery level in the last 24 hours.
    charges: Vec<Charge>,
}

struct SourceStatus {
    dependency: Dependency,
    owes_answer: bool,
}

/// The requests for fresh readings. Any change to this makes every source read again.
#[derive(Default)]
struct RefreshRequests {
    glanced: Option<Instant>,
    looked: Option<Instant>,
    watchers: BTreeSet<String>,
}

impl Body {
    pub fn new(settings: watch::Receiver<Arc<Settings>>, clock: Clock, event_bus: EventBus) -> Arc<Self> {
        let shown = Plexus::default().beliefs(clock.now().timestamp());
        Arc::new(Self {
            mind: Mutex::new(BeliefState { shown, ..BeliefState::default() }),
            sources: watch::Sender::default(),
            attention: watch::Sender::default(),
            shells: Mutex::default(),
            is_roused: watch::Sender::default(),
            has_heard: Notify::new(),
            settings,
            clock,
            event_bus,
        })
    }

    /// Follows every source, starting at the first call of `start`. Most commands need no source.
    pub async fn sense(self: Arc<Self>) {
        let _ = self.is_roused.subscribe().wait_for(|is_roused| *is_roused).await;
        let follow = |source| AbortOnDropHandle::new(tokio::spawn(Link::new(self.clone(), source).keep()));
        tokio::join!(join_all(SOURCES.iter().map(follow)), self.run_schedules());
    }

    pub fn start(&self) {
        self.is_roused.send_replace(true);
    }

    /// Waits briefly until each source has reported once, so that the first answer is not "unknown".
    pub async fn awake(&self) {
        self.start();
        let mut sources = self.sources.subscribe();
        let _ = timeout(PATIENCE, sources.wait_for(|all| all.len() == SOURCES.len())).await;
    }

    /// Refreshes the beliefs for an explicit query: claims the sensors, and makes every source read again.
    pub async fn look(&self) {
        if self.attention.borrow().looked.is_none_or(|looked| looked.elapsed() >= LOOKS_APART) {
            self.ask(|attention| attention.looked = Some(Instant::now()));
        }
        self.start();
        self.answers(PATIENCE).await;
    }

    /// Like `look`, but cheap enough for every turn: it claims no sensor and hardly waits.
    pub async fn refresh_quickly(&self) {
        if self.attention.borrow().glanced.is_none_or(|glanced| glanced.elapsed() >= GLANCES_APART) {
            self.ask(|attention| attention.glanced = Some(Instant::now()));
        }
        self.awake().await;
        self.answers(GLANCE).await;
    }

    /// Refreshes every source, and waits long enough to detect one that does not answer.
    pub async fn examine(&self) -> Vec<Dependency> {
        self.ask(|attention| attention.looked = Some(Instant::now()));
        self.start();
        self.answers(2 * wire::TIMEOUT).await;
        self.sources()
    }

    /// Starts or stops keeping the sensors claimed for a client.
    pub fn watch(&self, client: &str, is_watching: bool) {
        self.attention.send_if_modified(|RefreshRequests { watchers, .. }| {
            if is_watching { watchers.insert(client.to_owned()) } else { watchers.remove(client) }
        });
    }

    /// Drops the reports and sensor claims of the clients that match `has_left`.
    pub fn forget_clients(&self, has_left: impl Fn(&str) -> bool) {
        self.attention
            .send_if_modified(|it| it.watchers.extract_if(.., |client| has_left(client)).count() > 0);
        if self.shells.locked().forget(has_left) {
            sources::shell::tell(self);
        }
    }

    pub fn hear_shell(&self, client: &str, report: ShellReport) {
        if self.shells.locked().hear(client, report) {
            self.update(|plexus, _| plexus.hear_of_unlock());
        }
        sources::shell::tell(self);
    }

    /// Restores a screen lock that a shell had reported before the service last stopped.
    pub fn recall_lock(&self) {
        sources::shell::recall_lock(self);
    }

    pub fn beliefs(&self) -> Beliefs {
        self.mind.locked().plexus.beliefs(self.now())
    }

    pub fn belief(&self, key: Key) -> Belief {
        self.mind.locked().plexus.belief(key, self.now())
    }

    /// Returns the belief's value, or `Null` while it is unknown.
    pub fn value(&self, key: Key) -> Value {
        self.belief(key).value.unwrap_or_default()
    }

    pub fn explain(&self, key: Key) -> String {
        self.mind.locked().plexus.explain(key, self.now())
    }

    pub fn concerns(&self) -> Concerns {
        self.mind.locked().concerns.clone()
    }

    pub fn battery_history(&self) -> Vec<Charge> {
        self.mind.locked().charges.clone()
    }

    /// Returns one line for the agent about the beliefs that matter or have changed.
    pub fn summary(&self) -> Option<String> {
        summary::line(&self.mind.locked(), self.now())
    }

    pub async fn is_locked(&self) -> bool {
        self.awake().await;
        self.value(key::LOCKED) == true
    }

    /// Whether housekeeping would go unnoticed: the machine is not known to be busy or on battery.
    pub async fn has_time_to_spare(&self) -> bool {
        self.refresh_quickly().await;
        self.value(key::POWER_SOURCE) != "battery"
            && self.value(key::LOAD).as_f64().is_none_or(|load| load < 0.5)
    }

    pub fn sources(&self) -> Vec<Dependency> {
        let all = self.sources.borrow();
        SOURCES.iter().filter_map(|source| Some(all.get(source.name)?.dependency.clone())).collect()
    }

    /// Replaces all the evidence from `source`.
    pub fn hear(&self, source: &'static str, evidence: Vec<Evidence>) {
        self.update(|plexus, now| plexus.hear(source, evidence, now));
    }

    /// Records a source's health and its current evidence, which is `None` if the source is unreachable.
    fn report(&self, source: &'static str, dependency: &Dependency, evidence: Option<Vec<Evidence>>) {
        match evidence {
            Some(evidence) => self.hear(source, evidence),
            None => self.update(|plexus, now| plexus.lose(source, now)),
        }
        let mut before = None;
        let standing = SourceStatus { dependency: dependency.clone(), owes_answer: false };
        self.sources.send_modify(|all| before = all.insert(source, standing).map(|it| it.dependency));
        if before.as_ref() != Some(dependency) {
            self.event_bus.publish(&Event::Sources);
        }
        if before.is_none_or(|before| before.health != dependency.health) {
            tracing::info!("{source}: {}", dependency.detail);
        }
    }

    fn update(&self, change: impl FnOnce(&mut Plexus, Timestamp)) {
        let mut mind = self.mind.locked();
        let now = self.now();
        let had_lock = mind.plexus.has_lock_from(sources::shell::SOURCE.name);
        change(&mut mind.plexus, now);
        if had_lock != mind.plexus.has_lock_from(sources::shell::SOURCE.name) {
            sources::shell::mark_lock(self, !had_lock);
        }
        mind.plexus.settle(now);
        let mut beliefs = mind.plexus.beliefs(now);
        mind.note_charge(&beliefs, now);
        let concerns = mind.concerns.next(&beliefs);
        if concerns.words != std::mem::replace(&mut mind.concerns, concerns.clone()).words {
            self.event_bus.publish(&Event::Concerns);
        }
        for (name, belief) in &mut beliefs {
            belief.age_seconds = None;
            if belief.value.as_ref().zip(mind.shown[name].value.as_ref()).is_some_and(|(a, b)| a != b) {
                mind.changed.insert(name.clone(), now);
            }
        }
        if beliefs.iter().any(|(name, belief)| is_news(&mind.shown[name], belief)) {
            mind.shown = beliefs;
            self.event_bus.publish(&Event::Beliefs);
        }
        self.has_heard.notify_one();
    }

    /// Updates the beliefs whenever one is due to change with time. On a quiet machine it never wakes.
    async fn run_schedules(&self) {
        loop {
            let next = self.mind.locked().plexus.next_change(self.now());
            let wait = next.map(|next| next.duration_since(self.now()).try_into().unwrap_or_default());
            tokio::select! {
                () = self.has_heard.notified() => {}
                () = sleep(wait.unwrap_or_default()), if wait.is_some() => self.update(|_, _| {}),
            }
        }
    }

    fn ask(&self, note: impl FnOnce(&mut RefreshRequests)) {
        self.sources.send_modify(|all| all.values_mut().for_each(|standing| standing.owes_answer = true));
        self.attention.send_modify(note);
    }

    async fn answers(&self, patience: Duration) {
        let mut sources = self.sources.subscribe();
        let all_in =
            sources.wait_for(|all| all.values().filter(|it| !it.owes_answer).count() == SOURCES.len());
        let _ = timeout(patience, all_in).await;
    }

    fn now(&self) -> Timestamp {
        self.clock.now().timestamp()
    }
}

impl BeliefState {
    fn note_charge(&mut self, beliefs: &Beliefs, time: Timestamp) {
        let level = beliefs[key::BATTERY_LEVEL.name].value.as_ref().and_then(Value::as_f64);
        let is_new = |level: &f64| self.charges.last().is_none_or(|last| (last.level - level).abs() >= 1.0);
        if let Some(level) = level.filter(is_new) {
            self.charges.retain(|charge| time.duration_since(charge.time).as_hours() < 24);
            self.charges.push(Charge { time, level });
        }
    }
}

/// Whether a belief has changed enough to signal. The slow decay of its confidence is not enough.
fn is_news(shown: &Belief, now: &Belief) -> bool {
    (shown.confidence - now.confidence).abs() >= 0.1
        || *shown != Belief { confidence: shown.confidence, ..now.clone() }
}
