//! The body: sources of evidence about the device, and the beliefs that Plexus draws from them.

mod baselines;
mod link;
mod sources;
mod summary;
pub mod wire;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use baselines::Learning;
pub use baselines::SAVE_INTERVAL;
use futures_util::future::join_all;
use jiff::Timestamp;
use link::Link;
use serde_json::Value;
use sources::SOURCES;
pub use sources::check_sources;
pub use sources::shell::ShellReport;
#[cfg(test)]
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
const QUERY_TIMEOUT: Duration = Duration::from_millis(500);
/// Queries closer together than this share one refresh, so a client that queries on each signal cannot loop.
const MIN_QUERY_INTERVAL: Duration = Duration::from_millis(250);
const MIN_QUICK_REFRESH_INTERVAL: Duration = Duration::from_secs(30);
/// How long `refresh_quickly` waits. It is short, so that a slow source does not delay a turn.
const QUICK_REFRESH_TIMEOUT: Duration = Duration::from_millis(5);
/// How long the sensors stay claimed after a query, since another query often follows.
const CLAIM_DURATION: Duration = Duration::from_secs(20);

pub struct Body {
    state: Mutex<BeliefState>,
    learning: Mutex<Learning>,
    sources: watch::Sender<BTreeMap<&'static str, SourceStatus>>,
    refresh_requests: watch::Sender<RefreshRequests>,
    shells: Mutex<sources::shell::Shells>,
    is_started: watch::Sender<bool>,
    /// Wakes `run_timers` after each update, since the next timed change may have moved.
    updated: Notify,
    settings: watch::Receiver<Arc<Settings>>,
    clock: Clock,
    event_bus: EventBus,
}

#[derive(Default)]
struct BeliefState {
    plexus: Plexus,
    /// The beliefs as they were last signalled, without their ages.
    signalled: Beliefs,
    /// When each belief last changed from one known value to another.
    changed: BTreeMap<String, Timestamp>,
    concerns: Concerns,
    /// Each change of the battery level in the last 24 hours.
    charges: Vec<Charge>,
}

struct SourceStatus {
    dependency: Dependency,
    /// Whether the source has not reported since the last refresh request.
    is_refresh_pending: bool,
}

/// The requests for fresh readings. Any change to this makes every source read again.
#[derive(Default)]
struct RefreshRequests {
    last_quick_refresh: Option<Instant>,
    last_query: Option<Instant>,
    watchers: BTreeSet<String>,
}

impl Body {
    pub fn new(settings: watch::Receiver<Arc<Settings>>, clock: Clock, event_bus: EventBus) -> Arc<Self> {
        let signalled = Plexus::default().beliefs(clock.now().timestamp());
        Arc::new(Self {
            state: Mutex::new(BeliefState { signalled, ..BeliefState::default() }),
            learning: Mutex::default(),
            sources: watch::Sender::default(),
            refresh_requests: watch::Sender::default(),
            shells: Mutex::default(),
            is_started: watch::Sender::default(),
            updated: Notify::new(),
            settings,
            clock,
            event_bus,
        })
    }

    /// Follows every source. It waits for the first call of `start`, since most commands need no source.
    pub async fn follow_sources(self: Arc<Self>) {
        let _ = self.is_started.subscribe().wait_for(|is_started| *is_started).await;
        let follow = |source| AbortOnDropHandle::new(tokio::spawn(Link::new(self.clone(), source).run()));
        tokio::join!(join_all(SOURCES.iter().map(follow)), self.run_timers());
    }

    pub fn start(&self) {
        self.is_started.send_replace(true);
    }

    /// Waits briefly until each source has reported once, so that the first answer is not "unknown".
    pub async fn wait_until_ready(&self) {
        self.start();
        let mut sources = self.sources.subscribe();
        let _ = timeout(QUERY_TIMEOUT, sources.wait_for(|all| all.len() == SOURCES.len())).await;
    }

    /// Refreshes the beliefs for an explicit query: claims the sensors, and makes every source read again.
    pub async fn refresh(&self) {
        if self.refresh_requests.borrow().last_query.is_none_or(|time| time.elapsed() >= MIN_QUERY_INTERVAL) {
            self.request_refresh(|requests| requests.last_query = Some(Instant::now()));
        }
        self.start();
        self.wait_for_reports(QUERY_TIMEOUT).await;
    }

