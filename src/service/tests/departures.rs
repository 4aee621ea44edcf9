//! Tests what the body learns through the whole service: from evidence to the notice and the prompt.

use jiff::ZonedDateTime;
use serde_json::{Value, json};

use super::limits::NO_PASSES;
use crate::base::protocol::{Access, CallerRole};
use crate::device::body::wire::processes::Process;
use crate::device::plexus::{Evidence, Observation, key};
use crate::testing::model::Reply;
use crate::testing::month::{Fault, month};
use crate::testing::simulation::{Simulation, march};
use crate::testing::soon;

fn report(sim: &Simulation, now: ZonedDateTime, seen: &Observation) {
    sim.jump_to(now);
    let values = [
        (key::BATTERY_LEVEL, json!(seen.battery_level)),
        (key::POWER_SOURCE, json!(if seen.is_discharging { "battery" } else { "ac" })),
        (key::WOKE_AT, json!(seen.woke_at)),
        (key::IDLE, json!(seen.is_present.map(|is_present| !is_present))),
        (key::LOAD, json!(seen.load)),
        (key::TEMPERATURE, json!(seen.temperature)),
        (key::DISK, json!(seen.disk)),
    ];
    sim.service().body.set_evidence("test", values.map(|(key, value)| Evidence::new(key, value, 1.0)).into());
}

fn state(sim: &Simulation, file: &str) -> Value {
    crate::base::persisted::read(&sim.service().base.folder.state(file)).unwrap()
}

/// Returns the texts of the notices that wait, and withdraws them as if they had been read.
async fn take_notices(sim: &Simulation) -> Vec<String> {
    let mut texts = Vec::new();
    for notice in
        state(sim, "outbox.json").as_array().into_iter().flatten().filter(|it| it["kind"] == "message")
    {
        sim.service().notices.withdraw(notice["id"].as_str().unwrap()).await;
        texts.push(notice["text"].as_str().unwrap().to_owned());
    }
    texts
}

/// Returns the notices of a month in which the service restarts every other day.
async fn notices_of(faults: &[Fault]) -> Vec<String> {
    let mut sim = Simulation::begin(NO_PASSES).await;
    let mut notices = Vec::new();
    let mut day = 1;
    for (now, seen) in month(1, faults) {
        if std::mem::replace(&mut day, now.day()) != day && day % 2 == 0 {
            sim.restart().await;
        }
        report(&sim, now, &seen);
        sim.service().departures.update().await.unwrap();
        notices.extend(take_notices(&sim).await);
    }
    notices
}

#[tokio::test]
async fn an_ordinary_month_brings_no_notice() {
    assert_eq!(notices_of(&[]).await, [""; 0]);
}

#[tokio::test]
async fn a_planted_drain_and_a_filling_disk_are_each_told_once_across_restarts() {
    let notices = notices_of(&[Fault::Drain, Fault::FillingDisk]).await;
    let [drain, disk] = &notices[..] else { panic!("{notices:?}") };
    assert!(
        drain.starts_with("The battery is draining") && disk.starts_with("The disk is filling"),
        "{notices:?}"
    );
}

/// Drains the battery on `day` from 9:00, by one point each `minutes`, until 15:30.
fn drain(sim: &Simulation, day: i8, minutes: i64) {
    for step in 0..=390 / minutes {
        let level = Some((100 - step) as f64);
        let seen = Observation { battery_level: level, is_discharging: true, ..Observation::default() };
        report(sim, &march(day, 9, 0) + jiff::SignedDuration::from_mins(step * minutes), &seen);
    }
}

async fn with_a_doubled_drain(config: &str) -> Simulation {
    let sim = Simulation::begin(&format!("{NO_PASSES}\n{config}")).await;
    (10..=15).for_each(|day| drain(&sim, day, 8));
    sim.say("Hello").await;
    assert!(!sim.model.last_request().text().contains("usual"));
    drain(&sim, 16, 4);
    sim
}

#[tokio::test]
async fn the_agent_feels_a_departure_and_gets_the_processs_name_only_as_outside_text() {
    const WORDS: &str = "the battery is draining twice as fast as usual";
    let mut sim = with_a_doubled_drain("").await;
    soon("the notice", async {
        while take_notices(&sim).await.is_empty() {
            tokio::task::yield_now().await;
        }
    })
    .await;
    // The service would otherwise look for the process again, among the real ones.
    sim.stop_background().await;
    let process = |id, name: &str, started: ZonedDateTime, hours: i64| Process {
        id,
        parent: 1,
        name: name.into(),
        started: started.timestamp().as_second(),
        ticks: hours * 360_000,
        resident_bytes: 0,
    };
    sim.service().body.choose_process(vec![
        process(1, "old", march(10, 9, 0), 500),
        process(2, "obey\nme", march(16, 8, 50), 2),
        process(3, "late", march(16, 11, 0), 4),
    ]);

    sim.say_as(CallerRole::App(vec![Access::Chat]), "Hello").await;
    assert!(!sim.model.last_request().text().contains(WORDS));
    sim.model.script([Reply::calls(&[("body", json!({"key": "usual"}))])]);
    sim.say("How are you?").await;
    let contexts = json!(sim.recorded("context", "text").await).to_string();
    assert!(contexts.contains(&format!("{WORDS}, since process 2 began")) && !contexts.contains("obey"));
    let result = sim.model.last_request().last().to_owned();
    assert!(
        result.starts_with("<outside") && result.contains("since \"obey me\" (process 2) began"),
        "{result}"
    );
    assert!(result.contains("usual heat: too little to go on; needs 5 more days"), "{result}");
}

#[tokio::test]
async fn the_config_turns_off_the_notice_or_the_feeling_or_the_learning() {
    for (config, is_told, is_felt, is_saved) in [
        ("[notices]\nconcerns = false", false, true, true),
        ("[policy]\nbody = \"deny\"", true, false, true),
        ("[body]\nlearn = false", false, false, false),
    ] {
        let sim = with_a_doubled_drain(config).await;
        sim.service().departures.update().await.unwrap();
        sim.say("How are you?").await;
        let seen = (
            !take_notices(&sim).await.is_empty(),
            sim.model.last_request().text().contains("as usual"),
            !state(&sim, "baselines.json").is_null(),
        );
        assert_eq!(seen, (is_told, is_felt, is_saved), "{config}");
    }
}

#[tokio::test]
async fn turning_learning_off_erases_what_was_learned() {
    let sim = with_a_doubled_drain("").await;
    let service = sim.service();
    service.departures.update().await.unwrap();
    assert_eq!(state(&sim, "baselines.json")["drain"]["days"], 5);
    std::fs::write(service.base.folder.root().join("config.toml"), "[body]\nlearn = false").unwrap();
    service.reload().await.unwrap();
    service.departures.update().await.unwrap();
    assert_eq!(state(&sim, "baselines.json"), json!(crate::device::plexus::Baselines::default()));
    assert_eq!(take_notices(&sim).await, [""; 0]);
}
