//! Schedules and background thought.

use std::fs;

use super::*;

#[tokio::test]
async fn schedules() {
    let rig = Rig::new().await;
    rig.ok(&["remind", "every 60 seconds", "Stir"]).await;
    assert_has(&rig.fails(&["remind", "every 59 seconds", "Stir"]).await, "once a minute");
    holds(10, DONE, "1 to 10 calls", async |n| {
        let calls = vec![r#"atmosphere.set {"name": "ocean"}"#; n];
        run(&rig, &[&["schedule", "rule", "in 1 hour"][..], &calls].concat()).await
    })
    .await;

    let (dir, job) = (rig.memory_dir().await.with_file_name("schedules"), "---\nwhen: in 1 hour\n---\nSieve");
    holds(64 * KIB, "Sieve", "at most 64 KiB", async |n| {
        fs::write(dir.join("0.md"), padded(job, n)).unwrap();
        run(&rig, &["schedule", "list"]).await
    })
    .await;
    for number in 0..197 {
        fs::write(dir.join(format!("{number}.md")), job).unwrap();
    }
    holds(200, DONE, "200 schedules", async |_| run(&rig, &["remind", "in 1 hour", "More"]).await).await;
}

async fn with_subconscious() -> (Rig, Server, Client) {
    let rig = Rig::new().await;
    rig.configure("[consciousness]\nreflection_enabled = false\narchivist_enabled = false");
    let server = rig.start().await;
    let client = rig.client().await;
    (rig, server, client)
}

/// Makes the subconscious issue each call, and checks the call's output.
async fn pass(rig: &Rig, client: &mut Client, cases: &[((&str, Value), &str)]) {
    let calls: Vec<_> = cases.iter().map(|(call, _)| call.clone()).collect();
    rig.model.script([Reply::text("ok"), Reply::calls(&calls)]);
    rig.ask("The kiln is hot").await;
    client.pass_ends("subconscious").await;
    let request = rig.model.last_request();
    let outputs: Vec<_> = request.messages().iter().filter(|message| message["role"] == "tool").collect();
    assert_eq!(outputs.len(), cases.len());
    for (output, (_, expected)) in outputs.iter().zip(cases) {
        assert_has(output["content"].as_str().unwrap(), expected);
    }
}

fn think(content: &str, urgency: &str) -> (&'static str, Value) {
    ("inbox", json!({"content": content, "urgency": urgency}))
}

#[tokio::test]
async fn one_run_of_a_pass() {
    let (rig, _server, mut client) = with_subconscious().await;
    let note = |text: &str| ("memory", json!({"command": "append", "path": "journal", "content": text}));
    let beat = |text| ("schedule", json!({"command": "heartbeat", "when": "every 2 hours", "text": text}));
    let mut cases = vec![(note(&x(601)), "at most 600 bytes"), (note(&x(600)), "Saved")];
    cases.extend((2..=16).map(|number| (note(&format!("Fact {number}")), "Saved")));
    cases.extend([
        (note("Fact 17"), "at most 16 lines"),
        (think(&x(2001), "low"), "at most 2000 bytes"),
        (think(&x(2000), "low"), "It will show"),
        (think("Second", "low"), "It will show"),
        (think("Third", "low"), "at most 2 thoughts"),
        (beat("Kiln"), "done"),
        (beat("Clay"), "done"),
        (beat("Glaze"), "done"),
        (beat("Wheel"), "may have 3 heartbeats"),
    ]);
    pass(&rig, &mut client, &cases).await;

    let before = rig.model.requests().len();
    let search = |word| Reply::calls(&[("memory", json!({"command": "search", "content": word}))]);
    rig.model.script([Reply::text("ok")].into_iter().chain(["0", "1", "2", "3", "4"].map(search)));
    rig.ask("The kiln is hot").await;
    client.pass_ends("subconscious").await;
    assert_eq!(rig.model.requests().len() - before, 1 + 4);
}

#[tokio::test]
async fn how_often_the_agents_own_heartbeat_comes() {
    let rig = Rig::new().await;
    let set = async |when| {
        rig.call("schedule", json!({"command": "heartbeat", "when": when, "text": "Look"})).await
    };
    assert_has(&set("every 14 minutes").await.unwrap_err(), "at most every 15 minutes");
    assert_has(&set("every 15 minutes").await.unwrap(), "done");
    rig.ok(&["schedule", "heartbeat", "every minute", "Look"]).await;
}

#[tokio::test]
async fn thoughts() {
    let (rig, _server, mut client) = with_subconscious().await;
    let (now, later) = ("a notification", "their next message");
    pass(&rig, &mut client, &[(think("One", "high"), now), (think("Two", "high"), now)]).await;
    pass(&rig, &mut client, &[(think("Three", "high"), now), (think("Four", "high"), later)]).await;

    let (rig, _server, mut client) = with_subconscious().await;
    for (list, count) in [("pending", 3 + 19), ("sent", 200)] {
        let items: Vec<_> = (0..count).map(|number| format!("- {list} {number}")).collect();
        rig.pipe(&items.join("\n"), &["memory", "write", &format!("subconscious/{list}")]).await;
    }
    pass(&rig, &mut client, &[(think("A", "low"), later), (think("B", "low"), "20 thoughts are waiting")])
        .await;
    assert_eq!(rig.entries("thought").await.len(), 3);
    assert_eq!(rig.ok(&["memory", "read", "subconscious/sent"]).await.matches("\n- ").count(), 200);
}

#[tokio::test]
async fn a_notification() {
    let (rig, _server, _) = Rig::running().await;
    let mut desktop = Desktop::start(&rig).await;
    for (length, is_clipped) in [(2000, false), (2001, true)] {
        rig.model.script([Reply::text(&x(length))]);
        rig.ok(&["ask", "--notify", "well?"]).await;
        assert_eq!(desktop.next().await.text.contains(CLIPPED), is_clipped);
    }
}
