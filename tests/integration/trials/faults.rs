//! A full disk, a read-only folder, damaged indexes and a bus that goes away: a clear error, nothing
//! lost, and recovery once the cause is gone.

use std::fs;
use std::path::PathBuf;

use rustix::process::Signal;

use super::deeds::{self, Account, Deed};
use crate::support::*;

/// What is left of a file, if anything.
type Damage = fn(Vec<u8>) -> Option<Vec<u8>>;

const PAGE: u64 = 4096;

/// A service with its data folder on a small file system of its own, which root too must ask.
struct Cramped {
    rig: Rig,
    /// Starts the service again whenever it ends.
    keeper: Server,
    client: Client,
    account: Account,
    pid: u32,
}

impl Drop for Cramped {
    /// It would outlive its keeper.
    fn drop(&mut self) {
        let pid = rustix::process::Pid::from_raw(self.pid.cast_signed()).unwrap();
        let _ = rustix::process::kill_process(pid, Signal::KILL);
    }
}

impl Cramped {
    async fn start() -> Self {
        let mut rig = Rig::new().await;
        fs::rename(rig.path(".souveraine"), rig.path("config")).unwrap();
        rig.variables.push(("SOUVERAINE_CONFIG_DIR", "~/config".into()));
        deeds::cast(&rig.model);
        let mut keeper = rig.command("bwrap");
        keeper.args(["--dev-bind", "/", "/", "--die-with-parent", "--cap-drop", "ALL"]);
        keeper.args(["--size", "33554432", "--tmpfs"]).arg(rig.path(".souveraine"));
        keeper.args(["sh", "-c", r#"while "$0" server; do :; done"#, PROGRAM]);
        let keeper = rig.spawn(keeper);
        keeper.notifies("READY=1").await;
        let pid = rig.json(&["status"]).await["pid"].as_u64().unwrap() as u32;
        Self { client: rig.client().await, rig, keeper, account: Account::default(), pid }
    }

    async fn restart(&mut self) {
        signal(self.pid, Signal::TERM);
        self.keeper.notifies("READY=1").await;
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
        // The service may take a page meanwhile.
        let fill = |size: &u64| {
            rustix::fs::fallocate(&ballast, rustix::fs::FallocateFlags::empty(), 0, *size).is_ok()
        };
        (1..=size).rev().step_by(PAGE as usize).find(fill).unwrap();
    }

    async fn chmod(&self, mode: &str) {
        let status = self.rig.command("chmod").args(["-R", mode]).arg(self.folder().join(".")).status().await;
        assert!(status.unwrap().success());
    }

    /// Tells whether it worked. If not, the error must name the cause.
    async fn attempt(&mut self, deed: Deed, cause: &str) -> bool {
        let result = self.account.attempt(&mut self.client, deed).await;
        result.inspect_err(|error| assert!(error.contains(cause), "{deed:?}: {error}")).is_ok()
    }

    async fn does_everything(&mut self) {
        for deed in every_deed() {
            self.account.attempt(&mut self.client, deed).await.unwrap();
        }
        self.account.check(&self.rig).await;
        assert_has(&self.rig.ok(&["search", "kept"]).await, "kept mark-");
    }
}

fn every_deed() -> impl Iterator<Item = Deed> {
    [Deed::Turn].into_iter().chain(deeds::WRITES)
}

#[tokio::test]
async fn a_disk_that_fills_at_any_point_of_a_change() {
    const CAUSE: &str = "No space left on device";
    let mut service = Cramped::start().await;
    service.does_everything().await;
    for deed in every_deed() {
        for pages in 0..12 {
            service.leave_room(pages);
            service.attempt(deed, CAUSE).await;
        }
    }
    service.leave_room(0);
    service.restart().await;
    service.leave_room(0);
    service.account.check(&service.rig).await;
    for deed in deeds::WRITES {
        assert!(!service.attempt(deed, CAUSE).await, "{deed:?}");
    }
    assert_has(&service.rig.ok(&["search", "kept"]).await, "kept mark-");

    fs::remove_file(service.folder().join("ballast")).unwrap();
    service.does_everything().await;
    service.restart().await;
    service.does_everything().await;
}

#[tokio::test]
async fn a_folder_that_turns_read_only() {
    let mut service = Cramped::start().await;
    service.does_everything().await;
    service.chmod("a-w").await;
    for _ in 0..2 {
        for deed in every_deed() {
            assert!(!service.attempt(deed, "Permission denied").await, "{deed:?}");
        }
        service.account.check(&service.rig).await;
        assert_has(&service.rig.ok(&["search", "kept"]).await, "kept mark-");
        service.restart().await;
    }
    service.chmod("u+w").await;
    service.does_everything().await;
}

#[tokio::test]
async fn a_state_file_that_cannot_be_read_is_not_taken_for_empty() {
    let mut service = Cramped::start().await;
    service.does_everything().await;
    let state = |service: &Cramped| service.folder().join("state/app-tokens.json");
    let permit = |file, mode| fs::set_permissions(file, std::os::unix::fs::PermissionsExt::from_mode(mode));
    permit(state(&service), 0).unwrap();
    service.restart().await;
    assert!(!service.attempt(Deed::Token, "app-tokens.json: Permission denied").await);
    permit(state(&service), 0o600).unwrap();
    service.does_everything().await;
}

#[tokio::test]
async fn an_index_that_is_deleted_cut_or_overwritten() {
    let (rig, _server, mut client) = Rig::running().await;
    let mut account = Account::default();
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
        account.attempt(&mut client, Deed::Append(["a", "b", "c", "d"][done])).await.unwrap();
        rig.ok(&["search", "mark"]).await;
        for index in &indexes {
            let left = damage(fs::read(index).unwrap());
            left.map_or_else(|| fs::remove_file(index), |bytes| fs::write(index, bytes)).unwrap();
        }
        rig.write(&rig.memory_dir().await.join(format!("by-hand-{done}.md")).to_string_lossy(), "A mark");
        assert_eq!(rig.json(&["search", "mark"]).await.as_array().unwrap().len(), 2 * (done + 1), "{done}");
        account.check(&rig).await;
        deeds::check_repositories(&rig).await;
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
