//! The HTTP proxy that a command's programs find in `http_proxy` and `https_proxy`.

use std::convert::Infallible;
use std::io;
use std::sync::Mutex;

use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use super::context::Broker;
use super::git_http;
use super::permits::Need;
use super::upstream::{Upstream, end_to_end};
use crate::base::host;
use crate::base::sync::Locked;

/// A connection that is to become a tunnel, and the tunnel's other end.
type Tunnel = Mutex<Option<(OnUpgrade, TcpStream)>>;

pub async fn serve(broker: &Broker, inside: TcpStream, serves_hosts: bool) -> io::Result<()> {
    let tunnel = Tunnel::default();
    let handle = hyper::service::service_fn(|request| async {
        let response = Box::pin(route(broker, request, &tunnel, serves_hosts)).await;
        Ok::<_, Infallible>(response.unwrap_or_else(|why| {
            // Few programs show a proxy's reason.
            broker.permits.remark(why.clone());
            (StatusCode::FORBIDDEN, format!("{why}\n")).into_response()
        }))
    });
    let connection = http1::Builder::new().serve_connection(TokioIo::new(inside), handle).with_upgrades();
    connection.await.map_err(io::Error::other)?;
    let Some((upgrade, mut outside)) = tunnel.locked().take() else { return Ok(()) };
    let mut inside = TokioIo::new(upgrade.await.map_err(io::Error::other)?);
    tokio::io::copy_bidirectional(&mut inside, &mut outside).await.map(drop)
}

async fn route(
    broker: &Broker,
    mut request: Request<Incoming>,
    tunnel: &Tunnel,
    serves_hosts: bool,
) -> Result<Response, String> {
    let target = request.uri().clone();
    let Some(host) = target.host().filter(|_| serves_hosts) else {
        return git_http::forward(broker, request).await;
    };
    if request.method() == Method::CONNECT {
        let outside = broker.connect(host, target.port_u16().unwrap_or(443)).await?;
        *tunnel.locked() = Some((hyper::upgrade::on(&mut request), outside));
        return Ok(Response::default());
    }
    let url = reqwest::Url::parse(&target.to_string()).map_err(|error| error.to_string())?;
    broker.permits.ask(Need::Reach(host::name_in(url.as_str()).ok_or("that address has no host")?)).await?;
    let (head, body) = request.into_parts();
    let request = broker.upstream.client().await?.request(head.method, url).headers(end_to_end(head.headers));
    Upstream::send(request.body(reqwest::Body::wrap(body))).await
}
