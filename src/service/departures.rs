//! Saves what the body has learned, and tells the user once of each lasting departure from it.

use std::io;
use std::sync::Arc;

use jiff::Timestamp;
use tokio::sync::Mutex;

use crate::action::notices::{Link, Notices, Notification};
use crate::base::nervous::{self, Event};
use crate::base::persisted::Persisted;
use crate::base::protocol::{Baseline, Topic, wire_name};
use crate::base::{Base, text};
use crate::device::body::{Body, SAVE_INTERVAL};
use crate::device::plexus::Baselines;
use crate::mind::agent::AgentRegistry;

pub struct Departures {
    base: Base,
    body: Arc<Body>,
    notices: Arc<Notices>,
    agents: Arc<AgentRegistry>,
    file: Persisted<Baselines>,
    /// When a save was last due. It stays `None` in a standalone command, which saves nothing.
    saved_at: Mutex<Option<Timestamp>>,
}

impl Departures {
    /// Blocks on disk I/O.
    pub fn load(base: Base, body: Arc<Body>, notices: Arc<Notices>, agents: Arc<AgentRegistry>) -> Self {
        let mut file = Persisted::<Baselines>::load(base.folder.state("baselines.json"));
        body.set_learned(file.loaded().clone());
        Self { base, body, notices, agents, file, saved_at: Mutex::default() }
    }

    /// Never returns. It has no timer, and wakes only when a reading has changed something.
    pub async fn follow(&self) {
        let mut events = self.base.event_bus.listen();
        loop {
            self.body.find_process().await;
            if let Err(error) = self.update().await {
                tracing::warn!("what the body has learned cannot be saved: {error}");
            }
            nervous::next(&mut events, |event| matches!(event, Event::Baselines | Event::Settings)).await;
        }
    }

    /// Saves first and tells afterwards, so that a restart knows of each departure that was told.
    pub async fn update(&self) -> io::Result<()> {
        let mut saved_at = self.saved_at.lock().await;
        let now = self.base.clock.now().timestamp();
        // An error in the config stops the learning, but is no reason to erase what was learned.
        if self.base.settings().require(&["body", "learn"]).is_err() {
            return Ok(());
        }
        if !self.body.is_learning() {
            self.body.set_learned(Baselines::default());
        }
        let learned = self.body.learned();
        let lasting = learned.lasting();
        let before = self.file.read(Baselines::lasting).await;
        let is_due = now.duration_since(*saved_at.get_or_insert(now)).abs() >= SAVE_INTERVAL;
        if is_due || lasting != before || !self.body.is_learning() {
            *saved_at = Some(now);
            // A full disk must still be told, so a failure here is only logged.
            self.file.change(|saved| *saved = learned.summaries()).await;
        }
        for topic in [Topic::Power, Topic::Disk] {
            let id = format!("departure/{}", wire_name(topic));
            if lasting.contains(&topic) {
                self.tell(id, topic).await?;
                continue;
            }
            if before.contains(&topic) {
                self.notices.withdraw(&id).await;
            }
            self.notices.resolve(&id).await?;
        }
        Ok(())
    }

    pub async fn save(&self) {
        if self.saved_at.lock().await.is_some() {
            self.file.change(|saved| *saved = self.body.learned().summaries()).await;
        }
    }

    async fn tell(&self, id: String, topic: Topic) -> io::Result<()> {
        let baselines = self.body.baselines();
        let departures =
            baselines.iter().filter(|it| it.topic == topic).filter_map(Baseline::departure_with_name);
        let lines: Vec<_> = departures.map(|words| text::capitalized(&words) + ".").collect();
        if lines.is_empty() || !self.base.settings().config.notices.concerns {
            return Ok(());
        }
        let link = Link::to_agent(self.agents.default_agent().id.clone());
        let title = "Unusual for this device".to_owned();
        self.notices.send_once(Notification { id, title, text: lines.join(" "), link }).await
    }
}
