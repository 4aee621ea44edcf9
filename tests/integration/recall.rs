//! `search` and `conversation import`.

use serde_json::{Value, json};

use crate::support::*;

async fn import(rig: &Rig, lines: &[Value]) {
    rig.write("talk.jsonl", lines.iter().map(Value::to_string).collect::<Vec<_>>().join("\n"));
    rig.ok(&["conversation", "import", "talk.jsonl"]).await;
}

async fn texts(rig: &Rig, arguments: &[&str]) -> Vec<String> {
    let hits = rig.json(&[&["search"], arguments].concat()).await;
    hits.as_array().unwrap().iter().map(|hit| hit["text"].as_str().unwrap().to_owned()).collect()
}

#[tokio::test]
async fn any_language_and_any_query_text() {
    let rig = Rig::new().await;
    let said = [
        "She fired the kilns twice.",
        "Der Töpferofen läuft.",
        "明天东京的天气很好",
        "Мы купили новую печку",
        "มีแมวสามตัว",
        "Party 🎉",
        "मुझे चाय पसंद है",
    ];
    import(&rig, &said.map(|text| json!({"role": "user", "content": text}))).await;
    for (query, text) in
        ["firing a kiln", "topferofen", "东京", "печка", "แมว", "🎉", "चाय"].into_iter().zip(said)
    {
        assert_eq!(texts(&rig, &[query, "--limit", "1"]).await, [text], "{query}");
    }
    for query in ["\"", "NEAR(q z) OR *", "q:z -^ \\ '; DROP TABLE words;", "", "«»", &"qz ".repeat(9000)] {
        assert_eq!(texts(&rig, &["--", query]).await, [""; 0]);
    }
}

#[tokio::test]
async fn hits_have_their_source_and_time_and_dates_filter_them() {
    let rig = Rig::new().await;
    let at = |time: Value, text| json!({"Role": "User", "name": "Potter", "content": [{"text": text}], "time": time});
    import(&rig, &[at(json!("2024-03-06 09:30"), "old glaze"), at(json!(1_750_000_000), "new glaze")]).await;
    rig.pipe("Intro.\n\nA glaze crawled.", &["memory", "write", "journal/2023/05/08"]).await;

    assert_eq!(texts(&rig, &["glaze", "--since", "2024-03-06", "--until", "2024"]).await, ["old glaze"]);
    let hits = rig.json(&["search", "glaze", "--until", "2023-05"]).await;
    assert_eq!([&hits[0]["text"], &hits[0]["source"]], ["A glaze crawled.", "journal/2023/05/08.md"]);
    let hit = &rig.json(&["search", "new"]).await[0];
    assert_eq!([&hit["speaker"], &hit["time"]], ["Potter", "2025-06-15T15:06:40Z"]);
    assert_has(&rig.fails(&["search", "glaze", "--since", "01/02/2024"]).await, "is not a date like");
}

#[tokio::test]
async fn the_index_follows_the_files_and_is_rebuilt_when_lost_or_damaged() {
    let (rig, _server, _) = Rig::running().await;
    rig.pipe("celadon", &["memory", "write", "glaze"]).await;
    assert_eq!(texts(&rig, &["celadon"]).await, ["celadon"]);
    rig.pipe("tenmoku", &["memory", "write", "glaze"]).await;
    rig.pipe("shino, from a pipe", &["ask", "about celadon"]).await;
    for damage in [None, Some(""), Some("not a database, by a long way")] {
        if let Some(bytes) = damage {
            rig.write(".souveraine/server/database.sqlite3", bytes);
        }
        assert_eq!(texts(&rig, &["celadon"]).await, ["about celadon"]);
    }
    assert_eq!(texts(&rig, &["shino"]).await, [""; 0], "what was injected is not something said");
    assert_eq!(texts(&rig, &["UTC"]).await, [""; 0]);

    rig.ok(&["agent", "create", "Mira"]).await;
    assert_eq!(texts(&rig, &["--agent", "Mira", "tenmoku"]).await, [""; 0]);
    assert_has(
        &rig.call("memory", json!({"command": "search", "content": "tenmoku"})).await.unwrap(),
        "[glaze.md, ",
    );
}

#[tokio::test]
async fn a_bad_line_is_named_and_nothing_is_imported() {
    let rig = Rig::new().await;
    let good = "\u{feff}{\"role\": \"assistant\", \"content\": \"Hello\"}\r\n\r\n";
    for (line, cause) in [
        ("{", "one JSON object"),
        (r#"{"role": "cat", "content": ""}"#, "the role"),
        (r#"{"role": "user", "content": "", "time": "01/02/2024"}"#, "the time"),
    ] {
        rig.write("talk.jsonl", format!("{good}{line}"));
        let error = rig.fails(&["conversation", "import", "talk.jsonl"]).await;
        assert!(error.contains("talk.jsonl:3: ") && error.contains(cause), "{error}");
    }
    assert_eq!(rig.json(&["conversation", "list"]).await, json!([]));

    rig.write("talk.jsonl", good);
    let id = rig.json(&["conversation", "import", "talk.jsonl"]).await["id"].clone();
    rig.ok(&["ask", "--conversation", id.as_str().unwrap(), "Again"]).await;
    assert_eq!(rig.model.last_request().roles(), ["system", "user", "assistant", "user"]);
}

#[tokio::test]
async fn a_todo_is_found() {
    let rig = Rig::new().await;
    rig.ok(&["todo", "add", "Buy wax"]).await;
    assert_eq!(texts(&rig, &["wax"]).await, ["Buy wax"]);
}
