//! A test harness that runs the whole service with a manual clock and a scripted model.

use std::sync::Arc;

use jiff::{SignedDuration, ZonedDateTime};
use serde_json::Value;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::model::{Model, Request};
use super::soon;
use crate::action::schedule::{NewJob, Task};
use crate::base::clock::Clock;
use crate::base::config::Settings;
use crate::base::folder::Holder;
use crate::base::nervous::{self, Event};
use crate::base::protocol::{Caller, CallerRole, Pass, PassInfo, ScheduleInfo, Urgency};
use crate::device::body::source_names;
use crate::mind::agent::{Agent, Message};
use crate::service::Service;
use crate::store::inbox;
use crate::store::memfs::{Author, Edit, MemPath};

/// In this zone the clocks go forward on the 8th of March 2093, and back on the 29th.
const ZONE: &str = "CET-1CEST,M3.2.0,M3.5.0/3";

pub struct Simulation {
    pub model: Model,
    time: watch::Sender<ZonedDateTime>,
    service: Option<Arc<Service>>,
    background: Option<(CancellationToken, AbortOnDropHandle<()>)>,
    home: tempfile::TempDir,
}

/// Returns a time in March 2093, which is later than any real file's timestamp.
pub fn march(day: i8, hour: i8, minute: i8) -> ZonedDateTime {
    jiff::civil::date(2093, 3, day)
        .at(hour, minute, 0, 0)
        .to_zoned_datetime(jiff::tz::TimeZone::posix(ZONE).unwrap())
        .unwrap()
}

/// Returns a time six years ahead plus `minutes`, as a wrong clock might show.
pub fn years_ahead(minutes: i64) -> ZonedDateTime {
    &march(1, 0, 0) + SignedDuration::from_mins(6 * 365 * 24 * 60 + minutes)
}

pub fn pass_of(request: &Request) -> Option<Pass> {
    let opening = request.system().lines().next().unwrap();
    Pass::ALL.into_iter().find(|pass| opening.contains(&crate::base::protocol::wire_name(pass)))
}

impl Simulation {
    /// Starts the service. `more` is appended to the config, inside the `[consciousness]` table.
    pub async fn begin(more: &str) -> Self {
        let model = Model::start().await;
        let home = tempfile::tempdir().unwrap();
        let gateway = format!("base_url = \"{}/v1\"\nprimary_model = \"played\"\nmax_retries = 0", model.url);
        let config = format!("[bifrost]\n{gateway}\n[consciousness]\n{more}");
        crate::base::disk::replace(&home.path().join(".souveraine/config.toml"), config).unwrap();
        let mut sim =
            Self { model, time: watch::Sender::new(march(1, 0, 0)), service: None, background: None, home };
        sim.restart().await;
        sim
    }

    /// Ends the schedules, passes and other background work. Turns still run.
    pub async fn stop_background(&mut self) {
        if let Some((stop, running)) = self.background.take() {
            stop.cancel();
            soon("the background work to end", running).await.unwrap();
        }
    }

    pub async fn stop(&mut self) {
        self.stop_background().await;
        if let Some(service) = self.service.take() {
            service.shut_down().await;
        }
    }

    pub async fn restart(&mut self) {
        self.stop().await;
        let variables = [
            ("HOME", self.home.path().display().to_string()),
            ("SOUVERAINE_BODY_OFF", source_names().join(",")),
        ];
        let settings =
            Settings::load(variables.map(|(name, value)| (name.to_owned(), value)).into_iter().collect())
                .unwrap();
        settings.folder.prepare().unwrap();
        let lock = settings.folder.wait_for_lock(Holder::Service).unwrap();
        let service = Service::start(settings, lock, Clock::Manual(self.time.clone())).await.unwrap();
        self.service = Some(service.clone());
        let stop = CancellationToken::new();
        let stopped = stop.clone();
        let running = tokio::spawn(async move { Box::pin(service.run_background(&stopped)).await });
        self.background = Some((stop, AbortOnDropHandle::new(running)));
    }

