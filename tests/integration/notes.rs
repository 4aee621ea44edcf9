//! A change to a memory file leaves all unrelated content intact.

use std::fs;

use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn an_append_leaves_every_earlier_byte_as_it_was() {
    let rig = Rig::new().await;
    let header = "---\n# Mine\nzip: 01234\nversion: 1.10\ncountry: no\ntag: a\ntag: b\n---\n\nBody  \n";
    let utf16 = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let windows = header.replace('\n', "\r\n");
    for (old, new) in [
        (header.as_bytes().to_vec(), format!("{header}More\n").into_bytes()),
        (format!("\u{feff}{windows}").into_bytes(), format!("\u{feff}{windows}More\r\n").into_bytes()),
        (utf16(&windows), utf16(&format!("{windows}More\r\n"))),
        (b"No header".to_vec(), b"No header\nMore\n".to_vec()),
    ] {
        let file = rig.memory_dir().await.join("note.md");
        fs::write(&file, old).unwrap();
        rig.append("note", "More").await;
        assert_eq!(fs::read(file).unwrap().escape_ascii().to_string(), new.escape_ascii().to_string());
    }
}

#[tokio::test]
async fn a_file_that_was_seen_in_part_cannot_be_replaced() {
    let rig = Rig::in_project().await;
    rig.configure("context_window = 8192");
    let facts: Vec<_> =
        (1..=130).map(|number| format!("Fact {number} is that {}", "so ".repeat(20))).collect();
    rig.append("facts", &facts.join("\n")).await;
    rig.write("project/facts.txt", facts.join("\n"));
    let replace = ("memory", json!({"command": "write", "path": "facts", "content": "Fact 1"}));
    let overwrite = ("write", json!({"path": "facts.txt", "content": "Fact 1"}));
    let delete = ("memory", json!({"command": "delete", "path": "facts"}));
    for calls in [
        [memory_read("facts"), replace],
        [memory_read("facts"), delete],
        [read("facts.txt"), overwrite.clone()],
        [bash("head -3 facts.txt"), overwrite],
    ] {
        let outputs = rig.call_all(&calls).await;
        assert_lacks(outputs[0].as_ref().unwrap(), "Fact 130 ");
        assert_has(outputs[1].as_ref().unwrap_err(), "part");
    }
    assert_has(&rig.ok(&["memory", "read", "facts"]).await, "Fact 130 ");
    assert_has(&rig.read("project/facts.txt"), "Fact 130 ");
}

#[tokio::test]
async fn with_a_detached_head_a_write_is_refused_and_not_lost() {
    let rig = Rig::new().await;
    rig.append("notes", "First").await;
    rig.git(&["checkout", "--quiet", "--detach"]).await;
    assert_has(&rig.fails(&["memory", "append", "notes", "Second"]).await, "switch main");
    assert_has(&rig.json(&["status"]).await["warnings"].to_string(), "HEAD is detached");
    rig.git(&["checkout", "--quiet", "main"]).await;
    rig.append("notes", "Third").await;
    assert!(rig.ok(&["memory", "read", "notes"]).await.ends_with("First\nThird\n"));
}

#[tokio::test]
async fn two_devices_entries_in_one_journal_stay_whole_and_the_log_shows_both() {
    let laptop = Rig::new().await;
    laptop.append("journal/day", "# Monday").await;
    let phone = Rig::cloned(&laptop.publish().await).await;
    let entries = ["## Morning\nTook 1 pill.\n", "## Evening\nTook 1 pill.\n"];
    for (device, entry, own) in [(&laptop, entries[0], "laptop"), (&phone, entries[1], "phone")] {
        device.append("journal/day", entry).await;
        device.append(own, "Mine").await;
    }
    for device in [&laptop, &phone, &laptop] {
        device.sync().await;
    }
    for device in [&laptop, &phone] {
        let (journal, log) =
            (device.ok(&["memory", "read", "journal/day"]).await, device.ok(&["memory", "log"]).await);
        assert!(entries.iter().all(|entry| journal.contains(entry)), "{journal}");
        assert!(log.contains("laptop.md") && log.contains("phone.md"), "{log}");
    }
}

#[tokio::test]
async fn a_rename_that_meets_an_edit_is_reported() {
    let laptop = Rig::new().await;
    laptop.append("kiln", "Cone 6\nFires on Fridays\nCools for a day").await;
    let phone = Rig::cloned(&laptop.publish().await).await;
    let dir = laptop.memory_dir().await;
    fs::rename(dir.join("kiln.md"), dir.join("oven.md")).unwrap();
    laptop.sync().await;
    phone.append("kiln", "Needs a new element").await;
    assert_has(&phone.ok(&["memory", "sync"]).await, "renamed kiln.md to oven.md");
    let memory = phone.memory().await;
    assert!(memory["kiln.md"].contains("new element") && memory["oven.md"].contains("Cone 6"));
}

#[tokio::test]
async fn a_merge_drops_neither_an_equal_entry_nor_a_value_of_the_frontmatter() {
    let laptop = Rig::new().await;
    let journal = |mood: &str| format!("---\nmood: {mood}\n---\nMonday\n");
    laptop.append("log", "Pills").await;
    laptop.write(laptop.memory_dir().await.join("journal/day.md").to_str().unwrap(), journal("ok"));
    let phone = Rig::cloned(&laptop.publish().await).await;
    for (device, mood) in [(&laptop, "good"), (&phone, "awful")] {
        device.append("log", "Took 1 pill.").await;
        fs::write(device.memory_dir().await.join("journal/day.md"), journal(mood)).unwrap();
    }
    laptop.sync().await;
    let copy = phone.sync().await["conflicts"][0]["copy"].take();
    let memory = phone.memory().await;
    assert_eq!(memory["log.md"].matches("Took 1 pill.").count(), 2);
    assert!(memory["journal/day.md"].contains("awful") && memory[copy.as_str().unwrap()].contains("good"));
}
