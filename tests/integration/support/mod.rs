//! The fixture: an empty home, a private bus, a scripted model, and functions that drive them.

mod api;
mod calls;
mod changes;
mod client;
mod desktop;
pub mod dialect_rules;
mod dock;
mod mcp;
mod model;
mod ntfy;
mod pictures;
mod providers;
mod radicale;
mod recall;
mod server;
mod shell;
mod terminal;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

pub use api::Api;
pub use calls::{append, bash, fetch, memory_read, read, search};
pub use changes::{Changes, files_below};
pub use client::{Client, NAME, ROOT, options};
pub use desktop::Desktop;
pub use dock::{Behaviour, Dock};
pub use mcp::Mcp;
pub use model::{Model, Reply, Request};
pub use ntfy::{Ntfy, TOPIC};
pub use pictures::{base64, picture, picture_files, picture_sizes, png};
pub use providers::{CHAT_ROUTE, MESSAGES_ROUTE, RESPONSES_ROUTE, message_item, text_block};
pub use radicale::{Radicale, ics, in_minutes};
pub use recall::EMBEDDINGS;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
pub use server::Server;
pub use shell::tree;
pub use terminal::Terminal;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};

/// The program under test. `make trials` and `make races` set `TESTED_PROGRAM` to builds of their own.
pub const PROGRAM: &str = match option_env!("TESTED_PROGRAM") {
    Some(program) => program,
    None => env!("CARGO_BIN_EXE_souveraine"),
};

/// For `Rig::configure`: the model server may read private memory.
pub const PRIVATE_IS_OPEN: &str = "private_memory = \"allow\"";

/// For `Rig::configure`: every request for consent is declined at once.
pub const NOBODY_ANSWERS: &str = "[consent]\ntimeout = \"1ms\"";

pub const NO_PASSES: &str =
    "[consciousness]\nn1_enabled = false\nreflection_enabled = false\narchivist_enabled = false\n";

/// Turns a hang into a failure. No test measures time with it.
pub async fn soon<T>(what: &str, future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_mins(1), future)
        .await
        .unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "{part:?} is in:\n{text}");
}

pub fn signal(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid.cast_signed()).unwrap(), signal).unwrap();
}

/// Waits until a process has ended.
pub async fn ended(pid: u32) {
    use rustix::process::{Pid, PidfdFlags, pidfd_open};
    let Ok(process) = pidfd_open(Pid::from_raw(pid.cast_signed()).unwrap(), PidfdFlags::empty()) else {
        return;
    };
    let process = tokio::net::unix::pipe::Receiver::from_owned_fd_unchecked(process).unwrap();
    soon("a process to end", process.readable()).await.unwrap();
}

pub struct Rig {
    pub model: Model,
    pub variables: Vec<(&'static str, String)>,
    /// Where commands are run, below the home.
    pub folder: &'static str,
    bus: Child,
    home: tempfile::TempDir,
}

#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Rig {
    pub async fn new() -> Self {
        let home = tempfile::tempdir().unwrap();
        let address = format!("unix:path={}/bus", home.path().display());
        let in_home = |path: &str| home.path().join(path).display().to_string();
        let variables = vec![
            ("HOME", in_home("")),
            ("XDG_RUNTIME_DIR", in_home("")),
            ("XDG_DATA_DIRS", in_home("share")),
            ("XDG_CONFIG_DIRS", in_home("xdg")),
            ("NOTIFY_SOCKET", in_home("notify")),
            ("DBUS_SESSION_BUS_ADDRESS", address.clone()),
            ("DBUS_SYSTEM_BUS_ADDRESS", address),
            ("SOUVERAINE_SERVER_BIND", "127.0.0.1:0".into()),
            ("SOUVERAINE_STOCK_SHELL", "127.0.0.1:0".into()),
            // Most tests use `ask` to stand for a person at a terminal.
            ("SOUVERAINE_ASK_CURRENT", "1".into()),
            ("SOUVERAINE_PROBE", "none".into()),
            // These two would read the machine that runs the tests.
            ("SOUVERAINE_BODY_OFF", "udev,sysinfo".into()),
            ("PATH", format!("{}:{}", in_home("bin"), std::env::var("PATH").unwrap())),
        ];
        let rig = Self {
            model: Model::start().await,
            variables,
            folder: "",
            bus: start_bus(home.path()).await,
            home,
        };
        rig.write(
            "share/applications/foot.desktop",
            "[Desktop Entry]\nType=Application\nName=Foot\nExec=foot\n",
        );
        rig.configure("");
        rig
    }