    pub fn service(&self) -> &Arc<Service> {
        self.service.as_ref().unwrap()
    }

    pub fn agent(&self) -> Arc<Agent> {
        self.service().agents.default_agent()
    }

    /// Sets the clock without simulating the time in between, as after a suspend.
    pub fn jump_to(&self, time: ZonedDateTime) {
        self.time.send_replace(time);
    }

    /// Waits until no job is due after `time`. Until the run log has the new time, the service would seem
    /// idle.
    pub async fn until_no_job_is_after(&self, time: ZonedDateTime) {
        let schedules = &self.service().schedules;
        let agent = self.agent().id.clone();
        let is_far = |job: &ScheduleInfo| job.next > Some(time.timestamp());
        soon("the book to be put right", async {
            while schedules.list(&agent).await.0.iter().any(is_far) {}
        })
        .await;
    }

    /// Advances the clock to `end` in half-hour steps, and lets the work of each step finish.
    pub async fn run_until(&self, end: ZonedDateTime) {
        loop {
            soon("the service to rest", async { while !self.is_at_rest().await {} }).await;
            let now = self.time.borrow().clone();
            if now >= end {
                return;
            }
            self.jump_to((&now + SignedDuration::from_mins(30)).min(end.clone()));
        }
    }

    /// Checks each stage in the order that work passes through them, so that none slips between two checks.
    async fn is_at_rest(&self) -> bool {
        let agent = self.agent();
        let now = self.time.borrow().timestamp();
        let (jobs, _) = self.service().schedules.list(&agent.id).await;
        jobs.iter()
            .filter(|job| !job.file.is_empty())
            .flat_map(|job| [job.next, job.expires])
            .flatten()
            .all(|time| time > now)
            && self.service().notices.unrecorded.is_empty().await
            && self.service().consciousness.is_at_rest().await
            && agent.memory.with(|store| inbox::waiting(store, Urgency::High)).await.unwrap().is_empty()
    }

    pub async fn say(&self, text: &str) {
        self.say_as(CallerRole::Agent, text).await;
    }

    pub async fn say_as(&self, role: CallerRole, text: &str) {
        let mut events = self.service().base.event_bus.listen();
        let message = Message { text: text.into(), role, ..Message::default() };
        self.agent().send("", message).await.unwrap();
        soon("the turn to end", nervous::next(&mut events, |event| matches!(event, Event::Backlog))).await;
    }

    pub async fn schedule(&self, when: &str, text: &str, task: Task) {
        let job = NewJob::new(when, text, task);
        let request = crate::action::Request::AddJob { agent: &self.agent().id, job };
        let outcome = self.service().dispatcher.dispatch(&Caller::Owner, request).await;
        assert!(outcome.went_ahead(), "{outcome:?}");
    }

    /// Returns `field` of each entry of type `kind` in the current conversation.
    pub async fn recorded(&self, kind: &str, field: &str) -> Vec<Value> {
        let entries = self.agent().history("", None, usize::MAX).await.unwrap().entries;
        entries.into_iter().filter(|entry| entry["type"] == kind).map(|entry| entry[field].clone()).collect()
    }

    pub async fn read(&self, path: &'static str) -> String {
        self.agent().memory.with(|store| store.read(&MemPath::parse(path)?)).await.unwrap()
    }

    pub async fn write(&self, path: &str, text: &str) {
        let path = MemPath::parse(path).unwrap();
        let edit = Edit::Append(text.into());
        self.agent().memory.with(move |store| store.edit(&path, &edit, &Author::Owner)).await.unwrap();
    }

    pub async fn status(&self, pass: Pass) -> PassInfo {
        self.service()
            .consciousness
            .status(&self.agent())
            .await
            .into_iter()
            .find(|it| it.name == pass)
            .unwrap()
    }

    pub fn requests(&self, pass: Pass) -> Vec<Request> {
        self.model.requests().into_iter().filter(|request| pass_of(request) == Some(pass)).collect()
    }
}
