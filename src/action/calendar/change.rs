//! Validates the requests that add or move an event on a CalDAV server, and their undos.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ToSpan};
use reqwest::Url;
use serde_json::json;

use super::read::Reader;
use super::remote::Contents;
use super::write::{Write, unavailable};
use super::{Calendars, Fetch, caldav, edit, expand, ics};
use crate::action::authority::{ActionSpec, Always, Sink};
use crate::action::copies;
use crate::action::inverse::{EventVersion, overtaken};
use crate::action::operation::{Action, Operation};
use crate::base::clock::DayOrTime;
use crate::base::config::Calendar;
use crate::base::protocol::{CalendarEvent, Effect, Refusal, RefusalCode};
use crate::base::sync::blocking;
use crate::base::text;

const DEFAULT_LENGTH: SignedDuration = SignedDuration::from_hours(1);
const MAX_TEXT_CHARACTERS: usize = 200;

/// An `end` that is a day includes that day.
#[derive(Debug, Clone)]
pub enum EventChange {
    /// `calendar` is a name from the config. For an account with several, it is `NAME/TITLE`.
    Add {
        calendar: Option<String>,
        summary: String,
        location: String,
        start: DayOrTime,
        end: Option<DayOrTime>,
        /// Whether its words may stem from outside text. The event then does not count as the user's own.
        is_from_outside: bool,
    },
    /// With only a day, the event keeps its time of day. Without an end, it keeps its length.
    Move { id: String, start: DayOrTime, end: Option<DayOrTime> },
}

