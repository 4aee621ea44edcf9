//! Tests on calendars in the forms that Google, Outlook, Nextcloud and Thunderbird write.

use jiff::ZonedDateTime;

use super::read::Reader;
use super::{edit, expand, ics};
use crate::action::schedule::parse_period;
use crate::base::config::Calendar;
use crate::base::protocol::{Agenda, CalendarEvent};

pub const GOOGLE: &str = include_str!("../../../tests/fixtures/calendars/google.ics");
pub const OUTLOOK: &str = include_str!("../../../tests/fixtures/calendars/outlook.ics");
pub const THUNDERBIRD: &str = include_str!("../../../tests/fixtures/calendars/thunderbird.ics");

pub fn now() -> ZonedDateTime {
    "2027-03-22T08:00[Europe/Berlin]".parse().unwrap()
}

pub fn agenda(text: &str, from: &str, to: &str) -> Result<Agenda, String> {
    let mut reader = Reader::new("c", &Calendar::default(), now().time_zone());
    reader.add(text, None)?;
    reader.agenda(&parse_period(Some(from), Some(to), &now())?)
}

fn lines(text: &str, from: &str, to: &str) -> Vec<String> {
    let Agenda { mut events, problems, .. } = agenda(text, from, to).unwrap();
    events.sort_by_key(|event| event.start);
    events.iter().map(|event| format!("{} {}", event.period(&now()), event.summary)).chain(problems).collect()
}

fn calendar(event: &str) -> String {
    format!(
        "BEGIN:VCALENDAR\nBEGIN:VEVENT\nUID:u\nSUMMARY:E\n{}\nEND:VEVENT\nEND:VCALENDAR\n",
        event.replace(' ', "\n")
    )
}

#[test]
fn a_series_keeps_its_exceptions_and_its_own_zones_clock() {
    assert_eq!(
        lines(GOOGLE, "2027-03-08", "2027-04-05"),
        [
            "Mon 2027-03-08 15:00-15:30 Standup",
            "Mon 2027-03-15 14:00-14:30 Standup",
            "Tue 2027-03-23 16:00-16:30 Standup, moved",
            "Fri 2027-03-26 to Mon 2027-03-29 Easter; with the family",
            "Tue 2027-03-30 10:00-11:00 Sales pitch",
            "Mon 2027-04-05 15:00-15:30 Standup",
        ]
    );
    let pitch = agenda(GOOGLE, "2027-03-30", "2027-03-30").unwrap().events.remove(0);
    assert!(pitch.declined && !pitch.busy && pitch.is_from_others);
}

#[test]
fn outlooks_zones_are_read_by_name_or_by_definition() {
    assert_eq!(
        lines(OUTLOOK, "2027-03-25", "2027-04-30"),
        [
            "Thu 2027-03-25 04:30-05:30 Call with Pune",
            "Fri 2027-03-26 all day Out of office",
            "Wed 2027-03-31 18:00-19:00 Month end",
            "Thu 2027-04-01 10:00-11:00 Custom zone",
            "Fri 2027-04-30 18:00-19:00 Month end",
        ]
    );
}

#[test]
fn thunderbirds_zone_names_durations_and_added_dates_are_read() {
    assert_eq!(
        lines(THUNDERBIRD, "2027-03-22", "2027-04-30"),
        [
            "Mon 2027-03-22 19:00-20:30 Töpfern",
            "Wed 2027-03-24 all day Birthday",
            "Mon 2027-04-05 19:00-20:30 Töpfern",
            "Thu 2027-04-08 18:00-19:30 Töpfern",
        ]
    );
}

#[test]
fn the_edges_of_rules_and_periods() {
    for (event, expected) in [
        ("DTSTART:20270327T023000 RRULE:FREQ=DAILY;COUNT=3", "27 02:30, 28 03:30, 29 02:30"),
        ("DTSTART:20270327T090000 RRULE:FREQ=DAILY;UNTIL=20270328", "27 09:00, 28 09:00"),
        (
            "DTSTART;TZID=Asia/Tokyo:20270327T180000 RRULE:FREQ=DAILY;UNTIL=20270328T090000Z",
            "27 10:00, 28 11:00",
        ),
        ("DTSTART:20270327T090000 RRULE:FREQ=WEEKLY;BYDAY=MO;COUNT=2", "27 09:00, 29 09:00"),
        ("DTSTART:20270327T090000 RRULE:FREQ=DAILY;COUNT=3 EXDATE;VALUE=DATE:20270328", "27 09:00, 29 09:00"),
        ("DTSTART;VALUE=DATE:20270326 DTEND;VALUE=DATE:20270327", ""),
        ("DTSTART:20270326T230000 DTEND:20270327T010000", "26 23:00"),
        ("DTSTART:20270327T000000", "27 00:00"),
        ("DTSTART:20260301T120000 DURATION:P30D RRULE:FREQ=YEARLY", "01 12:00"),
        ("DTSTART:20270327T090000 STATUS:CANCELLED", ""),
    ] {
        let events = agenda(&calendar(event), "2027-03-27", "2027-03-31").unwrap().events;
        let start = |event: &CalendarEvent| {
            now().time_zone().to_datetime(event.start).strftime("%d %H:%M").to_string()
        };
        assert_eq!(events.iter().map(start).collect::<Vec<_>>().join(", "), expected, "{event}");
    }
}

