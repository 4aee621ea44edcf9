//! `memory forget`, and `chat --incognito`.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use crate::support::{Reply, Rig, assert_has, files_below};

const PHRASE: &str = "Doctor Voss";

impl Rig {
    async fn traces(&self) -> Vec<PathBuf> {
        self.traces_of("Voss").await
    }

    /// The files and git repositories that contain the name. The search does not use Souveraine's own code.
    pub async fn traces_of(&self, name: &str) -> Vec<PathBuf> {
        let name = name.to_ascii_lowercase();
        let holds =
            |bytes: &[u8]| memchr::memmem::find(&bytes.to_ascii_lowercase(), name.as_bytes()).is_some();
        let mut traces = Vec::new();
        for (path, content) in files_below(&self.path(".souveraine")) {
            let mut found = holds(path.as_os_str().as_encoded_bytes()) || holds(&content);
            if path.ends_with(".git/HEAD") {
                let git = async |arguments: &[&str]| {
                    self.command("git")
                        .current_dir(path.with_file_name(".."))
                        .args(arguments)
                        .output()
                        .await
                        .unwrap()
                };
                let objects = git(&["cat-file", "--batch-all-objects", "--batch"]).await.stdout;
                // Skip the indented lines of commit signatures, which could contain the name by chance.
                found |=
                    objects.split(|byte| *byte == b'\n').any(|line| !line.starts_with(b" ") && holds(line));
                let checked = git(&["fsck", "--full", "--strict"]).await;
                assert!(checked.status.success(), "{checked:?}");
            }
            traces.extend(found.then_some(path));
        }
        traces
    }

    pub async fn assert_forgotten(&self) {
        assert_eq!(self.traces().await, [""; 0].map(PathBuf::from));
        assert_eq!(self.git(&["status", "--porcelain"]).await, "");
        self.git(&["verify-commit", "HEAD"]).await;
    }
}

#[tokio::test]
async fn the_phrase_leaves_every_file_and_the_rest_stays_whole() {
    let rig = Rig::in_project().await;
    let _server = rig.start().await;
    rig.ok(&["agent", "create", "Gone"]).await;
    rig.pipe("about doctor voss", &["--agent", "Gone", "memory", "write", "note"]).await;
    rig.ok(&["agent", "delete", "Gone"]).await;
    for path in ["system/human", "private/diary", "ledger/relationships", "relationships/doctor-voss"] {
        rig.append(path, "Sees DOCTOR\nVOSS on Fridays").await;
    }
    rig.git(&["tag", "before"]).await;
    rig.git(&["repack", "-adq"]).await;
    rig.ok(&["memory", "delete", "relationships/doctor-voss"]).await;
    rig.write("project/letter.txt", "Dear Doctor Voss");
    rig.call_all(&[
        ("read", json!({"path": "letter.txt"})),
        ("write", json!({"path": "letter.txt", "content": "Dear all"})),
    ])
    .await;
    rig.model.script([Reply::text("Greet Doctor Voss.")]);
    rig.ok(&["ask", "--notify", "I saw Doctor Voss"]).await;
    rig.ok(&["remind", "in 2 hours", "Doctor Voss at five"]).await;
    rig.ok(&["todo", "add", "Pay Doctor Voss"]).await;
    rig.ok(&["search", PHRASE]).await;
    rig.write(".souveraine/state/chat-history", "#V2\nI saw Doctor Voss\n");
    let (before, commits) =
        (rig.traces().await, rig.git(&["rev-list", "--count", "HEAD"]).await.parse::<u32>().unwrap());
    for place in [
        "state/undo/",
        "trail.jsonl",
        "outbox.json",
        "database.sqlite3",
        "conversations/",
        "schedules/",
        "trash/",
    ] {
        assert!(before.iter().any(|path| path.to_str().unwrap().contains(place)), "{place} in {before:?}");
    }

    let preview = rig.run(&["memory", "forget", PHRASE]).await;
    assert!(preview.out.contains("I saw Doctor Voss") && preview.err.contains("--yes"), "{preview:?}");
    let after = rig.traces().await;
    // The service may have been saving the new reminder's state, and has renamed that draft since.
    let is_draft = |path: &&PathBuf| path.to_str().unwrap().contains("/.souveraine-draft-");
    assert_eq!(before.iter().filter(|path| !is_draft(path)).find(|path| !after.contains(path)), None);
    assert_has(&rig.ok(&["memory", "forget", PHRASE, "--yes"]).await, "your shell's history");

    rig.assert_forgotten().await;
    assert_eq!(rig.git(&["rev-list", "--count", "HEAD"]).await, (commits + 1).to_string());
    assert_has(&rig.git(&["show", "before:system/human.md"]).await, "Sees [forgotten] on Fridays");
    assert_eq!(rig.json(&["schedule", "list"]).await[0]["text"], "[forgotten] at five");
    assert_has(&rig.ok(&["search", "Fridays"]).await, "[forgotten]");
    rig.ok(&["ask", "--notify", "and now?"]).await;
    assert_has(&rig.model.last_request().text(), "I saw [forgotten]");
    assert!(!rig.model.last_request().body.to_string().to_lowercase().contains("voss"));
    rig.assert_forgotten().await;
}

