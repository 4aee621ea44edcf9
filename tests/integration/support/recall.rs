//! Searching, and a stand-in for an embedding model.

use serde_json::{Value, json};

use super::{Model, Reply, Rig};

pub const EMBEDDINGS: &str = "/v1/embeddings";

/// The words that the stand-in takes to mean the same. Each group is one dimension.
const SYNONYMS: [&[&str]; 4] =
    [&["kiln", "oven"], &["dog", "puppy"], &["gout", "ailment"], &["bicycle", "bike"]];

impl Model {
    /// Answers `/embeddings`. It refuses a text with the word "unreadable".
    pub fn embed(&self) {
        self.play_at(EMBEDDINGS, |request| {
            let texts = request.body["input"].as_array().unwrap();
            let vector = |text: &Value| {
                let has =
                    |words: &[&str]| u8::from(words.iter().any(|word| text.as_str().unwrap().contains(word)));
                SYNONYMS.into_iter().map(has).chain([1]).collect::<Vec<_>>()
            };
            if request.body["input"].to_string().contains("unreadable") {
                return Reply::json(400, &json!({"error": {"message": "bad input"}}));
            }
            let data = texts
                .iter()
                .enumerate()
                .rev()
                .map(|(index, text)| json!({"index": index, "embedding": vector(text)}));
            Reply::json(200, &json!({"data": data.collect::<Vec<_>>(), "usage": {"prompt_tokens": 1000}}))
        });
    }

    /// All the texts that were sent to be embedded, as JSON.
    pub fn embedded(&self) -> String {
        self.requests_at(EMBEDDINGS).iter().map(|request| request.body["input"].to_string()).collect()
    }
}

impl Rig {
    /// Imports one conversation, and returns its id.
    pub async fn import(&self, lines: &[Value]) -> String {
        self.write("talk.jsonl", lines.iter().map(Value::to_string).collect::<Vec<_>>().join("\n"));
        self.json(&["conversation", "import", self.path("talk.jsonl").to_str().unwrap()]).await["id"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    /// Imports a conversation in which the user and the agent take turns, on one day.
    pub async fn import_talk(&self, day: &str, messages: &[&str]) -> String {
        let line = |(text, role): (&&str, &str)| json!({"role": role, "content": text, "time": format!("{day} 12:00")});
        self.import(
            &messages.iter().zip(["user", "assistant"].into_iter().cycle()).map(line).collect::<Vec<_>>(),
        )
        .await
    }

    pub async fn note(&self, path: &str, text: &str) {
        assert_eq!(self.pipe(text, &["memory", "write", path]).await.code, 0);
    }

    /// Returns one field of each hit of a search.
    pub async fn hits(&self, field: &str, arguments: &[&str]) -> Vec<String> {
        let hits = self.json(&[&["search"], arguments].concat()).await;
        hits.as_array().unwrap().iter().map(|hit| hit[field].as_str().unwrap().to_owned()).collect()
    }

    /// Sends a message in a new conversation, and returns the model's copy of it.
    pub async fn first_message(&self, text: &str) -> String {
        self.ok(&["ask", "--new", text]).await;
        self.model.last_request().last().to_owned()
    }
}
