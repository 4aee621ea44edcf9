//! Converts the bytes of a web page to text, in bounded time.

use std::collections::HashMap;

use encoding_rs::{Encoding, UTF_8};

use crate::action::surfaces::provider::ProviderError;

pub const MAX_BYTES: usize = 2 << 20;
/// The nesting limit, since parse time is quadratic in depth. `MAX_TAGS` bounds the time for pages whose
/// depth `cutoff_offset` underestimates.
const MAX_DEPTH: usize = 512;
const MAX_TAGS: usize = 40_000;
/// The HTML elements whose closing tag is absent or optional.
const UNCLOSED: &str =
    "area base br col dd dt embed hr img input li link meta option p path source td th tr track wbr";

/// Converts a response body to text. `content_type` must be in lower case.
pub fn to_text(bytes: &[u8], content_type: &str) -> Result<String, ProviderError> {
    let is_html = content_type.contains("html");
    let cutoff = if is_html { cutoff_offset(bytes) } else { None };
    let end = cutoff.unwrap_or(bytes.len()).min(MAX_BYTES);
    let (mut text, ..) = encoding(bytes, content_type).decode(&bytes[..end]);
    if is_html {
        let plain = html2text::config::plain().raw_mode(true).no_table_borders().allow_width_overflow();
        let plain = plain.string_from_read(text.as_bytes(), 10_000);
        text =
            plain.map_err(|error| ProviderError::Failed(format!("the page cannot be read: {error}")))?.into();
    }
    Ok(text.into_owned()
        + if end < bytes.len() { "\n[The rest of the page is past the size limit.]" } else { "" })
}

/// Returns the encoding declared in the content type, or else near the start of the page, or else UTF-8.
fn encoding(bytes: &[u8], content_type: &str) -> &'static Encoding {
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(1024)]).to_lowercase();
    let declared = [content_type, &head].into_iter().find_map(|text| Some(text.split_once("charset=")?.1));
    let label =
        declared.and_then(|rest| rest.split(['"', '\'', ';', '>', ' ', '/']).find(|word| !word.is_empty()));
    label.and_then(|label| Encoding::for_label(label.as_bytes())).unwrap_or(UTF_8)
}

/// Returns the offset at which the page exceeds `MAX_DEPTH` or `MAX_TAGS`, if it does.
fn cutoff_offset(html: &[u8]) -> Option<usize> {
    let mut open = HashMap::<Vec<u8>, usize>::new();
    let mut depth = 0;
    let first_excess = memchr::memchr_iter(b'<', html).enumerate().find(|(count, start)| {
        let tag = html[start + 1..].split(|byte| b"<>".contains(byte)).next().unwrap_or_default();
        let name =
            tag.strip_prefix(b"/").unwrap_or(tag).iter().take_while(|byte| byte.is_ascii_alphanumeric());
        let name: Vec<_> = name.map(u8::to_ascii_lowercase).collect();
        let is_whole = html.get(start + 1 + tag.len()) == Some(&b'>') && !tag.ends_with(b"/");
        if is_whole && !name.is_empty() && UNCLOSED.split(' ').all(|it| it.as_bytes() != name) {
            let open_count = open.entry(name).or_default();
            if !tag.starts_with(b"/") {
                *open_count += 1;
                depth += 1;
            } else if *open_count > 0 {
                *open_count -= 1;
                depth -= 1;
            }
        }
        depth > MAX_DEPTH || *count >= MAX_TAGS
    });
    first_excess.map(|(_, start)| start)
}
