//! A new user's mistakes change nothing by accident, and each answer leads to the right command.

use crate::support::*;

#[tokio::test]
async fn a_row_number_is_refused_and_plain_words_are_taken() {
    let rig = Rig::new().await;
    assert_has(&rig.ok(&["todo", "add", "buy", "2", "litres", "of", "milk"]).await, "Added: buy 2 litres");
    rig.ok(&["remind", "tomorrow", "Take 10 pills"]).await;
    assert_has(&rig.fails(&["todo", "done", "2"]).await, "rows have no numbers");
    assert_has(&rig.fails(&["schedule", "cancel", "1"]).await, "rows have no numbers");
    assert_has(&rig.fails(&["todo", "done", "liters"]).await, "the nearest is buy-2-litres");
    assert_has(&rig.fails(&["remind", "cancel", "pills"]).await, "schedule cancel WORDS");
    assert_has(&rig.ok(&["todo", "done", "buy", "milk"]).await, "Done: buy 2 litres of milk");
    assert_has(&rig.ok(&["schedule"]).await, "Take 10 pills");
    rig.ok(&["schedule", "cancel", "the", "pills", "reminder"]).await;
}

#[tokio::test]
async fn a_backup_leads_to_its_command_and_then_to_its_copy() {
    let rig = Rig::new().await;
    rig.append("cooking", "No coriander").await;
    rig.ok(&["remind", "tomorrow", "Shop"]).await;
    rig.ok(&["agent", "export", "backup.tar.gz"]).await;
    rig.ok(&["memory", "delete", "cooking"]).await;
    for wrong in [["agent", "restore", "backup.tar.gz"], ["conversation", "import", "backup.tar.gz"]] {
        assert_has(&rig.fails(&wrong).await, "souveraine agent import backup.tar.gz");
    }
    rig.write("chats.zip", b"PK\x03\x04\xff");
    assert_has(&rig.fails(&["agent", "import", "chats.zip"]).await, "conversation import chats.zip");

    let imported = rig.ok(&["agent", "import", "backup.tar.gz"]).await;
    let next: Vec<_> = imported.lines().last().unwrap().split_whitespace().skip(1).collect();
    rig.ok(&next).await;
    assert_has(&rig.ok(&["memory", "read", "cooking"]).await, "No coriander");
    assert_has(&rig.ok(&["status"]).await, "1 schedule will not run until");
    rig.ok(&["agent", "default", "Souveraine", "2"]).await;
}

#[tokio::test]
async fn a_script_deletes_a_conversation_only_with_yes() {
    let rig = Rig::new().await;
    rig.ok(&["ask", "Hello"]).await;
    let all = rig.json(&["conversation", "list"]).await;
    assert_has(&rig.fails(&["conversation", "delete", all[0]["id"].as_str().unwrap()]).await, "add --yes");
    assert_eq!(rig.json(&["conversation", "list"]).await, all);
}

#[tokio::test]
async fn what_is_not_attached_is_named() {
    let rig = Rig::new().await;
    let big = "line\n".repeat(100_000);
    rig.write("big.log", &big);
    rig.write("notes.txt", "Cone 6");
    let cut = "is too long, so only its first and last 128 KiB are sent";
    assert_has(
        &rig.run(&["ask", "--new", "--attach", "big.log", "Why?"]).await.err,
        &format!("big.log {cut}"),
    );
    for ask in [&["ask", "--new"][..], &["ask", "--new", "Why?"]] {
        assert_eq!(rig.pipe(&big, ask).await.err.matches(cut).count(), 1);
    }
    let run = rig.run(&["ask", "--new", "--attach", "notes.txt", "big.log", "Compare"]).await;
    assert!(run.err.contains("big.log is not attached") && !run.err.contains("pipe"), "{run:?}");
    let mut shell = Terminal::run_program(&rig, "sh", &["-c", "true | \"$0\" ask --new Why", PROGRAM]);
    shell.shows("the pipe was empty").await;
}

#[tokio::test]
async fn a_new_file_in_memory_is_announced_with_its_text() {
    let rig = Rig::new().await;
    let created = rig.ok(&["memory", "append", "I", "like", "green", "tea"]).await;
    assert!(created.starts_with("Created I.md") && created.ends_with("with: like green tea\n"), "{created}");
    assert_has(&rig.ok(&["memory", "write", "I", "like coffee"]).await, "Wrote I.md");
    assert_has(&rig.fails(&["memory", "append", "I like tea"]).await, "Give the file, and then the text");
}

#[tokio::test]
async fn agenda_and_search_take_everyday_periods() {
    let rig = Rig::new().await;
    rig.configure("[calendars.home]\npath = \"~/cal.ics\"");
    rig.write("cal.ics", ics("a", "SUMMARY:Dentist|DTSTART:20990120T100000"));
    assert_has(&rig.ok(&["agenda", "january", "2099"]).await, "Dentist");
    assert_eq!(rig.ok(&["agenda", "2099-01-07"]).await, "There are no events on Wed 2099-01-07.\n");
    rig.append("notes", "The kiln is blue").await;
    assert_has(&rig.ok(&["search", "kiln", "--since", "yesterday"]).await, "is blue");
    assert_lacks(&rig.ok(&["search", "kiln", "--until", "last year"]).await, "is blue");
}

#[tokio::test]
async fn first_steps_forgive_a_missing_scheme_and_explain_a_missing_remote() {
    let rig = Rig::new().await;
    let init = |url| ["init", "--url", url, "--model", "scripted", "--yes", "--no-service"];
    assert_has(&rig.fails(&init("models.invalid:8080")).await, "is not a URL");
    rig.ok(&init(rig.model.url.trim_start_matches("http://"))).await;
    assert_has(&rig.fails(&["memory", "sync", "--all", "nosuch.git"]).await, "git init --bare nosuch.git");
}

#[tokio::test]
async fn a_command_that_waits_for_a_chat_says_so_and_goes_on_when_it_ends() {
    let rig = Rig::new().await;
    let mut chat = Terminal::run(&rig, &["--agent", "Souveraine", "chat"]);
    chat.prompts("›").await;
    let mut todo = Terminal::run(&rig, &["todo", "add", "Shop"]);
    todo.shows("Waiting for `souveraine chat`").await;
    chat.press("/quit\r");
    todo.shows("Added: Shop").await;
}

#[tokio::test]
async fn commands_warn_of_a_changed_config_until_it_is_reloaded() {
    let (rig, _server, _) = Rig::running().await;
    assert_lacks(&rig.fails(&["agenda"]).await, "reload");
    rig.write("cal.ics", ics("a", &format!("SUMMARY:Dentist|DTSTART:{}", in_minutes(60))));
    rig.configure("[calendars.home]\npath = \"~/cal.ics\"");
    let failed = rig.fails(&["agenda"]).await;
    assert!(failed.contains("`souveraine reload` applies it") && failed.contains("config.toml"), "{failed}");
    rig.ok(&["reload"]).await;
    let run = rig.run(&["agenda"]).await;
    assert!(run.out.contains("Dentist") && run.err.is_empty(), "{run:?}");
}
