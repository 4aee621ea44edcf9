//! The three older layouts, with the flaws that real folders have.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::{Rig, assert_has, files_below};

const ID: &str = "3f0c2d1e-0000-4000-8000-000000000001";

impl Rig {
    fn write_all(&self, dir: &str, files: &[(&str, &str)]) {
        for (path, text) in files {
            self.write(&format!("{dir}/{path}"), text);
        }
    }

    async fn commit_all(&self, dir: &str) {
        let script = "[ -d .git ] || git init -q -b trunk . && git add -A && git -c user.name=old -c user.email=old@old commit -qm 'memory write: long ago'";
        assert!(
            self.command("sh")
                .current_dir(self.path(dir))
                .args(["-c", script])
                .status()
                .await
                .unwrap()
                .success()
        );
    }

    async fn request_for(&self, question: &str) -> String {
        self.ok(&["ask", question]).await;
        self.model.last_request().body.to_string()
    }
}

pub async fn original() -> Rig {
    let (rig, own) = (Rig::new().await, format!(".souveraine/agents/{ID}"));
    let config = format!(
        "[server]\nbind = \"127.0.0.1\"\nport = 0\n[inference]\nprovider = \"home\"\n\
         [providers.home]\ntype = \"openai-compatible\"\nbase_url = \"{}\"\nprimary_model = \"big\"\ntimeout_secs = 120\n\
         [providers.paid]\ntype = \"claude-subscription\"\n[models.big]\nprovider = \"home\"\nmodel = \"some/model\"\n\
         [subconscious]\nn1_enabled = false\n[voice]\nenabled = true\n",
        rig.model.url
    );
    rig.write_all(
        ".souveraine",
        &[
            ("config.toml", &config),
            ("skills/glaze/SKILL.md", "---\nname: glaze\ndescription: Mix it\n---\nStir"),
        ],
    );
    rig.write(&format!("{own}/seed/private.key"), [7; 32]);
    rig.write_all(
        &format!("{own}/memory"),
        &[("system/human.md", "---\nread_only: 'true'\n---\nA potter"), ("gone.md", "Deleted")],
    );
    rig.commit_all(&format!("{own}/memory")).await;
    rig.write(&format!("{own}/memory/erotic/letter.md"), "For one reader");
    rig.commit_all(&format!("{own}/memory")).await;
    std::fs::remove_file(rig.path(&format!("{own}/memory/gone.md"))).unwrap();
    let schedule = |kind: &str, when: &str| {
        format!("---\nname: x\nkind: {kind}\nschedule: \"{when}\"\nenabled: true\n---\nLook back")
    };
    rig.write_all(&own, &[
        ("memory/tasks/fix_sync-1a2b3c4d.md", "---\nid: fix_sync-1a2b3c4d\ntext: fix sync: retry on failure\nnature: desire\nstatus: in_progress\n---\n"),
        ("memory/system/dynamic/energy-balance.md", "stale"),
        ("memory/schedules/never-ran.md", &schedule("interval", "3600")),
        ("schedules/evening.md", &schedule("cron", "0 0 21 * * 2-6")),
        ("schedules/broken.md", &schedule("cron", "whenever")),
        ("schedules/.state.json", "{}"),
    ]);
    rig.write_all(&format!(".souveraine/subconscious-agents/{ID}-sub/memory.git"), &[
        ("ledger/commitments.md", "[2026-08-01 09:05] Check the backup"),
        ("subconscious/pending.md", "---\ndescription: x\n---\n- id: 7b1e0c52-0000\n  created_at: 2026-08-01T09:05:00Z\n  urgency: low\n  source: verify\n  content: 'Not checked: the backup'\n"),
        ("subconscious/intrusive.md", "---\ndescription: x\n---\n[]\n"),
        ("subconscious/sent.md", "# Sent\nSome old prose"),
    ]);
    let text = |role: &str, text: &str| json!({"role": role, "blocks": [{"type": "text", "text": text}]});
    let turn = json!({"role": "assistant", "timestamp": "2026-08-01T09:05:00Z", "blocks": [
        {"type": "reasoning", "reasoning": "Let me look"},
        {"type": "tool_use", "id": "c1", "name": "memory", "input": "{\"command\":\"ls\"}"},
        {"type": "tool_result", "tool_use_id": "c1", "tool_name": "memory", "output": "system/", "is_error": false},
        {"type": "tool_use", "id": "unanswered", "name": "memory", "input": "{}"},
        {"type": "text", "text": "Cone 6."},
    ]});
    let lines = [
        text("system", "The frozen prompt"),
        text("user", "How hot is my kiln?"),
        turn,
        text("system", "[surfacing: n1] Ask about glaze"),
    ];
    let profile = json!({"id": ID, "name": "Mira", "created_at": "2026-08-01T09:00:00Z", "llm_config": {"model": "big", "context_window": 128_000},
        "memory_blocks": [{"label": "persona", "value": "I am Mira"}]});
    rig.write_all(
        ".souveraine/server/agents",
        &[
            (&format!("{ID}/agent.json"), &profile.to_string()),
            (&format!("{ID}/conversations/c/conversation.json"), "{\"id\": \"c\"}}"),
            (
                &format!("{ID}/conversations/c/messages.jsonl"),
                &(lines.map(|line| format!("{line}\n")).concat() + "{\"role\": \"us"),
            ),
            (&format!("{ID}-sub/conversations/s/messages.jsonl"), ""),
        ],
    );
    rig
}

