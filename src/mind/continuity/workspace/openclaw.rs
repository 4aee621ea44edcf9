//! A workspace of OpenClaw, and the state folder that holds its config and its cron jobs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rusqlite::{Connection, OpenFlags};
use serde_json::{Value, json};

use super::copier::{self, Copier};
use super::jobs;
use crate::base::protocol::Result;
use crate::base::text;
use crate::mind::continuity::foreign::items;
use crate::mind::continuity::staging::{StagedAgent, StagingArea};

/// The config's name, and its names under the program's earlier names.
const CONFIGS: [&str; 3] = ["openclaw.json", "clawdbot.json", "moltbot.json"];
const MAIN_AGENT: &str = "main";
const NOTES: [(&str, &str); 4] = [
    ("SOUL.md", "system/persona.md"),
    ("IDENTITY.md", "system/identity.md"),
    ("USER.md", "system/human.md"),
    ("MEMORY.md", "reference/memory.md"),
];
/// These instruct the agent in OpenClaw's own tools and files, so they must not be in the prompt here.
const MANUALS: [&str; 3] = ["AGENTS.md", "TOOLS.md", "HEARTBEAT.md"];

pub struct Installation {
    workspace: PathBuf,
    state: Option<PathBuf>,
    config: Value,
    /// The id that OpenClaw has for this workspace's agent.
    agent: String,
}

impl Installation {
    /// `dir` is a workspace, or a state folder with a workspace.
    pub fn at(dir: &Path, staging: &StagingArea) -> Option<Self> {
        let environment = &staging.base.settings().environment;
        let expand = |path: &Value| environment.expand(path.as_str()?.as_ref(), dir).ok();
        if !is_workspace(dir) {
            let config = config_in(dir);
            // A copied state folder's config still names the original's default workspace.
            let named = expand(&config["agents"]["defaults"]["workspace"])
                .filter(|path| !path.ends_with(".openclaw/workspace"));
            let workspace =
                named.into_iter().chain([dir.join("workspace")]).find(|path| is_workspace(path))?;
            return Some(Self {
                workspace,
                state: Some(dir.to_owned()),
                agent: default_agent(&config).to_owned(),
                config,
            });
        }
        let is_state = |dir: &&Path| config_file(dir).is_some() || dir.join("cron/jobs.json").exists();
        let usual = environment.home().unwrap_or_default().join(".openclaw");
        let owner_in = |config: &Value| {
            workspaces(config)
                .into_iter()
                .find(|(_, path)| expand(path).as_deref() == Some(dir))
                .map(|(agent, _)| agent.to_owned())
        };
        let state = dir.ancestors().take(2).find(is_state).map(Path::to_owned);
        let state = state.or_else(|| owner_in(&config_in(&usual)).map(|_| usual));
        let config = state.as_deref().map(config_in).unwrap_or_default();
        let by_name =
            dir.file_name().and_then(|name| Some(name.to_str()?.strip_prefix("workspace-")?.to_owned()));
        let agent = owner_in(&config).or(by_name).unwrap_or_else(|| default_agent(&config).to_owned());
        Some(Self { workspace: dir.to_owned(), state, config, agent })
    }

    pub fn read(&self, staging: &Arc<StagingArea>) -> Result<StagedAgent> {
        let workspace = &self.workspace;
        let identity = copier::find(workspace, "IDENTITY.md").and_then(|file| copier::read_text(&file));
        let mut copier = Copier::new(staging, identity.as_deref().and_then(name_in).unwrap_or("OpenClaw"))?;
        if let Some(file) = self.state.as_deref().and_then(config_file).filter(|_| self.config.is_null()) {
            copier.note_unreadable_config(&file);
        }
        for (name, to) in NOTES {
            copier.copy_named(workspace, name, to)?;
        }
        let mut manuals = Vec::new();
        for name in MANUALS {
            let to = format!("reference/openclaw/{}", name.to_lowercase());
            manuals.extend(copier.copy_named(workspace, name, &to)?.then_some(name));
        }
        if !manuals.is_empty() {
            copier.staged.note(format!(
                "These describe OpenClaw's own tools, so they are in reference/openclaw/ and not in the prompt: {}.",
                text::list(manuals)
            ));
        }
        if let Some(memory) = copier::find(workspace, "memory").filter(|dir| dir.is_dir()) {
            copier.copy_folder(&memory, place_in_memory)?;
        }
        let shared = self.state.iter().filter(|state| *state != workspace).map(|state| state.join("skills"));
        for location in [workspace.join("skills"), workspace.join(".agents/skills")].into_iter().chain(shared)
        {
            copier
                .copy_skills(&location, |name| self.config["skills"]["entries"][name]["enabled"] == false)?;
        }
        let found = self.jobs(&mut copier);
        jobs::add(&mut copier, &found, None, staging.base.clock.now().time_zone())?;
        let state = self.state.as_deref().filter(|state| state != workspace);
        copier.finish("OpenClaw", &[&**workspace].into_iter().chain(state).collect::<Vec<_>>())
    }

