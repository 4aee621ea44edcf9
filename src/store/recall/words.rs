//! Splits text into passages and search terms. SQLite's tokenizer does the rest.

/// The limit on a query's terms. More would add time and hardly any precision.
const MAX_TERMS: usize = 32;
const PASSAGE_BYTES: usize = 600;

/// English words that would match nearly everything. In other languages, only rarity sets a word's weight.
const STOP_WORDS: &str = "a about after all also am an and any are as at be been before being but by can could did do does \
    doing for from had has have he her hers him his how i if in into is it its me my of on or our s she so some t than that \
    the their them then there these they this to us was we were what when where which who whom whose why will with would you your";

/// Whether `c` is an emoji or belongs to a script written without spaces.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{0e00}'..='\u{0eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{2600}'..='\u{27bf}'
        | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{1f300}'..='\u{1faff}'
        | '\u{20000}'..='\u{2ffff}')
}

/// Makes each character of an unspaced script a word of its own.
pub fn spaced(text: &str) -> String {
    let mut spaced = String::with_capacity(text.len());
    for c in text.chars().filter(|c| *c != '\u{fe0f}') {
        if is_unspaced(c) { spaced.extend([' ', c, ' ']) } else { spaced.push(c) }
    }
    spaced
}

/// Returns a query's words, or its character pairs in an unspaced script. No term contains a quote.
pub fn terms(query: &str) -> Vec<String> {
    let query = query.to_lowercase().replace('\u{fe0f}', "");
    let is_break = |c: char| {
        c.is_whitespace()
            || c.is_control()
            || c.is_ascii_punctuation()
            || matches!(c, '\u{2010}'..='\u{2027}' | '\u{3000}'..='\u{303f}')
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
    let is_stop_word = |term: &String| STOP_WORDS.split(' ').any(|word| word == term);
    if !terms.iter().all(is_stop_word) {
        terms.retain(|term| !is_stop_word(term));
    }
    let mut seen = std::collections::HashSet::new();
    terms.into_iter().filter(|term| seen.insert(term.clone())).take(MAX_TERMS).collect()
}

/// Splits a memory file into paragraphs. A long one is split between lines, and a heading joins what follows.
pub fn passages(body: &str) -> Vec<String> {
    let mut passages = vec![String::new()];
    for line in body.lines() {
        let Some(last) = passages.last_mut() else { break };
        let is_only_heading = last.lines().all(|line| line.starts_with('#'));
        if !is_only_heading && (line.trim().is_empty() || last.len() + line.len() > PASSAGE_BYTES) {
            passages.push(line.to_owned());
        } else if !line.trim().is_empty() {
            last.extend([if last.is_empty() { "" } else { "\n" }, line]);
        }
    }
    passages.retain(|passage| !passage.trim().is_empty());
    passages
}
