//! Counts the tokens and the money that all agents use, by day, model and purpose.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Mutex;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::reply::Reply;
use super::request::{BYTES_PER_TOKEN, Origin, Request};
use crate::base::clock::Clock;
use crate::base::config::Prices;
use crate::base::disk;
use crate::base::folder::Folder;
use crate::base::persisted::{self, Persisted};
use crate::base::protocol::{Purpose, Usage, UsageRow, UsageTotal};
use crate::base::sync::{Locked, blocking};

/// What Anthropic and OpenAI charge for writing to the cache, as a multiple of the input price.
const CACHE_WRITE_FACTOR: f64 = 1.25;

pub struct Meter {
    /// The latest day with any requests. Earlier days have a file each in `archive`.
    latest: Persisted<Day>,
    archive: PathBuf,
    /// The requests that `save` has yet to write, so that a turn need not wait for the disk.
    unsaved: Mutex<Vec<UsageRow>>,
    /// The requests of incognito turns, which are never written.
    incognito: Mutex<Day>,
    /// Held while rows move from `unsaved` to the disk.
    saving: tokio::sync::Mutex<()>,
    clock: Clock,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Day {
    #[serde(rename = "day")]
    date: Date,
    /// The input and output tokens together. Format 1 had only these, and no rows.
    pub tokens: BTreeMap<Purpose, u64>,
    pub rows: Vec<UsageRow>,
    /// The cost up to which the owner has allowed this day to go, beyond the daily limit.
    pub allowance: f64,
}

impl Day {
    fn empty(date: Date) -> Self {
        Self { date, ..Self::default() }
    }

    pub fn known_cost(&self) -> f64 {
        UsageRow::sum(&self.rows).known_cost
    }

    fn add(&mut self, row: UsageRow) {
        let tokens = self.tokens.entry(row.purpose).or_default();
        *tokens = tokens.saturating_add(row.total.input_tokens).saturating_add(row.total.output_tokens);
        match self.rows.iter_mut().find(|known| known.model == row.model && known.purpose == row.purpose) {
            Some(known) => known.total = known.total + row.total,
            None => self.rows.push(row),
        }
    }
}

impl Meter {
    /// Blocks on disk I/O.
    pub(super) fn load(folder: &Folder, clock: Clock) -> Self {
        Self {
            latest: Persisted::load(folder.state("spending.json")),
            archive: folder.state("spending"),
            unsaved: Mutex::default(),
            incognito: Mutex::default(),
            saving: tokio::sync::Mutex::default(),
            clock,
        }
    }

    pub(super) fn add(&self, model: &str, origin: &Origin, total: UsageTotal) {
        let day = self.clock.now().date();
        let row = UsageRow { day, model: model.to_owned(), purpose: origin.purpose, total };
        if !origin.is_incognito {
            return self.unsaved.locked().push(row);
        }
        let mut incognito = self.incognito.locked();
        if incognito.date != day {
            *incognito = Day::empty(day);
        }
        incognito.add(row);
    }

    /// Writes the requests that were counted since the last call.
    pub async fn save(&self) {
        let _saving = self.saving.lock().await;
        let rows = std::mem::take(&mut *self.unsaved.locked());
        for rows in rows.chunk_by(|a, b| a.day == b.day) {
            self.change(rows[0].day, |day| rows.iter().for_each(|row| day.add(row.clone()))).await;
        }
    }

    pub async fn today(&self) -> Day {
        let today = self.clock.now().date();
        let _saving = self.saving.lock().await;
        let saved = self.latest.read(|latest| (latest.date == today).then(|| latest.clone())).await;
        let mut day = saved.unwrap_or_else(|| Day::empty(today));
        let in_ram = [self.unsaved.locked().clone(), self.incognito.locked().rows.clone()].concat();
        in_ram.into_iter().filter(|row| row.day == today).for_each(|row| day.add(row));
        day
    }

