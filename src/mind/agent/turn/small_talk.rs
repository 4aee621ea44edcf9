//! Recognises a turn that was only a courtesy, and so needs no pass. A turn that it misses costs one request,
//! and one that it takes for small talk is still read by the next pass.

use super::claims;
use crate::base::protocol::{Entry, Kind, TurnOutcome};
use crate::base::text;

/// Words that greet, thank or take leave, and the words that go with them.
#[rustfmt::skip]
const COURTESIES: &[&str] = &[
    "thanks", "thank", "thankyou", "thx", "ty", "tysm", "ta", "cheers", "appreciate", "appreciated", "helpful", "helped",
    "hello", "hi", "hey", "morning", "afternoon", "evening", "night", "goodnight", "bye", "goodbye", "see", "later",
    "danke", "dank", "vielen", "hallo", "tschüss", "merci", "beaucoup", "bonjour", "salut", "gracias", "muchas", "hola",
    "adiós", "grazie", "mille", "ciao", "obrigado", "obrigada", "bedankt", "tack", "takk", "kiitos", "dzięki",
    "спасибо", "дякую", "привет", "谢谢", "你好", "ありがとう", "ありがとうございます", "감사합니다", "شكرا",
];
/// Words that acknowledge. After a question they may mean yes.
#[rustfmt::skip]
const ACKNOWLEDGEMENTS: &[&str] = &[
    "ok", "okay", "k", "kk", "alright", "cool", "nice", "great", "good", "perfect", "awesome", "lovely", "brilliant",
    "super", "got", "understood", "lol", "haha", "wow", "oh", "ah",
];
#[rustfmt::skip]
const FILLERS: &[&str] = &[
    "you", "u", "so", "very", "much", "a", "lot", "many", "again", "for", "the", "your", "help", "that", "thats", "was",
    "it", "all", "now", "there", "i", "really", "once", "more",
];
/// A longer reply may have brought up something new.
const MAX_REPLY_LENGTH: usize = 200;
/// What may open a promise.
const PROMISES: [&str; 5] = ["i'll ", "i will ", "will do", "i'm going to ", "let me check"];
/// "I'll be here" promises nothing.
const NO_PROMISES: [&str; 4] = ["i'll be here", "i'll be around", "i will be here", "i'll be happy"];

/// `earlier` holds the entries before the turn's own.
pub fn is_small_talk(earlier: &[Entry], turn: &[Entry]) -> bool {
    let is_harmless = |entry: &Entry| match &entry.kind {
        Kind::User { .. }
        | Kind::Context { .. }
        | Kind::Recalled { .. }
        | Kind::Step(_)
        | Kind::Reasoning(_)
        | Kind::View(_) => true,
        Kind::Assistant { text, .. } => is_polite_reply(text),
        Kind::Finished { outcome, .. } => *outcome == TurnOutcome::Completed,
        _ => false,
    };
    has_only_courtesies(earlier, turn) && turn.iter().all(is_harmless)
}

/// Whether the user spoke in `turn`, and said nothing but courtesies.
pub fn has_only_courtesies(earlier: &[Entry], turn: &[Entry]) -> bool {
    let last_reply = earlier.iter().rev().find_map(|entry| match &entry.kind {
        Kind::Assistant { text, .. } => Some(text),
        _ => None,
    });
    let was_asked = last_reply.is_some_and(|reply| reply.contains(['?', '？']));
    let mut messages = turn
        .iter()
        .filter_map(|entry| if let Kind::User { text, .. } = &entry.kind { Some(text) } else { None })
        .peekable();
    messages.peek().is_some() && messages.all(|message| is_courtesy(message, was_asked))
}

fn is_courtesy(message: &str, was_asked: bool) -> bool {
    let is_gap = |c: char| !c.is_alphanumeric() && !['\'', '’'].contains(&c);
    let mut is_courteous = false;
    for word in message.split(is_gap).map(text::comparable).filter(|word| !word.is_empty()) {
        is_courteous |= COURTESIES.contains(&word.as_str());
        if ![COURTESIES, ACKNOWLEDGEMENTS, FILLERS].iter().any(|words| words.contains(&word.as_str())) {
            return false;
        }
    }
    !message.contains('?') && (is_courteous || !was_asked)
}

fn is_polite_reply(reply: &str) -> bool {
    let plain = || reply.to_lowercase().replace('’', "'");
    let may_promise = || {
        let rest = NO_PROMISES.iter().fold(plain(), |rest, phrase| rest.replace(phrase, ""));
        PROMISES.iter().any(|phrase| rest.contains(phrase))
    };
    reply.chars().count() <= MAX_REPLY_LENGTH
        && !reply.contains(char::is_numeric)
        && !may_promise()
        && claims::made_in(reply).is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_courtesy_has_no_other_words_and_is_no_answer_to_a_question() {
        for message in
            ["thanks", "Thank you so much!", "ok, cheers", "Good morning", "Danke!", "That's all, bye"]
        {
            assert!(is_courtesy(message, true), "{message}");
        }
        for message in ["ok", "👍", "Got it."] {
            assert_eq!(
                [false, true].map(|was_asked| is_courtesy(message, was_asked)),
                [true, false],
                "{message}"
            );
        }
        for message in ["thanks, I am pregnant", "yes", "thanks, at 9", "you there?", "pin foot"] {
            assert!(!is_courtesy(message, false), "{message}");
        }
    }

    #[test]
    fn a_reply_that_promises_or_claims_anything_is_more_than_polite() {
        for reply in ["You're welcome!", "Any time. I’ll be here if you need me."] {
            assert!(is_polite_reply(reply), "{reply}");
        }
        for reply in ["Welcome. I'll call the plumber.", "Will do!", "Done.", "Bis morgen um 9."] {
            assert!(!is_polite_reply(reply), "{reply}");
        }
    }
}
