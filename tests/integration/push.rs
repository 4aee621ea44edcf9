//! Pushes of what nobody saw, through a real ntfy server.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::*;

const REMINDER: &str = "A reminder is waiting.";
const MESSAGE: &str = "A message is waiting.";
const SHOW_TEXT: &str = "show_text = true";

/// Starts the service with `more` in its `[push]` table.
async fn with_push(more: &str) -> (Rig, Ntfy, Server, Client) {
    let (rig, ntfy) = (Rig::new().await, Ntfy::start().await);
    rig.configure(&format!("{PRIVATE_IS_OPEN}\n{}", ntfy.config(more)));
    let server = rig.start().await;
    let client = rig.client().await;
    (rig, ntfy, server, client)
}

async fn status(rig: &Rig) -> Option<Value> {
    let status = rig.json(&["status"]).await;
    status["neighbours"].as_array().unwrap().iter().find(|it| it["name"] == "push").cloned()
}

/// Waits until `status` says this of pushes.
async fn reports(rig: &Rig, detail: &str) {
    soon(detail, async { while status(rig).await.unwrap()["detail"] != detail {} }).await;
}

#[tokio::test]
async fn a_reminder_is_handed_over_ahead_and_follows_its_file() {
    let (rig, mut ntfy, server, _) = with_push("").await;
    let job = rig.json(&["remind", "in 2 hours", "Call the clinic"]).await;
    let due = job["next"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_second();
    let first = ntfy.holds(&[REMINDER]).await.remove(0);
    assert!((due + 10..due + 75).contains(&first["time"].as_i64().unwrap()), "{first} {due}");
    assert_lacks(&first.to_string(), "clinic");
    reports(&rig, "1 reminder is handed over").await;
    assert_lacks(&rig.read(".souveraine/state/push.json"), "clinic");

    server.end(Signal::TERM).await;
    std::fs::write(job["file"].as_str().unwrap(), "---\nwhen: in 5 hours\n---\nCall the clinic").unwrap();
    rig.configure(&ntfy.config(SHOW_TEXT));
    let _server = rig.start().await;
    let moved = ntfy.holds(&["Reminder: Call the clinic"]).await.remove(0);
    assert!(moved["time"].as_i64().unwrap() > due + 2 * 3600);
    rig.ok(&["memory", "forget", "clinic", "--yes"]).await;
    ntfy.holds(&["Reminder: Call the [forgotten]"]).await;
    rig.ok(&["schedule", "cancel", "call"]).await;
    ntfy.holds(&[]).await;
}

#[tokio::test]
async fn a_reminder_that_is_seen_is_withdrawn_and_one_behind_the_lock_stays_until_the_user_is_back() {
    let (rig, mut ntfy, _server, client) = with_push(SHOW_TEXT).await;
    let mut desktop = Desktop::start(&rig).await;
    client.report("locked", true).await.unwrap();
    rig.ok(&["remind", "in 1 second", "Pills"]).await;
    assert_has(&desktop.next().await.text, "hidden");
    ntfy.holds(&["Reminder: Pills"]).await;
    client.report("locked", false).await.unwrap();
    assert_eq!(desktop.next().await.text, "Pills");
    ntfy.holds(&[]).await;

    rig.ok(&["remind", "in 1 second", "Bread"]).await;
    assert_eq!(desktop.next().await.text, "Bread");
    rig.ok(&["remind", "in 1 hour", "Last"]).await;
    ntfy.holds(&["Reminder: Last"]).await;
}

#[tokio::test]
async fn a_push_outlasts_a_restart_and_an_unreachable_server_and_comes_once() {
    let (rig, mut ntfy, mut server, _) = with_push("").await;
    ntfy.set_reachable(false);
    rig.ok(&["ask", "--notify", "well?"]).await;
    let logged = server.logs("a push cannot be sent yet").await;
    let (status, doctor) = (rig.ok(&["status"]).await, rig.run(&["doctor"]).await.out);
    assert_has(&status, "next try in");
    for text in [logged, status, doctor] {
        assert_has(&text, "the server cannot be reached");
        assert_lacks(&text, TOPIC);
    }

    server.end(Signal::KILL).await;
    let mut server = rig.start().await;
    server.logs("a push cannot be sent yet").await;
    ntfy.set_reachable(true);
    ntfy.holds(&[MESSAGE]).await;
    reports(&rig, "nothing waits to be sent").await;

    server.end(Signal::TERM).await;
    let _server = rig.start().await;
    let client = rig.client().await;
    client.report("locked", true).await.unwrap();
    rig.ok(&["remind", "in 1 hour", "Last"]).await;
    ntfy.holds(&[MESSAGE, REMINDER]).await;
}

#[tokio::test]
async fn a_server_that_never_answers_does_not_hold_up_a_reminder() {
    let rig = Rig::new().await;
    let silent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    rig.configure(&format!("[push]\nurl = \"http://{}/topic\"", silent.local_addr().unwrap()));
    let _server = rig.start().await;
    let mut desktop = Desktop::start(&rig).await;
    rig.ok(&["remind", "in 1 hour", "Later"]).await;
    let _request = soon("a request", silent.accept()).await.unwrap();
    rig.ok(&["remind", "in 1 second", "Pills"]).await;
    let shown = desktop.next().await;
    assert_eq!((shown.title.as_str(), shown.text.as_str()), ("Reminder", "Pills"));
}

#[tokio::test]
async fn text_stays_text_and_private_text_stays_here() {
    let (rig, mut ntfy, _server, client) = with_push(SHOW_TEXT).await;
    client.report("locked", true).await.unwrap();
    let odd = "Grüße \"x\" \\n {{.message}} =?UTF-8?B?8J+HqfCfh6o=?=\nX-Email: a@example.org";
    rig.model.script([Reply::text(odd)]);
    rig.ok(&["ask", "--notify", "well?"]).await;
    ntfy.holds(&[&format!("Souveraine: {odd}")]).await;

    rig.pipe("The diagnosis", &["memory", "write", "private/health"]).await;
    let remind = json!({"command": "remind", "when": "in 1 hour", "text": "The diagnosis"});
    rig.model.script([
        Reply::calls(&[memory_read("private/health")]),
        Reply::calls(&[("schedule", remind)]),
        Reply::text("The diagnosis"),
    ]);
    rig.ok(&["ask", "--notify", "and now?"]).await;
    rig.model.script([Reply::text("Harmless")]);
    rig.ok(&["ask", "--new", "--notify", "well?"]).await;
    ntfy.holds(&[&format!("Souveraine: {odd}"), MESSAGE, "Souveraine: Harmless", REMINDER]).await;
    assert_lacks(&json!(ntfy.events().await).to_string(), "diagnosis");
}

#[tokio::test]
async fn the_longest_reminder_is_clipped_to_what_the_server_takes() {
    let (rig, mut ntfy, _server, _) = with_push(SHOW_TEXT).await;
    rig.ok(&["remind", "in 1 hour", &format!("a{}", "\"".repeat(4095))]).await;
    let quotes = |count| "\"".repeat(count);
    ntfy.holds(&[&format!("Reminder: a{}\n[… 2106 bytes left out …]\n{}", quotes(989), quotes(1000))]).await;
}

#[tokio::test]
async fn a_request_for_consent_is_pushed_and_goes_with_its_answer() {
    let (rig, mut ntfy, _server, _) = with_push(SHOW_TEXT).await;
    rig.model.script([Reply::calls(&[("write", json!({"path": "~/diary", "content": "a secret"}))])]);
    let owner = async {
        ntfy.holds(&["Souveraine asks for your consent."]).await;
        let pending = rig.json(&["consent", "list"]).await;
        rig.ok(&["consent", "deny", pending[0]["id"].as_str().unwrap()]).await;
        ntfy.holds(&[]).await;
    };
    tokio::join!(owner, rig.ok(&["ask", "go"]));
}

#[tokio::test]
async fn doctor_tests_the_address_and_the_token_without_showing_them() {
    let (rig, mut ntfy) = (Rig::new().await, Ntfy::start().await);
    let good = ntfy.config("");
    let [url, token] = [1, 3].map(|part| good.split('"').nth(part).unwrap());
    rig.write("token", token);
    for (config, said) in [
        (good.replace(token, "${FILE:~/token}"), "the ntfy topic can be written to"),
        (good.replace(token, ""), "wants a push.token"),
        (good.replace("tk_kiln", "tk_else"), "does not accept push.token"),
        (good.replace(token, "${ENV:NONE}"), "the secret ${ENV:NONE} is missing"),
        (good.replace("http://", ""), "push.url must be like"),
        (good.replace(url, &format!("{}/{TOPIC}", rig.model.url)), "not as ntfy 2.16 or later does"),
    ] {
        rig.configure(&config);
        let doctor = rig.run(&["doctor"]).await.out;
        assert_has(&doctor, said);
        assert_lacks(&doctor, "canary");
    }
    ntfy.holds(&[]).await;
}

#[tokio::test]
async fn pushes_begin_and_end_with_a_reload() {
    let ((rig, server, _), mut ntfy) = (Rig::running().await, Ntfy::start().await);
    rig.ok(&["remind", "in 1 hour", "Pills"]).await;
    assert!(status(&rig).await.is_none() && !rig.path(".souveraine/state/push.json").exists());
    rig.configure(&ntfy.config(""));
    signal(server.pid(), Signal::HUP);
    ntfy.holds(&[REMINDER]).await;
    rig.configure("");
    signal(server.pid(), Signal::HUP);
    ntfy.holds(&[]).await;
}
