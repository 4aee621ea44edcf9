//! Fuzzes a model server's stream.

use super::*;
use crate::testing::fuzz;

#[test]
fn streams() {
    let reasoned = json!({"reasoning_details": [{"type": "reasoning.text", "index": 0, "text": "a"}]});
    let thought = [json!({"content": "<think>a</th"}), json!({"content": [{"text": "ink>b"}]})];
    let seeds = [
        transcript!("text.sse"),
        transcript!("tool-call.sse"),
        transcript!("ollama-text.sse"),
        &format!("event: error\ndata: {}\n", transcript!("overflow.json")),
        &stream(&[reasoned.clone(), reasoned], "stop"),
        &stream(&thought, "length"),
        transcript!("messages-tool-call.sse"),
        transcript!("responses-tool-call.sse"),
    ];
    fuzz::run_on_text(500, &seeds, |stream| {
        for dialect in [Dialect::Chat, Dialect::Messages, Dialect::Responses] {
            let (reply, deltas, ending) = feed_in(dialect, stream, usize::MAX);
            let split = feed_in(dialect, stream, 7);
            assert_eq!((&deltas, &ending), (&split.1, &split.2));
            let spoken =
                deltas.iter().filter_map(|it| if let Delta::Text(text) = it { Some(&**text) } else { None });
            assert_eq!(spoken.collect::<String>(), reply.text);
            assert!(!reply.text.contains('\0'));
            // Whatever came must also survive the way back.
            let message = Message::Assistant {
                reasoning: reply.kept_reasoning(),
                text: reply.text,
                calls: reply.calls,
            };
            encode(&Request { messages: vec![message], ..Request::default() }, dialect, &["signed_calls"]);
        }
    });
}

#[test]
fn refusals() {
    let seeds = [
        transcript!("overflow.json"),
        r#"[{"error": {"code": 429, "message": "Please try again in 1.5s.", "details": [{"retryDelay": "7s"}]}}]"#,
        r#"{"status_code": 400, "error": {"message": "prompt is too long: 9000 tokens > 8192 maximum"}}"#,
    ];
    fuzz::run_on_text(1000, &seeds, |body| {
        for status in [None, Some(400), Some(429)] {
            let error = classify(status, None, body);
            assert!(Retries::new(1).after(&error).is_none_or(|wait| wait <= Duration::from_mins(5)));
        }
    });
}
