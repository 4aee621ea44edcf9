use jiff::{SignedDuration, Timestamp};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::key::*;
use super::*;
use crate::base::protocol::Trend;

const MINUTE: SignedDuration = SignedDuration::from_mins(1);

/// A Plexus and its clock.
#[derive(Default)]
struct Day {
    plexus: Plexus,
    now: Timestamp,
    concerns: Concerns,
    /// The name of each concern that has begun, in order.
    warnings: Vec<&'static str>,
}

impl Day {
    fn set_evidence(&mut self, source: &'static str, evidence: impl Into<Vec<Evidence>>) {
        self.plexus.set_evidence(source, evidence.into(), self.now);
        self.wait(0);
    }

    fn battery(&mut self, level: u8, source: &str, state: &str) {
        self.set_evidence(
            "upower",
            [says(BATTERY_LEVEL, level), says(POWER_SOURCE, source), says(BATTERY_STATE, state)],
        );
    }

    fn wait(&mut self, seconds: i64) {
        self.now += SignedDuration::from_secs(seconds);
        self.plexus.settle(self.now);
        let next = self.concerns.next(&self.plexus.beliefs(self.now));
        self.warnings
            .extend(next.descriptions.keys().filter(|name| !self.concerns.descriptions.contains_key(*name)));
        self.concerns = next;
    }

    fn belief(&self, key: Key) -> Belief {
        self.plexus.belief(key, self.now)
    }

    fn value(&self, key: Key) -> Value {
        self.belief(key).value.unwrap_or_default()
    }

    #[track_caller]
    fn assert_confidence(&self, key: Key, expected: f64) {
        assert!((self.belief(key).confidence - expected).abs() < 0.002, "{:?}", self.belief(key));
    }
}

fn says(key: Key, value: impl Into<Value>) -> Evidence {
    Evidence::new(key, value, 0.9)
}

#[test]
fn agreement_raises_confidence_unless_it_is_an_echo_and_conflict_lowers_it() {
    let mut day = Day::default();
    day.set_evidence("logind", [says(LOCKED, true).repeating(LOCKED_HINT)]);
    day.set_evidence("sessiond", [says(LOCKED, true).repeating(LOCKED_HINT)]);
    day.assert_confidence(LOCKED, 0.9);
    day.set_evidence("shell", [says(LOCKED, true)]);
    day.assert_confidence(LOCKED, 0.99);
    day.set_evidence("shell", [Evidence::new(LOCKED, false, 1.0)]);
    day.assert_confidence(LOCKED, 0.45);
    assert_eq!(
        (day.value(LOCKED), day.belief(LOCKED).conflicts),
        (json!(true), vec!["shell says no".into()])
    );
}

#[test]
fn a_sample_fades_and_a_source_that_speaks_on_change_does_not() {
    let mut day = Day::default();
    day.set_evidence("a", [says(MEMORY, 97).fading(MINUTE), says(LID, "open")]);
    assert_eq!(day.plexus.next_change(day.now), Some(day.now + MINUTE * 3));
    day.wait(60);
    day.assert_confidence(MEMORY, 0.45);
    assert_eq!(day.value(MEMORY_STRAIN), "critical");
    day.wait(86_400);
    assert_eq!((day.belief(MEMORY), day.belief(MEMORY_STRAIN)), Default::default());
    day.assert_confidence(LID, 0.9);
    assert_eq!((day.belief(LID).age_seconds, day.plexus.next_change(day.now)), (Some(86_460), None));
}

#[test]
fn an_old_sample_is_no_rival_to_a_later_look_at_the_same_gauge() {
    let mut day = Day::default();
    let sample = || [says(BATTERY_LEVEL, 80).repeating(GAUGE).fading(MINUTE)];
    day.set_evidence("udev", sample());
    day.wait(1);
    day.set_evidence("upower", [says(BATTERY_LEVEL, 70).repeating(GAUGE)]);
    day.assert_confidence(BATTERY_LEVEL, 0.9);
    day.set_evidence("udev", sample());
    assert_eq!(day.belief(BATTERY_LEVEL).conflicts.len(), 1);
}

