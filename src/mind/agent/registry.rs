//! The registry of all agents in a data folder, and of which one is the default.

use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use jiff::Timestamp;

use super::on_disk::{DEFAULT_FILE, create_agent, find_default, find_in_trash, load_agent};
use super::profile::Profile;
use super::services::AgentLookup;
use super::{Agent, AgentFactory};
use crate::action::authority::DEFAULT_WORKSPACE;
use crate::base::disk::At;
use crate::base::nervous::Event;
use crate::base::protocol::{AgentId, AgentInfo, AgentSettings, ConversationId, Error, Result};
use crate::base::sync::{Locked, blocking};
use crate::base::{disk, text};
use crate::store::memfs::{Manifest, RepoKind, Store};

const FIRST_NAME: &str = "Souveraine";

pub struct AgentRegistry {
    factory: AgentFactory,
    members: Mutex<Members>,
    /// Held during each change to the registry, so that two agents cannot get the same name.
    changing: tokio::sync::Mutex<()>,
    /// An error message for each agent that could not be loaded. Such an agent's files are left untouched.
    pub faults: Vec<String>,
}

struct Members {
    /// The agents, oldest first.
    all: Vec<Arc<Agent>>,
    default: Arc<Agent>,
    /// The creation time and id of each agent deleted since the service started.
    deleted: Vec<(Timestamp, AgentId)>,
}

impl AgentLookup for AgentRegistry {
    fn all(&self) -> Vec<Arc<Agent>> {
        self.all()
    }

    fn find(&self, name_or_id: &str) -> Result<Arc<Agent>> {
        self.find(name_or_id)
    }

    fn profile_with(&self, agent: &Agent, settings: AgentSettings) -> Result<Profile> {
        self.profile_with(agent, settings)
    }

    fn configure<'a>(&'a self, agent: &'a Agent, settings: AgentSettings) -> BoxFuture<'a, Result<()>> {
        Box::pin(self.configure(agent, settings))
    }
}

impl AgentRegistry {
    /// Loads all agents, and creates the first one if there is none. Blocks on disk I/O.
    pub fn load(factory: AgentFactory) -> Result<Arc<Self>> {
        let mut all = Vec::new();
        let mut faults = Vec::new();
        for dir in disk::children(&factory.base.folder.profiles())?.iter().filter(|dir| dir.is_dir()) {
            match load_agent(&factory, dir) {
                Ok(agent) => all.extend(agent),
                Err(error) => faults.push(format!("an agent cannot be loaded: {error}")),
            }
        }
        all.sort_by_key(|agent| agent.profile().created_at);
        let default_file = factory.base.folder.state(DEFAULT_FILE);
        let default = if let Some(id) = disk::optional(std::fs::read(&default_file)).at(&default_file)? {
            find_default(&factory.base.folder, &all, text::decode_lossy(&id).trim(), &faults)?
        } else if let Some(oldest) = all.first() {
            oldest.clone()
        } else {
            let profile = Profile::new(FIRST_NAME, factory.base.clock.now().timestamp())?;
            let first = create_agent(&factory, &profile)?;
            disk::replace(&default_file, format!("{}\n", first.id))?;
            all.push(first.clone());
            first
        };
        all.iter().for_each(Agent::maintain_memory);
        let members = Mutex::new(Members { all, default, deleted: Vec::new() });
        let registry = Arc::new(Self { factory, members, changing: tokio::sync::Mutex::default(), faults });
        let _ = registry.factory.services.agents.set(Arc::<Self>::downgrade(&registry));
        Ok(registry)
    }

    pub fn all(&self) -> Vec<Arc<Agent>> {
        self.members.locked().all.clone()
    }

    /// Returns all agent ids, oldest first. Agents deleted since the service started are included, because a
    /// client may delete agents while it pages through the list.
    pub fn ids_with_deleted(&self) -> Vec<AgentId> {
        let members = self.members.locked();
        let existing = members.all.iter().map(|agent| (agent.profile().created_at, agent.id.clone()));
        let mut all: Vec<_> = existing.chain(members.deleted.clone()).collect();
        all.sort_by_key(|(created, _)| *created);
        all.into_iter().map(|(_, id)| id).collect()
    }

    pub fn default_agent(&self) -> Arc<Agent> {
        self.members.locked().default.clone()
    }

