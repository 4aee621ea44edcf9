//! Damage to each file of a repository, whether memory is open or not.

use super::*;
use crate::base::disk;

const NOTES: [&str; 4] = ["a", "deep/b", "deep/er/c", "web"];

/// Returns a memory with a pack, loose objects after it, and a note that came from outside text.
fn with_a_history() -> Fixture {
    let mut memory = Fixture::new();
    let from_the_web = Author::Agent { name: "Mira".into(), turn: None, outside: vec!["a page".into()] };
    memory.edit(&from_the_web, "web", &write("Unchecked")).unwrap();
    for round in 0..3 {
        for note in &NOTES[..3] {
            memory.edit(&agent(), note, &append(&format!("Line {round} of {note}"))).unwrap();
        }
        if round == 1 {
            memory.git("tag early");
            memory.git("gc --quiet");
        }
    }
    assert!(memory.store.provenance(&MemPath::parse("web").unwrap()).unwrap().is_outside());
    // libgit2 would share the intact pack that this handle has open with every other.
    memory.store.repo(RepoKind::Main).reopen().unwrap();
    memory
}

fn files_of_git(memory: &Fixture) -> Vec<PathBuf> {
    let mut walk = ignore::WalkBuilder::new(memory.file(".git"));
    let files = walk.standard_filters(false).sort_by_file_name(Ord::cmp).build().flatten();
    files.map(ignore::DirEntry::into_path).filter(|path| path.is_file()).collect()
}

/// Returns the damaged content. The file is replaced, since git's objects are read-only.
fn damage(file: &Path, manner: usize) -> Vec<u8> {
    let mut bytes = fs::read(file).unwrap();
    let middle = bytes.len() / 2;
    match manner {
        0 => bytes.truncate(middle),
        1 => bytes.fill(0),
        _ => bytes.iter_mut().skip(middle).take(4).for_each(|byte| *byte ^= 0xa5),
    }
    disk::replace(file, &bytes).unwrap();
    bytes
}

#[tokio::test]
async fn whichever_file_of_git_is_damaged_the_notes_stay_and_the_history_is_whole_again() {
    let memory = with_a_history();
    let (intact, bodies) = (memory.home.path().join("intact"), NOTES.map(|note| memory.body(note)));
    let copy = |from: &Path, to: &Path| {
        assert!(Command::new("cp").arg("-a").args([from, to]).status().unwrap().success());
    };
    copy(&memory.file(".git"), &intact);
    let is_derived = |file: &&PathBuf| {
        file.to_string_lossy().contains("commit-graph") || file.extension() == Some("rev".as_ref())
    };
    let files = files_of_git(&memory);
    for (number, file) in files.iter().filter(|file| !is_derived(file)).enumerate() {
        let is_loose = file.parent().is_some_and(|dir| dir.file_name().unwrap().len() == 2);
        for manner in (0..3).filter(|manner| !is_loose || *manner == number % 3) {
            let case = format!("{}, manner {manner}", file.display());
            let shared = Fixture::memfs(memory.home.path(), &memory.signer);
            // Every other time, memory is open already.
            if (number + manner) % 2 == 0 {
                shared.catch_up().await;
            }
            let damaged = damage(file, manner);
            let use_all = |store: &mut Store| {
                let web = store.provenance(&MemPath::parse("web")?)?;
                Ok((store.list("")?.len(), store.log(None, 99)?.len(), web.is_outside()))
            };
            let (notes, _, is_outside) = shared.with(use_all).await.expect(&case);
            assert_eq!((notes, is_outside), (NOTES.len(), true), "{case}");
            let add = |store: &mut Store| store.edit(&MemPath::parse("deep/new")?, &write("New"), &agent());
            shared.with(add).await.expect(&case);
            shared.bundles().await.expect(&case);
            shared.with(Store::check).await.expect(&case);

            assert_eq!(NOTES.map(|note| memory.body(note)), bodies, "{case}");
            assert_eq!(memory.git("status --porcelain"), "", "{case}");
            memory.git("-c core.commitGraph=false rev-list --objects --all");
            memory.git("-c core.commitGraph=false log --patch");
            if file.starts_with(memory.file(".git/objects"))
                && !file.starts_with(memory.file(".git/objects/info"))
            {
                assert!(repair_reports(memory.store.dir()).is_some(), "{case}");
                assert!(
                    files_of_git(&memory).iter().any(|file| fs::read(file).unwrap() == damaged),
                    "{case}"
                );
            }
            if is_loose {
                let commits: usize = memory.git("rev-list --count HEAD").parse().unwrap();
                assert!(commits >= 11, "{case}: {commits} commits");
            }
            fs::remove_dir_all(memory.file(".git"))
                .and_then(|()| fs::remove_file(memory.file("deep/new.md")))
                .unwrap();
            copy(&intact, &memory.file(".git"));
        }
    }
}

#[test]
fn a_pack_without_its_index_loses_nothing() {
    let mut memory = with_a_history();
    let history = memory.git("log --patch");
    let index = files_of_git(&memory).into_iter().find(|file| disk::is_visible_with(file, "idx")).unwrap();
    damage(&index, 0);
    memory.reopen();
    assert_eq!(memory.git("log --patch"), history);
}

#[test]
fn a_lock_that_no_git_holds_stops_neither_a_write_nor_an_edit_by_hand() {
    let mut memory = Fixture::new();
    memory.write("a", "first");
    let leave = |memory: &Fixture, lock: &str| {
        fs::File::create(memory.file(lock)).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    };
    leave(&memory, ".git/refs/heads/main.lock");
    memory.write("a", "second");
    leave(&memory, ".git/index.lock");
    fs::write(memory.file("b.md"), "By hand").unwrap();
    memory.store.commit_external_edits();
    assert_eq!(memory.git("show HEAD:b.md"), "By hand");
    memory.assert_sound();
}

#[test]
fn a_salvaged_pack_has_only_whole_entries() {
    let memory = with_a_history();
    let pack = files_of_git(&memory).into_iter().find(|file| disk::is_visible_with(file, "pack")).unwrap();
    let git_dir = memory.home.path().join("scratch");
    let file = git_dir.join("objects/pack/pack-a.pack");
    crate::testing::fuzz::run(100, &[fs::read(pack).unwrap()], |bytes| {
        crate::base::disk::create_dirs(file.parent().unwrap())
            .and_then(|()| fs::write(&file, bytes))
            .unwrap();
        let salvaged = pack_check::salvage(&git_dir, &file).unwrap();
        assert!(bytes.get(12..).unwrap_or_default().starts_with(&salvaged[12..salvaged.len() - 20]));
        fs::remove_dir_all(&git_dir).unwrap();
        let _ = tree::difference(bytes, &salvaged);
    });
}
