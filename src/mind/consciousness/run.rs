//! One run of one pass: gathers its input, runs its turn and records the result.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::archivist::SavedSynthesis;
use super::heartbeat::QueuedHeartbeat;
use super::outcome::HeartbeatRun;
use super::{AgentState, Consciousness, archivist, review, transcript};
use crate::base::nervous::{self, Event};
use crate::base::protocol::{Error, Pass, Result, TurnOutcome, wire_name};
use crate::base::sync::Locked;
use crate::base::text;
use crate::mind::agent::{Agent, FinishedTurn, PassInput, RunSummary};
use crate::store::inbox;

pub struct Run<'a> {
    consciousness: &'a Consciousness,
    agent: &'a Arc<Agent>,
    pass: Pass,
    name: String,
    stop: CancellationToken,
    /// The turns to mark as read once the run has ended.
    read: Vec<FinishedTurn>,
    heartbeat: Option<(String, QueuedHeartbeat)>,
    /// What the run did other than through tools, for the audit log.
    audit_note: Option<String>,
}

impl<'a> Run<'a> {
    pub async fn execute(consciousness: &'a Consciousness, agent: &'a Arc<Agent>, pass: Pass) {
        let guard = agent.work_guards.acquire().await;
        let name = if pass == Pass::Subconscious {
            review::subconscious_name(&agent.memory).await
        } else {
            wire_name(pass)
        };
        let mut run = Self {
            consciousness,
            agent,
            pass,
            name,
            stop: guard.stop.clone(),
            read: Vec::new(),
            heartbeat: None,
            audit_note: None,
        };
        run.announce(None);
        let summary = run.within_limits().await;
        run.conclude(&summary).await;
        run.announce(Some(summary.outcome));
    }

    fn announce(&self, outcome: Option<TurnOutcome>) {
        *self.consciousness.running.locked() = outcome.is_none().then(|| (self.agent.id.clone(), self.pass));
        self.consciousness.base.event_bus.publish(&Event::Pass {
            agent: self.agent.id.clone(),
            pass: self.pass,
            outcome,
        });
    }

    /// Runs the pass, and stops it as soon as a turn starts or its time limit is reached.
    async fn within_limits(&mut self) -> RunSummary {
        let consciousness = self.consciousness;
        let stop = self.stop.clone();
        let mut events = self.consciousness.base.event_bus.listen();
        let limit = consciousness.base.settings().config.consciousness.timeout.0;
        let turn_started = async {
            while !consciousness.is_turn_running() {
                nervous::next(&mut events, |event| matches!(event, Event::Agent { .. })).await;
            }
        };
        let mut work = std::pin::pin!(self.work());
        let (result, timed_out) = tokio::select! {
            result = &mut work => (result, false),
            waited = tokio::time::timeout(limit, turn_started) => {
                stop.cancel();
                (work.await, waited.is_err())
            }
        };
        let mut summary = result.unwrap_or_else(|error| RunSummary::failed(error.to_string()));
        if timed_out && summary.outcome == TurnOutcome::Stopped {
            summary.outcome = TurnOutcome::Failed;
            summary.detail = format!(
                "it was ended at its time limit of {}",
                text::format_duration(limit.as_secs().cast_signed())
            );
        }
        summary
    }

    async fn work(&mut self) -> Result<RunSummary> {
        let agent = self.agent;
        let pass = self.pass;
        let unread: Vec<_> = agent.backlog.read(|backlog| backlog.unread_by(pass).cloned().collect()).await;
        // Check for input first, so that the local model is not started for nothing.
        if pass == Pass::Archivist
            && agent.memory.with(|store| archivist::gather(store, usize::MAX)).await?.is_none()
        {
            self.read = unread;
            return Ok(RunSummary::empty(TurnOutcome::Completed));
        }
        if pass == Pass::Heartbeat {
            let next = self.consciousness.next_heartbeat(agent).await;
            let (name, _) =
                self.heartbeat.insert(next.ok_or_else(|| Error::NotFound("it was cancelled".into()))?);
            self.name = format!("heartbeat {name}");
        }
        let Some(room) = self.stop.run_until_cancelled(agent.room_for(pass)).await else {
            return Ok(RunSummary::empty(TurnOutcome::Stopped));
        };
        let room = room.map_err(|error| Error::Failed(error.to_string()))?;
        let input = match pass {
            Pass::Archivist => return self.archive(unread, room).await,
            Pass::Heartbeat => self.heartbeat_input(room).await?,
            Pass::Subconscious | Pass::Reflection => self.review_input(&unread, room).await?,
        };
        match input {
            Some(input) => agent.run_pass(input, &self.stop).await,
            None => Ok(RunSummary::empty(TurnOutcome::Completed)),
        }
    }

    /// Builds the next heartbeat's input. Returns `None` if it had already posted its thought when the
    /// service stopped.
    async fn heartbeat_input(&self, room: usize) -> Result<Option<PassInput>> {
        let agent = self.agent;
        let now = self.consciousness.base.clock.now();
        let Some((name, heartbeat)) = &self.heartbeat else { return Ok(None) };
        let thoughts = agent.memory.with(|store| inbox::all(store)).await?;
        if thoughts.iter().any(|it| it.source == self.name && heartbeat.is_due_run(it.time, now.timestamp()))
        {
            return Ok(None);
        }
        let facts =
            if heartbeat.is_brief { Some(self.consciousness.gather_brief(agent).await?) } else { None };
        heartbeat.input(name, agent, facts, room, &now).await.map(Some)
    }

