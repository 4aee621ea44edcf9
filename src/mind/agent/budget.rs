//! The daily limits: tokens for background work, and money for everything.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::base::Base;
use crate::base::protocol::Purpose;
use crate::base::text;
use crate::bifrost::Bifrost;

/// Background work stops at this share of the limit in money, which leaves the rest for conversations.
const BACKGROUND_SHARE: f64 = 0.8;

pub struct Budget {
    bifrost: Arc<Bifrost>,
    base: Base,
}

/// Today's cost has reached what the owner allows.
pub struct Overrun {
    pub cost: f64,
    pub limit: f64,
}

impl Budget {
    pub fn new(bifrost: Arc<Bifrost>, base: Base) -> Self {
        Self { bifrost, base }
    }

    /// Returns today's tokens by purpose.
    pub async fn tokens_today(&self) -> BTreeMap<Purpose, u64> {
        self.bifrost.meter().today().await.tokens
    }

    /// Whether background work has used up today's tokens.
    pub async fn has_no_background_tokens(&self) -> bool {
        let spent = self.tokens_today().await.into_iter();
        let by_passes = spent.filter(|(purpose, _)| matches!(purpose, Purpose::Pass(_)));
        by_passes.map(|(_, tokens)| tokens).sum::<u64>()
            >= self.base.settings().config.consciousness.daily_tokens
    }

    /// Whether today's cost is so near the limit that background work may spend no more.
    pub async fn has_no_background_money(&self) -> bool {
        let Some(limit) = self.daily_limit() else { return false };
        self.bifrost.meter().today().await.known_cost() >= limit * BACKGROUND_SHARE
    }

    pub(super) async fn overrun(&self) -> Option<Overrun> {
        let limit = self.daily_limit()?;
        let today = self.bifrost.meter().today().await;
        let cost = today.known_cost();
        (cost >= limit.max(today.allowance)).then_some(Overrun { cost, limit })
    }

    /// Allows as much again as the daily limit, for today.
    pub(super) async fn extend(&self, Overrun { cost, limit }: &Overrun) {
        self.bifrost.meter().allow(cost + limit).await;
    }

    /// Returns a warning if the limit misses today's requests to a model that still has no prices.
    pub async fn warning(&self) -> Option<String> {
        self.daily_limit()?;
        let rows = self.bifrost.meter().today().await.rows.into_iter();
        let uncounted = rows.filter(|row| row.total.cost.is_none()).map(|row| row.model);
        let unpriced: BTreeSet<_> = uncounted.filter(|model| !self.bifrost.has_prices(model)).collect();
        (!unpriced.is_empty()).then(|| {
            format!("spending.daily_limit cannot count {}: add [prices] to the config", text::list(unpriced))
        })
    }

    fn daily_limit(&self) -> Option<f64> {
        self.base.settings().config.spending.daily_limit.map(|limit| limit.0)
    }
}

impl std::fmt::Display for Overrun {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [cost, limit] = [self.cost, self.limit].map(text::format_money);
        write!(f, "Models have cost {cost} today, and the daily limit is {limit}.")
    }
}
