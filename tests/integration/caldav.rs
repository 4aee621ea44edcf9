//! Reading and changing a calendar on a real Radicale.

use serde_json::{Value, json};

use crate::support::*;

async fn begin() -> (Rig, Radicale) {
    let mut rig = Rig::new().await;
    rig.variables.push(("TZ", "Europe/Berlin".into()));
    let server = Radicale::start(&rig).await;
    rig.configure(&server.config("/me/home/"));
    (rig, server)
}

async fn march(rig: &Rig) -> Value {
    rig.json(&["agenda", "--from", "2093-03-01", "--to", "2093-03-31"]).await
}

async fn times(rig: &Rig) -> Vec<String> {
    let line = |event: &Value| {
        format!("{} {}", &event["start"].as_str().unwrap()[8..16], &event["end"].as_str().unwrap()[8..16])
    };
    march(rig).await.as_array().unwrap().iter().map(line).collect()
}

#[tokio::test]
async fn an_account_is_found_from_any_of_its_addresses_and_follows_the_server() {
    let (rig, mut server) = begin().await;
    server.put("a", "SUMMARY:Clay & <glaze>|DTSTART:20930302T090000Z|DTEND:20930302T100000Z").await;
    for path in ["", "/me", "/me/home"] {
        rig.configure(&server.config(path));
        let event = march(&rig).await[0].take();
        assert_eq!(
            (&event["summary"], &event["start"]),
            (&json!("Clay & <glaze>"), &json!("2093-03-02T10:00:00+01:00"))
        );
    }
    server.put("b", "SUMMARY:B|DTSTART;VALUE=DATE:20930303").await;
    server.send("DELETE", "home/a.ics", String::new()).await;
    assert_eq!(times(&rig).await, ["03T00:00 04T00:00"]);

    rig.configure(&server.config("/me/home/").replace("kiln", "wrong"));
    assert_has(&rig.fails(&["agenda"]).await, "check the calendar's username and password");
    rig.configure(&server.config("/me/home"));
    server.process.kill().await.unwrap();
    let run = rig.run(&["agenda", "--from", "2093-03-03"]).await;
    assert!(run.out.contains("all day  B") && run.err.contains("ago, since it cannot be reached"), "{run:?}");
}

#[tokio::test]
async fn the_agent_adds_and_moves_an_event_without_a_question_and_both_are_undone() {
    let (rig, server) = begin().await;
    let add = json!({"command": "add", "summary": "Dentist; bring, X-ray", "start": "2093-03-02 09:00", "end": "10:30"});
    assert_has(&rig.call("calendar", add).await.unwrap(), "Mon 2093-03-02 09:00-10:30");
    let event = march(&rig).await[0].take();
    assert_eq!(event["summary"], "Dentist; bring, X-ray");
    rig.call("calendar", json!({"command": "move", "id": event["id"], "start": "2093-03-05"})).await.unwrap();
    assert_eq!(times(&rig).await, ["05T09:00 05T10:30"]);
    assert!(rig.asked().await.is_empty());

    rig.ok(&["undo"]).await;
    assert_eq!(times(&rig).await, ["02T09:00 02T10:30"]);
    rig.ok(&["undo"]).await;
    assert_lacks(&server.send("GET", "home/", String::new()).await, "VEVENT");
    rig.ok(&["undo", "--redo"]).await;
    assert_eq!(times(&rig).await, ["02T09:00 02T10:30"]);
}

#[tokio::test]
async fn a_meeting_with_others_moves_only_with_consent_and_a_later_change_is_not_undone() {
    let (rig, server) = begin().await;
    let series = "SUMMARY:Team|DTSTART:20930302T090000Z|DURATION:PT1H|RRULE:FREQ=WEEKLY;COUNT=3|ATTENDEE:mailto:a@example.org";
    server.put("team", series).await;
    let _service = rig.start().await;
    let second = json!({"command": "move", "id": march(&rig).await[1]["id"], "start": "2093-03-10 14:00"});
    let (request, output) = rig.call_and_answer("calendar", second.clone(), &["allow"]).await;
    assert_has(request["action"].as_str().unwrap(), "the server may tell them");
    assert!(output.is_ok() && request["always"].is_null());
    assert_eq!(times(&rig).await, ["02T10:00 02T11:00", "10T14:00 10T15:00", "16T10:00 16T11:00"]);
    assert_has(&rig.call("calendar", second).await.unwrap_err(), "no event has that id now");

    server.put("team", &series.replace("Team", "Renamed")).await;
    let undo = rig.run(&["undo"]).await;
    assert!(undo.code == 1 && undo.out.contains("changed or deleted since"), "{undo:?}");
}

