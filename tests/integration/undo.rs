//! The trail and undo.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::*;

fn pin(app: &str) -> (&'static str, Value) {
    ("surface", json!({"command": "call", "method": "dock.pin", "args": {"app": app}}))
}

fn write(path: &str, content: &str) -> (&'static str, Value) {
    ("write", json!({"path": path, "content": content}))
}

async fn id_of(rig: &Rig, method: &str) -> String {
    let trail = rig.json(&["trail"]).await;
    let first = trail.as_array().unwrap().iter().find(|it| it["request"]["method"] == method);
    first.unwrap()["id"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn one_undo_reverses_a_whole_turn_also_after_a_restart() {
    let rig = Rig::in_project().await;
    for app in ["kitty", "gimp"] {
        rig.write(&format!("share/applications/{app}.desktop"), format!("[Desktop Entry]\nName={app}\n"));
    }
    rig.write("project/old", "Monday\r\n");
    let (server, dock) = (rig.start().await, Dock::register(&rig).await.unwrap());
    rig.surface("dock.pin", json!({"app": "gimp"})).await;
    let calls = [
        pin("foot"),
        pin("kitty"),
        pin("gimp"),
        ("atmosphere", json!({"name": "ocean"})),
        ("memory", json!({"command": "append", "path": "reference/kiln", "content": "Fridays."})),
        write("new", "text"),
        ("edit", json!({"path": "old", "old": "Monday", "content": "Friday"})),
        ("edit", json!({"path": "old", "old": "Friday", "content": "Sunday"})),
    ];
    assert!(rig.call_all(&calls).await.iter().all(Result::is_ok));
    server.end(Signal::KILL).await;
    let _server = rig.start().await;
    dock.offer().await.unwrap();

    let outcome = rig.json(&["undo", "--turn"]).await;
    assert_eq!((&outcome["status"], outcome["result"].as_array().unwrap().len()), (&json!("done"), 8));
    assert_eq!(dock.pinned(), ["gimp"], "it was pinned before the turn");
    assert_eq!(rig.json(&["atmosphere"]).await["name"], "default");
    assert_has(&rig.fails(&["memory", "read", "reference/kiln"]).await, "there is no");
    assert_eq!((rig.read("project/old").as_str(), rig.path("project/new").exists()), ("Monday\r\n", false));

    let turn = rig.entries("user").await[0]["turn"].as_str().unwrap().to_owned();
    assert_has(&rig.fails(&["undo", &turn]).await, "nothing to undo");
    let trail = rig.ok(&["trail", "--turn", &turn]).await;
    assert_has(&trail, &format!("Souveraine, in turn {}", &turn[turn.len() - 8..]));
    assert_eq!(trail.matches("allowed → attempted → done  [undone]").count(), 7, "{trail}");
}

#[tokio::test]
async fn a_bare_undo_walks_back_one_action_at_a_time() {
    let rig = Rig::new().await;
    rig.ok(&["atmosphere", "set", "ocean"]).await;
    rig.pipe("Fridays.", &["memory", "write", "kiln"]).await;
    rig.surface("quiet.set", json!({"minutes": 90})).await;
    rig.surface("quiet.set", json!({"minutes": 5})).await;
    rig.surface("apps.find", json!({"query": "foot"})).await;
    rig.ok(&["undo"]).await;
    assert_eq!(rig.json(&["surface", "state", "quiet"]).await, json!({"on": true, "minutes": 90}));
    for undone in ["quiet.set", "memory.write", "atmosphere.set"] {
        assert_has(&rig.ok(&["undo"]).await, &format!("Undone: {undone}"));
    }
    assert_has(&rig.fails(&["undo"]).await, "nothing to undo");
    assert_has(&rig.fails(&["undo", &id_of(&rig, "quiet.set").await]).await, "already undone");
    assert_has(&rig.fails(&["undo", &id_of(&rig, "apps.find").await]).await, "changed nothing");
    assert_has(&rig.fails(&["undo", "0000000000"]).await, "no action or turn");
}

#[tokio::test]
async fn newer_state_is_never_overwritten_and_stops_no_other_step() {
    let rig = Rig::in_project().await;
    let (_server, dock) = (rig.start().await, Dock::register(&rig).await.unwrap());
    let note = ("memory", json!({"command": "write", "path": "kiln", "content": "Fridays."}));
    rig.call_all(&[
        write("kept", "a"),
        pin("foot"),
        ("atmosphere", json!({"name": "ocean"})),
        note,
        write("gone", "a"),
    ])
    .await;
    rig.write("project/kept", "mine");
    rig.surface("dock.clear", json!({})).await;
    rig.ok(&["atmosphere", "set", "forest"]).await;
    rig.pipe("Mondays.", &["memory", "write", "kiln"]).await;

    let run = rig.run(&["undo", "--turn"]).await;
    assert_eq!(
        (run.code, run.out.matches("has moved on").count(), run.out.matches("Undone").count()),
        (1, 4, 1),
        "{run:?}"
    );
    assert_eq!(
        (rig.read("project/kept").as_str(), rig.path("project/gone").exists(), dock.pinned().len()),
        ("mine", false, 0)
    );
    assert_eq!(rig.json(&["atmosphere"]).await["name"], "forest_greens");
    assert_has(&rig.ok(&["memory", "read", "kiln"]).await, "Mondays.");
}

#[tokio::test]
async fn the_agent_undoes_only_its_own_and_under_the_rules_of_the_inverse() {
    let rig = Rig::new().await;
    rig.configure("[policy]\n\"dock.unpin\" = \"deny\"");
    let (_server, dock) = (rig.start().await, Dock::register(&rig).await.unwrap());
    rig.call_all(&[pin("foot"), ("atmosphere", json!({"name": "ocean"}))]).await;
    rig.surface("quiet.set", json!({})).await;
    let first_turn = rig.entries("user").await[0]["turn"].as_str().unwrap().to_owned();
    let undo = async |method: &str| rig.call("surface", json!({"command": "undo", "method": method})).await;
    assert_has(&undo(&id_of(&rig, "quiet.set").await).await.unwrap_err(), "no action or turn");
    assert_has(&undo("").await.unwrap(), "atmosphere.set");
    assert_has(&undo(&first_turn).await.unwrap_err(), "not_permitted");
    assert_eq!(dock.pinned(), ["foot"]);
}

#[tokio::test]
async fn a_damaged_or_newer_line_costs_only_itself() {
    let rig = Rig::new().await;
    rig.ok(&["atmosphere", "set", "ocean"]).await;
    rig.ok(&["atmosphere", "set", "forest"]).await;
    let trail = rig.read(".souveraine/state/trail.jsonl").replacen(
        "\"kind\":\"atmosphere\"",
        "\"kind\":\"future\"",
        1,
    );
    rig.write(".souveraine/state/trail.jsonl", trail + "nonsense\n{\"type\": \"future\"}\n{\"id\": \"cut");
    let trail = rig.json(&["trail"]).await;
    assert_eq!(
        [&trail[0]["result"]["status"], &trail[0]["undo"], &trail[1]["undo"]],
        [&json!("done"), &Value::Null, &json!("possible")]
    );
    rig.ok(&["undo"]).await;
}

#[tokio::test]
async fn a_later_action_on_the_same_thing_is_kept_and_undo_reports_that_before_skipping() {
    let rig = Rig::new().await;
    let (_server, dock) = (rig.start().await, Dock::register(&rig).await.unwrap());
    rig.ok(&["atmosphere", "set", "ocean"]).await;
    let quiet = ("surface", json!({"command": "call", "method": "quiet.set", "args": {"minutes": 30}}));
    let wide = ("bash", json!({"command": "true", "widen": true}));
    rig.answering(&["allow"], rig.call_all(&[pin("foot"), quiet, wide])).await;
    for method in ["dock.unpin", "dock.pin"] {
        rig.surface(method, json!({"app": "foot"})).await;
    }
    rig.surface("quiet.set", json!({"minutes": 480})).await;
    let told = rig.run(&["undo", "--turn"]).await.out;
    assert_eq!((told.matches("changed the same thing").count(), dock.pinned().len()), (2, 1), "{told}");
    assert_has(&told, "whatever it changed stays: bash");

    assert_has(&rig.ok(&["undo", "quiet"]).await, "480");
    rig.surface("dock.clear", json!({})).await;
    assert_has(&rig.run(&["undo"]).await.out, "has moved on");
    assert_has(&rig.ok(&["undo"]).await, "Undone: atmosphere.set");
}

#[tokio::test]
async fn the_agent_undoes_what_it_names_and_an_apps_turn_nothing_of_another_turn() {
    let rig = Rig::in_project().await;
    let private =
        ("memory", json!({"command": "write", "path": "private/health", "content": "A diagnosis."}));
    rig.call_all(&[("atmosphere", json!({"name": "ocean"})), write("essay", "text"), private]).await;
    let undo = |method| ("surface", json!({"command": "undo", "method": method}));
    let outputs = rig.call_all(&[undo("lamp.dim"), undo("atmosphere")]).await;
    assert!(outputs[0].is_err() && outputs[1].is_ok() && rig.path("project/essay").exists(), "{outputs:?}");

    rig.model.script([Reply::calls(&[undo("")])]);
    let told = rig.ok(&["ask", "--json", "--new", "--as", "app:all", "go"]).await;
    assert!(told.contains("nothing to undo") && !told.contains("diagnosis"), "{told}");
}

#[tokio::test]
async fn an_undo_follows_the_current_policy() {
    let rig = Rig::new().await;
    rig.configure("[policy]\nwrite = \"allow\"\nsecrets = \"allow\"");
    rig.call_all(&[write("~/.netrc", "text")]).await;
    rig.configure("[policy]\nwrite = \"allow\"");
    assert_has(&rig.call("surface", json!({"command": "undo"})).await.unwrap_err(), "not_permitted");
}

#[tokio::test]
async fn a_bare_undo_passes_over_a_schedule_that_is_gone() {
    let rig = Rig::new().await;
    rig.ok(&["atmosphere", "set", "ocean"]).await;
    let receipt = rig.json(&["remind", "in 5 hours", "Later"]).await;
    std::fs::remove_file(receipt["file"].as_str().unwrap()).unwrap();
    assert_has(&rig.ok(&["undo"]).await, "Undone: atmosphere.set");
}

#[tokio::test]
async fn a_cancelled_schedule_comes_back() {
    let rig = Rig::new().await;
    for text in ["Call the bank", "Call Ines"] {
        rig.ok(&["remind", "in 5 hours", text]).await;
    }
    let both = rig.json(&["schedule", "list"]).await;
    assert_has(&rig.fails(&["schedule", "cancel", "call"]).await, "fits several schedules: call-the-bank");
    rig.ok(&["schedule", "cancel", "call", "ines"]).await;
    assert_has(&rig.ok(&["undo"]).await, "Undone: schedule.cancel");
    assert_eq!(rig.json(&["schedule", "list"]).await, both);
    assert_has(&rig.ok(&["schedule", "cancel", "call-th"]).await, "the bank");
}

#[tokio::test]
async fn the_agent_brings_back_what_it_cancelled_only_with_consent() {
    let (rig, _server, _) = Rig::running().await;
    rig.ok(&["remind", "in 5 hours", "Call Ines"]).await;
    rig.call_and_answer("schedule", json!({"command": "cancel", "text": "Ines"}), &["allow"])
        .await
        .1
        .unwrap();
    let (request, _) = rig.call_and_answer("surface", json!({"command": "undo"}), &["allow"]).await;
    assert!(request["always"].is_null(), "{request}");
    assert_has(&rig.ok(&["schedule", "list"]).await, "Call Ines");
}

#[tokio::test]
async fn undoing_a_turn_concerns_the_last_turn_and_names_what_it_cannot_take_back() {
    let rig = Rig::in_project().await;
    rig.call_all(&[write("first", "text")]).await;
    let _server = rig.start().await;
    let wide = json!({"command": "touch ~/second", "widen": true});
    rig.call_and_answer("bash", wide, &["allow"]).await.1.unwrap();
    assert_has(&rig.fails(&["undo", "--turn"]).await, "touch ~/second");
    rig.ok(&["ask", "Thanks"]).await;
    rig.fails(&["undo", "--turn"]).await;
    assert_eq!(rig.read("project/first"), "text");
}

#[tokio::test]
async fn an_undo_can_be_undone() {
    let rig = Rig::in_project().await;
    rig.call_all(&[
        write("file", "text"),
        append("kiln", "Cone 6"),
        ("atmosphere", json!({"name": "ocean"})),
    ])
    .await;
    rig.ok(&["undo", "--turn"]).await;
    assert!(!rig.path("project/file").exists());
    assert_has(&rig.ok(&["undo", "--redo"]).await, "Done again: memory.append");
    assert_has(&rig.fails(&["undo", "--redo"]).await, "no undo to take back");
    assert_eq!(rig.read("project/file"), "text");
    assert_has(&rig.ok(&["memory", "read", "kiln"]).await, "Cone 6");
    assert_eq!(rig.json(&["atmosphere"]).await["name"], "ocean_depths");
}

#[tokio::test]
async fn a_schedule_that_comes_back_keeps_its_times() {
    let rig = Rig::new().await;
    let file = rig.memory_dir().await.with_file_name("schedules").join("pills.md");
    for when in ["every 8 hours", "in 8 hours"] {
        rig.write(file.to_str().unwrap(), format!("---\nwhen: {when}\n---\nPills\n"));
        let an_hour_ago = std::time::SystemTime::now() - std::time::Duration::from_hours(1);
        std::fs::File::open(&file).unwrap().set_modified(an_hour_ago).unwrap();
        let due = jiff::Timestamp::try_from(an_hour_ago + std::time::Duration::from_hours(8)).unwrap();
        rig.ok(&["schedule", "cancel", "pills"]).await;
        rig.ok(&["undo"]).await;
        let next = rig.json(&["schedule", "list"]).await[0]["next"].take();
        assert_eq!(next.as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_second(), due.as_second());
    }
}

/// Pads the trail to the size at which the next action begins a new file.
fn fill_trail(rig: &Rig) {
    let trail = rig.read(".souveraine/state/trail.jsonl");
    rig.write(".souveraine/state/trail.jsonl", trail + &format!("{:1023}\n", "{}").repeat(4096));
}

#[tokio::test]
async fn a_full_trail_moves_to_a_segment_that_undo_forget_and_delete_still_reach() {
    let rig = Rig::new().await;
    let first = rig.json(&["atmosphere"]).await["name"].clone();
    rig.ok(&["atmosphere", "set", "#123456"]).await;
    let remind = json!({"command": "remind", "when": "in 1 hour", "text": "Zebulon's kiln"});
    rig.call("schedule", remind).await.unwrap();
    for name in ["ocean", "forest"] {
        fill_trail(&rig);
        rig.ok(&["atmosphere", "set", name]).await;
    }
    let segments = files_below(&rig.path(".souveraine/state/trail"));
    assert!(segments.len() == 2 && rig.read(".souveraine/state/trail.jsonl").lines().count() == 4);
    let trail = rig.json(&["trail"]).await;
    assert_eq!(trail.as_array().unwrap().len(), 4);
    assert_eq!(rig.json(&["trail", "--turn", trail[1]["turn"].as_str().unwrap()]).await, json!([trail[1]]));
    assert_has(&rig.fails(&["undo", "0123456789ab"]).await, "the trail has no action or turn");

    for _ in 0..4 {
        rig.ok(&["undo"]).await;
    }
    assert_eq!(rig.json(&["atmosphere"]).await["name"], first);
    rig.ok(&["memory", "forget", "Zebulon", "--yes"]).await;
    assert_has(&rig.ok(&["trail"]).await, "[forgotten]'s kiln");
    let conversation = rig.json(&["conversation", "list"]).await[0]["id"].clone();
    rig.ok(&["conversation", "delete", conversation.as_str().unwrap(), "--yes"]).await;
    assert_eq!(rig.json(&["trail"]).await[1]["request"]["arguments"], json!({}));
}

#[tokio::test]
async fn recent_actions_are_listed_and_undone_without_reading_a_segment() {
    let rig = Rig::new().await;
    let segment = rig.path(".souveraine/state/trail/0001-2020-01-01.jsonl");
    for name in ["ocean", "forest", "midnight"] {
        rig.ok(&["atmosphere", "set", name]).await;
    }
    // A link to itself cannot be read, not even by root.
    std::fs::create_dir(segment.parent().unwrap()).unwrap();
    std::os::unix::fs::symlink(&segment, &segment).unwrap();
    rig.ok(&["undo"]).await;
    rig.ok(&["trail", "-n", "2"]).await;
    assert_has(&rig.fails(&["trail"]).await, "0001-2020-01-01.jsonl");
}
