//! Makes an attachment of a file, or of piped input. The client does this, so that the user can see what will be
//! sent, and so that it works with a service on another machine.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::output;
use crate::action::convert::{self, Document, Format, Picture, SNIFF_BYTES};
use crate::base::config::Environment;
use crate::base::protocol::Attachment;
use crate::base::sync::blocking;
use crate::base::{disk, text};
use crate::mind::agent::MAX_MESSAGE_BYTES;

/// Of a longer text, the start and the end are kept. A byte may become three when it is decoded.
const MAX_TEXT_BYTES: usize = MAX_MESSAGE_BYTES / 4;
/// It leaves room for the line that says how much is missing.
const MAX_DOCUMENT_BYTES: usize = MAX_MESSAGE_BYTES - 100;

pub enum Input {
    Text(String),
    /// The start and the end of a text that is too long.
    Clipped(String),
    File(Format, Vec<u8>),
}

impl Default for Input {
    fn default() -> Self {
        Self::Text(String::new())
    }
}

impl Input {
    /// Blocks until `source` ends, unless its start shows that it cannot be used.
    pub fn read(mut source: impl Read) -> Result<Self> {
        let mut start = Vec::new();
        source.by_ref().take(SNIFF_BYTES as u64).read_to_end(&mut start)?;
        let whole = |source| {
            disk::read_at_most(start.as_slice().chain(source), convert::MAX_FILE_BYTES)?
                .context(convert::TOO_LARGE)
        };
        Ok(match Format::of(&start) {
            None if text::has_utf16_mark(&start) => {
                match text::clip(&text::decode_lossy(&whole(source)?), MAX_TEXT_BYTES) {
                    Cow::Borrowed(text) => Self::Text(text.to_owned()),
                    Cow::Owned(ends) => Self::Clipped(ends),
                }
            }
            Some(Format::Unreadable(None)) if is_text_with_nul(&start) => {
                both_ends(start.as_slice().chain(source), MAX_TEXT_BYTES)?
            }
            None => both_ends(start.as_slice().chain(source), MAX_TEXT_BYTES)?,
            Some(format @ Format::Unreadable(_)) => Self::File(format, Vec::new()),
            Some(format) => Self::File(format, whole(source)?),
        })
    }

    pub fn into_text(self) -> String {
        if let Self::Text(text) = self { text } else { String::new() }
    }

    /// Returns a clipped text as an ordinary one, after telling the user that its middle is missing.
    #[must_use]
    pub fn warn_if_clipped(self, source: &str) -> Self {
        let Self::Clipped(ends) = self else { return self };
        warn_of_clipping(source, MAX_TEXT_BYTES);
        Self::Text(ends)
    }

    pub async fn attach(self, source: &str, environment: &Environment) -> Result<Attachment> {
        let (format, bytes) = match self.warn_if_clipped(source) {
            Self::Text(mut text) | Self::Clipped(mut text) => {
                if text.contains('\u{fffd}') {
                    output::warn(&format!(
                        "{source} has bytes that are not UTF-8 text, and they are sent as \u{fffd}. \
                         To convert it first, name its encoding, as in: iconv -f latin1 -t utf-8"
                    ));
                    text += "\n[\u{fffd} stands for bytes that are not UTF-8 text.]";
                }
                return Ok(Attachment::of_text(source, text.trim_start_matches('\u{feff}').into()));
            }
            Self::File(format, bytes) => (format, bytes),
        };
        let refuse = |why| anyhow!("{source} cannot be attached: {why}");
        let mut document = Document::read(format, bytes, environment).await.map_err(refuse)?;
        if let count @ 1.. = document.limit_scans(Attachment::MAX) {
            output::warn(&format!("of the scanned pages in {source}, the last {count} are left out"));
        }
        if format == Format::Picture && !document.text.is_empty() {
            output::warn(&format!("of {source}, only the first page is sent"));
        }
        if document.text.len() > MAX_DOCUMENT_BYTES {
            warn_of_clipping(source, MAX_DOCUMENT_BYTES);
        }
        let text = text::clip(&document.text, MAX_DOCUMENT_BYTES).into_owned();
        let pictures = document.pictures_in(&text, environment).await.map_err(refuse)?;
        Ok(Attachment {
            source: source.into(),
            text,
            pictures: pictures.iter().map(Picture::to_base64).collect(),
        })
    }
}

pub async fn file(path: &Path, environment: &Environment) -> Result<Attachment> {
    let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned();
    let path = path.to_owned();
    let read = move || {
        let read = || {
            let kind = path.metadata()?.file_type();
            ensure!(!kind.is_dir(), "it is a folder");
            if std::os::unix::fs::FileTypeExt::is_char_device(&kind) {
                bail!("it is a device");
            }
            Input::read(File::open(&path)?)
        };
        read().with_context(|| format!("{} cannot be attached", path.display()))
    };
    let attachment = blocking(read).await?.attach(&name, environment).await?;
    ensure!(!attachment.is_empty(), "{name} cannot be attached: it is empty");
    Ok(attachment)
}

pub fn warn_of_clipping(source: &str, max: usize) {
    let half = max.div_ceil(2 * 1024);
    output::warn(&format!("{source} is too long, so only its first and last {half} KiB are sent"));
}

/// Whether this is text with some NULs, as from `find -print0` or in a log after a crash. UTF-16 has many more.
fn is_text_with_nul(start: &[u8]) -> bool {
    let is_text = |byte: &u8| !byte.is_ascii_control() || b"\0\t\r\n\x1b".contains(byte);
    start.iter().all(is_text) && memchr::memchr_iter(0, start).count() * 3 < start.len()
}

fn both_ends(mut input: impl Read, max: usize) -> io::Result<Input> {
    let mut text = text::HeadAndTail::new(max);
    let mut buffer = vec![0; 64 * 1024];
    while let count @ 1.. = input.read(&mut buffer)? {
        text.push(&buffer[..count]);
    }
    Ok(if text.is_clipped() { Input::Clipped(text.finish()) } else { Input::Text(text.finish()) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_pipe_keeps_its_start_and_its_end() {
        let long = format!("abc{}xyz", "-".repeat(100));
        let clipped = both_ends(long.as_bytes(), 6).unwrap();
        assert!(matches!(clipped, Input::Clipped(text) if text == "abc\n[… 100 bytes left out …]\nxyz"));
        assert!(matches!(both_ends("abcé!".as_bytes(), 8).unwrap(), Input::Text(text) if text == "abcé!"));
    }

    #[test]
    fn a_list_of_names_is_text_and_endless_zeros_are_not() {
        assert!(matches!(Input::read(&b"./a\0./b\0"[..]).unwrap(), Input::Text(_)));
        assert!(matches!(Input::read(io::repeat(0)).unwrap(), Input::File(Format::Unreadable(None), _)));
    }
}
