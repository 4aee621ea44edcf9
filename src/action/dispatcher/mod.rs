//! The dispatcher: the one way to act. It has a request validated, asks the gate, makes the attempt, and
//! writes each stage and the inverse to the trail.

mod calls;
mod jobs;
mod undo;
mod work;

use std::path::PathBuf;
use std::sync::Arc;

pub use calls::Until;
use futures_util::future::BoxFuture;
use serde_json::json;

use super::authority::{AccessRequest, ActionSpec, Always, Gate, Permission, Scope};
use super::calendar::{Calendars, EventChange};
use super::call::{Call, CallTargets};
use super::operation::{Action, Attempt, Operation};
use super::schedule::{NewJob, Schedules};
use super::trail::{Entry, Stage, Trail};
use super::undo::UndoTarget;
use crate::base::Base;
use crate::base::nervous::Event;
use crate::base::protocol::{
    Access, ActionId, ActionOutcome, AgentId, Caller, CallerRole, DelegatedCaller, Effect, Refusal,
};
use crate::store::memfs::MemFs;

/// Everything that a caller can ask for.
pub enum Request<'a> {
    /// Calls a surface's method or changes the atmosphere. With `until`, that is undone later.
    Call {
        call: &'a Call,
        until: Option<Until<'a>>,
    },
    AddJob {
        agent: &'a AgentId,
        job: NewJob,
    },
    /// Cancels a job, found by its name or by words of its text.
    CancelJob {
        agent: &'a AgentId,
        name: &'a str,
    },
    /// Runs a heartbeat or a rule now, apart from its schedule.
    TryJob {
        agent: &'a AgentId,
        name: &'a str,
        /// Whether the agent's own settings turn heartbeats off.
        are_heartbeats_off: bool,
    },
    /// Cancels a heartbeat that the subconscious set.
    CancelOwnHeartbeat {
        agent: &'a AgentId,
        name: &'a str,
    },
    ChangeEvent(EventChange),
    /// Undoes past actions. A memory change is undone only if it is in one of `memories`.
    Undo {
        target: UndoTarget,
        memories: &'a [MemFs],
    },
    /// Asks the owner whether a model's server may read private memory. A yes is remembered.
    SharePrivateMemory {
        server: &'a str,
    },
    /// An action that a higher layer has validated, such as a tool's.
    Validated(Action<'a>),
}

pub struct Dispatcher {
    base: Base,
    gate: Arc<Gate>,
    trail: Trail,
    targets: CallTargets,
    schedules: Arc<Schedules>,
    calendars: Arc<Calendars>,
    /// This lock is held while the owner undoes something.
    owner_undo_lock: tokio::sync::Mutex<()>,
}

impl Dispatcher {
    pub fn new(
        base: Base,
        gate: Arc<Gate>,
        trail: Trail,
        targets: CallTargets,
        schedules: Arc<Schedules>,
        calendars: Arc<Calendars>,
    ) -> Self {
        Self {
            base,
            gate,
            trail,
            targets,
            schedules,
            calendars,
            owner_undo_lock: tokio::sync::Mutex::default(),
        }
    }

    /// Returns the hidden files and folders that the owner's grants have opened to this role.
    pub fn opened_to(&self, role: &CallerRole) -> Vec<PathBuf> {
        self.gate.grants.opened_to(role.kind())
    }

    /// Whether the caller would not be asked about `scope`.
    pub fn is_granted(&self, caller: &DelegatedCaller, scope: &Scope) -> bool {
        self.gate.is_granted(caller, scope)
    }

