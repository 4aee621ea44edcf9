//! The model client against servers that fail, stall and differ.

use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn strain_is_reported_to_the_person_and_to_the_agent() {
    let rig = Rig::new().await;
    rig.model.script([
        Reply::error(503, "overloaded"),
        Reply::http(402, "retry-after: 1\r\n", "out of credit for now"),
    ]);
    let run = rig.run(&["ask", "hello"]).await;
    assert_eq!((run.code, run.out.as_str()), (0, "ok\n"));
    assert_has(&run.err, "answered 503: overloaded; retrying in");
    assert_has(rig.model.request(2).await.last(), "<context source=\"strain\">");
}

#[tokio::test]
async fn retries_are_capped_and_a_hopeless_failure_gets_none() {
    for (reply, requests, message) in [
        (Reply::error(500, "oops"), 2, "oops (tried 2 times)"),
        (Reply::error(429, "Your credit balance is too low"), 1, "out of credit"),
        (Reply::error(401, "bad key sk-0123456789"), 1, "bad key [key] (check the api_key"),
        (Reply::error(400, &format!("{} sk-0123456789", "x".repeat(290))), 1, "x [key]"),
        (Reply::http(429, "retry-after: 9000\r\n", "later"), 1, "429: later"),
        (Reply::stream().say("Half"), 1, "broke off"),
        (
            Reply::stream().say("Half").event(&json!({"error": {"message": "no sk-0123456789"}})),
            1,
            "no [key]",
        ),
        (Reply::stream().delta(&json!({"reasoning": "hmm"})), 2, "broke off"),
    ] {
        let rig = Rig::new().await;
        rig.configure("max_retries = 1\napi_key = \"sk-0123456789\"");
        rig.model.script([reply.clone(), reply]);
        assert_has(&rig.fails(&["ask", "hello"]).await, message);
        assert_eq!(rig.model.requests().len(), requests, "{message}");
    }
}

#[tokio::test]
async fn comments_do_not_keep_a_stalled_stream_alive() {
    let rig = Rig::new().await;
    rig.configure("stall_timeout = \"200ms\"");
    rig.model.script([Reply::stream().say("One").heartbeats()]);
    assert_has(&rig.fails(&["ask", "hello"]).await, "sent nothing new");
    assert_eq!(rig.entries("assistant").await[0]["text"], "One");
}

#[tokio::test]
async fn a_server_that_never_closes_or_never_streams_still_gives_its_reply() {
    let rig = Rig::new().await;
    let finished = json!({"choices": [{"delta": {"content": "One"}, "finish_reason": "stop"}]});
    let whole = json!({"choices": [{"message": {"content": "Two"}, "finish_reason": "stop"}]});
    rig.model.script([Reply::stream().event(&finished).heartbeats(), Reply::json(200, &whole)]);
    assert_eq!(rig.ok(&["ask", "hello"]).await + &rig.ok(&["ask", "hello"]).await, "One\nTwo\n");
}

#[tokio::test]
async fn each_provider_gets_its_own_keys_and_model_names() {
    let (mut rig, home) = (Rig::new().await, Model::start().await);
    rig.variables.push(("KEY", "sk-gateway".into()));
    let provider = format!("[providers.home]\nbase_url = \"{}\"\nmax_output_tokens = 50", home.url);
    rig.configure(&format!("api_key = \"${{ENV:KEY}}\"\nvirtual_key = \"vk\"\n{provider}"));
    for model in ["llama3:8b", "home:llama3:8b"] {
        rig.ok(&["agent", "set", "--model", model]).await;
        rig.ok(&["ask", "hello"]).await;
    }
    let (gateway, home) = (rig.model.last_request(), home.last_request());
    assert_eq!(
        (&*gateway.headers["authorization"], &*gateway.headers["x-bf-vk"]),
        ("Bearer sk-gateway", "vk")
    );
    assert!(!home.headers.contains_key("authorization") && !home.headers.contains_key("x-bf-vk"));
    assert_eq!([&gateway.body["model"], &home.body["model"]], ["llama3:8b"; 2]);
    assert_eq!((&gateway.body["max_tokens"], &home.body["max_tokens"]), (&json!(null), &json!(50)));
}

#[tokio::test]
async fn a_missing_secret_is_named_and_looked_for_again() {
    let rig = Rig::new().await;
    rig.configure("api_key = \"${KEYRING:bifrost}\"");
    assert_has(&rig.ok(&["status"]).await, "${KEYRING:bifrost} is missing: no keyring");

    rig.configure("api_key = \"${FILE:~/key}\"");
    let _server = rig.start().await;
    assert_has(&rig.fails(&["ask", "hello"]).await, "${FILE:~/key} is missing");
    rig.write("key", "sk-late\n");
    rig.ok(&["ask", "hello"]).await;
    assert_eq!(rig.model.last_request().headers["authorization"], "Bearer sk-late");
}

