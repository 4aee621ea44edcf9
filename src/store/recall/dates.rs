//! Finds the day, month or year that a question names.

use std::ops::Range;
use std::sync::LazyLock;

use jiff::civil::Date;
use jiff::{Span, ToSpan};
use regex::{Captures, Regex};

/// How many years back a date without a year may lie.
const YEARS_BACK: i16 = 20;
#[rustfmt::skip]
const MONTHS: [&str; 12] = [
    "january", "february", "march", "april", "may", "june", "july", "august", "september", "october", "november", "december",
];

static DATE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let months = MONTHS.join("|");
    let forms = [
        r"(?<iso_year>\d{4})-(?<iso_month>\d\d)(?:-(?<iso_day>\d\d))?".to_owned(),
        format!(
            r"(?<in>in |during )?(?:(?<day>\d\d?)(?:st|nd|rd|th)? (?:of )?)?(?<month>{months})(?: (?<day_after>\d\d?)(?:st|nd|rd|th)?\b)?(?:,? ?(?<year>\d{{4}}))?"
        ),
        r"(?<relative>today|yesterday|(?:this|last) (?:week|month|year))".to_owned(),
        r"(?<only_year>(?:19|20)\d\d)".to_owned(),
    ];
    Regex::new(&format!(r"(?-u)\b(?:{})\b", forms.join("|"))).ok()
});

#[derive(Debug, Clone, PartialEq)]
pub struct NamedDate {
    /// The days that it may mean, the latest first. Without a year, there is a range for each year.
    pub ranges: Vec<Range<Date>>,
    /// The question's words for it, in lower case.
    pub words: String,
}

pub fn find(question: &str, today: Date) -> Option<NamedDate> {
    let question = question.to_lowercase();
    // Most questions name no date, and need not pay for compiling the pattern.
    let cues = ["today", "yesterday", "week", "month", "year", "19", "20"];
    if !MONTHS.iter().chain(&cues).any(|cue| question.contains(cue)) {
        return None;
    }
    let named =
        |found: Captures<'_>| Some(NamedDate { ranges: ranges(&found, today)?, words: found[0].to_owned() });
    DATE.as_ref()?.captures_iter(&question).find_map(named)
}

fn ranges(found: &Captures<'_>, today: Date) -> Option<Vec<Range<Date>>> {
    let number =
        |names: &[&str]| names.iter().find_map(|name| found.name(name)?.as_str().parse::<i16>().ok());
    if let Some(words) = found.name("relative") {
        return Some(vec![relative(words.as_str(), today)?]);
    }
    let year = number(&["iso_year", "year", "only_year"]);
    let day = number(&["iso_day", "day", "day_after"]);
    let name = found.name("month").map(|name| name.as_str());
    let month = number(&["iso_month"])
        .or((1..).zip(MONTHS).find(|(_, it)| Some(*it) == name).map(|(month, _)| month));
    // By itself, "may" is most often the verb.
    if name == Some("may") && year.is_none() && day.is_none() && found.name("in").is_none() {
        return None;
    }
    let years = year.map_or(today.year() - YEARS_BACK..=today.year(), |year| year..=year);
    let ranges: Vec<_> = years.rev().filter_map(|year| days(year, month, day)).collect();
    Some(ranges).filter(|ranges| !ranges.is_empty())
}

/// Returns the days of a year, a month or a day.
pub fn days(year: i16, month: Option<i16>, day: Option<i16>) -> Option<Range<Date>> {
    let length = if day.is_some() {
        1.days()
    } else if month.is_some() {
        1.months()
    } else {
        1.years()
    };
    let first =
        Date::new(year, month.unwrap_or(1).try_into().ok()?, day.unwrap_or(1).try_into().ok()?).ok()?;
    Some(first..first.checked_add(length).ok()?)
}

fn relative(words: &str, today: Date) -> Option<Range<Date>> {
    let (start, length): (Date, Span) = match words.rsplit(' ').next()? {
        "week" => (today.checked_sub(today.weekday().to_monday_zero_offset().days()).ok()?, 1.weeks()),
        "month" => (today.first_of_month(), 1.months()),
        "year" => (today.first_of_year(), 1.years()),
        _ => (today, 1.days()),
    };
    let is_previous = words == "yesterday" || words.starts_with("last");
    let start = if is_previous { start.checked_sub(length).ok()? } else { start };
    Some(start..start.checked_add(length).ok()?)
}

#[cfg(test)]
#[test]
fn dates_are_found_as_people_write_them() {
    let first = |question| {
        let found = find(question, jiff::civil::date(2026, 12, 31))?;
        Some(format!("{} {}", found.ranges[0].start, found.ranges[0].end))
    };
    for (question, days) in [
        ("What did we do in March?", Some("2026-03-01 2026-04-01")),
        ("on 6th of March, 2024", Some("2024-03-06 2024-03-07")),
        ("March 6 2024", Some("2024-03-06 2024-03-07")),
        ("May 2023", Some("2023-05-01 2023-06-01")),
        ("29 February", Some("2024-02-29 2024-03-01")),
        ("notes of 2024-03-06", Some("2024-03-06 2024-03-07")),
        ("last week", Some("2026-12-21 2026-12-28")),
        ("yesterday", Some("2026-12-30 2026-12-31")),
        ("in 2019", Some("2019-01-01 2020-01-01")),
        ("may I see the marching band", None),
        ("9999-99-99", None),
    ] {
        assert_eq!(first(question).as_deref(), days, "{question}");
    }
}
