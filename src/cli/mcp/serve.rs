//! Connects standard input and output to an MCP session in the service.

use std::os::fd::OwnedFd;

use anyhow::{Result, bail};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};

use crate::api::bus::{CALL_TIMEOUT, Dict, McpOptions};
use crate::api::http::MCP;
use crate::base::config::Settings;
use crate::cli::client::Client;
use crate::cli::output::Output;
use crate::cli::remote;

pub async fn run(settings: Settings, scopes: &[String], agent: String, output: Output) -> Result<()> {
    let scopes = scopes.join(",");
    if let Some(remote) = settings.remote()? {
        let agent = remote::agent_at(&remote, agent);
        let session =
            crate::api::remote::upgrade(&remote, &settings, MCP, &[("agent", &agent), ("scopes", &scopes)])
                .await?;
        return relay_stdio(session).await;
    }
    let token =
        settings.config.client.api_key.resolve(&settings.environment).await.map_err(anyhow::Error::msg)?;
    let options =
        McpOptions { agent: agent.clone(), scopes, token: token.map(|token| token.expose().to_owned()) };
    let client = Client::connect(settings, agent, output, CALL_TIMEOUT).await?;
    let served = async {
        let (ours, theirs) = tokio::net::UnixStream::pair()?;
        client.service().await?.serve_mcp(OwnedFd::from(theirs.into_std()?).into(), Dict(options)).await?;
        relay_stdio(ours).await
    };
    let result = served.await;
    client.close().await;
    result
}

async fn relay_stdio(session: impl AsyncRead + AsyncWrite) -> Result<()> {
    let (mut reader, mut writer) = tokio::io::split(session);
    let mut stdin_closed = false;
    let requests = async {
        let _ = tokio::io::copy(&mut tokio::io::stdin(), &mut writer).await;
        stdin_closed = true;
        let _ = writer.shutdown().await;
        std::future::pending::<()>().await;
    };
    let replies = async { tokio::io::copy(&mut reader, &mut tokio::io::stdout()).await };
    tokio::select! {
        () = requests => {}
        _ = replies => {}
    }
    if stdin_closed {
        Ok(())
    } else {
        bail!("the service ended the session: it has stopped, or the token was revoked")
    }
}
