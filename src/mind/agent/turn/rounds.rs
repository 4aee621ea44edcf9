//! The turn loop: asks the model, runs its tool calls, and repeats until the model replies without any.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::repeats::Repeats;
use super::step::{Answer, EarlyEnd, Steps};
use super::{Turn, after, claims, compact, prepare, reflex, small_talk};
use crate::action::authority::Gate;
use crate::base::nervous::TurnEvent;
use crate::base::protocol::{Call, CallResult, Kind, Provenance, TurnOutcome, Urgency};
use crate::base::sync::Locked;
use crate::bifrost::Ending;
use crate::mind::agent::Agent;
use crate::mind::agent::prompt_cache::MemorySnapshot;
use crate::mind::sensorium;
use crate::store::inbox;

/// After a stop, a running tool gets this long to return its result.
const STOP_GRACE: Duration = Duration::from_millis(500);
const MAX_THOUGHTS: usize = 3;
const LAST_ROUND: &str =
    "The tool rounds of this turn are used up. Answer in words: say what is done and what is not.";
const CONTINUE_REPLY: &str =
    "The window filled and cut your reply off. There is room again: go on from where it ends.";
const TRUNCATED: &str = "Not run: the reply was truncated by the output limit, so this call may be incomplete. \
    Send it again, in smaller parts if it is long.";
const WRITTEN: &str = "Not run: this call was written as text, so it may be a quotation of outside text. \
    If it is your own, make it as a real tool call.";
const NOW_PRIVATE: &str = "This conversation now holds private memory, so background work no longer reads it. It will read a new conversation.";
const REPEATED: &str = "Not run. You repeated this call before, and its result was the same.";

/// How a turn ended, and a sentence about that for the user, which may be empty.
type End = (TurnOutcome, String);

/// Runs a turn to its end, which is always recorded and announced.
pub fn run(agent: Arc<Agent>, turn: Arc<Turn>) -> BoxFuture<'static, End> {
    Box::pin(run_to_end(agent, turn))
}

async fn run_to_end(agent: Arc<Agent>, turn: Arc<Turn>) -> End {
    loop {
        let messages_before = turn.log.lock().await.messages;
        let (outcome, detail) = match AssertUnwindSafe(respond(&agent, &turn).boxed()).catch_unwind().await {
            Ok(Ok(end)) => end,
            Ok(Err(EarlyEnd::Stopped)) => (TurnOutcome::Stopped, String::new()),
            Ok(Err(EarlyEnd::Answered)) => (TurnOutcome::Completed, String::new()),
            Ok(Err(EarlyEnd::Failed(why))) => (TurnOutcome::Failed, why),
            Err(_) => {
                (TurnOutcome::Failed, "A bug in Souveraine ended this turn; the log says where.".into())
            }
        };
        let lock = agent.turns.lock.lock().await;
        let log = turn.log.lock().await;
        // A message that arrived during the last reply still needs an answer, with a fresh limit on rounds.
        let has_new_input = match outcome {
            TurnOutcome::Stopped => false,
            TurnOutcome::Failed => {
                log.messages > messages_before
                    && log.unread.iter().any(|kind| matches!(kind, Kind::User { .. }))
            }
            _ => log.needs_answer(),
        };
        drop(log);
        if !has_new_input {
            let (outcome, detail) = finish(&agent, &turn, outcome, detail).await;
            drop(lock);
            if !turn.is_incognito() {
                tracing::info!("{} of {} ended as {outcome:?}", turn.id, agent.id);
                after::run(&agent, &turn, outcome, detail.clone()).await;
            }
            return (outcome, detail);
        }
        if !detail.is_empty() {
            let _ = turn.append(vec![Kind::Notice { text: detail }]).await;
        }
    }
}

async fn finish(agent: &Agent, turn: &Turn, mut outcome: TurnOutcome, mut detail: String) -> End {
    if let Err(error) = turn.append(vec![Kind::Finished { outcome, detail: detail.clone() }]).await {
        outcome = TurnOutcome::Failed;
        detail = format!("The record cannot be written: {error}");
    }
    *turn.permit.locked() = None;
    agent.records.conversations.mark_changed(&turn.conversation);
    if agent.turns.remove(turn) {
        agent.announce();
    }
    turn.emit(TurnEvent::Finished { outcome, detail: detail.clone() });
    (outcome, detail)
}

