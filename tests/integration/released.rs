//! What the first release wrote and documented still works. `docs/contributing.md` says how the fixtures
//! were made. Never make them again with a later build.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use serde_json::{Value, json};

use crate::support::*;

/// Where, when and with which servers the fixture was written.
const HOME: &str = "/home/user/";
const DAY: &str = "2026-12-31";
const MODEL_URL: &str = "http://127.0.0.1:3360";
const SERVICE_URL: &str = "http://127.0.0.1:8283";

/// Unpacks the fixture, and moves its state to this home and to yesterday, so that nothing in it expires as
/// the years pass. Records and git's objects stay as they were written.
async fn unpacked() -> Rig {
    let mut rig = Rig::in_project().await;
    rig.variables.push(("TZ", "UTC".into()));
    let fixture = include_bytes!("../fixtures/released-home.tar.gz");
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(&fixture[..]));
    archive.set_preserve_mtime(false);
    archive.unpack(rig.path("")).unwrap();

    let yesterday = (Timestamp::now() - 24.hours()).to_zoned_datetime(TimeZone::UTC).date().to_string();
    let moved = ["/state/", "/schedules/", "/events/", "backlog.json", "/config"];
    for (path, bytes) in files_below(&rig.path(".souveraine")) {
        let name = path.to_str().unwrap();
        if moved.iter().any(|part| name.contains(part)) {
            let text = String::from_utf8(bytes).unwrap().replace(HOME, rig.path("").to_str().unwrap());
            fs::remove_file(&path).unwrap();
            let text = text.replace(MODEL_URL, &rig.model.url).replace(DAY, &yesterday);
            fs::write(name.replace(DAY, &yesterday), text).unwrap();
        }
    }
    let lamp = r#"if [ "$1" = set ]; then echo "${2%\%}" > ~/lamp; else echo "level: $(cat ~/lamp)"; fi"#;
    rig.install("lampctl", lamp);
    rig
}

/// The fixture without passes, which would use up scripted replies, and with every request declined.
async fn released() -> Rig {
    let rig = unpacked().await;
    let config = rig.read(".souveraine/config.toml");
    rig.write(".souveraine/config.toml", format!("{config}\n{NO_PASSES}{NOBODY_ANSWERS}"));
    rig
}

impl Rig {
    async fn conversation_titled(&self, start: &str) -> String {
        let all = self.json(&["conversation", "list"]).await;
        let found =
            all.as_array().unwrap().iter().find(|it| it["title"].as_str().unwrap().starts_with(start));
        found.expect(start)["id"].as_str().unwrap().to_owned()
    }

    async fn assert_prints(&self, cases: &[(&str, &str)]) {
        for (command, expected) in cases {
            assert_has(&self.ok(&command.split(' ').collect::<Vec<_>>()).await, expected);
        }
    }
}

async fn shows(desktop: &mut Desktop, texts: &[&str]) {
    let mut missing = texts.to_vec();
    while !missing.is_empty() {
        let shown = desktop.next().await;
        missing.retain(|text| !shown.text.contains(text));
    }
}

