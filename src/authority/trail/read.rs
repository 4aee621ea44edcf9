//! Reads the trail from its end, and joins each action's lines.

use std::collections::HashMap;
use std::io;
use std::ops::ControlFlow;
use std::path::Path;

use super::{Line, Stage};
use crate::authority::Inverse;
use crate::disk;
use crate::protocol::{ActionRecord, ActionStatus, Undoing};
use crate::record::Backwards;

pub struct Past {
    pub record: ActionRecord,
    pub inverse: Option<Inverse>,
    /// It is an undo, and found that the state had moved on.
    is_overtaken: bool,
}

/// Shows `visit` each action, the newest first. Lines of an unknown form are passed over.
pub fn walk(path: &Path, mut visit: impl FnMut(Past) -> ControlFlow<()>) -> io::Result<()> {
    let (mut later_lines, mut undone) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
    for line in disk::optional(Backwards::open(path))?.into_iter().flatten() {
        let Ok(Line { action, time, turn, stage, .. }) = serde_json::from_slice(&line?) else { continue };
        let Stage::Request(request) = stage else {
            later_lines.entry(action).or_default().push((time, stage));
            continue;
        };
        let stages = later_lines.remove(&action).unwrap_or_default();
        let record = ActionRecord {
            id: action,
            time,
            turn,
            request,
            decision: None,
            attempt: None,
            result: None,
            undo: None,
        };
        let mut past = Past { record, inverse: None, is_overtaken: false };
        for (time, stage) in stages {
            past.add(time, stage);
        }
        past.record.undo =
            undone.remove(&past.record.id).or(past.inverse.as_ref().map(|_| Undoing::Possible));
        if let Some((action, how)) = past.record.request.undoes.clone().zip(past.undoing()) {
            undone.entry(action).or_insert(how);
        }
        if visit(past).is_break() {
            break;
        }
    }
    Ok(())
}

impl Past {
    /// What an attempt to undo has made of its action.
    fn undoing(&self) -> Option<Undoing> {
        match self.record.result.as_ref().map(|result| result.status) {
            Some(ActionStatus::Done) => Some(Undoing::Done),
            Some(ActionStatus::Unconfirmed) => Some(Undoing::Unconfirmed),
            _ => self.is_overtaken.then_some(Undoing::Overtaken),
        }
    }

    fn add(&mut self, time: jiff::Timestamp, stage: Stage) {
        match stage {
            Stage::Request(_) => {}
            Stage::Decision { decision, overtaken } => {
                self.record.decision = Some(decision);
                self.is_overtaken |= overtaken;
            }
            Stage::Attempt => self.record.attempt = Some(time),
            Stage::Result { outcome, inverse, overtaken } => {
                self.is_overtaken |= overtaken;
                self.record.result = Some(outcome);
                self.inverse = serde_json::from_value(inverse).ok();
            }
        }
    }
}
