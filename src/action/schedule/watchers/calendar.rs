//! Watches the calendars for an event that is about to start.

use jiff::{SignedDuration, ZonedDateTime};

use super::{Fact, Failure, Watcher};
use crate::action::calendar::NOT_SET_UP;
use crate::action::schedule::job::Task;
use crate::base::protocol::CalendarEvent;
use crate::base::text;

/// How far ahead a new job's title is looked for.
const SEARCHED: SignedDuration = SignedDuration::from_hours(366 * 24);

pub async fn watch(watcher: &Watcher, lead: SignedDuration, title: &str) -> Failure {
    let super::Sources { base, calendars, wakes_device } = &watcher.sources;
    let is_wanted = |event: &&CalendarEvent| match title {
        "" => event.busy && !event.all_day,
        words => !event.declined && text::has_words(&event.summary, words),
    };
    if watcher.is_check && !title.is_empty() && calendars.is_set_up() {
        let now = base.clock.now().timestamp();
        let year = calendars.agenda(now..now.checked_add(SEARCHED).unwrap_or(now)).await;
        if year.unread.is_empty() && !year.events.iter().any(|event| is_wanted(&event)) {
            return Err(format!("no event of the coming year has {title:?} in its title"));
        }
    }
    let mut changes = calendars.watch();
    loop {
        let agenda = calendars.upcoming().await;
        if !calendars.is_set_up() {
            return Err(NOT_SET_UP.into());
        }
        let now = base.clock.now();
        let due = agenda
            .events
            .iter()
            .filter(is_wanted)
            .map(|event| (event.start.saturating_sub(lead).unwrap_or(event.start), event));
        let (near, later): (Vec<_>, Vec<_>) = due.partition(|(time, _)| *time <= now.timestamp());
        let unfinished = near.into_iter().filter(|(_, event)| event.end > now.timestamp());
        watcher
            .report(unfinished.map(|(time, event)| Fact::new(&event.id, Some(time), describe(event, &now))));
        let next = later.iter().map(|(time, _)| *time).min();
        let wakes_device = *wakes_device && matches!(watcher.job.task, Task::Reminder { .. });
        tokio::select! {
            () = base.clock.sleep_until(next, wakes_device) => {}
            _ = changes.changed() => {}
        }
    }
}

fn describe(event: &CalendarEvent, now: &ZonedDateTime) -> String {
    let start = now.time_zone().to_datetime(event.start);
    let when = match (event.all_day, start.date() == now.date()) {
        (true, _) => start.strftime("on %a %Y-%m-%d"),
        (false, true) => start.strftime("at %H:%M"),
        (false, false) => start.strftime("on %a at %H:%M"),
    };
    let verb = if event.start <= now.timestamp() { "began" } else { "starts" };
    match event {
        // A heartbeat is told this too.
        CalendarEvent { private: true, .. } => format!("A private event {verb} {when}"),
        _ if event.location.is_empty() => format!("{} {verb} {when}", event.title()),
        _ => format!("{} {verb} {when} ({})", event.title(), event.location),
    }
}
