//! The `agenda` command, which shows the events of a period.

use anyhow::Result;
use jiff::ZonedDateTime;

use super::client::Client;
use super::output::{self, Reported, table};
use crate::api::bus::Calendar1Proxy;
use crate::base::protocol::{Agenda, CalendarEvent};

#[derive(clap::Args)]
pub struct Options {
    /// The first day, such as 2027-03-01 or tomorrow; without --to, the only one
    #[arg(long, value_name = "DATE")]
    from: Option<String>,
    /// The last day; without either option, the coming week is shown
    #[arg(long, value_name = "DATE")]
    to: Option<String>,
}

pub async fn run(client: &Client, Options { from, to }: Options) -> Result<()> {
    let calendars = client.root::<Calendar1Proxy<'_>>().await?;
    let Agenda { events, problems, unread } =
        calendars.agenda(&from.unwrap_or_default(), &to.unwrap_or_default()).await?.0;
    for problem in &problems {
        output::warn(problem);
    }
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
            [] if problems.is_empty() => "There are no events in that period.".into(),
            [] => "No event is known in that period, but see the warning above.".into(),
            all => table(all.iter().map(row)),
        })?;
    }
    if unread.is_empty() { Ok(()) } else { Err(Reported(1).into()) }
}
