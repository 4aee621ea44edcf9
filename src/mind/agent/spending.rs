//! Counts the tokens that all agents have used today.

use std::collections::BTreeMap;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::base::protocol::{Pass, wire_name};

const CONVERSATION: &str = "conversation";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Spending {
    day: Date,
    tokens: BTreeMap<String, u64>,
}

impl Spending {
    /// Adds to today's count. `pass` is `None` for a turn that the user or an app started.
    pub fn add(&mut self, pass: Option<Pass>, tokens: u64, today: Date) {
        (self.tokens, self.day) = (self.by_kind(today), today);
        let spent = self.tokens.entry(pass.map_or_else(|| CONVERSATION.into(), wire_name)).or_default();
        *spent = spent.saturating_add(tokens);
    }

    pub fn by_kind(&self, today: Date) -> BTreeMap<String, u64> {
        if self.day == today { self.tokens.clone() } else { BTreeMap::new() }
    }

    pub fn in_background(&self, today: Date) -> u64 {
        self.by_kind(today)
            .into_iter()
            .filter(|(kind, _)| kind != CONVERSATION)
            .map(|(_, tokens)| tokens)
            .sum()
    }
}
