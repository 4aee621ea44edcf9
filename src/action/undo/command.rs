//! Undoes what a command changed in the user's folders.

use std::io;
use std::path::PathBuf;

use serde_json::json;

use crate::action::authority::{ActionSpec, Always};
use crate::action::changes::{self, ChangeSet, Receipt};
use crate::action::inverse::{Inverse, overtaken};
use crate::action::operation::{Action, Attempt, Operation};
use crate::base::folder::Folder;
use crate::base::protocol::{ActionOutcome, Effect, RefusalCode};
use crate::base::sync::blocking;
use crate::base::text;

const MAX_NAMED: usize = 10;

/// `what` describes the command, for a request for consent.
pub fn validate_reversal(folder: Folder, receipt: Receipt, effect: Effect, what: &str) -> Action<'static> {
    let summary = format!("Put back the files that an earlier command changed: {what}");
    let always = if effect == Effect::Disruptive { Always::Never } else { Always::ThisMethod };
    let work = async move {
        let attempt = blocking(move || carry_out(&folder, &receipt, effect)).await;
        attempt.unwrap_or_else(|error| ActionOutcome::failed(format!("nothing was undone: {error}")).into())
    };
    let spec = ActionSpec { always, ..ActionSpec::new(effect, summary) };
    Action::new("write", json!({"undo": "a command's changes"}), Ok(Operation::new(spec, work)))
}

fn carry_out(folder: &Folder, receipt: &Receipt, effect: Effect) -> io::Result<Attempt> {
    let Some((set, applied)) = ChangeSet::open(folder, receipt)? else {
        let reason = "the copies are gone; those of commands are kept for 30 days, up to 4 GiB in all";
        return Ok(ActionOutcome::from(RefusalCode::Unavailable.because(reason)).into());
    };
    let reversal = changes::reverse(&set, applied, receipt)?;
    let mut left = name_some(&reversal.left);
    if !reversal.stranded.is_empty() {
        let dir = changes::set_aside(&reversal.stranded, folder)?;
        left = format!("{left}. Their earlier versions are in {}", dir.display());
    }
    if reversal.plan.is_empty() && !reversal.left.is_empty() {
        return Ok(ActionOutcome::from(overtaken(&format!("these have changed since: {left}"))).into());
    }
    let receipt = set.apply(&reversal.plan)?;
    reversal.mark_as_changed();
    let reason =
        (!left.is_empty()).then(|| format!("these have changed since, and stay as they are: {left}"));
    let outcome = ActionOutcome { reason, ..ActionOutcome::done(None) };
    Ok(Attempt { outcome, inverse: Some(Inverse::Command { receipt, effect }) })
}

fn name_some(paths: &[PathBuf]) -> String {
    text::list_some(paths.iter().map(|path| path.display().to_string()), MAX_NAMED)
}
