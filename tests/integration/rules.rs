//! Rules, and calls that carry `until`. `tests/desktop` runs the unplug rule on faked hardware.

use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

const PIN: &str = r#"dock.pin {"app": "foot"}"#;

#[tokio::test]
async fn the_agent_writes_a_rule_the_owner_approves_once_and_it_runs_with_no_model() {
    let (rig, _server, mut client) = Rig::running().await;
    let dock = Dock::register(&rig).await.unwrap();
    rig.surface("quiet.set", json!({"on": true})).await;
    client.report("screen_shared", false).await.unwrap();
    let calls = json!([{"method": "dock.pin", "args": {"app": "foot"}}]);
    let rule = json!({"command": "rule", "when": "when screen.shared is yes", "calls": calls, "until": "screen.shared is no"});
    assert!(rig.call_and_answer("schedule", rule.clone(), &["deny"]).await.1.is_err());
    let (request, _) = rig.call_and_answer("schedule", rule, &["allow"]).await;
    assert_has(
        request["action"].as_str().unwrap(),
        "each time: when screen.shared is yes\n  dock.pin {\"app\":\"foot\"}\nand put that back",
    );
    assert!(request["always"].is_null());
    // Once this reminder has run, the scheduler has seen the rule.
    rig.ok(&["remind", "in 1 second", "Sooner"]).await;
    client.schedule_runs("reminder").await;

    let asked = rig.model.requests().len();
    for _ in 0..2 {
        client.report("screen_shared", true).await.unwrap();
        client.schedule_runs("rule").await;
        assert_eq!(dock.pinned(), ["foot"]);
        client.report("screen_shared", false).await.unwrap();
        client.schedule_runs("undo").await;
        assert!(dock.pinned().is_empty());
    }
    let trail = rig.ok(&["trail", "-n", "2"]).await;
    assert!(
        trail.contains("the rule dock-pin-app") && trail.contains("the end of an until, to undo"),
        "{trail}"
    );
    assert_eq!(rig.model.requests().len(), asked);
}

#[tokio::test]
async fn an_until_waits_for_its_provider_and_for_the_unlock() {
    let (rig, server, _) = Rig::running().await;
    let dock = Dock::register(&rig).await.unwrap();
    let call = json!({"command": "call", "method": "dock.pin", "args": {"app": "foot"}, "until": "I lock"});
    assert_has(&rig.call("surface", call).await.unwrap(), "it will be put back: I lock");
    server.end(Signal::KILL).await;
    let _server = rig.start().await;
    let mut client = rig.client().await;
    client.report("locked", true).await.unwrap();
    client.signal::<String>("Ended").await;
    dock.offer().await.unwrap();
    client.signal::<String>("Ended").await;
    assert_eq!(dock.pinned(), ["foot"]);
    client.report("locked", false).await.unwrap();
    client.schedule_runs("undo").await;
    assert!(dock.pinned().is_empty());
}

#[tokio::test]
async fn what_the_person_has_changed_since_is_not_put_back() {
    let (rig, _server, mut client) = Rig::running().await;
    assert_has(
        &rig.ok(&["atmosphere", "set", "forest", "--until", "I lock"]).await,
        "It will be put back: I lock",
    );
    rig.ok(&["atmosphere", "set", "#123456"]).await;
    client.report("locked", true).await.unwrap();
    client.schedule_runs("undo").await;
    assert_eq!(rig.json(&["atmosphere"]).await["name"], "#123456");
}

