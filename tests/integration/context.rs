//! Pressure, compaction and bandwidth.

use std::collections::VecDeque;

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::*;

fn compact(strategy: &str) -> Reply {
    Reply::calls(&[("memory", json!({"command": "compact", "strategy": strategy}))])
}

/// Expects one system message, then alternating roles, with each tool call directly followed by its result.
fn assert_well_formed(request: &Request) {
    let (roles, mut open) = (request.roles(), VecDeque::new());
    assert!(roles.starts_with(&["system", "user"]) && roles.last() != Some(&"assistant"), "{roles:?}");
    assert!(roles.array_windows().all(|[a, b]| a != b || *a == "tool"), "{roles:?}");
    for message in request.messages() {
        let answered = Some(&message["tool_call_id"]).filter(|id| !id.is_null());
        assert_eq!(open.pop_front(), answered, "{}", request.text());
        open.extend(message["tool_calls"].as_array().into_iter().flatten().map(|call| &call["id"]));
    }
    assert!(open.is_empty());
}

#[tokio::test]
async fn a_new_agents_first_request_is_small_in_every_class() {
    let mut counts = Vec::new();
    for (window, max_bytes) in [(128_000, 14_000), (16_000, 10_000), (4096, 6000), (2048, 3500)] {
        let rig = Rig::new().await;
        rig.configure(&format!("context_window = {window}"));
        rig.ok(&["ask", "hello"]).await;
        let request = rig.model.last_request();
        let size: usize = request.headers["content-length"].parse().unwrap();
        println!("a window of {window}: {size} bytes");
        assert!(size <= max_bytes, "{size} bytes for a window of {window}");
        counts.push(request.body["tools"].as_array().unwrap().len());
    }
    assert_eq!(counts, [counts[0], counts[0], counts[0], 4]);
}

/// A server that constrains calls to their schema can send nothing else.
#[tokio::test]
async fn each_list_in_a_tools_schema_has_the_items_that_the_tool_takes() {
    let rig = Rig::new().await;
    rig.ok(&["ask", "hello"]).await;
    let mut lists = Vec::new();
    for tool in rig.model.last_request().body["tools"].as_array().unwrap() {
        let parameters = tool["function"]["parameters"]["properties"].as_object().into_iter().flatten();
        let items = parameters.filter_map(|(name, schema)| Some((name, schema["items"]["type"].as_str()?)));
        lists.extend(items.map(|(name, kind)| format!("{name}: {kind}")));
    }
    lists.sort();
    assert_eq!(
        lists.join(", "),
        "calls: object, commands: string, folders: string, hosts: string, hosts: string, tools: string"
    );
}

#[tokio::test]
async fn the_minimal_class_finds_a_tool_on_demand() {
    let rig = Rig::new().await;
    rig.ok(&["agent", "set", "--bandwidth", "minimal"]).await;
    assert_has(&rig.call("skill", json!({"name": "bash"})).await.unwrap(), "widen");
    let offers_bash = |request: &Request| request.body["tools"].to_string().contains("\"bash\"");
    assert_eq!(rig.model.requests().iter().map(offers_bash).collect::<Vec<_>>(), [false, true]);
}

#[tokio::test]
async fn the_agent_is_told_once_at_each_pressure_threshold_and_nothing_is_forced() {
    let rig = Rig::new().await;
    rig.configure("context_window = 100000");
    let _server = rig.start().await;
    for tokens in [79_000, 81_000, 82_000, 91_000, 96_000, 97_000, 97_000] {
        let usage = json!({"choices": [], "usage": {"prompt_tokens": tokens}});
        rig.model.script([Reply::stream().say("ok").event(&usage).finish("stop")]);
        rig.ok(&["ask", &format!("[{tokens}]")]).await;
    }
    let sent = rig.model.last_request().text();
    assert_eq!(
        ["passed 80%", "passed 90%", "passed 95%", "[79000]"].map(|part| sent.matches(part).count()),
        [1; 4]
    );
}

