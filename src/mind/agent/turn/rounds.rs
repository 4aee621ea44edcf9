//! The turn loop: asks the model, runs its tool calls, and repeats until the model replies without any.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::repeats::Repeats;
use super::step::{Answer, EarlyEnd, Steps};
use super::{Turn, after, prepare};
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
const GO_ON: &str =
    "The window filled and cut your reply off. There is room again: go on from where it ends.";
const TRUNCATED: &str = "Not run: the reply was truncated by the output limit, so this call may be incomplete. \
    Send it again, in smaller parts if it is long.";
const NOW_PRIVATE: &str = "This conversation now holds private memory, so background thought no longer reads it. It reads a new one.";
const REPEATED: &str = "Not run. You repeated this call before, and its result was the same.";

type End = (TurnOutcome, String);

/// Runs a turn to its end, which is always recorded and announced.
pub fn run(agent: Arc<Agent>, turn: Arc<Turn>) -> BoxFuture<'static, End> {
    Box::pin(run_to_end(agent, turn))
}

async fn run_to_end(agent: Arc<Agent>, turn: Arc<Turn>) -> End {
    loop {
        let messages = turn.log.lock().await.messages;
        let end = match AssertUnwindSafe(respond(&agent, &turn).boxed()).catch_unwind().await {
            Ok(Ok(end)) => end,
            Ok(Err(EarlyEnd::Stopped)) => (TurnOutcome::Stopped, String::new()),
            Ok(Err(EarlyEnd::Failed(why))) => (TurnOutcome::Failed, why),
            Err(_) => {
                (TurnOutcome::Failed, "A bug in Souveraine ended this turn; the log says where.".into())
            }
        };
        let lock = agent.turns.lock.lock().await;
        let log = turn.log.lock().await;
        // Input that arrived during the last reply still needs an answer, with a fresh limit on rounds.
        let goes_on = match end.0 {
            TurnOutcome::Stopped => false,
            TurnOutcome::Failed => {
                log.messages > messages && log.unread.iter().any(|kind| matches!(kind, Kind::User { .. }))
            }
            _ => !log.unread.is_empty(),
        };
        drop(log);
        if !goes_on {
            let end = finish(&agent, &turn, end).await;
            drop(lock);
            if !turn.is_incognito() {
                tracing::info!("{} of {} ended as {:?}", turn.id, agent.id, end.0);
                after::tidy_up(&agent, &turn, end.clone()).await;
            }
            return end;
        }
        if !end.1.is_empty() {
            let _ = turn.append(vec![Kind::Notice { text: end.1 }]).await;
        }
    }
}

async fn finish(agent: &Agent, turn: &Turn, (mut outcome, mut detail): End) -> End {
    if let Err(error) = turn.append(vec![Kind::Finished { outcome, detail: detail.clone() }]).await {
        (outcome, detail) = (TurnOutcome::Failed, format!("The record cannot be written: {error}"));
    }
    *turn.permit.locked() = None;
    if agent.turns.remove(turn) {
        agent.announce();
    }
    turn.tell(TurnEvent::Finished { outcome, detail: detail.clone() });
    (outcome, detail)
}

async fn respond(agent: &Arc<Agent>, turn: &Arc<Turn>) -> Result<End, EarlyEnd> {
    if turn.is_in_conversation() && turn.origin.delegate.sees_private {
        surface_pending(agent, turn).await;
    }
    let (prompt_inputs, context) = prepare::prepare(agent, turn, run).await?;
    let settings = agent.settings_for(turn.pass());
    let listing = prompt_inputs.listing.clone();
    let read_set = context.read_set.clone();
    let limit = settings.max_tool_rounds.min(turn.origin.max_rounds.unwrap_or(u32::MAX));
    let steps = Steps::new(&agent.services, turn, settings, prompt_inputs, agent.base.mask.clone());
    let rounds = Rounds { turn, steps, context, gate: &agent.services.gate, repeats: Repeats::default() };
    let end = Box::pin(rounds.run(limit)).await;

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
        tracing::warn!("a thought waits: {error}");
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
            let studied = self.context.studied.locked().clone();
            let answer = self.steps.take(Some(studied)).await?;
            self.context.room = self.steps.result_room();
            if answer.calls.is_empty() {
                return self.conclude(answer).await;
            }
            let is_going_round = answer.calls.iter().all(|call| self.repeats.refuses(call));
            for call in &answer.calls {
                let (result, provenance) = if answer.ending == Ending::Cut {
                    unanswered(call, TRUNCATED)
                } else {
                    self.call(call).await
                };
                let is_first_private = result.private
                    && self.turn.is_in_conversation()
                    && !self.turn.log.lock().await.record.is_private();
                let notice = is_first_private.then(|| Kind::Notice { text: NOW_PRIVATE.into() });
                self.turn
                    .append_from(&provenance, [Kind::ToolResult(result)].into_iter().chain(notice).collect())
                    .await?;
            }
            if is_going_round {
                return self
                    .wind_up("The agent kept repeating one call, so its tool rounds were ended.".into())
                    .await;
            }
        }
        if limit == 0 {
            let answer = self.speak().await?;
            return self.conclude(answer).await;
        }
        self.wind_up(format!("The agent used all {limit} of its tool rounds.")).await
    }

    async fn wind_up(&mut self, why: String) -> Result<End, EarlyEnd> {
        // A pass gets no closing reply, since nobody would read it.
        if self.turn.pass().is_none() {
            self.turn.append(vec![Kind::context("rounds", LAST_ROUND)]).await?;
            self.speak().await?;
        }
        Ok((TurnOutcome::RoundLimit, why))
    }

    /// Takes a step without tools. If the model makes a call anyway, it gets an error result and is not run.
    async fn speak(&mut self) -> Result<Answer, EarlyEnd> {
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
            self.turn.append(vec![Kind::context("window", GO_ON)]).await?;
            answer = self.speak().await?;
        }
        Ok(match answer.ending {
            Ending::Whole if answer.spoke || self.turn.pass().is_some() => (outcome, String::new()),
            Ending::Whole if self.turn.origin.max_rounds == Some(0) => (
                TurnOutcome::RoundLimit,
                "The model only called tools, and this turn has no round for them.".into(),
            ),
            Ending::Whole => (TurnOutcome::Failed, "The model only called tools, which are off.".into()),
            Ending::Cut if answer.spoke => (outcome, "The reply reached the model's output limit.".into()),
            Ending::Cut => {
                (TurnOutcome::Failed, "The model reached its output limit before it said anything.".into())
            }
        })
    }

    async fn call(&mut self, call: &Call) -> (CallResult, Provenance) {
        if self.turn.stop.is_cancelled() {
            return unanswered(call, "Not run: the turn was stopped.");
        }
        if self.repeats.refuses(call) {
            return unanswered(call, REPEATED);
        }
        let given_up = async {
            self.turn.stop.cancelled().await;
            // A call that was waiting for consent gets longer, since it only has to record its refusal.
            let was_waiting = self.gate.withdraw_requests(&self.turn.id);
            tokio::time::sleep(if was_waiting { 10 * STOP_GRACE } else { STOP_GRACE }).await;
        };
        tokio::select! {
            (result, provenance) = sensorium::run(call, &self.context) => (self.repeats.note(call, result), provenance),
            () = given_up => unanswered(call, "Outcome unknown: the turn was stopped before this call returned."),
        }
    }
}

fn unanswered(call: &Call, why: &str) -> (CallResult, Provenance) {
    (call.answer(Err(why.into())), Provenance::default())
}
