//! The events of the user's calendars, as clients see them.

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize, Serializer};

use super::is_default;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Agenda {
    /// In the order of their start.
    pub events: Vec<CalendarEvent>,
    /// What is out of date or left out. The sentences may quote a calendar.
    pub problems: Vec<String>,
    /// The calendars of which nothing is known.
    pub unread: Vec<String>,
    /// The period as it was understood, such as "on Thu 2027-01-07". Only D-Bus clients get it.
    pub period: String,
}

/// One occurrence of an event.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub struct CalendarEvent {
    pub summary: String,
    #[serde(serialize_with = "with_offset")]
    pub start: Timestamp,
    #[serde(serialize_with = "with_offset")]
    pub end: Timestamp,
    pub all_day: bool,
    pub calendar: String,
    /// It changes when the event moves.
    pub id: String,
    #[serde(skip_serializing_if = "is_default")]
    pub location: String,
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
    #[serde(skip_serializing_if = "is_default")]
    pub organizer: String,
    #[serde(skip_serializing_if = "is_default")]
    pub attendees: usize,
    /// Whether it takes the user's time.
    pub busy: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub declined: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub private: bool,
    /// When its calendar was last fetched, if that is out of date.
    #[serde(skip_serializing_if = "is_default")]
    pub as_of: Option<Timestamp>,
    /// Whether someone else may have written it, as with an invitation or a feed.
    #[serde(skip)]
    pub is_from_others: bool,
    /// Its address on a CalDAV server.
    #[serde(skip)]
    pub href: Option<String>,
}

/// With the offset, the text starts with the day that the user knows the event by.
fn with_offset<S: Serializer>(time: &Timestamp, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&time.display_with_offset(TimeZone::system().to_offset(*time)))
}

impl CalendarEvent {
    pub fn title(&self) -> &str {
        if self.summary.is_empty() { "(no title)" } else { &self.summary }
    }

    /// Formats its time like `Mon 2027-03-01 09:00-10:00`, in the time zone of `now`.
    pub fn period(&self, now: &ZonedDateTime) -> String {
        const DAY: &str = "%a %Y-%m-%d";
        let [start, end] = [self.start, self.end].map(|time| now.time_zone().to_datetime(time));
        let last_day = end.date().yesterday().unwrap_or_default().max(start.date());
        let (day, from, to) = (start.strftime(DAY), start.strftime("%H:%M"), end.strftime("%H:%M"));
        match self.all_day {
            true if last_day == start.date() => format!("{day} all day"),
            true => format!("{day} to {}", last_day.strftime(DAY)),
            false if start == end => format!("{day} {from}"),
            false if start.date() == end.date() => format!("{day} {from}-{to}"),
            false => format!("{day} {from} to {} {to}", end.strftime(DAY)),
        }
    }
}
