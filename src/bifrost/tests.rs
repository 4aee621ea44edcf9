//! Tests against recorded replies of real servers, and against the documented formats of others.

use std::time::Duration;

use serde_json::{Value, json};

use super::error::ErrorResponse;
use super::quirks::{Quirk, Quirks};
use super::sse::{Decoder, Event};
use super::*;
use crate::testing::model as mock;
use crate::testing::timeouts::{self, Silent, timed};

macro_rules! transcript {
    ($name:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/transcripts/", $name))
    };
}

fn classify(status: Option<u16>, retry_after: Option<Duration>, body: &str) -> Error {
    ErrorResponse { status, retry_after, body: body.to_owned() }.into()
}

/// Encodes a request for a server in `dialect` that has these quirks.
pub fn encode(request: &Request, dialect: Dialect, quirks: &[&str]) -> Value {
    let quirks = Quirks::default().with(&serde_json::from_value::<Vec<Quirk>>(json!(quirks)).unwrap());
    let provider = &Provider::default();
    let server_fields = serde_json::Map::new();
    let target = dialect::Target {
        dialect,
        model: "claude",
        provider,
        quirks: &quirks,
        max_output_tokens: None,
        server_fields,
    };
    dialect::encode(request, &target)
}

fn feed(stream: &str, piece: usize) -> (Reply, Vec<Delta>, Result<Ending, Error>) {
    feed_in(Dialect::Chat, stream, piece)
}

fn feed_in(dialect: Dialect, stream: &str, piece: usize) -> (Reply, Vec<Delta>, Result<Ending, Error>) {
    let mut decoder = Decoder::default();
    let mut reply = Reply::default();
    reply.begin(dialect);
    let mut deltas = Vec::new();
    let mut on = |delta| deltas.push(delta);
    let mut read = || {
        for bytes in stream.as_bytes().chunks(piece) {
            for event in decoder.feed(bytes)? {
                match event {
                    Event::Data(chunk) => drop(reply.absorb(&chunk, &mut on)?),
                    Event::Error(body) => return Err(classify(None, None, &body)),
                    Event::Done => return reply.end(true, &mut on),
                }
            }
        }
        reply.end(false, &mut on)
    };
    let ending = read();
    (reply, deltas, ending)
}

/// Decodes a stream, and checks that the result does not depend on where the network splits it.
fn replay(stream: &str) -> (Reply, Result<Ending, Error>) {
    let whole = feed(stream, usize::MAX);
    let bytewise = feed(stream, 1);
    assert_eq!((&whole.1, &whole.2), (&bytewise.1, &bytewise.2));
    (whole.0, whole.2)
}

fn stream(deltas: &[Value], reason: &str) -> String {
    let chunks = deltas.iter().map(|delta| json!({"choices": [{"delta": delta}]}));
    let last = json!({"choices": [{"delta": {}, "finish_reason": reason}]});
    chunks
        .chain([last])
        .map(|chunk| format!("data: {chunk}\r\n\r\n: heartbeat\n"))
        .collect::<Vec<_>>()
        .concat()
}

#[test]
fn recorded_text_and_reasoning() {
    let (reply, ending) = replay(transcript!("text.sse"));
    assert_eq!((reply.text.as_str(), ending), ("The capital of France is Paris.", Ok(Ending::Truncated)));
    assert_eq!(reply.usage.map(|usage| (usage.prompt_tokens, usage.completion_tokens)), Some((16, 7)));
    assert!(
        matches!(&feed(transcript!("text.sse"), 64).1[1], Delta::Progress(progress) if progress.detail.ends_with("100%"))
    );

    let (reply, _) = replay(transcript!("reasoning.sse"));
    assert_eq!(
        (reply.reasoning.text.trim(), reply.text.as_str()),
        ("The capital of France", "The capital of France is Paris")
    );

    let (reply, _) = replay(transcript!("ollama-text.sse"));
    assert_eq!((reply.text.as_str(), reply.usage.unwrap().prompt_tokens), (" Paris.\n- The capital", 5));
}

