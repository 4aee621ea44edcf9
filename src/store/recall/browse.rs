//! Reads passages by their place and not by their words: those of a period, and those around a message.

use rusqlite::{Result, params};

use super::index::{self, CONVERSATION, Id, SKILL, SOURCE_SPAN};
use super::scope::Scope;
use super::{query, rank};
use crate::base::protocol::Hit;

/// How many messages are shown before the one that is opened, and how many after it.
const BEFORE: Id = 3;
const AFTER: Id = 6;

/// If the query only asks about a period, this fills `hits` up with that period's passages, the oldest first.
/// If they do not all fit, it takes the start of each note and session, evenly over the period.
pub fn fill_with_period(scope: &Scope<'_>, mut hits: Vec<Hit>) -> Result<Vec<Hit>> {
    let query = scope.query;
    if !query.lists_a_period() {
        return Ok(hits);
    }
    let named = query.date.iter().flat_map(|date| &date.ranges);
    // The day on which these were last edited says nothing about that day.
    let select = "SELECT id FROM sources WHERE agent = ? AND (kind = ? OR name GLOB 'system/*' OR name GLOB 'skills/*' OR name GLOB 'ledger/*')";
    let timeless: Vec<Id> = scope.index.column(select, params![scope.agent.0, SKILL])?;
    let mut found = Vec::new();
    for period in named.filter_map(|days| query::period_of(days, &query.zone)).chain(query.period.clone()) {
        found = scope.during(&period)?;
        found.retain(|(id, _)| !timeless.contains(&index::source_of(*id)));
        if !found.is_empty() {
            break;
        }
    }
    // A bare date may be words to look up. In a question, they are only the way of asking.
    let bare = query
        .date
        .as_ref()
        .map(|date| &date.words)
        .filter(|date| query.text.trim().eq_ignore_ascii_case(date));
    if !found.is_empty() {
        let has_date = |hit: &Hit| {
            bare.is_some_and(|date| date.split(' ').all(|word| hit.text.to_lowercase().contains(word)))
        };
        hits.retain(|hit| has_date(hit) || hit.score >= rank::EXACT_TITLE);
    }
    found.sort_by_key(|(id, session)| id - session);
    let mut passages = Vec::new();
    for level in found.chunk_by(|a, b| a.0 - a.1 == b.0 - b.1) {
        let count = level.len().min(query.limit.saturating_sub(hits.len() + passages.len()));
        for number in 0..count {
            passages.extend(scope.passage(level[number * level.len() / count].0)?);
        }
    }
    passages.sort_by_key(|passage| (passage.time, passage.id));
    passages
        .retain(|passage| hits.iter().all(|hit| hit.source != passage.source || hit.text != passage.text));
    hits.extend(passages.into_iter().map(|passage| passage.hit(0.0)));
    Ok(hits)
}

/// Returns a message and those around it, given the ends of its conversation's id and of its own.
pub fn around(scope: &Scope<'_>, conversation: &str, entry: &str) -> Result<Vec<Hit>> {
    let select = "SELECT passages.id FROM sources CROSS JOIN passages
        WHERE agent = ?1 AND kind = ?2 AND substr(name, -length(?3)) = ?3
        AND passages.id >= sources.id AND passages.id < sources.id + ?5 AND substr(entry, -length(?4)) = ?4";
    let found =
        scope.index.value(select, params![scope.agent.0, CONVERSATION, conversation, entry, SOURCE_SPAN])?;
    let Some(id) = found.filter(|id: &Id| scope.contains(*id)) else { return Ok(Vec::new()) };
    let passages = (id - BEFORE..=id + AFTER).filter_map(|id| scope.passage(id).transpose());
    passages.map(|passage| Ok(passage?.hit(0.0))).collect()
}
