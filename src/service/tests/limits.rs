//! Tests the limits in `docs/limits.md` that need both a whole service and access to its internals.

use std::fs::{self, File};
use std::time::SystemTime;

use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::soon;
use crate::action::schedule::Task;
use crate::action::{Call, UndoTarget};
use crate::base::nervous::{self, Event, TurnEvent};
use crate::base::protocol::{
    AgentSettings, Caller, ConversationId, ImportedMessage, Kind, Pass, Provenance, TurnOutcome,
};
use crate::mind::agent::{Label, PassInput};
use crate::mind::sensorium::PassRun;
use crate::service::AppMessage;
use crate::testing::model::Reply;
use crate::testing::simulation::{Simulation, march};

pub const NO_PASSES: &str = "n1_enabled = false\nreflection_enabled = false\narchivist_enabled = false";

async fn configure(sim: &Simulation, settings: AgentSettings) {
    sim.service().agents.configure(&sim.agent(), settings).await.unwrap();
}

#[tokio::test]
async fn a_turn_has_30_rounds_at_first_and_reflection_and_heartbeats_never_have_more_than_10() {
    let sim = Simulation::begin(NO_PASSES).await;
    sim.model.play(|request| {
        let search = json!({"command": "search", "content": request.messages().len().to_string()});
        if request.has_tools() { Reply::calls(&[("memory", search)]) } else { Reply::text("ok") }
    });
    sim.say("go").await;
    assert_eq!(sim.model.requests().len(), 30 + 1);
    assert!(!sim.model.last_request().has_tools());

    configure(&sim, AgentSettings { max_tool_rounds: Some(11), ..AgentSettings::default() }).await;
    for pass in [Pass::Reflection, Pass::Heartbeat] {
        sim.model.forget_requests();
        let input = PassInput {
            pass_run: PassRun::new(pass, "a pass".into(), "Look around.".into()),
            inputs: vec![Kind::context("exchange", String::from("Nothing new."))],
            provenance: Provenance::default(),
        };
        sim.agent().run_pass(input, &CancellationToken::new()).await.unwrap();
        assert_eq!(sim.model.requests().len(), 10, "{pass:?}");
    }
}

#[tokio::test]
async fn a_run_reads_a_third_of_the_window_and_at_most_48_kib() {
    let sim = Simulation::begin(NO_PASSES).await;
    // A token counts as 3.2 bytes.
    for (window, room) in [(15_000, 16_000), (46_080, 48 * 1024), (46_081, 48 * 1024)] {
        configure(&sim, AgentSettings { context_window: Some(window), ..AgentSettings::default() }).await;
        assert_eq!(sim.agent().room_for(Pass::Reflection).await, Ok(room));
    }
}

#[tokio::test]
async fn a_run_reads_2000_bytes_of_a_message() {
    let sim = Simulation::begin("").await;
    sim.model.play(super::play);
    for (hour, letter, length, is_whole) in [(1, "x", 2000, true), (2, "y", 2001, false)] {
        let message = letter.repeat(length);
        sim.say(&message).await;
        sim.run_until(march(1, hour, 0)).await;
        let read = sim.requests(Pass::Subconscious).pop().unwrap().text();
        assert!(read.contains(&message[..1000]), "{read}");
        assert_eq!(read.contains(&message), is_whole);
    }
}

#[tokio::test]
async fn the_subconsciouss_heartbeat_is_at_most_hourly_and_within_a_week() {
    let sim = Simulation::begin("").await;
    sim.model.play(super::play);
    let cases = [
        ("every 59 minutes", "at most once an hour"),
        ("every 60 minutes", "done"),
        ("in 169 hours", "within a week"),
        ("in 167 hours", "done"),
    ];
    let set = |(when, _)| ("schedule", json!({"command": "heartbeat", "when": when, "text": when}));
    sim.say("The kiln is hot").await;
    sim.model.script([Reply::calls(&cases.map(set))]);
    sim.run_until(march(1, 0, 30)).await;
    let request = sim.requests(Pass::Subconscious).remove(1);
    let outputs: Vec<_> = request.messages().iter().filter(|message| message["role"] == "tool").collect();
    assert_eq!(outputs.len(), cases.len());
    for (output, (when, expected)) in outputs.into_iter().zip(cases) {
        assert!(output["content"].as_str().unwrap().contains(expected), "{when}: {output}");
    }
}

#[tokio::test]
async fn a_client_gets_4096_unread_events_and_then_an_error_and_the_reply_is_recorded() {
    let sim = Simulation::begin(NO_PASSES).await;
    sim.model.script([(0..4096).fold(Reply::stream(), |reply, _| reply.say("x")).finish("stop")]);
    let agent = sim.agent();
    let session = sim.service().owner_session("test");
    let conversation = session.begin_conversation(&agent, None).await.unwrap();
    let mut events = sim.service().base.event_bus.listen();
    let words = AppMessage { text: "go".into(), ..AppMessage::default() };
    let mut following = session.start_turn(&agent, &conversation, words).await.unwrap();
    let has_ended = |event: &Event| matches!(event, Event::Turn { event: TurnEvent::Finished { .. }, .. });
    soon("the turn to end", nervous::next(&mut events, has_ended)).await;

    for _ in 0..4096 {
        assert!(!matches!(following.next().await.unwrap(), TurnEvent::Finished { .. }));
    }
    let Some(TurnEvent::Finished { outcome, detail }) = following.next().await else { panic!("more came") };
    assert!(outcome == TurnOutcome::Failed && detail.contains("too slowly"), "{detail}");
    let is_whole = |kind: &Kind| matches!(kind, Kind::Assistant { text, .. } if text.len() == 4096);
    assert!(agent.records.entries(&conversation).await.unwrap().iter().any(|entry| is_whole(&entry.kind)));
}

