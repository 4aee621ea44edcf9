//! Converts the bytes of a web page to text, in bounded time.

use std::collections::HashMap;
use std::fmt::Write;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;
use regex::bytes::Regex;
use reqwest::Url;

use super::{MAX_BYTES, markdown};
use crate::action::surfaces::provider::ProviderError;

/// The nesting limit, since parse time is quadratic in depth. `MAX_TAGS` bounds the time for pages whose
/// depth `cutoff_offset` underestimates.
const MAX_DEPTH: usize = 512;
const MAX_TAGS: usize = 40_000;
/// The HTML elements whose closing tag is absent or optional.
const UNCLOSED: &str =
    "area base br col dd dt embed hr img input li link meta option p path source td th tr track wbr";

/// A page's own declaration of its encoding, as HTML or as XML.
const DECLARATION: &str = r#"(?i-u)<(?:meta\s[^<>]*charset|\?xml\s[^<>]*encoding)\s*=\s*["']?([\w:.-]+)"#;

/// Converts a response body to text. `content_type` must be in lower case.
pub fn to_text(bytes: &[u8], content_type: &str, url: &Url) -> Result<String, ProviderError> {
    let is_html = content_type.contains("html");
    let cutoff = if is_html { cutoff_offset(bytes) } else { None };
    let end = cutoff.unwrap_or(bytes.len()).min(MAX_BYTES);
    let (text, encoding, has_errors) = encoding(bytes, content_type).decode(&bytes[..end]);
    if text.chars().take(1024).any(|character| character == '\0') {
        return Err(ProviderError::Failed("it is not text, whatever the server calls it".into()));
    }
    let mut text = if is_html {
        markdown::from_html(&text, url, MAX_DEPTH)
            .map_err(|error| ProviderError::Failed(format!("the page cannot be read: {error}")))?
    } else {
        text.into_owned()
    };
    if end < bytes.len() {
        text += "\n[The rest of the page is past the size limit.]";
    } else if has_errors {
        let _ = write!(
            text,
            "\n[The page has bytes that are not {}. They are shown as \u{fffd}.]",
            encoding.name()
        );
    }
    Ok(text)
}

/// Asks the header, then the page, then Firefox's detector, as browsers do. A byte order mark overrides all three
/// when the text is decoded.
fn encoding(bytes: &[u8], content_type: &str) -> &'static Encoding {
    let in_header = crate::base::http::charset(content_type);
    let in_page = || {
        let label = Regex::new(DECLARATION).ok()?.captures(bytes)?.get(1)?;
        // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
        Encoding::for_label(label.as_bytes()).map(Encoding::output_encoding)
    };
    let is_markup = content_type.contains("html") || content_type.contains("xml");
    in_header.or_else(|| is_markup.then(in_page)?).unwrap_or_else(|| {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(bytes, bytes.len() <= MAX_BYTES);
        detector.guess(None, Utf8Detection::Allow)
    })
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

#[cfg(test)]
#[path = "../../../../testing/fuzz/web_pages.rs"]
mod fuzz;
