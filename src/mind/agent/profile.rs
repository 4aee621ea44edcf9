//! `agent.json`: an agent's name and settings, in the shape that Letta uses.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::base::disk::{self, At};
use crate::base::protocol::{AgentId, AgentSettings, Bandwidth, Error, Object, Pass, Result, wire_name};
use crate::base::{damage, text};

const FILE: &str = "agent.json";
/// The last intact profile. Without it, damage could send the agent to another model than its owner chose.
const BACKUP: &str = "agent.backup.json";

const MAX_NAME_LENGTH: usize = 64;
const MAX_FORMER_NAMES: usize = 8;
/// The smallest context window. In a smaller one, not even the system prompt and a question would fit.
const MIN_WINDOW: u32 = 1024;
const MAX_FIELD_BYTES: usize = 64 * 1024;
/// A field's nesting limit. It is far enough below the JSON parser's that any file or response can embed it.
const MAX_FIELD_DEPTH: usize = 32;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Profile {
    pub id: AgentId,
    pub name: String,
    /// The agent's earlier names, oldest first. The prompt replaces them with the present name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub former_names: Vec<String>,
    /// The passes that are off for this agent. They are text, since a later release may know more passes.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub passes_off: BTreeSet<String>,
    pub created_at: Timestamp,
    #[serde(default)]
    pub llm_config: LlmConfig,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// `tags` and `metadata` are stored for apps. The service does not interpret them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Object>,
    #[serde(flatten)]
    unknown: Object,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct LlmConfig {
    pub model: Option<String>,
    pub context_window: Option<u32>,
    pub max_tool_rounds: u32,
    pub bandwidth: Option<Bandwidth>,
    #[serde(flatten)]
    unknown: Object,
}

impl LlmConfig {
    /// Switches to another model. The agent's window and bandwidth class apply only to its own.
    pub(super) fn switch_to(&mut self, model: Option<&str>) {
        if model.is_some() && model != self.model.as_deref() {
            self.model = model.map(str::to_owned);
            self.context_window = None;
            self.bandwidth = None;
        }
    }
}

impl Default for LlmConfig {
    fn default() -> Self {
        Self {
            model: None,
            context_window: None,
            max_tool_rounds: 30,
            bandwidth: None,
            unknown: Object::new(),
        }
    }
}

impl Profile {
    pub fn new(name: &str, now: Timestamp) -> Result<Self> {
        Ok(Self {
            id: AgentId::generate(),
            name: valid_name(name)?,
            former_names: Vec::new(),
            passes_off: BTreeSet::new(),
            created_at: now,
            llm_config: LlmConfig::default(),
            description: None,
            tags: Vec::new(),
            metadata: None,
            unknown: Object::new(),
        })
    }

    /// Loads the profile in `dir`, from its copy if it is damaged. Returns `None` if there is none, as after a crash
    /// during the agent's creation.
    pub fn load(dir: &Path) -> io::Result<Option<Self>> {
        let is_ours = |profile: &Self| dir.file_name().is_some_and(|name| *name == *profile.id);
        let own = Self::read(dir).and_then(|profile| match profile {
            Some(profile) if !is_ours(&profile) => {
                Err(io::Error::other("its id is not the name of its folder")).at(&dir.join(FILE))
            }
            profile => Ok(profile),
        });
        match &own {
            Ok(Some(profile)) => damage::back_up(&dir.join(BACKUP), profile.to_json()?.as_bytes()),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {}
            Ok(None) | Err(_) => {
                if let Some(copy) = Self::read_file(&dir.join(BACKUP)).ok().flatten().filter(is_ours) {
                    damage::restore(&dir.join(FILE), copy.to_json()?);
                    return Ok(Some(copy));
                }
            }
        }
        own
    }

    /// Reads the profile in a folder of any name, and changes nothing.
    pub fn read(dir: &Path) -> io::Result<Option<Self>> {
        Self::read_file(&dir.join(FILE))
    }

    fn read_file(path: &Path) -> io::Result<Option<Self>> {
        let Some(json) = disk::read_text(path)? else { return Ok(None) };
        serde_json::from_str(&text::normalize(&json)).map(Some).map_err(io::Error::from).at(path)
    }

    pub fn save(&self, dir: &Path) -> io::Result<()> {
        let json = self.to_json()?;
        disk::replace(&dir.join(FILE), &json).map(|()| damage::back_up(&dir.join(BACKUP), json.as_bytes()))
    }

    fn to_json(&self) -> io::Result<String> {
        Ok(serde_json::to_string_pretty(self)? + "\n")
    }

    pub fn with(mut self, settings: AgentSettings) -> Result<Self> {
        check_bounds("model", &json!(settings.model))?;
        check_bounds("description", &json!(settings.description))?;
        check_bounds("tags", &json!(settings.tags))?;
        check_bounds("metadata", &json!(settings.metadata))?;
        if let Some(name) = settings.name {
            self.rename(valid_name(&name)?);
        }
        for (pass, is_on) in settings.passes.unwrap_or_default() {
            if is_on {
                self.passes_off.remove(&wire_name(pass));
            } else {
                self.passes_off.insert(wire_name(pass));
            }
        }
        let llm = &mut self.llm_config;
        if let Some(model) = settings.model {
            llm.model = Some(model.trim().to_owned()).filter(|model| !model.is_empty());
        }
        match settings.context_window {
            Some(1..MIN_WINDOW) => {
                return Err(Error::InvalidArgument(format!(
                    "a context window must be at least {MIN_WINDOW} tokens"
                )));
            }
            Some(window) => llm.context_window = Some(window).filter(|window| *window > 0),
            None => {}
        }
        if let Some(class) = settings.bandwidth {
            let parsed = (class != "auto").then(|| serde_json::from_value(class.into())).transpose();
            llm.bandwidth = parsed.map_err(|error| Error::InvalidArgument(format!("bandwidth: {error}")))?;
        }
        self.description = settings.description.or(self.description);
        self.tags = settings.tags.unwrap_or(self.tags);
        self.metadata = settings.metadata.or(self.metadata);
        llm.max_tool_rounds = settings.max_tool_rounds.unwrap_or(llm.max_tool_rounds);
        Ok(self)
    }

    pub fn rename(&mut self, name: String) {
        self.former_names.push(std::mem::replace(&mut self.name, name));
        self.former_names.retain(|former| *former != self.name);
        self.former_names.drain(..self.former_names.len().saturating_sub(MAX_FORMER_NAMES));
    }

    pub fn allows(&self, pass: Pass) -> bool {
        !self.passes_off.contains(&wire_name(pass))
    }
}

fn check_bounds(name: &str, field: &Value) -> Result<()> {
    if field.to_string().len() > MAX_FIELD_BYTES || depth(field) > MAX_FIELD_DEPTH {
        return Err(Error::InvalidArgument(format!(
            "an agent's {name} may hold at most 64 KiB of JSON, {MAX_FIELD_DEPTH} levels deep"
        )));
    }
    Ok(())
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

fn valid_name(name: &str) -> Result<String> {
    let name = name.trim();
    if !(1..=MAX_NAME_LENGTH).contains(&name.chars().count()) || name.contains(char::is_control) {
        return Err(Error::InvalidArgument(format!(
            "an agent's name is 1 to {MAX_NAME_LENGTH} characters on one line"
        )));
    }
    Ok(name.to_owned())
}
