//! Tests that simulate weeks of the running service in seconds.

mod fuzz;
mod life;
mod limits;
#[expect(dead_code, reason = "the integration tests use the rest of it")]
#[path = "../../../tests/integration/support/model.rs"]
mod model;
mod notices;
mod passes;
mod schedules;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use life::{Life, march, pass_of, years_ahead};
use model::{Reply, Request};
use serde_json::json;

use crate::action::Call;
use crate::action::schedule::Task;
use crate::base::protocol::{Access, Caller, CallerRole, Pass};
use crate::device::plexus::{Evidence, key};
use crate::mind::agent::Label;

const OWNERS: Task = Task::Heartbeat { by_subconscious: false };

/// Turns a hang into a failure.
async fn soon<T>(what: &str, future: impl Future<Output = T>) -> T {
    let limit = std::time::Duration::from_mins(1);
    tokio::time::timeout(limit, future).await.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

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
    let mut life = Life::begin("").await;
    let is_dead = Arc::new(AtomicBool::new(false));
    let dead = is_dead.clone();
    let mut told = Vec::new();
    life.model.play(
        move |request| if dead.load(Ordering::Relaxed) { Reply::http(502, "", "") } else { play(request) },
    );
    life.schedule("30 2 * * *", "Night", Task::Reminder { until_done: false }).await;
    life.schedule("every 12 hours", "Water", Task::Reminder { until_done: false }).await;
    life.schedule("every day at 8:00", "Look around", OWNERS).await;

    for day in (1..=31).filter(|day| *day != 14) {
        life.live_until(march(day, 8, 30)).await;
        is_dead.store(false, Ordering::Relaxed);
        life.live_until(march(day, 10, 0)).await;
        life.say(&format!("promise {day:02}")).await;
        told.push(format!("thought {day:02}"));
        match day {
            20 => is_dead.store(true, Ordering::Relaxed),
            5 | 10 => life.restart().await,
            // Restart in the middle of a pass that has already created its thought.
            24 | 25 => {
                let next = life.model.requests().len();
                let exchange = json!({"content": format!("thought {day}"), "urgency": "high"});
                life.model.script([Reply::calls(&[("inbox", exchange)]), Reply::stream().hold()]);
                life.jump_to(march(day, 10, 1));
                life.model.request(next + 1).await;
                life.restart().await;
            }
            _ => {}
        }
        for hour in [12, 14] {
            life.live_until(march(day, hour, 0)).await;
            life.say("small talk").await;
        }
        life.live_until(march(day, 15, 0)).await;
        if day == 13 {
            life.jump_to(march(15, 9, 0));
        }
    }

    let notices = life.recorded("notice", "text").await;
    let count = |end: &str| notices.iter().filter(|text| text.as_str().unwrap().ends_with(end)).count();
    // The suspend merges two "Night" runs into one late run, and three "Water" runs into one.
    assert_eq!((count("Night"), count("due Sun 2093-03-15 02:30: Night"), count("Water")), (30, 1, 61 - 2));
    assert_eq!(life.recorded("thought", "text").await, told);
    let audit = life.read("subconscious/audit.md").await;
    let runs = |name: &str| audit.lines().filter(|line| line.contains(&format!("] {name}"))).count();
    // Of 90 turns, two failed while the gateway was down. Those are read in one batch with the turn before.
    assert_eq!((runs("souveraine-subconscious"), audit.matches("read 4 messages").count()), (88, 1));
    assert_eq!((runs("heartbeat"), runs("reflection"), runs("archivist")), (30, 178 / 26, 1));
    let outbox = std::fs::read_to_string(life.service().base.folder.state("outbox.json")).unwrap();
    assert_eq!(outbox.matches("thought ").count(), 14 + 1, "the even days, and the 25th");
}

