//! Tests the limits in `docs/limits.md`, each at its value and one above it, with a file for each section of
//! the page. Limits that are not tested here are tested with their feature or beside their code.

mod background;
mod http;
mod input;
mod memory;
mod nesting;
mod surfaces;
mod tools;
mod turn;

use serde_json::{Value, json};

use crate::support::*;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
const DONE: &str = "code: 0";
const CLIPPED: &str = "bytes left out";

const LAMP: &str = r#"surface = "lamp"
[[state]]
run = ["echo", "{}"]
[methods.say]
effect = "reversible"
parameters = [{ name = "text", type = "string" }]
run = ["true"]
stdin = "$text"
"#;

/// Asserts that the output of `attempt(limit)` contains `within` but not `beyond`, and that the output of
/// `attempt(limit + 1)` contains `beyond`.
async fn holds(limit: usize, within: &str, beyond: &str, attempt: impl AsyncFn(usize) -> String) {
    let at_the_limit = attempt(limit).await;
    assert!(at_the_limit.contains(within) && !at_the_limit.contains(beyond), "{limit}: {at_the_limit:.2000}");
    let past_it = attempt(limit + 1).await;
    assert!(past_it.contains(beyond), "past {limit}, there is no {beyond:?} in {past_it:.2000}");
}

fn x(length: usize) -> String {
    "x".repeat(length)
}

fn padded(text: &str, length: usize) -> String {
    text.to_owned() + &" ".repeat(length - text.len())
}

async fn run(rig: &Rig, arguments: &[&str]) -> String {
    format!("{:?}", rig.run(arguments).await)
}

async fn call(rig: &Rig, tool: &str, arguments: Value) -> String {
    format!("{:?}", rig.call(tool, arguments).await)
}

/// The path of tomorrow's event log, which the service does not write to.
fn newest_event_log() -> String {
    format!(".souveraine/events/events-{}.jsonl", jiff::ZonedDateTime::now().date().tomorrow().unwrap())
}
