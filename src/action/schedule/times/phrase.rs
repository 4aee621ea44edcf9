//! Parses a schedule's time as users type it. `docs/schedules.md` lists the forms.

use croner::parser::{CronParser, FixedTimeRule, Seconds};
use jiff::ZonedDateTime;
use jiff::tz::TimeZone;

use super::bounds::Bounds;
use super::trigger::Trigger;
use super::watch::{ARTICLES, Watch};
use super::when::When;
use super::words::{self, take};
use super::{daytime, moment, recurrence, repeat, zone};
use crate::base::rrule::{Frequency, Rule};
use crate::base::text;

/// The limit on a phrase's words, since parsing tries every way to split them.
const MAX_WORDS: usize = 32;
const MAX_RULES: usize = 64;

/// Parses a time phrase. Relative words count from `now`.
pub fn parse(typed: &str, now: &ZonedDateTime) -> Result<When, String> {
    let unread = || {
        format!(
            "{:?} is not a time that I can read. Try \"in 20 minutes\", \"tomorrow 8:00\", \"2027-03-01 15:30\", \
             \"every weekday at 9\" or \"when I plug in\"",
            text::headline(typed, 60)
        )
    };
    if let Some(when) = typed.trim().parse().ok().map(When::At).or_else(|| cron(typed.trim())) {
        return Ok(when);
    }
    let (lines, rest): (Vec<_>, Vec<_>) = typed.split_whitespace().partition(|word| is_rule_line(word));
    let plain = Some(&rest)
        .filter(|rest| rest.len() <= MAX_WORDS && lines.len() <= MAX_RULES)
        .map(|rest| words::plain(&rest.join(" ")))
        .ok_or_else(unread)?;
    // As in "remind me in ten minutes".
    let mut words: Vec<_> = plain.iter().map(String::as_str).skip_while(|word| *word == "me").collect();
    if let Some((watch, repeats)) = Watch::parse(typed) {
        return Ok(When::Watching { watch: watch?, repeats });
    }
    if let Some((trigger, repeats)) = Trigger::parse(typed).filter(|_| lines.is_empty()) {
        return Ok(When::On { trigger, repeats });
    }
    daytime::refuse_ambiguous(&words)?;
    let zone = take(&mut words, zone::parse);
    let now = &in_zone(now, zone.as_ref());
    let when = if !lines.is_empty() {
        from_rules(&lines, words, zone, now)
    } else if repeat::is_one(&words) {
        repeat::parse(&words, zone, now)
    } else {
        moment::parse(&words, now).map(|time| Ok(When::At(time)))
    };
    when.unwrap_or_else(|| Err(unread()))
}

fn in_zone(now: &ZonedDateTime, zone: Option<&TimeZone>) -> ZonedDateTime {
    now.timestamp().to_zoned_datetime(zone.unwrap_or(now.time_zone()).clone())
}

fn is_rule_line(word: &str) -> bool {
    let word = word.to_uppercase();
    word.starts_with("DTSTART") || word.starts_with("RRULE:") || word.contains("FREQ=")
}

/// Reads the lines of RFC 5545. `words` may add a start and an end.
fn from_rules(
    lines: &[&str],
    mut words: Vec<&str>,
    mut zone: Option<TimeZone>,
    now: &ZonedDateTime,
) -> Option<Result<When, String>> {
    let mut bounds = Bounds::take(&mut words, now, true);
    if words.iter().any(|word| *word != ",") {
        return None;
    }
    let lines: Vec<_> = lines.iter().map(|line| line.to_uppercase()).collect();
    if let Some(start) = lines.iter().find_map(|line| line.strip_prefix("DTSTART")) {
        let (start, own_zone) = recurrence::parse_start(start)?;
        bounds.start = Some(start);
        zone = own_zone.or(zone);
    }
    let now = in_zone(now, zone.as_ref());
    let mut rules = Vec::new();
    for line in lines.iter().filter(|line| !line.starts_with("DTSTART")) {
        let (mut rule, end) = match Rule::parse(line.trim_start_matches("RRULE:")) {
            Ok(parsed) => parsed,
            Err(why) => return Some(Err(why)),
        };
        // A start without a time of day gives the rule none.
        if rule.frequency >= Frequency::Daily
            && rule.hours.is_empty()
            && (bounds.start.is_none() || bounds.starts_on_a_day)
        {
            rule.hours = vec![9];
        }
        if let Some(until) = end.until {
            bounds.until = Some(recurrence::parse_until(&until, now.time_zone())?);
        }
        bounds.count = end.count.or(bounds.count);
        rules.push(rule);
    }
    let floats = bounds.start.is_none()
        && rules.iter().all(|rule| !rule.weekdays.is_empty() || !rule.month_days.is_empty());
    (!rules.is_empty()).then(|| bounds.apply(rules, zone, floats, &now).map(When::recurring))
}

