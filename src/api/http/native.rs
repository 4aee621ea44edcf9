//! Souveraine's own routes: memory files, search, the body, surfaces, and the upgrades to D-Bus and MCP.

use axum::extract::{Path, Request};
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::error::{ApiError, ApiResult};
use super::input::{Body, Params};
use super::route::Needs::{AnyToken, Owner, Scope};
use super::route::Route;
use super::stream::Streams;
use crate::action::Call;
use crate::api::bus::BusConnection;
use crate::api::mcp::Session;
use crate::base::protocol::Access::{self, MemoryRead, MemoryWrite, Surfaces};
use crate::base::protocol::{Object, SearchOptions};
use crate::service::AppSession;
use crate::store::memfs::Edit;

/// `DBUS` and `MCP` are each a protocol name in the `Upgrade` header, and a route under `/v1/upgrade/`.
pub const DBUS: &str = "dbus";
pub const MCP: &str = "mcp";

const FILE: &str = "/v1/agents/{agent_id}/memory/{*path}";

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(
            Method::GET,
            "/v1/agents/{agent_id}/memory",
            Scope(MemoryRead),
            list,
            "List memory's files",
        )
        .query("folder"),
        Route::new(Method::GET, FILE, Scope(MemoryRead), read, "Read a memory file, with its frontmatter"),
        Route::new(Method::PUT, FILE, Scope(MemoryWrite), write, "Replace a memory file's body")
            .takes::<Content>(),
        Route::new(Method::POST, FILE, Scope(MemoryWrite), append, "Append to a memory file")
            .takes::<Content>(),
        Route::new(Method::DELETE, FILE, Scope(MemoryWrite), delete, "Delete a memory file"),
        Route::new(
            Method::GET,
            "/v1/agents/{agent_id}/search",
            Scope(MemoryRead),
            search,
            "Search memory and conversations",
        )
        .query("query limit since until"),
        Route::new(
            Method::GET,
            "/v1/body",
            Scope(Access::Body),
            body,
            "What the service believes about the device",
        ),
        Route::new(Method::GET, "/v1/surfaces", Scope(Surfaces), surfaces, "The manifest of each surface"),
        Route::new(
            Method::POST,
            "/v1/surfaces/{method}",
            Scope(Surfaces),
            call,
            "Call a method, such as dock.pin, and get its outcome",
        )
        .query("until")
        .takes::<Object>(),
        Route::new(Method::GET, "/v1/upgrade/dbus", Owner, to_dbus, "Upgrade to the D-Bus API, peer to peer"),
        Route::new(
            Method::GET,
            "/v1/upgrade/mcp",
            AnyToken,
            to_mcp,
            "Upgrade to MCP, framed as on standard input",
        )
        .query("agent scopes"),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Content {
    content: String,
}

type File = Path<(String, String)>;

async fn list(
    Extension(session): Extension<AppSession>,
    Path(agent): Path<String>,
    params: Params,
) -> ApiResult {
    let agent = session.service.agents.find(&agent)?;
    let files = session.list_files(&agent, params.get("folder").unwrap_or_default()).await?;
    Ok(Json(json!(files)))
}

async fn read(Extension(session): Extension<AppSession>, Path((agent, path)): File) -> ApiResult {
    Ok(Json(json!({"content": session.read_file(&*session.service.agents.find(&agent)?, &path).await?})))
}

async fn write(
    Extension(session): Extension<AppSession>,
    file: File,
    Body(body): Body<Content>,
) -> ApiResult {
    edit(&session, file, Edit::Write(body.content)).await
}

async fn append(
    Extension(session): Extension<AppSession>,
    file: File,
    Body(body): Body<Content>,
) -> ApiResult {
    edit(&session, file, Edit::Append(body.content)).await
}

async fn delete(Extension(session): Extension<AppSession>, file: File) -> ApiResult {
    edit(&session, file, Edit::Delete).await
}

async fn edit(session: &AppSession, Path((agent, path)): File, edit: Edit) -> ApiResult {
    Ok(Json(json!({"commit": session.edit_file(&*session.service.agents.find(&agent)?, &path, edit).await?})))
}

async fn search(
    Extension(session): Extension<AppSession>,
    Path(agent): Path<String>,
    params: Params,
) -> ApiResult {
    let options = SearchOptions {
        limit: params.parse("limit")?,
        since: params.get("since").map(str::to_owned),
        until: params.get("until").map(str::to_owned),
    };
    Ok(Json(json!(
        session.search(&session.service.agents.find(&agent)?, params.require("query")?, &options).await?
    )))
}

async fn body(Extension(session): Extension<AppSession>) -> ApiResult {
    Ok(Json(json!(session.beliefs().await?)))
}

async fn surfaces(Extension(session): Extension<AppSession>) -> ApiResult {
    Ok(Json(json!(session.surfaces().await?)))
}

async fn call(
    Extension(session): Extension<AppSession>,
    Path(method): Path<String>,
    params: Params,
    Body(arguments): Body<Object>,
) -> Response {
    let outcome = session.call(&Call { method, arguments: arguments.into() }, params.get("until")).await;
    let status = if outcome.went_ahead() { StatusCode::OK } else { StatusCode::UNPROCESSABLE_ENTITY };
    (status, Json(outcome)).into_response()
}

async fn to_dbus(
    Extension(AppSession { service, credential }): Extension<AppSession>,
    request: Request,
) -> ApiResult<Response> {
    upgrade(request, DBUS, async move |stream| {
        if let Err(error) =
            BusConnection::serve_remote(stream, service, credential.name, credential.revoked.cancelled())
                .await
        {
            tracing::debug!("a remote connection ended: {error}");
        }
    })
}

async fn to_mcp(
    Extension(session): Extension<AppSession>,
    params: Params,
    request: Request,
) -> ApiResult<Response> {
    let mcp = Session::new(
        session,
        params.get("agent").unwrap_or_default(),
        params.get("scopes").unwrap_or_default(),
    )?;
    upgrade(request, MCP, move |stream| mcp.run(stream))
}

fn upgrade<F: Future<Output = ()> + Send>(
    request: Request,
    protocol: &'static str,
    serve: impl FnOnce(TokioIo<Upgraded>) -> F + Send + 'static,
) -> ApiResult<Response> {
    if request.headers().get(header::UPGRADE).is_none_or(|requested| requested != protocol) {
        return Err(ApiError::new(
            StatusCode::UPGRADE_REQUIRED,
            "upgrade_required",
            format!("this needs `Upgrade: {protocol}`, which a proxy must pass on"),
        ));
    }
    let permit = request.extensions().get::<Streams>().map(Streams::open).transpose()?;
    tokio::spawn(async move {
        if let Ok(stream) = hyper::upgrade::on(request).await {
            serve(TokioIo::new(stream)).await;
        }
        drop(permit);
    });
    Ok((StatusCode::SWITCHING_PROTOCOLS, [(header::CONNECTION, "upgrade"), (header::UPGRADE, protocol)])
        .into_response())
}
