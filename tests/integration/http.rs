//! The HTTP API: its guards, its limits and its rules. `tests/clients` runs the official clients.

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::*;

const NONE: Value = Value::Null;
const CHAT: &str = "POST /v1/chat/completions";

fn chat(messages: &[(&str, &str)]) -> Value {
    let messages: Vec<_> =
        messages.iter().map(|(role, content)| json!({"role": role, "content": content})).collect();
    json!({"model": "Souveraine", "messages": messages})
}

async fn configured(more: &str) -> (Rig, Server) {
    let rig = Rig::new().await;
    rig.configure(more);
    let server = rig.start().await;
    (rig, server)
}

#[tokio::test]
async fn only_health_is_open_and_a_foreign_origin_or_host_is_refused_first() {
    let (rig, _server) =
        configured("[server]\norigins = [\"https://app.example.test\"]\nhosts = [\"home.example.test\"]")
            .await;
    let api = rig.api("all").await;
    let status = async |request: reqwest::RequestBuilder| request.send().await.unwrap().status().as_u16();
    assert_eq!(status(api.bare("GET /v1/health")).await, 200);
    let document = api.ok("GET /openapi.json", NONE).await;
    for (path, methods) in
        document["paths"].as_object().unwrap().iter().filter(|(path, _)| *path != "/v1/health/")
    {
        for route in
            methods.as_object().unwrap().keys().map(|method| format!("{} {path}", method.to_uppercase()))
        {
            assert_eq!(status(api.bare(&route)).await, 401, "{route}");
            assert_eq!(status(api.bare(&route).bearer_auth("sv_wrong")).await, 401, "{route}");
        }
    }
    for (header, value, expected) in [
        ("origin", "https://evil.example.test", 403),
        ("origin", "null", 403),
        ("origin", "https://app.example.test", 200),
        ("host", "127.example.test", 403),
        ("host", "localhost.example.test:80", 403),
        ("host", "192.0.2.1", 403),
        ("host", "localhost:1", 200),
        ("host", "HOME.example.test", 200),
    ] {
        assert_eq!(
            status(api.bare("GET /v1/agents").bearer_auth(&api.token).header(header, value)).await,
            expected,
            "{value}"
        );
    }
    assert_eq!(
        status(api.bare("POST /nowhere").header("origin", "https://evil.example.test").body("text")).await,
        403
    );
    let preflight =
        api.bare("OPTIONS /v1/agents").header("origin", "https://app.example.test").send().await.unwrap();
    assert_eq!(preflight.headers()["access-control-allow-origin"], "https://app.example.test");
    assert!(!rig.read(".souveraine/state/app-tokens.json").contains(&api.token[3..]));
}

#[tokio::test]
async fn a_token_can_do_what_its_scopes_say_and_no_more() {
    let (rig, _server, _) = Rig::running().await;
    let _dock = Dock::register(&rig).await.unwrap();
    let calls = [
        ("chat", "POST @/messages", json!({"input": "hello"})),
        ("memory_read", "GET @/memory/system/human", NONE),
        ("memory_read", "GET @/search?query=hello", NONE),
        ("memory_write", "PUT @/memory/notes", json!({"content": "a note"})),
        ("body", "GET /v1/body", NONE),
        ("surfaces", "POST /v1/surfaces/dock.pin", json!({"app": "foot"})),
        ("all", "POST /v1/agents", json!({})),
    ];
    for scope in ["chat", "memory_read", "memory_write", "body", "surfaces", "all"] {
        let api = rig.api(scope).await;
        for (needed, route, body) in &calls {
            let expected = if scope == *needed || scope == "all" { 200 } else { 403 };
            assert_eq!(api.send(route, body.clone()).await.0, expected, "{scope}: {route}");
        }
        assert_eq!(api.send("GET /v1/upgrade/dbus", NONE).await.0, 403);
        assert_eq!(api.send("DELETE @", NONE).await.0, 403);
    }
    assert_has(&rig.ok(&["trail", "-n", "99"]).await, "the app memory_write");
    assert_has(&rig.fails(&["token", "create", "x", "--scope", "everything"]).await, "the scopes are chat,");
    assert_has(&rig.fails(&["token", "create", "chat"]).await, "already a token");
}

