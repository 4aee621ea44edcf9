//! Combines the witnesses for a key into a belief with a confidence. `docs/body.md` describes the arithmetic.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use serde_json::Value;

use super::key::{self, Key};
use crate::base::protocol::{Belief, Trend};

/// The share of the confidence that a fully trusted, disagreeing witness removes.
const COST_OF_CONFLICT: f64 = 0.5;

/// One source's evidence for one key, or one inference, weighted as of now.
#[derive(Debug, Clone)]
pub struct Witness {
    pub source: &'static str,
    pub origin: &'static str,
    pub value: Value,
    pub weight: f64,
    /// The share of the weight that is left after ageing, from 1 down to 0.
    pub freshness: f64,
    pub age: SignedDuration,
    pub trend: Trend,
    /// What the value is based on, as a phrase for `explain`.
    pub basis: String,
    /// A reason to doubt the value, other than a disagreeing witness.
    pub doubt: Option<String>,
}

impl Witness {
    fn strength(&self) -> f64 {
        self.weight * self.freshness
    }
}

/// Picks the value with the highest confidence. For a lock or do-not-disturb, one "true" is enough to win.
pub fn fuse(key: Key, witnesses: &[Witness]) -> Belief {
    let wins_outright = |witness: &Witness| [key::LOCKED, key::QUIET].contains(&key) && witness.value == true;
    let candidates = witnesses.iter().filter(|witness| witness.strength() > 0.0);
    let cases = candidates.map(|lead| ((wins_outright(lead), confidence(key, lead, witnesses)), lead));
    let best = cases.max_by(|(a, lead_a), (b, lead_b)| {
        a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)).then(lead_a.strength().total_cmp(&lead_b.strength()))
    });
    let Some(((_, confidence), lead)) = best else { return Belief::default() };

    let (agreeing, disagreeing): (Vec<_>, Vec<_>) =
        witnesses.iter().partition(|witness| key.agree(&witness.value, &lead.value));
    let agreeing = || agreeing.iter().filter(|witness| witness.freshness > 0.0);
    let dissent = disagreeing.iter().map(|it| format!("{} says {}", it.source, key.describe(&it.value)));
    let mut conflicts: Vec<_> =
        dissent.chain(agreeing().filter_map(|witness| witness.doubt.clone())).collect();
    conflicts.dedup();
    Belief {
        value: Some(lead.value.clone()),
        confidence: (confidence * 1000.0).floor() / 1000.0,
        trend: lead.trend,
        age_seconds: Some(lead.age.as_secs()),
        sources: agreeing().map(|witness| witness.source.to_owned()).collect(),
        conflicts,
    }
}

/// Returns the confidence in `lead`'s value. Disagreeing witnesses count at full weight, or their ageing
/// would raise the confidence.
fn confidence(key: Key, lead: &Witness, witnesses: &[Witness]) -> f64 {
    let side = |agrees| witnesses.iter().filter(move |it| key.agree(&it.value, &lead.value) == agrees);
    let support = combined_weight(side(true).map(|witness| (witness.origin, witness.strength())));
    let opposition = combined_weight(side(false).map(|witness| (witness.origin, witness.weight)));
    support * (1.0 - COST_OF_CONFLICT * opposition)
}

/// Returns the probability that at least one origin is right, using each origin's highest weight.
fn combined_weight(weights: impl Iterator<Item = (&'static str, f64)>) -> f64 {
    let mut by_origin = BTreeMap::new();
    for (origin, weight) in weights {
        let strongest = by_origin.entry(origin).or_insert(weight);
        *strongest = weight.max(*strongest);
    }
    by_origin.values().fold(0.0, |so_far, weight| so_far + weight * (1.0 - so_far))
}
