//! The broker's own connections, which go through the user's proxy if there is one.

use std::io;
use std::time::Duration;

use hyper::Uri;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::Matcher;
use reqwest::{Client, NoProxy, Proxy};
use tokio::net::TcpStream;
use tokio::sync::OnceCell;
use tower_service::Service;

use crate::base::config::Environment;
use crate::base::sync::{Opaque, blocking};
use crate::base::text;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Upstream {
    http_proxy: String,
    https_proxy: String,
    no_proxy: String,
    client: OnceCell<Opaque<Client>>,
}

impl Upstream {
    pub fn new(environment: &Environment) -> Self {
        let get = |name: &str| environment.get(name).or_else(|| environment.get(&name.to_uppercase()));
        let proxy = |name| get(name).or_else(|| get("all_proxy")).unwrap_or_default().to_owned();
        Self {
            http_proxy: proxy("http_proxy"),
            https_proxy: proxy("https_proxy"),
            no_proxy: format!("localhost,127.0.0.1,::1,{}", get("no_proxy").unwrap_or_default()),
            client: OnceCell::new(),
        }
    }

    pub async fn connect(&self, host: &str, port: u16) -> io::Result<TcpStream> {
        let target: Uri = format!("https://{host}:{port}").parse().map_err(io::Error::other)?;
        let matcher = Matcher::builder().https(self.https_proxy.clone()).no(self.no_proxy.clone()).build();
        let Some(proxy) = matcher.intercept(&target) else {
            return tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(format!("{host}:{port}")))
                .await?;
        };
        let mut tunnel = Tunnel::new(proxy.uri().clone(), HttpConnector::new());
        if let Some(login) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(login.clone());
        }
        let stream = tokio::time::timeout(CONNECT_TIMEOUT, tunnel.call(target)).await?;
        Ok(stream.map_err(|error| io::Error::other(text::causes(&error)))?.into_inner())
    }

    /// The client follows no redirect, since that could lead to a host that is not allowed.
    pub async fn client(&self) -> Result<&Client, String> {
        let build = || {
            let mut builder = crate::base::http::client()
                .no_proxy()
                .redirect(reqwest::redirect::Policy::none())
                .connect_timeout(CONNECT_TIMEOUT);
            for proxy in
                [Proxy::http(&self.http_proxy), Proxy::https(&self.https_proxy)].into_iter().flatten()
            {
                builder = builder.proxy(proxy.no_proxy(NoProxy::from_string(&self.no_proxy)));
            }
            blocking(move || builder.build().map(Opaque::new))
        };
        Ok(self.client.get_or_try_init(build).await.map_err(|error| text::causes(&error))?)
    }

    /// Sends a request, and returns the response as it streams.
    pub async fn send(request: reqwest::RequestBuilder) -> Result<axum::response::Response, String> {
        let response = request.send().await.map_err(|error| text::causes(&error.without_url()))?;
        let (mut head, body) = hyper::Response::from(response).into_parts();
        head.version = hyper::Version::HTTP_11;
        Ok(hyper::Response::from_parts(head, axum::body::Body::new(body)))
    }
}

/// Drops the headers that concern only one connection.
pub fn end_to_end(mut headers: hyper::HeaderMap) -> hyper::HeaderMap {
    for name in [
        "connection",
        "proxy-connection",
        "proxy-authorization",
        "keep-alive",
        "te",
        "transfer-encoding",
        "upgrade",
        "host",
        "expect",
    ] {
        headers.remove(name);
    }
    headers
}
