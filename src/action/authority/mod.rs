//! The gate: the permission check that every action passes, from any caller and through any API.

mod action;
mod consent;
pub mod copies;
mod flow;
mod grants;
mod path_policy;
mod policy;
mod rate;
mod secrets;
mod tokens;
mod trail;

use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;

pub use action::{Action, ActionSpec, Always, Attempt, FnAction, Inverse, Request, Secrecy, Sink, moved_on};
use consent::Consents;
pub use grants::{Grants, Scope};
pub use path_policy::{PathPolicy, Place, is_guarded_name};
use rate::Rates;
pub use secrets::has_secret_name;
pub use tokens::{Credential, Tokens};
use tokio::sync::watch;
pub use trail::PastAction;
use trail::{Entry, Stage, Trail};

use crate::base::clock::Clock;
use crate::base::config::{Settings, Verdict};
use crate::base::nervous::{Event, EventBus};
use crate::base::protocol::{
    self, Access, ActionOutcome, ActionRecord, Answer, Caller, ConsentRequest, Effect, Error, Refusal,
    RefusalCode, new_id,
};
use crate::base::sync::blocking;
use crate::device::body::Body;

pub struct Gate {
    pub grants: Grants,
    pub tokens: Tokens,
    consents: Consents,
    settings: watch::Receiver<Arc<Settings>>,
    body: Arc<Body>,
    trail: Trail,
    rates: Rates,
    event_bus: EventBus,
    clock: Clock,
}

impl Gate {
    /// Blocks on disk I/O.
    pub fn new(
        settings: watch::Receiver<Arc<Settings>>,
        body: Arc<Body>,
        clock: Clock,
        event_bus: EventBus,
    ) -> Self {
        let now = settings.borrow().clone();
        Self {
            grants: Grants::load(now.folder.state("grants.json")),
            tokens: Tokens::load(now.folder.state("app-tokens.json")),
            consents: Consents::new(event_bus.clone()),
            rates: Rates::default(),
            event_bus,
            trail: Trail::new(now.folder.state("trail.jsonl"), clock.clone(), now.environment.mask().clone()),
            settings,
            body,
            clock,
        }
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.settings.borrow().clone()
    }

    /// Decides on an action, attempts it, and writes each stage to the trail.
    /// `action` is the validation's result.
    pub async fn pass(&self, request: Request<'_>, action: Result<impl Action, Refusal>) -> ActionOutcome {
        let entry = self.trail.entry(request.caller);
        let effect = action.as_ref().ok().map(|action| action.spec().effect);
        let outcome = self.see_through(&entry, &request, action, effect).await;
        if effect != Some(Effect::Read) {
            self.event_bus.publish(&Event::Trail { action: entry.action });
        }
        outcome
    }

    /// Returns the latest actions, oldest first. `turn` limits them to the turn whose id has that suffix.
    pub async fn trail(
        self: &Arc<Self>,
        limit: usize,
        turn: Option<String>,
    ) -> protocol::Result<Vec<ActionRecord>> {
        let gate = self.clone();
        let mut records = Vec::new();
        blocking(move || {
            gate.walk_trail(|PastAction { record, .. }| {
                if records.len() >= limit {
                    return ControlFlow::Break(());
                }
                if turn
                    .as_ref()
                    .is_none_or(|wanted| record.turn.as_ref().is_some_and(|it| it.ends_with(wanted)))
                {
                    records.push(record);
                }
                ControlFlow::Continue(())
            })?;
            records.reverse();
            Ok(records)
        })
        .await
    }

    /// Calls `visit` for each action, newest first. Blocks on disk I/O.
    pub fn walk_trail(&self, visit: impl FnMut(PastAction) -> ControlFlow<()>) -> io::Result<()> {
        self.trail.walk(visit)
    }

    /// Runs `work` with the trail locked, so that it can replace the file. Actions wait meanwhile.
    pub fn with_trail_closed<T>(&self, work: impl FnOnce() -> T) -> T {
        self.trail.while_closed(work)
    }

    /// Returns the consent requests that wait for the owner, oldest first.
    pub fn pending(&self) -> Vec<ConsentRequest> {
        self.consents.pending()
    }

    /// Returns the pending requests that no client has shown to the owner.
    pub fn unshown(&self) -> Vec<ConsentRequest> {
        self.consents.unshown()
    }

    pub fn mark_shown(&self, id: &str) {
        self.consents.mark_shown(id);
    }

    /// Withdraws the consent requests of a stopped turn, and returns whether it had any.
    pub fn withdraw_requests(&self, turn: &str) -> bool {
        self.consents.withdraw(turn)
    }

