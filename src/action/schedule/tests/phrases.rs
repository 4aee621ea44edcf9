//! Tests of parsing times as users type them.

use super::*;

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
    assert_eq!(when, Ok(when::When::At(berlin("2026-10-25T18:00").timestamp())));
}

#[test]
fn a_time_has_at_most_24_words() {
    let reads = |words: usize| {
        phrase::parse(&("at ".repeat(words - 1) + "noon"), &berlin("2026-10-23T14:10")).is_ok()
    };
    assert_eq!([24, 25].map(reads), [true, false]);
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
        "every month on the 0th",
        "every year on feb 30",
        "when it rains",
    ] {
        assert!(phrase::parse(typed, &now).is_err(), "{typed}");
    }
}

#[test]
fn a_time_needs_no_quotes() {
    for (typed, time) in [
        ("tomorrow at 3pm dentist", "tomorrow at 3pm"),
        ("tomorrow 8:00 dentist", "tomorrow 8:00"),
        ("in 20 minutes take the bread out", "in 20 minutes"),
        ("tomorrow at 4:30 dentist", "tomorrow at 4:30"),
        ("tomorrow 3 eggs", "tomorrow"),
        ("tomorrow at 3 eggs", "tomorrow at 3"),
        ("every day 3 pills", "every day"),
        ("march 3 dentist", "march 3"),
        ("every month on the 1st pay the rent", "every month on the 1st"),
        // Twelve words.
        ("in a year and a month and a week and a day rest", "in a year and a month and a week and a day"),
        ("tomorrow at eight yoga", "tomorrow at eight"),
        ("at 9am every day take pills", "at 9am every day"),
        ("mondays at 9 gym", "mondays at 9"),
        ("at 6pm table for 3 people", "at 6pm"),
        ("at 6pm to call Ana", "at 6pm"),
        ("at 4pm tea time", "at 4pm"),
        ("every day at 9am walk for 30 minutes", "every day at 9am"),
        ("tomorrow at 3pm dentist is at 4", "tomorrow at 3pm"),
        ("in 2 hours sun cream", "in 2 hours"),
        ("at 9 first aid course", "at 9"),
        ("at 6pm weekend shopping", "at 6pm"),
        ("at 6pm on the 2nd interview", "at 6pm on the 2nd"),
        ("tomorrow a plumber comes", "tomorrow"),
        ("tomorrow at ten past six dentist", "tomorrow at ten past six"),
        ("at ten to six dentist", "at ten to six"),
        ("at eight thirty yoga", "at eight thirty"),
        ("tomorrow two eggs", "tomorrow"),
        ("tomorrow at half past 3 vet", "tomorrow at half past 3"),
        ("friday next week vet", "friday next week"),
        ("tomorrow at 25:00 dentist", "tomorrow at 25:00"),
        ("in 10 check the oven", "in 10"),
        ("tomorrow in town", "tomorrow"),
        ("tomorrow the dentist", "tomorrow"),
        ("when I plug in back up", "when I plug in"),
    ] {
        let words: Vec<_> = typed.split(' ').map(str::to_owned).collect();
        assert_eq!(
            split_time_and_text(words[0].clone(), &words[1..]),
            Ok((time.into(), typed[time.len() + 1..].into()))
        );
    }
}

#[test]
fn an_unquoted_time_never_loses_its_end_to_the_text() {
    for typed in [
        "every day at 7am and 7pm pills",
        "every day at 8 and 20 pills",
        "Friday March 12 at 3pm dentist",
        "tomorrow 9 am EST call",
        "tomorrow 9am Asia/Tokyo call",
        "tomorrow at 9 UTC+2 call",
        "every day at 9 except weekends pills",
        "every day at 9 but not on sundays pills",
        "every day at 9 for 10 days pills",
        "every day at 9 for a week pills",
        "every day at 9 until friday pills",
        "every day at 9 starting monday pills",
        "every 2 hours from 9 to 17 stretch",
        "every 2 weeks on friday bins",
        "every monday to friday gym",
        "in 2 weeks on friday dentist",
        "first monday of the month rent",
        "next unlock after 6pm pills",
        "at 5pm monthly report",
        "in a year and a month and a week a day an hour rest",
        "tomorrow call the bank at 5",
        "at 5pm call the bank tomorrow",
        "at 9am take pills every day",
        "every day at 9 take pills for 10 days",
        "at 9am everyday pills",
        "every day take pills at 7am and 7pm",
        "at 7am take pills twice a day",
        "tomorrow at about 5pm call",
        "tomorrow 17h call",
        "tomorrow 1730 call",
        "tomorrow late afternoon call",
        "tomorrow after lunch call",
        "tomorrow call mom 5pm",
        "tomorrow call mom in the evening",
        "at 9am call mom on friday",
        "at 9am call mom next week",
        "at 9am on 12/3 call",
        "tomorrow 9am New York time call",
        "every day at 9am apart from sundays pills",
        "every day at 9am ending friday pills",
        "tomorrow at 9 45 call",
        "at 8 30 eggs",
        "in 1 hour 30 call",
        "in 2 hours and a half call",
        "monday wed fri at 9 gym",
        "march 12 at 3pm 2028 call",
        "at 7pm the first aid course",
    ] {
        let words: Vec<_> = typed.split(' ').map(str::to_owned).collect();
        let parted = split_time_and_text(words[0].clone(), &words[1..]);
        assert!(
            parted.clone().and_then(|(time, _)| phrase::parse(&time, &ZonedDateTime::now())).is_err(),
            "{parted:?}"
        );
    }
}

#[test]
fn a_quoted_time_that_goes_on_is_refused_unless_the_text_is_quoted_too() {
    let part = |text: &[&str]| {
        split_time_and_text("at 9am".into(), &text.iter().map(|it| (*it).to_owned()).collect::<Vec<_>>())
    };
    assert!(part(&["every day", "pills"]).is_err() && part(&["EST", "call"]).is_err());
    assert!(part(&["every pill counts"]).is_ok() && part(&["CT", "scan"]).is_ok());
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
        "when firefox opens",
    ] {
        assert!(phrase::parse(typed, &now).is_ok() && phrase::refuse_guess(typed, &now).is_err(), "{typed}");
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
        assert_eq!(phrase::refuse_guess(typed, &now), Ok(()), "{typed}");
    }
}
