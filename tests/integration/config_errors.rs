//! An error in the config stops only what needs its key.

use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn the_service_starts_and_answers_and_names_the_error() {
    let rig = Rig::new().await;
    rig.configure("temperature = warm\n[sever]\nenabled = false");
    let _server = rig.start().await;
    assert_eq!(rig.ok(&["ask", "hello"]).await, "ok\n");
    let (status, doctor) = (rig.ok(&["status"]).await, rig.run(&["doctor"]).await.out);
    for report in [&status, &doctor] {
        assert_has(report, "config.toml:4: temperature: ");
        assert_has(report, "config.toml:5: unknown key sever; did you mean server?");
        assert_has(report, "the HTTP API is off");
    }
    assert_lacks(&status, "\nhttp ");
}

#[tokio::test]
async fn without_its_model_the_agent_keeps_its_memory_and_its_reminders() {
    let rig = Rig::new().await;
    rig.configure("api_key = sk-very-secret");
    let _server = rig.start().await;
    let mut desktop = Desktop::start(&rig).await;
    let refusal = rig.fails(&["ask", "hello"]).await;
    assert_has(&refusal, "The config has an error: ");
    assert_lacks(&refusal, "very-secret");
    assert!(rig.model.requests().is_empty());
    rig.ok(&["memory", "read", "system/persona"]).await;
    rig.ok(&["remind", "in 1 second", "Pills"]).await;
    assert_eq!(desktop.next().await.text, "Pills");
}

#[tokio::test]
async fn a_typo_in_the_policy_stops_the_agents_actions_until_it_is_fixed() {
    let (rig, mut server, _) = Rig::running().await;
    let add_todo = async || rig.call("todo", json!({"command": "add", "text": "Glaze"})).await;
    rig.configure("[policy]\ntodo = \"dney\"");
    signal(server.pid(), Signal::HUP);
    server.logs("only you can take actions").await;
    assert_has(&add_todo().await.unwrap_err(), "config.toml:5: policy.todo: ");
    rig.ok(&["atmosphere", "set", "forest"]).await;

    rig.configure("");
    signal(server.pid(), Signal::HUP);
    server.logs("reloaded the config").await;
    add_todo().await.unwrap();
}

#[tokio::test]
async fn a_command_that_edits_the_config_works_beside_an_error_in_another_table() {
    let (rig, _server, _) = Rig::running().await;
    rig.configure("[logging]\nlevel = \"loud\"");
    rig.ok(&["model", "use", "other"]).await;
    rig.ask("hello").await;
    assert_eq!(rig.model.last_request().body["model"], "other");
}

#[tokio::test]
async fn background_work_waits_while_its_switches_cannot_be_read() {
    let rig = Rig::new().await;
    rig.configure("[consciousness]\nn1_enabled = no");
    let _server = rig.start().await;
    rig.ask("The kiln is hot").await;
    let passes = rig.json(&["status"]).await["passes"].clone();
    let subconscious = passes.as_array().unwrap().iter().find(|pass| pass["name"] == "subconscious").unwrap();
    assert_has(subconscious["waiting"].as_str().unwrap(), "config.toml:5: n1_enabled: ");
}

#[tokio::test]
async fn each_command_names_an_error_once() {
    let rig = Rig::new().await;
    let each_names_it_once = async || {
        let failing = ["status --agent nobody", "doctor --agent nobody", "status --remote nowhere"];
        for command in ["status", "doctor", "todo", "reload"].into_iter().chain(failing) {
            let run = rig.run(&command.split(' ').collect::<Vec<_>>()).await;
            for error in ["policy.bash: ", "\"loud\""] {
                assert_eq!(format!("{}{}", run.out, run.err).matches(error).count(), 1, "{command}: {run:?}");
            }
        }
    };
    let broken = "[policy]\nbash = 1\n[logging]\nlevel = \"loud\"";
    rig.configure(broken);
    each_names_it_once().await;

    rig.configure("");
    let _server = rig.start().await;
    rig.configure(broken);
    each_names_it_once().await;
    // The service has now read the broken file.
    each_names_it_once().await;
}