#[tokio::test]
async fn the_commands_show_all_that_was_stored() {
    let rig = released().await;
    // The only warnings are of the two damaged files that the release had set aside.
    let warnings = rig.json(&["status"]).await["warnings"].take();
    assert_eq!(warnings.as_array().unwrap().len(), 2, "{warnings}");
    for kept in ["spending.json.damaged", "trail.jsonl.torn"] {
        assert_has(&warnings.to_string(), kept);
    }
    rig.assert_prints(&[
        ("events -n 1000", "reflection"),
        ("agent default", "Souveraine"),
        ("memory read system/human", "Throws pots in Lyon."),
        ("memory read reference/doctor", "Saw [forgotten] about the wrist."),
        ("memory read private/diary", "A private line"),
        ("memory read ledger/commitments", "Promised to call back"),
        ("memory read subconscious/audit", "reflection"),
        ("memory ls archive", "Synthesis of the journal"),
        ("memory ls conflicts", "a slow cooling"),
        ("todo", "Learn raku firing"),
        ("todo list --all", "Sweep the studio"),
        ("inbox", "[waiting]\nThe kiln is due"),
        ("inbox", "The wheel needs oil."),
        ("search celadon", "reference/glaze.md"),
        ("search bisque", "Ada, in the conversation"),
        ("conversation show", "[You raised a hand]"),
        ("trail -n 1000", "attempted → no result"),
        ("trail -n 1000", "policy denies memory.delete"),
        ("atmosphere", "kiln_glow, dark, and held"),
        ("model list", "local:tiny"),
        ("--agent Mira schedule list", "held: 0 21 * * 1-5"),
        ("--agent Mira search loom", "How wide is my loom?"),
        // The release was killed in the merge that brought this file.
        ("--agent Mira memory read reference/loom", "The warp is linen."),
    ])
    .await;
    let mira = rig.json(&["agent", "show", "Mira"]).await;
    let settings = ["model", "context_window", "max_tool_rounds", "bandwidth"].map(|key| &mira[key]);
    assert_eq!(json!(settings), json!(["some/model", 16_000, 3, "low"]));
    assert_has(&rig.fails(&["memory", "append", "reference/kiln", "Cone 7"]).await, "read-only");
}

#[tokio::test]
async fn every_entry_of_every_record_is_read_with_all_its_fields() {
    let rig = released().await;
    let mut types = BTreeSet::new();
    for (path, bytes) in files_below(&rig.path(".souveraine/server/agents")) {
        if path.extension().is_none_or(|it| it != "jsonl") {
            continue;
        }
        let agent = path.ancestors().nth(2).unwrap().file_name().unwrap().to_str().unwrap();
        let conversation = path.file_stem().unwrap().to_str().unwrap();
        let shown = rig.json(&["--agent", agent, "conversation", "show", conversation]).await;
        for (index, line) in String::from_utf8(bytes).unwrap().lines().enumerate() {
            let written: Value = serde_json::from_str(line).unwrap();
            for (field, value) in written.as_object().unwrap() {
                assert_eq!(&shown[index][field], value, "{field} of {line}");
            }
            types.insert(written["type"].as_str().unwrap().to_owned());
        }
    }
    assert_eq!(types.len(), 15, "the release wrote 15 types of entry: {types:?}");
}

#[tokio::test]
async fn conversations_go_on_with_their_key_skills_and_waiting_thought() {
    let rig = released().await;
    let skills = ["glazing", "wedging"].map(|name| ("skill", json!({"name": name})));
    let read = rig.call_all(&skills).await;
    assert_has(read[0].as_ref().unwrap(), "Sieve twice");
    assert_has(read[1].as_ref().unwrap(), "Fifty turns");
    let request = rig.model.last_request();
    assert_eq!(request.headers["authorization"], "Bearer key-of-the-fixture");
    for part in ["Throws pots in Lyon.", "How hot is the kiln?", "A piped log line", "The kiln is due"] {
        assert_has(&request.text(), part);
    }

    rig.ok(&["ask", "-c", &rig.conversation_titled("Don't push").await, "Go on"]).await;
    let compacted = rig.model.last_request().text();
    assert_has(&compacted, "The gist of the long talk.");
    assert_has(&compacted, "Don't push until I agree.");
    assert_lacks(&compacted, "Other talk. Other talk.");

    let mut chat = Terminal::run(&rig, &["chat"]);
    chat.prompts("›").await;
    chat.press("\x1b[A");
    chat.prompts("› Typed at the prompt").await;
}

#[tokio::test]
async fn the_history_is_whole_signed_and_still_syncs() {
    let rig = released().await;
    // 24 commits to memory, and one to `private/`.
    assert_eq!(rig.json(&["memory", "log", "-n", "100"]).await.as_array().unwrap().len(), 25);
    assert_has(&rig.fails(&["memory", "sync"]).await, "--after-forget");
    // A note that the other device wrote, which is in the pack, and one that is in loose objects.
    for note in ["reference/phone", "reference/wheel"] {
        let commit = rig.json(&["memory", "log", note]).await[0]["commit"].take();
        rig.ok(&["memory", "revert", commit.as_str().unwrap()]).await;
        rig.fails(&["memory", "read", note]).await;
    }
    rig.ok(&["memory", "sync", "--after-forget"]).await;
    rig.git(&["fsck", "--strict"]).await;
    assert_eq!(rig.git(&["log", "--format=%G?"]).await.replace('\n', ""), "G".repeat(26));
    let remote = rig.sh("git -C ~/remote.git log --patch main").await;
    assert_has(&remote, "Wax resists glaze.");
    assert_lacks(&remote, "Voss");

    rig.ok(&["memory", "forget", "celadon", "--yes"]).await;
    assert_lacks(&rig.git(&["log", "--patch"]).await, "Celadon");
}

