//! Counts the tokens that all agents have used today, against the daily limit for background work.

use std::collections::BTreeMap;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::base::Base;
use crate::base::persisted::Persisted;
use crate::base::protocol::{Pass, wire_name};

const CONVERSATION: &str = "conversation";

pub struct TokenBudget {
    spending: Persisted<Spending>,
    base: Base,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Spending {
    day: Date,
    tokens: BTreeMap<String, u64>,
}

impl TokenBudget {
    /// Blocks on disk I/O.
    pub fn load(base: Base) -> Self {
        Self { spending: Persisted::load(base.folder.state("spending.json")), base }
    }

    /// Adds to today's count. `pass` is `None` for a turn that the user or an app started.
    pub(super) async fn add(&self, pass: Option<Pass>, tokens: u64) {
        let today = self.base.clock.now().date();
        let kind = pass.map_or_else(|| CONVERSATION.into(), wire_name);
        let add = |spending: &mut Spending| {
            if spending.day != today {
                *spending = Spending { day: today, tokens: BTreeMap::new() };
            }
            let spent = spending.tokens.entry(kind).or_default();
            *spent = spent.saturating_add(tokens);
        };
        self.spending.change(add).await;
    }

    /// Returns today's tokens by kind of work.
    pub async fn spent_today(&self) -> BTreeMap<String, u64> {
        let today = self.base.clock.now().date();
        self.spending.read(|it| if it.day == today { it.tokens.clone() } else { BTreeMap::new() }).await
    }

    /// Whether background work has used up today's tokens.
    pub async fn is_used_up(&self) -> bool {
        let mut spent = self.spent_today().await;
        spent.remove(CONVERSATION);
        spent.values().sum::<u64>() >= self.base.settings().config.consciousness.daily_tokens
    }
}
