//! Tests of splitting an unquoted time from its text.

use super::*;

#[test]
fn a_time_needs_no_quotes() {
    for (typed, time) in [
        ("tomorrow at 3pm dentist", "tomorrow at 3pm"),
        ("tomorrow 8:00 dentist", "tomorrow 8:00"),
        ("in 20 minutes take the bread out", "in 20 minutes"),
        ("tomorrow at 4:30 dentist", "tomorrow at 4:30"),
        ("tomorrow 3 eggs", "tomorrow"),
        ("tomorrow ~3pm dentist", "tomorrow ~3pm"),
        ("tomorrow at 9 take 2-3 pills", "tomorrow at 9"),
        ("tomorrow call 555-1234", "tomorrow"),
        ("tomorrow send the monthly report", "tomorrow"),
        ("every monday at 9 team weekly", "every monday at 9"),
        ("tomorrow at 3 eggs", "tomorrow at 3"),
        ("every day 3 pills", "every day"),
        ("march 3 dentist", "march 3"),
        ("every month on the 1st pay the rent", "every month on the 1st"),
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
        ("every day at 7am and 7pm pills", "every day at 7am and 7pm"),
        ("Friday March 12 at 3pm dentist", "Friday March 12 at 3pm"),
        ("tomorrow 9 am EST call", "tomorrow 9 am EST"),
        ("tomorrow 9am Asia/Tokyo call", "tomorrow 9am Asia/Tokyo"),
        ("tomorrow at 9 UTC+2 call", "tomorrow at 9 UTC+2"),
        ("every day at 9 except weekends pills", "every day at 9 except weekends"),
        ("every day at 9 but not on sundays pills", "every day at 9 but not on sundays"),
        ("every day at 9 for 10 days pills", "every day at 9 for 10 days"),
        ("every day at 9 for a week pills", "every day at 9 for a week"),
        ("every day at 9 until friday pills", "every day at 9 until friday"),
        ("every day at 9 starting monday pills", "every day at 9 starting monday"),
        ("every 2 hours from 9 to 17 stretch", "every 2 hours from 9 to 17"),
        ("every 2 weeks on friday bins", "every 2 weeks on friday"),
        ("every monday to friday gym", "every monday to friday"),
        ("in 2 weeks on friday dentist", "in 2 weeks on friday"),
        (
            "in a year and a month and a week a day an hour rest",
            "in a year and a month and a week a day an hour",
        ),
        ("tomorrow at about 5pm call", "tomorrow at about 5pm"),
        ("tomorrow 9am New York time call", "tomorrow 9am New York time"),
        ("every day at 9am apart from sundays pills", "every day at 9am apart from sundays"),
        ("every day at 9am ending friday pills", "every day at 9am ending friday"),
        ("in 2 hours and a half call", "in 2 hours and a half"),
        ("monday wed fri at 9 gym", "monday wed fri at 9"),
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
        "every day at 8 and 20 pills",
        "first monday of the month rent",
        "next unlock after 6pm pills",
        "at 5pm monthly report",
        "in a year and a month and a week and a day and an hour and a minute rest",
        "tomorrow call the bank at 5",
        "at 5pm call the bank tomorrow",
        "at 9am take pills every day",
        "every day at 9 take pills for 10 days",
        "at 9am everyday pills",
        "every day take pills at 7am and 7pm",
        "at 7am take pills twice a day",
        "tomorrow 17h call",
        "tomorrow 1730 call",
        "tomorrow late afternoon call",
        "tomorrow after lunch call",
        "tomorrow call mom 5pm",
        "tomorrow call mom in the evening",
        "at 9am call mom on friday",
        "at 9am call mom next week",
        "at 9am on 12/3 call",
        "tomorrow at 9 45 call",
        "at 8 30 eggs",
        "in 1 hour 30 call",
        "march 12 at 3pm 2028 call",
        "at 7pm the first aid course",
        "monday 14:00-15:00 review",
        "monday 9.30–10.15 review",
        "tomorrow 3-4pm dentist",
        "tomorrow 3-4 pm dentist",
        "tomorrow from 3pm-4pm dentist",
        "tomorrow dentist 3-4pm",
        "tomorrow dentist ~3pm",
        "tomorrow 10-11 team call",
        "dentist 3-4pm tomorrow",
        "at 9 pay rent monthly",
        "at 9 pay rent monthly to the landlord",
        "at 7pm bins weekly",
        "friday at 9 renew the passport annually",
        "friday at 9 descale the kettle quarterly",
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
fn a_sentence_may_end_in_its_time() {
    let split = |typed: &str| {
        let words: Vec<_> = typed.split(' ').map(str::to_owned).collect();
        let unquoted = split_time_and_text(words[0].clone(), &words[1..]);
        assert_eq!(split_time_and_text(typed.into(), &[]), unquoted);
        unquoted
    };
    for (typed, time, text) in [
        ("me to call the bank tomorrow at 5", "tomorrow at 5", "call the bank"),
        ("me to water the plants every other sunday", "every other sunday", "water the plants"),
        ("take the bread out in forty minutes", "in forty minutes", "take the bread out"),
        ("me to back up when I plug in", "when I plug in", "back up"),
    ] {
        assert_eq!(split(typed), Ok((time.into(), text.into())));
    }
    for typed in ["me to call the bank at 5 about the loan tomorrow", "me to buy 2 tomorrow", "tomorrow at 5"]
    {
        assert!(split(typed).is_err(), "{typed}");
    }
}

#[test]
fn a_time_before_something_is_never_taken_to_count_from_now() {
    let split = |typed: &str| {
        let words: Vec<_> = typed.split(' ').map(str::to_owned).collect();
        split_time_and_text(words[0].clone(), &words[1..]).map(|(time, _)| time).ok()
    };
    for typed in [
        "me an hour before the dentist to floss",
        "10 minutes before I leave lock up",
        "5 minutes before each meeting with Ana pack",
    ] {
        assert_eq!(split(typed), None, "{typed}");
    }
    for typed in
        ["me to get water 10 minutes before each meeting", "me 10 minutes before each meeting to get water"]
    {
        assert_eq!(split(typed).as_deref(), Some("10 minutes before each meeting"), "{typed}");
    }
}

fn split_line(typed: &str) -> std::result::Result<(String, String), String> {
    split_time_and_text(typed.into(), &[])
}

#[test]
fn a_day_or_a_repeat_that_cannot_be_read_is_not_left_in_the_text() {
    for typed in [
        "me to call Bob on wendesday at 9",
        "me to call Bob firday at 10",
        "me to call Bob on Mondy at 9",
        "me to call Bob on Montag at 9",
        "me to call Bob on Christmas at 10",
        "me to call Bob on my birthday at 10",
        "me to call Bob next wek at 10",
        "me to call Bob nxt friday at 10",
        "me to call Bob tomorrwo at 10",
        "me to water the cactus evry day at 9",
        "me to water the cactus evrey monday at 9",
        "me at 9 on wendesday to call Bob",
        "at 9 call Bob on thrusday",
        "at 9 on Christmas call Bob",
        "at 9 water the cactus evry day",
    ] {
        assert!(
            split_line(typed).is_err_and(|why| why.contains("nothing was set")),
            "{typed}: {:?}",
            split_line(typed)
        );
    }
    assert!(
        split_line("me to call Bob on wendesday at 9").unwrap_err().contains("Did you mean \"wednesday\"?")
    );
    for text in
        ["turn on heating", "buy dairy", "put the pot on the stove", "plan my day", "buy Christmas cards"]
    {
        assert_eq!(split_line(&format!("me to {text} at 9")), Ok(("at 9".into(), text.into())));
    }
}

#[test]
fn a_sentence_loses_the_word_that_introduces_its_text() {
    for (typed, time, text) in [
        ("me in 1 minute to stretch", "in 1 minute", "stretch"),
        ("me on monday that the report is due", "on monday", "the report is due"),
        ("me about the meeting at 4pm", "at 4pm", "the meeting"),
        ("tomorrow to do list", "tomorrow", "to do list"),
    ] {
        assert_eq!(split_line(typed), Ok((time.into(), text.into())));
    }
}

#[test]
fn a_sentence_without_a_time_is_refused_for_its_real_reason() {
    for (typed, reason) in [
        ("me about the meeting at 4:30", "add am or pm"),
        ("me to buy milk", "no time was found"),
        ("me in 5 to flip the eggs", "\"in 5\" is not a time"),
        ("me on 5.1. to renew passport", "\"on 5.1.\" is not a time"),
        ("me after lunch tomorrow to nap", "\"after lunch tomorrow\" is not a time"),
    ] {
        let why =
            split_line(typed).and_then(|(time, _)| phrase::parse(&time, &ZonedDateTime::now())).unwrap_err();
        assert!(why.contains(reason), "{typed}: {why}");
    }
}
