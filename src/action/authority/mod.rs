//! The gate: the permission check that every action passes, from any caller and through any API.

mod allowance;
mod consent;
mod flow;
mod grants;
mod guarded;
mod path_policy;
mod policy;
mod rate;
mod secrets;
mod spec;
mod tokens;

use std::sync::Arc;

use consent::Consents;
pub use grants::{Grants, Scope};
pub use guarded::{GuardedPaths, is_hidden_name};
pub use path_policy::{DEFAULT_WORKSPACE, PathPolicy, Place};
use rate::Rates;
pub use secrets::{REGISTRY_SETTINGS, has_secret_name, holds_no_login, read_settings};
pub(super) use spec::AccessRequest;
pub use spec::{ActionSpec, Always, Secrecy, Sink};
pub use tokens::{Credential, Tokens};

use crate::base::Base;
use crate::base::config::{Settings, Verdict};
use crate::base::protocol::{
    self, Access, Answer, Caller, CallerRole, ConsentRequest, DelegatedCaller, Error, Refusal, RefusalCode,
    TurnId, new_id,
};
use crate::device::body::Body;

pub struct Gate {
    pub grants: Grants,
    pub tokens: Tokens,
    consents: Consents,
    rates: Rates,
    body: Arc<Body>,
    base: Base,
}

/// The gate's answer to a request that it does not refuse.
pub(super) enum Permission {
    Granted,
    /// The owner must agree to this spec, whose summary includes the gate's warnings.
    NeedsConsent(ActionSpec),
}

impl Gate {
    /// Blocks on disk I/O.
    pub fn load(base: Base, body: Arc<Body>) -> Self {
        Self {
            grants: Grants::load(base.folder.state("grants.json")),
            tokens: Tokens::load(base.folder.state("app-tokens.json")),
            consents: Consents::new(base.event_bus.clone()),
            rates: Rates::default(),
            body,
            base,
        }
    }

    /// Checks a request against the flow rules, the policy, the screen lock, the rate limit and the grants.
    pub(super) async fn decide(
        &self,
        request: &AccessRequest<'_>,
        spec: ActionSpec,
    ) -> Result<Permission, Refusal> {
        let spec = flow::check(request.caller, spec)?;
        let settings = self.base.settings();
        check_config(&settings, request, &spec)?;
        let config = &settings.config;
        let verdict = policy::verdict(&config.policy, request, &spec)?;
        self.check_lock(&spec).await?;
        // Undos are not rate-limited, since there can only be as many as there were actions.
        if spec.needs == Access::Surfaces && !request.is_undo {
            let per_minute = config.surfaces.calls_per_minute.get() as usize;
            self.rates.check(request, per_minute, self.base.clock.now().timestamp())?;
        }
        let is_granted =
            || grant(request, &spec).is_some_and(|(kind, scope)| self.grants.cover(kind, &scope));
        let is_allowed = matches!(request.caller, Caller::Delegated(it) if allowance::covers(&it.allowance, request.method, &spec));
        if verdict == Verdict::Ask && !is_allowed && !is_granted() {
            return Ok(Permission::NeedsConsent(spec));
        }
        Ok(Permission::Granted)
    }

    /// Whether an earlier "always", or the caller's allowance, covers `scope`.
    pub(super) fn is_granted(&self, caller: &DelegatedCaller, scope: &Scope) -> bool {
        self.grants.cover(caller.role.kind(), scope) || allowance::covers_scope(&caller.allowance, scope)
    }

    /// Whether the policy lets an agent read with this method, without a question.
    pub fn allows_read(&self, method: &str) -> bool {
        policy::allows_read(&self.base.settings().config.policy, method)
    }

    /// Returns the verdict on a model's server reading private memory. A grant turns `Ask` into `Allow`.
    pub fn server_verdict(&self, server: &str, configured: Verdict) -> Verdict {
        let is_granted = || self.grants.cover(CallerRole::Agent.kind(), &Scope::Server(server.to_owned()));
        if configured == Verdict::Ask && is_granted() { Verdict::Allow } else { configured }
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
    pub fn withdraw_requests(&self, turn: &TurnId) -> bool {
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
                .ok_or_else(|| Error::InvalidArgument("this can only be allowed once, not always".into()))?;
            self.grants.add(kind, scope, self.base.clock.now().timestamp()).await?;
        }
        self.consents.answer(&id, answer != Answer::No);
        Ok(())
    }

    async fn check_lock(&self, spec: &ActionSpec) -> Result<(), Refusal> {
        if !spec.runs_when_locked && self.body.is_locked().await {
            return Err(RefusalCode::RefusedByState.because("the session is locked"));
        }
        Ok(())
    }

    /// Asks the owner, and waits for the answer.
    pub(super) async fn ask(&self, request: &AccessRequest<'_>, spec: &ActionSpec) -> Result<(), Refusal> {
        let Caller::Delegated(agent) = request.caller else { return Ok(()) };
        let grant = grant(request, spec);
        let settings = self.base.settings();
        let shown = ConsentRequest {
            id: new_id("consent"),
            time: self.base.clock.now().timestamp(),
            agent: agent.id.clone().into(),
            asker: agent.title.clone(),
            turn: agent.turn.clone().unwrap_or_default(),
            method: request.method.to_owned(),
            action: self.base.mask.apply(&spec.summary),
            always: grant.as_ref().map(|(_, scope)| format!("{scope} (for {})", agent.role.title())),
            lasting: matches!(spec.always, Always::Lasting(_)),
        };
        match tokio::time::timeout(settings.config.consent.timeout.0, self.consents.ask(shown, grant)).await {
            // The screen may have been locked while the request waited.
            Ok(Some(true)) => self.check_lock(spec).await,
            Ok(None) => Err(RefusalCode::Declined.because("the turn was stopped before the owner answered")),
            Ok(Some(false)) => Err(RefusalCode::Declined.because("the owner said no")),
            Err(_) => Err(RefusalCode::Declined.because("the owner was asked, and did not answer")),
        }
    }
}

/// Refuses all but the owner while the config has an error in a table that would limit the action.
fn check_config(settings: &Settings, request: &AccessRequest<'_>, spec: &ActionSpec) -> Result<(), Refusal> {
    let tables = [
        ("policy", true),
        ("surfaces", spec.needs == Access::Surfaces),
        ("subagent", matches!(request.method, "subagent" | "agent")),
    ];
    let mut limits = tables.iter().filter(|(_, applies)| *applies && *request.caller != Caller::Owner);
    let checked = limits.try_for_each(|(table, _)| settings.require(&[table]));
    checked.map_err(|error| RefusalCode::Unavailable.because(error.to_string()))
}

/// Returns the caller kind and the scope that an "always" answer would grant.
fn grant(request: &AccessRequest<'_>, spec: &ActionSpec) -> Option<(&'static str, Scope)> {
    let Caller::Delegated(delegate) = request.caller else { return None };
    // A grant for a folder or a method must not also open the secrets in it, and a grant given to another
    // app must not widen this app's scopes.
    if spec.secrecy == Secrecy::Secret || !delegate.role.covers(spec.needs) {
        return None;
    }
    let scope = match &spec.always {
        Always::ThisMethod => Scope::Method(request.method.to_owned()),
        Always::Within(scope) | Always::Lasting(scope) => scope.clone(),
        Always::Never => return None,
    };
    Some((delegate.role.kind(), scope))
}
