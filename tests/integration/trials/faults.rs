//! A full disk, a read-only folder, damaged indexes and a lost bus. Each must give a clear error and lose
//! nothing, and the service must recover once the cause is gone.

use std::fs;
use std::path::PathBuf;

use rustix::process::Signal;

use super::operations::{self, AckLog, Operation};
use crate::support::*;

/// Maps a file's content to its damaged content, or to `None` to delete the file.
type Damage = fn(Vec<u8>) -> Option<Vec<u8>>;

const PAGE: u64 = 4096;
const DISK_IS_FULL: &str = "No space left on device";

/// A service whose data folder is a small tmpfs. It runs without capabilities, so file permissions apply even
/// if the tests run as root.
struct TmpfsService {
    rig: Rig,
    /// Starts the service again whenever it ends.
    supervisor: Server,
    client: Client,
    acks: AckLog,
    pid: u32,
}

impl Drop for TmpfsService {
    /// Kills the service, which would otherwise outlive its supervisor.
    fn drop(&mut self) {
        let pid = rustix::process::Pid::from_raw(self.pid.cast_signed()).unwrap();
        let _ = rustix::process::kill_process(pid, Signal::KILL);
    }
}

impl TmpfsService {
    async fn start() -> Self {
        Self::with_config("").await
    }

