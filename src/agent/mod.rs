//! An agent: its identity, its memory, its conversations and the turns that run in them.

mod aside;
mod backlog;
mod carry;
mod profile;
mod prompt;
mod roster;
mod spending;
mod turn;
mod view;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

use backlog::Backlog;
pub use backlog::Ended;
use profile::Profile;
pub use roster::Roster;
use spending::Spending;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
pub use turn::{Account, Assignment, History};
use turn::{Brief, Turn};

use crate::authority::Fence;
use crate::bifrost::Bifrost;
use crate::clock::Clock;
use crate::config::Settings;
use crate::folder::Folder;
use crate::identity::Seed;
use crate::kept::Kept;
use crate::memfs::{MemFs, Signer};
use crate::nervous::{Event, Nerves};
use crate::protocol::{
    ConversationInfo, Deputy, Error, Hit, ImportedMessage, Kind, Mandate, Result, SearchOptions, new_id,
};
use crate::recall::{Corpus, Query, Recall};
use crate::record::{Conversations, Record};
use crate::sensorium::Reach;
use crate::sync::{Locked, blocking};

pub const MAX_MESSAGE_BYTES: usize = 1024 * 1024;

/// How long memory must be still before it is packed.
const REST_BEFORE_PACKING: Duration = Duration::from_mins(10);

/// What all agents share.
pub struct World {
    pub folder: Folder,
    pub bifrost: Bifrost,
    pub reach: Reach,
    pub clock: Clock,
    pub nerves: Nerves,
    pub recall: Recall,
    pub spending: Kept<Spending>,
    /// Set once the agents are loaded.
    pub roster: OnceLock<Weak<Roster>>,
}

impl World {
    fn roster(&self) -> Option<Arc<Roster>> {
        self.roster.get()?.upgrade()
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.reach.gate.settings()
    }

    /// Whether background work has used up today's tokens.
    pub async fn is_over_cap(&self) -> bool {
        let spent = self.spending.read(|spending| spending.in_background(self.clock.now().date())).await;
        spent >= self.settings().config.consciousness.daily_tokens
    }
}

/// What a person sends.
pub struct Message {
    pub text: String,
    /// Attached data, and a name for where it came from.
    pub outside: Option<(String, String)>,
    /// The folder that the person is in, which becomes the workspace of a new turn.
    pub folder: Option<PathBuf>,
    /// The rights of the turn that it starts.
    pub mandate: Mandate,
    /// The answer is to be a notification too.
    pub notifies: bool,
}

pub struct Agent {
    pub id: String,
    pub memory: MemFs,
    pub backlog: Kept<Backlog>,
    profile: Mutex<Profile>,
    seed: Arc<Seed>,
    conversations: Arc<Conversations>,
    world: Arc<World>,
    /// The running turn of each conversation that has one.
    turns: Mutex<BTreeMap<String, Arc<Turn>>>,
    /// Held while a turn starts, is joined or ends, so that no message falls between the three.
    doorway: tokio::sync::Mutex<()>,
    familiar: Mutex<Option<turn::Familiar>>,
    retired: CancellationToken,
    tasks: TaskTracker,
}

impl Agent {
    fn new(world: Arc<World>, profile: Profile, seed: Seed) -> Result<Arc<Self>> {
        let (id, seed) = (profile.id.clone(), Arc::new(seed));
        let signer = Signer { agent: id.clone(), seed: seed.clone(), clock: world.clock.clone() };
        Ok(Arc::new(Self {
            memory: MemFs::new(&world.folder, signer, world.reach.mask.clone(), world.nerves.clone()),
            backlog: Kept::load(world.folder.profiles().join(&id).join("backlog.json")),
            conversations: Arc::new(Conversations::open(&world.folder.profiles().join(&id))?),
            profile: Mutex::new(profile),
            turns: Mutex::default(),
            doorway: tokio::sync::Mutex::default(),
            familiar: Mutex::default(),
            retired: CancellationToken::new(),
            tasks: TaskTracker::new(),
            id,
            seed,
            world,
        }))
    }

    pub fn profile(&self) -> Profile {
        self.profile.locked().clone()
    }

    pub fn current_conversation(&self) -> Option<String> {
        self.conversations.current()
    }

