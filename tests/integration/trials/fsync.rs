//! Checks for missing fsyncs. A kill cannot reveal one, because the kernel's page cache survives it. So these
//! tests replay a trace of the system calls: at each acknowledgement, every change must be on disk.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use regex::Regex;
use rustix::process::Signal;
use serde_json::json;
use tokio::process::Command;

use super::operations::{self, AckLog, Operation};
use crate::support::*;

const CALLS: &str =
    "trace=/^(p?write|sendmsg|sendto|ftruncate|f(data)?sync|syncfs|openat|mkdir|rename|(sym|un)?link)";

/// Files that need no fsync: they are temporary, can be rebuilt from other files, or are only for debugging.
/// The next start renames a change set whose last renaming was lost.
const DISPENSABLE: &str = r"(?x) /logs(/|$) | /events/ | database\.sqlite3 | lock$ | /\.souveraine-draft-
    | /system/dynamic | /\.git/index | /_git2_ | /tmp_ | /scratch | /server/vectors | /state/caches | /layers(/|$)
    | /state/changes/[^/]+$";

/// The service writes these for itself, concurrently with its replies. They only have to be synced by the
/// end.
const INTERNAL_STATE: &str =
    r"/(backlog|spending|schedules|passes|outbox)\.json$|/state/atmosphere\.|/schedules$";

/// The service's acknowledgements: a D-Bus method's return, the end of a turn, and a request that sends the model
/// a result.
const REPLIES: &str = r#"send(msg|to)\(.*("l\\2|Finished)|POST /v1/chat"#;
/// A command's acknowledgement. The git that it runs prints encrypted packs, which may begin with a brace too.
const PRINTED_JSON: &str = r#"write\(1<pipe[^"]*"\{\\"\w+\\":"#;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct Unsynced {
    content: bool,
    /// Whether the creation or removal of its directory entry is unsynced.
    name: bool,
}

/// A model of the page cache: the changes that a power cut would lose.
#[derive(Default)]
struct Cache {
    files: BTreeMap<PathBuf, Unsynced>,
    /// The files that were there at the last acknowledgement.
    promised: BTreeSet<PathBuf>,
    acknowledgements: usize,
    syncs: usize,
    faults: BTreeSet<String>,
}

impl Cache {
    /// Starts with the files below `dir`, which are on disk.
    fn with_files(dir: &Path) -> Self {
        let paths = tree(dir).into_keys().map(|path| dir.join(path));
        let files: BTreeMap<_, _> = paths.map(|path| (path, Unsynced::default())).collect();
        Self { promised: files.keys().cloned().collect(), files, ..Self::default() }
    }

    /// `acknowledges` is a regex for the trace lines that report a completed operation to a client.
    fn replay(mut self, trace: &str, below: &Path, acknowledges: &str) -> Self {
        let [call, path, acknowledges, dispensable, internal_state] = [
            r"^\d+ +(\w+)\(",
            r#"<(/[^>]*)>(?:, "([^/"][^"]*)")?|"(/[^"]*)""#,
            acknowledges,
            DISPENSABLE,
            INTERNAL_STATE,
        ]
        .map(|pattern| Regex::new(pattern).unwrap());
        let matters = |path: &str| Path::new(path).starts_with(below) && !dispensable.is_match(path);
        for line in trace.lines() {
            let Some(call) = call.captures(line) else { continue };
            if acknowledges.is_match(line) {
                self.acknowledgements += 1;
                self.promised = self.files.keys().cloned().collect();
                self.audit("at an acknowledgement", |path| matters(path) && !internal_state.is_match(path));
                continue;
            }
            let has_names = call[1].ends_with("at") || call[1].ends_with("at2");
            let paths = path.captures_iter(line).filter_map(|found| match (found.get(1), found.get(2)) {
                (Some(dir), Some(name)) if has_names => Some(Path::new(dir.as_str()).join(name.as_str())),
                (Some(file), _) => (!has_names).then(|| file.as_str().into()),
                _ => Some(found[3].trim_end_matches('/').into()),
            });
            self.apply(&call[1], &paths.collect::<Vec<_>>(), line, matters);
        }
        self.audit("at the end", matters);
        self
    }

