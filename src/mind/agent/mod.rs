//! An agent: its identity, its memory, its conversations and the turns that run in them.

mod aside;
mod backlog;
mod budget;
mod carryover;
mod conversations;
mod devices;
mod front_end;
mod indexing;
mod instructions;
mod message;
mod naming;
mod on_disk;
mod profile;
mod prompt;
mod prompt_cache;
mod quiesce;
mod records;
mod registry;
mod replica;
mod running;
mod search;
mod services;
mod skill_list;
mod turn;
mod view;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use backlog::Backlog;
pub use backlog::FinishedTurn;
pub use budget::Budget;
pub use conversations::Label;
pub use indexing::FEW_MISSING;
use indexing::Indexing;
use message::Follower;
pub use message::{MAX_MESSAGE_BYTES, Message, Permit, Script};
pub use profile::{LlmConfig, Profile};
use prompt_cache::PromptCache;
pub use quiesce::QuiesceGuard;
use quiesce::WorkGuards;
pub use records::Records;
pub use registry::AgentRegistry;
pub use replica::Received;
use running::RunningTurns;
pub use services::TurnServices;
pub use turn::{History, PassInput, RunSummary};
use turn::{Turn, TurnKind, TurnOrigin};

use crate::action::authority::PathPolicy;
use crate::base::Base;
use crate::base::identity::Seed;
use crate::base::nervous::Event;
use crate::base::persisted::Persisted;
use crate::base::protocol::{
    AgentId, Baseline, CallerRole, ConversationId, DelegatedCaller, DeviceInfo, Error, Kind, Result, TurnId,
};
use crate::base::sync::{Locked, blocking};
use crate::store::memfs::{MemFs, Signer};
use crate::store::recall::Recall;
use crate::store::todos;

const KEY_MASKED_NOTICE: &str = "That message contained a key. It was replaced by [secret], so it is neither stored nor sent to the model.";

/// How long memory must be idle before its git objects are packed.
const IDLE_BEFORE_PACKING: Duration = Duration::from_mins(10);

pub struct Agent {
    pub id: AgentId,
    pub memory: MemFs,
    pub records: Records,
    pub turns: RunningTurns,
    pub work_guards: WorkGuards,
    pub backlog: Persisted<Backlog>,
    /// The labels of apps' conversations, by conversation id.
    pub labels: Persisted<BTreeMap<ConversationId, Label>>,
    /// The devices of an encrypted sync, as of the last sync. It is empty without one.
    pub devices: Persisted<Vec<DeviceInfo>>,
    /// Held while an app's conversation is chosen and claimed, so that the next request sees that choice.
    pub choosing: tokio::sync::Mutex<()>,
    indexing: Indexing,
    profile: Mutex<Profile>,
    seed: Arc<Seed>,
    prompt_cache: Arc<PromptCache>,
    base: Base,
    services: Arc<TurnServices>,
}

/// What every agent is built with.
#[derive(Clone)]
pub struct AgentFactory {
    pub base: Base,
    pub recall: Arc<Recall>,
    pub services: Arc<TurnServices>,
}

impl AgentFactory {
    /// Blocks on disk I/O.
    fn build(&self, profile: Profile, seed: Seed) -> Result<Arc<Agent>> {
        let Self { base, recall, services } = self.clone();
        let id = profile.id.clone();
        let dir = base.folder.profile(&id);
        let seed = Arc::new(seed);
        let signer = Signer {
            agent: id.clone(),
            seed: seed.clone(),
            clock: base.clock.clone(),
            mask: base.mask.clone(),
        };
        let memory = MemFs::new(&base.folder, signer, base.event_bus.clone());
        let turns = RunningTurns::default();
        Ok(Arc::new(Agent {
            records: Records::load(base.clone(), memory.clone(), recall)?,
            work_guards: WorkGuards::new(turns.retired.clone()),
            backlog: Persisted::load(dir.join("backlog.json")),
            labels: Persisted::lazy(dir.join("labels.json")),
            devices: Persisted::load(dir.join("devices.json")),
            choosing: tokio::sync::Mutex::default(),
            indexing: Indexing::default(),
            profile: Mutex::new(profile),
            prompt_cache: Arc::default(),
            id,
            memory,
            turns,
            seed,
            base,
            services,
        }))
    }
}