    /// Finds an agent by id or name. `""` means the default agent.
    pub fn find(&self, wanted: &str) -> Result<Arc<Agent>> {
        if wanted.is_empty() {
            return Ok(self.default_agent());
        }
        let all = self.all();
        let found = all.iter().find(|agent| &*agent.id == wanted || has_name(agent, wanted));
        found.cloned().ok_or_else(|| {
            let names = text::list(all.iter().map(|agent| agent.profile().name));
            Error::NotFound(format!("there is no agent {wanted:?}, only {names}"))
        })
    }

    /// Returns the agent that owns the conversation `id`.
    pub async fn with_conversation(&self, id: &ConversationId) -> Result<Arc<Agent>> {
        for agent in self.all() {
            if agent.records.contains(id).await {
                return Ok(agent);
            }
        }
        Err(Error::NotFound(format!("there is no conversation {:?}", text::headline(id, 60))))
    }

    pub fn describe(&self, agent: &Agent) -> AgentInfo {
        let Profile { id, name, created_at, llm_config, passes_off, .. } = agent.profile();
        AgentInfo {
            is_default: self.default_agent().id == id,
            id,
            name,
            glyphs: agent.seed.glyphs(),
            public_key: agent.seed.openssh_public_key().to_owned(),
            created: created_at,
            memory_dir: agent.memory.dir().display().to_string(),
            workspace: agent
                .base
                .settings()
                .environment
                .home()
                .unwrap_or_default()
                .join(DEFAULT_WORKSPACE)
                .display()
                .to_string(),
            passes_off: passes_off.into_iter().collect(),
            model: llm_config.model,
            context_window: llm_config.context_window,
            bandwidth: llm_config.bandwidth,
            max_tool_rounds: llm_config.max_tool_rounds,
        }
    }

    pub async fn create(&self, name: &str, settings: AgentSettings) -> Result<Arc<Agent>> {
        let _changing = self.changing.lock().await;
        let profile = Profile::new(name, self.factory.base.clock.now().timestamp())?.with(settings)?;
        self.check_name_is_free(&profile)?;
        let factory = self.factory.clone();
        let agent = blocking(move || create_agent(&factory, &profile)).await?;
        agent.maintain_memory();
        self.members.locked().all.push(agent.clone());
        self.factory.base.event_bus.publish(&Event::Agents);
        Ok(agent)
    }

