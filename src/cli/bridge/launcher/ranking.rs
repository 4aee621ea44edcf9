//! How much each app has been used lately. Every function blocks on disk I/O.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::base::disk;

const HALF_LIFE_SECONDS: f64 = 14.0 * 24.0 * 3600.0;
const MIN_SCORE: f64 = 0.05;
const MAX_APPS: usize = 100;

#[derive(Default, Serialize, Deserialize)]
pub struct Ranking {
    /// When the scores were right, in seconds since 1970.
    time: f64,
    scores: BTreeMap<String, f64>,
}

impl Ranking {
    /// Returns the scores as of `now`. A missing or damaged file has none.
    pub fn read(file: &Path, now: f64) -> Self {
        let text = disk::read_text(file).ok().flatten().unwrap_or_default();
        let Self { time, mut scores } = serde_json::from_str(&text).unwrap_or_default();
        let left = 0.5_f64.powf((now - time).max(0.0) / HALF_LIFE_SECONDS);
        scores.retain(|_, score| {
            *score *= left;
            *score >= MIN_SCORE
        });
        Self { time: now, scores }
    }

    pub fn add_use(file: &Path, now: f64, app: String) -> io::Result<()> {
        let mut ranking = Self::read(file, now);
        let score = ranking.scores.remove(&app).unwrap_or_default() + 1.0;
        let mut others: Vec<_> = ranking.scores.into_iter().collect();
        others.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranking.scores = others.into_iter().take(MAX_APPS - 1).chain([(app, score)]).collect();
        disk::replace(file, serde_json::to_vec(&ranking)?)
    }

    pub fn score(&self, app: &str) -> f64 {
        self.scores.get(app).copied().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uses_add_up_halve_in_two_weeks_and_are_forgotten() {
        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join("launcher.json");
        disk::replace(&file, "{damaged").unwrap();
        for _ in 0..4 {
            Ranking::add_use(&file, 100.0, "foot".into()).unwrap();
        }
        let after =
            |half_lives: f64| Ranking::read(&file, 100.0 + half_lives * HALF_LIFE_SECONDS).score("foot");
        assert_eq!([-1.0, 0.0, 1.0, 7.0].map(after).to_vec(), [4.0, 4.0, 2.0, 0.0]);
    }
}
