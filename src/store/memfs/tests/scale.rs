//! Large folders, large files and long histories, with git itself as the judge.

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::*;
use crate::base::scrub::Scrub;

/// Returns a memory whose index is too large to be saved with each commit.
fn with_many_notes() -> Fixture {
    let mut memory = Fixture::new();
    fs::create_dir(memory.file("notes")).unwrap();
    for number in 0..1500 {
        let mut file = fs::File::create(memory.file(&format!("notes/{number}.md"))).unwrap();
        std::io::Write::write_all(&mut file, number.to_string().as_bytes()).unwrap();
        file.set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(number)).unwrap();
    }
    memory.reopen();
    memory
}

#[tokio::test]
async fn a_large_index_is_saved_by_maintenance_and_when_memory_is_closed() {
    let memory = with_many_notes();
    let shared = Fixture::memfs(memory.home.path(), &memory.signer);
    let write_note = async |path: &'static str| {
        shared
            .with(move |store| store.edit(&MemPath::parse(path)?, &write("New"), &Author::Owner))
            .await
            .unwrap();
    };
    write_note("notes/7").await;
    shared.catch_up().await;
    memory.assert_sound();
    write_note("notes/8").await;
    shared.close().await;
    memory.assert_sound();
}

#[test]
fn the_overview_follows_writes_and_deletions() {
    let mut memory = with_many_notes();
    memory.write("notes/3", "Now the newest");
    memory.write("people/deep/ada", "Also new");
    memory.write("private/diary", "Not listed");
    memory.edit(&Author::Owner, "notes/1499", &Edit::Delete).unwrap();

    let mut recent = memory.store.recent_notes().unwrap();
    recent.sort_by_key(|(_, time)| *time);
    let mut newest: Vec<_> = recent.iter().rev().take(4).map(|(path, _)| path.as_str()).collect();
    newest.sort_unstable();
    assert_eq!(newest, ["notes/1497.md", "notes/1498.md", "notes/3.md", "people/deep/ada.md"]);
    let sizes = [("notes", 1499), ("people", 1), ("private", 1)].map(|(name, size)| (name.to_owned(), size));
    assert_eq!(memory.store.folder_sizes().unwrap(), sizes);
}

#[test]
fn a_selection_asks_only_about_the_notes_that_have_changed() {
    let mut memory = Fixture::new();
    for name in ["a", "b", "c"] {
        memory.write(&format!("tasks/{name}"), "open");
    }
    let select = |memory: &Fixture| {
        let asked = std::cell::Cell::new(0);
        let is_open = |path: &MemPath| {
            asked.set(asked.get() + 1);
            memory.body(path.as_str()) == "open\n"
        };
        let open = memory.store.select("tasks", is_open).unwrap();
        (crate::base::text::list(open.iter().map(MemPath::as_str)), asked.get())
    };
    assert_eq!(select(&memory), ("tasks/a.md, tasks/b.md, tasks/c.md".into(), 3));
    memory.write("tasks/a", "done");
    memory.edit(&Author::Owner, "tasks/b", &Edit::Delete).unwrap();
    memory.reopen();
    assert_eq!([select(&memory), select(&memory)], [("tasks/c.md".into(), 1), ("tasks/c.md".into(), 0)]);
}

#[tokio::test]
async fn a_turn_leaves_a_large_file_to_maintenance_and_one_over_50_mib_is_left_alone() {
    let mut memory = Fixture::new();
    for (name, bytes) in [("scan.pdf", 3 << 20), ("film.md", MAX_STORED_BYTES + 1)] {
        fs::File::create(memory.file(name)).unwrap().set_len(bytes).unwrap();
    }
    fs::write(memory.file("note.md"), "Small").unwrap();
    memory.store.commit_external_edits();
    assert_eq!(memory.git("ls-tree --name-only HEAD"), "note.md");

    Fixture::memfs(memory.home.path(), &memory.signer).catch_up().await;
    assert_eq!(memory.git("ls-tree --name-only HEAD"), "note.md\nscan.pdf");
    let warning = &memory.store.not_backed_up().unwrap()[0];
    assert!(warning.contains("over 50 MiB") && warning.ends_with(": film.md"), "{warning}");
    assert!(memory.edit(&agent(), "film", &Edit::Delete).is_err() && memory.file("film.md").exists());
}

