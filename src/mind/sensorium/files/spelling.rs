//! Compares text as it looks. Models type straight quotes, plain spaces and composed letters, whatever a file has.

use std::path::{Path, PathBuf};

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::base::disk;

/// Returns `text` without the differences that cannot be seen, or hardly.
pub fn plain(text: &str) -> String {
    if text.is_ascii() {
        return text.to_owned();
    }
    let simplify = |c| match c {
        '‘' | '’' | '‚' | 'ʼ' => '\'',
        '“' | '”' | '„' => '"',
        '‐' | '‑' | '–' | '—' | '−' => '-',
        c => c,
    };
    text.nfkd().filter(|c| !is_invisible(*c)).map(simplify).collect()
}

/// Like `plain`, and also without case and accents. That difference can be seen, so it is only for suggestions.
pub fn loose(text: &str) -> String {
    plain(text).chars().filter(|c| !is_combining_mark(*c)).flat_map(char::to_lowercase).collect()
}

pub fn is_invisible(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{fe0f}' | '\u{feff}')
}

/// Replaces each missing part of `path` by the only name beside it that is equal under `key`, if there is one.
/// Blocks on disk I/O.
pub fn respell(path: &Path, key: fn(&str) -> String) -> PathBuf {
    let mut real = PathBuf::new();
    for part in path {
        let typed = real.join(part);
        if typed.symlink_metadata().is_ok() {
            real = typed;
            continue;
        }
        let wanted = key(&part.to_string_lossy());
        let mut alike = disk::children(&real).unwrap_or_default();
        alike.retain(|other| key(&other.file_name().unwrap_or_default().to_string_lossy()) == wanted);
        real = <[PathBuf; 1]>::try_from(alike).map_or(typed, |[only]| only);
    }
    real
}
