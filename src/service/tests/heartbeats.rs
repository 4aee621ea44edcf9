//! Tests over days of the brief, of meetings, and of heartbeats that fail.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{OWNERS, soon};
use crate::action::schedule::Task;
use crate::base::nervous::{self, Event};
use crate::base::protocol::Pass;
use crate::device::plexus::{Evidence, key};
use crate::testing::model::Reply;
use crate::testing::simulation::{Simulation, march};

/// Reports the lock, and returns once the scheduler has seen that.
async fn set_locked(sim: &Simulation, is_locked: bool) {
    let when = if is_locked { "next lock" } else { "next unlock" };
    sim.schedule(when, "Probe", Task::Reminder { until_done: false }).await;
    let (jobs, _) = sim.service().schedules.list(&sim.agent().id).await;
    let probe = jobs.iter().find(|job| job.when == when && !job.file.is_empty()).unwrap();
    // The scheduler notes a job in its log once it waits for it.
    let log = sim.service().base.folder.state("schedules.json");
    let is_waiting =
        async || tokio::fs::read_to_string(&log).await.is_ok_and(|log| log.contains(&probe.name));
    soon("the probe", async { while !is_waiting().await {} }).await;
    let mut events = sim.service().base.event_bus.listen();
    sim.service().body.set_evidence("test", vec![Evidence::new(key::LOCKED, is_locked, 1.0)]);
    let has_run =
        |it: &Event| matches!(it, Event::Due { kind: crate::base::protocol::ScheduleKind::Reminder, .. });
    soon("the probe to run", nervous::next(&mut events, has_run)).await;
}

#[tokio::test]
async fn the_brief_comes_at_each_days_first_unlock_and_not_before() {
    let sim = Simulation::begin("").await;
    sim.run_until(march(1, 15, 0)).await;
    sim.schedule("every morning at the first unlock", "Morning brief", Task::Brief).await;
    for (day, hour, briefs) in [(1, 16, 0), (2, 2, 0), (2, 7, 1), (2, 9, 1), (5, 1, 1), (5, 13, 2)] {
        set_locked(&sim, true).await;
        sim.run_until(march(day, hour, 0)).await;
        set_locked(&sim, false).await;
        sim.run_until(march(day, hour, 30)).await;
        assert_eq!(sim.requests(Pass::Heartbeat).len(), briefs, "on day {day} at {hour}");
    }
    sim.run_until(march(6, 12, 0)).await;
    assert_eq!(sim.recorded("thought", "urgency").await, ["high"; 2]);
}

#[tokio::test]
async fn a_brief_whose_model_may_not_run_is_sent_as_it_is() {
    let sim = Simulation::begin("daily_tokens = 0").await;
    sim.schedule("today 17:00", "Call the bank", Task::Reminder { until_done: false }).await;
    sim.schedule("every day at 8:00", "Morning brief", Task::Brief).await;
    sim.run_until(march(1, 8, 0)).await;
    let mut events = sim.service().base.event_bus.listen();
    sim.jump_to(march(1, 8, 2));
    soon("the brief", nervous::next(&mut events, |it| matches!(it, Event::Surfaced { .. }))).await;
    assert_eq!(sim.recorded("thought", "text").await, ["Reminders:\n• 17:00 Call the bank"]);
    assert!(sim.model.requests().is_empty());
}

#[tokio::test]
async fn a_heartbeat_that_keeps_failing_is_told_of_once_until_it_has_worked() {
    let mut sim = Simulation::begin("").await;
    let outbox = sim.service().base.folder.state("outbox.json");
    let is_up = Arc::new(AtomicBool::new(true));
    let answers = is_up.clone();
    sim.model.play(
        move |_| if answers.load(Ordering::Relaxed) { Reply::text("") } else { Reply::http(502, "", "") },
    );
    sim.schedule("every day at 8:00", "Look around", OWNERS).await;
    for (day, works, is_told) in
        [(1, true, false), (2, false, true), (3, false, false), (4, true, false), (5, false, true)]
    {
        is_up.store(works, Ordering::Relaxed);
        sim.run_until(march(day, 12, 0)).await;
        sim.stop().await;
        assert_eq!(fs::remove_file(&outbox).is_ok(), is_told, "on day {day}");
        sim.restart().await;
        sim.service().body.set_evidence("test", vec![Evidence::new(key::PRESENCE, "present", 1.0)]);
    }
}

#[tokio::test]
async fn a_meeting_begins_and_ends_by_the_clock() {
    let dir = tempfile::tempdir().unwrap();
    let event = "BEGIN:VEVENT\nUID:a\nSUMMARY:Team\nDTSTART:20930301T100000\nDURATION:PT1H\nRRULE:FREQ=WEEKLY;INTERVAL=2\nEND:VEVENT";
    fs::write(dir.path().join("a.ics"), format!("BEGIN:VCALENDAR\n{event}\nEND:VCALENDAR")).unwrap();
    let sim =
        Simulation::begin(&format!("[calendars.work]\npath = {:?}", dir.path().display().to_string())).await;
    sim.schedule("ten minutes before every team meeting", "Go", Task::Reminder { until_done: false }).await;
    for day in [1, 15] {
        let mut events = sim.service().base.event_bus.listen();
        sim.jump_to(march(day, 9, 50));
        soon("the reminder", nervous::next(&mut events, |it| matches!(it, Event::Due { .. }))).await;
        for (hour, is_in_meeting) in [(10, true), (11, false)] {
            sim.jump_to(march(day, hour, 0));
            let holds = |_: &Event| sim.service().body.value(key::IN_MEETING) == is_in_meeting;
            soon("the belief", nervous::next(&mut events, holds)).await;
        }
    }
}
