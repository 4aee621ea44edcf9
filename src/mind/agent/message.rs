//! A message to an agent, with the options of the turn that it starts.

use std::path::PathBuf;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::action::convert::Picture;
use crate::action::sandbox::Variables;
use crate::base::config::Environment;
use crate::base::nervous::TurnEvent;
use crate::base::protocol::{Attachment, CallResult, CallerRole, Error, Kind, Result};
use crate::base::text;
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
    pub attachments: Vec<Attachment>,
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
    /// Returns the message's entries, and the pictures that they refer to.
    pub(super) async fn take_entries(
        &mut self,
        environment: &Environment,
    ) -> Result<(Vec<Kind>, Vec<Picture>)> {
        if self.only_compacts {
            return Ok(Default::default());
        }
        self.attachments.retain(|attachment| !attachment.is_empty());
        self.check().map_err(|why| Error::InvalidArgument(why.into()))?;
        let mut entries: Vec<_> = self.app_results.drain(..).map(Kind::ToolResult).collect();
        if let Some(text) = self.instructions.take() {
            entries.push(Kind::context("the app that this comes through", text));
        }
        let mut all_pictures = Vec::new();
        for Attachment { source, text, pictures } in std::mem::take(&mut self.attachments) {
            let source =
                if source.trim().is_empty() { "attachment".into() } else { text::headline(&source, 300) };
            let mut media = Vec::new();
            for base64 in pictures {
                let picture = Picture::from_base64(&base64, environment).await;
                let picture = picture.map_err(|why| Error::InvalidArgument(format!("{source}: {why}")))?;
                media.push(picture.part());
                all_pictures.push(picture);
            }
            entries.push(Kind::Outside { source, text, media });
        }
        if !self.is_retry {
            entries.push(Kind::User { text: std::mem::take(&mut self.text), name: None });
        }
        Ok((entries, all_pictures))
    }

    fn check(&self) -> std::result::Result<(), &'static str> {
        if self.text.trim().is_empty() && self.attachments.is_empty() && !self.is_retry {
            return Err("the message is empty");
        }
        let attached = self.attachments.iter().map(|it| &it.text);
        let results = self.app_results.iter().map(|it| &it.output);
        if attached.chain(results).chain([&self.text]).any(|text| text.len() > MAX_MESSAGE_BYTES) {
            return Err("a message, or what is attached to it, may hold at most 1 MiB");
        }
        let pictures: usize = self.attachments.iter().map(|it| it.pictures.len()).sum();
        if pictures.max(self.attachments.len()) > Attachment::MAX {
            return Err("a message may have at most 20 attachments, and at most 20 pictures");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_and_its_attachment_hold_1_mib_each() {
        const MIB: usize = 1 << 20;
        let is_taken = |(said, attached): (usize, usize)| {
            let attachments = vec![Attachment::of_text("a file", "x".repeat(attached))];
            Message { text: "x".repeat(said), attachments, ..Message::default() }.check().is_ok()
        };
        assert_eq!([(MIB, MIB), (MIB + 1, 1), (1, MIB + 1)].map(is_taken), [true, false, false]);
    }

    #[test]
    fn a_message_has_20_attachments_and_20_pictures() {
        let is_taken = |(count, pictures): (usize, usize)| {
            let attachment = Attachment { pictures: vec![String::new(); pictures], ..Attachment::default() };
            Message { attachments: vec![attachment; count], ..Message::default() }.check().is_ok()
        };
        assert_eq!([(20, 1), (21, 0), (3, 7)].map(is_taken), [true, false, false]);
    }
}