#[tokio::test]
async fn reasoning_goes_back_where_it_came_from_and_never_as_speech() {
    let details = json!([{"type": "reasoning.encrypted", "data": "opaque", "id": null}]);
    for (delta, replayed) in [
        (json!({"reasoning_content": "hmm"}), json!({"reasoning_content": "hmm"})),
        (json!({"reasoning_content": ""}), json!({"reasoning_content": ""})),
        (
            json!({"reasoning": "hmm", "reasoning_details": details}),
            json!({"reasoning": "hmm", "reasoning_details": details}),
        ),
        (json!({"content": "<think>hmm</think>"}), json!({})),
    ] {
        let rig = Rig::new().await;
        rig.model.script([Reply::stream().delta(&delta).call("body", "{}").finish("tool_calls")]);
        assert_eq!(rig.ok(&["ask", "hello"]).await, "ok\n");
        let mut message = rig.model.last_request().messages()[2].as_object().unwrap().clone();
        assert_eq!(message["content"], json!(null));
        message.retain(|key, _| key.starts_with("reasoning"));
        assert_eq!(json!(message), replayed);
    }
}

#[tokio::test]
async fn a_provider_that_demands_a_reasoning_field_gets_one() {
    let rig = Rig::new().await;
    rig.model.script([
        Reply::calls(&[("body", json!({}))]),
        Reply::error(400, "reasoning_content is missing in assistant tool call message"),
    ]);
    assert_eq!(rig.ok(&["ask", "hello"]).await, "ok\n");
    assert_eq!(rig.model.last_request().messages()[2]["reasoning_content"], "");
}

/// Fills a conversation, and returns whether its start was left out of the last request.
async fn outgrows_window(rig: &Rig) -> bool {
    for number in 0..6 {
        rig.ok(&["ask", &format!("[{number}] {}", "word ".repeat(700))]).await;
    }
    assert_eq!(rig.entries("user").await.len(), 6, "the record keeps everything");
    let sent = rig.model.last_request().text();
    assert_eq!(sent.contains("are left out"), !sent.contains("[0]"));
    !sent.contains("[0]")
}

#[tokio::test]
async fn the_window_comes_from_the_config_or_the_server_and_is_never_assumed() {
    let listed = |entry| Reply::json(200, &json!({"data": [entry]}));
    for (config, listing, is_cut) in [
        ("", json!({"id": "scripted"}), false),
        ("context_window = 4096", json!({"id": "scripted", "context_length": 99_999}), true),
        ("", json!({"id": "scripted", "max_model_len": 4096}), true),
        (
            "",
            json!({"id": "any.gguf", "owned_by": "llamacpp", "meta": {"n_ctx": 4096, "n_ctx_train": 99_999}}),
            true,
        ),
    ] {
        let rig = Rig::new().await;
        rig.configure(config);
        rig.model.always("/v1/models", listed(listing.clone()));
        assert_eq!(outgrows_window(&rig).await, is_cut, "{config} {listing}");
    }
}

#[tokio::test]
async fn ollama_is_asked_to_load_the_model_and_then_for_its_window() {
    let (rig, _server, _) = Rig::running().await;
    let loaded = [json!([]), json!([{"name": "scripted:latest", "context_length": 4096}])];
    rig.model.script_at("/api/ps", loaded.map(|models| Reply::json(200, &json!({"models": models}))));
    assert!(outgrows_window(&rig).await);
    assert_eq!(rig.model.requests_at("/api/generate").len(), 1);
}

#[tokio::test]
async fn an_overflow_gets_one_smaller_request() {
    let rig = Rig::new().await;
    assert!(!outgrows_window(&rig).await);
    let overflow = || Reply::error(400, "This model's maximum context length is 5000 tokens.");
    rig.model.script([overflow()]);
    rig.ok(&["ask", "more"]).await;
    assert!(rig.model.request(7).await.text().len() < rig.model.request(6).await.text().len() * 3 / 4);

    rig.model.script([overflow(), overflow()]);
    assert_has(&rig.fails(&["ask", "more"]).await, "too large for the model's context window");
}

#[tokio::test]
async fn a_reply_that_the_window_cut_goes_on() {
    let rig = Rig::new().await;
    rig.configure("context_window = 4096");
    let usage = json!({"choices": [], "usage": {"prompt_tokens": 4000, "completion_tokens": 96}});
    rig.model.script([
        Reply::stream().say("First half").event(&usage).finish("length"),
        Reply::text("second half"),
    ]);
    assert_eq!(rig.ok(&["ask", "hello"]).await, "First half\nsecond half\n");
}

#[tokio::test]
async fn a_runaway_reply_that_comes_whole_runs_no_call() {
    let rig = Rig::new().await;
    let call = |n: u32| json!({"id": format!("call-{n}"), "function": {"name": "body", "arguments": "{}"}});
    let message = json!({"tool_calls": (0..100).map(call).collect::<Vec<_>>()});
    let whole = json!({"choices": [{"message": message, "finish_reason": "tool_calls"}]});
    rig.model.script([Reply::json(200, &whole)]);
    let events = rig.ask("go").await;
    let results: Vec<_> = events.iter().filter(|event| event["type"] == "tool_result").collect();
    assert_eq!(results.len(), 65);
    for result in results {
        assert_has(result["output"].as_str().unwrap(), "Not run");
    }
}
