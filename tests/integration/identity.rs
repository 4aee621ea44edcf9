//! An agent's one name, and its own switches for the passes.

use serde_json::{Value, json};

use crate::support::*;

const PERSONA: [&str; 3] = ["memory", "append", "system/persona"];

async fn prompt(rig: &Rig) -> String {
    rig.ok(&["ask", "hello"]).await;
    rig.model.last_request().system().to_owned()
}

async fn profile(rig: &Rig) -> Value {
    let id = rig.json(&["agent", "show"]).await["id"].take();
    rig.read(&format!(".souveraine/server/agents/{}/agent.json", id.as_str().unwrap())).parse().unwrap()
}

#[tokio::test]
async fn the_agent_takes_a_name_only_with_consent_and_then_has_only_that() {
    let rig = Rig::new().await;
    rig.configure("[policy]\nagent = \"allow\"");
    let _server = rig.start().await;
    let note = json!({"command": "append", "path": "system/persona", "content": "My name is Mira."});
    assert_has(&rig.call("memory", note).await.unwrap(), r#"call agent like this: {"rename":"Mira"}"#);

    let (request, output) = rig.call_and_answer("agent", json!({"rename": " Mira "}), &["deny"]).await;
    assert_has(request["action"].as_str().unwrap(), "take the name \"Mira\"");
    assert!(output.is_err() && request["always"].is_null(), "{request}");
    assert_lacks(&prompt(&rig).await, "Mira");

    let (_, output) = rig.call_and_answer("agent", json!({"rename": "Mira"}), &["allow"]).await;
    assert_eq!(output.unwrap(), "My name is now Mira.");
    assert_eq!(profile(&rig).await["name"], "Mira");
    let prompt = prompt(&rig).await;
    assert_has(&prompt, "You are Mira");
    assert_lacks(&prompt, "Souveraine");
}

#[tokio::test]
async fn a_name_that_is_taken_or_invalid_is_refused_before_anyone_is_asked() {
    let (rig, _server, _) = Rig::running().await;
    rig.ok(&["agent", "create", "Mira"]).await;
    for (name, why) in [("mira", "already an agent named"), ("Two\nlines", "on one line")] {
        assert_has(&rig.call("agent", json!({"rename": name})).await.unwrap_err(), why);
    }
}

#[tokio::test]
async fn the_owners_rename_reaches_the_persona_in_the_prompt_and_changes_no_file() {
    let rig = Rig::new().await;
    rig.ok(&["agent", "set", "--rename", "Sam"]).await;
    rig.pipe("I am Sam. Sam likes clay.", &PERSONA).await;
    rig.pipe("Sam is their brother.", &["memory", "append", "system/human"]).await;
    rig.ok(&["agent", "set", "--rename", "Mira"]).await;
    let prompt = prompt(&rig).await;
    assert_has(&prompt, "I am Mira. Mira likes clay.");
    assert_has(&prompt, "Sam is their brother.");
    assert_has(&rig.ok(&["memory", "read", "system/persona"]).await, "I am Sam.");
}

#[tokio::test]
async fn the_owner_is_told_once_of_a_name_that_only_the_persona_has() {
    let rig = Rig::new().await;
    rig.pipe("- **Name:** Ash", &PERSONA).await;
    assert_has(&prompt(&rig).await, "**Name:** Souveraine");
    assert_has(&rig.read(".souveraine/state/outbox.json"), "--rename 'Ash'");
    rig.write(".souveraine/state/outbox.json", "[]");
    prompt(&rig).await;
    assert_eq!(rig.read(".souveraine/state/outbox.json"), "[]");
}

#[tokio::test]
async fn each_pass_is_switched_for_one_agent_and_the_configs_off_still_holds() {
    let rig = Rig::new().await;
    rig.configure("[consciousness]\narchivist_enabled = false");
    let _server = rig.start().await;
    rig.ok(&["agent", "create", "Mira", "--pass", "heartbeat=off"]).await;
    let shown = rig.ok(&["agent", "set", "--pass", "subconscious=off", "--pass", "reflection=off"]).await;
    assert_has(&shown, "reflection, subconscious off");
    rig.ok(&["agent", "set", "--pass", "reflection=on", "--pass", "archivist=on"]).await;
    assert_eq!(profile(&rig).await["passes_off"], json!(["subconscious"]));
    for (agent, expected) in
        [("Souveraine", ["heartbeat", "reflection"]), ("Mira", ["subconscious", "reflection"])]
    {
        let status = rig.json(&["status", "--agent", agent]).await;
        let enabled = status["passes"].as_array().unwrap().iter().filter(|pass| pass["enabled"] == true);
        assert_eq!(enabled.map(|pass| &pass["name"]).collect::<Vec<_>>(), expected);
    }
    assert_has(&rig.run(&["agent", "set", "--pass", "dreams=off"]).await.err, "the passes are subconscious");
}
