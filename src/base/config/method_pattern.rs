//! A key of `[policy]`: a method's name, a tool's or surface's name, or a pattern with `*`. Case does not matter.

use std::cmp::Ordering;

use globset::{GlobBuilder, GlobMatcher};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct MethodPattern {
    /// The key as the user typed it.
    pub typed: String,
    glob: GlobMatcher,
}

impl MethodPattern {
    /// `memory` also covers `memory.read`, and `memory.*` also covers `memory`.
    pub fn covers(&self, method: &str) -> bool {
        let subject = method.split('.').next().unwrap_or_default();
        self.glob.is_match(method.to_lowercase())
            || self.typed.trim().trim_end_matches(".*").eq_ignore_ascii_case(subject)
    }

    /// The pattern with more literal characters is the more specific.
    pub fn specificity(&self) -> usize {
        self.typed.trim().bytes().filter(|byte| *byte != b'*').count()
    }
}

impl TryFrom<String> for MethodPattern {
    type Error = globset::Error;

    fn try_from(typed: String) -> Result<Self, globset::Error> {
        // Only `*` is special.
        let lower = typed.trim().to_lowercase();
        let literals: Vec<_> = lower.split('*').map(globset::escape).collect();
        let glob = GlobBuilder::new(&literals.join("*")).backslash_escape(false).build()?.compile_matcher();
        Ok(Self { typed, glob })
    }
}

impl From<MethodPattern> for String {
    fn from(pattern: MethodPattern) -> Self {
        pattern.typed
    }
}

impl Ord for MethodPattern {
    fn cmp(&self, other: &Self) -> Ordering {
        self.typed.cmp(&other.typed)
    }
}

impl PartialOrd for MethodPattern {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for MethodPattern {
    fn eq(&self, other: &Self) -> bool {
        self.typed == other.typed
    }
}

impl Eq for MethodPattern {}

#[cfg(test)]
#[test]
fn only_a_star_is_special() {
    for (pattern, method, expected) in [
        (" Dock.* ", "dock.PIN", true),
        ("**", "dock.pin", true),
        ("mcp.**.send", "mcp.mail.send", true),
        ("mcp.*", "mcp.files.read/all", true),
        ("dock.p?n", "dock.pin", false),
        ("dock.{pin,unpin}", "dock.pin", false),
        ("mcp.a[1\\", "mcp.a[1\\", true),
    ] {
        let covers = MethodPattern::try_from(pattern.to_owned()).unwrap().covers(method);
        assert_eq!(covers, expected, "{pattern}");
    }
}
