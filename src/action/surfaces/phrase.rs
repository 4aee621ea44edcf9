//! The phrases of a manifest, such as `[set] volume (to|at) $percent`, and the messages that they match.

use serde::{Deserialize, Serialize};

use crate::base::parameter::{self, Bounds, Parameter};
use crate::base::protocol::Object;

/// A longer message is not a command.
const MAX_WORDS: usize = 24;
const MAX_PIECES: usize = 16;
const MAX_SLOTS: usize = 2;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "expected a phrase, or a table with say and arguments")]
pub enum Phrase {
    Plain(String),
    WithArguments { say: String, arguments: Object },
}

/// A message, split into words.
pub struct Said(Vec<Word>);

struct Word {
    typed: String,
    plain: String,
}

/// What a message has in the place of each `$name`.
pub type Slots = Vec<(String, String)>;

enum Piece<'a> {
    Slot(&'a str),
    /// Any one of these runs of words. An empty one makes the piece optional.
    Choice(Vec<&'a str>),
}

impl Phrase {
    pub fn pattern(&self) -> &str {
        let (Self::Plain(pattern) | Self::WithArguments { say: pattern, .. }) = self;
        pattern
    }

    /// Returns the arguments that the phrase always has.
    pub fn arguments(&self) -> Object {
        match self {
            Self::Plain(_) => Object::new(),
            Self::WithArguments { arguments, .. } => arguments.clone(),
        }
    }

    pub(super) fn check(&self, parameters: &[Parameter]) -> Result<(), String> {
        let pieces = parse(self.pattern())?;
        let is_required = |piece: &Piece<'_>| matches!(piece, Piece::Choice(runs) if runs.iter().all(|run| !run.is_empty()));
        // Without one, the phrase could take every message away from the agent.
        if !pieces.iter().any(is_required) {
            return Err("it needs a word that cannot be left out".into());
        }
        let slots: Vec<_> = pieces
            .iter()
            .filter_map(|it| if let Piece::Slot(name) = it { Some(*name) } else { None })
            .collect();
        if slots.len() > MAX_SLOTS || pieces.len() > MAX_PIECES {
            return Err(format!("it may have at most {MAX_PIECES} parts, and {MAX_SLOTS} parameters"));
        }
        if let Some(unknown) = slots.iter().find(|slot| parameters.iter().all(|it| it.name != **slot)) {
            return Err(format!("${unknown} is not a parameter"));
        }
        let others: Vec<_> =
            parameters.iter().filter(|it| !slots.contains(&it.name.as_str())).cloned().collect();
        parameter::validate(&others, &self.arguments().into(), Bounds::Checked).map(drop)
    }
}

fn parse(pattern: &str) -> Result<Vec<Piece<'_>>, String> {
    let mut pieces = Vec::new();
    let mut rest = pattern.trim();
    while let Some(first) = rest.chars().next() {
        let (inner, after) = match first {
            '[' => rest[1..].split_once(']').ok_or("a [ is not closed")?,
            '(' => rest[1..].split_once(')').ok_or("a ( is not closed")?,
            _ => rest.split_once(' ').unwrap_or((rest, "")),
        };
        let slot = inner.strip_prefix('$').filter(|_| first == '$');
        if slot.unwrap_or(inner).contains(['[', ']', '(', ')', '$']) {
            return Err("brackets may hold only words and |, and need spaces around them".into());
        }
        let runs = inner.split('|').map(str::trim).chain((first == '[').then_some(""));
        pieces.push(slot.map_or_else(|| Piece::Choice(runs.collect()), Piece::Slot));
        rest = after.trim_start();
    }
    Ok(pieces)
}

/// A recogniser adds capitals and punctuation as it pleases, so neither counts.
fn plain(word: &str) -> String {
    word.trim_matches(is_punctuation).to_lowercase().replace('’', "'")
}

fn is_punctuation(c: char) -> bool {
    ".,!?;:\"“”„«»¡¿。、！？…".contains(c)
}

