//! Credentials stay away from the model, git, apps and the log.

use serde_json::{Value, json};

use crate::support::*;

const HIDDEN: [&str; 9] = [
    ".bash_history",
    ".config/rclone/rclone.conf",
    ".terraform.d/credentials.tfrc.json",
    ".local/share/some-new-tool/auth.json",
    ".cache/huggingface/token",
    ".m2/settings.xml",
    "project/.env",
    "project/api/.env.production",
    "elsewhere/.env",
];

/// Built at run time, so that secret scanners do not flag this file.
fn token() -> String {
    format!("ghp_{}", "Zq7Lm2Xc9Rt4".repeat(3))
}

#[tokio::test]
async fn hidden_paths_and_env_files_are_closed_to_every_tool_and_toolchains_are_open() {
    let rig = Rig::in_project().await;
    rig.configure(NOBODY_ANSWERS);
    let open = [".gitconfig", ".cargo/config.toml", "project/.env.example", "project/.editorconfig"];
    for path in HIDDEN {
        rig.write(path, "word=hush");
    }
    for path in open {
        rig.write(path, "# word=plain");
    }
    std::os::unix::fs::symlink(rig.path(".bash_history"), rig.path("project/link")).unwrap();

    let mut calls = vec![read("link"), bash("cat link; grep -rs word ~")];
    calls.extend(HIDDEN.map(|path| read(&format!("~/{path}"))));
    calls.extend(["~", "."].map(|path| ("grep", json!({"pattern": "word", "path": path}))));
    assert_lacks(&format!("{:?}", rig.call_all(&calls).await), "hush");
    for path in open.map(|path| format!("~/{path}")) {
        for output in rig.call_all(&[read(&path), bash(&format!("cat {path}"))]).await {
            assert_has(&output.unwrap(), "word=plain");
        }
    }
}

#[tokio::test]
async fn the_person_opens_one_hidden_path_and_no_other() {
    let rig = Rig::in_project().await;
    rig.write(".config/foot/foot.ini", "font=mono");
    rig.write(".config/rclone/rclone.conf", "hush");
    let _server = rig.start().await;
    let (tool, arguments) = read("~/.config/foot/foot.ini");
    assert_has(&rig.call_and_answer(tool, arguments, &["allow", "--always"]).await.1.unwrap(), "font=mono");
    let output = format!("{:?}", rig.call_all(&[bash("cat ~/.config/*/*")]).await);
    assert!(output.contains("font=mono") && !output.contains("hush"), "{output}");
}

#[tokio::test]
async fn a_key_stays_out_of_git_of_search_by_apps_and_of_the_log() {
    let (rig, token) = (Rig::new().await, token());
    rig.configure("[logging]\nlevel = \"trace\"");
    let _server = rig.start().await;
    let sentence = format!("Remember my token {token}.");
    rig.model.script([Reply::calls(&[append("reference/github", &sentence)]), Reply::text(&sentence)]);
    rig.ok(&["ask", &sentence]).await;
    assert_has(&rig.run(&["memory", "append", "notes", &sentence]).await.err, "[secret]");
    let edited = rig.memory_dir().await.join("edited.md");
    std::fs::write(&edited, &sentence).unwrap();
    let remote = rig.publish().await;

    let found = rig.api("memory_read").await.ok("GET @/search?query=token", Value::Null).await.to_string();
    let pushed = rig.git(&["--git-dir", &remote, "log", "--all", "--patch"]).await;
    for text in [found, pushed] {
        assert!(text.contains("edited.md") && text.contains("my token [secret]"), "{text}");
        assert_lacks(&text, &token);
    }
    let holders = files_below(&rig.path(".souveraine")).into_iter();
    let holders = holders.filter(|(_, content)| String::from_utf8_lossy(content).contains(&token));
    assert_eq!(holders.map(|(path, _)| path).collect::<Vec<_>>(), [edited]);
}

#[tokio::test]
async fn a_policy_rule_covers_every_tool_with_the_same_effect() {
    let rig = Rig::in_project().await;
    rig.configure(&format!("{NOBODY_ANSWERS}\n[policy]\n\"memory.write\" = \"ask\"\nwrite = \"deny\""));
    rig.write("project/file", "old");
    let outputs = rig
        .call_all(&[
            append("notes", "new"),
            ("todo", json!({"command": "add", "text": "new"})),
            ("edit", json!({"path": "file", "old": "old", "content": "new"})),
            bash("echo new > file"),
        ])
        .await;
    assert!(outputs.iter().all(Result::is_err), "{outputs:?}");
    assert_eq!((rig.asked().await.len(), rig.read("project/file").as_str()), (2, "old"));
}
