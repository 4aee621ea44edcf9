//! Tests of parsing times as users type them.

use super::*;
use crate::action::schedule::times::{FileChange, Watch};

#[test]
fn times_are_read_as_people_type_them() {
    // A Friday.
    let now = berlin("2026-10-23T14:10");
    for (typed, first) in [
        ("in 2 minutes", "10-23 14:12"),
        ("2 minutes from now", "10-23 14:12"),
        ("In an hour and 5 mins", "10-23 15:15"),
        ("in half an hour", "10-23 14:40"),
        ("in 1h30m", "10-23 15:40"),
        ("in 48 hours", "10-25 13:10"),
        ("in 2 days", "10-25 14:10"),
        ("at 3", "10-23 15:00"),
        ("at 8", "10-23 20:00"),
        ("08:00", "10-24 08:00"),
        ("at 7.30", "10-23 19:30"),
        ("10:15", "10-24 10:15"),
        ("4:30 pm", "10-23 16:30"),
        ("friday at 9", "10-30 09:00"),
        ("friday at midnight", "10-24 00:00"),
        ("tonight at 12:30", "10-24 00:30"),
        ("tonight at 2", "10-24 02:00"),
        ("this evening", "10-23 20:00"),
        ("in the morning", "10-24 09:00"),
        ("20 minutes", "10-23 14:30"),
        ("in an hour and a half", "10-23 15:40"),
        ("in 2 days at 9", "10-25 09:00"),
        ("2026-11-01T15:30:00", "11-01 15:30"),
        ("every morning at 5", "10-24 05:00"),
        ("every saturday night at 1", "10-25 01:00"),
        ("every mon,wed,fri,9pm", "10-23 21:00"),
        ("2 PM", "10-24 14:00"),
        ("12:30 a.m.", "10-24 00:30"),
        ("noon", "10-24 12:00"),
        ("midnight", "10-24 00:00"),
        ("tonight", "10-23 20:00"),
        ("tonight at 9", "10-23 21:00"),
        ("tomorrow", "10-24 09:00"),
        ("tomorrow 8:00", "10-24 08:00"),
        ("at 7 tomorrow", "10-24 07:00"),
        ("tomorrow at 7 in the evening", "10-24 19:00"),
        ("friday 16:00", "10-23 16:00"),
        ("Friday at noon", "10-30 12:00"),
        ("next friday 16:00", "10-30 16:00"),
        ("on Tue, 10:15", "10-27 10:15"),
        ("2026-11-01 15:30", "11-01 15:30"),
        ("2026-11-01T15:30", "11-01 15:30"),
        ("2026-11-01T15:30:00Z", "11-01 16:30"),
        ("March 3rd at 4pm", "03-03 16:00"),
        ("24 Dec 2026 18:00", "12-24 18:00"),
        ("me in ten minutes", "10-23 14:20"),
        ("tomorrow around eight", "10-24 08:00"),
        ("at half past 3", "10-23 15:30"),
        ("a quarter past six pm", "10-23 18:15"),
        ("at half past ten", "10-23 22:30"),
        ("ten past six in the morning", "10-24 06:10"),
        ("eight thirty", "10-23 20:30"),
        ("quarter to midnight", "10-23 23:45"),
        ("tomorrow at quarter to 1", "10-24 12:45"),
        ("weekdays at 8", "10-26 08:00"),
        ("next week", "10-30 09:00"),
        ("tuesday next week at 3pm", "10-27 15:00"),
        ("next month", "11-23 09:00"),
        ("in 2 months at 8", "12-23 08:00"),
        ("the day after tomorrow", "10-25 09:00"),
        ("this weekend", "10-24 09:00"),
        ("on the 23rd at 6pm", "10-23 18:00"),
        ("on the 23rd", "11-23 09:00"),
        ("the 3rd of March", "03-03 09:00"),
        ("every other day", "10-25 13:10"),
        ("every week on monday", "10-26 09:00"),
        ("every 2 hours", "10-23 16:10"),
        ("every hour", "10-23 15:10"),
        ("every day at 7:30", "10-24 07:30"),
        ("every weekday at 9", "10-26 09:00"),
        ("every Sunday and wed at 6pm", "10-25 18:00"),
        ("every mon, tue 8:00", "10-26 08:00"),
        ("3 march at 8", "03-03 08:00"),
        ("march 3rd 2028 at night", "03-03 20:00"),
        ("in 2 days at 7 in the evening", "10-25 19:00"),
        ("at 8 tomorrow evening", "10-24 20:00"),
        ("at 8 feb 29 every year", "02-28 08:00"),
        ("friday 4/16 at 1pm", "04-16 13:00"),
        ("now", "10-23 14:10"),
        ("*/20 * * * *", "10-23 14:20"),
    ] {
        let when = phrase::parse(typed, &now).unwrap_or_else(|error| panic!("{error}"));
        let time = when.next(now.timestamp(), &now).unwrap().to_zoned_datetime(now.time_zone().clone());
        assert_eq!(time.strftime("%m-%d %H:%M").to_string(), first, "{typed}");
    }
}

#[test]
fn on_a_sunday_this_weekend_has_not_ended() {
    let when = phrase::parse("this weekend at 6pm", &berlin("2026-10-25T14:10"));
    assert_eq!(when, Ok(When::At(berlin("2026-10-25T18:00").timestamp())));
}

#[test]
fn a_time_has_at_most_32_words() {
    let reads = |words: usize| {
        phrase::parse(&("at ".repeat(words - 1) + "noon"), &berlin("2026-10-23T14:10")).is_ok()
    };
    assert_eq!([32, 33].map(reads), [true, false]);
}