impl Said {
    /// Returns `None` if the message cannot be a command.
    pub fn new(message: &str) -> Option<Self> {
        if message.len() > 16 * MAX_WORDS || message.trim().contains('\n') {
            return None;
        }
        let spaced = message.replace('%', " percent");
        let words =
            spaced.split_whitespace().map(|typed| Word { typed: typed.to_owned(), plain: plain(typed) });
        let mut words: Vec<_> = words.filter(|word| !word.plain.is_empty()).collect();
        let is_request = matches!(&words[..], [verb, you, ..] if ["can", "could"].contains(&&*verb.plain) && you.plain == "you");
        // "Dark mode?" asks about it.
        if message.trim_end().ends_with(['?', '？']) && !is_request {
            return None;
        }
        words.drain(..if is_request { 2 } else { 0 });
        words.pop_if(|last| last.plain == "please");
        if words.first().is_some_and(|first| first.plain == "please") {
            words.remove(0);
        }
        (1..=MAX_WORDS).contains(&words.len()).then_some(Self(words))
    }

    /// Returns the words in the form in which two messages are compared.
    pub fn plain(&self) -> String {
        self.0.iter().map(|word| word.plain.as_str()).collect::<Vec<_>>().join(" ")
    }

    /// Returns each way in which the whole message matches `pattern`.
    pub fn matches(&self, pattern: &str) -> Vec<Slots> {
        let mut partial: Vec<(&[Word], Slots)> = vec![(&self.0, Slots::new())];
        for piece in parse(pattern).unwrap_or_default() {
            partial = partial.iter().flat_map(|(rest, slots)| piece.advance(rest, slots)).collect();
            // Optional words can reach one place in many ways.
            partial.sort_by(|a, b| (a.0.len(), &a.1).cmp(&(b.0.len(), &b.1)));
            partial.dedup_by(|a, b| a.0.len() == b.0.len() && a.1 == b.1);
        }
        partial.into_iter().filter(|(rest, _)| rest.is_empty()).map(|(_, slots)| slots).collect()
    }
}

impl Piece<'_> {
    /// Returns what is left of `words` after each way of matching this piece at their start.
    fn advance<'a>(&self, words: &'a [Word], slots: &Slots) -> Vec<(&'a [Word], Slots)> {
        match self {
            Self::Slot(name) => {
                let fill = |count| {
                    let (taken, rest) = words.split_at(count);
                    let typed =
                        taken.iter().map(|word: &Word| word.typed.as_str()).collect::<Vec<_>>().join(" ");
                    let filled = ((*name).to_owned(), typed.trim_end_matches(is_punctuation).to_owned());
                    (rest, slots.iter().cloned().chain([filled]).collect())
                };
                (1..=words.len()).map(fill).collect()
            }
            Self::Choice(runs) => {
                let after = |run: &&str| {
                    let (taken, rest) = words.split_at_checked(run.split_whitespace().count())?;
                    let is_match = taken
                        .iter()
                        .zip(run.split_whitespace())
                        .all(|(word, wanted)| word.plain == plain(wanted));
                    is_match.then(|| (rest, slots.clone()))
                };
                runs.iter().filter_map(after).collect()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_message_matches() {
        let volume = |message| {
            let found = Said::new(message)?.matches("[set] [the] (volume|sound level) [to] $n percent");
            Some(found.first()?[0].1.clone())
        };
        for message in [
            "volume 30%",
            "Can you set the volume to 30%?",
            "Please, set the SOUND level to 30 percent.",
            " Volume: 30 % please!\r\n",
        ] {
            assert_eq!(volume(message).as_deref(), Some("30"), "{message}");
        }
        for message in [
            "volume percent",
            "volume 30%?",
            "do not set volume 30%",
            "volume 30% is loud",
            "volume\n30%",
            "",
            "?",
        ] {
            assert_eq!(volume(message), None, "{message}");
        }
    }

    #[test]
    fn a_bad_phrase_is_refused_with_its_cause() {
        let parameters = [Parameter::text("app", "").required()];
        for (pattern, cause) in [
            ("[open] $app", "a word that cannot be left out"),
            ("open $name", "$name is not a parameter"),
            ("open", "app is missing"),
            ("(open $app", "not closed"),
            ("open [the $app]", "only words"),
            ("open $app $app $app", "at most"),
        ] {
            let fault = Phrase::Plain(pattern.into()).check(&parameters).unwrap_err();
            assert!(fault.contains(cause), "{pattern}: {fault}");
        }
    }
}
