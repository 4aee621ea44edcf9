//! Schedules and the gate, when the disk or the clock fails.

use std::fs;

use super::life::{Life, march};
use super::soon;
use crate::nervous::{self, Event};
use crate::schedule::Task;

const REMINDER: Task = Task::Reminder { until_done: false };

#[tokio::test]
async fn a_book_that_cannot_be_read_is_named_and_not_replaced_and_stops_no_reminder() {
    let mut life = Life::begin("").await;
    let book = life.service().folder().state("schedules.json");
    life.stop().await;
    // A link to itself cannot be read, not even by root, but it can be replaced.
    std::os::unix::fs::symlink(&book, &book).unwrap();
    life.restart().await;
    let mut events = life.service().nerves().listen();
    life.schedule("every 2 days", "Water", REMINDER).await;
    for hour in [1, 2] {
        life.schedule("in 1 hour", "Bread", REMINDER).await;
        life.jump_to(march(1, hour, 0));
        soon("the reminder", nervous::next(&mut events, |it| matches!(it, Event::Due { .. }))).await;
    }
    let (_, faults) = life.service().reach().schedules.list(&life.agent().id).await;
    assert!(fs::read_link(&book).is_ok() && faults[0].contains("schedules.json"), "{faults:?}");
}
