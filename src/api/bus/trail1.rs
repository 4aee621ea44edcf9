//! The `Trail1` D-Bus interface: lists past actions and undoes them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use zbus::interface;
use zbus::object_server::SignalEmitter;

use super::surfaces1::Outcome;
use super::{Dict, Error};
use crate::action::UndoTarget;
use crate::base::protocol::{self, ActionOutcome, ActionRecord, Caller};
use crate::service::Service;

pub struct Trail1 {
    pub service: Arc<Service>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct TrailOptions {
    pub limit: Option<usize>,
    pub turn: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UndoOptions {
    #[serde(default)]
    pub turn: bool,
    #[serde(default)]
    pub redo: bool,
}

/// An `ActionRecord` whose arguments are sent as JSON text, since their shape depends on the method.
#[derive(Debug, Serialize, Deserialize)]
pub struct Record(ActionRecord);

impl From<ActionRecord> for Record {
    fn from(mut record: ActionRecord) -> Self {
        record.request.arguments = record.request.arguments.to_string().into();
        Self(record)
    }
}

impl From<Record> for ActionRecord {
    fn from(Record(mut record): Record) -> Self {
        let json = record.request.arguments.as_str().unwrap_or_default();
        record.request.arguments = serde_json::from_str(json).unwrap_or_default();
        record
    }
}

#[interface(
    name = "org.souveraine.Trail1",
    proxy(default_service = "org.souveraine.Service1", default_path = "/org/souveraine", visibility = "pub")
)]
impl Trail1 {
    /// The newest actions, the oldest first. The options are limit (x, 50 by default) and turn (s,
    /// an id or the end of it). Each action has id, time and perhaps turn (s), and the stages that it
    /// has reached: request (caller, asker, method, arguments as JSON, perhaps undoes), decision
    /// (allowed, asked, perhaps effect, code and reason), attempt (s, a time) and result (status, perhaps
    /// code and reason). undo (s) is "possible", "done", "unconfirmed" or "overtaken", if it has
    /// an inverse.
    async fn list(&self, options: Dict<TrailOptions>) -> Result<Vec<Dict<Record>>, Error> {
        let TrailOptions { limit, turn } = options.0;
        let records =
            self.service.trail.latest(limit.unwrap_or(50), turn).await.map_err(protocol::Error::from)?;
        Ok(records.into_iter().map(|record| Dict(Record::from(record))).collect())
    }

    /// Takes back an action or a turn, by its id or the end of it; a method is the last use of that,
    /// and "" the last action that can be undone. With the option turn (b), it takes back the whole
    /// turn of that action, and for "" the last turn. With redo (b), it takes back the last undo.
    /// The outcome is as for Surfaces1.Call, and its result lists each step:
    /// action, what, and its own outcome unless it has no inverse.
    #[zbus(out_args("outcome"))]
    async fn undo(&self, id: String, options: Dict<UndoOptions>) -> Dict<Outcome> {
        let target = match options.0 {
            UndoOptions { redo: true, .. } if id.is_empty() => UndoTarget::LastUndo,
            UndoOptions { redo: true, .. } => {
                return Dict(ActionOutcome::failed("redo takes no id".to_owned()).into());
            }
            UndoOptions { turn: true, .. } if id.trim().is_empty() => match self.service.last_turn().await {
                Ok(turn) => UndoTarget::Turn(turn.unwrap_or_default()),
                Err(error) => return Dict(ActionOutcome::failed(error.to_string()).into()),
            },
            UndoOptions { turn: true, .. } => UndoTarget::TurnOf(id),
            UndoOptions { turn: false, .. } => UndoTarget::Action(id),
        };
        Dict(self.service.undo(&Caller::Owner, target).await.into())
    }

    /// An action other than a read has ended, or was refused.
    #[zbus(signal)]
    pub async fn ended(emitter: &SignalEmitter<'_>, action: &str) -> zbus::Result<()>;
}
