//! The `agenda` command, which shows the events of a period.

use anyhow::Result;
use jiff::ZonedDateTime;

use super::client::Client;
use super::output::{self, Reported, table};
use crate::api::bus::Calendar1Proxy;
use crate::base::protocol::{Agenda, CalendarEvent};

#[derive(clap::Args)]
pub struct Options {
    /// A day, week, month or year, such as tomorrow, next week or 2027-03
    #[arg(conflicts_with = "from")]
    period: Vec<String>,
    /// The first day, week, month or year; without --to, the only one
    #[arg(long, value_name = "DATE")]
    from: Option<String>,
    /// The last day; with no period at all, the coming week is shown
    #[arg(long, value_name = "DATE")]
    to: Option<String>,
}

pub async fn run(client: &Client, Options { period, from, to }: Options) -> Result<()> {
    let calendars = client.root::<Calendar1Proxy<'_>>().await?;
    let Agenda { events, problems, unread, period } =
        calendars.agenda(&from.unwrap_or(period.join(" ")), &to.unwrap_or_default()).await?.0;
    output::warn_each(&problems);
    let now = ZonedDateTime::now();
    let row = |event: &CalendarEvent| {
        let declined = if event.declined { " (declined)" } else { "" };
        [
            event.period(&now),
            format!("{}{declined}", event.title()),
            event.calendar.clone(),
            event.location.clone(),
        ]
    };
    // An empty list would pass for a free day.
    if unread.is_empty() || !events.is_empty() {
        client.output.show(&events, |events| match &events[..] {
            [] if problems.is_empty() => format!("There are no events {period}."),
            [] => format!("No event is known {period}, but see the warning above."),
            all => table(all.iter().map(row)),
        })?;
    }
    if unread.is_empty() { Ok(()) } else { Err(Reported(1).into()) }
}
