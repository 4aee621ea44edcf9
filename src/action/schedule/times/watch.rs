//! Events on the machine that a job can wait for, and how people say them.

use jiff::{SignedDuration, SpanRelativeTo};

use super::{day, daytime, span, words};
use crate::action::calendar::MAX_LEAD;

#[derive(Debug, Clone, PartialEq)]
pub enum Watch {
    /// `pattern` is a path whose last part may have wildcards.
    Files {
        pattern: String,
        change: FileChange,
    },
    /// The end of a process, given by its id or its name.
    Process(String),
    Unit(Unit),
    App {
        name: String,
        opens: bool,
    },
    /// Joining the network with this name.
    Network(String),
    Disk {
        path: String,
        percent: u8,
    },
    /// Some time before an event in the calendar, with these words in its title if any are given.
    Event {
        lead: SignedDuration,
        title: String,
    },
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum FileChange {
    Appears,
    /// It has content, and no program is writing it.
    Completes,
    Changes,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Unit {
    pub name: String,
    /// `None` means the user's unit, unless only the system has one by that name.
    pub is_of_system: Option<bool>,
    /// Otherwise any stop counts.
    pub only_failure: bool,
}

/// A name has none of these before it, which tells "the bank closes" from "firefox closes".
pub const ARTICLES: [&str; 4] = ["the", "a", "an", "my"];
const UNIT_TYPES: [&str; 7] = ["service", "timer", "socket", "mount", "scope", "target", "path"];

impl Watch {
    /// Parses a watch, and whether it repeats. Names keep their letter case.
    pub fn parse(typed: &str) -> Option<(Result<Self, String>, bool)> {
        let typed: Vec<_> = typed.split_whitespace().skip_while(|word| *word == "me").collect();
        let lower: Vec<_> = typed.iter().map(|word| word.to_lowercase()).collect();
        let lower = words::borrowed(&lower);
        if let Some(before_event) = before_event(&lower) {
            return Some(before_event);
        }
        let (skipped, repeats) = match lower[..] {
            ["every" | "each", "time", ..] => (2, true),
            ["whenever", ..] => (1, true),
            ["as", "soon", "as", ..] => (3, false),
            ["next", "time", ..] => (2, false),
            ["when" | "once" | "after" | "if", ..] => (1, false),
            _ => (0, false),
        };
        let has_article = lower.get(skipped).is_some_and(|word| ARTICLES.contains(word));
        let skipped = skipped + usize::from(has_article || lower.get(skipped) == Some(&"i"));
        let (words, typed) = (&lower[skipped..], &typed[skipped..]);
        let watch = disk(words, typed)
            .or_else(|| process(words, typed))
            .or_else(|| unit(words, typed))
            .or_else(|| app(words).filter(|_| !has_article || words[0] == "app"))
            .or_else(|| network(words, typed));
        let watch = watch.map(Ok).or_else(|| files(words, typed))?;
        // A process ends only once.
        let repeats = repeats && !matches!(watch, Ok(Self::Process(_)));
        Some((watch, repeats))
    }
}

fn joined(words: &[&str]) -> String {
    words.join(" ").trim_matches(['"', '\'']).to_owned()
}

fn is_path(text: &str) -> bool {
    text == "~" || text.starts_with("~/") || text.starts_with('/')
}

/// Reads "10 minutes before each meeting", "an hour before the dentist appointment", "the day before my flight" and
/// "1 day before the event called Exam".
fn before_event(words: &[&str]) -> Option<(Result<Watch, String>, bool)> {
    const NOUNS: [&str; 3] = ["event", "meeting", "appointment"];
    let is_noun = |word: &str| NOUNS.contains(&word.strip_suffix('s').unwrap_or(word));
    let (lead, rest) = words.split_at(words.iter().take(8).position(|word| *word == "before")?);
    let lead = if lead == ["the", "day"] { "1 day".into() } else { lead.join(" ") };
    let lead = span::parse(&words::borrowed(&words::plain(&lead)))?;
    let lead = lead.to_duration(SpanRelativeTo::days_are_24_hours()).unwrap_or(SignedDuration::MAX);
    let rest = &rest[1..];
    let rest = rest.strip_suffix(&["starts"]).or(rest.strip_suffix(&["begins"])).unwrap_or(rest);
    let is_determiner = |word: &&&str| {
        ARTICLES.contains(word) || ["each", "every", "any", "all", "of", "next", "calendar"].contains(word)
    };
    let (determiners, rest) = rest.split_at(rest.iter().take_while(is_determiner).count());
    let (noun, title) = match rest {
        [noun, "called" | "named" | "with", title @ ..] if is_noun(noun) && !title.is_empty() => {
            (noun, title)
        }
        [title @ .., noun]
            if is_noun(noun) && title.len() <= 3 && !title.iter().any(|word| is_noun(word)) =>
        {
            (noun, title)
        }
        title if is_title(title) && !title.iter().any(|word| is_noun(word)) => (&"", title),
        _ => return None,
    };
    let repeats = noun.ends_with('s')
        || determiners.iter().any(|word| ["each", "every", "any", "a", "an"].contains(word));
    let watch = Some(Watch::Event { lead, title: joined(title) }).filter(|_| lead <= MAX_LEAD);
    Some((watch.ok_or_else(|| "a schedule can run at most 7 days before an event".into()), repeats))
}

/// Whether these words can be an event's title, as opposed to a day or a time.
fn is_title(typed: &[&str]) -> bool {
    let plain = words::plain(&typed.join(" "));
    let is_time = |word: &String| {
        let is_clock = word != "1:1" && daytime::parse(&[word]).is_some();
        let is_day =
            day::weekday(word).is_some() || day::month(word).is_some() || day::ordinal(word).is_some();
        is_clock
            || is_day
            || day::is_unit(word)
            || ["today", "tomorrow", "tonight", "i", "then", "that"].contains(&&**word)
    };
    (1..=6).contains(&typed.len()) && !plain.iter().any(is_time)
}

fn files(words: &[&str], typed: &[&str]) -> Option<Result<Watch, String>> {
    let (pattern, change) = match words {
        ["file", "appears", "in", _, ..] => (format!("{}/*", joined(&typed[3..])), FileChange::Appears),
        ["new", "file", "appears", "in", _, ..] => {
            (format!("{}/*", joined(&typed[4..])), FileChange::Appears)
        }
        _ => {
            let (subject, change) = match words {
                [subject @ .., "appears" | "arrives" | "exists"] | [subject @ .., "is", "created"] => {
                    (subject, FileChange::Appears)
                }
                [subject @ .., "is", "complete" | "finished" | "done" | "downloaded"]
                | [subject @ .., "completes" | "finishes"] => (subject, FileChange::Completes),
                [subject @ .., "changes"] | [subject @ .., "is", "changed" | "modified"] => {
                    (subject, FileChange::Changes)
                }
                _ => return None,
            };
            let first = usize::from(matches!(subject, ["file" | "folder", _, ..]));
            (joined(&typed[first..subject.len()]), change)
        }
    };
    let pattern = pattern.trim_end_matches('/').to_owned();
    if !is_path(&pattern) {
        let is_name = !pattern.contains(' ') && pattern.contains(['.', '/']);
        return is_name.then(|| Err(format!("give the whole path of {pattern}, from / or ~/")));
    }
    if [" ~/", " or /", " and /"].iter().any(|second| pattern.contains(second)) {
        return Some(Err("a schedule watches one path; set one for each".into()));
    }
    if pattern.rsplit_once('/').is_some_and(|(folder, _)| folder.contains(['*', '?'])) {
        return Some(Err("only the last part of a path may have wildcards".into()));
    }
    Some(Ok(Watch::Files { pattern, change }))
}

fn process(words: &[&str], typed: &[&str]) -> Option<Watch> {
    match words {
        ["process" | "pid", _, "ends" | "exits" | "finishes" | "stops"]
        | ["process" | "pid", _, "is", "done" | "finished"] => Some(Watch::Process(joined(&typed[1..2]))),
        _ => None,
    }
}

fn unit(words: &[&str], typed: &[&str]) -> Option<Watch> {
    let has_type = |name: &str| name.rsplit_once('.').is_some_and(|(_, kind)| UNIT_TYPES.contains(&kind));
    let [before @ .., name, verb @ ("fails" | "stops" | "ends" | "finishes")] = words else { return None };
    let is_of_system = match before {
        [manager @ ("system" | "user"), "unit" | "service"] => Some(*manager == "system"),
        ["unit" | "service"] => None,
        [] if has_type(name) && !is_path(name) => None,
        _ => return None,
    };
    let name = format!("{}{}", typed[before.len()], if has_type(name) { "" } else { ".service" });
    Some(Watch::Unit(Unit { name, is_of_system, only_failure: *verb == "fails" }))
}

/// "Firefox opens" is missing here, since a stored file means a change of focus by it.
fn app(words: &[&str]) -> Option<Watch> {
    let (name, opens) = match *words {
        ["app", name, "opens"] => (name, true),
        ["app", name, "closes"] | [name, "closes"] | ["close", name] => (name, false),
        _ => return None,
    };
    (name != "it" && !ARTICLES.contains(&name)).then(|| Watch::App { name: name.to_owned(), opens })
}

fn network(words: &[&str], typed: &[&str]) -> Option<Watch> {
    let (["join", rest @ ..] | ["connect", "to", rest @ ..]) = words else { return None };
    let kinds = ["network", "wifi", "wi-fi"];
    let name = match rest {
        ["the" | "my", kind, ..] if kinds.contains(kind) => 2..rest.len(),
        ["the" | "my", .., kind] if kinds.contains(kind) => 1..rest.len() - 1,
        [kind, ..] if kinds.contains(kind) => 1..rest.len(),
        [first, ..] if !ARTICLES.contains(first) && *first != "internet" => 0..rest.len(),
        _ => return None,
    };
    let is_time =
        |word: &&str| ["at", "today", "tonight", "tomorrow"].contains(word) || day::weekday(word).is_some();
    let has_time = rest.iter().skip(name.start + 1).any(is_time);
    (!name.is_empty() && !has_time).then(|| Watch::Network(joined(&typed[typed.len() - rest.len()..][name])))
}

fn disk(words: &[&str], typed: &[&str]) -> Option<Watch> {
    let ["disk", rest @ .., level] = words.strip_suffix(&["full"]).unwrap_or(words) else { return None };
    let ([path @ .., "is", "over" | "above"] | [path @ .., "over" | "above" | "passes" | "reaches" | "is"]) =
        rest
    else {
        return None;
    };
    let path = if path.is_empty() { "~".to_owned() } else { joined(&typed[1..=path.len()]) };
    let percent = level.trim_end_matches('%').parse().ok().filter(|percent| (1..=100).contains(percent))?;
    is_path(&path).then_some(Watch::Disk { path, percent })
}
