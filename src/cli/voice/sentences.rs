//! Cuts a streaming Markdown reply into sentences for a voice, without its code, addresses and markup.

use pulldown_cmark::{Event, Options, Parser};

const ABBREVIATIONS: [&str; 12] =
    ["dr", "mr", "mrs", "ms", "prof", "st", "vs", "approx", "ca", "bzw", "nr", "no"];
/// The most that is read of a line while looking for a sentence's end.
const MAX_SENTENCE_BYTES: usize = 2000;

#[derive(Default)]
pub struct Sentences {
    /// The part of the current line that has not been spoken.
    pending: String,
    is_mid_line: bool,
    /// The fence that opened the current block of code.
    fence: Option<String>,
}

impl Sentences {
    /// Returns the sentences that `text` completes.
    pub fn push(&mut self, text: &str) -> Vec<String> {
        let mut sentences = Vec::new();
        for c in text.chars() {
            if c == '\n' {
                sentences.extend(self.end_line());
                continue;
            }
            let is_end = c.is_whitespace()
                && (ends_sentence(&self.pending) || self.pending.len() > MAX_SENTENCE_BYTES);
            self.pending.push(c);
            if (is_end || "。！？".contains(c)) && !self.is_code() {
                sentences.extend(spoken(&std::mem::take(&mut self.pending)));
                self.is_mid_line = true;
            }
        }
        sentences
    }

    /// Returns the rest, when a reply has ended.
    pub fn finish(&mut self) -> Option<String> {
        std::mem::take(self).end_line()
    }

    fn end_line(&mut self) -> Option<String> {
        let is_code = self.is_code();
        match (self.fence_here(), &self.fence) {
            (Some(fence), None) => self.fence = Some(fence),
            (Some(fence), Some(opening)) if fence.starts_with(opening) => self.fence = None,
            _ => {}
        }
        self.is_mid_line = false;
        let line = std::mem::take(&mut self.pending);
        if is_code { None } else { spoken(&line) }
    }

    fn fence_here(&self) -> Option<String> {
        let line = self.pending.trim_start_matches([' ', '\t', '>']);
        let mark = line.chars().next().filter(|c| "`~".contains(*c) && !self.is_mid_line)?;
        let rest = line.trim_start_matches(mark);
        Some(line[..line.len() - rest.len()].to_owned())
            .filter(|fence| fence.len() >= 3 && !rest.contains('`'))
    }

    fn is_code(&self) -> bool {
        let text = self.pending.trim_start();
        let is_indented =
            !self.is_mid_line && (self.pending.starts_with("    ") || self.pending.starts_with('\t'));
        let is_item = text.starts_with(['-', '*', '+']) || text.starts_with(|c: char| c.is_ascii_digit());
        self.fence.is_some() || self.fence_here().is_some() || (is_indented && !is_item)
    }
}

fn ends_sentence(text: &str) -> bool {
    let text = text.trim_end_matches(['"', '”', '’', ')', '*', '_']);
    let is_open = || {
        !text.matches('`').count().is_multiple_of(2) || text.matches('[').count() > text.matches(']').count()
    };
    match text.strip_suffix('.').and_then(|text| text.rsplit([' ', '(']).next()) {
        // An initial, an ordinal number or "e.g." goes on.
        Some(word) => {
            let is_short = word.chars().count() == 1 || (word.len() == 2 && word.parse::<u8>().is_ok());
            let is_dotted = word.contains('.') && word.split('.').all(|part| part.chars().count() == 1);
            !is_short && !is_dotted && !ABBREVIATIONS.contains(&&*word.to_lowercase()) && !is_open()
        }
        None => text.ends_with(['!', '?']) && !is_open(),
    }
}

/// Returns the words of some Markdown, unless it has none.
fn spoken(markdown: &str) -> Option<String> {
    let mut text = String::new();
    let mut row = markdown.trim().trim_matches('|').replace(" | ", ", ");
    // "42." is an answer, and not an empty item of a list.
    if row.strip_suffix('.').is_some_and(|number| number.parse::<u64>().is_ok()) {
        row.pop();
    }
    for event in Parser::new_ext(row.trim(), Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS) {
        match event {
            Event::Text(words) => text += &words,
            // A sentence needs the name of a file or a program, but not a command.
            Event::Code(code)
                if code.len() <= 24 && code.chars().all(|c| c.is_alphanumeric() || "._-".contains(c)) =>
            {
                text += &code;
            }
            _ => {}
        }
    }
    let is_symbol = |c: char| {
        "*_#`|~".contains(c)
            || c.is_control()
            || matches!(c, '\u{2190}'..='\u{2bff}' | '\u{fe0f}' | '\u{200d}' | '\u{1f000}'..)
    };
    let words =
        text.split_whitespace().filter(|word| !word.contains("://")).flat_map(|word| word.split(is_symbol));
    let text = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    text.chars().any(char::is_alphanumeric).then_some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn all(reply: &str) -> Vec<String> {
        let mut sentences = Sentences::default();
        let mut all: Vec<_> = reply.chars().flat_map(|c| sentences.push(&c.to_string())).collect();
        all.extend(sentences.finish());
        all
    }

    #[test]
    fn a_sentence_comes_as_soon_as_it_is_whole() {
        let mut sentences = Sentences::default();
        assert_eq!(sentences.push("Ask Dr. Roe, e.g. at 3.15 today."), [""; 0]);
        assert_eq!(sentences.push(" Then"), ["Ask Dr. Roe, e.g. at 3.15 today."]);
        assert_eq!([all("42."), all("1969. Yes.")].concat(), ["42", "1969", "Yes."]);
        assert_eq!(all("好。再见！"), ["好。", "再见！"]);
    }

    #[test]
    fn code_addresses_and_markup_are_not_spoken() {
        let reply = "## Fix 🎉\n1. Open `notes.txt`. **Run `rm -rf x. y` now. Really!**\n\
            ````sh\necho one. two\n```\nls\n````\n    indented. code\n- See [the page](https://a.example/x) or https://b.example\n\
            | Day | Rain |\n|---|---|\n---\nBye";
        assert_eq!(
            all(reply),
            ["Fix", "Open notes.txt.", "Run now.", "Really!", "See the page or", "Day, Rain", "Bye"]
        );
    }
}

#[cfg(test)]
#[path = "../../testing/fuzz/spoken_sentences.rs"]
mod fuzz;
