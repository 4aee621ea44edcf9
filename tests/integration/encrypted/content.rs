//! What travels, and what happens when two devices change it apart.

use serde_json::json;

use super::{pair, sync_all};

use crate::support::{Reply, Rig, assert_has, assert_lacks, picture_sizes, png};

#[tokio::test]
async fn everything_follows_and_the_remote_can_read_none_of_it() {
    let laptop = Rig::new().await;
    laptop.append("reference/glazebook", "Celadon needs reduction").await;
    let remote = laptop.publish_all().await;
    let phone = laptop.admit(&remote).await;
    laptop.append("private/confessions", "Afraid of raku firing").await;
    laptop.append("ledger/commitments", "Return the banding wheel").await;
    laptop.ok(&["agent", "set", "--rename", "Marguerite", "--max-tool-rounds", "7"]).await;
    laptop.ok(&["device", "rename", "Studio laptop"]).await;
    laptop.ok(&["remind", "in 3 hours", "Unload the stoneware"]).await;
    laptop.ok(&["todo", "add", "Order porcelain"]).await;
    assert_eq!(laptop.pipe_bytes(&png(8, 4), &["ask", "What is this tenmoku?"]).await.code, 0);
    assert_eq!(laptop.sync_all().await["sent"], true);

    assert_eq!(phone.sync_all().await["received"], true);
    assert_eq!(phone.memory().await, laptop.memory().await);
    assert_has(&phone.ok(&["memory", "read", "private/confessions"]).await, "raku");
    assert_eq!(phone.conversations().await, laptop.conversations().await);
    assert_eq!(phone.schedules().await, [("Unload the stoneware".into(), false)].into());
    let agent = phone.json(&["agent", "show"]).await;
    assert_eq!((&agent["name"], &agent["max_tool_rounds"]), (&json!("Marguerite"), &json!(7)));
    assert_has(&phone.ok(&["search", "tenmoku"]).await, "What is this tenmoku?");
    phone.git(&["verify-commit", "HEAD"]).await;
    let again = phone.sync_all().await;
    assert_eq!((&again["sent"], &again["received"]), (&json!(false), &json!(false)));

    phone.say("And its glaze?").await;
    let request = phone.model.last_request();
    assert_has(&request.text(), "What is this tenmoku?");
    assert_has(&request.text(), "my other devices: Studio laptop heard ");
    assert_eq!(picture_sizes(&request.body), [(8, 4)]);
    assert_has(&phone.call("body", json!({"key": "devices"})).await.unwrap(), "Studio laptop, heard ");

    let all = laptop.all_of_remote(&remote.url).await;
    let words =
        "glazebook celadon confessions commitments marguerite studio stoneware porcelain tenmoku persona";
    for word in words.split(' ').chain([agent["id"].as_str().unwrap()]) {
        assert!(!all.contains(word), "{word}");
    }
}

#[tokio::test]
async fn one_conversation_that_goes_on_apart_keeps_each_devices_turns_together() {
    let (laptop, phone, _remote) = pair().await;
    laptop.say("Start").await;
    sync_all(&[&laptop, &phone]).await;
    for (step, (device, name)) in [(&laptop, "laptop"), (&phone, "phone")].iter().cycle().take(4).enumerate()
    {
        device.model.script([Reply::calls(&[("todo", json!({"command": "list"}))]), Reply::text("Fine.")]);
        device.ok(&["ask", &format!("{name} {step}")]).await;
    }
    assert_has(&phone.ok(&["search", "phone"]).await, "phone 3");
    sync_all(&[&laptop, &phone]).await;

    assert_eq!(phone.said().await, ["Start", "laptop 0", "laptop 2", "phone 1", "phone 3"]);
    assert_eq!(phone.conversations().await, laptop.conversations().await);
    assert_eq!(phone.entries("tool_result").await.len(), 4);
    assert_eq!(phone.hits("text", &["laptop"]).await.len(), 2, "the index follows the new order");
    assert_eq!(phone.hits("text", &["phone"]).await.len(), 2);
    laptop.say("Where were we?").await;
    assert_eq!(laptop.model.last_request().text().matches("separately on two devices").count(), 1);
}