async fn with_history() -> (Rig, Server) {
    let rig = Rig::in_project().await;
    let server = rig.start().await;
    rig.write("project/log", "a long result ".repeat(100));
    rig.ok(&["ask", &format!("Don't push until I agree. {}", "Some talk. ".repeat(300))]).await;
    rig.call_all(&[
        ("write", json!({"path": "sent.txt", "content": "hi"})),
        ("read", json!({"path": "log"})),
    ])
    .await;
    (rig, server)
}

#[tokio::test]
async fn each_strategy_frees_the_window_and_keeps_instructions_actions_and_the_record() {
    for (strategy, gone, kept) in [
        ("results", "a long result", "Some talk"),
        ("recent", "Some talk", "left out"),
        ("summary", "Some talk", "The gist."),
    ] {
        let (rig, server) = with_history().await;
        rig.model.script([compact(strategy), Reply::text("The gist.")]);
        assert_has(&rig.run(&["ask", "make room"]).await.err, "Compacted");
        server.end(Signal::KILL).await;
        rig.ok(&["ask", "go on"]).await;

        let request = rig.model.last_request();
        assert_well_formed(&request);
        assert!(!request.text().contains(gone), "{strategy}");
        for part in [kept, "Don't push until I agree.", "sent.txt"] {
            assert_has(&request.text(), part);
        }
        assert_eq!(rig.entries("compaction").await.len(), 1);
        assert_has(&rig.ok(&["conversation", "show", "--json"]).await, gone);
    }
}

#[tokio::test]
async fn a_failed_or_fruitless_compaction_changes_nothing_and_tries_run_out() {
    let (rig, _server) = with_history().await;
    let failures = [Reply::http(500, "", "down"), Reply::text(" "), Reply::http(401, "", "no key")];
    rig.model.script(
        failures.into_iter().flat_map(|failure| [compact("summary"), failure]).chain([compact("recent")]),
    );
    let shown = rig.run(&["ask", "make room"]).await.err;
    assert_eq!(
        (shown.matches("nothing changed").count(), shown.matches("three tries").count()),
        (3, 1),
        "{shown}"
    );
    assert_has(&rig.model.last_request().text(), "Some talk");

    rig.model.script([compact("recent")]);
    assert_has(&rig.run(&["ask", "--new", "make room"]).await.err, "would free nothing");
    assert_eq!(rig.entries("compaction").await, [Value::Null; 0]);
}

#[tokio::test]
async fn what_does_not_fit_is_named_to_the_agent_and_the_person() {
    let rig = Rig::new().await;
    rig.configure("context_window = 4096");
    rig.pipe(
        &format!("{}The newest fact.", "An old fact. ".repeat(1100)),
        &["memory", "write", "system/facts"],
    )
    .await;
    let shown = rig.run(&["ask", &"A long question. ".repeat(1000)]).await.err;
    assert!(
        shown.contains("from the middle of system/facts.md")
            && shown.contains("too long for the model's window"),
        "{shown}"
    );
    let request = rig.model.last_request();
    assert!(request.system().contains("bytes left out") && request.system().contains("The newest fact."));
}

#[tokio::test]
async fn five_hundred_turns_in_a_4k_window_keep_a_prohibition_and_the_whole_record() {
    let rig = Rig::new().await;
    rig.configure("context_window = 4096");
    let _server = rig.start().await;
    let mut client = rig.client().await;
    for turn in 1..=500 {
        if turn % 7 == 0 {
            rig.model.script([Reply::calls(&[(
                "memory",
                json!({"command": "append", "path": "log", "content": turn}),
            )])]);
        }
        let talk = format!(
            "Turn {turn}. I don't know. {}",
            if turn % 10 == 0 { format!("Always use cone {turn}.") } else { "More talk. ".repeat(20) }
        );
        client.send(if turn == 3 { "Never push to main until I agree." } else { &talk }).await;
        assert_eq!(client.outcome().await, "completed");
    }
    for request in rig.model.requests() {
        assert_well_formed(&request);
        assert!(request.headers["content-length"].parse::<usize>().unwrap() <= 4096 * 4);
    }
    assert_has(&rig.model.last_request().text(), "Never push to main until I agree.");
    assert_eq!([rig.entries("user").await.len(), rig.entries("assistant").await.len()], [500; 2]);
}

