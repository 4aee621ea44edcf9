//! Wires the lower layers into one `Service`, from which the APIs reach them.

mod damage;
mod departures;
mod due_jobs;
mod events;
mod indexing;
mod models;
mod reminders;
mod rules;
mod session;
mod status;

use std::sync::{Arc, Mutex, OnceLock};

use departures::Departures;
use events::EventLog;
pub use session::{AppMessage, AppResult, AppSession, Resent, TurnSubscription, app_call_id};
pub use status::Status;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::action::atmosphere::Atmosphere;
use crate::action::authority::Gate;
use crate::action::calendar::Calendars;
use crate::action::notices::{Notices, Push};
use crate::action::reflex::Reflexes;
use crate::action::schedule::Schedules;
use crate::action::surfaces::Surfaces;
use crate::action::{
    Call, CallTargets, Dispatcher, Request, Trail, UndoTarget, Until, changes, copies, sandbox,
};
use crate::base::Base;
use crate::base::clock::Clock;
use crate::base::config::{self, Settings};
use crate::base::folder::{Folder, Lock};
use crate::base::nervous::Event;
use crate::base::protocol::{ActionOutcome, Caller, Dependency, Object, Result, TurnId};
use crate::base::sync::{Locked, blocking};
use crate::bifrost::Bifrost;
use crate::device::body::{Body, check_sources};
use crate::mind::agent::{AgentFactory, AgentRegistry, Budget, TurnServices};
use crate::mind::consciousness::Consciousness;
use crate::mind::continuity::Continuity;
use crate::mind::sensorium::{self, Jobs, Servers, ToolServices};
use crate::store::memfs::MemFs;
use crate::store::recall::Recall;

pub struct Service {
    pub base: Base,
    pub body: Arc<Body>,
    pub dispatcher: Arc<Dispatcher>,
    pub gate: Arc<Gate>,
    pub trail: Trail,
    pub surfaces: Arc<Surfaces>,
    pub atmosphere: Arc<Atmosphere>,
    pub schedules: Arc<Schedules>,
    pub calendars: Arc<Calendars>,
    pub notices: Arc<Notices>,
    pub reflexes: Arc<Reflexes>,
    pub jobs: Arc<Jobs>,
    pub agents: Arc<AgentRegistry>,
    pub consciousness: Arc<Consciousness>,
    pub continuity: Continuity,
    /// The health of the HTTP listeners.
    pub listeners: Mutex<Vec<Dependency>>,
    push: Push,
    bifrost: Arc<Bifrost>,
    budget: Arc<Budget>,
    departures: Departures,
    recall: Arc<Recall>,
    mcp: Arc<Servers>,
    sandbox: Arc<sandbox::Sandbox>,
    settings: watch::Sender<Arc<Settings>>,
    event_log: Mutex<Option<AbortOnDropHandle<()>>>,
    _sensing: AbortOnDropHandle<()>,
    _lock: Lock,
}

impl Service {
    /// Starts the service. `lock` proves that this process has exclusive use of the data folder.
    pub async fn start(settings: Settings, lock: Lock, clock: Clock) -> Result<Arc<Self>> {
        blocking(move || Self::assemble(settings, lock, clock).map(Arc::new)).await
    }

    /// Builds each part from the parts that it needs, lowest layer first. Blocks on disk I/O.
    fn assemble(settings: Settings, lock: Lock, clock: Clock) -> Result<Self> {
        let settings = watch::Sender::new(Arc::new(settings));
        let base = Base::new(settings.subscribe(), clock);
        let events = base.event_bus.listen();

        let body = Body::new(settings.subscribe(), base.clock.clone(), base.event_bus.clone());
        let sensing = AbortOnDropHandle::new(tokio::spawn(body.clone().follow_sources()));
        let bifrost = Arc::new(Bifrost::load(base.settings(), base.clock.clone()));
        let recall = Arc::new(Recall::new(base.folder.index()));

        let gate = Arc::new(Gate::load(base.clone(), body.clone()));
        let trail = Trail::new(&base);
        let notices = Arc::new(Notices::load(base.clone(), body.clone(), gate.clone()));
        let surfaces = Arc::new(Surfaces::new(body.clone(), base.clone(), sensorium::tool_names()));
        let atmosphere = Arc::new(Atmosphere::load(base.clone()));
        let calendars = Arc::new(Calendars::new(base.clone(), body.clone()));
        let schedules = Arc::new(Schedules::new(
            base.clone(),
            body.clone(),
            notices.clone(),
            calendars.clone(),
            trail.clone(),
        ));
        let targets = CallTargets { surfaces: surfaces.clone(), atmosphere: atmosphere.clone() };
        let reflexes = Arc::new(Reflexes::load(base.clone(), targets.clone()));
        let dispatcher = Arc::new(Dispatcher::new(
            base.clone(),
            gate.clone(),
            trail.clone(),
            targets,
            schedules.clone(),
            calendars.clone(),
        ));
        tidy(&base.folder);

        let budget = Arc::new(Budget::new(bifrost.clone(), base.clone()));
        let tools = Arc::new(ToolServices {
            dispatcher: dispatcher.clone(),
            body: body.clone(),
            surfaces: surfaces.clone(),
            schedules: schedules.clone(),
            calendars: calendars.clone(),
            mcp: Arc::default(),
            sandbox: Arc::default(),
            jobs: Arc::default(),
        });
        let services = Arc::new(TurnServices {
            bifrost: bifrost.clone(),
            budget: budget.clone(),
            gate: gate.clone(),
            notices: notices.clone(),
            reflexes: reflexes.clone(),
            tools,
            agents: OnceLock::new(),
        });
        let factory = AgentFactory { base: base.clone(), recall: recall.clone(), services: services.clone() };
        let agents = AgentRegistry::load(factory)?;
        let consciousness =
            Arc::new(Consciousness::load(base.clone(), &services, trail.clone(), agents.clone()));
        let continuity = Continuity::new(
            base.clone(),
            &services,
            trail.clone(),
            recall.clone(),
            agents.clone(),
            consciousness.clone(),
        );

        let event_log = EventLog {
            base: base.clone(),
            body: body.clone(),
            gate: gate.clone(),
            atmosphere: atmosphere.clone(),
        };
        Ok(Self {
            departures: Departures::load(base.clone(), body.clone(), notices.clone(), agents.clone()),
            base,
            body,
            dispatcher,
            gate,
            trail,
            surfaces,
            atmosphere,
            schedules,
            calendars,
            push: Push::new(notices.clone()),
            notices,
            reflexes,
            jobs: services.tools.jobs.clone(),
            agents,
            consciousness,
            continuity,
            listeners: Mutex::default(),
            bifrost,
            budget,
            recall,
            mcp: services.tools.mcp.clone(),
            sandbox: services.tools.sandbox.clone(),
            settings,
            event_log: Mutex::new(Some(AbortOnDropHandle::new(tokio::spawn(event_log.write(events))))),
            _sensing: sensing,
            _lock: lock,
        })
    }