    /// Like `refresh`, but cheap enough for every turn: it claims no sensor and hardly waits.
    pub async fn refresh_quickly(&self) {
        let last_refresh = self.refresh_requests.borrow().last_quick_refresh;
        if last_refresh.is_none_or(|time| time.elapsed() >= MIN_QUICK_REFRESH_INTERVAL) {
            self.request_refresh(|requests| requests.last_quick_refresh = Some(Instant::now()));
        }
        self.wait_until_ready().await;
        self.wait_for_reports(QUICK_REFRESH_TIMEOUT).await;
    }

    /// Refreshes every source, and waits long enough to detect one that does not answer.
    pub async fn examine(&self) -> Vec<Dependency> {
        self.request_refresh(|requests| requests.last_query = Some(Instant::now()));
        self.start();
        self.wait_for_reports(2 * wire::TIMEOUT).await;
        self.sources()
    }

    /// Starts or stops keeping the sensors claimed for a client.
    pub fn watch(&self, client: &str, is_watching: bool) {
        self.refresh_requests.send_if_modified(|RefreshRequests { watchers, .. }| {
            if is_watching { watchers.insert(client.to_owned()) } else { watchers.remove(client) }
        });
    }

    /// Drops the reports and sensor claims of the clients that match `has_left`.
    pub fn forget_clients(&self, has_left: impl Fn(&str) -> bool) {
        self.refresh_requests
            .send_if_modified(|it| it.watchers.extract_if(.., |client| has_left(client)).count() > 0);
        if self.shells.locked().forget(has_left) {
            sources::shell::report_to_body(self);
        }
    }

    pub fn report_shell(&self, client: &str, report: ShellReport) {
        if self.shells.locked().store(client, report) {
            self.update(|plexus, _| plexus.drop_lost_locks());
        }
        sources::shell::report_to_body(self);
    }

    /// Restores a screen lock that a shell had reported before the service last stopped.
    pub fn restore_lock(&self) {
        sources::shell::restore_lock(self);
    }

    pub fn beliefs(&self) -> Beliefs {
        self.state.locked().plexus.beliefs(self.now())
    }

    pub fn belief(&self, key: Key) -> Belief {
        self.state.locked().plexus.belief(key, self.now())
    }

    /// Returns the belief's value, or `Null` while it is unknown.
    pub fn value(&self, key: Key) -> Value {
        self.belief(key).value.unwrap_or_default()
    }

    pub fn explain(&self, key: Key) -> String {
        self.state.locked().plexus.explain(key, self.now())
    }

    pub fn concerns(&self) -> Concerns {
        self.state.locked().concerns.clone()
    }

    pub fn battery_history(&self) -> Vec<Charge> {
        self.state.locked().charges.clone()
    }

    /// Returns one line for the agent about the beliefs that matter or have changed.
    pub fn summary(&self) -> Option<String> {
        summary::line(&self.state.locked(), self.now())
    }

    pub async fn is_locked(&self) -> bool {
        self.wait_until_ready().await;
        self.value(key::LOCKED) == true
    }

    /// Whether the session is known to be locked, or the user to be away.
    pub fn is_unattended(&self) -> bool {
        self.value(key::LOCKED) == true || self.value(key::PRESENCE) == "away"
    }

    pub fn is_on_battery(&self) -> bool {
        self.value(key::POWER_SOURCE) == "battery"
    }

    /// Whether the device is known to have no network.
    pub fn is_offline(&self) -> bool {
        self.value(key::CONNECTIVITY) == "none"
    }

    pub fn is_metered(&self) -> bool {
        self.value(key::METERED) == true
    }

    /// Whether housekeeping would go unnoticed: the machine is not known to be busy or on battery.
    pub async fn has_time_to_spare(&self) -> bool {
        self.refresh_quickly().await;
        !self.is_on_battery() && self.value(key::LOAD).as_f64().is_none_or(|load| load < 0.5)
    }

    pub fn sources(&self) -> Vec<Dependency> {
        let all = self.sources.borrow();
        SOURCES.iter().filter_map(|source| Some(all.get(source.name)?.dependency.clone())).collect()
    }

    /// Replaces all the evidence from `source`.
    pub fn set_evidence(&self, source: &'static str, evidence: Vec<Evidence>) {
        self.update(|plexus, now| plexus.set_evidence(source, evidence, now));
    }

