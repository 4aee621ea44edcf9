//! Infers the phrases that another device has forgotten, from where its copy of a text has the mark.

use std::collections::BTreeSet;

use super::phrase::{Phrase, words};
use super::{MARK, Scrub};

impl Scrub {
    /// Adds the phrases that one of two copies of a text still has where the other has a mark, so that no
    /// device ever has to send a phrase. `lengths` lists the lengths that the phrases can have.
    pub fn learn(&mut self, a: &[u8], b: &[u8], lengths: &[usize]) {
        while let Some(wider) = self.guess(a, b, lengths) {
            *self = wider;
        }
    }

    /// Returns this scrub plus a phrase guessed at the first difference, if the copies then agree further.
    fn guess(&self, a: &[u8], b: &[u8], lengths: &[usize]) -> Option<Self> {
        let one = self.bytes(a);
        let other = self.bytes(b);
        let agreed = agreement(&one, &other)?;
        let mut guesses = BTreeSet::new();
        for (old, new) in [(&one, &other), (&other, &one)] {
            let near = agreed.saturating_sub(MARK.len())..=agreed;
            for start in near.filter(|start| new[*start..].starts_with(MARK.as_bytes())) {
                let texts = self.openings(&String::from_utf8_lossy(&old[start..]), lengths);
                guesses.extend(texts.into_iter().map(|text| (text, start + MARK.len())));
            }
        }
        let judged = guesses.into_iter().filter_map(|((text, length), end_of_mark)| {
            let mut wider = self.clone();
            let place = wider.phrases.partition_point(|known| known.length >= length);
            wider.phrases.insert(place, Phrase::new(&text).ok()?.counted_as(length));
            let reach = agreement(&wider.bytes(a), &wider.bytes(b)).unwrap_or(usize::MAX);
            (reach > end_of_mark).then_some((reach, wider))
        });
        judged.max_by_key(|(reach, _)| *reach).map(|(_, wider)| wider)
    }

    /// Returns the prefixes of `rest` that have these lengths.
    /// A mark in `rest` may stand for any known phrase.
    fn openings(&self, rest: &str, lengths: &[usize]) -> Vec<(String, usize)> {
        let restored = self.phrases.iter().map(|known| rest.replacen(MARK, &known.text, 1));
        let with_cut = |text: String| [text.split_inclusive('…').take(1).collect(), text];
        let texts = restored.chain([rest.to_owned()]).flat_map(with_cut);
        texts.flat_map(|text| lengths.iter().map(move |length| (opening(&text, *length), *length))).collect()
    }
}

/// Returns the length in bytes of the common prefix, or `None` if the texts are equal.
fn agreement(a: &[u8], b: &[u8]) -> Option<usize> {
    (a != b).then(|| a.iter().zip(b).take_while(|(a, b)| a == b).count())
}

/// Returns the first `length` characters, not counting the gaps between words.
fn opening(text: &str, mut length: usize) -> String {
    let cut = words(text).map_while(|word| {
        let part: String = word.chars().take(length).collect();
        length -= part.chars().count();
        Some(part).filter(|part| !part.is_empty())
    });
    cut.collect::<Vec<_>>().join(" ")
}
