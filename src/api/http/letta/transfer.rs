//! Letta's routes for exporting and importing agent files.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, FromRequest, Multipart, Path, Request};
use axum::http::StatusCode;
use axum::{Extension, Json};
use serde_json::json;

use super::agents;
use crate::api::http::error::{ApiError, ApiResult};
use crate::api::http::input::Params;
use crate::mind::continuity::{ImportOptions, Selection};
use crate::service::AppSession;

const MAX_BYTES: usize = 64 << 20;
const BODY_TIMEOUT: Duration = Duration::from_mins(2);

type Form = BTreeMap<String, axum::body::Bytes>;

pub async fn export(
    Extension(session): Extension<AppSession>,
    Path(agent): Path<String>,
    params: Params,
) -> ApiResult {
    if params.parse("use_legacy_format")? == Some(true) {
        return Err(ApiError::unsupported("use_legacy_format"));
    }
    let agent = session.service.agents.find(&agent)?;
    let selection = if params.parse("scrub_messages")? == Some(true) {
        Selection::Only(Vec::new())
    } else if let Some(id) = params.get("conversation_id") {
        Selection::Only(vec![id.into()])
    } else {
        Selection::All
    };
    Ok(Json(session.export(&agent, selection).await?))
}

pub async fn import(Extension(session): Extension<AppSession>, request: Request) -> ApiResult {
    let mut form = read_form_with_timeout(request).await?;
    let file = form.remove("file").ok_or_else(|| ApiError::invalid("the form needs a field named file"))?;
    let field = |name: &str| {
        Some(String::from_utf8_lossy(form.get(name)?).trim().to_owned()).filter(|text| !text.is_empty())
    };
    if let Some(name) =
        ["secrets", "env_vars_json"].into_iter().find(|name| field(name).is_some_and(|text| text != "{}"))
    {
        return Err(ApiError::unsupported(name));
    }
    let options = ImportOptions {
        name: field("name").or_else(|| field("override_name")),
        model: agents::model_named(&session, field("model").as_deref()).await?,
        without_messages: field("strip_messages").is_some_and(|flag| flag.eq_ignore_ascii_case("true")),
        app: Some(session.credential.id.clone()),
    };
    let imported = session.service.continuity.import_agent_file(std::io::Cursor::new(file), options).await?;
    Ok(Json(json!({"agent_ids": imported.iter().map(|agent| &agent.id).collect::<Vec<_>>()})))
}

async fn read_form_with_timeout(request: Request) -> ApiResult<Form> {
    let timed_out =
        |_| ApiError::new(StatusCode::REQUEST_TIMEOUT, "timeout", "the body did not arrive in 2 min");
    tokio::time::timeout(BODY_TIMEOUT, read_form(request)).await.map_err(timed_out)?
}

async fn read_form(mut request: Request) -> ApiResult<Form> {
    let to_api_error = |error: axum::extract::multipart::MultipartError| match error.status() {
        status @ StatusCode::PAYLOAD_TOO_LARGE => {
            ApiError::new(status, "too_large", "an agent file may hold at most 64 MiB here")
        }
        _ => ApiError::invalid(error.body_text()),
    };
    DefaultBodyLimit::max(MAX_BYTES).apply(&mut request);
    let mut form =
        Multipart::from_request(request, &()).await.map_err(|error| ApiError::invalid(error.body_text()))?;
    let mut fields = BTreeMap::new();
    while let Some(field) = form.next_field().await.map_err(to_api_error)? {
        fields
            .insert(field.name().unwrap_or_default().to_owned(), field.bytes().await.map_err(to_api_error)?);
    }
    Ok(fields)
}

#[cfg(test)]
#[tokio::test(start_paused = true)]
async fn a_form_has_2_minutes() {
    let never = axum::body::Body::from_stream(futures_util::stream::pending::<std::io::Result<Vec<u8>>>());
    let request = Request::builder().header("content-type", "multipart/form-data; boundary=x").body(never);
    let (form, seconds) = crate::testing::timeouts::timed(read_form_with_timeout(request.unwrap())).await;
    assert_eq!((form.err().unwrap().status.as_u16(), seconds), (408, 120));
}
