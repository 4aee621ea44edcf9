//! Forwards git's HTTP requests, and adds the user's login if the server wants one. A tunnel could do neither
//! that, nor tell a push from a fetch.

use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use hyper::body::Incoming;
use hyper::{Method, Request, StatusCode};

use super::context::{Broker, run_with_input};
use super::permits::Need;
use super::remote::Remote;
use super::upstream::{Upstream, end_to_end};
use crate::base::host;
use crate::base::sync::Locked;

/// The request's path is `/TOKEN/ADDRESS/ROUTE`, with the repository's address in base64.
pub async fn forward(broker: &Broker, request: Request<Incoming>) -> Result<Response, String> {
    let (head, body) = request.into_parts();
    let path = head.uri.path_and_query().map_or("", |path| path.as_str());
    let (url, route) = split(path, &broker.token).ok_or("that is not a request of git's")?;
    let is_push = is_push(&head.method, route).ok_or("that is not a request of git's")?;
    let name = Remote::Http(url.clone()).to_string();
    let host = host::name_in(&name).ok_or("that address has no host")?;
    broker.permits.ask(if is_push { Need::Push(name.clone()) } else { Need::Reach(host) }).await?;

    let client = broker.upstream.client().await?;
    let build = || {
        let target = format!("{}/{route}", url.as_str().trim_end_matches('/'));
        let request = client.request(head.method.clone(), target).headers(end_to_end(head.headers.clone()));
        match broker.logins.locked().get(&name) {
            Some((user, password)) => request.basic_auth(user, Some(password)),
            None => request,
        }
    };
    let response = Upstream::send(build().body(reqwest::Body::wrap(body))).await?;
    // Git's first request is a GET, which has no body and so can be sent again.
    if response.status() != StatusCode::UNAUTHORIZED || head.method != Method::GET {
        return Ok(response);
    }
    if !is_push {
        broker.permits.ask(Need::Reach(name.clone())).await?;
    }
    let login = look_up_login(broker, &url)
        .await
        .ok_or_else(|| format!("{name} wants a login, and git has none saved"))?;
    broker.logins.locked().insert(name.clone(), login);
    Upstream::send(build()).await
}

fn split<'a>(path: &'a str, token: &str) -> Option<(reqwest::Url, &'a str)> {
    let (address, route) = path.strip_prefix('/')?.strip_prefix(token)?.strip_prefix('/')?.split_once('/')?;
    let address = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(address).ok()?).ok()?;
    let Remote::Http(url) = Remote::parse(&address)? else { return None };
    Some((url, route))
}

/// Returns `None` for a route that git does not use, which must not get the login.
fn is_push(method: &Method, route: &str) -> Option<bool> {
    let is_plain =
        !route.contains("..") && route.chars().all(|c| c.is_ascii_alphanumeric() || "/.-".contains(c));
    match (method.as_str(), route) {
        ("GET", "info/refs?service=git-receive-pack") | ("POST", "git-receive-pack") => Some(true),
        ("GET", "info/refs?service=git-upload-pack" | "info/refs" | "HEAD") | ("POST", "git-upload-pack") => {
            Some(false)
        }
        ("GET", _) if route.starts_with("objects/") && is_plain => Some(false),
        _ => None,
    }
}

async fn look_up_login(broker: &Broker, url: &reqwest::Url) -> Option<(String, String)> {
    let mut git = broker.command("git").await;
    git.args(["credential", "fill"]);
    let output =
        String::from_utf8(run_with_input(git, format!("url={url}\n").as_bytes()).await.ok()?.stdout).ok()?;
    let field = |name: &str| output.lines().find_map(|line| line.strip_prefix(name)).map(str::to_owned);
    field("username=").zip(field("password="))
}

#[cfg(test)]
#[path = "../../../testing/fuzz/git_addresses.rs"]
mod fuzz;
