//! A file or folder that cannot be read must not be treated as empty.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use serde_json::json;

use crate::support::*;

/// Runs a command that cannot access `path`, even as root, and returns all that it prints.
async fn without(rig: &Rig, path: &str, arguments: &[&str]) -> String {
    let usual = rig.path(path).metadata().unwrap().permissions();
    fs::set_permissions(rig.path(path), PermissionsExt::from_mode(0o0)).unwrap();
    let mut command = rig.command("bwrap");
    command.args(["--dev-bind", "/", "/", "--cap-drop", "ALL", PROGRAM]).args(arguments).stdin(Stdio::null());
    let output = soon("a command", command.output()).await.unwrap();
    fs::set_permissions(rig.path(path), usual).unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[tokio::test]
async fn the_atmosphere_and_do_not_disturb_are_not_overwritten() {
    let rig = Rig::new().await;
    for (file, first, second) in [
        ("atmosphere.json", &["atmosphere", "set", "#112233"][..], &["atmosphere", "set", "#445566"][..]),
        (
            "quiet.json",
            &["surface", "call", "quiet.set"],
            &["surface", "call", "quiet.set", r#"{"on": false}"#],
        ),
    ] {
        rig.ok(first).await;
        let path = format!(".souveraine/state/{file}");
        let saved = rig.read(&path);
        assert_has(&without(&rig, &path, second).await, &format!("{file}: Permission denied"));
        assert_eq!(rig.read(&path), saved);

        rig.write(&path, "{damaged");
        rig.ok(second).await;
        assert_eq!(rig.read(&format!("{path}.damaged")), "{damaged");
    }
}

#[tokio::test]
async fn a_list_names_what_it_cannot_read() {
    let rig = Rig::in_project().await;
    rig.pipe("Fridays", &["memory", "write", "kiln"]).await;
    for file in [
        "project/shut/a",
        ".souveraine/skills/clay/SKILL.md",
        ".souveraine/models/a.gguf",
        "old/agents/a/agent.json",
    ] {
        rig.write(file, "text");
    }
    let (kiln, old) = (rig.memory_dir().await.join("kiln.md"), rig.path("old"));
    let skill = || Some(("skill", json!({"name": "clay"})));
    for (path, arguments, call) in [
        (kiln.to_str().unwrap(), &["memory", "ls"][..], None),
        (".souveraine/models", &["model", "list"], None),
        ("old/agents", &["migrate", "--from", old.to_str().unwrap()], None),
        ("project/shut", &["ask", "--json", "go"], Some(("glob", json!({"pattern": "*"})))),
        ("project/shut", &["ask", "--json", "go"], Some(("grep", json!({"pattern": "text"})))),
        (".souveraine/skills/clay", &["ask", "--json", "go"], skill()),
        (".souveraine/skills/clay/SKILL.md", &["ask", "--json", "go"], skill()),
    ] {
        rig.model.script(call.map(|call| Reply::calls(&[call])));
        let said = without(&rig, path, arguments).await;
        assert!(said.contains("Permission denied"), "{path}: {said}");
    }
}

#[tokio::test]
async fn search_finds_a_file_once_it_can_be_read_again() {
    let rig = Rig::new().await;
    rig.pipe("Fridays", &["memory", "write", "kiln"]).await;
    let kiln = rig.memory_dir().await.join("kiln.md");
    assert_has(&without(&rig, kiln.to_str().unwrap(), &["search", "Fridays"]).await, "Nothing was found");
    assert_has(&rig.ok(&["search", "Fridays"]).await, "kiln.md");
}
