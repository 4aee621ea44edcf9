//! The `[mcp.NAME]` config table: an MCP server whose tools the agent may use.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::values::Seconds;
use super::{Environment, Headers, SecretRef};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct McpServer {
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, SecretRef>,
    /// The folder that the command runs in. The default is the home folder.
    pub cwd: Option<PathBuf>,
    pub url: Option<String>,
    pub api_key: SecretRef,
    pub headers: Headers,
    pub disabled: bool,
    /// The timeout for starting the server, and for each call.
    pub timeout: Seconds,
}

impl Default for McpServer {
    fn default() -> Self {
        Self {
            command: None,
            args: Vec::new(),
            env: BTreeMap::new(),
            cwd: None,
            url: None,
            headers: Headers::default(),
            disabled: false,
            api_key: SecretRef::None,
            timeout: Seconds::new(60),
        }
    }
}

impl McpServer {
    /// Returns what is wrong with this table or its name, if anything.
    pub fn find_problem(&self, name: &str) -> Option<&'static str> {
        if name.is_empty() || name.contains(['.', '*', ' ']) {
            return Some("the name must not be empty, or contain a dot, star or space");
        }
        match (&self.command, &self.url) {
            (Some(_), None) => None,
            (None, Some(url)) if url.starts_with("http://") || url.starts_with("https://") => None,
            (None, Some(_)) => Some("url must start with http:// or https://"),
            _ => Some("it needs either a command or a url"),
        }
    }

    /// Returns the values to mask. Literals under ordinary names, such as a time zone, are not secrets.
    pub fn secrets(&self) -> impl Iterator<Item = &SecretRef> {
        let is_secret = |(name, value): &(&String, &SecretRef)| {
            super::is_secret_name(name) || !matches!(value, SecretRef::Literal(_))
        };
        self.env
            .iter()
            .filter(is_secret)
            .map(|(_, value)| value)
            .chain([&self.api_key])
            .chain(self.headers.secrets())
    }

    /// Builds the server process's whole environment. It has none of the service's keys and no D-Bus address.
    pub async fn variables(&self, environment: &Environment) -> Result<Vec<(String, String)>, String> {
        let inherited = ["HOME", "USER", "LANG", "TZ"]
            .into_iter()
            .filter_map(|name| Some((name.to_owned(), environment.get(name)?.to_owned())));
        let mut variables: Vec<_> =
            inherited.chain([("PATH".to_owned(), environment.program_path())]).collect();
        for (name, value) in &self.env {
            let value = match value {
                SecretRef::Literal(plain) => Some(environment.expand_text(plain.expose())),
                reference => reference.resolve(environment).await?.map(|it| it.expose().to_owned()),
            };
            variables.push((name.clone(), value.unwrap_or_default()));
        }
        Ok(variables)
    }
}
