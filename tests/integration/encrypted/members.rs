//! Joining, leaving and recovering.

use serde_json::{Value, json};

use super::{pair, sync_all};
use crate::support::{Rig, Terminal, assert_has, assert_lacks};

impl Rig {
    async fn device_names(&self) -> Vec<String> {
        let all = self.json(&["device", "list"]).await;
        all.as_array().unwrap().iter().map(|device| device["name"].as_str().unwrap().into()).collect()
    }
}

#[tokio::test]
async fn a_new_device_waits_until_a_member_has_compared_all_its_glyphs() {
    let (laptop, phone) = (Rig::new().await, Rig::new().await);
    assert_eq!(laptop.json(&["device", "list"]).await, json!([]));
    laptop.say("Hello").await;
    let url = laptop.publish_all().await.url;
    let request = phone.json(&["agent", "clone", &url]).await;
    assert_eq!(request["waiting"], true);
    assert_eq!(phone.json(&["agent", "clone", &url]).await, request);
    let glyphs = request["glyphs"].as_str().unwrap();
    assert_has(&laptop.ok(&["memory", "sync"]).await, glyphs);
    let first_four = glyphs.split('-').next().unwrap();
    assert_has(&laptop.fails(&["memory", "sync", "--accept", first_four]).await, "all 20 of its glyphs");

    let mut terminal = Terminal::run(&laptop, &["memory", "sync"]);
    terminal.shows(glyphs).await;
    terminal.shows("exactly these glyphs?").await;
    terminal.press("y\r");
    terminal.shows("The device is admitted").await;
    assert_eq!(terminal.exit_code().await, Some(0));

    let sponsor = laptop.json(&["device", "list"]).await[0]["glyphs"].as_str().unwrap().to_owned();
    assert_has(&phone.ok(&["agent", "clone", &url]).await, &format!("admitted by {sponsor}"));
    assert_eq!(phone.json(&["agent", "list"]).await.as_array().unwrap().len(), 1);
    assert_eq!(phone.said().await, ["Hello"]);
    assert_eq!(phone.json(&["agent", "show"]).await["public_key"], request["public_key"]);
    assert_has(&phone.fails(&["agent", "clone", &url]).await, "on this device already");

    phone.ok(&["device", "rename", "Phone"]).await;
    assert_has(&laptop.fails(&["device", "rename", "phone"]).await, "another device is named");
    let listed = laptop.json(&["device", "list"]).await;
    assert_eq!(
        json!([listed[0]["is_this"], listed[1]["name"], listed[1]["kind"]]),
        json!([true, "Phone", "unknown"])
    );
    assert!(listed[1]["last_contact"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok());
}

#[tokio::test]
async fn a_request_can_be_declined_and_holds_up_no_sync() {
    let (laptop, phone, remote) = pair().await;
    let stranger = Rig::new().await;
    let key = stranger.json(&["agent", "clone", &remote.url]).await["public_key"].clone();
    laptop.say("Hello").await;
    assert_eq!(laptop.sync_all().await["requests"][0]["public_key"], key);
    assert_has(&phone.ok(&["device", "remove", key.as_str().unwrap()]).await, "declined");
    assert_eq!(phone.said().await, ["Hello"]);
    assert_eq!(laptop.sync_all().await["requests"], json!([]));
    assert_eq!(stranger.json(&["agent", "clone", &remote.url]).await["waiting"], true);
    assert_has(&stranger.fails(&["memory", "sync", &remote.url]).await, "another agent");
}

#[tokio::test]
async fn a_removed_device_reads_nothing_new_and_those_that_it_admitted_stay() {
    let (laptop, phone, remote) = pair().await;
    phone.ok(&["device", "rename", "Phone"]).await;
    let tablet = phone.admit(&remote).await;
    tablet.ok(&["device", "rename", "Tablet"]).await;
    assert_has(&tablet.fails(&["device", "remove", "tablet"]).await, "cannot remove itself");
    assert_has(&tablet.fails(&["device", "remove", "toaster"]).await, "Phone");
    tablet.ok(&["device", "remove", "phone"]).await;
    // The laptop has never seen the tablet, which begins the next log.
    tablet.say("After the theft").await;
    tablet.ok(&["device", "recovery-key"]).await;
    laptop.sync_all().await;
    assert_eq!(laptop.said().await, ["After the theft"]);
    assert_eq!(laptop.device_names().await[1..], ["Tablet"]);

    let before = laptop.on_remote(&remote.url, &["rev-parse", "encrypted"]).await;
    for command in [&["memory", "sync"][..], &["memory", "sync", "--replace"]] {
        assert_has(&phone.fails(command).await, "was removed");
    }
    assert_eq!(phone.conversations().await.len(), 0);
    assert_eq!(laptop.on_remote(&remote.url, &["rev-parse", "encrypted"]).await, before);
}

#[tokio::test]
async fn the_recovery_key_brings_the_whole_agent_back_and_an_old_one_does_not() {
    let (laptop, phone, remote) = pair().await;
    laptop.append("private/diary", "A private line").await;
    laptop.ok(&["remind", "every day at 9:00", "Water the fern"]).await;
    let key = laptop.json(&["device", "recovery-key"]).await["recovery_key"].as_str().unwrap().to_owned();
    phone.say("Hello").await;
    sync_all(&[&phone, &laptop]).await;
    assert!(laptop.sync_all().await.get("recovery_key").is_none_or(Value::is_null));
    for file in crate::support::files_below(&laptop.path(".souveraine")).values() {
        assert_lacks(&String::from_utf8_lossy(file), &key);
    }

    let new = Rig::new().await;
    let recover = ["agent", "clone", "--recover", &remote.url];
    assert_has(&new.pipe(&remote.recovery_key, &recover).await.err, "it was replaced");
    assert_has(&new.pipe(&key[1..], &recover).await.err, "typing error");
    assert_eq!(new.pipe(&format!("{}\r\n", key.to_lowercase()), &recover).await.code, 0);
    assert_eq!(new.memory().await, laptop.memory().await);
    assert_eq!(new.conversations().await, laptop.conversations().await);
    assert_eq!(new.schedules().await, laptop.schedules().await);

    new.say("Back again").await;
    sync_all(&[&new, &phone]).await;
    assert_eq!(phone.said().await, ["Hello", "Back again"]);
}

#[tokio::test]
async fn a_clone_that_is_killed_is_finished_by_the_same_command() {
    let laptop = Rig::new().await;
    laptop.say("Hello").await;
    let url = laptop.publish_all().await.url;
    for changes in [30, 90, 150, 210, 270] {
        let phone = Rig::new().await;
        let request = phone.json(&["agent", "clone", &url]).await;
        laptop.ok(&["memory", "sync", "--accept", request["public_key"].as_str().unwrap()]).await;
        if phone.kill_sync(&["agent", "clone", &url], &url, changes).await {
            let again = phone.run(&["agent", "clone", &url]).await;
            assert!(again.code == 0 || again.err.contains("on this device already"), "{again:?}");
        }
        assert_eq!((phone.said().await, phone.memory().await), (vec!["Hello".into()], laptop.memory().await));
    }
}

#[tokio::test]
async fn a_device_with_anothers_key_from_its_archive_is_not_admitted() {
    let (laptop, copy) = (Rig::new().await, Rig::new().await);
    let url = laptop.publish_all().await.url;
    laptop.ok(&["agent", "export", "all.tar.gz"]).await;
    copy.ok(&["agent", "import", &laptop.path("all.tar.gz").to_string_lossy()]).await;
    let agent = copy.json(&["agent", "show"]).await;
    let [id, key] = ["id", "public_key"].map(|field| agent[field].as_str().unwrap());
    let way_out = format!("`agent create Spare`, `agent delete {id}`, and then `agent clone {url}`");
    let asked = copy.run(&["memory", "sync", &url]).await.out;
    assert!(asked.contains("has asked to join") && asked.contains(&way_out), "{asked}");
    let told = laptop.ok(&["memory", "sync"]).await;
    assert!(told.contains(&way_out) && !told.contains("--accept"), "{told}");
    assert_has(&laptop.fails(&["memory", "sync", "--accept", key]).await, "archive");
    assert_has(&laptop.ok(&["device", "remove", key]).await, "The request is declined");

    copy.ok(&["agent", "create", "Spare"]).await;
    copy.ok(&["agent", "delete", id]).await;
    laptop.admit_device(&copy, &url).await;
}
