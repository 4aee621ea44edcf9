//! Bookkeeping after a turn. It runs once the turn's end has been announced, so that the user does not wait
//! for it.

use std::sync::atomic::Ordering;

use super::{Turn, fit};
use crate::action::notices::{Link, Notification};
use crate::base::protocol::{Access, CallerRole, Pass, TurnOutcome};
use crate::bifrost::Reply;
use crate::mind::agent::backlog::{Backlog, FinishedTurn};
use crate::mind::agent::{Agent, RunSummary, TokenBudget};
use crate::store::todos;

pub async fn run(agent: &Agent, turn: &Turn, outcome: TurnOutcome, detail: String) {
    if turn.is_in_conversation() {
        add_to_backlog(agent, turn).await;
        let now = agent.base.clock.now();
        if let Err(error) = agent.memory.with(move |store| todos::recount(store, &now)).await {
            tracing::warn!("the todos cannot be counted: {error}");
        }
    }
    if turn.notifies.load(Ordering::Relaxed) && outcome != TurnOutcome::Stopped {
        notify(agent, turn, outcome, detail).await;
    }
    turn.charge_tokens(&agent.services.budget).await;
}

/// Queues the turn for the passes. They skip the turn of an app that may not write memory, since the app
/// could otherwise write to memory through a pass.
async fn add_to_backlog(agent: &Agent, turn: &Turn) {
    let is_reviewed = turn.role().covers(Access::MemoryWrite) && *turn.role() != CallerRole::Background;
    let passes = [Pass::Subconscious, Pass::Reflection, Pass::Archivist].into_iter();
    let log = turn.log.lock().await;
    let finished = FinishedTurn {
        conversation: turn.conversation.clone(),
        turn: turn.id.clone(),
        time: agent.base.clock.now().timestamp(),
        messages: log.messages + log.replies,
        has_reply: log.replies > 0,
        reached_pressure: false,
        unread_by: passes.filter(|pass| is_reviewed && agent.runs(*pass)).collect(),
    };
    drop(log);
    let add = |backlog: &mut Backlog| {
        if *turn.role() == CallerRole::Agent {
            backlog.owners_turns = backlog.owners_turns.wrapping_add(1);
        }
        backlog.push(finished, turn.pressure().percent());
    };
    agent.backlog.change(add).await;
    agent.base.event_bus.publish(&crate::base::nervous::Event::Backlog);
}

async fn notify(agent: &Agent, turn: &Turn, outcome: TurnOutcome, detail: String) {
    let entries = turn.log.lock().await.tail.clone().unwrap_or_default().entries;
    let turn_entries: Vec<_> = entries.into_iter().filter(|entry| entry.turn == turn.id).collect();
    let RunSummary { last_reply, detail, .. } = RunSummary::of(outcome, detail, &turn_entries);
    let notification = Notification {
        id: turn.id.to_string(),
        title: agent.profile().name,
        text: last_reply.filter(|_| outcome != TurnOutcome::Failed).unwrap_or(detail),
        link: Link { agent: agent.id.clone(), conversation: turn.conversation.clone() },
    };
    if let Err(error) = agent.services.notices.send(notification).await {
        tracing::error!("an answer's notification cannot be saved: {error}");
    }
}

impl Turn {
    /// Adds one request's tokens: the server's count, or else an estimate from the `bytes` that went both
    /// ways.
    pub(super) fn add_tokens(&self, reply: &Reply, bytes: usize) {
        let counted =
            reply.usage.map(|usage| u64::from(usage.prompt_tokens) + u64::from(usage.completion_tokens));
        let tokens = counted.filter(|tokens| *tokens > 0).unwrap_or_else(|| fit::tokens(bytes, &[]).into());
        self.tokens.fetch_add(tokens, Ordering::Relaxed);
    }

    /// Moves the tokens used so far to the day's total.
    pub(super) async fn charge_tokens(&self, budget: &TokenBudget) {
        let tokens = self.tokens.swap(0, Ordering::Relaxed);
        if tokens > 0 {
            budget.add(self.pass(), tokens).await;
        }
    }
}
