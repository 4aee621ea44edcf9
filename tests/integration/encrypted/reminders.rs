//! Reminders on devices whose services run, and sync by themselves.

use super::{pair, sync_all};
use crate::support::{Desktop, soon};

#[tokio::test]
async fn a_reminder_that_nobody_answered_shows_at_the_next_unlock_and_done_ends_it_on_both() {
    let (laptop, phone, _remote) = pair().await;
    let (mut on_laptop, mut on_phone) = (Desktop::start(&laptop).await, Desktop::start(&phone).await);
    let _servers = (laptop.start().await, phone.start().await);
    let at_phone = phone.client().await;
    at_phone.report("locked", true).await.unwrap();
    laptop.ok(&["remind", "in 1 second", "Pills"]).await;
    let first = on_laptop.next().await;
    laptop.sync_all().await;

    at_phone.report("locked", false).await.unwrap();
    let mut second = on_phone.next().await;
    while second.text != "Pills" {
        second = on_phone.next().await;
    }
    while on_phone.closed.try_recv().is_ok() {}
    on_phone.press(second.number, "done").await;
    phone.sync_all().await;

    laptop.sync_all().await;
    assert_eq!(soon("the laptop's to close", on_laptop.closed.recv()).await, Some(first.number));
    sync_all(&[&laptop, &phone]).await;
    for device in [&laptop, &phone] {
        assert!(device.schedules().await.is_empty());
        assert_eq!(device.entries("notice").await.len(), 1);
    }
}
