//! `agent import` with the folders of OpenClaw and Hermes.

use serde_json::{Value, json};

use crate::support::*;

const KEY: &str = "ghp_R7mQ2xLk9VbT4nWc8ZpY3sHd6JfA1uGe5oNi";

fn write_all(rig: &Rig, dir: &str, files: &[(&str, &str)]) {
    for (path, text) in files {
        rig.write(&format!("{dir}/{path}"), text);
    }
}

/// Each schedule's kind, time and text. All must be held.
async fn schedules(rig: &Rig) -> Vec<String> {
    let all = rig.json(&["schedule", "list"]).await;
    let line = |it: &Value| {
        assert_eq!(it["held"], true);
        ["kind", "when", "text"].map(|key| it[key].as_str().unwrap()).join(" | ")
    };
    let mut lines: Vec<_> = all.as_array().unwrap().iter().map(line).collect();
    lines.sort();
    lines
}

#[tokio::test]
async fn an_openclaw_agent_comes_over_from_its_state_folder_or_its_workspace() {
    let job = |name: &str, schedule: Value, payload: Value| json!({"name": name, "schedule": schedule, "payload": payload});
    let turn = || json!({"kind": "agentTurn", "message": "Sum up"});
    let jobs = json!({"jobs": [
        job("Brief", json!({"kind": "cron", "expr": "0 0 7 * * 1-5", "tz": "Europe/Oslo"}), turn()),
        job("Water", json!({"kind": "every", "everyMs": 7_200_000}), json!({"kind": "systemEvent", "text": "Drink"})),
        job("Past", json!({"kind": "at", "at": "2020-01-01T00:00:00Z"}), turn()),
        job("Backup", json!({"kind": "cron", "expr": "0 3 * * *"}), json!({"kind": "command", "argv": ["rm"]})),
        json!({"name": "Theirs", "agentId": "work", "schedule": {"expr": "0 9 * * *"}, "payload": turn()}),
    ]});
    for named in [".openclaw", ".openclaw/workspace"] {
        let rig = Rig::new().await;
        write_all(
            &rig,
            ".openclaw",
            &[
                ("openclaw.json", "// mine\n{agents: {defaults: {heartbeat: {every: '2h'},},},}"),
                ("cron/jobs.json", &jobs.to_string()),
            ],
        );
        write_all(
            &rig,
            ".openclaw/workspace",
            &[
                ("soul.md", "Dry wit.\r\n"),
                ("IDENTITY.md", "# Me\n- **Name:** Pip\n"),
                ("USER.md", "A potter."),
                ("MEMORY.md", &format!("The kiln is blue. Token {KEY}")),
                ("AGENTS.md", "Run openclaw doctor."),
                ("HEARTBEAT.md", "# Tasks\n- Check the mail"),
                ("memory/2025-03-04-trip.md", "Went to Delft."),
                ("skills/art/glaze/SKILL.md", "---\nname: glazing\ndescription: Dip\n---\nRun {baseDir}/dip"),
                ("skills/art/glaze/.env", "A=canary"),
                ("avatar.png", ""),
            ],
        );
        let before = files_below(&rig.path(".openclaw"));
        let said = rig.ok(&["agent", "import", named]).await;
        for part in [
            "Pip (",
            "avatar.png",
            "openclaw.json",
            ".env was left behind",
            "\"Past\" was left behind",
            "\"Backup\" was left",
            "other agents",
        ] {
            assert_has(&said, part);
        }
        assert_eq!(files_below(&rig.path(".openclaw")), before);
        assert_eq!(
            schedules(&rig).await,
            [
                "heartbeat | 0 7 * * 1-5 Europe/Oslo | Sum up",
                "heartbeat | every 2 hours | # Tasks\n- Check the mail",
                "reminder | every 2 hours | Drink"
            ]
        );
        assert_has(
            &rig.call("skill", json!({"name": "glazing"})).await.unwrap(),
            "/memory/skills/art/glaze/dip",
        );
        let request = rig.model.last_request();
        assert!(["You are Pip", "Dry wit.", "A potter."].iter().all(|part| request.system().contains(part)));
        assert_eq!(
            rig.hits("text", &["--since", "2025-03-04", "--until", "2025-03-04"]).await,
            ["Went to Delft."]
        );
        assert_eq!(rig.hits("text", &["kiln"]).await, ["The kiln is blue. Token [secret]"]);
        assert_eq!(rig.sh(&format!("grep -rl -e canary -e {KEY} .souveraine || true")).await, "");
    }
}

