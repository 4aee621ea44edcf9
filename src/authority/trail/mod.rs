//! The trail: request, decision, attempt and result of every action, a line each.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::Request;
use crate::clock::Clock;
use crate::mask::Mask;
use crate::protocol::{ActionOutcome, ActionStatus, Caller, Refusal, RefusalCode, new_id};
use crate::record::Lines;
use crate::sync::{Locked, blocking};

const LONGEST_ARGUMENT: usize = 2048;

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Stage {
    Request {
        caller: String,
        method: String,
        arguments: Value,
    },
    Decision {
        allowed: bool,
        code: Option<RefusalCode>,
        reason: Option<String>,
    },
    Attempt,
    /// Without what the action returned, which may be private.
    Result {
        status: ActionStatus,
        reason: Option<String>,
    },
}

impl Stage {
    pub fn request(request: &Request<'_>) -> Self {
        let caller = match request.caller {
            Caller::Owner => "owner",
            Caller::Agent(agent) => &agent.id,
        };
        Self::Request {
            caller: caller.into(),
            method: request.method.into(),
            arguments: request.arguments.clone(),
        }
    }

    pub fn allowed() -> Self {
        Self::Decision { allowed: true, code: None, reason: None }
    }

    pub fn refused(refusal: &Refusal) -> Self {
        Self::Decision { allowed: false, code: Some(refusal.code), reason: Some(refusal.reason.clone()) }
    }

    pub fn result(outcome: &ActionOutcome) -> Self {
        Self::Result { status: outcome.status, reason: outcome.reason.clone() }
    }
}

#[derive(Serialize)]
struct Line {
    id: String,
    time: Timestamp,
    turn: Option<String>,
    action: String,
    #[serde(flatten)]
    stage: Stage,
}

pub struct Trail {
    /// Opened anew for each write. The lock keeps one writer from mending another's line.
    path: Arc<Mutex<PathBuf>>,
    clock: Clock,
    mask: Mask,
}

/// The lines of one action.
pub struct Entry<'a> {
    trail: &'a Trail,
    action: String,
    turn: Option<String>,
}

impl Trail {
    pub fn new(path: PathBuf, clock: Clock, mask: Mask) -> Self {
        Self { path: Arc::new(Mutex::new(path)), clock, mask }
    }

    pub fn entry(&self, caller: &Caller) -> Entry<'_> {
        let turn = match caller {
            Caller::Owner => None,
            Caller::Agent(agent) => Some(agent.turn.clone()),
        };
        Entry { trail: self, action: new_id("action"), turn }
    }
}

impl Entry<'_> {
    pub async fn write(&self, stages: impl IntoIterator<Item = Stage>) -> io::Result<()> {
        let time = self.trail.clock.now().timestamp();
        let line = |stage| Line {
            id: new_id("trail"),
            time,
            turn: self.turn.clone(),
            action: self.action.clone(),
            stage,
        };
        let mut lines = stages
            .into_iter()
            .map(|stage| serde_json::to_value(line(stage)))
            .collect::<Result<Vec<_>, _>>()?;
        for line in &mut lines {
            self.trail.mask.apply_to_json(line);
            // The record has a file's whole content; the trail need only say which.
            let arguments = line
                .get_mut("arguments")
                .and_then(Value::as_object_mut)
                .into_iter()
                .flat_map(|all| all.values_mut());
            for value in arguments {
                if let Value::String(text) = value {
                    *text = crate::text::clip(text, LONGEST_ARGUMENT).into_owned();
                }
            }
        }
        let path = self.trail.path.clone();
        blocking(move || {
            let path = path.locked();
            Lines::open(&path)?.append(&lines)
        })
        .await
    }

    /// Writes what has already happened, so a failure can only be logged.
    pub async fn note(&self, stages: impl IntoIterator<Item = Stage>) {
        if let Err(error) = self.write(stages).await {
            tracing::error!("cannot write the trail: {error}");
        }
    }
}