    /// Records a source's health and its current evidence, which is `None` if the source is unreachable.
    fn report(&self, source: &'static str, dependency: &Dependency, evidence: Option<Vec<Evidence>>) {
        match evidence {
            Some(evidence) => self.set_evidence(source, evidence),
            None => self.update(|plexus, now| plexus.lose(source, now)),
        }
        let mut before = None;
        let status = SourceStatus { dependency: dependency.clone(), is_refresh_pending: false };
        self.sources.send_modify(|all| before = all.insert(source, status).map(|it| it.dependency));
        if before.as_ref() != Some(dependency) {
            self.event_bus.publish(&Event::Sources);
        }
        if before.is_none_or(|before| before.health != dependency.health) {
            tracing::info!("{source}: {}", dependency.detail);
        }
    }

    fn update(&self, change: impl FnOnce(&mut Plexus, Timestamp)) {
        let mut state = self.state.locked();
        let now = self.now();
        let had_lock = state.plexus.has_lock_from(sources::shell::SOURCE.name);
        change(&mut state.plexus, now);
        if had_lock != state.plexus.has_lock_from(sources::shell::SOURCE.name) {
            sources::shell::mark_lock(self, !had_lock);
        }
        state.plexus.settle(now);
        let mut beliefs = state.plexus.beliefs(now);
        state.record_charge(&beliefs, now);
        self.learn(&beliefs);
        let concerns = state.concerns.next(&beliefs);
        let have_concerns_changed = concerns.descriptions != state.concerns.descriptions;
        state.concerns = concerns;
        if have_concerns_changed {
            self.event_bus.publish(&Event::Concerns);
        }
        for (name, belief) in &mut beliefs {
            belief.age_seconds = None;
            if belief.value.as_ref().zip(state.signalled[name].value.as_ref()).is_some_and(|(a, b)| a != b) {
                state.changed.insert(name.clone(), now);
            }
        }
        if beliefs.iter().any(|(name, belief)| is_worth_signalling(&state.signalled[name], belief)) {
            state.signalled = beliefs;
            self.event_bus.publish(&Event::Beliefs);
        }
        self.updated.notify_one();
    }

    /// Updates the beliefs whenever one is due to change with time. On a quiet machine it never wakes.
    async fn run_timers(&self) {
        loop {
            let next = self.state.locked().plexus.next_change(self.now());
            let wait = next.map(|next| next.duration_since(self.now()).try_into().unwrap_or_default());
            tokio::select! {
                () = self.updated.notified() => {}
                () = sleep(wait.unwrap_or_default()), if wait.is_some() => self.update(|_, _| {}),
            }
        }
    }

    /// Makes every source read again. `record` stores the time of the request.
    fn request_refresh(&self, record: impl FnOnce(&mut RefreshRequests)) {
        self.sources.send_modify(|all| all.values_mut().for_each(|status| status.is_refresh_pending = true));
        self.refresh_requests.send_modify(record);
    }

    /// Waits until every source has answered the last refresh request, or `limit` has passed.
    async fn wait_for_reports(&self, limit: Duration) {
        let mut sources = self.sources.subscribe();
        let all_reported =
            sources.wait_for(|all| all.values().filter(|it| !it.is_refresh_pending).count() == SOURCES.len());
        let _ = timeout(limit, all_reported).await;
    }

    fn now(&self) -> Timestamp {
        self.clock.now().timestamp()
    }
}

impl BeliefState {
    fn record_charge(&mut self, beliefs: &Beliefs, time: Timestamp) {
        let level = beliefs[key::BATTERY_LEVEL.name].value.as_ref().and_then(Value::as_f64);
        let is_new = |level: &f64| self.charges.last().is_none_or(|last| (last.level - level).abs() >= 1.0);
        if let Some(level) = level.filter(is_new) {
            self.charges.retain(|charge| time.duration_since(charge.time).as_hours() < 24);
            self.charges.push(Charge { time, level });
        }
    }
}

/// Whether a belief has changed enough to signal. The slow decay of its confidence is not enough.
fn is_worth_signalling(signalled: &Belief, now: &Belief) -> bool {
    (signalled.confidence - now.confidence).abs() >= 0.1
        || *signalled != Belief { confidence: signalled.confidence, ..now.clone() }
}
