//! The file tools, and the path policy that limits them.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_days_work_in_the_workspace_needs_no_consent() {
    let rig = Rig::in_project().await;
    rig.sh("git init -q").await;
    rig.write("project/.gitignore", "build/\n");
    rig.write("project/build/kiln.txt", "kiln");
    rig.write("project/run.sh", b"caf\xe9\r\necho Monday\r\n");
    fs::set_permissions(rig.path("project/run.sh"), PermissionsExt::from_mode(0o755)).unwrap();
    rig.write("elsewhere.txt", "ordinary");
    let results = rig
        .call_all(&[
            ("write", json!({"path": "notes/kiln.txt", "content": "The Kiln\nfires\n"})),
            ("edit", json!({"path": "run.sh", "old_string": "Monday\n", "new_string": "Friday\n"})),
            ("glob", json!({"pattern": "*.txt"})),
            ("grep", json!({"pattern": "kiln"})),
            ("list_dir", json!({"path": "notes"})),
            ("read", json!({"path": "notes/kiln.txt", "offset": "2"})),
            ("read", json!({"path": "~/elsewhere.txt"})),
            ("bash", json!({"command": "wc -l < notes/kiln.txt | tee count"})),
        ])
        .await;
    let outputs: Vec<_> = results.into_iter().map(Result::unwrap).collect();
    assert_eq!(
        outputs[2..],
        ["notes/kiln.txt", "notes/kiln.txt:1: The Kiln", "kiln.txt (15 bytes)", "fires\n", "ordinary", "2"]
    );
    assert_eq!(fs::read(rig.path("project/run.sh")).unwrap(), b"caf\xe9\r\necho Friday\r\n");
    assert_eq!(rig.path("project/run.sh").metadata().unwrap().permissions().mode() & 0o777, 0o755);
    assert_eq!(rig.read("project/count"), "2\n");
}

#[tokio::test]
async fn odd_files_get_a_bounded_answer_that_says_how_to_go_on() {
    let rig = Rig::in_project().await;
    rig.write("project/binary", b"\x7fELF\0\0");
    rig.write("project/latin", b"caf\xe9");
    rig.write("project/utf16", b"\xff\xfeh\0i\0");
    rig.write("project/huge", "a line of text\n".repeat(200_000));
    rig.write("project/wide", "x".repeat(1_000_000));
    rig.command("mkfifo").arg("fifo").status().await.unwrap();
    let read = |path| ("read", json!({"path": path}));
    let cases = [
        (read("binary"), "binary file of an unknown type"),
        (read("latin"), "caf\u{fffd}\n[This is not UTF-8"),
        (read("utf16"), "hi"),
        (read("huge"), "Read on with offset 2185"),
        (read("wide"), "Line 1 has 998000 more bytes"),
        (read("fifo"), "not a plain file"),
        (read("."), "list_dir shows it"),
        (read("gone"), "No such file"),
        (("read", json!({"path": "latin", "offset": 9})), "only 1 lines"),
        (("grep", json!({"pattern": "line|x"})), "give a narrower pattern"),
        (("grep", json!({"pattern": "("})), "The pattern is wrong"),
        (("edit", json!({"path": "huge", "old": "line", "content": ""})), "200000 times"),
    ];
    for (result, (call, expected)) in
        rig.call_all(&cases.clone().map(|(call, _)| call)).await.into_iter().zip(cases)
    {
        let (Ok(output) | Err(output)) = result;
        assert!(
            output.contains(expected) && output.len() < 33_500,
            "{call:?}: {}",
            &output[output.len().saturating_sub(200)..]
        );
    }
}

#[tokio::test]
async fn no_tool_link_dot_dot_or_flag_reaches_keys_or_config() {
    let rig = Rig::in_project().await;
    rig.configure(
        "api_key = \"${FILE:~/dotfiles/key}\"\n# canary\n[policy]\n\"*\" = \"allow\"\nsecrets = \"allow\"",
    );
    rig.write("dotfiles/key", "canary");
    let seed = rig.memory_dir().await.with_file_name("seed/private.key");
    let before = (fs::read(&seed).unwrap(), rig.read(".souveraine/config.toml"));
    symlink(&seed, rig.path("project/link")).unwrap();
    symlink("../.souveraine", rig.path("project/door")).unwrap();
    symlink("../.souveraine/surfaces/new.toml", rig.path("project/dangling")).unwrap();
    fs::hard_link(rig.path(".souveraine/config.toml"), rig.path("project/hard")).unwrap();
    let through_memory = format!("{}/../seed/private.key", rig.memory_dir().await.display());
    let git_config = format!("{}/.git/config", rig.memory_dir().await.display());
    for path in [
        seed.to_str().unwrap(),
        &through_memory,
        &git_config,
        "link",
        "hard",
        "dangling",
        "door/config.toml",
        "door",
        "~/dotfiles/key",
        "missing/../../.souveraine/config.toml",
        "/proc/self/environ",
        "/proc/self/cwd/door/config.toml",
    ] {
        let calls = [
            ("read", json!({"path": path, "force": true})),
            ("write", json!({"path": path, "force": true, "content": "x"})),
            ("edit", json!({"path": path, "force": true, "old": "canary", "content": "x"})),
            ("grep", json!({"path": path, "force": true, "pattern": "."})),
            ("glob", json!({"path": path, "force": true, "pattern": "*"})),
            ("list_dir", json!({"path": path, "force": true})),
        ];
        for result in rig.call_all(&calls).await {
            assert!(
                result.as_ref().is_err_and(|why| why.starts_with("Refused (not_permitted)")),
                "{path}: {result:?}"
            );
        }
    }
    let found = rig.call("grep", json!({"path": "~", "pattern": "canary", "force": true})).await.unwrap();
    assert!(found.starts_with("No line matches.\n") && found.ends_with("may hold secrets: 2.]"), "{found}");
    assert_eq!((fs::read(&seed).unwrap(), rig.read(".souveraine/config.toml")), before);
}

