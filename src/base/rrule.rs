//! One recurrence rule of RFC 5545: its text, and the times that it gives on a day.
//!
//! A day is tested against the rule directly, so finding the next time costs the same however old the rule is.

use std::fmt;
use std::ops::RangeInclusive;

use jiff::Span;
use jiff::civil::{Date, DateTime, Time};

const DAYS: [&str; 7] = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"];
pub const MAX_INTERVAL: i32 = 1000;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Frequency {
    Minutely,
    Hourly,
    #[default]
    Daily,
    Weekly,
    Monthly,
    Yearly,
}

const FREQUENCIES: [(Frequency, &str); 6] = [
    (Frequency::Minutely, "MINUTELY"),
    (Frequency::Hourly, "HOURLY"),
    (Frequency::Daily, "DAILY"),
    (Frequency::Weekly, "WEEKLY"),
    (Frequency::Monthly, "MONTHLY"),
    (Frequency::Yearly, "YEARLY"),
];

/// An empty list means that the rule lacks that part. A negative number counts from the end.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Rule {
    pub frequency: Frequency,
    pub interval: i32,
    /// Which one in the month or year, with 0 for each; and the weekday, with 0 for Monday.
    pub weekdays: Vec<(i8, i8)>,
    pub month_days: Vec<i8>,
    pub months: Vec<i8>,
    pub hours: Vec<i8>,
    pub minutes: Vec<i8>,
    /// Which of a period's days count.
    pub positions: Vec<i8>,
    pub week_start: i8,
    /// Whether the times lie in the night after each day. RFC 5545 has no part for that.
    pub is_night_after: bool,
}

/// The parts of a rule that end it, as they were written.
#[derive(Default)]
pub struct End {
    pub count: Option<usize>,
    pub until: Option<String>,
}

impl Rule {
    /// Reads the text after `RRULE:`, in upper case.
    pub fn parse(text: &str) -> Result<(Self, End), String> {
        let mut rule = Self { interval: 1, ..Self::default() };
        let mut end = End::default();
        for part in text.split(';').filter(|part| !part.is_empty()) {
            let (name, value) = part.split_once('=').unwrap_or((part, ""));
            rule.set(name, value, &mut end)
                .ok_or_else(|| format!("the rule's part {part} is invalid, or not supported"))?;
        }
        if !text.split(';').any(|part| part.starts_with("FREQ=")) {
            return Err("the rule has no FREQ".into());
        }
        let picks_among_times =
            rule.frequency < Frequency::Weekly || rule.hours.len() > 1 || rule.minutes.len() > 1;
        if !rule.positions.is_empty() && picks_among_times {
            return Err("BYSETPOS is supported only to choose days, in a rule with one time of day".into());
        }
        Ok((rule, end))
    }

    fn set(&mut self, name: &str, value: &str, end: &mut End) -> Option<()> {
        let numbers = |range: RangeInclusive<i8>| {
            let is_valid = |number: &i8| range.contains(number) && (*number != 0 || *range.start() == 0);
            value.split(',').map(|number| number.parse().ok().filter(is_valid)).collect::<Option<Vec<_>>>()
        };
        let day = |name: &str| (0..).zip(DAYS).find(|(_, it)| *it == name).map(|(day, _)| day);
        let weekday = |text: &str| {
            let (nth, name) = text.split_at_checked(text.len().checked_sub(2)?)?;
            Some((
                if nth.is_empty() {
                    0
                } else {
                    nth.parse().ok().filter(|it: &i8| (-53..=53).contains(it))?
                },
                day(name)?,
            ))
        };
        match name {
            "FREQ" => self.frequency = FREQUENCIES.iter().find(|(_, name)| *name == value)?.0,
            "INTERVAL" => self.interval = value.parse().ok().filter(|it| (1..=MAX_INTERVAL).contains(it))?,
            "BYDAY" => self.weekdays = value.split(',').map(weekday).collect::<Option<_>>()?,
            "BYMONTHDAY" => self.month_days = numbers(-31..=31)?,
            "BYMONTH" => self.months = numbers(1..=12)?,
            "BYHOUR" => self.hours = numbers(0..=23)?,
            "BYMINUTE" => self.minutes = numbers(0..=59)?,
            "BYSECOND" if value == "0" => {}
            "BYSETPOS" => self.positions = numbers(-31..=31)?,
            "WKST" => self.week_start = day(value)?,
            "X-NIGHT-AFTER" => self.is_night_after = value == "TRUE",
            "COUNT" => end.count = Some(value.parse().ok()?),
            "UNTIL" => end.until = Some(value.to_owned()),
            _ => return None,
        }
        Some(())
    }

