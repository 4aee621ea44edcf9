//! Receives an agent's D-Bus signals in order, and detects when the service has gone.

use std::collections::HashSet;

use anyhow::Result;
use futures_util::{Stream, StreamExt, stream};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;
use zbus::Message;

use crate::api::bus::{Agent1Proxy, Dict};
use crate::base::protocol::{ConversationId, Entry, Kind, Progress, TurnOutcome, from_wire_name};

#[derive(Debug)]
pub enum Update {
    Text(String),
    Reasoning(String),
    Progress(Progress),
    Recorded(Kind),
    /// The entry that follows is private, and so is whatever the agent says after it.
    Private,
    Finished {
        outcome: TurnOutcome,
        detail: String,
    },
}

struct TurnUpdate {
    /// Whether the update comes from a pass or a subagent.
    is_subtask: bool,
    is_private: bool,
    turn: String,
    sequence: u64,
    update: Update,
}

pub struct Feed {
    /// This channel closes when the service goes away.
    updates: mpsc::UnboundedReceiver<TurnUpdate>,
    /// The task that reads the signals, since an unread signal stream would stall the connection.
    _drain: AbortOnDropHandle<()>,
}

impl Feed {
    pub async fn subscribe(agent: &Agent1Proxy<'static>) -> Result<Self> {
        let proxy = agent.inner();
        let mut signals = proxy.receive_all_signals().await?;
        let owners =
            if proxy.connection().is_bus() { Some(proxy.receive_owner_changed().await?) } else { None };
        let mut departures =
            stream::iter(owners).flatten().filter(|owner| std::future::ready(owner.is_none()));
        let (sender, updates) = mpsc::unbounded_channel();
        let drain = tokio::spawn(async move {
            while let Some(signal) = tokio::select! {
                biased;
                signal = signals.next() => signal,
                Some(_) = departures.next() => None,
            } {
                if let Some(update) = parse(&signal) {
                    if update.is_private {
                        let _ = sender.send(TurnUpdate {
                            turn: update.turn.clone(),
                            update: Update::Private,
                            ..update
                        });
                    }
                    let _ = sender.send(update);
                }
            }
        });
        Ok(Self { updates, _drain: AbortOnDropHandle::new(drain) })
    }

    /// Returns the next update of `turn` whose sequence number is above `after`.
    pub async fn next(&mut self, turn: &str, after: u64) -> Update {
        while let Some(received) = self.updates.recv().await {
            if received.turn == turn && received.sequence > after {
                return received.update;
            }
        }
        let detail = "The service went away. The steps that had finished are saved.".into();
        Update::Finished { outcome: TurnOutcome::Failed, detail }
    }
}

/// Streams the notices that arrive between turns, such as reminders. `Follower` shows those within a turn.
pub async fn notices(agent: &Agent1Proxy<'static>) -> Result<impl Stream<Item = String> + use<>> {
    let mut running = HashSet::new();
    let mut to_notice = move |TurnUpdate { turn, update, is_subtask, .. }| match update {
        Update::Recorded(Kind::Notice { text }) if !is_subtask && !running.contains(&turn) => Some(text),
        Update::Recorded(Kind::User { .. } | Kind::Step(_)) if !is_subtask => {
            running.insert(turn);
            None
        }
        Update::Finished { .. } => {
            running.remove(&turn);
            None
        }
        _ => None,
    };
    let signals = agent.inner().receive_all_signals().await?;
    Ok(signals.filter_map(move |signal| std::future::ready(parse(&signal).and_then(&mut to_notice))))
}

fn parse(signal: &Message) -> Option<TurnUpdate> {
    let body = signal.body();
    let (mut is_subtask, mut is_private) = (false, false);
    let (turn, sequence, update) = match signal.header().member()?.as_str() {
        "Text" => {
            body.deserialize().map(|(turn, sequence, delta)| (turn, sequence, Update::Text(delta))).ok()?
        }
        "Reasoning" => body
            .deserialize()
            .map(|(turn, sequence, delta)| (turn, sequence, Update::Reasoning(delta)))
            .ok()?,
        "Progress" => {
            let (turn, sequence, stage, detail) = body.deserialize().ok()?;
            (turn, sequence, Update::Progress(Progress { stage: from_wire_name(stage).ok()?, detail }))
        }
        "Recorded" => {
            let (turn, sequence, conversation, Dict(entry)): (_, _, &str, Dict<Entry>) =
                body.deserialize().ok()?;
            is_subtask = ConversationId::from(conversation).as_subtask().is_some();
            is_private = entry.provenance.is_private();
            (turn, sequence, Update::Recorded(entry.kind))
        }
        "Finished" => {
            let (turn, outcome, detail) = body.deserialize().ok()?;
            (
                turn,
                u64::MAX,
                Update::Finished { outcome: from_wire_name(outcome).unwrap_or(TurnOutcome::Failed), detail },
            )
        }
        _ => return None,
    };
    Some(TurnUpdate { is_subtask, is_private, turn, sequence, update })
}