#[tokio::test]
async fn the_subconsciouss_heartbeat_backs_off_while_the_person_is_away_and_then_ends() {
    let life = Life::begin("").await;
    life.model.play(play);
    let set = |when, text| ("schedule", json!({"command": "heartbeat", "when": when, "text": text}));
    life.say("I am off for a week").await;
    life.model.script([Reply::calls(&[
        set("every 10 minutes", "too often"),
        set("in 9 days", "too late"),
        set("every hour", "See whether the backup ran"),
    ])]);
    life.live_until(march(2, 0, 0)).await;
    let refusals = life.requests(Pass::Subconscious)[1].text();
    assert!(refusals.contains("at most once an hour") && refusals.contains("within a week"), "{refusals}");

    let hours: Vec<_> = life
        .requests(Pass::Heartbeat)
        .iter()
        .map(|it| it.last().split("2093-03-01 ").nth(1).unwrap()[..2].to_owned())
        .collect();
    assert_eq!(hours, ["01", "02", "04", "08"]);
    assert_eq!(life.status(Pass::Heartbeat).await.waiting.unwrap(), "it rests while you are away");
    let calls = life.model.requests().len();
    life.live_until(march(9, 0, 0)).await;
    assert_eq!(life.model.requests().len(), calls);
    assert!(life.service().schedules.list(&life.agent().id).await.0.is_empty());
    assert!(life.recorded("thought", "text").await.is_empty(), "silence is no message");
}

#[tokio::test]
async fn the_owners_heartbeat_slows_to_daily_rests_after_a_week_and_returns_with_them() {
    let life = Life::begin("").await;
    life.schedule("every 30 minutes", "Anything new?", OWNERS).await;
    life.live_until(march(9, 0, 0)).await;
    assert_eq!(life.requests(Pass::Heartbeat).len(), 2 + 4 + 5);
    life.live_until(march(12, 0, 0)).await;
    life.service().body.hear("test", vec![Evidence::new(key::PRESENCE, "present", 1.0)]);
    life.live_until(march(12, 2, 0)).await;
    assert_eq!(life.requests(Pass::Heartbeat).len(), 11 + 4);
}

#[tokio::test]
async fn the_owners_message_ends_the_back_off_and_an_apps_does_not() {
    let life = Life::begin("").await;
    life.schedule("every 30 minutes", "Anything new?", OWNERS).await;
    for hour in 1..=5 {
        life.live_until(march(1, hour, 0)).await;
        life.say_as(CallerRole::App(vec![Access::Chat]), "The door is shut").await;
    }
    assert_eq!(life.requests(Pass::Heartbeat).len(), 3, "at 00:30, 01:00 and 03:00");
    life.say("I am back").await;
    life.live_until(march(1, 6, 0)).await;
    assert_eq!(life.requests(Pass::Heartbeat).len(), 3 + 2);
}

#[tokio::test]
async fn the_cap_outlives_a_restart_and_ends_at_midnight() {
    let mut life = Life::begin("daily_tokens = 100").await;
    for hour in [1, 2, 3] {
        life.say("hello").await;
        life.live_until(march(1, hour, 0)).await;
        life.restart().await;
    }
    life.live_until(march(1, 23, 59)).await;
    let status = life.status(Pass::Subconscious).await;
    assert_eq!((status.backlog, status.waiting.unwrap().as_str()), (4, "today's tokens are used up"));
    assert_eq!(life.requests(Pass::Subconscious).len(), 1);
    life.live_until(march(2, 0, 0)).await;
    assert_eq!(
        (life.requests(Pass::Subconscious).len(), life.status(Pass::Subconscious).await.backlog),
        (2, 0)
    );
}

#[tokio::test]
async fn a_heartbeat_waits_for_its_model_but_is_not_repeated_once_it_has_acted() {
    let life = Life::begin("").await;
    life.schedule("in 1 hour", "Say hello", OWNERS).await;
    let down = Reply::http(503, "", "");
    let greeting = json!({"content": "Hello", "urgency": "high"});
    life.model.script([down.clone(), Reply::calls(&[("inbox", greeting)]), down]);
    life.live_until(march(2, 0, 0)).await;
    assert_eq!(life.model.requests().len(), 3);
    assert!(life.model.last_request().text().contains("It is late: it was due Sun 2093-03-01 01:00"));
    assert!(life.recorded("thought", "source").await[0].as_str().unwrap().starts_with("heartbeat say-hello"));
}

