mod phrases;
mod recurrences;
mod unquoted;

use std::collections::BTreeMap;

use jiff::{SignedDuration, ZonedDateTime};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::times::{When, phrase};
use super::*;
use crate::base::protocol::Provenance;
use crate::device::plexus::{Beliefs, Evidence, Plexus};

fn berlin(time: &str) -> ZonedDateTime {
    let zone = jiff::tz::TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
    time.parse::<jiff::civil::DateTime>().unwrap().to_zoned_datetime(zone).unwrap()
}

fn job(phrase: &str, now: &ZonedDateTime) -> Job {
    Job {
        warning: None,
        agent: "a".into(),
        name: phrase.into(),
        file: PathBuf::new(),
        written: now.timestamp(),
        saved: now.timestamp(),
        phrase: phrase.into(),
        when: phrase::parse(phrase, now).unwrap(),
        text: "text".into(),
        task: Task::Reminder { until_done: false },
        skips_missed: false,
        expires: None,
        provenance: Provenance::default(),
        allowance: crate::base::protocol::Allowance::default(),
    }
}

fn beliefs(evidence: Vec<Evidence>) -> Beliefs {
    let mut plexus = Plexus::default();
    plexus.set_evidence("source", evidence, Timestamp::UNIX_EPOCH);
    plexus.beliefs(Timestamp::UNIX_EPOCH)
}

