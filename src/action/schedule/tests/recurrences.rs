//! Tests of recurrence rules, and of phrases that were written without sight of the grammar.

use super::*;

/// Returns up to three times, in the device's zone.
fn first_times(when: &When, now: &ZonedDateTime) -> String {
    let times = when.following(now.timestamp(), now).take(3);
    let times = times.map(|time| now.time_zone().to_datetime(time).strftime("%F %R").to_string());
    times.collect::<Vec<_>>().join("; ")
}

/// The phrases and their times are model-labelled.
#[test]
fn everyday_phrases_are_read_right_and_so_is_what_a_receipt_says_of_them() {
    let now = berlin("2027-03-10T14:20");
    let mut refused = Vec::new();
    for (typed, expected) in include_str!("times.tsv").lines().map(|line| line.split_once('\t').unwrap()) {
        let Ok(when) = phrase::clarify(typed, &now).and_then(|typed| phrase::parse(&typed, &now)) else {
            refused.push(typed);
            continue;
        };
        let stored = when.stored(typed, &now);
        for form in [typed, &stored, &when.said(&stored, &now)] {
            assert_eq!(first_times(&phrase::parse(form, &now).unwrap(), &now), expected, "{typed}: {form}");
        }
    }
    assert!(refused.len() <= 20, "{refused:?}");
}

#[test]
fn rules_give_the_times_that_rfc_5545_defines() {
    let now = berlin("2027-03-10T14:20");
    for (typed, expected) in [
        (
            "FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1",
            "2027-03-31 09:00; 2027-04-30 09:00; 2027-05-31 09:00",
        ),
        ("FREQ=MONTHLY;BYMONTHDAY=31", "2027-03-31 09:00; 2027-05-31 09:00; 2027-07-31 09:00"),
        ("FREQ=MONTHLY;BYDAY=FR;BYMONTHDAY=13", "2027-08-13 09:00; 2028-10-13 09:00; 2029-04-13 09:00"),
        ("FREQ=DAILY;COUNT=2 starting tomorrow 8:00", "2027-03-11 08:00; 2027-03-12 08:00"),
        // The week's first day decides which Sundays count.
        (
            "DTSTART:20270406T090000 RRULE:FREQ=WEEKLY;INTERVAL=2;BYDAY=TU,SU;WKST=MO",
            "2027-04-06 09:00; 2027-04-11 09:00; 2027-04-20 09:00",
        ),
        (
            "DTSTART:20270406T090000 RRULE:FREQ=WEEKLY;INTERVAL=2;BYDAY=TU,SU;WKST=SU",
            "2027-04-06 09:00; 2027-04-18 09:00; 2027-04-20 09:00",
        ),
        // New York changes its clocks two weeks before Berlin.
        (
            "DTSTART;TZID=America/New_York:20270312T090000 RRULE:FREQ=DAILY",
            "2027-03-12 15:00; 2027-03-13 15:00; 2027-03-14 14:00",
        ),
        (
            "FREQ=DAILY starting 2027-04-05T08:30:00+09:00 until 2027-04-06T23:00:00Z",
            "2027-04-05 01:30; 2027-04-06 01:30",
        ),
        ("every day starting 2027-04-05 18:00 until 2027-04-06", "2027-04-05 18:00; 2027-04-06 18:00"),
        ("first monday of the month", "2027-04-05 09:00; 2027-05-03 09:00; 2027-06-07 09:00"),
        ("every monday through thursday at 6pm", "2027-03-10 18:00; 2027-03-11 18:00; 2027-03-15 18:00"),
    ] {
        assert_eq!(first_times(&phrase::parse(typed, &now).unwrap(), &now), expected, "{typed}");
    }
    for (typed, cause) in [
        ("FREQ=SECONDLY", "FREQ=SECONDLY"),
        ("FREQ=YEARLY;BYWEEKNO=20", "BYWEEKNO"),
        ("RRULE:COUNT=2", "no FREQ"),
    ] {
        assert!(phrase::parse(typed, &now).unwrap_err().contains(cause), "{typed}");
    }
}

#[test]
fn a_repeat_with_an_end_loses_its_file_with_its_last_run() {
    let jobs = [job("every day at 9 for 2 days", &berlin("2026-10-23T14:10"))];
    let nothing = beliefs(vec![]);
    let kept = |times: &[&str]| {
        let mut run_log = RunLog::default();
        let mut look = |time: &&str| {
            let due = run_log.review(&jobs, &berlin(time), &nothing).pop()?;
            run_log.close(&due, berlin(time).timestamp());
            Some(due.keeps_file)
        };
        times.iter().map(&mut look).collect::<Vec<_>>()
    };
    assert_eq!(
        kept(&["2026-10-24T09:00", "2026-10-25T09:00", "2026-10-26T09:00"]),
        [Some(true), Some(false), None]
    );
    assert_eq!(kept(&["2026-10-28T12:00", "2026-10-29T12:00"]), [Some(false), None]);
    // A clock that was years ahead has not ended it.
    assert_eq!(
        kept(&["2036-01-01T00:00", "2026-10-23T15:00", "2026-10-24T09:00"]),
        [Some(true), None, Some(true)]
    );
}
