//! Tests that simulate weeks of the running service in seconds.

mod departures;
mod devices;
mod heartbeats;
mod limits;
mod notices;
mod on_time;
mod passes;
mod push;
mod schedules;

use crate::base::protocol::Purpose;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::action::Call;
use crate::action::schedule::Task;
use crate::base::protocol::{Access, Caller, CallerRole, Pass};
use crate::device::plexus::{Evidence, key};
use crate::mind::agent::Label;
use crate::testing::model::{Reply, Request};
use crate::testing::simulation::{Simulation, march, pass_of, years_ahead};
use crate::testing::soon;

const OWNERS: Task = Task::Heartbeat { by_subconscious: false };

fn is_first_step(request: &Request) -> bool {
    request.roles().last() == Some(&"user")
}

/// Plays the model. As the subconscious, it turns each "promise N" into a thought and a journal entry, and
/// the thought is urgent if N is even.
fn play(request: &Request) -> Reply {
    let exchange = request.last().rsplit("source=\"exchange\"").next().unwrap();
    let days = exchange.split("promise ").skip(1).map(|rest| rest[..2].parse::<u8>().unwrap());
    let calls = days.flat_map(|day| {
        let urgency = if day % 2 == 0 { "high" } else { "low" };
        [
            ("inbox", json!({"content": format!("thought {day:02}"), "urgency": urgency})),
            ("memory", json!({"command": "append", "path": "journal", "content": format!("entry {day:02}")})),
        ]
    });
    match pass_of(request) {
        Some(Pass::Subconscious) if is_first_step(request) && exchange.contains("promise") => {
            Reply::calls(&calls.collect::<Vec<_>>())
        }
        Some(Pass::Archivist) => {
            Reply::text(&format!("In short: {}", request.last().lines().nth_back(1).unwrap()))
        }
        Some(_) => Reply::text(""),
        None => Reply::text("ok"),
    }
}

#[tokio::test]
async fn a_month_gives_each_job_and_pass_its_runs_and_each_thought_one_delivery() {
    let mut sim = Simulation::begin("").await;
    let is_dead = Arc::new(AtomicBool::new(false));
    let dead = is_dead.clone();
    let mut told = Vec::new();
    sim.model.play(
        move |request| if dead.load(Ordering::Relaxed) { Reply::http(502, "", "") } else { play(request) },
    );
    sim.schedule("30 2 * * *", "Night", Task::Reminder { until_done: false }).await;
    sim.schedule("every 12 hours", "Water", Task::Reminder { until_done: false }).await;
    sim.schedule("every day at 8:00", "Look around", OWNERS).await;

    for day in (1..=31).filter(|day| *day != 14) {
        sim.run_until(march(day, 8, 30)).await;
        is_dead.store(false, Ordering::Relaxed);
        sim.run_until(march(day, 10, 0)).await;
        sim.say(&format!("promise {day:02}")).await;
        told.push(format!("thought {day:02}"));
        match day {
            20 => is_dead.store(true, Ordering::Relaxed),
            5 | 10 => sim.restart().await,
            // Restart in the middle of a pass that has already created its thought.
            24 | 25 => {
                let next = sim.model.requests().len();
                let exchange = json!({"content": format!("thought {day}"), "urgency": "high"});
                sim.model.script([Reply::calls(&[("inbox", exchange)]), Reply::stream().hold()]);
                sim.jump_to(march(day, 10, 1));
                sim.model.request(next + 1).await;
                sim.restart().await;
            }
            _ => {}
        }
        for hour in [12, 14] {
            sim.run_until(march(day, hour, 0)).await;
            sim.say("small talk").await;
        }
        sim.run_until(march(day, 15, 0)).await;
        if day == 13 {
            sim.jump_to(march(15, 9, 0));
        }
    }

    let notices = sim.recorded("notice", "text").await;
    let count = |end: &str| notices.iter().filter(|text| text.as_str().unwrap().ends_with(end)).count();
    // The suspend merges two "Night" runs into one late run, and three "Water" runs into one.
    assert_eq!((count("Night"), count("due Sun 2093-03-15 02:30: Night"), count("Water")), (30, 1, 61 - 2));
    assert_eq!(sim.recorded("thought", "text").await, told);
    let audit = sim.read("subconscious/audit.md").await;
    let runs = |name: &str| audit.lines().filter(|line| line.contains(&format!("] {name}"))).count();
    // Of 90 turns, two failed while the gateway was down. Those are read in one batch with the turn before.
    assert_eq!((runs("souveraine-subconscious"), audit.matches("read 4 messages").count()), (88, 1));
    assert_eq!((runs("heartbeat"), runs("reflection"), runs("archivist")), (30, 178 / 26, 1));
    let outbox = std::fs::read_to_string(sim.service().base.folder.state("outbox.json")).unwrap();
    assert_eq!(outbox.matches("thought ").count(), 14 + 1, "the even days, and the 25th");
}