#[tokio::test]
async fn each_grant_and_the_policy_still_hold() {
    let rig = released().await;
    rig.model.always("/page", Reply::http(200, "content-type: text/plain\r\n", "Cone 6"));
    let write = |path: &str| ("write", json!({"path": rig.path(path), "content": "Hello"}));
    let granted = [
        write("Papers/second.txt"),
        fetch(&format!("{}/page", rig.model.url)),
        ("surface", json!({"command": "call", "method": "lamp.off"})),
    ];
    let results = rig.call_all(&granted).await;
    assert!(results.iter().all(Result::is_ok), "{results:?}");
    assert_eq!([rig.read("Papers/second.txt"), rig.read("lamp")], ["Hello", "0\n"]);

    let delete = ("memory", json!({"command": "delete", "path": "reference/wax"}));
    let results = rig.call_all(&[write("Letters/first.txt"), delete]).await;
    assert!(results.iter().all(Result::is_err), "{results:?}");
}

#[tokio::test]
async fn each_kind_of_action_can_still_be_undone() {
    let rig = released().await;
    for method in ["lamp.dim", "edit", "write", "atmosphere", "schedule.heartbeat", "memory.append"] {
        rig.ok(&["undo", method]).await;
    }
    assert_eq!([rig.read("lamp"), rig.read("project/notes.txt")], ["0\n", "before\n"]);
    assert!(!rig.path("project/new.txt").exists());
    assert_eq!(rig.json(&["atmosphere"]).await["name"], "ocean_depths");
    assert_lacks(&rig.ok(&["schedule", "list"]).await, "what is still open");
    assert_lacks(&rig.ok(&["memory", "ls"]).await, "reference/wheel");
}

#[tokio::test]
async fn tokens_keep_their_scopes_and_their_conversations() {
    let rig = released().await;
    let _server = rig.start().await;
    let tokens: Value = serde_json::from_str(&rig.read("tokens.json")).unwrap();
    let mut api = rig.api("body").await;
    api.token = tokens["revoked"].as_str().unwrap().into();
    assert_eq!(api.send("GET /v1/models", Value::Null).await.0, 401);

    api.token = tokens["notes-app"].as_str().unwrap().into();
    assert_eq!(api.send("GET /v1/body", Value::Null).await.0, 403);
    let resent = [("user", "Hello from the app"), ("assistant", "Hello, app."), ("user", "Me again")];
    let messages = resent.map(|(role, content)| json!({"role": role, "content": content}));
    let before = rig.conversation_titled("Hello from the app").await;
    api.ok("POST /v1/chat/completions", json!({"model": "Souveraine", "messages": messages})).await;
    assert_has(&rig.ok(&["conversation", "show", &before]).await, "Me again");

    let read = async |title| {
        let route = format!("GET /v1/conversations/{}/messages", rig.conversation_titled(title).await);
        api.send(&route, Value::Null).await.1
    };
    assert_has(&read("How hot").await, "Cone 6, on Fridays.");
    assert_lacks(&read("What is in my diary").await, "garden");

    let remotes = rig.read(".souveraine/remotes.toml").replace(SERVICE_URL, &api.url);
    rig.write(".souveraine/remotes.toml", remotes);
    assert_has(&rig.ok(&["--remote", "home", "agent", "list"]).await, "Mira");
}

