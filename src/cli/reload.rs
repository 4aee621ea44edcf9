//! The `reload` command, and the warning that it is due.

use anyhow::Result;
use serde_json::json;

use super::client::Client;
use super::output;

pub async fn run(client: &Client) -> Result<()> {
    let is_running = !client.is_in_process();
    if is_running {
        client.service().await?.reload().await?;
    }
    // Only now, since a reload that fails names one of them as its error.
    output::warn_each(&client.config_warnings);
    let said = if is_running {
        "The service has read the config again."
    } else {
        "No service is running, and each command reads the config itself."
    };
    client.output.show(&json!({"reloaded": is_running}), |_| said.into())
}

/// It only warns, since a reload ends the MCP servers, and the file may be half edited.
pub async fn warn_if_due(client: &Client) {
    let is_local_service = !client.is_in_process() && !client.is_remote();
    if is_local_service
        && let Ok(service) = client.service().await
        && service.needs_reload().await.unwrap_or(false)
    {
        output::warn("the config has changed since the service read it; `souveraine reload` applies it");
    }
}
