//! Validates the requests that cancel a job.

use std::io;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::Schedules;
use super::job::SUBCONSCIOUS_HEARTBEAT;
use crate::action::authority::ActionSpec;
use crate::action::copies;
use crate::action::inverse::Inverse;
use crate::action::operation::{Action, Attempt, Operation};
use crate::base::disk::{self, At};
use crate::base::folder::Folder;
use crate::base::protocol::{ActionOutcome, AgentId, Caller, Effect, Refusal, RefusalCode, wire_name};
use crate::base::sync::blocking;
use crate::base::{lookup, text};

const CANCEL: &str = "schedule.cancel";

impl Schedules {
    pub(in crate::action) async fn validate_cancel(
        &self,
        caller: &Caller,
        agent: &AgentId,
        wanted: &str,
    ) -> Action<'_> {
        match self.find_name(caller, agent, wanted).await {
            Ok(name) => {
                Action::new(CANCEL, json!({"name": name}), self.cancel_operation(agent, &name, false).await)
            }
            Err(refusal) => Action::new(CANCEL, json!({"name": wanted}), Err(refusal)),
        }
    }

    /// Finds a job by its name, a prefix of its name, or words that only its text has. Returns `wanted` if none fits,
    /// unless there is advice to give.
    pub(super) async fn find_name(
        &self,
        caller: &Caller,
        agent: &AgentId,
        wanted: &str,
    ) -> Result<String, Refusal> {
        let (mut jobs, _) = self.list(agent).await;
        if jobs.iter().any(|job| job.name == wanted) {
            return Ok(wanted.to_owned());
        }
        // Word matches and job names would reveal a private reminder, so hide those from other callers.
        let may_see_private = *caller == Caller::Owner || caller.provenance().is_private();
        jobs.retain(|job| may_see_private || !job.provenance.is_private());
        let fitting: Vec<_> = jobs.iter().filter(|job| lookup::fits(&job.name, &job.text, wanted)).collect();
        match &fitting[..] {
            [] => match lookup::advice(jobs.iter().map(|job| (&*job.name, &*job.text)), wanted) {
                Some(advice) => {
                    let why = format!("there is no schedule {:?}; {advice}", text::headline(wanted, 60));
                    Err(RefusalCode::InvalidArgument.because(why))
                }
                None => Ok(wanted.to_owned()),
            },
            [only] => Ok(only.name.clone()),
            several => {
                let names = text::list(several.iter().take(5).map(|job| &job.name));
                let wanted = text::headline(wanted, 60);
                let why = format!("{wanted:?} fits several schedules: {names}; list shows when each is due");
                Err(RefusalCode::InvalidArgument.because(why))
            }
        }
    }

    /// The subconscious may cancel its own heartbeats, and needs no consent for that.
    pub(in crate::action) async fn validate_cancel_own(&self, agent: &AgentId, name: &str) -> Action<'_> {
        Action::new(CANCEL, json!({"name": name}), self.cancel_operation(agent, name, true).await)
    }

    async fn cancel_operation(
        &self,
        agent: &AgentId,
        name: &str,
        only_own: bool,
    ) -> Result<Operation<'_>, Refusal> {
        let jobs = self.job_files(agent).await.jobs;
        let is_own = jobs.iter().any(|job| job.name == name && job.task == SUBCONSCIOUS_HEARTBEAT);
        let Some(job) = self.list(agent).await.0.into_iter().find(|job| job.name == name) else {
            let why = format!("there is no schedule {:?}; list shows their names", text::headline(name, 60));
            return Err(RefusalCode::InvalidArgument.because(why));
        };
        if only_own && !is_own {
            return Err(RefusalCode::NotPermitted.because("that schedule was set by the user"));
        }
        // Cancelling is disruptive, since a reminder that silently never comes does real harm.
        let effect = if is_own { Effect::Reversible } else { Effect::Disruptive };
        let summary = format!("Cancel the {}, {}: {}", wire_name(job.kind), job.when, job.text);
        let spec = ActionSpec { suits_background: only_own, ..ActionSpec::new(effect, summary) };
        let id = format!("{agent}/{name}");
        Ok(Operation::new(spec, async move {
            let folder = self.base.folder.clone();
            let file = PathBuf::from(&job.file);
            let removed = blocking(move || delete_file(&folder, &file)).await;
            self.notices.withdraw(&id).await;
            match removed {
                Ok(inverse) => Attempt {
                    outcome: ActionOutcome::done(Some(json!(job))),
                    inverse: inverse.filter(|_| !only_own),
                },
                Err(error) => ActionOutcome::failed(error.to_string()).into(),
            }
        }))
    }
}

/// Deletes a job's file, keeping a copy for undo. A fired reminder may have no file left. Blocks on disk I/O.
fn delete_file(folder: &Folder, file: &Path) -> io::Result<Option<Inverse>> {
    let Some(content) = disk::optional(std::fs::read(file)).at(file)? else { return Ok(None) };
    let inverse = copies::keep(folder, file, Some(&content), None, Effect::Disruptive)?;
    disk::optional(disk::remove(file)).map(|_| Some(inverse))
}
