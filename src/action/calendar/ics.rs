//! Reads the events of an iCalendar text (RFC 5545), with their rules still unexpanded.

use std::borrow::Cow;
use std::sync::LazyLock;

use calcard::icalendar::{
    ICalendar, ICalendarComponent, ICalendarDuration, ICalendarEntry, ICalendarParameterName as Parameter,
    ICalendarPeriod, ICalendarProperty as Property, ICalendarRecurrenceRule, ICalendarValue,
};
use calcard::{Entry, Parser};
use jiff::Span;
use jiff::tz::TimeZone;
use regex::Regex;

use super::time::{self, Moment, Zones, first};
use crate::base::protocol::CalendarEvent;
use crate::base::rrule::Rule;
use crate::base::text;

/// Marks an event that the agent added after it had read outside text.
pub const FROM_OUTSIDE: &str = "X-SOUVERAINE-OUTSIDE";
const MAX_LINE_CHARACTERS: usize = 200;
const MAX_DESCRIPTION_BYTES: usize = 4000;

/// One `VEVENT`: a single event, a series, or one changed occurrence of a series.
#[derive(Debug, Clone)]
pub struct Component {
    /// What all of its occurrences share.
    pub event: CalendarEvent,
    pub uid: String,
    /// How many `VEVENT`s come before it in its text.
    pub index: usize,
    pub sequence: i64,
    pub start: Moment,
    pub length: Span,
    pub repeats: Vec<Repeat>,
    /// Further starts, each perhaps with a length of its own.
    pub added: Vec<(Moment, Option<Span>)>,
    pub excluded: Vec<Moment>,
    /// The original start of the occurrence that this one replaces.
    pub replaces: Option<Moment>,
    pub is_cancelled: bool,
}

#[derive(Debug, Clone)]
pub struct Repeat {
    pub rule: Rule,
    pub count: Option<u32>,
    pub until: Option<Moment>,
}

#[derive(Default)]
pub struct Parsed {
    pub components: Vec<Component>,
    /// A sentence for each event that cannot be read.
    pub problems: Vec<String>,
}

/// Decodes a file or a response. Lines are unfolded first, since some programs fold in the middle of a character.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    let fold = regex::bytes::Regex::new("\r?\n[ \t]").ok().filter(|_| !text::has_utf16_mark(bytes));
    let unfolded = fold.map_or(bytes.into(), |fold| fold.replace_all(bytes, b""));
    text::decode(&unfolded).map(|text| text::normalize(&text)).map_err(|error| error.to_string())
}

/// The parser takes whatever it is given, so a login page or half a download would read as an empty calendar.
pub fn check(text: &str) -> Result<(), String> {
    let is =
        |line: Option<&str>, wanted: &str| line.is_some_and(|line| line.trim().eq_ignore_ascii_case(wanted));
    if !is(text.trim_start().lines().next(), "BEGIN:VCALENDAR") {
        return Err("it is not a calendar in the iCalendar format".into());
    }
    if !is(text.trim_end().lines().next_back(), "END:VCALENDAR") {
        return Err("it is cut short: its last line is not END:VCALENDAR".into());
    }
    Ok(())
}

/// `username` may be the user's mail address, by which a declined invitation is recognised.
pub fn parse(text: &str, username: Option<&str>, zone: &TimeZone) -> Result<Parsed, String> {
    check(text)?;
    let mut parsed = Parsed::default();
    let text = tidy(text.trim_start());
    let mut parser = Parser::new(&text);
    let mut index = 0;
    loop {
        let calendar = match parser.entry() {
            Entry::ICalendar(calendar) => calendar,
            Entry::Eof => return Ok(parsed),
            _ => continue,
        };
        let mut reader = Reader { zones: Zones::of(&calendar), zone, own: [username, name_of(&calendar)] };
        for event in calendar.components.iter().filter(|it| it.component_type.is_event()) {
            match reader.component(event, index) {
                Ok(component) => parsed.components.push(component),
                Err(why) => {
                    let title = if is_private(event) {
                        "a private event".into()
                    } else {
                        format!("{:?}", line(event, &Property::Summary))
                    };
                    parsed.problems.push(format!("{title} is left out: {why}"));
                }
            }
            index += 1;
        }
    }
}

