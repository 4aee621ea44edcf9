//! Splits text into passages and search terms. SQLite's tokenizer does the rest.

use unicode_normalization::UnicodeNormalization;

use super::english;
use crate::base::text;

/// The limit on a query's terms. More would add time and hardly any precision.
const MAX_TERMS: usize = 32;
const PASSAGE_BYTES: usize = 600;

/// Whether `c` is an emoji or belongs to a script written without spaces.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{0e00}'..='\u{0eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{2600}'..='\u{27bf}'
        | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{1f300}'..='\u{1faff}'
        | '\u{20000}'..='\u{2ffff}')
}

/// Makes each character of an unspaced script a word of its own.
pub fn spaced(text: &str) -> String {
    let mut spaced = String::with_capacity(text.len());
    for c in text.nfc().filter(|c| *c != '\u{fe0f}') {
        if is_unspaced(c) { spaced.extend([' ', c, ' ']) } else { spaced.push(c) }
    }
    spaced
}

/// Returns a query's words, or its character pairs in an unspaced script. No term contains a quote.
pub fn terms(query: &str) -> Vec<String> {
    let query = query.nfc().collect::<String>().to_lowercase().replace('\u{fe0f}', "");
    let is_break = |c: char| {
        c.is_whitespace()
            || c.is_control()
            || c.is_ascii_punctuation()
            || matches!(c, '\u{2010}'..='\u{2027}' | '\u{3000}'..='\u{303f}' | '？' | '！' | '，' | '؟' | '¿' | '¡' | '«' | '»')
    };
    let mut terms: Vec<String> = Vec::new();
    for word in query.split(is_break) {
        let chars: Vec<_> = word.chars().collect();
        for run in chars.chunk_by(|a, b| is_unspaced(*a) == is_unspaced(*b)) {
            if run.len() > 1 && is_unspaced(run[0]) {
                terms.extend(run.array_windows().map(|[a, b]| format!("{a} {b}")));
            } else {
                terms.push(run.iter().collect());
            }
        }
    }
    if !terms.iter().all(|term| english::is_stop_word(term)) {
        terms.retain(|term| !english::is_stop_word(term));
    }
    let mut seen = std::collections::HashSet::new();
    terms.into_iter().filter(|term| seen.insert(term.clone())).take(MAX_TERMS).collect()
}

/// Returns what two spellings of one title have in common.
pub fn title_key(title: &str) -> String {
    let title: String = title.trim().trim_end_matches(".md").nfc().collect();
    Some(text::comparable(&title)).filter(|key| !key.is_empty()).unwrap_or(title)
}

/// Splits a note into paragraphs. A long one is split between lines, and a heading joins what follows.
pub fn paragraphs(body: &str) -> Vec<String> {
    let mut paragraphs = vec![String::new()];
    for line in body.lines() {
        let Some(last) = paragraphs.last_mut() else { break };
        let is_only_heading = last.len() < PASSAGE_BYTES && last.lines().all(|line| line.starts_with('#'));
        if !is_only_heading && (line.trim().is_empty() || last.len() + line.len() > PASSAGE_BYTES) {
            paragraphs.push(line.to_owned());
        } else if !line.trim().is_empty() {
            last.extend([if last.is_empty() { "" } else { "\n" }, line]);
        }
    }
    paragraphs.retain(|paragraph| !paragraph.trim().is_empty());
    paragraphs
}

/// Splits text into parts of at most `max` bytes and of about equal size, between words where it has any.
pub fn chunks(text: &str, max: usize) -> impl Iterator<Item = &str> {
    let mut rest = text.trim();
    std::iter::from_fn(move || {
        let size = rest.len().div_ceil(rest.len().div_ceil(max).max(1));
        let start = &rest[..rest.floor_char_boundary((size + max / 10).min(max))];
        let space = start.rfind(char::is_whitespace).filter(|at| *at > size / 2 && start.len() < rest.len());
        let (chunk, after) = rest.split_at(space.unwrap_or(start.len()));
        rest = after.trim_start();
        Some(chunk).filter(|chunk| !chunk.is_empty())
    })
}

/// Returns how many of a query's words a text has, in about that form. This is for texts that are not indexed.
pub fn shared_terms(query: &str, text: &str) -> usize {
    count_in(text, &stems(query))
}

fn stems(query: &str) -> Vec<String> {
    terms(query)
        .iter()
        .map(|term| term.replace(' ', "").trim_end_matches('s').chars().take(5).collect())
        .collect()
}

fn count_in(text: &str, stems: &[String]) -> usize {
    let text = text.to_lowercase();
    stems.iter().filter(|stem| text.contains(*stem)).count()
}

/// Returns about `max` bytes of `text`, from where it has the most of the query's words.
pub fn excerpt(text: &str, query: &str, max: usize) -> String {
    let text = text.trim();
    if text.len() <= max {
        return text.to_owned();
    }
    let stems = stems(query);
    let window = |start: usize| text.floor_char_boundary(start)..text.floor_char_boundary(start + max);
    let count = |start: &usize| count_in(&text[window(*start)], &stems);
    let starts = (0..text.len() - max / 2).step_by(max / 2).map(|start| start.min(text.len() - max));
    let best = window(starts.min_by_key(|start| std::cmp::Reverse(count(start))).unwrap_or_default());
    let mark = |is_cut: bool| if is_cut { "…" } else { "" };
    format!("{}{}{}", mark(best.start > 0), text[best.clone()].trim(), mark(best.end < text.len()))
}

#[cfg(test)]
#[test]
fn an_excerpt_shows_the_words_that_were_asked_for() {
    let text = format!("{} the kiln cracked {}", "é ".repeat(900), "z ".repeat(900));
    assert!(excerpt(&text, "Kilns", 200).contains("kiln"));
    assert!(excerpt(&text, "absent", 200).starts_with("é é"));
}
