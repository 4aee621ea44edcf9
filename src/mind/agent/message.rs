//! A message to an agent, with the options of the turn that it starts.

use std::path::PathBuf;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::action::sandbox::Variables;
use crate::base::nervous::TurnEvent;
use crate::base::protocol::{CallResult, CallerRole, Error, Kind, Result};
use crate::bifrost::ToolSpec;

pub const MAX_MESSAGE_BYTES: usize = 1024 * 1024;

pub type Follower = tokio::sync::mpsc::Sender<TurnEvent>;

/// A permit that counts against a concurrency limit until its last clone is dropped.
pub type Permit = Arc<dyn Send + Sync>;

/// Where a script's message goes if it names no conversation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Script {
    /// To the conversation that scripts with the same rights used last.
    Last,
    New,
}

/// A message from the user or an app.
#[derive(Default)]
pub struct Message {
    pub text: String,
    /// Whether the record already has this text, without a reply.
    pub is_retry: bool,
    /// An attachment, as the name of its source and its text.
    pub outside: Option<(String, String)>,
    /// The user's working directory, which becomes the workspace of a new turn.
    pub folder: Option<PathBuf>,
    /// The variables of the user's terminal, for commands.
    pub variables: Variables,
    /// Set for a script's message, which neither goes to the current conversation nor changes which that is.
    pub script: Option<Script>,
    /// Whether the turn compacts the conversation, and does nothing else. The message then has no text.
    pub only_compacts: bool,
    /// The role, and so the rights, of the turn that this message starts.
    pub role: CallerRole,
    /// Whether the reply is also sent as a notification.
    pub notifies: bool,
    /// An app's own instructions to the agent, separate from its user's message.
    pub instructions: Option<String>,
    pub max_rounds: Option<u32>,
    /// The model for the turn that this message starts, in place of the agent's.
    pub model: Option<String>,
    /// An app's own tools, and the results of their calls in the previous turn.
    pub app_tools: Vec<ToolSpec>,
    pub app_results: Vec<CallResult>,
    pub remote_device: Option<String>,
    /// Receives the turn's events. A message with a follower never joins a running turn, and does not change
    /// which conversation is current.
    pub follower: Option<Follower>,
    /// Cancelling this token stops the turn that the message starts, even if that turn has lost its follower.
    pub revoked: CancellationToken,
    /// A permit that is held until the message's turn has ended.
    pub permit: Option<Permit>,
}

impl Message {
    pub(super) fn take_entries(&mut self) -> Result<Vec<Kind>> {
        if self.only_compacts {
            return Ok(Vec::new());
        }
        if self.text.trim().is_empty() && !self.is_retry {
            return Err(Error::InvalidArgument("the message is empty".into()));
        }
        let attached =
            self.outside.iter().map(|(_, text)| text).chain(self.app_results.iter().map(|it| &it.output));
        if attached.chain([&self.text]).any(|text| text.len() > MAX_MESSAGE_BYTES) {
            return Err(Error::InvalidArgument(
                "a message, or what is attached to it, may hold at most 1 MiB".into(),
            ));
        }
        let mut entries: Vec<_> = self.app_results.drain(..).map(Kind::ToolResult).collect();
        if let Some(text) = self.instructions.take() {
            entries.push(Kind::context("the app that this comes through", text));
        }
        if let Some((source, text)) = self.outside.take() {
            entries.push(Kind::Outside { source, text });
        }
        if !self.is_retry {
            entries.push(Kind::User { text: std::mem::take(&mut self.text), name: None });
        }
        Ok(entries)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_and_its_attachment_hold_1_mib_each() {
        const MIB: usize = 1 << 20;
        let is_taken = |(said, attached): (usize, usize)| {
            let outside = Some(("a file".into(), "x".repeat(attached)));
            Message { text: "x".repeat(said), outside, ..Message::default() }.take_entries().is_ok()
        };
        assert_eq!([(MIB, MIB), (MIB + 1, 1), (1, MIB + 1)].map(is_taken), [true, false, false]);
    }
}
