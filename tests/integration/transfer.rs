//! Agent files, archives, and the data folders of earlier releases.

use serde_json::{Value, json};

use crate::support::{PRIVATE_IS_OPEN, Reply, Rig, assert_has};

/// A rig whose agent has settings, memory, conversations and a reminder.
async fn with_used_agent() -> Rig {
    let rig = Rig::new().await;
    rig.configure(PRIVATE_IS_OPEN);
    rig.ok(&["agent", "set", "--rename", "Mira", "--max-tool-rounds", "7"]).await;
    for path in ["system/human", "system/instructions", "reference/kiln", "ledger/patterns", "private/diary"]
    {
        rig.append(path, &format!("---\ndescription: Notes\nmood: calm\n---\nA line in {path}")).await;
    }
    rig.call("memory", json!({"command": "read", "path": "private/diary"})).await.unwrap();
    rig.model.script([
        Reply::calls(&[("memory", json!({"command": "read", "path": "reference/kiln"}))]),
        Reply::text("Cone 6."),
    ]);
    rig.pipe("attached", &["ask", "--new", "How hot?"]).await;
    rig.ok(&["remind", "every day at 8", "Water the fern"]).await;
    rig
}

/// The messages and tool calls of the current conversation.
async fn transcript(rig: &Rig, agent: &str) -> Vec<Value> {
    let all = rig.json(&["--agent", agent, "conversation", "show"]).await;
    let said = all
        .as_array()
        .unwrap()
        .iter()
        .filter(|entry| !["context", "step", "finished"].iter().any(|kind| entry["type"] == *kind));
    said.map(|it| json!([it["type"], it["time"], it["text"], it["name"], it["arguments"], it["output"]]))
        .collect()
}

#[tokio::test]
async fn an_archive_restores_an_agent_whole_and_holds_its_schedules() {
    let (old, new) = (with_used_agent().await, Rig::new().await);
    let file = old.path("mira.tar.gz").display().to_string();
    old.ok(&["agent", "export", &file]).await;
    assert_has(&old.fails(&["agent", "export", &file]).await, "exists");
    new.ok(&["agent", "import", &file]).await;

    for command in [&["conversation", "list"][..], &["conversation", "show"], &["memory", "log"]] {
        assert_eq!(new.json(command).await, old.json(command).await);
    }
    let mut agents = [old.json(&["agent", "list"]).await, new.json(&["agent", "list"]).await];
    for list in &mut agents {
        list[0]["memory_dir"] = Value::Null;
        list[0]["workspace"] = Value::Null;
    }
    assert_eq!(agents[0], agents[1]);
    assert_eq!(new.memory().await, old.memory().await);
    let schedule = async || new.json(&["schedule", "list"]).await[0].clone();
    assert_eq!((&schedule().await["held"], &schedule().await["next"]), (&json!(true), &Value::Null));
    new.ok(&["schedule", "allow", "--all"]).await;
    assert_eq!(schedule().await["next"], old.json(&["schedule", "list"]).await[0]["next"]);

    let copy = new.json(&["agent", "import", &file]).await[0].clone();
    assert!(copy["name"] == "Mira 2" && copy["id"] != agents[0][0]["id"], "{copy}");
    assert_eq!(transcript(&new, "Mira 2").await, transcript(&old, "Mira").await);
}

#[tokio::test]
async fn an_agent_file_carries_all_but_what_is_private() {
    let (old, new) = (with_used_agent().await, Rig::new().await);
    let _server = new.start().await;
    assert_has(
        &old.ok(&["agent", "export", "mira.af"]).await,
        "Left out as private: 1 files, and 1 conversations",
    );
    assert!(!old.read("mira.af").contains("line in private"));
    new.ok(&["agent", "import", old.path("mira.af").to_str().unwrap()]).await;
    new.ok(&["agent", "default", "Mira"]).await;

    let mut shared = old.memory().await;
    shared.remove("private/diary.md").unwrap();
    assert_eq!(new.memory().await, shared);
    assert_eq!(transcript(&new, "Mira").await, transcript(&old, "Mira").await);
    assert_eq!(new.json(&["agent", "show"]).await["max_tool_rounds"], 7);
}

#[tokio::test]
async fn both_kinds_of_export_arrive_with_the_same_count_of_messages() {
    let rig = Rig::new().await;
    rig.call("memory", json!({"command": "read", "path": "system/persona"})).await.unwrap();
    for file in ["all.af", "all.tar.gz"] {
        rig.ok(&["agent", "export", file]).await;
        assert_eq!(rig.json(&["agent", "import", file]).await[0]["messages"], 4, "{file}");
    }
}

