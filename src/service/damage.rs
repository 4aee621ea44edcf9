//! Tells the owner of each file that was found damaged: what was lost, and how to get it back.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::Service;
use crate::action::notices::{Link, Notification};
use crate::base::folder::Folder;
use crate::base::nervous::{self, Event};
use crate::base::protocol::AgentId;
use crate::base::sync::blocking;
use crate::base::{damage, disk};
use crate::store::memfs::{self, RepoKind};

const RESTORED: &str = "It was restored from its copy, so only an edit that you made by hand can be lost.";
const RELEARNED: &str = "What it held is worked out again, so you need do nothing.";
const LOST: &str = "Souveraine goes on without what it held.";

/// What it means to lose each file.
const LOSSES: [(&str, &str); 26] = [
    ("agent.json", RESTORED),
    ("private.key", RESTORED),
    ("format", "It was written again, and nothing was lost."),
    ("default-agent", "Check with `souveraine agent list` that the right agent is the default."),
    ("current-conversation", "Every conversation is still there. `souveraine conversation list` shows them."),
    ("app-tokens.json", "Apps can no longer connect. Give each a new token: `souveraine token create`."),
    ("labels.json", "Every conversation is still there, but apps will begin new ones."),
    (
        "backlog.json",
        "The background passes will not review the last few turns, which are still in the record.",
    ),
    ("outbox.json", "Notifications that were waiting are lost, and so are reminders that you had snoozed."),
    (
        "schedules.json",
        "Every schedule is still there, but one may run twice or late. See `souveraine schedule list`.",
    ),
    ("running-rules.json", "A rule that was running may not have finished. See `souveraine trail`."),
    ("reflexes.json", "Your own reflexes are lost. Add them again: `souveraine reflex add`."),
    ("spending.json", "That day's cost was counted from nothing again, also for the daily limit."),
    ("atmosphere.json", "The theme is the default again. Choose yours: `souveraine atmosphere set`."),
    ("quiet.json", "Do not disturb is off."),
    ("passes.json", "A heartbeat that was due is lost, and will run at its next time."),
    ("baselines.json", "What is usual for this device is learned again, which takes some weeks."),
    ("push.json", "Your phone may get a reminder twice, or one that you have cancelled."),
    ("reminders-done.json", "Another device may show a reminder that you have done."),
    ("reminders-unrecorded.json", "A reminder that you were sent may be missing from the conversation."),
    ("state.json", "The next sync joins again, and takes the agent's settings from your other devices."),
    ("pushed.json", RELEARNED),
    ("devices.json", RELEARNED),
    ("models.json", RELEARNED),
    ("failures.json", "You may be told of a failure a second time."),
    ("erased.json", "The next sync may repeat a `memory forget`."),
];

/// Something that has been set aside, and what the owner should know of it.
struct Report {
    path: PathBuf,
    text: String,
    /// When it was set aside, since the epoch.
    time: Duration,
}

impl Report {
    fn new(path: PathBuf, what_happened: &str) -> Self {
        let changed = |file: std::fs::Metadata| Duration::new(file.ctime() as u64, file.ctime_nsec() as u32);
        let time = path.metadata().map(changed).unwrap_or_default();
        let text = format!(
            "{what_happened} What was damaged is kept in {}; delete that to end this warning.",
            path.display()
        );
        Self { path, text, time }
    }

    fn of_file(path: PathBuf) -> Option<Self> {
        if disk::is_visible_with(&path, "torn") {
            let name = path.file_stem()?.display();
            let what_happened = format!(
                "The last entry of {name} was cut short, and is left out. Those before it are there."
            );
            return Some(Self::new(path, &what_happened));
        }
        let name = damage::original_name(&path)?;
        let loss = LOSSES.iter().find(|(known, _)| *known == name).map_or(LOST, |(_, loss)| loss);
        let what_happened = format!("The file {name} was damaged. {loss}");
        Some(Self::new(path, &what_happened))
    }

    fn of_memory(dir: &Path) -> Option<Self> {
        let (report, path) = memfs::repair_reports(dir)?;
        Some(Self::new(path, &format!("Memory was repaired. {report}")))
    }
}

impl Service {
    /// Returns a warning for each file that has been set aside since this time.
    pub async fn damage_warnings(&self, since: SystemTime) -> Vec<String> {
        let since = since.duration_since(UNIX_EPOCH).unwrap_or_default();
        let reports = self.damage_reports().await.into_iter();
        reports.filter(|report| report.time >= since).map(|report| report.text).collect()
    }

    /// Sends one notification for each, at the start and whenever memory is repaired.
    pub(super) async fn tell_of_damage(&self) {
        let mut events = self.base.event_bus.listen();
        loop {
            for Report { path, text, time } in self.damage_reports().await {
                let link = Link::to_agent(self.agents.default_agent().id.clone());
                let id =
                    format!("damage/{}", disk::sha256_hex(format!("{} {time:?}", path.display()).as_bytes()));
                let notification =
                    Notification { id, title: "A file of Souveraine was damaged".into(), text, link };
                if let Err(error) = self.notices.send_once(notification).await {
                    tracing::warn!("a notification cannot be saved: {error}");
                }
            }
            nervous::next(&mut events, |event| matches!(event, Event::Damage)).await;
        }
    }

    async fn damage_reports(&self) -> Vec<Report> {
        // Damage to the labels shows only when they are first read.
        for agent in self.agents.all() {
            agent.labels.read(|_| ()).await;
        }
        let folder = self.base.folder.clone();
        let agents = self.agent_ids();
        blocking(move || find(&folder, &agents)).await
    }
}

/// Blocks on disk I/O.
fn find(folder: &Folder, agents: &[AgentId]) -> Vec<Report> {
    let of_agent =
        |id| [folder.profile(id), folder.profile(id).join("conversations"), folder.seed(id), folder.sync(id)];
    let dirs = [folder.root().to_owned(), folder.state(""), folder.state("spending")]
        .into_iter()
        .chain(agents.iter().flat_map(of_agent));
    let files = dirs.flat_map(|dir| disk::children(&dir).unwrap_or_default()).filter_map(Report::of_file);
    let repositories = agents.iter().flat_map(|id| RepoKind::ALL.map(|kind| kind.dir(folder, id)));
    files.chain(repositories.filter_map(|dir| Report::of_memory(&dir))).collect()
}
