//! The `calendar` tool: shows the agenda, and adds and moves events.

use futures_util::future::BoxFuture;
use jiff::ZonedDateTime;
use jiff::civil::Date;

use super::{Arguments, Context, Field, Output, Parameter, Shortcut, Tool, ToolInfo, commands};
use crate::action::Request;
use crate::action::calendar::{EventChange, day_of};
use crate::action::schedule::{describe_period, find_times, is_time_of_day, parse_day_or_time, parse_period};
use crate::base::clock::DayOrTime;
use crate::base::protocol::{ActionStatus, CalendarEvent, Effect, Provenance};
use crate::base::text;

pub const NAME: &str = "calendar";
/// Descriptions are shown only for a period with this many events at most.
const MAX_DETAILED: usize = 8;

pub struct Calendar;

impl Tool for Calendar {
    fn info(&self) -> ToolInfo {
        ToolInfo {
            name: NAME,
            description: "The person's calendar. agenda shows its events, from start to end; add and move change it.",
            detail: "Without start, agenda shows the coming week. A day without a time adds an all-day event. move changes one occurrence.",
            parameters: vec![
                commands(&["agenda", "add", "move"]),
                Parameter::text("start", "Such as tomorrow, or 2027-03-01 15:30")
                    .aliases(&["from", "when", "date"]),
                Parameter::text("end", "The last day, or the time that it ends").aliases(&["to"]),
                Parameter::text("summary", "For add: its title").aliases(&["title", "text"]),
                Parameter::text("id", "For move: from agenda"),
                Parameter::text("location", "").advanced(),
                Parameter::text("calendar", "For add, if there are several").advanced(),
            ],
            example: r#"{"command": "agenda", "start": "tomorrow"}"#,
        }
    }

    fn shortcuts(&self) -> &'static [Shortcut] {
        const {
            &[
                Shortcut {
                    name: "check_calendar",
                    summary: "see the meetings and events of the coming week",
                    command: "agenda",
                    parameters: &[],
                },
                Shortcut {
                    name: "add_to_calendar",
                    summary: "the person wants an event put in their calendar",
                    command: "add",
                    parameters: &[
                        Field::new("start", "the words that say when, copied from their message")
                            .chosen_among(find_times),
                        Field::new("summary", "its title"),
                    ],
                },
            ]
        }
    }

    fn run<'a>(&'a self, arguments: &'a Arguments, context: &'a Context) -> BoxFuture<'a, Output> {
        Box::pin(async move {
            let command = arguments.need("command")?;
            if command == "agenda" {
                return context.perform(Effect::Read, arguments, agenda(arguments, context)).await;
            }
            let id = arguments.text("id").map(|id| id.trim_matches(['[', ']']));
            let (start, end) = times(arguments, id.and_then(day_of), &context.base.clock.now())?;
            let change = if command == "move" {
                EventChange::Move { id: arguments.need("id")?.trim_matches(['[', ']']).into(), start, end }
            } else {
                EventChange::Add {
                    calendar: arguments.text("calendar").map(str::to_owned),
                    summary: context.base.mask.apply(arguments.need("summary")?.trim()),
                    location: context.base.mask.apply(arguments.text("location").unwrap_or_default().trim()),
                    start,
                    end,
                    is_from_outside: context.turn.window().is_outside(),
                }
            };
            let outcome = context.dispatch(Request::ChangeEvent(change)).await;
            // Show the user the time as it was understood, whatever the model goes on to say.
            if let Some(when) = outcome.result.as_ref().and_then(|receipt| receipt["when"].as_str())
                && outcome.status == ActionStatus::Done
            {
                let verb = if command == "move" { "moved" } else { "added" };
                context.turn.notify(format!("An event is {verb}: {when}.")).await;
            }
            context.report(&outcome)
        })
    }
}

