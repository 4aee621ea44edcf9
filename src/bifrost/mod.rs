//! Bifrost, the client for model servers: any OpenAI-compatible one, and the local one that the service runs.

mod assemble;
mod endpoint;
mod error;
pub mod library;
mod local;
mod request;
mod retry;
mod sse;
mod think;
mod written;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use assemble::{Delta, Ending, Reply};
pub use endpoint::Endpoint;
pub use error::Error;
use local::{Lease, LocalServer};
pub use request::{Message, Request, ToolSpec};
pub use retry::Retries;
use tokio::sync::Notify;

use crate::base::config::Settings;
use crate::base::protocol::{Dependency, Health, Progress};
use crate::base::sync::Locked;
use crate::base::text;

/// The prefix of models that the service runs itself.
pub const LOCAL: &str = "local";
/// How long `doctor` waits for a dependency to answer. It is shorter than the timeout of a D-Bus call.
pub const PROBE_TIMEOUT: Duration = Duration::from_secs(45);

pub struct Bifrost {
    routes: Mutex<Arc<Routes>>,
    local: LocalServer,
}

/// The endpoints that the config defines. A reload replaces them, and so discards whatever they had cached.
struct Routes {
    settings: Arc<Settings>,
    gateway: Option<Arc<Endpoint>>,
    providers: BTreeMap<String, Arc<Endpoint>>,
    has_looked_up_keys: tokio::sync::OnceCell<()>,
}

enum Route {
    Remote(Arc<Endpoint>, String),
    Local(std::path::PathBuf),
}

/// Where a model runs, as far as its address tells.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Location {
    /// In the server that the service runs itself.
    Own {
        is_loaded: bool,
    },
    /// Behind a server on this machine, which may be a gateway.
    Loopback,
    Remote,
}

/// A resolved model that is ready for requests.
pub struct Model {
    pub endpoint: Arc<Endpoint>,
    /// The model's name on its server.
    pub id: String,
    /// Keeps the local server running.
    lease: Option<Lease>,
}

impl Bifrost {
    pub fn new(settings: Arc<Settings>) -> Self {
        Self { routes: Mutex::new(Arc::new(Routes::new(settings))), local: LocalServer::default() }
    }

    pub fn reload(&self, settings: Arc<Settings>) {
        *self.routes.locked() = Arc::new(Routes::new(settings));
    }

    /// Finds a model by name, or the primary one. Starts the local server if it is needed.
    pub async fn model(&self, name: Option<&str>, progress: impl Fn(Progress)) -> Result<Model, Error> {
        let routes = self.routes.locked().clone();
        match routes.find(name).await? {
            Route::Remote(endpoint, id) => Ok(Model { endpoint, id, lease: None }),
            Route::Local(file) => {
                let lease = self.local.lease(&routes.settings, &file, progress).await?;
                Ok(Model { endpoint: lease.endpoint(), id: library::name(&file), lease: Some(lease) })
            }
        }
    }

    /// Returns every model's name, and an error for each server that did not answer.
    pub async fn offered(&self) -> (Vec<String>, Vec<Error>) {
        let routes = self.routes.locked().clone();
        let mut errors = Vec::new();
        let mut names = Vec::new();
        match library::installed(&routes.settings.folder.models()) {
            Ok(files) => names.extend(files.iter().map(|file| format!("{LOCAL}:{}", library::name(file)))),
            Err(error) => errors.push(error),
        }
        let gateway = routes.gateway.iter().map(|endpoint| (String::new(), endpoint));
        let providers = routes.providers.iter().map(|(name, endpoint)| (format!("{name}:"), endpoint));
        let endpoints: Vec<_> = gateway.chain(providers).collect();
        for (prefix, endpoint) in endpoints {
            match endpoint.models().await {
                Ok(models) => names.extend(models.iter().map(|model| format!("{prefix}{model}"))),
                Err(error) => errors.push(error),
            }
        }
        (names, errors)
    }

    /// Returns where a model runs, without contacting any server.
    pub fn model_location(&self, name: Option<&str>) -> Location {
        match self.routes.locked().pick(name).0 {
            None => Location::Own { is_loaded: self.local.is_running() },
            Some(endpoint) if endpoint.url.is_loopback() => Location::Loopback,
            Some(_) => Location::Remote,
        }
    }

    /// Looks up every API key once, so that the mask can redact them before a message is recorded.
    pub async fn learn_keys(&self) {
        let routes = self.routes.locked().clone();
        let lookups = routes.gateway.iter().chain(routes.providers.values()).map(|endpoint| endpoint.keys());
        routes
            .has_looked_up_keys
            .get_or_init(|| futures_util::FutureExt::map(futures_util::future::join_all(lookups), drop))
            .await;
    }

