//! Bifrost, the client for models: hosted ones, those on the user's servers, and the local one that the service
//! runs. A `Request` goes out in whichever dialect the server speaks, and a `Reply` is built from its stream.
//!
//! It uses only `base`.

mod constrained;
mod dialect;
mod discovery;
mod embedder;
mod endpoint;
mod error;
mod event;
pub mod hearing;
pub mod library;
mod local;
mod meter;
mod model;
mod presets;
mod quirks;
mod reply;
mod request;
mod retry;
mod routes;
mod sent;
pub mod speech;
mod sse;
mod stream;
mod think;
mod trial;
mod written;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use embedder::Embedder;
pub use endpoint::Endpoint;
pub use error::Error;
pub use local::find_server;
use local::{LocalServer, Task};
pub use meter::Meter;
pub use model::Model;
use model::Shared;
pub use presets::{PRESETS, Preset};
pub use reply::{Delta, Ending, Reply};
pub use request::{Action, BYTES_PER_TOKEN, Message, Origin, Picture, Request, ToolSpec, is_name_character};
pub use retry::Retries;
pub use routes::LOCAL;
use routes::{Route, Routes, Server};
use sent::SentRequests;
pub use trial::Trial;

use crate::base::clock::Clock;
use crate::base::config::{Provider, Settings};
use crate::base::persisted::Persisted;
use crate::base::protocol::{Dependency, Dialect, Health, Progress};
use crate::base::sync::Locked;

/// How long `doctor` waits for a dependency to answer. It is shorter than the timeout of a D-Bus call.
pub const PROBE_TIMEOUT: Duration = Duration::from_secs(45);

/// Returns the tools that an agent has with a context window of this size.
pub type ToolsFor = fn(Option<u32>) -> Vec<ToolSpec>;

pub struct Bifrost {
    routes: Mutex<Arc<Routes>>,
    local: LocalServer,
    local_embedder: Arc<LocalServer>,
    shared: Arc<Shared>,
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

impl Bifrost {
    /// Blocks on disk I/O.
    pub fn load(settings: Arc<Settings>, clock: Clock) -> Self {
        let folder = &settings.folder;
        let shared = Arc::new(Shared {
            quirks: Persisted::load(folder.state("models.json")),
            meter: Arc::new(Meter::load(folder, clock.clone())),
            sent: SentRequests::new(folder.state("last-requests.json"), clock),
        });
        Self {
            routes: Mutex::new(Arc::new(Routes::new(settings))),
            local: LocalServer::new(Task::Chat),
            local_embedder: Arc::new(LocalServer::new(Task::Embedding)),
            shared,
        }
    }

    pub fn reload(&self, settings: Arc<Settings>) {
        *self.routes.locked() = Arc::new(Routes::new(settings));
    }

    pub fn meter(&self) -> &Arc<Meter> {
        &self.shared.meter
    }

    pub fn sent(&self) -> &SentRequests {
        &self.shared.sent
    }

    /// Finds a model by name, or the primary one. Starts the local server if it is needed.
    pub async fn model(&self, name: Option<&str>, progress: impl Fn(Progress)) -> Result<Model, Error> {
        let routes = self.routes.locked().clone();
        match Box::pin(routes.find(name)).await? {
            Route::Remote(server, id) => Ok(self.model_on(&routes, server, id).await),
            Route::Local(file) => {
                let lease = Box::pin(self.local.lease(&routes.settings, &file, progress)).await?;
                let server = Server {
                    prefix: format!("{LOCAL}:"),
                    endpoint: lease.endpoint(),
                    catalogue: lease.catalogue(),
                };
                Ok(Model { lease: Some(lease), ..self.model_on(&routes, server, library::name(&file)).await })
            }
        }
    }

    async fn model_on(&self, routes: &Routes, server: Server, id: String) -> Model {
        let Server { prefix, endpoint, catalogue } = server;
        let name = format!("{prefix}{id}");
        let info = Box::pin(catalogue.look_up(&endpoint, &id)).await;
        let prices = routes.prices(&name, &id);
        Model { endpoint, id, name, info, prices, catalogue, shared: self.shared.clone(), lease: None }
    }

    /// Returns the embedding model of this name, without contacting any server.
    pub fn embedder(&self, name: &str) -> Embedder {
        Embedder::new(name, &self.routes.locked(), self.local_embedder.clone(), self.shared.meter.clone())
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
        for Server { prefix, endpoint, .. } in routes.servers() {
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
            Some(server) if server.endpoint.url.is_loopback() => Location::Loopback,
            Some(_) => Location::Remote,
        }
    }

    /// Whether a model is known to cost no money, without contacting any server.
    pub fn is_known_free(&self, name: Option<&str>) -> bool {
        let routes = self.routes.locked().clone();
        let (Some(server), id) = routes.pick(name) else { return true };
        let id = id.unwrap_or_default();
        let prices = routes.prices(&format!("{}{id}", server.prefix), id);
        model::is_free(id, server.catalogue.known(id).unwrap_or_default(), prices)
    }

