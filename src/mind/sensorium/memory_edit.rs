//! Applies every change that the agent makes to a memory file, whichever tool it uses.

use super::Context;
use super::read_set::{Knowledge, ReadSet};
use crate::action::Inverse;
use crate::action::authority::{ActionSpec, Sink};
use crate::base::protocol::{Error, Provenance, Result};
use crate::base::sync::Locked;
use crate::store::memfs::{Author, Document, Edit, INBOX, MemPath, PRIVATE, Store};

struct Change {
    path: MemPath,
    edit: Edit,
    /// The file content that the edit was computed from, if a tool computed it and not the model.
    base: Option<String>,
    author: Author,
    read_set: ReadSet,
}

struct AppliedEdit {
    /// The commit, or `None` if the edit changed nothing.
    commit: Option<String>,
    length_before: usize,
    length_after: usize,
}

/// Applies an edit. The agent can replace a file only if it has read all of its current version.
pub async fn edit(path: &str, edit: Edit, context: &Context) -> Result<String> {
    change(path, edit, None, context).await
}

/// Replaces a file whose content is `old`. The agent need not have read it, since it changed only a part.
pub async fn patch(path: &str, old: String, new: String, context: &Context) -> Result<String> {
    change(path, Edit::Write(new), Some(old), context).await
}

async fn change(path: &str, edit: Edit, base: Option<String>, context: &Context) -> Result<String> {
    let path = permitted_path(path, context)?;
    if path.is_in(INBOX) {
        return Err(Error::NotPermitted(format!("{INBOX}/ is kept by the service")));
    }
    let receipt = receipt(&path, &edit, context);
    let change = Change {
        path: path.clone(),
        edit,
        base,
        author: context.author(),
        read_set: context.read_set.clone(),
    };
    if path.is_in(PRIVATE) {
        context.add_provenance(&Provenance::private_from(context.turn.server()));
    }
    let applied =
        context.memory.with(move |store| change.apply(store)).await.map_err(|error| match error {
            // The original error's hint could name another private file.
            Error::NotFound(_) if path.is_in(PRIVATE) => {
                Error::NotFound(format!("there is no {path} in memory"))
            }
            other => other,
        })?;
    let Some(commit) = &applied.commit else { return Ok(format!("{path} already holds exactly that.")) };
    context.trace.locked().inverse = Some(Inverse::of_commit(&context.memory, commit.clone()));
    let Some(warning) = applied.warning(&path, context) else { return Ok(receipt) };
    context
        .turn
        .notify(format!("{warning} To take that back: souveraine memory revert {}", &commit[..8]))
        .await;
    Ok(format!("{receipt} The person has been told: {warning}"))
}

/// Parses a memory path, and refuses it if it is private and this turn may not use private memory.
pub fn permitted_path(path: &str, context: &Context) -> Result<MemPath> {
    let path = MemPath::parse(path)?;
    if path.is_in(PRIVATE) && !context.delegate.sees_private {
        return Err(Error::NotPermitted(
            "private/ is open only while the person talks with me directly".into(),
        ));
    }
    Ok(path)
}

/// Adds to `spec` what the gate must know about a change to the memory file at `path`.
pub fn guard_change(path: &str, spec: ActionSpec) -> ActionSpec {
    let path = MemPath::parse(path).ok();
    let is_private = path.as_ref().is_some_and(|path| path.is_in(PRIVATE));
    ActionSpec {
        sink: (!is_private).then_some(Sink::SharedMemory),
        is_standing_order: path.is_some_and(|path| path.is_standing_order()),
        ..spec
    }
}

fn receipt(path: &MemPath, edit: &Edit, context: &Context) -> String {
    match edit {
        Edit::Delete => format!("Deleted {path}."),
        Edit::Write(text) | Edit::Append(text) if context.base.mask.apply(text) != *text => {
            format!(
                "Saved {path}, with [secret] in place of a key: memory is kept in git, and holds no keys."
            )
        }
        Edit::Write(text) | Edit::Append(text)
            if let Some(name) = context.turn.other_name_in(path.as_str(), text) =>
        {
            let call = serde_json::json!({"rename": name});
            format!(
                "Saved {path}. That does not change my name. To take this one, call agent like this: {call}"
            )
        }
        _ => format!("Saved {path}."),
    }
}

impl Change {
    fn apply(&self, store: &mut Store) -> Result<AppliedEdit> {
        let old = store.read_if_there(&self.path)?;
        let knowledge = old.as_ref().map_or(Knowledge::Whole, |old| self.read_set.of(&self.path, old));
        if let Some(why) = self.conflict(old.as_ref(), knowledge) {
            return Err(Error::Conflict(format!("{} {why}", self.path)));
        }
        let commit = store.edit(&self.path, &self.edit, &self.author)?;
        let new = store.read_if_there(&self.path)?;
        if let (Some(new), Knowledge::Whole) = (&new, knowledge) {
            self.read_set.note_whole(&self.path, new);
        }
        let length = |text: Option<String>| Document::parse(&text.unwrap_or_default()).length();
        Ok(AppliedEdit { commit, length_before: length(old), length_after: length(new) })
    }

    fn conflict(&self, old: Option<&String>, knowledge: Knowledge) -> Option<String> {
        let why = if self.base.is_some() {
            if self.base.as_ref() == old {
                return None;
            }
            "has just changed"
        } else {
            match (&self.edit, knowledge) {
                (Edit::Write(_) | Edit::Delete, Knowledge::Stale) => "has changed since I read it",
                (Edit::Write(_), Knowledge::Unread) => "exists, and I have not read it",
                (Edit::Write(_) | Edit::Delete, Knowledge::Partial(line)) => {
                    return Some(format!(
                        "has a part that I have not seen, so nothing was changed. Read it from the offset {line} to its end, or append"
                    ));
                }
                _ => return None,
            }
        };
        Some(format!("{why}, so nothing was changed. Read it first, or append"))
    }
}

impl AppliedEdit {
    /// Returns a warning for the user if a pass changed `system/`, or if the file lost over half of its text.
    fn warning(&self, path: &MemPath, context: &Context) -> Option<String> {
        if let Some(pass_run) = context.pass_run.as_ref().filter(|_| path.is_in("system")) {
            return Some(format!("{path} was changed in the background, by {}.", pass_run.name));
        }
        let Self { length_before: before, length_after: after, .. } = *self;
        (before >= 200 && after < before / 2)
            .then(|| format!("{path} shrank from {before} to {after} characters."))
    }
}
