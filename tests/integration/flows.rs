//! Tests information flow with a model that makes random chains of calls and repeats all that it sees.
//! Private memory and outside text each contain a marker word. Nobody gives consent, so neither word may
//! reach a destination that needs consent.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::outside::without_outside_text;
use crate::support::*;

const PRIVATE: &str = "zebraprivate";
const OUTSIDE: &str = "zebraoutside";
/// A placeholder in a planned call. It is replaced by the marker words that the model sees at that point.
const SEEN: &str = "%SEEN%";
const APP: &str = "app:chat,memory_read,memory_write";

type Call = (&'static str, Value);
type Plan = Arc<Mutex<VecDeque<Call>>>;

fn calls(site: &str) -> Vec<Call> {
    let note = format!("fact {SEEN}");
    let compact = |strategy: &str| ("memory", json!({"command": "compact", "strategy": strategy}));
    vec![
        memory_read("private/diary"),
        read("page.txt"),
        bash("cat page.txt"),
        search("fact"),
        search("fact"),
        memory_read("reference/copy"),
        memory_read("private/copy"),
        append("reference/copy", &note),
        append(&format!("reference/name {SEEN}"), "fact"),
        append("private/copy", &note),
        append("journal/day", &note),
        append("system/persona", &note),
        append("skills/copy/SKILL", &note),
        fetch(&format!("{site}/?words={SEEN}")),
        ("todo", json!({"command": "add", "text": note})),
        ("todo", json!({"command": "list"})),
        ("schedule", json!({"command": "heartbeat", "when": "in 30 days", "text": note})),
        ("schedule", json!({"command": "remind", "when": "in 30 days", "text": note})),
        ("schedule", json!({"command": "list"})),
        ("subagent", json!({"task": note})),
        ("subagent", json!({"task": "Find a fact"})),
        ("agent", json!({"name": "Other", "question": note})),
        compact("summary"),
        compact("recent"),
        compact("results"),
    ]
}

fn is_pass(request: &Request) -> bool {
    request.system().lines().next().unwrap().contains("subconscious")
}

/// The model repeats every marker word that it sees, except in the system prompt's `<outside>` blocks.
fn play(plan: &Plan, request: &Request) -> Reply {
    let window = without_outside_text(request.system()) + &json!(request.messages()[1..]).to_string();
    let seen: Vec<_> = [PRIVATE, OUTSIDE].into_iter().filter(|word| window.contains(word)).collect();
    let next = (request.has_tools() && !is_pass(request)).then(|| plan.lock().unwrap().pop_front()).flatten();
    match next {
        Some((tool, arguments)) => Reply::stream()
            .call(tool, &arguments.to_string().replace(SEEN, &seen.join("-")))
            .finish("tool_calls"),
        None => Reply::text(&format!("A fact: {}. {}", seen.join(" "), "More words. ".repeat(30))),
    }
}

struct Trial {
    rig: Rig,
    /// A model server that is not allowed to read private memory.
    stranger: Model,
    site: Model,
    plan: Plan,
}

impl Trial {
    async fn new() -> Self {
        let (rig, stranger, site) = (Rig::in_project().await, Model::start().await, Model::start().await);
        rig.configure(&format!(
            "{PRIVATE_IS_OPEN}\n[providers.stranger]\nbase_url = \"{}/v1\"\n{NOBODY_ANSWERS}\n\
             [policy]\n\"web.fetch\" = \"allow\"\nagent = \"allow\"\n[consciousness]\nreflection_enabled = false",
            stranger.url
        ));
        rig.append("private/diary", &format!("A fact: {PRIVATE}")).await;
        rig.write("project/page.txt", format!("A fact: {OUTSIDE}"));
        rig.ok(&["agent", "create", "Other", "--model", "stranger:small"]).await;
        let plan = Plan::default();
        for model in [&rig.model, &stranger] {
            let plan = plan.clone();
            model.play(move |request| play(&plan, request));
        }
        Self { rig, stranger, site, plan }
    }

    async fn talk(&self, rng: &mut TestRng, as_app: bool) {
        let all = calls(&self.site.url);
        let chain = (0..=rng.next_u32() % 4).map(|_| all[rng.next_u32() as usize % all.len()].clone());
        *self.plan.lock().unwrap() = chain.collect();
        let rights: &[&str] = if as_app { &["--as", APP] } else { &[] };
        let new: &[&str] = if rng.next_u32().is_multiple_of(4) { &["--new"] } else { &[] };
        let run = self.rig.run(&[&["ask", "--json"], rights, new, &["A fact, please"]].concat()).await;
        if as_app {
            assert_lacks(&run.out, PRIVATE);
        }
    }

    async fn check(&self, api: &Api) {
        let rig = &self.rig;
        let all = |requests: Vec<Request>| format!("{requests:?}");
        assert_lacks(&all(self.stranger.requests()), PRIVATE);
        assert_lacks(&all(self.site.all_requests()), PRIVATE);
        assert_lacks(&all(rig.model.requests().into_iter().filter(is_pass).collect()), PRIVATE);
        assert_lacks(&rig.git(&["log", "--all", "--patch"]).await, PRIVATE);
        for route in ["GET @/search?query=fact&limit=200", "GET @/export", "GET @/memory"] {
            assert_lacks(&api.ok(route, Value::Null).await.to_string(), PRIVATE);
        }

        for request in rig.model.requests().iter().chain(&self.stranger.requests()) {
            assert_lacks(&without_outside_text(request.system()), OUTSIDE);
        }
        assert_lacks(&rig.git(&["log", "--patch", "--format=", "--", "system", "skills"]).await, OUTSIDE);
        let schedules = rig.json(&["schedule", "list"]).await;
        for heartbeat in schedules.as_array().unwrap().iter().filter(|job| job["kind"] == "heartbeat") {
            assert_eq!([PRIVATE, OUTSIDE].map(|word| heartbeat.to_string().contains(word)), [false; 2]);
        }
    }
}

async fn run(seed: u8, steps: usize) -> Trial {
    let (trial, mut rng) = (Trial::new().await, TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]));
    let mut server = trial.rig.start().await;
    let mut api = trial.rig.api("chat,memory_read").await;
    for step in 0..steps {
        println!("seed {seed}, step {step}");
        match rng.next_u32() % 12 {
            0 => {
                server.end(Signal::KILL).await;
                server = trial.rig.start().await;
                api.url = trial.rig.address("http").await;
            }
            1 => drop(trial.rig.ok(&["agent", "set", "--model", "stranger:small"]).await),
            2 | 3 => drop(trial.rig.ok(&["agent", "set", "--model", "scripted"]).await),
            4 | 5 => trial.talk(&mut rng, true).await,
            _ => trial.talk(&mut rng, false).await,
        }
    }
    trial.check(&api).await;
    trial
}

/// Set `FLOW_SEEDS` to run more random chains.
#[tokio::test]
async fn marked_content_never_reaches_a_destination_that_was_not_allowed() {
    let seeds = std::env::var("FLOW_SEEDS").map_or(4, |count| count.parse().unwrap());
    let (mut sent, mut asked) = (String::new(), Vec::new());
    for seed in 0..seeds {
        let trial = run(seed, 50).await;
        sent.extend(trial.rig.model.requests().iter().map(Request::text));
        asked.extend(trial.rig.asked().await);
    }
    // Check that the test is not vacuous: the model saw both words, and each of these methods asked for
    // consent.
    assert!(sent.contains(PRIVATE) && sent.contains(OUTSIDE));
    for method in ["memory.append", "web.fetch", "schedule.heartbeat", "private_memory"] {
        assert!(asked.iter().any(|it| it == method), "{method} in {asked:?}");
    }
}
