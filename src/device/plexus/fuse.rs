//! The arithmetic of belief. `docs/body.md` states it in words.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use serde_json::Value;

use super::key::{self, Key};
use crate::base::protocol::{Belief, Trend};

/// What a fully trusted opponent takes away.
const COST_OF_CONFLICT: f64 = 0.5;

/// One source's word on one key, or one inference, as it counts now.
#[derive(Debug, Clone)]
pub struct Witness {
    pub source: &'static str,
    pub origin: &'static str,
    pub value: Value,
    pub weight: f64,
    /// What age has left of the weight, from 1 down to 0.
    pub freshness: f64,
    pub age: SignedDuration,
    pub trend: Trend,
    /// What it rests on, for an explanation.
    pub basis: String,
    /// What speaks against it, other than another witness.
    pub doubt: Option<String>,
}

impl Witness {
    fn strength(&self) -> f64 {
        self.weight * self.freshness
    }
}

/// The value with the best case wins, but one word is enough for a lock, or for do-not-disturb.
pub fn fuse(key: Key, witnesses: &[Witness]) -> Belief {
    let wins_outright = |witness: &Witness| [key::LOCKED, key::QUIET].contains(&key) && witness.value == true;
    let candidates = witnesses.iter().filter(|witness| witness.strength() > 0.0);
    let cases = candidates.map(|lead| ((wins_outright(lead), confidence(key, lead, witnesses)), lead));
    let best = cases.max_by(|(a, lead_a), (b, lead_b)| {
        a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)).then(lead_a.strength().total_cmp(&lead_b.strength()))
    });
    let Some(((_, confidence), lead)) = best else { return Belief::default() };

    let (allies, opponents): (Vec<_>, Vec<_>) =
        witnesses.iter().partition(|witness| key.agree(&witness.value, &lead.value));
    let allies = || allies.iter().filter(|ally| ally.freshness > 0.0);
    let dissent = opponents.iter().map(|it| format!("{} says {}", it.source, key.describe(&it.value)));
    let mut conflicts: Vec<_> = dissent.chain(allies().filter_map(|ally| ally.doubt.clone())).collect();
    conflicts.dedup();
    Belief {
        value: Some(lead.value.clone()),
        confidence: (confidence * 1000.0).floor() / 1000.0,
        trend: lead.trend,
        age_seconds: Some(lead.age.as_secs()),
        sources: allies().map(|ally| ally.source.to_owned()).collect(),
        conflicts,
    }
}

/// Opponents count at their full weight, or their ageing would raise our confidence.
fn confidence(key: Key, lead: &Witness, witnesses: &[Witness]) -> f64 {
    let side = |agrees| witnesses.iter().filter(move |it| key.agree(&it.value, &lead.value) == agrees);
    let support = together(side(true).map(|ally| (ally.origin, ally.strength())));
    let opposition = together(side(false).map(|opponent| (opponent.origin, opponent.weight)));
    support * (1.0 - COST_OF_CONFLICT * opposition)
}

/// The chance that at least one origin is right, each at its strongest.
fn together(words: impl Iterator<Item = (&'static str, f64)>) -> f64 {
    let mut by_origin = BTreeMap::new();
    for (origin, weight) in words {
        let strongest = by_origin.entry(origin).or_insert(weight);
        *strongest = weight.max(*strongest);
    }
    by_origin.values().fold(0.0, |so_far, weight| so_far + weight * (1.0 - so_far))
}