    /// A rig with its service running, and a client on the bus.
    pub async fn running() -> (Self, Server, Client) {
        let rig = Self::new().await;
        let server = rig.start().await;
        let client = rig.client().await;
        (rig, server, client)
    }

    /// A rig whose commands run in the folder `project`, which is then the workspace.
    pub async fn in_project() -> Self {
        let rig = Self { folder: "project", ..Self::new().await };
        fs::create_dir(rig.path("project")).unwrap();
        rig
    }

    /// Makes the agent issue these tool calls in one turn, and returns each output.
    pub async fn call_all(&self, calls: &[(&str, Value)]) -> Vec<Result<String, String>> {
        self.model.script([Reply::calls(calls)]);
        let events = self.ask("go").await;
        let results = events.iter().filter(|event| event["type"] == "tool_result");
        let text = |result: &Value| result["output"].as_str().unwrap().to_owned();
        let results: Vec<_> =
            results.map(|it| if it["is_error"] == true { Err(text(it)) } else { Ok(text(it)) }).collect();
        assert_eq!(results.len(), calls.len(), "{events:?}");
        results
    }

    pub async fn call(&self, tool: &str, arguments: Value) -> Result<String, String> {
        self.call_all(&[(tool, arguments)]).await.remove(0)
    }

    /// Makes the agent issue a call that needs consent, and answers the request. Returns the request and the
    /// call's output.
    pub async fn call_and_answer(
        &self,
        tool: &str,
        arguments: Value,
        answer: &[&str],
    ) -> (Value, Result<String, String>) {
        let mut client = self.client().await;
        let owner = async {
            let request = self.next_request(&mut client).await;
            self.ok(&[&["consent"], answer, &[request["id"].as_str().unwrap()]].concat()).await;
            request
        };
        tokio::join!(owner, self.call(tool, arguments))
    }

    /// Waits for a request for consent. The list also changes when an earlier request ends.
    pub async fn next_request(&self, client: &mut Client) -> Value {
        loop {
            client.changed("Pending").await;
            if let Some(request) = self.json(&["consent", "list"]).await.get(0) {
                return request.clone();
            }
        }
    }

    /// The methods of the actions that have asked for consent so far.
    pub async fn asked(&self) -> Vec<String> {
        let trail = self.json(&["trail", "--limit", "1000"]).await;
        let asked = trail.as_array().unwrap().iter().filter(|action| action["decision"]["asked"] == true);
        asked.map(|action| action["request"]["method"].as_str().unwrap().to_owned()).collect()
    }

    /// Calls a surface's method as the owner, and returns the outcome.
    pub async fn surface(&self, method: &str, arguments: Value) -> Value {
        serde_json::from_str(
            &self.run(&["surface", "call", "--json", method, &arguments.to_string()]).await.out,
        )
        .unwrap()
    }

    /// Writes a shell script that can be run by its name.
    pub fn install(&self, name: &str, script: &str) {
        // `install` writes the executable. If this process did, a concurrent fork could inherit the open
        // file, and running it would fail with ETXTBSY.
        self.write("script", format!("#!/bin/sh\n{script}\n"));
        let mut install = std::process::Command::new("install");
        assert!(
            install
                .arg("-D")
                .arg(self.path("script"))
                .arg(self.path("bin").join(name))
                .status()
                .unwrap()
                .success()
        );
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.home.path().join(relative)
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        fs::write(self.path(relative), content).unwrap();
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap()
    }