/// Removes what would cost a whole event: space after the name of a component, and a rule or a list that is empty.
fn tidy(text: &str) -> Cow<'_, str> {
    static SLIPS: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(
            r"(?imR)^((?:BEGIN|END):[A-Z]+)[ \t]+$|^(?:(?:RRULE|EXDATE|RDATE)(?:;[^:\r\n]*)?:[ \t]*\r?\n)+([A-Z])",
        )
        .ok()
    });
    SLIPS.as_ref().map_or(text.into(), |slips| slips.replace_all(text, "$1$2"))
}

/// Google names a person's main calendar by their mail address.
fn name_of(calendar: &ICalendar) -> Option<&str> {
    extension(calendar.components.first()?, "X-WR-CALNAME")
}

struct Reader<'a> {
    zones: Zones<'a>,
    zone: &'a TimeZone,
    /// What may be the user's mail address.
    own: [Option<&'a str>; 2],
}

impl Reader<'_> {
    fn component(&mut self, event: &ICalendarComponent, index: usize) -> Result<Component, String> {
        let replaces = self.moment(event, &Property::RecurrenceId)?;
        let start = self.moment(event, &Property::Dtstart)?.or(replaces.clone()).ok_or("it has no start")?;
        if event.property(&Property::RecurrenceId).is_some_and(|id| id.has_parameter(&Parameter::Range)) {
            return Err("it changes all later occurrences, which are shown as they were before".into());
        }
        if event.has_property(&Property::Exrule) {
            return Err("EXRULE is not supported".into());
        }
        let rules = event.properties(&Property::Rrule).flat_map(|entry| &entry.values);
        Ok(Component {
            event: self.details(event, &start),
            uid: event.uid().unwrap_or_default().to_owned(),
            index,
            sequence: first(event, &Property::Sequence).and_then(ICalendarValue::as_integer).unwrap_or(0),
            length: self.length(event, &start)?,
            repeats: rules.map(repeat).collect::<Result<_, _>>()?,
            added: self.dates(event, &Property::Rdate)?,
            excluded: self.dates(event, &Property::Exdate)?.into_iter().map(|(moment, _)| moment).collect(),
            replaces,
            is_cancelled: line(event, &Property::Status).eq_ignore_ascii_case("CANCELLED"),
            start,
        })
    }

    fn details(&self, event: &ICalendarComponent, start: &Moment) -> CalendarEvent {
        let has_declined = |attendee: &ICalendarEntry| {
            let is_own =
                |address: &str| self.own.iter().flatten().any(|own| own.eq_ignore_ascii_case(address));
            attendee.calendar_address().is_some_and(is_own)
                && parameter(attendee, &Parameter::Partstat) == Some("DECLINED")
        };
        let declined = event.properties(&Property::Attendee).any(has_declined);
        let is_free = line(event, &Property::Transp).eq_ignore_ascii_case("TRANSPARENT")
            || extension(event, "X-MICROSOFT-CDO-BUSYSTATUS") == Some("FREE");
        let organizer = event.property(&Property::Organizer);
        let name = organizer.and_then(|it| parameter(it, &Parameter::Cn).or(it.calendar_address()));
        let description =
            first(event, &Property::Description).and_then(ICalendarValue::as_text).unwrap_or_default();
        let attendees = event.properties(&Property::Attendee).count();
        CalendarEvent {
            summary: line(event, &Property::Summary),
            location: line(event, &Property::Location),
            description: text::clip(description.trim(), MAX_DESCRIPTION_BYTES).into_owned(),
            organizer: text::headline(name.unwrap_or_default(), MAX_LINE_CHARACTERS),
            all_day: start.is_date || extension(event, "X-MICROSOFT-CDO-ALLDAYEVENT") == Some("TRUE"),
            busy: !is_free && !declined,
            private: is_private(event),
            is_from_others: organizer.is_some() || attendees > 0 || extension(event, FROM_OUTSIDE).is_some(),
            attendees,
            declined,
            ..CalendarEvent::default()
        }
    }

    fn moment(&mut self, event: &ICalendarComponent, name: &Property) -> Result<Option<Moment>, String> {
        let read = |entry: &ICalendarEntry| {
            self.zones.moment(entry, entry.values.first().and_then(ICalendarValue::as_partial_date_time))
        };
        event.property(name).map(read).transpose()
    }

    fn dates(
        &mut self,
        event: &ICalendarComponent,
        name: &Property,
    ) -> Result<Vec<(Moment, Option<Span>)>, String> {
        let values =
            event.properties(name).flat_map(|entry| entry.values.iter().map(move |value| (entry, value)));
        let date = |(entry, value): (_, &ICalendarValue)| match value {
            ICalendarValue::Period(ICalendarPeriod::Duration { start, duration }) => {
                Ok((self.zones.moment(entry, Some(start))?, span(duration)))
            }
            ICalendarValue::Period(ICalendarPeriod::Range { start, end }) => {
                let start = self.zones.moment(entry, Some(start))?;
                let length = between(&start, &self.zones.moment(entry, Some(end))?, self.zone);
                Ok((start, length))
            }
            other => Ok((self.zones.moment(entry, other.as_partial_date_time())?, None)),
        };
        values.map(date).collect()
    }

    fn length(&mut self, event: &ICalendarComponent, start: &Moment) -> Result<Span, String> {
        let length = match (self.moment(event, &Property::Dtend)?, first(event, &Property::Duration)) {
            (Some(end), _) => between(start, &end, self.zone),
            (None, Some(ICalendarValue::Duration(duration))) => span(duration),
            (None, Some(_)) => None,
            (None, None) => Some(Span::new()),
        };
        let length = length.ok_or("its end is not valid")?;
        Ok(if length.is_positive() { length } else { Span::new().days(i8::from(start.is_date)) })
    }
}