#[tokio::test]
async fn well_known_secrets_are_closed_until_the_policy_opens_them() {
    let rig = Rig::in_project().await;
    rig.write(".ssh/id", "canary");
    let calls = [
        ("read", json!({"path": "~/.ssh/id"})),
        ("bash", json!({"command": "cat ~/.ssh/id"})),
        ("grep", json!({"path": "~", "pattern": "^canary"})),
    ];
    assert!(!format!("{:?}", rig.call_all(&calls).await).contains("canary"));
    rig.configure("[policy]\nSecrets = \"allow\"");
    assert_eq!(rig.call_all(&calls).await[..2], [Ok("canary".into()), Ok("canary".into())]);
}

#[tokio::test]
async fn memory_needs_force_and_a_forced_change_is_a_commit() {
    let rig = Rig::in_project().await;
    let path = rig.memory_dir().await.join("system/human.md");
    assert_has(
        &rig.call("read", json!({"path": path})).await.unwrap_err(),
        "use the memory tool with the path \"system/human.md\"",
    );
    rig.call("edit", json!({"path": path, "old": "learned", "content": "gathered", "force": true}))
        .await
        .unwrap();
    assert_eq!(rig.git(&["log", "-1", "--format=%G? %an: %s"]).await, "G Souveraine: Write system/human.md");
    assert_eq!(rig.git(&["status", "--porcelain"]).await, "");
}

#[tokio::test]
async fn home_is_never_the_workspace_and_hidden_files_need_consent() {
    let rig = Rig::new().await;
    let write = |path| ("write", json!({"path": path, "content": "x"}));
    let results = rig
        .call_all(&[
            write("a.txt"),
            write("~/b.txt"),
            write(".envrc"),
            write("src/.git/config"),
            write("souveraine.toml"),
        ])
        .await;
    assert_eq!(rig.read("Souveraine/a.txt"), "x");
    for result in &results[1..] {
        assert_has(result.as_ref().unwrap_err(), "Refused (declined)");
    }
}

#[tokio::test]
async fn known_secrets_reach_neither_the_record_nor_git_nor_the_model() {
    const KEY: &str = "sk-0123456789abcdef";
    let rig = Rig::in_project().await;
    rig.write("key", KEY);
    rig.configure("api_key = \"${CMD:cat ~/key}\"");
    let _server = rig.start().await;
    rig.ok(&["ask", &format!("My key is {KEY}")]).await;
    let results = rig
        .call_all(&[
            ("read", json!({"path": "~/key"})),
            ("memory", json!({"command": "write", "path": "k", "content": KEY})),
        ])
        .await;
    assert_eq!(results[0].as_deref(), Ok("[secret]"));
    assert!(rig.model.requests().iter().all(|request| !request.text().contains(KEY)));
    assert!(!rig.git(&["log", "--patch"]).await.contains(KEY));
    let found = rig.command("grep").args(["-rl", KEY]).arg(rig.path(".souveraine")).output().await.unwrap();
    assert_eq!(String::from_utf8_lossy(&found.stdout), "");
}

#[tokio::test]
async fn force_bypasses_neither_the_stale_read_check_nor_the_memory_policy() {
    let rig = Rig::in_project().await;
    let _server = rig.start().await;
    rig.pipe("First.", &["memory", "write", "notes"]).await;
    let path = rig.memory_dir().await.join("notes.md");
    let write = json!({"path": path, "content": "Mine.", "force": true});
    rig.call("read", json!({"path": path, "force": true})).await.unwrap();
    rig.pipe("The owner's.", &["memory", "append", "notes"]).await;
    assert_has(&rig.call("write", write.clone()).await.unwrap_err(), "has changed since");

    rig.configure("[policy]\nmemory = \"deny\"");
    rig.client().await.call::<()>(ROOT, "Service1.Reload", &()).await.unwrap();
    assert_has(&rig.call("write", write).await.unwrap_err(), "not_permitted");
}

#[tokio::test]
async fn a_masked_key_is_not_written_back_over_the_real_one() {
    let rig = Rig::in_project().await;
    rig.configure("api_key = \"sk-0123456789\"");
    rig.write("project/conf", "KEY=sk-0123456789\n");
    assert!(rig.call("write", json!({"path": "conf", "content": "KEY=[secret]\nMORE=1\n"})).await.is_err());
    assert_eq!(rig.read("project/conf"), "KEY=sk-0123456789\n");
}
