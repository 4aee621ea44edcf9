//! The connection to another machine's service.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use reqwest::header::{CONNECTION, UPGRADE};
use reqwest::{StatusCode, Upgraded};
use serde_json::Value;
use zbus::Connection;

use super::{bus, http};
use crate::base::config::{Remote, Settings};
use crate::base::text;

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// The remote service answered, but refused the connection.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refused(String);

pub async fn connect(remote: &Remote, settings: &Settings, call_timeout: Duration) -> Result<Connection> {
    let socket = bus::relay(upgrade(remote, settings, http::DBUS, &[]).await?)?;
    let connected = tokio::time::timeout(CONNECT_TIMEOUT, bus::client(socket, call_timeout)).await;
    Ok(connected.with_context(|| format!("{} stopped responding", remote.url))??)
}

pub async fn upgrade(
    remote: &Remote,
    settings: &Settings,
    protocol: &str,
    query: &[(&str, &str)],
) -> Result<Upgraded> {
    let key = remote.api_key.resolve(&settings.environment).await.map_err(anyhow::Error::msg)?;
    let key = key
        .with_context(|| format!("{} needs a token, as its api_key or in SOUVERAINE_API_KEY", remote.url))?;
    let mut url = remote.url.beside(&format!("/v1/upgrade/{protocol}"));
    url.query_pairs_mut().extend_pairs(query);
    let request = crate::base::http::for_secrets(remote.url.is_encrypted())
        .http1_only()
        .build()?
        .get(url)
        .bearer_auth(key.expose())
        .header(CONNECTION, "upgrade")
        .header(UPGRADE, protocol);
    let answered = async {
        let response = request.send().await.map_err(|error| {
            anyhow!("cannot reach {}: {}", remote.url, text::causes(&error.without_url()))
        })?;
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            return Ok(response.upgrade().await?);
        }
        let status = response.status();
        let body = response.json::<Value>().await.unwrap_or_default();
        match body["detail"].as_str() {
            Some(detail) => bail!(Refused(format!("{} answers {status}: {detail}", remote.url))),
            None => bail!("{} answers {status}: it is not a Souveraine service", remote.url),
        }
    };
    tokio::time::timeout(CONNECT_TIMEOUT, answered)
        .await
        .with_context(|| format!("{} did not answer in {CONNECT_TIMEOUT:?}", remote.url))?
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::timeouts::{self, Silent, timed};

    #[tokio::test(start_paused = true)]
    async fn a_remote_has_15_seconds_to_answer() {
        let (server, (_home, settings)) = (Silent::after_connecting(), timeouts::settings(""));
        let remote =
            toml::from_str(&format!("url = 'http://{}'\napi_key = 'token'", server.address)).unwrap();
        let (upgraded, seconds) = timed(upgrade(&remote, &settings, http::DBUS, &[])).await;
        assert!(upgraded.is_err_and(|error| error.to_string().contains("did not answer")));
        assert_eq!(seconds, 15);
    }
}