    /// Whether the config has prices for the model of this name.
    pub fn has_prices(&self, name: &str) -> bool {
        let routes = self.routes.locked();
        routes.prices(name, routes.pick(Some(name)).1.unwrap_or_default()).is_some()
    }

    /// Returns the error in the config that stands in the way of this model, if there is one.
    pub fn config_error(&self, name: &str) -> Option<Error> {
        self.routes.locked().settings.require_model(Some(name)).err().as_ref().map(Error::of_config)
    }

    /// Looks up every API key once, so that the mask can redact them before a message is recorded.
    pub async fn learn_keys(&self) {
        let routes = self.routes.locked().clone();
        let look_up = || async {
            let lookups = routes.servers().into_iter().map(|server| server.endpoint.headers(Dialect::Chat));
            futures_util::future::join_all(lookups.collect::<Vec<_>>()).await;
        };
        routes.has_looked_up_keys.get_or_init(look_up).await;
    }

    /// Checks whether a model could answer now, without starting the local server.
    pub async fn health(&self, name: Option<&str>) -> Dependency {
        let routes = self.routes.locked().clone();
        let check = async {
            match routes.find(name).await? {
                Route::Remote(Server { endpoint, .. }, id) => match endpoint.models().await {
                    Ok(_) => Ok(format!("{id} at {endpoint}")),
                    Err(Error::Rejected(_)) => {
                        Ok(format!("{id} at {endpoint} (unverified: it lists no models there)"))
                    }
                    Err(error) => Err(error),
                },
                Route::Local(file) => {
                    find_server(&routes.settings)?;
                    let state = if self.local.is_running() { "loaded" } else { "loads on first use" };
                    Ok(format!("{LOCAL}:{} ({state})", library::name(&file)))
                }
            }
        };
        check.await.map_or_else(unusable, |detail| Dependency::new("model", Health::Live, detail))
    }

    /// Tests a model with a whole tool round. With `provider`, the model is on that server, which the config
    /// need not have yet.
    pub async fn try_model(
        &self,
        name: &str,
        provider: Option<&Provider>,
        tools: ToolsFor,
    ) -> Result<Trial, Error> {
        let routes = self.routes.locked().clone();
        let model = match provider.and_then(|provider| Server::new(String::new(), provider, &routes.settings))
        {
            Some(server) => self.model_on(&routes, server, name.to_owned()).await,
            None => self.model(Some(name), |_| {}).await?,
        };
        let trial = trial::run(&model, tools(model.window(None)), |_| {}).await;
        self.shared.meter.save().await;
        trial
    }

    /// Like `try_model`, within the time that `doctor` has.
    pub async fn examine(&self, name: Option<&str>, tools: ToolsFor) -> Dependency {
        let has_answered = AtomicBool::new(false);
        let probe = async {
            let model = self.model(name, |_| {}).await?;
            let on = |_| has_answered.store(true, Ordering::Relaxed);
            Ok((trial::run(&model, tools(model.window(None)), on).await?, model.id))
        };
        let result = tokio::time::timeout(PROBE_TIMEOUT, probe).await;
        self.shared.meter.save().await;
        let seconds = PROBE_TIMEOUT.as_secs();
        let live = |detail: String| Dependency::new("model", Health::Live, detail);
        match result {
            Ok(Ok((Trial::CallsTools, id))) => live(format!("{id} answers, and completes a tool round")),
            Ok(Ok((Trial::OnlyAnswers, id))) => {
                live(format!("{id} answers, but called no tool, which it needs to remember or act"))
            }
            Ok(Err(error)) => unusable(error),
            Err(_) if has_answered.into_inner() => {
                live(format!("it works, but needs over {seconds} s for a tool round"))
            }
            Err(_) => Dependency::new("model", Health::Silent, format!("it did not respond in {seconds} s"))
                .fixed_by("It may still be loading, so try again. `souveraine model` lists others."),
        }
    }

    pub async fn stop_local(&self) {
        tokio::join!(self.local.stop(), self.local_embedder.stop());
    }

    pub async fn shut_down(&self) {
        self.stop_local().await;
        self.shared.meter.save().await;
        if let Err(error) = self.shared.sent.save().await {
            tracing::warn!("the last requests cannot be saved: {error}");
        }
    }
}

fn unusable(error: Error) -> Dependency {
    match error {
        Error::Refused(why) => Dependency::new("model", Health::Refused, why)
            .fixed_by("Check the key in the config, or run `souveraine init` to give another."),
        Error::Rejected(why) => Dependency::new("model", Health::Absent, why).fixed_by(
            "`souveraine usage --last` shows the request, and `souveraine model` lists other models.",
        ),
        error => Dependency::new("model", Health::Absent, error.to_string())
            .fixed_by("Start its server, or run `souveraine init` to choose a model."),
    }
}

#[cfg(test)]
pub mod tests;
