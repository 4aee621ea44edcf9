//! A message to an agent, with the options of the turn that it starts.

use std::path::PathBuf;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::base::nervous::TurnEvent;
use crate::base::protocol::{CallerRole, Error, Kind, Result};

pub const MAX_MESSAGE_BYTES: usize = 1024 * 1024;

pub type Follower = tokio::sync::mpsc::Sender<TurnEvent>;

/// Counts against some limit until its last holder drops it.
pub type Permit = Arc<dyn Send + Sync>;

/// What a person sends.
#[derive(Default)]
pub struct Message {
    pub text: String,
    /// The record has the text already, and no answer to it.
    pub is_retry: bool,
    /// Attached data, and a name for where it came from.
    pub outside: Option<(String, String)>,
    /// The folder that the person is in, which becomes the workspace of a new turn.
    pub folder: Option<PathBuf>,
    /// The rights of the turn that it starts.
    pub role: CallerRole,
    /// The answer is to be a notification too.
    pub notifies: bool,
    /// What an app tells the agent, apart from what its user says.
    pub instructions: Option<String>,
    pub max_rounds: Option<u32>,
    pub seat: Option<String>,
    /// Gets the turn's events. The message then joins no running turn, and leaves the current conversation as it is.
    pub follower: Option<Follower>,
    /// Stops the turn that it starts, even if nobody follows that any more.
    pub revoked: CancellationToken,
    /// Held until the turn that it starts has ended.
    pub permit: Option<Permit>,
}

impl Message {
    pub(super) fn take_entries(&mut self) -> Result<Vec<Kind>> {
        if self.text.trim().is_empty() {
            return Err(Error::InvalidArgument("the message is empty".into()));
        }
        if self.text.len().max(self.outside.as_ref().map_or(0, |(_, text)| text.len())) > MAX_MESSAGE_BYTES {
            return Err(Error::InvalidArgument(
                "a message, or what is attached to it, may hold at most 1 MiB".into(),
            ));
        }
        let outside = self.outside.take().map(|(source, text)| Kind::Outside { source, text });
        let instructions =
            self.instructions.take().map(|text| Kind::context("the app that this comes through", text));
        Ok(instructions
            .into_iter()
            .chain(outside)
            .chain((!self.is_retry).then(|| Kind::User { text: std::mem::take(&mut self.text), name: None }))
            .collect())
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
