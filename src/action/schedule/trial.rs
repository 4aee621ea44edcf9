//! Validates the request to run a heartbeat or a rule now, to see whether it works.

use std::sync::atomic::Ordering;

use serde_json::json;

use super::Schedules;
use crate::action::authority::{ActionSpec, Always};
use crate::action::operation::{Action, Operation};
use crate::base::protocol::{
    ActionOutcome, AgentId, Caller, Effect, HOW_TO_START, Refusal, RefusalCode, ScheduleKind,
};
use crate::base::sync::Locked;
use crate::base::text;

impl Schedules {
    pub(in crate::action) async fn validate_trial(
        &self,
        caller: &Caller,
        agent: &AgentId,
        wanted: &str,
        are_heartbeats_off: bool,
    ) -> Action<'_> {
        Action::new(
            "schedule.try",
            json!({"name": wanted}),
            self.trial_operation(caller, agent, wanted, are_heartbeats_off).await,
        )
    }

    async fn trial_operation(
        &self,
        caller: &Caller,
        agent: &AgentId,
        wanted: &str,
        are_heartbeats_off: bool,
    ) -> Result<Operation<'_>, Refusal> {
        let name = self.find_name(caller, agent, wanted).await?;
        let mut jobs = self.job_files(agent).await.jobs.into_iter();
        let job = jobs.find(|job| {
            job.name == name && matches!(job.task.kind(), ScheduleKind::Heartbeat | ScheduleKind::Rule)
        });
        let job = job.ok_or_else(|| {
            let why = format!(
                "there is no heartbeat or rule {:?}; list shows their names",
                text::headline(&name, 60)
            );
            RefusalCode::InvalidArgument.because(why)
        })?;
        if !self.is_running.load(Ordering::Relaxed) {
            return Err(RefusalCode::Unavailable.because(format!("no service is running. {HOW_TO_START}")));
        }
        let is_rule = job.task.kind() == ScheduleKind::Rule;
        if !is_rule && let Some(place) = self.heartbeats_off(are_heartbeats_off) {
            return Err(RefusalCode::Unavailable.because(format!("heartbeats are turned off {place}")));
        }
        // What the owner approved for one occasion needs their consent on another.
        let summary = format!("Run {name} now, as a trial:\n{}", job.text);
        let spec = if is_rule || !job.allowance.commands.is_empty() || !job.allowance.tools.is_empty() {
            ActionSpec { always: Always::Never, ..ActionSpec::new(Effect::Disruptive, summary) }
        } else {
            ActionSpec::new(Effect::Reversible, summary)
        };
        Ok(Operation::new(spec, async move {
            self.trials.locked().insert(job.id(), job);
            self.trial_asked.notify_one();
            let note = "It runs as soon as no turn does. A notification tells how it went.";
            ActionOutcome::done(Some(json!({"name": name, "notes": [note]}))).into()
        }))
    }
}
