//! The `subagent` and `agent` tools.

use serde_json::{Value, json};

use crate::support::*;

fn task(text: &str) -> (&'static str, Value) {
    ("subagent", json!({"task": text}))
}

#[tokio::test]
async fn a_subagent_starts_fresh_and_asks_as_its_parent_would() {
    let (rig, _server, mut client) = Rig::running().await;
    let wide = Reply::calls(&[("bash", json!({"command": "whoami", "widen": true}))]);
    rig.model.script([Reply::calls(&[task("Find out who")]), wide, Reply::text("I was refused.")]);
    let turn = client.send("a private aside").await;
    let request = rig.next_request(&mut client).await;
    assert_eq!((&request["asker"], &request["turn"]), (&json!("a subagent of Souveraine"), &json!(turn)));
    rig.ok(&["consent", "deny", request["id"].as_str().unwrap()]).await;

    assert_eq!(rig.model.request(3).await.last(), "I was refused.");
    let fresh = rig.model.request(1).await.text();
    assert!(fresh.contains("Find out who") && !fresh.contains("private aside"));
    assert_eq!(rig.json(&["conversation", "list"]).await.as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn depth_count_and_time_are_limited() {
    let rig = Rig::new().await;
    rig.configure("[subagent]\nmax_depth = 1\nmax_count = 1");
    rig.model.script([Reply::calls(&[task("one"), task("two")]), Reply::calls(&[task("deeper")])]);
    rig.ok(&["ask", "go"]).await;
    assert_has(rig.model.request(2).await.last(), "only 1 deep");
    assert_has(rig.model.last_request().last(), "only 1 tasks");

    rig.configure("[subagent]\ntimeout = \"50ms\"");
    rig.model.always("/v1/chat/completions", Reply::stream().hold());
    let _server = rig.start().await;
    let mut client = rig.client().await;
    rig.model.script([Reply::calls(&[task("for ever")])]);
    client.send("go").await;
    assert_eq!(client.outcome().await, "stopped");
}

#[tokio::test]
async fn a_background_report_comes_with_a_later_message() {
    let rig = Rig::new().await;
    rig.configure(PRIVATE_IS_OPEN);
    let _server = rig.start().await;
    let mut client = rig.client().await;
    rig.pipe("A quiet thing", &["memory", "write", "private/diary"]).await;
    let peek =
        |reply: Reply| reply.call("memory", r#"{"command": "read", "path": "private/diary"}"#).finish("stop");
    // The parent and the subagent send requests in either order, so both get the same reply. The first reply
    // is held until the second request has arrived.
    let start = Reply::calls(&[("subagent", json!({"task": "Peek", "background": true}))]);
    rig.model.script([start, peek(Reply::stream().hold()), peek(Reply::stream())]);
    rig.model.always("/v1/chat/completions", Reply::text("the report"));
    client.send("go").await;
    rig.model.request(2).await;
    rig.model.release();
    client.outcome().await;
    client.outcome().await;
    while rig.entries("notice").await.is_empty() {
        client.recorded().await;
    }
    rig.ok(&["ask", "and?"]).await;
    assert_has(&rig.model.last_request().text(), "your subagent, on: Peek\\\">the report</outside>");
    let child =
        rig.model.requests().into_iter().rfind(|request| request.text().contains("working alone")).unwrap();
    assert_has(child.last(), "private/ is open only");
}

#[tokio::test]
async fn another_agent_answers_from_its_own_memory() {
    let rig = Rig::new().await;
    rig.ok(&["agent", "create", "Mira"]).await;
    rig.pipe("The market is on Sunday.", &["--agent", "Mira", "memory", "append", "system/human"]).await;
    assert_eq!(rig.call("agent", json!({})).await.unwrap(), "Mira");
    assert_eq!(
        rig.call("agent", json!({"name": "mira", "question": "When is the market?"})).await.unwrap(),
        "ok"
    );
    let asked = rig.model.request(3).await;
    assert!(
        asked.system().contains("on Sunday") && asked.last().contains("Souveraine, another agent"),
        "{}",
        asked.text()
    );
}