#[test]
fn a_forget_leaves_every_version_of_every_file_but_for_the_phrase() {
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
    let mut memory = Fixture::new();
    // These names sort differently as files and as folders.
    let paths = ["a", "a/b", "a-b", "a.b/c", "a0/c/d", "log", "log", "log", "about/Voss"];
    for step in 0..160 {
        let path = paths[random.next_u32() as usize % paths.len()];
        let line = format!("Step {step} {} {}", ["with Voss", "alone"][step % 7 % 2], "x".repeat(step * 3));
        let _ = match random.next_u32() % 8 {
            0 if path != "log" => memory.edit(&agent(), path, &Edit::Delete),
            1 if path != "log" => memory.edit(&agent(), path, &write(&line)),
            _ => memory.edit(&agent(), path, &append(&line)),
        };
    }
    let history = |memory: &Fixture, tip: &str| {
        let patch = memory.git(&format!("log --patch --unified=0 --no-renames --format=%s {tip}"));
        patch
            .lines()
            .filter(|line| !line.starts_with("index ") && !line.starts_with("@@"))
            .collect::<Vec<_>>()
            .join("\n")
    };
    let expected = history(&memory, "HEAD").replace("Voss", "[forgotten]");

    memory.store.repo(RepoKind::Main).forget(&Scrub::of("Voss").unwrap()).unwrap();
    memory.assert_sound();
    assert_eq!(memory.git("fsck --strict --unreachable"), "");
    assert_eq!(history(&memory, "HEAD~"), expected);
    let pack = crate::base::disk::children(&memory.file(".git/objects/pack")).unwrap().remove(0);
    let chains = memory.git(&format!("verify-pack --stat-only {}", pack.display()));
    assert!(chains.contains("chain length = 20:"), "{chains}");
}

#[test]
fn a_chain_of_deltas_ends_at_50_for_a_file_and_at_250_for_a_folder() {
    use crate::store::memfs::pack_writer::PackWriter;
    use crate::store::memfs::{objects, tree};

    for (kind, longest) in [(git2::ObjectType::Blob, 50), (git2::ObjectType::Tree, 250)] {
        let memory = Fixture::new();
        let dir = memory.file(".git/objects/pack");
        let mut pack = PackWriter::begin(&dir).unwrap();
        let empty = objects::id_of(git2::ObjectType::Blob, &[]).unwrap();
        for version in 0..300 {
            let name = format!("{}{version:03}", "x".repeat(200));
            let data = tree::serialize(vec![tree::Entry::new(git2::FileMode::Blob, name.as_bytes(), &empty)]);
            pack.add(objects::id_of(kind, &data).unwrap(), kind, &data).unwrap();
        }
        let name = pack.install(&dir).unwrap().unwrap();
        let chains = memory.git(&format!("verify-pack --stat-only {}/{name}.idx", dir.display()));
        assert!(
            chains.lines().last().unwrap().starts_with(&format!("chain length = {longest}:")),
            "{chains}"
        );
    }
}

#[test]
fn frontmatter_of_10_000_keys_can_be_read_and_merged() {
    let mut memory = Fixture::new();
    let keys =
        |value: &str| (0..10_000).map(|key| format!("key{key}: {value}\n")).collect::<Vec<_>>().concat();
    memory.write("wide", &format!("---\ndescription: Wide\nmine: kept\n{}---\nBody", keys("01")));
    memory.write("wide", &format!("---\n{}---\nNew", keys("02")));
    let document = Document::parse(&memory.store.read(&MemPath::parse("wide").unwrap()).unwrap());
    assert_eq!(["mine", "key9999"].map(|key| document.text(key).unwrap()), ["kept", "02"]);
}
