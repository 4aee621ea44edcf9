//! A real llama-server with a real, tiny model, started by the service. `make test-live` runs these.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::process::Signal;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::support::*;

const CALL_FOR_OCEAN: &str = "Call the atmosphere tool with the name ocean. Use <tool_call>.";

/// The shipped chat template, changed to omit the system prompt, the time and the tool descriptions, and to
/// spell out the expected call. Any change to those texts could sway so small a model, and these tests are
/// about the protocol.
fn template() -> String {
    let replacements = [
        ("{{- messages[0].content -}}", ""),
        (
            "{{- t.function | tojson -}}{{- '\\n' -}}",
            "{{- 'atmosphere\\n' if t.function.name == 'atmosphere' else '' -}}",
        ),
        (r#""TOOL", "arguments": {...}"#, r#""atmosphere", "arguments": {"name": "ocean"}"#),
        ("'\\n' + m.content + '<|im_end|>", "'\\n' + m.content.split('</context>')[-1] + '<|im_end|>"),
    ];
    let shipped = include_str!("../../packaging/small-model/smollm2.jinja").to_owned();
    replacements.iter().fold(shipped, |template, (old, new)| {
        assert_has(&template, old);
        template.replace(old, new)
    })
}

async fn with_model(more: &str) -> Rig {
    let rig = Rig::new().await;
    rig.write("template.jinja", template());
    let config = "[local]\ntool_calls = \"native\"\ncontext_window = 4096\ntemperature = 0\nmax_output_tokens = 48\nchat_template = \"~/template.jinja\"";
    rig.write(".souveraine/config.toml", format!("{NO_PASSES}{config}\n{more}"));
    rig.ok(&["model", "install", &model_file()]).await;
    rig
}

fn model_file() -> String {
    std::env::var("SOUVERAINE_TEST_MODEL").expect("SOUVERAINE_TEST_MODEL names a GGUF file")
}

/// Starts a llama-server of the user's own, and returns it with its URL.
async fn start_llama_server(rig: &Rig) -> (tokio::process::Child, String) {
    rig.write("template.jinja", template());
    let mut command = rig.command("llama-server");
    command.args([
        "--model",
        &model_file(),
        "--port",
        "0",
        "--ctx-size",
        "4096",
        "--parallel",
        "1",
        "--jinja",
    ]);
    let mut server = command.arg("--chat-template-file").arg(rig.path("template.jinja")).spawn().unwrap();
    let mut log = BufReader::new(server.stderr.take().unwrap()).lines();
    let url = loop {
        let line = soon("llama-server", log.next_line()).await.unwrap().expect("llama-server starts");
        if let Some((_, url)) = line.split_once("server is listening on ") {
            break url.split_whitespace().next().unwrap().to_owned();
        }
    };
    tokio::spawn(async move { while let Ok(Some(_)) = log.next_line().await {} });
    (server, url)
}

async fn started_pid(server: &mut Server) -> u32 {
    server.logs("started llama-server").await.rsplit(' ').next().unwrap().parse().unwrap()
}

#[tokio::test]
#[ignore = "make test-live"]
async fn a_turn_streams_calls_a_tool_and_sends_its_result_back() {
    let rig = with_model("").await;
    rig.ok(&["agent", "set", "--max-tool-rounds", "1"]).await;
    let _server = rig.start().await;
    let run = rig.run(&["ask", "--json", CALL_FOR_OCEAN]).await;
    assert_has(&run.err, "Loading ");
    assert_has(&run.err, "Reading the conversation: ");
    assert_eq!(rig.json(&["atmosphere"]).await["name"], "ocean_depths", "{run:?}");

    let (_, after_result) = run.out.split_once("tool_result").unwrap();
    assert!(after_result.matches(r#""type":"text""#).count() > 1, "{run:?}");
    let steps = rig.entries("step").await;
    assert!(steps.len() == 2 && steps[1]["usage"]["prompt_tokens"].as_u64() > Some(0), "{steps:?}");
}

#[tokio::test]
#[ignore = "make test-live"]
async fn a_tool_round_passes_on_each_of_the_three_routes() {
    let host = Rig::new().await;
    let (_llama, url) = start_llama_server(&host).await;
    for (dialect, route) in
        [("chat", CHAT_ROUTE), ("responses", RESPONSES_ROUTE), ("messages", MESSAGES_ROUTE)]
    {
        let rig = Rig::new().await;
        let limits = "tool_calls = \"native\"\ntemperature = 0\nmax_output_tokens = 48";
        let server = format!("[bifrost]\nbase_url = \"{url}\"\ndialect = \"{dialect}\"\n{limits}\n");
        rig.write(".souveraine/config.toml", server + NO_PASSES);
        rig.ok(&["agent", "set", "--max-tool-rounds", "1"]).await;
        let events = rig.ask(CALL_FOR_OCEAN).await;

        assert_eq!(rig.json(&["atmosphere"]).await["name"], "ocean_depths", "{dialect}: {events:?}");
        assert!(events.iter().all(|event| !event["text"].to_string().contains("<tool_call>")), "{events:?}");
        let last = rig.json(&["usage", "--last"]).await;
        assert_eq!(last["url"], format!("{url}{route}"));
        assert_has(&last["body"].to_string(), "ocean_depths");
        let usage = rig.json(&["usage"]).await;
        assert!(
            usage["requests"] == 2 && usage["estimated_requests"] == 0 && usage["cost"] == 0.0,
            "{usage}"
        );
    }
}

/// The model is too small to choose well, so this shows only that the server holds it to the schema.
#[tokio::test]
#[ignore = "make test-live"]
async fn a_small_model_is_held_to_a_reply_or_an_action_without_being_asked() {
    let rig = Rig::new().await;
    let (_llama, url) = start_llama_server(&rig).await;
    let server = format!("[bifrost]\nbase_url = \"{url}\"\ntemperature = 0\nmax_output_tokens = 96\n");
    rig.write(".souveraine/config.toml", format!("{server}{NO_PASSES}{NOBODY_ANSWERS}"));
    rig.ok(&["agent", "set", "--max-tool-rounds", "1"]).await;
    let events = rig.ask("Hello").await;

    let body = rig.json(&["usage", "--last"]).await["body"].clone();
    assert!(body["tools"].is_null() && body["response_format"].is_object(), "{body}");
    let said: String = rig.entries("assistant").await.iter().filter_map(|it| it["text"].as_str()).collect();
    assert!(!said.is_empty() && !said.contains("\"arguments\""), "{events:?}");
}

#[tokio::test]
#[ignore = "make test-live"]
async fn the_server_is_private_restarts_after_a_kill_and_ends_with_the_service() {
    let rig = with_model("").await;
    rig.ok(&["agent", "set", "--max-tool-rounds", "0"]).await;
    let mut server = rig.start().await;
    let mut client = rig.client().await;
    // Long enough that the kill comes while it is still reading.
    client.send(&"The kiln fires on Fridays. ".repeat(80)).await;
    let first = started_pid(&mut server).await;
    let arguments = std::fs::read_to_string(format!("/proc/{first}/cmdline")).unwrap();
    let socket = Path::new(arguments.split('\0').find(|argument| argument.contains(".sock")).unwrap());
    assert_eq!(socket.parent().unwrap().metadata().unwrap().permissions().mode() & 0o777, 0o700);

    while client.signal::<(String, u64, String, String)>("Progress").await.2 != "reading" {}
    signal(first, Signal::KILL);
    assert_eq!(client.outcome().await, "completed", "the turn goes on with a new server");

    let second = started_pid(&mut server).await;
    server.end(Signal::KILL).await;
    ended(second).await;
}

#[tokio::test]
#[ignore = "make test-live"]
async fn the_server_stops_when_idle_and_starts_again() {
    let rig = with_model("idle_timeout = \"100ms\"").await;
    rig.ok(&["agent", "set", "--max-tool-rounds", "0"]).await;
    let mut server = rig.start().await;
    for _ in 0..2 {
        rig.ok(&["ask", "--new", "Hello"]).await;
        ended(started_pid(&mut server).await).await;
    }
}

#[tokio::test]
#[ignore = "make test-live"]
async fn a_model_that_cannot_load_fails_the_turn_with_the_reason() {
    let rig = Rig::new().await;
    rig.write(".souveraine/config.toml", "");
    rig.write(".souveraine/models/broken.gguf", "GGUF and nothing more");
    assert_has(
        &rig.fails(&["ask", "Hello"]).await,
        "llama-server could not load broken (exit status: 1; it said: ",
    );
}

#[tokio::test]
#[ignore = "make test-live"]
async fn all_three_passes_run_to_an_end_and_the_model_damages_no_file() {
    let rig = with_model("").await;
    let files = [("journal/march", "The kiln cracked."), ("reference/kiln", "It is blue.\nIt is old.")];
    for (path, text) in files {
        rig.pipe(text, &["memory", "append", path]).await;
    }
    let before = rig.git(&["rev-parse", "HEAD"]).await;
    // The conversation uses the scripted model, since a hundred real messages would take minutes.
    let local = "[local]\ncontext_window = 4096\ntemperature = 0\nmax_output_tokens = 64\nchat_template = \"~/whole.jinja\"";
    rig.write("whole.jinja", include_str!("../../packaging/small-model/smollm2.jinja"));
    rig.configure(&format!(
        "subconscious_model = \"local:\"\ncontext_window = 2200\n[consciousness]\n{local}"
    ));
    for day in 1..=13 {
        rig.ok(&["ask", &format!("Day {day}: {}", "the kiln is mended. ".repeat(3))]).await;
    }
    let _server = rig.start().await;
    let (mut client, mut ended) = (rig.client().await, Vec::new());
    for pass in ["subconscious", "reflection", "archivist"] {
        ended.push(client.pass_ends(pass).await);
    }
    let audit = rig.ok(&["memory", "read", "subconscious/audit"]).await;
    println!("{ended:?}\n{audit}");
    assert!(
        ["] souveraine-subconscious ", "] reflection ", "] archivist "]
            .iter()
            .all(|pass| audit.contains(pass)),
        "{audit}"
    );
    let lines = rig.git(&["diff", "--numstat", &before]).await;
    assert!(lines.lines().all(|file| file.split('\t').nth(1) == Some("0")), "a line was removed:\n{lines}");
    rig.git(&["fsck"]).await;
}

#[tokio::test]
#[ignore = "needs llama-server and a model"]
async fn a_note_is_found_in_other_words_and_languages_and_the_model_stops_when_idle() {
    let models = std::env::var("SOUVERAINE_RECALL_MODELS").expect("SOUVERAINE_RECALL_MODELS names a folder");
    for (model, question) in [
        ("granite-embedding-107m-multilingual", "Wann wird der Ofen gebrannt?"),
        ("all-MiniLM-L6-v2", "when is pottery baked"),
    ] {
        let rig = Rig::new().await;
        rig.configure("[local]\nidle_timeout = \"2s\"");
        rig.note("a", "The beagle answers to Biscuit.").await;
        rig.note("b", "The kiln fires on Fridays.").await;
        rig.note("c", &"ﷺ".repeat(160)).await;
        let mut server = rig.start().await;
        rig.ok(&["model", "install", "--for", "recall", &format!("{models}/{model}.gguf")]).await;
        assert_eq!(rig.json(&["index"]).await["missing"], 0);
        let started = server.logs("started llama-server as process").await;
        assert_eq!(rig.hits("source", &["What is my puppy's name?"]).await[0], "a.md", "{model}");
        assert_eq!(rig.hits("source", &[question]).await[0], "b.md", "{model}");
        ended(started.rsplit(' ').next().unwrap().parse().unwrap()).await;
    }
}
