//! Shell commands, as the user or as the agent, and what they leave behind.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Client, Rig, bash, soon};

/// Describes each path below `root` by its type and mode, and by its bytes or its link's target.
pub fn tree(root: &Path) -> BTreeMap<PathBuf, String> {
    let mut all = BTreeMap::new();
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let metadata = path.symlink_metadata().unwrap();
            let bytes = if metadata.is_file() { fs::read(&path).unwrap() } else { Vec::new() };
            let description =
                format!("{:o} {:?} {}", metadata.mode(), path.read_link().ok(), bytes.escape_ascii());
            all.insert(path.strip_prefix(root).unwrap().to_owned(), description);
            folders.extend(metadata.is_dir().then_some(path));
        }
    }
    all
}

impl Rig {
    /// Runs a script as the user, outside any sandbox.
    pub async fn sh(&self, script: &str) -> String {
        let output = soon("a script", self.command("bash").args(["-ec", script]).output()).await.unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// Makes the agent run a script.
    pub async fn bash(&self, script: &str) -> Result<String, String> {
        self.call_all(&[bash(script)]).await.remove(0)
    }

    /// Runs `work`, and gives `answer` to each request for consent meanwhile. Returns those requests too.
    pub async fn answering<T>(&self, answer: &[&str], work: impl Future<Output = T>) -> (Vec<Value>, T) {
        let mut client = self.client().await;
        let mut requests = Vec::new();
        let result = tokio::select! {
            result = work => result,
            () = self.answer_all(&mut client, answer, &mut requests) => unreachable!(),
        };
        (requests, result)
    }

    async fn answer_all(&self, client: &mut Client, answer: &[&str], requests: &mut Vec<Value>) {
        loop {
            client.changed("Pending").await;
            for request in self.json(&["consent", "list"]).await.as_array().unwrap() {
                requests.push(request.clone());
                self.ok(&[&["consent"], answer, &[request["id"].as_str().unwrap()]].concat()).await;
            }
        }
    }

    /// Gives git a user, and makes the workspace a repository with one commit.
    pub async fn init_repository(&self) {
        self.write(
            ".gitconfig",
            "[user]\nname = Tester\nemail = tester@example.org\n[init]\ndefaultBranch = main\n",
        );
        self.sh("git init -q; echo one >notes.txt; git add -A; git commit -qm First").await;
    }
}
