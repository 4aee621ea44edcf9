//! The stock shell's HTTP calls, made with curl as that shell makes them. `tests/clients` covers another Unix
//! user.

use serde_json::{Value, json};

use crate::support::*;

struct Shell<'a>(&'a Rig, String);

impl Shell<'_> {
    async fn curl(&self, path: &str, more: &[&str]) -> (u16, String) {
        let mut curl = self.0.command("curl");
        curl.args(["-sN", "--noproxy", "*", "-w", "%{http_code}", "-H", "Authorization: Bearer "]).args(more);
        let out = String::from_utf8(
            soon(path, curl.arg(format!("{}{path}", self.1)).output()).await.unwrap().stdout,
        )
        .unwrap();
        let (body, status) = out.split_at(out.len() - 3);
        (status.parse().unwrap(), body.to_owned())
    }

    async fn get(&self, path: &str) -> Value {
        serde_json::from_str(&self.curl(path, &[]).await.1).unwrap()
    }

    async fn post(&self, path: &str, body: Value) -> (u16, String) {
        self.curl(path, &["-H", "Content-Type: application/json", "-d", &body.to_string()]).await
    }
}

fn events(stream: &str) -> Vec<Value> {
    stream
        .lines()
        .filter_map(|line| line.strip_prefix("data:"))
        .map(|json| serde_json::from_str(json).unwrap())
        .collect()
}

fn speech(stream: &str) -> String {
    events(stream)
        .iter()
        .filter(|it| it["message_type"] == "assistant_message")
        .map(|it| it["content"].as_str().unwrap().to_owned())
        .collect()
}

#[tokio::test]
async fn the_stock_shells_ten_calls() {
    let rig = Rig::new().await;
    rig.configure("context_window = 32000");
    let _server = rig.start().await;
    let (shell, mut client) = (Shell(&rig, rig.address("stock shell").await), rig.client().await);
    let agent = shell.get("/v1/agents").await[0]["id"].as_str().unwrap().to_owned();
    assert_eq!(shell.get(&format!("/v1/agents/{agent}/itinerary")).await["exists"], false);
    let (status, made) = shell.post("/v1/conversations", json!({"agent_id": agent})).await;
    let id = serde_json::from_str::<Value>(&made).unwrap()["id"].take();
    assert_eq!(
        (status, &shell.get(&format!("/v1/conversations?agent_id={agent}")).await[0]["id"]),
        (201, &id)
    );
    let at = |end: &str| format!("/v1/conversations/{}/{end}", id.as_str().unwrap());

    let hello = json!({"messages": [{"role": "user", "content": "hello"}], "stream": true, "ambient": "active window: firefox"});
    rig.model.script([
        Reply::calls(&[("atmosphere", json!({"name": "ocean"}))]),
        Reply::stream().say("It is ").say("blue.").finish("stop"),
    ]);
    let (_, stream) = shell.post(&at("messages"), hello.clone()).await;
    let kinds: Vec<_> =
        events(&stream).iter().map(|it| it["message_type"].as_str().unwrap().to_owned()).collect();
    let expected = "context_pressure tool_call_message tool_return_message assistant_message assistant_message context_pressure primary_complete done";
    assert_eq!((kinds.join(" ").as_str(), speech(&stream).as_str()), (expected, "It is blue."));
    assert_eq!(events(&stream)[1]["tool_call"]["function"]["arguments"], r#"{"name":"ocean"}"#);
    assert_has(rig.model.request(0).await.last(), "active window: firefox</outside>");
    let blocks = shell.get(&at("messages")).await[1]["blocks"].take();
    assert_eq!(
        [0, 1, 2].map(|index| blocks[index]["type"].as_str().unwrap()),
        ["tool_use", "tool_result", "text"]
    );
    let tokens = shell.get(&at("tokens")).await;
    assert!(tokens["context_limit"] == 32000 && tokens["percentage"].as_f64() > Some(0.0), "{tokens}");

    assert_has(&shell.curl(&at("events"), &[]).await.1, "no_active_turn");
    assert_eq!(shell.curl(&at("cancel"), &["-X", "POST"]).await.0, 404);
    rig.model.script([Reply::stream().say("Once upon").hold()]);
    let meanwhile = async {
        while client.text().await != "Once upon" {}
        assert_has(&shell.post(&at("messages"), hello.clone()).await.1, r#""error":"turn_already_active""#);
        assert_eq!(shell.post(&at("interject"), json!({"text": " "})).await.0, 400);
        assert_eq!(shell.post(&at("interject"), json!({"text": "shorter"})).await.0, 202);
        let mut replay = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .build()
            .unwrap()
            .get(format!("{}{}", shell.1, at("events")))
            .send()
            .await
            .unwrap();
        assert_eq!(shell.curl(&at("cancel"), &["-X", "POST"]).await.0, 202);
        let mut replayed = Vec::new();
        while let Some(chunk) = replay.chunk().await.unwrap() {
            replayed.extend(chunk);
        }
        String::from_utf8(replayed).unwrap()
    };
    let route = at("messages");
    let ((_, stream), replay) = tokio::join!(shell.post(&route, hello.clone()), meanwhile);
    assert_eq!([speech(&stream), speech(&replay)], ["Once upon"; 2]);
    assert_eq!(rig.entries("user").await[2]["text"], "shorter");

    assert_has(&shell.curl("/v1/conversations/conv-0/messages", &[]).await.1, "conversation_not_found");
    for header in ["Origin: http://localhost", "Host: 127.example.test"] {
        assert_eq!(shell.curl("/v1/agents", &["-H", header]).await.0, 403);
    }
}

#[tokio::test]
async fn a_turn_that_an_interjection_starts_counts_against_the_limit() {
    let rig = Rig::new().await;
    rig.configure("[server]\nmax_streams = 1");
    let _server = rig.start().await;
    let shell = Shell(&rig, rig.address("stock shell").await);
    let create = json!({"agent_id": shell.get("/v1/agents").await[0]["id"]});
    let mut paths = Vec::new();
    for _ in 0..2 {
        let made: Value = shell.post("/v1/conversations", create.clone()).await.1.parse().unwrap();
        paths.push(format!("/v1/conversations/{}/interject", made["id"].as_str().unwrap()));
    }
    rig.model.script([Reply::stream().hold()]);
    for (path, status) in [(&paths[0], 202), (&paths[0], 202), (&paths[1], 429)] {
        assert_eq!(shell.post(path, json!({"text": "and this"})).await.0, status);
    }
}

#[tokio::test]
async fn it_listens_only_where_the_stock_shell_is_installed() {
    let mut rig = Rig::new().await;
    rig.variables.retain(|(name, _)| *name != "SOUVERAINE_STOCK_SHELL");
    let _server = rig.start().await;
    let neighbours = rig.json(&["status"]).await["neighbours"].to_string();
    assert!(neighbours.contains("http") && !neighbours.contains("8484"), "{neighbours}");
}

#[tokio::test]
async fn a_program_in_a_sandbox_is_refused() {
    let (rig, _server, _) = Rig::running().await;
    let url = format!("{}/v1/agents", rig.address("stock shell").await);
    let sandbox = ["--ro-bind", "/", "/", "--unshare-user", "curl", "-s", "--noproxy", "*", &url];
    let output = rig.command("bwrap").args(sandbox).output().await.unwrap();
    assert_has(&String::from_utf8_lossy(&output.stdout), "closed to programs in a sandbox");
}
