//! Schedules background work: the subconscious, reflection, the archivist and heartbeats. One runs at a time,
//! when no turn is running and the device's state allows it.

mod archivist;
mod brief;
mod cadence;
mod heartbeat;
mod outcome;
mod review;
mod run;
mod transcript;

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex};

use cadence::{Conditions, Delay, PassHistory};
use heartbeat::QueuedHeartbeat;
use jiff::Timestamp;
use run::Run;
use serde::{Deserialize, Serialize};

use crate::action::Trail;
use crate::action::calendar::Calendars;
use crate::action::notices::Notices;
use crate::action::schedule::{Delivery, Due, Schedules, Task};
use crate::base::Base;
use crate::base::nervous::{self, Event};
use crate::base::persisted::Persisted;
use crate::base::protocol::{AgentId, Pass, PassInfo, ScheduleInfo, Urgency};
use crate::base::scrub::Scrub;
use crate::base::sync::Locked;
use crate::device::body::Body;
use crate::device::plexus::key;
use crate::mind::agent::{Agent, AgentRegistry, Budget, TurnServices};
use crate::store::inbox;

pub struct Consciousness {
    base: Base,
    body: Arc<Body>,
    budget: Arc<Budget>,
    notices: Arc<Notices>,
    schedules: Arc<Schedules>,
    calendars: Arc<Calendars>,
    trail: Trail,
    registry: Arc<AgentRegistry>,
    /// The state of each agent's passes, by agent id.
    progress: Persisted<BTreeMap<AgentId, AgentState>>,
    /// The agent id and the pass of the run in progress.
    running: Mutex<Option<(AgentId, Pass)>>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct AgentState {
    passes: BTreeMap<Pass, PassHistory>,
    /// The heartbeats, by schedule name.
    beats: BTreeMap<String, QueuedHeartbeat>,
}

/// The current state of one pass of one agent.
struct PassStatus {
    info: PassInfo,
    due_since: Option<Timestamp>,
    delay: Option<Delay>,
}

impl Consciousness {
    /// Loads the saved state of the passes. Blocks on disk I/O.
    pub fn load(base: Base, services: &TurnServices, trail: Trail, registry: Arc<AgentRegistry>) -> Self {
        Self {
            progress: Persisted::load(base.folder.state("passes.json")),
            running: Mutex::default(),
            body: services.tools.body.clone(),
            budget: services.budget.clone(),
            notices: services.notices.clone(),
            schedules: services.tools.schedules.clone(),
            calendars: services.tools.calendars.clone(),
            base,
            trail,
            registry,
        }
    }

    /// Runs passes and surfaces urgent thoughts. Never returns.
    pub async fn run(&self) {
        tokio::join!(self.run_passes(), self.surface_urgent_thoughts());
    }

    /// Runs each pass when it is due. While none is, sleeps until a turn ends or a heartbeat fires.
    async fn run_passes(&self) {
        let mut events = self.base.event_bus.listen();
        self.body.wait_until_ready().await;
        loop {
            // Discard queued events, since `next_ready_pass` rereads all the state that they report.
            while events.try_recv().is_ok() {}
            let began = self.base.clock.now().timestamp();
            let (ready, delays) = self.next_ready_pass().await;
            if let Some((agent, pass)) = ready {
                // Refresh the beliefs, which may be stale: the device may have become hot.
                self.body.refresh_quickly().await;
                if self.pass_status(&agent, pass).await.delay.is_none() {
                    Run::execute(self, &agent, pass).await;
                }
                continue;
            }
            let wake_at =
                delays.iter().filter_map(|delay| delay.until).chain(self.send_overdue_briefs().await).min();
            let is_relevant = |event: &Event| match event {
                Event::Backlog | Event::Settings | Event::Schedules | Event::Agent { .. } => true,
                Event::Beliefs => !delays.is_empty(),
                _ => false,
            };
            tokio::select! {
                _ = nervous::next(&mut events, is_relevant) => {}
                () = self.base.clock.sleep_from(began, wake_at) => {}
            }
        }
    }