    fn apply(&mut self, call: &str, paths: &[PathBuf], line: &str, matters: impl Fn(&str) -> bool) {
        const NEW: Unsynced = Unsynced { content: false, name: true };
        match (call.trim_end_matches('2').trim_end_matches("at"), paths) {
            ("write" | "writev" | "pwrite64" | "ftruncate", [file, ..]) => self.entry(file).content = true,
            ("fsync" | "fdatasync", [synced]) => {
                self.syncs += 1;
                self.entry(synced).content = false;
                let inside = self.files.iter_mut().filter(|(path, _)| path.parent() == Some(synced));
                inside.for_each(|(_, unsynced)| unsynced.name = false);
            }
            ("syncfs", _) => self.files.values_mut().for_each(|unsynced| *unsynced = Unsynced::default()),
            ("open", [file, ..]) if line.contains("O_CREAT") => {
                self.files.entry(file.clone()).or_insert(NEW);
            }
            ("unlink", [dir]) if line.contains("AT_REMOVEDIR") => {
                self.files.retain(|path, _| !path.starts_with(dir));
            }
            ("mkdir" | "unlink" | "symlink", [.., path]) => *self.entry(path) = NEW,
            (verb @ ("rename" | "link"), [from, to]) => {
                let content = self.entry(from).content;
                if content && self.promised.contains(to) && matters(&to.to_string_lossy()) {
                    self.faults
                        .insert(format!("{} was replaced by a file that was not synced", to.display()));
                }
                if verb == "rename" {
                    let moved: Vec<_> = self.files.extract_if(.., |path, _| path.starts_with(from)).collect();
                    let now = |(path, unsynced): (PathBuf, _)| {
                        (to.join(path.strip_prefix(from).unwrap()), unsynced)
                    };
                    self.files.extend(moved.into_iter().skip(1).map(now));
                }
                *self.entry(to) = Unsynced { content, ..NEW };
            }
            _ => {}
        }
    }

    fn entry(&mut self, path: &Path) -> &mut Unsynced {
        self.files.entry(path.to_owned()).or_default()
    }

    fn audit(&mut self, when: &str, matters: impl Fn(&str) -> bool) {
        for (path, unsynced) in
            self.files.iter_mut().filter(|(_, unsynced)| **unsynced != Unsynced::default())
        {
            if matters(&path.to_string_lossy()) {
                self.faults.insert(format!("{}: {:?} {when}", path.display(), std::mem::take(unsynced)));
            }
        }
    }
}

impl Rig {
    fn traced(&self, arguments: &[&str]) -> Command {
        let mut command = self.command("strace");
        command.args([
            "--follow-forks",
            "--seccomp-bpf",
            "--successful-only",
            "--decode-fds=path",
            "-s",
            "200",
        ]);
        command.args(["-e", CALLS, "-o"]).arg(self.path("trace")).arg(PROGRAM).args(arguments);
        command
    }

    /// Returns the number of acknowledgements.
    fn assert_synced(&self, before: Cache, acknowledges: &str) -> usize {
        let cache = before.replay(&self.read("trace"), &self.path(""), acknowledges);
        assert!(cache.faults.is_empty(), "{:#?}", cache.faults);
        assert!(cache.acknowledgements > 0 && cache.syncs > 0);
        println!("{} acknowledgements after {} syncs", cache.acknowledgements, cache.syncs);
        cache.acknowledgements
    }
}

#[test]
fn the_replay_finds_each_kind_of_missing_sync() {
    let whole = [
        r#"7 openat(AT_FDCWD</>, "/d/draft", O_RDWR|O_CREAT, 0600) = 3</d/draft>"#,
        r#"7 write(3</d/draft>, "text", 4) = 4"#,
        "7 fdatasync(3</d/draft>) = 0",
        r#"7 renameat(AT_FDCWD</>, "/d/draft", AT_FDCWD</>, "/d/file") = 0"#,
        "7 fsync(4</d>) = 0",
        r#"7 write(1<pipe:[9]>, "done", 4) = 4"#,
    ];
    let faults =
        |lines: &[&str]| Cache::default().replay(&lines.join("\n"), "/d".as_ref(), "done").faults.len();
    let in_order = |order: &[usize]| faults(&order.iter().map(|at| whole[*at]).collect::<Vec<_>>());
    assert_eq!(faults(&whole), 0);
    for order in [&[0, 1, 3, 4, 5][..], &[0, 1, 2, 3, 5], &[0, 1, 2, 3, 5, 4]] {
        assert_eq!(in_order(order), 1, "{order:?}");
    }
    assert_eq!(in_order(&[0, 1, 2, 3, 4, 5, 0, 1, 3, 4, 5]), 2, "the old text is at risk too");
}

