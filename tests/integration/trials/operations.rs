//! Operations that make the service store something, and a log of the ones that it has acknowledged.

use std::collections::HashMap;
use std::path::PathBuf;

use serde_json::json;
use zbus::{OwnedVariant, Variant};

use crate::support::*;

type Dict = HashMap<String, OwnedVariant>;
type Options = HashMap<&'static str, Variant<'static>>;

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
    /// A turn whose message has a picture of its own.
    Picture,
    /// A turn in which the agent's command adds a line to a log, and points a link at that line.
    Command,
    /// A command, followed by its undo.
    Undo,
    /// A write, followed by embedding all that is new. It needs `WITH_EMBEDDINGS`.
    Embed,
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

pub const WITH_EMBEDDINGS: &str = "[recall]\nmodel = \"embedder\"";

/// Sets the model up to give the replies that the operations need.
pub fn script_model(model: &Model) {
    model.embed();
    model.play(|request| {
        let is_pass = request.system().contains("You are souveraine-subconscious");
        let asked = request.messages().iter().rfind(|message| message["role"] == "user").unwrap();
        let asked = asked["content"].to_string();
        let (before, mark) = asked.rsplit_once("mark-").unwrap_or_default();
        let mark = format!("mark-{}", mark.get(..6).unwrap_or_default());
        let append = |path| ("memory", json!({"command": "append", "path": path, "content": mark}));
        match (is_pass, request.roles().last() == Some(&"user")) {
            (false, true) if before.ends_with("run ") => Reply::calls(&[bash(&format!(
                "mkdir -p deep; echo {mark} >>log && ln -sfn {mark} deep/last"
            ))]),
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
    /// Where commands run.
    workspace: PathBuf,
    /// The marks of the acknowledged commands, each with whether it was undone.
    commands: Vec<(String, bool)>,
}

impl AckLog {
    /// Returns a log whose commands run in the rig's folder `project`.
    pub fn with_workspace(rig: &Rig) -> Self {
        std::fs::create_dir_all(rig.path("project")).unwrap();
        Self { workspace: rig.path("project"), ..Self::default() }
    }

    /// Runs an operation with a unique marker text, and logs it if the service acknowledges it. Otherwise
    /// returns the service's error message.
    pub async fn attempt(&mut self, client: &mut Client, operation: Operation) -> Result<(), String> {
        self.marks += 1;
        let (mark, agent) = (format!("mark-{:06}", self.marks), client.agent.clone());
        let shown_by = match operation {
            Operation::Turn => return self.turn(client, "keep", &mark, options()).await,
            Operation::Picture => {
                return self.turn(client, "keep", &mark, attached_picture(self.marks)).await;
            }
            Operation::Command => return self.command(client, mark, false).await,
            Operation::Undo => return self.command(client, mark, true).await,
            Operation::Embed => return self.embed(client, &mark).await,
            Operation::Pass => {
                self.turn(client, "keep", &mark, options()).await?;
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
                done(client.call(&agent, "Schedule1.Remind", &order).await)?;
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

    async fn turn(
        &mut self,
        client: &mut Client,
        verb: &str,
        mark: &str,
        options: Options,
    ) -> Result<(), String> {
        const RECORD: [&str; 2] = ["conversation", "show"];
        let message = ("", format!("{verb} {mark}"), options);
        stringify_error(client.call::<(String, String)>(&client.agent, "Agent1.Send", &message).await)?;
        self.promise(&RECORD, &message.1);
        let (_, outcome, detail): (String, String, String) = client.signal("Finished").await;
        if outcome != "completed" {
            return Err(detail);
        }
        self.promise(&RECORD, &format!("kept {mark}"));
        Ok(())
    }

    async fn command(&mut self, client: &mut Client, mark: String, is_undone: bool) -> Result<(), String> {
        let workspace = [("workspace", self.workspace.display().to_string().into())];
        self.turn(client, "run", &mark, workspace.into()).await?;
        if !self.log().contains(&mark) {
            return Err(last_tool_output(client).await);
        }
        if is_undone {
            done(client.call(ROOT, "Trail1.Undo", &("", options())).await)?;
        }
        self.commands.push((mark, is_undone));
        Ok(())
    }

    /// The first note is about a dog, which only its vector leads to from "puppy".
    async fn embed(&mut self, client: &Client, mark: &str) -> Result<(), String> {
        const SEARCH: [&str; 2] = ["search", "puppy"];
        let note = if self.promised.contains_key(&SEARCH[..]) {
            ("reference/firings", format!("\nThe kiln was fired for {mark}."))
        } else {
            ("pets", "The dog is called Biscuit.".into())
        };
        stringify_error(client.call::<String>(&client.agent, "Memory1.Append", &note).await)?;
        loop {
            let status: Dict = stringify_error(client.call(&client.agent, "Index1.Advance", &true).await)?;
            if let Some(problem) = status.get("problem") {
                return Err(problem.to_string());
            }
            if ["unread", "missing"].iter().all(|count| i64::try_from(&status[*count]) == Ok(0)) {
                self.promise(&SEARCH, "Biscuit");
                return Ok(());
            }
        }
    }

    fn log(&self) -> String {
        std::fs::read_to_string(self.workspace.join("log")).unwrap_or_default()
    }

    pub fn promise(&mut self, shown_by: &[&'static str], text: &str) {
        self.promised.entry(shown_by.to_vec()).or_default().push(text.to_owned());
    }

    pub fn promises(&self) -> usize {
        self.promised.values().map(Vec::len).sum::<usize>() + self.commands.len()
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
                check_pictures(rig, shown.as_array().unwrap()).await;
            }
        }
        if !self.workspace.as_os_str().is_empty() {
            self.check_workspace();
        }
    }

    fn check_workspace(&self) {
        let (log, link) = (self.log(), self.workspace.join("deep/last").read_link().ok());
        assert_eq!(
            log.lines().last().map(PathBuf::from),
            link,
            "a command's changes are applied whole, or not at all"
        );
        for (mark, is_undone) in &self.commands {
            assert_eq!(log.matches(mark).count(), usize::from(!is_undone), "{mark} in {log}");
        }
    }
}

/// Returns the options of a message with a picture, which differs for each number.
fn attached_picture(number: u32) -> Options {
    let pictures = vec![base64(&png(2 + number % 100, 2 + number / 100))];
    let attachment = Options::from([("source", "photo".into()), ("pictures", pictures.into())]);
    [("attachments", vec![attachment].into())].into()
}

/// Asserts that each picture that the record names can be read.
async fn check_pictures(rig: &Rig, record: &[serde_json::Value]) {
    for picture in record.iter().filter_map(|entry| entry["media"].as_array()).flatten() {
        let (client, blob) = (rig.client().await, ("", picture["sha256"].as_str().unwrap()));
        client.call::<String>(&client.agent, "Agent1.ReadBlob", &blob).await.unwrap();
        client.connection.close().await.unwrap();
    }
}

async fn last_tool_output(client: &Client) -> String {
    let history = client.call::<(Vec<Dict>, Dict)>(&client.agent, "Agent1.History", &("", options())).await;
    let entries = history.map(|(entries, _)| entries).unwrap_or_default();
    entries.iter().rev().find_map(|entry| entry.get("output")).map(|it| it.to_string()).unwrap_or_default()
}

/// Returns the reason of an action's outcome, unless it is done.
fn done(outcome: zbus::Result<Dict>) -> Result<(), String> {
    let outcome = stringify_error(outcome)?;
    if <&str>::try_from(&outcome["status"]) == Ok("done") {
        Ok(())
    } else {
        Err(outcome["reason"].to_string())
    }
}

/// Asserts that each call that the record shows as done has its line in the journal, and that none ran twice.
async fn check_journal(rig: &Rig, record: &[serde_json::Value]) {
    let journal = rig.run(&["memory", "read", "journal/trial"]).await.out;
    let lines: Vec<_> = journal.lines().filter(|line| line.starts_with("mark-")).collect();
    assert!(lines.is_sorted_by(|a, b| a < b), "{journal}");
    for pair in record.windows(2).filter(|pair| pair[1]["name"] == "memory" && pair[1]["is_error"] == false) {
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