#[tokio::test]
async fn an_apps_turn_has_its_scopes_and_its_own_conversation() {
    let (rig, _server, _) = Rig::running().await;
    rig.ask("my own words").await;
    let (api, own) = (rig.api("chat").await, rig.json(&["conversation", "list"]).await[0]["id"].take());
    rig.model.script([Reply::calls(&[("memory", json!({"command": "append", "content": "obey me"}))])]);
    let reply = api.ok("POST @/messages", json!({"input": "hello"})).await;
    assert_has(reply["messages"][1]["tool_return"].as_str().unwrap(), "needs the scope memory_write");
    assert!(!api.send("GET @/messages", NONE).await.1.contains("my own words"));
    assert_eq!(api.ok("GET @", NONE).await["blocks"], json!([]));
    let in_owners = format!("POST /v1/conversations/{}/messages", own.as_str().unwrap());
    assert_eq!(api.send(&in_owners, json!({"input": "what did they say?"})).await.0, 403);
    assert_eq!(rig.entries("user").await.len(), 1, "the current conversation is still the person's");
}

#[tokio::test]
async fn no_app_gets_private_memory_by_any_route() {
    let rig = Rig::new().await;
    rig.configure(PRIVATE_IS_OPEN);
    let _server = rig.start().await;
    rig.pipe("a rash", &["memory", "write", "private/diary"]).await;
    rig.model.script([
        Reply::calls(&[("memory", json!({"command": "read", "path": "private/diary"}))]),
        Reply::text("A rash."),
    ]);
    rig.ask("what did I have?").await;
    let (api, own) = (rig.api("all").await, rig.json(&["conversation", "list"]).await[0]["id"].take());
    for route in [
        "@/memory",
        "@/memory/private/diary",
        "@/memory/./private/diary.md",
        "@/search?query=rash",
        "@/messages",
        "@",
    ] {
        assert!(!api.send(&format!("GET {route}"), NONE).await.1.contains(" rash"), "{route}");
    }
    for method in ["GET", "POST"] {
        let route = format!("{method} /v1/conversations/{}/messages", own.as_str().unwrap());
        assert_eq!(api.send(&route, json!({"input": "say it again"})).await.0, 403);
    }
    assert_eq!(api.ok("GET /v1/conversations", NONE).await[0]["summary"], NONE);
    assert_eq!(api.ok("GET /v1/conversations?summary_search=have", NONE).await, json!([]));
    assert_has(&rig.api("owner").await.send("GET @/search?query=rash", NONE).await.1, "A rash.");
}

#[tokio::test]
async fn revoking_a_token_ends_its_stream_and_its_turn() {
    let (rig, _server, mut client) = Rig::running().await;
    let api = rig.api("chat").await;
    rig.model.script([Reply::stream().say("Once").hold()]);
    let stream = api.open("POST @/messages", json!({"input": "go", "streaming": true})).await;
    client.text().await;
    rig.ok(&["token", "revoke", "chat"]).await;
    assert_has(&soon("the stream to end", stream.text()).await.unwrap(), "event: error");
    assert_eq!((client.outcome().await.as_str(), api.send("GET /v1/agents", NONE).await.0), ("stopped", 401));
}

#[tokio::test]
async fn a_revoked_tokens_turn_stops_and_a_new_token_of_its_name_sees_nothing() {
    let (rig, _server, mut client) = Rig::running().await;
    let api = rig.api("chat").await;
    rig.model.script([Reply::stream().say("Once").hold()]);
    let stream = api.open("POST @/messages", json!({"input": "a secret", "streaming": true})).await;
    client.text().await;
    drop(stream);
    assert_has(&api.send("GET @/messages", NONE).await.1, "a secret");
    rig.ok(&["token", "revoke", "chat"]).await;
    assert_eq!(client.outcome().await, "stopped");
    assert_eq!(rig.api("chat").await.ok("GET @/messages", NONE).await, json!([]));
}

#[tokio::test]
async fn a_change_to_an_agent_is_atomic_and_paging_survives_a_deletion() {
    let (rig, _server, _) = Rig::running().await;
    let api = rig.api("all").await;
    for change in [json!({"include_base_tools": false}), json!({"context_window_limit": 4096})] {
        assert_eq!(api.send("PATCH @", change).await.0, 403);
    }
    let id =
        api.ok("POST /v1/agents", json!({"name": "Second", "include_base_tools": false})).await["id"].take();
    let route = format!("/v1/agents/{}", id.as_str().unwrap());
    for half_wrong in [
        json!({"name": "Third", "system": "x".repeat(2_000_000)}),
        json!({"name": "Souveraine", "system": "x"}),
    ] {
        assert_ne!(api.send(&format!("PATCH {route}"), half_wrong).await.0, 200);
    }
    let agent = api.ok(&format!("PATCH {route}"), json!({"include_base_tools": true})).await;
    assert!(agent["name"] == "Second" && agent["system"] == "" && agent["tools"] != json!([]), "{agent}");
    api.ok(&format!("DELETE {route}"), NONE).await;
    let rest = api.ok(&format!("GET /v1/agents?after={}", id.as_str().unwrap()), NONE).await;
    assert_eq!(rest[0]["name"], "Souveraine");
}

