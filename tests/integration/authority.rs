//! Checks the permission table for every caller and kind of method, with the session locked and unlocked,
//! through D-Bus, the command line and the agent's tools.

use std::collections::HashMap;

use serde_json::{Value, json};
use zbus::{OwnedVariant, Variant};

use crate::support::*;

const ALLOW: &str = "done";
/// Consent requests time out in these tests, so a call that asks is declined. The trail shows that it asked.
const ASK: &str = "declined";
const DENY: &str = "not_permitted";
const LOCKED: &str = "refused_by_state";

/// A read, a reversible call, a disruptive one, and a change of atmosphere.
const METHODS: [&str; 4] = ["dock.count", "dock.pin", "dock.clear", "atmosphere.set"];
const TABLE: [(&str, [&str; 4]); 6] = [
    ("owner", [ALLOW, ALLOW, ALLOW, ALLOW]),
    ("agent", [ALLOW, ALLOW, ASK, ALLOW]),
    ("background", [ALLOW, ASK, ASK, ALLOW]),
    ("app:surfaces", [ALLOW, ALLOW, ASK, ALLOW]),
    ("app:all", [ALLOW, ALLOW, ASK, ALLOW]),
    ("app:chat,body", [DENY, DENY, ASK, DENY]),
];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Interface {
    Bus,
    Cli,
    Tool,
}

fn arguments(method: &str) -> Value {
    if method == "dock.pin" { json!({"app": "foot"}) } else { json!({}) }
}

fn verdict(outcome: &Value) -> String {
    outcome.get("code").unwrap_or(&outcome["status"]).as_str().unwrap().to_owned()
}

async fn by_bus(client: &Client, caller: &str, method: &str) -> String {
    let options: HashMap<_, _> =
        (caller != "owner").then(|| ("as", Variant::from(caller))).into_iter().collect();
    let outcome: HashMap<String, OwnedVariant> = match method {
        "atmosphere.set" => client.call(ROOT, "Atmosphere1.Set", &("ocean", options)).await.unwrap(),
        _ => client
            .call(ROOT, "Surfaces1.Call", &(method, arguments(method).to_string(), options))
            .await
            .unwrap(),
    };
    <&str>::try_from(outcome.get("code").unwrap_or(&outcome["status"])).unwrap().to_owned()
}

async fn by_cli(rig: &Rig, caller: &str, method: &str) -> String {
    let (arguments, rights) =
        (arguments(method).to_string(), if caller == "owner" { &[][..] } else { &["--as", caller] });
    let command = match method {
        "atmosphere.set" => vec!["--json", "atmosphere", "set", "ocean"],
        _ => vec!["--json", "surface", "call", method, &arguments],
    };
    let output: Value = serde_json::from_str(&rig.run(&[&command, rights].concat()).await.out).unwrap();
    if output["name"] == "ocean_depths" { ALLOW.into() } else { verdict(&output) }
}

/// Makes these calls in a turn that `caller` started, and returns their outputs.
async fn turn_as(rig: &Rig, caller: &str, calls: &[(&str, Value)]) -> Vec<String> {
    rig.model.script([Reply::calls(calls)]);
    let out = rig.ok(&["ask", "--json", "--new", "--as", caller, "go"]).await;
    let events = out.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    events.filter_map(|event| Some(event["output"].as_str()?.to_owned())).collect()
}

async fn by_tool(rig: &Rig, caller: &str, method: &str) -> String {
    let call = match method {
        "atmosphere.set" => ("atmosphere", json!({"name": "ocean"})),
        _ => ("surface", json!({"command": "call", "method": method, "args": arguments(method)})),
    };
    verdict(&serde_json::from_str(&turn_as(rig, caller, &[call]).await[0]).unwrap())
}

async fn assert_permissions(interface: Interface) {
    let rig = Rig::new().await;
    rig.configure("[consent]\ntimeout = \"1ms\"");
    let (_server, client, _dock) =
        (rig.start().await, rig.client().await, Dock::register(&rig).await.unwrap());
    for is_locked in [false, true] {
        client.report("locked", is_locked).await.unwrap();
        // The owner has no tools.
        for (caller, row) in TABLE.into_iter().skip(usize::from(interface == Interface::Tool)) {
            for (method, unlocked) in METHODS.into_iter().zip(row) {
                let got = match interface {
                    Interface::Bus => by_bus(&client, caller, method).await,
                    Interface::Cli => by_cli(&rig, caller, method).await,
                    Interface::Tool => by_tool(&rig, caller, method).await,
                };
                // The policy is checked before the lock, and the atmosphere may change while locked.
                let wanted = if is_locked && unlocked != DENY && method != "atmosphere.set" {
                    LOCKED
                } else {
                    unlocked
                };
                assert_eq!(got, wanted, "{caller}, {method}, locked: {is_locked}");
                let last = rig.json(&["trail", "--limit", "1"]).await[0].take();
                assert_eq!(
                    (last["decision"]["asked"] == true, last["attempt"].is_string()),
                    (got == ASK, got == ALLOW)
                );
            }
        }
    }
}

