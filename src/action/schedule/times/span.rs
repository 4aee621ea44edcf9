//! Reads a length of time, such as "1h30m" or "2 and a half hours".

use jiff::Span;

/// Each unit, with its half and its quarter.
const FRACTIONS: [(&str, &str, &str); 5] = [
    ("minute", "30 seconds", "15 seconds"),
    ("hour", "30 minutes", "15 minutes"),
    ("day", "12 hours", "6 hours"),
    ("week", "84 hours", "42 hours"),
    ("year", "6 months", "3 months"),
];

pub fn parse(words: &[&str]) -> Option<Span> {
    let words: Vec<_> = words.iter().copied().filter(|word| !["and", "of", ","].contains(word)).collect();
    let words: Vec<_> = words.into_iter().map(|word| if word == "an" { "a" } else { word }).collect();
    let fraction = |unit: &str, is_half: bool| {
        let unit = if unit.starts_with("hr") { "hour" } else { unit.trim_end_matches('s') };
        let (_, half, quarter) =
            FRACTIONS.iter().find(|(name, ..)| unit.len() >= 3 && name.starts_with(unit))?;
        Some(if is_half { *half } else { *quarter })
    };
    let count = |word: &str| if word == "a" { "1".to_owned() } else { word.to_owned() };
    let text = match words[..] {
        ["half", "a", unit] | ["a", "half", unit] | ["half", unit] => fraction(unit, true)?.to_owned(),
        ["a", "quarter", "a", unit] | ["quarter", "a", unit] | ["a", "quarter", unit] => {
            fraction(unit, false)?.to_owned()
        }
        ["3", "quarters", "a", "hour"] => "45 minutes".to_owned(),
        [whole, "a", part @ ("half" | "quarter"), unit] | [whole, unit, "a", part @ ("half" | "quarter")] => {
            format!("{} {unit} {}", count(whole), fraction(unit, part == "half")?)
        }
        [whole, unit] if let Some(whole) = whole.strip_suffix(".5") => {
            format!("{whole} {unit} {}", fraction(unit, true)?)
        }
        ["hour", "a", "half"] => "90 minutes".to_owned(),
        [hours, unit @ ("hour" | "hours" | "hr" | "hrs"), minutes]
            if minutes.len() == 2 && minutes.parse::<u8>().is_ok() =>
        {
            format!("{} {unit} {minutes} minutes", count(hours))
        }
        [joined]
            if joined
                .split_once('h')
                .is_some_and(|(_, minutes)| minutes.len() == 2 && minutes.parse::<u8>().is_ok()) =>
        {
            format!("{joined}m")
        }
        _ => words.iter().map(|word| count(word)).collect::<Vec<_>>().join(" "),
    };
    // jiff would also take 08:00:00 for a span.
    text.parse().ok().filter(|span: &Span| span.is_positive() && !text.contains(':'))
}
