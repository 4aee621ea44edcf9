//! The limits of `docs/limits.md`, each at its figure and one past it. Some others are held beside their feature.

use std::fs::{self, File};
use std::os::unix::fs::symlink;

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::*;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
const DONE: &str = "code: 0";
const CLIPPED: &str = "bytes left out";

/// What `attempt` gives has `within` at the limit, and has `beyond` only one past it.
async fn holds(limit: usize, within: &str, beyond: &str, attempt: impl AsyncFn(usize) -> String) {
    let at_the_limit = attempt(limit).await;
    assert!(at_the_limit.contains(within) && !at_the_limit.contains(beyond), "{limit}: {at_the_limit:.2000}");
    let past_it = attempt(limit + 1).await;
    assert!(past_it.contains(beyond), "past {limit}, there is no {beyond:?} in {past_it:.2000}");
}

fn x(length: usize) -> String {
    "x".repeat(length)
}

fn padded(text: &str, length: usize) -> String {
    text.to_owned() + &" ".repeat(length - text.len())
}

fn nested(levels: usize) -> String {
    "[".repeat(levels) + &"]".repeat(levels)
}

async fn run(rig: &Rig, arguments: &[&str]) -> String {
    format!("{:?}", rig.run(arguments).await)
}

async fn call(rig: &Rig, tool: &str, arguments: Value) -> String {
    format!("{:?}", rig.call(tool, arguments).await)
}

#[tokio::test]
async fn what_is_typed() {
    let rig = Rig::new().await;
    for (command, limit, cause) in [
        (&["agent", "create"][..], 64, "1 to 64 characters"),
        (&["token", "create"], 40, "1 to 40 letters"),
        (&["memory", "forget", "--yes"], 500, "3 to 500 characters"),
        (&["todo", "add"], 300, "1 to 300 characters"),
        (&["remind", "in 1 hour"], 4 * KIB, "over 4 KiB"),
    ] {
        holds(limit, DONE, cause, async |n| run(&rig, &[command, &[&"q".repeat(n)]].concat()).await).await;
    }
    for (command, least, too_little, cause) in [
        (["memory", "forget", "--yes"], "zzz", "zz", "3 to 500 characters"),
        (["agent", "set", "--context-window"], "1024", "1023", "at least 1024"),
    ] {
        rig.ok(&[&command[..], &[least]].concat()).await;
        assert_has(&rig.fails(&[&command[..], &[too_little]].concat()).await, cause);
    }
}

