//! How many bytes a request may have. No tokenizer fits every model, so the server's own counts
//! calibrate an estimate.

use crate::base::protocol::{Entry, Kind};

/// Cautious: English runs near 4, code and JSON near 3.
const FIRST_GUESS: f64 = 3.2;

#[derive(Debug, Default)]
pub struct Fit {
    /// What the agent's settings, the config or the server say, in tokens.
    pub window: Option<u32>,
    /// Set once the server has shown that less than that fits.
    ceiling: Option<usize>,
}

impl Fit {
    /// The most bytes that leave the model a little room to answer. Unbounded while unknown.
    pub fn bytes(&self, entries: &[Entry]) -> usize {
        let by_window = self.window.map(|window| {
            let tokens = window.saturating_sub((window / 25).max(128));
            (f64::from(tokens) * bytes_per_token(entries)) as usize
        });
        by_window.into_iter().chain(self.ceiling).min().unwrap_or(usize::MAX)
    }

    /// A request of `bytes` was too large. `share` is the part of it that would have fitted.
    pub fn shrink(&mut self, bytes: usize, share: Option<f64>) {
        self.ceiling = Some((bytes as f64 * share.unwrap_or(0.75).min(0.9) * 0.8) as usize);
    }

    /// The window to which a view belongs.
    pub fn view_window(&self) -> u32 {
        self.window.unwrap_or_else(|| (self.ceiling.unwrap_or(0) as f64 / FIRST_GUESS) as u32)
    }
}

fn bytes_per_token(entries: &[Entry]) -> f64 {
    let measured = entries.iter().rev().find_map(|entry| match &entry.kind {
        Kind::Step(step) => Some(step.request_bytes as f64 / f64::from(step.usage?.prompt_tokens)),
        _ => None,
    });
    // A count that no tokenizer could give is a server's placeholder.
    measured.filter(|ratio| (1.0..=6.0).contains(ratio)).unwrap_or(FIRST_GUESS)
}

/// Unlike the calibrated figure, this is the same on every turn.
pub fn guess_bytes(tokens: u32) -> usize {
    (f64::from(tokens) * FIRST_GUESS) as usize
}

pub fn tokens(bytes: usize, entries: &[Entry]) -> u32 {
    (bytes as f64 / bytes_per_token(entries)) as u32
}
