//! A text file with its encoding and its line ends, so that a change keeps both.

use crate::action::convert::SNIFF_BYTES;
use crate::base::text;

pub struct TextFile<'a> {
    original: &'a [u8],
    /// Its line ends are as in the file.
    pub text: String,
    /// Whether the encoding is unknown. Each character of `text` then stands for one byte.
    is_legacy: bool,
}

impl<'a> TextFile<'a> {
    /// Returns `None` for a binary file.
    pub fn decode(original: &'a [u8]) -> Option<Self> {
        let is_utf16 = text::has_utf16_mark(original);
        if !is_utf16 && original.iter().take(SNIFF_BYTES).any(|byte| *byte == 0) {
            return None;
        }
        match text::decode(original) {
            Ok(text) => Some(Self { original, text, is_legacy: false }),
            Err(_) if is_utf16 => None,
            Err(_) => Some(Self {
                original,
                text: original.iter().copied().map(char::from).collect(),
                is_legacy: true,
            }),
        }
    }

    /// Gives `typed` the line ends of the file's first line.
    pub fn with_line_ends(&self, typed: &str) -> String {
        match self.text.find('\n') {
            Some(end) if self.text[..end].ends_with('\r') => {
                typed.replace("\r\n", "\n").replace('\n', "\r\n")
            }
            None if self.text.contains('\r') => typed.replace("\r\n", "\n").replace('\n', "\r"),
            _ => typed.to_owned(),
        }
    }

    /// Refuses `new` if the file's encoding is unknown and `new` has letters that are not ASCII, unless they
    /// are in `matched`, a piece of the file.
    pub fn check_letters(&self, new: &str, matched: &str) -> Result<(), String> {
        match new.chars().find(|c| self.is_legacy && !c.is_ascii() && !matched.contains(*c)) {
            Some(letter) => Err(format!(
                "The file is not UTF-8, and nothing says which encoding it has, so {letter} cannot be written to it. \
                 Nothing was changed. Use iconv in bash."
            )),
            None => Ok(()),
        }
    }

    pub fn encode(&self, new: &str) -> Vec<u8> {
        if self.is_legacy {
            return new.chars().map(|byte| u8::try_from(byte).unwrap_or(b'?')).collect();
        }
        text::encode_like(self.original, new)
    }
}

/// Returns the bytes of `new`, in the form of the file that it replaces.
pub fn encode_like(original: &[u8], new: &str) -> Result<Vec<u8>, String> {
    let Some(file) = TextFile::decode(original).filter(|_| !original.is_empty()) else {
        return Ok(new.into());
    };
    let new = new.trim_start_matches('\u{feff}');
    file.check_letters(new, "")?;
    Ok(file.encode(&file.with_line_ends(new)))
}

/// Returns a unified diff for the user, or `None` if the files are binary or too large for one.
pub fn diff(old: &[u8], new: &[u8]) -> Option<String> {
    const MAX_FILE_BYTES: usize = 1 << 20;
    const MAX_DIFF_BYTES: usize = 4096;
    let decode = |bytes| Some(text::normalize(&TextFile::decode(bytes)?.text));
    let (old, new) = (old.len().max(new.len()) <= MAX_FILE_BYTES).then(|| decode(old).zip(decode(new)))??;
    let diff =
        similar::TextDiff::configure().timeout(std::time::Duration::from_millis(200)).diff_lines(&old, &new);
    let diff = diff.unified_diff().context_radius(2).missing_newline_hint(false).to_string();
    Some(text::clip(&diff, MAX_DIFF_BYTES).into_owned()).filter(|diff| !diff.is_empty())
}
