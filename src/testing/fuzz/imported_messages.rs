//! Fuzzes another program's messages.

use super::*;
use crate::testing::fuzz;

#[test]
fn messages() {
    let seeds = [
        r#"{"role": "assistant", "timestamp": "2026-08-01T09:05:00Z", "blocks": [{"type": "reasoning", "reasoning": "Hm"},
            {"type": "tool_use", "id": "c", "name": "memory", "input": "{}"}, {"type": "tool_result", "tool_use_id": "c", "output": "x"}]}"#,
        r#"{"role": "assistant", "content": "a", "tool_calls": [{"id": "c", "function": {"name": "send_message", "arguments": "{\"message\": \"b\"}"}}]}"#,
        r#"{"role": "tool", "tool_call_id": "c", "content": [{"type": "text", "text": "{\"status\": \"OK\", \"message\": \"x\"}"}]}"#,
        r#"{"role": "system", "content": "[surfacing: n1] Ask", "souveraine": {"type": "outside", "source": "a", "text": "b"}}"#,
    ];
    fuzz::run(2000, &seeds, |message| {
        let mut talk = ImportedConversation::default();
        talk.add(&serde_json::from_str(seeds[0]).unwrap());
        talk.add(&serde_json::from_slice(message).unwrap_or_default());
        for (_, kind) in talk.entries {
            assert_eq!(serde_json::from_value::<Kind>(serde_json::json!(kind)).unwrap(), kind);
        }
    });
}
