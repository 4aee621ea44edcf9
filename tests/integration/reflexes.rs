//! Reflexes: what matches, how it is gated and recorded, and how one is learned.

use std::collections::HashMap;

use serde_json::{Value, json};
use zbus::OwnedVariant;

use crate::support::*;

const LAMP: &str = r#"surface = "lamp"
[methods.dim]
parameters = [{ name = "percent", type = "integer", min = 0, max = 100 }]
phrases = ["[dim] [the] lamp [to] $percent [percent]", { say = "lamp off", arguments = { percent = 0 } }, "dim $percent"]
effect = "reversible"
run = ["lamp", "$percent"]
[methods.fade]
parameters = [{ name = "seconds", type = "integer" }]
phrases = ["dim $seconds"]
effect = "reversible"
run = ["lamp", "$seconds"]
"#;

async fn with_lamp() -> (Rig, Server, Client) {
    let (rig, server, client) = Rig::running().await;
    rig.install("lamp", "echo $1 > ~/level");
    rig.write(".souveraine/surfaces/lamp.toml", LAMP);
    (rig, server, client)
}

/// Returns the reply, or `None` if the text matches no reflex.
async fn reflex(client: &Client, text: &str) -> Option<String> {
    let reply: HashMap<String, OwnedVariant> =
        client.call(&client.agent, "Agent1.Reflex", &(text,)).await.unwrap();
    bool::try_from(&reply["matched"]).unwrap().then(|| <&str>::try_from(&reply["reply"]).unwrap().to_owned())
}

#[tokio::test]
async fn only_a_whole_message_with_one_meaning_is_a_reflex() {
    let (rig, _server, client) = with_lamp().await;
    for (text, meaning) in [
        ("Dim the lamp to thirty-five percent.", "lamp.dim percent=35"),
        ("lamp 100%", "lamp.dim percent=100"),
        ("Lamp off, please!", "lamp.dim percent=0"),
        ("open foot", "apps.launch app=foot"),
        ("Dark theme", "atmosphere.set name=dark"),
        ("Timer ten minutes", "Set a timer for 10 minutes"),
        ("Set a 5-minute timer.", "Set a timer for 5 minutes"),
        ("set a timer for half an hour", "Set a timer for half an hour"),
        ("start a timer for an hour and a half", "Set a timer for an hour and a half"),
        ("set a second timer", ""),
        ("lamp 300", ""),
        ("dim 3", ""),
        ("why is the lamp off", ""),
        ("lamp off tomorrow", ""),
        ("open the door", ""),
        ("timer for the eggs", ""),
        ("set a timer for 5 minutes and call Ana", ""),
        ("make it a reflex", ""),
    ] {
        let found: String = client.call(&client.agent, "Agent1.FindReflex", &(text,)).await.unwrap();
        assert_eq!(found, meaning, "{text}");
    }
    rig.configure("[reflexes]\nenabled = false");
    client.call::<()>(ROOT, "Service1.Reload", &()).await.unwrap();
    assert_eq!(reflex(&client, "lamp off").await, None);
}

#[tokio::test]
async fn a_reflex_needs_no_model_passes_the_gate_and_is_known_to_the_agent() {
    let (rig, _server, client) = with_lamp().await;
    reflex(&client, "lamp 30").await.unwrap();
    assert_eq!(rig.read("level"), "30\n");
    assert_has(&reflex(&client, "timer ten minutes").await.unwrap(), "A timer is set for 10 minutes.");
    assert_eq!(rig.json(&["schedule", "list"]).await[0]["text"], "Timer: 10 minutes");
    assert!(rig.model.all_requests().is_empty());

    rig.configure("[policy]\nlamp = \"deny\"");
    client.call::<()>(ROOT, "Service1.Reload", &()).await.unwrap();
    assert_has(&reflex(&client, "lamp off").await.unwrap(), "the owner's policy denies lamp.dim");
    rig.ok(&["ask", "What did I do?"]).await;
    let told = rig.model.last_request().last().to_owned();
    assert_has(
        &told,
        r#"said "lamp 30". That was carried out without you, as lamp.dim {"percent":30}, and it is done."#,
    );
    assert_has(&told, "and it did not work");
}

#[tokio::test]
async fn light_and_dark_keep_the_colours_and_can_be_undone() {
    let (rig, _server, client) = Rig::running().await;
    let state = || serde_json::from_str::<Value>(&rig.read(".souveraine/state/atmosphere.json")).unwrap();
    rig.ok(&["atmosphere", "set", "ocean"]).await;
    assert_eq!(reflex(&client, "light mode").await.unwrap(), "Done.");
    assert_eq!([&state()["scheme"], &state()["name"]], ["light", "ocean_depths"]);
    rig.ok(&["undo"]).await;
    assert_eq!([&state()["scheme"], &state()["name"]], ["dark", "ocean_depths"]);
}

#[tokio::test]
async fn ask_uses_a_reflex_only_when_no_model_can_be_reached() {
    let (rig, _server, client) = with_lamp().await;
    assert_eq!(rig.ok(&["ask", "lamp 30"]).await, "ok\n");
    assert!(!rig.path("level").exists());

    rig.write(".souveraine/config.toml", "");
    client.call::<()>(ROOT, "Service1.Reload", &()).await.unwrap();
    assert_has(&rig.fails(&["ask", "--as", "background", "lamp 20"]).await, "No model is set up");
    assert_has(&rig.fails(&["ask", "--incognito", "lamp 20"]).await, "No model is set up");
    assert_has(&rig.fails(&["ask", "make the lamp nice"]).await, "No model is set up");
    assert!(!rig.path("level").exists());
    rig.ok(&["ask", "lamp 40"]).await;
    assert_eq!(rig.read("level"), "40\n");
}

#[tokio::test]
async fn the_third_time_brings_an_offer_and_the_reflex_can_be_listed_removed_and_forgotten() {
    let (rig, _server, client) = with_lamp().await;
    let mut offers = Vec::new();
    for said in ["Movie time", "movie time!", "movie time."] {
        let call = json!({"command": "call", "method": "lamp.dim", "args": {"percent": 10}});
        rig.model.script([Reply::calls(&[("surface", call)])]);
        offers.push(rig.run(&["ask", said]).await.err.contains("make it a reflex"));
    }
    assert_eq!(offers, [false, false, true]);
    assert_eq!(reflex(&client, "movie time").await, None);
    assert_eq!(rig.ok(&["ask", "Make it a reflex."]).await, "“movie time” is now a reflex.\n");
    rig.write("level", "");
    reflex(&client, "Movie time!").await.unwrap();
    assert_eq!(rig.read("level"), "10\n");
    assert_eq!(rig.json(&["reflex", "list"]).await[0]["phrase"], "movie time");
    rig.ok(&["reflex", "remove", "movie", "time"]).await;
    assert_eq!(reflex(&client, "movie time").await, None);

    assert_has(&rig.fails(&["reflex", "add", "cosy", "lamp.dim"]).await, "percent is missing");
    rig.ok(&["reflex", "add", "porphyria light", "lamp.dim", r#"{"percent": 5}"#]).await;
    rig.ok(&["memory", "forget", "porphyria", "--yes"]).await;
    assert_lacks(&rig.ok(&["reflex", "list"]).await, "yours");
}
