//! Fuzzes the whole service with damaged files. Whatever it accepts, it must be able to use.

use std::io::{Read, Write};
use std::os::unix::fs::FileExt;

use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::json;
use tokio::runtime::Runtime;

use crate::base::nervous::{self, Event, TurnEvent};
use crate::base::protocol::{SearchOptions, TurnOutcome};
use crate::mind::agent::{Agent, Message};
use crate::mind::continuity::Selection;
use crate::testing::fuzz;
use crate::testing::model::Reply;
use crate::testing::simulation::Simulation;
use crate::testing::soon;

/// Returns a service whose agent has reasoned, called a tool and replied.
fn used_service() -> (Runtime, Simulation) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let sim = runtime.block_on(async {
        let sim =
            Simulation::begin("n1_enabled = false\nreflection_enabled = false\narchivist_enabled = false")
                .await;
        let call = json!({"command": "write", "path": "kiln", "content": "Cone 6"}).to_string();
        let thought = Reply::stream().delta(&json!({"reasoning_content": "Hm."}));
        sim.model.script([thought.call("memory", &call).finish("tool_calls")]);
        sim.say("Remember the kiln").await;
        sim
    });
    (runtime, sim)
}

async fn talk(sim: &Simulation, agent: &std::sync::Arc<Agent>) {
    let mut events = sim.service().base.event_bus.listen();
    agent.send("", Message { text: "And now?".into(), ..Message::default() }).await.unwrap();
    let has_ended = |event: &Event| matches!(event, Event::Turn { event: TurnEvent::Finished { .. }, .. });
    let end = soon("the turn to end", nervous::next(&mut events, has_ended)).await;
    let Event::Turn { event: TurnEvent::Finished { outcome, detail }, .. } = end else { unreachable!() };
    assert_eq!(outcome, TurnOutcome::Completed, "{detail}");
    soon("the turn to be filed", nervous::next(&mut events, |event| matches!(event, Event::Backlog))).await;
    sim.model.forget_requests();
}

fn as_file(content: &[u8]) -> std::fs::File {
    let file = tempfile::tempfile().unwrap();
    file.write_all_at(content, 0).unwrap();
    file
}

/// Imports `file`, and checks that any agent created from it can be talked to.
async fn import(sim: &Simulation, file: std::fs::File) {
    let service = sim.service();
    for arrived in service.continuity.import(file).await.unwrap_or_default() {
        talk(sim, &service.agents.find(&arrived.id).unwrap()).await;
        service.agents.delete(&arrived.id).await.unwrap();
    }
    assert_eq!(service.agents.all().len(), 1);
    for trash in [service.base.folder.root(), service.base.folder.server()].map(|dir| dir.join("trash")) {
        let _ = std::fs::remove_dir_all(trash);
    }
}

#[test]
fn a_conversation_goes_on_after_any_damage() {
    let (runtime, sim) = used_service();
    let agent = sim.agent();
    let folder = &sim.service().base.folder;
    let name = format!("{}/conversations/{}.jsonl", agent.id, agent.records.current().unwrap());
    let file = folder.profiles().join(name);
    fuzz::run(40, &[std::fs::read(&file).unwrap()], |damaged| {
        std::fs::write(&file, damaged).unwrap();
        runtime.block_on(talk(&sim, &agent));
    });
}

#[test]
fn agent_files() {
    let (runtime, sim) = used_service();
    let agent = sim.agent();
    let exported = sim.service().continuity.agent_file(&agent, Selection::All);
    let ours = runtime.block_on(exported).unwrap().0;
    let older = json!({"name": "Old", "core_memory": [{"label": "human", "value": "A potter", "limit": 20}],
        "messages": [{"role": "user", "created_at": "2025-01-01T10:00:00", "content": [{"type": "text", "text": "Hi"}]}]});
    fuzz::run(20, &[ours.to_string(), older.to_string()], |file| {
        runtime.block_on(import(&sim, as_file(file)));
    });
}

