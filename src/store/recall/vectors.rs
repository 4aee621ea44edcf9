//! One agent's vectors, in a file that is only appended to, and that each search reads from start to end.
//!
//! The first line has the number of dimensions and the model's name. Each record then has a passage's key, a
//! scale, and a byte for each dimension. A long passage has several records. No text is stored.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use rustc_hash::{FxHashMap, FxHashSet};
use sha2::{Digest, Sha256};
use wide::{i16x16, i32x8};

use super::scope::Scope;
use super::words;
use crate::base::disk::{self, At};

/// A shorter text, such as "ok, thanks", is about nothing, and its vector would be near every query.
const MIN_BYTES: usize = 12;
/// Small models read 512 tokens, which a text of this many bytes stays under in any script.
const CHUNK_BYTES: usize = 500;
const MAX_HEADING_BYTES: usize = 100;
const MAX_CHUNKS: usize = 8;
/// The dimensions are padded to a multiple of this, for the SIMD dot product. The compiler does not vectorize a
/// plain loop when it optimizes for size.
const LANES: usize = 16;
const RECORD_HEAD: usize = 12;
const MAX_DIMENSIONS: usize = 1 << 16;

/// Sentences about nothing in particular. Each model has its own scale of similarity, and these show what is
/// ordinary on it while the agent has few passages of its own.
#[rustfmt::skip]
const BASELINE: [&str; 24] = [
    "The river froze early that winter.", "A triangle has three sides.", "Please sign on the dotted line.",
    "The orchestra tuned before the concert.", "Copper conducts heat well.", "The treaty ended the long war.",
    "This function returns a sorted list.", "Owls hunt mostly at night.", "The match went into extra time.",
    "Prices rose slightly in the spring.", "The lighthouse stands on a rock.", "Fold the paper along the edge.",
    "The novel has a surprising ending.", "Mars has two small moons.", "The committee put off its vote.",
    "Wheat grows on the northern plains.", "That sounds like a fine idea.", "The bridge was built of stone.",
    "Verbs change with their tense.", "The volcano has long been quiet.", "Could you say that once more?",
    "The painting hangs in the east wing.", "Tides follow the moon.", "Chess is played on 64 squares.",
];

/// A text's vector, and the model that made it.
pub struct Embedding {
    pub model: String,
    pub vector: Vec<f32>,
}

/// A passage that has no vector yet.
pub struct Unembedded {
    pub key: i64,
    /// The texts to embed.
    pub chunks: Vec<String>,
}

/// How far the vectors have caught up with the passages.
pub struct Coverage {
    pub total: usize,
    pub missing: usize,
    /// How many passages are left out, since they may not be sent to the model.
    pub withheld: usize,
    /// How many vectors are of texts that no longer exist.
    pub stale: usize,
    /// Some of the missing passages: notes first, and then the newest.
    pub next: Vec<Unembedded>,
}

/// How near each vector is to a query's, in standard deviations above the mean.
pub struct Similarities(FxHashMap<i64, f32>);

pub struct VectorFile(pub PathBuf);

/// Returns the key of a passage's vector, or `None` if it is too short to have one.
pub fn key(heading: &str, text: &str) -> Option<i64> {
    let hash = || Sha256::new().chain_update(heading).chain_update([0]).chain_update(text).finalize();
    let is_long_enough = heading.len() + text.trim().len() >= MIN_BYTES;
    is_long_enough.then(hash)?.first_chunk().copied().map(i64::from_le_bytes)
}

fn baseline() -> impl Iterator<Item = (i64, &'static str)> {
    BASELINE.into_iter().filter_map(|text| Some((key("", text)?, text)))
}

impl Unembedded {
    fn new(key: i64, heading: &str, text: &str) -> Self {
        let heading = &heading[heading.ceil_char_boundary(heading.len().saturating_sub(MAX_HEADING_BYTES))..];
        let prefix = if heading.is_empty() { String::new() } else { format!("{heading}: ") };
        let chunks = words::chunks(text, CHUNK_BYTES - prefix.len()).take(MAX_CHUNKS);
        let chunks: Vec<_> = chunks.map(|chunk| format!("{prefix}{chunk}")).collect();
        Self { key, chunks: if chunks.is_empty() { vec![prefix] } else { chunks } }
    }
}

