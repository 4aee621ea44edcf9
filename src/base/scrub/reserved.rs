//! The service's own file names and formats, which are not scrubbed even if a phrase matches them.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

const FOLDERS: &str =
    "system|dynamic|journal|ledger|tasks|archive|folded|skills|subconscious|private|conflicts|reference";
/// The service's file names, without `.md`. The last pattern is a journal or synthesis, named by its date.
const FILES: &str = r"persona|human|subconscious|instructions|energy-balance|notes|SKILL|pending|intrusive|sent|audit|commitments|assumptions|patterns|drift_log|relationships|infrastructure|\d{4}-\d\d-\d\d(?:-\d\d)?";
const KEYS: &str = "tags|limit|read.?only|status|energy|touched|journals|folds";
const VALUES: &str = r"true|false|yes|no|open|done|dropped|generative|consumptive|\[(?:ledger|synthesis|doubtful)\]|[\d:.TZ+-]+";

fn any_of(patterns: &[&str]) -> Option<Regex> {
    Regex::new(&format!("(?m){}", patterns.join("|"))).ok()
}

static IN_TEXT: LazyLock<Option<Regex>> = LazyLock::new(|| {
    any_of(&[
        &format!(r"\b(?:(?:{FOLDERS})/)+(?:(?:{FILES})(?:\.md)?\b)?"),
        &format!(r"\b(?:{FILES})\.md\b"),
        r"\.md\b|\[secret\]|Its first line:|^Outside-text:",
        // The fixed parts of the service's commit messages.
        r"^(?:Write|Append to|Delete|Edit) | outside Souveraine$|^Revert \x22|^(?:Begin memory|Forget a phrase)$",
        // The labels of thoughts and ledger lines, and the citations that passes write.
        r"^- \[[\d:TZ -]+(?: [\w-]+ (?:low|high)|\])|, after outside text\]|\(messages? [0-9a-f to]+, [\d-]+\)",
    ])
});
static IN_HEADER: LazyLock<Option<Regex>> = LazyLock::new(|| {
    any_of(&[&format!(
        r"(?i)^[ \t]*(?:description|name):|^[ \t]*(?:{KEYS}):(?:[ \t]*\x22?(?:{VALUES})\x22?[ \t\r]*$)?"
    )])
});
static NAME: LazyLock<Option<Regex>> = LazyLock::new(|| {
    any_of(&[&format!(r"\A(?:{FOLDERS}|(?:{FILES})\.md|(?:20)?\d\d|\.agent\.json|\.gitignore)\z")])
});

/// Returns the ranges of a line that hold the service's own names or formats.
pub fn spans(line: &[u8], is_frontmatter: bool) -> Vec<Range<usize>> {
    let patterns = IN_TEXT.iter().chain(IN_HEADER.iter().filter(|_| is_frontmatter));
    patterns.flat_map(|pattern| pattern.find_iter(line)).map(|found| found.range()).collect()
}

/// Whether this is a name that the service gives to a file or folder in memory.
pub fn is_our_name(name: &[u8]) -> bool {
    NAME.as_ref().is_some_and(|pattern| pattern.is_match(name))
}