#[tokio::test]
async fn the_subconsciouss_heartbeat_backs_off_while_the_person_is_away_and_then_ends() {
    let sim = Simulation::begin("").await;
    sim.model.play(play);
    let set = |when, text| ("schedule", json!({"command": "heartbeat", "when": when, "text": text}));
    sim.say("I am off for a week").await;
    sim.model.script([Reply::calls(&[
        set("every 10 minutes", "too often"),
        set("in 9 days", "too late"),
        set("every hour", "See whether the backup ran"),
    ])]);
    sim.run_until(march(2, 0, 0)).await;
    let refusals = sim.requests(Pass::Subconscious)[1].text();
    assert!(refusals.contains("at most once an hour") && refusals.contains("within a week"), "{refusals}");

    let hours: Vec<_> = sim
        .requests(Pass::Heartbeat)
        .iter()
        .map(|it| it.last().split("2093-03-01 ").nth(1).unwrap()[..2].to_owned())
        .collect();
    assert_eq!(hours, ["01", "02", "04", "08"]);
    assert_eq!(sim.status(Pass::Heartbeat).await.waiting.unwrap(), "it rests while you are away");
    let calls = sim.model.requests().len();
    sim.run_until(march(9, 0, 0)).await;
    assert_eq!(sim.model.requests().len(), calls);
    assert!(sim.service().schedules.list(&sim.agent().id).await.0.is_empty());
    assert!(sim.recorded("thought", "text").await.is_empty(), "silence is no message");
}

#[tokio::test]
async fn the_owners_heartbeat_slows_to_daily_rests_after_a_week_and_returns_with_them() {
    let sim = Simulation::begin("").await;
    sim.schedule("every 30 minutes", "Anything new?", OWNERS).await;
    sim.run_until(march(9, 0, 0)).await;
    assert_eq!(sim.requests(Pass::Heartbeat).len(), 2 + 4 + 5);
    sim.run_until(march(12, 0, 0)).await;
    sim.service().body.set_evidence("test", vec![Evidence::new(key::PRESENCE, "present", 1.0)]);
    sim.run_until(march(12, 2, 0)).await;
    assert_eq!(sim.requests(Pass::Heartbeat).len(), 11 + 4);
}

#[tokio::test]
async fn the_owners_message_ends_the_back_off_and_an_apps_does_not() {
    let sim = Simulation::begin("").await;
    sim.schedule("every 30 minutes", "Anything new?", OWNERS).await;
    for hour in 1..=5 {
        sim.run_until(march(1, hour, 0)).await;
        sim.say_as(CallerRole::App(vec![Access::Chat]), "The door is shut").await;
    }
    assert_eq!(sim.requests(Pass::Heartbeat).len(), 3, "at 00:30, 01:00 and 03:00");
    assert_eq!(sim.status(Pass::Heartbeat).await.waiting.unwrap(), "it rests while you are away");
    sim.say("I am back").await;
    assert_eq!(sim.status(Pass::Heartbeat).await.waiting, None);
    sim.run_until(march(1, 6, 0)).await;
    assert_eq!(sim.requests(Pass::Heartbeat).len(), 3 + 2);
}

#[tokio::test]
async fn the_cap_outlives_a_restart_and_ends_at_midnight() {
    let mut sim = Simulation::begin("daily_tokens = 100").await;
    for hour in [1, 2, 3] {
        sim.say("The kiln is hot").await;
        sim.run_until(march(1, hour, 0)).await;
        sim.restart().await;
    }
    sim.run_until(march(1, 23, 59)).await;
    let status = sim.status(Pass::Subconscious).await;
    assert_eq!((status.backlog, status.waiting.unwrap().as_str()), (4, "today's tokens are used up"));
    assert_eq!(sim.requests(Pass::Subconscious).len(), 1);
    sim.run_until(march(2, 0, 0)).await;
    assert_eq!(
        (sim.requests(Pass::Subconscious).len(), sim.status(Pass::Subconscious).await.backlog),
        (2, 0)
    );
}