impl Agent {
    pub fn profile(&self) -> Profile {
        self.profile.locked().clone()
    }

    /// Starts a turn, or joins the running one, and returns the ids of the conversation and the turn. The
    /// message is on disk when this returns.
    pub async fn send(
        self: &Arc<Self>,
        conversation: &str,
        mut message: Message,
    ) -> Result<(ConversationId, TurnId)> {
        let tools = &self.services.tools;
        tokio::join!(
            tools.body.refresh_quickly(),
            tools.calendars.upcoming(),
            self.services.bifrost.learn_keys()
        );
        let has_key = self.base.mask.finds(message.text.as_bytes());
        let (mut entries, pictures) =
            Box::pin(message.take_entries(&self.base.settings().environment)).await?;
        if has_key {
            entries.push(Kind::Notice { text: KEY_MASKED_NOTICE.into() });
        }
        let _lock = self.turns.enter().await?;
        let conversation = match self.records.find(conversation).await? {
            _ if let Some(script) = message.script.filter(|_| conversation.is_empty()) => {
                self.conversation_for(script, &message.role).await?
            }
            Some(id) if message.follower.is_some() || message.script.is_some() || id.is_incognito() => id,
            found => self.make_current(found).await?,
        };
        let is_unshared =
            |all: &BTreeMap<_, Label>| all.get(&conversation).is_some_and(|label| !label.is_shared);
        if message.role == CallerRole::Agent && self.labels.read(is_unshared).await {
            self.labels.change(|all| all.get_mut(&conversation).map(|label| label.is_shared = true)).await;
        }
        let running = self.turns.in_conversation(&conversation);
        running.iter().try_for_each(|running| check_may_join(running, &message))?;
        for picture in pictures {
            picture.store(self.records.conversations.blobs(&conversation)).await?;
        }
        let turn = if let Some(running) = running {
            running.append(entries).await?;
            running
        } else {
            self.start(conversation.clone(), &message, entries).await?
        };
        turn.notifies.fetch_or(message.notifies, Ordering::Relaxed);
        Ok((conversation, turn.id.clone()))
    }

    /// Starts a turn and spawns its task. The caller must hold the lock of `turns`.
    async fn start(
        self: &Arc<Self>,
        conversation: ConversationId,
        message: &Message,
        mut entries: Vec<Kind>,
    ) -> Result<Arc<Turn>> {
        let path_policy = self.path_policy(message.folder.clone()).await;
        let is_incognito = conversation.is_incognito();
        // Both may write to the disk.
        if !is_incognito {
            tokio::join!(self.count_todos(), self.warm_up_recall(&message.role));
        }
        let id = if is_incognito { TurnId::generate_incognito() } else { TurnId::generate() };
        let delegate = DelegatedCaller {
            id: self.id.to_string(),
            title: match &message.role {
                CallerRole::Agent => self.profile().name,
                other => format!("{} (for {})", self.profile().name, other.title()),
            },
            turn: Some(id.clone()),
            sees_private: message.role == CallerRole::Agent,
            role: message.role.clone(),
            remote_device: message.remote_device.clone(),
            ..DelegatedCaller::default()
        };
        // An app's results continue a tool round, which the context must not interrupt.
        let results = entries.iter().take_while(|entry| matches!(entry, Kind::ToolResult(_))).count();
        if !message.only_compacts && (results == 0 || results < entries.len()) {
            entries.insert(results, self.opening_context(&path_policy, &message.role).await);
        }
        let kind = if is_incognito { TurnKind::Incognito } else { TurnKind::Conversation };
        let mut origin = TurnOrigin::new(kind, delegate, path_policy);
        // An incognito turn gets no tools, since every tool call is written to the trail.
        origin.max_rounds = if is_incognito { Some(0) } else { message.max_rounds };
        origin.variables = Arc::new(message.variables.clone());
        origin.only_compacts = message.only_compacts;
        origin.model.clone_from(&message.model);
        origin.app_tools.clone_from(&message.app_tools);
        let turn = self.begin(id, conversation, origin, entries, message.follower.clone()).await?;
        turn.permit.locked().clone_from(&message.permit);
        let mut running = Box::pin(turn::run(self.clone(), turn.clone()));
        let revoked = message.revoked.clone();
        let stop = turn.stop.clone();
        self.turns.tasks.spawn(async move {
            if revoked.run_until_cancelled(&mut running).await.is_none() {
                stop.cancel();
                running.await;
            }
        });
        Ok(turn)
    }

