//! Tells the user what they must know of a heartbeat's run: a brief, the result of a trial, or a failure, once.

use super::Consciousness;
use super::heartbeat::QueuedHeartbeat;
use crate::action::notices::{Link, Notification};
use crate::base::protocol::{ActionRecord, Content, TurnOutcome};
use crate::base::text;
use crate::mind::agent::{Agent, RunSummary};

/// A model that is briefly out of reach is worth no notification.
const FAILURES_BEFORE_TELLING: u32 = 5;
/// A run's actions are among this many of the latest.
const RECENT_ACTIONS: usize = 100;

pub struct HeartbeatRun<'a> {
    pub agent: &'a Agent,
    /// The name that its thoughts are attributed to.
    pub source: &'a str,
    pub heartbeat: &'a QueuedHeartbeat,
    pub summary: &'a RunSummary,
    pub is_finished: bool,
    /// How many runs in a row have failed.
    pub failures: u32,
}

impl Consciousness {
    pub(super) async fn tell_outcome(&self, run: &HeartbeatRun<'_>) {
        let HeartbeatRun { agent, source, heartbeat, summary, is_finished, .. } = *run;
        if heartbeat.by_subconscious || summary.outcome == TurnOutcome::Stopped && !is_finished {
            return;
        }
        // A run without a turn had posted its thought before the service last stopped.
        let has_spoken = summary.effective_calls.iter().any(|call| call.name == "inbox")
            || (summary.turn.is_none() && summary.outcome == TurnOutcome::Completed);
        if heartbeat.is_brief && !has_spoken {
            let reply = summary
                .last_reply
                .clone()
                .filter(|it| summary.outcome == TurnOutcome::Completed && !it.is_empty());
            let written = reply.map(|reply| Content::new(reply, summary.provenance.clone()));
            if let Err(error) = self.post_brief(agent, source, written).await {
                tracing::warn!("a brief cannot be posted: {error}");
            }
        }
        let id = format!("{}/{source}", agent.id);
        let notification = |(title, detail): (&str, String)| Notification {
            id: id.clone(),
            title: title.to_owned(),
            text: format!("{}\n{}", text::headline(&heartbeat.text, 200), text::headline(&detail, 300)),
            link: Link::to_agent(agent.id.clone()),
        };
        let is_silent = !has_spoken && !heartbeat.is_brief;
        let _ = match self.problem(run).await {
            Some(problem) if heartbeat.is_trial || (is_finished && !heartbeat.repeats) => {
                self.notices.send(notification(problem)).await
            }
            Some(problem) => self.notices.send_once(notification(problem)).await,
            None if heartbeat.is_trial && is_silent => {
                self.notices
                    .send(notification((
                        "A heartbeat passed its trial",
                        "It had nothing to tell you.".into(),
                    )))
                    .await
            }
            None if summary.outcome == TurnOutcome::Failed => Ok(()),
            None => self.notices.resolve(&id).await,
        };
    }

    /// Returns a title and a sentence, if the run did not do its task.
    async fn problem(&self, run: &HeartbeatRun<'_>) -> Option<(&'static str, String)> {
        let HeartbeatRun { heartbeat, summary, is_finished, failures, .. } = *run;
        if summary.outcome == TurnOutcome::Failed {
            let has_acted = summary.effective_calls.iter().any(|call| call.name != "memory");
            let title = match is_finished {
                _ if heartbeat.is_trial => "A heartbeat failed its trial",
                true if heartbeat.is_brief => "The brief came without the model",
                true if has_acted => "A heartbeat failed halfway",
                true => "A heartbeat was given up",
                false if failures >= FAILURES_BEFORE_TELLING => {
                    "A heartbeat keeps failing, and is tried again"
                }
                false => return None,
            };
            return Some((title, summary.detail.clone()));
        }
        let was_declined = |action: &ActionRecord| {
            action.turn.is_some()
                && action.turn == summary.turn
                && action.decision.as_ref().is_some_and(|it| it.asked && !it.allowed)
        };
        let declined = self.trail.latest(RECENT_ACTIONS, None).await.ok()?.into_iter().find(was_declined)?;
        let advice = "If it should, set it again with that host, command or tool.";
        Some((
            "A heartbeat lacked your consent",
            format!("It could not use {}. {advice}", declined.request.headline()),
        ))
    }
}
