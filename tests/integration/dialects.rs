//! The three dialects: how one is chosen, what goes back to the server, and what it can cache.

use serde_json::{Value, json};

use crate::support::*;

const NO_TOOLS_WITH_EFFORT: &str = "Function tools with reasoning_effort are not supported for gpt-5.6 in \
    /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'.";

fn thinking(signature: &str) -> Value {
    json!({"type": "thinking", "thinking": "hmm", "signature": signature})
}

fn tool_use(id: &str, name: &str, input: &Value) -> Value {
    json!({"type": "tool_use", "id": id, "name": name, "input": input})
}

fn reasoning_item() -> Value {
    json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"})
}

fn call_item(id: &str, name: &str, arguments: &Value) -> Value {
    json!({"type": "function_call", "id": "fc_1", "call_id": id, "name": name, "arguments": arguments.to_string()})
}

fn last_body(model: &Model, route: &str) -> Value {
    model.requests_at(route).pop().unwrap().body
}

#[tokio::test]
async fn a_refusal_leads_to_responses_which_is_remembered_and_gets_its_items_back() {
    let rig = Rig::new().await;
    let mut commentary = message_item("Looking.");
    commentary["phase"] = "commentary".into();
    let items = [reasoning_item(), commentary, call_item("call_1", "body", &json!({}))];
    let answer = || Reply::items(&[message_item("Fine.")]);
    rig.model.script([Reply::error(400, NO_TOOLS_WITH_EFFORT)]);
    rig.model.act_as(
        RESPONSES_ROUTE,
        dialect_rules::responses,
        vec![Reply::items(&items), answer(), answer()],
    );

    // Each command is a process of its own, so the second one comes after a restart.
    assert_eq!(rig.ok(&["ask", "How are you?"]).await, "Looking.\nFine.\n");
    rig.ok(&["ask", "And now?"]).await;
    assert_eq!(rig.model.requests().len(), 1);
    let body = last_body(&rig.model, RESPONSES_ROUTE);
    assert_eq!(body["input"].as_array().unwrap()[1..4], items);
    assert_eq!(body["prompt_cache_key"], rig.model.requests_at(RESPONSES_ROUTE)[0].body["prompt_cache_key"]);
    assert_eq!(rig.json(&["usage"]).await["cached_tokens"], 2700);
}

#[tokio::test]
async fn without_responses_the_same_refusal_turns_reasoning_off() {
    for config in ["dialect = \"chat\"", ""] {
        let rig = Rig::new().await;
        rig.configure(config);
        rig.model.script([Reply::error(400, NO_TOOLS_WITH_EFFORT)]);
        assert_eq!(rig.ok(&["ask", "hello"]).await, "ok\n");
        assert_eq!(rig.model.last_request().body["reasoning_effort"], "none");
        assert_eq!(rig.model.requests_at(RESPONSES_ROUTE).len(), usize::from(config.is_empty()));
    }
}

#[tokio::test]
async fn a_server_with_only_messages_is_found_and_gets_its_blocks_back_in_their_order() {
    let rig = Rig::new().await;
    rig.configure("api_key = \"sk-ant-0123456789\"\nreasoning_effort = \"low\"");
    let mut call = tool_use("toolu_1", "body", &json!({"key": "battery"}));
    call["caller"] = json!({"type": "direct"});
    let redacted = json!({"type": "redacted_thinking", "data": "sealed"});
    let blocks = [thinking("first"), text_block("Looking."), redacted, thinking("second"), call];
    let answer = || Reply::blocks(&[text_block("Fine.")]);
    rig.model.act_as(
        MESSAGES_ROUTE,
        dialect_rules::messages,
        vec![Reply::blocks(&blocks), answer(), answer()],
    );

    assert_eq!(rig.ok(&["ask", "How are you?"]).await, "Looking.\nFine.\n");
    rig.ok(&["ask", "And now?"]).await;
    let last = rig.model.requests_at(MESSAGES_ROUTE).pop().unwrap();
    assert_eq!(last.body["messages"][1]["content"], json!(blocks));
    assert_eq!(last.body["output_config"], json!({"effort": "low"}));
    assert_eq!(
        [&last.headers["x-api-key"], &last.headers["anthropic-version"]],
        ["sk-ant-0123456789", "2023-06-01"]
    );
    assert_eq!(rig.model.requests().len(), 1);
}

