//! The turn loop: ask the model, run its calls, and go round until it ends in words.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;

use super::Turn;
use super::repeats::Repeats;
use super::step::{Answer, Halt, Steps};
use crate::agent::{Agent, prompt};
use crate::bifrost::Ending;
use crate::memfs::Author;
use crate::nervous::TurnEvent;
use crate::protocol::{Call, Caller, Kind, TurnOutcome};
use crate::sensorium::{self, Output};
use crate::sync::Locked;

/// After a stop, a running tool gets this long to return what it did.
const STOP_GRACE: Duration = Duration::from_millis(500);
const LAST_ROUND: &str =
    "The tool rounds of this turn are used up. Answer in words: say what is done and what is not.";
const GO_ON: &str =
    "The window filled and cut your reply off. There is room again: go on from where it ends.";
const TRUNCATED: &str = "Not run: the reply was truncated by the output limit, so this call may be incomplete. \
    Send it again, in smaller parts if it is long.";

type End = (TurnOutcome, String);

/// The map of memory that a conversation's last turn used, and the revision that the turn left.
pub struct KnownMap {
    conversation: String,
    revision: String,
    map: String,
}

/// Runs a turn to its end, which is always written and always announced.
pub async fn run(agent: Arc<Agent>, turn: Arc<Turn>) {
    loop {
        let messages = turn.log.lock().await.messages;
        let end = match AssertUnwindSafe(respond(&agent, &turn).boxed()).catch_unwind().await {
            Ok(Ok(end)) => end,
            Ok(Err(Halt::Stopped)) => (TurnOutcome::Stopped, String::new()),
            Ok(Err(Halt::Failed(why))) => (TurnOutcome::Failed, why),
            Err(_) => {
                (TurnOutcome::Failed, "A bug in Souveraine ended this turn; the log says where.".into())
            }
        };
        let _doorway = agent.doorway.lock().await;
        let log = turn.log.lock().await;
        // What arrived during the last reply is still to be answered, with a fresh set of rounds.
        let goes_on = match end.0 {
            TurnOutcome::Stopped => false,
            TurnOutcome::Failed => {
                log.messages > messages && log.unread.iter().any(|kind| matches!(kind, Kind::User { .. }))
            }
            _ => !log.unread.is_empty(),
        };
        drop(log);
        if !goes_on {
            return finish(&agent, &turn, end).await;
        }
        if !end.1.is_empty() {
            let _ = turn.append(vec![Kind::Notice { text: end.1 }]).await;
        }
    }
}

async fn finish(agent: &Agent, turn: &Turn, (mut outcome, mut detail): End) {
    if let Err(error) = turn.append(vec![Kind::Finished { outcome, detail: detail.clone() }]).await {
        (outcome, detail) = (TurnOutcome::Failed, format!("The record cannot be written: {error}"));
    }
    tracing::info!("{} of {} ended as {outcome:?}", turn.id, agent.id);
    agent.turns.locked().remove(&turn.conversation);
    agent.announce();
    turn.tell(TurnEvent::Finished { outcome, detail });
}

async fn respond(agent: &Agent, turn: &Turn) -> Result<End, Halt> {
    let profile = agent.profile();
    let (identity, map) = recall(agent, turn, profile.name.clone()).await?;
    let context = sensorium::Context {
        reach: agent.world.reach.clone(),
        memory: agent.memory.clone(),
        caller: Caller::Agent { id: agent.id.clone(), turn: turn.id.clone() },
        author: Author::Agent { name: profile.name, turn: turn.id.clone() },
    };
    let limit = profile.llm_config.max_tool_rounds;
    let steps = Steps::new(&agent.world, turn, profile.llm_config, identity + &map);
    let end = Rounds { turn, steps, context, repeats: Repeats::default() }.go(limit).await;

    let revision = agent.memory.with(|store| store.revision()).await?;
    *agent.last_map.locked() = Some(KnownMap { conversation: turn.conversation.clone(), revision, map });
    end
}

/// A conversation's own writes are in its messages already. Keeping the old map then keeps the
/// server's cache of the prompt, which saves a slow model minutes.
async fn recall(agent: &Agent, turn: &Turn, name: String) -> Result<(String, String), Halt> {
    let known = agent.last_map.locked().take().filter(|known| known.conversation == turn.conversation);
    let read = move |store: &mut crate::memfs::Store| {
        store.adopt_outside_edits();
        let revision = store.revision()?;
        let map = known.filter(|known| known.revision == revision).map(|known| known.map);
        Ok((prompt::identity(&name, store)?, map.map_or_else(|| prompt::map(store), Ok)?))
    };
    Ok(agent.memory.with(read).await?)
}

struct Rounds<'a> {
    turn: &'a Turn,
    steps: Steps<'a>,
    context: sensorium::Context,
    repeats: Repeats,
}

impl Rounds<'_> {
    async fn go(mut self, limit: u32) -> Result<End, Halt> {
        for _ in 0..limit {
            let answer = self.steps.take(sensorium::specs()).await?;
            if answer.calls.is_empty() {
                return self.conclude(answer).await;
            }
            for call in &answer.calls {
                let output =
                    if answer.ending == Ending::Cut { Err(TRUNCATED.into()) } else { self.call(call).await };
                self.turn.append(vec![Kind::ToolResult(call.answer(output))]).await?;
            }
        }
        if limit == 0 {
            let answer = self.speak().await?;
            return self.conclude(answer).await;
        }
        self.turn.append(vec![Kind::context("rounds", LAST_ROUND)]).await?;
        self.speak().await?;
        Ok((TurnOutcome::RoundLimit, format!("The agent used all {limit} of its tool rounds.")))
    }

    /// A step without tools. A call that the model makes anyway is answered, not run.
    async fn speak(&mut self) -> Result<Answer, Halt> {
        let answer = self.steps.take(Vec::new()).await?;
        for call in &answer.calls {
            self.turn
                .append(vec![Kind::ToolResult(call.answer(Err("Not run: tools are off.".into())))])
                .await?;
        }
        Ok(answer)
    }

    async fn conclude(&mut self, mut answer: Answer) -> Result<End, Halt> {
        let outcome = if answer.read_raised_hand { TurnOutcome::RaisedHand } else { TurnOutcome::Completed };
        if answer.filled_window {
            self.turn.append(vec![Kind::context("window", GO_ON)]).await?;
            answer = self.speak().await?;
        }
        Ok(match answer.ending {
            Ending::Whole if answer.spoke => (outcome, String::new()),
            Ending::Whole => (TurnOutcome::Failed, "The model only called tools, which are off.".into()),
            Ending::Cut if answer.spoke => (outcome, "The reply reached the model's output limit.".into()),
            Ending::Cut => {
                (TurnOutcome::Failed, "The model reached its output limit before it said anything.".into())
            }
        })
    }

    async fn call(&mut self, call: &Call) -> Output {
        if self.turn.stop.is_cancelled() {
            return Err("Not run: the turn was stopped.".into());
        }
        self.repeats.check(call)?;
        let given_up = async {
            self.turn.stop.cancelled().await;
            tokio::time::sleep(STOP_GRACE).await;
        };
        tokio::select! {
            output = sensorium::run(call, &self.context) => self.repeats.note(call, output),
            () = given_up => Err("Outcome unknown: the turn was stopped before this call returned.".into()),
        }
    }
}
