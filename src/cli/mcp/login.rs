//! `mcp login`: sends the user to the server's login page, and waits for the browser to come back.

use std::io::{self, IsTerminal};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use axum::Router;
use axum::http::Uri;
use axum::routing::get;
use reqwest::Url;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpListener;
use tokio::sync::mpsc;

use crate::base::config::{Environment, McpServer};
use crate::base::text;
use crate::cli::output;
use crate::mind::sensorium::Login;

const LOGIN_TIMEOUT: Duration = Duration::from_mins(10);

pub async fn run(name: &str, server: &McpServer, environment: &Environment) -> Result<()> {
    let url = server.url.as_deref().with_context(|| format!("{name} is a command, and has no login"))?;
    let failed = |why| anyhow!("cannot log in to {name}: {why}");
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let origin = format!("http://{}", listener.local_addr()?);
    let login = Login::begin(name, url, &format!("{origin}/callback"), environment).await.map_err(failed)?;
    // The server chose this address, and `xdg-open` would hand any other kind to a program of that kind.
    ensure!(
        login.page.starts_with("https://") || login.page.starts_with("http://"),
        "{name} names no web page to log in at"
    );
    output::note(&format!("Log in at this page:\n\n  {}\n", login.page));
    let mut open = tokio::process::Command::new("xdg-open");
    // The page is on the screen, so it does not matter if no browser opens.
    let _ = open.arg(&login.page).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();

    let (returns, mut returned) = mpsc::channel(1);
    tokio::spawn(read_pasted(returns.clone()));
    let callback = async move |uri: Uri| {
        let _ = returns.try_send(format!("{origin}{uri}"));
        "You can close this page, and go back to the terminal."
    };
    tokio::spawn(axum::serve(listener, Router::new().route("/callback", get(callback))).into_future());
    let address = tokio::time::timeout(LOGIN_TIMEOUT, returned.recv()).await.ok().flatten();
    let address = address.context("nobody logged in within 10 minutes")?;
    if let Some(why) = refusal(&address) {
        return Err(failed(why));
    }
    login.finish(&address).await.map_err(failed)
}

/// A browser on another device cannot reach our port, but the user can paste the address that it ends at.
async fn read_pasted(returns: mpsc::Sender<String>) {
    if !io::stdin().is_terminal() {
        return;
    }
    output::note("If the browser is on another device, paste the address that it ends at here.");
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        if line.trim().starts_with("http") {
            let _ = returns.try_send(line.trim().to_owned());
        }
    }
}

fn refusal(address: &str) -> Option<String> {
    let url = Url::parse(address).ok()?;
    let field =
        |name| url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| text::headline(&value, 200));
    let error = field("error")?;
    Some(format!("the login was refused ({})", field("error_description").unwrap_or(error)))
}