    /// Writes a config for the scripted model. `more` is appended inside the `[bifrost]` table. The passes
    /// would consume scripted replies, so they are off unless `more` has a `[consciousness]` table.
    pub fn configure(&self, more: &str) {
        let passes = if more.contains("[consciousness]") { "" } else { NO_PASSES };
        let config = format!(
            "[bifrost]\nbase_url = \"{}/v1\"\nprimary_model = \"scripted\"\n{more}\n{passes}",
            self.model.url
        );
        self.write(".souveraine/config.toml", config);
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(self.variables.clone())
            .current_dir(self.path(self.folder))
            .kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub async fn run(&self, arguments: &[&str]) -> Run {
        self.pipe("", arguments).await
    }

    pub async fn pipe(&self, input: &str, arguments: &[&str]) -> Run {
        self.pipe_bytes(input.as_bytes(), arguments).await
    }

    pub async fn pipe_bytes(&self, input: &[u8], arguments: &[&str]) -> Run {
        let mut child = self.command(PROGRAM).args(arguments).spawn().unwrap();
        let _ = child.stdin.take().unwrap().write_all(input).await;
        let output = soon("a command", child.wait_with_output()).await.unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Run { code: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
    }

    /// Runs a command that must succeed, and returns its standard output.
    pub async fn ok(&self, arguments: &[&str]) -> String {
        let run = self.run(arguments).await;
        assert_eq!(run.code, 0, "{arguments:?}: {run:?}");
        run.out
    }

    /// Runs a command that must fail, and returns its standard error.
    pub async fn fails(&self, arguments: &[&str]) -> String {
        let run = self.run(arguments).await;
        assert_ne!(run.code, 0, "{arguments:?}: {run:?}");
        run.err
    }

    pub async fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.ok(&[&["--json"], arguments].concat()).await).unwrap()
    }

    /// The events of `ask --json`, however the turn ends.
    pub async fn ask(&self, text: &str) -> Vec<Value> {
        let run = self.run(&["ask", "--json", text]).await;
        run.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The current conversation's entries of one type.
    pub async fn entries(&self, kind: &str) -> Vec<Value> {
        let all = self.json(&["conversation", "show"]).await;
        all.as_array().unwrap().iter().filter(|entry| entry["type"] == kind).cloned().collect()
    }

    pub async fn memory_dir(&self) -> PathBuf {
        self.json(&["agent", "show"]).await["memory_dir"].as_str().unwrap().into()
    }

    /// Runs git in the default agent's memory.
    pub async fn git(&self, arguments: &[&str]) -> String {
        let output =
            self.command("git").current_dir(self.memory_dir().await).args(arguments).output().await.unwrap();
        assert!(output.status.success(), "git {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    pub async fn connect(&self) -> zbus::Connection {
        let address = format!("unix:path={}", self.path("bus").display());
        zbus::connection::Builder::address(address.as_str()).build().await.unwrap()
    }

    pub async fn client(&self) -> Client {
        Client::new(self.connect().await).await
    }

    pub async fn stop_bus(&mut self) {
        self.bus.kill().await.unwrap();
    }

    pub async fn start_bus(&mut self) {
        self.bus = start_bus(self.home.path()).await;
    }
}

/// Starts a bus without service activation.
async fn start_bus(home: &Path) -> Child {
    let policy = r#"<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy>"#;
    let config = format!("<busconfig><listen>unix:path={}/bus</listen>{policy}</busconfig>", home.display());
    fs::write(home.join("bus.conf"), config).unwrap();
    let mut daemon = Command::new("dbus-daemon");
    daemon.args(["--nofork", "--print-address", "--config-file"]).arg(home.join("bus.conf"));
    let mut daemon = daemon
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .expect("dbus-daemon is installed");
    BufReader::new(daemon.stdout.take().unwrap()).lines().next_line().await.unwrap().expect("the bus starts");
    daemon
}
