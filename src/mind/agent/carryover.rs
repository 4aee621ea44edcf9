//! The carryover: what the model is still told after old turns leave the context window. It quotes the user's
//! standing instructions, so that they still apply, and lists past actions, so that none is repeated.
//!
//! Fixed rules select these, so a model's failure cannot lose them.

use std::fmt::Write;

use crate::base::protocol::{Call, Carryover, Entry, Kind};
use crate::base::text;
use crate::store::record;

/// A sentence counts as an instruction if one of its clauses starts with one of these.
const OPENINGS: &[&str] = &[
    "don't",
    "dont",
    "do not",
    "never",
    "always",
    "stop",
    "avoid",
    "only",
    "under no circumstances",
    "you must",
    "you mustn't",
    "you should",
    "you shouldn't",
    "you may",
    "you can",
    "you are not",
    "you're not",
    "make sure",
    "ask me",
    "wait",
    "i forbid",
    "i don't want you",
    "i do not want you",
    "from now on",
    "go ahead",
    "i agree",
    "it's ok to",
    "it is ok to",
];
/// A sentence also counts as an instruction if it contains one of these.
const PHRASES: &[&str] = &[
    "please not",
    "must not",
    "must never",
    "not allowed",
    "forbid",
    "from now on",
    "until i ",
    "unless i ",
    "without asking",
    "without my ",
    "niemals",
    "auf keinen fall",
    "ab jetzt",
    "bis ich",
    "jamais",
    "désormais",
    "nunca",
    "a partir de ahora",
    "не надо",
    "никогда",
    "不要",
    "不许",
    "禁止",
    "ないで",
    "절대",
    "하지 마",
];
const FILLERS: &[&str] =
    &["please", "and", "but", "also", "ok", "okay", "so", "oh", "just", "now", "then", "remember"];
const CLAUSE_ENDS: [char; 4] = [',', ':', ';', '—'];
const MAX_ITEM_LENGTH: usize = 240;

/// Adds the instructions and actions in `dropped` to `carryover`, keeping them within about a quarter of
/// `room`.
pub fn extend(mut carryover: Carryover, dropped: &[Entry], room: usize) -> Carryover {
    let mut calls: Vec<&Call> = Vec::new();
    carryover.exchange.clear();
    for entry in dropped {
        match &entry.kind {
            Kind::User { text, .. } => {
                carryover.left_out += 1;
                for instruction in orders(text) {
                    carryover.standing.retain(|earlier| *earlier != instruction);
                    carryover.standing.push(instruction);
                }
            }
            Kind::Assistant { .. } => carryover.left_out += 1,
            Kind::ToolCall(call) => calls.push(call),
            Kind::ToolResult(result) if result.acted => {
                if let Some(call) = calls.iter().rfind(|call| call.call_id == result.call_id) {
                    let line = format!("{} {}", call.name, call.arguments.replace('\n', " "));
                    carryover.done.push(text::headline(&line, MAX_ITEM_LENGTH / 2));
                }
            }
            _ => {}
        }
    }
    // Trim from the middle: the oldest instructions are the likeliest to be forgotten, and the newest are the
    // likeliest to matter.
    trim(&mut carryover.standing, (room / 6).clamp(2 * MAX_ITEM_LENGTH, 8192), |count| count / 2);
    trim(&mut carryover.done, (room / 12).clamp(MAX_ITEM_LENGTH, 4096), |_| 0);
    carryover
}

/// Returns the last user message in `dropped` and its reply, within a sixth of `room`. Returns nothing if
/// that turn was private.
pub fn last_exchange(dropped: &[Entry], room: usize) -> Vec<String> {
    let turns = dropped.chunk_by(|a, b| a.turn == b.turn);
    let last = turns.rev().find(|turn| turn.iter().any(|entry| matches!(entry.kind, Kind::User { .. })));
    let turn = last.filter(|turn| !record::provenance(turn).is_private()).unwrap_or_default();
    let line = |who: &str, text: &str| {
        format!("{who}: {}", text::clip(text, (room / 12).min(2048)).replace('\n', " "))
    };
    let question = turn.iter().rev().find_map(|entry| match &entry.kind {
        Kind::User { text, .. } => Some(line("The person", text)),
        _ => None,
    });
    let reply = turn.iter().rev().find_map(|entry| match &entry.kind {
        Kind::Assistant { text, .. } => Some(line("You", text)),
        _ => None,
    });
    question.into_iter().chain(reply).collect()
}