#[tokio::test]
async fn a_heartbeat_waits_for_its_model_but_is_not_repeated_once_it_has_acted() {
    let sim = Simulation::begin("").await;
    sim.schedule("in 1 hour", "Say hello", OWNERS).await;
    let down = Reply::http(503, "", "");
    let greeting = json!({"content": "Hello", "urgency": "high"});
    sim.model.script([down.clone(), Reply::calls(&[("inbox", greeting)]), down]);
    sim.run_until(march(2, 0, 0)).await;
    assert_eq!(sim.model.requests().len(), 3);
    assert!(sim.model.last_request().text().contains("It is late: it was due Sun 2093-03-01 01:00"));
    assert!(sim.recorded("thought", "source").await[0].as_str().unwrap().starts_with("heartbeat say-hello"));
}

#[tokio::test]
async fn a_heartbeat_that_is_always_rejected_blocks_no_other_and_is_given_up_aloud() {
    let sim = Simulation::begin("").await;
    sim.model.play(|request| {
        if request.last().contains("Forbidden") { Reply::http(400, "", "filtered") } else { Reply::text("") }
    });
    sim.schedule("in 1 hour", "Forbidden", OWNERS).await;
    sim.schedule("in 2 hours", "Harmless", OWNERS).await;
    sim.run_until(march(1, 3, 0)).await;
    let (left, _) = sim.service().schedules.list(&sim.agent().id).await;
    assert_eq!(left.iter().map(|job| &job.text).collect::<Vec<_>>(), ["Forbidden"]);
    sim.run_until(march(2, 0, 0)).await;
    assert!(sim.service().schedules.list(&sim.agent().id).await.0.is_empty());
    assert!(
        std::fs::read_to_string(sim.service().base.folder.state("outbox.json"))
            .unwrap()
            .contains("was given up")
    );
}

#[tokio::test]
async fn a_heartbeat_that_a_restart_cut_short_does_not_speak_twice() {
    let mut sim = Simulation::begin("").await;
    sim.schedule("in 1 hour", "Pills", OWNERS).await;
    sim.model.script([
        Reply::calls(&[("inbox", json!({"content": "Pills", "urgency": "high"}))]),
        Reply::stream().hold(),
    ]);
    sim.jump_to(march(1, 1, 0));
    sim.model.request(1).await;
    sim.restart().await;
    sim.run_until(march(1, 3, 0)).await;
    assert_eq!((sim.model.requests().len(), sim.recorded("thought", "text").await.len()), (2, 1));
}

