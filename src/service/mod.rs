//! Wires the lower layers into one `Service`, which is the only handle that the APIs hold.

mod due_jobs;
mod events;
mod session;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::{Deserialize, Serialize};
pub use session::{AppMessage, AppSession, TurnSubscription};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::action::atmosphere::Atmosphere;
use crate::action::authority::Gate;
use crate::action::notices::{self, Notices};
use crate::action::schedule::Schedules;
use crate::action::surfaces::{Device, Listing, Manifest, Surfaces};
use crate::action::undo::{Undo, UndoTarget};
use crate::base::clock::Clock;
use crate::base::config::{self, Settings};
use crate::base::folder::{Folder, Lock};
use crate::base::nervous::{Event, EventBus};
use crate::base::persisted::Persisted;
use crate::base::protocol::{ActionOutcome, AgentInfo, Caller, Dependency, Health, Object, PassInfo, Result};
use crate::base::sync::{Locked, blocking};
use crate::base::text;
use crate::bifrost::Bifrost;
use crate::device::body::{Body, source_names};
use crate::mind::agent::{AgentRegistry, SharedWorld, World};
use crate::mind::consciousness::Consciousness;
use crate::mind::continuity::Continuity;
use crate::mind::sensorium::{self, Services};
use crate::store::recall::Recall;

pub struct Service {
    pub agents: Arc<AgentRegistry>,
    pub consciousness: Arc<Consciousness>,
    pub continuity: Continuity,
    /// The health of the HTTP listeners.
    pub listeners: Mutex<Vec<Dependency>>,
    world: SharedWorld,
    settings: watch::Sender<Arc<Settings>>,
    event_log: Mutex<Option<AbortOnDropHandle<()>>>,
    _senses: AbortOnDropHandle<()>,
    _lock: Lock,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Status {
    pub version: String,
    pub pid: u32,
    pub data_dir: String,
    pub agent: AgentInfo,
    pub neighbours: Vec<Dependency>,
    pub passes: Vec<PassInfo>,
    /// The tokens that all agents have used today, by kind of work.
    pub tokens: BTreeMap<String, u64>,
    /// The most tokens that background work may use in a day.
    pub daily_tokens: u64,
    pub warnings: Vec<String>,
}

impl Service {
    /// Starts the service. `lock` proves that this process has exclusive use of the data folder.
    pub async fn start(settings: Settings, lock: Lock, clock: Clock) -> Result<Arc<Self>> {
        let settings = watch::Sender::new(Arc::new(settings));
        let event_bus = EventBus::default();
        let body = Body::new(settings.subscribe(), clock.clone(), event_bus.clone());
        let senses = AbortOnDropHandle::new(tokio::spawn(body.clone().sense()));
        let device = Device { body, clock, settings: settings.subscribe() };
        let events = event_bus.listen();
        let (agents, consciousness, world) = blocking(move || {
            let world = SharedWorld::from(assemble(device, event_bus));
            AgentRegistry::load(world.clone())
                .map(|agents| (agents.clone(), Arc::new(Consciousness::load(world.clone(), agents)), world))
        })
        .await?;
        let event_log =
            Mutex::new(Some(AbortOnDropHandle::new(tokio::spawn(events::log(world.clone(), events)))));
        Ok(Arc::new(Self {
            continuity: Continuity::new(world.clone(), agents.clone(), consciousness.clone()),
            agents,
            consciousness,
            listeners: Mutex::default(),
            world,
            settings,
            event_log,
            _senses: senses,
            _lock: lock,
        }))
    }

    pub fn services(&self) -> &Services {
        &self.world.services
    }

    pub fn event_bus(&self) -> &EventBus {
        &self.world.event_bus
    }

    pub fn folder(&self) -> &Folder {
        &self.world.folder
    }

    pub fn settings(&self) -> watch::Receiver<Arc<Settings>> {
        self.settings.subscribe()
    }

