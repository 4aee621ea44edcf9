//! An agent: its identity, its memory, its conversations and the turns that run in them.

mod aside;
mod backlog;
mod carryover;
mod conversations;
mod message;
mod profile;
mod prompt;
mod quiesce;
mod registry;
mod spending;
mod turn;
mod view;
mod world;

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use backlog::Backlog;
pub use backlog::FinishedTurn;
pub use conversations::Label;
use message::Follower;
pub use message::{MAX_MESSAGE_BYTES, Message, Permit};
pub use profile::{LlmConfig, Profile};
pub use quiesce::QuiesceGuard;
pub use registry::AgentRegistry;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
pub use turn::{History, PassInput, RunSummary};
use turn::{Turn, TurnKind, TurnOrigin};
pub use world::{SharedWorld, World};

use crate::action::authority::PathPolicy;
use crate::base::identity::Seed;
use crate::base::nervous::Event;
use crate::base::persisted::Persisted;
use crate::base::protocol::{
    CallerRole, DelegatedCaller, Error, INCOGNITO, Kind, Provenance, Result, is_incognito, new_id,
};
use crate::base::sync::{Locked, blocking};
use crate::store::memfs::{MemFs, Signer};
use crate::store::record::Conversations;

const KEY_LEFT_OUT: &str =
    "That message held a key. It was replaced by [secret], so it is not kept, and the model does not get it.";

/// How long memory must be idle before its git objects are packed.
const REST_BEFORE_PACKING: Duration = Duration::from_mins(10);

pub struct Agent {
    pub id: String,
    pub memory: MemFs,
    pub backlog: Persisted<Backlog>,
    /// The labels of apps' conversations, by conversation id.
    pub labels: Persisted<BTreeMap<String, Label>>,
    /// Held while an app's conversation is chosen and claimed, so that the next request sees that choice.
    pub choosing: tokio::sync::Mutex<()>,
    profile: Mutex<Profile>,
    seed: Arc<Seed>,
    conversations: Arc<Conversations>,
    world: SharedWorld,
    /// The running turn of each conversation that has one.
    turns: Mutex<BTreeMap<String, Arc<Turn>>>,
    /// Held while a turn starts, is joined or ends, so that no message is lost to a race between these.
    turn_start: tokio::sync::Mutex<()>,
    snapshot: Mutex<Option<turn::MemorySnapshot>>,
    /// The cached memory listing, with the memory revisions that it was built from.
    cached_listing: Mutex<Option<([String; 3], prompt::MemoryListing)>>,
    retired: CancellationToken,
    /// Each `WorkGuard` holds this lock for reading, and a child token of `work_cancel`, which `quiesce` cancels.
    work_guards: Arc<tokio::sync::RwLock<()>>,
    work_cancel: Mutex<CancellationToken>,
    tasks: TaskTracker,
}

impl Agent {
    fn new(world: SharedWorld, profile: Profile, seed: Seed) -> Result<Arc<Self>> {
        let id = profile.id.clone();
        let seed = Arc::new(seed);
        let retired = CancellationToken::new();
        let signer = Signer {
            agent: id.clone(),
            seed: seed.clone(),
            clock: world.clock.clone(),
            mask: world.services.mask.clone(),
        };
        Ok(Arc::new(Self {
            memory: MemFs::new(&world.folder, signer, world.event_bus.clone()),
            backlog: Persisted::load(world.folder.profiles().join(&id).join("backlog.json")),
            labels: Persisted::load(world.folder.profiles().join(&id).join("labels.json")),
            conversations: Arc::new(Conversations::open(&world.folder.profiles().join(&id))?),
            profile: Mutex::new(profile),
            turns: Mutex::default(),
            choosing: tokio::sync::Mutex::default(),
            turn_start: tokio::sync::Mutex::default(),
            snapshot: Mutex::default(),
            cached_listing: Mutex::default(),
            work_guards: Arc::default(),
            work_cancel: Mutex::new(retired.child_token()),
            retired,
            tasks: TaskTracker::new(),
            id,
            seed,
            world,
        }))
    }

    pub fn profile(&self) -> Profile {
        self.profile.locked().clone()
    }

    /// Returns the id of each running turn, by conversation id.
    pub fn running_turns(&self) -> BTreeMap<String, String> {
        self.turns
            .locked()
            .iter()
            .map(|(conversation, turn)| (conversation.clone(), turn.id.clone()))
            .collect()
    }

    /// Starts a turn, or joins the running one, and returns the ids of the conversation and the turn. The
    /// message is on disk when this returns.
    pub async fn send(
        self: &Arc<Self>,
        conversation: &str,
        mut message: Message,
    ) -> Result<(String, String)> {
        tokio::join!(self.world.services.body.refresh_quickly(), self.world.bifrost.learn_keys());
        let has_key = self.world.services.mask.finds(message.text.as_bytes());
        let mut entries = message.take_entries()?;
        entries.extend(has_key.then(|| Kind::Notice { text: KEY_LEFT_OUT.into() }));
        let _turn_start = self.enter().await?;
        let conversation = match self.find_conversation(conversation).await? {
            Some(id) if message.follower.is_some() || is_incognito(&id) => id,
            found => self.make_current(found).await?,
        };
        if message.role == CallerRole::Agent {
            self.labels.change(|all| all.get_mut(&conversation).map(|label| label.is_shared = true)).await;
        }
        let turn = match self.turn_in(&conversation) {
            None => self.start(conversation.clone(), &message, entries).await?,
            Some(_) if message.follower.is_some() => {
                return Err(Error::Conflict("a turn is running in that conversation".into()));
            }
            Some(turn) if [&CallerRole::Agent, turn.role()].contains(&&message.role) => {
                turn.append(entries).await.map(|()| turn)?
            }
            Some(_) => {
                return Err(Error::Conflict(
                    "a turn with other rights is running in that conversation".into(),
                ));
            }
        };
        turn.notifies.fetch_or(message.notifies, Ordering::Relaxed);
        Ok((conversation, turn.id.clone()))
    }