#[tokio::test]
async fn the_table_holds_on_the_bus() {
    assert_permissions(Interface::Bus).await;
}

#[tokio::test]
async fn the_table_holds_on_the_command_line() {
    assert_permissions(Interface::Cli).await;
}

#[tokio::test]
async fn the_table_holds_for_the_agents_tools() {
    assert_permissions(Interface::Tool).await;
}

#[tokio::test]
async fn an_apps_scopes_limit_its_turn_and_its_subagents_whatever_the_policy() {
    let rig = Rig::in_project().await;
    rig.configure("[policy]\n\"*\" = \"allow\"");
    let note = || ("memory", json!({"command": "append", "path": "a", "content": "b"}));
    let calls = [
        ("memory", json!({"command": "ls"})),
        note(),
        ("memory", json!({"command": "read", "path": "private/a"})),
        ("body", json!({})),
        ("write", json!({"path": "a", "content": "b"})),
    ];
    let outputs = turn_as(&rig, "app:chat,memory_read", &calls).await;
    for (output, part) in outputs.iter().zip([
        "system/persona",
        "scope memory_write",
        "private/ is open only",
        "scope body",
        "scope all",
    ]) {
        assert_has(output, part);
    }

    rig.model.script([Reply::calls(&[("subagent", json!({"task": "note it"}))]), Reply::calls(&[note()])]);
    rig.ok(&["ask", "--new", "--as", "app:chat", "go"]).await;
    assert_eq!(rig.json(&["trail", "--limit", "1"]).await[0]["decision"]["code"], DENY);
}

#[tokio::test]
async fn a_caller_with_fewer_rights_cannot_join_a_turn_that_has_more() {
    let (rig, _server, mut client) = Rig::running().await;
    rig.model.script([Reply::stream().say("One moment").hold()]);
    client.send("hello").await;
    client.text().await;
    assert_has(&rig.fails(&["ask", "--as", "app:chat", "delete it all"]).await, "other rights");
}

#[tokio::test]
async fn always_holds_for_one_kind_of_caller_and_nobody_answers_at_a_locked_screen() {
    let (rig, _server, mut client) = Rig::running().await;
    let (_dock, locker) = (Dock::register(&rig).await.unwrap(), rig.client().await);
    for (caller, answer, expected) in
        [("agent", &["allow", "--always"][..], ALLOW), ("background", &["deny"], ASK)]
    {
        let owner = async {
            while client
                .changed("Pending")
                .await
                .try_into()
                .is_ok_and(|all: Vec<OwnedVariant>| all.is_empty())
            {}
            let id = rig.json(&["consent", "list"]).await[0]["id"].as_str().unwrap().to_owned();
            locker.report("locked", true).await.unwrap();
            assert_has(&rig.fails(&["consent", "allow", &id]).await, "locked screen");
            locker.report("locked", false).await.unwrap();
            rig.ok(&[&["consent"], answer, &[&id]].concat()).await;
        };
        assert_eq!(tokio::join!(owner, by_cli(&rig, caller, "dock.clear")).1, expected);
        assert_eq!(by_cli(&rig, "agent", "dock.clear").await, ALLOW);
    }
}

#[tokio::test]
async fn the_agent_reads_no_state_while_the_session_is_locked() {
    let (rig, _server, client) = Rig::running().await;
    client.report("locked", true).await.unwrap();
    assert_has(
        &rig.call("surface", json!({"command": "state", "method": "quiet"})).await.unwrap_err(),
        "locked",
    );
}

#[tokio::test]
async fn a_caller_in_a_loop_is_slowed_and_the_owner_is_not() {
    let rig = Rig::new().await;
    rig.configure("[surfaces]\ncalls_per_minute = 2");
    let (_server, client, _dock) =
        (rig.start().await, rig.client().await, Dock::register(&rig).await.unwrap());
    for (caller, expected) in
        [("agent", ALLOW), ("agent", ALLOW), ("agent", "refused_by_state"), ("owner", ALLOW)]
    {
        assert_eq!(by_bus(&client, caller, "dock.pin").await, expected);
    }
}