#[test]
fn archives() {
    let ((runtime, sim), archive, mut tar) =
        (used_service(), tempfile::NamedTempFile::new().unwrap(), Vec::new());
    runtime
        .block_on(sim.service().continuity.write_archive(&sim.agent(), archive.reopen().unwrap()))
        .unwrap();
    GzDecoder::new(archive.reopen().unwrap()).read_to_end(&mut tar).unwrap();
    let length = tar.len();
    fuzz::run(20, &[tar], |tar| {
        let mut packer = GzEncoder::new(Vec::new(), flate2::Compression::none());
        packer.write_all(&[tar, &vec![0; length.saturating_sub(tar.len())]].concat()).unwrap();
        runtime.block_on(import(&sim, as_file(&packer.finish().unwrap())));
    });
}

#[test]
fn chat_exports() {
    let (runtime, sim) = used_service();
    let seeds = [
        r#"[{"id": "a", "title": "Kilns", "create_time": 1700000000.5, "current_node": "2", "mapping": {
            "1": {"parent": null, "message": {"author": {"role": "user"}, "content": {"parts": ["Kiln? \ud83d"]}}},
            "2": {"parent": "1", "message": {"author": {"role": "assistant"}, "create_time": 1700000001,
                "content": {"content_type": "text", "parts": ["In \ue200entity\ue202[\"city\",\"Oslo\"]\ue201."]}}}}}]"#,
        r#"[{"uuid": "b", "name": "Clay", "created_at": "2025-03-01T10:00:00Z", "chat_messages": [
            {"uuid": "1", "sender": "human", "text": "Kiln", "attachments": [{"file_name": "a", "extracted_content": "b"}]},
            {"uuid": "2", "parent_message_uuid": "1", "sender": "assistant", "content": [{"type": "text", "text": "Yes"}]}]}]"#,
    ];
    fuzz::run(300, &seeds, |export| {
        runtime.block_on(async {
            let agent = sim.agent();
            let import =
                async || sim.service().continuity.import_conversations(agent.clone(), as_file(export)).await;
            if import().await.is_ok() {
                assert_eq!(import().await.unwrap().messages, 0);
            }
            agent.search(&String::from_utf8_lossy(export), &SearchOptions::default(), None).await.unwrap();
        });
    });
}

#[test]
fn folders_of_other_agents() {
    let (runtime, sim) = used_service();
    let dir = tempfile::tempdir().unwrap();
    // One text serves as the config and as the list of jobs.
    let seed = r#"{"timezone": "Asia/Tokyo", "agents": {"defaults": {"heartbeat": {"every": "2h"}}}, "jobs": [
        {"name": "Pills", "schedule": {"expr": "0 0 9 * * 1", "tz": "UTC"}, "payload": {"kind": "systemEvent", "text": "Now"}},
        {"id": "b", "schedule": {"everyMs": 3600000}, "prompt": "Look", "skills": ["c"], "repeat": {"times": 2}},
        {"name": "d", "enabled": false, "schedule": {"kind": "once", "atMs": 4076472600000}, "message": "e"}]}"#;
    let programs =
        [("openclaw", "openclaw.json", "HEARTBEAT.md"), ("hermes", "config.yaml", "memories/USER.md")];
    fuzz::run(5, &[seed], |text| {
        for (program, config, note) in programs {
            let home = dir.path().join(program);
            for file in ["SOUL.md", "cron/jobs.json", config, note] {
                crate::base::disk::replace(&home.join(file), text).unwrap();
            }
            runtime.block_on(import(&sim, std::fs::File::open(&home).unwrap()));
        }
    });
}

#[test]
fn search_queries() {
    let (runtime, sim) = used_service();
    let seeds =
        ["kiln in March 2025", "what did I say on the 3rd of may", "2026-02-28 cone \"6\"", "窯 last week"];
    fuzz::run_on_text(300, &seeds, |query| {
        runtime.block_on(sim.agent().search(query, &SearchOptions::default(), None)).unwrap();
    });
}