#[tokio::test]
async fn schedules() {
    let rig = Rig::new().await;
    rig.ok(&["remind", "every 60 seconds", "Stir"]).await;
    assert_has(&rig.fails(&["remind", "every 59 seconds", "Stir"]).await, "once a minute");
    holds(10, DONE, "1 to 10 calls", async |n| {
        let calls = vec![r#"atmosphere.set {"name": "ocean"}"#; n];
        run(&rig, &[&["schedule", "rule", "in 1 hour"][..], &calls].concat()).await
    })
    .await;

    let (dir, job) = (rig.memory_dir().await.with_file_name("schedules"), "---\nwhen: in 1 hour\n---\nSieve");
    holds(64 * KIB, "Sieve", "at most 64 KiB", async |n| {
        fs::write(dir.join("0.md"), padded(job, n)).unwrap();
        run(&rig, &["schedule", "list"]).await
    })
    .await;
    for number in 0..197 {
        fs::write(dir.join(format!("{number}.md")), job).unwrap();
    }
    holds(200, DONE, "200 schedules", async |_| run(&rig, &["remind", "in 1 hour", "More"]).await).await;
}

#[tokio::test]
async fn settings() {
    let rig = Rig::in_project().await;
    let load = async |line: String| {
        rig.configure(&line);
        run(&rig, &["agent", "list"]).await
    };
    holds(365 * 86_400, DONE, "under a year", async |n| load(format!("stall_timeout = {n}")).await).await;
    holds(80, DONE, "recursion depth", async |n| load(format!("k = {}", nested(n))).await).await;
    holds(64 * KIB, DONE, "at most 64 KiB", async |n| {
        rig.write("project/souveraine.toml", padded("", n));
        load(String::new()).await
    })
    .await;
}

#[tokio::test]
async fn memory() {
    let rig = Rig::new().await;
    let write =
        async |path: &str, text: &str| format!("{:?}", rig.pipe(text, &["memory", "write", path]).await);
    holds(240, DONE, "too long", async |n| write(&(x(n - 3) + ".md"), "Text").await).await;
    holds(237, DONE, "too long", async |n| write(&"y".repeat(n), "Text").await).await;
    holds(64, "- - []", "[[", async |n| {
        write("deep", &format!("---\ndescription: d\nk: {}\n---\nText", nested(n))).await;
        rig.ok(&["memory", "read", "deep"]).await
    })
    .await;
    holds(32, "Text", "[]", async |n| {
        let words: Vec<_> = (1..n).map(|number| format!("q{number}q")).collect();
        rig.json(&["search", &words.join(" "), "text"]).await.to_string()
    })
    .await;

    let head = "---\ndescription: d\n---\n";
    holds(MIB, DONE, "over the 1 MiB", async |n| {
        write("big", &format!("{head}{}\n", x(n - head.len() - 1))).await
    })
    .await;
    assert_has(&rig.pipe("x", &["memory", "append", "big"]).await.err, "over the 1 MiB");
}

/// These files are broken, so that one within its limit fails quickly, for another cause.
#[tokio::test]
async fn imports() {
    let rig = Rig::new().await;
    let sparse = |name: &str, size: usize| {
        rig.write(name, b"\xff");
        File::options().write(true).open(rig.path(name)).unwrap().set_len(size as u64).unwrap();
    };
    holds(32 * MIB, "UTF-8", "over 32 MiB", async |n| {
        sparse("talk.jsonl", n);
        run(&rig, &["conversation", "import", "talk.jsonl"]).await
    })
    .await;
    sparse("agent.af", 256 * MIB + 1);
    assert_has(&rig.fails(&["agent", "import", "agent.af"]).await, "over 256 MiB");
    holds(64, "the block gone", "1 to 64 agents", async |n| {
        rig.write("agent.af", json!({"agents": vec![json!({"block_ids": ["gone"]}); n]}).to_string());
        run(&rig, &["agent", "import", "agent.af"]).await
    })
    .await;
    holds(1 << 30, "code: 1", "over 1 GiB", async |n| {
        let file = File::create(rig.path("agent.tar.gz")).unwrap();
        let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(file, flate2::Compression::fast()));
        let mut header = tar::Header::new_gnu();
        header.set_size(n as u64);
        archive.append_data(&mut header, "format", std::io::empty()).unwrap();
        archive.into_inner().unwrap().finish().unwrap();
        run(&rig, &["agent", "import", "agent.tar.gz"]).await
    })
    .await;
}

#[tokio::test]
async fn what_the_model_is_sent() {
    let mut rig = Rig::new().await;
    rig.variables.extend([("SHORT_KEY", "1a2b3c4".into()), ("LONG_KEY", "5d6e7f8g".into())]);
    rig.ok(&["ask", "1a2b3c4 5d6e7f8g"]).await;
    assert_has(&rig.model.last_request().text(), "1a2b3c4 [secret]");
    holds(256 * KIB, "xxx", CLIPPED, async |n| {
        rig.pipe(&x(n), &["ask", "--new", "hello"]).await;
        rig.model.last_request().text()
    })
    .await;
    for name in ["human", "persona", "subconscious"] {
        rig.ok(&["memory", "delete", &format!("system/{name}")]).await;
    }
    holds(64 * KIB, DONE, "system/ is too large", async |n| {
        rig.pipe(&x(n), &["memory", "write", "system/big"]).await;
        run(&rig, &["ask", "--new", "hello"]).await
    })
    .await;
}

