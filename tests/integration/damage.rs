//! One damaged file must not stop the agent or cost a note, and the person must hear what it did cost. The unit
//! tests of `memfs` damage each of git's files.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::support::*;

/// Returns a rig whose data folder has each kind of file that everyday use makes.
async fn lived_in() -> Rig {
    let rig = Rig::new().await;
    rig.append("kiln", "Fires on Fridays").await;
    rig.append("private/diary", "Hush").await;
    rig.write("cat.png", png(8, 8));
    for command in [
        &["todo", "add", "Order clay"][..],
        &["remind", "in 3 days", "Water the fern"],
        &["atmosphere", "set", "midnight"],
        &["surface", "call", "quiet.set"],
        &["token", "create", "app"],
        &["ask", "--attach", "cat.png", "What about the kiln?"],
        &["search", "kiln"],
    ] {
        rig.ok(command).await;
    }
    rig.call("todo", json!({"command": "list"})).await.unwrap();
    rig.ask("And the kiln?").await;
    rig
}

fn files_in(dir: &Path) -> Vec<PathBuf> {
    let mut walk = ignore::WalkBuilder::new(dir);
    let files = walk.standard_filters(false).sort_by_file_name(Ord::cmp).build().flatten();
    files.map(ignore::DirEntry::into_path).filter(|path| path.is_file()).collect()
}

fn tear(file: &Path) -> Vec<u8> {
    let mut bytes = fs::read(file).unwrap();
    bytes.truncate(bytes.len() / 2);
    bytes.extend(b"\0\xff\0");
    fs::remove_file(file).and_then(|()| fs::write(file, &bytes)).unwrap();
    bytes
}

#[tokio::test]
async fn the_agent_answers_whichever_file_is_torn_and_says_so() {
    let rig = lived_in().await;
    let (data, intact) = (rig.path(".souveraine"), rig.path("intact"));
    let copy = async |from: &Path, to: &Path| {
        assert!(rig.command("cp").arg("-a").args([from, to]).status().await.unwrap().success());
    };
    copy(&data, &intact).await;
    let is_ours = |file: &PathBuf| {
        let path = file.to_string_lossy();
        !path.contains("/.git/") && !path.ends_with("config.toml") && !path.ends_with("kiln.md")
    };
    // These can be worked out again, or name nothing that the person had.
    let needs_no_word = [
        "database",
        "lock",
        "backup",
        "public.key",
        "record-format",
        ".css",
        "energy",
        "events-",
        "last-requests",
    ];
    let mut silent = Vec::new();
    for file in files_in(&data).into_iter().filter(is_ours) {
        let name = file.file_name().unwrap().to_str().unwrap();
        let torn = tear(&file);
        let answer = rig.run(&["ask", "Are you there?"]).await;
        assert_eq!(answer.code, 0, "{name}: {answer:?}");
        rig.append("glaze", "Celadon").await;
        assert_has(&rig.ok(&["search", "Fridays"]).await, "kiln.md");
        if !needs_no_word.iter().any(|part| name.contains(part)) {
            // Of a file of lines, only the torn one is set aside.
            let last_line = torn.rsplit(|byte| *byte == b'\n').next().unwrap();
            let is_kept =
                |file: &PathBuf| memchr::memmem::find(&fs::read(file).unwrap(), last_line).is_some();
            assert!(files_in(&data).iter().any(is_kept), "{name} is gone");
            // A note is the person's own, and shows its damage when it is read.
            let is_note = file.extension().is_some_and(|end| end == "md")
                && !file.parent().unwrap().ends_with("schedules");
            let told = [answer.out, answer.err, rig.ok(&["status"]).await].concat();
            silent.extend((!is_note && !told.contains(&name[..name.len().min(12)])).then(|| name.to_owned()));
        }
        fs::remove_dir_all(&data).unwrap();
        copy(&intact, &data).await;
    }
    assert_eq!(silent, [""; 0]);
}

#[tokio::test]
async fn a_damaged_profile_comes_back_with_its_model_and_the_person_is_notified() {
    let rig = Rig::new().await;
    rig.ok(&["agent", "set", "--model", "mine"]).await;
    let before = rig.json(&["agent", "show"]).await;
    tear(&rig.path(&format!(".souveraine/server/agents/{}/agent.json", before["id"].as_str().unwrap())));
    let mut desktop = Desktop::start(&rig).await;
    let _server = rig.start().await;
    assert_has(&desktop.next().await.text, "agent.json was damaged. It was restored from its copy");
    assert_eq!(rig.json(&["agent", "show"]).await, before);
}

#[tokio::test]
async fn a_sync_brings_back_the_history_that_a_torn_pack_lost() {
    for options in [&[][..], &["--all"]] {
        let rig = Rig::new().await;
        for line in ["Fires on Fridays", "Cone 6", "Vent first"] {
            rig.pipe(line, &["memory", "write", "kiln"]).await;
        }
        let remote = rig.path("remote.git").display().to_string();
        rig.git(&["init", "--quiet", "--bare", "--initial-branch=main", &remote]).await;
        rig.ok(&[&["memory", "sync", &remote], options].concat()).await;
        let synced = rig.git(&["rev-parse", "HEAD"]).await;
        rig.git(&["gc", "--quiet"]).await;
        let packs = files_in(&rig.memory_dir().await.join(".git/objects/pack"));
        tear(packs.iter().find(|file| file.extension().is_some_and(|end| end == "pack")).unwrap());

        let read = rig.run(&["memory", "read", "kiln"]).await;
        assert_has(&read.out, "Vent first");
        assert_has(&read.err, "the history has lost at least");
        assert_lacks(&rig.git(&["log", "--patch"]).await, "Cone 6");
        rig.ok(&["memory", "sync"]).await;
        rig.git(&["merge-base", "--is-ancestor", &synced, "HEAD"]).await;
        assert_eq!(rig.git(&["log", "--patch"]).await.matches("+Cone 6").count(), 1);
        assert_eq!(rig.git(&["diff", &synced, "HEAD"]).await, "");
    }
}

#[tokio::test]
async fn an_object_that_is_torn_while_the_service_runs_costs_no_turn() {
    let (rig, _server, _) = Rig::running().await;
    let mut desktop = Desktop::start(&rig).await;
    rig.append("kiln", "Fires on Fridays").await;
    let tree = rig.git(&["rev-parse", "HEAD:system"]).await;
    tear(&rig.memory_dir().await.join(".git/objects").join(&tree[..2]).join(&tree[2..]));
    rig.ok(&["ask", "Are you there?"]).await;
    assert_has(&desktop.next().await.text, "Memory was repaired");
    rig.git(&["fsck"]).await;
}

#[tokio::test]
async fn only_what_is_worked_out_again_is_said_to_be() {
    let rig = Rig::new().await;
    rig.ok(&["status"]).await;
    rig.write(".souveraine/state/reminders-unrecorded.json", "[{");
    rig.write(".souveraine/state/spending/2026-01-01.json.damaged", "{");
    let status = rig.ok(&["status"]).await.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_has(&status, "may be missing from the conversation");
    assert_has(&status, "2026-01-01.json was damaged");
    assert_lacks(&status, "worked out again");
}
