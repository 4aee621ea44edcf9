//! Search by meaning, with a server's embeddings. `live` has the same with a real model.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::*;

const RECALL: &str = "[recall]\nmodel = \"embedder\"";

async fn with_embeddings() -> Rig {
    let rig = Rig::new().await;
    rig.model.embed();
    rig.configure(RECALL);
    rig
}

async fn import_chatter(rig: &Rig, count: usize) {
    let said: Vec<_> = (0..count).map(|number| format!("Some chatter, number {number}.")).collect();
    rig.import_talk("2024-01-01", &said.iter().map(String::as_str).collect::<Vec<_>>()).await;
}

fn vector_bytes(rig: &Rig) -> usize {
    files_below(&rig.path(".souveraine/server/vectors")).values().map(Vec::len).sum()
}

#[tokio::test]
async fn until_the_index_has_caught_up_search_goes_by_words_and_says_so() {
    let rig = with_embeddings().await;
    rig.note("pets", "The dog is called Biscuit.").await;
    import_chatter(&rig, 100).await;
    let run = rig.run(&["search", "puppy", "Biscuit"]).await;
    assert!(run.out.contains("pets.md") && run.err.contains("not yet indexed by meaning"), "{run:?}");
    assert_has(&rig.call_all(&[search("puppy")]).await.remove(0).unwrap(), "searched by words alone");

    assert_eq!(rig.json(&["index"]).await["missing"], 0);
    let run = rig.run(&["search", "puppy"]).await;
    assert!(run.out.lines().next().unwrap().ends_with("pets.md") && run.err.is_empty(), "{run:?}");
    assert_has(&rig.first_message("Name my puppy").await, "Biscuit");

    rig.note("studio", "The kiln fires on Fridays.").await;
    assert_eq!(rig.hits("source", &["oven"]).await[0], "studio.md", "a search embeds the little that is new");
    assert_has(&rig.ok(&["status"]).await, "passages are indexed");
    assert_has(&rig.json(&["usage"]).await.to_string(), "\"purpose\":\"recall\"");
}

#[tokio::test]
async fn a_server_that_fails_costs_only_the_meaning_and_a_refused_text_holds_nothing_up() {
    let rig = with_embeddings().await;
    rig.note("odd", "An unreadable line.").await;
    rig.note("pets", "The dog is called Biscuit.").await;
    rig.model.script_at(EMBEDDINGS, vec![Reply::http(503, "", "overloaded"); 6]);
    assert_has(&rig.fails(&["index"]).await, "overloaded");
    let run = rig.run(&["search", "Biscuit"]).await;
    assert!(run.out.contains("pets.md") && run.err.contains("by words alone"), "{run:?}");
    assert_has(&rig.first_message("Where is Biscuit?").await, "The dog is");

    rig.ok(&["index"]).await;
    assert_eq!(rig.hits("source", &["puppy"]).await[0], "pets.md");
}

#[tokio::test]
async fn private_text_goes_only_to_a_server_that_may_read_it() {
    let rig = Rig::new().await;
    let other = Model::start().await;
    other.embed();
    let configure = |more: &str| {
        rig.configure(&format!("{PRIVATE_IS_OPEN}\n[providers.other]\nbase_url = \"{}/v1\"\n{more}\n[recall]\nmodel = \"other:e\"", other.url));
    };
    configure("");
    rig.note("private/health", "Takes allopurinol for gout.").await;
    rig.model.script([Reply::calls(&[search("allopurinol dose")]), Reply::text("Allopurinol, as before.")]);
    rig.first_message("What about my gout, these days?").await;
    assert_has(&rig.ok(&["index"]).await, "Private passages are searched by words alone");
    assert!(!other.embedded().to_lowercase().contains("allopurinol") && !other.embedded().contains("gout"));
    assert_eq!(rig.asked().await, [""; 0]);

    configure(PRIVATE_IS_OPEN);
    assert_eq!(rig.hits("source", &["ailment"]).await[0], "private/health.md");
}

#[tokio::test]
async fn vectors_outlive_the_index_of_words_and_follow_deletion_and_a_new_model() {
    let rig = with_embeddings().await;
    rig.note("pets", "The dog is called Biscuit.").await;
    let embedded_by_index = async || {
        rig.model.forget_requests();
        rig.ok(&["index"]).await;
        rig.model.embedded().contains("Biscuit")
    };
    assert!(embedded_by_index().await);
    std::fs::remove_file(rig.path(".souveraine/server/database.sqlite3")).unwrap();
    assert!(!embedded_by_index().await);
    std::fs::remove_dir_all(rig.path(".souveraine/server/vectors")).unwrap();
    assert!(embedded_by_index().await);
    rig.ok(&["model", "use", "--for", "recall", "better"]).await;
    assert!(embedded_by_index().await);
    assert_eq!(rig.hits("source", &["puppy"]).await[0], "pets.md");
}

#[tokio::test]
async fn forget_and_delete_reach_the_vectors_and_leave_the_others() {
    let rig = with_embeddings().await;
    rig.note("studio", "The kiln fires on Fridays.").await;
    rig.ok(&["index"]).await;
    let before = vector_bytes(&rig);
    rig.note("pets", "Biscuit is a dog.").await;
    let id = rig.import_talk("2024-01-01", &["My bicycle was stolen."]).await;
    rig.ok(&["index"]).await;
    let each = (vector_bytes(&rig) - before) / 2;

    rig.ok(&["memory", "forget", "dog", "--yes"]).await;
    assert_eq!(vector_bytes(&rig), before + each);
    rig.ok(&["conversation", "delete", &id, "--yes"]).await;
    assert_eq!(vector_bytes(&rig), before);
    assert_eq!(rig.hits("source", &["puppy bike"]).await, [""; 0]);
    rig.ok(&["agent", "create", "Mira"]).await;
    rig.ok(&["agent", "delete", "Souveraine", "--yes"]).await;
    assert_eq!(vector_bytes(&rig), 0);
}

#[tokio::test]
async fn the_service_indexes_by_itself_and_goes_on_after_a_kill() {
    let rig = with_embeddings().await;
    import_chatter(&rig, 150).await;
    let vectors =
        |count| Reply::json(200, &json!({"data": vec![json!({"embedding": [0, 0, 0, 0, 1]}); count]}));
    rig.model.script_at(EMBEDDINGS, [vectors(64), Reply::stream().hold()]);
    let server = rig.start().await;
    rig.model.until(|requests| requests.len() == 2).await;
    server.end(Signal::KILL).await;
    let stored: Vec<Value> = rig.model.requests_at(EMBEDDINGS)[0].body["input"].as_array().unwrap().clone();

    rig.model.forget_requests();
    let _server = rig.start().await;
    rig.model.until(|all| all.iter().any(|request| request.body.to_string().contains("number 0."))).await;
    assert!(stored.iter().all(|text| !rig.model.embedded().contains(&text.to_string())));
}

#[tokio::test]
async fn a_model_that_makes_no_vector_is_not_turned_on() {
    let rig = Rig::new().await;
    assert_has(&rig.fails(&["model", "use", "--for", "recall", "chatty"]).await, "recall stays as it was");
    rig.write("model/config.json", r#"{"model_type": "llama"}"#);
    rig.write("model/tokenizer.json", "{}");
    rig.write("model/1_Pooling/config.json", "{}");
    assert_has(&rig.fails(&["model", "install", "--for", "recall", "model"]).await, "name a GGUF file");
    assert_has(&rig.ok(&["index"]).await, "has caught up, by words.");
}
