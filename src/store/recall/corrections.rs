//! Among hits that may contradict each other, the newest leads.

use super::index::{MEMORY, Ranked};
use super::scope::Scope;
use super::{english, words};
use crate::store::memfs::MemPath;

/// How many of the first hits are put in order of time.
const REORDERED: usize = 5;

/// `places` are those of the rivals in `ranked`. One from further down moves up only if it reads as a correction.
pub fn put_newest_first(scope: &Scope<'_>, ranked: &mut [Ranked], mut places: Vec<usize>) {
    let scores: Vec<_> = ranked.iter().map(|it| it.score).collect();
    let corrective = places.iter().filter(|place| {
        let passage = &ranked[**place].passage;
        passage.role.as_deref() != Some("assistant") && english::corrects(&passage.text)
    });
    let correction = corrective.max_by_key(|place| ranked[**place].age_key()).copied();
    places.retain(|place| *place < REORDERED);
    if let Some(correction) = correction {
        let time = ranked[correction].passage.time;
        for place in &places {
            backdate(scope, &mut ranked[*place], time);
        }
        if correction >= REORDERED && places.iter().all(|place| ranked[*place].passage.time <= time) {
            ranked[REORDERED - 1..=correction].rotate_right(1);
            places.retain(|place| *place < REORDERED - 1);
            places.push(REORDERED - 1);
        }
    }
    for (index, place) in places.iter().enumerate() {
        let newest = places[index..].iter().max_by_key(|place| ranked[**place].age_key());
        ranked.swap(*place, *newest.unwrap_or(place));
    }
    // Clients may sort by score, so each place keeps its own.
    for (hit, score) in ranked.iter_mut().zip(scores) {
        hit.score = score;
    }
}

/// A note has the date of its last edit, which may have been to another line. If its matching lines were there
/// before the correction, this gives it the date that it had then.
fn backdate(scope: &Scope<'_>, hit: &mut Ranked, correction: jiff::Timestamp) {
    let note = &mut hit.passage;
    let path = MemPath::existing(&note.source).filter(|_| note.kind == MEMORY && note.time > correction);
    let earlier = path.and_then(|path| {
        scope.corpus.memory.with_blocking(|store| store.text_before(&path, correction)).ok()?
    });
    let Some((time, earlier)) = earlier else { return };
    let mut matching =
        note.text.lines().filter(|line| words::shared_terms(&scope.query.text, line) > 0).peekable();
    if matching.peek().is_some() && matching.all(|line| earlier.lines().any(|old| old == line)) {
        note.time = time;
    }
}
