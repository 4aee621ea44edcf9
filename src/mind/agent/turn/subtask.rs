//! The `TurnHandle` that tools use, and subtasks: work delegated to a subagent or to another agent. A subtask
//! runs the same turn loop in a conversation of its own.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use super::origin::Ancestry;
use super::{Turn, TurnKind, TurnOrigin, compact, jobs};
use crate::action::notices::{Link, Notification};
use crate::base::protocol::{
    self, AgentSettings, Content, DelegatedCaller, Found, JobKind, Kind, Provenance, TurnId, TurnOutcome,
    new_id,
};
use crate::mind::agent::{Agent, naming};
use crate::mind::sensorium::{Job, JobWork, Lookup, Output, Report, Strategy, TurnHandle};

const STOPPING: &str = "The service is stopping.";

const FOR_SUBAGENT: &str = "You are working alone, on a task that you handed yourself from another conversation. \
    Nobody can answer questions. End with a report that stands by itself. The task:";

#[derive(Clone)]
pub struct RunningTurn {
    pub agent: Arc<Agent>,
    pub turn: Arc<Turn>,
    pub run: RunTurn,
}

/// The function that runs the turn loop, for subtasks too.
pub type RunTurn = fn(Arc<Agent>, Arc<Turn>) -> BoxFuture<'static, (TurnOutcome, String)>;

