//! Measures how full the context window is. The agent is warned, and decides what to do about it.

use std::fmt;

use crate::base::protocol::Kind;
use crate::store::record::Tail;

/// The percentages at which the agent is warned.
const THRESHOLDS: [u8; 3] = [80, 90, 95];
const SOURCE_PREFIX: &str = "pressure-";

#[derive(Debug, Clone, Copy, Default)]
pub struct Pressure {
    pub tokens: u32,
    pub window: Option<u32>,
}

impl Pressure {
    /// Uses the server's last token count if it is higher than `estimate` and no turns were cut since.
    pub fn measure(estimate: u32, window: Option<u32>, tail: &Tail) -> Self {
        let mut since_cut = tail
            .entries
            .iter()
            .rev()
            .take_while(|entry| !matches!(entry.kind, Kind::View(_) | Kind::Compaction(_)));
        let last_usage =
            since_cut.find_map(|entry| if let Kind::Step(step) = &entry.kind { step.usage } else { None });
        let reported =
            last_usage.map_or(0, |usage| usage.prompt_tokens.saturating_add(usage.completion_tokens));
        Self { tokens: reported.max(estimate), window }
    }

    pub fn percent(self) -> Option<u64> {
        (u64::from(self.tokens) * 100).checked_div(self.window?.into())
    }

    /// Returns a warning about the highest of `THRESHOLDS` that has been reached, unless the agent already
    /// got it.
    pub fn warning(self, tail: &Tail) -> Option<Kind> {
        let threshold = THRESHOLDS
            .into_iter()
            .rfind(|threshold| self.percent() >= Some((*threshold).into()))
            .filter(|threshold| *threshold > warned(tail))?;
        let text = format!(
            "Your context window has passed {threshold}%. When you choose, the memory tool's compact command frees it. \
             If it overflows, the oldest turns are left out."
        );
        Some(Kind::context(&format!("{SOURCE_PREFIX}{threshold}"), text))
    }
}

/// Returns the highest of `THRESHOLDS` that the agent has been warned about since its last compaction.
pub fn warned(tail: &Tail) -> u8 {
    let since_compaction =
        tail.entries.iter().rev().take_while(|entry| !matches!(entry.kind, Kind::Compaction(_)));
    let thresholds = since_compaction.filter_map(|entry| match &entry.kind {
        Kind::Context { source, .. } => source.strip_prefix(SOURCE_PREFIX)?.parse().ok(),
        _ => None,
    });
    thresholds.chain(tail.carryover.as_ref().map(|carryover| carryover.warned)).max().unwrap_or(0)
}

impl fmt::Display for Pressure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.window.zip(self.percent()) {
            Some((window, percent)) => {
                write!(f, "My window is {percent}% full: about {} of {window} tokens.", self.tokens)
            }
            None => write!(f, "My window holds about {} tokens; its size is unknown.", self.tokens),
        }
    }
}
