//! Runs rules, and tells the user when one fails. A rule with a command runs beside the scheduler, which it would
//! otherwise hold up.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::mpsc;

use super::Service;
use crate::action::notices::{Link, Notification};
use crate::action::schedule::Due;
use crate::base::backoff::Backoff;
use crate::base::persisted::Persisted;
use crate::base::protocol::{ActionOutcome, AgentId};
use crate::base::sync::blocking;

/// The pause after a run. It grows while runs follow each other, as when a command changes the files that it waits on.
const PAUSE: Backoff = Backoff::new(Duration::from_secs(3), Duration::from_mins(10));

/// The agent and the name of each one-time rule whose command is running, by its id.
type Unfinished = BTreeMap<String, (AgentId, String)>;

impl Service {
    /// Runs the rules that are sent to it. Each has one run at a time, and one more after that if it fired meanwhile.
    pub(super) async fn run_slow_rules(&self, mut queue: mpsc::UnboundedReceiver<Due>) {
        let file = self.base.folder.state("running-rules.json");
        let unfinished = blocking(|| Persisted::<Unfinished>::load(file)).await;
        for (id, (agent, name)) in unfinished.change(std::mem::take).await {
            let notification = Notification {
                id,
                title: format!("The rule {name} was interrupted"),
                text: "The service ended while its command ran, and the rule does not come again.".into(),
                link: Link::to_agent(agent),
            };
            let _ = self.notices.send(notification).await;
        }
        let mut running = FuturesUnordered::new();
        let mut waiting = BTreeMap::<String, Option<Due>>::new();
        let run = async |due: Due, earlier_runs: u32| {
            let job = &due.job;
            if !due.comes_again && !due.is_trial {
                unfinished.change(|all| all.insert(job.id(), (job.agent.clone(), job.name.clone()))).await;
            }
            self.run_rule(&due).await;
            unfinished.change(|all| all.remove(&job.id())).await;
            tokio::time::sleep(PAUSE.delay(earlier_runs)).await;
            (due.job.id(), earlier_runs + 1)
        };
        loop {
            tokio::select! {
                Some(due) = queue.recv() => if let Some(next) = waiting.get_mut(&due.job.id()) {
                    *next = Some(due);
                } else {
                    waiting.insert(due.job.id(), None);
                    running.push(run(due, 0));
                },
                Some((id, runs)) = running.next() => {
                    let is_wanted = |due: &Due| !due.keeps_file || due.job.file.exists();
                    if let Some(due) = waiting.remove(&id).flatten().filter(is_wanted) {
                        waiting.insert(id, None);
                        running.push(run(due, runs));
                    }
                }
                else => return,
            }
        }
    }

    pub(super) async fn run_rule(&self, due: &Due) {
        let job = &due.job;
        let run_command = |command| {
            Box::pin(self.sandbox.run_for_rule(job, command, self.base.settings(), &self.dispatcher))
        };
        let mut failures = self.dispatcher.run_rule(due, run_command).await;
        // A call is often refused for a good reason, such as a locked screen, and the trail has that.
        failures.retain(|outcome| due.is_trial || job.has_command() || outcome.code.is_none());
        let id = format!("{} failed", job.id());
        let notification = |title: &str, text: String| Notification {
            id: id.clone(),
            title: format!("The rule {} {title}", job.name),
            text: self.base.mask.apply(&text),
            link: Link::to_agent(job.agent.clone()),
        };
        let _ = match failures.first().map(describe) {
            Some(failure) if due.is_trial => {
                self.notices.send(notification("failed its trial", failure)).await
            }
            Some(failure) => self.notices.send_once(notification("failed", failure)).await,
            None if due.is_trial => self.notices.send(notification("passed its trial", String::new())).await,
            None => self.notices.resolve(&id).await,
        };
    }
}

fn describe(outcome: &ActionOutcome) -> String {
    let output = outcome.result.as_ref().and_then(|result| result.as_str());
    outcome.reason.as_deref().into_iter().chain(output).collect::<Vec<_>>().join("\n").trim().to_owned()
}
