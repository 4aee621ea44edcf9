//! Ranks passages. A score is a sum of points: for the query's words, for nearness in meaning, for a date or a
//! speaker that the query names, and for the marks of a passage that states a fact.

use jiff::ToSpan;
use rusqlite::Result;
use rustc_hash::FxHashMap;

use super::index::{self, Id, QUESTION_MARKS, Ranked, Stored};
use super::matches::{Matches, Titled};
use super::scope::Scope;
use super::vectors::Similarities;
use super::{corrections, english, query, words};

/// The factor for the words' score. With vectors it shrinks with the share of the query that the best passage
/// has, since a question in other words shares only accidental ones with any passage.
const WORDS: f64 = 4.0;
/// The points for each standard deviation of similarity: of the passage itself, of the question that it
/// answers, of the reply that it got, and of the nearest passage in its session.
const MEANING: f64 = 0.5;
const MEANING_OF_SESSION: f64 = 1.25;
/// A passage that has none of the words needs this similarity to be a hit.
const MIN_SIMILARITY: f64 = 1.5;

pub const EXACT_TITLE: f64 = 100.0;
const IN_TITLE: f64 = 2.0;
const NAMED_DAY: f64 = 4.0;
const NAMED_MONTH: f64 = 3.0;
const NAMED_YEAR: f64 = 1.0;
const NAMED_SPEAKER: f64 = 1.0;
/// For a passage that tells a time, if the query asks for one.
const TELLS_WHEN: f64 = 1.5;
/// A note holds what someone chose to keep.
const NOTE: f64 = 1.5;
/// A session's first two messages bring up its subject.
const OPENING: f64 = 0.5;
const QUESTION: f64 = -0.5;

/// How many notes and how many messages the words put forward, besides the number of hits that is asked for.
const SHORTLIST: usize = 50;
/// The same for the vectors.
const SHORTLIST_BY_MEANING: usize = 40;
/// A newer passage with the same words overtakes the best one if it is within this many points of it.
const RIVAL_MARGIN: f64 = 3.0;

struct Ranking<'a> {
    scope: &'a Scope<'a>,
    matches: &'a Matches,
    similarities: Option<&'a Similarities>,
    titled: Titled,
    /// The points of the passages from the time that the query names.
    dated: FxHashMap<Id, f64>,
    asks_when: bool,
    /// The points for each unit of the words' score.
    word_points: f64,
}

/// Returns the passages that have some of `terms` or are near in meaning, the best first.
pub fn search(
    scope: &Scope<'_>,
    terms: &[String],
    similarities: Option<&Similarities>,
) -> Result<Vec<Ranked>> {
    rank(scope, terms, &Matches::find(scope, terms)?, similarities)
}

pub fn rank(
    scope: &Scope<'_>,
    terms: &[String],
    matches: &Matches,
    similarities: Option<&Similarities>,
) -> Result<Vec<Ranked>> {
    // A one-word query is a lookup, so a passage that only follows the word does not qualify.
    let candidates = matches.candidates(scope.query.terms.len() > 1);
    let scored: Vec<_> = candidates.into_iter().map(|id| (id, matches.score(id, true))).collect();
    let full = matches.full_score().max(0.1);
    let coverage = scored.iter().map(|(_, score)| score / full).fold(0.0, f64::max).min(1.0);
    let ranking = Ranking {
        scope,
        matches,
        similarities,
        titled: Titled::find(scope, terms)?,
        dated: dated(scope)?,
        asks_when: english::asks_when(&scope.query.text),
        word_points: WORDS * if similarities.is_some() { coverage } else { 1.0 } / full.sqrt(),
    };
    let mut ranked = Vec::new();
    for id in ranking.shortlist(scored)? {
        ranked.extend(ranking.judge(id)?);
    }
    add_meaning_of_sessions(&mut ranked);
    ranked.sort_by(|a, b| b.score.total_cmp(&a.score).then(b.age_key().cmp(&a.age_key())));
    let rivals = ranking.rivals(&ranked);
    corrections::put_newest_first(scope, &mut ranked, rivals);
    Ok(ranked)
}