    /// Reloads the config. If the new one is invalid, the old one stays in effect.
    pub async fn reload(&self) -> std::result::Result<(), config::Error> {
        let environment = self.settings.borrow().environment.clone();
        let loaded = blocking(|| Settings::load(environment)?.check_sources(&source_names())).await;
        let mut settings = loaded.clone().unwrap_or_else(|error| Settings {
            warnings: vec![format!("the config was not reloaded: {error}")],
            ..(**self.settings.borrow()).clone()
        });
        if settings.folder.profiles() != self.folder().profiles() {
            settings.warnings.push("the new server.data_dir takes effect at the next start".into());
        }
        let settings = Arc::new(settings);
        if loaded.is_ok() {
            self.world.bifrost.reload(settings.clone());
            self.services().mcp.stop_all();
        }
        self.settings.send_replace(settings);
        self.services().atmosphere.refresh(None).await;
        // The atmosphere presets and the files in `surfaces/` may have changed too.
        self.event_bus().publish(&Event::Atmosphere);
        self.event_bus().publish(&Event::Surfaces);
        self.event_bus().publish(&Event::Settings);
        loaded.map(drop)
    }

    /// Returns the status of the service and of one agent, including missing dependencies.
    pub async fn status(&self, agent: &str) -> Result<Status> {
        let found = self.agents.find(agent)?;
        let agent = self.agents.describe(&found);
        let today = self.world.clock.now().date();
        let (model, ()) =
            tokio::join!(self.world.bifrost.health(agent.model.as_deref()), self.services().body.awake());
        let Listing { manifests, faults } = self.services().surfaces.list(None).await;
        let surfaces =
            Dependency::new("surfaces", Health::Live, text::list(manifests.iter().map(|it| &it.surface)));
        let (_, broken_schedules) = self.services().schedules.list(&agent.id).await;
        let passes = self.consciousness.status(&found).await;
        let tokens = self.world.spending.read(|it| it.by_kind(today)).await;
        let sync = self.continuity.sync_health(&found).await;
        let left_behind = self.continuity.left_behind().await;
        let unseen =
            found.memory.with(|store| store.warnings()).await.unwrap_or_else(|error| vec![error.to_string()]);
        Ok(Status {
            passes,
            tokens,
            daily_tokens: self.world.settings().config.consciousness.daily_tokens,
            version: env!("CARGO_PKG_VERSION").into(),
            pid: std::process::id(),
            data_dir: self.folder().root().display().to_string(),
            agent,
            neighbours: [
                vec![model, surfaces],
                Vec::from_iter(self.services().notices.health().await),
                Vec::from_iter(sync),
                self.listeners.locked().clone(),
                self.services().body.sources(),
            ]
            .concat(),
            warnings: [
                &self.settings.borrow().warnings[..],
                &self.agents.faults,
                &misspelt_rules(&self.world.settings(), &manifests),
                &faults,
                &broken_schedules,
                &unseen,
                &left_behind,
            ]
            .concat(),
        })
    }

    /// Actively tests each dependency, for `doctor`. `status` makes only cheap checks.
    pub async fn examine(&self, agent: &str) -> Result<Vec<Dependency>> {
        let agent = self.agents.describe(&*self.agents.find(agent)?);
        let settings = self.world.settings();
        let (model, sandbox, keyring, quickshell, notifications, mcp, sources) = tokio::join!(
            self.world.bifrost.examine(agent.model.as_deref()),
            crate::action::sandbox::examine(),
            config::examine_keyring(),
            examine_quickshell(),
            notices::examine(),
            Box::pin(self.services().mcp.examine(&settings)),
            self.services().body.examine(),
        );
        Ok([vec![model, sandbox, keyring, quickshell, notifications], mcp, sources].concat())
    }

    /// Returns the names of the installed models, and of those whose servers answer.
    pub async fn models(&self) -> Vec<String> {
        self.world.bifrost.offered().await.0
    }

    /// Returns the last `limit` lines of the event log.
    pub async fn events(&self, limit: usize) -> Result<Vec<Object>> {
        let dir = self.folder().events();
        let today = self.world.clock.now().date();
        Ok(blocking(move || events::recent(&dir, today, limit)).await?)
    }

    pub async fn undo(&self, caller: &Caller, wanted: UndoTarget) -> ActionOutcome {
        let memory_of = |agent: &str| self.agents.find(agent).ok().map(|agent| agent.memory.clone());
        self.services().undo.take_back(caller, wanted, memory_of).await
    }

    /// Returns the turn that the most recent message started or joined, across all agents.
    pub async fn last_turn(&self) -> Result<Option<String>> {
        let mut messages = Vec::new();
        for agent in self.agents.all() {
            messages.extend(agent.last_message().await?);
        }
        Ok(messages.into_iter().max_by_key(|entry| entry.time).map(|entry| entry.turn))
    }

