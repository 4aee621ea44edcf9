//! Parses a day, such as "tomorrow", "next friday", "the 15th" or "3 March 2027".

use jiff::Span;
use jiff::civil::{Date, Weekday};

pub const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
pub const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
pub const LEAP_YEAR: i16 = 2000;
const SATURDAY: i8 = 5;

/// Returns the dates that the words could mean, earliest first.
pub fn parse(words: &[&str], today: Date) -> Option<Vec<Date>> {
    let ahead = |days: i8| today.checked_add(Span::new().days(days)).ok();
    let since_monday = today.weekday().to_monday_zero_offset();
    let until = |day: i8| (day - since_monday).rem_euclid(7);
    let later = |count: &str, unit: &str| today.checked_add(length(count, unit)?).ok();
    let only = match *words {
        [] => return Some(vec![today, ahead(1)?]),
        // After midnight, it is still the night that began yesterday.
        ["tonight"] => return Some(vec![ahead(-1)?, today]),
        ["weekend"] | ["this", "weekend"] => {
            return [0, 1, 7].map(|days| ahead(SATURDAY - since_monday + days)).into_iter().collect();
        }
        [word] | ["this", word] if let Some(day) = weekday(word) => {
            return Some(vec![ahead(until(day))?, ahead(until(day) + 7)?]);
        }
        [word] if let Some(day) = ordinal(word) => {
            let dates = (0..4).filter_map(|months| month_after(today, months)?.with().day(day).build().ok());
            return Some(dates.collect());
        }
        ["today" | "this"] => today,
        ["tomorrow"] => ahead(1)?,
        ["day", "after", "tomorrow"] => ahead(2)?,
        ["tomorrow", word] | [word, "tomorrow"] => {
            ahead(1).filter(|day| Some(day.weekday().to_monday_zero_offset()) == weekday(word))?
        }
        [word, "this", "week"] => ahead(weekday(word)? - since_monday)?,
        [count, unit, "from", ref day @ ..] if is_unit(unit) && !day.is_empty() => {
            let day = if day == ["now"] { today } else { *parse(day, today)?.first()? };
            day.checked_add(length(count, unit)?).ok()?
        }
        // "Friday in 2 weeks" lies in the week that is two weeks from this one.
        [count, unit @ ("week" | "weeks"), word] | [word, count, unit @ ("week" | "weeks")]
            if let Some(day) = weekday(word)
                && count != "next" =>
        {
            ahead(day - since_monday)?.checked_add(length(count, unit)?).ok()?
        }
        [word, ref date @ ..] | [ref date @ .., word]
            if let Some(day) = weekday(word)
                && names_a_date(date) =>
        {
            return on_weekday(day, date, today);
        }
        _ if let Some(days) = within_month(words, today) => return Some(days),
        ["next", unit] if is_unit(unit) => later("1", unit)?,
        ["next", word] => ahead((until(weekday(word)?) + 6) % 7 + 1)?,
        ["next", "week", word] | [word, "next", "week"] => ahead(7 - since_monday + weekday(word)?)?,
        [date] if let Some((month, day)) = with_slash(date) => next_on(month, day, today)?,
        [date] => in_digits(date)?,
        [count, unit] if is_unit(unit) => later(count, unit)?,
        [a, b] => month_and_day(a, b).and_then(|(month, day)| next_on(month, day, today))?,
        [a, b, "next", "year"] => {
            let (month, day) = month_and_day(a, b)?;
            Date::new(today.year() + 1, month, day).ok()?
        }
        [a, b, year] if year.len() == 4 => {
            let (month, day) = month_and_day(a, b)?;
            Date::new(year.parse().ok()?, month, day).ok()?
        }
        _ => return None,
    };
    Some(vec![only])
}

/// The 29th of February may be eight years away.
fn next_on(month: i8, day: i8, today: Date) -> Option<Date> {
    (0..=8).filter_map(|years| Date::new(today.year() + years, month, day).ok()).find(|date| *date >= today)
}

/// Reads the month and day of 4/16 or 16/4.
fn with_slash(date: &str) -> Option<(i8, i8)> {
    let date = Some(date).filter(|date| date.matches('/').count() == 1)?;
    in_digits(&format!("{date}/{LEAP_YEAR}")).map(|date| (date.month(), date.day()))
}

fn length(count: &str, unit: &str) -> Option<Span> {
    format!("{} {unit}", if count == "a" { "1" } else { count })
        .parse()
        .ok()
        .filter(|span: &Span| span.is_positive())
}