    /// Answers a consent request.
    /// `is_here` means that the answer was given on this device, which must be unlocked.
    pub async fn answer(&self, id: &str, answer: Answer, is_here: bool) -> protocol::Result<()> {
        if is_here && self.body.is_locked().await {
            return Err(Error::NotPermitted("nobody answers at a locked screen".into()));
        }
        let (ConsentRequest { id, lasting, .. }, grant) = self.consents.find(id)?;
        if answer == Answer::Always || (lasting && answer == Answer::Once) {
            let (kind, scope) = grant
                .ok_or_else(|| Error::InvalidArgument("this can only be allowed once at a time".into()))?;
            self.grants.add(kind, scope, self.clock.now().timestamp()).await?;
        }
        self.consents.answer(&id, answer != Answer::No);
        Ok(())
    }

    async fn see_through(
        &self,
        entry: &Entry<'_>,
        request: &Request<'_>,
        action: Result<impl Action, Refusal>,
        effect: Option<Effect>,
    ) -> ActionOutcome {
        let mut stages = vec![Stage::request(request)];
        let mut was_asked = false;
        let decision = async {
            let action = action?;
            let spec = flow::check(request.caller, action.spec())?;
            if self.needs_consent(request, &spec).await? {
                was_asked = true;
                entry.note(std::mem::take(&mut stages)).await;
                self.ask(request, &spec).await?;
                self.check_lock(&spec).await?;
            }
            Ok::<_, Refusal>(action)
        };
        let decision = decision.await;
        stages.push(Stage::decision(decision.as_ref().err(), was_asked, effect));
        let action = match decision {
            Ok(action) => action,
            Err(refusal) => {
                entry.note(stages).await;
                return refusal.into();
            }
        };
        // An action that cannot be logged is not attempted.
        if let Err(error) = entry.write(stages.into_iter().chain([Stage::Attempt])).await {
            return ActionOutcome::failed(format!(
                "not attempted, because the trail cannot be written: {error}"
            ));
        }
        let Attempt { outcome, inverse } = action.attempt().await;
        let undoable = inverse.is_some().then(|| entry.action.clone());
        entry.note([Stage::result(&outcome, inverse)]).await;
        ActionOutcome { undoable, ..outcome }
    }

    async fn needs_consent(&self, request: &Request<'_>, spec: &ActionSpec) -> Result<bool, Refusal> {
        let config = &self.settings().config;
        let verdict = policy::verdict(&config.policy, request, spec)?;
        self.check_lock(spec).await?;
        // Undos are not rate-limited, since there can only be as many as there were actions.
        if spec.needs == Access::Surfaces && request.undoes.is_none() {
            self.rates.admit(
                request,
                config.surfaces.calls_per_minute.get() as usize,
                self.clock.now().timestamp(),
            )?;
        }
        Ok(verdict == Verdict::Ask
            && !grant(request, spec).is_some_and(|(kind, scope)| self.grants.cover(kind, &scope)))
    }

    async fn check_lock(&self, spec: &ActionSpec) -> Result<(), Refusal> {
        if !spec.runs_when_locked && self.body.is_locked().await {
            return Err(RefusalCode::RefusedByState.because("the session is locked"));
        }
        Ok(())
    }

    async fn ask(&self, request: &Request<'_>, spec: &ActionSpec) -> Result<(), Refusal> {
        let Caller::Delegated(agent) = request.caller else { return Ok(()) };
        let grant = grant(request, spec);
        let settings = self.settings();
        let shown = ConsentRequest {
            id: new_id("consent"),
            time: self.clock.now().timestamp(),
            agent: agent.id.clone(),
            asker: agent.title.clone(),
            turn: agent.turn.clone(),
            method: request.method.to_owned(),
            action: settings.environment.mask().apply(&spec.summary),
            always: grant.as_ref().map(|(_, scope)| format!("{scope} (for {})", agent.role.title())),
            lasting: matches!(spec.always, Always::Lasting(_)),
        };
        match tokio::time::timeout(settings.config.consent.timeout.0, self.consents.ask(shown, grant)).await {
            Ok(Some(true)) => Ok(()),
            Ok(None) => Err(RefusalCode::Declined.because("the turn was stopped before the owner answered")),
            Ok(Some(false)) => Err(RefusalCode::Declined.because(
                "the owner said no; do not try another way to the same end, unless they ask for one",
            )),
            Err(_) => Err(RefusalCode::Declined.because("the owner was asked, and did not answer")),
        }
    }
}

/// Returns the caller kind and the scope that an "always" answer would grant.
fn grant(request: &Request<'_>, spec: &ActionSpec) -> Option<(&'static str, Scope)> {
    let Caller::Delegated(delegate) = request.caller else { return None };
    let scope = match &spec.always {
        // A grant for a folder or a method must not also open the secrets in it, and a grant given to another
        // app must not widen this app's scopes.
        _ if spec.secrecy == Secrecy::Secret || !delegate.role.covers(spec.needs) => return None,
        Always::ThisMethod => Scope::Method(request.method.to_owned()),
        Always::Within(scope) | Always::Lasting(scope) => scope.clone(),
        Always::Never => return None,
    };
    Some((delegate.role.kind(), scope))
}
