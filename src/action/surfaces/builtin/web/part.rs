//! Cuts a page's text into parts. Offsets count characters.

use reqwest::Url;
use serde_json::{Value, json};

use crate::action::convert;

const MAX_CHARACTERS: usize = 12_000;
/// A part keeps this much however small its room, so that following `next` gets somewhere.
const MIN_BYTES: usize = 256;

pub fn of(url: &Url, whole: &str, offset: usize) -> Value {
    let mut text: String = whole.chars().skip(offset).take(MAX_CHARACTERS).collect();
    text.truncate(convert::end_of_scans(&text, convert::SCANS_PER_RESULT));
    let next =
        Some(offset.saturating_add(text.chars().count())).filter(|next| whole.chars().nth(*next).is_some());
    json!({"url": url.as_str(), "offset": offset, "next": next, "text": text})
}

/// Shortens a result of `web.fetch` to `room` bytes of JSON, and moves its `next` back to where the text now ends.
pub fn shorten_page(part: &mut Value, room: usize) {
    let excess = part.to_string().len().saturating_sub(room);
    let (Some(text), Some(offset), 1..) = (part["text"].as_str(), part["offset"].as_u64(), excess) else {
        return;
    };
    let mut left = json!(text).to_string().len().saturating_sub(excess).max(MIN_BYTES);
    let fits = |character: &char| {
        let size = json!(character).to_string().len() - 2;
        left.checked_sub(size).inspect(|rest| left = *rest).is_some()
    };
    let kept: String = text.chars().take_while(fits).collect();
    if kept.len() < text.len() {
        // Ending at a line keeps a paragraph or a row in one piece.
        let kept = kept.rfind('\n').filter(|end| *end > kept.len() / 2).map_or(&*kept, |end| &kept[..=end]);
        part["next"] = (offset + kept.chars().count() as u64).into();
        part["text"] = kept.into();
    }
}
