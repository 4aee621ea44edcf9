//! Mocks of particular providers, each with the habits that its documentation or its users report.

use serde_json::{Value, json};

use crate::support::*;

fn body_call() -> Reply {
    Reply::calls(&[("body", json!({}))])
}

/// Runs a turn that makes one call, and then answers "ok".
async fn tool_round(rig: &Rig) {
    let events = rig.ask("How is my battery?").await;
    let count = |kind: &str| events.iter().filter(|event| event["type"] == kind).count();
    assert!(count("tool_result") > 0 && events.last().unwrap()["outcome"] == "completed", "{events:?}");
}

/// Gives the conversation enough old turns for a smaller request to leave some out.
async fn fill_conversation(rig: &Rig) {
    for _ in 0..4 {
        rig.ok(&["ask", &"word ".repeat(1500)]).await;
    }
    rig.model.forget_requests();
}

#[tokio::test]
async fn a_request_over_the_tokens_per_minute_or_the_loaded_window_is_sent_smaller() {
    let per_minute = "Request too large for gpt on tokens per min (TPM): Limit 9000, Requested 13000.";
    let openai = json!({"error": {"message": per_minute, "type": "tokens", "code": "rate_limit_exceeded"}});
    let lm_studio = "The number of tokens to keep from the initial prompt is greater than the context length";
    for refusal in [
        Reply::json(429, &openai),
        Reply::stream().event(&json!({"type": "error", "error": openai["error"]})),
        Reply::json(400, &json!({"error": lm_studio})),
    ] {
        let rig = Rig::new().await;
        fill_conversation(&rig).await;
        rig.model.script([refusal, body_call()]);
        tool_round(&rig).await;
        let sizes: Vec<_> = rig.model.requests().iter().map(|request| request.text().len()).collect();
        assert!(sizes.len() == 3 && sizes[1] < sizes[0] * 3 / 4, "{sizes:?}");
    }
}

#[tokio::test]
async fn gemini_gets_each_signature_back_and_a_stand_in_for_another_models_call() {
    let rig = Rig::new().await;
    let signature = json!({"google": {"thought_signature": "signed"}});
    let call =
        |id: &str| json!({"id": id, "type": "function", "function": {"name": "body", "arguments": "{}"}});
    let mut signed = call("a");
    signed["extra_content"] = signature.clone();
    let calls = Reply::stream().delta(&json!({"tool_calls": [signed, call("b")]})).finish("stop");
    rig.model.script([body_call(), Reply::text("ok")]);
    rig.ok(&["ask", "--model", "other", "First"]).await;
    rig.model.act_as(CHAT_ROUTE, dialect_rules::gemini, vec![calls, Reply::text("ok"), Reply::text("ok")]);
    tool_round(&rig).await;
    rig.ok(&["ask", "And now?"]).await;

    let last = rig.model.last_request();
    let calls: Vec<_> =
        last.messages().iter().filter_map(|it| it["tool_calls"].as_array()).flatten().collect();
    assert_eq!(calls[0]["extra_content"]["google"]["thought_signature"], "skip_thought_signature_validator");
    assert_eq!([&calls[1]["extra_content"], &calls[2]["extra_content"]], [&signature, &Value::Null]);
}

#[tokio::test]
async fn geminis_limit_per_minute_is_waited_for_and_its_limit_per_day_is_not() {
    let quota = |id: &str| {
        let details = json!([{"violations": [{"quotaId": id}]}, {"retryDelay": "1.5s"}]);
        let error = json!({"code": 429, "message": "You exceeded your current quota", "details": details});
        Reply::json(429, &json!([{"error": error}]))
    };
    let rig = Rig::new().await;
    rig.model.script([quota("GenerateRequestsPerMinutePerProject"), body_call()]);
    assert_has(&rig.run(&["ask", "Well?"]).await.err, "current quota; retrying in 2 s");
    assert_eq!(rig.entries("tool_result").await.len(), 1);
    rig.model.script([quota("GenerateRequestsPerDayPerProject")]);
    assert_has(&rig.fails(&["ask", "Well?"]).await, "current quota (the account is out of credit");
}

