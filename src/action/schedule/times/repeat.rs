//! Reads a repeat. Its clauses may come in any order, and every word must belong to one.

use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, SpanRelativeTo, ZonedDateTime};

use super::bounds::Bounds;
use super::daytime::{self, Daytime};
use super::repeat_days::{self, Days};
use super::when::When;
use super::words::take;
use super::{day, repeat_times, span};
use crate::base::rrule::{Frequency, MAX_INTERVAL, Rule};

const MIN_PERIOD: SignedDuration = SignedDuration::from_mins(1);
const ADVERBS: [&str; 8] = ["hourly", "daily", "nightly", "weekly", "monthly", "yearly", "twice", "times"];

/// How often something repeats, as far as the words say that outright.
#[derive(Clone, Copy)]
enum Step {
    /// As in "every monday", where the days say it.
    ByDays,
    /// As in "every other monday".
    Alternate,
    /// As in "every day" or "every 2 months".
    Units(Frequency, i32),
    /// As in "every 90 minutes" or "every 2 days".
    Elapsed(SignedDuration),
}

pub fn is_one(words: &[&str]) -> bool {
    let is_plural_part = |word: &str| word.strip_suffix('s').is_some_and(daytime::is_part);
    let is_range = words
        .array_windows()
        .any(|[a, to, b]| repeat_days::weekdays(&[a, to, b]).is_some_and(|days| days.len() > 2));
    let is_nth = words.array_windows().any(|[weekday, rest @ ..]: &[_; 4]| {
        day::weekday(weekday).is_some() && *rest == ["of", "the", "month"]
    });
    is_range
        || is_nth
        || words.iter().any(|word| {
            *word == "every" || ADVERBS.contains(word) || day::is_plural(word) || is_plural_part(word)
        })
}

/// `now` is in `zone`, if the phrase names one. The outer `None` means that the words are not understood.
pub fn parse(words: &[&str], zone: Option<TimeZone>, now: &ZonedDateTime) -> Option<Result<When, String>> {
    // A phrase that breaks off, such as "every month on", has lost its day.
    let mut words = Some(words.to_vec()).filter(|words| !matches!(words[..], [.., "on" | "of" | "the"]))?;
    let times_a_day = take(&mut words, |run| match run {
        ["twice", "daily"] | ["twice", "a" | "per" | "every", "day"] => Some(2),
        [count, "times", "daily"] | [count, "times", "a" | "per" | "every", "day"] => count.parse().ok(),
        _ => None,
    });
    // "3 times weekly" does not say on which days, and is not three weekly runs.
    if words.array_windows().any(|pair| matches!(pair, ["times", "weekly" | "monthly" | "yearly" | "every"]))
    {
        return None;
    }
    if let Some(at) = words.iter().position(|word| *word == "nightly") {
        words.splice(at..=at, ["daily", "night"]);
    }
    let step = take(&mut words, step).unwrap_or(Step::ByDays);
    let except = take(&mut words, |run| match run {
        ["except" | "not", "on" | "the", days @ ..] | ["except" | "not", days @ ..] => {
            repeat_days::weekdays(days)
        }
        _ => None,
    });
    let within_day = match step {
        Step::Elapsed(period) if period < MIN_PERIOD => {
            return Some(Err("a schedule can repeat at most once a minute".into()));
        }
        Step::Elapsed(period) => Some(period).filter(|period| period.as_secs() % (24 * 3600) != 0),
        _ => None,
    };
    let window = within_day.and_then(|_| repeat_times::take_window(&mut words));
    let range = take(&mut words, |run| {
        repeat_days::weekdays(run).filter(|_| run[0] == "from" || run.contains(&"through"))
    });
    let bounds = Bounds::take(&mut words, now, within_day.is_some());
    let is_monthly = take(&mut words, |run| {
        matches!(run, ["of" | "in", "the" | "a", "month"] | ["of", "month"]).then_some(())
    })
    .is_some();
    let mut days = Days::take(&mut words, matches!(step, Step::Units(Frequency::Monthly, _)));
    let is_nth = !days.places.is_empty() && !days.weekdays.is_empty();
    if let Some(range) = range {
        days.weekdays = Some(range).filter(|_| days.weekdays.is_empty())?;
    }
    let names_days = !days.is_empty();
    if let Some(except) = except {
        let all = if days.weekdays.is_empty() { (0..7).collect() } else { days.weekdays };
        days.weekdays = all.into_iter().filter(|day| !except.contains(day)).collect();
        Some(()).filter(|()| !days.weekdays.is_empty() && days.places.is_empty())?;
    }
    words.retain(|word| {
        !["every", "on", "of", "the"].contains(word) || within_day.is_some() && *word == "the"
    });
    let phrase = Repeat { step, days, bounds, zone, names_days, is_nth, is_monthly };
    match within_day {
        Some(period)
            if times_a_day
                .is_some_and(|count| Ok(count) != usize::try_from(24 * 3600 / period.as_secs())) =>
        {
            None
        }
        Some(period) => phrase.within_day(period, window, &words, now),
        None => phrase.by_days(&words, times_a_day, now),
    }
}

