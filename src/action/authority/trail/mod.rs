//! The trail: a log of every action's request, decision, attempt and result, one line per stage.

mod read;

use std::io;
use std::ops::{ControlFlow, Not};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use jiff::Timestamp;
pub use read::PastAction;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Inverse, Request};
use crate::base::clock::Clock;
use crate::base::mask::Mask;
use crate::base::protocol::{ActionOutcome, Asked, Caller, Decision, Effect, Refusal, new_id};
use crate::base::sync::{Locked, blocking};
use crate::store::record::Lines;

const MAX_ARGUMENT_BYTES: usize = 2048;

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Stage {
    Request(Asked),
    Decision {
        #[serde(flatten)]
        decision: Decision,
        #[serde(default, skip_serializing_if = "Not::not")]
        overtaken: bool,
    },
    Attempt,
    Result {
        #[serde(flatten)]
        outcome: ActionOutcome,
        /// An `Inverse`, kept as raw JSON so that an unknown kind does not make the whole result unreadable.
        #[serde(default, skip_serializing_if = "Value::is_null")]
        inverse: Value,
        #[serde(default, skip_serializing_if = "Not::not")]
        overtaken: bool,
    },
}

impl Stage {
    pub fn request(request: &Request<'_>) -> Self {
        Self::Request(Asked {
            caller: request.caller.id().into(),
            asker: if let Caller::Delegated(delegate) = request.caller {
                delegate.title.clone()
            } else {
                "you".into()
            },
            method: crate::base::text::headline(request.method, 200),
            arguments: request.arguments.clone(),
            undoes: request.undoes.map(str::to_owned),
        })
    }

    pub fn decision(refusal: Option<&Refusal>, asked: bool, effect: Option<Effect>) -> Self {
        let (code, reason) = refusal.map(|refusal| (refusal.code, refusal.reason.clone())).unzip();
        Self::Decision {
            decision: Decision { allowed: refusal.is_none(), asked, effect, code, reason },
            overtaken: refusal.is_some_and(|refusal| refusal.is_overtaken),
        }
    }

    pub fn result(outcome: &ActionOutcome, inverse: Option<Inverse>) -> Self {
        let outcome =
            ActionOutcome { result: None, reason: outcome.reason.clone(), undoable: None, ..*outcome };
        Self::Result {
            overtaken: outcome.is_overtaken,
            outcome,
            inverse: serde_json::to_value(inverse).unwrap_or_default(),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Line {
    id: String,
    time: Timestamp,
    turn: Option<String>,
    action: String,
    #[serde(flatten)]
    stage: Stage,
}

pub struct Trail {
    /// The file is reopened for each write.
    /// The lock keeps one writer from repairing a line that another is writing.
    path: Arc<Mutex<PathBuf>>,
    clock: Clock,
    mask: Mask,
}

/// The writer for one action's lines.
pub struct Entry<'a> {
    trail: &'a Trail,
    pub action: String,
    turn: Option<String>,
}

impl Trail {
    pub fn new(path: PathBuf, clock: Clock, mask: Mask) -> Self {
        Self { path: Arc::new(Mutex::new(path)), clock, mask }
    }

    /// Blocks on disk I/O.
    pub fn walk(&self, visit: impl FnMut(PastAction) -> ControlFlow<()>) -> io::Result<()> {
        let path = self.path.locked().clone();
        read::walk(&path, visit)
    }

    /// Runs `work` while no line can be added.
    pub fn while_closed<T>(&self, work: impl FnOnce() -> T) -> T {
        let _closed = self.path.locked();
        work()
    }

    pub fn entry(&self, caller: &Caller) -> Entry<'_> {
        let turn = match caller {
            Caller::Owner => None,
            Caller::Delegated(delegate) => Some(delegate.turn.clone()).filter(|turn| !turn.is_empty()),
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
            let inverse = line.get("inverse").cloned();
            self.trail.mask.apply_to_json(line);
            // Drop an inverse that masking changed: an undo must not write "[secret]" where a key was.
            if line.get("inverse") != inverse.as_ref() {
                line["inverse"] = Value::Null;
            }
            // Clip long arguments.
            // The record has a file's whole content, and the trail need only identify it.
            let arguments = line
                .get_mut("arguments")
                .and_then(Value::as_object_mut)
                .into_iter()
                .flat_map(|all| all.values_mut());
            for value in arguments {
                if let Value::String(text) = value {
                    *text = crate::base::text::clip(text, MAX_ARGUMENT_BYTES).into_owned();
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

    /// Like `write`, but only logs a failure, for stages that have already happened.
    pub async fn note(&self, stages: impl IntoIterator<Item = Stage>) {
        if let Err(error) = self.write(stages).await {
            tracing::error!("cannot write the trail: {error}");
        }
    }
}