#[test]
fn a_lost_source_is_stale_and_then_forgotten_but_its_lock_holds() {
    let mut day = Day::default();
    day.set_evidence("logind", [says(LOCKED, false)]);
    day.set_evidence("shell", [says(LOCKED, true), says(QUIET, true)]);
    day.plexus.lose("shell", day.now);
    assert_eq!(day.belief(QUIET).conflicts, ["stale, since shell has gone"]);
    day.wait(3600);
    // Neither a repeated "unlocked" nor a shell that returns with no report counts as a new unlock.
    day.set_evidence("logind", [says(LOCKED, false)]);
    day.set_evidence("shell", []);
    assert_eq!((day.value(LOCKED), day.value(QUIET)), (json!(true), Value::Null));
    day.set_evidence("logind", [says(LOCKED, true)]);
    day.set_evidence("logind", [says(LOCKED, false)]);
    assert_eq!(day.value(LOCKED), false);
    day.set_evidence("logind", [says(LOCKED, true)]);
    day.set_evidence("logind", [says(LOCKED, Value::Null)]);
    assert_eq!(day.value(LOCKED), Value::Null);
}

#[test]
fn a_bouncing_switch_is_held_until_it_is_calm() {
    let mut day = Day::default();
    let mut seen = Vec::new();
    for is_covered in [false, true, false, true, false, true, false, true, false] {
        day.wait(1);
        day.set_evidence("iio", [says(COVERED, is_covered)]);
        seen.push(day.value(COVERED) == true);
    }
    assert_eq!(seen, [false, true, false, true, true, true, true, true, true]);
    assert_eq!(day.belief(COVERED).conflicts, ["iio keeps changing its word"]);
    day.wait(2);
    assert_eq!((day.value(COVERED), day.belief(COVERED).conflicts), (json!(false), vec![]));
}

#[test]
fn a_clock_that_is_set_back_prolongs_no_wait() {
    let mut day = Day::default();
    day.battery(4, "battery", "discharging");
    day.set_evidence("sysinfo", [says(MEMORY, 50).fading(MINUTE)]);
    for is_covered in [false, true, false, true, false] {
        day.set_evidence("iio", [says(COVERED, is_covered)]);
    }
    day.set_evidence("shell", [says(QUIET, true)]);
    day.plexus.lose("shell", day.now);
    day.wait(-86_400);
    day.wait(180);
    assert_eq!([MEMORY, COVERED, QUIET].map(|key| day.value(key)), [Value::Null, json!(false), Value::Null]);
    assert_eq!(day.warnings, ["battery_low"]);
}

#[test]
fn the_time_left_comes_from_the_drain_and_starts_anew_after_a_plug_or_a_sleep() {
    let mut day = Day::default();
    for level in (70..=80).rev() {
        day.wait(120);
        let guess = Evidence::new(TIME_LEFT, 30_000, 0.6);
        day.set_evidence("upower", [says(BATTERY_LEVEL, level), says(POWER_SOURCE, "battery"), guess]);
    }
    assert_eq!(day.value(TIME_LEFT), 70 * 120);
    assert_eq!(
        day.plexus.explain(TIME_LEFT, day.now),
        "The time left on battery: 2 h 20 min and falling, 63% sure. \
         The source upower said \"8 h 20 min\" 20 min ago, and would tell of a change. \
         The measured drain gives 2 h 20 min: the battery lost 10 points in 20 min, and has 70 left. \
         They disagree, which lowers the confidence."
    );
    day.set_evidence("logind", [says(WOKE_AT, "last night")]);
    day.wait(2);
    day.battery(60, "battery", "discharging");
    day.wait(120);
    day.battery(59, "battery", "discharging");
    assert_eq!(day.value(TIME_LEFT), Value::Null, "what was lost in the sleep is no drain");
    day.battery(59, "ac", "charging");
    day.battery(60, "ac", "charging");
    assert_eq!((day.belief(BATTERY_LEVEL).trend, day.value(TIME_LEFT)), (Trend::Rising, Value::Null));
}

