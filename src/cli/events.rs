//! The `events` command, which prints or follows the event log.

use anyhow::{Result, bail, ensure};
use futures_util::StreamExt;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::Value;

use super::client::Client;
use super::output::short_id;
use crate::base::protocol::Object;

#[derive(clap::Args)]
pub struct Options {
    /// How many of the newest events to show
    #[arg(long, short = 'n', default_value_t = 20)]
    limit: u32,
    /// Keep running, and print new events as they happen
    #[arg(long, short)]
    follow: bool,
}

pub async fn run(client: &Client, Options { limit, follow }: Options) -> Result<()> {
    ensure!(
        !(follow && client.is_in_process()),
        "no service is running, so there are no events to follow. {}",
        crate::base::protocol::HOW_TO_START
    );
    let service = client.service().await?;
    let gone = client.service_gone().await?;
    let logged = if follow { Some(service.receive_logged().await?) } else { None };
    let past: Vec<_> = service.list_events(limit).await?.into_iter().map(|line| line.0).collect();
    past.iter().try_for_each(|line| client.output.show(line, describe))?;
    let Some(logged) = logged else { return Ok(()) };
    let mut logged = std::pin::pin!(logged.take_until(gone));
    while let Some(signal) = logged.next().await {
        let line = signal.args()?.event.0;
        if !past.contains(&line) {
            client.output.show(&line, describe)?;
        }
    }
    bail!("the service went away")
}

fn describe(line: &Object) -> String {
    let string_field = |name: &str| line.get(name).and_then(Value::as_str).unwrap_or_default();
    let time =
        string_field("time").parse::<Timestamp>().unwrap_or_default().to_zoned_datetime(TimeZone::system());
    let mut fields: Vec<_> =
        line.iter().filter(|(name, _)| !["time", "type"].contains(&name.as_str())).map(field).collect();
    fields.sort();
    format!("{}  {:10}  {}", time.strftime("%m-%d %H:%M:%S"), string_field("type"), fields.join("  "))
        .trim_end()
        .to_owned()
}

fn field((name, value): (&String, &Value)) -> String {
    match (name.as_str(), value) {
        ("agent" | "conversation" | "turn" | "action", Value::String(id)) => {
            format!("{name}={}", short_id(id))
        }
        ("commit", Value::String(id)) => format!("commit={}", id.get(..8).unwrap_or(id)),
        (_, Value::String(text)) => format!("{name}={text}"),
        (_, Value::Object(fields)) => fields.iter().map(field).collect::<Vec<_>>().join("  "),
        _ => format!("{name}={value}"),
    }
}