#[tokio::test]
async fn the_original_layout_comes_over_and_the_old_folder_stays_whole() {
    let rig = original().await;
    assert_has(&rig.fails(&["server"]).await, "souveraine migrate");
    let contents = |dir: &str| files_below(&rig.path(dir)).into_values().collect::<Vec<_>>();
    let before = contents(".souveraine");
    let trial = rig.json(&["migrate", "--dry-run"]).await;
    assert!(contents(".souveraine") == before && !rig.path(".souveraine.old").exists());

    let account = rig.json(&["migrate"]).await;
    assert!(contents(".souveraine.old") == before);
    assert_eq!((&account["agents"], account["agents"].as_array().unwrap().len()), (&trial["agents"], 1));
    for named in [
        "conversation.json: it has stray text",
        "messages.jsonl: line 5",
        "broken.md",
        "Neither its files nor their history",
        "providers.paid",
        "voice",
    ] {
        assert_has(&account.to_string(), named);
    }
    assert_has(&rig.read(&format!(".souveraine/set-aside/agents/{ID}/schedules/broken.md")), "whenever");
    assert_eq!(rig.path(".souveraine").metadata().unwrap().permissions().mode() & 0o777, 0o700);

    let agents = rig.json(&["agent", "list"]).await;
    assert_eq!(
        json!([agents.as_array().unwrap().len(), agents[0]["id"], agents[0]["glyphs"]]),
        json!([1, ID, "☆◐△◐"])
    );
    assert_has(&rig.git(&["log", "--format=%s"]).await, "memory write: long ago");
    let memory = rig.memory().await;
    assert!(
        memory.contains_key("private/letter.md")
            && !memory.contains_key("erotic/letter.md")
            && !memory.contains_key("gone.md")
    );
    assert_has(&memory["ledger/commitments.md"], "Check the backup");
    assert_has(&rig.ok(&["inbox"]).await, "Some old prose");
    let todo = rig.json(&["todo"]).await[0].clone();
    assert_eq!([&todo["text"], &todo["energy"]], ["fix sync: retry on failure", "generative"]);
    let schedules = rig.json(&["schedule", "list"]).await;
    let schedules: Vec<_> =
        schedules.as_array().unwrap().iter().map(|it| json!([it["when"], it["held"]])).collect();
    assert_eq!(schedules, [json!(["0 21 * * 1-5 UTC", false]), json!(["every 1 h", true])]);
    for kind in ["prompt", "user", "reasoning", "tool_result", "assistant", "thought"] {
        assert_eq!(rig.entries(kind).await.len(), 1, "{kind}");
    }

    let request = rig.request_for("What did I ask?").await;
    for text in [
        "I am Mira",
        "A potter",
        "How hot is my kiln?",
        "Cone 6.",
        "Not checked: the backup",
        "glaze",
        "\"model\":\"some/model\"",
    ] {
        assert_has(&request, text);
    }
    assert!(!request.contains("frozen") && !request.contains("For one reader"));
    assert_eq!(
        rig.json(&["status"]).await["warnings"],
        json!(["1 schedule will not run until you use `schedule allow`; `schedule list` shows what is held"])
    );
    assert_eq!(rig.json(&["migrate"]).await["already_here"], json!([ID]));
}

