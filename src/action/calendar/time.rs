//! The times in an iCalendar file, and the zones that they name.

use std::collections::HashMap;

use calcard::common::PartialDateTime;
use calcard::common::timezone::Tz;
use calcard::icalendar::{
    ICalendar, ICalendarComponent, ICalendarComponentType, ICalendarEntry, ICalendarProperty as Property,
    ICalendarValue,
};
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{Offset, TimeZone};
use jiff::{Timestamp, ZonedDateTime};

use crate::base::rrule::Rule;
use crate::base::text;

/// A date or a time, as a file gives it.
#[derive(Debug, Clone)]
pub struct Moment {
    pub civil: DateTime,
    /// Without a zone, it is the same time of day everywhere.
    pub zone: Option<TimeZone>,
    /// The file's name for `zone`.
    pub tzid: Option<String>,
    pub is_date: bool,
}

impl Moment {
    /// `fallback` is the zone for a moment that has none.
    pub fn in_zone(&self, fallback: &TimeZone) -> Option<ZonedDateTime> {
        self.civil.to_zoned_datetime(self.zone.as_ref().unwrap_or(fallback).clone()).ok()
    }

    pub fn timestamp(&self, fallback: &TimeZone) -> Option<Timestamp> {
        self.in_zone(fallback).map(|time| time.timestamp())
    }
}

/// The zones of one calendar, by the names that its events use.
pub struct Zones<'a> {
    calendar: &'a ICalendar,
    known: HashMap<String, Option<TimeZone>>,
    defined: HashMap<&'a str, &'a ICalendarComponent>,
}

impl<'a> Zones<'a> {
    pub fn of(calendar: &'a ICalendar) -> Self {
        let named = |zone: &'a ICalendarComponent| Some((first(zone, &Property::Tzid)?.as_text()?, zone));
        Self { calendar, known: HashMap::new(), defined: calendar.timezones().filter_map(named).collect() }
    }

    /// Reads one of the values of `entry`.
    pub fn moment(
        &mut self,
        entry: &ICalendarEntry,
        value: Option<&PartialDateTime>,
    ) -> Result<Moment, String> {
        let invalid = || format!("its {} is not a valid time", entry.name.as_str());
        let value = value.ok_or_else(invalid)?;
        let civil = civil(value).ok_or_else(invalid)?;
        let tzid = entry.tz_id().filter(|_| value.has_time() && !value.has_zone());
        let zone = match tzid {
            Some(name) => Some(
                self.find(name)
                    .ok_or_else(|| format!("its time zone {:?} is unknown", text::headline(name, 60)))?,
            ),
            None => offset(value).filter(|_| value.has_time()).map(TimeZone::fixed),
        };
        Ok(Moment { civil, zone, tzid: tzid.map(str::to_owned), is_date: !value.has_time() })
    }

    /// A zone's name comes before its definition, which is often out of date or covers only a few years.
    fn find(&mut self, name: &str) -> Option<TimeZone> {
        let resolve = || {
            let guessed = name.parse::<Tz>().ok().and_then(|zone| TimeZone::get(&zone.name()?).ok());
            // For a name such as "(UTC+05:30) Elsewhere", the guess is only its whole hours.
            let is_rough =
                guessed.as_ref().and_then(TimeZone::iana_name).is_none_or(|it| it.starts_with("Etc/GMT"));
            let defined = || from_definition(self.calendar, self.defined.get(name)?);
            TimeZone::get(name).ok().or_else(|| defined().filter(|_| is_rough)).or(guessed)
        };
        self.known.entry(name.to_owned()).or_insert_with(resolve).clone()
    }
}

pub fn first<'a>(component: &'a ICalendarComponent, name: &Property) -> Option<&'a ICalendarValue> {
    component.property(name)?.values.first()
}

pub fn civil(value: &PartialDateTime) -> Option<DateTime> {
    let [month, day, hour, minute, second] = [value.month, value.day, value.hour, value.minute, value.second]
        .map(|it| it.unwrap_or(0).cast_signed());
    let date = Date::new(value.year?.cast_signed(), month, day).ok()?;
    Some(date.to_datetime(Time::new(hour, minute, second.min(59), 0).ok()?))
}

pub fn offset(value: &PartialDateTime) -> Option<Offset> {
    let seconds = i32::from(value.tz_hour?) * 3600 + i32::from(value.tz_minute.unwrap_or(0)) * 60;
    Offset::from_seconds(if value.tz_minus { -seconds } else { seconds }).ok()
}

/// Builds a zone from the latest rules of a `VTIMEZONE`, as Outlook's "Customized Time Zone" needs.
fn from_definition(calendar: &ICalendar, zone: &ICalendarComponent) -> Option<TimeZone> {
    let start = |part: &ICalendarComponent| civil(first(part, &Property::Dtstart)?.as_partial_date_time()?);
    let latest = |kind: ICalendarComponentType| {
        let parts = zone.component_ids.iter().filter_map(|id| calendar.component_by_id(*id));
        parts.filter(|part| part.component_type == kind).max_by_key(|part| start(part))
    };
    let offset_of = |part| offset(first(part, &Property::Tzoffsetto)?.as_partial_date_time()?);
    let standard = latest(ICalendarComponentType::Standard)?;
    let daylight = latest(ICalendarComponentType::Daylight).filter(|it| offset_of(it) != offset_of(standard));
    let Some(daylight) = daylight else { return offset_of(standard).map(TimeZone::fixed) };
    let change = |part| {
        let ICalendarValue::RecurrenceRule(rule) = first(part, &Property::Rrule)? else { return None };
        let (rule, end) = Rule::parse(&rule.to_string()).ok()?;
        let ([month], [(week, weekday)], None) = (&rule.months[..], &rule.weekdays[..], end.until) else {
            return None;
        };
        Some(format!(
            "M{month}.{}.{}/{}",
            if *week == -1 { 5 } else { *week },
            (weekday + 1) % 7,
            start(part)?.time()
        ))
    };
    // POSIX counts offsets westwards.
    let [winter, summer] = [offset_of(standard)?, offset_of(daylight)?].map(|offset| -offset);
    TimeZone::posix(&format!("STD{winter}DST{summer},{},{}", change(daylight)?, change(standard)?)).ok()
}
