//! The `Agent1` D-Bus interface: one agent's conversations, turns and settings.

use std::collections::HashMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use zbus::message::Header;
use zbus::object_server::SignalEmitter;
use zbus::{Connection, interface};

use super::{Dict, Error, RemoteDevice, clients, without_nul};
use crate::action::sandbox::{self, Variables};
use crate::base::protocol::{
    AgentInfo, AgentSettings, Attachment, CallerRole, ConversationId, ConversationInfo, Entry, Hit,
    ImportedMessage, Object, SearchOptions, TurnId,
};
use crate::mind::agent::{Agent, History, Message, Script};
use crate::service::Service;

const DEFAULT_PAGE: usize = 200;
const MAX_PAGE_SIZE: usize = 1000;

pub struct Agent1 {
    pub service: Arc<Service>,
    pub agent: Arc<Agent>,
    pub remote_device: RemoteDevice,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct SendOptions {
    pub outside_text: Option<String>,
    pub outside_source: Option<String>,
    pub attachments: Option<Vec<Attachment>>,
    pub workspace: Option<String>,
    pub variables: Option<Variables>,
    pub script: Option<Script>,
    pub compact: Option<bool>,
    pub notify: Option<bool>,
    pub model: Option<String>,
    #[serde(rename = "as")]
    pub role: Option<CallerRole>,
}

impl SendOptions {
    /// Returns options with this process's working directory as the workspace, and with its variables.
    pub fn from_here() -> Self {
        Self {
            workspace: std::env::current_dir().ok().and_then(|dir| dir.to_str().map(str::to_owned)),
            variables: Some(sandbox::of_terminal()),
            ..Self::default()
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ReflexReply {
    pub matched: bool,
    pub reply: String,
    pub done: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct HistoryOptions {
    pub limit: Option<usize>,
    pub before: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct HistoryPage {
    pub conversation: ConversationId,
    pub turn: Option<TurnId>,
    pub sequence: Option<u64>,
    pub text: Option<String>,
    pub reasoning: Option<String>,
    pub progress: Option<crate::base::protocol::Progress>,
}

#[interface(
    name = "org.souveraine.Agent1",
    proxy(default_service = "org.souveraine.Service1", visibility = "pub")
)]
impl Agent1 {
    /// Says something to the agent, and returns once it is on disk. "" is the current conversation,
    /// and the one spoken in becomes the current one. If a turn runs there, the text joins it.
    /// The turn's first signals can come before this reply, so subscribe first.
    /// Options: outside_text (s), data that is attached but not obeyed; outside_source (s), its name;
    /// attachments (aa{sv}), more such data, each with source and text (s) and pictures (as; files in base64);
    /// workspace (s), the absolute folder that the person is in, where a new turn may change files;
    /// as (s), fewer rights for the turn, as in Surfaces1.Call; notify (b), to have the answer as a
    /// notification too; model (s), the model for this turn alone; variables (a{sv}), those of the
    /// person's terminal, such as PATH, for commands; compact (b), to compact the conversation in place of
    /// saying anything; script (s), to leave the current conversation alone: "" then stands for the
    /// scripts' "last" conversation, or for a "new" one.
    #[zbus(out_args("conversation", "turn"))]
    async fn send(
        &self,
        conversation: &str,
        text: &str,
        options: Dict<SendOptions>,
    ) -> Result<(String, String), Error> {
        let SendOptions {
            outside_text,
            outside_source,
            attachments,
            workspace,
            variables,
            script,
            compact,
            notify,
            model,
            role,
        } = options.0;
        let folder = workspace
            .map(std::path::PathBuf::from)
            .filter(|folder| folder.is_absolute() && self.remote_device.is_none());
        let outside = outside_text.map(|text| Attachment::of_text(&outside_source.unwrap_or_default(), text));
        let (conversation, turn) = self
            .agent
            .send(
                conversation,
                Message {
                    text: text.to_owned(),
                    attachments: outside.into_iter().chain(attachments.unwrap_or_default()).collect(),
                    folder,
                    variables: variables.filter(|_| self.remote_device.is_none()).unwrap_or_default(),
                    script,
                    only_compacts: compact == Some(true),
                    role: role.unwrap_or_default(),
                    model: model.filter(|name| !name.trim().is_empty()),
                    notifies: notify == Some(true),
                    remote_device: self.remote_device.clone(),
                    ..Message::default()
                },
            )
            .await?;
        Ok((conversation.into(), turn.into()))
    }

    /// Carries out the reflex that the whole text matches, if any, and records it in the current conversation.
    /// It returns matched (b), and for a match reply (s), a few lines for the person, and done (b).
    async fn reflex(&self, text: &str) -> Result<Dict<ReflexReply>, Error> {
        let run = Box::pin(self.agent.reflex(text, self.remote_device.clone())).await?;
        Ok(Dict(
            run.map(|run| ReflexReply { matched: true, reply: run.reply, done: run.done })
                .unwrap_or_default(),
        ))
    }

    /// Says in a few words what Reflex would do with this text, or returns "" if it matches none.
    async fn find_reflex(&self, text: &str) -> String {
        let reflex = Box::pin(self.service.reflexes.find(text, self.remote_device.as_deref())).await;
        without_nul(reflex.map(|reflex| reflex.describe()).unwrap_or_default())
    }

    /// Tells the agent that the person wants to speak. It reads that at its next step, and decides.
    async fn raise_hand(&self, turn: &str) -> Result<(), Error> {
        Ok(self.agent.turns.raise_hand(&turn.into()).await?)
    }

    /// Stops a turn, whatever the agent wants. What it said so far is kept.
    fn stop(&self, turn: &str) -> Result<(), Error> {
        Ok(self.agent.turns.stop(&turn.into())?)
    }

    /// Begins a conversation, makes it the current one, and returns its id.
    async fn new_conversation(&self) -> Result<String, Error> {
        Ok(self.agent.new_conversation().await?.into())
    }

    /// Begins a conversation of which nothing is written to disk, and returns its id. The agent has
    /// no tools there, and no pass reads it. It is never the current one, and ends when the caller leaves.
    async fn new_incognito_conversation(
        &self,
        #[zbus(header)] header: Header<'_>,
        #[zbus(connection)] connection: &Connection,
    ) -> Result<String, Error> {
        let id = self.agent.records.create_incognito(clients::name(&header, connection))?;
        clients::forget_if_gone(&header, connection, &self.service).await;
        Ok(id.into())
    }

    /// The conversations in which something was said, the latest first: id, title, created and
    /// updated (s), and is_current (b).
    async fn list_conversations(&self) -> Result<Vec<Dict<ConversationInfo>>, Error> {
        Ok(self.agent.records.list().await?.into_iter().map(Dict).collect())
    }

    /// Makes one conversation of messages from elsewhere, and returns its id. Each has role and
    /// content (s), and perhaps name and time (s).
    async fn import_conversation(&self, messages: Vec<Dict<ImportedMessage>>) -> Result<String, Error> {
        Ok(self.agent.records.import(messages.into_iter().map(|message| message.0).collect()).await?.into())
    }

    /// Searches memory and all conversations, the best first: text, time and source (s), score (d),
    /// and either path or conversation, entry, role and perhaps speaker (s).
    /// Options: limit (u; 10, at most 200); since and until (s), each a day, a month or a year.
    /// With a period and no words, it lists that period, the oldest first.
    async fn search(&self, query: &str, options: Dict<SearchOptions>) -> Result<Vec<Dict<Hit>>, Error> {
        Ok(self.agent.search(query, &options.0, None).await?.hits.into_iter().map(Dict).collect())
    }

    /// The end of a conversation's record, oldest first, and a state with its id as conversation (s).
    /// While a turn runs, the state also has turn (s), sequence (x), the text and reasoning (s) that
    /// are not yet recorded, and perhaps progress (a{sv}). To catch up: subscribe, call this, and
    /// drop that turn's signals up to and including sequence.
    /// Options: limit (u; 200, at most 1000); before (s), an entry's id.
    #[zbus(out_args("entries", "state"))]
    async fn history(
        &self,
        conversation: &str,
        options: Dict<HistoryOptions>,
    ) -> Result<(Vec<Dict<Object>>, Dict<HistoryPage>), Error> {
        let limit = options.0.limit.unwrap_or(DEFAULT_PAGE).min(MAX_PAGE_SIZE);
        let History { conversation, entries, running } =
            self.agent.history(conversation, options.0.before, limit).await?;
        let state = match running {
            None => HistoryPage { conversation, ..HistoryPage::default() },
            Some((turn, partial)) => HistoryPage {
                conversation,
                turn: Some(turn),
                sequence: Some(partial.sequence),
                text: Some(partial.text),
                reasoning: Some(partial.reasoning),
                progress: partial.progress,
            },
        };
        Ok((entries.into_iter().map(Dict).collect(), Dict(state)))
    }

    /// Returns, in base64, a picture that an entry of the conversation names in its media.
    async fn read_blob(&self, conversation: &str, sha256: &str) -> Result<String, Error> {
        Ok(BASE64_STANDARD.encode(self.agent.records.blob(conversation, sha256).await?))
    }

    /// id, name, glyphs, public_key, created, memory_dir and workspace (s), is_default (b), max_tool_rounds (x),
    /// passes_off (as), and model (s), context_window (x) and bandwidth (s) where the agent has its own.
    fn describe(&self) -> Dict<AgentInfo> {
        Dict(self.service.agents.describe(&self.agent))
    }

    /// Changes any of name (s), model (s), context_window (u), max_tool_rounds (u), bandwidth and
    /// description (s), tags (as), metadata (a{sv}) and passes (a{sv}: a pass's name, and b for on or off).
    /// A model of "", a window of 0 or a bandwidth of "auto" goes back to the default.
    async fn configure(&self, settings: Dict<AgentSettings>) -> Result<(), Error> {
        Ok(self.service.agents.configure(&self.agent, settings.0).await?)
    }

    /// The agent's id, which never changes.
    #[zbus(property(emits_changed_signal = "const"))]
    fn id(&self) -> String {
        self.agent.id.to_string()
    }

    /// The agent's name.
    #[zbus(property)]
    fn name(&self) -> String {
        without_nul(self.agent.profile().name)
    }

    /// Four glyphs drawn from the agent's public key.
    #[zbus(property(emits_changed_signal = "const"))]
    fn glyphs(&self) -> String {
        self.service.agents.describe(&self.agent).glyphs
    }

    /// The id of the conversation that "" stands for. Empty before the first one.
    #[zbus(property)]
    fn current_conversation(&self) -> String {
        without_nul(&*self.agent.records.current().unwrap_or_default())
    }

    /// The running turns, by conversation.
    #[zbus(property)]
    fn turns(&self) -> HashMap<String, String> {
        self.agent
            .turns
            .ids()
            .into_iter()
            .map(|(conversation, turn)| (conversation.into(), turn.into()))
            .collect()
    }

    /// The background work that runs now: "subconscious", "reflection", "archivist", "heartbeat" or "".
    /// It sends none of a turn's signals.
    #[zbus(property)]
    fn pass(&self) -> String {
        self.service
            .consciousness
            .running(&self.agent.id)
            .map(crate::base::protocol::wire_name)
            .unwrap_or_default()
    }

    /// The person has opened a notification. Show them this conversation; "" is the current one.
    #[zbus(signal)]
    pub async fn opened(emitter: &SignalEmitter<'_>, conversation: &str) -> zbus::Result<()>;

    /// A sync has added another device's entries to this conversation, perhaps before the last. Read it again.
    #[zbus(signal)]
    pub async fn synced(emitter: &SignalEmitter<'_>, conversation: &str) -> zbus::Result<()>;

    /// More of the agent's speech. A turn's signals share one sequence, which counts from 1.
    #[zbus(signal)]
    pub async fn text(
        emitter: &SignalEmitter<'_>,
        turn: &str,
        sequence: u64,
        delta: &str,
    ) -> zbus::Result<()>;

    /// More of the model's reasoning, which is not speech.
    #[zbus(signal)]
    pub async fn reasoning(
        emitter: &SignalEmitter<'_>,
        turn: &str,
        sequence: u64,
        delta: &str,
    ) -> zbus::Result<()>;

    /// Why there is nothing to show yet, until the next signal: the stage is "loading", "reading"
    /// or "strain", and the detail is a line for the person.
    #[zbus(signal)]
    pub async fn progress(
        emitter: &SignalEmitter<'_>,
        turn: &str,
        sequence: u64,
        stage: &str,
        detail: &str,
    ) -> zbus::Result<()>;

    /// An entry is on disk: a message, a tool call, its result. The keys are the record's.
    /// A "step" entry ends the streamed text and reasoning, which then follow as entries.
    #[zbus(signal)]
    pub async fn recorded(
        emitter: &SignalEmitter<'_>,
        turn: &str,
        sequence: u64,
        conversation: &str,
        entry: Dict<Entry>,
    ) -> zbus::Result<()>;

    /// A turn's last signal. The outcome is "completed", "raised_hand", "stopped", "round_limit"
    /// or "failed", and the detail is empty or a sentence for the person.
    #[zbus(signal)]
    pub async fn finished(
        emitter: &SignalEmitter<'_>,
        turn: &str,
        outcome: &str,
        detail: &str,
    ) -> zbus::Result<()>;
}
