//! Ranks passages by BM25 per word, adjusted for conversations. People omit what was just said, so a word
//! also counts, with less weight, for nearby messages and for the rest of that day.

use jiff::Timestamp;
use rusqlite::{OptionalExtension, Result, named_params};
use rustc_hash::FxHashMap;

use super::index::{Index, MEMORY};
use super::{Query, words};
use crate::base::protocol::{Hit, Provenance};

/// The share of a word's score that a passage gets, by its distance. A question's answer gets the full score.
const NEARBY: [(i64, f64); 5] = [(0, 1.0), (1, 0.5), (-1, 0.25), (2, 0.25), (-2, 0.25)];
/// The share of a word's score that each passage of that source and day gets.
const SAME_DAY: f64 = 0.25;
/// The factor for a message whose speaker the query names.
const NAMED_SPEAKER: f64 = 1.25;
/// The factor for a passage that contains every word of the query.
const HAS_EVERY_WORD: f64 = 1.5;
/// The weight of a match by prefix only, which is likely another form of the word.
const BY_PREFIX: f64 = 0.5;
/// This limit and `CANDIDATES` bound the work for a common word.
const MATCHES_PER_WORD: i64 = 2000;
const CANDIDATES: usize = 400;

/// A passage's source id and its position in that source.
type PassageKey = (i64, i64);

struct Match {
    key: PassageKey,
    time: i64,
    is_question: bool,
    score: f64,
}

#[derive(Default)]
struct PassageScore {
    /// The score from the query words in and near the passage.
    total: f64,
    /// How many query words the passage contains itself.
    matched_terms: usize,
}

#[derive(Default)]
struct Scores {
    by_passage: FxHashMap<PassageKey, PassageScore>,
    by_day: FxHashMap<(i64, jiff::civil::Date), f64>,
}

pub fn search(index: &Index, agent: &str, query: &Query) -> Result<Vec<Hit>> {
    // Use one transaction, or SQLite would lock and check the file again for each candidate.
    let _reading = index.0.unchecked_transaction()?;
    let all_terms = words::terms(&query.text);
    let terms = without_speakers(index, &all_terms)?;
    let mut scores = Scores::default();
    for term in &terms {
        scores.add(&matches_of(index, agent, query, term)?, query);
    }
    // A one-word query is a lookup, so passages that are only near the word do not qualify.
    let is_lookup = all_terms.len() <= 1;
    let mut candidates: Vec<_> =
        scores.by_passage.iter().filter(|(_, score)| score.matched_terms > 0 || !is_lookup).collect();
    candidates.sort_unstable_by(|a, b| b.1.total.total_cmp(&a.1.total).then(b.0.cmp(a.0)));

    let mut hits = Vec::new();
    for (&(source, position), score) in candidates.into_iter().take(CANDIDATES) {
        let Some(mut hit) = load(index, (source, position), query)? else { continue };
        // Being near a match is enough only for a message, not for a passage of memory.
        if score.matched_terms == 0 && hit.conversation.is_none() {
            continue;
        }
        let day_score = scores.by_day.get(&(source, date(hit.time, query))).copied().unwrap_or_default();
        let is_speaker_named = hit
            .speaker
            .as_ref()
            .is_some_and(|speaker| words::terms(speaker).iter().any(|name| all_terms.contains(name)));
        hit.score = score.total + SAME_DAY * day_score + date_bonus(hit.time, &all_terms, query);
        if is_speaker_named {
            hit.score *= NAMED_SPEAKER;
        }
        if terms.len() > 1 && score.matched_terms == terms.len() {
            hit.score *= HAS_EVERY_WORD;
        }
        hit.score *= length_factor(&hit.text);
        hits.push(hit);
    }
    hits.sort_by(|a, b| b.score.total_cmp(&a.score).then(b.time.cmp(&a.time)));
    hits.truncate(query.limit);
    Ok(hits)
}

impl Scores {
    /// Adds the matches of one query word. Each passage and each day gets only its best score for the word.
    fn add(&mut self, matches: &[Match], query: &Query) {
        let mut passages = FxHashMap::<_, f64>::default();
        let mut days = FxHashMap::<_, f64>::default();
        for found in matches {
            let (source, position) = found.key;
            self.by_passage.entry(found.key).or_default().matched_terms += 1;
            for (distance, share) in NEARBY {
                let share = if distance == 1 && found.is_question { 1.0 } else { share };
                let best = passages.entry((source, position + distance)).or_default();
                *best = best.max(found.score * share);
            }
            let day = date(Timestamp::from_second(found.time).unwrap_or_default(), query);
            let best = days.entry((source, day)).or_default();
            *best = best.max(found.score);
        }
        for (key, score) in passages {
            self.by_passage.entry(key).or_default().total += score;
        }
        for (day, score) in days {
            *self.by_day.entry(day).or_default() += score;
        }
    }
}

/// Returns a factor that favours longer texts. BM25 favours short ones, but short messages say the least.
fn length_factor(text: &str) -> f64 {
    (text.len().clamp(20, 400) as f64 / 100.0).powf(0.25)
}

/// Returns a bonus if the query names the hit's month or day, weighted like an equally rare word.
fn date_bonus(time: Timestamp, terms: &[String], query: &Query) -> f64 {
    let day = date(time, query);
    let names = |word: String| terms.contains(&word.to_lowercase());
    match (names(day.strftime("%B").to_string()), names(day.day().to_string())) {
        (true, true) => 365_f64.ln(),
        (true, false) => 12_f64.ln(),
        (false, _) => 0.0,
    }
}

