//! Reminders that wait for a file, a process or a disk. `tests/desktop` has those for units and windows.

use std::fs;
use std::io::Write;

use rustix::process::Signal;

use crate::support::*;

async fn next_text(desktop: &mut Desktop) -> String {
    let shown = desktop.next().await;
    desktop.press(shown.number, "done").await;
    shown.text
}

#[tokio::test]
async fn new_files_make_one_notice_that_names_them_also_across_a_restart() {
    let (rig, server, _) = Rig::running().await;
    let mut desktop = Desktop::start(&rig).await;
    rig.ok(&["remind", "whenever ~/My Downloads/*.iso appears", "Burn it"]).await;
    for name in ["a.iso.part", ".hidden.iso", "notes.txt", "a.iso"] {
        rig.write(&format!("My Downloads/{name}"), "data");
    }
    assert_eq!(next_text(&mut desktop).await, "Burn it\na.iso has appeared.");

    server.end(Signal::TERM).await;
    for name in ["a.iso", "b.ISO", "c.iso"] {
        rig.write(&format!("My Downloads/{name}"), "more");
    }
    let _server = rig.start().await;
    assert_eq!(desktop.next().await.text, "Burn it\nb.ISO has appeared, c.iso has appeared.");
    assert!(
        !rig.json(&["schedule", "list"]).await.to_string().contains("c.iso")
            && rig.model.requests().is_empty()
    );
}

#[tokio::test]
async fn a_file_is_complete_when_its_writer_has_closed_it() {
    let (rig, _server, _) = Rig::running().await;
    let mut desktop = Desktop::start(&rig).await;
    rig.write("films/old.mkv", "whole");
    let mut writer = fs::File::create(rig.path("films/new.mkv")).unwrap();
    let receipt = rig.ok(&["remind", "when ~/films/*.mkv is complete", "Watch"]).await;
    assert_has(&receipt, "so already: old.mkv is complete");
    let receipt = rig.ok(&["remind", "when", "~/films", "changes", "Look"]).await;
    assert!(!receipt.contains("already"), "{receipt}");
    assert_has(&rig.ok(&["remind", "when ~/flims/*.mkv appears", "Typo"]).await, "flims does not exist yet");
    writer.write_all(b"half").unwrap();
    assert_eq!(next_text(&mut desktop).await, "Look\nnew.mkv has changed.");
    drop(writer);
    assert_eq!(next_text(&mut desktop).await, "Watch\nnew.mkv is complete.");
}

#[tokio::test]
async fn the_end_of_a_process_is_told_even_if_the_service_was_down() {
    let (rig, server, _) = Rig::running().await;
    let mut desktop = Desktop::start(&rig).await;
    let start = || tokio::process::Command::new("sleep").arg("600").kill_on_drop(true).spawn().unwrap();
    let mut children = [start(), start()];
    let ids = children.each_ref().map(|child| child.id().unwrap());
    for id in ids {
        rig.ok(&["remind", &format!("when process {id} ends"), "Built"]).await;
    }
    // Its parent does not collect it, so it stays as a zombie.
    children[0].start_kill().unwrap();
    let text = next_text(&mut desktop).await;
    assert!(
        text.starts_with(&format!("Built\nProcess {}", ids[0])) && text.ends_with("has ended."),
        "{text}"
    );

    server.end(Signal::TERM).await;
    children[1].kill().await.unwrap();
    let _server = rig.start().await;
    assert_eq!(next_text(&mut desktop).await, format!("Built\nProcess {} has ended.", ids[1]));
}

#[tokio::test]
async fn what_cannot_be_watched_is_refused_with_its_cause() {
    let rig = Rig::new().await;
    for (when, cause) in [
        ("when process no-such-program ends", "no process no-such-program is running"),
        ("when process 0 ends", "no process 0"),
        ("when unit backup fails", "backup.service cannot be watched"),
        ("when report.pdf appears", "give the whole path of report.pdf"),
        ("when ~/*/a.txt changes", "only the last part"),
        ("when I join Home Wifi", "NetworkManager"),
        ("when /tmp is complete", "it is a folder"),
        ("when firefox closes", "no compositor runs"),
        ("when disk ~/nowhere is over 90%", "No such file"),
    ] {
        assert_has(&rig.fails(&["remind", when, "Look"]).await, cause);
    }
    let rule = ["schedule", "rule", "when I unplug", "quiet.set", "--until", "firefox closes"];
    assert_has(&rig.fails(&rule).await, "until: windows cannot be seen");
    assert_has(
        &rig.ok(&["remind", "when the disk is over 1% full", "Tidy"]).await,
        "so already: The disk of ~ is",
    );
}
