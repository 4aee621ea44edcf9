//! A reminder fires while something else is stuck. What is stuck stays so until the reminder has come.

use jiff::ZonedDateTime;
use tokio::net::TcpListener;

use super::notices::{Screen, while_delivering};
use super::{OWNERS, soon};
use crate::action::schedule::Task;
use crate::action::{Call, Request};
use crate::base::nervous::{self, Event};
use crate::base::protocol::{Caller, Extent, ScheduleKind};
use crate::testing::simulation::{Simulation, march};

const REMINDER: Task = Task::Reminder { until_done: false };

/// Sets the clock, and waits until a job of this kind has run.
async fn runs_at(sim: &Simulation, time: ZonedDateTime, wanted: ScheduleKind) {
    let mut events = sim.service().base.event_bus.listen();
    sim.jump_to(time);
    let is_wanted = |event: &Event| matches!(event, Event::Due { kind, .. } if *kind == wanted);
    soon("a job to run", nervous::next(&mut events, is_wanted)).await;
}

/// Holds the trail's lock, as `memory forget` does, until the returned sender is dropped.
async fn lock_trail(sim: &Simulation) -> std::sync::mpsc::Sender<()> {
    let ((release, released), (locked, is_locked)) =
        (std::sync::mpsc::channel(), tokio::sync::oneshot::channel());
    let trail = sim.service().trail.clone();
    std::thread::spawn(move || trail.with_lock(|| locked.send(()).map(|()| released.recv())));
    is_locked.await.unwrap();
    release
}

#[tokio::test]
async fn reminders_and_heartbeats_come_while_rules_undos_and_trials_are_stuck() {
    let sim = Simulation::begin("").await;
    let (service, agent) = (sim.service(), sim.agent());
    let first = service.atmosphere.current().theme.name;
    for name in ["#112233", "#445566"] {
        service.call(&Caller::Owner, &Call::atmosphere(name), Some("01:00")).await;
    }
    sim.schedule("01:00", r##"atmosphere.set {"name": "#778899"}"##, Task::Rule { until: None }).await;
    sim.schedule("every day at 9:00", r#"quiet.set {"on": false}"#, Task::Rule { until: None }).await;
    sim.schedule("every hour", "Water", REMINDER).await;
    sim.schedule("03:30", "Look around", OWNERS).await;

    let release = lock_trail(&sim).await;
    for hour in 1..=3 {
        runs_at(&sim, march(1, hour, 0), ScheduleKind::Reminder).await;
    }
    runs_at(&sim, march(1, 3, 30), ScheduleKind::Heartbeat).await;
    assert_eq!(service.atmosphere.current().theme.name, "#445566");
    drop(release);
    sim.run_until(march(1, 3, 30)).await;
    assert_eq!(service.atmosphere.current().theme.name, "#778899");
    service.undo(&Caller::Owner, crate::action::UndoTarget::Action(String::new())).await;
    assert_eq!(service.atmosphere.current().theme.name, first, "both undos ran before the rule");

    let trial = Request::TryJob { agent: &agent.id, name: "quiet", are_heartbeats_off: false };
    assert!(service.dispatcher.dispatch(&Caller::Owner, trial).await.went_ahead());
    let _release = lock_trail(&sim).await;
    runs_at(&sim, march(1, 4, 0), ScheduleKind::Reminder).await;
}

#[tokio::test]
async fn a_reminder_shows_while_its_agent_is_paused_and_is_noted_afterwards_even_after_a_restart() {
    let mut sim = Simulation::begin("").await;
    let (mut screen, ours) = Screen::start().await;
    sim.schedule("every hour", "Water", REMINDER).await;
    let agent = sim.agent();
    let paused = agent.quiesce().await;
    let story = async {
        for hour in 1..=2 {
            runs_at(&sim, march(1, hour, 0), ScheduleKind::Reminder).await;
            assert_eq!(screen.next_title().await, "Reminder");
        }
    };
    while_delivering(&sim, &ours, story).await;
    sim.stop_background().await;
    drop(paused);
    drop(agent);
    sim.restart().await;
    sim.run_until(march(1, 2, 0)).await;
    assert_eq!(sim.recorded("notice", "text").await, ["Reminder: Water"; 2]);
}

#[tokio::test]
async fn a_reminder_that_fires_just_before_a_stop_is_not_due_again_at_the_start() {
    for (when, next) in [("01:00", None), ("every hour", Some(march(1, 2, 0).timestamp()))] {
        let mut sim = Simulation::begin("").await;
        let (service, agent) = (sim.service().clone(), sim.agent());
        sim.schedule(when, "Water", REMINDER).await;
        sim.jump_to(march(1, 1, 0));
        let is_posted = async {
            while service.notices.reminder_ids().await.is_empty() {
                tokio::task::yield_now().await;
            }
        };
        soon("it to be posted", is_posted).await;
        sim.stop().await;
        let (jobs, _) = service.schedules.list(&agent.id).await;
        assert_eq!(jobs.iter().find(|job| !job.file.is_empty()).and_then(|job| job.next), next);
    }
}

#[tokio::test]
async fn a_reminder_that_fires_in_the_middle_of_a_forget_does_not_bring_the_phrase_back() {
    let sim = Simulation::begin("").await;
    // The word is too long for the name of the file, which `forget` therefore keeps.
    sim.schedule("every hour", "Call Featherstonehaugh", REMINDER).await;
    runs_at(&sim, march(1, 1, 0), ScheduleKind::Reminder).await;
    sim.run_until(march(1, 1, 0)).await;
    let (service, agent) = (sim.service(), sim.agent());
    let release = lock_trail(&sim).await;
    let fire = async {
        // Once the first reminder has lost the phrase, `forget` has yet to reach the files.
        let has_phrase =
            async || service.notices.reminders_of(&agent.id).await[0].text.contains("Featherstonehaugh");
        while has_phrase().await {
            tokio::task::yield_now().await;
        }
        runs_at(&sim, march(1, 2, 0), ScheduleKind::Reminder).await;
        drop(release);
    };
    let forget = Box::pin(service.continuity.forget("Featherstonehaugh", Extent::default()));
    soon("both", async { tokio::join!(forget, fire) }).await.0.unwrap();
    sim.run_until(march(1, 3, 0)).await;
    assert_eq!(sim.recorded("notice", "text").await, ["Reminder: Call [forgotten]"; 3]);
    let found = service.continuity.find("Featherstonehaugh").await.unwrap().found;
    assert!(found.is_empty(), "{found:?}");
}

#[tokio::test]
async fn a_new_events_reminder_comes_while_another_calendars_server_hangs() {
    let (dir, silent) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let write = |events: &str| {
        std::fs::write(dir.path().join("a.ics"), format!("BEGIN:VCALENDAR\n{events}END:VCALENDAR")).unwrap();
    };
    write("");
    let (path, address) = (dir.path().display(), silent.local_addr().unwrap());
    let config =
        format!("[calendars.own]\npath = '{path}'\n[calendars.work]\nurl = 'http://{address}/a.ics'");
    let sim = Simulation::begin(&config).await;
    sim.schedule("ten minutes before every meeting", "Go", REMINDER).await;
    write("BEGIN:VEVENT\nUID:a\nSUMMARY:Team\nDTSTART:20930301T100000\nDURATION:PT1H\nEND:VEVENT\n");
    runs_at(&sim, march(1, 9, 50), ScheduleKind::Reminder).await;
}