#[tokio::test]
async fn a_rule_or_an_until_that_cannot_work_is_refused_with_the_cause() {
    let (rig, _server, _) = Rig::running().await;
    let dock = Dock::register(&rig).await.unwrap();
    for (arguments, cause) in [
        (&["schedule", "rule", "when I unplug", "dim the screen"][..], "is not a call"),
        (&["schedule", "rule", "when I unplug", "dock.pin {}"], "app"),
        (&["schedule", "rule", "when I unplug", "atmosphere.set {\"name\": \"?\"}"], "is not an atmosphere"),
        (&["schedule", "rule", "when I unplug", "dock.clear", "--until", "noon"], "cannot be undone"),
        (&["schedule", "rule", "when I unplug", PIN, "--until", "every day at 9"], "one time or one change"),
        (&["surface", "call", "dock.clear", "--until", "noon"], "cannot be undone"),
        (&["surface", "call", "dock.pin", r#"{"app": "foot"}"#, "--until", "2020-01-01"], "is past"),
    ] {
        assert_has(&rig.fails(arguments).await, cause);
    }
    assert!(dock.pinned().is_empty() && rig.json(&["schedule", "list"]).await == json!([]));
}

#[tokio::test]
async fn the_policys_denial_binds_a_rule_too() {
    let rig = Rig::new().await;
    rig.configure("[policy]\n\"atmosphere.set\" = \"deny\"");
    let _server = rig.start().await;
    let mut client = rig.client().await;
    rig.ok(&["schedule", "rule", "in 1 second", r#"atmosphere.set {"name": "forest"}"#]).await;
    client.schedule_runs("rule").await;
    assert_has(&rig.ok(&["trail", "-n", "1"]).await, "policy denies atmosphere.set");
}

#[tokio::test]
async fn a_rules_command_is_approved_once_holds_up_no_reminder_and_can_be_undone() {
    let (rig, _server, mut client) = Rig::running().await;
    let (site, mut desktop) = (Model::start().await, Desktop::start(&rig).await);
    site.script_at("/", [Reply::stream().hold()]);
    let command = format!("curl --silent {}; mv ~/in/*.pdf ~/in/filed", site.url);
    let args = json!({"command": command, "folders": ["~/in"], "hosts": [site.url]});
    let rule = json!({"command": "rule", "when": "when ~/in/*.pdf appears", "calls": [{"method": "bash", "args": args}]});
    let (request, _) = rig.call_and_answer("schedule", rule, &["allow"]).await;
    assert_has(
        request["action"].as_str().unwrap(),
        &format!("may change ~/in, which may reach {}:\n    {command}", site.url),
    );
    rig.write("in/bill.pdf", "data");
    client.schedule_runs("rule").await;
    rig.ok(&["remind", "in 1 second", "On time"]).await;
    assert_eq!(desktop.next().await.text, "On time");

    site.release();
    let has_ended =
        |action: &&serde_json::Value| action["request"]["method"] == "bash" && !action["result"].is_null();
    let action = loop {
        client.signal::<String>("Ended").await;
        if let Some(action) = rig.json(&["trail"]).await.as_array().unwrap().iter().find(has_ended) {
            break action.clone();
        }
    };
    assert!(rig.path("in/filed").exists() && rig.asked().await == ["schedule.rule"], "{action}");
    rig.ok(&["undo", action["id"].as_str().unwrap()]).await;
    assert_eq!(rig.read("in/bill.pdf"), "data");
}

#[tokio::test]
async fn a_rules_command_gets_no_more_than_it_named_and_its_failure_is_told() {
    let (rig, site) = (Rig::new().await, Model::start().await);
    rig.configure(NOBODY_ANSWERS);
    let _server = rig.start().await;
    let mut desktop = Desktop::start(&rig).await;
    let call =
        format!("bash {}", json!({"command": format!("curl --silent {}; echo No space; exit 3", site.url)}));
    rig.ok(&["schedule", "rule", "in 1 second", &call]).await;
    let text = desktop.next().await.text;
    assert!(
        text.contains("exit status: 3") && text.ends_with("No space") && site.all_requests().is_empty(),
        "{text}"
    );
    let wide = r#"bash {"command": "ls", "widen": true}"#;
    assert_has(&rig.fails(&["schedule", "rule", "noon", wide]).await, "unknown field `widen`");
}

#[tokio::test]
async fn a_link_does_not_lead_a_rules_command_to_a_folder_that_was_not_approved() {
    let rig = Rig::new().await;
    rig.write("Documents/will", "mine");
    rig.write("Souveraine/notes", "");
    std::os::unix::fs::symlink(rig.path("Documents"), rig.path("Souveraine/out")).unwrap();
    let (_server, mut desktop) = (rig.start().await, Desktop::start(&rig).await);
    rig.ok(&["schedule", "rule", "in 1 second", r#"bash {"command": "rm out/will", "folders": ["out"]}"#])
        .await;
    assert_has(&desktop.next().await.text, "out leads to");
    assert_eq!(rig.read("Documents/will"), "mine");
}

#[tokio::test]
async fn a_one_time_command_that_a_restart_cuts_off_is_reported() {
    let (rig, server, mut client) = Rig::running().await;
    let state = Changes::below(&rig.path(".souveraine/state"));
    rig.ok(&["schedule", "rule", "in 1 second", r#"bash {"command": "sleep 600"}"#]).await;
    client.schedule_runs("rule").await;
    state.until(|| rig.path(".souveraine/state/running-rules.json").exists()).await;
    server.end(rustix::process::Signal::KILL).await;
    let (_server, mut desktop) = (rig.start().await, Desktop::start(&rig).await);
    assert_has(&desktop.next().await.title, "was interrupted");
}

#[tokio::test]
async fn a_rule_whose_surface_hangs_holds_up_no_reminder() {
    let (rig, _server, mut client) = Rig::running().await;
    let (dock, mut desktop) = (Dock::register(&rig).await.unwrap(), Desktop::start(&rig).await);
    dock.behave(Behaviour::Hanging);
    rig.ok(&["schedule", "rule", "in 1 second", &[PIN; 10].join("\n")]).await;
    dock.invoked().await;
    rig.ok(&["remind", "in 1 second", "Pills"]).await;
    assert_eq!(desktop.next().await.text, "Pills");
    client.schedule_runs("reminder").await;
    assert_has(&rig.ok(&["schedule", "list"]).await, "dock.pin");
}

#[tokio::test]
async fn a_rule_whose_until_is_past_says_that_it_did_not_run() {
    let rig = Rig::new().await;
    let _server = rig.start().await;
    let mut desktop = Desktop::start(&rig).await;
    let call = r#"atmosphere.set {"name": "forest"}"#;
    rig.ok(&["schedule", "rule", "when I unplug", call, "--until", "2093-01-01"]).await;
    let file = rig.json(&["schedule", "list"]).await[0]["file"].take();
    let file = file.as_str().unwrap();
    std::fs::write(file, std::fs::read_to_string(file).unwrap().replace("2093", "2020")).unwrap();
    rig.ok(&["schedule", "try", "forest"]).await;
    assert_has(&desktop.next().await.text, "it did not run");
}

#[tokio::test]
async fn a_rules_receipt_shows_the_day_on_which_it_ends() {
    let rig = Rig::new().await;
    let call = r#"atmosphere.set {"name": "forest"}"#;
    let receipt = rig.ok(&["schedule", "rule", "2093-03-01 18:30", call, "--until", "18:20"]).await;
    assert_has(&receipt, "2093-03-02 18:20");
}
