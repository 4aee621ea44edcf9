//! Scores how well typed words match a name. It forgives case, accents, initials and typing errors.

use unicode_normalization::UnicodeNormalization;

pub const EXACT: f64 = 200.0;
/// The best score of a match that is not exact.
pub const PREFIX: f64 = 80.0;

/// A name, and other text by which its bearer can be found.
pub struct Target {
    whole: String,
    words: Vec<String>,
    initials: String,
    other: Vec<String>,
}

/// Returns the words of a text, in lower case and without accents.
pub fn words(text: &str) -> Vec<String> {
    let mut plain = String::new();
    for letter in text.to_lowercase().nfkd() {
        match letter {
            '\u{300}'..='\u{36f}' => {}
            // Unicode does not decompose these.
            'ß' => plain += "ss",
            'æ' => plain += "ae",
            'œ' => plain += "oe",
            'ø' => plain.push('o'),
            'ł' => plain.push('l'),
            'đ' => plain.push('d'),
            'ı' => plain.push('i'),
            other => plain.push(other),
        }
    }
    // C++ and C# keep their signs.
    let is_gap = |it: char| {
        it.is_whitespace() || (it.is_ascii_punctuation() && !"+#".contains(it)) || ('‐'..='‧').contains(&it)
    };
    plain.split(is_gap).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

impl Target {
    /// "LibreOffice" counts as two words.
    pub fn new(name: &str, other: &str) -> Self {
        let mut spaced = String::new();
        for letter in name.chars() {
            spaced.extend((letter.is_uppercase() && spaced.ends_with(char::is_lowercase)).then_some(' '));
            spaced.push(letter);
        }
        let parts = words(&spaced);
        let initials = parts.iter().filter_map(|word| word.chars().next()).collect();
        Self { whole: parts.concat(), words: parts, initials, other: words(other) }
    }

    /// Returns `None` unless each of the `typed` words matches.
    pub fn score(&self, typed: &[String]) -> Option<f64> {
        let sum: f64 = typed.iter().map(|word| self.score_word(word)).sum::<Option<f64>>()?;
        Some(if typed.concat() == self.whole { EXACT } else { sum / typed.len() as f64 })
    }

    fn score_word(&self, typed: &str) -> Option<f64> {
        let length = typed.chars().count();
        let begins = |word: &String| word.starts_with(typed);
        let resembles = |word: &String| resembles(word, typed);
        let rules: [(f64, &dyn Fn() -> bool); 9] = [
            (PREFIX, &|| begins(&self.whole)),
            (70.0, &|| self.words.iter().any(begins)),
            (60.0, &|| self.initials.contains(typed)),
            (45.0, &|| self.other.iter().any(begins)),
            (40.0, &|| self.whole.contains(typed)),
            (30.0, &|| self.words.iter().chain([&self.whole]).any(resembles)),
            (20.0, &|| length > 2 && abbreviates(typed, &self.whole)),
            (20.0, &|| length > 2 && self.other.iter().any(|word| word.contains(typed))),
            (10.0, &|| length > 4 && self.other.iter().any(resembles)),
        ];
        rules.iter().find(|(_, holds)| holds()).map(|(points, _)| *points)
    }
}

/// Whether `word` begins like `typed`, but for a swapped, wrong, missing or extra letter, or two in a long word.
fn resembles(word: &str, typed: &str) -> bool {
    let length = typed.chars().count();
    let errors = if length < 8 { 1 } else { 2 };
    // Nearly any word begins like three letters with an error, so those must resemble a short one.
    if length < 3 || (length == 3 && word.chars().count() > 4) {
        return false;
    }
    let start = |count| &word[..word.char_indices().nth(count).map_or(word.len(), |(at, _)| at)];
    (length - errors..=length + errors).any(|count| strsim::osa_distance(start(count), typed) <= errors)
}

/// Whether `typed` is the first letter of `name` and some later ones, as "ffx" is of "firefox".
fn abbreviates(typed: &str, name: &str) -> bool {
    let mut letters = name.chars();
    typed.chars().next() == name.chars().next() && typed.chars().all(|wanted| letters.any(|it| it == wanted))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_that_was_meant_scores_best() {
        let names =
            ["Firefox", "LibreOffice Writer", "Éditeur de texte", "地図アプリ", "Web", "Files", "Straße"];
        let targets =
            names.map(|name| Target::new(name, if name == "Firefox" { "Browser internet" } else { "" }));
        let best = |typed: &str| {
            let scores =
                names.iter().zip(&targets).filter_map(|(name, it)| Some((it.score(&words(typed))?, *name)));
            scores.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
        };
        for (name, spellings) in [
            (
                "Firefox",
                &["friefox", "firfox", "firwfox", "fireefox", "ffx", "FOX", "browser", "intrenet"][..],
            ),
            ("LibreOffice Writer", &["low", "writer libre", "libreofice"]),
            ("Éditeur de texte", &["editeur"]),
            ("地図アプリ", &["アプリ"]),
            ("Web", &["wbe"]),
            ("Straße", &["strasse"]),
        ] {
            for typed in spellings {
                assert_eq!(best(typed), Some(name), "{typed}");
            }
        }
        assert_eq!([best("zebra"), best("firefox writer")], [None, None]);
    }
}
