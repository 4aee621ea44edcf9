//! A turn as its tools see it, and the work that it hands on: to a subagent, or to another agent.
//! Such an errand is the same turn loop, in a conversation of its own.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures_util::future::BoxFuture;

use super::{Turn, TurnOrigin, compact};
use crate::action::notices::{Link, Notification};
use crate::base::protocol::{
    self, Content, DelegatedCaller, Hit, Kind, Provenance, SearchOptions, TurnOutcome, new_id,
};
use crate::mind::agent::{Agent, prompt};
use crate::mind::sensorium::{Output, Report, Strategy, TurnHandle};
use crate::store::record::Conversations;

const FOR_SUBAGENT: &str = "You are working alone, on a task that you handed yourself from another conversation. \
    Nobody can answer questions. End with a report that stands by itself. The task:";

#[derive(Clone)]
pub struct RunningTurn {
    pub agent: Arc<Agent>,
    pub turn: Arc<Turn>,
    pub run: RunTurn,
}

/// The turn loop, in which a subtask runs too.
pub type RunTurn = fn(Arc<Agent>, Arc<Turn>) -> BoxFuture<'static, (TurnOutcome, String)>;

impl TurnHandle for RunningTurn {
    fn delegate(&self, task: String, in_background: bool) -> BoxFuture<'_, Report> {
        Box::pin(async move {
            let own = &self.turn.origin.delegate;
            let delegate = DelegatedCaller {
                title: format!("a subagent of {}", own.title),
                sees_private: own.sees_private && !in_background,
                ..own.clone()
            };
            let task_entry = Kind::context("task", format!("{FOR_SUBAGENT}\n{task}"));
            let subtask = self.begin(self.agent.clone(), delegate, task_entry).await.map_err(plain)?;
            let this = self.clone();
            if !in_background {
                let running = self.agent.tasks.spawn(async move { this.see_through(subtask).await });
                return running.await.map_err(plain)?;
            }
            let asked_from = self.turn.window();
            self.agent.tasks.spawn(async move {
                let (Ok(mut report) | Err(mut report)) = this.see_through(subtask).await;
                // The task is named beside its report.
                report.provenance.join(&asked_from);
                this.agent.deliver(&this.turn, &task, report).await;
            });
            Ok(plain("It has started. Its report will come with a later message."))
        })
    }

    fn colleagues(&self) -> Vec<String> {
        let all = self.agent.world.registry().map(|registry| registry.all()).unwrap_or_default();
        all.iter().filter(|other| other.id != self.agent.id).map(|other| other.profile().name).collect()
    }

    fn consult(&self, agent: String, question: String) -> BoxFuture<'_, Report> {
        Box::pin(async move {
            let registry = self.agent.world.registry().ok_or_else(|| plain("The service is stopping."))?;
            let other = registry.find(&agent).map_err(plain)?;
            if other.id == self.agent.id {
                return Err(plain("That is me."));
            }
            let own = &self.turn.origin.delegate;
            let title = format!("{}, consulted by {}", other.profile().name, own.title);
            let delegate =
                DelegatedCaller { id: other.id.clone(), title, sees_private: false, ..own.clone() };
            let asked = format!(
                "{}, another agent of the same person, asks you:\n{question}",
                self.agent.profile().name
            );
            let subtask = self
                .begin(other.clone(), delegate, Kind::context("consultation", asked))
                .await
                .map_err(plain)?;
            let this = self.clone();
            other.tasks.spawn(async move { this.see_through(subtask).await }).await.map_err(plain)?
        })
    }

    fn compact(&self, strategy: Strategy) -> BoxFuture<'_, Output> {
        Box::pin(compact::compact(&self.agent, &self.turn, strategy))
    }

    fn pressure(&self) -> String {
        self.turn.pressure().to_string()
    }

    fn search(
        &self,
        query: String,
        options: SearchOptions,
        with_private: bool,
    ) -> BoxFuture<'_, protocol::Result<Vec<Hit>>> {
        let own = &self.turn.origin.delegate;
        let delegate = DelegatedCaller { sees_private: own.sees_private && with_private, ..own.clone() };
        Box::pin(async move { self.agent.search(&query, &options, Some(&delegate)).await })
    }

    /// The own conversation of an errand or a pass is one that nobody watches.
    fn notify(&self, text: String) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            let Self { agent, turn, .. } = self.turn.origin.root.as_ref().unwrap_or(self);
            let conversation =
                if turn.pass().is_some() { agent.open("").await } else { Ok(turn.conversation.clone()) };
            let Ok(conversation) = conversation else { return };
            agent
                .add_to(&conversation, vec![Kind::Notice { text: text.clone() }], &self.turn.window().brief())
                .await;
            // Nobody follows a pass.
            if turn.pass().is_some() {
                let title = agent.profile().name;
                let link = Link { agent: agent.id.clone(), conversation };
                let _ = agent
                    .world
                    .services
                    .notices
                    .tell(Notification { id: new_id("notice"), title, text, link })
                    .await;
            }
        })
    }

    fn window(&self) -> Provenance {
        self.turn.window()
    }

    fn server(&self) -> String {
        self.turn.server()
    }

    fn may_send_private(&self) -> BoxFuture<'_, bool> {
        Box::pin(self.turn.may_send_private(&self.agent.world.services.gate))
    }

    fn previous_turn(&self) -> BoxFuture<'_, Option<String>> {
        Box::pin(async move {
            let log = self.turn.log.lock().await;
            let entries = log.tail.iter().flat_map(|tail| &tail.entries);
            let mut messages = entries.filter(|entry| matches!(entry.kind, Kind::User { .. }));
            messages.rfind(|entry| entry.turn != self.turn.id).map(|entry| entry.turn.clone())
        })
    }
}

