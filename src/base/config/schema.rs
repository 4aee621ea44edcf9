//! Every key of `config.toml`, with its default.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::secret::SecretRef;
use super::values::{Address, BaseUrl, Color, Level, Seconds, Size, StockShell, blank_is_none};
use super::{Calendar, Hearing, Local, McpServer, Policy, Prices, Provider, Push, Speech, Spending};
use crate::base::protocol::Pass;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Config {
    pub server: Server,
    pub client: Client,
    pub bifrost: Provider,
    pub providers: BTreeMap<String, Provider>,
    pub local: Local,
    pub prices: BTreeMap<String, Prices>,
    pub spending: Spending,
    pub init: Init,
    pub consciousness: Consciousness,
    pub memory: Memory,
    pub recall: Recall,
    pub hearing: Hearing,
    pub speech: Speech,
    pub reflexes: Reflexes,
    pub body: Body,
    pub surfaces: Surfaces,
    pub web_search: WebSearch,
    pub calendars: BTreeMap<String, Calendar>,
    pub atmosphere: Atmosphere,
    pub notices: Notices,
    pub push: Push,
    pub consent: Consent,
    pub subagent: Subagent,
    pub mcp: BTreeMap<String, McpServer>,
    pub logging: Logging,
    pub policy: Policy,
}

impl Config {
    /// Returns the MCP servers that are not disabled.
    pub fn mcp_servers(&self) -> impl Iterator<Item = (&String, &McpServer)> {
        self.mcp.iter().filter(|(_, server)| !server.disabled)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Server {
    pub enabled: bool,
    pub bind: Address,
    pub stock_shell: StockShell,
    #[serde(deserialize_with = "blank_is_none")]
    pub data_dir: Option<PathBuf>,
    /// The host names that the HTTP API accepts, besides localhost and its own address.
    pub hosts: Vec<String>,
    /// The web origins that may call the HTTP API.
    pub origins: Vec<String>,
    /// This limit and `max_streams` apply per token.
    pub requests_per_minute: u32,
    pub max_streams: usize,
}

impl Default for Server {
    fn default() -> Self {
        Self {
            enabled: true,
            bind: Address::loopback(8283),
            stock_shell: StockShell::Auto,
            data_dir: None,
            hosts: Vec::new(),
            origins: Vec::new(),
            requests_per_minute: 3000,
            max_streams: 128,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Client {
    pub default_remote: String,
    /// This field and `api_key` are set only by environment variables.
    #[serde(skip)]
    pub remote_url: Option<BaseUrl>,
    #[serde(skip)]
    pub api_key: SecretRef,
}

impl Default for Client {
    fn default() -> Self {
        Self { default_remote: "local".into(), remote_url: None, api_key: SecretRef::None }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WebSearch {
    pub provider: Option<SearchProvider>,
    #[serde(deserialize_with = "blank_is_none")]
    pub url: Option<BaseUrl>,
    pub api_key: SecretRef,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SearchProvider {
    #[serde(alias = "SearXNG")]
    Searxng,
    #[serde(alias = "Brave")]
    Brave,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Init {
    /// The URLs at which `init` looks for a running model server.
    pub probe: Vec<BaseUrl>,
}

impl Default for Init {
    fn default() -> Self {
        // A Bifrost gateway, Ollama, llama-server, LM Studio.
        let urls = [3360, 11434, 8080, 1234].map(|port| format!("http://127.0.0.1:{port}/v1"));
        Self { probe: urls.into_iter().filter_map(|url| url.try_into().ok()).collect() }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[expect(clippy::struct_excessive_bools, reason = "they are the keys of the config")]
pub struct Consciousness {
    pub n1_enabled: bool,
    pub reflection_enabled: bool,
    pub archivist_enabled: bool,
    pub heartbeats_enabled: bool,
    /// The daily token budget, shared by the background work of all agents.
    pub daily_tokens: u64,
    /// Whether background work may start the local model while on battery.
    pub wake_on_battery: bool,
    /// The time limit for one run of background work.
    pub timeout: Seconds,
}

impl Consciousness {
    pub fn runs(&self, pass: Pass) -> bool {
        match pass {
            Pass::Subconscious => self.n1_enabled,
            Pass::Heartbeat => self.heartbeats_enabled,
            Pass::Reflection => self.reflection_enabled,
            Pass::Archivist => self.archivist_enabled,
        }
    }
}

impl Default for Consciousness {
    fn default() -> Self {
        Self {
            n1_enabled: true,
            reflection_enabled: true,
            archivist_enabled: true,
            heartbeats_enabled: true,
            daily_tokens: 300_000,
            wake_on_battery: false,
            timeout: Seconds::new(15 * 60),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    /// Whether an agent that has a git remote syncs automatically.
    pub auto_push: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reflexes {
    pub enabled: bool,
}

impl Default for Reflexes {
    fn default() -> Self {
        Self { enabled: true }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Recall {
    /// The embedding model. Without one, search is by words alone.
    #[serde(deserialize_with = "blank_is_none")]
    pub model: Option<String>,
    /// Whether each message brings along what bears on it.
    pub automatic: bool,
    /// Folders of notes that are searched where they lie.
    pub folders: Vec<PathBuf>,
}

impl Default for Recall {
    fn default() -> Self {
        Self { model: None, automatic: true, folders: Vec::new() }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Logging {
    pub level: Level,
    #[serde(deserialize_with = "blank_is_none")]
    pub path: Option<PathBuf>,
    pub max_size: Size,
    pub max_files: u32,
}

impl Default for Logging {
    fn default() -> Self {
        Self { level: Level::default(), path: None, max_size: Size(100_000_000), max_files: 5 }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Body {
    /// Without input for this long, the user is idle.
    pub idle_after: Seconds,
    pub window_titles: bool,
    /// Whether to learn what is usual for this device.
    pub learn: bool,
    /// The names of the sources that are disabled.
    pub off: Vec<String>,
}

impl Default for Body {
    fn default() -> Self {
        Self { idle_after: Seconds::new(120), window_titles: false, learn: true, off: Vec::new() }
    }
}

impl Body {
    pub fn is_off(&self, source: &str) -> bool {
        self.off.iter().any(|name| name.trim().eq_ignore_ascii_case(source))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Surfaces {
    /// The rate limit per caller (agent or app) and surface.
    pub calls_per_minute: NonZeroU32,
}

impl Default for Surfaces {
    fn default() -> Self {
        Self { calls_per_minute: const { NonZeroU32::new(30).unwrap() } }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Atmosphere {
    pub scheme: Scheme,
    pub presets: BTreeMap<String, Color>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scheme {
    /// Follow the desktop's light or dark preference.
    #[default]
    Auto,
    Light,
    Dark,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Notices {
    /// Whether the body's concerns, such as a low battery, become notifications.
    pub concerns: bool,
}

impl Default for Notices {
    fn default() -> Self {
        Self { concerns: true }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Consent {
    /// A consent request that goes unanswered for this long is declined.
    pub timeout: Seconds,
}

impl Default for Consent {
    fn default() -> Self {
        Self { timeout: Seconds::new(120) }
    }
}

/// Limits on the work that a turn delegates to subagents and other agents.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Subagent {
    pub max_depth: u32,
    /// The maximum number of subtasks in total, for one turn that the user started.
    pub max_count: u32,
    pub timeout: Seconds,
}

impl Default for Subagent {
    fn default() -> Self {
        Self { max_depth: 2, max_count: 8, timeout: Seconds::new(600) }
    }
}