/// Whole days stay whole across a change of the clocks. Other lengths are elapsed time.
fn between(start: &Moment, end: &Moment, zone: &TimeZone) -> Option<Span> {
    if start.is_date {
        return start.civil.date().until(end.civil.date()).ok();
    }
    let start = start.in_zone(zone)?;
    Span::new()
        .try_seconds(end.timestamp(start.time_zone())?.duration_since(start.timestamp()).as_secs())
        .ok()
}

fn span(duration: &ICalendarDuration) -> Option<Span> {
    let [weeks, days, hours, minutes, seconds] =
        [duration.weeks, duration.days, duration.hours, duration.minutes, duration.seconds].map(i64::from);
    let span = Span::new()
        .try_days(weeks * 7 + days)
        .ok()?
        .try_seconds((hours * 60 + minutes) * 60 + seconds)
        .ok()?;
    Some(if duration.neg { -span } else { span })
}

fn repeat(value: &ICalendarValue) -> Result<Repeat, String> {
    let ICalendarValue::RecurrenceRule(rule) = value else { return Err("its rule is not valid".into()) };
    let until = |until| {
        let civil = time::civil(until).ok_or("the end of its rule is not valid")?;
        let civil = if until.has_time() { civil } else { civil.date().at(23, 59, 59, 0) };
        Ok::<_, &str>(Moment {
            civil,
            zone: time::offset(until).map(TimeZone::fixed),
            tzid: None,
            is_date: false,
        })
    };
    let endless = ICalendarRecurrenceRule { until: None, count: None, ..(**rule).clone() };
    Ok(Repeat {
        rule: Rule::parse(&endless.to_string())?.0,
        count: rule.count.filter(|count| *count > 0),
        until: rule.until.as_ref().map(until).transpose()?,
    })
}

fn is_private(event: &ICalendarComponent) -> bool {
    !["", "PUBLIC"].contains(&&*line(event, &Property::Class).to_uppercase())
}

fn line(event: &ICalendarComponent, name: &Property) -> String {
    let text = first(event, name).and_then(ICalendarValue::as_text).unwrap_or_default();
    text::headline(&text.trim().replace('\n', ", "), MAX_LINE_CHARACTERS)
}

fn parameter<'a>(entry: &'a ICalendarEntry, name: &Parameter) -> Option<&'a str> {
    entry.parameter(name)?.as_text()
}

fn extension<'a>(component: &'a ICalendarComponent, name: &str) -> Option<&'a str> {
    component
        .entries
        .iter()
        .find(|entry| entry.name.as_str().eq_ignore_ascii_case(name))?
        .values
        .first()?
        .as_text()
}
