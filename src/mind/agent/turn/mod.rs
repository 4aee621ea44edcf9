//! A running turn: its open record, and the events that clients have been sent so far.

mod after;
mod background;
mod claims;
mod compact;
mod compose;
mod fallback;
mod fit;
mod jobs;
mod origin;
mod pictures;
mod prepare;
mod pressure;
mod privacy;
mod recall;
mod reflex;
mod repeats;
mod rounds;
mod small_talk;
mod spending;
mod step;
mod subtask;
mod summary;

use std::io;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;

pub use background::PassInput;
pub use origin::{TurnKind, TurnOrigin};
use pressure::Pressure;
use privacy::Recipient;
pub use rounds::run;
pub use summary::RunSummary;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::quiesce::WorkGuard;
use super::{Agent, Permit};
use crate::base::disk;
use crate::base::nervous::{Event, EventBus, TurnEvent};
use crate::base::protocol::{
    AgentId, ConversationId, Entry, Kind, Object, Pass, Progress, Provenance, Purpose, Result, TurnId,
};
use crate::base::sync::Locked;
use crate::bifrost::{Delta, Origin};
use crate::store::record::{Record, Tail};

pub struct Turn {
    pub id: TurnId,
    pub stop: CancellationToken,
    pub conversation: ConversationId,
    pub origin: TurnOrigin,
    /// Whether the reply is also sent as a notification.
    pub notifies: AtomicBool,
    /// Released before the turn's end is announced, so that a client can start the next turn as soon as it
    /// hears.
    pub permit: Mutex<Option<Permit>>,
    /// `was_answered` and `was_rejected` tell whether a failure cost tokens, and whether a retry could help.
    was_answered: AtomicBool,
    was_rejected: AtomicBool,
    pressure: Mutex<Pressure>,
    /// The provenance of everything in the last request, and of the tool results since.
    window_provenance: Mutex<Provenance>,
    recipient: Mutex<Recipient>,
    has_asked_for_private: AtomicBool,
    _guard: WorkGuard,
    agent: AgentId,
    event_bus: EventBus,
    log: tokio::sync::Mutex<Log>,
    stream: Mutex<StreamState>,
    followers: Mutex<Vec<mpsc::Sender<TurnEvent>>>,
}

struct Log {
    record: Record,
    /// The recent entries. They are loaded once the model's window is known, and kept up to date from then
    /// on.
    tail: Option<Tail>,
    /// The inputs that no request has included yet.
    unread: Vec<Kind>,
    /// How many messages the user has sent to this turn.
    messages: usize,
    /// How many of those have had their recall.
    recalled: usize,
    replies: usize,
    compactions: usize,
}

/// The output that has been streamed to clients but is not in the record yet.
#[derive(Debug, Clone, Default)]
pub struct StreamState {
    /// The number of the last event.
    pub sequence: u64,
    pub text: String,
    pub reasoning: String,
    pub progress: Option<Progress>,
}

/// Everything that a client needs to catch up. The client then applies the events after
/// `StreamState::sequence`.
#[derive(Debug, Default)]
pub struct History {
    pub conversation: ConversationId,
    pub entries: Vec<Object>,
    /// The running turn's id and state.
    pub running: Option<(TurnId, StreamState)>,
}

impl Log {
    /// Loads as many recent entries as a window of this size needs, unless they are already loaded.
    async fn load_tail(&mut self, window: Option<u32>) -> io::Result<&Tail> {
        if self.tail.is_none() {
            self.tail = Some(self.record.tail(window).await?);
        }
        Ok(self.tail())
    }

    fn tail(&mut self) -> &Tail {
        self.tail.get_or_insert_default()
    }

    /// Whether the user has said something that no request has included yet. Other input, such as a reminder or a
    /// job's report, waits for their next message.
    fn needs_answer(&self) -> bool {
        self.unread.iter().any(|kind| matches!(kind, Kind::User { .. } | Kind::RaisedHand))
    }