    /// Builds the input from the unread turns. Returns `None` if they contain nothing that a pass may read.
    async fn review_input(&mut self, unread: &[FinishedTurn], room: usize) -> Result<Option<PassInput>> {
        let agent = self.agent;
        let now = self.consciousness.base.clock.now();
        let mut batch = transcript::batch(&agent.records, self.pass, unread, room, &now).await?;
        self.read = std::mem::take(&mut batch.turns);
        if batch.text.is_empty() {
            return Ok(None);
        }
        if self.pass == Pass::Reflection {
            return Ok(Some(review::reflection(agent, &self.name, batch)));
        }
        review::subconscious(agent, &self.name, batch, &self.consciousness.schedules, room, now)
            .await
            .map(Some)
    }

    /// Runs the archivist. The pass stays due while more input is waiting than one run can take.
    async fn archive(&mut self, unread: Vec<FinishedTurn>, room: usize) -> Result<RunSummary> {
        let agent = self.agent;
        let today = self.consciousness.base.clock.now().date();
        self.read = unread;
        let sources =
            agent.memory.with(move |store| archivist::gather(store, room)).await?.unwrap_or_default();
        let summary = agent.run_pass(sources.input(&agent.profile().name, &self.name), &self.stop).await?;
        if summary.outcome != TurnOutcome::Completed {
            return Ok(summary);
        }
        let author = sources.author(&self.name);
        let synthesis = summary.last_reply.clone().unwrap_or_default();
        match agent.memory.with(move |store| sources.file(store, &synthesis, today, &author)).await {
            Ok(SavedSynthesis { path, is_valid, has_more }) => {
                self.audit_note = Some(format!(
                    "wrote {path}{}",
                    if is_valid { "" } else { ", which has little to do with its sources" }
                ));
                if has_more {
                    self.read.clear();
                }
            }
            Err(error) => {
                return Ok(RunSummary { outcome: TurnOutcome::Failed, detail: error.to_string(), ..summary });
            }
        }
        Ok(summary)
    }

    async fn conclude(&self, summary: &RunSummary) {
        let record =
            |state: &mut AgentState| (self.record_outcome(state, summary), state.passes[&self.pass].failures);
        let (is_finished, failures) = self.consciousness.change(self.agent, record).await;
        if is_finished {
            self.agent.backlog.change(|backlog| backlog.mark_read(self.pass, &self.read)).await;
        }
        if let Some((_, heartbeat)) = &self.heartbeat {
            let run = HeartbeatRun {
                agent: self.agent,
                source: &self.name,
                heartbeat,
                summary,
                is_finished,
                failures,
            };
            self.consciousness.tell_outcome(&run).await;
            if is_finished {
                heartbeat.remove_if_over().await;
            }
        }
        // An unreachable model is not logged here, since a day of retries would fill the audit log. `status`
        // reports it instead.
        if summary.was_answered || (is_finished && summary.outcome == TurnOutcome::Failed) {
            let name = self.name.clone();
            let line = self.audit_line(summary, is_finished);
            if let Err(error) = self.agent.memory.with(move |store| inbox::audit(store, &name, &line)).await {
                tracing::warn!("the audit cannot be written: {error}");
            }
        }
    }

    /// Records the run's outcome, and returns whether its input is finished with and needs no retry.
    fn record_outcome(&self, state: &mut AgentState, summary: &RunSummary) -> bool {
        let now = self.consciousness.base.clock.now().timestamp();
        let history = state.passes.entry(self.pass).or_default();
        let is_finished = match summary.outcome {
            TurnOutcome::Stopped | TurnOutcome::Failed if self.has_acted(summary) => true,
            TurnOutcome::Stopped => false,
            // The user waits for these, so they are not tried again.
            TurnOutcome::Failed
                if self
                    .heartbeat
                    .as_ref()
                    .is_some_and(|(_, it)| it.is_brief || (it.is_trial && !it.was_due)) =>
            {
                true
            }
            TurnOutcome::Failed => history.fail(summary, now),
            _ => {
                history.reset(Some(now));
                true
            }
        };
        if let Some((name, run)) = &self.heartbeat
            && let Some(heartbeat) = state.beats.get_mut(name)
        {
            heartbeat.mark_tried(run.due, now, is_finished);
        }
        is_finished
    }

    /// Whether this run is a heartbeat that has acted, and so must not be repeated. Memory notes do not
    /// count, since a duplicate note is refused.
    fn has_acted(&self, summary: &RunSummary) -> bool {
        self.pass == Pass::Heartbeat && summary.effective_calls.iter().any(|call| call.name != "memory")
    }

    fn audit_line(&self, summary: &RunSummary, is_finished: bool) -> String {
        let calls = summary.effective_calls.iter().map(|call| {
            format!("\n{} {}", call.name, text::headline(&call.arguments.replace('\n', " "), 300))
        });
        let end = match summary.outcome {
            TurnOutcome::Stopped => "was stopped".into(),
            TurnOutcome::Failed => format!(
                "{}: {}",
                if is_finished { "gave up" } else { "failed" },
                text::headline(&summary.detail, 200)
            ),
            _ if let Some(audit_note) = &self.audit_note => audit_note.clone(),
            _ if summary.effective_calls.is_empty() => "changed nothing".into(),
            _ => "did this:".into(),
        };
        let count: usize = self.read.iter().map(|turn| turn.messages).sum();
        let prefix = if count > 0 && self.pass != Pass::Archivist {
            format!("read {count} messages, and ")
        } else {
            String::new()
        };
        let time = self.consciousness.base.clock.now().strftime("%Y-%m-%d %H:%M").to_string();
        format!("[{time}] {} {prefix}{end}{}", self.name, calls.collect::<String>())
    }
}