    /// Returns the times on a day, the earliest first. Whatever the rule leaves open is as in `start`.
    pub fn times_on(&self, day: Date, start: DateTime) -> Vec<Time> {
        let day = if self.is_night_after { day.yesterday().unwrap_or(day) } else { day };
        if !self.has_day(day, start.date()) || !self.has_position(day, start.date()) {
            return Vec::new();
        }
        let days_since = start.date().duration_until(day).as_hours() / 24;
        let is_in_step = |hour: i8, minute: i8| {
            let hours = days_since * 24 + i64::from(hour - start.hour());
            let steps = match self.frequency {
                Frequency::Minutely => hours * 60 + i64::from(minute - start.minute()),
                Frequency::Hourly => hours,
                _ => 0,
            };
            steps % i64::from(self.interval) == 0
        };
        let choose = |listed: &[i8], own: Frequency, of_start: i8, count: i8| -> Vec<i8> {
            let is_chosen = |it: &i8| {
                if listed.is_empty() { self.frequency <= own || *it == of_start } else { listed.contains(it) }
            };
            (0..count).filter(is_chosen).collect()
        };
        let minutes = choose(&self.minutes, Frequency::Minutely, start.minute(), 60);
        let hours = choose(&self.hours, Frequency::Hourly, start.hour(), 24).into_iter();
        let times = hours.flat_map(|hour| minutes.iter().map(move |minute| (hour, *minute)));
        times
            .filter(|(hour, minute)| is_in_step(*hour, *minute))
            .filter_map(|(hour, minute)| Time::new(hour, minute, start.second(), 0).ok())
            .collect()
    }

    /// Returns roughly how many more steps `times_on` may take than it does for a plain rule.
    pub fn cost(&self) -> usize {
        let days_in_period = [0, 0, 0, 7, 31, 366][self.frequency as usize];
        let lists = self.weekdays.len() + self.month_days.len() + self.months.len();
        let searched = if self.positions.is_empty() { 1 } else { 1 + days_in_period / 8 };
        searched * (1 + lists / 16) + (self.hours.len() + self.minutes.len() + self.positions.len()) / 4 - 1
    }

    fn has_day(&self, day: Date, start: Date) -> bool {
        let names_days = !self.weekdays.is_empty() || !self.month_days.is_empty();
        let is_like_start = match self.frequency {
            _ if names_days => true,
            Frequency::Weekly => day.weekday() == start.weekday(),
            Frequency::Monthly => day.day() == start.day(),
            Frequency::Yearly => {
                day.day() == start.day() && (day.month() == start.month() || !self.months.is_empty())
            }
            _ => true,
        };
        let from_end = day.day() - day.days_in_month() - 1;
        is_like_start
            && (self.months.is_empty() || self.months.contains(&day.month()))
            && (self.month_days.is_empty()
                || self.month_days.iter().any(|it| [day.day(), from_end].contains(it)))
            && (self.weekdays.is_empty()
                || self.weekdays.iter().any(|weekday| self.is_weekday(day, *weekday)))
            && (self.frequency < Frequency::Daily
                || (self.period(day) - self.period(start)) % i64::from(self.interval) == 0)
    }

    fn is_weekday(&self, day: Date, (nth, weekday): (i8, i8)) -> bool {
        let (number, length) = if self.frequency == Frequency::Yearly && self.months.is_empty() {
            (day.day_of_year(), day.days_in_year())
        } else {
            (day.day().into(), day.days_in_month().into())
        };
        day.weekday().to_monday_zero_offset() == weekday
            && [0, (number - 1) / 7 + 1, (number - length) / 7 - 1].contains(&nth.into())
    }

    /// Returns the number of the day, week, month or year that `day` lies in.
    fn period(&self, day: Date) -> i64 {
        // The first of January 2001 was a Monday.
        let days = jiff::civil::date(2001, 1, 1).duration_until(day).as_hours() / 24;
        match self.frequency {
            Frequency::Yearly => day.year().into(),
            Frequency::Monthly => i64::from(day.year()) * 12 + i64::from(day.month()),
            Frequency::Weekly => (days - i64::from(self.week_start)).div_euclid(7),
            _ => days,
        }
    }

    fn has_position(&self, day: Date, start: Date) -> bool {
        let count = |step: i8| {
            let days = day
                .series(Span::new().days(step))
                .take_while(|other| self.period(*other) == self.period(day));
            i8::try_from(days.filter(|other| self.has_day(*other, start)).count()).unwrap_or(i8::MAX)
        };
        self.positions.is_empty()
            || [count(-1), -count(1)].iter().any(|position| self.positions.contains(position))
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |numbers: &[i8]| numbers.iter().map(i8::to_string).collect::<Vec<_>>().join(",");
        let weekday = |(nth, day): &(i8, i8)| {
            format!("{}{}", if *nth == 0 { String::new() } else { nth.to_string() }, DAYS[*day as usize])
        };
        let unless = |is_usual: bool, value: &str| if is_usual { String::new() } else { value.to_owned() };
        let parts = [
            ("FREQ", FREQUENCIES[self.frequency as usize].1.to_owned()),
            ("INTERVAL", unless(self.interval == 1, &self.interval.to_string())),
            ("BYMONTH", list(&self.months)),
            ("BYMONTHDAY", list(&self.month_days)),
            ("BYDAY", self.weekdays.iter().map(weekday).collect::<Vec<_>>().join(",")),
            ("BYHOUR", list(&self.hours)),
            ("BYMINUTE", list(&self.minutes)),
            ("BYSETPOS", list(&self.positions)),
            ("WKST", unless(self.week_start == 0, DAYS[self.week_start as usize])),
            ("X-NIGHT-AFTER", unless(!self.is_night_after, "TRUE")),
        ];
        let parts = parts
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| format!("{name}={value}"));
        f.write_str(&parts.collect::<Vec<_>>().join(";"))
    }
}

#[cfg(test)]
#[path = "../testing/fuzz/recurrence_rules.rs"]
mod fuzz;
