//! Tests pushes over days, with a manual clock and a real ntfy server.

use jiff::Timestamp;
use serde_json::Value;

use crate::action::schedule::Task;
use crate::testing::ntfy::Ntfy;
use crate::testing::simulation::{Simulation, march};
use crate::testing::soon;

const REMINDER: Task = Task::Reminder { until_done: false };

/// Returns how many hours the server holds each message back.
fn hours_ahead(messages: &[Value]) -> Vec<i64> {
    let hours = |it: &Value| (it["time"].as_i64().unwrap() - Timestamp::now().as_second() + 1800) / 3600;
    messages.iter().map(hours).collect()
}

#[tokio::test]
async fn a_reminder_is_handed_over_once_the_server_can_hold_it() {
    let mut ntfy = Ntfy::start().await;
    let sim = Simulation::begin(&ntfy.config("show_text = true")).await;
    sim.schedule("2093-03-06 00:00", "Dentist", REMINDER).await;
    sim.schedule("every day at 8:00", "Pills", REMINDER).await;
    assert_eq!(hours_ahead(&ntfy.holds(&["Reminder: Pills"; 3]).await), [8, 32, 56]);

    let cancel = crate::action::Request::CancelJob { agent: &sim.agent().id, name: "pills" };
    sim.service().dispatcher.dispatch(&crate::base::protocol::Caller::Owner, cancel).await;
    ntfy.holds(&[]).await;
    sim.jump_to(march(3, 0, 1));
    assert_eq!(hours_ahead(&ntfy.holds(&["Reminder: Dentist"]).await), [72]);
}

#[tokio::test]
async fn what_fell_due_during_sleep_is_not_pushed_again_on_waking() {
    let mut ntfy = Ntfy::start().await;
    let mut sim = Simulation::begin(&ntfy.config("show_text = true")).await;
    sim.schedule("every 2 hours", "Stretch", REMINDER).await;
    sim.schedule("in 3 hours", "Bread", REMINDER).await;
    let texts = |count| [vec!["Reminder: Stretch"; count], vec!["Reminder: Bread"]].concat();
    let before = ntfy.holds(&texts(12)).await;
    let handed_over = async {
        while !sim.service().push.health().await.unwrap().detail.starts_with("13 ") {
            tokio::task::yield_now().await;
        }
    };
    soon("the receipts", handed_over).await;

    sim.stop().await;
    sim.jump_to(march(1, 5, 0));
    sim.restart().await;
    sim.run_until(march(1, 5, 0)).await;
    ntfy.holds(&texts(14)).await;
    // No screen shows the two reminders, which makes them unseen by now.
    sim.jump_to(march(1, 5, 1));
    sim.schedule("in 1 hour", "Last", REMINDER).await;
    let after = ntfy.holds(&[texts(14), vec!["Reminder: Last"]].concat()).await;
    assert!(before.iter().all(|message| after.contains(message)), "{before:?}\n{after:?}");
}

#[tokio::test]
async fn a_reminder_that_the_server_refuses_keeps_no_other_from_being_handed_over() {
    let mut ntfy = Ntfy::start_with("message-delay-limit: 5h").await;
    let sim = Simulation::begin(&ntfy.config("show_text = true")).await;
    sim.schedule("in 8 hours", "Too far", REMINDER).await;
    sim.schedule("every 2 hours", "Stretch", REMINDER).await;
    assert_eq!(hours_ahead(&ntfy.holds(&["Reminder: Stretch"; 2]).await), [2, 4]);
    let is_named = async || sim.service().push.health().await.unwrap().detail.contains("400 Bad Request");
    soon("the refusal", async {
        while !is_named().await {
            tokio::task::yield_now().await;
        }
    })
    .await;
}