/// A start such as "16:00" is on the day of the event that is moved, and such an end counts from the start.
fn times(
    arguments: &Arguments,
    day: Option<Date>,
    now: &ZonedDateTime,
) -> Result<(DayOrTime, Option<DayOrTime>), String> {
    let typed = arguments.need("start")?;
    let start = match day.filter(|_| is_time_of_day(typed)) {
        Some(day) => parse_day_or_time(&format!("{day} {typed}"), now)?,
        None => parse_day_or_time(typed, now)?,
    };
    let Some(typed) = arguments.text("end") else { return Ok((start, None)) };
    let zoned = |time| match time {
        DayOrTime::Day(day) => {
            day.to_zoned_datetime(now.time_zone().clone()).map_err(|error| error.to_string())
        }
        DayOrTime::Time(time) => Ok(time.to_zoned_datetime(now.time_zone().clone())),
    };
    let first = zoned(start)?;
    let has = |word| text::has_words(typed, word);
    let counts_from_today = ["today", "tomorrow", "tonight"].into_iter().any(has)
        || (has("next") && zoned(parse_day_or_time(typed, now)?)?.date() >= first.date());
    let end = if counts_from_today {
        parse_day_or_time(typed, now)?
    } else {
        parse_day_or_time(typed.trim_start_matches("next "), &first)?
    };
    let last = zoned(end)?;
    // 22:00 to 02:00 lasts into the night, but 15:00 to 14:00 is a slip.
    if is_time_of_day(typed) && last.date() > first.date() && last.duration_since(&first).as_hours() > 16 {
        return Err("It would end before it starts. For an end on another day, name that day.".into());
    }
    Ok((start, Some(end)))
}

async fn agenda(arguments: &Arguments, context: &Context) -> Output {
    let now = context.base.clock.now();
    let period = parse_period(arguments.text("start"), arguments.text("end"), &now)?;
    let then = describe_period(&period, &now);
    let agenda = context.services.calendars.agenda(period).await;
    if !agenda.events.is_empty() || !agenda.problems.is_empty() {
        context.mark_outside("the calendar");
    }
    let shows_private = agenda.events.iter().any(|event| event.private) && context.may_read_private().await;
    if shows_private {
        context.add_provenance(&Provenance::private());
    }
    let detail =
        if agenda.events.len() <= MAX_DETAILED { context.room / 2 / agenda.events.len().max(1) } else { 0 };
    let line = |event: &CalendarEvent| {
        let details = if event.private && !shows_private { String::new() } else { details(event, detail) };
        format!("[{}] {}{details}", event.id, describe_event(event, shows_private, &now))
    };
    let none = if agenda.problems.is_empty() { "There are no events" } else { "No event is known" };
    let lines = agenda.problems.iter().cloned().chain(agenda.events.iter().map(line));
    let lines = lines.chain(agenda.events.is_empty().then(|| format!("{none} {then}.")));
    let text = text::fit_lines(lines, context.room, "", "ask for a later start");
    if agenda.events.is_empty() && !agenda.unread.is_empty() { Err(text) } else { Ok(text) }
}

pub fn describe_event(event: &CalendarEvent, shows_private: bool, now: &ZonedDateTime) -> String {
    match &*event.location {
        _ if event.private && !shows_private => format!("{} (private)", event.period(now)),
        "" => format!("{} {}", event.period(now), event.title()),
        location => format!("{} {}, at {location}", event.period(now), event.title()),
    }
}

/// Returns what else is known of an event, with up to `room` bytes of its description.
fn details(event: &CalendarEvent, room: usize) -> String {
    let description = event.description.split_whitespace().collect::<Vec<_>>().join(" ");
    let facts = [
        (!event.organizer.is_empty()).then(|| format!("; organized by {}", event.organizer)),
        event.declined.then(|| "; declined".to_owned()),
        Some(format!("; calendar {}", event.calendar)),
        (room > 0 && !description.is_empty()).then(|| format!("; notes: {}", text::clip(&description, room))),
    ];
    facts.into_iter().flatten().collect()
}
