//! Gathers what a turn's prompt is built from, and the context that its tools run in.

use std::path::Path;
use std::sync::{Arc, Mutex};

use super::Turn;
use super::subtask::{RunTurn, RunningTurn};
use crate::action::authority::{PathPolicy, Place, has_secret_name};
use crate::action::notices::{Link, Notification};
use crate::base::config::Project;
use crate::base::protocol::{Access, Result};
use crate::mind::agent::Agent;
use crate::mind::agent::instructions::ProjectInstructions;
use crate::mind::agent::prompt::{self, PromptInputs};
use crate::mind::agent::skill_list::SkillList;
use crate::mind::sensorium::{Context, ToolSet};
use crate::store::memfs::Store;
use crate::store::skills::{self, Skills};

/// `run` is how the turn's tools run a subtask.
pub async fn prepare(agent: &Arc<Agent>, turn: &Arc<Turn>, run: RunTurn) -> Result<(PromptInputs, Context)> {
    let snapshot = agent.prompt_cache.take_snapshot(&turn.conversation);
    let read_set = snapshot.as_ref().map(|snapshot| snapshot.read_set.clone()).unwrap_or_default();
    let cache = agent.prompt_cache.clone();
    let path_policy = turn.origin.path_policy.clone();
    let skills_dir = agent.base.folder.skills();
    let memory_dir = agent.memory.dir().to_owned();
    let reads_instructions = turn.pass().is_none() && !turn.is_incognito() && turn.role().covers(Access::All);
    let profile = agent.profile();
    let read = move |store: &mut Store| {
        store.commit_external_edits();
        let skills = find_skills(&skills_dir, &memory_dir, &path_policy);
        let instructions = reads_instructions.then(|| ProjectInstructions::find(&path_policy)).flatten();
        Ok((cache.listing(store, snapshot.as_ref())?, prompt::system_files(store)?, skills, instructions))
    };
    let (listing, mut system, mut skills, instructions) = agent.memory.with(read).await?;
    if let Some(name) = prompt::show_one_name(&mut system, &profile) {
        tell_of_other_name(agent, &name).await;
    }
    let messages = turn.log.lock().await.unread_text();
    skills.retain(|name, skill| {
        !skill.is_on_request || (turn.is_in_conversation() && invokes(&messages, name))
    });

    let pass_run = turn.origin.kind.pass_run();
    let mcp_servers: Vec<_> =
        agent.base.settings().config.mcp_servers().map(|(name, _)| name.clone()).collect();
    let prompt_inputs = PromptInputs {
        opening: match pass_run {
            Some(pass_run) => pass_run.prompt.clone(),
            None => include_str!("../prompts/system.md").replace("{name}", &profile.name),
        },
        tool_set: ToolSet::new(turn.pass(), &agent.base.settings().config),
        is_incognito: turn.is_incognito(),
        mcp_servers,
        system,
        instructions,
        read_set: read_set.clone(),
        listing,
        skills: SkillList::of(&skills),
    };
    let context = Context {
        base: agent.base.clone(),
        services: agent.services.tools.clone(),
        memory: agent.memory.clone(),
        turn: Arc::new(RunningTurn { agent: agent.clone(), turn: turn.clone(), run }),
        delegate: turn.origin.delegate.clone(),
        pass_run: pass_run.cloned(),
        path_policy: turn.origin.path_policy.clone(),
        variables: turn.origin.variables.clone(),
        skills,
        read_set,
        blobs: agent.records.conversations.blobs(&turn.conversation),
        room: 0,
        looked_up_tools: Mutex::default(),
        has_acted: false.into(),
        trace: Mutex::default(),
    };
    Ok((prompt_inputs, context))
}

/// Tells the owner once that the persona has a name which is not in effect. They may know the agent by it.
async fn tell_of_other_name(agent: &Agent, other: &str) {
    let name = agent.profile().name;
    let notification = Notification {
        id: format!("name/{}/{other}", agent.id),
        text: format!(
            "Its memory calls it {other}, but its name is {name}. To change that, ask it to rename itself, or run: \
             souveraine agent set {} --rename '{other}'",
            agent.id
        ),
        title: name,
        link: Link::to_agent(agent.id.clone()),
    };
    if let Err(error) = agent.services.notices.send_once(notification).await {
        tracing::warn!("a notification cannot be saved: {error}");
    }
}

/// Whether the user names a skill as `/name` or `$name`.
fn invokes(message: &str, skill: &str) -> bool {
    let mut named = message.split_whitespace().filter_map(|word| word.strip_prefix(['/', '$']));
    named.any(|name| name.trim_end_matches(|c: char| !c.is_alphanumeric()).eq_ignore_ascii_case(skill))
}

/// Blocks on disk I/O.
fn find_skills(skills_dir: &Path, memory_dir: &Path, path_policy: &PathPolicy) -> Skills {
    let project = Project::around(&path_policy.workspace, &path_policy.home).unwrap_or_default();
    let may_read = |file: &Path| {
        !matches!(path_policy.place(file), Place::Closed | Place::Secret) && !has_secret_name(file)
    };
    skills::find(skills_dir, memory_dir, &project, may_read)
}