#[tokio::test]
async fn replies_that_break_off_count_against_the_cap_and_are_not_tried_for_ever() {
    let sim = Simulation::begin("").await;
    sim.say("The kiln is hot").await;
    sim.model.play(|_| Reply::stream().call("memory", r#"{"command": "#));
    sim.run_until(march(1, 12, 0)).await;
    assert_eq!(sim.requests(Pass::Subconscious).len(), 3);
    assert!(sim.service().status("").await.unwrap().tokens[&Purpose::Pass(Pass::Subconscious)] > 0);
}

#[tokio::test]
async fn a_clock_that_was_far_ahead_silences_no_job_once_it_is_put_right() {
    let sim = Simulation::begin("").await;
    sim.schedule("every 2 hours", "Water", Task::Reminder { until_done: false }).await;
    sim.jump_to(march(30, 0, 0));
    sim.run_until(march(30, 0, 0)).await;
    sim.jump_to(march(1, 1, 0));
    sim.until_no_job_is_after(march(2, 0, 0)).await;
    sim.run_until(march(1, 4, 0)).await;
    assert_eq!(
        sim.recorded("notice", "text").await.iter().filter(|text| **text == "Reminder: Water").count(),
        1 + 2
    );
}

#[tokio::test]
async fn a_heartbeat_that_spoke_and_backed_off_years_ahead_speaks_again_once_the_clock_is_right() {
    let sim = Simulation::begin("").await;
    sim.model.play(|request| {
        let pills = ("inbox", json!({"content": "Pills", "urgency": "high"}));
        if is_first_step(request) { Reply::calls(&[pills]) } else { Reply::text("") }
    });
    sim.schedule("every hour", "Pills", OWNERS).await;
    sim.jump_to(years_ahead(0));
    sim.run_until(years_ahead(150)).await;
    assert_eq!(sim.recorded("thought", "text").await.len(), 2);

    sim.jump_to(march(1, 1, 30));
    sim.until_no_job_is_after(march(2, 0, 0)).await;
    sim.run_until(march(1, 3, 0)).await;
    assert_eq!(sim.recorded("thought", "text").await.len(), 2 + 2);
}

#[tokio::test]
async fn neither_a_failure_nor_the_cap_of_a_day_years_ahead_holds_a_pass_once_the_clock_is_right() {
    let sim = Simulation::begin("daily_tokens = 100").await;
    sim.jump_to(years_ahead(0));
    sim.say("The kiln is hot").await;
    sim.model.script([Reply::http(503, "", "")]);
    sim.run_until(years_ahead(1)).await;
    assert!(sim.status(Pass::Subconscious).await.waiting.unwrap().starts_with("it failed"));

    // Each of these runs uses up the tokens of its day.
    for (runs, time) in [(2, march(1, 1, 0)), (3, years_ahead(60)), (4, march(2, 3, 0))] {
        sim.jump_to(time.clone());
        sim.say("The kiln is hot").await;
        sim.run_until(&time + jiff::SignedDuration::from_mins(1)).await;
        assert_eq!(sim.requests(Pass::Subconscious).len(), runs);
    }
}

#[tokio::test]
async fn an_app_starts_over_even_if_its_conversation_has_an_id_from_years_ahead() {
    let sim = Simulation::begin("").await;
    let agent = sim.agent();
    let session = sim.service().owner_session("test");
    let label = Label { app: session.credential.id.clone(), is_usual: true, ..Label::default() };
    agent.labels.change(|all| all.insert("conv-ffff".into(), label)).await;
    let new = session.default_conversation(&agent, true).await.unwrap();
    assert_eq!(session.default_conversation(&agent, false).await.unwrap(), new);
}

#[tokio::test]
async fn no_pass_is_due_for_an_agent_that_is_retired() {
    let sim = Simulation::begin("").await;
    sim.say("The kiln is hot").await;
    sim.agent().turns.retire().await;
    sim.run_until(march(1, 1, 0)).await;
    assert_eq!(sim.status(Pass::Subconscious).await.backlog, 2);
}

#[tokio::test]
async fn the_archivist_reads_each_entry_once_and_folds_without_deleting() {
    let sim = Simulation::begin("n1_enabled = false\nreflection_enabled = false").await;
    sim.model.play(play);
    for number in 1..=12 {
        let old = format!("---\ntags: [synthesis]\n---\nOld synthesis {number}");
        sim.write(&format!("archive/2092-{number:02}-01.md"), &old).await;
    }
    for (day, entry) in [(2, "The kiln cracked."), (3, "The kiln is mended."), (4, "")] {
        sim.write("journal/march.md", entry).await;
        for _ in 0..50 {
            sim.say("The kiln is hot").await;
        }
        sim.run_until(march(day, 0, 0)).await;
    }
    let asked: Vec<_> =
        sim.requests(Pass::Archivist).iter().map(|request| request.last().to_owned()).collect();
    assert_eq!(asked.len(), 3, "with nothing new, no model is called");
    assert!(asked[0].contains("cracked") && asked[2].contains("mended") && !asked[2].contains("cracked"));
    assert!(asked[1].contains("synthesis 6") && !asked[1].contains("synthesis 7"));
    assert!(sim.read("archive/2093-03-01-01.md").await.contains("In short: The kiln cracked."));
    assert!(sim.read("archive/folded/2092-06-01.md").await.contains("Old synthesis 6"));
    assert!(sim.read("journal/march.md").await.ends_with("The kiln cracked.\nThe kiln is mended.\n"));
}

#[tokio::test]
async fn calls_with_an_until_are_put_back_across_a_restart_and_in_any_order() {
    let mut sim = Simulation::begin("").await;
    let atmosphere = |sim: &Simulation| sim.service().atmosphere.current().theme.name;
    let first = atmosphere(&sim);
    for (name, until) in [("#112233", "until 11:00"), ("#445566", "noon")] {
        let outcome = sim.service().call(&Caller::Owner, &Call::atmosphere(name), Some(until)).await;
        assert!(outcome.reason.unwrap().starts_with("it will be put back: Sun 2093-03-01 1"));
    }
    let mut events = sim.service().base.event_bus.listen();
    sim.jump_to(march(1, 11, 30));
    soon(
        "the first try",
        crate::base::nervous::next(&mut events, |it| matches!(it, crate::base::nervous::Event::Trail { .. })),
    )
    .await;
    assert_eq!(atmosphere(&sim), "#445566");
    sim.stop().await;
    sim.jump_to(march(1, 15, 0));
    sim.restart().await;
    sim.run_until(march(1, 15, 0)).await;
    assert_eq!(atmosphere(&sim), first);
}
