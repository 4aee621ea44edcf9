//! A running turn: its open record, and what clients have been told of it so far.

mod after;
mod background;
mod compact;
mod compose;
mod errand;
mod fit;
mod pressure;
mod repeats;
mod rounds;
mod step;

use std::collections::BTreeSet;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex};

pub use background::{Account, Assignment};
use errand::Seat;
use pressure::Pressure;
pub use rounds::{Familiar, run};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::hush::Ticket;
use super::{Agent, Permit};
use crate::authority::Fence;
use crate::bifrost::Delta;
use crate::nervous::{Event, Nerves, TurnEvent};
use crate::protocol::{Deputy, Entry, Kind, Object, Pass, Progress, Result, is_incognito};
use crate::record::{Record, Tail};
use crate::sensorium::Shift;
use crate::sync::Locked;

pub struct Turn {
    pub id: String,
    pub stop: CancellationToken,
    pub conversation: String,
    pub brief: Brief,
    /// Its answer is to be a notification too.
    pub notifies: AtomicBool,
    /// Given up before the end is told, so that whoever hears of it can start the next turn.
    pub permit: Mutex<Option<Permit>>,
    /// Used, and not yet in the day's count.
    tokens: AtomicU64,
    /// These two say what a failure cost, and whether another try could help.
    was_answered: AtomicBool,
    was_rejected: AtomicBool,
    pressure: Mutex<Pressure>,
    _ticket: Ticket,
    agent: String,
    nerves: Nerves,
    log: tokio::sync::Mutex<Log>,
    live: Mutex<Live>,
    followers: Mutex<Vec<mpsc::Sender<TurnEvent>>>,
}

/// On whose word a turn runs, where, and how far from the person.
#[derive(Clone)]
pub struct Brief {
    deputy: Deputy,
    fence: Arc<Fence>,
    /// `None` unless it is background work.
    shift: Option<Arc<Shift>>,
    pub most_rounds: Option<u32>,
    depth: u32,
    /// The turn that the person began, unless this is it.
    origin: Option<Seat>,
    /// These two are shared with every errand of that turn.
    errands: Arc<AtomicU32>,
    outside: Arc<Mutex<BTreeSet<String>>>,
}

impl Brief {
    pub fn new(deputy: Deputy, fence: Fence) -> Self {
        Self {
            deputy,
            fence: Arc::new(fence),
            shift: None,
            most_rounds: None,
            depth: 0,
            origin: None,
            errands: Arc::default(),
            outside: Arc::default(),
        }
    }

    fn add_outside_source(&self, source: &str) {
        const MOST_NAMED: usize = 8;
        let mut sources = self.outside.locked();
        let name =
            if sources.len() < MOST_NAMED { crate::text::headline(source, 120) } else { "more".into() };
        sources.insert(name);
    }
}

struct Log {
    record: Record,
    /// Read once the model's window is known, and kept up from then on.
    tail: Option<Tail>,
    /// Inputs that no request has carried yet.
    unread: Vec<Kind>,
    /// How many messages the person has sent to this turn.
    messages: usize,
    replies: usize,
    compactions: usize,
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

impl Log {
    /// Whether a call in the window has used private memory.
    fn is_private(&self) -> bool {
        let mut window = self.tail.iter().flat_map(|tail| &tail.entries);
        window.any(|entry| matches!(&entry.kind, Kind::ToolResult(result) if result.private))
    }
}

impl Turn {
    pub fn mandate(&self) -> &crate::protocol::Mandate {
        &self.brief.deputy.mandate
    }

    fn pass(&self) -> Option<Pass> {
        self.brief.shift.as_ref().map(|shift| shift.pass)
    }

    /// Whether a message began it, and not another turn or the service. An incognito one is nobody's.
    fn is_the_persons(&self) -> bool {
        self.brief.origin.is_none() && self.brief.shift.is_none() && !is_incognito(&self.id)
    }

    pub fn new(
        agent: &Agent,
        id: String,
        conversation: String,
        record: Record,
        brief: Brief,
    ) -> Result<Self> {
        let ticket = agent.try_ticket()?;
        Ok(Self {
            id,
            brief,
            notifies: AtomicBool::default(),
            permit: Mutex::default(),
            tokens: AtomicU64::default(),
            was_answered: AtomicBool::default(),
            was_rejected: AtomicBool::default(),
            pressure: Mutex::default(),
            stop: ticket.stop.clone(),
            _ticket: ticket,
            agent: agent.id.clone(),
            conversation,
            nerves: agent.world.nerves.clone(),
            log: Log { record, tail: None, unread: Vec::new(), messages: 0, replies: 0, compactions: 0 }
                .into(),
            live: Mutex::default(),
            followers: Mutex::default(),
        })
    }

    /// Writes entries, and tells clients once they are on disk.
    pub async fn append(&self, kinds: Vec<Kind>) -> io::Result<()> {
        self.append_to(&mut *self.log.lock().await, kinds).await
    }

    async fn is_private(&self) -> bool {
        self.log.lock().await.is_private()
    }

    async fn append_to(&self, log: &mut Log, mut kinds: Vec<Kind>) -> io::Result<()> {
        if let Some(Kind::Step(step)) = kinds.first_mut() {
            step.private = log.is_private();
            step.unread = log.unread.len();
        }
        for entry in log.record.append(&self.id, kinds).await? {
            log.messages += usize::from(matches!(entry.kind, Kind::User { .. }));
            log.replies += usize::from(matches!(entry.kind, Kind::Assistant { .. }));
            if let Kind::Outside { source, .. } = &entry.kind {
                self.brief.add_outside_source(source);
            }
            if entry.kind.is_input() {
                log.unread.push(entry.kind.clone());
            }
            if let Some(tail) = &mut log.tail {
                tail.push(entry.clone());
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

    /// Sends `follower` what has happened so far, and then each event. One whose queue is full is dropped.
    pub async fn follow(&self, follower: mpsc::Sender<TurnEvent>) -> io::Result<()> {
        let log = self.log.lock().await;
        let is_new = self.live.locked().sequence == 0;
        let past = if is_new { Vec::new() } else { log.record.since_turn(&self.id).await? };
        let retell = |entry: Entry| match entry.kind {
            Kind::Assistant { text, .. } => TurnEvent::Text(text),
            Kind::Reasoning(reasoning) => TurnEvent::Reasoning(reasoning.text),
            _ => TurnEvent::Recorded { conversation: self.conversation.clone(), entry: Box::new(entry) },
        };
        let Live { reasoning, text, .. } = self.live.locked().clone();
        let unrecorded = [
            (!reasoning.is_empty()).then_some(TurnEvent::Reasoning(reasoning)),
            (!text.is_empty()).then_some(TurnEvent::Text(text)),
        ];
        if past
            .into_iter()
            .map(retell)
            .chain(unrecorded.into_iter().flatten())
            .all(|event| follower.try_send(event).is_ok())
        {
            self.followers.locked().push(follower);
        }
        Ok(())
    }

    fn pressure(&self) -> Pressure {
        *self.pressure.locked()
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
        self.followers.locked().retain(|follower| follower.try_send(event.clone()).is_ok());
        let (agent, turn) = (self.agent.clone(), self.id.clone());
        self.nerves.publish(&Event::Turn { agent, turn, sequence: live.sequence, event });
    }
}
