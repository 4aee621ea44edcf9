//! The archivist pass (N+100). The model only writes the summary, and this module chooses the source files
//! and the destination. Every function blocks on disk I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use jiff::civil::Date;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::base::protocol::{Error, Kind, Pass, Provenance, Result};
use crate::base::text;
use crate::mind::agent::PassInput;
use crate::mind::sensorium::PassRun;
use crate::store::memfs::{Author, Document, Edit, MemPath, Store};

const FOLDED: &str = "archive/folded";
/// With more syntheses than this, the oldest half are folded, that is, summarised into one.
const MAX_SYNTHESES: usize = 12;
const MIN_SYNTHESIS_BYTES: usize = 20;
const MAX_SYNTHESIS_BYTES: usize = 4000;
/// The share of a synthesis's words that must also occur in its sources.
const MIN_OVERLAP: f64 = 0.4;

/// How many bytes of a journal's body have been read, and the checksum of those bytes.
type Mark = (usize, u16);

/// The marks by journal path. A synthesis stores them in its `journals` field, so both are in the same
/// commit.
type Marks = BTreeMap<String, Mark>;

type Synthesis = (MemPath, Document);

#[derive(Default)]
pub struct SynthesisInput {
    text: String,
    provenance: Provenance,
    marks: Marks,
    /// The syntheses that the new one replaces.
    folds: Vec<MemPath>,
    /// Whether more input was waiting than fitted in this run.
    has_more: bool,
}

pub struct SavedSynthesis {
    pub path: MemPath,
    pub is_valid: bool,
    pub has_more: bool,
}

/// Collects new journal entries, or else old syntheses to fold. Returns `None` if there are neither.
pub fn gather(store: &Store, room: usize) -> Result<Option<SynthesisInput>> {
    let (syntheses, read) = syntheses(store)?;
    let mut input = SynthesisInput::default();
    for path in store.paths("journal")? {
        let body = Document::parse(&store.read(&path)?).body;
        let start = read_so_far(&read, &path, &body);
        let new = whole_lines(&body[start..], room.saturating_sub(input.text.len()), input.text.is_empty());
        input.has_more |= !body[start + new.len()..].trim().is_empty();
        if !new.trim().is_empty() {
            let _ = writeln!(input.text, "# {path}\n{}", new.trim());
            input.provenance.join(&store.provenance(&path)?);
            input.marks.insert(path.to_string(), mark(&body[..start + new.len()]));
        }
    }
    input.has_more |= syntheses.len() >= MAX_SYNTHESES;
    if input.text.is_empty() && syntheses.len() > MAX_SYNTHESES {
        for (path, document) in syntheses.into_iter().take(MAX_SYNTHESES / 2) {
            let _ = writeln!(
                input.text,
                "# {path}\n{}",
                text::clip(document.body.trim(), room / (MAX_SYNTHESES / 2))
            );
            input.provenance.join(&store.provenance(&path)?);
            input.folds.push(path);
        }
    }
    Ok(Some(input).filter(|input| !input.text.is_empty()))
}

/// Returns the mark for the text `read`. The checksum is short, so that it cannot reveal a phrase that
/// `memory forget` has removed.
fn mark(read: &str) -> Mark {
    let sum = Sha256::digest(read);
    (read.len(), u16::from_be_bytes([sum[0], sum[1]]))
}

/// Returns how many bytes of a journal have been read. If it was edited, only marks before the edit count.
fn read_so_far(read: &[Marks], journal: &MemPath, body: &str) -> usize {
    let marks: BTreeSet<Mark> =
        read.iter().filter_map(|marks| marks.get(journal.as_str())).copied().collect();
    let still_matches = |old: &Mark| body.get(..old.0).map(mark) == Some(*old);
    marks.into_iter().rfind(still_matches).map_or(0, |(length, _)| length)
}

/// Returns the syntheses that are not folded yet, oldest first, and the marks of all syntheses.
fn syntheses(store: &Store) -> Result<(Vec<Synthesis>, Vec<Marks>)> {
    let mut current = Vec::new();
    let mut read = Vec::new();
    for path in store.paths("archive")? {
        let document = Document::parse(&store.read(&path)?);
        let marks =
            document.get("journals").and_then(|marks| serde_json::from_value::<Marks>(marks.clone()).ok());
        read.extend(marks);
        if document.tags().contains(&"synthesis".into()) && !document.read_only() && !path.is_in(FOLDED) {
            current.push((path, document));
        }
    }
    Ok((current, read))
}

/// Returns the leading lines of `text` that fit in `room`. With `cut_first_line`, a first line that is too
/// long is cut instead of left out.
fn whole_lines(text: &str, room: usize, cut_first_line: bool) -> &str {
    let fitting = &text[..text.floor_char_boundary(room)];
    if fitting.len() == text.len() {
        return text;
    }
    if let Some(end) = fitting.rfind('\n')
        && !fitting[..end].trim().is_empty()
    {
        return &fitting[..=end];
    }
    if cut_first_line { fitting } else { "" }
}

