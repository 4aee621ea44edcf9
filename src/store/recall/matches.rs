//! Finds the passages that have a query's words, and scores them by how rare those words are. People omit what
//! was just said, so a word also counts, with less weight, for the passages around it.

use std::ops::Range;

use rusqlite::{Result, params};

use super::index::Id;
use super::scope::Scope;
use super::{english, words};
use crate::base::text;

/// The share of a word's weight for the next message of the same speaker, and for any other that is near.
const SAME_SPEAKER: f64 = 0.75;
const NEAR: f64 = 0.5;
/// How far before and after a passage a word is near it.
const BEFORE: Id = 4;
const AFTER: Id = 3;
/// The weight of a match by prefix only, which is likely another form of the word.
const BY_PREFIX: f64 = 0.5;
/// The limit on the passages that are scored. The rarest words choose them.
const MAX_SCORED: usize = 3000;

pub struct Term {
    /// The passages that have the word, in ascending order.
    pub ids: Vec<Id>,
    /// Its inverse document frequency.
    weight: f64,
    /// Whether a good hit may lack it. A date or a speaker's name need not be in the text.
    is_optional: bool,
}

pub struct Matches {
    pub terms: Vec<Term>,
}

impl Matches {
    pub fn find(scope: &Scope<'_>, words: &[String]) -> Result<Self> {
        let size = scope.size()? as f64;
        let speakers: Vec<String> =
            scope.index.column("SELECT name FROM speakers WHERE agent = ?", [scope.agent.0])?;
        let has_subject = words.iter().any(|word| !speakers.contains(word));
        let term = |word: &String| {
            // Inside a message, a speaker's name is mostly a greeting.
            let is_speaker = has_subject && speakers.contains(word);
            let range = if is_speaker { scope.agent.note_ids() } else { scope.agent.ids() };
            let (ids, share) = lookup(scope, word, &range)?;
            let weight = share * ((size + 1.0) / (ids.len().max(1) as f64 + 0.5)).ln().max(0.1);
            Ok(Term { ids, weight, is_optional: is_speaker || scope.query.is_part_of_date(word) })
        };
        Ok(Self { terms: words.iter().map(term).collect::<Result<_>>()? })
    }

    /// Returns the score of a passage that has every word.
    pub fn full_score(&self) -> f64 {
        let total = |with_optional: bool| {
            self.terms.iter().filter(|term| with_optional || !term.is_optional).map(|term| term.weight).sum()
        };
        total(self.terms.iter().all(|term| term.is_optional))
    }

    /// Returns the passages that have a word, and if `with_answers` those just after them.
    pub fn candidates(&self, with_answers: bool) -> Vec<Id> {
        let mut terms: Vec<_> = self.terms.iter().collect();
        terms.sort_by_key(|term| term.ids.len());
        let matching = terms.iter().flat_map(|term| term.ids.iter().rev()).take(MAX_SCORED);
        let mut ids: Vec<_> = matching.flat_map(|id| *id..=id + Id::from(with_answers)).collect();
        ids.sort_unstable();
        ids.dedup();
        ids
    }

    /// An answer gets the full weight of the words in its question.
    pub fn score(&self, id: Id, is_answer: bool) -> f64 {
        let share = |near: &Id| match id - near {
            0 => 1.0,
            1 if is_answer => 1.0,
            2 => SAME_SPEAKER,
            _ => NEAR,
        };
        let score = |term: &Term| {
            let start = term.ids.partition_point(|near| *near < id - BEFORE);
            let near = term.ids[start..].iter().take_while(|near| **near <= id + AFTER);
            term.weight * near.map(share).fold(0.0, f64::max)
        };
        self.terms.iter().map(score).sum()
    }

    /// Returns a bit for each term that the passage has itself.
    pub fn own(&self, id: Id) -> u32 {
        let bit = |(index, term): (usize, &Term)| u32::from(term.ids.binary_search(&id).is_ok()) << index;
        self.terms.iter().enumerate().map(bit).sum()
    }
}

/// Returns the passages that have a word, and how far the match is to be trusted.
fn lookup(scope: &Scope<'_>, word: &str, range: &Range<Id>) -> Result<(Vec<Id>, f64)> {
    let forms: Vec<_> = english::forms(word).iter().map(|form| format!("\"{form}\"")).collect();
    let exact = matching(scope, &forms.join(" OR "), range)?;
    let length = word.chars().count();
    if !exact.is_empty() || length < 5 || !word.chars().all(char::is_alphabetic) {
        return Ok((exact, 1.0));
    }
    let stem: String = word.chars().take((length - 2).max(4)).collect();
    let by_prefix = matching(scope, &format!("\"{stem}\"*"), range)?;
    let share = if by_prefix.is_empty() { 1.0 } else { BY_PREFIX };
    Ok((by_prefix, share))
}

fn matching(scope: &Scope<'_>, expression: &str, range: &Range<Id>) -> Result<Vec<Id>> {
    let select = "SELECT rowid FROM words WHERE words MATCH ? AND rowid >= ? AND rowid < ? ORDER BY rowid";
    let mut ids = scope.index.column(select, params![expression, range.start, range.end])?;
    ids.retain(|id| scope.contains(*id));
    Ok(ids)
}

/// The notes that a query names.
pub struct Titled {
    /// Those with all of its words in their title or aliases.
    pub partly: Vec<Id>,
    /// Those whose title or alias is the query.
    pub exactly: Vec<Id>,
}

impl Titled {
    pub fn find(scope: &Scope<'_>, terms: &[String]) -> Result<Self> {
        let title = words::title_key(&scope.query.text);
        let mut exactly = scope.index.column("SELECT source FROM titles WHERE title = ?", [title])?;
        exactly.retain(|id| scope.contains(*id));
        let phrases: Vec<_> = terms
            .iter()
            .filter(|term| !text::comparable(term).is_empty())
            .map(|term| format!("\"{term}\""))
            .collect();
        if phrases.is_empty() {
            return Ok(Self { partly: Vec::new(), exactly });
        }
        let partly =
            matching(scope, &format!("title: ({})", phrases.join(" AND ")), &scope.agent.note_ids())?;
        Ok(Self { partly, exactly })
    }
}
