//! Fuzzes the Markdown that the terminal shows.

use super::tests::plain;
use crate::testing::fuzz;

#[test]
fn no_markdown_moves_the_cursor() {
    let seed =
        "# A\n> *b* `c` [d](https://e) &#27;\n\n1. f\n   - g\n\n```h\ni\n```\n|j|k|\n|-|-|\n|l|<m>|\n---";
    fuzz::run_on_text(1000, &[seed], |markdown| {
        assert!(!plain(markdown).contains(|c: char| c.is_control() && !['\n', '\t'].contains(&c)));
    });
}
