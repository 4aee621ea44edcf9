//! Estimates how many bytes a request may have. No tokenizer fits every model, so the estimate is calibrated
//! with the server's own token counts.

use crate::base::protocol::{Entry, Kind};
use crate::bifrost::BYTES_PER_TOKEN;

#[derive(Debug, Default)]
pub struct Fit {
    /// The context window in tokens, from the agent's settings, the config or the server.
    pub window: Option<u32>,
    /// A stricter limit in bytes, set once a request has turned out to be too large for the server.
    ceiling: Option<usize>,
}

impl Fit {
    /// Returns the largest request size that leaves the model a little room to reply, or `usize::MAX` if no
    /// limit is known.
    pub fn bytes(&self, entries: &[Entry]) -> usize {
        let by_window = self.window.map(|window| {
            let tokens = window.saturating_sub((window / 25).max(128));
            (f64::from(tokens) * bytes_per_token(entries)) as usize
        });
        by_window.into_iter().chain(self.ceiling).min().unwrap_or(usize::MAX)
    }

    /// Lowers the limit after a request of `bytes` was too large. `share` is the fraction that would have
    /// fitted.
    pub fn shrink(&mut self, bytes: usize, share: Option<f64>) {
        self.ceiling = Some((bytes as f64 * share.unwrap_or(0.75).min(0.9) * 0.8) as usize);
    }

    /// Returns the window size, in tokens, to store in a `View` entry.
    pub fn view_window(&self) -> u32 {
        self.window.unwrap_or_else(|| (self.ceiling.unwrap_or(0) as f64 / BYTES_PER_TOKEN) as u32)
    }
}

fn bytes_per_token(entries: &[Entry]) -> f64 {
    let measured = entries.iter().rev().find_map(|entry| match &entry.kind {
        Kind::Step(step) => Some(step.request_bytes as f64 / f64::from(step.usage?.prompt_tokens)),
        _ => None,
    });
    // A ratio that no tokenizer could produce means that the server's count is a placeholder.
    measured.filter(|ratio| (1.0..=6.0).contains(ratio)).unwrap_or(BYTES_PER_TOKEN)
}

/// Converts tokens to bytes at a fixed ratio. Unlike the calibrated estimate, it is the same on every turn.
pub fn guess_bytes(tokens: u32) -> usize {
    (f64::from(tokens) * BYTES_PER_TOKEN) as usize
}

pub fn tokens(bytes: usize, entries: &[Entry]) -> u32 {
    (bytes as f64 / bytes_per_token(entries)) as u32
}