fn step(run: &[&str]) -> Option<Step> {
    let unit = |word: &str| match word.strip_suffix('s').unwrap_or(word) {
        "day" => Some(Frequency::Daily),
        "week" => Some(Frequency::Weekly),
        "month" => Some(Frequency::Monthly),
        "year" => Some(Frequency::Yearly),
        _ => None,
    };
    let elapsed = |span: Span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok().map(Step::Elapsed);
    Some(match *run {
        ["hourly"] => Step::Elapsed(SignedDuration::from_hours(1)),
        ["daily"] | ["every", "day"] => Step::Units(Frequency::Daily, 1),
        ["weekly"] => Step::Elapsed(SignedDuration::from_hours(7 * 24)),
        ["monthly"] => Step::Units(Frequency::Monthly, 1),
        ["yearly"] => Step::Units(Frequency::Yearly, 1),
        ["every", "other"] => Step::Alternate,
        ["every", .., "," | "and" | "of"] => return None,
        ["every", count, word]
            if let Some(count) = day::ordinal(count).filter(|count| *count > 1)
                && unit(word).is_some() =>
        {
            return step(&["every", &count.to_string(), word]);
        }
        ["every", "other", word] => return step(&["every", "2", word]),
        ["every", word] if let Some(unit @ (Frequency::Monthly | Frequency::Yearly)) = unit(word) => {
            Step::Units(unit, 1)
        }
        ["every", count, word] if let Some(unit @ (Frequency::Monthly | Frequency::Yearly)) = unit(word) => {
            Step::Units(unit, count.parse().ok().filter(|count| (1..=MAX_INTERVAL).contains(count))?)
        }
        ["every", ref length @ ..] if !length.is_empty() => {
            elapsed(span::parse(length).or_else(|| span::parse(&[&["1"], length].concat()))?)?
        }
        _ => return None,
    })
}

struct Repeat {
    step: Step,
    days: Days,
    bounds: Bounds,
    zone: Option<TimeZone>,
    /// Whether the words name days, other than those to leave out.
    names_days: bool,
    /// Whether they say which of a month's weekdays, as in "the first monday".
    is_nth: bool,
    /// Whether they say "of the month".
    is_monthly: bool,
}

impl Repeat {
    /// Completes a repeat whose step is no whole number of days. `words` are those that no clause has taken.
    fn within_day(
        mut self,
        period: SignedDuration,
        window: Option<std::ops::RangeInclusive<Time>>,
        words: &[&str],
        now: &ZonedDateTime,
    ) -> Option<Result<When, String>> {
        let words: Vec<_> = words
            .iter()
            .copied()
            .filter(|word| ![",", "the", "at", "daily", "day", "minutes"].contains(word))
            .collect();
        let minute = match words[..] {
            [] => None,
            ["hour"] => Some(0),
            ["half", "past" | "hour"] => Some(30),
            ["quarter", "past"] => Some(15),
            [minute, "past"] | [minute, "past", "hour"] => Some(minute.parse().ok()?),
            [minute] => Some(minute.strip_prefix(':')?.parse().ok()?),
            _ => return None,
        };
        if window.is_none()
            && minute.is_none()
            && self.days.is_empty()
            && self.days.months.is_empty()
            && self.bounds.is_empty()
        {
            return Some(Ok(When::Every(period)));
        }
        let is_hours = period.as_secs() % 3600 == 0;
        let is_valid = period.as_secs() % 60 == 0
            && self.days.places.is_empty()
            && minute.is_none_or(|it: i8| is_hours && (0..60).contains(&it));
        let base =
            self.days.rules(&Rule { interval: 1, ..Rule::default() }, false).pop().filter(|_| is_valid)?;
        let rules = if let Some(window) = window {
            let first =
                window.start().with().minute(minute.unwrap_or(window.start().minute())).build().ok()?;
            let times = std::iter::successors(Some(first), |time| time.checked_add(period).ok())
                .filter(|time| window.contains(time));
            compacted(repeat_times::rules(
                &base,
                &times.map(|time| Daytime { time, days_later: 0 }).collect::<Vec<_>>(),
            ))
        } else {
            let (frequency, interval) = if is_hours {
                (Frequency::Hourly, period.as_hours())
            } else {
                (Frequency::Minutely, period.as_mins())
            };
            let interval = i32::try_from(interval).ok().filter(|it| *it <= MAX_INTERVAL)?;
            if self.bounds.starts_on_a_day && self.days.is_empty() {
                self.bounds.start = self.bounds.start.map(|start| start.date().at(9, 0, 0, 0));
            }
            if minute.is_some() && self.bounds.start.is_none() {
                self.bounds.start = Some(now.date().at(now.hour(), 0, 0, 0));
            }
            vec![Rule { frequency, interval, minutes: Vec::from_iter(minute), ..base }]
        };
        Some(self.bounds.apply(rules, self.zone, false, now).map(When::recurring))
    }