#[test]
fn a_month_that_is_too_short_has_its_last_day() {
    let now = berlin("2027-01-30T14:10");
    for (typed, expected) in [
        ("every month", ["2027-02-28 09:00", "2027-03-30 09:00"]),
        ("every month at 8pm", ["2027-01-30 20:00", "2027-02-28 20:00"]),
        ("monthly on day 15", ["2027-02-15 09:00", "2027-03-15 09:00"]),
        ("on the first of every month at noon", ["2027-02-01 12:00", "2027-03-01 12:00"]),
        ("the last day of each month at midnight", ["2027-02-01 00:00", "2027-03-01 00:00"]),
        ("every year", ["2028-01-30 09:00", "2029-01-30 09:00"]),
        ("every year on feb 29", ["2027-02-28 09:00", "2028-02-29 09:00"]),
        ("every 3rd of March 7:30", ["2027-03-03 07:30", "2028-03-03 07:30"]),
    ] {
        let when = phrase::parse(typed, &now).unwrap();
        let next = |after: &ZonedDateTime| {
            when.next(now.timestamp(), after).unwrap().to_zoned_datetime(now.time_zone().clone())
        };
        let times = [next(&now), next(&next(&now))];
        assert_eq!(when.latest(now.timestamp(), &times[1]), Some(times[1].timestamp()));
        assert_eq!(times.map(|time| time.strftime("%F %R").to_string()), expected, "{typed}");
        // Editing the job's file on another day must not move its date.
        assert_eq!(phrase::parse(&when.stored(typed, &now), &berlin("2031-06-06T06:00")), Ok(when));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_phrase_panics(words in "((in|every|at|next|when|mon|mar|tomorrow|pm|days|years|[0-9:*/,é-]{1,6}|9999999999) ?){0,6}") {
        let now = berlin("2026-10-23T14:10");
        if let Ok(when) = phrase::parse(&words, &now) {
            let next = when.next(now.timestamp(), &now);
            prop_assert!(!when.repeats() || next.is_none_or(|next| next > now.timestamp()));
        }
    }
}

/// Simulates `days` in steps of five minutes, and counts each job's runs. Each step is a restart.
fn runs(
    jobs: &[Job],
    start: &ZonedDateTime,
    days: i32,
    is_asleep: impl Fn(&ZonedDateTime) -> bool,
) -> Vec<usize> {
    let mut saved = "{}".to_owned();
    let mut counts = BTreeMap::<String, usize>::new();
    let nothing = beliefs(vec![]);
    let times = (1..=days * 24 * 12).map(|step| start + SignedDuration::from_mins(5) * step);
    for now in times.filter(|now| !is_asleep(now)) {
        let mut run_log: RunLog = serde_json::from_str(&saved).unwrap();
        for due in run_log.review(jobs, &now, &nothing) {
            *counts.entry(due.job.name.clone()).or_default() += usize::from(!due.is_skipped);
            run_log.close(&due, now.timestamp());
        }
        saved = serde_json::to_string(&run_log).unwrap();
    }
    jobs.iter().map(|job| counts[&job.name]).collect()
}

#[test]
fn a_change_of_the_clocks_neither_doubles_nor_drops_a_run() {
    for start in ["2026-10-22T12:00", "2027-03-25T12:00"].map(berlin) {
        let jobs = ["30 2 * * *", "every day at 02:30", "every 2 hours"].map(|phrase| job(phrase, &start));
        assert_eq!(runs(&jobs, &start, 6, |_| false), [6, 6, 72]);
    }
}

#[test]
fn a_weekend_asleep_makes_one_late_run_or_none() {
    let start = berlin("2026-11-06T12:00");
    let skipping = |phrase| Job { skips_missed: true, ..job(phrase, &start) };
    let jobs = [
        job("0 * * * *", &start),
        job("every saturday at 10", &start),
        skipping("0 */1 * * *"),
        skipping("0 10 * * 6"),
    ];
    let shut = berlin("2026-11-06T15:01");
    let opened = berlin("2026-11-08T10:30");
    // 13, 14 and 15 on Friday, and 11 and 12 on Sunday.
    assert_eq!(runs(&jobs, &start, 2, |now| shut < *now && *now < opened), [6, 1, 5, 0]);
}

#[test]
fn a_job_that_runs_once_keeps_its_time_through_an_edit_and_does_not_run_twice() {
    let first = berlin("2026-10-23T14:10");
    let later = berlin("2026-10-24T23:30");
    let mut run_log = RunLog::default();
    let nothing = beliefs(vec![]);
    assert!(run_log.review(&[job("tomorrow 23:00", &first)], &first, &nothing).is_empty());
    let edited = [job("tomorrow 23:00", &later)];
    let due = run_log.review(&edited, &later, &nothing).remove(0);
    run_log.close(&due, later.timestamp());
    assert!(
        run_log.review(&edited, &later, &nothing).is_empty() && run_log.next(&edited[0], &later).is_none()
    );
}

#[test]
fn a_trigger_fires_on_the_change_and_not_while_it_lasts() {
    let now = berlin("2026-10-23T14:10");
    for (phrase, key, values, expected) in [
        ("next unlock", key::LOCKED, json!([false, true, true, false]), "...x"),
        ("whenever I lock", key::LOCKED, json!([null, true, true, false, true]), ".x..x"),
        ("after plugging in the charger", key::POWER_SOURCE, json!(["ac", "battery", "ac"]), "..x"),
        ("every time I plug in", key::POWER_SOURCE, json!(["ac", "battery", "ac", null, "ac"]), "..x.."),
        ("whenever the battery is under 15%", key::BATTERY_LEVEL, json!([16, 14, 15, 14, 30, 10]), ".x...x"),
        ("when Firefox opens", key::FOCUS, json!([null, "org.mozilla.firefox"]), ".x"),
        ("next time I switch to foot", key::FOCUS, json!(["foot", "gimp", "foot", "gimp", "foot"]), "..x.."),
        ("whenever I switch to foot", key::FOCUS, json!(["foot", "gimp", "foot", "gimp", "foot"]), "..x.x"),
        ("when device.docked is yes", key::DOCKED, json!([false, true]), ".x"),
    ] {
        let jobs = [job(phrase, &now)];
        let mut run_log = RunLog::default();
        let mut step = |value: &Value| {
            let due =
                run_log.review(&jobs, &now, &beliefs(vec![Evidence::new(key, value.clone(), 0.9)])).pop();
            due.inspect(|due| run_log.close(due, now.timestamp())).map_or('.', |_| 'x')
        };
        assert_eq!(
            values.as_array().unwrap().iter().map(&mut step).collect::<String>(),
            expected,
            "{phrase}"
        );
    }
}

#[test]
fn a_book_that_is_read_late_brings_no_run_back() {
    let start = berlin("2026-10-23T14:10");
    let nothing = beliefs(vec![]);
    let jobs = [job("every hour", &start), job("0 * * * *", &start)];
    let later = berlin("2026-10-23T15:30");
    let having_run = |index: usize| {
        let mut run_log = RunLog::default();
        let due = run_log.review(&jobs, &later, &nothing).remove(index);
        run_log.close(&due, later.timestamp());
        run_log
    };
    let mut run_log = having_run(0);
    run_log.merge(having_run(1));
    assert!(run_log.review(&jobs, &later, &nothing).is_empty());
}

#[test]
fn a_job_that_a_doubtful_clock_has_ended_is_kept_for_a_month_and_may_stand_again() {
    let start = berlin("2026-10-23T14:10");
    let nothing = beliefs(vec![]);
    let expires = Some(berlin("2026-10-30T00:00").timestamp());
    let jobs = [job("tomorrow 8:00", &start), Job { expires, ..job("0 8 * * *", &start) }];
    let mut run_log = RunLog::default();
    let mut look = |time| {
        let all_due = run_log.review(&jobs, &berlin(time), &nothing);
        for due in &all_due {
            run_log.close(due, berlin(time).timestamp());
        }
        (
            all_due.iter().filter(|due| !due.is_skipped).count(),
            jobs.each_ref().map(|job| run_log.kept_until(job)),
        )
    };
    let month_on = [Some(berlin("2036-01-31T00:00").timestamp()); 2];
    assert_eq!([look("2036-01-01T00:00"), look("2036-01-09T00:00")], [(1, month_on), (0, month_on)]);
    assert_eq!([look("2026-10-23T15:00"), look("2026-10-24T08:00")], [(0, [None; 2]), (2, [None; 2])]);
}