async fn respond(agent: &Arc<Agent>, turn: &Arc<Turn>) -> Result<End, EarlyEnd> {
    if turn.origin.only_compacts && !turn.log.lock().await.needs_answer() {
        let compacted = turn.stop.run_until_cancelled(compact::on_request(agent, turn)).await;
        return Ok((TurnOutcome::Completed, compacted.ok_or(EarlyEnd::Stopped)?.map_err(EarlyEnd::Failed)?));
    }
    if reflex::accept_offer(agent, turn).await? {
        return Err(EarlyEnd::Answered);
    }
    if turn.is_in_conversation() && turn.origin.delegate.sees_private {
        surface_pending(agent, turn).await;
    }
    let (prompt_inputs, context) = prepare::prepare(agent, turn, run).await?;
    let mut settings = agent.settings_for(turn.pass());
    settings.switch_to(turn.origin.model.as_deref());
    let listing = prompt_inputs.listing.clone();
    let read_set = context.read_set.clone();
    let limit = settings.max_tool_rounds.min(turn.origin.max_rounds.unwrap_or(u32::MAX));
    let steps = Steps::new(agent, turn, settings, prompt_inputs);
    let rounds = Rounds { turn, steps, context, gate: &agent.services.gate, repeats: Repeats::default() };
    let end = Box::pin(rounds.run(limit)).await;
    if let Ok((TurnOutcome::Completed, _)) = end {
        Box::pin(reflex::learn(agent, turn)).await?;
    }

    // The snapshot only saves time in the next turn, so failing to take it must not fail this one.
    if turn.is_in_conversation()
        && let Ok(revisions) = agent.memory.with(|store| store.revisions()).await
    {
        let conversation = turn.conversation.clone();
        agent.prompt_cache.save_snapshot(MemorySnapshot { conversation, revisions, listing, read_set });
    }
    end
}

/// Surfaces up to `MAX_THOUGHTS` waiting thoughts, and leaves the rest for later turns. A broken inbox must
/// not stop this turn.
async fn surface_pending(agent: &Agent, turn: &Turn) {
    let surface = async {
        let pending = agent.memory.with(|store| inbox::waiting(store, Urgency::Low)).await?;
        for thought in pending.into_iter().take(MAX_THOUGHTS) {
            agent.surface(&turn.conversation, thought).await?;
        }
        crate::base::protocol::Result::Ok(())
    };
    if let Err(error) = surface.await {
        tracing::warn!("a waiting thought cannot be surfaced: {error}");
    }
}

struct Rounds<'a> {
    turn: &'a Turn,
    steps: Steps<'a>,
    context: sensorium::Context,
    gate: &'a Gate,
    repeats: Repeats,
}

