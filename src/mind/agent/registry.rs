//! The registry of all agents in a data folder, and of which one is the default.

use crate::action::authority::DEFAULT_WORKSPACE;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use jiff::Timestamp;

use super::profile::Profile;
use super::services::AgentLookup;
use super::{Agent, AgentFactory};
use crate::base::folder::Folder;
use crate::base::identity::Seed;
use crate::base::nervous::Event;
use crate::base::protocol::{AgentId, AgentInfo, AgentSettings, ConversationId, Error, Result};
use crate::base::sync::{Locked, blocking};
use crate::base::{disk, text};
use crate::store::memfs::{Manifest, RepoKind, Store};

const FIRST_NAME: &str = "Souveraine";
const DEFAULT_FILE: &str = "default-agent";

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
        let default = if let Some(id) = disk::read_text(&default_file)? {
            let found = all.iter().find(|agent| &*agent.id == id.trim()).cloned();
            found.ok_or_else(|| missing_default(&factory.base.folder, id.trim(), &faults))?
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
        let dir = self.factory.base.folder.profile(&agent.id);
        let manifest = Manifest { id: profile.id.clone(), name: profile.name.clone() };
        if manifest.name != agent.profile().name {
            let rename = move |store: &mut Store| store.repo(RepoKind::Main).renew_manifest(&manifest);
            agent.memory.with(rename).await?;
        }
        *agent.profile.locked() = blocking(move || profile.save(&dir).map(|()| profile)).await?;
        agent.announce();
        Ok(())
    }

    /// Saves the profile that another device has synced. If an agent here has its name, the old name stays.
    pub async fn adopt(&self, agent: &Agent, mut profile: Profile) -> Result<()> {
        let _changing = self.changing.lock().await;
        if self.check_name_is_free(&profile).is_err() {
            profile.rename(agent.profile().name);
        }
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
        let id = agent.id.clone();
        let (trash_path, cleared) = blocking(move || {
            factory.base.folder.move_to_trash(&id).map(|trash_path| (trash_path, factory.recall.remove(&id)))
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

/// Returns the error for a missing default agent. Falling back to another agent would look like memory loss,
/// and might use another provider.
fn missing_default(folder: &Folder, id: &str, faults: &[String]) -> Error {
    let why = if faults.is_empty() {
        format!("it is not in {}", folder.profiles().display())
    } else {
        faults.join("; ")
    };
    let file = folder.state(DEFAULT_FILE);
    Error::Failed(format!(
        "the default agent {id} is missing: {why}. Fix that, or remove {} to start with another agent",
        file.display()
    ))
}

/// Finds an agent in the trash by id or name. If it was deleted twice, returns the later copy.
fn find_in_trash(folder: &Folder, wanted: &str) -> Result<(PathBuf, Profile)> {
    let mut trashed = Vec::new();
    let mut errors = Vec::new();
    for dir in disk::children(&folder.server().join("trash"))?.into_iter().filter(|dir| dir.is_dir()) {
        match Profile::read(&dir) {
            Ok(Some(profile)) => trashed.push((dir, profile)),
            Ok(None) => {}
            Err(error) => errors.push(error),
        }
    }
    let is_wanted = |profile: &Profile| {
        &*profile.id == wanted || profile.name.to_lowercase() == wanted.trim().to_lowercase()
    };
    if let Some(found) = trashed.iter().rfind(|(_, profile)| is_wanted(profile)) {
        return Ok(found.clone());
    }
    // The unreadable profile may be the wanted one.
    if let Some(error) = errors.into_iter().next() {
        return Err(error.into());
    }
    let names = text::list(trashed.iter().map(|(_, profile)| &profile.name));
    let others = if names.is_empty() { names } else { format!(", only {names}") };
    Err(Error::NotFound(format!("the trash has no agent {:?}{others}", text::headline(wanted, 64))))
}

fn has_name(agent: &Agent, name: &str) -> bool {
    agent.profile().name.to_lowercase() == name.trim().to_lowercase()
}

fn load_agent(factory: &AgentFactory, dir: &Path) -> Result<Option<Arc<Agent>>> {
    let Some(profile) = Profile::load(dir)? else { return Ok(None) };
    let seed = Seed::load(&factory.base.folder.agent(&profile.id).join("seed"))?;
    factory.build(profile, seed).map(Some)
}

/// Creates an agent's files. The profile is written last, so that a half-created agent is never loaded.
fn create_agent(factory: &AgentFactory, profile: &Profile) -> Result<Arc<Agent>> {
    let seed = Seed::create(&factory.base.folder.agent(&profile.id).join("seed"))?;
    let agent = factory.build(profile.clone(), seed)?;
    for (path, text) in crate::store::memfs::FIRST_FILES {
        disk::replace(&agent.memory.dir().join(path), text)?;
    }
    agent.memory.with_blocking(|store| store.revisions())?;
    // There are no records yet, so this only writes the format marker.
    agent.records.conversations.upgrade(|| Ok(false), || Ok(()))?;
    profile.save(&factory.base.folder.profile(&profile.id))?;
    tracing::info!("created the agent {} {}", profile.id, agent.seed.glyphs());
    Ok(agent)
}