#[tokio::test]
async fn a_heartbeat_that_is_always_rejected_blocks_no_other_and_is_given_up_aloud() {
    let life = Life::begin("").await;
    life.model.play(|request| {
        if request.last().contains("Forbidden") { Reply::http(400, "", "filtered") } else { Reply::text("") }
    });
    life.schedule("in 1 hour", "Forbidden", OWNERS).await;
    life.schedule("in 2 hours", "Harmless", OWNERS).await;
    life.live_until(march(1, 3, 0)).await;
    let (left, _) = life.service().schedules.list(&life.agent().id).await;
    assert_eq!(left.iter().map(|job| &job.text).collect::<Vec<_>>(), ["Forbidden"]);
    life.live_until(march(2, 0, 0)).await;
    assert!(life.service().schedules.list(&life.agent().id).await.0.is_empty());
    assert!(
        std::fs::read_to_string(life.service().base.folder.state("outbox.json"))
            .unwrap()
            .contains("was given up")
    );
}

#[tokio::test]
async fn a_heartbeat_that_a_restart_cut_short_does_not_speak_twice() {
    let mut life = Life::begin("").await;
    life.schedule("in 1 hour", "Pills", OWNERS).await;
    life.model.script([
        Reply::calls(&[("inbox", json!({"content": "Pills", "urgency": "high"}))]),
        Reply::stream().hold(),
    ]);
    life.jump_to(march(1, 1, 0));
    life.model.request(1).await;
    life.restart().await;
    life.live_until(march(1, 3, 0)).await;
    assert_eq!((life.model.requests().len(), life.recorded("thought", "text").await.len()), (2, 1));
}