#[tokio::test]
async fn run_again_it_replaces_a_first_agent_that_a_kill_left_as_the_default() {
    let rig = original().await;
    for command in [&["migrate"][..], &["agent", "create", "Souveraine"], &["agent", "default", "Souveraine"]]
    {
        rig.ok(command).await;
    }
    rig.ok(&["migrate"]).await;
    let agents = rig.json(&["agent", "list"]).await;
    assert_eq!((agents.as_array().unwrap().len(), &agents[0]["name"]), (1, &json!("Mira")));
}

#[tokio::test]
async fn the_layout_with_server_and_local_agents_comes_over() {
    let rig = Rig::new().await;
    let blocks = json!([{"label": "persona", "value": "system/persona.md"}]);
    let talk = json!({"messages": [{"role": "user", "content": "My cat is Juno"}, {"role": "assistant", "content": "A fine name"}]});
    rig.write_all(
        ".souveraine",
        &[
            (
                "remotes.toml",
                "[remote.home]\nnickname = \"home\"\nname = \"Home\"\nurl = \"https://home.example:8283\"\n",
            ),
            (
                "server/agents/agent-a/agent.json",
                &json!({"uuid": "agent-a", "name": "Ani", "memory_blocks": blocks}).to_string(),
            ),
            ("server/agents/agent-a/memory.git/system/persona.md", "I am Ani"),
            ("server/agents/agent-a/memory.git/subconscious/ledger.md", "Often late"),
            ("server/agents/agent-a/conversations/one.json", &talk.to_string()),
            ("server/agents/agent-a/conversations/two.json", "{\"messages\": ["),
            ("server/agents/agent-a/conversations/index.json", "[]"),
            ("agents/local/b/agent.json", "not JSON"),
            ("agents/local/b/memory.git/system/persona.md", "I am local"),
            ("agents/local/b/memory.git/.git/HEAD", "damaged"),
        ],
    );
    rig.commit_all(".souveraine/server/agents/agent-a/memory.git").await;
    let account = rig.ok(&["migrate"]).await;
    for named in [
        "two.json: it is not JSON",
        "b/agent.json: it is not JSON",
        "is damaged, so only its files",
        ".souveraine.old",
    ] {
        assert_has(&account, named);
    }
    let request = rig.request_for("Who is my cat?").await;
    assert!(request.contains("I am Ani") && request.contains("My cat is Juno"), "{request}");
    assert_has(&rig.ok(&["memory", "read", "ledger/notes"]).await, "Often late");
    assert_has(&rig.ok(&["--agent", "b", "memory", "read", "system/persona"]).await, "I am local");
    assert_has(&rig.ok(&["remote", "list"]).await, "home.example");
}

#[tokio::test]
async fn the_unified_folder_joins_a_data_folder_that_is_in_use() {
    let rig = Rig::new().await;
    rig.ok(&["ask", "hello"]).await;
    let talk = json!([{"role": "user", "content": "I keep bees"}]).to_string();
    rig.write_all(
        ".pi/unified/agents/bee",
        &[("memory/system/human.md", "A beekeeper"), ("conversations/one.json", &talk)],
    );
    rig.commit_all(".pi/unified/agents/bee/memory").await;
    let server = rig.start().await;
    assert_has(&rig.ok(&["status"]).await, "`souveraine migrate` would bring over");
    assert_has(&rig.fails(&["migrate"]).await, "the service is running");
    server.end(rustix::process::Signal::TERM).await;

    rig.ok(&["migrate"]).await;
    assert_eq!(rig.json(&["agent", "show"]).await["name"], "Souveraine");
    rig.ok(&["agent", "default", "bee"]).await;
    let request = rig.request_for("What do I keep?").await;
    assert!(request.contains("A beekeeper") && request.contains("I keep bees"));
    assert_eq!(rig.json(&["status"]).await["warnings"], Value::Array(Vec::new()));
}

#[tokio::test]
async fn no_version_of_a_private_folder_reaches_the_remote() {
    let rig = original().await;
    rig.ok(&["migrate"]).await;
    let remote = rig.publish().await;
    let pushed = rig.git(&["--git-dir", &remote, "log", "--all", "--patch"]).await;
    assert!(
        pushed.contains("Deleted") && !pushed.contains("one reader") && !pushed.contains("erotic"),
        "{pushed}"
    );
    assert_has(&rig.ok(&["memory", "read", "private/letter"]).await, "For one reader");
}
