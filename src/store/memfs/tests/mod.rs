use std::fs;
use std::process::{Command, Stdio};

use super::*;
use crate::base::clock::Clock;
use crate::base::identity::Seed;
use crate::base::mask::Mask;
use crate::base::protocol::Error;

struct Fixture {
    home: tempfile::TempDir,
    signer: Signer,
    store: Store,
}

impl Fixture {
    fn new() -> Self {
        let home = tempfile::tempdir().unwrap();
        let seed = Arc::new(Seed::create(&home.path().join("seed")).unwrap());
        let signer = Signer { agent: "agent-1".into(), seed, clock: Clock::stopped(), mask: Mask::default() };
        let store = Store::open(&Self::memfs(home.path(), &signer).dirs, &signer).unwrap();
        Self { home, signer, store }
    }

    fn file(&self, path: &str) -> PathBuf {
        self.store.dir().join(path)
    }

    fn memfs(home: &Path, signer: &Signer) -> MemFs {
        MemFs::new(&Folder::new(home.into(), None), signer.clone(), EventBus::default())
    }

    fn reopen(&mut self) {
        self.store = Store::open(&Self::memfs(self.home.path(), &self.signer).dirs, &self.signer).unwrap();
    }

    fn edit(&mut self, author: &Author, path: &str, edit: &Edit) -> Result<Option<String>> {
        self.store.edit(&MemPath::parse(path)?, edit, author)
    }

    fn write(&mut self, path: &str, text: &str) {
        self.edit(&Author::Owner, path, &write(text)).unwrap();
    }

    fn body(&self, path: &str) -> String {
        Document::parse(&self.store.read(&MemPath::parse(path).unwrap()).unwrap()).body
    }

