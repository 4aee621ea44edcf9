//! Says a recurrence in words that `phrase` reads back.

use jiff::ZonedDateTime;
use jiff::civil::Time;

use super::day::{self, MONTHS, WEEKDAYS};
use super::recurrence::Recurrence;
use super::zone;
use crate::base::rrule::{Frequency, Rule};
use crate::base::text;

/// More times of day than this are said as a range, if they are evenly spaced.
const MAX_LISTED: usize = 4;

/// Returns `None` for rules that the words have no form for.
pub fn describe(recurrence: &Recurrence, now: &ZonedDateTime) -> Option<String> {
    let Recurrence { rules, start, zone, until } = recurrence;
    let without_times =
        |rule: &Rule| Rule { hours: Vec::new(), minutes: Vec::new(), is_night_after: false, ..rule.clone() };
    let rule =
        rules.first().filter(|first| rules.iter().all(|rule| without_times(rule) == without_times(first)))?;
    let times = times(recurrence);
    let mut parts = match (rule.frequency, window(&times)) {
        (Frequency::Minutely | Frequency::Hourly, _) => {
            vec![step(rule), past_the_hour(rule)?, weekdays(rule)?]
        }
        (Frequency::Daily, Some(window)) if rule.interval == 1 => vec![window, weekdays(rule)?],
        _ => vec![step(rule), days(rule, recurrence)?, format!("at {}", join(times.iter().map(say_time)))],
    };
    let names_months = rule.frequency != Frequency::Yearly && !rule.months.is_empty();
    parts.extend(
        names_months
            .then(|| format!("in {}", join(rule.months.iter().map(|month| name(&MONTHS, month - 1))))),
    );
    parts.extend(zone.as_ref().map(zone::name));
    let zone = zone.as_ref().unwrap_or(now.time_zone());
    // With steps of several units, the first time matters even if the start is past.
    let next = recurrence.next(now).map(|next| zone.to_datetime(next));
    let has_begun = *start <= zone.to_datetime(now.timestamp());
    let first = next.filter(|_| {
        !has_begun || rule.interval > 1 || rule.frequency < Frequency::Daily && rule.minutes.is_empty()
    });
    let form = if rule.frequency < Frequency::Daily { "%Y-%m-%d %H:%M" } else { "%Y-%m-%d" };
    let first =
        first.map(|first| if rule.is_night_after { first.yesterday().unwrap_or(first) } else { first });
    parts.extend(first.map(|first| format!("from {}", first.strftime(form))));
    let until = until.map(|until| zone.to_datetime(until));
    parts.extend(until.map(|until| {
        format!(
            "until {}",
            until.strftime(if until.hour() == 23 && until.minute() == 59 {
                "%Y-%m-%d"
            } else {
                "%Y-%m-%d %H:%M"
            })
        )
    }));
    parts.retain(|part| !part.is_empty());
    Some(parts.join(" "))
}

fn step(rule: &Rule) -> String {
    let unit = ["minute", "hour", "day", "week", "month", "year"][rule.frequency as usize];
    if rule.interval == 1 { format!("every {unit}") } else { format!("every {} {unit}s", rule.interval) }
}

fn past_the_hour(rule: &Rule) -> Option<String> {
    match (&rule.hours[..], &rule.minutes[..], rule.frequency) {
        ([], [], _) => Some(String::new()),
        ([], [minute], Frequency::Hourly) => Some(format!("at :{minute:02}")),
        _ => None,
    }
}

/// Returns each time of day, and whether it lies in the night after the day.
fn times(recurrence: &Recurrence) -> Vec<(bool, Time)> {
    let or_start = |listed: &[i8], start: i8| if listed.is_empty() { vec![start] } else { listed.to_vec() };
    let mut times = Vec::new();
    for rule in &recurrence.rules {
        for hour in or_start(&rule.hours, recurrence.start.hour()) {
            let minutes = or_start(&rule.minutes, recurrence.start.minute()).into_iter();
            times.extend(
                minutes.filter_map(|minute| Some((rule.is_night_after, Time::new(hour, minute, 0, 0).ok()?))),
            );
        }
    }
    times.sort_unstable();
    times
}

