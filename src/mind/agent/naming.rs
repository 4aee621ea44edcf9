//! Keeps the system prompt to one name. The name's home is the profile, but a persona often states one too:
//! it was imported, or written before a rename. The prompt shows the profile's name there, and the file stays
//! as it is.

use std::ops::Range;

use super::Profile;
use crate::base::scrub::MARK;

/// The files in which the agent is described. Names elsewhere are other people's.
pub const OWN_FILES: [&str; 2] = ["system/persona.md", "system/identity.md"];
/// What follows these words is a name, whatever it is.
const STATEMENTS: [&str; 8] = [
    "my name is",
    "your name is",
    "i am called",
    "i'm called",
    "i am named",
    "you are called",
    "they call me",
    "i go by",
];
/// What follows these words is a name only if it is known to be one: "I am British" has none.
const INTRODUCTIONS: [&str; 5] = ["i am", "i'm", "i’m", "you are", "you're"];
const MAX_WORDS: usize = 3;
const MAX_WORD_BYTES: usize = 32;
/// Markdown and quotes, which may stand between a name and the words before it.
const MARKUP: [char; 9] = [' ', '\t', '*', '_', '`', '"', '“', '#', '-'];

/// Returns the first name that `text` gives the agent, other than its present and former ones.
pub fn unknown_name<'a>(text: &'a str, profile: &Profile) -> Option<&'a str> {
    let is_known = |start| known_names(profile).any(|name| starts_with_name(&text[start..], name));
    stated_names(text).into_iter().find(|name| !is_known(name.start)).map(|name| &text[name])
}

/// Returns `text` with the profile's name wherever it gives the agent another.
pub fn with_one_name(text: &str, profile: &Profile) -> String {
    let stated = stated_names(text);
    let mut names: Vec<_> = known_names(profile).chain(stated.iter().map(|it| &text[it.clone()])).collect();
    // The longest first, so that "Sam" is not found in "Sam 2".
    names.sort_by_key(|name| std::cmp::Reverse(name.len()));
    names.dedup();
    let mut shown = String::new();
    let mut done = 0;
    for start in word_starts(text) {
        let Some(name) = names.iter().find(|name| starts_with_name(&text[start..], name)) else { continue };
        if start >= done && introduces_subject(&text[..start]) {
            shown.extend([&text[done..start], &profile.name]);
            done = start + name.len();
        }
    }
    shown + &text[done..]
}

fn known_names(profile: &Profile) -> impl Iterator<Item = &str> {
    // A former name that was forgotten is now the mark, which also stands for other things.
    let former = profile.former_names.iter().filter(|name| !name.contains(MARK));
    [&profile.name].into_iter().chain(former).map(String::as_str).filter(|it| !it.is_empty())
}

/// Finds the capitalized words after each statement of a name. Only the first few count, to bound the work.
fn stated_names(text: &str) -> Vec<Range<usize>> {
    let name_at = |start: usize| {
        let mut length = 0;
        for word in text[start..].splitn(MAX_WORDS + 1, ' ').take(MAX_WORDS) {
            let end = word.find(|c: char| !c.is_alphanumeric() && c != '-').unwrap_or(word.len());
            if !word.starts_with(char::is_uppercase) || !(2..=MAX_WORD_BYTES).contains(&end) {
                break;
            }
            length += end + usize::from(length > 0);
            if end < word.len() {
                break;
            }
        }
        (length > 0).then_some(start..start + length)
    };
    word_starts(text).filter(|start| states_name(&text[..*start])).filter_map(name_at).take(8).collect()
}

fn word_starts(text: &str) -> impl Iterator<Item = usize> {
    let before = [' '].into_iter().chain(text.chars());
    let pairs = text.char_indices().zip(before);
    pairs.filter(|((_, c), before)| !MARKUP.contains(c) && !before.is_alphanumeric()).map(|((at, _), _)| at)
}

fn starts_with_name(text: &str, name: &str) -> bool {
    text.strip_prefix(name).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
}

/// Whether `before` ends in a statement such as "my name is", or in a line's label "Name:".
fn states_name(before: &str) -> bool {
    let before = before.trim_end_matches(MARKUP);
    let label = before.strip_suffix(':').and_then(|it| strip_words(it.trim_end_matches(MARKUP), "name"));
    // A later label, or one in a later section, is somebody else's.
    let is_first = |rest: &str| !rest.contains("\n#") && !rest.to_ascii_lowercase().contains("name:");
    label.is_some_and(|rest| starts_line(rest.trim_end_matches(MARKUP)) && is_first(rest))
        || STATEMENTS.iter().any(|words| strip_words(before, words).is_some())
}

/// Whether a name after `before` means the agent as it is now. In "I used to be Sam", it does not.
fn introduces_subject(before: &str) -> bool {
    let trimmed = before.trim_end_matches(MARKUP);
    starts_line(trimmed)
        || (trimmed.ends_with(['.', '!', '?']) && trimmed.len() < before.len())
        || states_name(before)
        || INTRODUCTIONS.iter().any(|words| strip_words(trimmed, words).is_some())
}

fn starts_line(before: &str) -> bool {
    before.is_empty() || before.ends_with('\n')
}

/// Returns `text` without the whole `words` that it ends in, whatever their case.
fn strip_words<'a>(text: &'a str, words: &str) -> Option<&'a str> {
    let (rest, end) = text.split_at_checked(text.len().checked_sub(words.len())?)?;
    (end.eq_ignore_ascii_case(words) && !rest.ends_with(char::is_alphanumeric)).then_some(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn profile(name: &str) -> Profile {
        let mut profile = Profile::new(name, jiff::Timestamp::UNIX_EPOCH).unwrap();
        profile.former_names.extend(["Sam".into(), MARK.into()]);
        profile
    }

    #[test]
    fn a_stated_or_former_name_gives_way_to_the_profiles() {
        for (text, shown) in [
            ("My name is Éla Rose, and I am Éla Rose.", "My name is Mira, and I am Mira."),
            ("# Ash\n- **Name:** Ash (a fox)\nAsh is shy.", "# Mira\n- **Name:** Mira (a fox)\nMira is shy."),
            ("You are **Sam**. Sam's tone is dry.", "You are **Mira**. Mira's tone is dry."),
        ] {
            assert_eq!(with_one_name(text, &profile("Mira")), shown);
        }
    }

    #[test]
    fn other_words_and_other_names_stay() {
        for text in [
            "I am British. I used to be Sam. Samples bore me. My name is a secret.",
            "The cat's name: Tom\nNickname: Boss\nSee notes.Sam",
            "My name is Sam 2. I am Sam 2. [forgotten] likes tea.",
            "# Me\n## My human\n- Name: Anna\nAnna likes tea.",
            "Name: Sam 2\nHuman:\n- Name: Anna",
        ] {
            assert_eq!(with_one_name(text, &profile("Sam 2")), text);
            assert_eq!(unknown_name(text, &profile("Sam 2")), None);
        }
        assert_eq!(unknown_name("My name is Sam. I go by Ash I think", &profile("Mira")), Some("Ash"));
    }

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_text_has_one_name_afterwards(text in "( my name is |Name:|I’m |Sam|Ésa|[ *.\né“-]){0,30}") {
            let profile = profile("Mira");
            let shown = with_one_name(&text, &profile);
            proptest::prop_assert!(!shown.contains("my name is Sam."), "{shown}");
        }
    }
}
