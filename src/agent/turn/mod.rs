//! A running turn: its open record, and what clients have been told of it so far.

mod fit;
mod repeats;
mod rounds;
mod step;

use std::io;
use std::sync::Mutex;

pub use rounds::{KnownMap, run};
use tokio_util::sync::CancellationToken;

use super::Agent;
use crate::bifrost::Delta;
use crate::nervous::{Event, Nerves, TurnEvent};
use crate::protocol::{Kind, Object, Progress, new_id};
use crate::record::{Record, Tail};
use crate::sync::Locked;

pub struct Turn {
    pub id: String,
    pub stop: CancellationToken,
    agent: String,
    conversation: String,
    nerves: Nerves,
    log: tokio::sync::Mutex<Log>,
    live: Mutex<Live>,
}

struct Log {
    record: Record,
    /// Read once the model's window is known, and kept up from then on.
    tail: Option<Tail>,
    /// Inputs that no request has carried yet.
    unread: Vec<Kind>,
    /// How many messages the person has sent to this turn.
    messages: usize,
}

/// What has been signalled but is not in the record yet.
#[derive(Debug, Clone, Default)]
pub struct Live {
    /// The number of the last event.
    pub sequence: u64,
    pub text: String,
    pub reasoning: String,
    pub progress: Option<Progress>,
}

/// All that a client needs to catch up: it then applies the events after `live.sequence`.
#[derive(Debug, Default)]
pub struct History {
    pub conversation: String,
    pub entries: Vec<Object>,
    /// The running turn's id and state.
    pub running: Option<(String, Live)>,
}

impl Turn {
    pub fn new(agent: &Agent, conversation: String, record: Record) -> Self {
        Self {
            id: new_id("turn"),
            stop: agent.retired.child_token(),
            agent: agent.id.clone(),
            conversation,
            nerves: agent.world.nerves.clone(),
            log: Log { record, tail: None, unread: Vec::new(), messages: 0 }.into(),
            live: Mutex::default(),
        }
    }

    /// Writes entries, and tells clients once they are on disk.
    pub async fn append(&self, kinds: Vec<Kind>) -> io::Result<()> {
        self.append_to(&mut *self.log.lock().await, kinds).await
    }

    async fn append_to(&self, log: &mut Log, mut kinds: Vec<Kind>) -> io::Result<()> {
        if let Some(Kind::Step(step)) = kinds.first_mut() {
            step.unread = log.unread.len();
        }
        for entry in log.record.append(&self.id, kinds).await? {
            log.messages += usize::from(matches!(entry.kind, Kind::User { .. }));
            if entry.kind.is_input() {
                log.unread.push(entry.kind.clone());
            }
            if let Some(tail) = &mut log.tail {
                tail.entries.push(entry.clone());
            }
            self.tell(TurnEvent::Recorded {
                conversation: self.conversation.clone(),
                entry: Box::new(entry),
            });
        }
        Ok(())
    }

    pub async fn history(&self, before: Option<String>, limit: usize) -> io::Result<History> {
        let log = self.log.lock().await;
        let entries = log.record.page(before, limit).await?;
        let running = Some((self.id.clone(), self.live.locked().clone()));
        Ok(History { conversation: self.conversation.clone(), entries, running })
    }

    fn show(&self, delta: Delta) {
        self.tell(match delta {
            Delta::Text(text) => TurnEvent::Text(text),
            Delta::Reasoning(text) => TurnEvent::Reasoning(text),
            Delta::Progress(progress) => TurnEvent::Progress(progress),
        });
    }

    fn tell(&self, event: TurnEvent) {
        let mut live = self.live.locked();
        live.sequence += 1;
        live.progress = None;
        match &event {
            TurnEvent::Text(text) => live.text.push_str(text),
            TurnEvent::Reasoning(text) => live.reasoning.push_str(text),
            TurnEvent::Progress(progress) => live.progress = Some(progress.clone()),
            TurnEvent::Recorded { entry, .. } if matches!(entry.kind, Kind::Step(_)) => {
                *live = Live { sequence: live.sequence, ..Live::default() };
            }
            TurnEvent::Recorded { .. } | TurnEvent::Finished { .. } => {}
        }
        let (agent, turn) = (self.agent.clone(), self.id.clone());
        self.nerves.publish(&Event::Turn { agent, turn, sequence: live.sequence, event });
    }
}
