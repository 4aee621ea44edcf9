//! `chat`, in a real terminal.

use serde_json::json;

use crate::support::*;

const UP: &str = "\x1b[A";
const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";

#[tokio::test]
async fn chat_streams_markdown_shows_calls_and_keeps_its_history() {
    let rig = Rig::new().await;
    let reply = Reply::stream().say("It is **bl").hold().say("ue** now.\x1b[2J\n\n- one").finish("stop");
    rig.model.script([Reply::calls(&[("atmosphere", json!({"name": "ocean"}))]), reply]);
    let mut chat = Terminal::run(&rig, &["chat"]);
    chat.prompts("›").await;
    chat.press("make it blue\r");
    chat.shows("It is **bl").await;
    rig.model.release();
    chat.shows("› make it blue\n→ atmosphere ocean\n  ✓ done\nIt is blue now.[2J\n\n• one\n\n›").await;
    let row = chat.screen().rows(0, 80).position(|row| row.starts_with("It is")).unwrap().try_into().unwrap();
    assert_eq!([3, 6].map(|column| chat.screen().cell(row, column).unwrap().bold()), [false, true]);
    chat.press(CTRL_D);
    assert_eq!(chat.exit_code().await, Some(0));

    let mut again = Terminal::run(&rig, &["chat"]);
    again.shows("It is blue now.").await;
    again.prompts("›").await;
    again.press(UP);
    again.prompts("› make it blue").await;
}

#[tokio::test]
async fn during_a_reply_esc_raises_a_hand_text_joins_and_ctrl_c_stops() {
    let (rig, _server, _) = Rig::running().await;
    rig.model
        .script([Reply::stream().say("Going on").hold().finish("stop"), Reply::stream().say("Yes?").hold()]);
    let mut chat = Terminal::run(&rig, &["chat"]);
    chat.prompts("›").await;
    chat.press("go\r");
    chat.shows("Going on").await;
    chat.press("\x1b");
    chat.shows("You raised a hand.").await;
    chat.press("wait\r");
    chat.shows("› wait").await;
    rig.model.release();
    chat.shows("Yes?").await;
    assert!(rig.model.last_request().last().ends_with("</context>\n\nwait"));

    chat.press("unsent");
    chat.shows("› unsent").await;
    chat.press(CTRL_C);
    chat.shows("Stopped.\n\n› unsent").await;
}

#[tokio::test]
async fn chat_joins_a_turn_that_is_already_running() {
    let (rig, _server, mut client) = Rig::running().await;
    rig.model.script([Reply::stream().say("Once ").hold().say("upon a time").finish("stop")]);
    client.send("a story").await;
    client.text().await;
    let mut chat = Terminal::run(&rig, &["chat"]);
    chat.shows("› a story\nOnce").await;
    rig.model.release();
    chat.shows("› a story\nOnce upon a time\n\n›").await;
}

#[tokio::test]
async fn without_a_terminal_chat_takes_a_message_a_line() {
    let rig = Rig::new().await;
    let run = rig.pipe("one\n\n/new\ntwo\n", &["chat"]).await;
    assert_eq!((run.code, run.out.as_str()), (0, "ok\nok\n"));
    assert_eq!(rig.model.last_request().roles(), ["system", "user"]);

    rig.model.script([Reply::http(400, "", "no")]);
    assert_eq!(rig.pipe("fails\nworks\n", &["chat"]).await.code, 1);
}

#[tokio::test]
async fn chat_shows_a_consent_request_and_text_already_typed_does_not_answer_it() {
    let rig = Rig::in_project().await;
    let write = json!({"path": "~/notes/a.txt", "content": "hi\u{202e}"}).to_string();
    rig.model.script([Reply::stream().say("One moment").hold().call("write", &write).finish("stop")]);
    let mut chat = Terminal::run(&rig, &["chat"]);
    chat.prompts("›").await;
    chat.press("go\r");
    chat.shows("One moment").await;
    chat.press("y");
    chat.shows("› y").await;
    rig.model.release();
    chat.prompts("Allow? once, always or no:").await;
    chat.shows("Souveraine asks:").await;
    chat.shows("│ hi\\u{202e}").await;
    chat.press("\r");
    chat.press("once\r");
    chat.shows("✓ Wrote").await;
    assert_eq!(rig.read("notes/a.txt"), "hi\u{202e}");
}

