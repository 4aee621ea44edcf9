//! Where private and outside content may flow. Every action is checked here, on its way through the gate.

use std::future::ready;

use serde_json::json;

use super::{Always, Attempt, Deed, Gate, Outlet, Request, Scope, Terms};
use crate::base::config::Verdict;
use crate::base::protocol::{Access, ActionOutcome, Caller, Effect, Mandate, Refusal, RefusalCode};
use crate::base::text;

/// The terms of an action, given what its caller had read. They may now need consent each time.
pub fn check(caller: &Caller, mut terms: Terms) -> Result<Terms, Refusal> {
    let Caller::Deputy(deputy) = caller else { return Ok(terms) };
    let read = &deputy.provenance;
    let disclosure = terms.outlet.filter(|_| read.is_private()).map(|outlet| {
        let danger = match outlet {
            Outlet::SharedMemory => "this file can be synced, and read by apps",
            Outlet::Network => "this can send words to another program or machine",
            Outlet::Background => "background work notes what it reads in files that can be synced",
        };
        format!("This conversation holds private memory, and {danger}.")
    });
    let order = (terms.is_standing_order && read.is_outside()).then(|| {
        format!("This is a standing order, and comes after outside text: {}", text::list(read.sources()))
    });
    for warning in disclosure.into_iter().chain(order) {
        // Nobody asked for a pass's own ideas, so nobody is interrupted over them.
        if deputy.mandate == Mandate::Background && terms.suits_background {
            return Err(
                RefusalCode::NotPermitted.because(format!("{warning}. Make it an ordinary note instead"))
            );
        }
        terms.summary = format!("{}\n{warning}", terms.summary);
        terms.always = Always::Never;
    }
    Ok(terms)
}

impl Gate {
    /// Whether a model's server may read private memory, if the config or a grant has settled that.
    pub fn server_verdict(&self, server: &str, configured: Verdict) -> Verdict {
        let is_granted = || self.grants.cover(Mandate::Agent.kind(), &Scope::Server(server.to_owned()));
        if configured == Verdict::Ask && is_granted() { Verdict::Allow } else { configured }
    }

    /// Asks the owner whether a model's server may read private memory. A yes is remembered.
    pub async fn ask_for_server(&self, caller: &Caller, server: &str) -> bool {
        let summary = format!(
            "Send private memory to the model's server, {server}.\n\
             A yes holds for that server until you revoke it. A no leaves private memory out."
        );
        let terms = Terms {
            always: Always::Lasting(Scope::Server(server.to_owned())),
            ..Terms::new(Effect::Disruptive, summary).needing(Access::MemoryRead)
        };
        let deed = Deed(terms, ready(Attempt::from(ActionOutcome::done(None))));
        self.pass(Request::new(caller, "private_memory", &json!({"server": server})), Ok(deed))
            .await
            .went_ahead()
    }
}
