//! People's own notes: cloned into memory, or searched where they lie.

use serde_json::json;

use crate::support::*;

const VAULT: [(&str, &str); 6] = [
    ("Empty note.md", ""),
    ("Kiln.md", "It needs a new element."),
    ("Links.md", "See [[Kiln]], [[Kiln]] and [[Empty note]], about the kiln."),
    ("What is it.md", "A riddle."),
    (
        "People/Ada Byron.md",
        "---\r\naliases:\r\n  - Countess\r\nCity: Marylebone\r\nstatus: unanswered\r\ntags: [maths/history]\r\n---\r\n",
    ),
    (
        "Cafe\u{301} list.md",
        "---\ntitle: Espresso bars\nrating: {coffee: superb}\n---\nThree so far. #outings\n",
    ),
];

async fn assert_is_found(rig: &Rig) {
    for (query, note) in [
        ("empty note", 0),
        ("Kiln", 1),
        ("What is it", 3),
        ("Ada Byron", 4),
        ("countess", 4),
        ("Marylebone", 4),
        ("unanswered", 4),
        ("#maths/history", 4),
        ("Café list", 5),
        ("espresso bars", 5),
        ("superb", 5),
        ("#outings", 5),
    ] {
        let found = rig.hits("source", &[query]).await;
        assert!(found.first().is_some_and(|path| path.ends_with(VAULT[note].0)), "{query}: {found:?}");
    }
}

async fn with_vault() -> Rig {
    let rig = Rig::new().await;
    for (path, text) in
        VAULT.into_iter().chain([(".obsidian/app.json", "{}"), (".trash/Old.md", "discarded")])
    {
        rig.write(&format!("vault/{path}"), text);
    }
    rig
}

#[tokio::test]
async fn a_vault_that_is_cloned_into_memory_is_listed_searched_and_exported() {
    let rig = with_vault().await;
    let _server = rig.start().await;
    let clone = rig.memory_dir().await.join("vault").display().to_string();
    rig.sh(&format!("cd vault; git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm a; git clone -q . {clone}")).await;
    assert_is_found(&rig).await;
    assert_has(&rig.ok(&["memory", "ls"]).await, "vault/Kiln.md");
    rig.sh(&format!("cd {clone}; echo Sagger >New.md; rm Links.md")).await;
    assert_eq!(rig.hits("source", &["sagger"]).await, ["vault/New.md"]);
    assert_eq!(rig.hits("source", &["links"]).await, [""; 0]);
    assert_eq!(rig.git(&["status", "--porcelain"]).await, "");
    assert_lacks(&rig.ok(&["status"]).await, "warning");

    rig.sh(&format!("cd {clone}; git checkout -q --detach")).await;
    let history = files_below(&std::path::Path::new(&clone).join(".git"));
    assert_has(&rig.ok(&["memory", "forget", "Marylebone", "--yes"]).await, "history of your own repository");
    assert_eq!(rig.hits("source", &["Marylebone"]).await, [""; 0]);
    assert_eq!(files_below(&std::path::Path::new(&clone).join(".git")), history);

    rig.ok(&["agent", "export", "all.tar.gz"]).await;
    let copy = rig.json(&["agent", "import", "all.tar.gz"]).await[0]["id"].take();
    assert_eq!(
        rig.ok(&["--agent", copy.as_str().unwrap(), "memory", "read", "vault/Kiln"]).await.trim(),
        VAULT[1].1
    );
}

#[tokio::test]
async fn status_and_export_name_what_is_not_searched_or_not_backed_up() {
    let rig = with_vault().await;
    let memory = rig.memory_dir().await.display().to_string();
    rig.sh(&format!("cd {memory}; ln -s ~/vault linked; echo drafts >.gitignore; mkdir drafts; touch drafts/a.md plan.canvas")).await;
    let status = rig.ok(&["status"]).await;
    assert_has(&status, "backed up, but not searched: plan.canvas\n");
    for said in [status, rig.ok(&["agent", "export", "all.tar.gz"]).await] {
        assert!(
            said.contains("where it lies): linked\n") && said.contains("committed them: drafts/a.md\n"),
            "{said}"
        );
    }
}

#[tokio::test]
async fn a_named_folder_is_searched_where_it_lies_and_never_changed() {
    let rig = with_vault().await;
    rig.write("secret.md", "canary");
    std::os::unix::fs::symlink("../secret.md", rig.path("vault/link.md")).unwrap();
    rig.configure("[recall]\nfolders = [\"~/vault\", \"~/missing\"]");
    let _server = rig.start().await;
    let before = files_below(&rig.path("vault"));
    assert_is_found(&rig).await;
    assert_eq!(rig.hits("source", &["canary discarded"]).await, [""; 0]);
    let status = rig.ok(&["status"]).await;
    assert!(status.contains("link.md is a link") && status.contains("missing"), "{status}");
    rig.call_all(&[search("element")]).await;
    assert_has(rig.model.last_request().last(), "<outside source=\"a folder of notes\">");
    assert_has(&rig.ok(&["memory", "forget", "Marylebone", "--yes"]).await, "Ada Byron.md, which holds it");
    assert_eq!(files_below(&rig.path("vault")), before);

    rig.write("vault/Kiln.md", "It has a new thermocouple.");
    assert_eq!(rig.hits("text", &["thermocouple"]).await, ["It has a new thermocouple."]);
    let app = Mcp::start(&rig, &[]).await.call("search", json!({"query": "thermocouple"})).await;
    assert_eq!(app.unwrap(), "[]");
}

#[tokio::test]
async fn naming_the_home_folder_does_not_open_the_data_folder() {
    let mut rig = Rig::new().await;
    rig.variables.push(("SOUVERAINE_DATA_DIR", rig.path("data").display().to_string()));
    rig.write("data/config.toml", "[recall]\nfolders = [\"~\", \"~/data/agents\"]");
    rig.note("private/health", "Gout").await;
    assert_eq!(rig.hits("source", &["gout"]).await, ["private/health.md"]);
}
