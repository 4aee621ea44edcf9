//! The event bus. Publishing never waits, so a slow listener cannot stall a turn.

use std::sync::{Arc, Mutex};

use tokio::sync::mpsc;
use tokio::sync::mpsc::error::TrySendError;

use crate::base::protocol::{
    ActionId, AgentId, ConversationId, Entry, Object, Pass, Progress, ScheduleKind, Thought, TurnId,
    TurnOutcome,
};
use crate::base::sync::Locked;

/// The capacity of a listener's queue. Events are dropped when it is full; memory is allocated as it fills.
const BACKLOG: usize = 65_536;

#[derive(Debug, Clone)]
pub enum Event {
    /// `sequence` counts a turn's events from 1, without gaps.
    Turn {
        agent: AgentId,
        turn: TurnId,
        sequence: u64,
        event: TurnEvent,
    },
    /// An agent was added, removed or made the default.
    Agents,
    /// An agent's settings, current conversation or running turns changed.
    Agent {
        agent: AgentId,
    },
    /// A sync has added another device's entries to a conversation.
    Received {
        agent: AgentId,
        conversation: ConversationId,
    },
    Memory {
        agent: AgentId,
        commit: String,
    },
    /// Damage to memory was repaired.
    Damage,
    Beliefs,
    Concerns,
    /// A departure from the usual has begun or ended, or what the body has learned is due to be saved.
    Baselines,
    /// The health of one of the body's sources changed.
    Sources,
    Atmosphere,
    Surfaces,
    /// An action other than a read has ended.
    Trail {
        action: ActionId,
    },
    /// A consent request was opened or closed.
    Consent,
    /// The config was read again.
    Settings,
    /// A turn has ended or a heartbeat has fired, so background work may be due.
    Backlog,
    /// The search index has more to catch up with than a turn can wait for.
    Unindexed,
    /// Background work has begun, or has ended with an outcome.
    Pass {
        agent: AgentId,
        pass: Pass,
        outcome: Option<TurnOutcome>,
    },
    Surfaced {
        agent: AgentId,
        conversation: ConversationId,
        thought: Thought,
    },
    /// The user has opened a notification.
    Opened {
        agent: AgentId,
        conversation: ConversationId,
    },
    /// What `schedule list` shows has changed.
    Schedules,
    /// A schedule has run, or has been queued to run.
    Due {
        agent: AgentId,
        kind: ScheduleKind,
    },
    /// A line of the event log.
    Logged(Object),
    /// The last event: every turn has ended.
    Stopping,
}

#[derive(Debug, Clone)]
pub enum TurnEvent {
    Text(String),
    Reasoning(String),
    Progress(Progress),
    Recorded { conversation: ConversationId, entry: Box<Entry> },
    Finished { outcome: TurnOutcome, detail: String },
}

#[derive(Clone, Default)]
pub struct EventBus {
    listeners: Arc<Mutex<Vec<mpsc::Sender<Event>>>>,
}

impl EventBus {
    pub fn listen(&self) -> mpsc::Receiver<Event> {
        let (sender, receiver) = mpsc::channel(BACKLOG);
        self.listeners.locked().push(sender);
        receiver
    }

    pub fn publish(&self, event: &Event) {
        self.listeners
            .locked()
            .retain(|listener| !matches!(listener.try_send(event.clone()), Err(TrySendError::Closed(_))));
    }
}

/// Waits for the next event for which `is_wanted` returns true.
pub async fn next(events: &mut mpsc::Receiver<Event>, is_wanted: impl Fn(&Event) -> bool) -> Event {
    loop {
        match events.recv().await {
            Some(event) if is_wanted(&event) => return event,
            Some(_) => {}
            None => std::future::pending().await,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listener_misses_only_what_comes_while_65_536_events_are_unread() {
        let event_bus = EventBus::default();
        let mut events = event_bus.listen();
        (0..65_536).for_each(|_| event_bus.publish(&Event::Beliefs));
        event_bus.publish(&Event::Agents);
        let unread: Vec<_> = std::iter::from_fn(|| events.try_recv().ok()).collect();
        assert_eq!(unread.len(), 65_536);
        assert!(matches!(unread.last(), Some(Event::Beliefs)));

        event_bus.publish(&Event::Stopping);
        assert!(matches!(events.try_recv(), Ok(Event::Stopping)));
    }
}