#[tokio::test]
async fn mistral_gets_its_order_its_ids_and_no_field_that_it_forbids() {
    let (rig, _server, mut client) = Rig::running().await;
    let rules = |body: &Value| match body.get("stream_options") {
        Some(_) => Err("extra_forbidden: body.stream_options: Extra inputs are not permitted".to_owned()),
        None => dialect_rules::mistral(body),
    };
    let thinking = json!([{"type": "thinking", "thinking": [text_block("hmm")]}]);
    let call =
        Reply::stream().delta(&json!({"content": thinking})).hold().call("body", "{}").finish("tool_calls");
    rig.model.act_as(CHAT_ROUTE, rules, vec![call, Reply::text("ok")]);
    client.send("How is my battery?").await;
    rig.model.request(1).await;
    client.send("And the network?").await;
    rig.model.release();
    assert_eq!(client.outcome().await, "completed");

    let last = rig.model.last_request();
    assert_eq!(last.roles(), ["system", "user", "assistant", "tool", "assistant", "user"]);
    assert_eq!((&last.messages()[2]["content"], last.last()), (&thinking, "And the network?"));
}

#[tokio::test]
async fn deepseek_gets_its_reasoning_back_on_plain_replies_too() {
    let rig = Rig::new().await;
    let thought = |text: &str| Reply::stream().delta(&json!({"reasoning_content": text}));
    let replies =
        vec![thought("first").say("Hi.").finish("stop"), thought("second").call("body", "{}").finish("stop")];
    rig.model.act_as(CHAT_ROUTE, dialect_rules::deepseek, [replies, vec![Reply::text("ok")]].concat());
    rig.ok(&["ask", "Hello"]).await;
    tool_round(&rig).await;
    assert_eq!(rig.model.requests().len(), 3, "none was refused");
    assert_eq!(rig.model.last_request().messages()[2]["reasoning_content"], "first");
}

#[tokio::test]
async fn groq_does_not_get_a_field_again_that_it_sent_and_then_refused() {
    let rig = Rig::new().await;
    let rules = |body: &Value| match body["messages"][2].get("channel") {
        Some(_) => Err("'messages.2' : property 'channel' is unsupported".to_owned()),
        None => Ok(()),
    };
    let call = Reply::stream().delta(&json!({"reasoning": "hmm", "channel": "analysis"})).call("body", "{}");
    rig.model.act_as(CHAT_ROUTE, rules, vec![call.finish("stop"), Reply::text("ok"), Reply::text("ok")]);
    tool_round(&rig).await;
    rig.ok(&["ask", "And now?"]).await;
    assert_eq!(rig.model.requests().len(), 4);
    assert_eq!(rig.model.last_request().messages()[2]["reasoning"], "hmm");
}

#[tokio::test]
async fn ollama_gets_the_models_own_temperature_and_is_asked_for_its_window_each_time() {
    let (rig, _server, _) = Rig::running().await;
    let loaded =
        |window: u32| Reply::json(200, &json!({"models": [{"name": "scripted", "context_length": window}]}));
    rig.model.always("/api/ps", loaded(32_768));
    rig.model.always("/api/show", Reply::json(200, &json!({"parameters": "stop \"x\"\ntemperature    0.6"})));
    rig.model.script([body_call()]);
    tool_round(&rig).await;
    rig.model.always("/api/ps", loaded(4096));
    rig.ok(&["ask", "And now?"]).await;

    let windows: Vec<_> = rig.entries("step").await.iter().map(|step| step["window"].clone()).collect();
    assert_eq!(windows, [32_768, 32_768, 4096]);
    let body = rig.model.last_request().body;
    assert_eq!([&body["temperature"], &body["top_p"]], [0.6, 0.9]);
}