impl TurnHandle for RunningTurn {
    fn delegate(&self, task: String, in_background: bool) -> BoxFuture<'_, Report> {
        Box::pin(async move {
            let parent = &self.turn.origin.delegate;
            let delegate = DelegatedCaller {
                title: format!("a subagent of {}", parent.title),
                sees_private: parent.sees_private && !in_background,
                ..parent.clone()
            };
            let task_entry = Kind::context("task", format!("{FOR_SUBAGENT}\n{task}"));
            let subtask = self
                .begin(TurnKind::Subagent, self.agent.clone(), delegate, task_entry)
                .await
                .map_err(plain)?;
            let this = self.clone();
            if !in_background {
                let running = self
                    .agent
                    .turns
                    .tasks
                    .spawn(async move { this.run_to_end(subtask, &this.turn.stop).await });
                return running.await.map_err(plain)?;
            }
            let unstarted = subtask.clone();
            let work = |job: Arc<Job>| {
                async move {
                    let subagent = subtask.turn.clone();
                    tokio::join!(jobs::show_progress(&subagent, &job), this.run_to_end(subtask, &job.stop)).1
                }
                .boxed()
            };
            let started = self.start_job(JobKind::Subagent, &task, Box::new(work));
            if started.is_err() {
                // Its turn has begun, and must record its end.
                unstarted.turn.stop.cancel();
                (self.run)(unstarted.agent, unstarted.turn).await;
            }
            started.map(plain).map_err(plain)
        })
    }

    fn start_job(&self, kind: JobKind, title: &str, work: JobWork) -> Output {
        jobs::start(&self.turn, self.root(), kind, title, work)
    }

    fn spawn(&self, work: BoxFuture<'static, ()>) {
        self.agent.turns.tasks.spawn(work);
    }

    fn stop_token(&self) -> CancellationToken {
        self.turn.stop.clone()
    }

    fn other_agents(&self) -> Vec<String> {
        let all = self.agent.services.agents().map(|registry| registry.all()).unwrap_or_default();
        all.iter().filter(|other| other.id != self.agent.id).map(|other| other.profile().name).collect()
    }

    fn are_heartbeats_off(&self) -> bool {
        !self.agent.profile().allows(protocol::Pass::Heartbeat)
    }

    fn check_name(&self, name: &str) -> Output {
        let registry = self.agent.services.agents().ok_or(STOPPING)?;
        let settings = AgentSettings { name: Some(name.to_owned()), ..AgentSettings::default() };
        registry.profile_with(&self.agent, settings).map(|it| it.name).map_err(|error| error.to_string())
    }

    fn rename(&self, name: String) -> BoxFuture<'_, std::result::Result<(), String>> {
        Box::pin(async move {
            let registry = self.agent.services.agents().ok_or(STOPPING)?;
            let settings = AgentSettings { name: Some(name), ..AgentSettings::default() };
            registry.configure(&self.agent, settings).await.map_err(|error| error.to_string())
        })
    }

    fn other_name_in(&self, path: &str, text: &str) -> Option<String> {
        let text = naming::OWN_FILES.contains(&path).then_some(text)?;
        naming::unknown_name(text, &self.agent.profile()).map(str::to_owned)
    }

    fn devices(&self) -> BoxFuture<'_, Vec<String>> {
        Box::pin(self.agent.describe_devices())
    }

    fn consult(&self, agent: String, question: String) -> BoxFuture<'_, Report> {
        Box::pin(async move {
            let registry = self.agent.services.agents().ok_or_else(|| plain(STOPPING))?;
            let other = registry.find(&agent).map_err(plain)?;
            if other.id == self.agent.id {
                return Err(plain("That is me."));
            }
            let parent = &self.turn.origin.delegate;
            let title = format!("{}, consulted by {}", other.profile().name, parent.title);
            let delegate =
                DelegatedCaller { id: other.id.to_string(), title, sees_private: false, ..parent.clone() };
            let request = format!(
                "{}, another agent of the same person, asks you:\n{question}",
                self.agent.profile().name
            );
            let subtask = self
                .begin(
                    TurnKind::Consultation,
                    other.clone(),
                    delegate,
                    Kind::context("consultation", request),
                )
                .await
                .map_err(plain)?;
            let this = self.clone();
            other
                .turns
                .tasks
                .spawn(async move { this.run_to_end(subtask, &this.turn.stop).await })
                .await
                .map_err(plain)?
        })
    }

    fn compact(&self, strategy: Strategy) -> BoxFuture<'_, Output> {
        Box::pin(compact::compact(&self.agent, &self.turn, strategy))
    }

    fn pressure(&self) -> String {
        self.turn.pressure().to_string()
    }

    fn search(&self, lookup: Lookup, with_private: bool) -> BoxFuture<'_, protocol::Result<Found>> {
        let caller = &self.turn.origin.delegate;
        let sees_private = caller.sees_private && with_private;
        // A model that may read private memory may have been told something private, and be searching for that.
        let is_trusted = self.turn.is_trusted(&self.agent.services.gate);
        let provenance = if is_trusted { Provenance::private() } else { self.window() };
        let delegate = DelegatedCaller { sees_private, provenance, ..caller.clone() };
        Box::pin(async move {
            match lookup {
                Lookup::Query(query, options) => self.agent.search(&query, &options, Some(&delegate)).await,
                Lookup::Around(ids) => {
                    Ok(Found { hits: self.agent.messages_around(ids, &delegate).await?, caveat: None })
                }
            }
        })
    }

    /// Nobody watches the conversation of a subtask or a pass, so the notice goes to the root turn's
    /// conversation or, for a pass, to the current one.
    fn notify(&self, text: String) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            let (agent, turn) = self.root();
            let conversation =
                if turn.pass().is_some() { agent.open("").await } else { Ok(turn.conversation.clone()) };
            let Ok(conversation) = conversation else { return };
            agent
                .add_to(
                    &conversation,
                    vec![Kind::Notice { text: text.clone() }],
                    &self.turn.window_provenance().brief(),
                )
                .await;
            // No client follows a pass, so send a notification too.
            if turn.pass().is_some() {
                let title = agent.profile().name;
                let link = Link { agent: agent.id.clone(), conversation };
                let notification = Notification { id: new_id("notice"), title, text, link };
                let _ = agent.services.notices.send(notification).await;
            }
        })
    }

    fn window(&self) -> Provenance {
        self.turn.window_provenance()
    }

    fn server(&self) -> String {
        self.turn.server()
    }

    fn may_send_private(&self) -> BoxFuture<'_, bool> {
        let services = &self.agent.services;
        Box::pin(self.turn.may_send_private(&services.gate, &services.tools.dispatcher))
    }

    fn previous_turn(&self) -> BoxFuture<'_, Option<TurnId>> {
        Box::pin(async move {
            let log = self.turn.log.lock().await;
            let entries = log.tail.iter().flat_map(|tail| &tail.entries);
            let mut messages = entries.filter(|entry| matches!(entry.kind, Kind::User { .. }));
            messages.rfind(|entry| entry.turn != self.turn.id).map(|entry| entry.turn.clone())
        })
    }
}