    /// Queues a heartbeat that has fired. The queue is on disk when this returns.
    pub async fn fire(
        &self,
        agent: &Agent,
        Due { job, time, cause, comes_again, keeps_file, is_trial, .. }: Due,
    ) -> io::Result<Delivery> {
        if !agent.runs(Pass::Heartbeat) {
            return Ok(Delivery::Taken);
        }
        let by_subconscious = job.task == Task::Heartbeat { by_subconscious: true };
        // If the subconscious set the heartbeat, presence does not end its back-off. The user must send a
        // message.
        let is_present = is_trial
            || job.is_at_first_unlock()
            || (!by_subconscious && self.body.value(key::PRESENCE) == "present");
        let (method, path) = job.cause_is_read_by();
        let may_know_cause = !cause.is_empty() && agent.may_read_unasked(method, path).await;
        // A cause has only a file's name, and the phrase has its folder.
        let cause = if may_know_cause { format!("{}: {cause}", job.phrase) } else { String::new() };
        let owners_turns = agent.backlog.read(|it| it.owners_turns).await;
        let queue = |all: &mut BTreeMap<_, AgentState>| {
            let heartbeat = all.entry(agent.id.clone()).or_default().beats.entry(job.name).or_default();
            heartbeat.was_due = heartbeat.due.is_some() && (heartbeat.was_due || !heartbeat.is_trial);
            heartbeat.is_trial = is_trial;
            heartbeat.is_brief = job.task == Task::Brief;
            heartbeat.allowance = job.allowance;
            heartbeat.text = job.text;
            // A run that is due already serves as the trial.
            if is_trial && heartbeat.due.is_some() {
                return;
            }
            heartbeat.add_cause(&cause);
            heartbeat.by_subconscious = by_subconscious;
            heartbeat.skips_missed = job.skips_missed;
            heartbeat.repeats = comes_again;
            heartbeat.file = job.file;
            heartbeat.keeps_file = keeps_file;
            heartbeat.reset_backoff_if_owner_seen(is_present, owners_turns);
            heartbeat.fire(time, self.base.clock.now().timestamp());
        };
        let ((), saved) = self.progress.try_change(queue).await;
        self.base.event_bus.publish(&Event::Backlog);
        saved.map(|()| Delivery::Queued)
    }

    pub async fn scrub(&self, scrub: &Scrub) -> io::Result<()> {
        self.progress.scrub(scrub).await
    }

    pub fn running(&self, agent: &AgentId) -> Option<Pass> {
        self.running.locked().as_ref().filter(|(id, _)| id == agent).map(|(_, pass)| *pass)
    }

    /// Returns the passes that wait while this device is on battery, and so had better run on another.
    pub fn waiting_for_mains(&self, agent: &Agent) -> Vec<Pass> {
        let wakes_model = self.base.settings().config.consciousness.wake_on_battery;
        // A heartbeat reads no turns, so it has none to hand over.
        let waits = |pass: &Pass| {
            *pass != Pass::Heartbeat
                && cadence::waits_for_mains(*pass, agent.model_location(*pass), wakes_model)
        };
        Pass::ALL.into_iter().filter(|pass| self.running(&agent.id) != Some(*pass)).filter(waits).collect()
    }

    /// Marks those of an agent's schedules that are heartbeats and skip runs until the owner is back.
    pub async fn mark_backed_off(&self, agent: &Agent, schedules: &mut [ScheduleInfo]) {
        let owners_turns = agent.backlog.read(|it| it.owners_turns).await;
        let state = self.progress.read(|all| all.get(&agent.id).cloned()).await.unwrap_or_default();
        for schedule in schedules {
            let heartbeat = state.beats.get(&schedule.name);
            schedule.backed_off = heartbeat.is_some_and(|it| it.skips_runs(schedule.next, owners_turns));
        }
    }

    #[cfg(test)]
    pub async fn is_at_rest(&self) -> bool {
        self.next_ready_pass().await.0.is_none() && self.running.locked().is_none()
    }

    pub async fn status(&self, agent: &Agent) -> Vec<PassInfo> {
        let mut all = Vec::new();
        for pass in Pass::ALL {
            all.push(self.pass_status(agent, pass).await.info);
        }
        all
    }

    /// Returns the pass to run next, and why others must wait. Light passes go before heavy ones, and then
    /// the one that has been due longest.
    async fn next_ready_pass(&self) -> (Option<(Arc<Agent>, Pass)>, Vec<Delay>) {
        self.prune_heartbeats().await;
        let mut ready = Vec::new();
        let mut delays = Vec::new();
        for (agent, pass) in self.registry.all().iter().flat_map(|agent| Pass::ALL.map(|pass| (agent, pass)))
        {
            let status = self.pass_status(agent, pass).await;
            if let Some(delay) = status.delay {
                delays.push(delay);
            } else if let Some(since) = status.due_since {
                ready.push((agent.clone(), pass, since));
            }
        }
        let next = ready.into_iter().min_by_key(|(_, pass, since)| (*pass, *since));
        (next.map(|(agent, pass, _)| (agent, pass)), delays)
    }

