//! Decides which of a conversation's pictures a request carries, and loads them.

use std::borrow::Cow;
use std::io;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::Turn;
use crate::base::protocol::{CallResult, Entry, Kind};
use crate::base::sync::blocking;
use crate::bifrost::{Message, Picture, Request};
use crate::store::blobs::Blobs;
use crate::store::record::Tail;

const BLIND_NOTICE: &str =
    "This model cannot see pictures. To name one that can, run `souveraine model use --for vision NAME`.";
const UNSEEN: &str =
    "[You cannot see the pictures that came with this. Say so, and do not guess what they show.]";
const NO_ROOM: &str = "[Pictures that came with this are left out, to free the window.]";
const MISSING: &str = "[A picture that came with this is no longer stored.]";

/// Which pictures the model gets: the newest `max`, as far as they fit in `room` bytes of the window. The very
/// newest is sent even if it does not fit.
#[derive(Clone, Copy)]
pub struct PictureLimit {
    pub max: usize,
    pub room: usize,
}

impl PictureLimit {
    /// Returns how many of the newest pictures in `entries` are sent.
    fn count(self, entries: &[Entry]) -> usize {
        let mut used = 0;
        let newest_first = entries.iter().flat_map(|entry| entry.kind.pictures()).rev();
        let fitting = newest_first.take(self.max).take_while(|blob| {
            used += Picture::bytes(blob);
            used <= self.room
        });
        fitting.count().max(self.max.min(1))
    }

    /// Returns a notice for the user if not all of the pictures in `own`, the entries of a turn, are sent.
    pub fn notice(self, own: &[Entry]) -> Option<String> {
        let attached =
            own.iter().filter(|entry| entry.kind.is_input()).flat_map(|entry| entry.kind.pictures());
        match self.count(own) {
            0 if count(own) > 0 => Some(BLIND_NOTICE.into()),
            sent if sent < attached.count() => {
                Some(format!("Of these pictures, only the last {sent} fit in the model's window."))
            }
            _ => None,
        }
    }

    /// Returns `tail` with a note in place of the pictures that are not sent.
    pub fn apply(self, mut tail: Cow<'_, Tail>) -> Cow<'_, Tail> {
        let mut excess = count(&tail.entries).saturating_sub(self.count(&tail.entries));
        if excess == 0 {
            return tail;
        }
        for entry in &mut tail.to_mut().entries {
            let (Kind::Outside { text, media, .. }
            | Kind::ToolResult(CallResult { output: text, media, .. })) = &mut entry.kind
            else {
                continue;
            };
            let removed = media.extract_if(.., |part| part.picture().is_some()).take(excess).count();
            if removed > 0 {
                text.extend(["\n", if self.max == 0 { UNSEEN } else { NO_ROOM }]);
                excess -= removed;
            }
        }
        tail
    }
}

fn count(entries: &[Entry]) -> usize {
    entries.iter().flat_map(|entry| entry.kind.pictures()).count()
}

impl Turn {
    /// Returns how many pictures have come in this turn.
    pub(super) async fn pictures(&self) -> usize {
        count(self.log.lock().await.split_at(&self.id).1)
    }

    /// Whether this turn or the one before it has a picture. A question often follows the answer about one.
    pub(super) async fn is_about_pictures(&self, window: Option<u32>) -> io::Result<bool> {
        let mut log = self.log.lock().await;
        log.load_tail(window).await?;
        let (earlier, own) = log.split_at(&self.id);
        Ok(count(own) + count(super::last_turn(earlier)) > 0)
    }
}

/// Fills in the content of the request's pictures. Returns a notice for each one that is lost.
pub async fn load(request: &mut Request, blobs: &Blobs) -> io::Result<Vec<String>> {
    let mut notices = Vec::new();
    for message in &mut request.messages {
        let Message::User { text, pictures } = message else { continue };
        for Picture { blob, .. } in std::mem::take(pictures) {
            let (blobs, name) = (blobs.clone(), blob.sha256.clone());
            let Some(bytes) = blocking(move || blobs.get(&name)).await? else {
                text.extend(["\n", MISSING]);
                let name = &blob.sha256;
                notices.push(format!(
                    "The picture {name:.12} is damaged or missing. To have it seen, attach it again."
                ));
                continue;
            };
            pictures.push(Picture { blob, base64: BASE64_STANDARD.encode(bytes).into() });
        }
    }
    Ok(notices)
}
