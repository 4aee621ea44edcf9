//! Tests what the passes must leave unchanged, and what the user is told about them.

use serde_json::json;

use super::life::{Life, march};
use super::model::Reply;
use crate::base::protocol::Pass;

#[tokio::test]
async fn a_line_that_the_owner_wrote_after_the_message_is_not_replaced() {
    let life = Life::begin("").await;
    life.write("people.md", "Ines lives in Ghent.").await;
    life.say("Ines lives in Lyon, and her birthday is on the 24th").await;
    life.jump_to(&march(1, 0, 0) + jiff::SignedDuration::from_secs(1));
    life.write("people.md", "Her birthday is on the 25th.").await;
    let replace =
        |old, new| ("memory", json!({"command": "replace", "path": "people", "old": old, "content": new}));
    life.model.script([Reply::calls(&[
        replace("Ghent", "Ines lives in Lyon."),
        replace("25th", "Her birthday is on the 24th."),
    ])]);
    life.live_until(march(1, 1, 0)).await;
    let people = life.read("people.md").await;
    assert!(people.contains("Lyon") && people.contains("25th") && !people.contains("24th"), "{people}");
}

#[tokio::test]
async fn the_person_is_told_once_that_a_conversation_has_turned_private() {
    let life = Life::begin("").await;
    life.say("hello").await;
    let note = |text| ("memory", json!({"command": "append", "path": "private/health", "content": text}));
    life.model.script([Reply::calls(&[note("Asthma"), note("Hay fever")])]);
    life.say("This is private").await;
    life.live_until(march(1, 1, 0)).await;
    let notices = life.recorded("notice", "text").await;
    assert!(matches!(&notices[..], [only] if only.to_string().contains("no longer reads it")), "{notices:?}");
    assert!(life.read("subconscious/audit.md").await.contains("read 2 messages"));
}

#[tokio::test]
async fn a_change_to_system_in_the_background_is_a_notification_too() {
    let life = Life::begin("n1_enabled = false\narchivist_enabled = false").await;
    for _ in 0..13 {
        life.say("I keep bees").await;
    }
    let note = json!({"command": "append", "path": "system/human", "content": "They keep bees."});
    life.model.script([Reply::calls(&[("memory", note)])]);
    life.live_until(march(1, 2, 0)).await;
    assert_eq!(life.requests(Pass::Reflection).len(), 2);
    let outbox = std::fs::read_to_string(life.service().base.folder.state("outbox.json")).unwrap();
    assert!(outbox.contains("system/human.md was changed in the background"), "{outbox}");
}
