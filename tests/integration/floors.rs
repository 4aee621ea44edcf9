//! A module imports only from those before it here, so there are no circles and no upward calls.

use std::fs;
use std::path::Path;

const FLOORS: [&[&str]; 6] = [
    &[
        "fuzz", "sync", "text", "clock", "disk", "blobs", "mask", "protocol", "scrub", "kept", "nervous",
        "identity", "folder", "config", "silence", "plexus", "bifrost", "record", "memfs", "recall",
        "skills", "inbox", "todos",
    ],
    &["body", "authority", "atmosphere", "surfaces", "notices", "schedule"],
    &["sensorium", "agent", "consciousness", "continuity"],
    &["service"],
    &["mcp", "bus", "http"],
    &["daemon", "cli", "lib", "main"],
];

fn source(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(children) => children.map(|child| source(&child.unwrap().path())).collect(),
        Err(_) => fs::read_to_string(path).unwrap(),
    }
}

/// The modules named after each `crate::`, also in `crate::{a, b}`.
fn imports(source: &str) -> impl Iterator<Item = &str> {
    let names = source.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split('}').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    names.filter_map(|name| name.trim_start().split(|c: char| !c.is_alphanumeric()).next())
}

#[test]
fn no_module_imports_from_above() {
    let order = FLOORS.concat();
    let rank = |name: &str| {
        order.iter().position(|known| *known == name).unwrap_or_else(|| panic!("{name} has no floor"))
    };
    for path in
        fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).unwrap().map(|entry| entry.unwrap().path())
    {
        let module = path.file_stem().unwrap().to_str().unwrap();
        for import in imports(&source(&path)) {
            assert!(rank(import) <= rank(module), "{module} imports {import}");
        }
    }
}

#[test]
fn all_text_in_the_shell_declares_its_format() {
    let qml = source(Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/qml-bridge")));
    let items = qml.lines().filter(|line| {
        ["Text {", "TextEdit {"].iter().any(|item| line.trim().rsplit(": ").next() == Some(item))
    });
    assert_eq!(items.count(), qml.matches("textFormat: ").count());
}
