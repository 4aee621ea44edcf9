//! Fuzzes typed times and schedule files.

use jiff::ZonedDateTime;

use super::Job;
use super::times::{When, phrase};
use crate::testing::fuzz;

const TIMES: [&str; 26] = [
    "when ~/Downloads/*.iso is complete",
    "whenever system unit backup fails",
    "when disk /home is over 90% full",
    "every other sunday at 9am Asia/Tokyo until friday",
    "first monday of the month, 6 times",
    "hourly from 9 to 17 except weekends for 10 days",
    "DTSTART;TZID=Europe/Berlin:20260301T090000 RRULE:FREQ=MONTHLY;BYDAY=MO,TU;BYSETPOS=-1;COUNT=3",
    "CRON_TZ=America/New_York 0 9 * * 1",
    "in 2 hours and 30 minutes",
    "half an hour from now",
    "tomorrow at 8:00 pm",
    "tonight",
    "next friday noon",
    "in 3 days at half past 7",
    "3rd march 2027 9am",
    "2027-03-01T15:30",
    "2027-03-01T15:30:00+02:00",
    "every 90 minutes",
    "every monday and thursday evening",
    "every month on the 31st at 8",
    "feb 29 every year",
    "daily at midnight",
    "*/5 2-6 1,15 * mon UTC",
    "when the battery is below 20%",
    "whenever firefox opens",
    "until I plug in",
];

/// Returns two awkward times: the night when DST starts, and 1970, where a clock without a battery starts.
fn nows() -> [ZonedDateTime; 2] {
    let zone = jiff::tz::TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
    ["2026-03-29T00:45Z", "1970-01-01T00:00Z"]
        .map(|time| time.parse::<jiff::Timestamp>().unwrap().to_zoned_datetime(zone.clone()))
}

#[test]
fn a_repeating_time_lies_on_both_sides_of_now() {
    fuzz::run_on_text(2000, &TIMES, |typed| {
        for now in nows() {
            let read = phrase::parse(typed, &now).or_else(|_| phrase::end(typed, &now).map(|(_, when)| when));
            let Some(when) = read.ok().filter(When::repeats) else { continue };
            let time = now.timestamp();
            assert!(when.next(time, &now).is_none_or(|next| next > time));
            assert!(when.latest(time, &now).is_none_or(|latest| latest <= time));
        }
    });
}

#[test]
fn a_schedule_that_is_saved_again_says_the_same() {
    let seeds = [
        "---\nwhen: every day at 8\nuntil_done: yes\nexpires: 2099-01-01\n---\nPills\n",
        "---\nkind: heartbeat\nwhen: 0 9 * * 1\nby: subconscious\nmissed: skip\n---\nLook around\n",
        "---\nkind: rule\nwhen: when I unplug\nuntil: I plug in\n---\nscreen.brightness {\"percent\": 30}\n",
    ];
    let dir = tempfile::tempdir().unwrap();
    let read = |text: &[u8]| {
        std::fs::write(dir.path().join("job.md"), text).unwrap();
        Job::read(&"agent".into(), &dir.path().join("job.md"), &jiff::tz::TimeZone::UTC)
    };
    fuzz::run(1000, &seeds, |source| {
        let Ok(job) = read(source) else { return };
        let again = read(job.render().as_bytes()).unwrap();
        assert_eq!((again.task, again.phrase), (job.task, job.phrase));
    });
}

#[test]
fn an_unquoted_time_is_split_from_its_text() {
    let seeds = [
        "tomorrow at 5 pm call Dr. Voss (about 3 things)",
        "me to water the plants every monday and thursday at 8",
        "in 10 minutes, take the 2nd batch out",
        "when I join Kiln House say hello",
        "10 minutes before the standup meeting get coffee",
    ];
    fuzz::run_on_text(200, &seeds, |line| {
        let words: Vec<_> = line.split(' ').map(str::to_owned).collect();
        drop(super::split_time_and_text(words[0].clone(), &words[1..]));
    });
}