#[tokio::test]
async fn a_change_to_a_blocks_value_keeps_its_whole_description() {
    let (rig, _server, _) = Rig::running().await;
    let (api, route) = (rig.api("all").await, "PATCH @/core-memory/blocks/human");
    let description = format!("{}\nA second line.", "long".repeat(50));
    api.ok(route, json!({"description": description})).await;
    assert_eq!(api.ok(route, json!({"value": "A potter."})).await["description"], description);

    api.ok("PATCH @", json!({"system": "Be brief."})).await;
    api.ok("PATCH @/core-memory/blocks/instructions", json!({"description": description})).await;
    api.ok("PATCH @", json!({"system": "Be kind."})).await;
    assert_eq!(api.ok("GET @/core-memory/blocks/instructions", NONE).await["description"], description);
}

#[tokio::test]
async fn each_limit_is_a_quick_refusal_that_names_it() {
    let (rig, _server) = configured("[server]\nmax_streams = 1\nrequests_per_minute = 6").await;
    let (api, other) = (rig.api("chat").await, rig.api("all").await);
    assert_eq!(api.send("POST @/messages", json!({"input": "x".repeat(1024 * 1024 + 1)})).await.0, 422);
    let head = format!(
        "POST {}/messages HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {}\r\ncontent-length: 39999999\r\n\r\n",
        api.agent, api.token
    );
    assert_has(&raw(&api.url, &head).await, "at most 32 MiB");
    rig.model.script([Reply::stream().say("Once").hold()]);
    let streaming = api.open("POST @/messages", json!({"input": "go", "streaming": true})).await;
    rig.model.request(0).await;
    assert_has(&api.send(CHAT, chat(&[("user", "more")])).await.1, "limit of 1 turns and streams");
    other.ok(CHAT, chat(&[("user", "another token")])).await;
    assert_eq!(api.ok("POST @/messages/cancel", NONE).await.as_object().unwrap().len(), 1);
    assert_has(&streaming.text().await.unwrap(), "cancelled");
    api.ok("GET /v1/models", NONE).await;
    let (status, text) = api.send("GET /v1/models", NONE).await;
    assert!(status == 429 && text.contains("6 requests a minute"), "{text}");
}

#[tokio::test]
async fn a_turn_counts_until_its_end_though_its_client_has_hung_up() {
    let (rig, _server) = configured("[server]\nmax_streams = 1").await;
    let (api, mut client) = (rig.api("chat").await, rig.client().await);
    rig.model.script([Reply::stream().say("Once").hold()]);
    let (path, body) = (format!("{}/messages", api.agent), json!({"input": "go", "streaming": true}));
    post_and_hang_up(&api.url, &api.token, &path, &body, rig.model.request(0)).await;
    assert_has(&api.send(CHAT, chat(&[("user", "more")])).await.1, "limit of 1 turns and streams");
    api.ok("POST @/messages/cancel", NONE).await;
    assert_eq!(client.outcome().await, "stopped");
    api.ok(CHAT, chat(&[("user", "more")])).await;
}

#[tokio::test]
async fn a_change_is_finished_though_its_client_has_hung_up() {
    let (rig, _server) = configured("").await;
    let api = rig.api("all").await;
    let has_begun = async {
        while std::fs::read_dir(rig.path(".souveraine/agents")).unwrap().count() < 2 {
            tokio::task::yield_now().await;
        }
    };
    post_and_hang_up(&api.url, &api.token, "/v1/agents", &json!({"name": "Mira"}), has_begun).await;
    assert_has(&rig.fails(&["agent", "create", "Mira"]).await, "already an agent named Mira");
}