impl Calendars {
    pub(in crate::action) async fn validate_change(&self, change: EventChange) -> Action<'_> {
        let describe = |time: DayOrTime| match time {
            DayOrTime::Day(day) => day.to_string(),
            DayOrTime::Time(time) => crate::base::clock::format_time(time, &self.base.clock.now()),
        };
        let (method, arguments, planned) = match change {
            EventChange::Add { calendar, summary, location, start, end, is_from_outside } => {
                let arguments = json!({"summary": summary, "start": describe(start)});
                let event = CalendarEvent {
                    summary,
                    location,
                    is_from_others: is_from_outside,
                    ..CalendarEvent::default()
                };
                ("calendar.add", arguments, self.plan_add(calendar.as_deref(), event, start, end).await)
            }
            EventChange::Move { id, start, end } => (
                "calendar.move",
                json!({"id": id, "start": describe(start)}),
                self.plan_move(&id, start, end).await,
            ),
        };
        Action::new(
            method,
            arguments,
            planned.map(|(spec, write)| Operation::new(spec, self.carry_out(write))),
        )
    }

    pub(in crate::action) async fn validate_undo(&self, version: EventVersion, what: &str) -> Action<'_> {
        let method =
            if version.before.is_some() && version.left.is_some() { "calendar.move" } else { "calendar.add" };
        let spec = spec(version.effect, format!("Put the calendar back as it was before {what}"));
        let planned = self.plan_undo(version).await;
        Action::new(
            method,
            json!({"undo": "a change of the calendar"}),
            planned.map(|it| Operation::new(spec, self.carry_out(it))),
        )
    }

    async fn plan_add(
        &self,
        wanted: Option<&str>,
        mut event: CalendarEvent,
        start: DayOrTime,
        end: Option<DayOrTime>,
    ) -> Result<(ActionSpec, Write), Refusal> {
        let is_line =
            |text: &str| text.chars().count() <= MAX_TEXT_CHARACTERS && !text.contains(char::is_control);
        if !is_line(&event.summary) || !is_line(&event.location) {
            return Err(invalid(format!(
                "a title or a place is one line of at most {MAX_TEXT_CHARACTERS} characters"
            )));
        }
        let now = self.base.clock.now();
        event.all_day = matches!(start, DayOrTime::Day(_));
        event = with_times(event, start, end, now.time_zone())?;
        let (calendar, collection) = self.writable(wanted).await?;
        let uid = uuid::Uuid::new_v4().to_string();
        let url = Url::parse(&format!("{}/{uid}.ics", collection.trim_end_matches('/')));
        let summary = format!(
            "Add to the calendar {calendar}: {}, {} {}",
            event.summary,
            event.period(&now),
            event.location
        );
        let account = self.account_of(&calendar);
        let write = Write {
            client: self.client(&account).await?,
            url: url.map_err(|error| unavailable(error.to_string()))?,
            before: None,
            after: Some(edit::new_event(&event, &uid, now.timestamp(), now.time_zone())),
            effect: Effect::Reversible,
            receipt: Some(json!({"calendar": calendar, "when": event.period(&now)})),
            account,
        };
        Ok((ActionSpec { sink: Some(Sink::Network), ..spec(Effect::Reversible, summary) }, write))
    }

    /// Returns the config's name and the address of the one CalDAV calendar that fits `wanted`.
    async fn writable(&self, wanted: Option<&str>) -> Result<(String, String), Refusal> {
        let settings = self.base.settings();
        let is_account =
            |it: &str| settings.config.calendars.keys().any(|name| name.eq_ignore_ascii_case(it));
        let (account, title) = match wanted.unwrap_or_default() {
            whole if let Some((account, title)) = whole.split_once('/').filter(|it| is_account(it.0)) => {
                (account, title)
            }
            account if is_account(account) => (account, ""),
            title => ("", title),
        };
        let is_candidate = |(name, it): &(&String, &Calendar)| {
            it.path.is_none()
                && if account.is_empty() {
                    it.busy || !title.is_empty()
                } else {
                    name.eq_ignore_ascii_case(account)
                }
        };
        let mut found = Vec::new();
        for (name, calendar) in settings.config.calendars.iter().filter(is_candidate) {
            let copy =
                self.local_copy(calendar, Fetch { timeout: Fetch::NOW.timeout, ..Fetch::IF_MISSING }).await;
            let (copy, _) =
                copy.map_err(|why| unavailable(format!("the calendar {name} cannot be reached: {why}")))?;
            let Contents::Caldav(all) = copy.contents else { continue };
            let fits = |it: &caldav::Collection| title.is_empty() || it.name.eq_ignore_ascii_case(title);
            found.extend(all.into_iter().filter(fits).map(|it| (name.clone(), it)));
        }
        match &found[..] {
            [(name, only)] => Ok((name.clone(), only.url.clone())),
            [] if wanted.is_some() => {
                Err(invalid("no CalDAV calendar has that name; files and feeds are only read"))
            }
            [] => Err(unavailable("no calendar is on a CalDAV server; files and feeds are only read")),
            all => {
                let names = text::list(all.iter().map(|(name, it)| format!("{name}/{}", it.name)));
                Err(invalid(format!("say which calendar: {names}")))
            }
        }
    }

    async fn plan_move(
        &self,
        id: &str,
        start: DayOrTime,
        end: Option<DayOrTime>,
    ) -> Result<(ActionSpec, Write), Refusal> {
        let now = self.base.clock.now();
        let zone = now.time_zone();
        let gone = || invalid("no event has that id now; the agenda shows the ids");
        let day =
            expand::day_of(id).and_then(|day| day.to_zoned_datetime(zone.clone()).ok()).ok_or_else(gone)?;
        let period = day.timestamp()..day.tomorrow().map_err(|_| gone())?.timestamp();
        let listed =
            self.agenda(period.clone()).await.events.into_iter().find(|it| it.id == id).ok_or_else(gone)?;
        let href = listed
            .href
            .as_deref()
            .ok_or_else(|| invalid("its calendar is a file or a feed, which is only read"))?;
        let account = self.account_of(&listed.calendar);
        let (client, url, current) = self.open(&account, href).await?;
        let current = current.ok_or_else(gone)?;
        let mut reader = Reader::new(&listed.calendar, &Calendar::default(), zone);
        reader.add(&current.text, None).map_err(unavailable)?;
        let occurrences = expand::expand(&reader.components, &period, zone).map_err(unavailable)?;
        let from = occurrences.iter().find(|it| it.event.id == id).ok_or_else(gone)?;
        let to = with_times(from.event.clone(), start, end, zone)?;
        // The server tells the attendees, and that cannot be taken back.
        let has_others = from.event.attendees > 0 || !from.event.organizer.is_empty();
        let effect = if has_others { Effect::Disruptive } else { Effect::Reversible };
        let warning = if has_others { "\nOthers take part in it, and the server may tell them." } else { "" };
        let summary =
            format!("Move {:?} from {} to {}{warning}", to.title(), from.event.period(&now), to.period(&now));
        let write = Write {
            after: Some(edit::moved(&current.text, from, &to, now.timestamp(), zone).ok_or_else(gone)?),
            before: Some(current),
            receipt: Some(json!({"calendar": listed.calendar, "when": to.period(&now)})),
            account,
            client,
            url,
            effect,
        };
        Ok((spec(effect, summary), write))
    }

    async fn plan_undo(
        &self,
        EventVersion { account, href, before, left, effect }: EventVersion,
    ) -> Result<Write, Refusal> {
        let (client, url, current) = self.open(&account, &href).await?;
        if current.as_ref().map(|it| edit::fingerprint(&it.text)) != left {
            return Err(overtaken("the event has been changed or deleted since"));
        }
        let now = self.base.clock.now();
        let mut after = None;
        if let Some(name) = before {
            let store = copies::store(&self.base.folder);
            let copy = blocking(move || store.get(&name)).await.ok().flatten();
            let copy = copy.ok_or_else(|| unavailable("the event's earlier version is no longer kept"))?;
            let parsed = current.as_ref().and_then(|it| ics::parse(&it.text, None, now.time_zone()).ok());
            let sequence = parsed.iter().flat_map(|it| &it.components).map(|it| it.sequence).max();
            after =
                Some(edit::revived(&String::from_utf8_lossy(&copy), sequence.unwrap_or(0), now.timestamp()));
        }
        Ok(Write { account, client, url, before: current, after, effect, receipt: None })
    }
}

