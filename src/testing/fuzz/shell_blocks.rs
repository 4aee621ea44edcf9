//! Fuzzes the Markdown that the shell shows.

use super::*;
use crate::testing::fuzz;

#[test]
fn blocks_lie_in_order_and_load_no_picture() {
    let seed = "# A 🎉\n> *b* ![c](https://d) <img src=e>\n\n1. f\n   ```g\n   h\n   ```\n\n|i|j|\n|-|:-:|\n|k|l\\|m|\n~~~\nn";
    fuzz::run_on_text(1000, &[seed], |markdown| {
        let blocks = render(markdown, false);
        assert!(blocks.is_sorted_by(|a, b| a.start < b.start));
        let length = markdown.encode_utf16().count();
        assert!(blocks.iter().all(|block| block.start < length && !block.html.contains("<img")));
    });
}
