//! Tests schedules and the gate when the disk or the clock fails.

use std::fs;

use jiff::SignedDuration;

use super::{OWNERS, play, soon};
use crate::action::authority::ActionSpec;
use crate::action::schedule::Task;
use crate::action::{Action, Attempt, Call, Operation, Request};
use crate::base::nervous::{self, Event};
use crate::base::protocol::{ActionOutcome, Answer, Caller, CallerRole, Effect, Pass, ScheduleInfo};
use crate::testing::model::Reply;
use crate::testing::simulation::{Simulation, march, years_ahead};

const DECADE: SignedDuration = SignedDuration::from_hours(10 * 365 * 24);
const REMINDER: Task = Task::Reminder { until_done: false };

#[tokio::test]
async fn a_run_log_that_cannot_be_read_is_named_and_not_replaced_and_stops_no_reminder() {
    let mut sim = Simulation::begin("").await;
    let run_log = sim.service().base.folder.state("schedules.json");
    sim.stop().await;
    // A link to itself cannot be read, not even by root, but it can be replaced.
    std::os::unix::fs::symlink(&run_log, &run_log).unwrap();
    sim.restart().await;
    let mut events = sim.service().base.event_bus.listen();
    sim.schedule("every 2 days", "Water", REMINDER).await;
    for hour in [1, 2] {
        sim.schedule("in 1 hour", "Bread", REMINDER).await;
        sim.jump_to(march(1, hour, 0));
        soon("the reminder", nervous::next(&mut events, |it| matches!(it, Event::Due { .. }))).await;
    }
    let (_, faults) = sim.service().schedules.list(&sim.agent().id).await;
    assert!(fs::read_link(&run_log).is_ok() && faults[0].contains("schedules.json"), "{faults:?}");
}

#[tokio::test]
async fn what_a_clock_years_ahead_has_set_off_still_comes_at_its_time() {
    let sim = Simulation::begin("").await;
    sim.schedule("in 5 hours", "Dentist", REMINDER).await;
    sim.schedule("in 5 hours", "Look around", OWNERS).await;
    sim.jump_to(&march(1, 0, 0) + DECADE);
    sim.run_until(march(1, 0, 0)).await;
    sim.jump_to(march(1, 1, 0));
    // This event stands in for the half-hourly check of the clock.
    sim.service().base.event_bus.publish(&Event::Agents);
    let schedules = &sim.service().schedules;
    let agent = sim.agent().id.clone();
    let stands = |job: &&ScheduleInfo| job.next == Some(march(1, 5, 0).timestamp());
    let standing = async || schedules.list(&agent).await.0.iter().filter(stands).count();
    soon("both to stand again", async { while standing().await < 2 {} }).await;
    sim.run_until(march(1, 5, 0)).await;
    assert_eq!(sim.recorded("notice", "text").await.last().unwrap(), "Reminder: Dentist");
    assert_eq!(sim.requests(Pass::Heartbeat).len(), 2);
}

#[tokio::test]
async fn a_date_that_was_set_by_a_clock_years_ahead_is_pointed_out() {
    let sim = Simulation::begin("").await;
    let warnings = async || sim.service().status("").await.unwrap().warnings.concat();
    sim.jump_to(years_ahead(0));
    sim.schedule("tomorrow", "Dentist", REMINDER).await;
    assert_eq!(warnings().await, "");
    sim.jump_to(march(1, 1, 0));
    assert!(warnings().await.contains("check its date"));
}

#[tokio::test]
async fn an_undo_that_was_put_off_years_ahead_is_tried_again_once_the_clock_is_right() {
    let sim = Simulation::begin("").await;
    for (name, until) in [("#112233", "11:00"), ("#445566", "2199-01-01")] {
        sim.service().call(&Caller::Owner, &Call::atmosphere(name), Some(until)).await;
    }
    let mut events = sim.service().base.event_bus.listen();
    for time in [years_ahead(0), march(1, 12, 0)] {
        sim.jump_to(time);
        soon("a try", nervous::next(&mut events, |it| matches!(it, Event::Trail { .. }))).await;
    }
}

#[tokio::test]
async fn urgent_thoughts_from_years_ahead_use_up_none_of_todays() {
    let sim = Simulation::begin("").await;
    sim.model.play(play);
    let times = [years_ahead(0), years_ahead(60), years_ahead(120), march(1, 1, 0)];
    for (number, time) in times.into_iter().enumerate() {
        sim.jump_to(time.clone());
        sim.say("The kiln is hot").await;
        let thought = serde_json::json!({"content": format!("Thought {number}"), "urgency": "high"});
        sim.model.script([Reply::calls(&[("inbox", thought)])]);
        sim.run_until(&time + SignedDuration::from_mins(30)).await;
    }
    assert_eq!(sim.recorded("thought", "urgency").await, ["high"; 4]);
}

#[tokio::test]
async fn a_request_for_consent_outlasts_a_jump_of_the_clock() {
    let sim = Simulation::begin("").await;
    let gate = &sim.service().gate;
    let mut events = sim.service().base.event_bus.listen();
    let caller = Caller::acting_as(Some(CallerRole::Agent));
    let operation = Operation::new(ActionSpec::new(Effect::Disruptive, ""), async {
        Attempt::from(ActionOutcome::done(None))
    });
    let owner = async {
        soon("the request", nervous::next(&mut events, |it| matches!(it, Event::Consent))).await;
        for time in [&march(1, 0, 0) + DECADE, march(1, 0, 1)] {
            sim.jump_to(time);
            sim.run_until(march(1, 0, 0)).await;
        }
        gate.answer(&gate.pending()[0].id, Answer::Once, false).await.unwrap();
    };
    let request = Request::Validated(Action::new("mail.send", serde_json::Value::Null, Ok(operation)));
    let (outcome, ()) = tokio::join!(sim.service().dispatcher.dispatch(&caller, request), owner);
    assert!(outcome.went_ahead(), "{outcome:?}");
}

#[tokio::test]
async fn a_hold_does_not_keep_the_owners_own_until_from_ending() {
    let sim = Simulation::begin("").await;
    let service = sim.service();
    service.atmosphere.hold(true).await.unwrap();
    let held = service.atmosphere.current();
    service.call(&Caller::Owner, &Call::atmosphere("#112233"), Some("01:00")).await;
    sim.run_until(march(1, 1, 0)).await;
    assert_eq!(service.atmosphere.current(), held);
}
