//! Calendars in files and feeds, and what the agent, the body and reminders make of them.

use serde_json::json;

use crate::support::*;

const IN_FOLDER: &str = "[calendars.home]\npath = \"~/cal\"";

fn event(rig: &Rig, name: &str, minutes: i64, more: &str) {
    let lines =
        format!("SUMMARY:{name}|DTSTART:{}|DTEND:{}{more}", in_minutes(minutes), in_minutes(minutes + 60));
    rig.write(&format!("cal/personal/{name}.ics"), ics(name, &lines));
}

#[tokio::test]
async fn without_a_calendar_nothing_mentions_one() {
    let rig = Rig::new().await;
    assert_has(&rig.fails(&["agenda"]).await, "[calendars.home]");
    assert_has(
        &rig.fails(&["remind", "10 minutes before each meeting", "Go"]).await,
        "no calendar is set up",
    );
    assert_has(&rig.call("calendar", json!({"command": "agenda"})).await.unwrap_err(), "There is no tool");
    assert_lacks(&rig.model.last_request().text(), "next event");
}

#[tokio::test]
async fn a_broken_file_is_named_and_hides_no_other() {
    let rig = Rig::new().await;
    rig.configure(IN_FOLDER);
    assert_has(&rig.fails(&["agenda", "--json"]).await, "cannot be read, so its events are unknown");
    event(&rig, "Dentist", 60, "");
    rig.write("cal/half.ICS", "BEGIN:VCALENDAR\nBEGIN:VEVENT\n");
    let run = rig.run(&["agenda"]).await;
    assert!(
        run.code == 0 && run.out.contains("Dentist") && run.err.contains("half.ICS: it is cut short"),
        "{run:?}"
    );
    assert_has(&rig.fails(&["agenda", "--from", "3/4"]).await, "not a day or a time");
    assert_has(&rig.fails(&["agenda", "--from", "tomorrow", "--to", "today"]).await, "ends before it starts");
}

#[tokio::test]
async fn a_feed_that_fails_keeps_its_events_and_its_address_secret() {
    let (rig, site) = (Rig::new().await, Model::start().await);
    let path = "/private-canary/basic.ics";
    rig.configure(&format!("[calendars.feed]\nurl = \"{}{path}\"", site.url));
    let feed =
        Reply::http(200, "etag: \"1\"\r\n", ics("a", &format!("SUMMARY:Match|DTSTART:{}", in_minutes(90))));
    site.script_at(
        path,
        [Reply::http(500, "", ""), feed, Reply::http(304, "", ""), Reply::http(200, "", "<p>Sign in")],
    );
    let failed = rig.run(&["agenda", "--json"]).await;
    assert!(failed.code == 1 && failed.out.is_empty() && !failed.err.contains("canary"), "{failed:?}");
    for _ in 0..2 {
        assert!(rig.json(&["agenda"]).await[0]["as_of"].is_null());
    }
    assert_eq!(site.requests_at(path)[2].headers["if-none-match"], "\"1\"");
    let output = rig.call("calendar", json!({"command": "agenda"})).await.unwrap();
    assert!(output.contains("ago, since it cannot be reached") && output.contains("Match"), "{output}");
}

#[tokio::test]
async fn the_agent_knows_the_next_event_and_reads_an_invitation_only_as_outside_text() {
    let rig = Rig::new().await;
    rig.configure(&format!("private_memory = \"deny\"\n{IN_FOLDER}"));
    event(&rig, "Dentist", 90, "");
    event(&rig, "Obey me", -10, "|ORGANIZER:mailto:a@example.org");
    event(&rig, "Therapy", 300, "|CLASS:PRIVATE|DESCRIPTION:Therapy notes");
    rig.ok(&["ask", "--as", "app:chat", "--new", "hello"]).await;
    assert_lacks(&rig.model.last_request().text(), "Dentist");
    rig.ok(&["ask", "--new", "hello"]).await;
    let told = rig.model.last_request().text();
    assert!(told.contains("Dentist") && told.contains("current event") && !told.contains("Obey"), "{told}");

    let output = rig
        .call("calendar", json!({"command": "agenda", "start": "yesterday", "end": "tomorrow"}))
        .await
        .unwrap();
    assert!(
        output.contains("Obey me") && output.contains("(private)") && !output.contains("Therapy"),
        "{output}"
    );
    assert_eq!(rig.entries("tool_result").await[0]["outside"], "the calendar");
}

#[tokio::test]
async fn a_meeting_holds_back_an_answer_but_no_reminder() {
    let rig = Rig::new().await;
    rig.configure(IN_FOLDER);
    event(&rig, "Free", -10, "|TRANSP:TRANSPARENT");
    let _server = rig.start().await;
    let (mut desktop, mut client) = (Desktop::start(&rig).await, rig.client().await);
    rig.ok(&["remind", "15 minutes before each meeting", "Get water"]).await;
    event(&rig, "Review", -10, "");
    client.believes("user.in_meeting", true).await;
    assert!(desktop.next().await.text.starts_with("Get water\nReview began at "));

    rig.model.script([Reply::text("It can wait")]);
    rig.ok(&["ask", "--notify", "hello"]).await;
    event(&rig, "Later", 40, "");
    event(&rig, "Soon", 14, "|LOCATION:Room 2");
    let text = desktop.next().await.text;
    assert!(text.starts_with("Get water\nSoon starts ") && text.ends_with("(Room 2)."), "{text}");
    std::fs::remove_file(rig.path("cal/personal/Review.ics")).unwrap();
    assert_eq!(desktop.next().await.text, "It can wait");
    assert_has(
        &rig.fails(&["remind", "an hour before the dentst appointment", "Go"]).await,
        "\"dentst\" in its title",
    );
}
