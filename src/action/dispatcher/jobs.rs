//! Runs the scheduled jobs that act: a rule, and the undo at the end of an `until`.

use super::Dispatcher;
use crate::action::schedule::{Delivery, Due, Job, RuleCommand, Step, Task, UndoDraft, parse_steps};
use crate::action::{Call, UndoTarget};
use crate::base::protocol::{ActionOutcome, Caller, RefusalCode};
use crate::store::memfs::MemFs;

impl Dispatcher {
    /// Makes a rule's calls, and returns the outcomes of those that did not go ahead. Such a call does not stop the
    /// others. `run_command` runs a command, since the sandbox needs the dispatcher in turn.
    pub async fn run_rule<F: Future<Output = ActionOutcome>>(
        &self,
        Due { job: rule, time, .. }: &Due,
        run_command: impl Fn(RuleCommand) -> F,
    ) -> Vec<ActionOutcome> {
        let Task::Rule { until } = &rule.task else { return Vec::new() };
        let now = self.base.clock.now();
        let start = time.to_zoned_datetime(now.time_zone().clone());
        let draft = until.as_ref().map(|until| self.schedules.draft_undo_from(&rule.agent, until, &start));
        let draft = match draft.transpose() {
            Ok(draft) => draft,
            Err(why) => return vec![ActionOutcome::failed(format!("it did not run: {why}"))],
        };
        // Skip a rule that runs so late that its `until` has passed.
        if draft.as_ref().is_some_and(|draft| draft.has_passed(&now)) {
            return Vec::new();
        }
        let mut outcomes = Vec::new();
        for step in parse_steps(&rule.text).unwrap_or_default() {
            outcomes.push(match step {
                Step::Command(command) => run_command(command).await,
                Step::Call(call) => self.call_for_rule(rule, &call, draft.as_ref()).await,
            });
        }
        outcomes.retain(|outcome| !outcome.went_ahead());
        outcomes
    }

    async fn call_for_rule(&self, rule: &Job, call: &Call, undo: Option<&UndoDraft>) -> ActionOutcome {
        let outcome = self.call(&Caller::rule(format!("the rule {}", rule.name)), call).await;
        if let (Some(draft), Some(action)) = (undo, &outcome.undoable)
            && let Err(error) = self.schedules.save_undo(draft, call, action).await
        {
            tracing::error!("a rule's call will not be undone: {error}");
        }
        outcome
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
