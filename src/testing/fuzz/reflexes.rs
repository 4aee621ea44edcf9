//! Fuzzes the messages that reflexes match, and the phrases of a manifest.

use serde_json::json;

use super::*;
use crate::testing::fuzz;

/// The first line is a phrase, and the rest is a message.
const SEEDS: [&str; 5] = [
    "[dim] [the] (lamp|desk light) [to] $level percent\nCould you dim the lamp to 30%, please?",
    "lamp $level\nLamp twenty five",
    "lamp $level\nset a 5-minute timer",
    "lamp $level\nstart a timer for one and a half hours!",
    "(dark|light) mode $level\nswitch to dark mode",
];

#[test]
fn a_matched_call_has_valid_arguments() {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let environment: Environment = [("HOME", "/nowhere")].into_iter().collect();
    fuzz::run_on_text(2000, &SEEDS, |input| {
        let (phrase, message) = input.split_once('\n').unwrap_or_default();
        let level = json!({"name": "level", "type": "integer", "min": 0, "max": 100});
        let dim = json!({"effect": "reversible", "parameters": [level], "phrases": [phrase]});
        let manifests = Manifest::parse(&json!({"surface": "lamp", "methods": {"dim": dim}}).to_string());
        let Some(said) = Said::new(message) else { return };
        match runtime.block_on(find(&said, &Vec::from_iter(manifests.ok()), &environment)) {
            Some(Reflex::Call(call)) if call.method == "lamp.dim" => {
                assert!(call.arguments["level"].as_u64().is_some_and(|level| level <= 100));
            }
            Some(Reflex::Timer(length)) => assert!(is_span(&length)),
            _ => {}
        }
    });
}