impl Ranking<'_> {
    /// Returns the passages that are worth reading, judged by their ids alone.
    fn shortlist(&self, mut scored: Vec<(Id, f64)>) -> Result<Vec<Id>> {
        for (id, score) in &mut scored {
            // It is not yet known whether a passage is an answer, so one that has the words itself goes first.
            *score = (*score * self.word_points + self.named_points(*id))
                + f64::from(self.matches.own(*id).count_ones()) / 2.0;
        }
        scored.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0)));
        let best = |is_note: bool| {
            let ids = scored.iter().map(|(id, _)| *id).filter(move |id| index::is_note(*id) == is_note);
            ids.take(SHORTLIST + self.scope.query.limit)
        };
        let mut ids: Vec<_> = best(true)
            .chain(best(false))
            .chain(self.titled.exactly.iter().copied().take(SHORTLIST))
            .collect();
        let by_words = ids.len();
        for key in self.similarities.map(|all| all.nearest(MIN_SIMILARITY)).unwrap_or_default() {
            let found: Vec<Id> = self.scope.index.column("SELECT id FROM passages WHERE key = ?", [key])?;
            // The same text may have been said many times. The passage after it may be its answer.
            ids.extend(
                found.into_iter().rfind(|id| self.scope.contains(*id)).iter().flat_map(|id| [*id, id + 1]),
            );
            if ids.len() - by_words >= 2 * SHORTLIST_BY_MEANING.max(self.scope.query.limit) {
                break;
            }
        }
        ids.sort_unstable();
        ids.dedup();
        Ok(ids)
    }

    /// Returns `None` if nothing speaks for the passage.
    fn judge(&self, id: Id) -> Result<Option<Ranked>> {
        let Some(passage) = self.scope.passage(id)? else { return Ok(None) };
        let neighbour = |id| if index::is_note(id) { Ok(None) } else { self.scope.passage(id) };
        let question = neighbour(id - 1)?.filter(|before| before.text.contains(QUESTION_MARKS));
        let similarity = self.similarity(Some(&passage));
        let of_question = self.similarity(question.as_ref()).max(0.0);
        let of_reply =
            if self.similarities.is_some() { self.similarity(neighbour(id + 1)?.as_ref()) } else { 0.0 };
        let terms = self.matches.own(id);
        let follows_a_match =
            !index::is_note(id) && self.scope.query.terms.len() > 1 && self.matches.own(id - 1) != 0;
        let is_near = similarity.max(of_question) >= MIN_SIMILARITY;
        if terms == 0 && !follows_a_match && !is_near && !self.titled.exactly.contains(&id) {
            return Ok(None);
        }
        let score = self.word_points * self.matches.score(id, question.is_some())
            + MEANING * (similarity + of_question + of_reply)
            + self.named_points(id)
            + self.points_for_form(&passage);
        Ok(Some(Ranked { passage, score, terms, similarity }))
    }

    fn similarity(&self, passage: Option<&Stored>) -> f64 {
        self.similarities.zip(passage).map_or(0.0, |(all, passage)| all.of(passage.key))
    }

    /// Returns the points for a title or a date that the query names.
    fn named_points(&self, id: Id) -> f64 {
        points(EXACT_TITLE, self.titled.exactly.contains(&id))
            + points(IN_TITLE, self.titled.partly.binary_search(&id).is_ok())
            + self.dated.get(&id).copied().unwrap_or_default()
    }

    fn points_for_form(&self, passage: &Stored) -> f64 {
        let start = &passage.text[..passage.text.floor_char_boundary(1000)];
        // People state facts about themselves. What they say about the listener mostly echoes those.
        let (own, listener) = if index::is_note(passage.id) { (0, 0) } else { english::pronouns(start) };
        let length = (passage.text.len().clamp(20, 400) as f64 / 100.0).ln();
        points(NOTE, index::is_note(passage.id))
            + points(OPENING, passage.id - passage.session < 2)
            + points(QUESTION, passage.is_question())
            + points(NAMED_SPEAKER, self.is_speaker_named(passage))
            + points(TELLS_WHEN, self.asks_when && english::tells_when(start))
            + (f64::from(own).ln_1p() - 2.0 * f64::from(listener).ln_1p() + length) / 4.0
    }

    fn is_speaker_named(&self, passage: &Stored) -> bool {
        let names = passage.speaker.iter().flat_map(|speaker| words::terms(speaker));
        names.into_iter().any(|name| self.scope.query.terms.contains(&name))
    }

    /// Returns the places of the statements that have the same words of the query as the best one, and so may
    /// contradict it.
    fn rivals(&self, ranked: &[Ranked]) -> Vec<usize> {
        let best = ranked.iter().find(|it| !it.passage.is_question());
        let Some(best) = best.filter(|best| best.terms != 0) else { return Vec::new() };
        let is_titled = |it: &Ranked| self.titled.partly.binary_search(&it.passage.id).is_ok();
        let is_rival = |it: &Ranked| {
            let is_close = it.score + RIVAL_MARGIN >= best.score && is_titled(it) >= is_titled(best);
            it.terms & best.terms == best.terms
                && !it.passage.is_question()
                && self.is_speaker_named(&it.passage) == self.is_speaker_named(&best.passage)
                && self.dated.get(&it.passage.id) == self.dated.get(&best.passage.id)
                && (is_close
                    || !self.titled.exactly.contains(&best.passage.id) && english::corrects(&it.passage.text))
        };
        (0..ranked.len()).filter(|place| is_rival(&ranked[*place])).collect()
    }
}

fn points(points: f64, is_earned: bool) -> f64 {
    if is_earned { points } else { 0.0 }
}

fn add_meaning_of_sessions(ranked: &mut [Ranked]) {
    for session in ranked.chunk_by_mut(|a, b| a.passage.session == b.passage.session) {
        let nearest = session.iter().map(|it| it.similarity).fold(0.0, f64::max);
        for it in session {
            it.score += MEANING_OF_SESSION * nearest;
        }
    }
}

/// Returns the points of each passage from the time that the query names. People tell of a day in the week
/// after it too, which earns less.
fn dated(scope: &Scope<'_>) -> Result<FxHashMap<Id, f64>> {
    let mut dated = FxHashMap::default();
    for days in scope.query.date.iter().flat_map(|date| &date.ranges) {
        let points = match days.start.duration_until(days.end).as_hours() / 24 {
            ..=1 => NAMED_DAY,
            2..=31 => NAMED_MONTH,
            _ => NAMED_YEAR,
        };
        for (days, points) in
            [(days.clone(), points), (days.end..days.end.saturating_add(1.weeks()), points * 0.6)]
        {
            let Some(period) = query::period_of(&days, &scope.query.zone) else { continue };
            dated.extend(scope.during(&period)?.into_iter().map(|(id, _)| (id, points)));
        }
    }
    Ok(dated)
}