#[test]
fn recorded_calls() {
    let (reply, ending) = replay(transcript!("tool-call.sse"));
    assert_eq!(
        (reply.calls.len(), reply.calls[0].name.as_str(), ending),
        (1, "atmosphere", Ok(Ending::Complete))
    );
    assert_eq!(serde_json::from_str::<Value>(&reply.calls[0].arguments).unwrap(), json!({"name": "ocean"}));

    let (reply, ending) = replay(transcript!("tool-call-cut.sse"));
    assert_eq!(ending, Ok(Ending::Truncated));
    assert!(serde_json::from_str::<Value>(&reply.calls[0].arguments).is_err());
}

#[test]
fn recorded_calls_in_the_other_dialects() {
    for (dialect, stream) in [
        (Dialect::Messages, transcript!("messages-tool-call.sse")),
        (Dialect::Responses, transcript!("responses-tool-call.sse")),
    ] {
        let (reply, _, ending) = feed_in(dialect, stream, 1);
        assert_eq!(
            (reply.calls.len(), reply.calls[0].name.as_str(), ending),
            (1, "atmosphere", Ok(Ending::Complete))
        );
        assert_eq!(
            serde_json::from_str::<Value>(&reply.calls[0].arguments).unwrap(),
            json!({"name": "ocean"})
        );
        assert!(reply.usage.is_some_and(|usage| usage.prompt_tokens > 0 && usage.completion_tokens > 0));
    }
}

#[test]
fn recorded_overflow() {
    let error = classify(Some(400), None, transcript!("overflow.json"));
    assert!(
        matches!(error, Error::Overflow { window: Some(1024), prompt_tokens: Some(3901), .. }),
        "{error:?}"
    );
}

#[test]
fn calls_are_told_apart_whatever_their_index() {
    let part = |index: Option<u64>, id: Option<&str>, name: Option<&str>, arguments: Value| json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]});
    let start = |index, id, name| part(index, id, Some(name), json!("{\"n\":"));
    let end = |index| part(index, None, None, json!("1}"));
    for deltas in [
        vec![start(None, Some("1"), "a"), end(None), start(None, Some("2"), "b"), end(None)],
        vec![start(Some(0), Some("1"), "a"), end(Some(0)), start(Some(0), Some("2"), "b"), end(Some(0))],
        vec![start(Some(1), Some("1"), "a"), start(Some(2), Some("2"), "b"), end(Some(1)), end(Some(2))],
        [("a", ""), ("", "{\"n\":1}"), ("b", ""), ("", "{\"n\":1}")]
            .map(|(name, more)| part(Some(0), None, Some(name), json!(more)))
            .into(),
        vec![part(None, None, Some("a"), json!({"n": 1})), part(None, None, Some("b"), json!({"n": 1}))],
        vec![start(Some(0), Some("x"), "a"), end(Some(0)), start(Some(1), Some("x"), "b"), end(Some(1))],
    ] {
        let (reply, ending) = replay(&stream(&deltas, "stop"));
        let calls: Vec<_> =
            reply.calls.iter().map(|call| (call.name.as_str(), call.arguments.as_str())).collect();
        assert_eq!((calls, ending), (vec![("a", "{\"n\":1}"), ("b", "{\"n\":1}")], Ok(Ending::Complete)));
        assert_ne!(reply.calls[0].call_id, reply.calls[1].call_id);
    }
}

#[test]
fn reasoning_is_read_from_any_field_and_shown_once() {
    let detail = |text| json!([{"type": "reasoning.text", "index": 0, "text": text}]);
    let content = |text| json!({"content": text});
    for deltas in [
        vec![json!({"reasoning_content": "hmm", "reasoning": "hmm"}), content("Yes <b>")],
        vec![json!({"reasoning": "hmm", "reasoning_details": detail("hmm")}), content("Yes <b>")],
        vec![
            json!({"reasoning_details": detail("hm")}),
            json!({"reasoning_details": detail("m")}),
            content("Yes <b>"),
        ],
        ["\n<th", "ink>hm", "m</thi", "nk>\n\n", "Yes <", "b>"].map(content).into(),
    ] {
        let (reply, _) = replay(&stream(&deltas, "stop"));
        assert_eq!((reply.reasoning.text.as_str(), reply.text.as_str()), ("hmm", "Yes <b>"));
        assert!(reply.reasoning.details.is_empty() || json!(reply.reasoning.details) == detail("hmm"));
    }
}