#[test]
fn one_odd_reading_raises_no_alarm() {
    let mut day = Day::default();
    for level in [0, 100, 0, 100] {
        day.battery(level, "battery", "discharging");
        day.battery(level, "battery", "discharging");
        day.wait(30);
    }
    assert_eq!((day.warnings.len(), day.value(TIME_LEFT)), (0, Value::Null));
    day.battery(4, "battery", "discharging");
    assert_eq!(day.plexus.next_change(day.now), Some(day.now + SignedDuration::from_secs(45)));
    day.wait(45);
    assert_eq!(day.warnings, ["battery_low"]);
    day.set_evidence("upower", []);
    assert_eq!(day.concerns, Concerns::default());
}

#[test]
fn a_weak_charger_is_a_conflict_and_one_warning() {
    let mut day = Day::default();
    for (step, level) in [11, 10, 11, 9, 10, 11, 9, 11, 9, 8].into_iter().enumerate() {
        day.wait(60);
        day.battery(level, "ac", ["charging", "discharging"][step % 2]);
    }
    assert_eq!(day.belief(POWER_SOURCE).conflicts, ["plugged in but draining"]);
    assert_eq!((day.belief(BATTERY_LEVEL).trend, day.value(TIME_LEFT)), (Trend::Falling, json!(1440)));
    assert_eq!(day.warnings, ["battery_low", "draining"]);
    for level in 9..=16 {
        day.battery(level, "ac", "charging");
    }
    assert_eq!((day.concerns.descriptions.len(), day.warnings.len()), (0, 2));
}

#[test]
fn a_battery_that_rests_at_its_charge_limit_is_not_draining() {
    let mut day = Day::default();
    for level in [80, 79, 78, 77] {
        day.wait(86_400);
        day.battery(level, "ac", "resting");
    }
    assert_eq!((day.warnings.len(), day.value(TIME_LEFT)), (0, Value::Null));
}

#[test]
fn presence_a_good_moment_and_placement_follow_from_the_rest() {
    let film = || says(FULLSCREEN, true);
    let inhibited = || says(INHIBITORS, ["idle: player"]);
    for (evidence, key, expected) in [
        (vec![says(IDLE, false)], PRESENCE, json!("present")),
        (vec![says(IDLE, true)], PRESENCE, json!("away")),
        (vec![says(IDLE, false), says(LOCKED, true)], PRESENCE, json!("away")),
        (vec![says(IDLE, true), film()], PRESENCE, Value::Null),
        (vec![says(IDLE, true), says(KEPT_AWAKE, true)], PRESENCE, Value::Null),
        (vec![says(IDLE, false), inhibited()], PRESENCE, Value::Null),
        (vec![Evidence::new(IDLE, false, 0.95), inhibited()], PRESENCE, json!("present")),
        (vec![says(LID, "closed")], PRESENCE, json!("away")),
        (vec![says(LID, "closed"), says(DISPLAYS, ["DP-1", "eDP-1"])], PRESENCE, Value::Null),
        (vec![says(IDLE, false)], INTERRUPTIBLE, json!(true)),
        (vec![says(IDLE, false), says(SHARED, true)], INTERRUPTIBLE, json!(false)),
        (vec![film()], INTERRUPTIBLE, json!(false)),
        (vec![says(QUIET, false)], INTERRUPTIBLE, Value::Null),
        (vec![says(COVERED, true), says(LOCKED, true)], PLACEMENT, json!("pocket")),
        (vec![says(COVERED, true), says(LOCKED, false)], PLACEMENT, json!("face")),
        (vec![says(COVERED, true), says(ORIENTATION, "face-down")], PLACEMENT, json!("table")),
        (vec![says(ORIENTATION, "normal")], PLACEMENT, json!("hand")),
        (vec![says(COVERED, true), says(FORM_FACTOR, "laptop")], PLACEMENT, Value::Null),
    ] {
        let mut day = Day::default();
        day.set_evidence("source", evidence.clone());
        assert_eq!(day.value(key), expected, "{evidence:?}");
    }
}

