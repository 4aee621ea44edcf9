//! What comes along with a message unasked.

use serde_json::json;

use crate::support::*;

const MARK: &str = "<context source=\"recall\">";

#[tokio::test]
async fn notes_and_exchanges_come_along_with_their_dates_once_and_are_shown() {
    let (rig, _server, _) = Rig::running().await;
    rig.note("journal/2025-02-03", "Mirela cannot eat walnuts.").await;
    rig.note("reference/kiln", "The kiln fires on Fridays.").await;
    rig.import_talk("2025-01-05", &["Which dessert does Mirela like?", "Lemon tart."]).await;
    rig.ok(&["ask", "Hello there!"]).await;
    let greeting = rig.model.last_request();
    assert_lacks(greeting.last(), MARK);

    let run = rig.run(&["ask", "Suggest a dessert for Mirela"]).await;
    assert!(
        run.err.contains("journal/2025-02-03.md") && run.err.contains("a conversation of 2025-01-05"),
        "{run:?}"
    );
    let request = rig.model.last_request();
    for part in
        [MARK, "[journal/2025-02-03.md, 2025-02-03] Mirela cannot eat walnuts.", "2025-01-05] Lemon tart."]
    {
        assert_has(request.last(), part);
    }
    assert!(
        request.last().ends_with("</context>\n\nSuggest a dessert for Mirela")
            && !request.last().contains("kiln")
    );
    assert!(request.messages().starts_with(greeting.messages()), "the request's start has not moved");
    assert_has(&rig.ok(&["conversation", "show"]).await, "Recalled:\n  [");

    rig.ok(&["ask", "Another dessert for Mirela"]).await;
    assert_lacks(rig.model.last_request().last(), MARK);
    assert!(rig.model.last_request().messages().starts_with(request.messages()));
    assert_eq!(rig.hits("text", &["tart"]).await, ["Lemon tart."], "what was recalled is not something said");
}

#[tokio::test]
async fn nothing_comes_along_without_a_shared_subject_or_when_it_is_off() {
    let rig = Rig::new().await;
    rig.note("mornings", "Good morning routine: thanks to the kiln, I need help every day.").await;
    for message in ["Good morning", "thanks!", "How are you today?", "I need help with my taxes"] {
        assert_lacks(&rig.first_message(message).await, MARK);
    }
    rig.ok(&["ask", "--incognito", "Is the kiln hot?"]).await;
    assert_lacks(rig.model.last_request().last(), MARK);
    assert_has(&rig.first_message("Is the kiln hot?").await, MARK);
    for config in ["[recall]\nautomatic = false", "[policy]\n\"memory.read\" = \"ask\""] {
        rig.configure(config);
        assert_lacks(&rig.first_message("Is the kiln hot?").await, MARK);
    }
}

#[tokio::test]
async fn what_was_said_in_one_conversation_is_recalled_in_the_next_and_a_deleted_note_is_not() {
    let (rig, _server, _) = Rig::running().await;
    rig.note("glaze", "Tenmoku needs cone ten.").await;
    rig.first_message("My dentist is Dr Okafor").await;
    rig.ok(&["memory", "delete", "glaze"]).await;
    assert_has(&rig.first_message("I need to call my dentist").await, "Okafor");
    assert_lacks(&rig.first_message("Tenmoku?").await, "cone ten");
}

#[tokio::test]
async fn private_memory_comes_along_only_into_a_private_conversation_and_nobody_is_asked() {
    let rig = Rig::new().await;
    rig.note("private/health", "Takes allopurinol for gout.").await;
    rig.note("private/other", "A secret.").await;
    assert_lacks(&rig.first_message("My gout is back").await, "allopurinol");
    rig.configure(PRIVATE_IS_OPEN);
    assert_lacks(&rig.first_message("My gout is back").await, "allopurinol");

    rig.call_all(&[memory_read("private/other")]).await;
    rig.ok(&["ask", "What about my gout?"]).await;
    assert_has(rig.model.last_request().last(), "allopurinol");
    assert_eq!(rig.entries("recalled").await.last().unwrap()["provenance"]["private"], true);
    assert_eq!(rig.asked().await, [""; 0]);
}

#[tokio::test]
async fn outside_text_comes_along_only_into_a_window_that_has_some() {
    let rig = Rig::new().await;
    rig.model.script([Reply::calls(&[append("clipped", "Raku cracks on purpose.")])]);
    rig.pipe("a page", &["ask", "Keep this"]).await;
    assert_lacks(&rig.first_message("Why raku?").await, "cracks");
    rig.pipe("another page", &["ask", "--new", "Why raku?"]).await;
    let request = rig.model.last_request();
    assert!(request.last().contains("<outside source=\"recall\">") && request.last().contains("cracks"));
}

#[tokio::test]
async fn an_app_gets_recall_only_with_the_right_to_read_memory() {
    let (rig, _server, _) = Rig::running().await;
    rig.note("kiln", "Intro.\n\nThe kiln fires on Fridays.").await;
    for (scope, is_recalled) in [("chat", false), ("chat,memory_read", true)] {
        let token = rig.json(&["token", "create", &format!("app{}", scope.len()), "--scope", scope]).await;
        let body = json!({"model": "Souveraine", "messages": [{"role": "user", "content": "When does the kiln fire?"}]});
        let url = format!("{}/v1/chat/completions", rig.address("http").await);
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let answer =
            client.post(url).bearer_auth(token["token"].as_str().unwrap()).json(&body).send().await.unwrap();
        assert_eq!(
            (answer.status().as_u16(), rig.model.last_request().last().contains("Fridays")),
            (200, is_recalled)
        );
    }
}

#[tokio::test]
async fn deleting_a_conversation_reaches_what_others_have_recalled_or_opened() {
    let rig = Rig::new().await;
    let id = rig.import_talk("2025-01-05", &["My locker code is canary", "Noted."]).await;
    rig.model.script([Reply::calls(&[search("locker")])]);
    rig.first_message("What is my locker code?").await;
    assert_eq!(rig.model.last_request().text().matches("canary").count(), 2);
    rig.ok(&["conversation", "delete", &id, "--yes"]).await;
    for (file, content) in files_below(&rig.path(".souveraine")) {
        assert!(!String::from_utf8_lossy(&content).contains("canary"), "{}", file.display());
    }
}

#[tokio::test]
async fn a_correction_comes_after_what_it_corrects_even_on_the_same_day() {
    let (rig, _server, _) = Rig::running().await;
    rig.ok(&["ask", "Marta has her birthday on 14 March"]).await;
    rig.append("family", "Marta has her birthday on 15 March").await;
    rig.ok(&["ask", "--new", "When is the birthday of Marta?"]).await;
    let request = rig.model.last_request();
    let [old, new] = ["14 March", "15 March"].map(|day| request.last().find(day).unwrap());
    assert!(old < new, "{}", request.last());
}