#[tokio::test]
async fn the_service_syncs_before_each_reply() {
    let (rig, other, mut acks) = (Rig::new().await, Rig::new().await, AckLog::default());
    let server = rig.spawn(rig.traced(&["server"]));
    server.notifies("READY=1").await;
    let (pid, mut client) = (rig.json(&["status"]).await["pid"].as_u64().unwrap(), rig.client().await);

    let calls = [
        ("memory", json!({"command": "append", "path": "journal/day", "content": "Doctor Voss"})),
        ("write", json!({"path": "notes/new/kiln.txt", "content": "cone 6"})),
        ("write", json!({"path": "notes/new/kiln.txt", "content": "cone 10", "force": true})),
    ];
    let held =
        calls.iter().fold(Reply::stream().hold(), |reply, (name, it)| reply.call(name, &it.to_string()));
    rig.model.script([held.finish("tool_calls")]);
    client.send("Remember Doctor Voss").await;
    rig.model.release();
    assert_eq!(client.outcome().await, "completed");
    for operation in operations::WRITES.into_iter().chain([Operation::Append("gone")]) {
        acks.attempt(&mut client, operation).await.unwrap();
    }

    let remote = other.path("remote.git").display().to_string();
    other.git(&["init", "--quiet", "--bare", "--initial-branch=main", &remote]).await;
    other.write("talk.jsonl", r#"{"role": "user", "content": "Hello"}"#);
    let reminder = rig.json(&["schedule", "list"]).await[0]["name"].take();
    let talk = other.path("talk.jsonl").display().to_string();
    for command in [
        &["undo", "--turn"][..],
        &["memory", "delete", "gone"],
        &["conversation", "import", &talk],
        &["atmosphere", "set", "midnight"],
        &["schedule", "cancel", reminder.as_str().unwrap()],
        &["token", "revoke", "mark-000006"],
        &["agent", "set", "--rename", "Mira"],
        &["memory", "sync", &remote],
    ] {
        rig.ok(command).await;
    }
    let phone = Rig::cloned(&remote).await;
    phone.append("projects/far/away", "From the phone").await;
    phone.sync().await;
    rig.append("journal/other", "Meanwhile").await;
    rig.sync().await;
    for command in [
        &["memory", "forget", "Doctor Voss", "--yes"][..],
        &["agent", "create", "Juno"],
        &["--agent", "Juno", "agent", "export", "juno.tar.gz"],
        &["agent", "default", "Juno"],
        &["agent", "delete", "Juno", "--yes"],
        &["agent", "import", "juno.tar.gz"],
    ] {
        rig.ok(command).await;
    }

    signal(pid as u32, Signal::TERM);
    ended(server.pid()).await;
    let replies = rig.assert_synced(Cache::default(), REPLIES);
    assert!(replies > 20, "the pattern no longer finds the D-Bus replies");
}

#[tokio::test]
async fn commands_their_undo_and_pictures_are_synced_before_each_reply() {
    let rig = Rig::new().await;
    let mut acks = AckLog::with_workspace(&rig);
    rig.configure(operations::WITH_EMBEDDINGS);
    operations::script_model(&rig.model);
    let server = rig.spawn(rig.traced(&["server"]));
    server.notifies("READY=1").await;
    let (pid, mut client) = (rig.json(&["status"]).await["pid"].as_u64().unwrap(), rig.client().await);
    for operation in [Operation::Command, Operation::Undo, Operation::Picture, Operation::Embed] {
        acks.attempt(&mut client, operation).await.unwrap();
    }
    signal(pid as u32, Signal::TERM);
    ended(server.pid()).await;
    rig.assert_synced(Cache::default(), REPLIES);
}

#[tokio::test]
async fn an_encrypted_sync_is_on_disk_before_it_reports() {
    let (laptop, phone) = (Rig::new().await, Rig::new().await);
    let traced = async |rig: &Rig, command: &[&str]| {
        let before = Cache::with_files(&rig.path(".souveraine"));
        let output = soon("a command", rig.traced(&[&["--json"], command].concat()).output()).await.unwrap();
        assert!(output.status.success(), "{output:?}");
        assert_eq!(rig.assert_synced(before, PRINTED_JSON), 1);
        serde_json::from_slice::<serde_json::Value>(&output.stdout).unwrap()
    };
    let host = Rig::new().await;
    let remote = host.bare_repository("remote.git").await;
    laptop.pipe_bytes(&png(8, 4), &["ask", "Doctor Voss"]).await;
    traced(&laptop, &["memory", "sync", "--all", &remote]).await;
    let request = traced(&phone, &["agent", "clone", &remote]).await;
    traced(&laptop, &["memory", "sync", "--accept", request["public_key"].as_str().unwrap()]).await;
    traced(&phone, &["agent", "clone", &remote]).await;

    phone.pipe_bytes(&png(6, 4), &["ask", "From the phone"]).await;
    phone.append("private/diary", "From the phone").await;
    phone.ok(&["remind", "in 2 days", "Glaze"]).await;
    laptop.say("Meanwhile").await;
    traced(&phone, &["memory", "sync"]).await;
    traced(&laptop, &["memory", "sync"]).await;
    laptop.ok(&["memory", "forget", "Doctor Voss", "--yes"]).await;
    laptop.sync_all().await;
    traced(&phone, &["memory", "sync"]).await;
}

#[tokio::test]
async fn a_command_by_itself_syncs_before_it_reports() {
    let (old, new, publisher) = (crate::migrate::original().await, Rig::new().await, Rig::new().await);
    let remote = publisher.publish().await;
    for (rig, command) in [
        (&old, &["migrate"][..]),
        (&new, &["agent", "clone", &remote]),
        (&new, &["agent", "export", "all.tar.gz"]),
        (&new, &["remote", "add", "home", "https://home.example", "--api-key", "${ENV:HOME}"]),
    ] {
        let output = soon("a command", rig.traced(command).output()).await.unwrap();
        assert!(output.status.success(), "{output:?}");
        rig.assert_synced(Cache::default(), r"write\(1<pipe");
    }
}
