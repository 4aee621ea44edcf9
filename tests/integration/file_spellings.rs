//! The file tools find what exists however it is spelled, and a file keeps its form.

use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn glob_and_grep_take_any_start_follow_links_and_ignore_only_what_git_would() {
    let rig = Rig::in_project().await;
    rig.write("Documents/Kiln’s log.TXT", format!("{} it’s\u{a0}hot {}", "x".repeat(900), "y".repeat(900)));
    rig.write(".config/keys/a.txt", "hot");
    rig.sh("echo '*' | tee .ignore >.gitignore; touch own.txt; ln -s ../Documents papers; ln -s ../.config/keys keys; ln -s . loop").await;
    let glob = async |pattern: &str| rig.call("glob", json!({"pattern": pattern})).await.unwrap();
    let absolute = format!("{}/*.txt", rig.path("Documents").display());
    for pattern in ["~/Documents/*.txt", &absolute, "../Documents/*.txt", "../Doc*/kiln's*", "papers/*"] {
        assert_has(&glob(pattern).await, "Documents/Kiln’s log.TXT");
    }
    assert!(glob("*.txt").await.starts_with("own.txt\npapers/Kiln’s log.TXT\n"));
    let found = rig.call("grep", json!({"pattern": "it's hot|^hot"})).await.unwrap();
    assert!(found.starts_with("papers/Kiln’s log.TXT:1: …x") && found.contains("it’s\u{a0}hot y"), "{found}");
    assert!(found.contains("may hold secrets") && !found.contains("a.txt"), "{found}");
    rig.sh("git init -q").await;
    assert_has(&glob("*.txt").await, "What git ignores was left out");
    rig.write("project/build/log.txt", "");
    assert_eq!(glob("build/*").await, "build/log.txt");
    rig.sh("git add -f own.txt").await;
    assert!(glob("*.txt").await.starts_with("own.txt\n["));
}

#[tokio::test]
async fn a_name_that_looks_the_same_is_the_same_file_and_a_similar_one_is_shown() {
    let rig = Rig::in_project().await;
    rig.write("project/Cafe\u{301}/at 9\u{202f}AM.txt", "old");
    rig.call("write", json!({"path": "Café/at 9 AM.txt", "content": "new"})).await.unwrap();
    assert_eq!(rig.sh("cat */*").await, "new");
    assert_has(
        &rig.call("read", json!({"path": "cafe/at 9 am.txt"})).await.unwrap_err(),
        "Cafe\u{301}/at 9\u{202f}AM.txt",
    );
}

#[tokio::test]
async fn a_file_keeps_its_encoding_line_ends_and_attributes_or_the_change_is_refused() {
    let rig = Rig::in_project().await;
    let _server = rig.start().await;
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let edit = |old: &str, new: &str| ("edit", json!({"path": "a", "old": old, "content": new}));
    let write = |content: &str| ("write", json!({"path": "a", "content": content}));
    for (before, call, after) in [
        (utf16("\u{feff}a\r\nb\r\n"), edit("a\nb", "é\nb"), Some(utf16("\u{feff}é\r\nb\r\n"))),
        (utf16("\u{feff}a\r\n"), write("b\nc\n"), Some(utf16("\u{feff}b\r\nc\r\n"))),
        ("\u{feff}a\r\n".into(), write("b\nc\n"), Some("\u{feff}b\r\nc\r\n".into())),
        (b"caf\xe9 a".into(), edit("é a", "é b"), Some(b"caf\xe9 b".into())),
        (b"caf\xe9 b".into(), edit("b", "€"), None),
        (b"caf\xe9 b".into(), write("thé"), None),
        (
            "if a:\r\n\tb(‘x’)\r\n".into(),
            edit("if a:\n    b('x')", "if a:\n    b('y')\n    c"),
            Some("if a:\r\n\tb(‘y’)\r\n\tc\r\n".into()),
        ),
    ] {
        rig.write("project/a", &before);
        xattr::set(rig.path("project/a"), "user.tag", b"kiln").unwrap();
        let output = rig.call(call.0, call.1).await;
        assert_eq!(output.is_ok(), after.is_some(), "{output:?}");
        assert_eq!(std::fs::read(rig.path("project/a")).unwrap(), after.unwrap_or(before));
        assert_eq!(xattr::get(rig.path("project/a"), "user.tag").unwrap().unwrap(), b"kiln");
    }
}
