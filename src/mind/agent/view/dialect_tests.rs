//! Any record, written by any mix of models, gives a request that each dialect's servers accept.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::tests::tail;
use super::*;
use crate::base::protocol::{Dialect, Step};
use crate::bifrost::tests::encode;
use crate::bifrost::{Request, ToolSpec};
use crate::testing::dialect_rules as rules;

type Rules = fn(&Value) -> Result<(), String>;

const SERVERS: [(Dialect, &[&str], Rules); 6] = [
    (Dialect::Chat, &[], rules::chat),
    (Dialect::Chat, &["no_user_after_tool", "short_call_ids"], rules::mistral),
    (Dialect::Chat, &["signed_calls"], rules::gemini),
    (Dialect::Chat, &["reasoning_on_every_reply"], rules::deepseek),
    (Dialect::Responses, &[], rules::responses),
    (Dialect::Messages, &[], rules::messages),
];

fn any_text() -> impl Strategy<Value = String> {
    prop_oneof![Just(String::new()), Just(" \n".to_owned()), Just("said".to_owned()), "[a-zé ]{1,400}"]
}

fn any_call() -> impl Strategy<Value = Call> {
    let id = prop_oneof![Just(String::new()), "call_[01]", Just("functions.body:0".to_owned()), "[a-z]{41}"];
    let name = prop_oneof![Just("body"), Just("dock.pin"), Just("")];
    let arguments = prop_oneof![Just("{}"), Just(""), Just("[1]"), Just("{\"cut\": ")];
    (id, name, arguments).prop_map(|(call_id, name, arguments)| Call {
        call_id,
        name: name.into(),
        arguments: arguments.into(),
    })
}

fn any_reasoning() -> impl Strategy<Value = Reasoning> {
    let of = |dialect, blocks: Vec<Value>| {
        prop::collection::vec(prop::sample::select(blocks), 0..5).prop_map(move |details| Reasoning {
            text: "hmm".into(),
            dialect,
            details,
            ..Reasoning::default()
        })
    };
    let message = |text| json!({"type": "message", "id": "msg_1", "role": "assistant", "content": [{"type": "output_text", "text": text}]});
    prop_oneof![
        of(Dialect::Chat, vec![json!({"type": "reasoning.encrypted", "data": "sealed"})]),
        of(
            Dialect::Responses,
            vec![
                json!({"type": "reasoning", "id": "rs_1", "encrypted_content": "sealed"}),
                json!({"type": "reasoning", "id": "rs_2"}),
                json!({"type": "function_call", "id": "fc_1"}),
                message("said"),
                message(""),
            ]
        ),
        of(
            Dialect::Messages,
            vec![
                json!({"type": "thinking", "thinking": "hmm", "signature": "signed"}),
                json!({"type": "thinking", "thinking": "cut"}),
                json!({"type": "redacted_thinking", "data": "sealed"}),
                json!({"type": "tool_use"}),
                json!({"type": "text", "text": "said"}),
                json!({"type": "text", "text": " "}),
            ]
        ),
    ]
}

/// Returns a few entries: a well-formed reply, or a single entry of any kind, as a crash or an import leaves.
fn any_entries() -> impl Strategy<Value = Vec<Kind>> {
    let step = || {
        ("[mn]", 0..2_usize).prop_map(|(model, unread)| Kind::Step(Step { model, unread, ..Step::default() }))
    };
    let speech = || any_text().prop_map(|text| Kind::Assistant { text, name: None, partial: false });
    let result = |call: &Call| Kind::ToolResult(call.answer(Ok(String::new())));
    let reply = (step(), any_reasoning(), speech(), prop::collection::vec(any_call(), 0..3));
    let reply = reply.prop_map(move |(step, reasoning, speech, calls)| {
        let results = calls.iter().map(result).collect();
        [
            vec![step, Kind::Reasoning(reasoning), speech],
            calls.into_iter().map(Kind::ToolCall).collect(),
            results,
        ]
        .concat()
    });
    let single = prop_oneof![
        3 => any_text().prop_map(|text| Kind::User { text, name: None }),
        1 => any_text().prop_map(|detail| Kind::Finished { outcome: TurnOutcome::Completed, detail }),
        1 => step(),
        1 => speech(),
        1 => any_reasoning().prop_map(Kind::Reasoning),
        1 => any_call().prop_map(Kind::ToolCall),
        1 => any_call().prop_map(move |call| result(&call)),
    ];
    prop_oneof![reply, single.prop_map(|kind| vec![kind])]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_record_obeys_each_dialects_rules_of_order_and_pairing(
        entries in prop::collection::vec(any_entries(), 0..12),
        room in 0..8000_usize,
        forbids_calls: bool,
    ) {
        let messages = messages(&tail(entries.concat().into_iter().map(|kind| (0, kind))), "m", room).0;
        let tools = vec![ToolSpec { name: "body".into(), description: String::new(), parameters: json!({}) }];
        let request = Request { system: "Be kind.".into(), messages, tools, forbids_calls, ..Request::default() };
        for (dialect, quirks, rules) in SERVERS {
            let body = encode(&request, dialect, quirks);
            prop_assert_eq!(rules(&body), Ok(()), "{:?} {:?}: {:#}", dialect, quirks, body);
        }
    }
}