#[tokio::test]
async fn thinking_that_the_server_no_longer_accepts_is_left_out_from_then_on() {
    let rig = Rig::new().await;
    rig.configure("dialect = \"messages\"");
    let answer = |signature| Reply::blocks(&[thinking(signature), text_block("Fine.")]);
    let stale = Reply::error(400, "messages.1.content.0: Invalid `signature` in `thinking` block.");
    let too_long =
        Reply::error(400, "max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens");
    rig.model.script_at(MESSAGES_ROUTE, [too_long, answer("old"), stale, answer("new"), answer("last")]);
    for _ in 0..3 {
        rig.ok(&["ask", "Well?"]).await;
    }
    let body = last_body(&rig.model, MESSAGES_ROUTE);
    assert_eq!(body["messages"][1]["content"], json!([text_block("Fine.")]));
    assert_eq!(body["messages"][3]["content"][0], thinking("new"));
    assert_eq!(body["max_tokens"], 8192);
}

#[tokio::test]
async fn a_conversation_changes_model_and_dialect_halfway() {
    let (rig, claude, gpt) = (Rig::new().await, Model::start().await, Model::start().await);
    let provider = |name, model: &Model| format!("[providers.{name}]\nbase_url = \"{}\"\n", model.url);
    rig.configure(&(provider("claude", &claude) + &provider("gpt", &gpt)));
    let none = json!({});
    let kimi_call =
        json!({"tool_calls": [{"id": "functions.body:0", "function": {"name": "body", "arguments": ""}}]});
    let first = Reply::stream().delta(&json!({"reasoning_content": "hmm"})).delta(&kimi_call).finish("stop");
    rig.model.act_as(
        CHAT_ROUTE,
        dialect_rules::gemini,
        vec![first, Reply::text("One."), Reply::text("Four.")],
    );
    let blocks = [vec![thinking("signed"), tool_use("toolu_1", "body", &none)], vec![text_block("Two.")]];
    claude.act_as(MESSAGES_ROUTE, dialect_rules::messages, blocks.map(|it| Reply::blocks(&it)).into());
    let items = [vec![reasoning_item(), call_item("call_1", "body", &none)], vec![message_item("Three.")]];
    gpt.act_as(RESPONSES_ROUTE, dialect_rules::responses, items.map(|it| Reply::items(&it)).into());

    // All three servers know their model by the same name.
    let mut said = String::new();
    for model in ["scripted", "claude:scripted", "gpt:scripted", "scripted"] {
        said += &rig.ok(&["ask", "--model", model, "Go on"]).await;
    }
    assert_eq!(said, "One.\nTwo.\nThree.\nFour.\n");
    let last = rig.model.last_request();
    assert_eq!(last.roles().iter().filter(|role| **role == "tool").count(), 3);
    assert!(!last.text().contains("signed") && !last.text().contains("sealed"), "{}", last.text());
    assert_lacks(&last_body(&gpt, RESPONSES_ROUTE).to_string(), "signed");
    assert_eq!(rig.json(&["agent", "show"]).await["model"], Value::Null);
}

#[tokio::test]
async fn effort_headers_and_body_fields_are_each_providers_own() {
    let (rig, other) = (Rig::new().await, Model::start().await);
    rig.write("key", "a-long-secret\n");
    rig.configure(&format!(
        "reasoning_effort = \"high\"\nheaders = {{ X-Title = \"My companion\", X-Key = \"Bearer ${{FILE:~/key}}\" }}\n\
         extra_body = {{ provider = {{ sort = \"price\" }}, stream_options = {{ more = true }} }}\n\
         [providers.other]\nbase_url = \"{}\"",
        other.url
    ));
    let run = rig.run(&["ask", "My companion"]).await;
    assert_eq!((run.out.as_str(), run.err.as_str()), ("ok\n", ""));
    rig.ok(&["ask", "--model", "other:small", "hello"]).await;

    let (ours, theirs) = (rig.model.last_request(), other.last_request());
    assert_eq!([&ours.headers["x-title"], &ours.headers["x-key"]], ["My companion", "Bearer a-long-secret"]);
    assert_eq!(
        (&ours.body["reasoning_effort"], &ours.body["provider"]["sort"]),
        (&json!("high"), &json!("price"))
    );
    assert_eq!(ours.body["stream_options"], json!({"include_usage": true, "more": true}));
    assert!(!theirs.headers.contains_key("x-key") && theirs.body["reasoning_effort"].is_null(), "{theirs:?}");
}