#[tokio::test]
async fn a_conversation_stays_private_when_another_devices_turns_follow_the_private_one() {
    let (laptop, phone, _remote) = pair().await;
    laptop.configure("private_memory = \"allow\"");
    phone.configure("private_memory = \"allow\"");
    laptop.append("private/diary", "A secret").await;
    laptop.say("Start").await;
    sync_all(&[&laptop, &phone]).await;
    laptop.call("memory", json!({"command": "read", "path": "private/diary"})).await.unwrap();
    phone.say("Meanwhile").await;
    sync_all(&[&laptop, &phone]).await;
    assert_eq!(phone.entries("finished").await.pop().unwrap()["provenance"]["private"], true);
}

#[tokio::test]
async fn a_running_turn_is_neither_sent_nor_written_into() {
    let (laptop, phone, _remote) = pair().await;
    laptop.say("Start").await;
    sync_all(&[&laptop, &phone]).await;
    let _server = phone.start().await;
    let mut client = phone.client().await;
    phone.model.script([Reply::stream().say("Wait").hold().finish("stop")]);
    client.send("Slow").await;
    client.text().await;
    phone.sync_all().await;
    laptop.sync_all().await;
    assert_eq!(laptop.said().await, ["Start"]);

    laptop.say("Quick").await;
    laptop.sync_all().await;
    assert_has(&phone.fails(&["memory", "sync"]).await, "a turn is running");
    phone.model.release();
    // The turn's end brings a sync, with nobody asking.
    client.signal::<String>("Synced").await;
    assert_eq!(phone.said().await, ["Start", "Quick", "Slow"]);
}

#[tokio::test]
async fn settings_merge_by_field_and_a_name_that_is_taken_here_renames_nobody() {
    let (laptop, phone, _remote) = pair().await;
    phone.ok(&["agent", "create", "Mira"]).await;
    phone.ok(&["agent", "set", "--context-window", "4096"]).await;
    laptop.ok(&["agent", "set", "--rename", "Mira", "--max-tool-rounds", "3"]).await;
    sync_all(&[&laptop, &phone]).await;
    for (device, name) in [(&laptop, "Mira"), (&phone, "Souveraine")] {
        let agent = device.json(&["agent", "show"]).await;
        assert_eq!(
            json!([agent["name"], agent["context_window"], agent["max_tool_rounds"]]),
            json!([name, 4096, 3])
        );
    }
}

