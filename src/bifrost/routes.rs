//! Finds a model's server by the model's name.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::discovery::Catalogue;
use super::endpoint::Endpoint;
use super::error::Error;
use super::library;
use crate::base::config::{Prices, Provider, Settings};
use crate::base::text;

/// The prefix of models that the service runs itself.
pub const LOCAL: &str = "local";

/// The servers that the config defines. A reload replaces them, and so discards whatever they had cached.
pub struct Routes {
    pub settings: Arc<Settings>,
    gateway: Option<Server>,
    providers: BTreeMap<String, Server>,
    pub has_looked_up_keys: tokio::sync::OnceCell<()>,
}

#[derive(Clone)]
pub struct Server {
    /// What the names of its models start with.
    pub prefix: String,
    pub endpoint: Arc<Endpoint>,
    pub catalogue: Arc<Catalogue>,
}

pub enum Route {
    /// A server, and the model's name there.
    Remote(Server, String),
    Local(PathBuf),
}

impl Server {
    /// Returns `None` if the provider has no `base_url`.
    pub fn new(prefix: String, provider: &Provider, settings: &Settings) -> Option<Self> {
        let endpoint = Arc::new(Endpoint::new(provider, &settings.environment)?);
        Some(Self { prefix, endpoint, catalogue: Arc::default() })
    }
}

impl Routes {
    pub fn new(settings: Arc<Settings>) -> Self {
        let provider = |(name, provider): (&String, _)| {
            Some((name.clone(), Server::new(format!("{name}:"), provider, &settings)?))
        };
        Self {
            has_looked_up_keys: tokio::sync::OnceCell::new(),
            gateway: Server::new(String::new(), &settings.config.bifrost, &settings),
            providers: settings.config.providers.iter().filter_map(provider).collect(),
            settings,
        }
    }

    pub fn servers(&self) -> Vec<&Server> {
        self.gateway.iter().chain(self.providers.values()).collect()
    }

    /// Returns the server (`None` for the local model) and the model's name there. Only a known prefix selects
    /// a provider, since Ollama's model names contain colons too.
    pub fn pick<'a>(&'a self, name: Option<&'a str>) -> (Option<&'a Server>, Option<&'a str>) {
        let name = name.or(self.settings.config.bifrost.primary_model.as_deref());
        match name.and_then(|name| name.split_once(':')) {
            Some((LOCAL, id)) => (None, Some(id).filter(|id| !id.is_empty())),
            Some((prefix, id)) if let Some(provider) = self.providers.get(prefix) => {
                (Some(provider), Some(id))
            }
            _ => (self.gateway.as_ref(), name),
        }
    }

    pub async fn find(&self, name: Option<&str>) -> Result<Route, Error> {
        self.settings.require_model(name).map_err(|error| Error::of_config(&error))?;
        match self.pick(name) {
            (None, name) => library::find(&self.settings.folder.models(), name).map(Route::Local),
            (Some(server), Some(id)) => Ok(Route::Remote(server.clone(), id.to_owned())),
            (Some(server), None) => Ok(Route::Remote(server.clone(), only_model(&server.endpoint).await?)),
        }
    }

    /// Returns a model's prices, under its whole name or else under its name on the server.
    pub fn prices(&self, name: &str, id: &str) -> Option<Prices> {
        let all = &self.settings.config.prices;
        let find = |wanted: &str| all.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
        find(name).or_else(|| find(id)).map(|(_, prices)| *prices)
    }
}

/// Returns the server's only model. It fails if there are several, since a guess could cost the user money.
async fn only_model(gateway: &Endpoint) -> Result<String, Error> {
    let models = gateway.models().await?;
    if let [only] = models.as_slice() {
        return Ok(only.clone());
    }
    let offered = text::headline(&text::list(models), 200);
    Err(Error::NotSetUp(format!(
        "No model is chosen. Run `souveraine model use NAME`; {gateway} offers: {offered}"
    )))
}