impl Coverage {
    pub(super) fn of(scope: &Scope<'_>, embedded: &FxHashSet<i64>, limit: usize) -> rusqlite::Result<Self> {
        let mut passages = scope.index.keyed(scope.agent)?;
        // They come sorted by key, so equal texts are neighbours.
        let used = passages.chunk_by(|a, b| a.0 == b.0).filter(|same| embedded.contains(&same[0].0)).count();
        let withheld = passages.extract_if(.., |(_, id)| scope.hides(*id)).count();
        let total = passages.len();
        passages.retain(|(key, _)| !embedded.contains(key));
        let missing = passages.len();
        passages.dedup_by_key(|(key, _)| *key);
        passages.sort_unstable_by_key(|(_, id)| std::cmp::Reverse(*id));
        let lacking = baseline().filter(|(key, _)| !embedded.contains(key));
        let mut next: Vec<_> = lacking.map(|(key, text)| Unembedded::new(key, "", text)).collect();
        for (key, id) in passages.into_iter().take(limit) {
            next.extend(scope.index.passage(id)?.map(|it| Unembedded::new(key, &it.heading, &it.text)));
        }
        Ok(Self {
            total,
            missing,
            withheld,
            stale: embedded.len().saturating_sub(used + BASELINE.len()),
            next,
        })
    }
}

impl Similarities {
    /// A passage without a vector counts as ordinary.
    pub fn of(&self, key: Option<i64>) -> f64 {
        key.and_then(|key| self.0.get(&key)).copied().unwrap_or_default().into()
    }

    /// Returns the keys with at least this similarity, the nearest first.
    pub fn nearest(&self, least: f64) -> Vec<i64> {
        let mut near: Vec<_> = self.0.iter().filter(|(_, score)| f64::from(**score) >= least).collect();
        near.sort_unstable_by(|a, b| b.1.total_cmp(a.1));
        near.into_iter().map(|(key, _)| *key).collect()
    }
}

/// An open file, positioned at its first record.
struct Reader {
    file: BufReader<File>,
    header: String,
    dimensions: usize,
}

impl Reader {
    /// Calls `visit` with each record's key and the whole record. A record that a kill cut short is left out.
    fn for_each(mut self, mut visit: impl FnMut(i64, &[u8])) -> io::Result<()> {
        let mut record = vec![0; record_bytes(self.dimensions)];
        loop {
            match self.file.read_exact(&mut record) {
                Ok(()) => visit(record.first_chunk().copied().map_or(0, i64::from_le_bytes), &record),
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(()),
                Err(error) => return Err(error),
            }
        }
    }
}

impl VectorFile {
    pub fn exists(&self) -> bool {
        self.0.exists()
    }

    pub fn delete(&self) -> io::Result<()> {
        disk::optional(fs::remove_file(&self.0)).at(&self.0).map(drop)
    }

    /// Returns `None` if there is no such file, or it has no valid header.
    fn open(&self) -> io::Result<Option<Reader>> {
        let Some(file) = disk::optional(File::open(&self.0)).at(&self.0)? else { return Ok(None) };
        let mut file = BufReader::with_capacity(64 * 1024, file);
        let mut header = Vec::new();
        file.by_ref().take(4096).read_until(b'\n', &mut header).at(&self.0)?;
        let header = String::from_utf8(header).unwrap_or_default();
        let dimensions = header.split_once(' ').and_then(|(number, _)| number.parse().ok());
        Ok(dimensions.filter(|it| *it <= MAX_DIMENSIONS).map(|dimensions| Reader {
            file,
            header,
            dimensions,
        }))
    }

    fn open_for(&self, model: &str) -> io::Result<Option<Reader>> {
        Ok(self.open()?.filter(|reader| reader.header == header(reader.dimensions, model)))
    }

    pub fn keys(&self, model: &str) -> io::Result<FxHashSet<i64>> {
        let mut keys = FxHashSet::default();
        if let Some(reader) = self.open_for(model)? {
            reader.for_each(|key, _| keys.extend([key]))?;
        }
        Ok(keys)
    }

    /// The vectors must have the same length. They are not synced, since they can be made again.
    pub fn append(&self, model: &str, vectors: &[(i64, Vec<f32>)]) -> io::Result<()> {
        let Some(dimensions) = vectors.first().map(|(_, vector)| vector.len()) else { return Ok(()) };
        let header = header(dimensions, model);
        if self.open()?.is_none_or(|reader| reader.header != header) {
            disk::replace(&self.0, &header)?;
        }
        let mut records = Vec::new();
        for (key, vector) in vectors {
            let (scale, bytes) = quantize(vector);
            records.extend(key.to_le_bytes().into_iter().chain(scale.to_le_bytes()).chain(bytes));
        }
        let file = OpenOptions::new().write(true).open(&self.0).at(&self.0)?;
        let length = file.metadata()?.len();
        let torn = length.saturating_sub(header.len() as u64) % record_bytes(dimensions) as u64;
        file.write_all_at(&records, length - torn).at(&self.0)
    }