#[tokio::test]
async fn after_any_turns_kills_and_compactions_the_next_request_is_well_formed() {
    for seed in 0..3 {
        let (mut random, rig) = (TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]), Rig::new().await);
        rig.configure("context_window = 4096");
        let (mut server, mut client) = (rig.start().await, rig.client().await);
        for turn in 0..30 {
            let call = ("memory", json!({"command": "append", "path": "log", "content": turn}));
            let replies = [
                compact("recent"),
                compact("results"),
                compact("summary"),
                Reply::calls(&[call.clone(), call]),
                Reply::stream().say("Half"),
            ];
            rig.model.script([replies[random.random_range(0..replies.len())].clone()]);
            client.send(&"talk ".repeat(random.random_range(1..400))).await;
            if random.random_bool(0.4) {
                // Kill the service after a random number of recorded entries.
                for _ in 0..random.random_range(1..6) {
                    client.recorded().await;
                }
                server.end(Signal::KILL).await;
                (server, client) = (rig.start().await, rig.client().await);
            } else {
                client.outcome().await;
            }
        }
        rig.model.requests().iter().for_each(assert_well_formed);
        assert_eq!(rig.entries("user").await.len(), 30, "seed {seed}");
    }
}

#[tokio::test]
async fn the_model_is_told_its_workspace_and_no_todo_that_is_done() {
    let rig = Rig::new().await;
    for command in [
        &["add", "Order clay"][..],
        &["add", "Learn raku"],
        &["done", "clay"],
        &["done", "raku"],
        &["touch", "raku"],
    ] {
        rig.ok(&[&["todo"], command].concat()).await;
    }
    assert_has(
        &rig.call("read", json!({"path": "system/human.md"})).await.unwrap_err(),
        "My memory has that file",
    );
    let request = rig.model.last_request();
    assert!(request.system().contains("Learn raku") && !request.system().contains("Order clay"));
    assert_has(&request.text(), &format!("workspace {}", rig.path("Souveraine").display()));
}

#[tokio::test]
async fn the_last_exchange_outlasts_an_overflow_unless_it_was_private() {
    for (path, is_carried) in [("log", true), ("private/log", false)] {
        let rig = Rig::new().await;
        rig.configure(&format!("context_window = 8000\n{PRIVATE_IS_OPEN}"));
        rig.append(path, &"a long result\n".repeat(2000)).await;
        let reads: Vec<_> = (1..9)
            .map(|offset| ("memory", json!({"command": "read", "path": path, "offset": offset})))
            .collect();
        rig.model
            .script([Reply::calls(&reads), Reply::text(&format!("The peak is 1240. {}", "x".repeat(3000)))]);
        rig.ok(&["ask", "Sum up the log"]).await;
        rig.ok(&["ask", "And the average?"]).await;
        let sent = rig.model.last_request().text();
        assert!(sent.contains("are left out here") && !sent.contains(&"x".repeat(2048)), "{sent}");
        assert_eq!(["Sum up the log", "The peak is 1240"].map(|part| sent.contains(part)), [is_carried; 2]);
    }
}

#[tokio::test]
async fn the_tokens_of_a_summary_count_for_the_day() {
    let (rig, server) = with_history().await;
    server.end(Signal::TERM).await;
    let usage = json!({"choices": [], "usage": {"prompt_tokens": 7_000_000, "completion_tokens": 1}});
    rig.model.script([compact("summary"), Reply::stream().say("The gist.").event(&usage).finish("stop")]);
    rig.ok(&["ask", "make room"]).await;
    let tokens = rig.json(&["status"]).await["tokens"].take();
    assert!(tokens.as_object().unwrap().values().any(|count| count.as_u64() > Some(7_000_000)), "{tokens}");
}
