//! `fallback_models`: another model takes over when the agent's own cannot be had.

use crate::support::*;

async fn with_spare(more: &str) -> (Rig, Model) {
    let (rig, spare) = (Rig::new().await, Model::start().await);
    let provider = format!("[providers.spare]\nbase_url = \"{}\"", spare.url);
    rig.configure(&format!("fallback_models = [\"local:missing\", \"spare:small\"]\n{more}\n{provider}"));
    spare.always(CHAT_ROUTE, Reply::text("Spare here."));
    (rig, spare)
}

#[tokio::test]
async fn a_model_that_is_down_or_out_of_credit_is_replaced_for_the_turn_and_the_person_is_told() {
    for (failure, tries, cause) in [
        (Reply::error(503, "overloaded"), 2, "answered 503: overloaded"),
        (Reply::error(400, "Your credit balance is too low"), 1, "out of credit"),
        (Reply::http(429, "retry-after: 200\r\n", "later"), 1, "429: later"),
    ] {
        let (rig, _spare) = with_spare("").await;
        rig.model.script(vec![failure; tries]);
        let run = rig.run(&["ask", "hello"]).await;
        assert_eq!((run.code, run.out.as_str()), (0, "Spare here.\n"));
        assert_has(&run.err, "scripted is not available, so local:missing takes over");
        assert_has(&run.err, "local:missing is not available, so spare:small takes over");
        assert_has(&run.err, cause);
        assert_eq!(rig.ok(&["ask", "hello"]).await, "ok\n");
    }
}

#[tokio::test]
async fn a_refused_request_and_a_model_that_was_asked_for_by_name_have_no_fallback() {
    let (rig, spare) = with_spare("").await;
    rig.model.script([Reply::error(400, "bad request"), Reply::error(402, "pay")]);
    assert_has(&rig.fails(&["ask", "hello"]).await, "bad request");
    assert_has(&rig.fails(&["ask", "--model", "large", "hello"]).await, "out of credit");
    assert!(spare.all_requests().is_empty());
}

#[tokio::test]
async fn private_content_does_not_follow_to_a_server_that_was_not_allowed_it() {
    let (rig, spare) = with_spare(PRIVATE_IS_OPEN).await;
    rig.append("private/health", "Has porphyria").await;
    let read = || Reply::calls(&[memory_read("private/health")]);
    rig.model.script([read(), Reply::text("Porphyria, it says."), read(), Reply::error(402, "pay")]);
    rig.ok(&["ask", "What do I have?"]).await;
    let run = rig.run(&["ask", "Read it again"]).await;

    assert_has(&run.err, "are left out of what");
    assert_has(&spare.last_request().text(), "Read it again");
    assert_lacks(&spare.last_request().text().to_lowercase(), "porphyria");
    assert_lacks(&spare.last_request().text(), "private/health");
}

#[tokio::test]
async fn a_turn_that_has_saved_something_private_ends_rather_than_go_to_such_a_server() {
    let (rig, spare) = with_spare(PRIVATE_IS_OPEN).await;
    rig.model.script([Reply::calls(&[append("private/health", "Has porphyria")]), Reply::error(402, "pay")]);
    assert_has(
        &rig.fails(&["ask", "Keep it private: I have porphyria"]).await,
        "may not read private memory",
    );
    assert!(spare.requests().is_empty());
}

#[tokio::test]
async fn an_app_is_told_in_the_reply_and_a_gateways_outage_changes_no_dialect() {
    let (rig, _spare) = with_spare("").await;
    let _server = rig.start().await;
    rig.model.always(CHAT_ROUTE, Reply::error(500, "Error 529 for url https://api.example/v1/messages"));
    let request =
        serde_json::json!({"model": "Souveraine", "messages": [{"role": "user", "content": "hello"}]});
    let reply = rig.api("chat").await.ok("POST /v1/chat/completions", request).await;
    assert_has(reply["choices"][0]["message"]["content"].as_str().unwrap(), "so spare:small takes over");
    assert!(rig.model.requests_at(MESSAGES_ROUTE).is_empty());
}

#[tokio::test]
async fn a_fallback_that_the_same_error_in_the_config_stops_is_not_announced() {
    let (rig, spare) = with_spare("[spending]\ndaily_limit = \"lots\"").await;
    let refusal = rig.fails(&["ask", "hello"]).await;
    assert_has(&refusal, "so local:missing takes over");
    assert_lacks(&refusal, "spare:small");
    assert!(spare.all_requests().is_empty());
}