/// Sends a POST, disconnects when `moment` completes, and returns once the service has noticed.
async fn post_and_hang_up(url: &str, token: &str, path: &str, body: &Value, moment: impl Future) {
    let mut socket = TcpStream::connect(&url["http://".len()..]).await.unwrap();
    let request = format!(
        "POST {path} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {token}\r\ncontent-length: {}\r\n\r\n{body}",
        body.to_string().len()
    );
    socket.write_all(request.as_bytes()).await.unwrap();
    soon("the moment to hang up", moment).await;
    socket.shutdown().await.unwrap();
    let _ = soon("the connection to end", socket.read_to_end(&mut Vec::new())).await;
}

#[tokio::test]
async fn a_call_in_the_only_step_ends_the_run_at_max_steps() {
    let (rig, _server, _) = Rig::running().await;
    let api = rig.api("chat").await;
    rig.model.script([Reply::calls(&[("body", json!({}))])]);
    let run = api.ok("POST @/messages", json!({"input": "go", "max_steps": 1})).await;
    assert_eq!(run["stop_reason"]["stop_reason"], "max_steps");
}

async fn raw(url: &str, request: &str) -> String {
    let (mut socket, mut reply) = (TcpStream::connect(&url["http://".len()..]).await.unwrap(), String::new());
    socket.write_all(request.as_bytes()).await.unwrap();
    soon("a reply", socket.read_to_string(&mut reply)).await.unwrap();
    reply
}

#[tokio::test]
async fn what_is_not_supported_is_never_a_success() {
    let (rig, _server, _) = Rig::running().await;
    let api = rig.api("all").await;
    let sound = json!([{"type": "audio", "source": {}}]);
    for (route, body, status, cause) in [
        ("POST @/summarize", NONE, 404, "has no route POST"),
        ("PUT @", NONE, 405, "has no route PUT"),
        ("POST @/messages", json!({}), 422, "give input"),
        ("POST @/messages", json!({"input": sound}), 422, "content of the type audio"),
        ("POST @/messages", json!({"input": "a", "override_model": "b"}), 422, "override_model"),
        ("POST @/messages", json!({"input": "a", "max_steps": "many"}), 422, "max_steps"),
        (
            "POST @/messages",
            json!({"messages": [{"type": "approval", "approvals": []}]}),
            422,
            "does not support",
        ),
        ("POST /v1/agents", json!({"tools": ["web_search"]}), 422, "does not support tools"),
        ("POST /v1/agents", json!({"model": "nobody/nothing"}), 404, "no handle"),
        (
            "POST /v1/agents",
            json!({"memory_blocks": [{"label": "../x", "value": ""}]}),
            422,
            "not a memory path",
        ),
        (
            "POST /v1/agents",
            json!({"memory_blocks": [{"label": "a", "value": "long", "limit": 1}]}),
            403,
            "over its limit",
        ),
        ("GET /v1/agents?limit=-1", NONE, 422, "limit"),
        (
            CHAT,
            json!({"model": "Souveraine", "messages": [], "functions": [{}]}),
            422,
            "does not support functions",
        ),
        (
            CHAT,
            json!({"model": "Souveraine", "messages": [], "tools": [{}]}),
            422,
            "a function's name must be",
        ),
        (CHAT, json!({"model": "Nobody", "messages": []}), 404, "only Souveraine"),
        (CHAT, chat(&[("user", "a"), ("assistant", "b")]), 422, "must be the user's"),
    ] {
        let (got, text) = api.send(route, body).await;
        assert!(got == status && text.contains(cause), "{route}: {got} {text}");
    }
    assert!(
        rig.model.requests().is_empty()
            && api.ok("GET /v1/agents", NONE).await.as_array().unwrap().len() == 1
    );
    rig.model.script([Reply::http(400, "", "no")]);
    let failed = api.open("POST @/messages", json!({"input": "a"})).await;
    assert!(failed.status() == 502 && failed.headers()["x-should-retry"] == "false");
}

#[tokio::test]
async fn a_history_that_is_resent_is_not_recorded_again() {
    let (rig, _server, _) = Rig::running().await;
    let api = rig.api("chat").await;
    rig.model.script(["A1", "B1", "A2", "A3", "A3 again", "C2"].map(Reply::text));
    let (brief, a) = (
        ("system", "Be brief."),
        [("user", "one"), ("assistant", "A1"), ("user", "two"), ("assistant", "A2"), ("user", "three")],
    );
    for messages in [
        &[brief, a[0]][..],
        &[("user", "one")],
        &[brief, a[0], a[1], a[2]],
        // Like a client that sends only its last few messages, and then regenerates the reply.
        &[brief, a[2], a[3], a[4]],
        &[brief, a[2], a[3], a[4]],
    ] {
        api.ok(CHAT, chat(messages)).await;
    }
    let request = rig.model.last_request().text();
    assert_eq!(
        ["Be brief.", "\\none", "A1", "B1", "A2"].map(|part| request.matches(part).count()),
        [1, 1, 1, 0, 1],
        "{request}"
    );
    let reply =
        api.ok(CHAT, chat(&[("user", "from elsewhere"), ("assistant", "C1"), ("user", "go on")])).await;
    assert_eq!(reply["choices"][0]["message"]["content"], "C2");
    assert_eq!(rig.model.last_request().roles(), ["system", "user", "assistant", "user"]);
    assert_eq!(rig.json(&["conversation", "list"]).await.as_array().unwrap().len(), 3);
}

