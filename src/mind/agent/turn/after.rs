//! Bookkeeping after a turn. It runs once the turn's end has been announced, so that the user does not wait
//! for it.

use std::sync::atomic::Ordering;

use super::{Turn, small_talk};
use crate::action::notices::{Link, Notification};
use crate::base::protocol::{Access, CallerRole, Entry, Kind, Pass, Provenance, TurnOutcome};
use crate::mind::agent::backlog::{Backlog, FinishedTurn};
use crate::mind::agent::{Agent, RunSummary};

pub async fn run(agent: &Agent, turn: &Turn, outcome: TurnOutcome, detail: String) {
    if turn.is_in_conversation() {
        add_to_backlog(agent, turn).await;
        let is_result = |entry: &Entry| matches!(entry.kind, Kind::ToolResult(_));
        let has_used_tools = turn.log.lock().await.split_at(&turn.id).1.iter().any(is_result);
        if has_used_tools {
            agent.count_todos().await;
        }
    }
    if turn.notifies.load(Ordering::Relaxed) && outcome != TurnOutcome::Stopped {
        notify(agent, turn, outcome, detail).await;
    }
    agent.services.bifrost.meter().save().await;
}

/// Queues the turn for the passes. They skip the turn of an app that may not write memory, since the app
/// could otherwise write to memory through a pass.
async fn add_to_backlog(agent: &Agent, turn: &Turn) {
    let is_reviewed = turn.role().covers(Access::MemoryWrite) && *turn.role() != CallerRole::Background;
    let passes = [Pass::Subconscious, Pass::Reflection, Pass::Archivist].into_iter();
    let log = turn.log.lock().await;
    let (earlier, own) = log.split_at(&turn.id);
    let finished = FinishedTurn {
        conversation: turn.conversation.clone(),
        turn: turn.id.clone(),
        time: agent.base.clock.now().timestamp(),
        messages: log.messages + log.replies,
        has_reply: log.replies > 0,
        is_small_talk: small_talk::is_small_talk(earlier, own),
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
    let summary = RunSummary::of(outcome, detail, turn.log.lock().await.split_at(&turn.id).1);
    let reply = summary.last_reply.filter(|_| outcome != TurnOutcome::Failed).unwrap_or_default();
    let notification = Notification {
        id: turn.id.to_string(),
        title: agent.profile().name,
        // The detail comes first, since it may correct the reply, and a notification is cut short.
        text: format!("{}\n{reply}", summary.detail).trim().to_owned(),
        link: Link { agent: agent.id.clone(), conversation: turn.conversation.clone() },
    };
    // An incognito answer must not be stored on a push server either.
    let provenance = if turn.is_incognito() { Provenance::private() } else { turn.window_provenance() };
    if let Err(error) = agent.services.notices.send_with(notification, &provenance).await {
        tracing::error!("an answer's notification cannot be saved: {error}");
    }
}