#[derive(Debug, Clone)]
enum Step {
    Hear(&'static str, Vec<Evidence>),
    Lose(&'static str),
    Wait(i64),
}

fn evidence() -> impl Strategy<Value = Evidence> {
    let flags = prop::sample::select(vec![LOCKED, IDLE, COVERED, FULLSCREEN, QUIET, DOCKED]);
    let numbers = prop::sample::select(vec![BATTERY_LEVEL, TIME_LEFT, MEMORY]);
    let words = [(POWER_SOURCE, "ac"), (POWER_SOURCE, "battery"), (PLACEMENT, "pocket"), (PLACEMENT, "hand")];
    let said = prop_oneof![
        (flags, any::<bool>().prop_map(Value::from)),
        (numbers, (80..100).prop_map(Value::from)),
        prop::sample::select(words.to_vec()).prop_map(|(key, word)| (key, word.into())),
    ];
    (said, -0.1..1.1, any::<bool>(), any::<bool>()).prop_map(|((key, value), weight, echoes, fades)| {
        let evidence = Evidence::new(key, value, weight);
        let evidence = if echoes { evidence.repeating(GAUGE) } else { evidence };
        let can_fade = [IDLE, BATTERY_LEVEL, MEMORY, PLACEMENT, POWER_SOURCE].contains(&key);
        if fades && can_fade { evidence.fading(MINUTE) } else { evidence }
    })
}

fn day() -> impl Strategy<Value = Day> {
    let source = || prop::sample::select(vec!["a", "b", "c"]);
    let step = prop_oneof![
        4 => (source(), prop::collection::vec(evidence(), 0..12)).prop_map(|(from, all)| Step::Hear(from, all)),
        1 => source().prop_map(Step::Lose),
        // The clock may be set back.
        2 => (-30_i64..100).prop_map(Step::Wait),
    ];
    prop::collection::vec(step, 0..30).prop_map(|steps| {
        let mut day = Day::default();
        for step in steps {
            match step {
                Step::Hear(source, evidence) => day.set_evidence(source, evidence),
                Step::Lose(source) => day.plexus.lose(source, day.now),
                Step::Wait(seconds) => day.wait(seconds),
            }
        }
        day
    })
}

impl std::fmt::Debug for Day {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(ALL.iter().flat_map(|key| self.plexus.witnesses(*key, self.now))).finish()
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn confidence_stays_within_zero_and_one(day in day()) {
        for belief in day.plexus.beliefs(day.now).values() {
            prop_assert!((0.0..=1.0).contains(&belief.confidence), "{belief:?}");
            prop_assert!(belief.value.is_some() || *belief == Belief::default());
        }
    }

    #[test]
    fn age_never_raises_confidence(day in day(), seconds in 0_i64..300) {
        let later = day.now + SignedDuration::from_secs(seconds);
        for key in ALL {
let before = day.belief(*key);
let after = day.plexus.belief(*key, later);
            // When a premise fades, its rival may lead to a conclusion where there was none.
            let is_new_conclusion = [PRESENCE, INTERRUPTIBLE].contains(key) && before.value.is_none();
            prop_assert!(after.confidence <= before.confidence || is_new_conclusion, "{before:?} {after:?}");
        }
    }

    #[test]
    fn conflict_never_raises_confidence_and_is_kept(day in day(), weight in 0.01..1.0) {
        for key in ALL {
            let mut witnesses = day.plexus.witnesses(*key, day.now);
            let (Some(first), before) = (witnesses.first(), day.belief(*key)) else { continue };
            let rival = Witness { source: "rival", origin: "rival", value: json!("other"), weight, ..first.clone() };
            witnesses.push(rival);
            let after = fuse::fuse(*key, &witnesses);
            let alone = if after.value == Some(json!("other")) { weight } else { before.confidence };
            prop_assert!(after.confidence <= alone, "{before:?} {after:?}");
            prop_assert!(after.value.is_none() || !after.conflicts.is_empty());
        }
    }
}
