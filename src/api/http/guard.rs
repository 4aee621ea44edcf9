//! Checks every request before it is routed: its Host and Origin headers, its caller, and the rate limit.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::error::{ApiError, ApiResult};
use super::peer::Peer;
use super::route::Api;
use super::stream::Streams;
use super::{SocketAddrs, peer};
use crate::base::config::Server;
use crate::base::sync::{Locked, blocking};
use crate::service::{AppSession, Service};

struct Guard {
    service: Arc<Service>,
    public_paths: Arc<[&'static str]>,
    /// Each token's usage, keyed by the token's name.
    usage: Mutex<HashMap<String, Usage>>,
}

struct Usage {
    window_start: Instant,
    requests: u32,
    streams: Arc<()>,
}

pub fn api(Api { router, public_paths }: Api, service: Arc<Service>) -> Router {
    let guard = Arc::new(Guard { service, public_paths, usage: Mutex::default() });
    Router::new().fallback_service(router).layer(from_fn_with_state(guard, check_token))
}

pub fn stock(router: Router, service: Arc<Service>) -> Router {
    let guard = Arc::new(Guard { service, public_paths: Arc::default(), usage: Mutex::default() });
    Router::new().fallback_service(router).layer(from_fn_with_state(guard, check_same_user))
}

async fn check_token(
    State(guard): State<Arc<Guard>>,
    mut request: Request,
    next: Next,
) -> ApiResult<Response> {
    let server = guard.service.base.settings().config.server.clone();
    check_host(&request, &server.hosts)?;
    let origin = check_origin(&request, &server.origins)?;
    let admitted = async {
        if origin.is_some() && request.method() == Method::OPTIONS {
            return Ok(preflight(&request));
        }
        if !guard.public_paths.contains(&request.uri().path().trim_end_matches('/')) {
            let token = bearer(&request).unwrap_or_default().to_owned();
            let service = guard.service.clone();
            let message = "this needs a valid token, as `Authorization: Bearer TOKEN`; `souveraine token create` makes one";
            let session = service
                .authenticate(&token)
                .await
                .ok_or_else(|| ApiError::new(StatusCode::UNAUTHORIZED, "unauthorized", message))?;
            guard.rate_limit_and_attach(session, &mut request, &server)?;
        }
        ApiResult::Ok(next.run(request).await)
    };
    let mut response = admitted.await.into_response();
    if let Some(origin) = origin {
        response.headers_mut().insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    }
    response.headers_mut().insert(header::VARY, HeaderValue::from_static("origin"));
    Ok(response)
}

/// Admits only the owner's unsandboxed programs. A browser runs as the same user, so web pages are always
/// refused, whatever the config allows.
async fn check_same_user(State(guard): State<Arc<Guard>>, mut request: Request, next: Next) -> Response {
    let admitted = async {
        check_host(&request, &[])
            .and_then(|()| check_origin(&request, &[]))
            .map_err(|_| forbidden("this port takes only a loopback Host, and no Origin".into()))?;
        let addresses = request.extensions().get::<SocketAddrs>().copied();
        match blocking(move || addresses.map_or(Peer::OtherUser, peer::identify)).await {
            Peer::Owner => {}
            Peer::Sandboxed => return Err(forbidden("this port is closed to programs in a sandbox".into())),
            Peer::OtherUser => {
                return Err(forbidden("this port is only for the Unix user who runs the service".into()));
            }
        }
        let server = guard.service.base.settings().config.server.clone();
        guard.rate_limit_and_attach(guard.service.owner_session("stock shell"), &mut request, &server)?;
        Ok(next.run(request).await)
    };
    let response = admitted.await.into_response();
    let to_stock_error =
        |error: &ApiError| error.with_body(json!({"error": error.code, "message": error.message}));
    response.extensions().get().map(to_stock_error).unwrap_or(response)
}

impl Guard {
    /// Counts the request against the rate limit, and attaches the session and its stream limit to it.
    fn rate_limit_and_attach(
        &self,
        session: AppSession,
        request: &mut Request,
        server: &Server,
    ) -> ApiResult<()> {
        let mut usage_by_token = self.usage.locked();
        let new = || Usage { window_start: Instant::now(), requests: 0, streams: Arc::default() };
        let usage = usage_by_token.entry(session.credential.name.clone()).or_insert_with(new);
        if usage.window_start.elapsed() >= Duration::from_mins(1) {
            usage.window_start = Instant::now();
            usage.requests = 0;
        }
        if usage.requests >= server.requests_per_minute {
            let message = format!("over the limit of {} requests a minute", server.requests_per_minute);
            return Err(ApiError::new(StatusCode::TOO_MANY_REQUESTS, "rate_limit", message));
        }
        usage.requests += 1;
        request
            .extensions_mut()
            .insert(Streams { count: Arc::downgrade(&usage.streams), limit: server.max_streams });
        request.extensions_mut().insert(session);
        Ok(())
    }
}

fn header_text(request: &Request, name: impl header::AsHeaderName) -> Option<&str> {
    request.headers().get(name)?.to_str().ok()
}

fn bearer(request: &Request) -> Option<&str> {
    let value =
        header_text(request, header::AUTHORIZATION).or_else(|| header_text(request, "x-bare-password"))?;
    let (scheme, token) = value.trim().split_once(' ')?;
    ["bearer", "password"].iter().any(|known| scheme.eq_ignore_ascii_case(known)).then_some(token)
}

/// Guards against DNS rebinding: a page can point its own name at this machine, but cannot hide that name.
/// The port is ignored, since it may be a tunnel's.
fn check_host(request: &Request, allowed: &[String]) -> ApiResult<()> {
    let value = header_text(request, header::HOST).unwrap_or_default();
    let host = value
        .rsplit_once(':')
        .filter(|(_, port)| port.parse::<u16>().is_ok())
        .map_or(value, |(host, _)| host);
    let local_ip =
        request.extensions().get::<SocketAddrs>().map(|addresses| addresses.local.ip().to_canonical());
    let is_this_machine = host
        .trim_matches(['[', ']'])
        .parse()
        .is_ok_and(|ip: IpAddr| ip.is_loopback() || Some(ip) == local_ip);
    if is_this_machine
        || allowed.iter().map(String::as_str).chain(["localhost"]).any(|name| name.eq_ignore_ascii_case(host))
    {
        return Ok(());
    }
    Err(forbidden(format!(
        "the Host {:?} is not this service's; add it to server.hosts to allow it",
        crate::base::text::headline(host, 80)
    )))
}

/// Returns the Origin header if there is one, and fails if it is not allowed.
fn check_origin(request: &Request, allowed: &[String]) -> ApiResult<Option<HeaderValue>> {
    let is_allowed = |origin: &HeaderValue| {
        origin != "null"
            && allowed
                .iter()
                .any(|name| name.trim_end_matches('/').as_bytes().eq_ignore_ascii_case(origin.as_bytes()))
    };
    match request.headers().get(header::ORIGIN) {
        Some(origin) if !is_allowed(origin) => {
            Err(forbidden("that Origin is not allowed; add it to server.origins to allow it".into()))
        }
        origin => Ok(origin.cloned()),
    }
}

fn preflight(request: &Request) -> Response {
    let headers = request.headers().get(header::ACCESS_CONTROL_REQUEST_HEADERS).cloned();
    let methods = HeaderValue::from_static("GET, POST, PUT, PATCH, DELETE");
    let headers = headers.unwrap_or(HeaderValue::from_static("authorization"));
    (
        StatusCode::NO_CONTENT,
        [(header::ACCESS_CONTROL_ALLOW_METHODS, methods), (header::ACCESS_CONTROL_ALLOW_HEADERS, headers)],
    )
        .into_response()
}

fn forbidden(message: String) -> ApiError {
    ApiError::new(StatusCode::FORBIDDEN, "forbidden", message)
}
