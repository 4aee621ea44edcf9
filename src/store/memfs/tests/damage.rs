//! Damage to each file of a repository, whether memory is open or not.

use super::*;
use crate::base::disk;
use crate::base::scrub::Scrub;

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
    crate::testing::fuzz::run(300, &[fs::read(pack).unwrap()], |bytes| {
        let salvaged = pack_check::intact_part(bytes);
        assert!(bytes.get(12..).unwrap_or_default().starts_with(&salvaged[12..salvaged.len() - 20]));
        let _ = tree::difference(bytes, &salvaged);
    });
}

#[test]
fn a_note_from_outside_stays_so_when_its_commit_is_lost() {
    for earlier_notes in 0..2 {
        let mut memory = Fixture::new();
        (0..earlier_notes).for_each(|_| memory.write("a", "first"));
        let author = Author::Agent { name: "Mira".into(), turn: None, outside: vec!["a page".into()] };
        memory.edit(&author, "web", &write("Unchecked")).unwrap();
        memory.empty_object("HEAD");
        memory.reopen();
        fs::remove_file(memory.file(".git").join(outside::CACHE)).unwrap();
        memory.reopen();
        assert!(memory.store.provenance(&MemPath::parse("web").unwrap()).unwrap().is_outside());
        assert!(repair_reports(memory.store.dir()).unwrap().0.contains("has lost at least 1 commit."));
    }
}

#[test]
fn a_renamed_branch_is_found_again_even_after_a_forget() {
    for lost in [".git/HEAD", ".git/refs/heads/notes"] {
        let mut memory = Fixture::new();
        memory.write("a", "Doctor Voss");
        memory.git("branch --move notes");
        memory.store.repo(RepoKind::Main).forget(&Scrub::of("Voss").unwrap()).unwrap();
        let history = memory.git("log --format=%H");
        fs::remove_file(memory.file(lost)).unwrap();
        memory.reopen();
        assert_eq!(memory.git("log --format=%H"), history, "{lost}");
    }
}

#[test]
fn a_shallow_history_is_not_a_damaged_one() {
    let mut memory = with_a_history();
    memory.git("tag --delete early");
    fs::write(memory.file(".git/shallow"), memory.git("rev-parse HEAD~2") + "\n").unwrap();
    memory.git("reflog expire --expire=all --all");
    memory.git("gc --quiet --prune=now");
    memory.reopen();
    assert!(!memory.store.repair().unwrap());
    memory.store.repo(RepoKind::Main).forget(&Scrub::of("Line 2").unwrap()).unwrap();
    assert!(!memory.git("log --patch").contains("Line 2"));
}

#[test]
fn a_damaged_object_that_no_commit_needs_does_not_stop_a_forget() {
    let mut memory = with_a_history();
    fs::write(memory.home.path().join("stray"), "Doctor Voss").unwrap();
    let id = memory.git(&format!("hash-object -w {}", memory.home.path().join("stray").display()));
    let object = memory.file(&format!(".git/objects/{}/{}", &id[..2], &id[2..]));
    damage(&object, 0);
    memory.store.repo(RepoKind::Main).forget(&Scrub::of("Voss").unwrap()).unwrap();
    assert!(!object.exists());
}
