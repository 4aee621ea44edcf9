//! Parses a day, such as "tomorrow", "next friday", "the 15th" or "3 March 2027".

use jiff::Span;
use jiff::civil::Date;

const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const MONTHS: [&str; 12] = [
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
const SATURDAY: i8 = 5;

/// Returns the dates that the words could mean, earliest first.
pub fn parse(words: &[&str], today: Date) -> Option<Vec<Date>> {
    let ahead = |days: i8| today.checked_add(Span::new().days(days)).ok();
    let since_monday = today.weekday().to_monday_zero_offset();
    let until = |day: i8| (day - since_monday).rem_euclid(7);
    let later = |count: &str, unit: &str| {
        let span: Span = format!("{} {unit}", if count == "a" { "1" } else { count }).parse().ok()?;
        today.checked_add(span).ok().filter(|_| span.is_positive())
    };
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
        ["next", unit] if is_unit(unit) => later("1", unit)?,
        ["next", word] => ahead((until(weekday(word)?) + 6) % 7 + 1)?,
        ["next", "week", word] | [word, "next", "week"] => ahead(7 - since_monday + weekday(word)?)?,
        [date] if date.len() == "2027-03-01".len() => date.parse().ok()?,
        [count, unit] if is_unit(unit) => later(count, unit)?,
        [a, b] => {
            let (month, day) = month_and_day(a, b)?;
            (0..=8)
                .filter_map(|years| Date::new(today.year() + years, month, day).ok())
                .find(|date| *date >= today)?
        }
        [a, b, year] if year.len() == 4 => {
            let (month, day) = month_and_day(a, b)?;
            Date::new(year.parse().ok()?, month, day).ok()?
        }
        _ => return None,
    };
    Some(vec![only])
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
    if word == "first" { Some(1) } else { digits?.parse().ok() }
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
