use jiff::SignedDuration;
use serde_json::json;

use super::*;
use crate::testing::month::{Fault, month};
use crate::testing::simulation::{march, years_ahead};

const SEEDS: std::ops::Range<u64> = 0..20;

/// Returns the day and the words of each departure that becomes lasting. The summaries go through JSON each
/// day, as at a restart.
fn told(seed: u64, faults: &[Fault]) -> Vec<(i8, String)> {
    let mut baselines = Baselines::default();
    let mut told = Vec::new();
    let mut day = 0;
    for (now, seen) in month(seed, faults) {
        if std::mem::replace(&mut day, now.day()) != day {
            baselines = serde_json::from_value(json!(baselines)).unwrap();
        }
        let before = baselines.lasting();
        baselines.observe(&seen, &now);
        for topic in baselines.lasting().into_iter().filter(|topic| !before.contains(topic)) {
            let of_topic = baselines.describe(&now).into_iter().filter(|it| it.topic == topic);
            told.push((day, crate::base::text::list(of_topic.filter_map(|it| it.departure))));
        }
    }
    told
}

#[test]
fn an_ordinary_month_has_no_lasting_departure() {
    for seed in SEEDS {
        assert_eq!(told(seed, &[]), [], "seed {seed}");
    }
}

#[test]
fn a_planted_drain_and_a_filling_disk_each_last_once() {
    for seed in SEEDS {
        let told = told(seed, &[Fault::Drain, Fault::FillingDisk]);
        let count = |fault: Fault, words| {
            told.iter().filter(|(day, text)| fault.days().contains(day) && text.contains(words)).count()
        };
        let counts = (told.len(), count(Fault::Drain, "draining"), count(Fault::FillingDisk, "filling"));
        assert_eq!(counts, (2, 1, 1), "seed {seed}: {told:?}");
    }
}

#[test]
fn a_process_that_raises_drain_heat_and_load_is_one_departure() {
    for seed in SEEDS {
        let told = told(seed, &[Fault::BusyProcess]);
        assert!(
            matches!(told[..], [(day, _)] if Fault::BusyProcess.days().contains(&day)),
            "{seed}: {told:?}"
        );
    }
}

#[test]
#[ignore = "measures the figures in docs/body.md"]
fn rates_over_500_months() {
    let mut right = Vec::new();
    for faults in [&[][..], &[Fault::Drain], &[Fault::BusyProcess], &[Fault::FillingDisk]] {
        let all: Vec<_> = (0..500).map(|seed| told(seed, faults)).collect();
        let months_with = [0, 1, 2].map(|count| all.iter().filter(|told| told.len().min(2) == count).count());
        let mut days: Vec<_> = all.iter().flatten().map(|(day, _)| day).collect();
        days.sort();
        println!(
            "{faults:?}: {months_with:?} months with 0, 1 and more; median day {:?}",
            days.get(days.len() / 2)
        );
        right.push(months_with[usize::from(!faults.is_empty())]);
    }
    assert!(right.iter().all(|months| *months >= 475));
}

/// Reads the load every half hour of the given days, with the value that `load` gives for the hour.
fn read_load(baselines: &mut Baselines, days: std::ops::RangeInclusive<i8>, load: impl Fn(i8) -> f64) {
    for (day, half_hour) in days.flat_map(|day| (0..48).map(move |half_hour| (day, half_hour))) {
        let seen = Observation { load: Some(load(half_hour / 2)), ..Observation::default() };
        baselines.observe(&seen, &march(day, half_hour / 2, half_hour % 2 * 30));
    }
}

fn find(baselines: &Baselines, name: &str, now: &ZonedDateTime) -> Baseline {
    baselines.describe(now).into_iter().find(|it| it.name == name).unwrap()
}

#[test]
fn nothing_departs_until_five_days_are_known() {
    let mut baselines = Baselines::default();
    read_load(&mut baselines, 10..=12, |_| 0.1);
    read_load(&mut baselines, 13..=13, |_| 0.9);
    let load = find(&baselines, "load", &march(13, 23, 30));
    assert_eq!(load.usual_or_why_not(), "too little to go on; needs 1 more day");
    assert_eq!((load.departure, baselines.lasting()), (None, vec![]));
}

