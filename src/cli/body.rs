//! The `body` command, which shows, watches and explains the beliefs about the device.

use anyhow::{Result, bail};
use futures_util::StreamExt;
use serde_json::json;
use zbus::fdo::PropertiesProxy;

use super::client::Client;
use super::output::{self, table};
use crate::api::bus::{self, Body1Proxy};
use crate::base::protocol::{Baseline, Belief, Trend};
use crate::base::text;
use crate::device::plexus::Beliefs;
use crate::device::plexus::key::{self, Key};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Options {
    #[command(subcommand)]
    command: Option<Command>,
    /// Keep running, and print each belief when it changes
    #[arg(long)]
    watch: bool,
    /// Also list the beliefs whose value is unknown
    #[arg(long)]
    all: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Explain where a belief's value comes from, as in: body explain battery.time_left
    Explain { key: String },
    /// Show what is usual for this device at this hour, and what departs from it
    Usual,
}

pub async fn run(client: &Client, options: Options) -> Result<()> {
    let body = client.root::<Body1Proxy<'_>>().await?;
    match options.command {
        Some(Command::Explain { key }) => {
            let explanation = body.explain(&key).await?;
            let key = Key::named(&key).map_err(anyhow::Error::msg)?;
            let mut belief = json!(beliefs(&body).await?.get(key.name));
            belief["explanation"] = explanation.as_str().into();
            client.output.show(&json!({key.name: belief}), |_| output::wrapped(&explanation))
        }
        Some(Command::Usual) => client.output.show(&baselines(&body).await?, |all| usual(all)),
        None if options.watch => watch(client, &body, options.all).await,
        None => {
            let beliefs = beliefs(&body).await?;
            let baselines = baselines(&body).await?;
            let felt = felt(&baselines).map(|words| format!("\n\n{words}")).unwrap_or_default();
            client.output.show(&beliefs, |beliefs| overview(beliefs, options.all) + &felt)
        }
    }
}

async fn baselines(body: &Body1Proxy<'_>) -> Result<Vec<Baseline>> {
    Ok(body.baselines().await?.into_iter().map(|baseline| baseline.0).collect())
}

fn usual(baselines: &[Baseline]) -> String {
    let Some(felt) = felt(baselines) else {
        return "Nothing is learned, since `learn` is off under [body] in the config.".into();
    };
    let rows = baselines.iter().map(|it| [it.name.clone(), it.usual_or_why_not()]);
    format!("{}\n\n{felt}", table([["MEASURE", "USUAL NOW"].map(String::from)].into_iter().chain(rows)))
}

/// Lists the departures, or says that there are none as far as is known.
fn felt(baselines: &[Baseline]) -> Option<String> {
    let sentence = |words: String| output::wrapped(&(text::capitalized(&words) + "."));
    let departures: Vec<_> =
        baselines.iter().filter_map(Baseline::departure_with_name).map(sentence).collect();
    let known = text::list(baselines.iter().filter(|it| it.usual.is_some()).map(|it| &it.name));
    Some(match (departures.is_empty(), known.is_empty()) {
        _ if baselines.is_empty() => return None,
        (false, _) => departures.join("\n"),
        (true, true) => "It is too early to say what is usual for this device.".into(),
        (true, false) => sentence(format!("nothing is unusual (compared: {known})")),
    })
}

async fn beliefs(body: &Body1Proxy<'_>) -> Result<Beliefs> {
    Ok(body.beliefs().await?.into_iter().map(|(key, belief)| (key, belief.0)).collect())
}

async fn watch(client: &Client, body: &Body1Proxy<'_>, with_unknown: bool) -> Result<()> {
    let properties =
        PropertiesProxy::builder(body.inner().connection()).destination(bus::NAME).path(bus::ROOT);
    let mut signals = properties.build().await?.receive_properties_changed().await?;
    let mut gone = std::pin::pin!(client.service_gone().await?);
    body.watch(true).await?;
    let mut shown = beliefs(body).await?;
    client.output.show(&shown, |beliefs| overview(beliefs, with_unknown))?;
    loop {
        let signal = tokio::select! {
            Some(signal) = signals.next() => signal,
            () = &mut gone => bail!("the service has stopped"),
        };
        let Some(json) = signal.args()?.changed_properties().get("Beliefs").map(bus::to_json) else {
            continue;
        };
        let current: Beliefs = serde_json::from_value(json)?;
        let has_changed = |name: &str, belief: &Belief| {
            shown
                .get(name)
                .is_none_or(|old| (&old.value, &old.conflicts) != (&belief.value, &belief.conflicts))
        };
        let time = jiff::ZonedDateTime::now().strftime("%H:%M:%S").to_string();
        let changed = in_display_order(&current).filter(|(key, belief)| has_changed(key.name, belief));
        let lines: Vec<_> = changed
            .map(|(key, belief)| format!("{time}  {}", row(key, belief).join("  ").trim_end()))
            .collect();
        if !lines.is_empty() {
            client.output.show(&current, |_| lines.join("\n"))?;
        }
        shown = current;
    }
}

fn in_display_order(beliefs: &Beliefs) -> impl Iterator<Item = (Key, &Belief)> {
    key::ALL.iter().filter_map(|key| Some((*key, beliefs.get(key.name)?)))
}

fn overview(beliefs: &Beliefs, with_unknown: bool) -> String {
    let (shown, hidden): (Vec<_>, Vec<_>) =
        in_display_order(beliefs).partition(|(_, belief)| with_unknown || belief.value.is_some());
    if shown.is_empty() {
        return "Every belief is unknown. `souveraine doctor` shows which sources are missing.".into();
    }
    let head = ["BELIEF", "VALUE", "SURE", "AGE", "FROM"].map(String::from);
    let table = table([head].into_iter().chain(shown.into_iter().map(|(key, belief)| row(key, belief))));
    if hidden.is_empty() {
        table
    } else {
        format!("{table}\n\n{} more are unknown; --all lists them.", hidden.len())
    }
}

fn row(key: Key, belief: &Belief) -> [String; 5] {
    let Some(value) = &belief.value else { return [key.name, "unknown", "", "", ""].map(String::from) };
    let arrow = match belief.trend {
        Trend::Rising => " ↑",
        Trend::Falling => " ↓",
        Trend::Steady | Trend::Unknown => "",
    };
    let conflicts = if belief.conflicts.is_empty() {
        String::new()
    } else {
        format!(" ({})", belief.conflicts.join("; "))
    };
    [
        key.name.to_owned(),
        text::headline(&key.describe(value), 36) + arrow,
        format!("{:.0}%", belief.confidence * 100.0),
        belief.age_seconds.map(text::format_duration).unwrap_or_default(),
        text::list(&belief.sources) + &conflicts,
    ]
}
