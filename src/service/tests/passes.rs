//! Tests what the passes must leave unchanged, and what the user is told about them.

use serde_json::json;

use crate::base::protocol::Pass;
use crate::testing::model::Reply;
use crate::testing::simulation::{Simulation, march};

#[tokio::test]
async fn a_line_that_the_owner_wrote_after_the_message_is_not_replaced() {
    let sim = Simulation::begin("").await;
    sim.write("people.md", "Ines lives in Ghent.").await;
    sim.say("Ines lives in Lyon, and her birthday is on the 24th").await;
    sim.jump_to(&march(1, 0, 0) + jiff::SignedDuration::from_secs(1));
    sim.write("people.md", "Her birthday is on the 25th.").await;
    let replace =
        |old, new| ("memory", json!({"command": "replace", "path": "people", "old": old, "content": new}));
    sim.model.script([Reply::calls(&[
        replace("Ghent", "Ines lives in Lyon."),
        replace("25th", "Her birthday is on the 24th."),
    ])]);
    sim.run_until(march(1, 1, 0)).await;
    let people = sim.read("people.md").await;
    assert!(people.contains("Lyon") && people.contains("25th") && !people.contains("24th"), "{people}");
}

#[tokio::test]
async fn the_person_is_told_once_that_a_conversation_has_turned_private() {
    let sim = Simulation::begin("").await;
    sim.say("The kiln is hot").await;
    let note = |text| ("memory", json!({"command": "append", "path": "private/health", "content": text}));
    sim.model.script([Reply::calls(&[note("Asthma"), note("Hay fever")])]);
    sim.say("This is private").await;
    sim.run_until(march(1, 1, 0)).await;
    let notices = sim.recorded("notice", "text").await;
    assert!(matches!(&notices[..], [only] if only.to_string().contains("no longer reads it")), "{notices:?}");
    assert!(sim.read("subconscious/audit.md").await.contains("read 2 messages"));
}

#[tokio::test]
async fn a_change_to_system_in_the_background_is_a_notification_too() {
    let sim = Simulation::begin("n1_enabled = false\narchivist_enabled = false").await;
    for _ in 0..13 {
        sim.say("I keep bees").await;
    }
    let note = json!({"command": "append", "path": "system/human", "content": "They keep bees."});
    sim.model.script([Reply::calls(&[("memory", note)])]);
    sim.run_until(march(1, 2, 0)).await;
    assert_eq!(sim.requests(Pass::Reflection).len(), 2);
    let outbox = std::fs::read_to_string(sim.service().base.folder.state("outbox.json")).unwrap();
    assert!(outbox.contains("system/human.md was changed in the background"), "{outbox}");
}
