//! `souveraine bridge`, as QML sees it.

use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout};

use crate::support::*;

pub struct Bridge {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Bridge {
    pub fn start(rig: &Rig) -> Self {
        let mut child = rig.command(PROGRAM).arg("bridge").spawn().unwrap();
        Self { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    pub fn pid(&self) -> Option<u32> {
        self.child.id()
    }

    pub async fn write(&mut self, line: impl std::fmt::Display) {
        self.child.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).await.unwrap();
    }

    /// The next line of this type, or the next signal of this name.
    pub async fn next(&mut self, kind: &str) -> Value {
        loop {
            let line: Value =
                serde_json::from_str(&soon(kind, self.lines.next_line()).await.unwrap().unwrap()).unwrap();
            if line["type"] == kind || line["name"] == kind {
                return line;
            }
        }
    }

    pub async fn provide_dock(&mut self) {
        self.write(json!({"type": "provide", "id": 1, "manifest": Dock::manifest()})).await;
        assert_eq!(self.next("reply").await, json!({"type": "reply", "id": 1, "result": []}));
    }

    /// Acts as a dock with these pins, for one call and the state reads around it. Returns the new pins.
    pub async fn be_a_dock(&mut self, pinned: &[String]) -> Vec<String> {
        let state = self.next("state").await;
        self.write(json!({"type": "answer", "id": state["id"], "result": {"pinned": pinned}})).await;
        let call = self.next("invoke").await;
        self.write(json!({"type": "answer", "id": call["id"], "result": {"ok": true}})).await;
        let pinned = Vec::from_iter(
            (call["method"] == "pin").then(|| call["arguments"]["app"].as_str().unwrap().to_owned()),
        );
        let state = self.next("state").await;
        self.write(json!({"type": "answer", "id": state["id"], "result": {"pinned": pinned}})).await;
        pinned
    }
}

#[tokio::test]
async fn the_bridge_follows_a_service_that_starts_later_and_restarts() {
    let rig = Rig::new().await;
    let mut bridge = Bridge::start(&rig);
    bridge.next("offline").await;
    for _ in 0..2 {
        let server = rig.start().await;
        let objects = bridge.next("online").await["objects"].clone();
        let agent = objects[ROOT][NAME]["DefaultAgent"].as_str().unwrap();
        assert_eq!(objects[agent]["org.souveraine.Agent1"]["Name"], "Souveraine");

        let args = json!(["", "hello", {}]);
        bridge.write(json!({"type": "call", "path": agent, "interface": "org.souveraine.Agent1", "method": "Send", "args": args})).await;
        assert_eq!(bridge.next("Text").await["args"][2], "ok");
        server.end(Signal::KILL).await;
        bridge.next("offline").await;
    }
}

#[tokio::test]
async fn a_surface_answers_through_the_bridge() {
    let (rig, _server, _) = Rig::running().await;
    let mut bridge = Bridge::start(&rig);
    bridge.next("online").await;
    bridge.provide_dock().await;
    let shell = async {
        let asked = bridge.next("invoke").await;
        assert_eq!((&asked["method"], &asked["arguments"]), (&json!("pin"), &json!({"app": "foot"})));
        bridge.write(json!({"type": "answer", "id": asked["id"], "result": {"ok": true}})).await;
        let asked = bridge.next("state").await;
        bridge.write(json!({"type": "answer", "id": asked["id"], "result": {"pinned": ["foot"]}})).await;
    };
    assert_eq!(
        tokio::join!(rig.ok(&["surface", "call", "dock.pin", r#"{"app": "Foot"}"#]), shell).0,
        "done\n"
    );
}

#[tokio::test]
async fn a_bad_line_gets_an_error_and_the_bridge_goes_on() {
    let (rig, _server, _) = Rig::running().await;
    let mut bridge = Bridge::start(&rig);
    let call = |method, args| {
        json!({"type": "call", "path": ROOT, "interface": NAME, "method": method, "args": args}).to_string()
    };
    for (line, error) in [
        ("not json".to_owned(), "bad line"),
        (call("Explode", json!([])), "does not exist"),
        (call("FindAgent", json!([7])), "takes (s)"),
        (call("FindAgent", json!(["nobody"])), "there is no agent"),
    ] {
        bridge.write(line).await;
        assert_has(bridge.next("reply").await["error"].as_str().unwrap(), error);
    }
    bridge.write(call("ListAgents", json!([]))).await;
    assert_eq!(bridge.next("reply").await["result"][0][0]["name"], "Souveraine");
}

#[tokio::test]
async fn an_overlong_line_ends_the_bridge() {
    let rig = Rig::new().await;
    let longest = "x".repeat(64 << 20);
    assert_has(&rig.pipe(&longest, &["bridge"]).await.out, "bad line");
    assert_has(&rig.pipe(&(longest + "x"), &["bridge"]).await.err, "over 64 MiB");
}

#[test]
fn all_text_in_the_shell_declares_its_format() {
    let files = files_below(concat!(env!("CARGO_MANIFEST_DIR"), "/qml-bridge").as_ref());
    let mut rich = Vec::new();
    for (path, content) in files {
        let qml = String::from_utf8(content).unwrap();
        let items = qml.lines().filter(|line| {
            ["Text {", "TextEdit {"].iter().any(|item| line.trim().rsplit(": ").next() == Some(item))
        });
        let formats: Vec<_> = qml.lines().filter(|line| line.contains("textFormat: ")).collect();
        assert!(items.count() <= formats.len(), "{}", path.display());
        if formats.iter().any(|line| !line.ends_with(".PlainText")) {
            rich.push(path.file_name().unwrap().to_owned());
        }
    }
    assert_eq!(rich, ["Prose.qml"]);
}

struct Application(tokio::sync::mpsc::UnboundedSender<()>);

#[zbus::interface(name = "org.freedesktop.Application")]
impl Application {
    fn activate(&self, platform_data: std::collections::HashMap<String, zbus::OwnedVariant>) {
        drop(platform_data);
        self.0.send(()).unwrap();
    }
}

#[tokio::test]
async fn apps_are_listed_and_started_without_the_service() {
    let mut rig = Rig::new().await;
    rig.variables.extend([("TERMINAL", "term".into()), ("SOUVERAINE_API_KEY", "canary".into())]);
    let entry = |id: &str, keys: &str| {
        rig.write(
            &format!("share/applications/{id}.desktop"),
            format!("[Desktop Entry]\nType=Application\n{keys}"),
        );
    };
    entry("top", "Name=Top\nExec=sh %c\nTerminal=true");
    entry("org.example.on-bus", "Name=Bus\nDBusActivatable=true");
    entry("foot", "Name=Foot\nExec=no-such-program");
    rig.install("term", r#"echo "$* $SOUVERAINE_API_KEY." >~/started"#);
    assert!(rig.command("mkfifo").arg("started").status().await.unwrap().success());
    let (activated, mut activations) = tokio::sync::mpsc::unbounded_channel();
    let app = rig.connect().await;
    app.object_server().at("/org/example/on_bus", Application(activated)).await.unwrap();
    app.request_name("org.example.on-bus").await.unwrap();

    let mut bridge = Bridge::start(&rig);
    let mut ask = async |line: Value| {
        bridge.write(line).await;
        bridge.next("reply").await
    };
    let apps = ask(json!({"type": "apps"})).await;
    assert_eq!(
        apps["result"].as_array().unwrap().iter().map(|app| &app["name"]).collect::<Vec<_>>(),
        ["Bus", "Top"]
    );
    assert_eq!(
        ask(json!({"type": "launch", "app": "foot"})).await["error"],
        "no-such-program is not installed"
    );
    ask(json!({"type": "launch", "app": "org.example.on-bus"})).await;
    activations.try_recv().unwrap();
    ask(json!({"type": "launch", "app": "top"})).await;
    assert_eq!(
        soon("the terminal", tokio::fs::read_to_string(rig.path("started"))).await.unwrap(),
        "-e sh Top .\n"
    );
}
