//! Finds the conversation for a chat client that names none, and resends the history with each message.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::app_tools::{self, AppResult};
use super::{AppMessage, AppSession, TurnSubscription};
use crate::base::protocol::{
    Attachment, ConversationId, Entry, ImportedMessage, Kind, Result, TurnId, TurnOutcome,
};
use crate::base::{disk, text};
use crate::bifrost::ToolSpec;
use crate::mind::agent::{Agent, Label};

/// How many of an app's latest conversations are searched for a resent history.
const MAX_CONVERSATIONS: usize = 64;
/// An app may have this many labels for conversations that it finds by their history, before half are dropped.
/// Only the latest `MAX_CONVERSATIONS` can be found, and the file of labels is written whole at each change.
const MAX_LABELS: usize = 4 * MAX_CONVERSATIONS;
/// How many entries at the end of each conversation are compared.
const MAX_ENTRIES: usize = 120;

/// A chat client's request, which carries its whole conversation.
#[derive(Default)]
pub struct Resent {
    pub history: Vec<ImportedMessage>,
    /// The user's new message. It may be empty if there are `attachments` or `results`.
    pub text: String,
    pub attachments: Vec<Attachment>,
    /// The attachments of earlier messages. They are used only when the history starts a new conversation.
    pub earlier_attachments: Vec<Attachment>,
    pub instructions: String,
    pub tools: Vec<ToolSpec>,
    /// The results of the calls in the last reply.
    pub results: Vec<AppResult>,
}

/// A conversation's id, and its last entries.
type Recent = (ConversationId, Vec<Entry>);

/// The user's message and the agent's reply, both normalised by `text::comparable`.
#[derive(Default)]
struct Exchange {
    question: String,
    reply: String,
}

impl AppSession {
    /// Starts a turn in the conversation that matches the history. If none does, the history becomes a new one.
    pub async fn send_with_history(&self, agent: &Arc<Agent>, resent: Resent) -> Result<TurnSubscription> {
        let Resent { history, text, attachments, earlier_attachments, instructions, tools, results } = resent;
        let _one_at_a_time = agent.choosing.lock().await;
        let text = self.service.base.mask.apply(&text);
        let latest = self.latest_conversations(agent).await?;
        let known: Vec<_> = latest.iter().map(|(id, _)| id.clone()).collect();
        let (conversation, mut message) = if results.is_empty() {
            self.place_message(agent, latest, history, text).await?
        } else {
            self.place_results(agent, latest, history, text, &results).await?
        };
        if !known.contains(&conversation) {
            message.attachments.extend(earlier_attachments);
        }
        message.attachments.extend(attachments);
        let checksum = Some(disk::sha256_hex(instructions.as_bytes()));
        let last_checksum = agent.labels.read(|all| all.get(&conversation)?.instructions.clone()).await;
        let are_new = !instructions.trim().is_empty() && last_checksum != checksum;
        let instructions = are_new.then_some(instructions);
        let subscription =
            self.start_turn(agent, &conversation, AppMessage { instructions, tools, ..message }).await?;
        agent
            .labels
            .change(|all| all.get_mut(&conversation).map(|label| label.instructions = checksum))
            .await;
        Ok(subscription)
    }

    /// Returns the app's latest conversations in which no turn is running.
    async fn latest_conversations(&self, agent: &Agent) -> Result<Vec<Recent>> {
        let busy = agent.turns.ids();
        let is_free = |(id, label): &(&ConversationId, &Label)| {
            label.app == self.credential.id && !busy.contains_key(*id)
        };
        let free =
            agent.labels.read(|all| all.iter().filter(is_free).map(|(id, _)| id.clone()).collect()).await;
        let mut free: Vec<_> =
            agent.records.by_last_change(free).await?.into_iter().map(|(id, _)| id).collect();
        if free.len() > MAX_LABELS {
            // Only a conversation that was found by its history has a checksum. An app knows any other by its id.
            let is_spent =
                |label: &Label| label.instructions.is_some() && label.summary.is_none() && !label.is_usual;
            let old: BTreeSet<_> = free.split_off(MAX_LABELS / 2).into_iter().collect();
            agent.labels.change(|all| all.retain(|id, label| !(old.contains(id) && is_spent(label)))).await;
        }
        free.truncate(MAX_CONVERSATIONS);
        agent.records.latest_of(free, MAX_ENTRIES).await
    }

    async fn place_message(
        &self,
        agent: &Agent,
        latest: Vec<Recent>,
        history: Vec<ImportedMessage>,
        text: String,
    ) -> Result<(ConversationId, AppMessage)> {
        let (conversation, entries) = match self.find_by_history(latest, &history, &text) {
            Some(found) => found,
            None => (self.begin_with(agent, history).await?, Vec::new()),
        };
        let message = match after_unanswered(&text, &entries) {
            Some(new) if !new.trim().is_empty() => {
                AppMessage { text: new.to_owned(), ..AppMessage::default() }
            }
            new => AppMessage { is_retry: new.is_some(), text: text.clone(), ..AppMessage::default() },
        };
        Ok((conversation, message))
    }

    /// Finds the conversation whose calls `results` answer. If another model made the calls, or the client is
    /// regenerating the reply to them, the results are attached as text instead.
    async fn place_results(
        &self,
        agent: &Agent,
        latest: Vec<Recent>,
        history: Vec<ImportedMessage>,
        text: String,
        results: &[AppResult],
    ) -> Result<(ConversationId, AppMessage)> {
        let message = AppMessage { is_retry: text.trim().is_empty(), text, ..AppMessage::default() };
        let answered = |(id, entries): Recent| Some((id, app_tools::unrecorded(results, &entries)?));
        if let Some((conversation, results)) = latest.into_iter().find_map(answered) {
            return Ok((conversation, AppMessage { results, ..message }));
        }
        let outputs: Vec<_> = results.iter().map(|result| result.output.as_str()).collect();
        let attachments = vec![Attachment::of_text("the results of the app's tools", outputs.join("\n\n"))];
        Ok((self.begin_with(agent, history).await?, AppMessage { attachments, ..message }))
    }

