//! What the service does by itself, between requests.

use std::io;

use jiff::SignedDuration;

use super::Service;
use crate::clock;
use crate::protocol::Kind;
use crate::schedule::Due;

/// A reminder that is later than this says when it was due.
const LATE: SignedDuration = SignedDuration::from_mins(2);

impl Service {
    /// Runs the schedules, for ever. A command that runs by itself does not.
    pub async fn keep_time(&self) {
        let agents = || self.agents.all().iter().map(|agent| agent.id.clone()).collect();
        if let Err(error) =
            self.reach().schedules.run(self.nerves().listen(), agents, |due| self.remind(due)).await
        {
            tracing::error!("no schedule runs until the next start: {error}");
        }
    }

    async fn remind(&self, Due { job, time, .. }: Due) -> io::Result<()> {
        let now = self.world.clock.now();
        let is_late = now.timestamp().duration_since(time) > LATE;
        let title =
            if is_late { format!("Reminder, due {}", clock::spoken(time, &now)) } else { "Reminder".into() };
        self.notices.remind(job.id(), title.clone(), job.text.clone(), job.until_done).await?;
        // So that the agent knows what a reply is about, and does not take the text for an order.
        let context =
            format!("At {} the person was sent their own reminder: {}", now.strftime("%H:%M"), job.text);
        if let Ok(agent) = self.agents.find(&job.agent) {
            agent
                .note(vec![
                    Kind::context("reminder", context),
                    Kind::Notice { text: format!("{title}: {}", job.text) },
                ])
                .await;
        }
        Ok(())
    }
}