#[tokio::test]
async fn chat_says_so_when_a_request_ends_without_its_answer() {
    let (rig, _server, _) = Rig::running().await;
    let write = json!({"path": "~/notes/a.txt", "content": "hi"});
    rig.model.script([Reply::calls(&[("write", write)]), Reply::stream().say("Well").hold().finish("stop")]);
    let mut chat = Terminal::run(&rig, &["chat", "go"]);
    chat.prompts("Allow? once, always or no:").await;
    let pending = rig.json(&["consent", "list"]).await;
    assert_eq!(rig.ok(&["consent", "deny", pending[0]["id"].as_str().unwrap()]).await.trim(), "Denied.");
    chat.shows("That request has ended.").await;
    rig.model.release();
}

#[tokio::test]
async fn mistakes_at_the_prompt_get_clear_errors() {
    let (rig, server, _) = Rig::running().await;
    assert_has(&rig.fails(&["memory", "write", "system/human"]).await, "standard input was empty");
    assert_has(&rig.pipe("/redo\n", &["chat"]).await.err, "/redo is not a command");
    let mut chat = Terminal::run(&rig, &["chat"]);
    chat.prompts("›").await;
    server.end(rustix::process::Signal::TERM).await;
    chat.press("hello\r");
    chat.shows("the service has stopped").await;
    assert!(rig.model.requests().is_empty());
}

#[tokio::test]
async fn an_idle_chat_shows_a_reminder() {
    let (rig, _server, _) = Rig::running().await;
    let mut chat = Terminal::run(&rig, &["chat"]);
    chat.prompts("›").await;
    rig.ok(&["remind", "in 1 second", "Glaze"]).await;
    chat.shows("Reminder: Glaze").await;
}

#[tokio::test]
async fn during_a_reply_a_command_waits_and_another_ask_says_that_it_joins() {
    let (rig, _server, mut client) = Rig::running().await;
    rig.model.script([Reply::stream().say("Going on").hold().finish("stop")]);
    let mut chat = Terminal::run(&rig, &["chat"]);
    chat.prompts("›").await;
    chat.press("hello\r");
    client.text().await;
    chat.shows("Going on").await;
    chat.press("/new\r");
    chat.shows("A command waits").await;
    let mut other = Terminal::run(&rig, &["ask", "and this"]);
    other.shows("This joins a turn").await;
    rig.model.release();
    chat.prompts("› /new").await;
    assert_eq!(rig.entries("user").await.len(), 2);
}

#[tokio::test]
async fn an_answer_at_a_locked_screen_is_refused_with_a_message_and_can_be_given_again() {
    let (rig, _server, mut client) = Rig::running().await;
    let (write, undo) = (json!({"path": "~/notes/a.txt", "content": "hi"}), json!({"command": "undo"}));
    rig.model.script([
        Reply::calls(&[("write", write)]),
        Reply::calls(&[("atmosphere", json!({"name": "ocean"})), ("surface", undo)]),
    ]);
    let mut chat = Terminal::run(&rig, &["chat"]);
    chat.prompts("›").await;
    chat.press("go\r");
    chat.prompts("Allow? once, always or no:").await;
    for (is_locked, said) in
        [(true, "nobody answers at a locked screen"), (false, "✓ undone: atmosphere.set")]
    {
        client.report("locked", is_locked).await.unwrap();
        client.believes("session.locked", is_locked).await;
        chat.press("y\r");
        chat.shows(said).await;
    }
}

#[tokio::test]
async fn chat_shows_a_command_s_end_and_an_edit_s_diff_and_undoes_the_turn() {
    let rig = Rig::in_project().await;
    rig.write("project/plan.txt", "fire\non Monday\n");
    let edit = ("edit", json!({"path": "plan.txt", "old": "Monday", "content": "Friday"}));
    rig.model.script([Reply::calls(&[bash("seq 30 | tee log; echo FAILED"), edit])]);
    let mut chat = Terminal::run(&rig, &["chat"]);
    chat.prompts("›").await;
    chat.press("go\r");
    chat.shows("  │ 30\n  │ FAILED\n  ✓ exit status 0\n").await;
    chat.shows("   fire\n  -on Monday\n  +on Friday\n").await;
    chat.prompts("ok\n\n›").await;
    assert_lacks(&rig.model.last_request().text(), "+on Friday");
    chat.press("/un\t\r");
    chat.shows("Undone: bash").await;
    assert_eq!(rig.sh("cat *").await, "fire\non Monday");
}

