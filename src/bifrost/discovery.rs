//! Asks a server what it is, and what it knows of a model.

use std::collections::HashMap;
use std::sync::Mutex;

use serde_json::{Value, json};

use super::endpoint::{Endpoint, listed_name};
use super::error::Error;
use super::event::items_of;
use crate::base::sync::Locked;

/// The JSON pointers at which llama-server, vLLM and hosted providers state the window in `/v1/models`.
const WINDOW_AT: [&str; 6] = [
    "/meta/n_ctx",
    "/max_model_len",
    "/max_input_tokens",
    "/context_length",
    "/context_window",
    "/max_context_length",
];
/// A model with fewer parameters than this counts as small.
const SMALL_BELOW: u64 = 3_500_000_000;
/// Ollama's own defaults, which its OpenAI route replaces with 1 unless a request states them.
const OLLAMA_SAMPLING: Sampling = Sampling { temperature: 0.8, top_p: 0.9 };

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Server {
    #[default]
    Unknown,
    /// Anthropic's API, or a proxy for it.
    Anthropic,
    Llama,
    LmStudio,
    Ollama(Sampling),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Sampling {
    pub temperature: f64,
    pub top_p: f64,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct ModelInfo {
    pub server: Server,
    pub window: Option<u32>,
    pub max_output_tokens: Option<u32>,
    /// Whether the model is small, or its chat template has no tools.
    pub is_weak_at_calls: bool,
    /// Whether the model is known to take no pictures.
    pub is_blind: bool,
}

impl ModelInfo {
    /// Whether the server runs the model itself, on hardware of the user's.
    pub fn is_self_hosted(&self) -> bool {
        matches!(self.server, Server::Llama | Server::LmStudio | Server::Ollama(_))
    }
}

/// What is known of one server's models.
#[derive(Default)]
pub struct Catalogue(Mutex<HashMap<String, ModelInfo>>);

impl Catalogue {
    /// Returns what can be learned of a model. A server that does not answer is asked again the next time.
    pub async fn look_up(&self, endpoint: &Endpoint, model: &str) -> ModelInfo {
        let info = match self.known(model) {
            // Ollama picks the window each time that it loads the model, and truncates a longer prompt silently.
            Some(info @ ModelInfo { server: Server::Ollama(_), .. }) => {
                let loaded = load_in_ollama(endpoint, model).await.unwrap_or_default().unwrap_or_default();
                ModelInfo { window: tokens(&loaded["context_length"]).or(info.window), ..info }
            }
            Some(info) => return info,
            None => match discover(endpoint, model).await {
                Ok(info) => info,
                Err(_) => return ModelInfo::default(),
            },
        };
        self.0.locked().insert(model.to_owned(), info);
        info
    }

    pub fn known(&self, model: &str) -> Option<ModelInfo> {
        self.0.locked().get(model).copied()
    }

    /// Notes the window that a server stated when it refused a request as too large.
    pub fn set_window(&self, model: &str, window: u32) {
        self.0.locked().entry(model.to_owned()).or_default().window = Some(window);
    }
}

/// It fails only if a later attempt might learn more.
async fn discover(endpoint: &Endpoint, model: &str) -> Result<ModelInfo, Error> {
    let listing = optional(endpoint.listing().await)?;
    let listed = match listing.as_slice() {
        // llama-server accepts any model name.
        [only] if only["owned_by"] == "llamacpp" => only,
        all => all.iter().find(|entry| listed_name(entry) == Some(model)).unwrap_or(&Value::Null),
    };
    let window = WINDOW_AT.iter().find_map(|place| tokens(listed.pointer(place)?));
    // OpenRouter lists the kinds of input, and Mistral has a flag.
    let is_blind = lacks(&listed["architecture"]["input_modalities"], "image")
        || listed["capabilities"]["vision"] == false;
    let info = ModelInfo { window, is_blind, ..ModelInfo::default() };
    if listing.first().is_some_and(|first| first["type"] == "model" && first["display_name"].is_string()) {
        return Ok(ModelInfo {
            server: Server::Anthropic,
            max_output_tokens: tokens(&listed["max_tokens"]),
            ..info
        });
    }
    match listed["owned_by"].as_str() {
        Some("llamacpp") => from_llama(endpoint, listed, window).await,
        Some("organization_owner") => from_lm_studio(endpoint, model).await,
        _ if window.is_some() || endpoint.preset.is_some() => Ok(info),
        _ => Ok(from_ollama(endpoint, model).await?.unwrap_or(info)),
    }
}

async fn from_llama(
    endpoint: &Endpoint,
    listed: &Value,
    listed_window: Option<u32>,
) -> Result<ModelInfo, Error> {
    let props = optional(endpoint.get(endpoint.url.beside("/props")).await)?;
    let window = listed_window.or_else(|| tokens(&props["default_generation_settings"]["n_ctx"]));
    let is_weak_at_calls =
        is_small(&listed["meta"]["n_params"]) || props["chat_template_caps"]["supports_tools"] == false;
    let is_blind = props["modalities"]["vision"] == false;
    Ok(ModelInfo { server: Server::Llama, window, is_weak_at_calls, is_blind, ..ModelInfo::default() })
}

async fn from_lm_studio(endpoint: &Endpoint, model: &str) -> Result<ModelInfo, Error> {
    let listing = optional(endpoint.get(endpoint.url.beside("/api/v1/models")).await)?;
    let listed = items_of(&listing["models"]).iter().find(|entry| entry["key"] == model);
    let window = listed.and_then(|listed| tokens(&listed["loaded_instances"][0]["config"]["context_length"]));
    let is_blind = listed.is_some_and(|listed| listed["capabilities"]["vision"] == false);
    Ok(ModelInfo { server: Server::LmStudio, window, is_blind, ..ModelInfo::default() })
}

/// Returns `None` if the server is not Ollama.
async fn from_ollama(endpoint: &Endpoint, model: &str) -> Result<Option<ModelInfo>, Error> {
    let Some(loaded) = load_in_ollama(endpoint, model).await? else { return Ok(None) };
    let shown = optional(endpoint.post(endpoint.url.beside("/api/show"), &json!({"model": model})).await)?;
    let parameter = |name: &str| {
        let mut lines = shown["parameters"].as_str()?.lines();
        lines.find_map(|line| line.strip_prefix(name)?.trim().parse().ok())
    };
    let sampling = Sampling {
        temperature: parameter("temperature").unwrap_or(OLLAMA_SAMPLING.temperature),
        top_p: parameter("top_p").unwrap_or(OLLAMA_SAMPLING.top_p),
    };
    let window = tokens(&loaded["context_length"]);
    let can = &shown["capabilities"];
    Ok(Some(ModelInfo {
        server: Server::Ollama(sampling),
        window,
        is_weak_at_calls: is_small(&shown["model_info"]["general.parameter_count"]) || lacks(can, "tools"),
        is_blind: lacks(can, "vision"),
        ..ModelInfo::default()
    }))
}

/// Returns Ollama's entry for the loaded model, which alone states the window, or `None` from another server.
async fn load_in_ollama(endpoint: &Endpoint, model: &str) -> Result<Option<Value>, Error> {
    let names = [model.to_owned(), format!("{model}:latest")];
    let find = async || {
        let running = optional(endpoint.get(endpoint.url.beside("/api/ps")).await)?;
        let is_model = |entry: &&Value| names.iter().any(|name| entry["name"] == *name);
        let entry = |models: &Vec<Value>| models.iter().find(is_model).cloned().unwrap_or_default();
        Ok(running["models"].as_array().map(entry))
    };
    match find().await? {
        Some(Value::Null) => {
            // With no prompt, this only loads the model, which the request needs anyway.
            let load = json!({"model": model, "stream": false});
            optional(endpoint.post(endpoint.url.beside("/api/generate"), &load).await)?;
            find().await
        }
        found => Ok(found),
    }
}

/// Treats a route that the server lacks or forbids as an empty response.
fn optional<T: Default>(answer: Result<T, Error>) -> Result<T, Error> {
    match answer {
        Err(Error::Rejected(_) | Error::Refused(_)) => Ok(T::default()),
        other => other,
    }
}

/// Whether there is a list, and `item` is not in it.
fn lacks(list: &Value, item: &str) -> bool {
    list.as_array().is_some_and(|all| all.iter().all(|it| it != item))
}

fn is_small(parameters: &Value) -> bool {
    parameters.as_u64().is_some_and(|count| count < SMALL_BELOW)
}

fn tokens(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok().filter(|tokens| *tokens > 0)
}
