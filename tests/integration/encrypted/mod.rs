//! Devices that share a whole agent with `memory sync --all`, through a real bare repository.

mod content;
mod erasing;
mod members;
mod reminders;
mod remote;
mod ssh;
mod trials;

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{Reply, Rig};

/// An encrypted remote.
pub struct Remote {
    url: String,
    recovery_key: String,
}

impl Rig {
    pub async fn bare_repository(&self, name: &str) -> String {
        let path = self.path(name).display().to_string();
        self.git(&["init", "--quiet", "--bare", "--initial-branch=main", &path]).await;
        path
    }

    pub async fn publish_all(&self) -> Remote {
        let url = self.bare_repository("remote.git").await;
        let synced = self.json(&["memory", "sync", "--all", &url]).await;
        Remote { recovery_key: synced["recovery_key"].as_str().unwrap().into(), url }
    }

    /// Returns a new device that this one has admitted.
    pub async fn admit(&self, remote: &Remote) -> Self {
        let new = Self::new().await;
        self.admit_device(&new, &remote.url).await;
        new
    }

    pub async fn admit_device(&self, new: &Self, url: &str) {
        let request = new.json(&["agent", "clone", url]).await;
        self.ok(&["memory", "sync", "--accept", request["public_key"].as_str().unwrap()]).await;
        assert!(new.json(&["agent", "clone", url]).await["id"].is_string());
    }

    pub async fn sync_all(&self) -> Value {
        self.json(&["memory", "sync"]).await
    }

    /// Has one turn in the current conversation, whose reply repeats the message.
    pub async fn say(&self, text: &str) {
        self.model.script([Reply::text(&format!("Re: {text}"))]);
        self.ok(&["ask", text]).await;
    }

    async fn said(&self) -> Vec<String> {
        self.entries("user").await.iter().map(|entry| entry["text"].as_str().unwrap().into()).collect()
    }

    /// Returns the entries of every conversation, by its id.
    pub async fn conversations(&self) -> BTreeMap<String, Value> {
        let mut all = BTreeMap::new();
        for conversation in self.json(&["conversation", "list"]).await.as_array().unwrap() {
            let id = conversation["id"].as_str().unwrap();
            all.insert(id.to_owned(), self.json(&["conversation", "show", id]).await);
        }
        all
    }

    /// Returns the text of each schedule, and whether it is held.
    async fn schedules(&self) -> BTreeMap<String, bool> {
        let all = self.json(&["schedule", "list"]).await;
        let describe = |job: &Value| (job["text"].as_str().unwrap().to_owned(), job["held"] == true);
        all.as_array().unwrap().iter().map(describe).collect()
    }

    async fn on_remote(&self, url: &str, arguments: &[&str]) -> String {
        self.git(&[&["--git-dir", url], arguments].concat()).await
    }

    /// Returns the branches' names and every object of the remote, even those that no branch leads to.
    async fn all_of_remote(&self, url: &str) -> String {
        let arguments = ["--git-dir", url, "cat-file", "--batch-all-objects", "--batch"];
        let objects = self.command("git").args(arguments).output().await.unwrap();
        assert!(objects.status.success() && !objects.stdout.is_empty());
        (String::from_utf8_lossy(&objects.stdout) + &*self.on_remote(url, &["branch"]).await).to_lowercase()
    }
}

/// Returns a laptop and a phone that share an agent.
async fn pair() -> (Rig, Rig, Remote) {
    let laptop = Rig::new().await;
    let remote = laptop.publish_all().await;
    let phone = laptop.admit(&remote).await;
    (laptop, phone, remote)
}

/// Syncs until each device has all that the others have.
async fn sync_all(devices: &[&Rig]) {
    for device in devices.iter().chain(devices) {
        device.sync_all().await;
    }
}