impl RunningTurn {
    /// Returns the turn that began the chain of subtasks, which may be this one.
    fn root(&self) -> (Arc<Agent>, Arc<Turn>) {
        let this_turn = || (self.agent.clone(), self.turn.clone());
        self.turn.origin.kind.ancestry().map_or_else(this_turn, |ancestry| ancestry.root.clone())
    }

    /// Begins a subtask. It inherits this turn's workspace and limits, and stops when this turn is stopped.
    async fn begin(
        &self,
        kind: fn(Ancestry) -> TurnKind,
        agent: Arc<Agent>,
        delegate: DelegatedCaller,
        task: Kind,
    ) -> Result<RunningTurn, String> {
        let parent = &self.turn.origin;
        let limits = agent.base.settings().config.subagent.clone();
        let depth = parent.kind.ancestry().map_or(1, |ancestry| ancestry.depth + 1);
        if depth > limits.max_depth {
            return Err(format!(
                "Work can be handed on only {} deep. Do this one yourself.",
                limits.max_depth
            ));
        }
        if parent.subtasks.fetch_add(1, Ordering::Relaxed) >= limits.max_count {
            return Err(format!(
                "One turn can hand on only {} tasks. Do this one yourself.",
                limits.max_count
            ));
        }
        let root = self.root();
        let conversation = root.1.conversation.generate_subtask();
        let origin = TurnOrigin {
            kind: kind(Ancestry { root, depth }),
            delegate: DelegatedCaller {
                provenance: self.turn.window_provenance(),
                is_subtask: true,
                ..delegate
            },
            path_policy: Arc::new(parent.path_policy.for_agent(&agent.id)),
            variables: parent.variables.clone(),
            only_compacts: false,
            max_rounds: parent.max_rounds,
            model: parent.model.clone().filter(|_| agent.id == self.agent.id),
            app_tools: Vec::new(),
            subtasks: parent.subtasks.clone(),
        };
        let now = agent.opening_context(&origin.path_policy, &origin.delegate.role).await;
        let turn = agent
            .begin_subtask(conversation, origin, vec![now, task])
            .await
            .map_err(|error| error.to_string())?;
        Ok(RunningTurn { agent, turn, run: self.run })
    }

    async fn run_to_end(&self, subtask: RunningTurn, stop: &CancellationToken) -> Report {
        let limit = self.agent.base.settings().config.subagent.timeout.0;
        let mut running = (self.run)(subtask.agent.clone(), subtask.turn.clone());
        let (outcome, detail) = tokio::select! {
            end = &mut running => end,
            waited = tokio::time::timeout(limit, stop.cancelled()) => {
                subtask.turn.stop.cancel();
                running.await;
                let detail = if waited.is_err() {
                    format!("It was ended at its time limit of {limit:?}.")
                } else {
                    String::new()
                };
                (TurnOutcome::Stopped, detail)
            }
        };
        let log = subtask.turn.log.lock().await;
        let mut entries = log.tail.iter().flat_map(|tail| &tail.entries).rev();
        let last_reply = entries.find_map(|entry| match &entry.kind {
            Kind::Assistant { text, .. } => Some(text.as_str()),
            _ => None,
        });
        let last_reply = last_reply.unwrap_or_default();
        let report = |text: &str| Content::new(text, subtask.turn.window_provenance());
        match outcome {
            TurnOutcome::Completed => Ok(report(format!("{last_reply}\n{detail}").trim_end())),
            _ => Err(report(format!("It did not finish. {detail}\n{last_reply}").trim_end())),
        }
    }
}

/// Wraps text from the service itself, which is neither private nor untrusted.
#[expect(clippy::needless_pass_by_value, reason = "it is given to `map_err`")]
fn plain(text: impl ToString) -> Content {
    Content::new(text.to_string(), Provenance::default())
}