#[test]
fn what_is_usual_at_night_departs_by_day_and_is_told_again_only_after_it_has_ended() {
    let mut baselines = Baselines::default();
    let backup = |hour| if hour < 6 { 0.8 } else { 0.1 };
    read_load(&mut baselines, 10..=16, backup);
    assert_eq!(baselines.lasting(), []);
    read_load(&mut baselines, 17..=17, |_| 0.8);
    let departure = find(&baselines, "load", &march(17, 23, 30)).departure;
    assert_eq!(departure.unwrap(), "the processor is 8 times as busy as usual");
    assert_eq!(baselines.lasting(), [Topic::Power]);
    assert_eq!(find(&baselines, "load", &march(18, 9, 0)).departure, None, "the reading is too old");
    read_load(&mut baselines, 18..=18, backup);
    assert_eq!(baselines.lasting(), []);
}

#[test]
fn a_departure_that_stays_becomes_the_new_usual() {
    let mut baselines = Baselines::default();
    read_load(&mut baselines, 2..=7, |_| 0.1);
    read_load(&mut baselines, 9..=22, |_| 0.8);
    assert_eq!(baselines.lasting(), [Topic::Power]);
    read_load(&mut baselines, 23..=31, |_| 0.8);
    assert_eq!(baselines.lasting(), []);
    assert_eq!(find(&baselines, "load", &march(31, 12, 0)).usual.unwrap(), "0.81 per core");
}

#[test]
fn the_user_departs_by_being_here_at_a_rare_hour() {
    let mut baselines = Baselines::default();
    let mut observe = |is_present, now: &ZonedDateTime| {
        baselines.observe(&Observation { is_present: Some(is_present), ..Observation::default() }, now);
        find(&baselines, "presence", now)
    };
    for day in 9..=16 {
        observe(true, &march(day, 9, 10));
        observe(false, &march(day, 12, 40));
    }
    let night = observe(true, &march(17, 3, 0));
    assert_eq!(night.usual.unwrap(), "9:00–13:00 on weekdays");
    assert_eq!(night.departure.unwrap(), "the user is rarely here at this hour");
    assert_eq!(observe(false, &march(17, 3, 5)).departure, None);
    assert_eq!(observe(true, &march(17, 8, 30)).departure, None);
    assert_eq!(observe(true, &march(21, 3, 0)).usual, None, "two days of a weekend are too few");
}

#[test]
fn a_sleep_a_charger_or_a_jump_of_the_gauge_is_not_measured_as_drain() {
    let at =
        |level| Observation { battery_level: Some(level), is_discharging: true, ..Observation::default() };
    let rate_across = |middle: Observation| {
        let mut meter = DrainMeter::default();
        let start = march(1, 0, 0).timestamp();
        let steps = [(0, at(90.0)), (5, at(89.0)), (20, middle), (35, at(84.0))];
        let mut rates = steps
            .iter()
            .filter_map(|(minute, seen)| meter.observe(seen, start + SignedDuration::from_mins(*minute)));
        rates.next().map(|rate| rate.per_hour)
    };
    assert_eq!(rate_across(at(86.0)), Some(10.0));
    assert_eq!(rate_across(Observation { woke_at: Some("now".into()), ..at(86.0) }), None);
    assert_eq!(rate_across(Observation { is_discharging: false, ..at(86.0) }), None);
    assert_eq!(rate_across(at(3.0)), None);
}

#[test]
fn the_summaries_stay_small_and_outlive_a_wrong_clock() {
    let mut baselines = Baselines::default();
    for (now, seen) in (0..12).flat_map(|seed| month(seed, &[])) {
        baselines.observe(&seen, &now);
    }
    let seen =
        Observation { load: Some(0.1), disk: Some(50.0), is_present: Some(true), ..Observation::default() };
    baselines.observe(&seen, &years_ahead(0));
    baselines.observe(&seen, &march(31, 12, 0));
    assert!(baselines.describe(&march(31, 12, 0)).iter().all(|it| it.usual.is_some()));
    let bytes = serde_json::to_string_pretty(&baselines).unwrap().len();
    assert!(bytes < 24 * 1024, "{bytes}");
}

#[test]
fn a_clock_in_the_past_erases_the_disks_days_only_once_it_has_stayed_there() {
    let mut disk = DiskUse::default();
    for day in 1..=20 {
        disk.add(50.0, march(day, 12, 0).date());
    }
    let learned = disk.clone();
    for day in 1..=8 {
        disk.add(50.0, jiff::civil::date(1970, 1, day));
    }
    disk.add(50.0, march(20, 12, 0).date());
    assert_eq!(disk, learned);

    // Here it is the learned days that were wrong.
    let earlier = |day| jiff::civil::date(2020, 1, day);
    for day in 1..=16 {
        disk.add(f64::from(day), earlier(day));
    }
    assert_eq!(disk.describe(earlier(16)).usual.unwrap(), "grows by 1.0% a day");
}