#[tokio::test]
async fn schedules_and_waiting_notifications_come() {
    let rig = released().await;
    // One of each is refused today if it is typed, or means something else.
    rig.assert_prints(&[
        ("schedule list", "06:00, every friday at 6"),
        ("schedule list", "next time I switch to firefox"),
        ("schedule list", "2099-03-01"),
    ])
    .await;
    let mut desktop = Desktop::start(&rig).await;
    let _server = rig.start().await;
    // One was on the screen, one has fallen due, and one repeats.
    shows(&mut desktop, &["Water the fern", "Take the bread out", "Stretch"]).await;

    let mut client = rig.client().await;
    client.report("locked", true).await.unwrap();
    client.schedule_runs("rule").await;
    assert_eq!(rig.read("lamp"), "5\n");
    client.report("locked", false).await.unwrap();
    // The unlock also ends the quiet time that held the message back.
    shows(&mut desktop, &["Take your pills", "The answer that waits."]).await;
    rig.model.until(|all| all.iter().any(|it| it.body.to_string().contains("what is still open"))).await;
}

#[tokio::test]
async fn the_passes_read_the_backlog() {
    let rig = unpacked().await;
    let _server = rig.start().await;
    rig.model.until(|all| all.iter().any(|it| it.body.to_string().contains("have yet to read this"))).await;
}

#[tokio::test]
async fn an_agent_comes_back_from_the_trash_and_from_an_archive() {
    let rig = released().await;
    rig.ok(&["agent", "restore", "Gone"]).await;
    rig.assert_prints(&[("--agent Gone memory read reference/old", "Kept in the trash.")]).await;

    let other = Rig::new().await;
    other.ok(&["agent", "import", rig.path("backup.tar.gz").to_str().unwrap()]).await;
    assert_eq!(other.json(&["agent", "show"]).await["glyphs"], rig.json(&["agent", "show"]).await["glyphs"]);
    other
        .assert_prints(&[
            ("memory read private/diary", "A private line"),
            ("memory read ledger/commitments", "Promised to call back"),
            ("memory log -n 100", "Forget a phrase"),
            ("conversation show", "Cone 6, on Fridays."),
            ("schedule list", "Open the time capsule"),
        ])
        .await;
}

/// A D-Bus member as the fixture lists it, such as `Agent1.Stop (s) -> ()`.
fn signature(interface: &str, member: roxmltree::Node) -> String {
    let attribute = |name| member.attribute(name).unwrap();
    let types = |direction| -> String {
        let arguments =
            member.children().filter(|it| it.attribute("direction").unwrap_or("out") == direction);
        arguments.filter_map(|it| it.attribute("type")).collect()
    };
    let form = match member.tag_name().name() {
        "method" => format!("({}) -> ({})", types("in"), types("out")),
        "signal" => format!("signal ({})", types("out")),
        _ => format!("{} {}", attribute("access"), attribute("type")),
    };
    format!("{}.{} {form}", interface.trim_start_matches("org.souveraine."), attribute("name"))
}

/// `cli::args` tests the fixture's command lines, and `config::tests` its configs.
#[tokio::test]
async fn every_released_dbus_member_and_http_route_is_still_there() {
    let mut today = Vec::new();
    for xml in files_below(&Path::new(env!("CARGO_MANIFEST_DIR")).join("dbus")).into_values() {
        let xml = String::from_utf8(xml).unwrap();
        let Some(start) = xml.find("<node>") else { continue };
        let document = roxmltree::Document::parse(&xml[start..]).unwrap();
        let interface = document.root_element().first_element_child().unwrap();
        let members = interface.children().filter(roxmltree::Node::is_element);
        today.extend(members.map(|member| signature(interface.attribute("name").unwrap(), member)));
    }
    let (rig, _server, _) = Rig::running().await;
    let openapi = rig.api("chat").await.ok("GET /openapi.json", Value::Null).await;
    for (path, methods) in openapi["paths"].as_object().unwrap() {
        today.extend(methods.as_object().unwrap().keys().map(|it| format!("{} {path}", it.to_uppercase())));
    }

    let manual = include_str!("../fixtures/released-manual.md");
    let released = manual.split("```text\n").skip(1).flat_map(|it| it.split("```").next().unwrap().lines());
    let (kept, lost): (Vec<_>, Vec<_>) = released.partition(|line| today.iter().any(|it| it == line));
    assert_eq!((kept.len(), lost), (138, vec![]));
}