impl RunningTurn {
    /// An errand has the workspace and the limits of the turn behind it, and stops when that does.
    async fn begin(
        &self,
        agent: Arc<Agent>,
        delegate: DelegatedCaller,
        task: Kind,
    ) -> Result<RunningTurn, String> {
        let own = &self.turn.origin;
        let limits = agent.world.settings().config.subagent.clone();
        if own.depth >= limits.max_depth {
            return Err(format!(
                "Work can be handed on only {} deep. Do this one yourself.",
                limits.max_depth
            ));
        }
        if own.subtasks.fetch_add(1, Ordering::Relaxed) >= limits.max_count {
            return Err(format!(
                "One turn can hand on only {} tasks. Do this one yourself.",
                limits.max_count
            ));
        }
        let origin = TurnOrigin {
            delegate: DelegatedCaller { provenance: self.turn.window(), ..delegate },
            path_policy: Arc::new(own.path_policy.for_agent(&agent.id)),
            depth: own.depth + 1,
            root: Some(own.root.clone().unwrap_or_else(|| self.clone())),
            ..own.clone()
        };
        let now = prompt::now(&agent, &origin.path_policy);
        let conversation = Conversations::subtask_id(&origin.root.as_ref().unwrap_or(self).turn.conversation);
        let turn = agent
            .begin_subtask(conversation, origin, vec![now, task])
            .await
            .map_err(|error| error.to_string())?;
        Ok(RunningTurn { agent, turn, run: self.run })
    }

    async fn see_through(&self, subtask: RunningTurn) -> Report {
        let limit = self.agent.world.settings().config.subagent.timeout.0;
        let mut running = (self.run)(subtask.agent.clone(), subtask.turn.clone());
        let (outcome, detail) = tokio::select! {
            end = &mut running => end,
            ran_out = tokio::time::timeout(limit, self.turn.stop.cancelled()) => {
                subtask.turn.stop.cancel();
                running.await;
                (TurnOutcome::Stopped, if ran_out.is_err() { format!("It was ended at its time limit of {limit:?}.") } else { String::new() })
            }
        };
        let log = subtask.turn.log.lock().await;
        let mut entries = log.tail.iter().flat_map(|tail| &tail.entries).rev();
        let said =
            entries
                .find_map(|entry| {
                    if let Kind::Assistant { text, .. } = &entry.kind { Some(text.as_str()) } else { None }
                })
                .unwrap_or_default();
        let report = |text: &str| Content::new(text, subtask.turn.window());
        match outcome {
            TurnOutcome::Completed => Ok(report(said)),
            _ => Err(report(format!("It did not finish. {detail}\n{said}").trim_end())),
        }
    }
}

/// The service's own words.
#[expect(clippy::needless_pass_by_value, reason = "it is given to `map_err`")]
fn plain(text: impl ToString) -> Content {
    Content::new(text.to_string(), Provenance::default())
}