#[tokio::test]
async fn replies_that_break_off_count_against_the_cap_and_are_not_tried_for_ever() {
    let life = Life::begin("").await;
    life.say("hello").await;
    life.model.play(|_| Reply::stream().call("memory", r#"{"command": "#));
    life.live_until(march(1, 12, 0)).await;
    assert_eq!(life.requests(Pass::Subconscious).len(), 3);
    assert!(life.service().status("").await.unwrap().tokens["subconscious"] > 0);
}

#[tokio::test]
async fn a_clock_that_was_far_ahead_silences_no_job_once_it_is_put_right() {
    let life = Life::begin("").await;
    life.schedule("every 2 hours", "Water", Task::Reminder { until_done: false }).await;
    life.jump_to(march(30, 0, 0));
    life.live_until(march(30, 0, 0)).await;
    life.jump_to(march(1, 1, 0));
    life.until_no_job_is_after(march(2, 0, 0)).await;
    life.live_until(march(1, 4, 0)).await;
    assert_eq!(
        life.recorded("notice", "text").await.iter().filter(|text| **text == "Reminder: Water").count(),
        1 + 2
    );
}

#[tokio::test]
async fn a_heartbeat_that_spoke_and_backed_off_years_ahead_speaks_again_once_the_clock_is_right() {
    let life = Life::begin("").await;
    life.model.play(|request| {
        let pills = ("inbox", json!({"content": "Pills", "urgency": "high"}));
        if is_first_step(request) { Reply::calls(&[pills]) } else { Reply::text("") }
    });
    life.schedule("every hour", "Pills", OWNERS).await;
    life.jump_to(years_ahead(0));
    life.live_until(years_ahead(150)).await;
    assert_eq!(life.recorded("thought", "text").await.len(), 2);

    life.jump_to(march(1, 1, 30));
    life.until_no_job_is_after(march(2, 0, 0)).await;
    life.live_until(march(1, 3, 0)).await;
    assert_eq!(life.recorded("thought", "text").await.len(), 2 + 2);
}

#[tokio::test]
async fn neither_a_failure_nor_the_cap_of_a_day_years_ahead_holds_a_pass_once_the_clock_is_right() {
    let life = Life::begin("daily_tokens = 100").await;
    life.jump_to(years_ahead(0));
    life.say("hello").await;
    life.model.script([Reply::http(503, "", "")]);
    life.live_until(years_ahead(1)).await;
    assert!(life.status(Pass::Subconscious).await.waiting.unwrap().starts_with("it failed"));

    // Each of these runs uses up the tokens of its day.
    for (runs, time) in [(2, march(1, 1, 0)), (3, years_ahead(60)), (4, march(1, 3, 0))] {
        life.jump_to(time.clone());
        life.say("hello").await;
        life.live_until(&time + jiff::SignedDuration::from_mins(1)).await;
        assert_eq!(life.requests(Pass::Subconscious).len(), runs);
    }
}

#[tokio::test]
async fn an_app_starts_over_even_if_its_conversation_has_an_id_from_years_ahead() {
    let life = Life::begin("").await;
    let agent = life.agent();
    let session = life.service().admit_owner("test");
    let label = Label { app: session.credential.id.clone(), is_usual: true, ..Label::default() };
    agent.labels.change(|all| all.insert("conv-ffff".into(), label)).await;
    let new = session.default_conversation(&agent, true).await.unwrap();
    assert_eq!(session.default_conversation(&agent, false).await.unwrap(), new);
}

#[tokio::test]
async fn no_pass_is_due_for_an_agent_that_is_retired() {
    let life = Life::begin("").await;
    life.say("hello").await;
    life.agent().turns.retire().await;
    life.live_until(march(1, 1, 0)).await;
    assert_eq!(life.status(Pass::Subconscious).await.backlog, 2);
}

#[tokio::test]
async fn the_archivist_reads_each_entry_once_and_folds_without_deleting() {
    let life = Life::begin("n1_enabled = false\nreflection_enabled = false").await;
    life.model.play(play);
    for number in 1..=12 {
        let old = format!("---\ntags: [synthesis]\n---\nOld synthesis {number}");
        life.write(&format!("archive/2092-{number:02}-01.md"), &old).await;
    }
    for (day, entry) in [(2, "The kiln cracked."), (3, "The kiln is mended."), (4, "")] {
        life.write("journal/march.md", entry).await;
        for _ in 0..50 {
            life.say("hello").await;
        }
        life.live_until(march(day, 0, 0)).await;
    }
    let asked: Vec<_> =
        life.requests(Pass::Archivist).iter().map(|request| request.last().to_owned()).collect();
    assert_eq!(asked.len(), 3, "with nothing new, no model is called");
    assert!(asked[0].contains("cracked") && asked[2].contains("mended") && !asked[2].contains("cracked"));
    assert!(asked[1].contains("synthesis 6") && !asked[1].contains("synthesis 7"));
    assert!(life.read("archive/2093-03-01-01.md").await.contains("In short: The kiln cracked."));
    assert!(life.read("archive/folded/2092-06-01.md").await.contains("Old synthesis 6"));
    assert!(life.read("journal/march.md").await.ends_with("The kiln cracked.\nThe kiln is mended.\n"));
}

#[tokio::test]
async fn calls_with_an_until_are_put_back_across_a_restart_and_in_any_order() {
    let mut life = Life::begin("").await;
    let atmosphere = |life: &Life| life.service().atmosphere.current().theme.name;
    let first = atmosphere(&life);
    for (name, until) in [("#112233", "until 11:00"), ("#445566", "noon")] {
        let outcome = life.service().call(&Caller::Owner, &Call::atmosphere(name), Some(until)).await;
        assert!(outcome.reason.unwrap().starts_with("it will be put back: Sun 2093-03-01 1"));
    }
    let mut events = life.service().base.event_bus.listen();
    life.jump_to(march(1, 11, 30));
    soon(
        "the first try",
        crate::base::nervous::next(&mut events, |it| matches!(it, crate::base::nervous::Event::Trail { .. })),
    )
    .await;
    assert_eq!(atmosphere(&life), "#445566");
    life.stop().await;
    life.jump_to(march(1, 15, 0));
    life.restart().await;
    life.live_until(march(1, 15, 0)).await;
    assert_eq!(atmosphere(&life), first);
}
