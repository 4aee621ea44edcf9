//! Information flow rules for private memory and outside text. The gate checks every action against them.

use super::{ActionSpec, Always, Sink};
use crate::base::protocol::{Caller, CallerRole, Refusal, RefusalCode};
use crate::base::text;

/// Tightens an action spec according to what the caller has read. The action may then need consent each time.
pub fn check(caller: &Caller, mut spec: ActionSpec) -> Result<ActionSpec, Refusal> {
    let Caller::Delegated(delegate) = caller else { return Ok(spec) };
    let provenance = &delegate.provenance;
    let mut warnings = Vec::new();
    if let Some(sink) = spec.sink
        && provenance.is_private()
    {
        let danger = match sink {
            Sink::SharedMemory => "this file can be synced, and read by apps",
            Sink::Network => "this can send text to another program or machine",
            Sink::Background => "background work notes what it reads in files that can be synced",
        };
        warnings.push(format!("This conversation holds private memory, and {danger}."));
    }
    if spec.is_standing_order && provenance.is_outside() {
        let sources = text::list(provenance.sources());
        warnings.push(format!("This is a standing order, and comes after outside text: {sources}."));
    }
    for warning in warnings {
        // The user did not ask for a pass's own changes, so refuse them instead of asking for consent.
        if delegate.role == CallerRole::Background && spec.suits_background {
            return Err(
                RefusalCode::NotPermitted.because(format!("{warning} Make it an ordinary note instead"))
            );
        }
        spec.summary = format!("{}\n{warning}", spec.summary);
        spec.always = Always::Never;
    }
    Ok(spec)
}
