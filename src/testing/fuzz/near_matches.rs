//! Fuzzes the edits whose old text only looks like the file's.

use super::*;
use crate::testing::fuzz;

#[test]
fn a_replacement_is_of_whole_characters() {
    // The file, the old text and the new text.
    let seeds = [
        "if a:\n\tsay(“It’s\u{a0}done”) \n\tb = 1\n|    say(\"It's done\")\n    b = 1\n|    say(\"It's over\")\n    b = 2\n",
        "Cafe\u{301} – ﬁne…\r\n|Café - fine...|Café - good...",
    ];
    fuzz::run_on_text(2000, &seeds, |input| {
        let [file, old, new] = input.splitn(3, '|').collect::<Vec<_>>()[..] else { return };
        assert!(replacement(file, old, new).map_or(true, |(range, _)| file.get(range).is_some()));
    });
}
