//! Looking at the machine. `tests/desktop` has the tests with systemd.

use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_command_line_is_outside_text_without_its_passwords() {
    let (rig, _server, _) = Rig::running().await;
    let secrets = [
        "--password",
        "canary one",
        "--api-token=canary two",
        "PGPASSWORD=canary",
        "-u",
        "me:canary",
        "https://me:canary@example.org/",
        "Authorization: Basic canary",
        "mysql",
        "-P",
        "3306",
        "-pcanary",
    ];
    let mut command = tokio::process::Command::new("sh");
    command.args(["-c", "read line", "kiln"]).args(secrets).arg("photos").stdin(std::process::Stdio::piped());
    let child = command.kill_on_drop(true).spawn().unwrap();
    let call = json!({"command": "call", "method": "machine.process", "args": {"pid": child.id()}});
    let output = rig.call_and_answer("surface", call, &["allow"]).await.1.unwrap();
    assert_has(
        &output,
        "sh -c 'read line' kiln --password [secret] --api-token=[secret] PGPASSWORD=[secret] -u me:[secret]",
    );
    assert!(output.contains("-p[secret] photos") && !output.contains("canary"), "{output}");
    assert_has(rig.entries("tool_result").await[0]["outside"].as_str().unwrap(), "machine.process");
}

#[tokio::test]
async fn processes_come_by_what_they_use_and_a_missing_systemd_is_named() {
    let rig = Rig::new().await;
    for (by, field) in [("cpu", "cpu_percent"), ("memory", "memory_mib")] {
        let outcome = rig.surface("machine.processes", json!({"by": by})).await;
        let used: Vec<_> = outcome["result"]["results"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it[field].as_i64().unwrap())
            .collect();
        assert!(used.len() > 1 && used.is_sorted_by(|a, b| a >= b), "{outcome}");
    }
    let disks = rig.surface("machine.disks", json!({})).await["result"]["results"].take();
    let root = disks.as_array().unwrap().iter().find(|disk| disk["folder"] == "/").unwrap();
    let by_df: u64 = rig.sh("df --output=pcent / | tr -dc 0-9").await.parse().unwrap();
    // Other tests write to the disk between the two readings.
    assert!(root["percent_full"].as_u64().unwrap().abs_diff(by_df) <= 1, "{root}");
    assert_has(
        rig.surface("machine.units", json!({})).await["reason"].as_str().unwrap(),
        "the user's systemd",
    );
}