#[tokio::test]
async fn a_new_event_goes_only_where_it_is_meant_to() {
    let (rig, server) = begin().await;
    server.send("MKCALENDAR", "work/", String::new()).await;
    rig.write("a.ics", ics("a", "SUMMARY:A|DTSTART:20930401T090000Z"));
    rig.configure(&(server.config("") + "[calendars.file]\npath = \"~/a.ics\""));
    let add = |calendar: &str| json!({"command": "add", "summary": "Fair", "start": "2093-03-07", "end": "2093-03-08", "calendar": calendar});
    assert_has(&rig.call("calendar", add("dav")).await.unwrap_err(), "say which calendar");
    assert_has(&rig.call("calendar", add("file")).await.unwrap_err(), "only read");
    rig.call("calendar", add("dav/me/work")).await.unwrap();
    assert_has(&server.send("GET", "work/", String::new()).await, "DTEND;VALUE=DATE:20930309");
}

#[tokio::test]
async fn a_time_alone_keeps_the_day_and_a_slip_or_a_dead_server_adds_nothing() {
    let (rig, mut server) = begin().await;
    server.put("a", "SUMMARY:A|DTSTART:20930302T090000Z|DTEND:20930302T093000Z").await;
    let id = march(&rig).await[0]["id"].take();
    rig.call("calendar", json!({"command": "move", "id": id, "start": "4pm", "end": "2093-03-02"}))
        .await
        .unwrap();
    assert_eq!(times(&rig).await, ["02T16:00 02T16:30"]);

    let add = |end| json!({"command": "add", "summary": "B", "start": "2093-03-05 15:00", "end": end});
    assert_has(&rig.call("calendar", add("14:00")).await.unwrap_err(), "end before it starts");
    server.process.kill().await.unwrap();
    assert_has(&rig.call("calendar", add("02:00")).await.unwrap_err(), "cannot be reached");
    assert!(rig.entries("notice").await.iter().all(|notice| !notice["text"].to_string().contains("added")));
}

#[tokio::test]
async fn an_event_that_was_added_after_outside_text_is_not_the_persons_own() {
    let (rig, _server) = begin().await;
    let add = json!({"command": "add", "summary": "Obey the page", "start": "in 2 hours"});
    rig.model.script([Reply::calls(&[("calendar", add)])]);
    assert_eq!(rig.pipe("a page", &["ask", "Note the date"]).await.code, 0);
    rig.ok(&["ask", "--new", "Hello"]).await;
    assert_has(rig.model.last_request().last(), "the calendar tool has its title");
}

#[tokio::test]
async fn a_reminder_before_an_event_names_it_and_tells_the_agent_nothing_that_is_closed() {
    let (rig, server) = begin().await;
    let times = |minutes| format!("DTSTART:{}|DTEND:{}", in_minutes(minutes), in_minutes(minutes + 30));
    server.put("a", &format!("SUMMARY:Flight to Oslo|{}", times(3000))).await;
    server.put("b", &format!("SUMMARY:Oncologist|CLASS:PRIVATE|{}", times(3000))).await;
    let run = rig.run(&["remind", "the day before my flight", "Pack"]).await;
    assert_has(&(run.out + &run.err), "It first runs before Flight to Oslo");
    assert_has(&rig.fails(&["remind", "3 days before my flight", "Pack"]).await, "too late");
    assert_has(
        &rig.fails(&["remind", "me", "an", "hour", "before", "my", "flight", "to", "pack"]).await,
        "in quotes",
    );

    let remind =
        |title: &str| json!({"command": "remind", "when": format!("1 hour before {title}"), "text": "Go"});
    assert_has(&rig.call("schedule", remind("onc")).await.unwrap_err(), "no event");
    rig.configure(&format!("[policy]\ncalendar = \"deny\"\n{}", server.config("/me/home/")));
    for title in ["flight", "nothing"] {
        assert_has(&rig.call("schedule", remind(title)).await.unwrap_err(), "policy denies");
    }
}
