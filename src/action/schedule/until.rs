//! The jobs that undo a call when its `until` comes.

use std::io;

use jiff::ZonedDateTime;

use super::job::{Job, Task};
use super::times::{When, phrase};
use super::{Schedules, watchers};
use crate::action::call::Call;
use crate::base::protocol::{ActionId, AgentId};
use crate::base::{clock, text};

/// An undo job that does not name its action yet.
/// Draft it before the call is made, since its trigger may fire during the call.
pub struct UndoDraft(Job);

impl Schedules {
    /// Drafts the undo job for an `until` that a caller has just given.
    pub(in crate::action) async fn draft_undo(
        &self,
        agent: &AgentId,
        until: &str,
    ) -> Result<UndoDraft, String> {
        self.body.wait_until_ready().await;
        let now = self.base.clock.now();
        let draft = self.draft_undo_from(agent, &phrase::clarify(until, &now)?, &now)?;
        watchers::check(&self.sources(), &draft.0).await.map_err(|why| format!("until: {why}"))?;
        Ok(draft)
    }

    /// Drafts the undo job for an `until` that counts from `start`.
    pub(in crate::action) fn draft_undo_from(
        &self,
        agent: &AgentId,
        until: &str,
        start: &ZonedDateTime,
    ) -> Result<UndoDraft, String> {
        let (phrase, when) = phrase::end(until, start)?;
        let is_armed =
            matches!(&when, When::On { trigger, .. } if trigger.holds(&self.body.beliefs()) == Some(false));
        self.draft(agent, &phrase, Task::Undo { is_armed }, "undo", start).map(UndoDraft)
    }

    /// Saves the job that undoes `action`, which is the id that the trail gave to `call`.
    pub(in crate::action) async fn save_undo(
        &self,
        draft: &UndoDraft,
        call: &Call,
        action: &ActionId,
    ) -> io::Result<()> {
        let name = text::slug(&format!("undo {}", call.method));
        let file = draft.0.file.with_file_name(format!("{name}.md"));
        let text = format!("{} {}\n{action}", call.method, text::headline(&call.arguments.to_string(), 100));
        self.write(&Job { name, file, text, ..draft.0.clone() }).await.map(drop)
    }

    /// Tells the caller when the undo will run, and what could keep it from running.
    pub(in crate::action) fn describe_undo(&self, UndoDraft(job): &UndoDraft) -> String {
        let now = self.base.clock.now();
        let next = job.when.next(job.saved, &job.saved.to_zoned_datetime(now.time_zone().clone()));
        let when = next.map_or_else(|| job.phrase.clone(), |time| clock::format_time(time, &now));
        let mut sentences = vec![format!("it will be put back: {when}.")];
        sentences.extend(self.caveats(&job.when));
        sentences.join(" ")
    }

    /// Whether a later call of the same method also has an undo job.
    pub(in crate::action) async fn has_later_undo(&self, undo: &Job) -> bool {
        let mut same_method = self.job_files(&undo.agent).await.jobs;
        same_method.retain(|other| other.text.split(' ').next() == undo.text.split(' ').next());
        let actions = same_method.iter().filter_map(Job::undoes).collect();
        let newest_first = self.trail.newest_first(actions).await;
        let own_action = undo.undoes();
        newest_first.iter().skip(1).any(|action| Some(action) == own_action.as_ref())
    }
}

impl UndoDraft {
    pub fn has_passed(&self, now: &ZonedDateTime) -> bool {
        matches!(self.0.when, When::At(end) if end <= now.timestamp())
    }
}