#[tokio::test]
async fn chat_has_commands_completion_new_lines_and_the_user_s_shell() {
    let rig = Rig::in_project().await;
    rig.write("project/glazes.txt", "celadon\n");
    let mut chat = Terminal::run(&rig, &["chat"]);
    chat.prompts("›").await;
    for (keys, then) in [
        ("/nope\r", "/help, /quit\n›"),
        ("/model\r", "there).\n\n›"),
        ("/model other\r", "until you leave this chat.\n\n›"),
        ("!cat gla\t\r", "next message.\n\n›"),
        ("it's in gla\t\x1b\ris it?\r", "ok\n\n›"),
    ] {
        chat.press(keys);
        chat.prompts(then).await;
    }
    let request = rig.model.last_request();
    assert_eq!(request.body["model"], "other");
    assert_has(request.last(), "$ cat glazes.txt\nceladon\n");
    assert_has(request.last(), "it's in glazes.txt\nis it?");
    chat.press("/usage\r");
    chat.shows("purpose").await;
}

#[tokio::test]
async fn chat_compacts_on_request_and_enter_goes_on_after_the_last_round() {
    let rig = Rig::new().await;
    rig.ok(&["agent", "set", "--max-tool-rounds", "1"]).await;
    for number in 0..6 {
        rig.ok(&["ask", &format!("{number} {}", "kiln ".repeat(400))]).await;
    }
    rig.model
        .script([Reply::text("We spoke of kilns."), Reply::calls(&[("todo", json!({"command": "list"}))])]);
    let mut chat = Terminal::run(&rig, &["chat"]);
    chat.prompts("ok\n\n›").await;
    for (keys, then) in [("/compact\r", "is whole.\n\n›"), ("go\r", "press Enter.\n\n›"), ("\r", "ok\n\n›")]
    {
        chat.press(keys);
        chat.prompts(then).await;
    }
    let request = rig.model.last_request();
    assert!(request.text().contains("We spoke of kilns.") && request.last().ends_with("Go on."));
}

#[tokio::test]
async fn after_thanks_undo_names_the_turn_that_changed_something() {
    let rig = Rig::new().await;
    rig.call("atmosphere", json!({"name": "ocean"})).await.unwrap();
    let turn = rig.entries("user").await[0]["turn"].as_str().unwrap().to_owned();
    let undo = format!("undo {}", &turn[turn.len() - 8..]);
    assert_has(&rig.pipe("thanks\n/undo\n", &["chat"]).await.err, &undo);
    assert_has(&rig.fails(&["undo", "--turn"]).await, &undo);
    assert_has(&rig.pipe(&format!("/{undo}\n"), &["chat"]).await.out, "Undone: atmosphere.set");
}

#[tokio::test]
async fn chat_attaches_a_file_and_sends_no_mistaken_command_to_the_model() {
    let rig = Rig::new().await;
    rig.write("my notes.txt", "Cone 6");
    assert_has(&rig.pipe("/search Marta\n", &["chat"]).await.err, "/search is not a command");
    assert_has(&rig.pipe("/attach my notes.txt\n", &["chat"]).await.err, "only at a terminal");
    assert!(rig.model.requests().is_empty());

    rig.model.script([Reply::text("Hello"), Reply::text("Oh dear")]);
    let mut chat = Terminal::run(&rig, &["chat", "good", "morning"]);
    chat.prompts("Hello\n\n›").await;
    chat.press("/attach ~/my\\ ntoes.txt\r");
    chat.prompts("(os error 2)\n›").await;
    chat.press("/attach ~/my\\ notes.txt\r");
    chat.prompts("next message.\n\n›").await;
    chat.press("/tmp is full\r");
    chat.prompts("Oh dear\n\n›").await;
    chat.press("exit\r");
    assert_eq!(chat.exit_code().await, Some(0));
    let request = rig.model.last_request();
    assert!(
        request.last().contains("Cone 6") && request.last().ends_with("/tmp is full"),
        "{}",
        request.last()
    );
}