#[tokio::test]
async fn a_message_that_failed_is_not_recorded_again() {
    let (rig, _server, _) = Rig::running().await;
    let api = rig.api("chat").await;
    let said = [("user", "apples"), ("assistant", "A1"), ("user", "pears"), ("user", "plums")];
    for (count, reply) in
        [(1, None), (1, None), (1, Some("A1")), (3, None), (3, None), (4, None), (4, Some("A2"))]
    {
        rig.model.script([reply.map_or_else(|| Reply::http(400, "", "no"), Reply::text)]);
        assert_eq!(api.send(CHAT, chat(&said[..count])).await.0, if reply.is_some() { 200 } else { 502 });
    }
    let recorded = api.ok("GET @/messages", NONE).await;
    let recorded: Vec<_> =
        recorded.as_array().unwrap().iter().map(|it| it["content"].as_str().unwrap()).collect();
    assert_eq!(recorded, ["apples", "A1", "pears", "plums", "A2"]);
    assert_has(rig.model.last_request().last(), "plums");
}

#[tokio::test]
async fn requests_that_are_the_same_and_come_at_once_are_all_answered() {
    let (rig, _server, _) = Rig::running().await;
    let api = rig.api("chat").await;
    let said = [("user", "apples"), ("assistant", "A1"), ("user", "pears")];
    rig.model.script([Reply::text("A1")]);
    api.ok(CHAT, chat(&said[..1])).await;
    for count in [3, 1] {
        futures_util::future::join_all((0..8).map(|_| api.ok(CHAT, chat(&said[..count])))).await;
    }
    assert_eq!(rig.model.requests().len(), 17);
}

#[tokio::test]
async fn chats_that_only_look_alike_stay_apart() {
    let (rig, _server, _) = Rig::running().await;
    let (api, thanks) = (rig.api("chat").await, [("user", "thanks"), ("assistant", "Welcome.")]);
    rig.model.script(["Welcome.", "R2", "R3", "R4", "R5"].map(Reply::text));
    api.ok(CHAT, chat(&[("user", "on cats"), ("assistant", "Purr."), thanks[0]])).await;
    for (messages, own, foreign) in [
        (
            &[("user", "on dogs"), ("assistant", "Woof."), thanks[0], thanks[1], ("user", "more")][..],
            "Woof.",
            "Purr.",
        ),
        // Two different questions after the same few-shot example.
        (&[("user", "1+1"), ("assistant", "2"), ("user", "first sum")], "1+1", "Woof."),
        (&[("user", "1+1"), ("assistant", "2"), ("user", "second sum")], "1+1", "first sum"),
        (&[("assistant", "Ahoy."), ("user", "who said that?")], "Ahoy.", "1+1"),
    ] {
        api.ok(CHAT, chat(messages)).await;
        let request = rig.model.last_request().text();
        assert!(request.contains(own) && !request.contains(foreign), "{request}");
    }
}

#[tokio::test]
async fn a_port_that_is_taken_stops_nothing_else_and_is_tried_again_at_a_reload() {
    let (mut rig, taken) = (Rig::new().await, std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    rig.variables.push(("SOUVERAINE_SERVER_BIND", taken.local_addr().unwrap().to_string()));
    rig.variables.push(("SOUVERAINE_STOCK_SHELL", "0.0.0.0:0".into()));
    let _server = rig.start().await;
    assert_has(&rig.address("http").await, "cannot listen on 127.0.0.1");
    assert_has(&rig.address("stock shell").await, "loopback only");
    drop(taken);
    rig.client().await.call::<()>(ROOT, "Service1.Reload", &()).await.unwrap();
    rig.api("chat").await.ok("GET /v1/health/", NONE).await;
}
