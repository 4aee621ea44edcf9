//! Turns texts into vectors, with a local model or with a server's `/embeddings`.

use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::local::LocalServer;
use super::meter::{self, Meter};
use super::request::{BYTES_PER_TOKEN, Origin};
use super::routes::Routes;
use super::{Endpoint, Error};
use crate::base::config::{Prices, Settings, Verdict};
use crate::base::protocol::{Purpose, Usage};

const MAX_DIMENSIONS: usize = 16_384;
const FREE: Usage = Usage {
    prompt_tokens: 0,
    completion_tokens: 0,
    cached_tokens: 0,
    cache_write_tokens: 0,
    cost: Some(0.0),
};

pub struct Embedder {
    pub name: String,
    place: Place,
    meter: Arc<Meter>,
    settings: Arc<Settings>,
}

enum Place {
    Local {
        server: Arc<LocalServer>,
        file: PathBuf,
    },
    /// `id` is the model's name on that server.
    Remote {
        endpoint: Arc<Endpoint>,
        id: String,
        prices: Option<Prices>,
    },
}

#[derive(Deserialize)]
struct Item {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

impl Embedder {
    pub(super) fn new(name: &str, routes: &Routes, local: Arc<LocalServer>, meter: Arc<Meter>) -> Self {
        let (server, id) = routes.pick(Some(name));
        let id = id.unwrap_or_default();
        let place = if let Some(server) = server {
            Place::Remote {
                endpoint: server.endpoint.clone(),
                id: id.to_owned(),
                prices: routes.prices(name, id),
            }
        } else {
            let file =
                routes.settings.folder.recall_models().join(format!("{}.gguf", id.trim_end_matches(".gguf")));
            Place::Local { server: local, file }
        };
        Self { name: name.to_owned(), place, meter, settings: routes.settings.clone() }
    }

    /// Returns the model's server and its setting for private memory, unless the service runs the model itself.
    pub fn server(&self) -> Option<(String, Verdict)> {
        let Place::Remote { endpoint, .. } = &self.place else { return None };
        Some((endpoint.to_string(), endpoint.private_memory()))
    }

    /// Whether a request would have to start the local server first.
    pub fn is_cold(&self) -> bool {
        matches!(&self.place, Place::Local { server, .. } if !server.is_running())
    }

    /// Returns a vector for each text. All have the same length.
    pub async fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, Error> {
        self.settings.require_model(Some(&self.name)).map_err(|error| Error::of_config(&error))?;
        let request = async |endpoint: &Endpoint, id: &str| {
            let body = json!({"model": id, "input": texts, "encoding_format": "float"});
            endpoint
                .post(endpoint.url.join("/embeddings"), &body)
                .await
                .inspect_err(|_| endpoint.allow_new_lookup())
        };
        let (answer, usage, prices) = match &self.place {
            Place::Remote { endpoint, id, prices } => {
                (request(endpoint, id).await?, Usage::default(), *prices)
            }
            Place::Local { file, .. } if !file.is_file() => {
                let name = &self.name;
                return Err(Error::NotSetUp(format!(
                    "{name} is not installed; run `souveraine model install --for recall`."
                )));
            }
            Place::Local { server, file } => {
                let lease = server.lease(&self.settings, file, |_| {}).await?;
                (request(&lease.endpoint(), "").await?, FREE, None)
            }
        };
        self.count(&answer["usage"], texts, usage, prices);
        vectors(&answer["data"], texts.len()).ok_or_else(|| {
            Error::NotSetUp(format!("{} did not answer with a vector for each text.", self.name))
        })
    }

    fn count(&self, reported: &Value, texts: &[String], usage: Usage, prices: Option<Prices>) {
        let tokens = reported["prompt_tokens"].as_u64().and_then(|tokens| u32::try_from(tokens).ok());
        let estimate = (texts.iter().map(String::len).sum::<usize>() as f64 / BYTES_PER_TOKEN) as u32;
        let usage = Usage {
            prompt_tokens: tokens.unwrap_or(estimate),
            cost: usage.cost.or(reported["cost"].as_f64()),
            ..usage
        };
        let origin = Origin { purpose: Purpose::Recall, ..Origin::default() };
        self.meter.add(&self.name, &origin, meter::total(usage, tokens.is_none(), prices));
    }
}

fn vectors(data: &Value, count: usize) -> Option<Vec<Vec<f32>>> {
    let mut items = Vec::<Item>::deserialize(data).ok().filter(|items| items.len() == count)?;
    items.sort_by_key(|item| item.index);
    let length = items.first()?.embedding.len();
    let is_valid =
        (1..=MAX_DIMENSIONS).contains(&length) && items.iter().all(|item| item.embedding.len() == length);
    is_valid.then(|| items.into_iter().map(|item| item.embedding).collect())
}
