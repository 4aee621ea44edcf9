//! The `trail` and `undo` commands.

use anyhow::{Result, ensure};

use super::client::Client;
use super::output::{self, Reported, local_time, short_id};
use super::surface::show_outcome;
use crate::api::bus::{Dict, Trail1Proxy, TrailOptions, UndoOptions};
use crate::base::protocol::{ActionOutcome, ActionRecord, ActionStatus, UndoState, UndoStep, wire_name};
use crate::base::text;

#[derive(clap::Args)]
pub struct Options {
    /// How many of the newest actions to show
    #[arg(long, short = 'n', default_value_t = 20)]
    limit: usize,
    /// Show only the actions of this turn
    #[arg(long, value_name = "ID")]
    turn: Option<String>,
}

#[derive(clap::Args)]
pub struct Undo {
    /// An action or turn id from `trail`, or a method name; the default is the last action that can be undone
    id: Option<String>,
    /// Undo a whole turn: the last one, or the one that contains the given action
    #[arg(long)]
    turn: bool,
    /// Reverse your last undo
    #[arg(long, conflicts_with_all = ["id", "turn"])]
    redo: bool,
}

impl Undo {
    pub fn of(id: &str) -> Self {
        Self { id: Some(id.to_owned()), turn: false, redo: false }
    }

    pub fn of_turn(id: String) -> Self {
        Self { id: Some(id), turn: true, redo: false }
    }
}

pub async fn run(client: &Client, Options { limit, turn }: Options) -> Result<()> {
    let trail = client.root::<Trail1Proxy<'_>>().await?;
    let records = trail.list(Dict(TrailOptions { limit: Some(limit), turn })).await?;
    let records: Vec<ActionRecord> = records.into_iter().map(|record| record.0.into()).collect();
    client.output.show(&records, |records| match records.as_slice() {
        [] => "The trail has no such action.".into(),
        all => all.iter().map(describe).collect::<Vec<_>>().join("\n"),
    })
}

fn describe(record: &ActionRecord) -> String {
    let reason_suffix = |reason: Option<&str>| {
        reason.map(|reason| format!(": {}", text::headline(reason, 100))).unwrap_or_default()
    };
    let decision = record.decision.as_ref().map(|decision| match (decision.code, decision.asked) {
        (Some(code), _) => {
            format!("refused ({}){}", wire_name(code), reason_suffix(decision.reason.as_deref()))
        }
        (None, true) => "allowed by you".into(),
        (None, false) => "allowed".into(),
    });
    let result = record
        .result
        .as_ref()
        .map(|result| wire_name(result.status) + &reason_suffix(result.reason.as_deref()));
    let stages = [
        decision.or_else(|| Some("not decided".into())),
        record.attempt.map(|_| "attempted".into()),
        result.or_else(|| record.attempt.map(|_| "no result".into())),
    ];
    let undo = match record.undo {
        Some(UndoState::Possible) => "  [can be undone]",
        Some(UndoState::Done) => "  [undone]",
        Some(UndoState::Unconfirmed) => "  [undone, unconfirmed]",
        Some(UndoState::Overtaken) => "  [overtaken since]",
        None => "",
    };
    let related_id = |relation, id: Option<&str>| {
        id.map(|id| format!(", {relation} {}", short_id(id))).unwrap_or_default()
    };
    format!(
        "{}  {}  {}{}{}\n          {}\n          {}{undo}",
        short_id(&record.id),
        local_time(record.time),
        record.request.asker,
        related_id("in turn", record.turn.as_deref()),
        related_id("to undo", record.request.undoes.as_deref()),
        record.request.headline(),
        stages.into_iter().flatten().collect::<Vec<_>>().join(" → "),
    )
}

pub async fn undo(client: &Client, Undo { id, turn, redo }: Undo) -> Result<()> {
    let trail = client.root::<Trail1Proxy<'_>>().await?;
    let outcome =
        ActionOutcome::from(trail.undo(id.unwrap_or_default(), Dict(UndoOptions { turn, redo })).await?.0);
    let Some(steps) = outcome.result.clone().filter(|_| !client.output.json) else {
        return show_outcome(client.output, &outcome);
    };
    let steps: Vec<UndoStep> = serde_json::from_value(steps)?;
    ensure!(steps.iter().any(|step| step.outcome.is_some()), "{}", outcome.reason.unwrap_or_default());
    for UndoStep { what, outcome, .. } in steps {
        let reason = outcome.as_ref().and_then(|outcome| outcome.reason.as_ref());
        let reason = reason.map(|reason| format!("  {reason}\n")).unwrap_or_default();
        let status = outcome.map(|outcome| outcome.status);
        let label = if redo { redo_label(status) } else { undo_label(status) };
        output::print(&format!("{label}: {what}\n{reason}"))?;
    }
    if outcome.went_ahead() { Ok(()) } else { Err(Reported(1).into()) }
}

fn undo_label(status: Option<ActionStatus>) -> &'static str {
    match status {
        Some(ActionStatus::Done) => "Undone",
        Some(ActionStatus::Unconfirmed) => "Undone, but unconfirmed",
        Some(_) => "Not undone",
        None => "Not undone, so whatever it changed stays",
    }
}

fn redo_label(status: Option<ActionStatus>) -> &'static str {
    match status {
        Some(ActionStatus::Done) => "Done again",
        Some(ActionStatus::Unconfirmed) => "Done again, but unconfirmed",
        _ => "Not done again",
    }
}
