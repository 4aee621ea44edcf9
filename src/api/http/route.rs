//! Declares and mounts the API's routes. Each is declared once, with its scope and summary, and the OpenAPI
//! document is generated from those declarations.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::handler::Handler;
use axum::http::{Method, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::{MethodFilter, MethodRouter, get, on};
use axum::{Json, Router};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::error::{ApiError, ApiResult};
use crate::base::protocol::{Access, wire_name};
use crate::service::AppSession;

#[derive(Clone, Copy)]
pub enum Needs {
    Nothing,
    AnyToken,
    Scope(Access),
    Owner,
}

pub struct Route {
    method: Method,
    path: &'static str,
    needs: Needs,
    summary: &'static str,
    query: &'static str,
    /// Builds the request body's schema. It is called only when the OpenAPI document is requested.
    body: Option<fn() -> Value>,
    handler: MethodRouter,
}

impl Route {
    pub fn new<T: 'static>(
        method: Method,
        path: &'static str,
        needs: Needs,
        handler: impl Handler<T, ()>,
        summary: &'static str,
    ) -> Self {
        let handler = on(MethodFilter::try_from(method.clone()).unwrap_or(MethodFilter::GET), handler);
        Self { method, path, needs, summary, query: "", body: None, handler }
    }

    /// Declares the query parameters, as names separated by spaces.
    pub fn query(self, query: &'static str) -> Self {
        Self { query, ..self }
    }

    pub fn takes<T: JsonSchema>(self) -> Self {
        let schema = || {
            SchemaSettings::draft2020_12()
                .with(|settings| settings.inline_subschemas = true)
                .into_generator()
                .into_root_schema_for::<T>()
                .to_value()
        };
        Self { body: Some(schema), ..self }
    }

    fn operation(&self) -> Value {
        let in_path =
            self.path.split('{').skip(1).filter_map(|rest| rest.trim_start_matches('*').split('}').next());
        let parameter = |name, place| json!({"name": name, "in": place, "required": place == "path", "schema": {"type": "string"}});
        let parameters = in_path
            .map(|name| parameter(name, "path"))
            .chain(self.query.split_whitespace().map(|name| parameter(name, "query")));
        let security = match self.needs {
            Needs::Nothing => json!([]),
            Needs::AnyToken => json!([{"token": []}]),
            Needs::Scope(scope) => json!([{"token": [wire_name(scope)]}]),
            Needs::Owner => json!([{"token": ["owner"]}]),
        };
        let responses = json!({"200": {"description": "Success"}, "default": {"description": "An error; `detail` gives the reason"}});
        let mut operation = json!({"summary": self.summary, "parameters": parameters.collect::<Vec<_>>(), "security": security, "responses": responses});
        if let Some(schema) = self.body {
            operation["requestBody"] = json!({"content": {"application/json": {"schema": schema()}}});
        }
        operation
    }
}

pub struct Api {
    pub router: Router,
    /// The paths that need no token, without a trailing slash.
    pub public_paths: Arc<[&'static str]>,
}

pub fn api(routes: Arc<[Route]>) -> Api {
    let public_paths = routes.iter().filter(|route| matches!(route.needs, Needs::Nothing));
    let public_paths = public_paths.map(|route| route.path.trim_end_matches('/')).collect();
    let mut mounted = Router::new();
    for Route { path, needs, handler, .. } in routes.iter() {
        let handler = handler.clone().route_layer(from_fn_with_state(*needs, check_access));
        // Letta's collection paths end in a slash, which users often omit, so mount both forms. The exception
        // is `/v1/models`, which without the slash is OpenAI's route.
        if let Some(bare) =
            path.strip_suffix('/').filter(|bare| routes.iter().all(|other| other.path != *bare))
        {
            mounted = mounted.route(bare, handler.clone());
        }
        mounted = mounted.route(path, handler);
    }
    let mounted = mounted.route("/openapi.json", get(async move || Json(document(&routes))));
    Api { router: with_fallbacks(mounted), public_paths }
}

pub fn with_fallbacks(router: Router) -> Router {
    let refuse = |status| {
        async move |request: Request| {
            let route =
                crate::base::text::headline(&format!("{} {}", request.method(), request.uri().path()), 200);
            ApiError::new(status, "unsupported", format!("Souveraine has no route {route}"))
        }
    };
    router
        .fallback(refuse(StatusCode::NOT_FOUND))
        .method_not_allowed_fallback(refuse(StatusCode::METHOD_NOT_ALLOWED))
}

async fn check_access(State(needs): State<Needs>, request: Request, next: Next) -> ApiResult<Response> {
    match (needs, request.extensions().get::<AppSession>()) {
        (Needs::Nothing, _) | (Needs::AnyToken, Some(_)) => {}
        (Needs::Scope(scope), Some(session)) => session.require(scope)?,
        (Needs::Owner, Some(session)) => session.require_owner()?,
        (_, None) => {
            return Err(ApiError::new(StatusCode::UNAUTHORIZED, "unauthorized", "this needs a token"));
        }
    }
    Ok(next.run(request).await)
}

fn document(routes: &[Route]) -> Value {
    let mut paths = json!({});
    for route in routes {
        paths[route.path.replace('*', "")][route.method.as_str().to_lowercase()] = route.operation();
    }
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Souveraine", "version": env!("CARGO_PKG_VERSION")},
        "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        "paths": paths,
    })
}