impl Rounds<'_> {
    async fn run(mut self, limit: u32) -> Result<End, EarlyEnd> {
        for _ in 0..limit {
            let looked_up_tools = self.context.looked_up_tools.locked().clone();
            self.steps.composer.prompt_inputs.tool_set.has_jobs = self.context.tool_set().has_jobs;
            let answer = self.steps.take(Some(looked_up_tools)).await?;
            self.context.room = self.steps.result_room();
            if answer.calls.is_empty() {
                return self.conclude(answer).await;
            }
            let is_looping = answer.calls.iter().all(|call| self.repeats.refuses(call));
            if self.run_calls(&answer).await? {
                return Ok((TurnOutcome::Completed, String::new()));
            }
            if is_looping {
                return self
                    .end_rounds("The agent kept repeating one call, so its tool rounds were ended.".into())
                    .await;
            }
        }
        if limit == 0 {
            let answer = self.step_without_tools().await?;
            return self.conclude(answer).await;
        }
        let offer = if self.turn.is_in_conversation() { " Say \"go on\" to let it continue." } else { "" };
        self.end_rounds(format!("The agent used all {limit} of its tool rounds.{offer}")).await
    }

    /// Runs a reply's calls, and returns whether any is left for the app to run.
    async fn run_calls(&mut self, answer: &Answer) -> Result<bool, EarlyEnd> {
        let may_be_quoted = answer.has_written_call && self.turn.window_provenance().is_outside();
        let mut waits_for_app = false;
        for call in &answer.calls {
            let (result, provenance) = if answer.ending == Ending::Truncated {
                error_result(call, TRUNCATED)
            } else if may_be_quoted {
                error_result(call, WRITTEN)
            } else if self.turn.origin.app_tools.iter().any(|tool| tool.name == call.name) {
                waits_for_app = true;
                continue;
            } else {
                self.call(call).await
            };
            self.record_result(result, &provenance).await?;
        }
        Ok(waits_for_app)
    }

    /// Returns the detail of the turn's end: `why`, and whatever else the user must know about its reply.
    async fn detail(&self, why: &str) -> String {
        // An app shows no notices, so it hears of a fallback only here.
        let fallback =
            self.steps.fallback_note.as_deref().filter(|_| !self.turn.followers.locked().is_empty());
        let parts = [Some(why).filter(|why| !why.is_empty()), self.correction().await, fallback];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    /// Returns a correction if the last reply claims an effect that the turn did not have.
    async fn correction(&self) -> Option<&'static str> {
        if self.turn.pass().is_some() {
            return None;
        }
        let log = self.turn.log.lock().await;
        let (earlier, own) = log.split_at(&self.turn.id);
        // The reply to "thanks" may well repeat what the turn before it did.
        let previous =
            if small_talk::has_only_courtesies(earlier, own) { super::last_turn(earlier) } else { &[] };
        claims::correction(own, previous)
    }

    /// Records a call's result, with a notice if it is the first private one in the conversation.
    async fn record_result(&self, result: CallResult, provenance: &Provenance) -> Result<(), EarlyEnd> {
        let is_first_private = result.private
            && self.turn.is_in_conversation()
            && !self.turn.log.lock().await.record.is_private();
        let mut entries = vec![Kind::ToolResult(result)];
        if is_first_private {
            entries.push(Kind::Notice { text: NOW_PRIVATE.into() });
        }
        Ok(self.turn.append_from(provenance, entries).await?)
    }

    /// Ends the tool rounds, and asks the model for a closing reply.
    async fn end_rounds(&mut self, why: String) -> Result<End, EarlyEnd> {
        // A pass gets no closing reply, since nobody would read it.
        if self.turn.pass().is_none() {
            self.turn.append(vec![Kind::context("rounds", LAST_ROUND)]).await?;
            self.step_without_tools().await?;
        }
        Ok((TurnOutcome::RoundLimit, self.detail(&why).await))
    }

    /// Takes a step without tools. If the model makes a call anyway, it gets an error result and is not run.
    async fn step_without_tools(&mut self) -> Result<Answer, EarlyEnd> {
        let answer = self.steps.take(None).await?;
        for call in &answer.calls {
            self.turn
                .append(vec![Kind::ToolResult(call.answer(Err("Not run: tools are off.".into())))])
                .await?;
        }
        Ok(answer)
    }

    async fn conclude(&mut self, mut answer: Answer) -> Result<End, EarlyEnd> {
        let outcome = if answer.read_raised_hand { TurnOutcome::RaisedHand } else { TurnOutcome::Completed };
        if answer.filled_window && self.turn.pass().is_none() {
            self.turn.append(vec![Kind::context("window", CONTINUE_REPLY)]).await?;
            answer = self.step_without_tools().await?;
        }
        Ok(match answer.ending {
            Ending::Complete if answer.has_text || self.turn.pass().is_some() => {
                (outcome, self.detail("").await)
            }
            Ending::Complete if self.turn.origin.max_rounds == Some(0) => (
                TurnOutcome::RoundLimit,
                "The model only called tools, but this turn allows no tool rounds.".into(),
            ),
            Ending::Complete => (TurnOutcome::Failed, "The model only called tools, which are off.".into()),
            Ending::Truncated if answer.has_text => {
                (outcome, self.detail("The reply reached the model's output limit.").await)
            }
            Ending::Truncated => {
                (TurnOutcome::Failed, "The model reached its output limit before it said anything.".into())
            }
        })
    }

    async fn call(&mut self, call: &Call) -> (CallResult, Provenance) {
        if self.turn.stop.is_cancelled() {
            return error_result(call, "Not run: the turn was stopped.");
        }
        if self.repeats.refuses(call) {
            return error_result(call, REPEATED);
        }
        let grace_expired = async {
            self.turn.stop.cancelled().await;
            // A call that was waiting for consent gets longer, since it only has to record its refusal.
            let was_waiting = self.gate.withdraw_requests(&self.turn.id);
            tokio::time::sleep(if was_waiting { 10 * STOP_GRACE } else { STOP_GRACE }).await;
        };
        tokio::select! {
            (result, provenance) = sensorium::run(call, &self.context) => (self.repeats.note(call, result), provenance),
            () = grace_expired => error_result(call, "Outcome unknown: the turn was stopped before this call returned."),
        }
    }
}

fn error_result(call: &Call, why: &str) -> (CallResult, Provenance) {
    (call.answer(Err(why.into())), Provenance::default())
}
