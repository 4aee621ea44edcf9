//! Summarises what a turn did and said, from its entries.

use crate::base::protocol::{Call, Entry, Kind, Provenance, TurnId, TurnOutcome};

/// The result of a turn or a pass run.
pub struct RunSummary {
    pub outcome: TurnOutcome,
    pub detail: String,
    pub turn: Option<TurnId>,
    /// The provenance of all that the model read.
    pub provenance: Provenance,
    /// Whether the model produced any output.
    pub was_answered: bool,
    /// Whether the server rejected the request itself, as a content filter does.
    pub was_rejected: bool,
    /// The calls that changed something.
    pub effective_calls: Vec<Call>,
    /// The text of the last reply, if that reply was complete.
    pub last_reply: Option<String>,
}

impl RunSummary {
    /// Returns the summary of a run that made no model request.
    pub fn empty(outcome: TurnOutcome) -> Self {
        Self {
            outcome,
            detail: String::new(),
            turn: None,
            provenance: Provenance::default(),
            was_answered: false,
            was_rejected: false,
            effective_calls: Vec::new(),
            last_reply: None,
        }
    }

    pub fn failed(detail: String) -> Self {
        Self { detail, ..Self::empty(TurnOutcome::Failed) }
    }

    pub(super) fn of(outcome: TurnOutcome, detail: String, entries: &[Entry]) -> Self {
        let mut summary =
            Self { detail, turn: entries.last().map(|entry| entry.turn.clone()), ..Self::empty(outcome) };
        let mut calls: Vec<&Call> = Vec::new();
        for entry in entries {
            summary.provenance.join(&entry.provenance);
            match &entry.kind {
                Kind::Step(_) => {
                    summary.was_answered = true;
                    summary.last_reply = None;
                    calls.clear();
                }
                Kind::Assistant { text, partial: false, .. } => {
                    summary.last_reply = Some(text.trim().to_owned());
                }
                Kind::ToolCall(call) => calls.push(call),
                Kind::ToolResult(result) if result.acted => {
                    let call = calls.iter().copied().find(|call| call.call_id == result.call_id);
                    summary.effective_calls.extend(call.cloned());
                }
                _ => {}
            }
        }
        summary
    }
}