/// Reads 2027-03-01 or 1.3.2027. With slashes, the order of day and month differs between countries, so such a
/// date is read only if just one order is possible.
fn in_digits(date: &str) -> Option<Date> {
    let parts: Vec<_> = date.split(['-', '/', '.']).collect();
    let of = |year: &str, month: &str, day: &str| {
        Date::new(year.parse().ok()?, month.parse().ok()?, day.parse().ok()?).ok()
    };
    match parts[..] {
        [year, month, day] if year.len() == 4 => of(year, month, day),
        [day, month, year] if year.len() == 4 && date.contains('.') => of(year, month, day),
        [a, b, year] if year.len() == 4 => match (of(year, a, b), of(year, b, a)) {
            (Some(one), Some(other)) => Some(one).filter(|_| one == other),
            (one, other) => one.or(other),
        },
        _ => None,
    }
}

fn names_a_date(words: &[&str]) -> bool {
    match *words {
        [word] => ordinal(word).is_some() || in_digits(word).is_some() || with_slash(word).is_some(),
        [a, b] | [a, b, _] => month_and_day(a, b).is_some(),
        _ => false,
    }
}

/// Reads the date in "Friday, March 12". It must fall on that weekday, or else one of the two is a slip.
fn on_weekday(day: i8, date: &[&str], today: Date) -> Option<Vec<Date>> {
    let mut dates = parse(date, today)?;
    dates.retain(|it| *it >= today || date.len() != 1 || ordinal(date[0]).is_none());
    // "Friday the 13th" may lie in this month or the next.
    dates
        .into_iter()
        .take(2)
        .find(|date| date.weekday().to_monday_zero_offset() == day)
        .map(|date| vec![date])
}

/// Reads a day by its place in a month: "1st monday april", "last day month" or "15th next month".
fn within_month(words: &[&str], today: Date) -> Option<Vec<Date>> {
    let (place, months) = match *words {
        [ref place @ .., "next", "month"] | ["next", "month", ref place @ ..] => (place, 1..=1),
        [ref place @ .., "this", "month"] => (place, 0..=0),
        // Even late on its last day, "the end of the month" is not a month away.
        [ref place @ .., "month"] => (place, 0..=i8::from(place != ["last", "day"])),
        [ref place @ .., name] if place.len() == 2 => {
            let ahead = (month(name)? - today.month()).rem_euclid(12);
            return [ahead, ahead + 12]
                .into_iter()
                .map(|months| at_place(place, month_after(today, months)?))
                .collect();
        }
        _ => return None,
    };
    months.map(|months| at_place(place, month_after(today, months)?)).collect()
}

fn at_place(place: &[&str], month: Date) -> Option<Date> {
    match *place {
        ["last", "day"] | ["last"] => Some(month.last_of_month()),
        [day] | [day, "day"] => month.with().day(ordinal(day)?).build().ok(),
        [nth, day] => {
            let day = Weekday::from_monday_zero_offset(weekday(day)?).ok()?;
            month.nth_weekday_of_month(if nth == "last" { -1 } else { ordinal(nth)? }, day).ok()
        }
        _ => None,
    }
}

/// Returns the first day of the month that is `months` after `date`'s month.
pub fn month_after(date: Date, months: i8) -> Option<Date> {
    date.first_of_month().checked_add(Span::new().months(months)).ok()
}

/// Parses a month and a day of the month, in either order.
pub fn month_and_day(a: &str, b: &str) -> Option<(i8, i8)> {
    month(a).zip(number(b)).or(month(b).zip(number(a)))
}

/// Parses a day of the month.
pub fn number(word: &str) -> Option<i8> {
    ordinal(word).or_else(|| word.trim_end_matches('.').parse().ok()).filter(|day| (1..=31).contains(day))
}

pub fn ordinal(word: &str) -> Option<i8> {
    let digits = ["st", "nd", "rd", "th"].iter().find_map(|end| word.strip_suffix(end));
    digits?.parse().ok()
}

pub fn ordinal_name(number: i8) -> String {
    let ending = match number % 10 {
        _ if (11..=13).contains(&number) => "th",
        1 => "st",
        2 => "nd",
        3 => "rd",
        _ => "th",
    };
    format!("{number}{ending}")
}

pub fn is_unit(word: &str) -> bool {
    ["day", "week", "month", "year"].contains(&word.strip_suffix('s').unwrap_or(word))
}

/// Whether `word` is a plural such as "mondays". Abbreviations such as "tues" and "thurs" are not.
pub fn is_plural(word: &str) -> bool {
    word.strip_suffix('s').is_some_and(|one| WEEKDAYS.contains(&one) || ["weekday", "weekend"].contains(&one))
}

/// Parses a weekday to a number, with 0 for Monday.
pub fn weekday(word: &str) -> Option<i8> {
    position(&WEEKDAYS, word).or_else(|| position(&WEEKDAYS, word.strip_suffix('s')?))
}

pub fn month(word: &str) -> Option<i8> {
    Some(position(&MONTHS, word)? + 1)
}

fn position(names: &[&str], word: &str) -> Option<i8> {
    names.iter().position(|name| word.len() >= 3 && name.starts_with(word))?.try_into().ok()
}