    /// Returns this agent's cron jobs, and its heartbeat as one more.
    fn jobs(&self, copier: &mut Copier) -> Vec<Value> {
        let mut found = Vec::new();
        if let Some(state) = &self.state {
            let database = state.join("state/openclaw.sqlite");
            match database.exists().then(|| jobs_in_database(&database)) {
                Some(Err(error)) => copier
                    .staged
                    .note(format!("The schedules in {} cannot be read: {error}.", database.display())),
                jobs => found = jobs.and_then(rusqlite::Result::ok).unwrap_or_default(),
            }
            if found.is_empty() {
                found = jobs::in_file(copier, &state.join("cron/jobs.json"));
            }
        } else {
            copier.staged.note(
                "No cron jobs were found, since they lie in OpenClaw's state folder, such as ~/.openclaw.",
            );
        }
        let others = found
            .extract_if(.., |job| {
                job["agentId"].as_str().unwrap_or(default_agent(&self.config)) != self.agent
            })
            .count();
        if others > 0 {
            copier.staged.note(format!("Schedules of other agents were left behind: {others}."));
        }
        found.extend(self.heartbeat());
        found
    }

    /// OpenClaw runs no heartbeat if the file has only headings and comments.
    fn heartbeat(&self) -> Option<Value> {
        let tasks = copier::read_text(&copier::find(&self.workspace, "HEARTBEAT.md")?)?;
        let is_task = |line: &str| !line.trim().is_empty() && !line.trim().starts_with(['#', '<', '`']);
        let every = self.config["agents"]["defaults"]["heartbeat"]["every"].as_str().unwrap_or("30m");
        let minutes = every.parse::<jiff::SignedDuration>().map_or(30, |period| period.as_mins());
        (minutes > 0 && tasks.lines().any(is_task))
            .then(|| json!({"name": "Heartbeat", "schedule": {"minutes": minutes}, "message": tasks}))
    }
}

fn default_agent(config: &Value) -> &str {
    let listed = || items(&config["agents"]["list"]);
    let default = listed().find(|agent| agent["default"] == true).or(listed().next());
    default.and_then(|agent| agent["id"].as_str()).unwrap_or(MAIN_AGENT)
}

/// Returns each agent's id with the workspace that the config names for it.
fn workspaces(config: &Value) -> Vec<(&str, &Value)> {
    let agents = &config["agents"];
    let listed = items(&agents["list"]).filter_map(|agent| Some((agent["id"].as_str()?, agent)));
    let entries = agents["entries"].as_object().into_iter().flatten().map(|(id, agent)| (&**id, agent));
    let all = listed.chain(entries).chain([(default_agent(config), &agents["defaults"])]);
    all.map(|(id, agent)| (id, &agent["workspace"])).collect()
}

fn is_workspace(dir: &Path) -> bool {
    NOTES.iter().any(|(name, _)| copier::find(dir, name).is_some())
}

fn config_file(dir: &Path) -> Option<PathBuf> {
    CONFIGS.iter().map(|name| dir.join(name)).find(|file| file.exists())
}

fn config_in(dir: &Path) -> Value {
    let source = config_file(dir).and_then(|file| copier::read_text(&file)).unwrap_or_default();
    jsonc_parser::parse_to_serde_value(&source, &jsonc_parser::ParseOptions::default()).unwrap_or_default()
}

fn jobs_in_database(file: &Path) -> rusqlite::Result<Vec<Value>> {
    let database = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let mut select = database.prepare("SELECT job_json FROM cron_jobs")?;
    select
        .query_map([], |row| Ok(serde_json::from_str(&row.get::<_, String>(0)?).unwrap_or_default()))?
        .collect()
}

/// Reads a line such as `- **Name:** Pip`. The template has a hint in brackets there.
fn name_in(identity: &str) -> Option<&str> {
    let is_markup = |c: char| c.is_whitespace() || "-*_`".contains(c);
    let fields = identity.lines().filter_map(|line| line.split_once(':'));
    let mut names = fields.filter(|(label, _)| label.trim_matches(is_markup).eq_ignore_ascii_case("name"));
    names
        .next_back()
        .map(|(_, name)| name.trim_matches(is_markup))
        .filter(|name| !name.is_empty() && !name.starts_with('('))
}

/// A file in `memory/` that is named after a day is that day's journal.
fn place_in_memory(inner: &Path) -> PathBuf {
    let is_journal = inner
        .to_str()
        .and_then(|name| name.get(..10))
        .is_some_and(|day| day.parse::<jiff::civil::Date>().is_ok());
    let mut path = Path::new(if is_journal { "journal" } else { "reference" }).join(inner);
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md")) {
        path.set_extension("md");
    }
    path
}
