//! Surfaces that are registered over D-Bus, and the permission checks on their calls.

use serde_json::{Value, json};

use crate::support::*;

async fn call(rig: &Rig, method: &str, arguments: &str) -> Value {
    let run = rig.run(&["surface", "call", "--json", method, arguments]).await;
    let outcome: Value = serde_json::from_str(&run.out).unwrap();
    assert_eq!(run.code == 0, outcome["status"] == "done" || outcome["status"] == "unconfirmed");
    outcome
}

const FOOT: &str = r#"{"app": "foot"}"#;

#[tokio::test]
async fn done_means_that_the_effect_was_seen() {
    let (rig, _server, _) = Rig::running().await;
    let dock = Dock::register(&rig).await.unwrap();
    for (behaviour, status, reason) in [
        (Behaviour::Idle, "unconfirmed", "does not show the effect"),
        (Behaviour::Refusing, "refused", "drag-in-progress"),
        (Behaviour::Garbled, "failed", "malformed"),
        (Behaviour::Hanging, "failed", "did not answer"),
    ] {
        dock.behave(behaviour);
        let outcome = call(&rig, "dock.pin", FOOT).await;
        assert_eq!(outcome["status"], status);
        assert_has(outcome["reason"].as_str().unwrap(), reason);
    }
    dock.behave(Behaviour::Honest);
    assert_eq!(call(&rig, "dock.pin", FOOT).await, json!({"status": "done", "result": {"count": 1}}));
    assert_eq!(call(&rig, "dock.count", "").await["status"], "done");
}

#[tokio::test]
async fn a_bad_request_never_reaches_the_provider() {
    let (rig, _server, _) = Rig::running().await;
    let dock = Dock::register(&rig).await.unwrap();
    for (method, arguments, code) in [
        ("dock.nail", FOOT, "unknown_method"),
        ("bar.pin", FOOT, "unknown_method"),
        ("dock.pin", "", "invalid_argument"),
        ("dock.pin", "{", "invalid_argument"),
        ("dock.pin", r#"{"app": "emacs"}"#, "invalid_argument"),
        ("dock.pin", r#"{"app": "foot", "where": 1}"#, "invalid_argument"),
    ] {
        assert_eq!(call(&rig, method, arguments).await["code"], code, "{method} {arguments}");
    }
    assert_eq!(dock.pinned(), [""; 0]);
}

#[tokio::test]
async fn policy_and_effect_bind_the_agent_and_the_trail_tells_each_stage() {
    let rig = Rig::new().await;
    rig.configure("[policy]\n\"dock.pin\" = \"deny\"\n[consent]\ntimeout = \"10ms\"");
    let _server = rig.start().await;
    let dock = Dock::register(&rig).await.unwrap();
    assert_eq!(call(&rig, "dock.pin", FOOT).await["status"], "done");

    let attempt = |method, args| ("surface", json!({"command": "call", "method": method, "args": args}));
    rig.model.script([Reply::calls(&[
        attempt("dock.pin", json!({"app": "foot"})),
        attempt("dock.clear", json!({})),
    ])]);
    let events = rig.ask("try").await;
    assert_has(events[2]["output"].as_str().unwrap(), "not_permitted");
    assert_has(events[3]["output"].as_str().unwrap(), "declined");
    assert_eq!(dock.pinned(), ["foot"]);

    let trail = rig.read(".souveraine/state/trail.jsonl");
    let trail: Vec<Value> = trail.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let types: Vec<_> = trail.iter().map(|line| line["type"].as_str().unwrap()).collect();
    assert_eq!(
        types,
        ["request", "decision", "attempt", "result", "request", "decision", "request", "decision"]
    );
    assert_eq!(
        (&trail[0]["caller"], &trail[4]["turn"]),
        (&json!("owner"), &rig.entries("user").await[0]["turn"])
    );
}

#[tokio::test]
async fn a_name_is_its_owners_until_the_owner_leaves() {
    let (rig, _server, mut client) = Rig::running().await;
    let first = Dock::register(&rig).await.unwrap();
    client.changed("Manifests").await;
    assert_has(&Dock::register(&rig).await.err().unwrap().to_string(), "org.souveraine.Error.Conflict");
    client.call::<()>(ROOT, "Surfaces1.Unregister", &"dock").await.unwrap();
    assert_has(&rig.ok(&["surface", "list", "dock"]).await, "dock.pin {\"app\": ");

    first.connection.close().await.unwrap();
    client.changed("Manifests").await;
    assert!(!rig.ok(&["surface", "list"]).await.contains("dock.count"));
    Dock::register(&rig).await.unwrap();
}

#[tokio::test]
async fn a_provider_that_hangs_or_dies_fails_one_call_and_nothing_else() {
    let (rig, _server, _) = Rig::running().await;
    let dock = Dock::register(&rig).await.unwrap();
    dock.behave(Behaviour::Hanging);
    let meanwhile = async {
        dock.invoked().await;
        assert_eq!(call(&rig, "quiet.set", "").await["status"], "done");
        dock.connection.clone().close().await.unwrap();
    };
    assert_eq!(tokio::join!(call(&rig, "dock.pin", FOOT), meanwhile).0["status"], "failed");
}

#[tokio::test]
async fn a_registration_cannot_name_commands_or_take_a_built_in_name() {
    let (_rig, _server, client) = Rig::running().await;
    for (manifest, fault) in [
        (json!({"surface": "a", "methods": {"m": {"effect": "read", "run": ["true"]}}}), "only a file"),
        (json!({"surface": "Web", "methods": {}}), "Conflict"),
        (json!({"surface": "Memory", "methods": {}}), "Conflict"),
    ] {
        let body = (zbus::ObjectPath::try_from("/p").unwrap(), manifest.to_string());
        assert_has(
            &client.call::<()>(ROOT, "Surfaces1.Register", &body).await.unwrap_err().to_string(),
            fault,
        );
    }
}

#[tokio::test]
async fn more_surfaces_do_not_grow_the_prompt() {
    let (rig, _server, _) = Rig::running().await;
    rig.ask("hello").await;
    let _dock = Dock::register(&rig).await.unwrap();
    let list = |method| ("surface", json!({"command": "list", "method": method}));
    let outputs = rig.call_all(&[list(""), list("dock")]).await;
    assert_has(outputs[0].as_ref().unwrap(), "dock.clear, dock.count, dock.pin");
    assert_has(outputs[1].as_ref().unwrap(), "dock.pin {\"app\": <an app's name>}");
    let (before, after) = (rig.model.request(0).await, rig.model.last_request());
    assert_eq!((before.system(), &before.body["tools"]), (after.system(), &after.body["tools"]));
}
