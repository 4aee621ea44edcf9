//! Reminders, from the command to the notification.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::*;

fn outbox(rig: &Rig) -> Value {
    serde_json::from_str(&rig.read(".souveraine/state/outbox.json")).unwrap()
}

async fn write_job(rig: &Rig, name: &str, content: &str) {
    rig.write(rig.memory_dir().await.with_file_name("schedules").join(name).to_str().unwrap(), content);
}

#[tokio::test]
async fn a_reminder_arrives_as_written_with_no_model_and_the_agent_knows_of_it() {
    let (rig, _server, mut client) = Rig::running().await;
    let mut desktop = Desktop::start(&rig).await;
    let receipt = rig.json(&["remind", "in 1 second", "Fire <b>cone 6</b> & rest"]).await;
    assert!(receipt["next"].is_string() && !receipt["notes"].to_string().contains("No service"), "{receipt}");
    let shown = desktop.next().await;
    assert_eq!(
        (shown.title.as_str(), shown.text.as_str()),
        ("Reminder", "Fire &lt;b&gt;cone 6&lt;/b&gt; &amp; rest")
    );
    desktop.press(shown.number, "done").await;
    assert!(outbox(&rig) == json!([]) && rig.model.requests().is_empty());

    // The scheduler delivers reminders in order, so once this one arrives it has finished with the first.
    rig.ok(&["remind", "in 1 second", "Glaze"]).await;
    desktop.next().await;
    assert!(!rig.ok(&["schedule", "list"]).await.contains("cone"));
    while client.recorded().await["type"] != "notice" {}
    rig.ask("done that").await;
    assert_has(&rig.model.last_request().text(), "was sent their own reminder: Fire");
}

#[tokio::test]
async fn one_that_fires_during_a_reply_gets_no_reply_of_its_own() {
    let (rig, _server, mut client) = Rig::running().await;
    let mut desktop = Desktop::start(&rig).await;
    rig.model.script([Reply::stream().say("Cone 6").hold().finish("stop")]);
    let ask = rig.ok(&["ask", "--notify", "How hot?"]);
    let remind = async {
        client.text().await;
        write_job(&rig, "pills.md", "---\nwhen: 2020-01-01\n---\nPills").await;
        assert_eq!(desktop.next().await.text, "Pills");
        while client.recorded().await["type"] != "notice" {}
        rig.model.release();
    };
    tokio::join!(ask, remind);
    assert_eq!(desktop.next().await.text, "Cone 6");
    assert_eq!(rig.model.requests().len(), 1);
    rig.ask("done that").await;
    assert_has(rig.model.last_request().last(), "was sent their own reminder: Pills");
}