    fn by_days(
        mut self,
        words: &[&str],
        times_a_day: Option<usize>,
        now: &ZonedDateTime,
    ) -> Option<Result<When, String>> {
        let has_time = words.iter().any(|word| *word != ",");
        let (frequency, interval) = match self.step {
            Step::Elapsed(period)
                if !has_time
                    && times_a_day.is_none()
                    && self.days.is_empty()
                    && self.days.months.is_empty()
                    && self.bounds.is_empty() =>
            {
                return Some(Ok(When::Every(period)));
            }
            Step::Elapsed(period) => {
                match i32::try_from(period.as_hours() / 24).ok().filter(|days| *days <= MAX_INTERVAL)? {
                    days if days % 7 == 0 => (Frequency::Weekly, days / 7),
                    days => (Frequency::Daily, days),
                }
            }
            Step::Units(frequency, interval) => (frequency, interval),
            Step::Alternate if self.days.is_empty() && has_time => (Frequency::Daily, 2),
            Step::Alternate => (Frequency::Weekly, 2),
            Step::ByDays => (self.implied_frequency(has_time)?, 1),
        };
        let floats = self.names_days || frequency == Frequency::Daily;
        self.complete_days(frequency, interval, now)?;
        let mut times =
            repeat_times::list(words).filter(|times| times_a_day.is_none_or(|count| count == times.len()))?;
        // "Every 3 days until May" keeps the time of day, as "every 3 days" does.
        if !has_time
            && !self.names_days
            && matches!(self.step, Step::Elapsed(_))
            && self.bounds.start.is_none()
        {
            times = vec![Daytime { time: now.time(), days_later: 0 }];
        }
        if let Some(start) = self.bounds.start.filter(|_| !has_time && !self.bounds.starts_on_a_day) {
            times = vec![Daytime { time: start.time(), days_later: 0 }];
        }
        let floats = floats && (has_time || self.names_days);
        let base = Rule { frequency, interval, ..Rule::default() };
        let rules = self
            .days
            .rules(&base, self.is_nth)
            .iter()
            .flat_map(|rule| repeat_times::rules(rule, &times))
            .collect();
        Some(self.bounds.apply(rules, self.zone, floats, now).map(When::recurring))
    }

    fn implied_frequency(&self, has_time: bool) -> Option<Frequency> {
        let Days { weekdays, places, months, .. } = &self.days;
        // "Every second monday" may mean every other one.
        let may_be_weeks = self.is_nth && !self.is_monthly && matches!(places[..], [2..=4]);
        match (places.is_empty(), months.is_empty()) {
            (false, false) => Some(Frequency::Yearly),
            (false, true) => Some(Frequency::Monthly).filter(|_| !may_be_weeks),
            (true, _) if !weekdays.is_empty() => Some(Frequency::Weekly),
            (true, _) => Some(Frequency::Daily).filter(|_| has_time),
        }
    }

    /// Fills in the day of the first time where the words name none. Returns `None` if the days do not suit the step.
    fn complete_days(&mut self, frequency: Frequency, interval: i32, now: &ZonedDateTime) -> Option<()> {
        let first = self.bounds.start.map_or(now.date(), DateTime::date);
        let days = &mut self.days;
        if days.is_empty() && frequency >= Frequency::Monthly {
            days.places = vec![first.day()];
            if frequency == Frequency::Yearly {
                days.months = Some(vec![first.month()]).filter(|_| days.months.is_empty())?;
            }
        }
        let has_both = !self.is_nth && !days.places.is_empty() && !days.weekdays.is_empty();
        let suits = match frequency {
            Frequency::Yearly => !days.places.is_empty() && !days.months.is_empty(),
            Frequency::Monthly => !days.places.is_empty(),
            _ => {
                days.places.is_empty()
                    && !self.is_monthly
                    && (interval == 1 || frequency == Frequency::Weekly || !self.names_days)
            }
        };
        (suits && !has_both).then_some(())
    }
}

/// Joins rules that have the same hours, which keeps "every 5 minutes from 9 to 17" short.
fn compacted(rules: Vec<Rule>) -> Vec<Rule> {
    let mut joined: Vec<Rule> = Vec::new();
    for rule in rules {
        match joined.iter_mut().find(|other| other.hours == rule.hours) {
            Some(other) => other.minutes.extend(rule.minutes),
            None => joined.push(rule),
        }
    }
    joined
}
