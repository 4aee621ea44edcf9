//! What `memory forget` removes, and what it leaves intact.

use std::fs;

use crate::support::*;

async fn body(rig: &Rig, path: &str) -> String {
    rig.ok(&["memory", "read", path]).await.rsplit("---\n").next().unwrap().to_owned()
}

#[tokio::test]
async fn only_whole_words_go_and_longer_ones_are_named() {
    let rig = Rig::new().await;
    rig.append("notes", "Ana's banana bread, from Canada").await;
    rig.ok(&["ask", "Who is\nAna?"]).await;
    assert_has(
        &rig.run(&["memory", "forget", "Ana"]).await.out,
        "stay, unless you forget them too: banana, canada",
    );
    rig.ok(&["memory", "forget", "Ana", "--yes"]).await;
    assert_eq!(body(&rig, "notes").await, "[forgotten]'s banana bread, from Canada\n");
    assert_eq!(rig.entries("user").await[0]["text"], "Who is\n[forgotten]?");
}

#[tokio::test]
async fn our_own_names_and_formats_stay() {
    let rig = Rig::new().await;
    let _server = rig.start().await;
    rig.ok(&["atmosphere", "set", "ocean"]).await;
    rig.ok(&["todo", "add", "Order clay"]).await;
    rig.ok(&["remind", "every day at 9", "Water the fern"]).await;
    rig.append("system/persona", "I like kilns.").await;
    rig.call_all(&[append("journal/day", "Fired it")]).await;
    let state = async || {
        let mut state = rig.read(".souveraine/state/atmosphere.css");
        for command in [&["agent", "list"][..], &["todo"], &["schedule", "list"], &["atmosphere"]] {
            state += &rig.ok(command).await;
        }
        let record = rig.json(&["conversation", "show"]).await;
        let types: Vec<_> = record.as_array().unwrap().iter().map(|entry| entry["type"].clone()).collect();
        (state, types, rig.memory().await.into_keys().collect::<Vec<_>>())
    };
    let before = state().await;
    let words = "Souveraine system persona primary root ocean tasks open description when reminder user memory journal";
    for word in words.split(' ') {
        rig.ok(&["memory", "forget", word, "--yes"]).await;
        assert_eq!(state().await, before, "{word}");
    }
    rig.ok(&["ask", "Hello"]).await;
    assert_has(rig.model.last_request().system(), "I like kilns.");
    assert_eq!(rig.json(&["status"]).await["warnings"], serde_json::json!([]));
}

#[tokio::test]
async fn the_line_or_the_file_can_go_with_it() {
    let rig = Rig::new().await;
    rig.append("health", "- Voss is my psychiatrist; I take\n  lithium.\nI like tea.").await;
    rig.append("people/meier", "Owes me a bowl").await;
    rig.append("bills", "Meier wants 40\nPaid in March").await;
    rig.ok(&["ask", "Voss gave me lithium"]).await;
    assert_has(&rig.fails(&["memory", "forget", "Voss"]).await, "--lines or --files");
    rig.ok(&["memory", "forget", "Voss", "--lines", "--yes"]).await;
    let preview = rig.run(&["memory", "forget", "Meier", "--files"]).await.out;
    assert_has(&preview, "with all else that they hold: bills.md, people/meier.md");
    assert_has(&rig.ok(&["memory", "forget", "Meier", "--files", "--yes"]).await, "deleted whole: bills.md");

    assert_eq!(body(&rig, "health").await, "I like tea.\n");
    let left = rig.git(&["log", "--all", "--patch"]).await + &rig.ok(&["conversation", "show"]).await;
    for gone in ["lithium", "bowl", "March"] {
        assert_lacks(&left, gone);
    }
}

#[tokio::test]
async fn a_terminal_offers_the_line_and_the_file() {
    let rig = Rig::new().await;
    rig.append("health", "Voss is my psychiatrist.\nI like tea.").await;
    let mut terminal = Terminal::run(&rig, &["memory", "forget", "Voss"]);
    terminal.shows("Each memory file that holds them").await;
    terminal.press("2\r");
    terminal.shows("This cannot be undone").await;
    terminal.press("y\r");
    assert_eq!(terminal.exit_code().await, Some(0));
    assert_eq!(body(&rig, "health").await, "I like tea.\n");
}

#[tokio::test]
async fn other_encodings_are_reached_and_what_is_not_is_named() {
    let rig = Rig::new().await;
    let dir = rig.memory_dir().await;
    let utf16 =
        |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    fs::write(dir.join("latin.md"), b"Caf\xe9 with M\xfcller\n").unwrap();
    fs::write(dir.join("wide.md"), utf16("Tea with Müller\r\n")).unwrap();
    rig.ok(&["memory", "forget", "Müller", "--yes"]).await;
    assert_eq!(fs::read(dir.join("latin.md")).unwrap(), b"Caf\xe9 with [forgotten]\n");
    assert_eq!(fs::read(dir.join("wide.md")).unwrap(), utf16("Tea with [forgotten]\r\n"));

    fs::write(dir.join("letter.docx"), b"PK\x03\x04\0\0packed").unwrap();
    assert_has(&rig.fails(&["memory", "forget", "Müller", "--yes"]).await, "letter.docx");
    rig.ok(&["memory", "forget", "letter.docx", "--files", "--yes"]).await;
    rig.ok(&["memory", "forget", "Müller", "--yes"]).await;
}

#[tokio::test]
async fn a_word_of_the_phrase_that_stays_is_named_before_and_after() {
    let rig = Rig::new().await;
    rig.append("notes", "Dr. Voss said to avoid sourdough").await;
    let stays = "stay unless you forget them too: Voss (in 1 file)";
    assert_has(&rig.ok(&["memory", "forget", "Doctor", "Voss"]).await, stays);
    rig.append("health", "I see Doctor Voss").await;
    assert_has(&rig.run(&["memory", "forget", "Doctor Voss"]).await.out, stays);
    assert_has(&rig.ok(&["memory", "forget", "Doctor Voss", "--yes"]).await, stays);
    assert_lacks(&rig.ok(&["memory", "forget", "Dr Voss", "--yes"]).await, "by themselves");
    assert_eq!(body(&rig, "notes").await, "[forgotten] said to avoid sourdough\n");
}
