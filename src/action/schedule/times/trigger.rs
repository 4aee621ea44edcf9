//! Changes of the body's beliefs that a job can wait for.

use jiff::civil::{Time, time};
use jiff::{Timestamp, ZonedDateTime};
use serde_json::Value;

use super::{daytime, words};
use crate::device::plexus::Beliefs;
use crate::device::plexus::key::{self, Key};

/// How far the battery level must rise above the limit before the trigger can fire again.
const RECOVERY: f64 = 3.0;
/// An unlock before this belongs to the night before.
const DAWN: Time = time(4, 0, 0, 0);

#[derive(Debug, Clone, PartialEq)]
pub enum Trigger {
    Becomes(Key, Value),
    BatteryUnder(f64),
    /// An app with this word in its id takes the focus.
    Focus(String),
    /// The user comes to the device for the first time since this time of day.
    FirstUnlock(Time),
}

impl Trigger {
    /// Parses a trigger, and whether it repeats.
    pub fn parse(typed: &str) -> Option<(Self, bool)> {
        if let Some(time) = first_unlock(typed) {
            return Some((Self::FirstUnlock(time), true));
        }
        let lower = typed.to_lowercase().replace('’', "'").replace(',', " ");
        let plain: Vec<_> = lower
            .split_whitespace()
            .skip_while(|word| *word == "me")
            .take(16)
            .map(words::plain_word)
            .collect();
        let words = words::borrowed(&plain);
        let (rest, repeats) = match &words[..] {
            ["every", "time", rest @ ..] | ["whenever" | "every", rest @ ..] => (rest, true),
            ["next", "time", rest @ ..] | ["when" | "next" | "on" | "once" | "after", rest @ ..] | rest => {
                (rest, false)
            }
        };
        let rest: Vec<_> = rest
            .iter()
            .copied()
            .filter(|word| !["i", "i'm", "am", "the", "is", "it's"].contains(word))
            .collect();
        let trigger = match rest[..] {
            ["unlock"] => Self::Becomes(key::LOCKED, false.into()),
            ["lock"] => Self::Becomes(key::LOCKED, true.into()),
            ["plug" | "plugged" | "plugging", "in"] | ["plug" | "plugging", "in", "charger"] => {
                Self::Becomes(key::POWER_SOURCE, "ac".into())
            }
            ["unplug" | "unplugged" | "unplugging"] => Self::Becomes(key::POWER_SOURCE, "battery".into()),
            ["back"] | ["come", "back"] => Self::Becomes(key::PRESENCE, "present".into()),
            ["online"] => Self::Becomes(key::CONNECTIVITY, "full".into()),
            ["battery", "under" | "below", level] => Self::BatteryUnder(
                level.trim_end_matches('%').parse().ok().filter(|it| (1.0..=100.0).contains(it))?,
            ),
            [app, "opens"] | ["open", app] | ["switch", "to", app] if app != "it" => {
                Self::Focus(app.to_owned())
            }
            [name, answer @ ("yes" | "true" | "no" | "false")] => Self::Becomes(
                Key::named(name).ok().filter(|key| key.is_flag())?,
                ["yes", "true"].contains(&answer).into(),
            ),
            _ => return None,
        };
        Some((trigger, repeats))
    }

    /// Returns the key of the belief that the trigger watches.
    pub fn key(&self) -> Key {
        match self {
            Self::Becomes(key, _) => *key,
            Self::BatteryUnder(_) => key::BATTERY_LEVEL,
            Self::Focus(_) => key::FOCUS,
            Self::FirstUnlock(_) => key::PRESENCE,
        }
    }

    /// Whether the trigger fires if its condition is already true.
    /// Only a low battery does; others need a change.
    pub fn starts_armed(&self) -> bool {
        matches!(self, Self::BatteryUnder(_))
    }

    /// Whether the trigger may fire now, if it last did at `last`.
    pub fn may_fire(&self, last: Timestamp, now: &ZonedDateTime) -> bool {
        let Self::FirstUnlock(dawn) = self else { return true };
        let dawn = now.time_zone().to_timestamp(now.date().to_datetime(*dawn));
        dawn.is_ok_and(|dawn| last < dawn && dawn <= now.timestamp())
    }

    /// Evaluates the condition. `Some(false)` arms the trigger, and `Some(true)` then fires it.
    pub fn holds(&self, beliefs: &Beliefs) -> Option<bool> {
        let value = beliefs[self.key().name].value.as_ref();
        match self {
            // Treat unknown as unlocked, since no source can confirm "unlocked" before the first lock.
            Self::Becomes(key::LOCKED, Value::Bool(true)) => Some(value == Some(&Value::Bool(true))),
            Self::Becomes(_, wanted) => Some(value? == wanted),
            Self::BatteryUnder(limit) => {
                let level = value?.as_f64()?;
                (!(*limit..limit + RECOVERY).contains(&level)).then_some(level < *limit)
            }
            Self::FirstUnlock(_) => match value {
                Some(presence) => Some(presence == "present"),
                None => beliefs[key::LOCKED.name].value.as_ref().map(|locked| locked == false),
            },
            Self::Focus(app) => Some(value.and_then(Value::as_str).is_some_and(|id| is_app(id, app))),
        }
    }
}

/// Reads "first unlock of the day" and the like, perhaps with "after 6am". Returns when the day begins.
fn first_unlock(typed: &str) -> Option<Time> {
    const FILLERS: [&str; 13] =
        ["me", "at", "on", "when", "i", "the", "my", "of", "in", "every", "day", "daily", "morning"];
    let plain = words::plain(&crate::base::text::headline(typed, 200));
    let words: Vec<_> =
        plain.iter().map(String::as_str).filter(|word| *word != "," && !FILLERS.contains(word)).collect();
    match &words[..] {
        ["1st", "unlock" | "login"] => Some(DAWN),
        // It is the first unlock, so an hour means the morning.
        ["1st", "unlock" | "login", "after", hour @ ..] => {
            let times = daytime::parse(&[hour, &["am"]].concat()).or_else(|| daytime::parse(hour))?;
            times.first().map(|it| it.time)
        }
        _ => None,
    }
}

/// Whether `name`, in lower case, is an app's id or a word of it.
pub fn is_app(id: &str, name: &str) -> bool {
    let id = id.to_lowercase();
    id == name || id.split(['.', '-', '_']).any(|word| word == name)
}