    /// Returns the user's messages that no request has included yet.
    fn unread_text(&self) -> String {
        let said = self
            .unread
            .iter()
            .filter_map(|kind| if let Kind::User { text, .. } = kind { Some(&**text) } else { None });
        said.collect::<Vec<_>>().join("\n")
    }

    /// Returns the loaded entries from before `turn`, and those of `turn`.
    fn split_at(&self, turn: &TurnId) -> (&[Entry], &[Entry]) {
        let entries = self.tail.as_ref().map_or(&[][..], |tail| &tail.entries);
        entries.split_at(entries.iter().rposition(|entry| entry.turn != *turn).map_or(0, |last| last + 1))
    }
}

/// Returns the entries of the last turn among `entries`.
fn last_turn(entries: &[Entry]) -> &[Entry] {
    entries.chunk_by(|a, b| a.turn == b.turn).next_back().unwrap_or_default()
}

impl Turn {
    pub fn role(&self) -> &crate::base::protocol::CallerRole {
        &self.origin.delegate.role
    }

    fn pass(&self) -> Option<Pass> {
        self.origin.kind.pass_run().map(|run| run.pass)
    }

    fn is_in_conversation(&self) -> bool {
        matches!(self.origin.kind, TurnKind::Conversation)
    }

    fn is_incognito(&self) -> bool {
        matches!(self.origin.kind, TurnKind::Incognito)
    }

    fn request_origin(&self) -> Origin {
        // The key is a hash, since a conversation's id holds the time at which it began.
        let subject = self.pass().map_or_else(|| self.conversation.to_string(), |pass| format!("{pass:?}"));
        Origin {
            purpose: self.pass().map_or(Purpose::Conversation, Purpose::Pass),
            cache_key: Some(
                disk::sha256_hex(format!("{} {subject}", self.agent).as_bytes())[..32].to_owned(),
            ),
            is_incognito: self.is_incognito(),
        }
    }

    pub fn new(
        agent: &Agent,
        id: TurnId,
        conversation: ConversationId,
        record: Record,
        origin: TurnOrigin,
    ) -> Result<Self> {
        let guard = agent.work_guards.try_acquire()?;
        Ok(Self {
            id,
            origin,
            notifies: AtomicBool::default(),
            permit: Mutex::default(),
            was_answered: AtomicBool::default(),
            was_rejected: AtomicBool::default(),
            pressure: Mutex::default(),
            window_provenance: Mutex::default(),
            recipient: Mutex::default(),
            has_asked_for_private: AtomicBool::default(),
            stop: guard.stop.clone(),
            _guard: guard,
            agent: agent.id.clone(),
            conversation,
            event_bus: agent.base.event_bus.clone(),
            log: Log {
                record,
                tail: None,
                unread: Vec::new(),
                messages: 0,
                recalled: 0,
                replies: 0,
                compactions: 0,
            }
            .into(),
            stream: Mutex::default(),
            followers: Mutex::default(),
        })
    }

    /// Records entries from the user or the service, and tells clients once they are on disk.
    pub async fn append(&self, kinds: Vec<Kind>) -> io::Result<()> {
        self.append_from(&Provenance::default(), kinds).await
    }

    /// Like `append`, for entries that derive from other content and so inherit its provenance.
    pub async fn append_from(&self, provenance: &Provenance, kinds: Vec<Kind>) -> io::Result<()> {
        self.append_to(&mut *self.log.lock().await, provenance, kinds).await
    }

    /// Returns the provenance of the context window, which whatever the model now says or does inherits.
    fn window_provenance(&self) -> Provenance {
        self.window_provenance.locked().clone()
    }

    /// Whether the owner started this turn, which may therefore come to contain private memory.
    pub fn sees_private(&self) -> bool {
        self.origin.delegate.sees_private
    }