    /// Deletes every vector but those of `keys`.
    pub fn retain(&self, keys: &FxHashSet<i64>) -> io::Result<()> {
        let Some(reader) = self.open()? else { return self.delete() };
        let baseline: FxHashSet<_> = baseline().map(|(key, _)| key).collect();
        let mut kept = reader.header.clone().into_bytes();
        reader.for_each(|key, record| {
            if keys.contains(&key) || baseline.contains(&key) {
                kept.extend_from_slice(record);
            }
        })?;
        disk::replace(&self.0, kept)
    }

    pub fn similarities(&self, query: &Embedding) -> io::Result<Option<Similarities>> {
        let Some(reader) = self.open_for(&query.model)? else { return Ok(None) };
        if reader.dimensions != query.vector.len() {
            // The server has put another model behind the same name.
            return self.delete().map(|()| None);
        }
        let (_, query) = quantize(&query.vector);
        let count = reader.file.get_ref().metadata()?.len() as usize / record_bytes(reader.dimensions);
        let mut scores = FxHashMap::with_capacity_and_hasher(count, rustc_hash::FxBuildHasher);
        reader.for_each(|key, record| {
            let scale = record[8..].first_chunk().copied().map_or(0.0, f32::from_le_bytes);
            // The scale is 0 for a text that the model refused.
            if scale.is_normal() {
                let score = scale * dot(&query, &record[RECORD_HEAD..]) as f32;
                scores.entry(key).and_modify(|best: &mut f32| *best = best.max(score)).or_insert(score);
            }
        })?;
        let count = scores.len() as f32;
        let mean = scores.values().sum::<f32>() / count;
        let deviation = (scores.values().map(|score| (score - mean).powi(2)).sum::<f32>() / count).sqrt();
        for score in scores.values_mut() {
            *score = (*score - mean) / deviation;
        }
        Ok(deviation.is_normal().then_some(Similarities(scores)))
    }
}

fn header(dimensions: usize, model: &str) -> String {
    format!("{dimensions} {}\n", model.escape_default())
}

fn record_bytes(dimensions: usize) -> usize {
    RECORD_HEAD + dimensions.next_multiple_of(LANES)
}

/// Returns a signed byte for each dimension, and the scale that makes them a unit vector.
fn quantize(vector: &[f32]) -> (f32, Vec<u8>) {
    let largest = vector.iter().fold(0.0_f32, |largest, value| largest.max(value.abs()));
    let mut bytes: Vec<_> =
        vector.iter().map(|value| ((value / largest * 127.0).round() as i8).cast_unsigned()).collect();
    bytes.resize(vector.len().next_multiple_of(LANES), 0);
    let length = (dot(&bytes, &bytes) as f32).sqrt();
    (if length > 0.0 { length.recip() } else { 0.0 }, bytes)
}

fn dot(a: &[u8], b: &[u8]) -> i32 {
    let widen = |bytes: &[u8; LANES]| i16x16::from_i8x16(bytemuck::cast(*bytes));
    let lanes = a.as_chunks().0.iter().zip(b.as_chunks().0);
    lanes.fold(i32x8::ZERO, |sums, (a, b)| sums + widen(a).dot(widen(b))).reduce_add()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_torn_record_is_left_out_and_overwritten() {
        let dir = tempfile::tempdir().unwrap();
        let file = VectorFile(dir.path().join("vectors"));
        file.append("m", &[(1, vec![1.0, 0.0]), (2, vec![0.0, 1.0])]).unwrap();
        let whole = fs::read(&file.0).unwrap();
        for cut in 0..whole.len() {
            fs::write(&file.0, &whole[..cut]).unwrap();
            file.append("m", &[(3, vec![-1.0, 1.0]), (4, vec![9.0, 0.1])]).unwrap();
            let keys = file.keys("m").unwrap();
            assert_eq!(keys.len(), if cut >= whole.len() - record_bytes(2) { 3 } else { 2 }, "{cut}");
            let query = Embedding { model: "m".into(), vector: vec![0.0, 2.0] };
            assert_eq!(file.similarities(&query).unwrap().unwrap().nearest(0.0), [3]);
        }
    }

    #[test]
    fn a_passage_has_at_most_8_chunks_of_500_bytes() {
        for text in ["word ".repeat(2000), "語".repeat(2000)] {
            let chunks = Unembedded::new(0, &"é".repeat(99), &text).chunks;
            assert_eq!(chunks.len(), 8);
            assert!(chunks.iter().all(|chunk| (400..=500).contains(&chunk.len())));
        }
    }
}

#[cfg(test)]
#[path = "../../testing/fuzz/vectors.rs"]
mod fuzz;