    /// Each running turn's id, by its conversation.
    pub fn running_turns(&self) -> BTreeMap<String, String> {
        self.turns
            .locked()
            .iter()
            .map(|(conversation, turn)| (conversation.clone(), turn.id.clone()))
            .collect()
    }

    pub async fn conversations(&self) -> Result<Vec<ConversationInfo>> {
        self.with_conversations(|all| Ok(all.list()?)).await
    }

    pub async fn new_conversation(&self) -> Result<String> {
        let _doorway = self.enter().await?;
        self.make_current(None).await
    }

    /// Starts a turn, or joins the one that runs. The message is on disk when this returns.
    /// Gives the ids of the conversation and the turn.
    pub async fn send(self: &Arc<Self>, conversation: &str, message: Message) -> Result<(String, String)> {
        tokio::join!(self.world.reach.body.glance(), self.world.bifrost.learn_keys());
        let (settings, id, folder) = (self.world.settings(), self.id.clone(), message.folder.clone());
        let (mandate, notifies) = (message.mandate.clone(), message.notifies);
        let entries = message.into_entries()?;
        let _doorway = self.enter().await?;
        let conversation = self.make_current(self.find_conversation(conversation).await?).await?;
        if let Some(turn) = self.turn_in(&conversation) {
            if ![&Mandate::Agent, turn.mandate()].contains(&&mandate) {
                return Err(Error::Conflict(
                    "a turn with other rights is running in that conversation".into(),
                ));
            }
            turn.append(entries).await?;
            turn.notifies.fetch_or(notifies, Ordering::Relaxed);
            return Ok((conversation, turn.id.clone()));
        }
        let fence = blocking(move || Fence::new(&settings, &id, folder.as_deref())).await;
        let deputy = Deputy {
            id: self.id.clone(),
            title: match &mandate {
                Mandate::Agent => self.profile().name,
                other => format!("{} (for {})", self.profile().name, other.title()),
            },
            turn: new_id("turn"),
            sees_private: mandate == Mandate::Agent,
            mandate,
        };
        let entries = [vec![prompt::now(self, &fence)], entries].concat();
        let turn =
            self.begin(deputy.turn.clone(), conversation.clone(), Brief::new(deputy, fence), entries).await?;
        turn.notifies.store(notifies, Ordering::Relaxed);
        self.tasks.spawn(turn::run(self.clone(), turn.clone()));
        Ok((conversation, turn.id.clone()))
    }

    /// The caller holds the doorway, and must run the turn.
    async fn begin(
        &self,
        id: String,
        conversation: String,
        brief: Brief,
        entries: Vec<Kind>,
    ) -> Result<Arc<Turn>> {
        let record = self.open_record(&conversation).await?;
        let turn = Arc::new(Turn::new(self, id, conversation.clone(), record, brief));
        turn.append(entries).await?;
        self.turns.locked().insert(conversation, turn.clone());
        self.announce();
        Ok(turn)
    }

    async fn begin_errand(&self, brief: Brief, entries: Vec<Kind>) -> Result<Arc<Turn>> {
        let _doorway = self.enter().await?;
        self.begin(new_id("turn"), Conversations::errand_id(), brief, entries).await
    }

    /// As the owner sees it, or else as `deputy` may.
    pub async fn search(
        self: &Arc<Self>,
        text: &str,
        options: &SearchOptions,
        deputy: Option<&Deputy>,
    ) -> Result<Vec<Hit>> {
        let mut query = Query::new(text, options, self.world.clock.now().time_zone().clone())?;
        if let Some(deputy) = deputy {
            (query.with_private, query.except_turn) = (deputy.sees_private, deputy.turn.clone());
        }
        let this = self.clone();
        blocking(move || {
            this.world.recall.search(
                &Corpus { agent: &this.id, memory: &this.memory, conversations: &this.conversations },
                &query,
            )
        })
        .await
    }

    /// Gives the new conversation's id. The current one stays as it is.
    pub async fn import(&self, messages: Vec<ImportedMessage>) -> Result<String> {
        let (now, mask) = (self.world.clock.now().timestamp(), self.world.reach.mask.clone());
        self.with_conversations(move |all| all.import(messages, now, &mask)).await
    }

