//! What a heartbeat may use while nobody watches, its trial run, and the brief.

use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn the_owner_is_asked_once_at_set_up_and_that_holds_for_this_heartbeat_alone() {
    let (rig, _server, mut client) = Rig::running().await;
    let (site, other, mut desktop) = (Model::start().await, Model::start().await, Desktop::start(&rig).await);
    site.always("/", Reply::http(200, "content-type: text/plain\r\n", "Rain at noon"));
    let task = format!("Check the weather ({}/).", site.url);
    let set = json!({"command": "heartbeat", "when": "2093-03-01 8:00", "text": task, "commands": ["echo hi > log"], "tools": ["quiet.set"]});
    let (request, _) = rig.call_and_answer("schedule", set, &["allow"]).await;
    let host = site.url.replace("http://127.0.0.1", "localhost");
    assert_has(
        request["action"].as_str().unwrap(),
        &format!("reach {host}\n  run `echo hi > log`\n  use quiet.set"),
    );
    rig.ok(&["schedule", "heartbeat", "2093-03-01 8:00", "Another"]).await;
    rig.configure(NOBODY_ANSWERS);
    client.call::<()>(ROOT, "Service1.Reload", &()).await.unwrap();

    client.report("locked", true).await.unwrap();
    let quiet = ("surface", json!({"command": "call", "method": "quiet.set", "args": {"on": false}}));
    rig.model.script([Reply::calls(&[fetch(&site.url), bash("echo hi > log"), quiet]), Reply::text("")]);
    rig.ok(&["schedule", "try", "weather"]).await;
    client.pass_ends("heartbeat").await;
    client.report("locked", false).await.unwrap();
    assert_eq!(desktop.next().await.title, "A heartbeat passed its trial");
    assert_has(&rig.model.last_request().text(), "Rain at noon");
    assert_eq!(
        (rig.read("Souveraine/log"), rig.asked().await),
        ("hi\n".into(), vec!["schedule.heartbeat".into()])
    );

    for (name, call) in [
        ("weather", fetch(&other.url)),
        ("weather", bash("echo hi > log; ls")),
        ("another", fetch(&site.url)),
    ] {
        rig.model.script([Reply::calls(&[call]), Reply::text("")]);
        rig.ok(&["schedule", "try", name]).await;
        assert_eq!(desktop.next().await.title, "A heartbeat lacked your consent");
    }
    assert!(other.all_requests().is_empty() && site.all_requests().len() == 1);
    assert_eq!(
        rig.json(&["schedule", "list"]).await.as_array().unwrap().len(),
        2,
        "a trial ends no schedule"
    );
}

#[tokio::test]
async fn what_cannot_be_allowed_is_refused_with_its_cause() {
    let rig = Rig::new().await;
    for (option, value, cause) in [
        ("--tool", "bash", "shell commands under commands"),
        ("--tool", "mcp.mail.list", "a server in the config"),
        ("--host", "*.example.org", "not the name of a host"),
    ] {
        assert_has(&rig.fails(&["schedule", "heartbeat", option, value, "in 1 hour", "Look"]).await, cause);
    }
    rig.ok(&["schedule", "brief"]).await;
    assert_has(
        &rig.fails(&["schedule", "brief", "--when", "each morning"]).await,
        "is a brief at that time already",
    );
    assert_has(&rig.fails(&["schedule", "try", "brief"]).await, "no service is running");
}

#[tokio::test]
async fn a_heartbeat_is_told_what_set_it_off_unless_that_is_closed_to_the_agent() {
    let (rig, _server, mut client) = Rig::running().await;
    for (folder, is_told) in [("in", true), (".ssh", false)] {
        rig.ok(&["schedule", "heartbeat", &format!("when ~/{folder}/* appears"), "Look"]).await;
        rig.write(&format!("{folder}/bill.pdf"), "data");
        client.pass_ends("heartbeat").await;
        let request = rig.model.last_request().text();
        assert_eq!(
            request
                .split("<outside source")
                .skip(1)
                .any(|it| it.contains("~/in/* appears: bill.pdf has appeared")),
            is_told
        );
        assert_eq!(request.contains("bill.pdf"), is_told);
    }
}

#[tokio::test]
async fn the_brief_has_the_days_facts_and_comes_even_if_the_model_fails() {
    let rig = Rig::new().await;
    rig.configure("max_retries = 0\n[calendars.home]\npath = \"~/a.ics\"");
    rig.write("a.ics", ics("a", &format!("SUMMARY:Fair|DTSTART:{}|DURATION:P3D", in_minutes(-60))));
    let _server = rig.start().await;
    let mut desktop = Desktop::start(&rig).await;
    rig.ok(&["todo", "add", "Buy clay"]).await;
    rig.ok(&["remind", "in 1 second", "Pills"]).await;
    desktop.next().await;
    let receipt = rig.call("schedule", json!({"command": "brief", "when": "each morning"})).await.unwrap();
    assert_has(&receipt, "first unlock of the day");

    rig.model.script([Reply::text("A fair, and clay."), Reply::http(500, "", "")]);
    rig.ok(&["schedule", "try", "brief"]).await;
    assert_eq!(desktop.next().await.text, "A fair, and clay.");
    let told = rig.model.last_request().text();
    assert!(["Fair", "Buy clay", "• Pills"].iter().all(|fact| told.contains(fact)), "{told}");
    rig.ok(&["schedule", "try", "brief"]).await;
    let mut texts = String::new();
    while !texts.contains("Today:") {
        texts += &desktop.next().await.text;
    }
    assert!(rig.asked().await.is_empty());
    assert_has(
        rig.json(&["inbox"]).await[0]["text"].as_str().unwrap(),
        "Fair\nMissed:\n• Pills\nTodos:\n• Buy clay",
    );
}

#[tokio::test]
async fn a_heartbeat_of_an_agent_that_has_them_switched_off_says_so() {
    let (rig, _server, _) = Rig::running().await;
    rig.ok(&["agent", "set", "--pass", "heartbeat=off"]).await;
    let receipt = rig.ok(&["schedule", "heartbeat", "in 2 hours", "Check the backup"]).await;
    assert_has(&receipt, "turned off for this agent");
    let trial = rig.run(&["schedule", "try", "backup"]).await;
    assert_has(&(trial.out + &trial.err), "turned off for this agent");
}

#[tokio::test]
async fn the_list_says_of_a_heartbeat_that_it_has_backed_off_until_the_owner_is_back() {
    let rig = Rig::new().await;
    rig.ok(&["schedule", "heartbeat", "every hour", "Check the backup"]).await;
    let (job, agent) = (rig.json(&["schedule", "list"]).await[0].clone(), rig.json(&["agent", "show"]).await);
    let beats =
        json!({job["name"].as_str().unwrap(): {"file": job["file"], "repeats": true, "is_resting": true}});
    rig.write(
        ".souveraine/state/passes.json",
        json!({agent["id"].as_str().unwrap(): {"beats": beats}}).to_string(),
    );
    assert_has(&rig.ok(&["schedule", "list"]).await, "  every hour, but it skips runs until you are back");
    rig.ok(&["ask", "I am back"]).await;
    assert_lacks(&rig.ok(&["schedule", "list"]).await, "skips runs");
}
