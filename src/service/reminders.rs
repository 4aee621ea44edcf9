//! Shows a reminder that is due, and then notes it in the agent's conversation. The conversation may be locked for
//! long, as during `memory forget`, so only the note waits for it.

use std::io;

use super::Service;
use crate::action::notices::{Link, Notification, SentReminder};
use crate::action::schedule::Due;
use crate::base::protocol::{Kind, Provenance, Result, TurnId};
use crate::mind::agent::Agent;

const TITLE: &str = "Reminder";

impl Service {
    pub(super) async fn remind(&self, agent: &Agent, due: Due, until_done: bool) -> io::Result<()> {
        let Due { job, time, cause, .. } = due;
        let notices = &self.notices;
        if notices.knows_reminder(&job.id(), time).await {
            return Ok(());
        }
        let link =
            Link { agent: agent.id.clone(), conversation: agent.records.current().unwrap_or_default() };
        let notification = Notification { id: job.id(), title: TITLE.into(), text: job.text.clone(), link };
        notices.remind(notification, job.provenance.clone(), time, until_done, cause).await?;
        let turn = TurnId::of_occurrence(&job.id(), time);
        // Hide a private reminder's text, which would otherwise make an unrelated conversation private.
        let (text, provenance) = if job.provenance.is_private() {
            ("(private)".into(), Provenance::default())
        } else {
            (job.text, job.provenance)
        };
        let (title, time) = (notices.title_if_late(TITLE, Some(time)), self.base.clock.now().timestamp());
        notices.unrecorded.push(SentReminder { agent: job.agent, turn, time, title, text, provenance }).await;
        Ok(())
    }

    /// Never returns.
    pub(super) async fn record_reminders(&self) {
        loop {
            let SentReminder { agent, turn, .. } = self.notices.unrecorded.next().await;
            if let Ok(agent) = self.agents.find(&agent)
                && let Err(error) = Box::pin(self.record_reminder(&agent)).await
            {
                tracing::error!("a reminder cannot be noted in the conversation: {error}");
            }
            self.notices.unrecorded.remove(&turn).await;
        }
    }

    async fn record_reminder(&self, agent: &Agent) -> Result<()> {
        let _guard = agent.work_guards.acquire().await;
        // It is read again, since `memory forget` may have changed its text during the wait.
        let SentReminder { turn, time, title, text, provenance, .. } = self.notices.unrecorded.next().await;
        let time = self.base.clock.now().time_zone().to_datetime(time);
        // Tell the agent, so that it understands a reply and does not take the reminder for an instruction.
        let context = format!("At {} the person was sent their own reminder: {text}", time.strftime("%H:%M"));
        let context = match provenance.sources().last() {
            Some(source) => Kind::outside(source, context),
            None => Kind::context("reminder", context),
        };
        let entries = vec![context, Kind::Notice { text: format!("{title}: {text}") }];
        agent.add_as(&agent.open("").await?, turn, entries, &provenance).await;
        Ok(())
    }
}