impl SynthesisInput {
    pub fn input(&self, agent: &str, name: &str) -> PassInput {
        let pass_run = PassRun::new(
            Pass::Archivist,
            name.to_owned(),
            include_str!("prompts/archivist.md").replace("{agent}", agent),
        );
        PassInput {
            pass_run,
            inputs: vec![Kind::context("entries", self.text.clone())],
            provenance: self.provenance.clone(),
        }
    }

    /// Returns the author of the synthesis's commit.
    pub fn author(&self, name: &str) -> Author {
        Author::Agent { name: name.to_owned(), turn: None, outside: self.provenance.sources().to_vec() }
    }

    /// Saves the synthesis. The syntheses that it folds are moved, not deleted, since the fold may be a poor
    /// one.
    pub fn file(
        &self,
        store: &mut Store,
        synthesis: &str,
        today: Date,
        author: &Author,
    ) -> Result<SavedSynthesis> {
        if !(MIN_SYNTHESIS_BYTES..=MAX_SYNTHESIS_BYTES).contains(&synthesis.len()) {
            return Err(Error::Failed(format!(
                "the model's synthesis is too short or too long ({} bytes)",
                synthesis.len()
            )));
        }
        let stem =
            |path: &MemPath| path.as_str().trim_start_matches("archive/").trim_end_matches(".md").to_owned();
        // A poor synthesis is saved but replaces nothing, so the next run reads the same sources again.
        let is_valid = text::overlap(synthesis, &self.text) >= MIN_OVERLAP;
        let (marks, folds) =
            if is_valid { (self.marks.clone(), self.folds.clone()) } else { Default::default() };
        let (description, sources) = match &folds[..] {
            [] => (format!("Synthesis of the journal, {today}"), format!("journals: {}", json!(marks))),
            folds => {
                let moved: Vec<_> = folds.iter().map(|path| format!("{FOLDED}/{}.md", stem(path))).collect();
                (format!("Fold of {} syntheses, {today}", folds.len()), format!("folds: {}", json!(moved)))
            }
        };
        // A fold is named after today too, so that it sorts last and is not folded again with the next five.
        let path = free_path(store, &format!("archive/{today}"))?;
        let tag = if is_valid { "synthesis" } else { "doubtful" };
        let text = format!("---\ndescription: {description}\ntags: [{tag}]\n{sources}\n---\n{synthesis}");
        store.edit(&path, &Edit::Write(text), author)?;
        for old in &folds {
            let text = store.read(old)?;
            store.edit(&MemPath::parse(&format!("{FOLDED}/{}", stem(old)))?, &Edit::Write(text), author)?;
            store.edit(old, &Edit::Delete, author)?;
        }
        Ok(SavedSynthesis { path, is_valid, has_more: self.has_more && is_valid })
    }
}

fn free_path(store: &Store, stem: &str) -> Result<MemPath> {
    let taken: Vec<_> =
        store.paths("archive")?.iter().map(|path| path.as_str().replace("folded/", "")).collect();
    let mut names = (1..=taken.len() + 1).map(|number| format!("{stem}-{number:02}.md"));
    MemPath::parse(&names.find(|name| !taken.contains(name)).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::clock::Clock;
    use crate::base::identity::Seed;
    use crate::base::mask::Mask;
    use crate::store::memfs::Signer;

    const TODAY: Date = jiff::civil::date(2026, 3, 6);

    fn empty_memory() -> (tempfile::TempDir, Store) {
        let home = tempfile::tempdir().unwrap();
        let seed = Seed::create(&home.path().join("seed")).unwrap().into();
        let signer = Signer { agent: "agent-1".into(), seed, clock: Clock::stopped(), mask: Mask::default() };
        let dirs = ["memory", "private", "subconscious"].map(|name| home.path().join(name));
        (home, Store::open(&dirs, &signer).unwrap())
    }

    #[test]
    fn a_journal_that_was_shortened_is_read_again_from_the_last_mark_before_the_edit() {
        let (_home, mut store) = empty_memory();
        let mut read = |journal: &str| {
            crate::base::disk::replace(&store.dir().join("journal/march.md"), journal).unwrap();
            store.commit_external_edits();
            let material = gather(&store, usize::MAX).unwrap()?;
            let text = material.text.clone();
            assert!(material.file(&mut store, &text, TODAY, &Author::Owner).unwrap().is_valid);
            Some(text.replace("# journal/march.md\n", ""))
        };
        assert_eq!(read("Kiln lit.\n").unwrap(), "Kiln lit.\n");
        assert_eq!(read("Kiln lit.\nA long quarrel.\n").unwrap(), "A long quarrel.\n");
        assert_eq!(read("Kiln lit.\n"), None);
        assert_eq!(read("Kiln lit.\nGlazed.\n").unwrap(), "Glazed.\n");
        assert_eq!(read("Kiln lit.\nGlazed.\nSold three bowls.\n").unwrap(), "Sold three bowls.\n");
    }

    #[test]
    fn a_synthesis_has_20_to_4000_bytes() {
        let (_home, mut store) = empty_memory();
        let is_filed = |length| {
            SynthesisInput::default().file(&mut store, &"x".repeat(length), TODAY, &Author::Owner).is_ok()
        };
        assert_eq!([19, 20, 4000, 4001].map(is_filed), [false, true, true, false]);
    }
}
