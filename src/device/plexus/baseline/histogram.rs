//! Counts how often a number had each size. It keeps neither the readings nor their times.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Each bin is about 5% wider than the one before.
const BIN_WIDTH: f64 = 0.05;
/// Added to each value, since 0 has no logarithm.
const OFFSET: f64 = 0.05;
/// Larger values count as this one, which bounds the number of bins.
const MAX_VALUE: f64 = 200.0;
/// At this total all counts are halved, so that old readings fade. Fading by count and not by age means that
/// neither a holiday nor a wrong clock erases what was learned.
const MAX_TOTAL: u64 = 200;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Histogram(BTreeMap<i16, u16>);

impl Histogram {
    pub fn add(&mut self, value: f64) {
        if self.total() >= MAX_TOTAL {
            self.0.retain(|_, count| {
                *count /= 2;
                *count > 0
            });
        }
        self.add_to_bin(((value.clamp(0.0, MAX_VALUE) + OFFSET).ln() / BIN_WIDTH).round() as i16, 1);
    }

    pub fn sum(all: &[Self]) -> Self {
        let mut sum = Self::default();
        all.iter().flat_map(|it| &it.0).for_each(|(bin, count)| sum.add_to_bin(*bin, *count));
        sum
    }

    pub fn total(&self) -> u64 {
        self.0.values().copied().map(u64::from).sum()
    }

    pub fn median(&self) -> Option<f64> {
        let mut left = self.total() as f64 / 2.0;
        let (bin, _) = self.0.iter().find(|(_, count)| {
            left -= f64::from(**count);
            left <= 0.0
        })?;
        Some(((f64::from(*bin) * BIN_WIDTH).exp() - OFFSET).clamp(0.0, MAX_VALUE))
    }

    fn add_to_bin(&mut self, bin: i16, count: u16) {
        let total = self.0.entry(bin).or_default();
        *total = total.saturating_add(count);
    }
}