    async fn with_config(config: &str) -> Self {
        let mut rig = Rig::new().await;
        rig.configure(config);
        fs::rename(rig.path(".souveraine"), rig.path("config")).unwrap();
        rig.variables.push(("SOUVERAINE_CONFIG_DIR", "~/config".into()));
        operations::script_model(&rig.model);
        let mut supervisor = rig.command("bwrap");
        supervisor.args(["--dev-bind", "/", "/", "--die-with-parent", "--cap-drop", "ALL"]);
        // Root needs this one to start the sandbox.
        supervisor.args(
            rustix::process::getuid().is_root().then_some(["--cap-add", "CAP_SETFCAP"]).into_iter().flatten(),
        );
        supervisor.args(["--size", "33554432", "--tmpfs"]).arg(rig.path(".souveraine"));
        supervisor.args(["sh", "-c", r#"while "$0" server; do :; done"#, PROGRAM]);
        let supervisor = rig.spawn(supervisor);
        supervisor.notifies("READY=1").await;
        let pid = rig.json(&["status"]).await["pid"].as_u64().unwrap() as u32;
        Self { client: rig.client().await, acks: AckLog::with_workspace(&rig), rig, supervisor, pid }
    }

    async fn restart(&mut self) {
        signal(self.pid, Signal::TERM);
        self.supervisor.notifies("READY=1").await;
        self.pid = self.rig.json(&["status"]).await["pid"].as_u64().unwrap() as u32;
    }

    /// The data folder, as the service sees it.
    fn folder(&self) -> PathBuf {
        format!("/proc/{}/root{}", self.pid, self.rig.path(".souveraine").display()).into()
    }

    fn leave_room(&self, pages: u64) {
        let ballast = fs::File::create(self.folder().join("ballast")).unwrap();
        let free = rustix::fs::statvfs(self.folder()).unwrap().f_bavail * PAGE;
        let size = free.saturating_sub(pages * PAGE).max(1);
        // The service may use a page meanwhile, so try smaller sizes until one fits.
        let fill = |size: &u64| {
            rustix::fs::fallocate(&ballast, rustix::fs::FallocateFlags::empty(), 0, *size).is_ok()
        };
        (1..=size).rev().step_by(PAGE as usize).find(fill).unwrap();
    }

    async fn chmod(&self, mode: &str) {
        let status = self.rig.command("chmod").args(["-R", mode]).arg(self.folder().join(".")).status().await;
        assert!(status.unwrap().success());
    }

    /// Returns whether the operation succeeded. If it failed, the error must contain `cause`.
    async fn attempt(&mut self, operation: Operation, cause: &str) -> bool {
        let result = self.acks.attempt(&mut self.client, operation).await;
        result.inspect_err(|error| assert!(names(error, cause), "{operation:?}: {error}")).is_ok()
    }

    async fn assert_all_operations_work(&mut self) {
        for operation in all_operations() {
            self.acks.attempt(&mut self.client, operation).await.unwrap();
        }
        self.acks.check(&self.rig).await;
        assert_has(&self.rig.ok(&["search", "kept"]).await, "kept mark-");
    }
}

/// SQLite has its own words for a full disk.
fn names(error: &str, cause: &str) -> bool {
    error.contains(cause) || (cause == DISK_IS_FULL && error.contains("disk is full"))
}

fn all_operations() -> impl Iterator<Item = Operation> {
    [Operation::Turn].into_iter().chain(operations::WRITES)
}

#[tokio::test]
async fn a_disk_that_fills_at_any_point_of_a_change() {
    let mut service = TmpfsService::start().await;
    service.assert_all_operations_work().await;
    for operation in all_operations() {
        for pages in 0..12 {
            service.leave_room(pages);
            service.attempt(operation, DISK_IS_FULL).await;
        }
    }
    service.leave_room(0);
    service.restart().await;
    service.leave_room(0);
    service.acks.check(&service.rig).await;
    for operation in operations::WRITES {
        assert!(!service.attempt(operation, DISK_IS_FULL).await, "{operation:?}");
    }
    assert_has(&service.rig.ok(&["search", "kept"]).await, "kept mark-");

    fs::remove_file(service.folder().join("ballast")).unwrap();
    service.assert_all_operations_work().await;
    service.restart().await;
    service.assert_all_operations_work().await;
}

#[tokio::test]
async fn a_disk_that_fills_during_a_command_its_undo_a_picture_or_embedding() {
    const OPERATIONS: [Operation; 4] =
        [Operation::Command, Operation::Undo, Operation::Picture, Operation::Embed];
    let mut service = TmpfsService::with_config(operations::WITH_EMBEDDINGS).await;
    for operation in OPERATIONS {
        service.acks.attempt(&mut service.client, operation).await.unwrap();
        for pages in 0..12 {
            service.leave_room(pages);
            service.attempt(operation, DISK_IS_FULL).await;
        }
        fs::remove_file(service.folder().join("ballast")).unwrap();
        service.acks.attempt(&mut service.client, operation).await.unwrap();
        service.acks.check(&service.rig).await;
    }
}

#[tokio::test]
async fn a_disk_that_fills_during_an_encrypted_sync() {
    let mut service = TmpfsService::start().await;
    let phone = Rig::new().await;
    let remote = phone.bare_repository("remote.git").await;
    service.rig.ok(&["memory", "sync", "--all", &remote]).await;
    service.rig.admit_device(&phone, &remote).await;
    for pages in (0..60).step_by(super::setting("PAGE_STEP", 10) as usize) {
        service.acks.attempt(&mut service.client, Operation::Turn).await.unwrap();
        let line = format!("From the phone, with {pages} pages left");
        phone.append("journal/phone", &line).await;
        phone.say(&line).await;
        phone.sync_all().await;
        service.acks.promise(&["memory", "read", "journal/phone"], &line);
        service.leave_room(pages);
        let run = service.rig.run(&["memory", "sync"]).await;
        assert!(run.code == 0 || names(&run.err, DISK_IS_FULL), "{pages} pages: {run:?}");
        fs::remove_file(service.folder().join("ballast")).unwrap();
    }
    service.rig.sync_all().await;
    phone.sync_all().await;
    service.acks.check(&service.rig).await;
    assert_eq!(service.rig.memory().await, phone.memory().await);
    assert_eq!(service.rig.conversations().await, phone.conversations().await);
}

#[tokio::test]
async fn a_folder_that_turns_read_only() {
    let mut service = TmpfsService::start().await;
    service.assert_all_operations_work().await;
    service.chmod("a-w").await;
    for _ in 0..2 {
        for operation in all_operations() {
            assert!(!service.attempt(operation, "Permission denied").await, "{operation:?}");
        }
        service.acks.check(&service.rig).await;
        assert_has(&service.rig.ok(&["search", "kept"]).await, "kept mark-");
        service.restart().await;
    }
    service.chmod("u+w").await;
    service.assert_all_operations_work().await;
}

#[tokio::test]
async fn a_state_file_that_cannot_be_read_is_not_taken_for_empty() {
    let mut service = TmpfsService::start().await;
    service.assert_all_operations_work().await;
    let state = |service: &TmpfsService| service.folder().join("state/app-tokens.json");
    let permit = |file, mode| fs::set_permissions(file, std::os::unix::fs::PermissionsExt::from_mode(mode));
    permit(state(&service), 0).unwrap();
    service.restart().await;
    assert!(!service.attempt(Operation::Token, "app-tokens.json: Permission denied").await);
    permit(state(&service), 0o600).unwrap();
    service.assert_all_operations_work().await;
}

#[tokio::test]
async fn an_index_that_is_deleted_cut_or_overwritten() {
    let (rig, _server, mut client) = Rig::running().await;
    let mut acks = AckLog::default();
    let damages: [Damage; 4] = [
        |_| None,
        |whole| Some(whole[..whole.len() / 2].to_vec()),
        |whole| Some(vec![0; whole.len()]),
        |whole| {
            Some(whole.iter().enumerate().map(|(at, byte)| if at < 100 { *byte } else { !byte }).collect())
        },
    ];
    let indexes =
        [rig.path(".souveraine/server/database.sqlite3"), rig.memory_dir().await.join(".git/index")];
    for (done, damage) in damages.into_iter().enumerate() {
        acks.attempt(&mut client, Operation::Append(["a", "b", "c", "d"][done])).await.unwrap();
        rig.ok(&["search", "mark"]).await;
        for index in &indexes {
            let left = damage(fs::read(index).unwrap());
            left.map_or_else(|| fs::remove_file(index), |bytes| fs::write(index, bytes)).unwrap();
        }
        rig.write(&rig.memory_dir().await.join(format!("by-hand-{done}.md")).to_string_lossy(), "A mark");
        assert_eq!(rig.json(&["search", "mark"]).await.as_array().unwrap().len(), 2 * (done + 1), "{done}");
        acks.check(&rig).await;
        operations::check_repositories(&rig).await;
    }
}

#[tokio::test]
async fn a_bus_that_goes_away_in_the_middle_of_a_turn() {
    let (mut rig, mut server, _) = Rig::running().await;
    rig.model.script([Reply::stream().say("Before, ").hold().say("and after.").finish("stop")]);
    let asking =
        rig.command(PROGRAM).args(["ask", "hello"]).stdin(std::process::Stdio::null()).spawn().unwrap();
    rig.model.request(0).await;
    rig.stop_bus().await;
    let asked = soon("ask to end", asking.wait_with_output()).await.unwrap();
    assert_eq!(asked.status.code(), Some(1));
    assert_has(&String::from_utf8_lossy(&asked.stderr), "service");
    server.logs("the session bus went away").await;
    assert_has(&rig.fails(&["status"]).await, "is not on this session bus");

    rig.start_bus().await;
    server.logs("on the session bus").await;
    let mut client = rig.client().await;
    rig.model.release();
    assert_eq!(client.outcome().await, "completed");
    assert_eq!(rig.entries("assistant").await[0]["text"], "Before, and after.");
}

#[tokio::test]
async fn a_user_whose_other_programs_have_taken_every_inotify_instance() {
    let rig = Rig::new().await;
    let mut starved = rig.command("strace");
    starved.args([
        "--daemonize",
        "--follow-forks",
        "--seccomp-bpf",
        "-o",
        "/dev/null",
        "-e",
        "trace=inotify_init1",
    ]);
    starved.args(["-e", "inject=inotify_init1:error=EMFILE", PROGRAM, "server"]);
    let (mut server, mut desktop) = (rig.spawn(starved), Desktop::start(&rig).await);
    server.logs("edits to schedules are noticed late").await;
    rig.ok(&["remind", "in 1 second", "Glaze"]).await;
    assert_eq!(desktop.next().await.text, "Glaze");
    fs::write(rig.memory_dir().await.join("by-hand.md"), "Celadon").unwrap();
    assert_has(&rig.ok(&["search", "celadon"]).await, "by-hand.md");
}