    fn tend_memory(self: &Arc<Self>) {
        let (memory, body) = (self.memory.clone(), self.world.reach.body.clone());
        self.tasks.spawn(self.retired.clone().run_until_cancelled_owned(async move {
            if let Err(error) = memory.tend(REST_BEFORE_PACKING, || body.has_time_to_spare()).await {
                tracing::warn!(
                    "edits in {} are noticed only at the next turn: {error}",
                    memory.dir().display()
                );
            }
        }));
    }

    /// Tells the agent, who reads it at its next step and decides.
    pub async fn raise_hand(&self, turn: &str) -> Result<()> {
        let _doorway = self.doorway.lock().await;
        Ok(self.running(turn)?.append(vec![Kind::RaisedHand]).await?)
    }

    pub fn stop(&self, turn: &str) -> Result<()> {
        self.running(turn).map(|turn| turn.stop.cancel())
    }

    /// The last `limit` entries before the entry `before`, and where a running turn stands.
    pub async fn history(&self, conversation: &str, before: Option<String>, limit: usize) -> Result<History> {
        let _doorway = self.enter().await?;
        let Some(conversation) = self.find_conversation(conversation).await? else {
            return Ok(History::default());
        };
        if let Some(turn) = self.turn_in(&conversation) {
            return Ok(turn.history(before, limit).await?);
        }
        let entries = self.open_record(&conversation).await?.page(before, limit).await?;
        Ok(History { conversation, entries, ..History::default() })
    }

    /// Stops every turn, waits until each has written its end, and takes no more.
    pub async fn retire(&self) {
        let doorway = self.doorway.lock().await;
        self.retired.cancel();
        drop(doorway);
        self.tasks.close();
        self.tasks.wait().await;
    }

    async fn enter(&self) -> Result<tokio::sync::MutexGuard<'_, ()>> {
        let doorway = self.doorway.lock().await;
        if self.retired.is_cancelled() {
            return Err(Error::Conflict("this agent is shutting down".into()));
        }
        Ok(doorway)
    }

    fn announce(&self) {
        self.world.nerves.publish(&Event::Agent { agent: self.id.clone() });
    }

    fn turn_in(&self, conversation: &str) -> Option<Arc<Turn>> {
        self.turns.locked().get(conversation).cloned()
    }

    fn running(&self, id: &str) -> Result<Arc<Turn>> {
        let found = self.turns.locked().values().find(|turn| turn.id == id).cloned();
        found.ok_or_else(|| Error::NotFound(format!("no turn {id:?} is running")))
    }

    async fn open_record(&self, conversation: &str) -> Result<Record> {
        Ok(Record::open(
            self.conversations.path(conversation),
            self.world.clock.clone(),
            self.world.reach.mask.clone(),
        )
        .await?)
    }

    async fn find_conversation(&self, wanted: &str) -> Result<Option<String>> {
        let wanted = wanted.to_owned();
        self.with_conversations(move |all| all.find(&wanted)).await
    }

    /// With `None`, makes a new conversation first.
    async fn make_current(&self, id: Option<String>) -> Result<String> {
        if let Some(id) = id.clone().filter(|id| self.current_conversation().as_ref() == Some(id)) {
            return Ok(id);
        }
        let switch = move |all: &Conversations| {
            let id = id.map_or_else(|| all.create(), Ok)?;
            all.make_current(&id)?;
            Ok(id)
        };
        self.with_conversations(switch).await.inspect(|_| self.announce())
    }

    async fn with_conversations<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Conversations) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let conversations = self.conversations.clone();
        blocking(move || work(&conversations)).await
    }
}

impl Message {
    fn into_entries(self) -> Result<Vec<Kind>> {
        if self.text.trim().is_empty() {
            return Err(Error::InvalidArgument("the message is empty".into()));
        }
        if self.text.len().max(self.outside.as_ref().map_or(0, |(_, text)| text.len())) > MAX_MESSAGE_BYTES {
            return Err(Error::InvalidArgument(
                "a message, or what is attached to it, may hold at most 1 MiB".into(),
            ));
        }
        let outside = self.outside.map(|(source, text)| Kind::Outside { source, text });
        Ok(outside.into_iter().chain([Kind::User { text: self.text, name: None }]).collect())
    }
}
