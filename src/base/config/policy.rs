//! The table `[policy]`, which says what callers other than the owner may do.

use std::collections::BTreeMap;

use globset::{GlobBuilder, GlobMatcher};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Table", into = "Table")]
pub struct Policy {
    pub rules: Vec<(MethodPattern, Verdict)>,
}

type Table = BTreeMap<String, Verdict>;

/// A policy decision. The variants are ordered from lenient to strict.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Allow,
    Ask,
    Deny,
}

/// A method's name, a tool's or surface's name, or a pattern with `*`. Case does not matter.
#[derive(Debug, Clone)]
pub struct MethodPattern {
    /// The key as the user typed it.
    pub typed: String,
    glob: GlobMatcher,
}

impl MethodPattern {
    fn new(typed: String) -> Result<Self, globset::Error> {
        // Only `*` is special.
        let lower = typed.trim().to_lowercase();
        let literals: Vec<_> = lower.split('*').map(globset::escape).collect();
        let glob = GlobBuilder::new(&literals.join("*")).backslash_escape(false).build()?.compile_matcher();
        Ok(Self { typed, glob })
    }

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

impl Policy {
    pub(super) fn denying_all() -> Self {
        Self { rules: Vec::from_iter(MethodPattern::new("*".into()).map(|all| (all, Verdict::Deny))) }
    }
}

impl TryFrom<Table> for Policy {
    type Error = globset::Error;

    fn try_from(table: Table) -> Result<Self, globset::Error> {
        let rules = table.into_iter().map(|(typed, verdict)| Ok((MethodPattern::new(typed)?, verdict)));
        Ok(Self { rules: rules.collect::<Result<_, _>>()? })
    }
}

impl From<Policy> for Table {
    fn from(policy: Policy) -> Self {
        policy.rules.into_iter().map(|(pattern, verdict)| (pattern.typed, verdict)).collect()
    }
}

impl PartialEq for MethodPattern {
    fn eq(&self, other: &Self) -> bool {
        self.typed == other.typed
    }
}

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
        let covers = MethodPattern::new(pattern.to_owned()).unwrap().covers(method);
        assert_eq!(covers, expected, "{pattern}");
    }
}