fn say_time((is_night_after, time): &(bool, Time)) -> String {
    time.strftime(if *is_night_after { "%-I:%M at night" } else { "%H:%M" }).to_string()
}

fn window(times: &[(bool, Time)]) -> Option<String> {
    let (first, last) =
        times.first().zip(times.last()).filter(|(_, last)| times.len() > MAX_LISTED && !last.0)?;
    let gap = first.1.duration_until(times[1].1);
    let is_even = times.array_windows().all(|[a, b]| a.1.duration_until(b.1) == gap);
    let step = match gap.as_mins() {
        60 => "hour".to_owned(),
        minutes if minutes % 60 == 0 => format!("{} hours", minutes / 60),
        minutes => format!("{minutes} minutes"),
    };
    is_even.then(|| format!("every {step} from {} to {}", say_time(first), say_time(last)))
}

fn weekdays(rule: &Rule) -> Option<String> {
    let days: Vec<_> =
        rule.weekdays.iter().map(|(nth, day)| (*nth == 0).then_some(*day)).collect::<Option<_>>()?;
    let words = match days[..] {
        [] => String::new(),
        [0, 1, 2, 3, 4] => "on weekdays".to_owned(),
        _ => format!("on {}", join(days.iter().map(|day| name(&WEEKDAYS, *day)))),
    };
    Some(words).filter(|_| rule.month_days.is_empty() && rule.positions.is_empty())
}

fn days(rule: &Rule, recurrence: &Recurrence) -> Option<String> {
    let start = recurrence.start;
    if rule.frequency == Frequency::Weekly && rule.weekdays.is_empty() {
        return weekdays(&Rule {
            weekdays: vec![(0, start.weekday().to_monday_zero_offset())],
            ..rule.clone()
        });
    }
    if rule.frequency < Frequency::Monthly {
        return weekdays(rule).filter(|_| {
            rule.week_start == 0
                && (rule.frequency == Frequency::Weekly || rule.interval == 1 || rule.weekdays.is_empty())
        });
    }
    let month = match rule.months[..] {
        _ if rule.frequency == Frequency::Monthly => None,
        [month] => Some(name(&MONTHS, month - 1)),
        _ => return None,
    };
    let place = |place: &i8| {
        if *place == -1 { Some("last".to_owned()) } else { (*place > 0).then(|| day::ordinal_name(*place)) }
    };
    let places =
        |places: &[i8]| Some(join(places.iter().map(place).collect::<Option<Vec<_>>>()?.into_iter()));
    let number = match (&rule.month_days[..], &rule.positions[..]) {
        ([28, .., day], [-1]) => Some(*day),
        ([day], [])
            if (1..=28).contains(day)
                || (*day > 0 && month.as_deref().is_some_and(|month| month != "February")) =>
        {
            Some(*day)
        }
        _ => None,
    };
    let words = match (&rule.weekdays[..], number) {
        ([], Some(day)) => {
            return Some(month.map_or_else(|| format!("on day {day}"), |month| format!("on {month} {day}")));
        }
        ([], None)
            if rule.positions.is_empty()
                && !rule.month_days.is_empty()
                && rule.month_days.iter().all(|day| *day <= 28) =>
        {
            format!("{} day", places(&rule.month_days)?)
        }
        _ if !rule.month_days.is_empty() => return None,
        ([(0, 0), (0, 1), (0, 2), (0, 3), (0, 4)], _) if !rule.positions.is_empty() => {
            format!("{} weekday", places(&rule.positions)?)
        }
        (all @ [(_, day), ..], _) if rule.positions.is_empty() && all.iter().all(|it| it.1 == *day) => {
            format!(
                "{} {}",
                places(&all.iter().map(|(nth, _)| *nth).collect::<Vec<_>>())?,
                name(&WEEKDAYS, *day)
            )
        }
        _ => return None,
    };
    Some(format!("on the {words}{}", month.map(|month| format!(" of {month}")).unwrap_or_default()))
}

fn name(names: &[&str], index: i8) -> String {
    text::capitalized(names.get(index as usize).copied().unwrap_or_default())
}

fn join(items: impl Iterator<Item = String>) -> String {
    let mut items: Vec<_> = items.collect();
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) }
}
