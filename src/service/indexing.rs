//! Indexes in the background, at the pace that the body allows. Without an embedding model, it runs only when a
//! turn finds the index of words far behind.

use std::time::Duration;

use tokio::time::sleep;

use super::Service;
use crate::base::nervous::{self, Event};
use crate::base::protocol::{Dependency, Health, IndexStatus};
use crate::base::sync::blocking;
use crate::base::text;
use crate::mind::agent::{Agent, FEW_MISSING};
use crate::store::recall::NoteFolder;

/// How long to wait for further changes, since they come in bursts.
const DEBOUNCE: Duration = Duration::from_secs(1);
/// Nothing signals a fall in the machine's load, so it is looked at again after this long.
const LOAD_POLL: Duration = Duration::from_mins(1);

/// Why indexing has stopped short.
#[derive(Clone, Copy, PartialEq)]
enum Pause {
    OnBattery,
    Busy,
}

impl Service {
    pub(super) async fn keep_indexing(&self) {
        let mut events = self.base.event_bus.listen();
        let has_model = || self.base.settings().config.recall.model.is_some();
        let mut is_due = has_model();
        let mut rescans = true;
        loop {
            let mut pause = None;
            if is_due {
                sleep(DEBOUNCE).await;
                while let Ok(event) = events.try_recv() {
                    rescans |= matches!(event, Event::Settings);
                }
                for agent in self.agents.all() {
                    pause = pause.or(self.index(&agent, rescans).await);
                }
            }
            let next = nervous::next(&mut events, |event| match event {
                Event::Unindexed => true,
                Event::Memory { .. } | Event::Backlog | Event::Agents | Event::Settings => has_model(),
                Event::Beliefs => pause == Some(Pause::OnBattery) && !self.body.is_on_battery(),
                _ => false,
            });
            rescans = tokio::select! {
                event = next => matches!(event, Event::Settings),
                () = async { sleep(LOAD_POLL).await }, if pause == Some(Pause::Busy) => false,
            };
            is_due = true;
        }
    }

    /// Indexes until all is done, the model fails, or the machine is needed for something else.
    async fn index(&self, agent: &Agent, mut rescans: bool) -> Option<Pause> {
        let mut embeds = false;
        while !agent.turns.is_retired() {
            let status = agent.index_more(std::mem::take(&mut rescans), embeds).await;
            let status = status.inspect_err(|error| tracing::warn!("indexing has stopped: {error}")).ok()?;
            if status.unread > 0 {
                continue;
            }
            if status.missing == 0 || (embeds && status.problem.is_some()) {
                break;
            }
            let costs_little =
                status.missing <= FEW_MISSING && agent.embedder().is_some_and(|it| !it.is_cold());
            if !costs_little && !self.body.has_time_to_spare().await {
                return Some(if self.body.is_on_battery() { Pause::OnBattery } else { Pause::Busy });
            }
            embeds = true;
        }
        None
    }

    /// Returns the state of search by meaning, if that is set up.
    pub(super) async fn recall_health(agent: &Agent) -> Option<Dependency> {
        let (health, detail) = match agent.index_status().await {
            Err(error) => (Health::Absent, error.to_string()),
            Ok(IndexStatus { problem: Some(problem), .. }) => (Health::Absent, problem),
            Ok(IndexStatus { model, passages, missing, .. }) => (
                Health::Live,
                format!("{}: {} of {passages} passages are indexed", model?, passages - missing),
            ),
        };
        Some(Dependency::new("recall", health, detail))
    }

    /// Returns a warning for each folder of notes that is not searched whole.
    pub(super) async fn folder_warnings(&self) -> Vec<String> {
        let folders = NoteFolder::all(&self.base.settings());
        let warning = |folder: &NoteFolder| {
            let problems = folder.list().problems;
            (!problems.is_empty()).then(|| {
                format!("not all of recall.folders is searched: {}", text::list_some(problems.into_iter(), 5))
            })
        };
        blocking(move || folders.iter().filter_map(warning).collect()).await
    }
}