    async fn begin_with(&self, agent: &Agent, history: Vec<ImportedMessage>) -> Result<ConversationId> {
        if history.is_empty() {
            return self.begin_conversation(agent, None).await;
        }
        self.label(agent, agent.records.import(history).await?, Label::default()).await
    }

    fn find_by_history(
        &self,
        latest: Vec<Recent>,
        history: &[ImportedMessage],
        text: &str,
    ) -> Option<Recent> {
        let comparable = |text: &str| text::comparable(&self.service.base.mask.apply(text));
        let resent = exchanges(history.iter().map(|it| (it.role == "user", comparable(&it.content))));
        let question = comparable(text);
        let mut latest = latest.into_iter();
        // A history without a user message is too little to match on. A first message therefore continues a
        // conversation only if that has the same message unanswered.
        if history.iter().all(|message| message.role != "user") {
            return latest.find(|(_, entries)| {
                entries.len() < MAX_ENTRIES
                    && after_unanswered(text, entries).is_some()
                    && replies(&recorded(entries)) == replies(&resent)
            });
        }
        let candidates =
            latest.filter_map(|found| Some((attempts_since(&resent, &question, &found.1)?, found)));
        candidates.min_by_key(|(attempts, _)| *attempts).map(|(_, found)| found)
    }
}

impl Exchange {
    /// Whether this recorded exchange matches the client's. The record can hold more than the client saw: an
    /// earlier message that failed, or the rest of a reply that the client stopped.
    fn matches_resent(&self, resent: &Self) -> bool {
        self.question.ends_with(&resent.question) && self.reply.starts_with(&resent.reply)
    }
}

/// If the history `resent` matches the end of `entries`, returns how many exchanges follow it. Those may only
/// be failed turns, or earlier attempts at `question` that the client is now regenerating.
fn attempts_since(resent: &[Exchange], question: &str, entries: &[Entry]) -> Option<usize> {
    let recorded = recorded(entries);
    let (last, earlier) = resent.split_last()?;
    let end = recorded.iter().rposition(|it| it.matches_resent(last))?;
    let are_attempts =
        recorded[end + 1..].iter().all(|it| it.reply.is_empty() || it.question.ends_with(question));
    // The record may have other attempts in between. If `entries` is truncated, the oldest exchanges cannot
    // be compared.
    let mut before = recorded[..end].iter().rev();
    let found = earlier.iter().rev().take_while(|resent| before.any(|it| it.matches_resent(resent))).count();
    let is_whole = found == earlier.len() || (entries.len() >= MAX_ENTRIES && (found > 0 || end <= 1));
    (are_attempts && is_whole).then_some(recorded.len() - 1 - end)
}

/// If `text` starts with the unanswered messages at the end of `entries`, returns the rest of `text`.
fn after_unanswered<'a>(text: &'a str, entries: &[Entry]) -> Option<&'a str> {
    let is_completed = |turn: &TurnId| {
        let is_its_end = |entry: &Entry| {
            entry.turn == *turn
                && matches!(entry.kind, Kind::Finished { outcome: TurnOutcome::Completed, .. })
        };
        entries.iter().any(is_its_end)
    };
    // A turn can also complete by handing calls to the app.
    let is_answer = |entry: &Entry| match entry.kind {
        Kind::Assistant { .. } => true,
        Kind::ToolCall(_) => is_completed(&entry.turn),
        _ => false,
    };
    let since_reply = entries.rsplit(is_answer).next()?;
    let unanswered: Vec<_> = since_reply
        .iter()
        .filter_map(
            |entry| if let Kind::User { text, .. } = &entry.kind { Some(text.as_str()) } else { None },
        )
        .collect();
    (0..unanswered.len()).find_map(|first| match text.strip_prefix(&unanswered[first..].join("\n\n"))? {
        "" => Some(""),
        rest => rest.strip_prefix("\n\n"),
    })
}

fn replies(exchanges: &[Exchange]) -> String {
    exchanges.iter().map(|it| it.reply.as_str()).collect()
}

fn recorded(entries: &[Entry]) -> Vec<Exchange> {
    exchanges(entries.iter().filter_map(|entry| match &entry.kind {
        Kind::User { text, .. } => Some((true, text::comparable(text))),
        Kind::Assistant { text, .. } => Some((false, text::comparable(text))),
        // The client was given this as the end of the reply.
        Kind::Finished { outcome: TurnOutcome::Completed | TurnOutcome::RoundLimit, detail }
            if !detail.is_empty() =>
        {
            Some((false, text::comparable(detail)))
        }
        _ => None,
    }))
}

/// Groups messages into exchanges. Each message's flag is true if the user wrote it.
fn exchanges(messages: impl Iterator<Item = (bool, String)>) -> Vec<Exchange> {
    let mut all = vec![Exchange::default()];
    for (is_from_user, text) in messages {
        match all.last_mut() {
            Some(last) if !is_from_user => last.reply.push_str(&text),
            Some(last) if last.reply.is_empty() => last.question.push_str(&text),
            _ => all.push(Exchange { question: text, reply: String::new() }),
        }
    }
    all
}
