//! `search` and `conversation import`.

use serde_json::{Value, json};

use crate::support::*;

async fn texts(rig: &Rig, arguments: &[&str]) -> Vec<String> {
    rig.hits("text", arguments).await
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
    rig.import(&said.map(|text| json!({"role": "user", "content": text}))).await;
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
    rig.import(&[at(json!("2024-03-06 09:30"), "old glaze"), at(json!(1_750_000_000), "new glaze")]).await;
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

#[tokio::test]
async fn after_a_correction_the_new_fact_comes_first() {
    let rig = Rig::new().await;
    rig.import_talk("2025-01-05", &["I'm allergic to peanuts.", "Noted."]).await;
    rig.note("journal/2025-01-05", "The person is allergic to peanuts, and says that it is serious.").await;
    rig.import_talk("2025-06-01", &["Hi", "Hello", "Actually I'm allergic to walnuts", "Noted."]).await;
    rig.import_talk("2025-07-01", &["What am I allergic to?"]).await;
    for query in ["allergic", "what am I allergic to?"] {
        assert_has(&texts(&rig, &[query]).await[0], "walnuts");
    }
    rig.note("journal/2025-08-01", "Allergic to pecans.").await;
    assert_eq!(texts(&rig, &["allergic", "--limit", "1"]).await, ["Allergic to pecans."]);
}

#[tokio::test]
async fn a_period_is_listed_without_words_and_a_named_date_ranks_higher() {
    let rig = Rig::new().await;
    rig.import_talk("2024-02-10", &["Glazed the jugs", "Well done"]).await;
    rig.import_talk("2024-03-20", &["Sold a vase", "Good"]).await;
    rig.import_talk("2024-03-02", &["Glazed the bowls", "Lovely"]).await;
    let march = ["Glazed the bowls", "Lovely", "Sold a vase", "Good"];
    assert_eq!(texts(&rig, &["--since", "2024-03", "--until", "2024-03"]).await, march);
    assert_eq!(texts(&rig, &["What did we do in March?"]).await, march);
    assert_eq!(texts(&rig, &["--since", "2024-03", "-n", "2"]).await, [march[0], march[2]]);
    assert_eq!(texts(&rig, &["what was glazed in February 2024"]).await[0], "Glazed the jugs");

    rig.note("lease", "It ends in March 2024.").await;
    assert_eq!(texts(&rig, &["March 2024"]).await[..2], ["It ends in March 2024.", march[0]]);

    let listed = rig
        .call("memory", json!({"command": "search", "since": "2024-02", "until": "2024-02"}))
        .await
        .unwrap();
    assert!(listed.contains("2024-02-10] Glazed the jugs") && !listed.contains("bowls"), "{listed}");
}

#[tokio::test]
async fn the_conversation_around_a_hit_can_be_opened() {
    let rig = Rig::new().await;
    let said: Vec<_> = (10..40).map(|number| format!("Message {number}.")).collect();
    let id = rig.import_talk("2024-03-02", &said.iter().map(String::as_str).collect::<Vec<_>>()).await;
    let hit = rig.call_all(&[search("20")]).await.remove(0).unwrap();
    let address = hit.split([' ', ',']).find(|word| word.starts_with("conversation/")).unwrap();
    let opened = rig.call_all(&[memory_read(address), memory_read("conversation/00000000/00000000")]).await;
    let around = opened[0].as_ref().unwrap();
    assert!(
        around.contains("Message 17.") && around.ends_with("Message 26.") && !around.contains("Message 16."),
        "{around}"
    );
    assert_has(opened[1].as_ref().unwrap_err(), "no such message");

    let shown = rig.ok(&["conversation", "show", &id, "--around", address.rsplit('/').next().unwrap()]).await;
    assert!(
        shown.contains("Message 16.") && shown.ends_with("Message 25.\n") && !shown.contains("Message 15."),
        "{shown}"
    );
}

#[tokio::test]
async fn the_agent_sees_the_part_of_a_long_hit_that_matches_under_its_local_date() {
    let mut rig = Rig::new().await;
    rig.variables.push(("TZ", "Asia/Tokyo".into()));
    rig.note("journal/2024-03-02", &format!("{0} celadon {0}", "filler ".repeat(400))).await;
    let hit = rig.call_all(&[search("celadon")]).await.remove(0).unwrap();
    assert!(hit.contains(".md, 2024-03-02] …") && hit.contains(" celadon "), "{hit}");
}

#[tokio::test]
async fn a_rare_word_is_found_among_thousands_of_matches_of_a_common_one() {
    let rig = Rig::new().await;
    rig.import_talk("2020-01-01", &[&["kiln raku"][..], &vec!["kiln"; 4000]].concat()).await;
    assert_eq!(texts(&rig, &["kiln raku"]).await[0], "kiln raku");
    assert_eq!(texts(&rig, &["kiln", "--limit", "999"]).await.len(), 200);
}

#[tokio::test]
async fn an_edit_to_another_line_does_not_make_an_old_fact_new() {
    let rig = Rig::new().await;
    let notes = rig.memory_dir().await.join("notes.md");
    std::fs::write(&notes, "Allergic to peanuts.\n").unwrap();
    rig.sh(&format!(
        "cd {}; git add .; GIT_COMMITTER_DATE=2025-01-01T12:00Z git -c user.name=a -c user.email=a@b commit -qm a",
        notes.with_file_name("").display()
    ))
    .await;
    rig.import_talk("2025-06-01", &["Actually I'm allergic to walnuts"]).await;
    rig.ok(&["memory", "append", "notes", "Owns a bike."]).await;
    assert_has(&texts(&rig, &["allergic"]).await[0], "walnuts");
    rig.note("notes", "Allergic to pecans.").await;
    assert_has(&texts(&rig, &["allergic"]).await[0], "pecans");
}
