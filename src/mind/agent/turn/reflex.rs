//! A turn's dealings with reflexes: it uses one when no model can be reached, and notices what could become one.

use std::io;

use serde_json::Value;

use super::Turn;
use crate::action::Call;
use crate::base::protocol::{self, Caller, CallerRole, Entry, Kind};
use crate::mind::agent::Agent;

/// Carries out the reflex that the turn's message matches. Returns whether there was one.
pub async fn answer(agent: &Agent, turn: &Turn) -> io::Result<bool> {
    let Some((message, _)) = exchange(turn).await?.filter(|(_, done)| done.is_empty()) else {
        return Ok(false);
    };
    let (reflexes, delegate) = (&agent.services.reflexes, &turn.origin.delegate);
    let Some(reflex) = reflexes.find(&message, delegate.remote_device.as_deref()).await else {
        return Ok(false);
    };
    let caller = Caller::Delegated(delegate.clone());
    let run = reflexes.run(&reflex, &agent.services.tools.dispatcher, &caller, &agent.id);
    let Some(run) = turn.stop.run_until_cancelled(run).await else { return Ok(false) };
    // The message has its answer. One that has come since still needs a model.
    let mut log = turn.log.lock().await;
    let answered =
        log.unread.iter().position(|kind| matches!(kind, Kind::User { .. })).map_or(0, |place| place + 1);
    log.unread.drain(..answered);
    turn.append_to(&mut log, &protocol::Provenance::default(), vec![Kind::Reflex(run)]).await.map(|()| true)
}

/// Like `answer`, if the message takes up an offer. No model could do that.
pub async fn accept_offer(agent: &Agent, turn: &Turn) -> io::Result<bool> {
    let message = turn.log.lock().await.unread_text();
    Ok(agent.services.reflexes.accepts_offer(&message).await && answer(agent, turn).await?)
}

/// Counts what the model did for the turn's message, and offers a reflex once that is due.
pub async fn learn(agent: &Agent, turn: &Turn) -> io::Result<()> {
    let Some((message, rest)) = exchange(turn).await? else { return Ok(()) };
    if rest.iter().any(|entry| matches!(entry.kind, Kind::Reflex(_)) || entry.provenance.is_private()) {
        return Ok(());
    }
    match agent.services.reflexes.observe(&message, only_call(&rest)).await {
        Some(text) => turn.append(vec![Kind::Notice { text }]).await,
        None => Ok(()),
    }
}

/// Returns the turn's message and what was done for it, if it is the owner's, and stands alone.
async fn exchange(turn: &Turn) -> io::Result<Option<(String, Vec<Entry>)>> {
    let has_tools = turn.origin.max_rounds != Some(0) && turn.origin.app_tools.is_empty();
    if !turn.is_in_conversation() || *turn.role() != CallerRole::Agent || !has_tools {
        return Ok(None);
    }
    let log = turn.log.lock().await;
    let mut entries = match log.split_at(&turn.id).1 {
        [] => log.record.since_turn(&turn.id).await?,
        own => own.to_vec(),
    };
    let said: Vec<_> = entries
        .iter()
        .filter(|entry| matches!(entry.kind, Kind::User { .. } | Kind::Outside { .. }))
        .collect();
    let [Entry { kind: Kind::User { text, .. }, .. }] = said[..] else { return Ok(None) };
    let text = text.clone();
    entries.retain(|entry| {
        matches!(
            entry.kind,
            Kind::Assistant { .. } | Kind::ToolCall(_) | Kind::ToolResult(_) | Kind::Reflex(_)
        )
    });
    Ok(Some((text, entries)))
}

/// Returns the call, if exactly one changed anything and a reflex could make it.
fn only_call(entries: &[Entry]) -> Option<Call> {
    let acted = |entry: &Entry| match &entry.kind {
        Kind::ToolResult(result) if result.acted => Some(result.call_id.clone()),
        _ => None,
    };
    let [id] = &entries.iter().filter_map(acted).collect::<Vec<_>>()[..] else { return None };
    let call = entries.iter().rev().find_map(|entry| match &entry.kind {
        Kind::ToolCall(call) if call.call_id == *id => Some(call),
        _ => None,
    })?;
    let given: Value = serde_json::from_str(&call.arguments).ok()?;
    match call.name.as_str() {
        _ if given["until"].as_str().is_some_and(|until| !until.trim().is_empty()) => None,
        "atmosphere" => Some(Call::atmosphere(given["name"].as_str()?)),
        "surface" if given["command"] == "call" => {
            let arguments = if given["args"].is_null() {
                protocol::Object::new()
            } else {
                given["args"].as_object()?.clone()
            };
            Some(Call { method: given["method"].as_str()?.to_owned(), arguments: arguments.into() })
        }
        _ => None,
    }
}
