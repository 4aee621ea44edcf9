//! Devices that share an agent through a real bare repository.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};

use crate::support::{Rig, assert_has};

impl Rig {
    /// Creates a bare repository in this home, syncs to it, and returns its path.
    pub async fn publish(&self) -> String {
        let remote = self.path("remote.git").display().to_string();
        self.git(&["init", "--quiet", "--bare", "--initial-branch=main", &remote]).await;
        self.ok(&["memory", "sync", &remote]).await;
        remote
    }

    /// A new device that has cloned the agent. The other devices have not accepted its key yet.
    pub async fn cloned(remote: &str) -> Self {
        let rig = Self::new().await;
        rig.ok(&["agent", "clone", remote]).await;
        rig
    }

    pub async fn append(&self, path: &str, text: &str) {
        let run = self.pipe(text, &["memory", "append", path]).await;
        assert_eq!(run.code, 0, "{run:?}");
    }

    /// Syncs, and accepts every key that is waiting for approval.
    pub async fn sync(&self) -> Value {
        let first = self.run(&["--json", "memory", "sync"]).await;
        let first: Value = serde_json::from_str(&first.out).unwrap_or_else(|_| panic!("{first:?}"));
        let keys = first["waiting"].as_array().unwrap().iter().map(|it| it["key"].as_str().unwrap());
        match keys.flat_map(|key| ["--accept", key]).collect::<Vec<_>>() {
            accepts if accepts.is_empty() => first,
            accepts => self.json(&[&["memory", "sync"], &accepts[..]].concat()).await,
        }
    }

    /// Like `kill_after`. The remote's git is killed too, which would not happen on a real server, so this
    /// removes the remote's lock files.
    pub async fn kill_sync(&self, arguments: &[&str], remote: &str, changes: usize) -> bool {
        let was_killed = self.kill_after(arguments, ".souveraine", changes).await;
        let cleared = self.command("find").args([remote, "-name", "*.lock", "-delete"]).status().await;
        assert!(cleared.unwrap().success());
        was_killed
    }

    /// Every file of memory, by its path.
    pub async fn memory(&self) -> BTreeMap<String, String> {
        let mut all = BTreeMap::new();
        for file in self.json(&["memory", "ls"]).await.as_array().unwrap() {
            let path = file["path"].as_str().unwrap();
            all.insert(path.to_owned(), self.ok(&["memory", "read", path]).await);
        }
        all
    }

    async fn remote_git(&self, remote: &str, arguments: &[&str]) -> String {
        self.git(&[&["--git-dir", remote], arguments].concat()).await
    }
}

#[tokio::test]
async fn a_clone_has_the_agent_and_its_own_key_and_nothing_private() {
    let laptop = Rig::new().await;
    laptop.ok(&["agent", "set", "--rename", "Mira"]).await;
    for (path, text) in
        [("reference/kiln", "Cone 6"), ("ledger/commitments", "Call back"), ("private/diary", "hush")]
    {
        laptop.append(path, text).await;
    }
    let remote = laptop.publish().await;
    let phone = Rig::cloned(&remote).await;

    let (ours, theirs) = (laptop.json(&["agent", "show"]).await, phone.json(&["agent", "list"]).await);
    assert_eq!(
        (theirs.as_array().unwrap().len(), &theirs[0]["id"], &theirs[0]["name"]),
        (1, &ours["id"], &json!("Mira"))
    );
    assert_ne!(theirs[0]["public_key"], ours["public_key"]);
    let mut shared = laptop.memory().await;
    shared.remove("private/diary.md").unwrap();
    assert_eq!(phone.memory().await, shared);
    phone.git(&["verify-commit", "HEAD"]).await;
    let pushed = laptop.remote_git(&remote, &["log", "--all", "--patch"]).await;
    assert!(pushed.contains("Call back") && !pushed.contains("hush") && !pushed.contains("private.key"));
    assert_has(&phone.fails(&["agent", "clone", &remote]).await, "Mira is on this device already");
    assert_has(&Rig::new().await.fails(&["memory", "sync", &remote]).await, "holds another agent, Mira");
}