#[tokio::test]
async fn what_the_model_sends() {
    let rig = Rig::new().await;
    let answer = async |reply| {
        rig.model.script([reply]);
        run(&rig, &["ask", "--new", "go"]).await
    };
    holds(MIB, DONE, "output limit", async |n| answer(Reply::text(&x(n))).await).await;
    let whole = json!({"choices": [{"message": {"content": "ok"}, "finish_reason": "stop"}]}).to_string();
    holds(16 * MIB, DONE, "over 16 MiB", async |n| {
        answer(Reply::http(200, "content-type: application/json\r\n", padded(&whole, n))).await
    })
    .await;
    assert_has(&answer(Reply::http(429, "retry-after: 301\r\n", "later")).await, "429: later");
    for (count, made) in [(64, 64), (65, 0)] {
        let list = |number| ("memory", json!({"command": "ls", "path": format!("p{number}")}));
        rig.model.script([Reply::calls(&(0..count).map(list).collect::<Vec<_>>())]);
        assert_eq!(rig.ask("go").await.iter().filter(|event| event["is_error"] == false).count(), made);
    }
}

#[tokio::test]
async fn file_tools() {
    let rig = Rig::in_project().await;
    let edit = json!({"path": "f", "old": "a", "content": "b"});
    for (tool, arguments, start, limit, within, beyond) in [
        ("edit", edit, &b""[..], 16 * MIB, "not in the file", "over 16 MiB"),
        ("read", json!({"path": "f"}), b"\xff\xfe", 8 * MIB, "Ok(", "over 8 MiB"),
        ("grep", json!({"path": "f", "pattern": "x"}), b"", 240, "f:1: x", "…"),
    ] {
        holds(limit, within, beyond, async |n| {
            rig.write("project/f", [start, x(n - start.len()).as_bytes()].concat());
            call(&rig, tool, arguments.clone()).await
        })
        .await;
    }
    holds(256 * KIB, "xEND", "xEN\\n", async |n| {
        rig.write(".souveraine/skills/big/SKILL.md", format!("Big\n{}END", x(n - 7)));
        call(&rig, "skill", json!({"name": "big"})).await
    })
    .await;
    holds(249, "Ok(", "nested", async |n| {
        call(&rig, "grep", json!({"path": "f", "pattern": format!("{}x{}", "(".repeat(n), ")".repeat(n))}))
            .await
    })
    .await;

    rig.write("project/link0", "The end");
    for number in 1..=41 {
        symlink(format!("link{}", number - 1), rig.path(&format!("project/link{number}"))).unwrap();
    }
    holds(40, "The end", "Err(", async |n| call(&rig, "read", json!({"path": format!("link{n}")})).await)
        .await;
}

#[tokio::test]
async fn bash() {
    let rig = Rig::in_project().await;
    for number in 0..20 {
        rig.write(&format!(".souveraine/state/outputs/output-{number:08}"), "");
    }
    holds(4 * MIB, "y\ny", CLIPPED, async |n| {
        rig.call("bash", json!({"command": format!("yes | head -c {n}")})).await.unwrap();
        let kept = rig.path(".souveraine/state/outputs").read_dir().unwrap();
        let kept: Vec<_> = kept.map(|entry| entry.unwrap().path()).collect();
        assert_eq!(kept.len(), 20);
        fs::read_to_string(kept.iter().max().unwrap()).unwrap()
    })
    .await;
    holds(1000, "Ok(", "too many hidden files", async |n| {
        (0..n).for_each(|number| rig.write(&format!("project/.{number}"), ""));
        call(&rig, "bash", json!({"command": "true"})).await
    })
    .await;
}

const LAMP: &str = r#"surface = "lamp"
[[state]]
run = ["echo", "{}"]
[methods.say]
effect = "reversible"
parameters = [{ name = "text", type = "string" }]
run = ["true"]
stdin = "$text"
"#;

