//! Parses a record's lines. Each turn parses its whole window, which is thousands of them.

use jiff::Timestamp;
use serde::Deserialize;

use crate::base::protocol::{Entry, Kind, Provenance, TurnId, TurnOutcome};

/// The fields of every entry, and those of the commonest kinds. `Entry`'s own parser must first copy a line's
/// fields twice, because `Kind` is flattened, tagged and open to unknown kinds.
#[derive(Deserialize)]
struct Common<'a> {
    id: String,
    time: Timestamp,
    turn: TurnId,
    #[serde(rename = "type")]
    kind: &'a str,
    #[serde(default)]
    provenance: Provenance,
    text: Option<String>,
    source: Option<String>,
    name: Option<String>,
    #[serde(default)]
    partial: bool,
    outcome: Option<TurnOutcome>,
    #[serde(default)]
    detail: String,
}

/// Returns `None` for a damaged line.
pub fn entry(line: &[u8]) -> Option<Entry> {
    str::from_utf8(line).ok().and_then(common_entry).or_else(|| serde_json::from_slice(line).ok())
}

fn common_entry(line: &str) -> Option<Entry> {
    // serde would also take an array for a struct.
    let Common { id, time, turn, kind, provenance, text, source, name, partial, outcome, detail } =
        serde_json::from_str(line).ok().filter(|_| line.starts_with('{'))?;
    let kind = match kind {
        "user" => Kind::User { text: text?, name },
        "assistant" => Kind::Assistant { text: text?, name, partial },
        "context" => Kind::Context { source: source?, text: text? },
        "finished" => Kind::Finished { outcome: outcome?, detail },
        "step" => Kind::Step(serde_json::from_str(line).ok()?),
        "tool_call" => Kind::ToolCall(serde_json::from_str(line).ok()?),
        "tool_result" => Kind::ToolResult(serde_json::from_str(line).ok()?),
        _ => return None,
    };
    Some(Entry { id, time, turn, kind, provenance })
}

#[cfg(test)]
#[test]
fn a_line_parses_as_it_would_by_the_general_parser() {
    let seeds = [
        r#""user","text":"a\n","name":"Ada","provenance":{"private":true}"#,
        r#""assistant","text":"b","partial":true"#,
        r#""context","source":"now","text":"c""#,
        r#""finished","outcome":"failed","detail":"d""#,
        r#""step","model":"m","unread":1,"usage":{"prompt_tokens":3,"completion_tokens":4}"#,
        r#""tool_call","call_id":"c","name":"read","arguments":"{}""#,
        r#""tool_result","call_id":"c","name":"read","output":"e","is_error":true,"outside":"a page""#,
    ]
    .map(|rest| format!(r#"{{"id":"1","time":"2026-01-01T00:00:00Z","turn":"t","type":{rest}}}"#));
    assert!(seeds.iter().all(|line| common_entry(line).is_some()));
    crate::testing::fuzz::run(3000, &seeds, |line| {
        // The general parser also reads the fields that it does not need, and may stumble over one.
        if let Ok(general) = serde_json::from_slice::<Entry>(line) {
            assert_eq!(entry(line), Some(general));
        }
    });
}