#[tokio::test]
async fn a_script_arrives_executable_and_a_note_does_not() {
    let laptop = Rig::new().await;
    let phone = Rig::cloned(&laptop.publish().await).await;
    laptop.append("reference/kiln", "Cone 6").await;
    let script = laptop.memory_dir().await.join("reference/fire.sh");
    std::fs::write(&script, "#!/bin/sh\n").unwrap();
    std::fs::set_permissions(script, PermissionsExt::from_mode(0o755)).unwrap();
    laptop.sync().await;
    phone.sync().await;

    let arrived = phone.memory_dir().await.join("reference");
    let mode = |name| arrived.join(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode("fire.sh"), mode("kiln.md")), (0o700, 0o600));
}

#[tokio::test]
async fn commits_from_a_new_key_wait_until_its_glyphs_are_accepted() {
    let laptop = Rig::new().await;
    let phone = Rig::cloned(&laptop.publish().await).await;
    phone.append("system/human", "Likes tea").await;
    phone.ok(&["memory", "sync"]).await;
    let glyphs = phone.json(&["agent", "show"]).await["glyphs"].as_str().unwrap().to_owned();

    let refused = laptop.run(&["memory", "sync", "--accept", "not them"]).await;
    assert_eq!(refused.code, 1);
    assert_has(&refused.out, &glyphs);
    assert!(!laptop.ok(&["memory", "read", "system/human"]).await.contains("tea"));
    laptop.ok(&["memory", "sync", "--accept", &glyphs]).await;
    assert_has(&laptop.ok(&["memory", "read", "system/human"]).await, "Likes tea");
    laptop.git(&["verify-commit", "HEAD"]).await;
}

#[tokio::test]
async fn what_two_devices_append_to_one_file_is_no_conflict() {
    let laptop = Rig::new().await;
    let phone = Rig::cloned(&laptop.publish().await).await;
    laptop.append("system/human", "Is left-handed.").await;
    phone.append("system/human", "Has a cat.").await;
    laptop.sync().await;
    assert_eq!(phone.sync().await["conflicts"], json!([]));
    assert_has(&phone.ok(&["memory", "read", "system/human"]).await, "Has a cat.\nIs left-handed.\n");
}

#[tokio::test]
async fn the_same_line_changed_twice_keeps_both_and_tells_agent_and_owner() {
    let laptop = Rig::new().await;
    laptop.append("system/home", "Lives in Ghent").await;
    let phone = Rig::cloned(&laptop.publish().await).await;
    for (device, city) in [(&laptop, "Lives in Lyon"), (&phone, "Lives in Oslo")] {
        device.pipe(city, &["memory", "write", "system/home"]).await;
        device.append("journal/today", city).await;
    }
    laptop.sync().await;
    let conflicts = phone.sync().await["conflicts"].clone();
    assert_eq!((conflicts.as_array().unwrap().len(), &conflicts[0]["path"]), (1, &json!("system/home.md")));
    laptop.sync().await;

    let memory = laptop.memory().await;
    assert_eq!(memory, phone.memory().await);
    assert_has(&memory["system/home.md"], "Oslo");
    assert_has(&memory[conflicts[0]["copy"].as_str().unwrap()], "Lyon");
    assert!(memory["journal/today.md"].ends_with("---\nLives in Oslo\nLives in Lyon\n"), "{memory:?}");
    assert_has(&phone.read(".souveraine/state/outbox.json"), "Memory has a conflict");
    phone.ok(&["ask", "hello"]).await;
    let request = phone.model.last_request().text();
    assert!(request.contains("The other version is conflicts/") && !request.contains("<<<<<<<"), "{request}");
}