#[test]
fn what_is_no_time_is_refused() {
    let now = berlin("2026-10-23T14:10");
    for typed in [
        "",
        "at",
        "soon",
        "4:30",
        "jan 5pm",
        "tomorrow 1 2",
        "every mon,xyz 9",
        "when it opens",
        "when power.source is mains",
        "01/02/2027",
        "25:00",
        "13pm",
        "8:5",
        "in -5 minutes",
        "every 5 seconds",
        "feb 30",
        "the 32nd",
        "in 10",
        "a",
        "70 past 6",
        "quarter to",
        "every month on",
        "every 6 hours 3 times a day",
        "twice a day every other day",
        "3 times weekly",
        "3 times every week",
        "every month on the 0th",
        "every year on feb 30",
        "when it rains",
        "when the bank closes",
        "when I close the",
        "when I connect to the internet",
        "when I join the meeting",
        "when I join Home tomorrow",
        "when ~/a.txt or ~/b.txt changes",
    ] {
        assert!(phrase::parse(typed, &now).is_err(), "{typed}");
    }
}

#[test]
fn a_weekday_in_the_plural_repeats_and_so_does_a_time_before_its_repeat() {
    let now = berlin("2026-10-23T14:10");
    for (typed, same) in [
        ("mondays at 9", "every monday at 9"),
        ("on Mondays and Thursdays at 6pm", "every mon, thu 18:00"),
        ("at 9 on weekdays", "every weekday at 9"),
        ("at 9am every day", "every day at 9"),
        ("9pm daily", "every day at 21:00"),
        ("everyday at 9pm", "every day at 21:00"),
        ("thurs at 9", "thursday at 9"),
    ] {
        assert_eq!(phrase::parse(typed, &now), Ok(phrase::parse(same, &now).unwrap()), "{typed}");
    }
    assert!(phrase::parse("at 9am every 2 hours", &now).is_err());
}

#[test]
fn a_new_schedule_is_not_set_by_a_guess() {
    let now = berlin("2026-10-23T14:10");
    for typed in [
        "friday at 6",
        "at seven tomorrow",
        "every day at 6:30",
        "monday at half past 6",
        "when the shop opens",
    ] {
        assert!(phrase::parse(typed, &now).is_ok() && phrase::clarify(typed, &now).is_err(), "{typed}");
    }
    for typed in [
        "at 6",
        "friday at 6pm",
        "friday 06:00",
        "friday morning at 6",
        "tomorrow at 5",
        "in 6 hours",
        "in 7 days at 9",
        "march 7",
        "every month on day 6",
        "0 7 * * *",
        "when I switch to firefox",
    ] {
        assert_eq!(phrase::clarify(typed, &now), Ok(typed.into()));
    }
    assert_eq!(phrase::clarify("whenever I open Firefox", &now), Ok("whenever app firefox opens".into()));
}

#[test]
fn an_event_on_the_machine_keeps_the_spelling_of_its_names() {
    let files = |pattern: &str, change| Watch::Files { pattern: pattern.into(), change };
    for (typed, watch, repeats) in [
        ("Whenever a file appears in ~/In Box", files("~/In Box/*", FileChange::Appears), true),
        ("once the file '/tmp/A b.ISO' is downloaded", files("/tmp/A b.ISO", FileChange::Completes), false),
        ("when I join the Café Noir network", Watch::Network("Café Noir".into()), false),
        ("every time I connect to wifi FRITZ!Box 7590", Watch::Network("FRITZ!Box 7590".into()), true),
        ("whenever process Xorg ends", Watch::Process("Xorg".into()), false),
        ("when I close Firefox", Watch::App { name: "firefox".into(), opens: false }, false),
        ("when disk /Data is over 90% full", Watch::Disk { path: "/Data".into(), percent: 90 }, false),
    ] {
        assert_eq!(phrase::parse(typed, &berlin("2026-10-23T14:10")), Ok(When::Watching { watch, repeats }));
    }
}

#[test]
fn the_end_of_the_month_is_never_that_of_the_next() {
    let when = phrase::parse("at the end of the month", &berlin("2026-12-31T16:50"));
    assert_eq!(when, Ok(When::At(berlin("2026-12-31T09:00").timestamp())));
}

#[test]
fn a_week_a_month_or_a_year_is_a_whole_period() {
    let now = berlin("2026-12-31T16:50");
    for (from, to, period) in [
        (Some("next week"), None, "from Mon 2027-01-04 to Sun 2027-01-10"),
        (Some("next week"), Some("2027-01-06"), "from Mon 2027-01-04 to Wed 2027-01-06"),
        (Some("This week"), None, "from Mon 2026-12-28 to Sun 2027-01-03"),
        (None, Some("next week"), "from Thu 2026-12-31 to Sun 2027-01-10"),
        (Some("the weekend"), None, "from Sat 2027-01-02 to Sun 2027-01-03"),
        (Some("next month"), None, "from Fri 2027-01-01 to Sun 2027-01-31"),
        (Some("2027-02"), None, "from Mon 2027-02-01 to Sun 2027-02-28"),
        (Some("february"), Some("March 2027"), "from Mon 2027-02-01 to Wed 2027-03-31"),
        (Some("last year"), None, "from Wed 2025-01-01 to Wed 2025-12-31"),
        (Some("next 3 days"), None, "from Thu 2026-12-31 to Sat 2027-01-02"),
        (Some("the next two weeks"), None, "from Thu 2026-12-31 to Wed 2027-01-13"),
        (Some("march 3"), None, "on Wed 2027-03-03"),
        (Some("next friday"), None, "on Fri 2027-01-01"),
        (Some("tomorrow 15:00"), None, "from Fri 2027-01-01 15:00 to Sat 2027-01-02 00:00"),
    ] {
        assert_eq!(describe_period(&parse_period(from, to, &now).unwrap(), &now), period, "{from:?}");
    }
}
