//! Runs the scheduled jobs that act: a rule, and the undo at the end of an `until`.

use super::Dispatcher;
use crate::action::UndoTarget;
use crate::action::schedule::{Delivery, Due, Job, Task, parse_calls};
use crate::base::protocol::{ActionOutcome, Caller, RefusalCode};
use crate::store::memfs::MemFs;

impl Dispatcher {
    /// Makes a rule's calls. A refused call does not stop the others, and the trail records why it was
    /// refused.
    pub async fn run_rule(&self, Due { job: rule, time, .. }: &Due) {
        let Task::Rule { until } = &rule.task else { return };
        let now = self.base.clock.now();
        let start = time.to_zoned_datetime(now.time_zone().clone());
        let draft = until.as_ref().map(|until| self.schedules.draft_undo_from(&rule.agent, until, &start));
        let Ok(draft) = draft.transpose() else { return };
        // Skip a rule that runs so late that its `until` has passed.
        if draft.as_ref().is_some_and(|draft| draft.has_passed(&now)) {
            return;
        }
        let caller = Caller::rule(format!("the rule {}", rule.name));
        for call in parse_calls(&rule.text).unwrap_or_default() {
            let outcome = self.call(&caller, &call).await;
            if let (Some(draft), Some(action)) = (&draft, &outcome.undoable)
                && let Err(error) = self.schedules.save_undo(draft, &call, action).await
            {
                tracing::error!("a rule's call will not be undone: {error}");
            }
        }
    }

    /// Undoes an action whose `until` has come. If the user has changed the same thing since, that change
    /// stays.
    pub async fn run_undo_job(&self, job: &Job, memories: &[MemFs]) -> Delivery {
        let Some(action) = job.undoes() else { return Delivery::Taken };
        let caller = Caller::rule("the end of an until".into());
        let outcome = self.undo(&caller, UndoTarget::Action(action.into()), memories).await;
        if self.should_retry_undo(job, &outcome).await { Delivery::NotNow } else { Delivery::Taken }
    }

    async fn should_retry_undo(&self, job: &Job, outcome: &ActionOutcome) -> bool {
        // With no result, the action is already undone or no longer in the trail.
        if outcome.went_ahead() || outcome.result.is_none() {
            return false;
        }
        if outcome.is_overtaken {
            return self.schedules.has_later_undo(job).await;
        }
        !matches!(
            outcome.code,
            Some(RefusalCode::NotPermitted | RefusalCode::InvalidArgument | RefusalCode::Declined)
        )
    }
}