#[tokio::test]
async fn openclaw_s_jobs_are_read_from_its_database_too() {
    let rig = Rig::new().await;
    write_all(&rig, "claw", &[("workspace/SOUL.md", "Calm."), ("state/openclaw.sqlite", "")]);
    let job = json!({"name": "Tea", "schedule": {"kind": "cron", "expr": "0 16 * * *", "tz": "UTC"}, "payload": {"message": "Tea"}});
    let database = rusqlite::Connection::open(rig.path("claw/state/openclaw.sqlite")).unwrap();
    database
        .execute_batch(&format!("CREATE TABLE cron_jobs (job_json); INSERT INTO cron_jobs VALUES ('{job}')"))
        .unwrap();
    rig.ok(&["agent", "import", "claw"]).await;
    assert_eq!(schedules(&rig).await, ["heartbeat | 0 16 * * * UTC | Tea"]);
}

#[tokio::test]
async fn a_hermes_agent_comes_over_and_any_other_folder_is_refused() {
    let rig = Rig::new().await;
    let jobs = json!({"jobs": [
        {"name": "News", "prompt": "Sum up", "skills": ["feeds"], "schedule": {"kind": "interval", "minutes": 90}},
        {"name": "Far", "prompt": "Wake", "schedule": {"kind": "once", "run_at": "2099-01-01T10:00:00+01:00"}},
    ]});
    write_all(
        &rig,
        ".hermes",
        &[
            ("SOUL.md", "Swift."),
            ("memories/USER.md", "Likes tea\r\n§\r\nLives in Oslo"),
            ("memories/MEMORY.md", "Raku § 2\n§\nShino"),
            ("skills/news/feeds/SKILL.md", "Read feeds."),
            ("skills/.hub/quarantine/bad/SKILL.md", "canary"),
            ("cron/jobs.json", &jobs.to_string()),
            (".env", "KEY=canary"),
            ("state.db", ""),
        ],
    );
    assert_has(&rig.ok(&["agent", "import", ".hermes"]).await, ".hermes: .env, skills/.hub, state.db.");
    assert_eq!(rig.ok(&["memory", "read", "system/human"]).await, "Likes tea\n\nLives in Oslo\n");
    assert_eq!(rig.hits("text", &["raku"]).await, ["Raku § 2"]);
    assert_eq!(
        schedules(&rig).await,
        [
            "heartbeat | 2099-01-01T09:00:00Z | Wake",
            "heartbeat | every 90 minutes | Sum up\nUse the skill feeds."
        ]
    );
    assert_lacks(&rig.call("skill", json!({})).await.unwrap(), "canary");

    assert_has(&rig.fails(&["agent", "import", "share"]).await, "no folder of OpenClaw or Hermes");
}

#[tokio::test]
async fn a_second_agent_s_workspace_gets_its_own_jobs_and_no_skill_that_is_switched_off() {
    let rig = Rig::new().await;
    let job =
        |agent| json!({"agentId": agent, "schedule": {"expr": "0 9 * * *"}, "payload": {"message": agent}});
    let config = "{agents: {list: [{id: 'main'}, {id: 'work', workspace: '~/job'}]}, skills: {entries: {off: {enabled: false}}}}";
    write_all(
        &rig,
        ".openclaw",
        &[("openclaw.json", config), ("cron/jobs.json", &json!([job("main"), job("work")]).to_string())],
    );
    write_all(
        &rig,
        "job",
        &[("SOUL.md", "Brisk."), ("skills/off/SKILL.md", "canary"), ("skills/notes.md", "")],
    );
    let said = rig.ok(&["agent", "import", "job"]).await;
    assert!(
        said.contains("off was left behind: it is switched off") && said.contains("skills/notes.md"),
        "{said}"
    );
    assert_eq!(schedules(&rig).await, ["heartbeat | 0 9 * * * | work"]);
}

#[tokio::test]
async fn a_config_that_cannot_be_read_is_named() {
    let rig = Rig::new().await;
    for (program, config, sound) in
        [("hermes", "config.yaml", "a: 1"), ("openclaw", "openclaw.json", "{a: 1}")]
    {
        for (text, is_named) in [(sound, false), ("{a: [1", true)] {
            write_all(&rig, program, &[("SOUL.md", "Swift."), (config, text)]);
            let report = rig.ok(&["agent", "import", program]).await;
            assert_eq!(report.contains(&format!("{config} cannot be read")), is_named, "{report}");
        }
    }
}
