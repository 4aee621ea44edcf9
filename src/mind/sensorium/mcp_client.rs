//! The clients for the configured MCP servers. Each server is started on first use, and then reused.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use futures_util::TryFutureExt;
use futures_util::future::join_all;
use rmcp::model::{CallToolRequestParams, CallToolResult, Tool};
use rmcp::service::{RunningService, ServiceError};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{RoleClient, ServiceExt};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, Command};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use crate::base::config::{Environment, McpServer, Settings};
use crate::base::protocol::{Dependency, Health, Object};
use crate::base::sync::{Locked, Opaque, ProcessGroup};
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
    /// The server's process group. A wrapper such as `npx` starts the real server, so the whole group is
    /// killed.
    _process: Option<(ProcessGroup, Child)>,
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
        join_all(settings.config.mcp.keys().map(examine)).await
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
        let servers = &settings.config.mcp;
        let config = servers.get(name).ok_or_else(|| {
            format!("There is no MCP server {name:?}, only {}.", text::list(servers.keys()))
        })?;
        let slot = self.slot(name);
        let attempt = async {
            let connection = slot
                .connection
                .get_or_try_init(|| Connection::open(config, &settings.environment).map_ok(Opaque::new))
                .await?;
            match work(connection).await {
                // The server works and only refused this call, so keep it running.
                Err(ServiceError::McpError(refusal)) => Ok(Err(refusal.message.into_owned())),
                result => result.map(Ok).map_err(|error| error.to_string()),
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
        Err(format!("The MCP server {name} failed: {}", text::headline(&fault, 300)))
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

impl Connection {
    async fn open(config: &McpServer, environment: &Environment) -> Result<Self, String> {
        let Some(program) = &config.command else {
            let mut http =
                StreamableHttpClientTransportConfig::with_uri(config.url.clone().unwrap_or_default());
            http.auth_header = config.api_key.resolve(environment).await?.map(|key| key.expose().to_owned());
            let client = ().serve(StreamableHttpClientTransport::from_config(http)).await;
            return Ok(Self { client: client.map_err(|error| text::causes(&error))?, _process: None });
        };
        let home = environment.home().map_err(|error| error.to_string())?;
        let file = program.strip_prefix("~/").map_or_else(|| program.into(), |rest| home.join(rest));
        let mut command = Command::new(file);
        command
            .args(&config.args)
            .env_clear()
            .envs(config.variables(environment).await?)
            .current_dir(home)
            .process_group(0);
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = spawned.map_err(|error| format!("cannot run {program}: {error}"))?;
        let group = ProcessGroup::of(&child);
        let pipes = child.stdout.take().zip(child.stdin.take());
        let last_log_line = tokio::spawn(last_line(child.stderr.take().ok_or("it has no pipes")?));
        match ().serve(pipes.ok_or("it has no pipes")?).await {
            Ok(client) => Ok(Self { client, _process: Some((group, child)) }),
            Err(error) => {
                drop(group);
                let logged = last_log_line.await.ok().flatten();
                Err(format!(
                    "{program} did not start as one: {}",
                    logged.unwrap_or_else(|| error.to_string())
                ))
            }
        }
    }
}

/// Returns the last line of a server's stderr. Reads to the end, so that the server never blocks on its log.
async fn last_line(mut log: ChildStderr) -> Option<String> {
    let mut chunk = [0; 2048];
    let mut last = None;
    while let Ok(count @ 1..) = log.read(&mut chunk).await {
        let logged = String::from_utf8_lossy(&chunk[..count]);
        last = logged
            .lines()
            .rfind(|line| !line.trim().is_empty())
            .map(|line| text::headline(line, 300))
            .or(last);
    }
    last
}
