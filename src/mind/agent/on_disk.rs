//! Creates, finds and loads agents in the data folder. Every function blocks on disk I/O.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Agent, AgentFactory, Profile};
use crate::base::folder::Folder;
use crate::base::identity::Seed;
use crate::base::protocol::{Error, Result};
use crate::base::{damage, disk, text};

pub const DEFAULT_FILE: &str = "default-agent";

/// Finds the agent that the file `DEFAULT_FILE` names. If that is torn, it is the oldest whose id fits what is left.
pub fn find_default(folder: &Folder, all: &[Arc<Agent>], id: &str, faults: &[String]) -> Result<Arc<Agent>> {
    if let Some(agent) = all.iter().find(|agent| &*agent.id == id) {
        return Ok(agent.clone());
    }
    let is_whole = id.strip_prefix("agent-").is_some_and(|uuid| uuid.parse::<uuid::Uuid>().is_ok());
    let likeliest = all.iter().find(|agent| agent.id.starts_with(id)).or(all.first());
    let agent = likeliest
        .filter(|_| !is_whole && faults.is_empty())
        .ok_or_else(|| missing_default(folder, id, faults))?;
    damage::restore(&folder.state(DEFAULT_FILE), format!("{}\n", agent.id));
    Ok(agent.clone())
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
pub fn find_in_trash(folder: &Folder, wanted: &str) -> Result<(PathBuf, Profile)> {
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

pub fn load_agent(factory: &AgentFactory, dir: &Path) -> Result<Option<Arc<Agent>>> {
    let Some(profile) = Profile::load(dir)? else { return Ok(None) };
    let seed = Seed::load(&factory.base.folder.seed(&profile.id))?;
    factory.build(profile, seed).map(Some)
}

/// Creates an agent's files. The profile is written last, so that a half-created agent is never loaded.
pub fn create_agent(factory: &AgentFactory, profile: &Profile) -> Result<Arc<Agent>> {
    let seed = Seed::create(&factory.base.folder.seed(&profile.id))?;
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