/// Whether a resent history is matched to the conversation that starts with it, when that conversation has
/// `entries` entries and is the oldest of `conversations`.
async fn is_matched(sim: &Simulation, entries: usize, conversations: usize) -> bool {
    let agent = sim.agent();
    let session = sim.service().owner_session(&format!("{entries}-{conversations}"));
    let message =
        |role: &str| ImportedMessage { role: role.into(), content: role.into(), name: None, time: None };
    let history = vec![message("user"), message("assistant")];
    // The end of the turn is an entry too.
    let id =
        agent.records.import([history.clone(), vec![message("tool"); entries - 3]].concat()).await.unwrap();
    assert_eq!(agent.records.entries(&id).await.unwrap().len(), entries);

    let dir = sim.service().base.folder.profile(&agent.id).join("conversations");
    let file = |id: &str| dir.join(format!("{id}.jsonl"));
    File::open(file(&id)).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    let mut ids = vec![id.clone()];
    for later in (1..conversations).map(|_| ConversationId::generate()) {
        fs::write(file(&later), "").unwrap();
        ids.push(later);
    }
    let label = |id| (id, Label { app: session.credential.id.clone(), ..Label::default() });
    agent.labels.change(|all| all.extend(ids.into_iter().map(label))).await;

    let resent = crate::service::Resent { history, text: "And now?".into(), ..Default::default() };
    let mut following = session.send_with_history(&agent, resent).await.unwrap();
    soon("the turn to end", async { while following.next().await.is_some() {} }).await;
    agent.records.entries(&id).await.unwrap().len() > entries
}

#[tokio::test]
async fn a_resent_history_is_looked_for_in_120_entries_of_64_conversations() {
    let sim = Simulation::begin(NO_PASSES).await;
    assert!(is_matched(&sim, 120, 64).await);
    assert!(!is_matched(&sim, 121, 64).await);
    assert!(!is_matched(&sim, 120, 65).await);
}

#[tokio::test]
async fn an_app_that_resends_its_history_keeps_at_most_256_labels_of_it() {
    let sim = Simulation::begin(NO_PASSES).await;
    let (agent, session) = (sim.agent(), sim.service().owner_session("test"));
    let label = |instructions| Label { app: session.credential.id.clone(), instructions, ..Label::default() };
    let named = ConversationId::generate();
    let resent = (0..256).map(|_| (ConversationId::generate(), label(Some(String::new()))));
    let labels: Vec<_> = resent.collect();
    agent.labels.change(|all| all.extend(labels)).await;
    let later = ConversationId::generate();
    agent.labels.change(|all| all.extend([(named.clone(), label(None)), (later.clone(), label(None))])).await;

    let resent = crate::service::Resent { text: "Hello there".into(), ..Default::default() };
    let mut following = session.send_with_history(&agent, resent).await.unwrap();
    soon("the turn to end", async { while following.next().await.is_some() {} }).await;
    let labels = agent.labels.read(Clone::clone).await;
    assert_eq!(labels.len(), 130);
    assert!(labels.contains_key(&named) && labels.contains_key(&later));
}

#[tokio::test]
async fn a_bare_undo_reaches_5_minutes_past_an_action_that_it_could_not_undo() {
    for (minutes, goes_ahead) in [(5, true), (6, false)] {
        let sim = Simulation::begin(NO_PASSES).await;
        sim.service().call(&Caller::Owner, &Call::atmosphere("ocean"), None).await;
        sim.jump_to(march(1, 0, minutes));
        sim.schedule("in 1 hour", "Bread", Task::Reminder { until_done: false }).await;
        let (jobs, _) = sim.service().schedules.list(&sim.agent().id).await;
        fs::write(&jobs[0].file, "Edited").unwrap();
        let undo = async || sim.service().undo(&Caller::Owner, UndoTarget::Action(String::new())).await;
        assert!(!undo().await.went_ahead());
        assert_eq!(undo().await.went_ahead(), goes_ahead);
    }
}

#[tokio::test]
async fn no_built_in_surface_has_the_name_of_a_tool() {
    let sim = Simulation::begin(NO_PASSES).await;
    let manifests = sim.service().surfaces.list(None).await.manifests;
    assert!(!manifests.is_empty());
    for manifest in manifests {
        assert!(!crate::mind::sensorium::tool_names().contains(&&*manifest.surface), "{}", manifest.surface);
    }
}
