//! The events of the coming days, and what the agent and the body are told of them.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use tokio::sync::watch;

use super::{Calendars, Fetch};
use crate::base::protocol::{Agenda, CalendarEvent};
use crate::base::text;
use crate::device::plexus::{Evidence, key};

/// How long before an event a schedule may run.
pub const MAX_LEAD: SignedDuration = SignedDuration::from_hours(7 * 24);
const HORIZON: SignedDuration = SignedDuration::from_hours(8 * 24);
/// A longer event without attendees, such as "Office" or a journey, is no meeting.
const MAX_SOLITARY_MEETING: SignedDuration = SignedDuration::from_hours(4);
const MAX_MEETING: SignedDuration = SignedDuration::from_hours(12);
/// A calendar says only what was planned.
const WEIGHT: f64 = 0.8;

impl Calendars {
    /// Returns the events from now to a week ahead, as last read.
    pub async fn upcoming(&self) -> Arc<Agenda> {
        if !self.is_set_up() {
            return Arc::default();
        }
        let known = self.upcoming.borrow().clone();
        match known {
            Some(agenda) => agenda,
            None => Box::pin(self.renew_upcoming(Fetch::IF_MISSING)).await,
        }
    }

    /// Returns a receiver that is told whenever `upcoming` changes.
    pub fn watch(&self) -> watch::Receiver<Option<Arc<Agenda>>> {
        self.upcoming.subscribe()
    }

    /// Returns a line for the agent on the current and the next event, once `upcoming` has read them.
    pub fn summary(&self) -> Option<String> {
        let agenda = self.upcoming.borrow().clone().filter(|_| self.is_set_up())?;
        Some(summary(&agenda, &self.base.clock.now()))
    }

    pub(super) async fn renew_upcoming(&self, fetch: Fetch) -> Arc<Agenda> {
        let now = self.base.clock.now().timestamp();
        let mut agenda = self.read_all(now..now.checked_add(HORIZON).unwrap_or(now), fetch).await;
        agenda.events.iter_mut().for_each(|event| event.description = String::new());
        // A file that is being rewritten must not make its events vanish and come anew.
        if let Some(earlier) = &*self.upcoming.borrow() {
            let unread =
                earlier.events.iter().filter(|it| it.end > now && agenda.unread.contains(&it.calendar));
            agenda.events.extend(unread.cloned());
            agenda.events.sort_by_key(|event| event.start);
        }
        let agenda = Arc::new(agenda);
        self.upcoming.send_replace(Some(agenda.clone()));
        self.report_meeting(&agenda);
        agenda
    }

    /// Tells the body whether the user is in a meeting, and returns when that may next change.
    pub(super) fn report_meeting(&self, agenda: &Agenda) -> Option<Timestamp> {
        let now = self.base.clock.now().timestamp();
        let meetings = agenda.events.iter().filter(|event| is_meeting(event));
        let is_in_one = meetings.clone().any(|event| (event.start..event.end).contains(&now));
        let is_known = is_in_one || agenda.unread.is_empty();
        let evidence = is_known.then(|| Evidence::new(key::IN_MEETING, is_in_one, WEIGHT));
        self.body.set_evidence("calendar", evidence.into_iter().collect());
        meetings.flat_map(|event| [event.start, event.end]).filter(|time| *time > now).min()
    }
}

fn is_meeting(event: &CalendarEvent) -> bool {
    let longest = if event.attendees > 0 { MAX_MEETING } else { MAX_SOLITARY_MEETING };
    event.busy && !event.all_day && event.end.duration_since(event.start) <= longest
}

/// Leaves out what others wrote. As outside text in every turn, it would make each lasting instruction need consent,
/// and keep every reply from reflection.
pub(super) fn summary(agenda: &Agenda, now: &ZonedDateTime) -> String {
    let describe = |event: &CalendarEvent| {
        let what = match event {
            CalendarEvent { private: true, .. } => "a private one".to_owned(),
            CalendarEvent { is_from_others: true, .. } => "(the calendar tool has its title)".to_owned(),
            own => format!("{:?}", text::headline(own.title(), 80)),
        };
        format!("{} {what}", event.period(now))
    };
    let timed = || agenda.events.iter().filter(|event| event.busy && !event.all_day);
    let current = timed().rfind(|event| (event.start..event.end).contains(&now.timestamp()));
    let next = timed().find(|event| event.start > now.timestamp());
    let mut parts = Vec::from_iter(current.map(|event| format!("current event {}", describe(event))));
    parts.extend(next.map(|event| format!("next event {}", describe(event))));
    if !agenda.problems.is_empty() {
        parts.push("the calendar may be incomplete or out of date".into());
    } else if next.is_none() {
        parts.push("no appointment in the next 7 days".into());
    }
    parts.join("; ")
}