#[test]
fn what_cannot_be_read_is_named() {
    for (event, cause) in [
        ("DTSTART;TZID=Moon:20270327T090000", "\"E\" is left out: its time zone \"Moon\" is unknown"),
        ("DTSTART:20270230T090000", "DTSTART is not a valid time"),
        ("DTSTART:20270327T090000 RRULE:FREQ=YEARLY;BYWEEKNO=12", "BYWEEKNO=12 is invalid, or not supported"),
        ("CLASS:PRIVATE", "a private event is left out: it has no start"),
    ] {
        let shown = lines(&calendar(event), "2027-03-27", "2027-03-31").concat();
        assert!(shown.contains(cause), "{shown}");
    }
    let refusal = |text: &str| agenda(text, "2027-01-01", "2027-12-31").unwrap_err();
    assert!(refusal("<html>Sign in</html>").contains("not a calendar"));
    assert!(refusal(&GOOGLE[..600]).contains("cut short"));
    assert!(refusal(&calendar("DTSTART:20270101T000000 RRULE:FREQ=MINUTELY")).contains("too many"));
}

#[test]
fn a_fold_may_split_a_character() {
    assert_eq!(ics::decode(b"SUMMARY:T\xc3\r\n \xb6pfern\r\n").unwrap(), "SUMMARY:Töpfern\n");
}

#[test]
fn a_move_changes_one_occurrence_and_keeps_every_other_line() {
    let zone = now().time_zone().clone();
    let components = ics::parse(THUNDERBIRD, None, &zone).unwrap().components;
    let period = parse_period(Some("2027-04-05"), None, &now()).unwrap();
    let from = expand::expand(&components, &period, &zone).unwrap().remove(0);
    let [start, end] = ["2027-04-06T16:00Z", "2027-04-06T17:00Z"].map(|time| time.parse().unwrap());
    let moved = edit::moved(
        THUNDERBIRD,
        &from,
        &CalendarEvent { start, end, ..from.event.clone() },
        now().timestamp(),
        &zone,
    )
    .unwrap();
    assert_eq!(
        lines(&moved, "2027-04-01", "2027-04-30"),
        ["Tue 2027-04-06 18:00-19:00 Töpfern", "Thu 2027-04-08 18:00-19:30 Töpfern"]
    );
    assert!(THUNDERBIRD.lines().all(|line| moved.lines().any(|it| it == line)));
    assert_eq!(moved.matches("DURATION:PT5M").count(), 2, "the copy has the alarm");
}

#[test]
fn the_agent_is_told_only_of_titles_that_the_user_wrote() {
    let summary =
        |event: &str| super::upcoming::summary(&agenda(&calendar(event), "today", "friday").unwrap(), &now());
    assert_eq!(
        summary("DTSTART:20270322T090000 DURATION:PT1H"),
        "next event Mon 2027-03-22 09:00-10:00 \"E\""
    );
    assert!(summary("DTSTART:20270322T090000 ORGANIZER:mailto:a@example.org").ends_with("has its title)"));
    assert!(summary("DTSTART:20270322T070000 DURATION:PT2H CLASS:PRIVATE").contains("09:00 a private one"));
}

#[test]
fn the_slips_of_other_programs_neither_lose_an_event_nor_invent_one() {
    let day = "Mon 2027-03-01 all day E";
    for (event, expected) in [
        ("DTSTART:20270301T100000Z RRULE:FREQ=DAILY;UNTIL=20270301T095959Z", &[][..]),
        ("DTSTART;VALUE=DATE:20270301 RRULE: EXDATE;VALUE=DATE: CLASS:PUBLIC", &[day]),
        ("DTSTART:20270228T230000Z DTEND:20270301T230000Z X-MICROSOFT-CDO-ALLDAYEVENT:TRUE", &[day]),
        (
            "DTSTART;VALUE=DATE:20270301 RRULE:FREQ=DAILY;COUNT=2 END:VEVENT BEGIN:VEVENT UID:u RECURRENCE-ID;VALUE=DATE:20270302 STATUS:CANCELLED",
            &[day],
        ),
    ] {
        assert_eq!(lines(&calendar(event), "2027-02-28", "2027-03-03"), expected, "{event}");
    }
    let spaced = calendar("DTSTART;VALUE=DATE:20270301").replace("VEVENT\n", "VEVENT \n");
    assert_eq!(lines(&spaced, "2027-03-01", "2027-03-01"), [day]);
    let endless = calendar("DTSTART;VALUE=DATE:20270101 DTEND;VALUE=DATE:99991231");
    assert_eq!(agenda(&endless, "2027-03-01", "2027-03-01").unwrap().events.len(), 1);
}
