//! Infers the phrases that another device has forgotten, from where its copy of a text has the mark.

use std::collections::BTreeSet;

use super::phrase::{Phrase, words};
use super::{MARK, Scrub};

impl Scrub {
    /// Adds the phrases that one of two copies of a text still has where the other has a mark, so that no
    /// device ever has to send a phrase. `lengths` lists the lengths that the phrases can have.
    pub fn learn(&mut self, a: &[u8], b: &[u8], lengths: &[usize]) {
        while let Some(extended) = self.guess(a, b, lengths) {
            *self = extended;
        }
    }

    /// Returns this scrub plus a phrase guessed at the first difference, if the copies then agree further.
    fn guess(&self, a: &[u8], b: &[u8], lengths: &[usize]) -> Option<Self> {
        let one = self.bytes(a);
        let other = self.bytes(b);
        let offset = first_difference(&one, &other)?;
        let mut guesses = BTreeSet::new();
        for (old, new) in [(&one, &other), (&other, &one)] {
            let near = offset.saturating_sub(MARK.len())..=offset;
            for start in near.filter(|start| new[*start..].starts_with(MARK.as_bytes())) {
                let texts = self.candidate_phrases(&String::from_utf8_lossy(&old[start..]), lengths);
                guesses.extend(texts.into_iter().map(|text| (text, start + MARK.len())));
            }
        }
        let improvements = guesses.into_iter().filter_map(|((text, length), end_of_mark)| {
            let mut extended = self.clone();
            let place = extended.phrases.partition_point(|known| known.length >= length);
            extended.phrases.insert(place, Phrase::new(&text).ok()?.with_length(length));
            let equal_up_to = first_difference(&extended.bytes(a), &extended.bytes(b)).unwrap_or(usize::MAX);
            (equal_up_to > end_of_mark).then_some((equal_up_to, extended))
        });
        improvements.max_by_key(|(equal_up_to, _)| *equal_up_to).map(|(_, extended)| extended)
    }

    /// Returns the prefixes of `rest` that have these lengths.
    /// A mark in `rest` may stand for any known phrase.
    fn candidate_phrases(&self, rest: &str, lengths: &[usize]) -> Vec<(String, usize)> {
        let restored = self.phrases.iter().map(|known| rest.replacen(MARK, &known.text, 1));
        // A headline may have cut the phrase off at an ellipsis.
        let with_cut = |text: String| [text.split_inclusive('…').take(1).collect(), text];
        let texts = restored.chain([rest.to_owned()]).flat_map(with_cut);
        texts.flat_map(|text| lengths.iter().map(move |length| (prefix(&text, *length), *length))).collect()
    }
}

/// Returns the offset of the first byte that differs, or `None` if the texts are equal.
fn first_difference(a: &[u8], b: &[u8]) -> Option<usize> {
    (a != b).then(|| a.iter().zip(b).take_while(|(a, b)| a == b).count())
}

/// Returns the first `length` characters, not counting the gaps between words.
fn prefix(text: &str, mut length: usize) -> String {
    let cut = words(text).map_while(|word| {
        let part: String = word.chars().take(length).collect();
        length -= part.chars().count();
        Some(part).filter(|part| !part.is_empty())
    });
    cut.collect::<Vec<_>>().join(" ")
}
