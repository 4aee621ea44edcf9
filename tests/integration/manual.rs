//! The manual's links and examples. Other tests cover its command lines (`cli::args`), config
//! (`config::tests`), schedules (`reminders`), manifest (`commands`) and QML (`tests/desktop`).

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Parser, Tag};
use serde_json::{Value, json};

use crate::support::*;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn pages() -> Vec<PathBuf> {
    let all = root().join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    all.filter(|path| path.extension().is_some_and(|it| it == "md")).collect()
}

/// The page's first code block that has `part`.
fn example(page: &str, part: &str) -> String {
    let text = fs::read_to_string(root().join("docs").join(page)).unwrap();
    let mut blocks = text.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap().1);
    blocks.find(|block| block.contains(part)).expect(part).to_owned()
}

fn links(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap();
    let target = |event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => Some(dest_url.to_string()),
        _ => None,
    };
    Parser::new(&text).filter_map(target).filter(|link| !link.contains("://")).collect()
}

/// The anchors that GitHub generates from the page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap().to_lowercase();
    let lines = text.split("```").step_by(2).flat_map(str::lines);
    let headings = lines.filter_map(|line| Some(line.strip_prefix('#')?.split_once(' ')?.1));
    let is_dropped = |c: char| !c.is_alphanumeric() && !"-_".contains(c);
    headings.map(|heading| heading.replace(' ', "-").replace(is_dropped, "")).collect()
}

#[test]
fn every_link_leads_somewhere() {
    for page in pages().into_iter().chain([root().join("README.md")]) {
        for link in links(&page) {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let file = if file.is_empty() { page.clone() } else { page.parent().unwrap().join(file) };
            let is_there = file.exists() && (anchor.is_empty() || anchors(&file).contains(&anchor.into()));
            assert!(is_there, "{}: {link}", page.display());
        }
    }
}

#[test]
fn the_readme_leads_to_every_page() {
    let listed: Vec<_> = links(&root().join("README.md")).iter().map(|link| root().join(link)).collect();
    for page in pages() {
        assert!(listed.contains(&page), "{}", page.display());
    }
}

#[tokio::test]
async fn the_shell_examples_that_need_no_desktop_run() {
    let (rig, _server, _) = Rig::running().await;
    rig.install("souveraine", &format!("exec '{PROGRAM}' \"$@\""));
    rig.write("old-talk.jsonl", r#"{"role": "user", "content": "Hello"}"#);
    let url = rig.address("http").await;
    for (page, part, shown) in [
        ("memory.md", "memory append", "reference/kiln"),
        ("memory.md", "--show-signature", "Good \"git\" signature"),
        ("search.md", "souveraine search", ""),
        ("schedules.md", "souveraine remind", "Take the bread out"),
        ("schedules.md", "--until noon", "put back"),
        ("atmosphere.md", "atmosphere hold", "ocean"),
        ("thought.md", "todo add", "raku"),
        ("http.md", "curl", "chat.completion"),
    ] {
        let script = example(page, part).replace("http://127.0.0.1:8283", &url);
        let run = rig.command("sh").args(["-ec", &format!("exec 2>&1\n{script}")]).output();
        let run = soon(part, run).await.unwrap();
        let output = String::from_utf8_lossy(&run.stdout);
        assert!(run.status.success() && output.contains(shown), "{script}{output}");
    }
}

#[tokio::test]
async fn the_example_files_do_what_they_say() {
    let rig = Rig::in_project().await;
    rig.configure(&example("atmosphere.md", "[atmosphere]"));
    let run = rig.run(&["atmosphere", "set", "kiln_glow"]).await;
    assert_eq!((run.code, run.err.as_str()), (0, ""));

    rig.pipe(&example("memory.md", "read_only"), &["memory", "write", "reference/kiln"]).await;
    let file = rig.json(&["memory", "ls", "reference"]).await[0].take();
    assert_eq!(json!([file["tags"], file["limit"], file["read_only"]]), json!([["clay"], 2000, true]));

    rig.ok(&["agent", "create", "Mira"]).await;
    rig.write("project/souveraine.toml", example("security.md", "skills ="));
    rig.write("project/docs/skills/any/SKILL.md", example("context.md", "name: glazing"));
    assert_has(&rig.call("skill", json!({"name": "glazing"})).await.unwrap(), "Sieve twice");
    assert_has(rig.model.last_request().system(), "You are Mira");
}

#[tokio::test]
async fn the_entry_for_an_mcp_client_starts_a_session() {
    let (rig, _server, _) = Rig::running().await;
    let config: Value = serde_json::from_str(&example("http.md", "mcpServers")).unwrap();
    assert_eq!(config["mcpServers"]["souveraine"], json!({"command": "souveraine", "args": ["mcp"]}));
    assert_eq!(Mcp::start(&rig, &[]).await.call("ask", json!({"text": "Hello"})).await.unwrap(), "ok");
}
