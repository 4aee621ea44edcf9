//! Where the contents of `private/` may be sent. `flows.rs` tests this with random chains of calls.

use serde_json::{Value, json};

use crate::support::*;

const DIAGNOSIS: &str = "narcolepsy";
const NOTE: &str = "My daily routine is built around narcolepsy.";

async fn with_diary(config: &str) -> (Rig, Server) {
    let rig = Rig::in_project().await;
    rig.configure(config);
    rig.append("private/health", NOTE).await;
    let server = rig.start().await;
    (rig, server)
}

/// Everything that an app with the scope `memory_read` can read of the conversations.
async fn seen_by_app(rig: &Rig, queries: &[&str]) -> String {
    let api = rig.api("chat,memory_read").await;
    let mut routes =
        vec!["GET @/export".to_owned(), "GET @/messages".into(), "GET /v1/conversations/".into()];
    routes.extend(queries.iter().map(|query| format!("GET @/search?query={query}")));
    for conversation in rig.json(&["conversation", "list"]).await.as_array().unwrap() {
        routes.push(format!("GET /v1/conversations/{}/messages", conversation["id"].as_str().unwrap()));
    }
    let mut seen = String::new();
    for route in routes {
        seen += &api.send(&route, Value::Null).await.1;
    }
    seen
}

#[tokio::test]
async fn an_app_finds_no_private_reply_beside_a_hit() {
    let (rig, _server) = with_diary(PRIVATE_IS_OPEN).await;
    rig.ok(&["ask", "Tell me of the kiln"]).await;
    rig.model.script([Reply::calls(&[memory_read("private/health")]), Reply::text(NOTE)]);
    rig.ok(&["ask", "More of the kiln"]).await;
    let seen = seen_by_app(&rig, &["kiln", "routine"]).await;
    assert_has(&seen, "Tell me of the kiln");
    assert_lacks(&seen, DIAGNOSIS);
}

#[tokio::test]
async fn a_subagents_report_is_as_private_as_what_it_read() {
    let (rig, _server) = with_diary(PRIVATE_IS_OPEN).await;
    rig.model.script([
        Reply::calls(&[("subagent", json!({"task": "Look it up"}))]),
        Reply::calls(&[memory_read("private/health")]),
        Reply::text(NOTE),
        Reply::text(NOTE),
    ]);
    assert_has(&rig.ok(&["ask", "go"]).await, DIAGNOSIS);
    assert_lacks(&seen_by_app(&rig, &["routine"]).await, DIAGNOSIS);
}

#[tokio::test]
async fn a_reply_based_on_a_search_of_a_private_conversation_is_private() {
    let (rig, _server) = with_diary(PRIVATE_IS_OPEN).await;
    rig.model.script([Reply::calls(&[memory_read("private/health")]), Reply::text("Naps help narcolepsy.")]);
    rig.ok(&["ask", "go"]).await;
    rig.model.script([Reply::calls(&[search("naps")]), Reply::text("We spoke of naps for narcolepsy.")]);
    rig.ok(&["ask", "--new", "What did we say?"]).await;
    assert_has(rig.model.last_request().last(), DIAGNOSIS);
    assert_lacks(&seen_by_app(&rig, &["naps"]).await, DIAGNOSIS);
}

#[tokio::test]
async fn what_a_compaction_carries_over_stays_private() {
    let (rig, _server) = with_diary(PRIVATE_IS_OPEN).await;
    rig.model.script([Reply::calls(&[memory_read("private/health")]), Reply::text(NOTE)]);
    for _ in 0..6 {
        rig.ok(&["ask", &"Some words about the kiln. ".repeat(40)]).await;
    }
    let compact = ("memory", json!({"command": "compact", "strategy": "summary"}));
    rig.model.script([Reply::calls(&[compact]), Reply::text("Summary: they have narcolepsy.")]);
    rig.ok(&["ask", "compact"]).await;
    rig.model.script([Reply::text("Afterwards: narcolepsy.")]);
    rig.ok(&["ask", "And now?"]).await;
    let request = rig.model.last_request().text();
    assert!(request.contains("Summary: they have") && !request.contains(NOTE), "{request}");
    assert_lacks(&seen_by_app(&rig, &["afterwards", "summary"]).await, DIAGNOSIS);
}

