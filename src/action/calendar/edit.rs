//! Writes the iCalendar text of a new or a moved event. A move works on lines, so that all others keep their bytes.

use std::ops::Range;

use calcard::icalendar::{ICalendarEntry, ICalendarProperty as Property};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::expand::Occurrence;
use super::ics::FROM_OUTSIDE;
use super::time::Moment;
use crate::base::disk;
use crate::base::protocol::CalendarEvent;

const UTC: &str = "%Y%m%dT%H%M%SZ";
/// The properties that change with each save.
const BOOKKEEPING: [&str; 3] = ["SEQUENCE", "DTSTAMP", "LAST-MODIFIED"];

pub fn new_event(event: &CalendarEvent, uid: &str, now: Timestamp, zone: &TimeZone) -> String {
    let mut text = format!(
        "BEGIN:VCALENDAR\r\nVERSION:2.0\r\nPRODID:-//Souveraine//EN\r\nBEGIN:VEVENT\r\nUID:{uid}\r\nDTSTAMP:{}\r\n",
        now.strftime(UTC)
    );
    text.extend(
        [("DTSTART", event.start), ("DTEND", event.end)]
            .map(|(name, time)| time_line(name, time, event.all_day, None, zone)),
    );
    for (name, value) in [(Property::Summary, &event.summary), (Property::Location, &event.location)] {
        if !value.is_empty() {
            let _ = ICalendarEntry::new(name).with_value(value.as_str()).write_to(&mut text);
        }
    }
    if event.is_from_others {
        text.extend([FROM_OUTSIDE, ":TRUE\r\n"]);
    }
    text + "END:VEVENT\r\nEND:VCALENDAR\r\n"
}

/// Gives one occurrence the times of `to`. In a series, that takes a copy of the series' event for this occurrence alone.
pub fn moved(
    text: &str,
    from: &Occurrence<'_>,
    to: &CalendarEvent,
    now: Timestamp,
    zone: &TimeZone,
) -> Option<String> {
    let mut lines = lines(text);
    let Occurrence { component, event } = from;
    let block = events(&lines).into_iter().nth(component.index)?;
    let like = Some(&component.start);
    let mut added = vec![
        time_line("DTSTART", to.start, to.all_day, like, zone),
        time_line("DTEND", to.end, to.all_day, like, zone),
    ];
    added.extend(bookkeeping(component.sequence, now));
    let is_series =
        component.replaces.is_none() && (!component.repeats.is_empty() || !component.added.is_empty());
    if is_series {
        added.push(time_line("RECURRENCE-ID", event.start, component.start.is_date, like, zone));
    }
    let dropped = [&["DTSTART", "DTEND", "DURATION", "RRULE", "RDATE", "EXDATE"][..], &BOOKKEEPING].concat();
    let changed = replace(&lines[block.clone()], &dropped, added);
    lines.splice(if is_series { block.end..block.end } else { block }, changed);
    Some(lines.concat())
}

/// Returns an earlier text as a version that is newer than `sequence`, since attendees' programs ignore an older one.
pub fn revived(text: &str, sequence: i64, now: Timestamp) -> String {
    let mut lines = lines(text);
    for block in events(&lines).into_iter().rev() {
        let changed = replace(&lines[block.clone()], &BOOKKEEPING, bookkeeping(sequence, now).into());
        lines.splice(block, changed);
    }
    lines.concat()
}

/// Returns a hash of what the events say, whatever the order of their lines and however often they were saved.
pub fn fingerprint(text: &str) -> String {
    let lines = lines(text);
    let sorted = |block: Range<usize>| {
        let unfolded = |line: &String| line.replace("\r\n ", "").replace("\r\n\t", "");
        let mut lines: Vec<_> =
            replace(&lines[block], &BOOKKEEPING, Vec::new()).iter().map(unfolded).collect();
        lines.sort();
        lines.concat()
    };
    let mut events: Vec<_> = events(&lines).into_iter().map(sorted).collect();
    events.sort();
    disk::sha256_hex(events.concat().as_bytes())
}

fn bookkeeping(sequence: i64, now: Timestamp) -> [String; 3] {
    let now = now.strftime(UTC);
    [
        format!("SEQUENCE:{}\r\n", sequence.saturating_add(1)),
        format!("DTSTAMP:{now}\r\n"),
        format!("LAST-MODIFIED:{now}\r\n"),
    ]
}

/// Writes a time in the zone of `like`, or else in UTC.
fn time_line(name: &str, time: Timestamp, is_date: bool, like: Option<&Moment>, device: &TimeZone) -> String {
    let civil = |zone: &TimeZone| zone.to_datetime(time).strftime("%Y%m%dT%H%M%S").to_string();
    match like {
        _ if is_date => format!("{name};VALUE=DATE:{}\r\n", device.to_datetime(time).strftime("%Y%m%d")),
        Some(Moment { tzid: Some(tzid), zone: Some(zone), .. }) if !tzid.contains(['"', '\r', '\n']) => {
            let quote = if tzid.contains([':', ';', ',']) { "\"" } else { "" };
            format!("{name};TZID={quote}{tzid}{quote}:{}\r\n", civil(zone))
        }
        Some(Moment { zone: None, is_date: false, .. }) => format!("{name}:{}\r\n", civil(device)),
        _ => format!("{name}:{}\r\n", time.strftime(UTC)),
    }
}

/// Splits a text into its properties, each with its folds and its line end.
fn lines(text: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for line in text.lines().filter(|line| !line.is_empty()) {
        match lines.last_mut().filter(|_| line.starts_with([' ', '\t'])) {
            Some(last) => last.extend([line, "\r\n"]),
            None => lines.push(format!("{line}\r\n")),
        }
    }
    lines
}

/// Returns the lines of each `VEVENT`.
fn events(lines: &[String]) -> Vec<Range<usize>> {
    let mut events = Vec::new();
    let mut start = None;
    for (index, line) in lines.iter().enumerate() {
        if line.trim_end().eq_ignore_ascii_case("BEGIN:VEVENT") {
            start = Some(index);
        } else if line.trim_end().eq_ignore_ascii_case("END:VEVENT") {
            events.extend(start.take().map(|start| start..index + 1));
        }
    }
    events
}

/// Returns an event without its `dropped` properties, and with `added`. Its alarms, which have a `DURATION` too, stay.
fn replace(event: &[String], dropped: &[&str], added: Vec<String>) -> Vec<String> {
    let mut depth = 0;
    let is_kept = |line: &&String| {
        let name = line.split([':', ';']).next().unwrap_or_default().to_uppercase();
        depth += i32::from(name == "BEGIN") - i32::from(name == "END");
        depth != 1 || !dropped.contains(&&*name)
    };
    let mut lines: Vec<_> = event.iter().filter(is_kept).cloned().collect();
    lines.splice(1..1, added);
    lines
}