    /// Creates and registers a turn. The caller must hold the lock of `turns`, and must then run the turn.
    async fn begin(
        &self,
        id: TurnId,
        conversation: ConversationId,
        origin: TurnOrigin,
        entries: Vec<Kind>,
        follower: Option<Follower>,
    ) -> Result<Arc<Turn>> {
        let record = self.records.open(&conversation).await?;
        let turn = Arc::new(Turn::new(self, id, conversation, record, origin)?);
        if let Some(follower) = follower {
            turn.follow(follower).await?;
        }
        turn.append_from(&turn.origin.delegate.provenance, entries).await?;
        self.turns.insert(turn.clone());
        self.announce();
        Ok(turn)
    }

    async fn begin_subtask(
        &self,
        conversation: ConversationId,
        origin: TurnOrigin,
        entries: Vec<Kind>,
    ) -> Result<Arc<Turn>> {
        let _lock = self.turns.enter().await?;
        self.begin(TurnId::generate(), conversation, origin, entries, None).await
    }

    /// Sends `follower` all events of a conversation's running turn, from its start. Returns the turn's id.
    pub async fn follow(&self, conversation: &ConversationId, follower: Follower) -> Result<Option<TurnId>> {
        let _lock = self.turns.enter().await?;
        let Some(turn) = self.turns.in_conversation(conversation) else { return Ok(None) };
        turn.follow(follower).await?;
        Ok(Some(turn.id.clone()))
    }

    fn maintain_memory(self: &Arc<Self>) {
        let memory = self.memory.clone();
        let body = self.services.tools.body.clone();
        self.turns.tasks.spawn(self.turns.retired.clone().run_until_cancelled_owned(async move {
            if let Err(error) = memory.maintain(IDLE_BEFORE_PACKING, || body.has_time_to_spare()).await {
                tracing::warn!(
                    "cannot watch {}, so edits there are noticed only at the next turn: {error}",
                    memory.dir().display()
                );
            }
        }));
    }

    async fn path_policy(&self, workspace: Option<PathBuf>) -> PathPolicy {
        let settings = self.base.settings();
        let id = self.id.clone();
        blocking(move || PathPolicy::new(&settings, &id, workspace.as_deref())).await
    }

    /// Updates the count that opens a turn. An editor, an undo or a sync may have changed a todo since the last.
    async fn count_todos(&self) {
        let now = self.base.clock.now();
        let count = self.memory.with(move |store| {
            store.commit_external_edits();
            todos::recount(store, &now)
        });
        if let Err(error) = count.await {
            tracing::warn!("the todos cannot be counted: {error}");
        }
    }

    /// Returns the context that opens each turn.
    async fn opening_context(&self, path_policy: &PathPolicy, role: &CallerRole) -> Kind {
        let tools = &self.services.tools;
        let may_know_events = *role == CallerRole::Agent && self.services.gate.allows_read("calendar.agenda");
        let events = tools.calendars.summary().filter(|_| may_know_events);
        // Departures and devices tell of the user's habits, so an app's turn gets neither.
        let may_read_body = role.is_own() && self.services.gate.allows_read("body");
        let baselines = if may_read_body { tools.body.baselines() } else { Vec::new() };
        let devices = self.devices_summary().await.filter(|_| may_read_body);
        let facts = baselines.iter().filter_map(Baseline::departure_with_pid).chain(devices).chain(events);
        prompt::now(&self.base.clock, &tools.body, facts, &self.memory, path_policy)
    }

    fn announce(&self) {
        self.base.event_bus.publish(&Event::Agent { agent: self.id.clone() });
    }
}

/// Fails unless `message` may be added to a turn that is already running.
fn check_may_join(turn: &Turn, message: &Message) -> Result<()> {
    if message.follower.is_some() || message.only_compacts {
        return Err(Error::Conflict("a turn is running in that conversation".into()));
    }
    if message.role != CallerRole::Agent && message.role != *turn.role() {
        return Err(Error::Conflict("a turn with other rights is running in that conversation".into()));
    }
    if message.model.is_some() && message.model != turn.origin.model {
        return Err(Error::Conflict("a turn with another model is running in that conversation".into()));
    }
    Ok(())
}
