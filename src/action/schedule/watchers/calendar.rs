//! Watches the calendars for an event that is about to start.

use jiff::{SignedDuration, ZonedDateTime};

use super::{Fact, Failure, Sources, Watcher};
use crate::action::calendar::NOT_SET_UP;
use crate::action::schedule::job::{Job, Task};
use crate::action::schedule::times::{Watch, When};
use crate::base::protocol::CalendarEvent;
use crate::base::text;

/// How far ahead a new job's title is looked for.
const SEARCHED: SignedDuration = SignedDuration::from_hours(366 * 24);

pub async fn watch(watcher: &Watcher, lead: SignedDuration, title: &str) -> Failure {
    let Sources { base, calendars, wakes_device } = &watcher.sources;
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
            .filter(|event| is_wanted(event, title))
            .map(|event| (event.start.saturating_sub(lead).unwrap_or(event.start), event));
        let (near, later): (Vec<_>, Vec<_>) = due.partition(|(time, _)| *time <= now.timestamp());
        let unfinished = near.into_iter().filter(|(_, event)| event.end > now.timestamp());
        // A new title makes no new event. Nor does a calendar that could not be read for a while.
        let fact = |(time, event): (_, &CalendarEvent)| {
            Fact::new(format!("{} {}", event.calendar, event.start), Some(time), describe(event, &now))
        };
        if watcher.is_check || agenda.unread.is_empty() || !agenda.events.is_empty() {
            watcher.report(unfinished.map(fact));
        }
        let next = later.iter().map(|(time, _)| *time).min();
        let wakes_device = *wakes_device && matches!(watcher.job.task, Task::Reminder { .. });
        tokio::select! {
            () = base.clock.sleep_until(next, wakes_device) => {}
            _ = changes.changed() => {}
        }
    }
}

/// Returns a sentence that names the first event that a new job will run for, and fails if its title matches none.
/// Another caller than the owner learns no title, and nothing of private events.
pub async fn confirm(sources: &Sources, job: &Job, is_owner: bool) -> Result<Option<String>, String> {
    let When::Watching { watch: Watch::Event { lead, title }, .. } = &job.when else { return Ok(None) };
    let now = sources.base.clock.now();
    let start = now.timestamp();
    let year = sources.calendars.agenda(start..start.checked_add(SEARCHED).unwrap_or(start)).await;
    let found: Vec<_> =
        year.events.iter().filter(|it| is_wanted(it, title) && (is_owner || !it.private)).collect();
    let name = |event: &CalendarEvent| {
        format!("{}, {}", if is_owner { event.title() } else { "the event" }, event.period(&now))
    };
    match (found.iter().find(|event| event.start.duration_since(start) > *lead), found.first()) {
        (Some(next), _) => Ok(Some(format!("It first runs before {}.", name(next)))),
        _ if title.is_empty() || !year.unread.is_empty() => Ok(None),
        (None, Some(near)) => Err(format!("it is too late for that before {}", name(near))),
        (None, None) => Err(format!("no event of the coming year has {title:?} in its title")),
    }
}

fn is_wanted(event: &CalendarEvent, title: &str) -> bool {
    match title {
        "" => event.busy && !event.all_day,
        words => !event.declined && text::has_words(&event.summary, words),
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
