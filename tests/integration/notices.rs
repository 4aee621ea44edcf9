//! Notifications of thoughts, answers and requests for consent.

use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn messages_wait_while_the_person_is_busy_and_come_as_one_digest_once() {
    let (rig, server, client) = Rig::running().await;
    let mut desktop = Desktop::start(&rig).await;
    client.report("do_not_disturb", true).await.unwrap();
    rig.model.script([Reply::text("It is <b>done</b>."), Reply::text("It failed."), Reply::text("Third")]);
    for _ in 0..2 {
        rig.ok(&["ask", "--notify", "well?"]).await;
    }
    rig.ok(&["remind", "in 1 second", "Pills"]).await;
    let reminder = desktop.next().await;
    assert_eq!(reminder.text, "Pills", "a reminder does not wait");
    desktop.press(reminder.number, "done").await;

    client.report("do_not_disturb", false).await.unwrap();
    let digest = desktop.next().await;
    assert_eq!(digest.title, "2 messages that waited");
    assert_eq!(digest.text, "• It is &lt;b&gt;done&lt;/b&gt;.\n• It failed.");
    client.report("screen_shared", true).await.unwrap();
    assert_has(&desktop.next().await.text, "hidden");
    client.report("screen_shared", false).await.unwrap();
    assert_eq!(desktop.next().await.number, digest.number);

    rig.ok(&["remind", "in 1 second", "Later"]).await;
    let reminder = desktop.next().await.number;
    desktop.press(reminder, "done").await;
    server.end(Signal::TERM).await;
    let _server = rig.start().await;
    rig.ok(&["ask", "--notify", "well?"]).await;
    assert_eq!(desktop.next().await.text, "Third");
}

#[tokio::test]
async fn opening_a_heartbeats_question_leads_to_a_conversation_where_the_agent_knows_it() {
    let (rig, _server, mut client) = Rig::running().await;
    let mut desktop = Desktop::start(&rig).await;
    let question = json!({"content": "Shall I look into the backup?", "urgency": "high"});
    rig.model
        .script([Reply::calls(&[("inbox", question)]), Reply::text("Nothing to say, but here is a remark.")]);
    rig.ok(&["schedule", "heartbeat", "in 1 second", "Check the backup"]).await;
    let shown = desktop.next().await;
    assert_eq!((shown.title.as_str(), shown.text.as_str()), ("Souveraine", "Shall I look into the backup?"));
    assert_has(
        rig.model.request(0).await.last(),
        "<context source=\"heartbeat\">You or the person set this heartbeat.",
    );
    assert!(rig.entries("user").await.is_empty() && rig.entries("assistant").await.is_empty());

    rig.ok(&["ask", "--new", "something else"]).await;
    desktop.press(shown.number, "default").await;
    let conversation: String = client.signal("Opened").await;
    while String::try_from(client.changed("CurrentConversation").await).unwrap() != conversation {}
    rig.ask("yes").await;
    let request = rig.model.last_request().text();
    assert!(
        request.contains("heartbeat check-the-backup")
            && request.contains("Shall I look")
            && !request.contains("something else"),
        "{request}"
    );
}

#[tokio::test]
async fn only_a_request_that_no_client_shows_is_a_notification_and_it_goes_with_the_answer() {
    let (rig, _server, mut client) = Rig::running().await;
    let mut desktop = Desktop::start(&rig).await;
    let write = || Reply::calls(&[("write", json!({"path": "~/diary", "content": "a secret"}))]);
    rig.model.script([write(), write()]);
    let mut chat = Terminal::run(&rig, &["ask", "--new", "go"]);
    chat.shows("Allow?").await;
    rig.ok(&["agent", "create", "Mira"]).await;
    let owner = async {
        let shown = desktop.next().await;
        assert_eq!(
            (shown.title.as_str(), shown.text.contains("secret")),
            ("Mira asks for your consent", false)
        );
        desktop.press(shown.number, "default").await;
        client.signal::<String>("Opened").await;
        let pending = rig.json(&["consent", "list"]).await;
        rig.ok(&["consent", "deny", pending[1]["id"].as_str().unwrap()]).await;
    };
    tokio::join!(owner, rig.ok(&["ask", "--agent", "Mira", "go"]));
    rig.ok(&["remind", "in 1 second", "Later"]).await;
    assert_eq!(desktop.next().await.text, "Later");
    assert!(!rig.read(".souveraine/state/outbox.json").contains("consent"));
}

#[tokio::test]
async fn status_and_a_receipt_say_when_there_is_no_server() {
    let (rig, _server, _) = Rig::running().await;
    let said = async || rig.ok(&["status"]).await + &rig.ok(&["remind", "in 1 hour", "Glaze"]).await;
    let without = said().await;
    assert_has(&without, "reminders wait");
    assert_has(&without, "No notification server");
    let _desktop = Desktop::start(&rig).await;
    let with = said().await;
    assert!(with.contains("a server is running") && !with.contains("No notification server"), "{with}");
}