    // The future is boxed, so that its many callers neither grow by its size nor have its type checked again.
    pub fn dispatch<'a>(&'a self, caller: &'a Caller, request: Request<'a>) -> BoxFuture<'a, ActionOutcome> {
        Box::pin(async move {
            let action = match request {
                // Each of these three may take several actions, so it calls `execute` itself.
                Request::Call { call, until: None } => return self.call(caller, call).await,
                Request::Call { call, until: Some(until) } => {
                    return self.call_until(caller, call, until).await;
                }
                Request::Undo { target, memories } => return self.undo(caller, target, memories).await,

                Request::AddJob { agent, job } => {
                    self.schedules.validate_add(caller, agent, job, &self.targets).await
                }
                Request::CancelJob { agent, name } => {
                    self.schedules.validate_cancel(caller, agent, name).await
                }
                Request::TryJob { agent, name, are_heartbeats_off } => {
                    self.schedules.validate_trial(caller, agent, name, are_heartbeats_off).await
                }
                Request::CancelOwnHeartbeat { agent, name } => {
                    self.schedules.validate_cancel_own(agent, name).await
                }
                Request::ChangeEvent(change) => Box::pin(self.calendars.validate_change(change)).await,
                Request::SharePrivateMemory { server } => share_private_memory(server),
                Request::Validated(action) => action,
            };
            self.execute(caller, action, None).await
        })
    }

    /// Takes one action through the gate and makes its attempt. `undoes` is the id of the action that it
    /// undoes.
    async fn execute(&self, caller: &Caller, action: Action<'_>, undoes: Option<&ActionId>) -> ActionOutcome {
        let Action { method, arguments, operation } = action;
        let is_read = operation.as_ref().is_ok_and(|operation| operation.spec.effect == Effect::Read);
        let mut entry = self.trail.entry(caller);
        entry.add(Stage::request(caller, &method, arguments, undoes));
        let request = AccessRequest { caller, method: &method, is_undo: undoes.is_some() };
        let outcome = match self.authorize(&request, operation, &mut entry).await {
            Ok(attempt) => run_attempt(attempt, &mut entry).await,
            Err(refusal) => {
                entry.flush_or_log().await;
                refusal.into()
            }
        };
        if !is_read {
            self.base.event_bus.publish(&Event::Trail { action: entry.action });
        }
        outcome
    }

    /// Asks the gate, and the owner if the gate says so, and adds the decision to `entry`.
    async fn authorize<'a>(
        &self,
        request: &AccessRequest<'_>,
        operation: Result<Operation<'a>, Refusal>,
        entry: &mut Entry<'_>,
    ) -> Result<BoxFuture<'a, Attempt>, Refusal> {
        let effect = operation.as_ref().ok().map(|operation| operation.spec.effect);
        let mut was_asked = false;
        let decision = async {
            let Operation { spec, attempt } = operation?;
            if let Permission::NeedsConsent(spec) = self.gate.decide(request, spec).await? {
                was_asked = true;
                // The owner may take long to answer, and the trail shows the request meanwhile.
                entry.flush_or_log().await;
                self.gate.ask(request, &spec).await?;
            }
            Ok(attempt)
        };
        let decision = decision.await;
        entry.add(Stage::decision(decision.as_ref().err(), was_asked, effect));
        decision
    }
}

async fn run_attempt(attempt: BoxFuture<'_, Attempt>, entry: &mut Entry<'_>) -> ActionOutcome {
    entry.add(Stage::Attempt);
    if let Err(error) = entry.flush().await {
        return ActionOutcome::failed(format!("not attempted, because the trail cannot be written: {error}"));
    }
    let Attempt { outcome, inverse } = attempt.await;
    let undoable = inverse.is_some().then(|| entry.action.clone());
    entry.add(Stage::result(&outcome, inverse));
    entry.flush_or_log().await;
    ActionOutcome { undoable, ..outcome }
}

/// Returns an action that changes nothing itself. It only asks the owner, whose consent creates a grant.
fn share_private_memory(server: &str) -> Action<'static> {
    let summary = format!(
        "Send private memory to the model's server, {server}.\n\
         A yes holds for that server until you revoke it. A no leaves private memory out."
    );
    let spec = ActionSpec {
        always: Always::Lasting(Scope::Server(server.to_owned())),
        ..ActionSpec::new(Effect::Disruptive, summary).needing(Access::MemoryRead)
    };
    Action::question("private_memory", json!({"server": server}), spec)
}
