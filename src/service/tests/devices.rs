//! Two devices of one agent, each with a clock and a body of its own.

use std::time::Duration;

use serde_json::Value;

use super::notices::{Screen, while_delivering};
use super::play;
use crate::action::schedule::Task;
use crate::base::protocol::{Cloned, Pass, SyncOptions};
use crate::device::plexus::Evidence;
use crate::device::plexus::key::{self, Key};
use crate::testing::simulation::{Simulation, march, years_ahead};
use crate::testing::soon;

impl Simulation {
    async fn sync(&self, options: SyncOptions) {
        self.service().continuity.sync(&self.agent(), &options).await.unwrap();
    }

    fn sense(&self, key: Key, value: impl Into<Value>) {
        self.service().body.set_evidence("test", vec![Evidence::new(key, value.into(), 1.0)]);
    }

    async fn sync_status(&self) -> String {
        self.service().continuity.sync_health(&self.agent()).await.unwrap().detail
    }
}

/// Returns a desktop and a phone that share an agent, and the folder of their remote.
async fn pair() -> (Simulation, Simulation, tempfile::TempDir) {
    let (desk, phone, dir) =
        (Simulation::begin("").await, Simulation::begin("").await, tempfile::tempdir().unwrap());
    git2::Repository::init_bare(&dir).unwrap();
    let url = dir.path().display().to_string();
    desk.sync(SyncOptions { url: Some(url.clone()), all: true, ..SyncOptions::default() }).await;
    let clone = async || phone.service().continuity.clone_from(url.clone(), None).await.unwrap();
    let Cloned::Waiting { request, .. } = clone().await else { panic!("it was not admitted yet") };
    desk.sync(SyncOptions { accept: vec![request.public_key], ..SyncOptions::default() }).await;
    clone().await;
    (desk, phone, dir)
}

/// Waits for the result of an automatic sync, which announces nothing.
async fn until(what: &str, holds: impl AsyncFn() -> bool) {
    soon(what, async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    })
    .await;
}

#[tokio::test]
async fn a_phone_on_battery_leaves_reflection_to_the_desktop_and_each_pass_reads_each_turn_once() {
    let (desk, phone, _remote) = pair().await;
    desk.model.play(play);
    phone.model.play(play);
    phone.sense(key::POWER_SOURCE, "battery");
    for number in 0..13 {
        phone.say(&format!("topic {number:02} is new")).await;
    }
    for hour in 1..=3 {
        for device in [&phone, &desk] {
            device.sync(SyncOptions::default()).await;
            device.run_until(march(1, hour, 0)).await;
        }
        phone.sense(key::POWER_SOURCE, "mains");
    }
    let reads = |device: &Simulation, pass| {
        let read: String = device.requests(pass).iter().map(|request| request.last().to_owned()).collect();
        (0..13).map(|number| read.matches(&format!("topic {number:02}")).count()).collect::<Vec<_>>()
    };
    assert_eq!([reads(&phone, Pass::Subconscious), reads(&desk, Pass::Subconscious)], [[1; 13], [0; 13]]);
    assert_eq!([reads(&phone, Pass::Reflection), reads(&desk, Pass::Reflection)], [[0; 13], [1; 13]]);
}

#[tokio::test]
async fn a_locked_desktop_leaves_a_reminder_to_the_phone_in_use_but_only_for_three_minutes() {
    let (desk, phone, _remote) = pair().await;
    desk.say("Hello").await;
    desk.sense(key::LOCKED, true);
    phone.sense(key::PRESENCE, "present");
    desk.schedule("in 10 minutes", "Pills", Task::Reminder { until_done: false }).await;
    for device in [&desk, &phone, &desk] {
        device.sync(SyncOptions::default()).await;
    }
    let notices = &desk.service().notices;
    let (mut screen, ours) = Screen::start().await;
    let story = async {
        for device in [&desk, &phone] {
            device.jump_to(march(1, 0, 10));
        }
        let release = Some(march(1, 0, 13).timestamp());
        until("the hold", async || notices.next_release(march(1, 0, 10).timestamp()) == release).await;
        desk.jump_to(march(1, 0, 12));
        super::notices::remind(notices, "Sentinel", false).await;
        assert_eq!(screen.next_title().await, "Sentinel, due Sun 2093-03-01 00:00");
        desk.jump_to(march(1, 0, 13));
        assert!(screen.next_title().await.starts_with("Reminder"));
    };
    while_delivering(&desk, &ours, story).await;
    for device in [&desk, &phone] {
        device.run_until(march(1, 0, 10)).await;
    }

    // Both have recorded it, which the conversation shows once.
    for device in [&phone, &desk, &phone] {
        device.sync(SyncOptions::default()).await;
    }
    assert_eq!(phone.service().notices.reminders_of(&phone.agent().id).await.len(), 1);
    for device in [&desk, &phone] {
        assert_eq!(device.recorded("notice", "text").await, ["Reminder: Pills"]);
    }
}

#[tokio::test]
async fn a_large_change_waits_for_a_link_that_is_not_metered() {
    let (desk, phone, _remote) = pair().await;
    phone.sense(key::METERED, true);
    let mut noise = vec![0; 5 << 20];
    getrandom::fill(&mut noise).unwrap();
    std::fs::write(phone.agent().memory.dir().join("photo.jpg"), &noise).unwrap();
    until("it to wait", async || phone.sync_status().await.contains("metered link")).await;

    phone.sense(key::METERED, false);
    until("it to be sent", async || phone.sync_status().await.contains("encrypted, by itself")).await;
    desk.sync(SyncOptions::default()).await;
    assert!(std::fs::read(desk.agent().memory.dir().join("photo.jpg")).unwrap() == noise);
}

#[tokio::test]
async fn a_reminder_that_was_done_by_a_clock_years_ahead_still_comes() {
    let (desk, phone, _remote) = pair().await;
    desk.schedule("every day at 9:00", "Pills", Task::Reminder { until_done: false }).await;
    let id =
        format!("{}/{}", desk.agent().id, desk.service().schedules.list(&desk.agent().id).await.0[0].name);
    phone.jump_to(years_ahead(0));
    phone.service().notices.withdraw(&id).await;
    for device in [&phone, &desk] {
        device.sync(SyncOptions::default()).await;
    }
    assert!(!desk.service().notices.knows_reminder(&id, march(1, 9, 0).timestamp()).await);
}