#[tokio::test]
async fn a_pass_that_has_read_the_phrase_cannot_write_it_afterwards() {
    let rig = Rig::new().await;
    rig.configure("[consciousness]\nreflection_enabled = false");
    let _server = rig.start().await;
    let late = json!({"command": "append", "path": "journal", "content": "They see Doctor Voss"}).to_string();
    rig.model
        .script([Reply::text("Noted."), Reply::stream().hold().call("memory", &late).finish("tool_calls")]);
    rig.ok(&["ask", "I see Doctor Voss"]).await;
    assert_has(&rig.model.request(1).await.text(), PHRASE);

    rig.ok(&["memory", "forget", PHRASE, "--yes"]).await;
    rig.model.release();
    assert_has(&rig.model.request(2).await.text(), "I see [forgotten]");
    rig.ok(&["ask", "hello"]).await;
    rig.assert_forgotten().await;
}

#[tokio::test]
async fn it_can_be_killed_and_run_again() {
    for changes in [0, 4, 9, 16, 26, 40, 60] {
        let rig = Rig::new().await;
        for path in ["system/human", "journal/day", "reference/doctor-voss"] {
            rig.append(path, "Sees Doctor Voss on Fridays").await;
        }
        rig.kill_after(&["memory", "forget", PHRASE, "--yes"], rig.memory_dir().await, changes).await;
        rig.ok(&["memory", "forget", PHRASE, "--yes"]).await;
        rig.assert_forgotten().await;
        assert_eq!(
            rig.memory()
                .await
                .values()
                .filter(|text| text.ends_with("Sees [forgotten] on Fridays\n"))
                .count(),
            3
        );
    }
}

#[tokio::test]
async fn other_devices_forget_at_their_next_sync_and_keep_their_own_changes() {
    let laptop = Rig::new().await;
    laptop.append("relationships/doctor-voss", "Doctor Voss is kind").await;
    laptop.append("ledger/commitments", "Ask Doctor Voss").await;
    let remote = laptop.publish().await;
    let (phone, tablet) = (Rig::cloned(&remote).await, Rig::cloned(&remote).await);
    phone.append("journal/day", "Met doctor voss at noon").await;
    phone.ok(&["ask", "Who is Doctor Voss?"]).await;
    tablet.append("reference/bills", "Doctor Voss wants 40").await;
    tablet.sync().await;
    let key = tablet.json(&["agent", "show"]).await["public_key"].as_str().unwrap().to_owned();

    assert_has(&laptop.ok(&["memory", "forget", PHRASE, "--yes"]).await, &remote);
    assert_has(&laptop.fails(&["memory", "sync"]).await, "--after-forget");
    laptop.assert_forgotten().await;
    laptop.ok(&["memory", "sync", "--after-forget", "--accept", &key]).await;
    assert_eq!(phone.sync().await["forgot"], true);
    for device in [&tablet, &laptop, &phone] {
        device.sync().await;
        device.assert_forgotten().await;
    }

    let memory = laptop.memory().await;
    assert_eq!([phone.memory().await, tablet.memory().await], [memory.clone(), memory.clone()]);
    assert_has(&memory["journal/day.md"], "Met [forgotten] at noon");
    assert_has(&memory["reference/bills.md"], "[forgotten] wants 40");
    assert!(memory.keys().all(|path| !path.starts_with("conflicts/")), "{memory:?}");
    assert!(
        !laptop.git(&["--git-dir", &remote, "log", "--all", "--patch"]).await.to_lowercase().contains("voss")
    );
}

#[tokio::test]
async fn two_devices_that_forget_different_things_both_lose_both() {
    let laptop = Rig::new().await;
    laptop.append("reference/people", "Doctor Voss lives at Vossen Lane 4, upstairs").await;
    let phone = Rig::cloned(&laptop.publish().await).await;
    for (device, phrase) in [(&laptop, PHRASE), (&phone, "Vossen Lane 4")] {
        device.ok(&["memory", "forget", phrase, "--yes"]).await;
        device.ok(&["memory", "sync", "--after-forget"]).await;
    }
    laptop.sync().await;
    for device in [&laptop, &phone] {
        device.assert_forgotten().await;
        assert!(
            device.memory().await["reference/people.md"]
                .ends_with("\n[forgotten] lives at [forgotten], upstairs\n")
        );
    }
}

