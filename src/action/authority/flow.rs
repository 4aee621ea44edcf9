//! Information flow rules for private memory and outside text. The gate checks every action against them.

use std::future::ready;

use serde_json::json;

use super::{ActionSpec, Always, Attempt, FnAction, Gate, Request, Scope, Sink};
use crate::base::config::Verdict;
use crate::base::protocol::{Access, ActionOutcome, Caller, CallerRole, Effect, Refusal, RefusalCode};
use crate::base::text;

/// Tightens an action spec according to what the caller has read. The action may then need consent each time.
pub fn check(caller: &Caller, mut spec: ActionSpec) -> Result<ActionSpec, Refusal> {
    let Caller::Delegated(delegate) = caller else { return Ok(spec) };
    let read = &delegate.provenance;
    let disclosure = spec.sink.filter(|_| read.is_private()).map(|sink| {
        let danger = match sink {
            Sink::SharedMemory => "this file can be synced, and read by apps",
            Sink::Network => "this can send words to another program or machine",
            Sink::Background => "background work notes what it reads in files that can be synced",
        };
        format!("This conversation holds private memory, and {danger}.")
    });
    let order = (spec.is_standing_order && read.is_outside()).then(|| {
        format!("This is a standing order, and comes after outside text: {}", text::list(read.sources()))
    });
    for warning in disclosure.into_iter().chain(order) {
        // The user did not ask for a pass's own changes, so refuse them instead of asking for consent.
        if delegate.role == CallerRole::Background && spec.suits_background {
            return Err(
                RefusalCode::NotPermitted.because(format!("{warning}. Make it an ordinary note instead"))
            );
        }
        spec.summary = format!("{}\n{warning}", spec.summary);
        spec.always = Always::Never;
    }
    Ok(spec)
}

impl Gate {
    /// Returns the verdict on a model server reading private memory. A grant turns `Ask` into `Allow`.
    pub fn server_verdict(&self, server: &str, configured: Verdict) -> Verdict {
        let is_granted = || self.grants.cover(CallerRole::Agent.kind(), &Scope::Server(server.to_owned()));
        if configured == Verdict::Ask && is_granted() { Verdict::Allow } else { configured }
    }

    /// Asks the owner whether a model's server may read private memory. A yes is remembered.
    pub async fn ask_for_server(&self, caller: &Caller, server: &str) -> bool {
        let summary = format!(
            "Send private memory to the model's server, {server}.\n\
             A yes holds for that server until you revoke it. A no leaves private memory out."
        );
        let spec = ActionSpec {
            always: Always::Lasting(Scope::Server(server.to_owned())),
            ..ActionSpec::new(Effect::Disruptive, summary).needing(Access::MemoryRead)
        };
        let operation = FnAction(spec, ready(Attempt::from(ActionOutcome::done(None))));
        self.pass(Request::new(caller, "private_memory", &json!({"server": server})), Ok(operation))
            .await
            .went_ahead()
    }
}
