//! The clients for the configured MCP servers. Each server is started on first use, and then reused.

mod explain;
mod http;
mod oauth;
mod process;
mod sse;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
pub use oauth::{Login, log_out};
use rmcp::RoleClient;
use rmcp::model::{CallToolRequestParams, CallToolResult, Tool};
use rmcp::service::{RunningService, ServiceError};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use crate::base::config::{Environment, McpServer, Settings};
use crate::base::protocol::{Dependency, Health, Object};
use crate::base::sync::{Locked, Opaque};
use crate::base::text;
use crate::bifrost::PROBE_TIMEOUT;

#[derive(Default)]
pub struct Servers(Mutex<BTreeMap<String, Arc<Slot>>>);

#[derive(Default)]
struct Slot {
    connection: OnceCell<Opaque<Connection>>,
    /// Cancelling this token ends the calls in progress, so that they release the connection.
    closed: CancellationToken,
}

struct Connection {
    client: RunningService<RoleClient, ()>,
    process: Option<process::Process>,
}

impl Connection {
    async fn open(name: &str, config: &McpServer, environment: &Environment) -> Result<Opaque<Self>, String> {
        let connection = if let Some(program) = &config.command {
            let (client, process) = process::start(program, config, environment).await?;
            Self { client, process: Some(process) }
        } else {
            Self { client: Box::pin(http::connect(name, config, environment)).await?, process: None }
        };
        Ok(Opaque::new(connection))
    }
}

/// A program that has ended in the middle of a call has often logged why.
async fn explain_with_log(error: &ServiceError, name: &str, log: Option<process::Log>) -> String {
    let why = explain::failed_call(error, name);
    match log.filter(|_| matches!(error, ServiceError::TransportClosed | ServiceError::TransportSend(_))) {
        Some(log) => {
            log.last_line().await.map_or(why.clone(), |line| format!("{why}. Its last message was: {line}"))
        }
        None => why,
    }
}

impl Servers {
    pub async fn tools(&self, name: &str, settings: &Settings) -> Result<Vec<Tool>, String> {
        self.with(name, settings, async |connection| connection.client.list_all_tools().await).await
    }

    pub async fn call(
        &self,
        name: &str,
        settings: &Settings,
        tool: &str,
        arguments: Object,
    ) -> Result<CallToolResult, String> {
        let call = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        self.with(name, settings, async |connection| connection.client.call_tool(call).await).await
    }

    /// Checks each server's health by starting it and listing its tools.
    pub async fn examine(&self, settings: &Settings) -> Vec<Dependency> {
        let examine = async |name: &String| {
            let title = format!("mcp.{name}");
            match tokio::time::timeout(PROBE_TIMEOUT, self.tools(name, settings)).await {
                Ok(Ok(tools)) => Dependency::new(&title, Health::Live, format!("{} tools", tools.len())),
                Ok(Err(why)) => {
                    Dependency::new(&title, Health::Absent, why).fixed_by("Check its entry in the config.")
                }
                Err(_) => Dependency::new(&title, Health::Silent, format!("no answer in {PROBE_TIMEOUT:?}")),
            }
        };
        join_all(settings.config.mcp_servers().map(|(name, _)| examine(name))).await
    }

    pub fn stop_all(&self) {
        for slot in std::mem::take(&mut *self.0.locked()).values() {
            slot.closed.cancel();
        }
    }

    async fn with<T>(
        &self,
        name: &str,
        settings: &Settings,
        work: impl AsyncFnOnce(&Connection) -> Result<T, ServiceError>,
    ) -> Result<T, String> {
        settings.require(&["mcp", name]).map_err(|error| error.to_string())?;
        let config =
            settings.config.mcp_servers().find(|(known, _)| *known == name).map(|(_, config)| config);
        let config = config.ok_or_else(|| format!("There is no MCP server {name:?}."))?;
        let slot = self.slot(name);
        let attempt = async {
            let connection = slot
                .connection
                .get_or_try_init(|| Connection::open(name, config, &settings.environment))
                .await?;
            let log = connection.process.as_ref().map(|process| process.log.since_now());
            match work(connection).await {
                // The server works and only refused this call, so keep it running.
                Err(ServiceError::McpError(refusal)) => Ok(Err(refusal.message.into_owned())),
                Err(error) => Err(explain_with_log(&error, name, log).await),
                Ok(answer) => Ok(Ok(answer)),
            }
        };
        let timed = tokio::time::timeout(config.timeout.0, Box::pin(attempt));
        let fault = match slot.closed.run_until_cancelled(timed).await {
            Some(Ok(Ok(answer))) => return answer,
            Some(Ok(Err(fault))) => fault,
            Some(Err(_)) => format!("it did not answer in {:?}, and was stopped", config.timeout.0),
            None => "it was stopped".into(),
        };
        slot.closed.cancel();
        self.0.locked().retain(|_, slot| !slot.closed.is_cancelled());
        Err(format!(
            "The MCP server {name} failed: {}",
            text::headline(&settings.environment.mask().apply(&fault), 300)
        ))
    }

    /// Returns a server's slot. The slot of a server that has exited is replaced, so that the server
    /// restarts.
    fn slot(&self, name: &str) -> Arc<Slot> {
        let mut all = self.0.locked();
        all.retain(|_, slot| {
            slot.connection.get().is_none_or(|connection| !connection.client.is_transport_closed())
        });
        all.entry(name.to_owned()).or_default().clone()
    }
}
