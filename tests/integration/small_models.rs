//! Constrained decoding, with a scripted server that says its model is small.

use serde_json::json;

use crate::support::*;

fn chooses(name: &str, arguments: &serde_json::Value) -> Reply {
    Reply::text(&json!({"name": name, "arguments": arguments}).to_string())
}

fn offered(request: &Request) -> Vec<&str> {
    let choices = request.body["response_format"]["json_schema"]["schema"]["anyOf"].as_array().unwrap();
    choices.iter().map(|choice| choice["properties"]["name"]["const"].as_str().unwrap()).collect()
}

async fn with_parameters(count: u64) -> Rig {
    let rig = Rig::new().await;
    let listed =
        json!({"id": "scripted", "owned_by": "llamacpp", "meta": {"n_ctx": 8192, "n_params": count}});
    rig.model.always("/v1/models", Reply::json(200, &json!({"data": [listed]})));
    rig
}

#[tokio::test]
async fn only_a_small_model_is_constrained_unless_the_config_says_otherwise() {
    for (billions, config, is_constrained) in [
        (3, "", true),
        (4, "", false),
        (3, "tool_calls = \"native\"", false),
        (4, "tool_calls = \"constrained\"", true),
    ] {
        let rig = with_parameters(billions * 1_000_000_000).await;
        rig.configure(config);
        assert_eq!(rig.ok(&["ask", "hello"]).await, "ok\n");
        let request = rig.model.last_request();
        assert_eq!([request.body["response_format"].is_object(), !request.has_tools()], [is_constrained; 2]);
    }
}

#[tokio::test]
async fn an_action_runs_as_its_tool_and_fewer_are_offered_after_it_with_the_prompt_unchanged() {
    let rig = with_parameters(1).await;
    rig.model.script([
        chooses("set_reminder", &json!({"when": "at blue o'clock", "text": "Bees"})),
        chooses("list_todos", &json!({})),
        chooses("add_todo", &json!({"text": "Feed the bees"})),
        chooses("answer", &json!({"text": "It is on \"the list\"."})),
    ]);
    assert_eq!(rig.ok(&["ask", "Remind me of the bees"]).await, "It is on \"the list\".\n");
    assert_has(&rig.ok(&["todo"]).await, "Feed the bees");

    let requests = rig.model.requests();
    assert!(offered(&requests[0]).contains(&"set_reminder") && offered(&requests[0]).contains(&"fetch_web"));
    assert!(!offered(&requests[1]).contains(&"set_reminder") && offered(&requests[1]).contains(&"save_fact"));
    assert_eq!(offered(&requests[2]), ["add_todo", "tick_off_todo", "answer", "chat"]);
    assert!(requests.windows(2).all(|pair| pair[1].messages().starts_with(pair[0].messages())));
}

#[tokio::test]
async fn a_message_s_own_time_and_subject_narrow_the_choice_and_the_prefix_stays() {
    let rig = with_parameters(1).await;
    for message in
        ["The kiln is cool in 40 min, so I want a reminder", "Open the todo list", "What is in glaze.txt?"]
    {
        rig.ok(&["ask", message]).await;
    }
    let requests = rig.model.requests();
    let schema = |at: usize| requests[at].body["response_format"].to_string();
    assert_has(&schema(0), r#""enum":["in 40 min"]"#);
    assert_lacks(&schema(1), "in 40 min");
    let last_input = |at: usize| requests[at].messages().last().unwrap()["content"].as_str().unwrap();
    assert_has(last_input(0), r#"one of these: "set_reminder", "list_reminders", "cancel_reminder"."#);
    assert_lacks(last_input(1), "one of these");
    assert_has(last_input(2), r#"one of these: "read_file", "create_file", "replace_in_file""#);
    assert!(requests.windows(2).all(|pair| pair[1].messages().starts_with(pair[0].messages())));
}