fn lettas_file() -> Value {
    let said = |role: &str, text: &str| json!({"role": role, "content": [{"type": "text", "text": text}], "created_at": "2026-01-22T02:06:34+00:00"});
    let speech = json!({"id": "c1", "function": {"name": "send_message", "arguments": "{\"message\": \"Hello, potter\"}"}});
    let messages = json!([
        said("system", "The frozen prompt"),
        said("user", r#"{"type": "user_message", "message": "I throw pots"}"#),
        {"role": "assistant", "content": [], "tool_calls": [speech]},
        {"role": "tool", "tool_call_id": "c1", "tool_returns": [{"status": "success", "func_response": "OK"}]},
    ]);
    json!({
        "agents": [
            {"name": "Clay", "system": "Speak of clay.", "block_ids": ["b0", "b1", "b2"], "tool_ids": ["t0"], "messages": messages},
            {"name": "Clay", "block_ids": ["b0"], "messages": []},
        ],
        "blocks": [
            {"id": "b0", "label": "human", "value": "---\nname: not frontmatter\n---\nA potter", "limit": 5, "read_only": true},
            {"id": "b1", "label": "../../escape", "value": "Stays inside"},
            {"id": "b2", "label": "human", "value": "A second one"},
        ],
        "tools": [{"id": "t0", "name": "fire", "source_code": "def fire(): ..."}],
    })
}

#[tokio::test]
async fn lettas_file_imports_with_every_block_and_message_and_no_tool() {
    let rig = Rig::new().await;
    rig.write("clay.af", format!("\u{feff}{}\r\n", json!(lettas_file().to_string())));
    let arrived = rig.json(&["agent", "import", "clay.af"]).await;
    assert_eq!(
        [&arrived[0]["name"], &arrived[1]["name"], &arrived[0]["messages"]],
        [&json!("Clay"), &json!("Clay 2"), &json!(4)]
    );

    rig.ok(&["--agent", "Clay", "ask", "What do I do?"]).await;
    let request = rig.model.last_request();
    for text in ["name: not frontmatter\n---\nA potter", "Stays inside", "A second one", "Speak of clay."] {
        assert_has(request.system(), text);
    }
    assert_eq!(request.roles(), ["system", "user", "assistant", "user"]);
    assert_eq!(
        [&request.messages()[1]["content"], &request.messages()[2]["content"]],
        ["I throw pots", "Hello, potter"]
    );
    assert!(!request.text().contains("frozen") && !request.body["tools"].to_string().contains("\"fire\""));
    assert_has(
        &rig.ok(&["--agent", "Clay", "memory", "read", "reference/imported-tools/fire"]).await,
        "def fire()",
    );
}

#[tokio::test]
async fn a_damaged_file_imports_nothing_and_says_why() {
    let rig = with_used_agent().await;
    rig.ok(&["agent", "export", "whole.tar.gz"]).await;
    let whole = std::fs::read(rig.path("whole.tar.gz")).unwrap();
    let mut lacking = lettas_file();
    lacking["agents"][1]["block_ids"] = json!(["b9"]);
    for (content, why) in [
        (&whole[..whole.len() / 2], "not a whole archive"),
        (&whole[..whole.len() - 4], "not a whole archive"),
        (lacking.to_string().as_bytes(), "the block b9"),
        (b"{\"agents\": []}", "needs a list"),
        (b"", "not JSON"),
    ] {
        rig.write("damaged", content);
        assert_has(&rig.fails(&["agent", "import", "damaged"]).await, why);
    }
    assert_eq!(rig.json(&["agent", "list"]).await.as_array().unwrap().len(), 1);
    assert!(!rig.path(".souveraine/arriving").exists());
}

#[tokio::test]
async fn an_app_needs_its_scopes_to_export_and_gets_nothing_private() {
    let rig = with_used_agent().await;
    let _server = rig.start().await;
    assert_eq!(rig.api("chat").await.send("GET @/export", Value::Null).await.0, 403);
    let file = rig.api("chat,memory_read").await.ok("GET @/export", Value::Null).await.to_string();
    assert!(file.contains("How hot?") && !file.contains("line in private"));
}

/// The fixture was made by the first release. Never regenerate it.
#[tokio::test]
async fn a_folder_of_format_1_opens_whole() {
    let rig = Rig::new().await;
    let fixture = include_bytes!("../fixtures/format-1.tar.gz");
    tar::Archive::new(flate2::read::GzDecoder::new(&fixture[..])).unpack(rig.path(".souveraine")).unwrap();
    assert_eq!(rig.json(&["status"]).await["warnings"], json!([]));
    for (command, expected) in [
        (&["agent", "list"][..], "Second"),
        (&["memory", "read", "private/diary"], "A private line"),
        (&["memory", "read", "ledger/commitments"], "Call back about the glaze"),
        (&["memory", "log"], "Forget a phrase"),
        (&["conversation", "show"], "Cone 6, on Fridays."),
        (&["search", "glaze"], "ledger/commitments.md"),
        (&["schedule", "list"], "Water the fern"),
        (&["todo"], "Order clay"),
        (&["inbox"], "The kiln is due"),
        (&["trail"], "memory.append"),
        (&["token", "list"], "notes-app"),
    ] {
        assert_has(&rig.ok(command).await, expected);
    }
    rig.ok(&["ask", "And now?"]).await;
    assert_has(&rig.model.last_request().text(), "How hot is the kiln?");
    rig.append("reference/kiln", "Cone 7").await;
    rig.git(&["verify-commit", "HEAD", "HEAD~"]).await;
}

#[tokio::test]
async fn the_deepest_path_that_memory_takes_comes_back_from_an_archive() {
    let (rig, path) = (Rig::new().await, "a/".repeat(63) + "b.md");
    assert_has(&rig.pipe("Too deep", &["memory", "write", &format!("a/{path}")]).await.err, "too deep");
    rig.append(&path, "Deep down").await;
    rig.ok(&["agent", "export", "all.tar.gz"]).await;
    let other = Rig::new().await;
    other.ok(&["agent", "import", &rig.path("all.tar.gz").to_string_lossy()]).await;
    assert_has(&other.ok(&["memory", "read", &path]).await, "Deep down");
}

#[tokio::test]
async fn a_message_with_an_unknown_role_is_kept_and_named() {
    let rig = Rig::new().await;
    let messages = json!([{"role": "user", "content": "Hello"}, {"role": "narrator", "content": "It rains"}]);
    rig.write("clay.af", json!({"agents": [{"name": "Clay", "messages": messages}]}).to_string());
    assert_has(&rig.ok(&["agent", "import", "clay.af"]).await, "have an unknown role");
    assert_has(&rig.ok(&["--agent", "Clay", "--json", "conversation", "show"]).await, "It rains");
}