/// Returns the phrase for a new schedule, or refuses it as ambiguous. An existing file keeps the meaning that `parse`
/// gives it.
pub fn clarify(typed: &str, now: &ZonedDateTime) -> Result<String, String> {
    let lower = typed.trim().to_lowercase();
    let event = lower.trim_start_matches("until ");
    if let Some((Trigger::Focus(app), repeats)) = Trigger::parse(event).filter(|_| !event.contains("switch"))
    {
        if event.split(' ').any(|word| ARTICLES.contains(&word)) {
            return Err(format!("I can only see an app open; if that is one, say \"when app {app} opens\""));
        }
        let how_often = if repeats {
            "whenever"
        } else if event.starts_with("next") {
            "next time"
        } else {
            "when"
        };
        return Ok(format!("{how_often} app {app} opens"));
    }
    refuse_guess(typed, now).map(|()| typed.to_owned())
}

fn refuse_guess(typed: &str, now: &ZonedDateTime) -> Result<(), String> {
    let plain = words::plain(&text::headline(typed, 400));
    let mut words: Vec<_> =
        plain.iter().map(String::as_str).skip_while(|word| ["me", "until"].contains(word)).collect();
    if words.len() > 2 * MAX_WORDS {
        return Ok(());
    }
    take(&mut words, zone::parse);
    // Without a day, an hour means its next occurrence, and so is not ambiguous.
    let without_today: Vec<_> = words.iter().copied().filter(|word| !["today", ","].contains(word)).collect();
    let has_day = daytime::parse(&without_today).is_none();
    // A bare 1 to 5 is taken for the afternoon, and 8 to 11 for the morning. People mean either by 6 or 7.
    let is_ambiguous = |(index, word): &(usize, &&str)| {
        let with_half = [&words[..=*index], &["pm"], &words[index + 1..]].concat().join(" ");
        let ends_range = index.checked_sub(2).is_some_and(|start| {
            words[..=start].iter().any(|it| ["from", "between"].contains(it)) || words[start + 1] == "-"
        });
        matches!(word.as_bytes(), [b'6' | b'7'] | [b'6', b':' | b'.', _, _])
            && !ends_range
            && parse(&with_half, now).is_ok()
    };
    if has_day
        && !daytime::names_half_of_day(&words)
        && let Some((_, hour)) = words.iter().enumerate().find(is_ambiguous)
    {
        return Err(format!("{hour} could be morning or evening; add am or pm"));
    }
    Ok(())
}

/// Parses an `until` phrase. Returns the phrase without a leading "until", and the parsed time.
pub fn end(typed: &str, now: &ZonedDateTime) -> Result<(String, When), String> {
    let typed = typed.trim();
    let has_word = typed.get(..6).is_some_and(|start| start.eq_ignore_ascii_case("until "));
    let phrase = if has_word { &typed[6..] } else { typed };
    match parse(phrase, now).map_err(|why| format!("until: {why}"))? {
        when if when.repeats() => {
            Err("until: it takes one time or one change, such as \"noon\" or \"I plug in\"".into())
        }
        when => Ok((phrase.to_owned(), when)),
    }
}

/// Parses a cron line, with a zone before or after it. As in cron itself, a fixed time runs once on the days
/// when DST changes.
fn cron(typed: &str) -> Option<When> {
    let (first, rest) = typed.split_once(char::is_whitespace).unwrap_or((typed, ""));
    let (line, zone) = match first.split_once('=') {
        Some((key, name)) if ["CRON_TZ", "TZ"].contains(&&*key.to_uppercase()) => {
            (rest, Some(zone::by_name(name)?))
        }
        _ => match typed.rsplit_once(' ').and_then(|(line, name)| Some((line, zone::by_name(name)?))) {
            Some((line, zone)) => (line, Some(zone)),
            None => (typed, None),
        },
    };
    let parser =
        CronParser::builder().seconds(Seconds::Disallowed).fixed_time_rule(FixedTimeRule::NoWildcard).build();
    parser.parse(line.trim()).ok().map(|cron| When::Cron { line: Box::new(cron), zone })
}