#[test]
fn a_call_that_is_written_out_is_no_speech() {
    let read = |content: &str| {
        let mut reply = Reply::default();
        let mut shown = String::new();
        let mut on = |delta| {
            if let Delta::Text(text) = delta {
                shown.push_str(&text);
            }
        };
        for c in content.chars() {
            reply.absorb(&json!({"choices": [{"delta": {"content": c}}]}), &mut on).unwrap();
        }
        assert_eq!(reply.end(true, &mut on), Ok(Ending::Complete));
        assert_eq!(shown, reply.text);
        let calls = reply.calls.iter().map(|call| format!("[{} {}]", call.name, call.arguments));
        shown + &calls.collect::<Vec<_>>().concat()
    };
    let call = r#"<tool_call>{"name": "memory", "arguments": {"n": 1}}</tool_call> It says é"#;
    for (content, expected) in [
        (call, r#"[memory {"n":1}]"#),
        ("`A` look <<tool_call>\nmemory(", "`A` look <[ memory(]"),
        (
            r#"<tool_call>[{"name": "a"}, {"name": "b"}]</tool_call><tool_call>{"name": "c"}"#,
            "[a {}][b {}][c {}]",
        ),
        ("A stray ` and\n</tool_call><tool_call>{\"name\": \"a\"}", "A stray ` and\n[a {}]"),
        ("1 <é <tool> <tool_c", "1 <é <tool> <tool_c"),
        ("It is `<tool_call>`:\n```\n<tool_call>{}\n```", "It is `<tool_call>`:\n```\n<tool_call>{}\n```"),
    ] {
        assert_eq!(read(content), expected);
    }
}

#[test]
fn an_odd_end_is_not_taken_for_a_whole_reply() {
    let ending = |reason| replay(&stream(&[json!({"content": "a"})], reason)).1;
    assert_eq!(ending("something_new"), Ok(Ending::Complete));
    assert!(matches!(ending("sensitive"), Err(Error::Rejected(_))));
    assert!(matches!(ending("insufficient_system_resource"), Err(Error::Transient { .. })));
    assert!(matches!(replay(&stream(&[], "stop")).1, Err(Error::Transient { .. })));
    assert!(matches!(replay(&stream(&[], "model_context_window_exceeded")).1, Err(Error::Overflow { .. })));
    assert_eq!(
        replay("event: error\ndata: upstream down\n\n").1.unwrap_err().to_string(),
        "The model's server failed: upstream down"
    );
}

#[test]
fn an_endless_line_or_reply_is_bounded() {
    let mut decoder = Decoder::default();
    assert!(decoder.feed(&vec![b'x'; 8 << 20]).is_ok() && decoder.feed(b"x").is_err());
    let is_cut = |length| {
        let deltas = [json!({"content": "x".repeat(length)})];
        feed(&stream(&deltas, "stop"), usize::MAX).0.cut_if_runaway(Some(10))
    };
    assert_eq!([80, 81].map(is_cut), [false, true]);
    let mut reply = Reply::default();
    let blank = json!({"choices": [{"delta": {"content": "\n".repeat(81)}}]});
    assert_eq!(reply.absorb(&blank, &mut |_| {}), Ok(false), "blank lines are no progress");
    assert!(!reply.cut_if_runaway(None) && reply.cut_if_runaway(Some(10)));
}

#[test]
fn failures_are_classified_by_body_and_headers() {
    let later = Some(Duration::from_mins(2));
    for (status, retry_after, body, expected) in [
        (429, None, json!({"error": {"message": "Rate limit reached"}}), "Transient"),
        (429, None, json!({"error": {"code": "insufficient_quota", "message": "pay"}}), "Refused"),
        (429, None, json!({"code": "1113", "message": "余额不足"}), "Refused"),
        (429, None, json!({"error": "Rate limit exceeded. Add credits to raise it"}), "Transient"),
        (402, None, json!({"error": "pay"}), "Refused"),
        (402, later, json!({"error": {"message": "credit limit reached"}}), "Transient"),
        (400, None, json!({"error": {"code": "context_length_exceeded", "message": "x"}}), "Overflow"),
        (
            400,
            None,
            json!({"error": {"code": null, "message": "exceeded model token limit: 8192"}}),
            "Overflow",
        ),
        (400, None, json!({"error": {"code": 1261, "message": "x"}}), "Overflow"),
        (
            500,
            None,
            json!({"error": {"code": 500, "message": "Failed to parse tool call arguments as JSON"}}),
            "Rejected",
        ),
        (404, None, json!([{"error": {"message": "no such model"}}]), "Rejected"),
        (502, None, json!("<html>"), "Transient"),
    ] {
        let error = classify(Some(status), retry_after, &body.to_string());
        assert!(format!("{error:?}").starts_with(expected), "{status} {body}: {error:?}");
    }
}

#[test]
fn a_refusal_of_the_bifrost_gateway_names_what_to_change() {
    for (status, kind, message, advice) in [
        (400, "virtual_key_required", "virtual key is missing in headers", "check the virtual_key"),
        (401, "virtual_key_not_found", "virtual key not found", "check the virtual_key"),
        (403, "virtual_key_blocked", "Virtual key is inactive", "check the virtual_key"),
        (403, "model_blocked", "Model 'm' is not allowed for this virtual key", "choose another model"),
        (403, "provider_blocked", "Provider 'p' is not allowed for this virtual key", "choose another model"),
        (402, "budget_exceeded", "Budget exceeded: VK budget exceeded", "out of credit"),
    ] {
        // Its manual has the type inside the error, and its code beside it.
        let inside = json!({"error": {"type": kind, "message": message}});
        let beside = json!({"type": kind, "status_code": status, "error": {"message": message}});
        for body in [inside, beside] {
            let error = classify(Some(status), None, &body.to_string());
            assert!(matches!(&error, Error::Refused(said) if said.contains(advice)), "{body}: {error:?}");
        }
    }
}

#[test]
fn waits_grow_are_jittered_and_honour_retry_after() {
    let waits = |error: Error| {
        let mut retries = Retries::new(4);
        std::iter::from_fn(move || retries.after(&error)).collect::<Vec<_>>()
    };
    let first = waits(Error::transient(""));
    let second = waits(Error::transient(""));
    assert!(first.len() == 4 && first.is_sorted() && first != second, "{first:?}");

    let now = "2026-01-01T00:00:00Z".parse().unwrap();
    for header in ["120", "Thu, 01 Jan 2026 00:02:00 GMT"] {
        let error = Error::Transient { message: String::new(), retry_after: error::retry_after(header, now) };
        assert_eq!(waits(error)[0], Duration::from_mins(2));
    }
}

#[test]
fn endless_encrypted_reasoning_is_cut() {
    let block = json!({"reasoning_details": [{"type": "reasoning.encrypted", "data": "x".repeat(1 << 20)}]});
    let is_cut =
        |blocks| feed(&stream(&vec![block.clone(); blocks], "stop"), usize::MAX).0.cut_if_runaway(None);
    assert_eq!([7, 8].map(is_cut), [false, true]);
}

#[test]
fn waits_grow_to_30_seconds_and_a_server_may_ask_for_5_minutes() {
    let mut retries = Retries::new(2000);
    let waits = std::iter::from_fn(|| retries.after(&Error::transient("")));
    // Jitter at most doubles a wait, and among this many samples some get almost none.
    let seconds: Vec<_> = waits.skip(6).map(|wait| wait.as_secs_f64().round() as u64).collect();
    assert_eq!((seconds.iter().min(), seconds.iter().max()), (Some(&30), Some(&60)));

    let asked = |seconds| {
        let retry_after = Some(Duration::from_secs(seconds));
        Retries::new(1).after(&Error::Transient { message: String::new(), retry_after })
    };
    assert_eq!([300, 301].map(asked), [Some(Duration::from_mins(5)), None]);
}

#[tokio::test(start_paused = true)]
async fn a_server_has_10_seconds_to_connect_5_to_name_its_models_and_45_to_answer_doctor() {
    let bridge_to = |server: &Silent| {
        let config = format!("[bifrost]\nbase_url = 'http://{}/v1'\nprimary_model = 'a'", server.address);
        Bifrost::load(timeouts::settings(&config).1.into(), Clock::System)
    };
    let unreachable = Silent::at_connecting();
    let silent = Silent::after_connecting();
    let (found, seconds) = timed(bridge_to(&unreachable).examine(None, |_| Vec::new())).await;
    assert_eq!((found.health, seconds), (Health::Absent, 5 + 10), "it is asked for its models first");
    let (found, seconds) = timed(bridge_to(&silent).health(None)).await;
    assert_eq!((found.health, seconds), (Health::Absent, 5));
    let (found, seconds) = timed(bridge_to(&silent).examine(None, |_| Vec::new())).await;
    assert_eq!((found.health, seconds), (Health::Silent, 45));
}

#[tokio::test(start_paused = true)]
async fn a_model_may_think_for_10_minutes_and_write_a_call_in_silence_but_not_stall_in_its_text() {
    let patience = async |reply: mock::Reply, tools: Vec<ToolSpec>| {
        // Real time runs until the reply has begun, since a paused clock would skip past the network.
        tokio::time::resume();
        let server = mock::Model::start().await;
        server.script([reply.hold()]);
        let (_home, settings) = timeouts::settings(&format!("[bifrost]\nbase_url = '{}'", server.url));
        let model = Bifrost::load(settings.into(), Clock::System).model(Some("a"), |_| {}).await.unwrap();
        let request = Request { tools, ..Request::default() };
        let (ending, seconds) =
            timed(model.ask(&request, &mut Reply::default(), |_| tokio::time::pause())).await;
        assert!(ending.is_err_and(|error| error.to_string().contains("sent nothing new")));
        seconds / 60
    };
    let tool = ToolSpec { name: "write".into(), description: String::new(), parameters: json!({}) };
    let stream = mock::Reply::stream;
    assert_eq!(patience(stream().delta(&json!({"reasoning": "hmm"})), Vec::new()).await, 10);
    assert_eq!(patience(stream().say("I will write it."), vec![tool]).await, 10);
    assert_eq!(patience(stream().say("One"), Vec::new()).await, 1);
}

#[test]
fn each_provider_is_known_by_its_host_and_not_by_a_lookalike() {
    let dialect = |url: &str| Preset::at(&url.to_owned().try_into().unwrap()).map(|preset| preset.dialect);
    assert_eq!(dialect("https://api.anthropic.com"), Some(Dialect::Messages));
    assert_eq!(dialect("https://API.OpenAI.com/v1/responses"), Some(Dialect::Responses));
    assert_eq!(dialect("https://api.openai.com.example.org/v1"), None);
}

#[tokio::test(start_paused = true)]
async fn the_local_model_has_10_minutes_to_load() {
    let (home, mut settings) = timeouts::settings("");
    // Another process writes the script: a fork of ours could hold it open for writing, which prevents exec.
    let script = r"printf '#!/bin/sh\nexec sleep 600' >server && chmod +x server";
    assert!(
        std::process::Command::new("sh").args(["-c", script]).current_dir(&home).status().unwrap().success()
    );
    settings.config.local.server = Some(home.path().join("server"));
    let local = LocalServer::new(Task::Chat);
    let (lease, seconds) = timed(local.lease(&settings, "a.gguf".as_ref(), |_| {})).await;
    assert!(lease.is_err_and(|error| error.to_string().contains("did not load")));
    assert_eq!(seconds, 600);
    local.stop().await;
}

#[path = "../testing/fuzz/streams.rs"]
mod fuzz;