    /// Returns the rows from the day `since` until today, oldest first.
    pub async fn rows_since(&self, since: Date) -> io::Result<Vec<UsageRow>> {
        self.save().await;
        let today = self.today().await;
        let latest = self.latest.read(Clone::clone).await;
        let mut days = BTreeMap::from([(latest.date, latest.rows), (today.date, today.rows)]);
        let archive = self.archive.clone();
        let read = move || {
            for file in disk::children(&archive)?.iter().filter(|file| disk::is_visible_with(file, "json")) {
                let day = file.file_stem().and_then(|stem| stem.to_str()?.parse::<Date>().ok());
                if let Some(day) = day.filter(|day| *day >= since && !days.contains_key(day)) {
                    days.insert(day, persisted::read::<Day>(file)?.rows);
                }
            }
            Ok(days.range(since..).flat_map(|(_, rows)| rows.clone()).collect())
        };
        blocking(read).await
    }

    /// Lets today's cost rise to `allowance` before the owner is asked again.
    pub async fn allow(&self, allowance: f64) {
        let _saving = self.saving.lock().await;
        self.change(self.clock.now().date(), |day| day.allowance = allowance).await;
    }

    /// Changes a day, which becomes the latest one. It may be in the archive already, if the clock was set back.
    async fn change(&self, day: Date, change: impl FnOnce(&mut Day)) {
        let mut latest = self.latest.read(Clone::clone).await;
        if latest.date != day {
            let [old, new] = [latest.date, day].map(|day| self.archive.join(format!("{day}.json")));
            let swap = move || {
                if !latest.rows.is_empty() {
                    disk::replace(&old, serde_json::to_string_pretty(&latest)? + "\n")?;
                }
                persisted::read::<Day>(&new)
            };
            let archived =
                blocking(swap).await.inspect_err(|error| tracing::error!("cannot archive usage: {error}"));
            latest = Day { date: day, ..archived.unwrap_or_default() };
        }
        change(&mut latest);
        self.latest.change(|saved| *saved = latest).await;
    }
}

/// Returns what one request used: by the server's own figures, or else by an estimate and by `prices`.
pub fn measure(request: &Request, reply: &Reply, prices: Option<Prices>) -> UsageTotal {
    let estimate = |bytes: usize| (bytes as f64 / BYTES_PER_TOKEN).ceil() as u32;
    let mut usage = reply.usage.unwrap_or_default();
    let is_estimated = usage.total() == 0 || !reply.has_finished();
    if usage.total() == 0 {
        usage.prompt_tokens = estimate(request.bytes());
    }
    if is_estimated {
        usage.completion_tokens = usage.completion_tokens.max(estimate(reply.size()));
    }
    total(usage, is_estimated, prices)
}

pub fn total(usage: Usage, is_estimated: bool, prices: Option<Prices>) -> UsageTotal {
    let cost = usage.cost.or(prices.map(|prices| price(usage, prices)));
    UsageTotal {
        cost,
        known_cost: cost.unwrap_or(0.0),
        requests: 1,
        estimated_requests: is_estimated.into(),
        input_tokens: usage.prompt_tokens.into(),
        cached_tokens: usage.cached_tokens.into(),
        output_tokens: usage.completion_tokens.into(),
    }
}

fn price(usage: Usage, prices: Prices) -> f64 {
    let uncached =
        usage.prompt_tokens.saturating_sub(usage.cached_tokens).saturating_sub(usage.cache_write_tokens);
    let parts = [
        (uncached, prices.input.0),
        (usage.cached_tokens, prices.cached_input.unwrap_or(prices.input).0),
        (usage.cache_write_tokens, prices.cache_write.map_or(prices.input.0 * CACHE_WRITE_FACTOR, |it| it.0)),
        (usage.completion_tokens, prices.output.0),
    ];
    parts.into_iter().map(|(tokens, price)| f64::from(tokens) * price).sum::<f64>() / 1e6
}
