//! Finds the todo or schedule that someone means by part of its name, or by some of its words.

use super::text;

/// People add these around an item's own words, as in "the dentist reminder".
const FILLERS: [&str; 9] = ["the", "a", "my", "to", "for", "about", "reminder", "schedule", "todo"];
/// A shorter word must match a whole word.
const MIN_PREFIX: usize = 3;
const MIN_SIMILARITY: f64 = 0.75;

/// Whether `wanted` may mean the item with this name and text.
pub fn fits(name: &str, text: &str, wanted: &str) -> bool {
    let wanted = wanted.trim().to_lowercase();
    if is_row_number(&wanted) {
        return false;
    }
    let is_part_of_name = (wanted.contains('-') && name.starts_with(&wanted))
        || name.rsplit_once('-').is_some_and(|(_, suffix)| suffix == wanted);
    let present = words(text);
    let is_present = |word: &String| present.iter().any(|it| is_match(it, word));
    let typed = wanted.split_whitespace().map(text::comparable).filter(|word| !word.is_empty());
    let (fillers, own): (Vec<_>, Vec<_>) = typed.partition(|word| FILLERS.contains(&word.as_str()));
    let needed = if own.is_empty() { fillers } else { own };
    is_part_of_name || (!needed.is_empty() && needed.iter().all(is_present))
}

/// Returns what to tell someone whose words fit none of these names and texts, if there is anything to add.
pub fn advice<'a>(items: impl Iterator<Item = (&'a str, &'a str)>, wanted: &str) -> Option<String> {
    if is_row_number(wanted.trim()) {
        return Some("rows have no numbers, so give its name or some of its words".into());
    }
    let wanted = words(wanted);
    let resembles = |text: &str| {
        let present = words(text);
        let is_near = |word: &String| {
            present.iter().any(|it| strsim::normalized_damerau_levenshtein(word, it) >= MIN_SIMILARITY)
        };
        let mut own = wanted.iter().filter(|word| !FILLERS.contains(&word.as_str())).peekable();
        own.peek().is_some() && own.all(is_near)
    };
    items.filter(|(_, text)| resembles(text)).map(|(name, _)| format!("the nearest is {name}")).next()
}

/// Such a number is most likely a place in a list, whose order may have changed since.
fn is_row_number(wanted: &str) -> bool {
    wanted.trim_matches(['#', '.']).parse::<u8>().is_ok_and(|number| number < 100)
}

/// "e-mail" gives "email", "e" and "mail".
fn words(text: &str) -> Vec<String> {
    let all = text.split_whitespace().chain(text.split(|c: char| !c.is_alphanumeric()));
    all.map(text::comparable).filter(|word| !word.is_empty()).collect()
}

fn is_match(word: &str, wanted: &str) -> bool {
    // Some scripts have no spaces between words.
    if wanted.chars().all(|c| c.is_alphabetic() && !c.is_lowercase()) {
        return word.contains(wanted);
    }
    let may_be_start = wanted.chars().count() >= MIN_PREFIX && !wanted.ends_with(char::is_numeric);
    word == wanted || (may_be_start && word.starts_with(wanted))
}

#[cfg(test)]
#[test]
fn words_and_names_fit_but_stray_digits_and_letters_do_not() {
    let fits =
        |wanted| fits("take-10-pills-ab2b", "Take 10 pills to my parents' in 2027, e-mail 买牛奶", wanted);
    for wanted in
        ["PILLS", "pill take", "the pills reminder", "10 pills", "2027", "take-10", "ab2b", "mail", "牛奶"]
    {
        assert!(fits(wanted), "{wanted}");
    }
    for wanted in ["1", "2", "10", "#10", "202", "b", "p", "rent", "the reminder", "1 pills", "", "-"] {
        assert!(!fits(wanted), "{wanted}");
    }
    let advice = |wanted| advice([("call-the-1", "Call the plumber")].into_iter(), wanted);
    assert_eq!([advice("the plumer"), advice("the vet")], [Some("the nearest is call-the-1".into()), None]);
}