    fn git(&self, arguments: &str) -> String {
        let mut git = Command::new("git");
        git.current_dir(self.file("")).env("HOME", self.home.path()).args(arguments.split(' '));
        let output = git.output().expect("git is installed");
        assert!(output.status.success(), "git {arguments}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    fn assert_sound(&self) {
        assert_eq!(self.git("status --porcelain"), "");
        self.git("verify-commit HEAD");
        self.git("fsck --no-reflogs --connectivity-only HEAD");
    }

    /// Starts a git that runs until it is dropped, as the user's does while its editor is open.
    fn running_git(&self) -> std::process::ChildStdin {
        let mut git = Command::new("git");
        git.current_dir(self.file("")).args(["cat-file", "--batch"]).stdin(Stdio::piped());
        let mut git = git.stdout(Stdio::null()).spawn().unwrap();
        let input = git.stdin.take().unwrap();
        std::thread::spawn(move || git.wait());
        input
    }

    fn empty_object(&self, name: &str) {
        let id = self.git(&format!("rev-parse {name}"));
        let object = self.file(&format!(".git/objects/{}/{}", &id[..2], &id[2..]));
        fs::remove_file(&object).unwrap();
        fs::write(object, "").unwrap();
    }
}

fn agent() -> Author {
    Author::Agent { name: "Mira".into(), turn: Some("turn-1".into()), outside: Vec::new() }
}

fn write(text: &str) -> Edit {
    Edit::Write(text.into())
}

fn append(text: &str) -> Edit {
    Edit::Append(text.into())
}

#[test]
fn the_log_keeps_its_order_through_a_clock_that_was_ahead() {
    let mut memory = Fixture::new();
    for (path, year) in [("a", 2026), ("b", 2099), ("private/c", 2027), ("d", 2028)] {
        let Clock::Manual(time) = &memory.signer.clock else { unreachable!() };
        time.send_replace(format!("{year}-01-01T00:00:00+00:00[UTC]").parse().unwrap());
        memory.write(path, "Text");
    }
    let log = memory.store.log(None, 2).unwrap();
    assert_eq!([&log[0].summary, &log[1].summary], ["Write d.md", "Write b.md"]);
}

#[test]
fn each_change_is_one_signed_commit_and_leaves_the_tree_clean() {
    let mut memory = Fixture::new();
    for edit in [write("Fires on Fridays"), append("Cone 6"), Edit::Delete] {
        memory.edit(&agent(), "reference/kiln", &edit).unwrap().unwrap();
        memory.assert_sound();
    }
    assert_eq!(
        memory.git("log --format=%an:%s"),
        "Mira:Delete reference/kiln.md\nMira:Append to reference/kiln.md\nMira:Write reference/kiln.md"
    );
    assert_eq!(
        memory.git("show HEAD~:reference/kiln.md"),
        "---\ndescription: \"Its first line: Fires on Fridays\"\n---\nFires on Fridays\nCone 6"
    );
    assert_eq!(memory.store.log(None, 1).unwrap()[0].turn.as_deref(), Some("turn-1"));
}

#[test]
fn a_file_or_a_diff_of_over_1_mib_is_read_clipped() {
    let mut memory = Fixture::new();
    // The file fits. Its diff has one more byte for each line.
    let lines = write(&format!("{}\n", "x".repeat(99)).repeat(10_450));
    let commit = memory.edit(&Author::Owner, "big", &lines).unwrap().unwrap();
    let diff = memory.store.repo(RepoKind::Main).diff(&commit).unwrap();
    assert_eq!((diff.find("\n[… "), diff.len() / 1024), (Some(512 * 1024), 1024));

    let is_clipped = |length| {
        fs::write(memory.file("big.md"), "x".repeat(length)).unwrap();
        memory.store.read(&MemPath::parse("big").unwrap()).unwrap().contains("bytes left out")
    };
    assert_eq!([1 << 20, (1 << 20) + 1].map(is_clipped), [false, true]);
}

#[test]
fn writing_the_same_again_makes_no_commit() {
    let mut memory = Fixture::new();
    memory.write("a", "same");
    assert_eq!(memory.edit(&agent(), "a", &write("same")).unwrap(), None);
}

#[test]
fn only_the_owner_lifts_read_only_or_moves_a_limit() {
    let mut memory = Fixture::new();
    memory.write("vow", "---\nread_only: true\n---\nKept");
    memory.write("short", "---\nlimit: 5\n---\nhéllo");
    let lift = || write("---\nread_only: false\n---\nNew");
    for (path, edit) in [
        ("vow", append("x")),
        ("vow", Edit::Delete),
        ("vow", lift()),
        ("short", append("x")),
        ("short", write("---\nlimit: 99\n---\nmuch longer")),
    ] {
        assert!(matches!(memory.edit(&agent(), path, &edit), Err(Error::NotPermitted(_))), "{path}");
    }
    assert_eq!((memory.body("vow"), memory.body("short")), ("Kept\n".into(), "héllo\n".into()));
    memory.edit(&Author::Owner, "vow", &lift()).unwrap();
    assert_eq!(memory.body("vow"), "New\n");
}

#[test]
fn no_path_or_link_leads_out_of_memory() {
    let mut memory = Fixture::new();
    std::os::unix::fs::symlink("../seed", memory.file("out")).unwrap();
    std::os::unix::fs::symlink("../seed/private.key", memory.file("key.md")).unwrap();
    for path in
        ["../seed/x", "a/../../x", "/etc/x", "~/x", ".git/config", "a/.git/x", "", "a\nb", "out/x", "key"]
    {
        assert!(memory.edit(&agent(), path, &write("x")).is_err(), "{path}");
        assert!(MemPath::parse(path).and_then(|path| memory.store.read(&path)).is_err(), "{path}");
    }
    assert_eq!(fs::read_dir(memory.home.path().join("seed")).unwrap().count(), 3);
}

#[test]
fn an_outside_edit_is_committed_before_it_is_written_over() {
    let mut memory = Fixture::new();
    memory.write("a", "first");
    fs::write(memory.file("a.md"), "by hand").unwrap();
    memory.edit(&agent(), "a", &append("more")).unwrap();
    assert_eq!(memory.git("show HEAD~:a.md"), "by hand");
    assert_eq!(memory.git("log -2 --format=%an"), "Mira\nOwner");
    assert_eq!(memory.body("a"), "by hand\nmore\n");
}

#[test]
fn a_power_cut_in_mid_commit_loses_no_text() {
    let damages: [fn(&Fixture); 7] = [
        |memory| memory.empty_object("HEAD:a.md"),
        |memory| memory.empty_object("HEAD"),
        |memory| memory.empty_object("HEAD^{tree}"),
        |memory| memory.empty_object("HEAD:b.md"),
        |memory| fs::write(memory.file(".git/refs/heads/main"), "").unwrap(),
        |memory| fs::write(memory.file(".git/index"), "torn").unwrap(),
        |memory| {
            fs::write(memory.file(".git/index.lock"), "").unwrap();
            fs::write(memory.file(".git/refs/heads/main.lock"), "").unwrap();
        },
    ];
    for damage in damages {
        let mut memory = Fixture::new();
        memory.write("a", "first");
        let first = memory.git("rev-parse HEAD");
        memory.write("b", "second");
        damage(&memory);

        memory.reopen();
        memory.write("c", "third");
        memory.assert_sound();
        assert_eq!(memory.git("rev-parse HEAD~2"), first);
        assert!(memory.git("show HEAD:b.md").ends_with("second"));
    }
}

#[test]
fn a_failed_commit_leaves_the_file_as_it_was() {
    let mut memory = Fixture::new();
    memory.write("a", "first");
    let _git = memory.running_git();
    fs::write(memory.file(".git/refs/heads/main.lock"), "").unwrap();
    assert!(memory.edit(&agent(), "a", &write("second")).is_err());
    assert_eq!(memory.body("a"), "first\n");
}

#[test]
fn the_index_catches_up_after_another_git_held_it() {
    let mut memory = Fixture::new();
    let _git = memory.running_git();
    fs::write(memory.file(".git/index.lock"), "").unwrap();
    memory.write("a", "first");
    fs::remove_file(memory.file(".git/index.lock")).unwrap();
    memory.write("b", "second");
    memory.assert_sound();
}

#[test]
fn a_file_that_became_a_folder_or_a_link_is_committed_as_such() {
    let mut memory = Fixture::new();
    memory.write("projects/a", "moved");
    fs::write(memory.file("todo"), "a file").unwrap();
    memory.reopen();

    fs::rename(memory.file("projects"), memory.home.path().join("elsewhere")).unwrap();
    std::os::unix::fs::symlink("../elsewhere", memory.file("projects")).unwrap();
    fs::remove_file(memory.file("todo")).unwrap();
    crate::base::disk::replace(&memory.file("todo/a.md"), "a folder").unwrap();
    memory.reopen();
    memory.assert_sound();
    assert_eq!(memory.git("ls-files"), "projects\ntodo/a.md");
}

#[test]
fn every_kind_of_outside_edit_is_noticed_between_our_own() {
    let mut memory = Fixture::new();
    memory.write("kept/a", "one");
    let flood = "for n in $(seq 9000); do echo $n >>kept/$((n % 2)).md; done; echo last >kept/a.md";
    for script in [
        "echo two >>kept/a.md",
        "chmod +x kept/a.md",
        "mkdir -p new/deep && echo b >new/deep/b.md",
        "echo more >>new/deep/b.md",
        "mv new moved",
        "rm moved/deep/b.md",
        "git reset --quiet --soft HEAD~2",
        flood,
    ] {
        assert!(
            Command::new("sh").args(["-c", script]).current_dir(memory.file("")).status().unwrap().success()
        );
        memory.write("own", script);
        memory.store.commit_external_edits();
        assert_eq!(memory.git("diff HEAD --stat") + &memory.git("ls-files --others"), "", "{script}");
    }
}

mod damage;
mod packing;
mod scale;

mod model {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;

