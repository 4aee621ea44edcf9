//! Three devices live apart and together for `SYNC_STEPS` random steps. `SEED` picks other steps.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};

use super::{Remote, sync_all};
use crate::support::{Reply, Rig, assert_has};

const FILES: [&str; 5] = [
    "journal/logbook",
    "ledger/patterns",
    "system/keepsakes",
    "private/confidences",
    "projects/stoneware/firings",
];

struct Trial {
    random: TestRng,
    remote: Remote,
    /// What was acknowledged, and must be on every device in the end.
    lines: Vec<String>,
    messages: Vec<String>,
    reminders: BTreeSet<String>,
    /// Names that were used once each, and have not been forgotten yet; and those that have.
    names: Vec<String>,
    forgotten: Vec<String>,
}

impl Trial {
    fn pick(&mut self, count: usize) -> usize {
        self.random.next_u32() as usize % count
    }

    /// Returns a text that starts with a mark of this step, and has a name that a later step may forget.
    fn text(&mut self, step: usize) -> (String, String) {
        let name = self.names.push_mut(format!("Acquaintance{step:03}"));
        let mark = format!("occurrence{step:03}");
        (format!("{mark} about {name}"), mark)
    }

    async fn step(&mut self, step: usize, device: &Rig, is_apart: bool) {
        // Even a short run forgets something.
        match if step == 40 { 24 } else { self.pick(50) } {
            0..10 => self.talk(step, device).await,
            10..20 => {
                let (text, mark) = self.text(step);
                device.append(FILES[self.pick(FILES.len())], &text).await;
                self.lines.push(mark);
            }
            20..24 => {
                let (text, mark) = self.text(step);
                device.ok(&["remind", "in 2 days", &text]).await;
                self.reminders.insert(mark);
            }
            24 if !self.names.is_empty() => {
                let index = self.pick(self.names.len());
                let name = self.forgotten.push_mut(self.names.swap_remove(index));
                device.ok(&["memory", "forget", name, "--yes"]).await;
            }
            25 => drop(device.ok(&["agent", "set", "--rename", &format!("Marguerite {step}")]).await),
            _ if is_apart => drop(device.fails(&["memory", "sync"]).await),
            26..38 => drop(device.sync_all().await),
            _ => {
                let changes = self.pick(200);
                device.kill_sync(&["memory", "sync"], &self.remote.url, changes).await;
            }
        }
    }

    async fn talk(&mut self, step: usize, device: &Rig) {
        let (text, mark) = self.text(step);
        let call = Reply::calls(&[("todo", json!({"command": "list"}))]);
        device.model.script((self.pick(2) == 0).then_some(call).into_iter().chain([Reply::text(&text)]));
        let which = if self.pick(6) == 0 { "--new" } else { "--current" };
        device.ok(&["ask", which, &text]).await;
        self.messages.push(mark);
    }

    fn check_conversations(&self, all: &BTreeMap<String, Value>) {
        let entries: Vec<_> = all.values().flat_map(|entries| entries.as_array().unwrap()).collect();
        let texts = entries
            .iter()
            .filter(|entry| entry["type"] == "user")
            .map(|entry| entry["text"].as_str().unwrap());
        let mut marks: Vec<_> = texts.map(|text| text.split(' ').next().unwrap()).collect();
        marks.sort_unstable();
        assert_eq!(marks, self.messages, "each message is there once");

        let mut turns = BTreeSet::new();
        for turn in entries.chunk_by(|a, b| a["turn"] == b["turn"]) {
            assert!(turns.insert(turn[0]["turn"].as_str()), "a turn is in one piece: {turn:?}");
            let count = |kind: &str| turn.iter().filter(|entry| entry["type"] == kind).count();
            assert_eq!((count("tool_call"), count("finished")), (count("tool_result"), 1), "{turn:?}");
        }
    }
}

/// Cuts a device off from the remote, or connects it again.
fn partition(device: &Rig, remote: &Remote, is_apart: bool) {
    let rule = format!("[url \"/nowhere\"]\ninsteadOf = {}\n", remote.url);
    device.write(".gitconfig", if is_apart { &rule } else { "" });
}

#[tokio::test]
async fn three_devices_that_talk_forget_part_and_are_killed_end_equal_and_have_lost_nothing() {
    let seed = std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap());
    let first = Rig::new().await;
    let remote = first.publish_all().await;
    let devices = [&first.admit(&remote).await, &first.admit(&remote).await, &first];
    let mut trial = Trial {
        random: TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]),
        remote,
        lines: Vec::new(),
        messages: Vec::new(),
        reminders: BTreeSet::new(),
        names: Vec::new(),
        forgotten: Vec::new(),
    };
    let mut are_apart = [false; 3];
    for step in 0..std::env::var("SYNC_STEPS").map_or(80, |steps| steps.parse().unwrap()) {
        let index = trial.pick(3);
        if trial.pick(if are_apart[index] { 8 } else { 20 }) == 0 {
            are_apart[index] ^= true;
            partition(devices[index], &trial.remote, are_apart[index]);
        }
        trial.step(step, devices[index], are_apart[index]).await;
    }
    for device in devices {
        partition(device, &trial.remote, false);
    }
    sync_all(&devices).await;
    sync_all(&devices).await;

    let (memory, conversations) = (first.memory().await, first.conversations().await);
    let (schedules, name) = (first.schedules().await, first.json(&["agent", "show"]).await["name"].clone());
    assert!(!trial.forgotten.is_empty());
    for device in devices {
        assert_eq!(device.memory().await, memory);
        assert_eq!(device.conversations().await, conversations);
        assert_eq!(device.schedules().await, schedules);
        assert_eq!(device.json(&["agent", "show"]).await["name"], name);
        for name in &trial.forgotten {
            assert_eq!(device.traces_of(name).await, [""; 0].map(PathBuf::from), "{name}");
        }
    }
    let bodies: String = memory.values().filter_map(|text| Some(text.split_once("\n---\n")?.1)).collect();
    trial.lines.iter().for_each(|line| assert_has(&bodies, line));
    trial.check_conversations(&conversations);
    let reminders = first.json(&["schedule", "list"]).await;
    let marks = reminders
        .as_array()
        .unwrap()
        .iter()
        .map(|job| job["text"].as_str().unwrap().split(' ').next().unwrap());
    let mut marks: Vec<_> = marks.collect();
    marks.sort_unstable();
    assert_eq!(marks, Vec::from_iter(&trial.reminders));

    let on_remote = first.all_of_remote(&trial.remote.url).await;
    let file_names = FILES.iter().flat_map(|path| path.split('/'));
    for word in file_names.chain(["occurrence", "acquaintance", "marguerite", "persona", "conversation"]) {
        assert!(!on_remote.contains(word), "{word}");
    }
}
