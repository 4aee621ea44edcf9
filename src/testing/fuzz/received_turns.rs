//! Fuzzes the turns that another device sends.

use super::*;
use crate::testing::fuzz;

fn turn(name: &str) -> String {
    let fields = [
        r#""type":"user","text":"Hello""#.to_owned(),
        format!(r#""type":"compaction","from":"{name}0","drops_results":false"#),
        r#""type":"finished","outcome":"completed""#.to_owned(),
    ];
    let line = |(index, fields)| {
        format!(
            "{{\"id\":\"{name}{index}\",\"time\":\"2026-03-06T09:30:00Z\",\"turn\":\"{name}\",{fields}}}\n"
        )
    };
    fields.iter().enumerate().map(line).collect::<Vec<_>>().concat()
}

#[test]
fn a_merge_keeps_our_own_turn() {
    let own = turn("own");
    fuzz::run(1000, &[turn("far")], |received| {
        let joined = join(whole_lines(received), own.as_bytes(), Timestamp::UNIX_EPOCH).unwrap();
        // A turn that both devices have is kept once.
        if memchr::memmem::find(received, b"own").is_none() {
            assert_eq!(entries(&joined).iter().filter(|entry| &*entry.turn == "own").count(), 3);
        }
    });
}