    const PATHS: [&str; 4] = ["a.md", "deep/b.md", "journal/c.md", "private/d.md"];

    #[derive(Debug, Clone)]
    enum Step {
        Write(String),
        Append(String),
        Delete,
        ByHand(String),
        WriteAndRevert(String),
        Restart,
    }

    fn step() -> impl Strategy<Value = Step> {
        let text = || "[a-zé][a-z:#' -]{0,12}".prop_map(|text| text + "\n");
        prop_oneof![
            text().prop_map(Step::Write),
            text().prop_map(Step::Append),
            text().prop_map(Step::ByHand),
            text().prop_map(Step::WriteAndRevert),
            Just(Step::Delete),
            Just(Step::Restart),
        ]
    }

    /// Applies a step to both the store and `model`, a reference map from path to body.
    fn apply(memory: &mut Fixture, model: &mut BTreeMap<&str, String>, path: &'static str, step: Step) {
        let old = model.get(path).cloned();
        let keeps_journal = |new: &str| {
            !path.starts_with("journal") || old.as_ref().is_none_or(|old| new.starts_with(old.trim_end()))
        };
        let (edit, new) = match step {
            Step::Write(text) => (write(&text), Some(text)),
            Step::Append(text) => (append(&text), Some(old.clone().unwrap_or_default() + &text)),
            Step::Delete => (Edit::Delete, None),
            Step::Restart => return memory.reopen(),
            Step::ByHand(text) => {
                let file =
                    if path.starts_with(PRIVATE) { memory.file("..").join(path) } else { memory.file(path) };
                crate::base::disk::replace(&file, &text).unwrap();
                model.insert(path, text);
                return memory.store.commit_external_edits();
            }
            Step::WriteAndRevert(text) => {
                if let Ok(Some(commit)) = memory.edit(&agent(), path, &write(&text)) {
                    memory.store.revert(&commit, &Author::Owner).unwrap();
                }
                return;
            }
        };
        let is_allowed =
            keeps_journal(new.as_deref().unwrap_or_default()) && (new.is_some() || old.is_some());
        assert_eq!(memory.edit(&agent(), path, &edit).is_ok(), is_allowed);
        if is_allowed {
            model.remove(path);
            model.extend(new.map(|new| (path, new)));
        }
    }

    proptest! {
            #![proptest_config(ProptestConfig { cases: 24, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

            #[test]
            fn memory_behaves_as_a_map_and_stays_clean(steps in prop::collection::vec((0..PATHS.len(), step()), 1..20)) {
    let mut memory = Fixture::new();
    let mut model = BTreeMap::new();
                for (path, step) in steps {
                    apply(&mut memory, &mut model, PATHS[path], step);
                    let paths = memory.store.paths("").unwrap();
                    let files: BTreeMap<_, _> = paths.iter().map(|path| (path.as_str(), memory.body(path.as_str()))).collect();
                    prop_assert_eq!(&files, &model);
                    prop_assert_eq!(memory.git("status --porcelain") + &memory.git("-C ../private status --porcelain"), "");
                }
            }
        }
}