#[tokio::test]
async fn lm_studio_is_asked_for_the_window_that_it_loaded_the_model_with() {
    let rig = Rig::new().await;
    let listed = json!({"data": [{"id": "scripted", "owned_by": "organization_owner"}]});
    let loaded = json!({"key": "scripted", "loaded_instances": [{"config": {"context_length": 4096}}]});
    rig.model.always("/v1/models", Reply::json(200, &listed));
    rig.model.always("/api/v1/models", Reply::json(200, &json!({"models": [loaded]})));
    rig.model.script([body_call()]);
    tool_round(&rig).await;
    assert_eq!(rig.entries("step").await[0]["window"], 4096);
}

#[tokio::test]
async fn an_old_llama_server_is_given_no_option_that_it_lacks() {
    let rig = Rig::new().await;
    rig.write(".souveraine/config.toml", "");
    rig.write(".souveraine/models/tiny.gguf", "GGUF");
    rig.install("llama-server", "echo \"$LLAMA_ARG_CACHE_RAM $*\" >~/started; exit 1");
    rig.fails(&["ask", "Hello"]).await;
    let started = rig.read("started");
    assert!(started.starts_with("0 --model") && !started.contains("--cache-ram"), "{started}");
}

#[tokio::test]
async fn init_doctor_and_agent_set_each_fail_a_model_that_fails_the_second_half_of_a_round() {
    let rig = Rig::new().await;
    rig.model.play(|request| match request.roles().last() {
        Some(&"tool") => Reply::error(400, "the history is not to my taste"),
        _ => body_call(),
    });
    let before = rig.read(".souveraine/config.toml");
    for command in [
        &["init", "--url", &rig.model.url, "--model", "new"][..],
        &["doctor"],
        &["agent", "set", "--model", "new"],
    ] {
        let run = rig.run(command).await;
        assert!(run.code == 1 && (run.out.clone() + &run.err).contains("not to my taste"), "{run:?}");
        assert_has(&rig.model.last_request().body["tools"].to_string(), "\"name\":\"schedule\"");
    }
    assert_eq!(rig.read(".souveraine/config.toml"), before);
    assert_eq!(rig.json(&["agent", "show"]).await["model"], Value::Null);
    assert_eq!(rig.json(&["agent", "set", "--model", "new", "--no-check"]).await["model"], "new");
}

#[tokio::test]
async fn a_key_that_only_the_terminal_has_fails_init_and_the_error_says_where_it_is_unset() {
    let mut rig = Rig::new().await;
    let _server = rig.start().await;
    rig.variables.push(("MY_KEY", "sk-terminal".into()));
    let error =
        rig.fails(&["init", "--url", &rig.model.url, "--key", "${ENV:MY_KEY}", "--model", "new"]).await;
    assert_has(&error, "nothing was saved");
    assert_has(&error, "MY_KEY is not set in the service's environment");
}

#[tokio::test]
async fn init_knows_providers_by_name_and_gives_a_new_server_nothing_of_the_old_one() {
    let (rig, new) = (Rig::new().await, Model::start().await);
    assert_has(
        &rig.fails(&["init", "--provider", "open ai"]).await,
        "OpenAI needs a key; give it with --key",
    );
    assert_has(
        &rig.fails(&["init", "--provider", "skynet"]).await,
        "Mistral, DeepSeek, Groq, Ollama, LM Studio",
    );

    rig.configure(&format!(
        "dialect = \"messages\"\nheaders = {{ X-Key = \"old-secret\" }}\n{PRIVATE_IS_OPEN}"
    ));
    rig.ok(&["init", "--url", &new.url, "--model", "new"]).await;
    rig.ok(&["ask", "hello"]).await;
    assert!(new.all_requests().iter().all(|request| !request.headers.contains_key("x-key")));
    assert_lacks(&rig.read(".souveraine/config.toml"), "private_memory");
}