#[tokio::test]
async fn a_repeat_is_stored_as_a_rule_and_its_receipt_shows_three_times() {
    let mut rig = Rig::new().await;
    rig.variables.push(("TZ", "UTC".into()));
    let sentence = "me to put the bins out every other sunday at 8pm starting 2099-01-01";
    let receipt = rig.ok(&["remind"].into_iter().chain(sentence.split(' ')).collect::<Vec<_>>()).await;
    assert_has(&receipt, "Sun 2099-01-04 20:00, and then every 2 weeks on Sunday at 20:00");
    assert_has(&receipt, "The next times: Sun 2099-01-18 20:00; Sun 2099-02-01 20:00.");
    let listed = rig.json(&["schedule", "list"]).await;
    assert_eq!(listed[0]["text"], "put the bins out");
    assert_has(
        &std::fs::read_to_string(listed[0]["file"].as_str().unwrap()).unwrap(),
        "RRULE:FREQ=WEEKLY;INTERVAL=2",
    );

    let fields = json!({
        "command": "remind", "text": "Müll", "rule": "FREQ=WEEKLY;BYDAY=MO",
        "start": "2099-01-01T09:30", "end": "2099-01-12", "zone": "Asia/Tokyo",
    });
    let receipt = rig.call("schedule", fields).await.unwrap();
    assert_has(&receipt, "Mon 2099-01-05 00:30, and then every week on Monday at 09:30 Asia/Tokyo");
    assert_has(&receipt, r#"["Mon 2099-01-12 00:30"]"#);
}

#[tokio::test]
async fn one_that_was_missed_comes_late_once_and_waits_for_a_server() {
    let rig = Rig::new().await;
    assert_has(&rig.ok(&["remind", "in 5 hours", "Later"]).await, "No service is running");
    write_job(&rig, "kiln.md", "\u{feff}---\r\nWhen: 2020-03-06 07:00\r\n---\r\nFire it\r\n").await;
    let (server, mut first) = (rig.start().await, Desktop::start(&rig).await);
    assert_eq!(first.next().await.title, "Reminder, due Fri 2020-03-06 07:00");

    // A restarted notification server has lost the notification, and its old id is no longer valid.
    first.connection.close().await.unwrap();
    let mut second = Desktop::start(&rig).await;
    let shown = second.next().await;
    second.press(shown.number, "snooze").await;
    assert!(outbox(&rig)[0]["due"].is_string() && outbox(&rig)[0]["shown"].is_null());

    // Until its file is gone, a crash would make it fire again.
    let jobs = rig.memory_dir().await.with_file_name("schedules");
    Changes::below(&jobs).until(|| !jobs.join("kiln.md").exists()).await;
    server.end(Signal::KILL).await;
    let _server = rig.start().await;
    write_job(&rig, "glaze.md", "---\nwhen: 2020-01-01\n---\nGlaze").await;
    assert_eq!(second.next().await.text, "Glaze", "the snoozed one is not shown again yet");
}

#[tokio::test]
async fn its_text_is_hidden_while_locked_and_shown_at_the_unlock() {
    let (rig, _server, client) = Rig::running().await;
    let mut desktop = Desktop::start(&rig).await;
    client.report("locked", true).await.unwrap();
    rig.ok(&["remind", "in 1 second", "Call the clinic"]).await;
    let veiled = desktop.next().await;
    assert!(!format!("{veiled:?}").contains("clinic") && !veiled.has_buttons);
    desktop.close(veiled.number, 2).await;

    client.report("locked", false).await.unwrap();
    let shown = desktop.next().await;
    assert!(shown.text == "Call the clinic" && shown.has_buttons, "clearing it unread must not lose it");
}

#[tokio::test]
async fn one_that_is_not_done_outlasts_an_expiry_and_a_stop_until_it_is_cancelled() {
    let (rig, server, _) = Rig::running().await;
    let mut desktop = Desktop::start(&rig).await;
    write_job(&rig, "kiln.md", "---\nwhen: 2020-01-01\n---\nKiln").await;
    let expired = desktop.next().await.number;
    desktop.close(expired, 1).await;
    write_job(&rig, "glaze.md", "---\nwhen: 2020-01-01\n---\nGlaze").await;
    desktop.next().await;
    write_job(&rig, "sweep.md", "---\nwhen: 2020-01-01\n---\nSweep").await;
    let sweep = desktop.next().await.number;
    desktop.press(sweep, "done").await;

    server.end(Signal::TERM).await;
    assert_eq!(desktop.closed.recv().await, Some(expired + 1));
    let _server = rig.start().await;
    let shown = desktop.next().await;
    assert_eq!(
        (shown.text.as_str(), rig.json(&["schedule", "list"]).await.as_array().unwrap().len()),
        ("Glaze", 2)
    );
    rig.ok(&["schedule", "cancel", "glaze"]).await;
    assert_eq!(soon("it to be closed", desktop.closed.recv()).await, Some(shown.number));
}

#[tokio::test]
async fn a_reminder_can_wait_for_a_belief() {
    let (rig, _server, client) = Rig::running().await;
    let mut desktop = Desktop::start(&rig).await;
    client.report("locked", true).await.unwrap();
    rig.ok(&["remind", "next unlock", "Stretch"]).await;
    // Once this reminder arrives, the scheduler has seen the lock.
    rig.ok(&["remind", "in 1 second", "Sooner"]).await;
    desktop.next().await;
    client.report("locked", false).await.unwrap();
    while desktop.next().await.text != "Stretch" {}
}

#[tokio::test]
async fn the_agents_reminder_has_a_receipt_and_can_be_undone() {
    let rig = Rig::new().await;
    let remind = |when| ("schedule", json!({"command": "remind", "when": when, "text": "Drink water"}));
    let outputs = rig.call_all(&[remind("2999-01-01 15:00"), remind("soonish"), remind("2020-01-01")]).await;
    assert_has(outputs[0].as_ref().unwrap(), "Tue 2999-01-01 15:00");
    assert_has(outputs[1].as_ref().unwrap_err(), "is not a time that I can read");
    assert_has(outputs[2].as_ref().unwrap_err(), "is past");
    assert_eq!(rig.entries("notice").await[0]["text"], "A reminder is set: Tue 2999-01-01 15:00.");
    rig.call("surface", json!({"command": "undo"})).await.unwrap();
    assert_eq!(rig.json(&["schedule", "list"]).await, json!([]));
}

#[tokio::test]
async fn a_weak_models_call_counts_if_its_meaning_is_certain_and_else_is_shown_the_right_one() {
    let rig = Rig::new().await;
    rig.configure("[policy]\n\"schedule.cancel\" = \"allow\"");
    let _server = rig.start().await;
    for text in ["Put the bins out", "Put the kettle on"] {
        rig.call("schedule", json!({"command": "create", "when": "in 2 days", "text": text})).await.unwrap();
    }
    let cancel = |words| rig.call("schedule", json!({"command": "cancel", "text": words}));
    assert_has(&cancel("put").await.unwrap_err(), "fits several schedules");
    cancel("out bin").await.unwrap();
    assert_eq!(rig.json(&["schedule", "list"]).await[0]["text"], "Put the kettle on");

    rig.call("memory", json!({"command": "write", "content": "The kiln is blue."})).await.unwrap();
    assert_has(&rig.call("memory", json!({"command": "read", "content": "kiln"})).await.unwrap(), "is blue");
    let search = r#"call memory like this: {"command":"search","content":"kiln"}"#;
    assert_has(&rig.call("skill", json!({"name": "kiln"})).await.unwrap_err(), search);
    assert_has(&rig.call("memory", json!({"command": "read", "path": "kiln"})).await.unwrap_err(), search);
    assert_has(&rig.call("remind", json!({})).await.unwrap_err(), "Call schedule like this");
}

#[tokio::test]
async fn a_bad_file_is_named_and_stops_no_other() {
    let rig = Rig::new().await;
    for (index, example) in include_str!("../../docs/schedules.md").split("```markdown\n").skip(1).enumerate()
    {
        write_job(&rig, &format!("example-{index}.md"), example.split("```").next().unwrap()).await;
    }
    write_job(&rig, "cron.md", "---\nwhen: */5 * * * *\n---\nStand up").await;
    write_job(&rig, "bad.md", "---\nwhen: someday\n---\nText").await;
    let run = rig.run(&["schedule", "list"]).await;
    assert!(
        ["every tuesday", "until: I plug in", "Stand up"].iter().all(|it| run.out.contains(it)),
        "{run:?}"
    );
    assert_has(&run.err, "bad.md: when: \"someday\" is not a time");
    assert_eq!(rig.ok(&["schedule", "cancel", "cron"]).await, "Cancelled: Stand up\n");
    assert_has(&rig.fails(&["schedule", "cancel", "../seed/private"]).await, "there is no schedule");
}

#[tokio::test]
async fn one_is_cancelled_by_words_that_only_it_has() {
    let rig = Rig::new().await;
    for text in ["Take your pills", "Take the bread out"] {
        rig.ok(&["remind", "tomorrow", text]).await;
    }
    assert_has(&rig.fails(&["schedule", "cancel", "take"]).await, "fits several schedules");
    assert_eq!(rig.ok(&["schedule", "cancel", "pills"]).await, "Cancelled: Take your pills\n");
}

#[tokio::test]
async fn a_time_is_read_whole_or_nothing_is_set() {
    let rig = Rig::new().await;
    let remind =
        async |typed: &str| rig.run(&[&["remind"], &*typed.split(' ').collect::<Vec<_>>()].concat()).await;
    for (typed, cause) in [
        ("every day take pills at 7am and 7pm", "at 7am"),
        ("tomorrow 9 am IST call", "IST"),
        ("every day at 9 except holidays pills", "except holidays"),
        ("friday at 6 dinner", "am or pm"),
        ("when firefox opens stretch", "switch to"),
    ] {
        let run = remind(typed).await;
        assert!(run.code == 1 && run.err.contains(cause), "{typed}: {run:?}");
    }
    assert_eq!(rig.json(&["schedule", "list"]).await, json!([]));
    for typed in
        ["at 9am every day pills", "mondays at 9 pills", "every day at 7am and 7pm EST except weekends pills"]
    {
        remind(typed).await;
        let job = rig.json(&["schedule", "list"]).await[0].take();
        assert_eq!((&job["text"], &job["repeats"]), (&json!("pills"), &json!(true)), "{typed}");
        rig.ok(&["schedule", "cancel", "pills"]).await;
    }
}

#[tokio::test]
async fn a_file_that_will_not_do_what_it_seems_to_say_is_reported() {
    let rig = Rig::new().await;
    let dir = rig.memory_dir().await.with_file_name("schedules");
    std::fs::create_dir_all(&dir).unwrap();
    for (name, key) in
        [("bins.md", "untill_done"), ("pills.md", "Until-Done"), ("rent.md", "tags"), ("tea.TXT", "tags")]
    {
        std::fs::write(dir.join(name), format!("---\nwhen: 2093-03-01 8:00\n{key}: true\n---\nText\n"))
            .unwrap();
    }
    let run = rig.run(&["schedule", "list"]).await;
    assert_has(&run.err, "bins.md: unknown key untill_done, which has no effect; did you mean until_done?");
    assert_has(&run.err, "tea.TXT: it never runs, since its name does not end in .md");
    assert_eq!((run.err.lines().count(), run.out.lines().count()), (2, 3), "{run:?}");
}