    async fn pass_status(&self, agent: &Agent, pass: Pass) -> PassStatus {
        let (turns_due_since, messages, last_message, owners_turns) = agent
            .backlog
            .read(|it| {
                let messages: usize = it.unread_by(pass).map(|turn| turn.messages).sum();
                (cadence::due_since(pass, it.unread_by(pass)), messages, it.last_message, it.owners_turns)
            })
            .await;
        let mut state = self.progress.read(|all| all.get(&agent.id).cloned()).await.unwrap_or_default();
        let history = state.passes.remove(&pass).unwrap_or_default();
        let enabled = agent.runs(pass);
        let heartbeats = || state.beats.values().filter(|_| pass == Pass::Heartbeat);
        let due_since = if enabled && !agent.turns.is_retired() {
            turns_due_since.or(heartbeats().filter_map(|heartbeat| heartbeat.due).min())
        } else {
            None
        };
        let mut conditions = self.conditions().await;
        conditions.is_near_daily_limit &= !agent.has_free_model(pass);
        let delay = due_since.and_then(|since| {
            let model = agent.model_location(pass);
            self.config_delay().or_else(|| conditions.delay_for(pass, model, since, last_message, &history))
        });
        let resting =
            heartbeats().any(|it| it.rests(owners_turns)).then(|| "it rests while you are away".into());
        let info = PassInfo {
            name: pass,
            enabled,
            running: self.running(&agent.id) == Some(pass),
            last_success: history.last_success,
            backlog: messages + heartbeats().filter(|heartbeat| heartbeat.due.is_some()).count(),
            waiting: delay.as_ref().map(|delay| delay.reason.clone()).or(resting),
        };
        PassStatus { info, due_since, delay }
    }

    fn config_delay(&self) -> Option<Delay> {
        let settings = self.base.settings();
        let checked =
            settings.require(&["consciousness"]).and(settings.require(&["bifrost", "subconscious_model"]));
        checked.err().map(|error| Delay { reason: error.to_string(), until: None })
    }

    async fn conditions(&self) -> Conditions {
        let body = &self.body;
        Conditions {
            now: self.base.clock.now(),
            is_turn_running: self.is_turn_running(),
            is_over_cap: self.budget.has_no_background_tokens().await,
            is_near_daily_limit: self.budget.has_no_background_money().await,
            is_on_battery: body.is_on_battery(),
            wakes_on_battery: self.base.settings().config.consciousness.wake_on_battery,
            is_hot: ["high", "critical"].iter().any(|strain| body.value(key::THERMAL_STRAIN) == *strain),
            is_metered: body.is_metered(),
            is_offline: body.is_offline(),
        }
    }

    fn is_turn_running(&self) -> bool {
        self.registry.all().iter().any(|agent| !agent.turns.is_empty())
    }

    /// Surfaces urgent thoughts as they arrive, but not during a turn, which would have to answer them.
    async fn surface_urgent_thoughts(&self) {
        let mut events = self.base.event_bus.listen();
        loop {
            while events.try_recv().is_ok() {}
            self.surface_urgent().await;
            nervous::next(&mut events, |event| matches!(event, Event::Memory { .. } | Event::Backlog)).await;
        }
    }

    async fn surface_urgent(&self) {
        for agent in self.registry.all().iter().filter(|agent| agent.turns.is_empty()) {
            let surface = async {
                let _guard = agent.work_guards.acquire().await;
                for thought in agent.memory.with(|store| inbox::waiting(store, Urgency::High)).await? {
                    agent.surface(&agent.open("").await?, thought).await?;
                }
                crate::base::protocol::Result::Ok(())
            };
            if let Err(error) = surface.await {
                tracing::warn!("an urgent thought cannot be surfaced: {error}");
            }
        }
    }

    async fn next_heartbeat(&self, agent: &Agent) -> Option<(String, QueuedHeartbeat)> {
        let heartbeats = self.progress.read(|all| Some(all.get(&agent.id)?.beats.clone())).await?;
        heartbeats
            .into_iter()
            .filter(|(_, heartbeat)| heartbeat.due.is_some())
            .min_by_key(|(_, heartbeat)| (heartbeat.tried, heartbeat.due))
    }

    /// Forgets deleted agents and cancelled heartbeats, and skips late occurrences where that was asked for.
    async fn prune_heartbeats(&self) {
        let agents = self.registry.all();
        let now = self.base.clock.now().timestamp();
        let prune = |all: &mut BTreeMap<AgentId, AgentState>| {
            all.retain(|id, _| agents.iter().any(|agent| agent.id == *id));
            for state in all.values_mut() {
                for heartbeat in state.beats.values_mut() {
                    if heartbeat.repeats && heartbeat.skips_missed && heartbeat.is_late(now) {
                        heartbeat.due = None;
                    }
                }
                state.beats.retain(|_, heartbeat| heartbeat.file.try_exists().unwrap_or(true));
            }
        };
        self.progress.change(prune).await;
    }

    async fn change<R>(&self, agent: &Agent, change: impl FnOnce(&mut AgentState) -> R) -> R {
        self.progress.change(|all| change(all.entry(agent.id.clone()).or_default())).await
    }
}
