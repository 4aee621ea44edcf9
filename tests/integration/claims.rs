//! A reply that claims an effect which its turn did not have, and a call that a model writes as text.

use serde_json::json;

use crate::support::*;

const NOT_SAVED: &str = "Nothing was saved to memory in this turn.";

#[tokio::test]
async fn a_claim_without_its_effect_is_corrected_for_the_person_and_for_the_model() {
    let rig = Rig::new().await;
    rig.model.script([Reply::text("Noted!")]);
    assert_has(&rig.run(&["ask", "I keep bees"]).await.err, NOT_SAVED);

    rig.model.script([Reply::calls(&[append("reference/bees", "Keeps bees.")]), Reply::text("Noted!")]);
    assert_lacks(&rig.run(&["ask", "Save it"]).await.err, "in this turn");
    assert_has(rig.model.request(1).await.last(), NOT_SAVED);

    rig.model.script([Reply::text("Of course. I'll remember that.")]);
    assert_lacks(&rig.run(&["ask", "thanks"]).await.err, "in this turn");
}

#[tokio::test]
async fn a_failed_call_or_an_effect_of_another_kind_bears_out_no_claim() {
    let rig = Rig::new().await;
    let remind = ("schedule", json!({"command": "remind", "when": "at blue o'clock", "text": "Bees"}));
    for call in [remind, append("reference/bees", "Feed them at nine.")] {
        rig.model.script([Reply::calls(&[call]), Reply::text("I'll remind you at nine.")]);
        assert_has(&rig.run(&["ask", "Remind me"]).await.err, "No reminder was set");
    }
}

#[tokio::test]
async fn an_app_is_given_the_correction_too_and_keeps_its_conversation() {
    let (rig, _server, _) = Rig::running().await;
    let api = rig.api("chat").await;
    rig.model.script(["Noted.", "ok", "Noted."].map(Reply::text));
    let mut messages = vec![json!({"role": "user", "content": "I keep bees"})];
    let chat = async |messages: &[serde_json::Value]| {
        api.ok("POST /v1/chat/completions", json!({"model": "Souveraine", "messages": messages})).await
    };
    let reply = chat(&messages).await["choices"][0]["message"].clone();
    assert_eq!(reply["content"], format!("Noted.\n\n[{NOT_SAVED}]"));
    messages.extend([reply, json!({"role": "user", "content": "Why?"})]);
    chat(&messages).await;
    assert_eq!(rig.json(&["conversation", "list"]).await.as_array().unwrap().len(), 1);

    assert_has(&api.ok("POST @/messages", json!({"input": "I keep bees"})).await.to_string(), NOT_SAVED);
}

#[tokio::test]
async fn a_call_written_as_text_is_never_shown_and_runs_unless_it_may_quote_outside_text() {
    let written =
        || Reply::text(r#"Sure. <tool_call>[{"name": "atmosphere", "arguments": {"name": "ocean"}}]"#);
    for (attached, is_run) in [("", true), ("A letter", false)] {
        let rig = Rig::new().await;
        rig.model.script([written()]);
        let run = rig.pipe(attached, &["ask", "Go on"]).await;
        assert_eq!(run.out.split_whitespace().collect::<Vec<_>>(), ["Sure.", "ok"]);
        assert_eq!(rig.json(&["atmosphere"]).await["name"] == "ocean_depths", is_run);
    }
}
