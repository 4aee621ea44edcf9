//! Matches the results that an app brings for its own tools with the calls that were handed to it.

use crate::base::protocol::{CallResult, Entry, Kind};

/// The result of a call that the app has run.
pub struct AppResult {
    /// The id from `app_call_id`.
    pub call_id: String,
    pub output: String,
}

/// Returns the id by which an app knows the call in `entry`. A model's own ids can repeat, so they cannot tell
/// which conversation a result belongs to.
pub fn app_call_id(entry: &Entry) -> String {
    format!("call_{}", entry.id.split_once('-').map_or("", |(_, uuid)| uuid).replace('-', ""))
}

/// Returns the results that `entries` still lack, or `None` unless they answer calls of the last reply there.
pub(super) fn unrecorded(results: &[AppResult], entries: &[Entry]) -> Option<Vec<CallResult>> {
    let last_step = entries.rsplit(|entry| matches!(entry.kind, Kind::Step(_))).next()?;
    let mut unrecorded = Vec::new();
    for AppResult { call_id, output } in results {
        let call = last_step.iter().find_map(|entry| match &entry.kind {
            Kind::ToolCall(call) if app_call_id(entry) == *call_id => Some(call),
            _ => None,
        })?;
        // An app sends its results again if the turn that they began has failed.
        let is_recorded =
            |entry: &Entry| matches!(&entry.kind, Kind::ToolResult(it) if it.call_id == call.call_id);
        if !last_step.iter().any(is_recorded) {
            let outside = Some(format!("the app's tool {}", call.name));
            unrecorded.push(CallResult { outside, acted: true, ..call.answer(Ok(output.clone())) });
        }
    }
    Some(unrecorded)
}