fn date(time: Timestamp, query: &Query) -> jiff::civil::Date {
    query.zone.to_datetime(time).date()
}

/// Drops speakers' names from the terms, since a name inside a message is mostly a greeting.
fn without_speakers(index: &Index, terms: &[String]) -> Result<Vec<String>> {
    let mut select = index.0.prepare("SELECT DISTINCT speaker FROM passages WHERE speaker IS NOT NULL")?;
    let speakers = select
        .query_map([], |row| row.get::<_, String>(0).map(|name| name.to_lowercase()))?
        .collect::<Result<Vec<_>>>()?;
    let others: Vec<_> = terms.iter().filter(|term| !speakers.contains(term)).cloned().collect();
    Ok(if others.is_empty() { terms.to_vec() } else { others })
}

fn matches_of(index: &Index, agent: &str, query: &Query, term: &str) -> Result<Vec<Match>> {
    let exact = matches(index, agent, query, &format!("\"{term}\""), 1.0)?;
    let length = term.chars().count();
    if !exact.is_empty() || length < 5 || !term.chars().all(char::is_alphabetic) {
        return Ok(exact);
    }
    let stem: String = term.chars().take((length - 2).max(4)).collect();
    matches(index, agent, query, &format!("\"{stem}\"*"), BY_PREFIX)
}

fn matches(index: &Index, agent: &str, query: &Query, expression: &str, weight: f64) -> Result<Vec<Match>> {
    // `ORDER BY rank` would have FTS5 sort, and the passages would then be read at random.
    let mut select = index.0.prepare_cached(
        "SELECT source, position, time, asks, -bm25(words) AS score FROM words
         CROSS JOIN passages ON passages.id = words.rowid CROSS JOIN sources ON sources.id = source
         WHERE words MATCH :expression AND agent = :agent AND time >= :start AND time < :end
            AND (turn IS NULL OR NOT instr(:turns, turn)) AND (:private OR NOT private)
         ORDER BY score DESC LIMIT :limit",
    )?;
    let parameters = named_params! {
        ":expression": expression, ":agent": agent, ":start": query.period.start, ":end": query.period.end,
        ":turns": query.except_turns.join(" "), ":private": query.with_private, ":limit": MATCHES_PER_WORD,
    };
    // FTS5 gives no weight to a word in half of all passages, which in a small index is every word.
    let score = |bm25: f64| weight * bm25.max(0.1);
    let found = |row: &rusqlite::Row<'_>| {
        Ok(Match {
            key: (row.get(0)?, row.get(1)?),
            time: row.get(2)?,
            is_question: row.get(3)?,
            score: score(row.get(4)?),
        })
    };
    select.query_map(parameters, found)?.collect()
}

fn load(index: &Index, (source, position): PassageKey, query: &Query) -> Result<Option<Hit>> {
    let mut select = index.0.prepare_cached(
        "SELECT text, time, kind, name, role, speaker, entry, private, outside
         FROM passages JOIN sources ON sources.id = source
         WHERE source = ? AND position = ? AND time >= ? AND time < ? AND (turn IS NULL OR NOT instr(?, turn))",
    )?;
    let hit = |row: &rusqlite::Row<'_>| {
        let is_memory = row.get::<_, String>(2)? == MEMORY;
        let name = row.get::<_, String>(3)?;
        let outside = row.get::<_, Option<String>>(8)?.map(|source| Provenance::outside(&source));
        let private = row.get::<_, bool>(7)?.then(Provenance::private);
        Ok(Hit {
            provenance: outside.iter().chain(&private).collect(),
            text: row.get(0)?,
            time: Timestamp::from_second(row.get(1)?).unwrap_or_default(),
            path: is_memory.then(|| name.clone()),
            conversation: (!is_memory).then(|| name.clone().into()),
            source: name,
            role: row.get(4)?,
            speaker: row.get(5)?,
            entry: row.get(6)?,
            score: 0.0,
        })
    };
    select
        .query_row(
            (source, position, query.period.start, query.period.end, query.except_turns.join(" ")),
            hit,
        )
        .optional()
        // A passage that is only near a match has not passed the privacy filter in `matches`.
        .map(|hit| hit.filter(|hit| query.with_private || !hit.provenance.is_private()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::protocol::SearchOptions;

    /// Returns an index of `count` messages that say "kiln", and a query that asks for all of them.
    fn kilns(count: u32) -> (Index, Query) {
        let index = Index::in_memory().unwrap();
        let fill = format!(
            "INSERT INTO sources VALUES (1, 'agent', 'conversation', 'talk', '');
             WITH RECURSIVE numbers (n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})
             INSERT INTO passages (id, source, position, time, asks, text, private)
                SELECT n, 1, n, 0, 0, 'kiln', 0 FROM numbers;
             INSERT INTO words (rowid, text) SELECT id, text FROM passages;"
        );
        index.0.execute_batch(&fill).unwrap();
        let query = Query::new("kiln", &SearchOptions::default(), jiff::tz::TimeZone::UTC).unwrap();
        (index, Query { limit: usize::MAX, ..query })
    }

    #[test]
    fn a_word_has_at_most_2000_matches() {
        for (index, query) in [2000, 2001].map(kilns) {
            assert_eq!(matches_of(&index, "agent", &query, "kiln").unwrap().len(), 2000);
        }
    }

    #[test]
    fn at_most_400_candidates_are_ranked() {
        for (index, query) in [400, 401].map(kilns) {
            assert_eq!(search(&index, "agent", &query).unwrap().len(), 400);
        }
    }
}