#[tokio::test]
async fn incognito_leaves_nothing_on_disk_and_starts_no_pass() {
    let rig = Rig::new().await;
    rig.append("system/human", "Likes tea").await;
    rig.append("reference/kiln", "Fires on Fridays").await;
    rig.configure("[consciousness]");
    let _server = rig.start().await;
    // The service writes the atmosphere's files after its start, and a reload waits for that.
    rig.ok(&["reload"]).await;
    let files = || {
        files_below(&rig.path(".souveraine"))
            .into_iter()
            .filter(|(path, _)| !path.parent().unwrap().ends_with("events"))
    };
    let before: Vec<_> = files().collect();

    let run = rig.pipe("I see Doctor Voss\nwho do I see?\n", &["chat", "--incognito"]).await;
    assert_eq!(run.code, 0, "{run:?}");
    let last = rig.model.last_request();
    assert!(last.text().contains(PHRASE) && last.system().contains("Likes tea") && !last.has_tools());
    assert!(last.system().contains("you have no tools") && !last.system().contains("Fridays"));
    assert_eq!(rig.json(&["conversation", "list"]).await, json!([]));
    assert!(
        rig.json(&["status"]).await["passes"].as_array().unwrap().iter().all(|pass| pass["backlog"] == 0)
    );
    assert!(!rig.ok(&["--json", "events"]).await.contains("incognito"));
    let changed: Vec<_> = files().filter(|file| !before.contains(file)).map(|(path, _)| path).collect();
    assert!(changed.is_empty(), "{changed:?}");
}

#[tokio::test]
async fn phrases_that_overlap_or_share_a_file_name_reach_another_device() {
    let laptop = Rig::new().await;
    let long = format!("{} Doctor Vossenberghausen", "word ".repeat(17));
    for (path, text) in [
        ("people/voss", "Voss is kind"),
        ("people/meier", "Meier too"),
        ("a", "I saw Doctor Voss today"),
        ("b", &long),
    ] {
        laptop.append(path, text).await;
    }
    laptop.ok(&["todo", "add", "Dr. Müller-Voss anrufen"]).await;
    let phone = Rig::cloned(&laptop.publish().await).await;
    for phrase in ["Doctor Vossenberghausen", "Dr. Müller-Voss", PHRASE, "Voss", "Meier"] {
        laptop.ok(&["memory", "forget", phrase, "--yes"]).await;
    }
    laptop.ok(&["memory", "sync", "--after-forget"]).await;
    assert_eq!(phone.sync().await["may_remain"], false);
    phone.assert_forgotten().await;
    assert_eq!(phone.memory().await, laptop.memory().await);
    assert!(!format!("{:?}", phone.memory().await).to_lowercase().contains("ller"));
}

#[tokio::test]
async fn sync_says_when_the_shared_history_does_not_show_the_phrase() {
    let laptop = Rig::new().await;
    let remote = laptop.publish().await;
    let phone = Rig::cloned(&remote).await;
    laptop.append("a", "Met Doctor Voss").await;
    laptop.ok(&["memory", "forget", PHRASE, "--yes"]).await;
    laptop.ok(&["memory", "sync"]).await;
    assert_has(&phone.ok(&["memory", "sync"]).await, "run the same `memory forget` on this device");
}

#[tokio::test]
async fn ids_times_and_pictures_that_hold_the_phrase_by_chance_stay_whole() {
    let rig = Rig::new().await;
    let (picture, id) =
        (rig.memory_dir().await.join("scan.png"), rig.json(&["agent", "show"]).await["id"].clone());
    fs::write(&picture, b"\0agent\0").unwrap();
    rig.ok(&["remind", "2093-03-01 15:30", "The agent, in 2093"]).await;
    rig.publish().await;
    rig.ok(&["memory", "forget", "2093", "--yes"]).await;
    assert_has(
        rig.ok(&["memory", "forget", "agent", "--yes"]).await.split_once("may be left").unwrap().1,
        "scan.png",
    );

    assert_eq!(
        (fs::read(picture).unwrap(), rig.git(&["show", "HEAD:scan.png"]).await),
        (b"\0agent\0".into(), "\0agent\0".into())
    );
    assert_has(&rig.git(&["show", "HEAD:.agent.json"]).await, id.as_str().unwrap());
    let reminder = rig.json(&["schedule", "list"]).await[0].clone();
    assert_eq!(
        [&reminder["text"], &reminder["next"].as_str().unwrap()[..4].into()],
        ["The [forgotten], in [forgotten]", "2093"]
    );
}

#[tokio::test]
async fn changes_from_before_it_can_still_be_undone() {
    let rig = Rig::new().await;
    rig.append("notes", "Sees Doctor Voss").await;
    rig.append("kiln", "Cone 6").await;
    rig.ok(&["memory", "forget", PHRASE, "--yes"]).await;
    for left in [4, 3] {
        rig.ok(&["undo"]).await;
        assert_eq!(rig.memory().await.len(), left);
    }
}

#[tokio::test]
async fn a_line_that_one_device_forgot_does_not_come_back_from_another() {
    let laptop = Rig::new().await;
    laptop.append("health", "Tea\nDoctor Voss gave me lithium").await;
    let remote = laptop.publish().await;
    let phone = Rig::cloned(&remote).await;
    phone.append("health", "Coffee").await;
    let forget = async |device: &Rig| {
        device.ok(&["memory", "forget", PHRASE, "--lines", "--yes"]).await;
        device.ok(&["memory", "sync", "--after-forget"]).await;
    };
    forget(&laptop).await;
    assert_has(&phone.fails(&["memory", "sync"]).await, "the same `memory forget`");
    forget(&phone).await;
    let pushed = laptop.git(&["--git-dir", &remote, "log", "--all", "--patch"]).await;
    assert!(pushed.contains("Coffee") && !pushed.contains("lithium"), "{pushed}");
}