    async fn append_to(
        &self,
        log: &mut Log,
        provenance: &Provenance,
        mut kinds: Vec<Kind>,
    ) -> io::Result<()> {
        let mut provenance = provenance.clone();
        if kinds.iter().any(Kind::is_reply) {
            provenance.join(&self.window_provenance());
        }
        if let Some(Kind::Step(step)) = kinds.first_mut() {
            step.private = provenance.is_private();
            step.unread = log.unread.len();
        }
        for entry in log.record.append(&self.id, kinds, &provenance).await? {
            log.messages += usize::from(matches!(entry.kind, Kind::User { .. }));
            log.replies += usize::from(matches!(entry.kind, Kind::Assistant { .. }));
            if let Kind::ToolResult(_) = entry.kind {
                self.window_provenance.locked().join(&entry.provenance);
            }
            if entry.kind.is_input() {
                log.unread.push(entry.kind.clone());
            }
            if let Some(tail) = &mut log.tail {
                tail.push(entry.clone());
            }
            self.emit(TurnEvent::Recorded {
                conversation: self.conversation.clone(),
                entry: Box::new(entry),
            });
        }
        Ok(())
    }

    /// Reads a page of the record while the turn writes nothing, so that the page and the turn's state agree.
    pub async fn history(&self, page: impl Future<Output = Result<Vec<Object>>>) -> Result<History> {
        let _log = self.log.lock().await;
        let entries = page.await?;
        let running = Some((self.id.clone(), self.stream.locked().clone()));
        Ok(History { conversation: self.conversation.clone(), entries, running })
    }

    /// Sends `follower` the turn's events so far, and then each new one. A follower with a full queue is
    /// dropped.
    pub async fn follow(&self, follower: mpsc::Sender<TurnEvent>) -> io::Result<()> {
        let log = self.log.lock().await;
        let is_new = self.stream.locked().sequence == 0;
        let past = if is_new { Vec::new() } else { log.record.since_turn(&self.id).await? };
        let to_event = |entry: Entry| match entry.kind {
            Kind::Assistant { text, .. } => TurnEvent::Text(text),
            Kind::Reasoning(reasoning) => TurnEvent::Reasoning(reasoning.text),
            _ => TurnEvent::Recorded { conversation: self.conversation.clone(), entry: Box::new(entry) },
        };
        let mut events: Vec<_> = past.into_iter().map(to_event).collect();
        let StreamState { reasoning, text, .. } = self.stream.locked().clone();
        if !reasoning.is_empty() {
            events.push(TurnEvent::Reasoning(reasoning));
        }
        if !text.is_empty() {
            events.push(TurnEvent::Text(text));
        }
        if events.into_iter().all(|event| follower.try_send(event).is_ok()) {
            self.followers.locked().push(follower);
        }
        Ok(())
    }

    fn pressure(&self) -> Pressure {
        *self.pressure.locked()
    }

    fn emit_delta(&self, delta: Delta) {
        self.emit(match delta {
            Delta::Text(text) => TurnEvent::Text(text),
            Delta::Reasoning(text) => TurnEvent::Reasoning(text),
            Delta::Progress(progress) => TurnEvent::Progress(progress),
        });
    }

    fn emit(&self, event: TurnEvent) {
        let mut stream = self.stream.locked();
        stream.sequence += 1;
        stream.progress = None;
        match &event {
            TurnEvent::Text(text) => stream.text.push_str(text),
            TurnEvent::Reasoning(text) => stream.reasoning.push_str(text),
            TurnEvent::Progress(progress) => stream.progress = Some(progress.clone()),
            TurnEvent::Recorded { entry, .. } if matches!(entry.kind, Kind::Step(_)) => {
                *stream = StreamState { sequence: stream.sequence, ..StreamState::default() };
            }
            TurnEvent::Recorded { .. } | TurnEvent::Finished { .. } => {}
        }
        self.followers.locked().retain(|follower| follower.try_send(event.clone()).is_ok());
        let agent = self.agent.clone();
        let turn = self.id.clone();
        self.event_bus.publish(&Event::Turn { agent, turn, sequence: stream.sequence, event });
    }
}
