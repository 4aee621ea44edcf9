//! One model: sends it a request in the form that its server accepts, and counts what that costs.

use std::collections::BTreeMap;
use std::sync::Arc;

use reqwest::Response;
use serde_json::json;
use tokio::time::{Instant, timeout_at};

use super::constrained;
use super::dialect::{self, Target};
use super::discovery::{Catalogue, ModelInfo, Sampling, Server};
use super::endpoint::{Endpoint, Exchange, timeout_error};
use super::error::{Error, ErrorResponse};
use super::local::Lease;
use super::meter::{self, Meter};
use super::quirks::{self, Quirks};
use super::reply::{Delta, Ending, Reply};
use super::request::Request;
use super::sent::SentRequests;
use super::stream::Stream;
use crate::base::config::{Prices, ToolCalls};
use crate::base::persisted::Persisted;
use crate::base::protocol::{Dialect, Object};

/// The limit on the forms in which one request is tried. Each refusal teaches one thing.
const MAX_FORMS: usize = 8;

/// What the requests to all models leave behind.
pub struct Shared {
    /// By server and model.
    pub quirks: Persisted<BTreeMap<String, Quirks>>,
    pub meter: Arc<Meter>,
    pub sent: SentRequests,
}

/// A resolved model that is ready for requests.
pub struct Model {
    pub endpoint: Arc<Endpoint>,
    /// The model's name on its server.
    pub id: String,
    /// The name that the user knows it by, with its provider's prefix.
    pub name: String,
    pub(super) info: ModelInfo,
    pub(super) prices: Option<Prices>,
    pub(super) catalogue: Arc<Catalogue>,
    pub(super) shared: Arc<Shared>,
    /// Keeps the local server running.
    pub(super) lease: Option<Lease>,
}

impl Model {
    /// Returns the context window in tokens: the one `chosen` for the agent, or else the one that the config or
    /// the server states.
    pub fn window(&self, chosen: Option<u32>) -> Option<u32> {
        let chosen = chosen.or(self.endpoint.provider.context_window.map(u32::from));
        match self.info.server {
            // Other servers refuse a prompt that is too long, but Ollama would drop its start.
            Server::Ollama(_) => chosen.into_iter().chain(self.info.window).min(),
            _ => chosen.or(self.info.window),
        }
    }

    /// Whether requests should have `actions` in place of `tools`.
    pub fn needs_constraints(&self) -> bool {
        match self.endpoint.provider.tool_calls {
            ToolCalls::Auto => {
                self.info.is_weak_at_calls
                    && self.endpoint.known_dialect().is_none_or(|it| it == Dialect::Chat)
            }
            ToolCalls::Native => false,
            ToolCalls::Constrained => true,
        }
    }

    /// Whether the server says that this model takes no pictures.
    pub fn is_blind(&self) -> bool {
        self.info.is_blind
    }

    /// Whether requests cost no money.
    pub fn is_free(&self) -> bool {
        self.lease.is_some() || is_free(&self.id, self.info, self.prices)
    }

    /// Sends the request once. `reply` is filled as the stream arrives, so it keeps what came before a
    /// failure.
    pub async fn ask(
        &self,
        request: &Request,
        reply: &mut Reply,
        on: impl FnMut(Delta),
    ) -> Result<Ending, Error> {
        let rewritten = (!request.actions.is_empty()).then(|| {
            reply.expect_one_of(request.actions.clone());
            constrained::rewrite(request)
        });
        let request = rewritten.as_ref().unwrap_or(request);
        let mut charge = Charge { model: self, request, reply, has_failed: false };
        let result = Box::pin(self.exchange(request, charge.reply, on)).await;
        charge.has_failed = result.is_err();
        match (&result, &self.lease) {
            (Err(Error::Overflow { window: Some(window), .. }), _) => {
                self.catalogue.set_window(&self.id, *window);
            }
            (Err(Error::Transient { .. }), Some(lease)) => {
                return lease.exit_error().await.map_or(result, Err);
            }
            _ => {}
        }
        result
    }

    async fn exchange(
        &self,
        request: &Request,
        reply: &mut Reply,
        on: impl FnMut(Delta),
    ) -> Result<Ending, Error> {
        let wait = self.endpoint.provider.first_token_timeout.0;
        let deadline = Instant::now() + wait;
        let accepted = timeout_at(deadline, self.negotiate(request)).await;
        let (dialect, response) = accepted.unwrap_or_else(|_| Err(timeout_error(wait)))?;
        reply.begin(dialect);
        let buffers_calls = request.allows_calls()
            && (dialect != Dialect::Chat || self.info.is_self_hosted() || self.endpoint.url.is_loopback());
        Stream { endpoint: &self.endpoint, reply, on, buffers_calls, deadline }.read(response).await
    }