    /// Starts a turn and spawns its task. The caller must hold the `turn_start` lock.
    async fn start(
        self: &Arc<Self>,
        conversation: String,
        message: &Message,
        entries: Vec<Kind>,
    ) -> Result<Arc<Turn>> {
        let settings = self.world.settings();
        let id = self.id.clone();
        let folder = message.folder.clone();
        let path_policy = blocking(move || PathPolicy::new(&settings, &id, folder.as_deref())).await;
        let delegate = DelegatedCaller {
            id: self.id.clone(),
            title: match &message.role {
                CallerRole::Agent => self.profile().name,
                other => format!("{} (for {})", self.profile().name, other.title()),
            },
            turn: new_id(if is_incognito(&conversation) { INCOGNITO } else { "turn" }),
            sees_private: message.role == CallerRole::Agent,
            role: message.role.clone(),
            remote_device: message.remote_device.clone(),
            provenance: Provenance::default(),
        };
        let id = delegate.turn.clone();
        let entries = [vec![prompt::now(self, &path_policy)], entries].concat();
        let kind = if is_incognito(&conversation) { TurnKind::Incognito } else { TurnKind::Conversation };
        let mut origin = TurnOrigin::new(kind, delegate, path_policy);
        // An incognito turn gets no tools, since every tool call is written to the trail.
        origin.max_rounds = if is_incognito(&conversation) { Some(0) } else { message.max_rounds };
        let turn = self.begin(id, conversation, origin, entries, message.follower.clone()).await?;
        turn.permit.locked().clone_from(&message.permit);
        let mut running = Box::pin(turn::run(self.clone(), turn.clone()));
        let revoked = message.revoked.clone();
        let stop = turn.stop.clone();
        self.tasks.spawn(async move {
            if revoked.run_until_cancelled(&mut running).await.is_none() {
                stop.cancel();
                running.await;
            }
        });
        Ok(turn)
    }

    /// Creates and registers a turn. The caller must hold the `turn_start` lock, and must then run the turn.
    async fn begin(
        &self,
        id: String,
        conversation: String,
        origin: TurnOrigin,
        entries: Vec<Kind>,
        follower: Option<Follower>,
    ) -> Result<Arc<Turn>> {
        let record = self.open_record(&conversation).await?;
        let turn = Arc::new(Turn::new(self, id, conversation.clone(), record, origin)?);
        if let Some(follower) = follower {
            turn.follow(follower).await?;
        }
        turn.append_from(&turn.origin.delegate.provenance, entries).await?;
        self.turns.locked().insert(conversation, turn.clone());
        self.announce();
        Ok(turn)
    }

    async fn begin_subtask(
        &self,
        conversation: String,
        origin: TurnOrigin,
        entries: Vec<Kind>,
    ) -> Result<Arc<Turn>> {
        let _turn_start = self.enter().await?;
        self.begin(new_id("turn"), conversation, origin, entries, None).await
    }

    /// Sends `follower` all events of a conversation's running turn, from its start. Returns the turn's id.
    pub async fn follow(&self, conversation: &str, follower: Follower) -> Result<Option<String>> {
        let _turn_start = self.enter().await?;
        let Some(turn) = self.turn_in(conversation) else { return Ok(None) };
        turn.follow(follower).await?;
        Ok(Some(turn.id.clone()))
    }

    fn maintain_memory(self: &Arc<Self>) {
        let memory = self.memory.clone();
        let body = self.world.services.body.clone();
        self.tasks.spawn(self.retired.clone().run_until_cancelled_owned(async move {
            if let Err(error) = memory.maintain(REST_BEFORE_PACKING, || body.has_time_to_spare()).await {
                tracing::warn!(
                    "edits in {} are noticed only at the next turn: {error}",
                    memory.dir().display()
                );
            }
        }));
    }

    /// Tells the agent that the user has raised a hand. The agent reads that at its next step, and decides
    /// whether to pause.
    pub async fn raise_hand(&self, turn: &str) -> Result<()> {
        let _turn_start = self.turn_start.lock().await;
        Ok(self.running(turn)?.append(vec![Kind::RaisedHand]).await?)
    }

    pub fn stop(&self, turn: &str) -> Result<()> {
        self.running(turn).map(|turn| turn.stop.cancel())
    }

    /// Stops every turn, waits until each has recorded its end, and refuses new ones.
    pub async fn retire(&self) {
        let turn_start = self.turn_start.lock().await;
        self.retired.cancel();
        drop(turn_start);
        self.tasks.close();
        self.tasks.wait().await;
    }

    pub fn is_retired(&self) -> bool {
        self.retired.is_cancelled()
    }

    async fn enter(&self) -> Result<tokio::sync::MutexGuard<'_, ()>> {
        let turn_start = self.turn_start.lock().await;
        if self.is_retired() {
            return Err(Error::Conflict("this agent is shutting down".into()));
        }
        Ok(turn_start)
    }

    fn announce(&self) {
        self.world.event_bus.publish(&Event::Agent { agent: self.id.clone() });
    }

    fn turn_in(&self, conversation: &str) -> Option<Arc<Turn>> {
        self.turns.locked().get(conversation).cloned()
    }

    fn running(&self, id: &str) -> Result<Arc<Turn>> {
        let found = self.turns.locked().values().find(|turn| turn.id == id).cloned();
        found.ok_or_else(|| Error::NotFound(format!("no turn {id:?} is running")))
    }
}
