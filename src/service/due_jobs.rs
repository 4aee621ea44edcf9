//! The service's background work: it runs due schedules and passes, and follows opened notifications.

use std::io;

use tokio::sync::mpsc;

use super::Service;
use crate::action::notices::{Link, Notification};
use crate::action::schedule::{Delivery, Due, Task};
use crate::base::nervous::{self, Event};
use crate::base::protocol::{AgentId, Kind, Provenance, TurnId};
use crate::mind::agent::Agent;

impl Service {
    /// Runs the schedules and the passes forever. A command with an in-process service does not call this.
    pub async fn run_background(&self) {
        tokio::join!(
            self.run_schedules(),
            self.push.run(self.watch_settings(), || self.schedules.upcoming_reminders(self.agent_ids())),
            self.consciousness.run(),
            self.calendars.follow(),
            self.departures.follow(),
            self.follow_links(),
            self.keep_indexing(),
            self.continuity.auto_sync()
        );
    }

    fn agent_ids(&self) -> Vec<AgentId> {
        self.agents.all().iter().map(|agent| agent.id.clone()).collect()
    }

    async fn run_schedules(&self) {
        let (slow_rules, queue) = mpsc::unbounded_channel();
        tokio::join!(
            self.schedules.run(|| self.agent_ids(), |due| self.run_job(due, &slow_rules)),
            self.run_slow_rules(queue)
        );
    }

    async fn run_job(&self, due: Due, slow_rules: &mpsc::UnboundedSender<Due>) -> io::Result<Delivery> {
        let Ok(agent) = self.agents.find(&due.job.agent) else { return Ok(Delivery::Taken) };
        match due.job.task {
            Task::Reminder { until_done } => self.remind(&agent, due, until_done).await?,
            Task::Heartbeat { .. } | Task::Brief => return self.consciousness.fire(&agent, due).await,
            Task::Rule { .. } if due.job.has_command() => drop(slow_rules.send(due)),
            Task::Rule { .. } => self.run_rule(&due).await,
            Task::Undo { .. } => return Ok(self.dispatcher.run_undo_job(&due.job, &self.memories()).await),
        }
        Ok(Delivery::Taken)
    }

    async fn remind(
        &self,
        agent: &Agent,
        Due { job, time, cause, .. }: Due,
        until_done: bool,
    ) -> io::Result<()> {
        if self.notices.knows_reminder(&job.id(), time).await {
            return Ok(());
        }
        let now = self.base.clock.now();
        let conversation = agent.open("").await.unwrap_or_default();
        let notices = &self.notices;
        let title = "Reminder".to_owned();
        // Hide a private reminder's text, which would otherwise make an unrelated conversation private.
        let (shown_text, provenance) = if job.provenance.is_private() {
            ("(private)", &Provenance::default())
        } else {
            (&*job.text, &job.provenance)
        };
        let notice =
            Kind::Notice { text: format!("{}: {shown_text}", notices.title_if_late(&title, Some(time))) };
        // Tell the agent, so that it understands a reply and does not take the reminder for an instruction.
        let context =
            format!("At {} the person was sent their own reminder: {shown_text}", now.strftime("%H:%M"));
        let context = match provenance.sources().last() {
            Some(source) => Kind::outside(source, context),
            None => Kind::context("reminder", context),
        };
        let link = Link { agent: agent.id.clone(), conversation: conversation.clone() };
        let notification = Notification { id: job.id(), title, text: job.text.clone(), link };
        notices.remind(notification, job.provenance.clone(), time, until_done, cause).await?;
        if !conversation.is_empty() {
            agent
                .add_as(
                    &conversation,
                    TurnId::of_occurrence(&job.id(), time),
                    vec![context, notice],
                    provenance,
                )
                .await;
        }
        Ok(())
    }

    /// When the user opens a notification, makes its conversation the current one.
    async fn follow_links(&self) {
        let mut events = self.base.event_bus.listen();
        while let Event::Opened { agent, conversation } =
            nervous::next(&mut events, |it| matches!(it, Event::Opened { .. })).await
        {
            if let Ok(agent) = self.agents.find(&agent) {
                let _ = agent.open(&conversation).await;
            }
        }
    }
}
