//! Sends SIGKILL after a random number of file changes, whatever the service is doing at that point.

use std::collections::HashMap;

use futures_util::FutureExt;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use rustix::process::Signal;

use super::operations::{self, AckLog, Operation};
use super::setting;
use crate::migrate;
use crate::support::*;

/// The number of kills in a test, and the random source that picks the moment of each.
struct Plan {
    kills: u32,
    random: TestRng,
}

impl Plan {
    fn new() -> Self {
        let seed = setting("SEED", 1).to_le_bytes().repeat(8);
        Self { kills: setting("KILLS", 6), random: TestRng::from_seed(RngAlgorithm::ChaCha, &seed) }
    }

    fn below(&mut self, count: usize) -> usize {
        self.random.next_u32() as usize % count
    }
}

/// Uses a new home for every 50 kills, because the number of schedules per agent is limited.
async fn kill_during(config: &str, operations: &[Operation]) {
    let (mut plan, mut promises) = (Plan::new(), 0);
    for done in (0..plan.kills).step_by(50) {
        promises += kill_in_one_home(config, operations, 50.min(plan.kills - done), &mut plan).await;
    }
    println!("{} kills in {operations:?}: {promises} promises kept", plan.kills);
}

/// Repeatedly starts the service, runs random operations and kills it. Returns the number of acknowledged
/// texts.
async fn kill_in_one_home(config: &str, operations: &[Operation], kills: u32, plan: &mut Plan) -> usize {
    let rig = Rig::new().await;
    let mut acks = AckLog::with_workspace(&rig);
    rig.configure(config);
    operations::script_model(&rig.model);
    for _ in 0..kills {
        let server = rig.start().await;
        acks.check(&rig).await;
        let (mut client, changes) = (rig.client().await, Changes::below(&rig.path(".souveraine")));
        let (pid, moment) = (server.pid(), plan.below(400));
        let work = async {
            loop {
                if let Err(error) = acks.attempt(&mut client, operations[plan.below(operations.len())]).await
                {
                    return error;
                }
            }
        };
        tokio::pin!(work);
        tokio::select! {
            () = changes.reach(moment) => signal(pid, Signal::KILL),
            error = &mut work => panic!("{error}"),
        }
        // An acknowledgement that was sent just before the kill counts too.
        rig.name_is_released(server).await;
        let _ = work.now_or_never();
        rig.model.forget_requests();
    }
    let server = rig.start().await;
    acks.check(&rig).await;
    let mut client = rig.client().await;
    for operation in operations {
        acks.attempt(&mut client, *operation).await.unwrap();
    }
    acks.check(&rig).await;
    server.end(Signal::TERM).await;
    operations::check_repositories(&rig).await;
    acks.promises()
}

impl Rig {
    /// Returns once the bus has passed on all that a killed service sent.
    async fn name_is_released(&self, server: Server) {
        server.end(Signal::KILL).await;
        let connection = self.connect().await;
        let bus = zbus::fdo::DBusProxy::new(&connection).await.unwrap();
        while bus.name_has_owner(NAME.try_into().unwrap()).await.unwrap() {}
    }
}

#[tokio::test]
async fn in_turns() {
    kill_during("", &[Operation::Turn]).await;
}

#[tokio::test]
async fn in_writes() {
    kill_during("", &operations::WRITES).await;
}

#[tokio::test]
async fn in_passes() {
    kill_during(operations::WITH_SUBCONSCIOUS, &[Operation::Pass]).await;
}

#[tokio::test]
async fn in_commands_and_their_undo() {
    kill_during("", &[Operation::Command, Operation::Undo]).await;
}

#[tokio::test]
async fn in_pictures_and_vectors() {
    kill_during(operations::WITH_EMBEDDINGS, &[Operation::Picture, Operation::Embed]).await;
}

#[tokio::test]
async fn in_sync() {
    const FILES: [&str; 3] = ["journal/day", "ledger/patterns", "journal/2026/12/27"];
    let (first, mut plan, mut acks) = (Rig::new().await, Plan::new(), AckLog::default());
    let remote = first.publish().await;
    let devices = [Rig::cloned(&remote).await, first];
    let mut lines = (0..).map(|number| format!("line {number:06}"));
    let mut own = HashMap::<_, AckLog>::new();
    for device in devices.iter().cycle().take(4) {
        device.append(FILES[0], "hello").await;
        device.sync().await;
    }
    let mut kills = 0;
    while kills < plan.kills {
        let victim = plan.below(2);
        // Both devices have new commits, so that the victim must fetch, merge and push.
        for side in [1 - victim, victim] {
            let (path, line) = (FILES[plan.below(FILES.len())], lines.next().unwrap());
            devices[side].append(path, &line).await;
            own.entry(side).or_default().promise(&["memory", "read", path], &line);
            acks.promise(&["memory", "read", path], &line);
        }
        devices[1 - victim].sync().await;
        let device = &devices[victim];
        kills += u32::from(device.kill_sync(&["memory", "sync"], &remote, plan.below(250)).await);
        let server = device.start().await;
        own[&victim].check(device).await;
        server.end(Signal::TERM).await;
    }
    for device in devices.iter().cycle().take(3) {
        device.sync().await;
    }
    assert_eq!(devices[0].memory().await, devices[1].memory().await);
    for device in &devices {
        acks.check(device).await;
        operations::check_repositories(device).await;
    }
    println!("{kills} kills in sync: {} promises kept", acks.promises());
}

#[tokio::test]
async fn in_migration() {
    let held = async |rig: &Rig| {
        let count = async |command: &[&str]| rig.json(command).await.as_array().unwrap().len();
        let counts = [count(&["conversation", "list"]).await, count(&["schedule", "list"]).await];
        let arrivals = rig.ok(&["agent", "list"]).await.matches("Mira").count();
        (rig.memory().await, rig.entries("assistant").await.len(), counts, arrivals)
    };
    let (whole, mut plan, mut kills) = (migrate::original().await, Plan::new(), 0);
    whole.ok(&["migrate"]).await;
    let wanted = held(&whole).await;
    while kills < plan.kills {
        let (rig, moment) = (migrate::original().await, plan.below(700));
        let old = |dir: &str| files_below(&rig.path(dir)).into_values().collect::<Vec<_>>();
        let before = old(".souveraine");
        kills += u32::from(rig.kill_after(&["migrate"], "", moment).await);
        // Until the old folder has been moved aside, the service refuses it as it did before.
        if rig.path(".souveraine.old").exists() {
            rig.start().await.end(Signal::TERM).await;
        }
        rig.ok(&["migrate"]).await;
        assert_eq!(held(&rig).await, wanted, "after {moment} changes");
        assert!(old(".souveraine.old") == before);
        let warnings = rig.json(&["status"]).await["warnings"].clone();
        let is_held =
            "1 schedule will not run until you use `schedule allow`; `schedule list` shows what is held";
        assert_eq!(warnings, serde_json::json!([is_held]), "after {moment} changes");
        operations::check_repositories(&rig).await;
    }
    println!("{kills} kills in migration");
}

#[tokio::test]
async fn in_the_first_start() {
    let (mut plan, mut kills) = (Plan::new(), 0);
    while kills < plan.kills {
        let rig = Rig::new().await;
        kills += u32::from(rig.kill_after(&["status"], ".souveraine", plan.below(250)).await);
        let server = rig.start().await;
        assert_eq!(rig.json(&["agent", "list"]).await.as_array().unwrap().len(), 1);
        assert_eq!(rig.memory().await.len(), 3);
        server.end(Signal::TERM).await;
        operations::check_repositories(&rig).await;
    }
    println!("{kills} kills in the first start");
}
