//! Operations that make the service store something, and a log of the ones that it has acknowledged.

use std::collections::HashMap;

use serde_json::json;
use zbus::OwnedVariant;

use crate::support::*;

type Dict = HashMap<String, OwnedVariant>;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Operation {
    /// The agent writes the message into its journal, and answers.
    Turn,
    /// A turn, followed by a subconscious pass that writes the message into a ledger.
    Pass,
    Append(&'static str),
    Remind,
    Todo,
    Token,
}

pub const WRITES: [Operation; 6] = [
    Operation::Append("projects/deep/notes"),
    Operation::Append("private/diary"),
    Operation::Append("ledger/assumptions"),
    Operation::Remind,
    Operation::Todo,
    Operation::Token,
];

pub const WITH_SUBCONSCIOUS: &str = "[consciousness]\nreflection_enabled = false\narchivist_enabled = false\n\
    daily_tokens = 1_000_000_000";

/// Sets the model up to give the replies that `Operation::Turn` and `Operation::Pass` need.
pub fn script_model(model: &Model) {
    model.play(|request| {
        let is_pass = request.system().contains("You are souveraine-subconscious");
        let asked = request.messages().iter().rfind(|message| message["role"] == "user").unwrap();
        let mark = asked["content"].as_str().unwrap().rsplit("mark-").next().unwrap();
        let mark = format!("mark-{}", mark.get(..6).unwrap_or_default());
        let append = |path| ("memory", json!({"command": "append", "path": path, "content": mark}));
        match (is_pass, request.roles().last() == Some(&"user")) {
            (false, true) => Reply::calls(&[append("journal/trial")]),
            (false, false) => Reply::text(&format!("kept {mark}")),
            (true, true) => Reply::calls(&[append("ledger/patterns")]),
            (true, false) => Reply::text(""),
        }
    });
}

#[derive(Default)]
pub struct AckLog {
    marks: u32,
    /// The acknowledged texts, keyed by the command that should print them.
    promised: HashMap<Vec<&'static str>, Vec<String>>,
}

impl AckLog {
    /// Runs an operation with a unique marker text, and logs it if the service acknowledges it. Otherwise
    /// returns the service's error message.
    pub async fn attempt(&mut self, client: &mut Client, operation: Operation) -> Result<(), String> {
        self.marks += 1;
        let (mark, agent) = (format!("mark-{:06}", self.marks), client.agent.clone());
        let shown_by = match operation {
            Operation::Turn => return self.turn(client, &mark).await,
            Operation::Pass => {
                self.turn(client, &mark).await?;
                while !read(client, "ledger/patterns").await.contains(&mark) {
                    client.pass_ends("subconscious").await;
                }
                vec!["memory", "read", "ledger/patterns"]
            }
            Operation::Append(path) => {
                stringify_error(client.call::<String>(&agent, "Memory1.Append", &(path, &mark)).await)?;
                vec!["memory", "read", path]
            }
            Operation::Remind => {
                let order = ("in 300 days", &mark, options());
                let outcome: Dict = stringify_error(client.call(&agent, "Schedule1.Remind", &order).await)?;
                if <&str>::try_from(&outcome["status"]) != Ok("done") {
                    return Err(outcome["reason"].to_string());
                }
                vec!["schedule", "list"]
            }
            Operation::Todo => {
                stringify_error(client.call::<Dict>(&agent, "Todo1.Add", &(&mark, options())).await)?;
                vec!["todo"]
            }
            Operation::Token => {
                stringify_error(client.call::<String>(ROOT, "Tokens1.Create", &(&mark, vec!["all"])).await)?;
                vec!["token", "list"]
            }
        };
        self.promise(&shown_by, &mark);
        Ok(())
    }

    async fn turn(&mut self, client: &mut Client, mark: &str) -> Result<(), String> {
        const RECORD: [&str; 2] = ["conversation", "show"];
        let message = ("", format!("keep {mark}"), options());
        stringify_error(client.call::<(String, String)>(&client.agent, "Agent1.Send", &message).await)?;
        self.promise(&RECORD, &message.1);
        let (_, outcome, detail): (String, String, String) = client.signal("Finished").await;
        if outcome != "completed" {
            return Err(detail);
        }
        self.promise(&RECORD, &format!("kept {mark}"));
        Ok(())
    }

    pub fn promise(&mut self, shown_by: &[&'static str], text: &str) {
        self.promised.entry(shown_by.to_vec()).or_default().push(text.to_owned());
    }

    pub fn promises(&self) -> usize {
        self.promised.values().map(Vec::len).sum()
    }

    /// Asserts that each acknowledged text is still stored, and that no write has happened twice.
    pub async fn check(&self, rig: &Rig) {
        for (command, texts) in &self.promised {
            let shown = rig.json(command).await;
            let all = shown.to_string();
            for text in texts {
                assert!(all.contains(text), "{command:?} has lost {text}: {all}");
            }
            if command[0] == "conversation" {
                check_journal(rig, shown.as_array().unwrap()).await;
            }
        }
    }
}

/// Asserts that each call that the record shows as done has its line in the journal, and that none ran twice.
async fn check_journal(rig: &Rig, record: &[serde_json::Value]) {
    let journal = rig.run(&["memory", "read", "journal/trial"]).await.out;
    let lines: Vec<_> = journal.lines().filter(|line| line.starts_with("mark-")).collect();
    assert!(lines.is_sorted_by(|a, b| a < b), "{journal}");
    for pair in record.windows(2).filter(|pair| pair[1]["is_error"] == false) {
        let call = pair[0]["arguments"].as_str().unwrap();
        let mark = &call[call.find("mark-").unwrap()..][.."mark-000000".len()];
        assert!(lines.binary_search(&mark).is_ok(), "the journal has lost {call}");
    }
}

async fn read(client: &Client, path: &str) -> String {
    client.call(&client.agent, "Memory1.Read", &path).await.unwrap_or_default()
}

fn stringify_error<T>(reply: zbus::Result<T>) -> Result<T, String> {
    reply.map_err(|error| error.to_string())
}

/// Asserts that each repository passes `git fsck` and has no uncommitted changes.
pub async fn check_repositories(rig: &Rig) {
    let id = rig.json(&["agent", "show"]).await["id"].as_str().unwrap().to_owned();
    rig.ok(&["memory", "ls"]).await;
    for dir in [".".into(), "../private".into(), format!("../../../subconscious-agents/{id}-sub/memory.git")]
    {
        rig.git(&["-C", &dir, "fsck", "--full"]).await;
        assert_eq!(rig.git(&["-C", &dir, "status", "--porcelain"]).await, "", "{dir}");
    }
}
