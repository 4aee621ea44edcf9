//! The `usage` command, which shows what models have cost, and what they were sent.

use anyhow::Result;
use serde_json::{Value, json};

use super::client::Client;
use super::output::{local_time, table};
use crate::base::protocol::{SentRequest, UsageReport, UsageTotal, wire_name};
use crate::base::text;

const PURPOSES: [&str; 8] =
    ["any", "conversation", "subconscious", "reflection", "archivist", "heartbeat", "front_end", "trial"];

#[derive(clap::Args)]
pub struct Options {
    /// How many days to show, counting today
    #[arg(long, default_value_t = 1, conflicts_with = "last")]
    days: u32,
    /// Show exactly what the last request sent, and to whom; or the last one with this purpose
    #[arg(long, value_name = "PURPOSE", num_args = 0..=1, default_missing_value = "any", value_parser = PURPOSES)]
    last: Option<String>,
}

impl Options {
    pub const TODAY: Self = Self { days: 1, last: None };
}

pub async fn run(client: &Client, options: Options) -> Result<()> {
    let service = client.service().await?;
    let Some(purpose) = options.last else {
        return client.output.show(&service.usage(options.days).await?.0, describe);
    };
    let sent = service.last_request(if purpose == "any" { "" } else { &purpose }).await?.0;
    let body: Value = serde_json::from_str(&sent.body)?;
    let mut shown = json!(sent);
    shown["body"] = body;
    client.output.show(&shown, |shown| describe_request(&sent, &shown["body"]))
}

fn describe(report: &UsageReport) -> String {
    if report.rows.is_empty() {
        return format!("No model has been used since the start of {}.", report.since);
    }
    let heading =
        ["day", "model", "purpose", "requests", "input", "cached", "output", "cost"].map(str::to_owned);
    let mut lines = vec![heading];
    for row in &report.rows {
        lines.push(line([row.day.to_string(), row.model.clone(), wire_name(row.purpose)], &row.total));
    }
    lines.push(line(["total".into(), String::new(), String::new()], &report.total));
    let notes = [
        (report.total.estimated_requests > 0).then(|| {
            "~ marks an estimate, where a server reported no tokens or a reply was stopped.".to_owned()
        }),
        report.total.cost.is_none().then(|| {
            "A cost is unknown if the server states none, and the config has no [prices] for the model."
                .to_owned()
        }),
        report.daily_limit.map(|limit| format!("The daily limit is {}.", text::format_money(limit))),
    ];
    format!("{}\n\n{}", table(lines), notes.into_iter().flatten().collect::<Vec<_>>().join("\n"))
        .trim_end()
        .into()
}

fn line([day, model, purpose]: [String; 3], total: &UsageTotal) -> [String; 8] {
    let mark = if total.estimated_requests > 0 { "~" } else { "" };
    let cost = match total.cost {
        Some(cost) => format!("{}{}", if cost > 0.0 { mark } else { "" }, text::format_money(cost)),
        None if total.known_cost > 0.0 => format!("{} + unknown", text::format_money(total.known_cost)),
        None => "unknown".into(),
    };
    let [input, output] = [total.input_tokens, total.output_tokens].map(|tokens| format!("{mark}{tokens}"));
    [day, model, purpose, total.requests.to_string(), input, total.cached_tokens.to_string(), output, cost]
}

fn describe_request(sent: &SentRequest, body: &Value) -> String {
    let mut rows = vec![
        ["to".to_owned(), sent.url.clone()],
        ["time".to_owned(), local_time(sent.time)],
        ["purpose".to_owned(), wire_name(sent.purpose)],
    ];
    rows.extend(
        sent.headers.iter().map(|(name, value)| [name.clone(), value.as_str().unwrap_or_default().into()]),
    );
    format!("{}\n\n{body:#}", table(rows))
}
