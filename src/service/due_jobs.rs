//! The service's background work: it runs due schedules and passes, and follows opened notifications.

use std::io;

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::Service;
use crate::action::schedule::{Delivery, Due, Task};
use crate::base::nervous::{self, Event};
use crate::base::protocol::AgentId;

impl Service {
    /// Runs the schedules and the passes until `stop`. A command with an in-process service does not call this.
    pub async fn run_background(&self, stop: &CancellationToken) {
        let stopped = async {
            stop.cancelled().await;
            // A reminder that is shown, but not yet saved as fired, would fire again at the next start.
            self.schedules.pause().await
        };
        tokio::select! {
            _ = stopped => {}
            () = self.run_forever() => {}
        }
    }

    async fn run_forever(&self) {
        tokio::join!(
            self.run_schedules(),
            self.push.run(self.watch_settings(), || self.schedules.upcoming_reminders(self.agent_ids())),
            self.consciousness.run(),
            self.calendars.follow(),
            self.departures.follow(),
            self.follow_links(),
            self.keep_indexing(),
            self.tell_of_damage(),
            self.continuity.auto_sync()
        );
    }

    pub(super) fn agent_ids(&self) -> Vec<AgentId> {
        self.agents.all().iter().map(|agent| agent.id.clone()).collect()
    }

    async fn run_schedules(&self) {
        let (slow_rules, queue) = mpsc::unbounded_channel();
        tokio::join!(
            self.schedules.run(|| self.agent_ids(), |due| self.run_job(due, &slow_rules)),
            self.run_slow_rules(queue),
            self.record_reminders()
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
