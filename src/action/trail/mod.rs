//! The trail: a log of every action's request, decision, attempt and result, one line per stage.

mod files;
mod read;

use std::io;
use std::ops::{ControlFlow, Not};
use std::path::Path;
use std::sync::{Arc, Mutex};

use files::Files;
use jiff::Timestamp;
pub(super) use read::PastAction;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::inverse::Inverse;
use crate::base::Base;
use crate::base::clock::Clock;
use crate::base::mask::Mask;
use crate::base::protocol::{
    ActionId, ActionOutcome, ActionRecord, ActionRequest, Caller, Decision, Effect, Refusal, TurnId, new_id,
};
use crate::base::sync::{Locked, blocking};
use crate::base::text;

const MAX_ARGUMENT_BYTES: usize = 2048;
/// The limit on all of a call's arguments, which may be nested. A refused call is logged too, whoever made it.
const MAX_CALL_BYTES: usize = 64 * 1024;
/// A search without an id gives up after this many actions, and so does one for more actions of a turn. Their cost
/// thus does not grow with the trail.
pub(super) const MAX_SEARCHED: usize = 10_000;

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Stage {
    Request(ActionRequest),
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
    pub fn request(caller: &Caller, method: &str, arguments: Value, undoes: Option<&ActionId>) -> Self {
        Self::Request(ActionRequest {
            caller: caller.id().into(),
            asker: match caller {
                Caller::Owner => "you".into(),
                Caller::Delegated(delegate) => delegate.title.clone(),
            },
            method: text::headline(method, 200),
            arguments,
            undoes: undoes.cloned(),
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
    turn: Option<TurnId>,
    action: ActionId,
    #[serde(flatten)]
    stage: Stage,
}

#[derive(Clone)]
pub struct Trail {
    /// The file is reopened for each write.
    /// The lock keeps one writer from repairing a line that another is writing.
    files: Arc<Mutex<Files>>,
    clock: Clock,
    mask: Mask,
}

/// The writer for one action's lines.
pub(super) struct Entry<'a> {
    trail: &'a Trail,
    pub action: ActionId,
    turn: Option<TurnId>,
    unwritten: Vec<Stage>,
}

impl Trail {
    pub fn new(base: &Base) -> Self {
        let files = Arc::new(Mutex::new(Files { current: base.folder.state("trail.jsonl") }));
        Self { files, clock: base.clock.clone(), mask: base.mask.clone() }
    }

    /// Returns the latest actions, oldest first. `turn` limits them to the turn whose id has that suffix.
    pub async fn latest(&self, limit: usize, turn: Option<String>) -> io::Result<Vec<ActionRecord>> {
        let trail = self.clone();
        blocking(move || {
            if !turn.as_ref().map_or(Ok(true), |turn| trail.mentions(turn))? {
                return Ok(Vec::new());
            }
            let (mut records, mut gap) = (Vec::new(), 0);
            trail.walk(|PastAction { record, .. }| {
                if records.len() >= limit || gap >= MAX_SEARCHED {
                    return ControlFlow::Break(());
                }
                let is_of = |wanted: &String| record.turn.as_ref().is_some_and(|it| it.ends_with(wanted));
                if turn.as_ref().is_none_or(is_of) {
                    records.push(record);
                    gap = 0;
                } else if !records.is_empty() {
                    gap += 1;
                }
                ControlFlow::Continue(())
            })?;
            records.reverse();
            Ok(records)
        })
        .await
    }

    /// Sorts action ids newest first by the trail's order, since the clock can jump. Unknown ids come last.
    pub(super) async fn newest_first(&self, mut actions: Vec<ActionId>) -> Vec<ActionId> {
        if actions.len() < 2 {
            return actions;
        }
        let trail = self.clone();
        blocking(move || {
            let mut sorted = Vec::new();
            let walked = trail.walk(|past| {
                sorted.extend(actions.extract_if(.., |action| *action == past.record.id));
                if actions.is_empty() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            });
            if let Err(error) = walked {
                tracing::warn!("calls may be undone out of order: {error}");
            }
            [sorted, actions].concat()
        })
        .await
    }

    /// Calls `visit` for each action, newest first. Blocks on disk I/O.
    pub(super) fn walk(&self, visit: impl FnMut(PastAction) -> ControlFlow<()>) -> io::Result<()> {
        let lines = self.files.locked().lines()?;
        read::walk(lines, visit)
    }

    /// Whether any line has this text. It parses none, so a mistyped id costs far less than a walk. Blocks on disk I/O.
    pub(super) fn mentions(&self, text: &str) -> io::Result<bool> {
        let finder = memchr::memmem::Finder::new(text);
        let mut lines = self.files.locked().lines()?;
        let found = lines.find(|line| line.as_ref().map_or(true, |line| finder.find(line).is_some()));
        Ok(found.transpose()?.is_some())
    }

    /// Runs `work` with the trail locked, so that it can list and replace the files. Actions wait meanwhile.
    pub fn with_lock<T>(&self, work: impl FnOnce() -> T) -> T {
        let _closed = self.files.locked();
        work()
    }

    /// Calls `rewrite` for each of the trail's files, with the trail locked. Blocks on disk I/O.
    pub fn rewrite(&self, rewrite: impl Fn(&Path) -> io::Result<()>) -> io::Result<()> {
        let files = self.files.locked();
        files.all()?.iter().try_for_each(|file| rewrite(file))
    }

    pub(super) fn entry(&self, caller: &Caller) -> Entry<'_> {
        let turn = match caller {
            Caller::Owner => None,
            Caller::Delegated(delegate) => delegate.turn.clone(),
        };
        Entry { trail: self, action: ActionId::generate(), turn, unwritten: Vec::new() }
    }
}

impl Entry<'_> {
    pub fn add(&mut self, stage: Stage) {
        self.unwritten.push(stage);
    }

    /// Writes the stages that were added since the last flush, with one sync for all of them.
    pub async fn flush(&mut self) -> io::Result<()> {
        let stages = std::mem::take(&mut self.unwritten);
        let now = self.trail.clock.now();
        let time = now.timestamp();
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
            mask_secrets(line, &self.trail.mask);
            clip_arguments(line);
        }
        let files = self.trail.files.clone();
        blocking(move || files.locked().append(&lines, now.date())).await
    }

    /// Like `flush`, but only logs a failure, for stages that have already happened.
    pub async fn flush_or_log(&mut self) {
        if let Err(error) = self.flush().await {
            tracing::error!("cannot write the trail: {error}");
        }
    }
}

fn mask_secrets(line: &mut Value, mask: &Mask) {
    let inverse = line.get("inverse").cloned();
    mask.apply_to_json(line);
    // Drop an inverse that masking changed: an undo must not write "[secret]" where a key was.
    if line.get("inverse") != inverse.as_ref() {
        line["inverse"] = Value::Null;
    }
}

/// Clips long arguments. The record has a file's whole content, and the trail need only identify it.
fn clip_arguments(line: &mut Value) {
    let Some(arguments) = line.get_mut("arguments") else { return };
    for value in arguments.as_object_mut().into_iter().flat_map(|all| all.values_mut()) {
        if let Value::String(text) = value {
            *text = text::clip(text, MAX_ARGUMENT_BYTES).into_owned();
        }
    }
    let all = arguments.to_string();
    if all.len() > MAX_CALL_BYTES {
        *arguments = text::clip(&all, MAX_ARGUMENT_BYTES).into();
    }
}