    /// Drops the surfaces, incognito conversations and reports of the D-Bus clients that match `has_left`.
    pub fn forget_clients(&self, has_left: impl Fn(&str) -> bool) {
        self.services().surfaces.withdraw(|owner, _| has_left(owner));
        self.agents.all().iter().for_each(|agent| agent.end_incognito(&has_left));
        self.services().body.forget_clients(has_left);
    }

    /// Ends every turn, leaving its record complete, and then stops the local model.
    pub async fn shut_down(&self) {
        let agents = self.agents.all();
        futures_util::future::join_all(agents.iter().map(|agent| agent.retire())).await;
        self.event_bus().publish(&Event::Stopping);
        self.services().mcp.stop_all();
        self.world.bifrost.shut_down().await;
        let event_log = self.event_log.locked().take();
        futures_util::future::OptionFuture::from(event_log).await;
    }
}

/// Warns about policy rules that look misspelt. A rule may name a surface that is not registered now, so only
/// a name that is one edit away from a known one is reported.
fn misspelt_rules(settings: &Settings, surfaces: &[Manifest]) -> Vec<String> {
    let own = sensorium::tool_names().into_iter().chain(["secrets"]);
    let methods =
        surfaces.iter().flat_map(|it| it.methods.keys().map(|method| format!("{}.{method}", it.surface)));
    let names = own.map(str::to_owned).chain(surfaces.iter().map(|it| it.surface.clone()));
    let known: Vec<_> =
        names.chain(sensorium::tool_methods()).chain(methods).map(|it| it.to_lowercase()).collect();
    let meant_by = |name: &str| {
        let is_slip = known.iter().all(|known| known != name) && !name.contains('*');
        known.iter().find(|known| is_slip && strsim::osa_distance(known, name) == 1)
    };
    let slip = |rule: &String| {
        let name = rule.trim().to_lowercase();
        let meant = meant_by(name.split('.').next()?).or_else(|| meant_by(&name))?;
        Some(format!("the policy's rule {rule:?} covers nothing; did you mean {meant}?"))
    };
    settings.config.policy.keys().filter_map(slip).collect()
}

async fn examine_quickshell() -> Dependency {
    let mut command = tokio::process::Command::new("qs");
    let version = command.arg("--version").kill_on_drop(true).output();
    match tokio::time::timeout(Duration::from_secs(10), version).await {
        Ok(Ok(output)) if output.status.success() => Dependency::new(
            "quickshell",
            Health::Live,
            text::headline(&String::from_utf8_lossy(&output.stdout), 60),
        ),
        _ => Dependency::new("quickshell", Health::Absent, "`qs` does not run")
            .fixed_by("For the shell, install Quickshell 0.3 or later: https://quickshell.org"),
    }
}

/// Builds the `World` and its services. This does blocking disk I/O.
fn assemble(device: Device, event_bus: EventBus) -> World {
    let body = device.body.clone();
    let clock = device.clock.clone();
    let gate = Arc::new(Gate::new(device.settings.clone(), body.clone(), clock.clone(), event_bus.clone()));
    let notices = Arc::new(Notices::load(gate.clone(), body.clone(), clock.clone(), event_bus.clone()));
    let surfaces = Arc::new(Surfaces::new(gate.clone(), &device, sensorium::tool_names(), event_bus.clone()));
    let atmosphere = Arc::new(Atmosphere::load(gate.clone(), event_bus.clone()));
    let settings = gate.settings();
    let folder = settings.folder.clone();
    if let Err(error) = crate::action::authority::copies::prune(&folder) {
        tracing::warn!("old copies of files cannot be removed: {error}");
    }
    let undo = Arc::new(Undo::new(gate.clone(), surfaces.clone(), atmosphere.clone()));
    let services = Services {
        schedules: Arc::new(Schedules::new(
            notices.clone(),
            surfaces.clone(),
            atmosphere.clone(),
            gate.clone(),
            device,
            event_bus.clone(),
        )),
        clock: clock.clone(),
        notices,
        mcp: Arc::default(),
        body,
        surfaces,
        atmosphere,
        gate,
        mask: settings.environment.mask().clone(),
        undo,
    };
    World {
        recall: Recall::new(folder.index()),
        spending: Persisted::load(folder.state("spending.json")),
        agents: std::sync::OnceLock::new(),
        folder,
        bifrost: Bifrost::new(settings),
        services,
        clock,
        event_bus,
    }
}

#[cfg(test)]
mod tests;
