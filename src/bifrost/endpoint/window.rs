//! Asks a server how large a model's context window is.

use serde_json::{Value, json};

use super::{Endpoint, Error};

/// The JSON pointers at which llama-server, vLLM and gateways state the window in `/v1/models`.
const LISTED_AT: [&str; 5] =
    ["/meta/n_ctx", "/max_model_len", "/max_input_tokens", "/context_length", "/context_window"];

#[derive(Debug, Clone, Copy, Default)]
pub struct ModelInfo {
    pub window: Option<u32>,
    /// Whether the server is llama-server, which can report its progress through the prompt.
    pub is_llama_server: bool,
}

/// Asks the server about a model. It fails only if a later attempt might learn more.
pub async fn discover(endpoint: &Endpoint, model: &str) -> Result<ModelInfo, Error> {
    let listing = optional(endpoint.get(endpoint.url.join("/models")).await)?;
    let listed = match listing["data"].as_array().map(Vec::as_slice).unwrap_or_default() {
        // llama-server accepts any model name.
        [only] if only["owned_by"] == "llamacpp" => only,
        all => all.iter().find(|entry| entry["id"] == model).unwrap_or(&Value::Null),
    };
    let is_llama_server = listed["owned_by"] == "llamacpp";
    let window = match LISTED_AT.iter().find_map(|place| tokens(listed.pointer(place)?)) {
        Some(window) => Some(window),
        None if is_llama_server => {
            let props = optional(endpoint.get(endpoint.url.beside("/props")).await)?;
            tokens(&props["default_generation_settings"]["n_ctx"])
        }
        None => from_ollama(endpoint, model).await?,
    };
    Ok(ModelInfo { window, is_llama_server })
}

/// Asks Ollama for the window. It truncates long prompts silently, and states the window only for a loaded
/// model.
async fn from_ollama(endpoint: &Endpoint, model: &str) -> Result<Option<u32>, Error> {
    let loaded = async || optional(endpoint.get(endpoint.url.beside("/api/ps")).await);
    let window = |loaded: &Value| {
        let names = [model.to_owned(), format!("{model}:latest")];
        let mut models = loaded["models"].as_array()?.iter();
        tokens(&models.find(|entry| names.iter().any(|name| entry["name"] == *name))?["context_length"])
    };
    let now = loaded().await?;
    if !now["models"].is_array() || window(&now).is_some() {
        return Ok(window(&now));
    }
    // With no prompt, this only loads the model, which the turn needs anyway.
    optional(
        endpoint.post(endpoint.url.beside("/api/generate"), &json!({"model": model, "stream": false})).await,
    )?;
    Ok(window(&loaded().await?))
}

/// Treats a route that the server lacks or forbids as an empty response.
fn optional(answer: Result<Value, Error>) -> Result<Value, Error> {
    match answer {
        Err(Error::Rejected(_) | Error::Refused(_)) => Ok(Value::Null),
        other => other,
    }
}

fn tokens(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok().filter(|tokens| *tokens > 0)
}