#[tokio::test]
async fn a_server_is_asked_for_once_and_without_a_yes_learns_only_that_there_is_a_hit() {
    let (rig, _server) = with_diary("").await;
    let (tool, arguments) = search("daily routine");
    let (request, output) = rig.call_and_answer(tool, arguments.clone(), &["deny"]).await;
    assert_has(request["action"].as_str().unwrap(), &rig.model.url["http://".len()..]);
    assert_has(&output.unwrap(), "private");
    let sent: String = rig.model.requests().iter().map(|request| request.body.to_string()).collect();
    assert!(!sent.contains(DIAGNOSIS) && !sent.contains("health"), "{sent}");

    assert_has(&rig.call_and_answer(tool, arguments.clone(), &["allow"]).await.1.unwrap(), DIAGNOSIS);
    assert_has(&rig.call(tool, arguments).await.unwrap(), DIAGNOSIS);
    assert_eq!(rig.asked().await.len(), 2);
}

#[tokio::test]
async fn a_private_turn_does_not_follow_the_conversation_to_another_server() {
    let (rig, other) = (Rig::new().await, Model::start().await);
    let provider = format!("[providers.other]\nbase_url = \"{}/v1\"", other.url);
    rig.configure(&format!("{PRIVATE_IS_OPEN}\n{provider}\n{NOBODY_ANSWERS}"));
    rig.append("private/health", NOTE).await;
    rig.ok(&["ask", "The kiln is hot"]).await;
    rig.model.script([Reply::calls(&[memory_read("private/health")]), Reply::text(NOTE)]);
    rig.ok(&["ask", "go"]).await;
    rig.ok(&["agent", "set", "--model", "other:small"]).await;
    rig.ok(&["ask", "And now?"]).await;

    assert_has(&other.last_request().text(), "The kiln is hot");
    assert_lacks(&other.last_request().text(), DIAGNOSIS);
    assert_eq!(rig.asked().await, ["private_memory"]);
}

#[tokio::test]
async fn after_private_content_shared_memory_and_the_network_ask_whatever_was_allowed_before() {
    let ((rig, _server), site) = (with_diary(PRIVATE_IS_OPEN).await, Model::start().await);
    let (tool, arguments) = fetch(&site.url);
    rig.call_and_answer(tool, arguments, &["allow", "--always"]).await.1.unwrap_err();
    rig.ok(&["ask", "--new", "Hello"]).await;
    rig.call_all(&[memory_read("private/health")]).await;

    let ways_out = [
        append("reference/health", NOTE),
        ("todo", json!({"command": "add", "text": NOTE})),
        fetch(&format!("{}/{DIAGNOSIS}", site.url)),
        ("bash", json!({"command": "true", "widen": true})),
    ];
    for (tool, arguments) in ways_out {
        let (request, output) = rig.call_and_answer(tool, arguments, &["deny"]).await;
        assert_has(request["action"].as_str().unwrap(), "holds private memory");
        assert!(output.is_err() && request["always"].is_null(), "{request}");
    }
    assert!(site.requests_at(&format!("/{DIAGNOSIS}")).is_empty());
    assert!(rig.call_all(&[append("private/more", NOTE), bash("true")]).await.iter().all(Result::is_ok));
}

#[tokio::test]
async fn a_record_of_format_1_gets_the_safest_provenance_that_fits() {
    let rig = Rig::new().await;
    rig.append("private/health", NOTE).await;
    rig.ok(&["ask", "The kiln is hot"]).await;
    let agent =
        format!(".souveraine/server/agents/{}", rig.json(&["agent", "show"]).await["id"].as_str().unwrap());
    let id = rig.json(&["conversation", "list"]).await[0]["id"].as_str().unwrap().to_owned();
    let entries = [
        json!({"type": "user", "text": "Look up the kiln"}),
        json!({"type": "tool_call", "call_id": "1", "name": "subagent", "arguments": "{}"}),
        json!({"type": "tool_result", "call_id": "1", "name": "subagent", "output": NOTE, "is_error": false}),
        json!({"type": "assistant", "text": NOTE}),
        json!({"type": "finished", "outcome": "completed"}),
    ];
    let line = |mut entry: Value| {
        entry["id"] = uuid::Uuid::now_v7().to_string().into();
        (entry["time"], entry["turn"]) = ("2026-03-06T09:30:00Z".into(), "turn-old".into());
        format!("{entry}\n")
    };
    let file = format!("{agent}/conversations/{id}.jsonl");
    rig.write(&file, rig.read(&file) + &entries.map(line).concat());
    std::fs::remove_file(rig.path(&format!("{agent}/record-format"))).unwrap();

    let _server = rig.start().await;
    assert_has(&rig.ok(&["conversation", "show"]).await, NOTE);
    let seen = seen_by_app(&rig, &["kiln", "routine"]).await;
    assert_has(&seen, "The kiln is hot");
    assert_lacks(&seen, DIAGNOSIS);
}