    /// Sends the request until the server accepts its form, and remembers the form that worked.
    async fn negotiate(&self, request: &Request) -> Result<(Dialect, Response), Error> {
        let known = self.quirks().await;
        let mut quirks = known.clone();
        let mut missing_routes = Vec::new();
        let mut reported = None;
        for _ in 0..MAX_FORMS {
            let dialect = self.dialect(&quirks);
            let refusal = match self.send(request, dialect, &quirks).await? {
                Ok(response) => {
                    if quirks != known && !request.origin.is_incognito {
                        self.remember(Some(quirks)).await;
                    }
                    return Ok((dialect, response));
                }
                Err(refusal) => refusal,
            };
            if quirks::lacks_route(&refusal) {
                missing_routes.push(dialect);
            }
            let adapted = self.adapt(&quirks, &refusal, request, &missing_routes);
            // The user needs to hear the real refusal, and not that a route which we guessed is missing.
            if reported.is_none() || !quirks::lacks_route(&refusal) {
                reported = Some(refusal);
            }
            match adapted {
                Some(adapted) => quirks = adapted,
                None => break,
            }
        }
        Err(reported.map_or_else(|| Error::Rejected("The request was not sent".into()), Error::from))
    }

    /// Returns the quirks with which the request would be sent differently, if the refusal teaches any.
    fn adapt(
        &self,
        quirks: &Quirks,
        refusal: &ErrorResponse,
        request: &Request,
        missing_routes: &[Dialect],
    ) -> Option<Quirks> {
        // A gateway's passing failure can quote any route and field, and teaches nothing.
        let is_about_form = matches!(Error::from(refusal.clone()), Error::Rejected(_))
            || refusal.status == Some(401)
            || quirks::lacks_route(refusal);
        let mut adapted = is_about_form.then(|| quirks.clone())?;
        adapted.learn(refusal, request);
        let dialect = self.dialect(quirks);
        let is_untried = |other: &Dialect| *other != dialect && !missing_routes.contains(other);
        if self.endpoint.provider.dialect.is_none()
            && let Some(other) = quirks::dialects_after(refusal).into_iter().find(is_untried)
        {
            adapted.dialect = Some(other);
            return Some(adapted);
        }
        let encode = |quirks| dialect::encode(request, &self.target(dialect, quirks));
        (adapted != *quirks && encode(&adapted) != encode(quirks)).then_some(adapted)
    }

    async fn send(&self, request: &Request, dialect: Dialect, quirks: &Quirks) -> Exchange<Response> {
        let route = dialect::route(dialect);
        let headers =
            self.endpoint.headers(dialect).await.inspect_err(|_| self.endpoint.allow_new_lookup())?;
        let body = dialect::encode(request, &self.target(dialect, quirks)).to_string();
        let shown_url = match &self.lease {
            Some(_) => self.endpoint.to_string(),
            None => self.endpoint.url.shown_with(route),
        };
        self.shared.sent.keep(request, shown_url, &headers, &body);
        self.endpoint.open(self.endpoint.url.join(route), headers, body).await
    }

    fn dialect(&self, quirks: &Quirks) -> Dialect {
        let by_listing = (self.info.server == Server::Anthropic).then_some(Dialect::Messages);
        let chosen = self.endpoint.provider.dialect.or(quirks.dialect);
        chosen.or(self.endpoint.known_dialect()).or(by_listing).unwrap_or_default()
    }

    fn target<'a>(&'a self, dialect: Dialect, quirks: &'a Quirks) -> Target<'a> {
        let mut server_fields = Object::new();
        match self.info.server {
            Server::Llama if dialect == Dialect::Chat => {
                server_fields.insert("return_progress".into(), true.into());
            }
            Server::Ollama(Sampling { temperature, top_p }) => {
                server_fields
                    .extend([("temperature".into(), json!(temperature)), ("top_p".into(), json!(top_p))]);
            }
            _ => {}
        }
        Target {
            dialect,
            model: &self.id,
            provider: &self.endpoint.provider,
            quirks,
            max_output_tokens: self.info.max_output_tokens,
            server_fields,
        }
    }

    async fn quirks(&self) -> Quirks {
        let learned = self.shared.quirks.read(|all| all.get(&self.quirks_key()).cloned()).await;
        learned.unwrap_or_default().with(self.endpoint.preset.map_or(&[], |preset| preset.quirks))
    }

    /// Saves what was learned of this model, or with `None` forgets it.
    pub(super) async fn remember(&self, quirks: Option<Quirks>) {
        let change = |all: &mut BTreeMap<String, Quirks>| match quirks {
            Some(quirks) => all.insert(self.quirks_key(), quirks),
            None => all.remove(&self.quirks_key()),
        };
        self.shared.quirks.change(change).await;
    }

    fn quirks_key(&self) -> String {
        format!("{} {}", self.endpoint, self.id)
    }
}

pub fn is_free(id: &str, info: ModelInfo, prices: Option<Prices>) -> bool {
    match prices {
        Some(prices) => prices.input.0 == 0.0 && prices.output.0 == 0.0,
        // Ollama passes a model with such a name on to its paid service.
        None => info.is_self_hosted() && !id.ends_with("cloud"),
    }
}

/// Counts a request when it is dropped, since one that is stopped halfway costs money too.
struct Charge<'a> {
    model: &'a Model,
    request: &'a Request,
    reply: &'a mut Reply,
    has_failed: bool,
}

impl Drop for Charge<'_> {
    fn drop(&mut self) {
        let Self { model, request, reply, has_failed } = self;
        if *has_failed && reply.usage.is_none() && reply.size() == 0 {
            return;
        }
        let mut total = meter::measure(request, reply, model.prices);
        if model.is_free() {
            total.cost.get_or_insert(0.0);
        }
        model.shared.meter.add(&model.name, &request.origin, total);
    }
}