#[tokio::test]
async fn a_replaced_history_is_merged_only_once_accepted_and_nothing_is_reset() {
    let laptop = Rig::new().await;
    laptop.append("reference/kiln", "Cone 6").await;
    let remote = laptop.publish().await;
    laptop.write("other/notes.md", "From elsewhere\n");
    let script = format!(
        "git init -q . && git add . && git -c user.name=Someone -c user.email=a@b commit -qm New && git push -qf {remote} HEAD:main"
    );
    assert!(
        laptop
            .command("sh")
            .current_dir(laptop.path("other"))
            .args(["-c", &script])
            .status()
            .await
            .unwrap()
            .success()
    );
    let replaced = laptop.remote_git(&remote, &["rev-parse", "main"]).await;

    assert_has(&laptop.run(&["memory", "sync"]).await.out, &format!("unsigned commit {replaced:.12}"));
    assert_eq!(laptop.remote_git(&remote, &["rev-parse", "main"]).await, replaced);
    laptop.ok(&["memory", "sync", "--accept", &replaced[..12]]).await;
    let memory = laptop.memory().await;
    assert!(memory.contains_key("notes.md") && memory.contains_key("reference/kiln.md"));
    laptop.remote_git(&remote, &["merge-base", "--is-ancestor", &replaced, "main"]).await;
}

#[tokio::test]
async fn a_remote_that_is_down_is_named_without_its_password() {
    let rig = Rig::new().await;
    assert_has(&rig.fails(&["memory", "sync"]).await, "no remote yet");
    let complaint = rig.fails(&["memory", "sync", &rig.model.url.replace("//", "//me:hunter2@")]).await;
    assert!(complaint.contains(&rig.model.url) && !complaint.contains("hunter2"), "{complaint}");
    rig.fails(&["memory", "sync", "--", "--upload-pack=touch taken"]).await;
    assert!(!rig.memory_dir().await.join("taken").exists());
}

#[tokio::test]
async fn auto_push_sends_a_commit_by_itself() {
    let rig = Rig::new().await;
    rig.configure("[memory]\nauto_push = true\n[logging]\nlevel = \"debug\"");
    let remote = rig.publish().await;
    let mut server = rig.start().await;
    rig.append("reference/kiln", "Cone 6").await;
    while !rig.remote_git(&remote, &["log", "--format=%s", "main"]).await.contains("reference/kiln") {
        server.logs("is synced").await;
    }
    assert_has(&rig.ok(&["status"]).await, &format!("{remote}, by itself"));
}

#[tokio::test]
async fn three_devices_that_edit_sync_and_are_killed_end_equal_with_every_line() {
    const FILES: [&str; 5] =
        ["journal/day", "ledger/patterns", "system/notes", "reference/a", "projects/deep/b"];
    let seed = std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
    let first = Rig::new().await;
    let remote = first.publish().await;
    let devices = [Rig::cloned(&remote).await, Rig::cloned(&remote).await, first];
    let (mut lines, mut accepts) = (Vec::new(), vec!["memory".to_owned(), "sync".into()]);
    for device in &devices {
        accepts.extend([
            "--accept".into(),
            device.json(&["agent", "show"]).await["public_key"].as_str().unwrap().into(),
        ]);
    }
    let sync: Vec<_> = accepts.iter().map(String::as_str).collect();

    for step in 0..90 {
        let mut pick = |count: usize| random.next_u32() as usize % count;
        let device = &devices[pick(3)];
        match pick(4) {
            0 | 1 => device.append(FILES[pick(FILES.len())], lines.push_mut(format!("line {step:02}"))).await,
            2 => drop(device.ok(&sync).await),
            _ => drop(device.kill_sync(&sync, &remote, pick(120)).await),
        }
    }
    for device in devices.iter().cycle().take(6) {
        device.ok(&sync).await;
    }

    let memory = devices[0].memory().await;
    for device in &devices {
        assert_eq!(device.memory().await, memory);
        assert_eq!(device.git(&["status", "--porcelain"]).await, "");
        device.git(&["fsck", "--full"]).await;
    }
    let bodies: String = memory.values().filter_map(|text| Some(text.split_once("\n---\n")?.1)).collect();
    assert!(!bodies.contains("<<<<<<<"));
    for line in &lines {
        assert_has(&bodies, line);
    }
}
