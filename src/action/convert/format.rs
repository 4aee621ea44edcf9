//! Tells a file's format from its first bytes, since names and media types are often wrong or missing.

use infer::MatcherType;

use crate::base::text;

/// How many bytes at the start of a file are checked to tell text from binary.
pub const SNIFF_BYTES: usize = 8192;
const PICTURES: [&str; 6] = ["png", "jpg", "gif", "webp", "bmp", "tif"];

/// The format of a file that is not plain text.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Format {
    Picture,
    Pdf,
    /// An archive, which may turn out to be a Word or OpenDocument file.
    Zip,
    /// With its usual extension, if the format is known.
    Unreadable(Option<&'static str>),
}

impl Format {
    /// Returns `None` for text.
    pub fn of(file: &[u8]) -> Option<Self> {
        let start = &file[..file.len().min(SNIFF_BYTES)];
        if start.starts_with(b"%PDF-") {
            return Some(Self::Pdf);
        }
        // Some signatures are ordinary letters, such as "BM" or "MZ", and decide nothing by themselves.
        let controls = start.iter().filter(|byte| matches!(byte, 1..=6 | 14..=26 | 28..=31)).count();
        if text::has_utf16_mark(start) || (!start.contains(&0) && controls <= start.len() / 32 + 2) {
            return None;
        }
        Some(match infer::get(start).filter(|kind| kind.matcher_type() != MatcherType::Text) {
            Some(kind) if PICTURES.contains(&kind.extension()) => Self::Picture,
            _ if start.starts_with(b"PK\x03\x04") => Self::Zip,
            kind => Self::Unreadable(kind.map(|kind| kind.extension())),
        })
    }
}

pub fn refusal(extension: Option<&str>) -> String {
    let what = match extension {
        Some("msi") => "an old Microsoft Office file, or an installer".into(),
        Some("heif") => "a binary file of the type HEIC".into(),
        Some(extension) => format!("a binary file of the type {}", extension.to_uppercase()),
        None => "a binary file of an unknown type".into(),
    };
    format!(
        "it is {what}. These can be read: text, PNG, JPEG, GIF, WebP, BMP, TIFF, PDF, DOCX and OpenDocument"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_that_begins_like_a_format_is_text() {
        for text in [
            &b"BMW service"[..],
            b"MZ notes",
            b"GIF or PNG?",
            b"caf\xe9",
            b"\xff\xfea\0",
            b"\x1b[1m\x07x",
            b"",
        ] {
            assert_eq!(Format::of(text), None, "{text:?}");
        }
    }

    #[test]
    fn other_files_are_named() {
        let files = [&b"%PDF-1.4\n"[..], b"\x89PNG\r\n\x1a\n\0\0", b"\x1f\x8b\x08\0", b"\x01\0\x02"];
        let formats =
            [Format::Pdf, Format::Picture, Format::Unreadable(Some("gz")), Format::Unreadable(None)];
        assert_eq!(files.map(Format::of), formats.map(Some));
    }
}
