//! Recall: one ranked search over an agent's memory and conversations.
//!
//! The index only mirrors the files. It catches up before each search, and is rebuilt if it is
//! missing or damaged.

mod index;
mod rank;
mod words;

use std::path::PathBuf;
use std::sync::Mutex;

use index::Index;
use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};

use crate::base::protocol::{AgentId, Error, Hit, Result, SearchOptions, TurnId};
use crate::base::sync::Locked;
use crate::base::text;
use crate::store::memfs::MemFs;
use crate::store::record::Conversations;

const DEFAULT_LIMIT: usize = 10;
const MAX_HITS: usize = 200;

pub struct Recall(Mutex<PathBuf>);

/// Everything that one agent can search.
pub struct Corpus<'a> {
    pub agent: &'a AgentId,
    pub memory: &'a MemFs,
    pub conversations: &'a Conversations,
}

pub struct Query {
    text: String,
    limit: usize,
    /// The time range to search, in Unix seconds.
    period: std::ops::Range<i64>,
    zone: TimeZone,
    pub with_private: bool,
    pub except_turns: Vec<TurnId>,
}

impl Query {
    pub fn new(text: &str, options: &SearchOptions, zone: TimeZone) -> Result<Self> {
        let bound = |typed: &Option<String>| typed.as_deref().map(|typed| period(typed, &zone)).transpose();
        let since = bound(&options.since)?;
        let until = bound(&options.until)?;
        Ok(Self {
            text: text.to_owned(),
            limit: options.limit.unwrap_or(DEFAULT_LIMIT).min(MAX_HITS),
            period: since.map_or(i64::MIN, |since| since.start)..until.map_or(i64::MAX, |until| until.end),
            zone,
            with_private: true,
            except_turns: Vec::new(),
        })
    }
}

/// Parses a year, month, day or instant into the range of Unix seconds that it covers.
fn period(typed: &str, zone: &TimeZone) -> Result<std::ops::Range<i64>> {
    let seconds =
        |day: civil::Date| day.to_zoned_datetime(zone.clone()).ok().map(|time| time.timestamp().as_second());
    let numbers =
        typed.trim().split(['-', '/']).map(|part| part.parse::<i16>().ok()).collect::<Option<Vec<_>>>();
    let days = |year, month: i16, day: i16, length: jiff::Span| {
        let first = civil::Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()?;
        Some(seconds(first)?..seconds(first.checked_add(length).ok()?)?)
    };
    let period = match numbers.as_deref() {
        Some(&[year @ 1000..=9999]) => days(year, 1, 1, jiff::Span::new().years(1)),
        Some(&[year @ 1000..=9999, month]) => days(year, month, 1, jiff::Span::new().months(1)),
        Some(&[year @ 1000..=9999, month, day]) => days(year, month, day, jiff::Span::new().days(1)),
        _ => typed.trim().parse::<Timestamp>().ok().map(|time| time.as_second()..time.as_second() + 1),
    };
    period.ok_or_else(|| {
        Error::InvalidArgument(format!(
            "{:?} is not a date like 2026-03-06, 2026-03 or 2026",
            text::headline(typed, 40)
        ))
    })
}

impl Recall {
    pub fn new(database: PathBuf) -> Self {
        Self(Mutex::new(database))
    }

    /// Returns the hits, best first. Blocks on disk I/O.
    pub fn search(&self, corpus: &Corpus<'_>, query: &Query) -> Result<Vec<Hit>> {
        let database = self.0.locked();
        let search = |index: std::result::Result<Index, index::Error>| {
            let mut index = index?;
            index.catch_up(corpus, &query.zone)?;
            Ok::<_, index::Error>(rank::search(&index, corpus.agent, query)?)
        };
        let mut result = search(Index::open(&database));
        if let Err(error) = &result
            && error.is_damage()
        {
            tracing::warn!("rebuilding the search index after an error: {error}");
            result =
                Index::delete(&database).map_err(Into::into).and_then(|()| search(Index::open(&database)));
        }
        // Fall back to an index in RAM. It is slow, but search then works on a full or read-only disk.
        let result = result.or_else(|error| {
            tracing::warn!("searching without the index: {error}");
            search(Index::in_memory())
        });
        result.map_err(|error| Error::Failed(error.to_string()))
    }

    /// Deletes the index, so that it retains nothing of a deleted agent.
    pub fn clear(&self) -> std::io::Result<()> {
        Index::delete(&self.0.locked())
    }
}