    /// Checks whether a model could answer now, without starting the local server.
    pub async fn health(&self, name: Option<&str>) -> Dependency {
        let routes = self.routes.locked().clone();
        let check = async {
            match routes.find(name).await? {
                Route::Remote(endpoint, id) => match endpoint.models().await {
                    Ok(_) => Ok(format!("{id} at {endpoint}")),
                    Err(Error::Rejected(_)) => {
                        Ok(format!("{id} at {endpoint} (unverified: it lists no models there)"))
                    }
                    Err(error) => Err(error),
                },
                Route::Local(file) => {
                    local::find_server(&routes.settings)?;
                    let state = if self.local.is_running() { "loaded" } else { "loads on first use" };
                    Ok(format!("{LOCAL}:{} ({state})", library::name(&file)))
                }
            }
        };
        to_dependency(check.await)
    }

    /// Tests the model with a short request, since many servers list their models even for an invalid key.
    pub async fn examine(&self, name: Option<&str>) -> Dependency {
        let probe = async {
            let model = self.model(name, |_| {}).await?;
            let messages = vec![Message::User("Answer with the one word: ready".into())];
            let request = Request { system: "You are brief.".into(), messages, tools: Vec::new() };
            let began = Notify::new();
            let mut reply = Reply::default();
            tokio::select! {
                ending = model.ask(&request, &mut reply, |_| began.notify_one()) => drop(ending?),
                () = began.notified() => {}
            }
            Ok(format!("{} answers", model.id))
        };
        let Ok(result) = tokio::time::timeout(PROBE_TIMEOUT, probe).await else {
            let detail = format!("it did not respond in {} s", PROBE_TIMEOUT.as_secs());
            return Dependency::new("model", Health::Silent, detail)
                .fixed_by("It may still be loading, so try again. `souveraine model` lists others.");
        };
        to_dependency(result)
    }

    pub async fn shut_down(&self) {
        self.local.stop().await;
    }
}

impl Routes {
    fn new(settings: Arc<Settings>) -> Self {
        let endpoint = |provider| Endpoint::new(provider, &settings.environment).map(Arc::new);
        let providers = settings.config.providers.iter();
        Self {
            has_looked_up_keys: tokio::sync::OnceCell::new(),
            gateway: endpoint(&settings.config.bifrost),
            providers: providers
                .filter_map(|(name, provider)| Some((name.clone(), endpoint(provider)?)))
                .collect(),
            settings,
        }
    }

    /// Returns the endpoint (`None` for the local model) and the model's name there. Only a known prefix
    /// selects a provider, since Ollama's model names contain colons too.
    fn pick<'a>(&'a self, name: Option<&'a str>) -> (Option<&'a Arc<Endpoint>>, Option<&'a str>) {
        let name = name.or(self.settings.config.bifrost.primary_model.as_deref());
        match name.and_then(|name| name.split_once(':')) {
            Some((LOCAL, id)) => (None, Some(id).filter(|id| !id.is_empty())),
            Some((prefix, id)) if let Some(provider) = self.providers.get(prefix) => {
                (Some(provider), Some(id))
            }
            _ => (self.gateway.as_ref(), name),
        }
    }

    async fn find(&self, name: Option<&str>) -> Result<Route, Error> {
        match self.pick(name) {
            (None, name) => library::find(&self.settings.folder.models(), name).map(Route::Local),
            (Some(endpoint), Some(id)) => Ok(Route::Remote(endpoint.clone(), id.to_owned())),
            (Some(endpoint), None) => Ok(Route::Remote(endpoint.clone(), only_model(endpoint).await?)),
        }
    }
}

fn to_dependency(check: Result<String, Error>) -> Dependency {
    match check {
        Ok(detail) => Dependency::new("model", Health::Live, detail),
        Err(Error::Refused(why)) => Dependency::new("model", Health::Refused, why)
            .fixed_by("Check the key in the config, or run `souveraine init` to give another."),
        Err(error) => Dependency::new("model", Health::Absent, error.to_string())
            .fixed_by("Start its server, or run `souveraine init` to choose a model."),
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

impl Model {
    /// Returns the context window in tokens, if the config or the server states it.
    pub async fn window(&self) -> Option<u32> {
        self.endpoint.window(&self.id).await
    }

    /// Sends the request once. `reply` is filled as the stream arrives, so it keeps what came before a
    /// failure.
    pub async fn ask(
        &self,
        request: &Request,
        reply: &mut Reply,
        on: impl FnMut(Delta),
    ) -> Result<Ending, Error> {
        let result = self.endpoint.chat(&self.id, request, reply, on).await;
        match (&result, &self.lease) {
            (Err(Error::Transient { .. }), Some(lease)) => lease.exit_error().await.map_or(result, Err),
            _ => result,
        }
    }
}

#[cfg(test)]
mod tests;