#[tokio::test]
async fn forgetting_a_phrase_drops_the_sealed_reasoning_that_may_hold_it() {
    let rig = Rig::new().await;
    rig.configure("dialect = \"responses\"");
    rig.model.always(RESPONSES_ROUTE, Reply::items(&[reasoning_item(), message_item("I see.")]));
    rig.ok(&["ask", "I saw doctor Voss"]).await;
    rig.ok(&["memory", "forget", "--yes", "doctor Voss"]).await;
    assert_has(&rig.fails(&["usage", "--last"]).await, "no such request");
    rig.ok(&["ask", "Whom did I see?"]).await;
    assert_lacks(&last_body(&rig.model, RESPONSES_ROUTE).to_string(), "sealed");
}

/// Returns a prompt's parts in the order in which a server caches them, and whether each has a cache mark.
fn parts(body: &Value) -> Vec<(String, bool)> {
    let list = |value: &Value| value.as_array().cloned().unwrap_or_else(|| vec![value.clone()]);
    let mut parts = ["tools", "system", "instructions", "input"].map(|field| list(&body[field])).concat();
    for message in list(&body["messages"]) {
        parts.push(json!([message["role"], message["tool_calls"], message["tool_call_id"]]));
        let as_block = |part: Value| part.as_str().map_or(part.clone(), text_block);
        parts.extend(list(&message["content"]).into_iter().map(as_block));
    }
    let without_mark = |mut part: Value| {
        let mark = part.as_object_mut().and_then(|fields| fields.shift_remove("cache_control"));
        (part.to_string(), mark.is_some())
    };
    parts.into_iter().map(without_mark).collect()
}

/// Returns the share of all input bytes that repeat the start of the request before. With `needs_marks`, only
/// what that request had marked counts.
fn cached_share(requests: &[Request], needs_marks: bool) -> f64 {
    let prompts: Vec<_> = requests.iter().map(|request| parts(&request.body)).collect();
    let bytes = |parts: &[(String, bool)]| parts.iter().map(|(text, _)| text.len()).sum::<usize>();
    let cached = prompts.windows(2).map(|pair| {
        let same = pair[0].iter().zip(&pair[1]).take_while(|(old, new)| old.0 == new.0).count();
        let marked = pair[0][..same].iter().rposition(|(_, is_marked)| *is_marked).map_or(0, |last| last + 1);
        bytes(&pair[0][..if needs_marks { marked } else { same }])
    });
    cached.sum::<usize>() as f64 / prompts.iter().map(|prompt| bytes(prompt)).sum::<usize>() as f64
}

#[tokio::test]
async fn in_twenty_tool_rounds_most_of_the_input_can_come_from_the_cache() {
    for (dialect, route, model, needs_marks) in [
        ("chat", CHAT_ROUTE, "gemini", false),
        ("chat", CHAT_ROUTE, "anthropic/claude", true),
        ("responses", RESPONSES_ROUTE, "gpt", false),
        ("messages", MESSAGES_ROUTE, "claude", true),
    ] {
        let rig = Rig::in_project().await;
        rig.configure(&format!("dialect = \"{dialect}\""));
        let _server = rig.start().await;
        for turn in 0..4 {
            for round in 0..5 {
                let id = format!("{turn}-{round}");
                rig.write(&format!("project/{id}.txt"), format!("Kiln {id} is hot.\n").repeat(100));
                let (name, arguments) = match round {
                    4 => append(&format!("reference/kiln-{id}"), "It is hot."),
                    _ => read(&format!("{id}.txt")),
                };
                rig.model.script([Reply::calls(&[(name, arguments.clone())])]);
                rig.model.script_at(MESSAGES_ROUTE, [Reply::blocks(&[tool_use(&id, name, &arguments)])]);
                rig.model.script_at(RESPONSES_ROUTE, [Reply::items(&[call_item(&id, name, &arguments)])]);
            }
            rig.model.script([Reply::text("They are hot.")]);
            rig.model.script_at(MESSAGES_ROUTE, [Reply::blocks(&[text_block("They are hot.")])]);
            rig.model.script_at(RESPONSES_ROUTE, [Reply::items(&[message_item("They are hot.")])]);
            rig.ok(&["ask", "--model", model, "How are the kilns?"]).await;
        }
        let requests = rig.model.requests_at(route);
        let share = cached_share(&requests, needs_marks);
        println!("{dialect}, {model}: {:.1}% of the input can be cached", 100.0 * share);
        assert!(requests.len() == 24 && share >= 0.85, "{dialect}, {model}: {share}");
    }
}