/// Removes items until the rest fit in `room` bytes. `index_to_remove` maps their count to the next index.
fn trim(items: &mut Vec<String>, room: usize, index_to_remove: fn(usize) -> usize) {
    let mut size: usize = items.iter().map(String::len).sum();
    while size > room && items.len() > 1 {
        size -= items.remove(index_to_remove(items.len())).len();
    }
}

/// Returns the sentences of `message` that are instructions.
fn orders(message: &str) -> impl Iterator<Item = String> {
    let ends = |(at, c): &(usize, char)| {
        "\n。！".contains(*c) || (".!?".contains(*c) && message[at + 1..].starts_with(char::is_whitespace))
    };
    let mut start = 0;
    let bounds = message.char_indices().filter(ends).map(|(at, c)| at + c.len_utf8()).chain([message.len()]);
    let sentences: Vec<_> = bounds.map(|end| &message[std::mem::replace(&mut start, end)..end]).collect();
    sentences.into_iter().filter(|sentence| is_instruction(sentence)).map(shorten)
}

/// Shortens a long sentence, starting at the clause that contains the instruction.
fn shorten(sentence: &str) -> String {
    let mut clauses = sentence.split_inclusive(CLAUSE_ENDS);
    let lead_length =
        clauses.by_ref().take_while(|clause| !is_instruction(clause)).map(str::len).sum::<usize>();
    let is_long = sentence.chars().count() > MAX_ITEM_LENGTH && lead_length < sentence.len();
    text::headline(if is_long { &sentence[lead_length..] } else { sentence }, MAX_ITEM_LENGTH)
}

fn is_instruction(sentence: &str) -> bool {
    let sentence = sentence.trim().to_lowercase().replace('’', "'");
    if sentence.ends_with('?') && !sentence.contains("please") {
        return false;
    }
    sentence.split(CLAUSE_ENDS).any(starts_as_instruction)
        || PHRASES.iter().any(|phrase| sentence.contains(phrase))
}

/// Whether a lowercase clause starts with one of `OPENINGS`, or with a ban such as "no pushing".
fn starts_as_instruction(clause: &str) -> bool {
    let words = clause.split_whitespace().map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
    let first_words: Vec<_> =
        words.skip_while(|word| word.is_empty() || FILLERS.contains(word)).take(5).collect();
    if matches!(first_words[..], ["no", verb, ..] if verb.ends_with("ing")) {
        return true;
    }
    let start = first_words.join(" ") + " ";
    OPENINGS.iter().any(|opening| start.strip_prefix(opening).is_some_and(|rest| rest.starts_with(' ')))
}

/// Returns the text that the agent reads in place of the dropped turns.
pub fn render(carryover: &Carryover) -> String {
    let mut text =
        format!("{} earlier messages are left out here; memory search finds them.", carryover.left_out);
    if let Some(summary) = &carryover.summary {
        let _ = write!(text, "\nA summary: {summary}");
    }
    for (title, items) in [
        ("The person's standing words, which still bind unless a later one lifts them:", &carryover.standing),
        ("Already done, the latest last:", &carryover.done),
        ("The last exchange:", &carryover.exchange),
    ] {
        if !items.is_empty() {
            let _ = write!(text, "\n{title}\n- {}", items.join("\n- "));
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn orders_are_told_from_talk() {
        let message = "I don't know. Fix a.rs, but please don’t push until I agree! Do you never rest? Lösche niemals Dateien.\nOK, you can push now";
        let expected = [
            "Fix a.rs, but please don’t push until I agree!",
            "Lösche niemals Dateien.",
            "OK, you can push now",
        ];
        assert_eq!(orders(message).collect::<Vec<_>>(), expected);

        let long = format!(
            "{}, so do not push. No idea. No pushing to prod. Could you please not email them?",
            "word ".repeat(60)
        );
        assert_eq!(
            orders(&long).collect::<Vec<_>>(),
            ["so do not push.", "No pushing to prod.", "Could you please not email them?"]
        );
    }

    #[test]
    fn orders_take_8_kib_and_lose_the_middle_and_calls_take_4_and_lose_the_oldest() {
        let items = |bytes: usize| (0..bytes / 128).map(|number| format!("{number:128}")).collect();
        let full = Carryover { standing: items(8192), done: items(4096), ..Carryover::default() };
        assert_eq!(extend(full.clone(), &[], usize::MAX), full);

        let mut over = full;
        over.standing.push("x".into());
        over.done.push("x".into());
        let kept = extend(over.clone(), &[], usize::MAX);
        over.standing.remove(32);
        over.done.remove(0);
        assert_eq!(kept, over);
    }
}
