//! Fuzzes the Markdown that is read aloud.

use super::*;
use crate::testing::fuzz;

#[test]
fn the_pieces_of_a_stream_do_not_change_the_sentences() {
    let seed = "# Dr. Voss\n1. Fire at *3.5* °C. See [this](https://a.example) or `b`!\n```c\nd. e\n```\n|f|g|\n窯。次？";
    let read = |pieces: &[&str]| {
        let mut sentences = Sentences::default();
        let mut all: Vec<_> = pieces.iter().flat_map(|piece| sentences.push(piece)).collect();
        all.extend(sentences.finish());
        all
    };
    fuzz::run_on_text(1000, &[seed], |reply| {
        assert_eq!(read(&[reply]), read(&reply.split_inclusive(' ').collect::<Vec<_>>()));
    });
}
