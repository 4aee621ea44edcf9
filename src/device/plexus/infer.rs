//! Infers the beliefs that no source reports, from those that the sources do report.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::Plexus;
use super::fuse::Witness;
use super::key::{self, Key};
use crate::base::protocol::Trend;
use crate::base::text;

/// The factor applied to a premise's confidence, since an inference is never quite as certain.
const INFERENCE_FACTOR: f64 = 0.9;
/// A drain measured for less time than this is not compared with the gauge's own estimate.
const MIN_COMPARED_SPAN: SignedDuration = SignedDuration::from_mins(2);
/// A drain measured for this long far outweighs the gauge's own estimate.
const RELIABLE_SPAN: SignedDuration = SignedDuration::from_mins(15);

/// Each strain's key, the key that measures it, and its "high" and "critical" thresholds.
const STRAINS: [(Key, Key, f64, f64); 3] = [
    (key::THERMAL_STRAIN, key::TEMPERATURE, 85.0, 95.0),
    (key::MEMORY_STRAIN, key::MEMORY, 88.0, 96.0),
    (key::DISK_STRAIN, key::DISK, 93.0, 99.0),
];

/// Infers a value for `key`. Each chain of rules tries the premise that can fade last, so that its fading
/// cannot expose a more confident rule.
pub fn infer(key: Key, plexus: &Plexus, now: Timestamp) -> Option<Witness> {
    let premises = Premises { plexus, now };
    match key {
        key::TIME_LEFT => premises.time_left(),
        key::PRESENCE => premises.presence(),
        key::INTERRUPTIBLE => premises.interruptible(),
        key::PLACEMENT => premises.placement(),
        _ => premises.strain(key),
    }
}

struct Premises<'a> {
    plexus: &'a Plexus,
    now: Timestamp,
}

impl Premises<'_> {
    fn presence(&self) -> Option<Witness> {
        let away = |key, value: Value| self.given(key, value, "away");
        // With a dock or a second display, the lid may be closed while the user works.
        let needs_open_lid = !self.is(key::DOCKED, true) && !self.has_several_displays();
        away(key::SLEEPING, true.into())
            .or_else(|| away(key::LOCKED, true.into()))
            .or_else(|| away(key::LID, "closed".into()).filter(|_| needs_open_lid))
            .or_else(|| self.presence_by_input())
    }

    /// Infers presence from idleness. An idle user may be watching a film or reading. With an idle inhibitor,
    /// "not idle" proves nothing, unless the compositor counts only input.
    fn presence_by_input(&self) -> Option<Witness> {
        let inhibitors = self.plexus.belief(key::INHIBITORS, self.now).value.unwrap_or_default();
        let mut inhibitors = inhibitors.as_array().into_iter().flatten().filter_map(Value::as_str);
        let is_inhibited = inhibitors.any(|inhibitor| inhibitor.starts_with("idle"));
        let counts_input = self
            .plexus
            .witnesses(key::IDLE, self.now)
            .iter()
            .any(|witness| witness.weight > INFERENCE_FACTOR);
        let may_be_watching = self.is(key::FULLSCREEN, true) || self.is(key::KEPT_AWAKE, true);
        let away = self.given(key::IDLE, true, "away").filter(|_| !may_be_watching);
        away.or_else(|| self.given(key::IDLE, false, "present").filter(|_| counts_input || !is_inhibited))
    }

    fn interruptible(&self) -> Option<Witness> {
        let busy = [key::QUIET, key::SHARED, key::FULLSCREEN, key::IN_MEETING];
        busy.into_iter()
            .find_map(|key| self.given(key, true, false))
            .or_else(|| self.given(key::PRESENCE, "away", false))
            .or_else(|| self.given(key::PRESENCE, "present", true))
    }

    fn placement(&self) -> Option<Witness> {
        if let Some(docked) = self.given(key::DOCKED, true, "dock") {
            return Some(docked);
        }
        // On a laptop, the proximity sensor sees a person sitting before it.
        if self.is(key::FORM_FACTOR, "laptop") || self.is(key::FORM_FACTOR, "desktop") {
            return None;
        }
        let flat = |side| self.given(key::ORIENTATION, side, "table");
        let covered = if self.is(key::LOCKED, false) { "face" } else { "pocket" };
        let upright = self.plexus.belief(key::ORIENTATION, self.now).value;
        let guess = flat("face-down")
            .or_else(|| self.given(key::COVERED, true, covered))
            .or_else(|| flat("face-up"))
            .or_else(|| {
                self.given(key::ORIENTATION, upright?, "hand").filter(|_| !self.is(key::LOCKED, true))
            })?;
        Some(Witness { weight: 0.6 * guess.weight, ..guess })
    }

    fn strain(&self, strain: Key) -> Option<Witness> {
        let (_, measure, high, critical) = STRAINS.into_iter().find(|(key, ..)| *key == strain)?;
        let reading = self.plexus.belief(measure, self.now).value?;
        let level = match reading.as_f64()? {
            reading if reading >= critical => "critical",
            reading if reading >= high => "high",
            _ => "none",
        };
        self.given(measure, reading, level)
    }

    fn time_left(&self) -> Option<Witness> {
        let drain = self.plexus.drain()?;
        let has_gauge_estimate = self.plexus.evidence_for(key::TIME_LEFT).next().is_some();
        let min_span = if has_gauge_estimate { MIN_COMPARED_SPAN } else { SignedDuration::from_secs(1) };
        if drain.steps < 2 || drain.span < min_span {
            return None;
        }
        let seconds = drain.level / drain.points * drain.span.as_secs_f64();
        let age = self.now.duration_since(drain.last_drop).max(SignedDuration::ZERO);
        Some(Witness {
            source: "drain",
            origin: "drain",
            value: (seconds.round() as i64).into(),
            weight: 0.3 + 0.6 * drain.span.div_duration_f64(RELIABLE_SPAN).min(1.0),
            freshness: 0.5_f64.powf(age.div_duration_f64(RELIABLE_SPAN * 4)),
            age,
            trend: Trend::Falling,
            basis: format!(
                "the battery lost {:.0} points in {}, and has {:.0} left",
                drain.points,
                text::format_duration(drain.span.as_secs()),
                drain.level
            ),
            doubt: None,
        })
    }

    fn has_several_displays(&self) -> bool {
        let displays = self.plexus.belief(key::DISPLAYS, self.now).value.unwrap_or_default();
        displays.as_array().is_some_and(|displays| displays.len() > 1)
    }

    fn is(&self, key: Key, value: impl Into<Value>) -> bool {
        self.plexus.belief(key, self.now).value == Some(value.into())
    }

    /// Returns a witness for `conclusion` if `premise` has this value.
    fn given(&self, premise: Key, value: impl Into<Value>, conclusion: impl Into<Value>) -> Option<Witness> {
        let belief = self.plexus.belief(premise, self.now);
        let value = belief.value.filter(|believed| *believed == value.into())?;
        Some(Witness {
            source: premise.name,
            // sessiond's placement comes from the same sensors as ours.
            origin: super::SENSORS,
            value: conclusion.into(),
            weight: INFERENCE_FACTOR * belief.confidence,
            freshness: 1.0,
            age: SignedDuration::from_secs(belief.age_seconds?),
            trend: Trend::Steady,
            basis: format!("\"{}\", from {}", premise.describe(&value), text::list(&belief.sources)),
            doubt: belief.conflicts.first().cloned(),
        })
    }
}
