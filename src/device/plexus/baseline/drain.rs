//! Measures how fast the battery drains, from one drop of its level to a later one. Starting and ending at a
//! drop makes the rate exact, even though most gauges report only whole points.

use jiff::{SignedDuration, Timestamp};

use super::Observation;
use crate::device::plexus::readings::{JUMP, MIN_REAL_CHANGE};

const MIN_SPAN: SignedDuration = SignedDuration::from_mins(20);
/// A longer span has a sleep in it that nothing reported, or a change of the clock.
const MAX_SPAN: SignedDuration = SignedDuration::from_hours(6);
/// A span counts as idle if the user was away for this share of it, and as in use up to the second share.
/// One in between fits neither baseline.
const IDLE_FROM: f64 = 0.9;
const IN_USE_UP_TO: f64 = 0.35;

pub struct DrainRate {
    /// In percentage points.
    pub per_hour: f64,
    pub is_idle: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct DrainMeter {
    last: Option<(Timestamp, Observation)>,
    span: Option<Span>,
}

#[derive(Debug, Clone, PartialEq)]
struct Span {
    began: Timestamp,
    level: f64,
    away: SignedDuration,
}

impl DrainMeter {
    /// Returns a rate if this observation completes a span.
    pub fn observe(&mut self, seen: &Observation, now: Timestamp) -> Option<DrainRate> {
        let (then, before) = self.last.replace((now, seen.clone()))?;
        let is_unbroken =
            before.is_discharging && seen.is_discharging && before.woke_at == seen.woke_at && then <= now;
        let levels = before.battery_level.zip(seen.battery_level);
        let Some((previous, level)) = levels.filter(|(a, b)| is_unbroken && (0.0..JUMP).contains(&(a - b)))
        else {
            self.span = None;
            return None;
        };
        if let Some(span) = self.span.as_mut().filter(|_| before.is_present == Some(false)) {
            span.away += now.duration_since(then);
        }
        if level >= previous {
            return None;
        }
        let next = Span { began: now, level, away: SignedDuration::ZERO };
        let span = self.span.get_or_insert(next.clone());
        let (length, points) = (now.duration_since(span.began), span.level - level);
        if length < MIN_SPAN || points < MIN_REAL_CHANGE {
            return None;
        }
        let away = std::mem::replace(span, next).away.div_duration_f64(length);
        let is_idle = away >= IDLE_FROM;
        (length <= MAX_SPAN && (is_idle || away <= IN_USE_UP_TO))
            .then(|| DrainRate { per_hour: points * 3600.0 / length.as_secs_f64(), is_idle })
    }
}
