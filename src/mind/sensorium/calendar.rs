//! The `calendar` tool: shows the agenda, and adds and moves events.

use futures_util::future::BoxFuture;
use jiff::ZonedDateTime;

use super::{Arguments, Context, Field, Output, Parameter, Shortcut, Tool, ToolInfo, commands};
use crate::action::Request;
use crate::action::calendar::EventChange;
use crate::action::schedule::{find_times, parse_day_or_time, parse_period};
use crate::base::clock::DayOrTime;
use crate::base::protocol::{CalendarEvent, Effect, Provenance};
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
            let (start, end) = times(arguments, &context.base.clock.now())?;
            let change = if command == "move" {
                EventChange::Move { id: arguments.need("id")?.trim_matches(['[', ']']).into(), start, end }
            } else {
                EventChange::Add {
                    calendar: arguments.text("calendar").map(str::to_owned),
                    summary: context.base.mask.apply(arguments.need("summary")?.trim()),
                    location: context.base.mask.apply(arguments.text("location").unwrap_or_default().trim()),
                    start,
                    end,
                }
            };
            let outcome = context.dispatch(Request::ChangeEvent(change)).await;
            // Show the user the time as it was understood, whatever the model goes on to say.
            if let Some(when) = outcome.result.as_ref().and_then(|receipt| receipt["when"].as_str()) {
                let verb = if command == "move" { "moved" } else { "added" };
                context.turn.notify(format!("An event is {verb}: {when}.")).await;
            }
            context.report(&outcome)
        })
    }
}

/// An end such as "16:00" counts from the start.
fn times(arguments: &Arguments, now: &ZonedDateTime) -> Result<(DayOrTime, Option<DayOrTime>), String> {
    let start = parse_day_or_time(arguments.need("start")?, now)?;
    let Some(end) = arguments.text("end") else { return Ok((start, None)) };
    let counts_from_today =
        ["today", "tomorrow", "tonight", "next"].iter().any(|word| text::has_words(end, word));
    let base = match start {
        _ if counts_from_today => now.clone(),
        DayOrTime::Day(day) => {
            day.to_zoned_datetime(now.time_zone().clone()).map_err(|error| error.to_string())?
        }
        DayOrTime::Time(time) => time.to_zoned_datetime(now.time_zone().clone()),
    };
    Ok((start, Some(parse_day_or_time(end, &base)?)))
}

async fn agenda(arguments: &Arguments, context: &Context) -> Output {
    let now = context.base.clock.now();
    let period = parse_period(arguments.text("start"), arguments.text("end"), &now)?;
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
    let none =
        if agenda.problems.is_empty() { "There are no events then." } else { "No event is known then." };
    let lines = agenda.problems.iter().cloned().chain(agenda.events.iter().map(line));
    let lines = lines.chain(agenda.events.is_empty().then(|| none.to_owned()));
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