    /// Registers an agent whose files `populate` puts in place. The agent is renamed if its name is taken,
    /// unless it is taken by the agent that it `replaces`.
    pub async fn register<T: Send + 'static>(
        &self,
        mut profile: Profile,
        replaces: Option<&AgentId>,
        populate: impl FnOnce(&Profile) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let _changing = self.changing.lock().await;
        let factory = self.factory.clone();
        let dir = factory.base.folder.profile(&profile.id);
        if dir.join("agent.json").exists() {
            return Err(Error::Conflict(format!("{} is on this device already", profile.name)));
        }
        let is_taken =
            |name: &str| self.all().iter().any(|other| Some(&other.id) != replaces && has_name(other, name));
        let mut names = (2..u32::MAX).map(|number| format!("{} {number}", text::headline(&profile.name, 56)));
        if is_taken(&profile.name) {
            let free = names.find(|name| !is_taken(name)).unwrap_or_default();
            profile.rename(free);
        }
        let (populated, agent) =
            blocking(move || Result::Ok((populate(&profile)?, load_agent(&factory, &dir)?))).await?;
        agent.iter().for_each(Agent::maintain_memory);
        self.members.locked().all.extend(agent);
        self.factory.base.event_bus.publish(&Event::Agents);
        Ok(populated)
    }

    /// Returns the default agent's id if that agent is unchanged since the first start created it.
    pub async fn unused(&self) -> Option<AgentId> {
        let agent = self.default_agent();
        let schedules = self.factory.base.folder.schedules(&agent.id);
        let is_blank = move |store: &mut Store| {
            store.commit_external_edits();
            Ok(store.log(None, 2)?.len() == 1
                && store.repo(RepoKind::Main).remote().is_none()
                && store.revisions()?[2].is_empty()
                && disk::children(&schedules)?.is_empty())
        };
        let is_unused = agent.profile().name == FIRST_NAME
            && agent.records.ids().await.ok()?.is_empty()
            && agent.memory.with(is_blank).await.ok()?;
        is_unused.then(|| agent.id.clone())
    }

    /// Returns the profile that `configure` would save, without saving it.
    pub fn profile_with(&self, agent: &Agent, settings: AgentSettings) -> Result<Profile> {
        let profile = self.find(&agent.id)?.profile().with(settings)?;
        self.check_name_is_free(&profile).map(|()| profile)
    }

    pub async fn configure(&self, agent: &Agent, settings: AgentSettings) -> Result<()> {
        let _changing = self.changing.lock().await;
        let profile = self.profile_with(agent, settings)?;
        let manifest = Manifest { id: profile.id.clone(), name: profile.name.clone() };
        if manifest.name != agent.profile().name {
            let rename = move |store: &mut Store| store.repo(RepoKind::Main).renew_manifest(&manifest);
            agent.memory.with(rename).await?;
        }
        self.save(agent, profile).await
    }

    /// Saves the profile that another device has synced. If an agent here has its name, the old name stays.
    pub async fn adopt(&self, agent: &Agent, mut profile: Profile) -> Result<()> {
        let _changing = self.changing.lock().await;
        if self.check_name_is_free(&profile).is_err() {
            profile.rename(agent.profile().name);
        }
        self.save(agent, profile).await
    }

    async fn save(&self, agent: &Agent, profile: Profile) -> Result<()> {
        let dir = self.factory.base.folder.profile(&agent.id);
        *agent.profile.locked() = blocking(move || profile.save(&dir).map(|()| profile)).await?;
        agent.announce();
        Ok(())
    }

    pub async fn make_default(&self, wanted: &str) -> Result<()> {
        let _changing = self.changing.lock().await;
        self.save_default(self.find(wanted)?).await
    }

    async fn save_default(&self, agent: Arc<Agent>) -> Result<()> {
        let file = self.factory.base.folder.state(DEFAULT_FILE);
        let id = agent.id.clone();
        blocking(move || disk::replace(&file, format!("{id}\n"))).await?;
        self.members.locked().default = agent;
        self.factory.base.event_bus.publish(&Event::Agents);
        Ok(())
    }

    /// Moves an agent's files to the trash folder, and returns their new path.
    pub async fn delete(&self, wanted: &str) -> Result<String> {
        let _changing = self.changing.lock().await;
        if wanted.is_empty() {
            return Err(Error::InvalidArgument("name the agent to delete".into()));
        }
        let agent = self.find(wanted)?;
        let Some(next_default) = self.all().into_iter().find(|other| other.id != agent.id) else {
            return Err(Error::Conflict("the only agent cannot be deleted; create another first".into()));
        };
        if self.default_agent().id == agent.id {
            self.save_default(next_default).await?;
        }
        self.factory.services.bifrost.sent().clear().await?;
        agent.turns.retire().await;
        let factory = self.factory.clone();
        let (id, memory) = (agent.id.clone(), agent.memory.clone());
        let (trash_path, cleared) = blocking(move || {
            let moved = memory.delete(|| factory.base.folder.move_to_trash(&id));
            moved.map(|trash_path| (trash_path, factory.recall.remove(&id)))
        })
        .await?;
        self.members.locked().deleted.push((agent.profile().created_at, agent.id.clone()));
        self.members.locked().all.retain(|other| other.id != agent.id);
        self.factory.base.event_bus.publish(&Event::Agents);
        cleared?;
        Ok(trash_path.display().to_string())
    }

    /// Restores a deleted agent by id or name, and returns its id.
    pub async fn restore(&self, wanted: &str) -> Result<AgentId> {
        let folder = self.factory.base.folder.clone();
        let wanted = wanted.to_owned();
        let (dir, profile) = blocking(move || find_in_trash(&folder, &wanted)).await?;
        let folder = self.factory.base.folder.clone();
        let populate = move |profile: &Profile| {
            profile.save(&dir)?;
            folder.take_from_trash(&dir.file_name().unwrap_or_default().to_string_lossy(), &profile.id)?;
            Ok(profile.id.clone())
        };
        let id = self.register(profile, None, populate).await?;
        self.members.locked().deleted.retain(|(_, deleted)| *deleted != id);
        Ok(id)
    }

    fn check_name_is_free(&self, profile: &Profile) -> Result<()> {
        if self.all().iter().any(|other| other.id != profile.id && has_name(other, &profile.name)) {
            return Err(Error::Conflict(format!("there is already an agent named {}", profile.name)));
        }
        Ok(())
    }
}

fn has_name(agent: &Agent, name: &str) -> bool {
    agent.profile().name.to_lowercase() == name.trim().to_lowercase()
}