#[tokio::test]
async fn a_heartbeat_runs_on_one_device_and_a_rule_stays_on_its_own() {
    let (laptop, phone, _remote) = pair().await;
    laptop.ok(&["schedule", "heartbeat", "every day at 8:00", "Check the backup"]).await;
    laptop.ok(&["remind", "when I unplug", "Take the charger"]).await;
    laptop.ok(&["schedule", "rule", "every day at 22:00", r#"quiet.set {"minutes": 30}"#]).await;
    sync_all(&[&laptop, &phone]).await;
    assert_eq!(
        phone.schedules().await,
        [("Check the backup".into(), true), ("Take the charger".into(), true)].into()
    );

    let listed = phone.json(&["schedule", "list"]).await;
    let heartbeat = listed.as_array().unwrap().iter().find(|job| job["kind"] == "heartbeat").unwrap();
    phone.ok(&["schedule", "allow", heartbeat["name"].as_str().unwrap()]).await;
    phone.ok(&["schedule", "cancel", "charger"]).await;
    sync_all(&[&phone, &laptop]).await;
    assert_eq!(phone.schedules().await, [("Check the backup".into(), false)].into());
    let on_laptop = laptop.schedules().await;
    assert_eq!((on_laptop["Check the backup"], on_laptop.len()), (true, 2), "{on_laptop:?}");
}

#[tokio::test]
async fn a_schedule_that_both_edit_is_kept_twice_and_a_typing_error_deletes_none() {
    let (laptop, phone, _remote) = pair().await;
    let id = laptop.json(&["agent", "show"]).await["id"].as_str().unwrap().to_owned();
    let file = format!(".souveraine/agents/{id}/schedules/fern.md");
    let write = |device: &Rig, when: &str, text: &str| {
        device.write(&file, format!("---\r\nwhen: {when}\r\n---\r\n{text}\r\n"));
    };
    write(&laptop, "every day at 9:00", "Water");
    sync_all(&[&laptop, &phone]).await;
    write(&laptop, "evry dy", "Water");
    sync_all(&[&laptop, &phone]).await;
    assert_eq!(phone.schedules().await, [("Water".into(), false)].into());

    write(&laptop, "every day at 9:00", "Water twice");
    write(&phone, "every day at 9:00", "Mist");
    sync_all(&[&laptop, &phone]).await;
    for device in [&laptop, &phone] {
        assert_eq!(device.schedules().await, [("Mist".into(), false), ("Water twice".into(), false)].into());
    }
}

#[tokio::test]
async fn a_conflict_in_a_private_file_keeps_both_and_names_it_nowhere_else() {
    let (laptop, phone, _remote) = pair().await;
    for (device, text) in [(&laptop, "One"), (&phone, "Other")] {
        assert_eq!(device.pipe(text, &["memory", "write", "private/diagnosis"]).await.code, 0);
    }
    sync_all(&[&laptop, &phone]).await;
    let memory = laptop.memory().await;
    assert_eq!(
        memory.keys().filter(|path| path.starts_with("private/") && path.contains("diagnosis")).count(),
        2
    );
    let inbox = laptop.ok(&["inbox"]).await;
    assert_has(&inbox, "a private file");
    assert_lacks(&inbox, "diagnosis");
}

#[tokio::test]
async fn a_device_that_loses_its_state_or_a_record_gets_all_back_from_the_remote() {
    let (laptop, phone, _remote) = pair().await;
    laptop.say("First").await;
    sync_all(&[&laptop, &phone]).await;
    let id = phone.json(&["agent", "show"]).await["id"].as_str().unwrap().to_owned();
    let conversation = phone.conversations().await.into_keys().next().unwrap();
    let state = format!(".souveraine/agents/{id}/sync/state.json");
    for file in [format!(".souveraine/server/agents/{id}/conversations/{conversation}.jsonl"), state] {
        laptop.say("More").await;
        laptop.sync_all().await;
        phone.write(&file, "");
        sync_all(&[&phone, &laptop]).await;
        assert_eq!(phone.conversations().await, laptop.conversations().await);
    }
    assert_eq!(phone.said().await, ["First", "More", "More"]);
}

#[tokio::test]
async fn an_app_loses_its_conversation_when_private_memory_enters_it_on_another_device() {
    let (laptop, phone, _remote) = pair().await;
    let _server = laptop.start().await;
    let api = laptop.api("chat").await;
    api.ok("POST @/messages", json!({"input": "Hello"})).await;
    let conversation = laptop.conversations().await.into_keys().next().unwrap();
    let route = format!("POST /v1/conversations/{conversation}/messages");
    assert_eq!(api.send(&route, json!({"input": "Still mine"})).await.0, 200);
    sync_all(&[&laptop, &phone]).await;

    phone.configure("private_memory = \"allow\"");
    phone.append("private/diary", "A secret").await;
    phone.model.script([Reply::calls(&[("memory", json!({"command": "read", "path": "private/diary"}))])]);
    phone.ok(&["ask", "--conversation", &conversation, "Read my diary"]).await;
    sync_all(&[&phone, &laptop]).await;
    assert_eq!(api.send(&route, json!({"input": "What did they say?"})).await.0, 403);
}

#[tokio::test]
async fn a_file_that_becomes_a_folder_arrives_beside_an_edit_made_in_an_editor() {
    let (laptop, phone, _remote) = pair().await;
    let [there, here] =
        [laptop.memory_dir().await, phone.memory_dir().await].map(|dir| dir.display().to_string());
    laptop.sh(&format!("cd {there}; mkdir -p a/b; echo 1 >a/b/c.md; echo 2 >a/d; echo 3 >a/same.md")).await;
    sync_all(&[&laptop, &phone]).await;
    let _server = phone.start().await;
    phone.sync_all().await;
    laptop.sh(&format!("cd {there}/a; rm -r b d; echo 4 >b; mkdir d; echo 5 >d/e.md")).await;
    laptop.sync_all().await;
    phone.sh(&format!("echo 6 >>{here}/a/same.md")).await;
    sync_all(&[&phone, &laptop]).await;
    for (device, dir) in [(&laptop, &there), (&phone, &here)] {
        assert_eq!(device.sh(&format!("cd {dir}/a; cat b d/e.md same.md")).await, "4\n5\n3\n6");
        assert_eq!(device.git(&["status", "--porcelain"]).await, "");
    }
}
