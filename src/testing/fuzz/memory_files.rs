//! Fuzzes the frontmatter and the merging of memory files.

use super::rules::revise;
use super::{Author, Document, Edit, MemPath, merge};
use crate::testing::fuzz;

const FILES: [&str; 4] = [
    "---\ndescription: 'Kiln: notes'\ntags: [clay, fire]\nlimit: 1200\nmore:\n  - a: b\n---\n# Kiln\n\nCone 6\n",
    "\u{feff}---\r\nDescription: Kiln: notes\r\nRead-Only: Yes\r\n---\r\n\r\nBody\r\n",
    "---\ndescription: |\n  two\n  lines\nname: \"x\"\n---\nA thought.\n---\nAllergy: nuts\n---\n",
    "No frontmatter",
];

fn words(text: &str) -> Vec<&str> {
    text.split([' ', '\n', '\r', '\u{feff}']).filter(|word| !word.is_empty()).collect()
}

#[test]
fn frontmatter_keeps_its_guards_and_its_body_through_an_append() {
    let path = MemPath::parse("notes").unwrap();
    fuzz::run_on_text(2000, &FILES, |source| {
        let before = Document::parse(source);
        let Ok(Some(saved)) =
            revise(&path, Some(source.as_bytes()), &Edit::Append("end".into()), &Author::Owner)
        else {
            return;
        };
        assert!(
            saved.starts_with(source.as_bytes()) || before.body.trim().is_empty() || !before.has_header()
        );
        let after = Document::parse(&crate::base::text::decode_lossy(&saved));
        assert_eq!(words(&after.body), [words(&before.body), vec!["end"]].concat());
        assert_eq!((after.read_only(), after.limit(), after.tags()), (false, before.limit(), before.tags()));
    });
}

#[test]
fn a_merge_keeps_the_line_that_each_side_added() {
    fuzz::run(500, &FILES, |base| {
        let [ours, theirs] =
            ["\n\nour line\n", "\n\ntheir line\n"].map(|line| [base, line.as_bytes()].concat());
        let Ok(merged) = merge::union(base, &ours, &theirs) else { return };
        let merged = String::from_utf8_lossy(&merged);
        assert!(merged.contains("our line") && merged.contains("their line"), "{merged}");
    });
}