#[tokio::test]
async fn manifests() {
    let (rig, _server, client) = Rig::running().await;
    let list = async |manifest: String| {
        rig.write(".souveraine/surfaces/lamp.toml", manifest);
        run(&rig, &["surface", "list"]).await
    };
    let expect = |n| format!("{LAMP}expect = {{ at = \"/a\", equals = 1, within = {n} }}");
    let pattern = |n: usize| format!("[[state]]\npattern = '(?<a>{}x{}'", "(".repeat(n - 1), ")".repeat(n));
    holds(64 * KIB, "lamp", "at most 64 KiB", async |n| list(padded(LAMP, n)).await).await;
    holds(64, "xxx", "1 to 64 letters", async |n| list(LAMP.replace("lamp", &x(n))).await).await;
    holds(30, "lamp", "1 to 30 seconds", async |n| list(format!("{LAMP}timeout = {n}")).await).await;
    holds(10, "lamp", "0 to 10 seconds", async |n| list(expect(n)).await).await;
    holds(50, "lamp", "too much nesting", async |n| list(LAMP.replace("[[state]]", &pattern(n))).await).await;
    holds(64 * KIB, "Ok(", "over 64 KiB", async |n| {
        let path = zbus::ObjectPath::try_from("/fan").unwrap();
        let body = (path, padded(r#"{"surface": "fan", "methods": {}}"#, n));
        format!("{:?}", client.call::<()>(ROOT, "Surfaces1.Register", &body).await)
    })
    .await;
}

#[tokio::test]
async fn surface_calls() {
    let rig = Rig::new().await;
    rig.write(".souveraine/surfaces/lamp.toml", LAMP);
    let say = async |n| rig.surface("lamp.say", json!({"text": x(n)})).await.to_string();
    holds(2 * KIB, "xxx", CLIPPED, async |n| {
        say(n).await;
        rig.json(&["trail"]).await.to_string()
    })
    .await;
    holds(64 * KIB, "unconfirmed", "over 64 KiB", &say).await;

    rig.write(".souveraine/surfaces/lamp.toml", LAMP.replace("true", "flood"));
    holds(MIB, "unconfirmed", "over 1 MiB", async |n| {
        rig.install("flood", &format!("yes | head -c {n}"));
        say(1).await
    })
    .await;

    for number in 0..21 {
        let entry = "[Desktop Entry]\nType=Application\nName=Pot\nExec=pot\n";
        rig.write(&format!("share/applications/pot{number}.desktop"), entry);
    }
    assert_eq!(
        rig.surface("apps.find", json!({"query": "pot"})).await["result"].as_array().unwrap().len(),
        20
    );
}

#[tokio::test]
async fn web_pages() {
    let (rig, site) = (Rig::new().await, Model::start().await);
    let fetch = async |kind: &str, page: String, offset: usize| {
        site.script_at("/", [Reply::http(200, &format!("content-type: text/{kind}\r\n"), page)]);
        rig.surface("web.fetch", json!({"url": site.url, "offset": offset})).await["result"].to_string()
    };
    for (tag, limit) in [("<div>", 512), ("<meta>", 40_000)] {
        holds(limit, "Last", "size limit", async |n| fetch("html", tag.repeat(n) + "Last", 0).await).await;
    }
    let end = fetch("plain", x(2 * MIB - 4) + "LastMore", 2 * MIB - 4).await;
    assert!(end.contains("Last") && !end.contains("More"), "{end}");
    holds(2048, "answered 404", "over 2048", async |n| {
        let url = format!("{}/{}", site.url, x(n - site.url.len() - 1));
        rig.surface("web.fetch", json!({"url": url})).await.to_string()
    })
    .await;
}

async fn thinking() -> (Rig, Server, Client) {
    let rig = Rig::new().await;
    rig.configure("[consciousness]\nreflection_enabled = false\narchivist_enabled = false");
    let server = rig.start().await;
    let client = rig.client().await;
    (rig, server, client)
}

/// Has the subconscious make each call, and checks its output.
async fn pass(rig: &Rig, client: &mut Client, cases: &[((&str, Value), &str)]) {
    let calls: Vec<_> = cases.iter().map(|(call, _)| call.clone()).collect();
    rig.model.script([Reply::text("ok"), Reply::calls(&calls)]);
    rig.ask("hello").await;
    client.pass_ends("subconscious").await;
    let request = rig.model.last_request();
    let outputs: Vec<_> = request.messages().iter().filter(|message| message["role"] == "tool").collect();
    assert_eq!(outputs.len(), cases.len());
    for (output, (_, expected)) in outputs.iter().zip(cases) {
        assert_has(output["content"].as_str().unwrap(), expected);
    }
}

fn think(content: &str, urgency: &str) -> (&'static str, Value) {
    ("inbox", json!({"content": content, "urgency": urgency}))
}

#[tokio::test]
async fn one_run_of_a_pass() {
    let (rig, _server, mut client) = thinking().await;
    let note = |text: &str| ("memory", json!({"command": "append", "path": "journal", "content": text}));
    let beat = |text| ("schedule", json!({"command": "heartbeat", "when": "every 2 hours", "text": text}));
    let mut cases = vec![(note(&x(601)), "at most 600 bytes"), (note(&x(600)), "Saved")];
    cases.extend((2..=16).map(|number| (note(&format!("Fact {number}")), "Saved")));
    cases.extend([
        (note("Fact 17"), "at most 16 lines"),
        (think(&x(2001), "low"), "at most 2000 bytes"),
        (think(&x(2000), "low"), "It will show"),
        (think("Second", "low"), "It will show"),
        (think("Third", "low"), "at most 2 thoughts"),
        (beat("Kiln"), "done"),
        (beat("Clay"), "done"),
        (beat("Glaze"), "done"),
        (beat("Wheel"), "may have 3 heartbeats"),
    ]);
    pass(&rig, &mut client, &cases).await;

    let before = rig.model.requests().len();
    let search = |word| Reply::calls(&[("memory", json!({"command": "search", "content": word}))]);
    rig.model.script([Reply::text("ok")].into_iter().chain(["0", "1", "2", "3", "4"].map(search)));
    rig.ask("hello").await;
    client.pass_ends("subconscious").await;
    assert_eq!(rig.model.requests().len() - before, 1 + 4);
}

#[tokio::test]
async fn thoughts() {
    let (rig, _server, mut client) = thinking().await;
    let (now, later) = ("a notification", "their next message");
    pass(&rig, &mut client, &[(think("One", "high"), now), (think("Two", "high"), now)]).await;
    pass(&rig, &mut client, &[(think("Three", "high"), now), (think("Four", "high"), later)]).await;

    let (rig, _server, mut client) = thinking().await;
    for (list, count) in [("pending", 3 + 19), ("sent", 200)] {
        let items: Vec<_> = (0..count).map(|number| format!("- {list} {number}")).collect();
        rig.pipe(&items.join("\n"), &["memory", "write", &format!("subconscious/{list}")]).await;
    }
    pass(&rig, &mut client, &[(think("A", "low"), later), (think("B", "low"), "20 thoughts are waiting")])
        .await;
    assert_eq!(rig.entries("thought").await.len(), 3);
    assert_eq!(rig.ok(&["memory", "read", "subconscious/sent"]).await.matches("\n- ").count(), 200);
}

#[tokio::test]
async fn a_notification() {
    let (rig, _server, _) = Rig::running().await;
    let mut desktop = Desktop::start(&rig).await;
    for (length, is_clipped) in [(2000, false), (2001, true)] {
        rig.model.script([Reply::text(&x(length))]);
        rig.ok(&["ask", "--notify", "well?"]).await;
        assert_eq!(desktop.next().await.text.contains(CLIPPED), is_clipped);
    }
}

/// The start of the answer's status line, and the connection, which stays open.
async fn status(api_url: &str, request: &str) -> (String, TcpStream) {
    let (mut socket, mut start) = (TcpStream::connect(&api_url["http://".len()..]).await.unwrap(), [0; 12]);
    socket.write_all(request.as_bytes()).await.unwrap();
    soon("a status", socket.read_exact(&mut start)).await.unwrap();
    (String::from_utf8_lossy(&start).into_owned(), socket)
}

#[tokio::test]
async fn http_requests() {
    let (rig, _server, _) = Rig::running().await;
    let api = rig.api("all").await;
    let head = async |start: String, headers: String| {
        status(&api.url, &format!("{start} HTTP/1.1\r\nhost: localhost\r\n{headers}\r\n")).await.0
    };
    holds(100, "200", "431", async |n| head("GET /v1/health/".into(), "a: b\r\n".repeat(n - 1)).await).await;
    holds(65_534, "200", "414", async |n| {
        head(format!("GET /v1/health/?{}", x(n - 12)), String::new()).await
    })
    .await;
    holds(4 * MIB, "100", "413", async |n| {
        let headers =
            format!("authorization: Bearer {}\r\nexpect: 100-continue\r\ncontent-length: {n}\r\n", api.token);
        head(format!("PATCH {}", api.agent), headers).await
    })
    .await;

    let send = async |route: &str, kind: &str, body: String| {
        let request = api.bare(route).bearer_auth(&api.token).header("content-type", kind).body(body);
        let response = soon(route, request.send()).await.unwrap();
        format!("{} {}", response.status(), response.text().await.unwrap())
    };
    let post = async |route: &str, body: Value| send(route, "application/json", body.to_string()).await;
    holds(MIB, "200 OK", "at most 1 MiB", async |n| post("POST @/messages", json!({"input": x(n)})).await)
        .await;
    let create = format!("POST /v1/conversations/?agent_id={}", api.agent.rsplit('/').next().unwrap());
    holds(KIB, "200 OK", "at most 1 KiB", async |n| post(&create, json!({"summary": x(n)})).await).await;
    holds(127, "200 OK", "recursion limit", async |n| {
        send("PATCH @", "application/json", format!("{{\"k\": {}}}", nested(n - 1))).await
    })
    .await;
    holds(64 * MIB, "a field named file", "at most 64 MiB", async |n| {
        let (start, end) = ("--b\r\ncontent-disposition: form-data; name=\"other\"\r\n\r\n", "\r\n--b--\r\n");
        send("POST /v1/agents/import", "multipart/form-data; boundary=b", padded(start, n - end.len()) + end)
            .await
    })
    .await;
}

#[tokio::test]
async fn http_connections() {
    let (rig, _server, _) = Rig::running().await;
    let (url, mut open) = (rig.address("http").await, Vec::new());
    for _ in 0..300 {
        open.push(status(&url, "GET /v1/health/ HTTP/1.1\r\nhost: localhost\r\n\r\n").await);
    }
    assert!(open.iter().all(|(status, _)| status.ends_with("200")));
    assert_has(&status(&url, "").await.0, "503");
}

#[tokio::test]
async fn pages() {
    type Fields = std::collections::HashMap<String, zbus::OwnedVariant>;
    let (rig, _server, client) = Rig::running().await;
    rig.write("talk.jsonl", "{\"role\": \"user\", \"content\": \"kiln\"}\n".repeat(1001));
    let imported = rig.json(&["conversation", "import", "talk.jsonl"]).await;
    let id = imported["id"].as_str().unwrap();
    let count = |list: Value| list.as_array().unwrap().len();
    assert_eq!(count(rig.json(&["search", "kiln", "--limit", "201"]).await), 200);
    let route = format!("GET /v1/conversations/{id}/messages?limit=1001");
    assert_eq!(count(rig.api("all").await.ok(&route, Value::Null).await), 1000);

    let mut limit = options();
    limit.insert("limit", 1001_u32.into());
    let page: (Vec<Fields>, Fields) =
        client.call(&client.agent, "Agent1.History", &(id, limit)).await.unwrap();
    assert_eq!(page.0.len(), 1000);
}

#[tokio::test]
async fn events() {
    let rig = Rig::new().await;
    rig.ok(&["agent", "list"]).await;
    let list = async |value: String, count| {
        let line = format!("{{\"time\": \"2999-01-01T00:00:00Z\", \"type\": \"x\", \"k\": {value}}}\n");
        let tomorrow = jiff::ZonedDateTime::now().date().tomorrow().unwrap();
        rig.write(&format!(".souveraine/events/events-{tomorrow}.jsonl"), line.repeat(count));
        rig.ok(&["events", "--json", "--limit", "10001"]).await
    };
    holds(8, "\"k\":[", "\"k\":\"[", async |n| list(nested(n).replace("[]", "[1]"), 1).await).await;
    assert_eq!(list("1".into(), 10_001).await.lines().count(), 10_000);
}
