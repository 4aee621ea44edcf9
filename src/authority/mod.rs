//! The one gate that every action passes, whoever asks and through whichever door.

mod consent;
mod fence;
mod grants;
mod policy;
mod trail;

use std::sync::Arc;

use consent::Consents;
pub use fence::{Fence, Place, is_guarded_name};
pub use grants::{Grants, Scope};
use serde_json::Value;
use tokio::sync::watch;
use trail::{Stage, Trail};

use crate::body::Body;
use crate::clock::Clock;
use crate::config::{Settings, Verdict};
use crate::nervous::Nerves;
use crate::protocol::{
    self, ActionOutcome, Answer, Caller, ConsentRequest, Effect, Error, Refusal, RefusalCode, new_id,
};

/// What is asked for, as the caller put it.
pub struct Request<'a> {
    pub caller: &'a Caller,
    pub method: &'a str,
    pub arguments: &'a Value,
}

/// What the gate must know of an action to decide on it.
#[derive(Debug, Clone)]
pub struct Terms {
    pub effect: Effect,
    /// Exactly what will happen, for the owner to read.
    pub summary: String,
    pub always: Always,
    pub runs_when_locked: bool,
    pub touches_secrets: bool,
    /// Another method that does the same, and whose rule therefore binds too.
    pub amounts_to: Option<&'static str>,
}

/// What the answer "always" would cover.
#[derive(Debug, Clone)]
pub enum Always {
    ThisMethod,
    Within(Scope),
    /// It needs consent each time, whatever the policy says.
    Never,
}

impl Terms {
    pub fn new(effect: Effect, summary: impl Into<String>) -> Self {
        Self {
            effect,
            summary: summary.into(),
            always: Always::ThisMethod,
            runs_when_locked: true,
            touches_secrets: false,
            amounts_to: None,
        }
    }
}

/// A request that its provider has found valid.
pub trait Action {
    fn terms(&self) -> Terms;

    /// Carries it out, and then looks whether the effect is there.
    fn attempt(self) -> impl Future<Output = ActionOutcome> + Send;
}

pub struct Gate {
    pub grants: Grants,
    consents: Consents,
    settings: watch::Receiver<Arc<Settings>>,
    body: Arc<Body>,
    trail: Trail,
    clock: Clock,
}

impl Gate {
    /// Blocks on the disk.
    pub fn new(
        settings: watch::Receiver<Arc<Settings>>,
        body: Arc<Body>,
        clock: Clock,
        nerves: Nerves,
    ) -> Self {
        let now = settings.borrow().clone();
        Self {
            grants: Grants::load(now.folder.state("grants.json")),
            consents: Consents::new(nerves),
            trail: Trail::new(now.folder.state("trail.jsonl"), clock.clone(), now.environment.mask().clone()),
            settings,
            body,
            clock,
        }
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.settings.borrow().clone()
    }

    /// Decides, attempts, and writes each stage to the trail. `action` is the validated request.
    pub async fn pass(&self, request: Request<'_>, action: Result<impl Action, Refusal>) -> ActionOutcome {
        let entry = self.trail.entry(request.caller);
        let mut stages = vec![Stage::request(&request)];
        let decision = async {
            let action = action?;
            let terms = action.terms();
            if self.needs_consent(&request, &terms).await? {
                entry.note(std::mem::take(&mut stages)).await;
                self.ask(&request, &terms).await?;
            }
            Ok::<_, Refusal>(action)
        };
        let action = match decision.await {
            Ok(action) => action,
            Err(refusal) => {
                entry.note(stages.into_iter().chain([Stage::refused(&refusal)])).await;
                return refusal.into();
            }
        };
        // What cannot be written down is not done.
        if let Err(error) = entry.write(stages.into_iter().chain([Stage::allowed(), Stage::Attempt])).await {
            return ActionOutcome::failed(format!(
                "not attempted, because the trail cannot be written: {error}"
            ));
        }
        let outcome = action.attempt().await;
        entry.note([Stage::result(&outcome)]).await;
        outcome
    }

    /// The requests that wait for the owner, the oldest first.
    pub fn pending(&self) -> Vec<ConsentRequest> {
        self.consents.pending()
    }

    pub async fn answer(&self, id: &str, answer: Answer) -> protocol::Result<()> {
        if self.body.is_locked().await {
            return Err(Error::NotPermitted("nobody answers at a locked screen".into()));
        }
        let (id, scope) = self.consents.find(id)?;
        if answer == Answer::Always {
            let scope = scope
                .ok_or_else(|| Error::InvalidArgument("this can only be allowed once at a time".into()))?;
            self.grants.add(scope, self.clock.now().timestamp()).await?;
        }
        self.consents.answer(&id, answer != Answer::No);
        Ok(())
    }

    async fn needs_consent(&self, request: &Request<'_>, terms: &Terms) -> Result<bool, Refusal> {
        let verdict = policy::verdict(&self.settings().config.policy, request, terms)?;
        if !terms.runs_when_locked && self.body.is_locked().await {
            return Err(RefusalCode::RefusedByState.because("the session is locked"));
        }
        Ok(verdict == Verdict::Ask && !scope(request, terms).is_some_and(|scope| self.grants.cover(&scope)))
    }

    async fn ask(&self, request: &Request<'_>, terms: &Terms) -> Result<(), Refusal> {
        let Caller::Agent(agent) = request.caller else { return Ok(()) };
        let (scope, settings) = (scope(request, terms), self.settings());
        let shown = ConsentRequest {
            id: new_id("consent"),
            time: self.clock.now().timestamp(),
            agent: agent.id.clone(),
            asker: agent.title.clone(),
            turn: agent.turn.clone(),
            method: request.method.to_owned(),
            action: settings.environment.mask().apply(&terms.summary),
            always: scope.as_ref().map(Scope::to_string),
        };
        match tokio::time::timeout(settings.config.consent.timeout.0, self.consents.ask(shown, scope)).await {
            Ok(true) => Ok(()),
            Ok(false) => {
                Err(RefusalCode::Declined
                    .because("the owner said no; do not try another way to the same end"))
            }
            Err(_) => Err(RefusalCode::Declined.because("the owner was asked, and did not answer")),
        }
    }
}

fn scope(request: &Request<'_>, terms: &Terms) -> Option<Scope> {
    match &terms.always {
        // A grant for a folder or a method must not open the secrets in it too.
        _ if terms.touches_secrets => None,
        Always::ThisMethod => Some(Scope::Method(request.method.to_owned())),
        Always::Within(scope) => Some(scope.clone()),
        Always::Never => None,
    }
}