    pub fn watch_settings(&self) -> watch::Receiver<Arc<Settings>> {
        self.settings.subscribe()
    }

    /// Reloads the config. It fails if the file has an error, though whatever that leaves usable takes effect.
    pub async fn reload(&self) -> std::result::Result<(), config::Error> {
        let old = self.base.settings();
        let loaded = blocking(move || check_sources(old.load_again()?)).await;
        let mut settings = loaded.clone().unwrap_or_else(|error| {
            let mut old = (*self.base.settings()).clone();
            old.warnings = vec![format!("the config was not reloaded: {error}")];
            old
        });
        if settings.folder.profiles() != self.base.folder.profiles() {
            settings.warnings.push("the new server.data_dir takes effect at the next start".into());
        }
        let settings = Arc::new(settings);
        if loaded.is_ok() {
            self.bifrost.reload(settings.clone());
            self.mcp.stop_all();
        }
        self.settings.send_replace(settings);
        self.atmosphere.refresh(None).await;
        // The atmosphere presets and the files in `surfaces/` may have changed too.
        self.base.event_bus.publish(&Event::Atmosphere);
        self.base.event_bus.publish(&Event::Surfaces);
        self.base.event_bus.publish(&Event::Settings);
        loaded?.first_error().map_or(Ok(()), Err)
    }

    /// Returns the last `limit` lines of the event log.
    pub async fn events(&self, limit: usize) -> Result<Vec<Object>> {
        let dir = self.base.folder.events();
        let today = self.base.clock.now().date();
        Ok(blocking(move || events::recent(&dir, today, limit)).await?)
    }

    /// Makes a call. With `until`, its undo is stored as one of the default agent's schedules.
    pub async fn call(&self, caller: &Caller, call: &Call, until: Option<&str>) -> ActionOutcome {
        let agent = self.agents.default_agent();
        self.dispatcher.dispatch(caller, Request::Call { call, until: Until::new(until, &agent.id) }).await
    }

    pub async fn undo(&self, caller: &Caller, target: UndoTarget) -> ActionOutcome {
        self.dispatcher.dispatch(caller, Request::Undo { target, memories: &self.memories() }).await
    }

    fn memories(&self) -> Vec<MemFs> {
        self.agents.all().iter().map(|agent| agent.memory.clone()).collect()
    }

    /// Returns the turn that the most recent message started or joined, across all agents.
    pub async fn last_turn(&self) -> Result<Option<TurnId>> {
        let mut messages = Vec::new();
        for agent in self.agents.all() {
            messages.extend(agent.records.last_message().await?);
        }
        Ok(messages.into_iter().max_by_key(|entry| entry.time).map(|entry| entry.turn))
    }

    /// Drops the surfaces, incognito conversations and reports of the D-Bus clients that match `has_left`.
    pub fn forget_clients(&self, has_left: impl Fn(&str) -> bool) {
        self.surfaces.withdraw(|owner, _| has_left(owner));
        self.agents.all().iter().for_each(|agent| agent.end_incognito(&has_left));
        self.body.forget_clients(has_left);
    }

    /// Ends every turn, leaving its record complete, and then stops the local model.
    pub async fn shut_down(&self) {
        let agents = self.agents.all();
        futures_util::future::join_all(agents.iter().map(|agent| agent.turns.retire())).await;
        futures_util::future::join_all(agents.iter().map(|agent| agent.memory.close())).await;
        self.departures.save().await;
        self.base.event_bus.publish(&Event::Stopping);
        self.mcp.stop_all();
        let recall = self.recall.clone();
        tokio::join!(self.bifrost.shut_down(), blocking(move || recall.close()));
        let event_log = self.event_log.locked().take();
        futures_util::future::OptionFuture::from(event_log).await;
    }
}

/// Finishes what a crash left half done, and removes what has expired. Blocks on disk I/O.
fn tidy(folder: &Folder) {
    for step in [changes::recover, copies::prune, sandbox::prune_caches] {
        if let Err(error) = step(folder) {
            tracing::warn!("the copies for undo, or the caches, cannot be tidied: {error}");
        }
    }
}

#[cfg(test)]
mod tests;
