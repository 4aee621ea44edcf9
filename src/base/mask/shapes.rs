//! Recognises API keys by pattern, using gitleaks's rules. `build.rs` generates the table of those rules.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::AhoCorasick;
use regex::bytes::{Regex, RegexBuilder};

/// The length of the shortest key. Text without a word this long is not scanned.
const MIN_LENGTH: usize = 20;

struct Shape {
    /// The pattern is tried only on text that contains one of these keywords, ignoring case.
    keywords: &'static [&'static str],
    /// A regex. The key is its first capture group that matched, or else the whole match.
    pattern: &'static str,
}

const GITLEAKS: &[Shape] = include!(concat!(env!("OUT_DIR"), "/key_shapes.rs"));

/// Extra rules: Souveraine's own tokens, keys that gitleaks misses or finds only by nearby words, and key
/// types whose length has changed before.
const EXTRA: &[Shape] = &[
    Shape { keywords: &["sv_"], pattern: r"\bsv_[0-9a-f]{64}" },
    Shape { keywords: &["sk-"], pattern: r"\bsk-(?:[a-z0-9]{1,8}-){0,2}[\w-]{0,40}[A-Za-z0-9]{20}[\w-]*" },
    Shape {
        keywords: &["gsk_", "hf_", "xai-", "github_pat_"],
        pattern: r"\b(?:gsk_|hf_|xai-|github_pat_\w*?)[A-Za-z0-9]{30}\w*",
    },
    Shape { keywords: &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], pattern: r"\bgh[pousr]_[A-Za-z0-9]{30,}" },
    Shape { keywords: &["akia"], pattern: r"\bAKIA[A-Z0-9]{16}\b" },
    Shape { keywords: &["tskey-"], pattern: r"\btskey-[a-z]+-[\w-]{20,}" },
    // A Telegram bot token.
    Shape { keywords: &[":aa"], pattern: r"\b\d{8,10}:AA[\w-]{33}" },
    // The password in a URL.
    Shape { keywords: &["://"], pattern: r"://[\w.%+-]*:([^\s/@$<{\[*\x22']{6,})@[\w\[]" },
    // A long word with a digit, after a label that says what it is.
    Shape {
        keywords: &["key", "token", "secret", "passw", "bearer"],
        pattern: r"(?i)(?:(?:(?:api|access|secret)[_ -]?key|token|secret|password)[\x22']?(?: *[:=]| is)|bearer) *[\x22']?((?:[a-z/+]{0,19}\d[a-z0-9/+]{19}|[a-z0-9/+]{19,}\d)[a-z0-9/+]*=*)",
    },
    Shape { keywords: &["hvs."], pattern: r"\bhvs\.[\w-]{24,}" },
];

struct Scanner {
    keywords: Option<AhoCorasick>,
    /// For each keyword, the index of its shape.
    shape_indexes: Vec<usize>,
    shapes: Vec<(&'static Shape, OnceLock<Option<Regex>>)>,
}

static SCANNER: LazyLock<Scanner> = LazyLock::new(|| {
    let shapes: Vec<_> = GITLEAKS.iter().chain(EXTRA).map(|shape| (shape, OnceLock::new())).collect();
    let numbered = shapes.iter().enumerate();
    let (shape_indexes, keywords): (Vec<_>, Vec<_>) = numbered
        .flat_map(|(index, (shape, _))| shape.keywords.iter().map(move |word| (index, *word)))
        .unzip();
    Scanner {
        keywords: AhoCorasick::builder().ascii_case_insensitive(true).build(keywords).ok(),
        shape_indexes,
        shapes,
    }
});

/// Returns the byte ranges of keys, unsorted. They may overlap.
pub fn find(text: &[u8]) -> Vec<Range<usize>> {
    if text.split(|byte| !byte.is_ascii_graphic()).all(|word| word.len() < MIN_LENGTH) {
        return Vec::new();
    }
    let keyword_matches = SCANNER.keywords.iter().flat_map(|keywords| keywords.find_overlapping_iter(text));
    let candidates: BTreeSet<_> =
        keyword_matches.map(|keyword| SCANNER.shape_indexes[keyword.pattern().as_usize()]).collect();
    let patterns = candidates.into_iter().filter_map(|index| {
        let (shape, compiled) = &SCANNER.shapes[index];
        compiled.get_or_init(|| compile(shape)).as_ref()
    });
    let key = |found: regex::bytes::Captures<'_>| {
        let Range { start, end } = found.iter().skip(1).flatten().next().or(found.get(0))?.range();
        // A key may be longer than its rule expects, so take the rest of the word too.
        let rest = text[end..].iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(byte));
        Some(start..end + rest.count())
    };
    patterns.flat_map(|pattern| pattern.captures_iter(text).filter_map(key)).collect()
}

fn compile(shape: &Shape) -> Option<Regex> {
    RegexBuilder::new(shape.pattern).unicode(false).build().ok()
}

#[cfg(test)]
#[test]
fn every_shape_compiles() {
    assert!(GITLEAKS.len() > 100 && SCANNER.keywords.is_some());
    for shape in GITLEAKS.iter().chain(EXTRA) {
        assert!(compile(shape).is_some(), "{}", shape.pattern);
    }
}
