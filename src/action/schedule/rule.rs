//! The calls of a rule: how its file lists them, and how the owner is shown them.

use serde_json::Value;

use crate::action::call::{Call, CallTargets};
use crate::base::protocol::{Refusal, RefusalCode};
use crate::base::text;

const MAX_CALLS: usize = 10;

/// Parses a rule's calls. Each line is a method followed by its arguments as JSON.
pub fn parse_calls(text: &str) -> Result<Vec<Call>, String> {
    let lines = text.lines().map(|line| line.trim().trim_start_matches("- ").trim());
    let call = |line: &str| {
        let (method, json) = line.split_at(line.find([' ', '\t', '{']).unwrap_or(line.len()));
        let arguments = serde_json::from_str(if json.is_empty() { "{}" } else { json }).ok();
        let arguments =
            arguments.filter(|it: &Value| it.is_object() && method.contains('.')).ok_or_else(|| {
                format!(
                    "{:?} is not a call. Write one a line, as in: screen.brightness {{\"percent\": 30}}",
                    text::headline(line, 60)
                )
            })?;
        Ok(Call { method: method.to_owned(), arguments })
    };
    let calls = lines.filter(|line| !line.is_empty() && !line.starts_with(['#', '`'])).map(call);
    let calls = calls.collect::<Result<Vec<_>, String>>()?;
    if !(1..=MAX_CALLS).contains(&calls.len()) {
        return Err(format!("a rule makes 1 to {MAX_CALLS} calls"));
    }
    Ok(calls)
}

/// Validates a rule's calls, and describes them for the owner to approve.
pub(super) async fn describe(
    text: &str,
    until: Option<&str>,
    targets: &CallTargets,
) -> Result<String, Refusal> {
    let mut lines = Vec::new();
    for call in parse_calls(text).map_err(|why| RefusalCode::InvalidArgument.because(why))? {
        let can_undo = targets.can_undo(&call).await?;
        if !can_undo && until.is_some() {
            return Err(call.refuse_until());
        }
        let warning = if can_undo { "" } else { " (it cannot be undone)" };
        lines.push(format!("  {} {}{warning}", call.method, call.arguments));
    }
    lines.extend(until.map(|until| format!("and put that back: {until}")));
    Ok(lines.join("\n"))
}