/// Gives an event new times. Whatever is not given stays as it is.
fn with_times(
    event: CalendarEvent,
    start: DayOrTime,
    end: Option<DayOrTime>,
    zone: &TimeZone,
) -> Result<CalendarEvent, Refusal> {
    let [was, was_until] = [event.start, event.end].map(|time| zone.to_datetime(time));
    let all_day = event.all_day && matches!(start, DayOrTime::Day(_));
    let times = || -> Result<(Timestamp, Timestamp), jiff::Error> {
        let start = match start {
            DayOrTime::Day(day) if all_day => zone.to_timestamp(day.into())?,
            DayOrTime::Day(day) => zone.to_timestamp(day.to_datetime(was.time()))?,
            DayOrTime::Time(time) => time,
        };
        let first_day = zone.to_datetime(start).date();
        let length = event.end.duration_since(event.start);
        let end = match end {
            Some(DayOrTime::Day(day)) if day != first_day => zone.to_timestamp(day.tomorrow()?.into())?,
            Some(DayOrTime::Time(time)) => time,
            Some(DayOrTime::Day(day)) if all_day => zone.to_timestamp(day.tomorrow()?.into())?,
            None if all_day => {
                let days = was.date().until(was_until.date())?.get_days().max(1);
                zone.to_timestamp(first_day.checked_add(days.days())?.into())?
            }
            _ => start.checked_add(if event.all_day || event.id.is_empty() {
                DEFAULT_LENGTH
            } else {
                length
            })?,
        };
        Ok((start, end))
    };
    if all_day && matches!(end, Some(DayOrTime::Time(_))) {
        return Err(invalid("its end has a time of day, so its start needs one too"));
    }
    match times().map_err(|error| invalid(error.to_string()))? {
        (start, end) if end < start || (all_day && end == start) => {
            Err(invalid("it would end before it starts"))
        }
        (start, end) => Ok(CalendarEvent { start, end, all_day, ..event }),
    }
}

fn spec(effect: Effect, summary: String) -> ActionSpec {
    let always = if effect == Effect::Disruptive { Always::Never } else { Always::ThisMethod };
    ActionSpec { always, ..ActionSpec::new(effect, summary) }
}

fn invalid(why: impl Into<String>) -> Refusal {
    RefusalCode::InvalidArgument.because(why)
}
