//! Sends what nobody saw to an ntfy topic, and so to a phone.
//!
//! A reminder is handed to the server as soon as its time is within the server's reach, and withdrawn once it has
//! been seen. Handing over at logind's `PrepareForSleep` would race NetworkManager, which takes the network down at
//! the same signal, and would miss a flat battery.

mod ntfy;
mod plan;
mod unseen;
mod wording;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;
use ntfy::{Failed, Topic};
use plan::{Sent, Step, Timing, Wanted};
use serde_json::Value;
use tokio::sync::{OnceCell, watch};
use unseen::{Attention, Unseen};
use wording::Wording;
pub use wording::{Upcoming, may_have_text};

use super::outbox::{Kind, Notice};
use super::{Notices, TIME_TO_SHOW};
use crate::base::backoff::Backoff;
use crate::base::config::{self, SecretRef, Settings};
use crate::base::nervous::{self, Event};
use crate::base::persisted::Persisted;
use crate::base::protocol::{Dependency, Health};
use crate::base::sync::{Locked, blocking};
use crate::base::text;
use crate::device::body::wire::SourceError;
use crate::device::plexus::key;

const DEPENDENCY: &str = "push";
const RETRY: Backoff = Backoff::new(Duration::from_secs(5), Duration::from_mins(15));

pub struct Push {
    notices: Arc<Notices>,
    /// It is loaded at first use, so that it costs nothing without `[push]`.
    sent: OnceCell<Persisted<Sent>>,
    failure: Mutex<Option<Failure>>,
}

#[derive(Clone)]
struct Failure {
    error: SourceError,
    /// The requests that failed or were not tried. There are none if the topic could not be looked up.
    steps: Vec<Step>,
    earlier_failures: u32,
    retry_at: Timestamp,
}

impl Push {
    pub fn new(notices: Arc<Notices>) -> Self {
        Self { notices, sent: OnceCell::new(), failure: Mutex::default() }
    }

    /// Keeps the topic up to date forever, while the config names one.
    pub async fn run<F: Future<Output = Vec<Upcoming>>>(
        &self,
        mut settings: watch::Receiver<Arc<Settings>>,
        upcoming: impl Fn() -> F,
    ) {
        loop {
            let current = settings.borrow_and_update().clone();
            if current.config.push.is_on() {
                let topic = Box::pin(self.follow(&current, &upcoming)).await;
                Box::pin(self.leave(&current.config.push, topic)).await;
            } else if settings.changed().await.is_err() {
                return;
            }
        }
    }

    /// Returns at the next reload, with the topic if it was looked up.
    async fn follow<F: Future<Output = Vec<Upcoming>>>(
        &self,
        settings: &Arc<Settings>,
        upcoming: &impl Fn() -> F,
    ) -> Option<Topic> {
        let (config, mut topic) = (&settings.config.push, None);
        let Notices { base, body, changed, .. } = &*self.notices;
        let mut events = base.event_bus.listen();
        let (mut unseen, wording) = (Unseen::default(), Wording { config, mask: &base.mask });
        body.wait_until_ready().await;
        while Arc::ptr_eq(&base.settings(), settings) {
            // A reminder that fires enters the outbox before it leaves the schedules, so those are read first.
            let reminders = upcoming().await;
            let notices = self.waiting_notices().await;
            let (now, attention, network) = (self.notices.now(), self.attention(), self.network());
            let idle_after = settings.config.body.idle_after.0.try_into().unwrap_or_default();
            let waiting = unseen.review(&notices, attention, idle_after, now).into_iter();
            let mut wanted: Vec<_> = waiting.flat_map(|(timing, it)| wording.of_notice(it, timing)).collect();
            let (ahead, within_reach_at) =
                plan::choose_ahead(reminders.iter().map(|it| wording.of_upcoming(it)).collect(), now);
            wanted.extend(ahead);
            self.update(config, &mut topic, &wanted).await;

            let retry_at = self.failure.locked().as_ref().map(|failure| failure.retry_at);
            let dues = notices.iter().filter_map(|notice| notice.due).filter(|due| *due > now);
            let next = dues
                .chain([retry_at, within_reach_at, unseen.next_deadline(now)].into_iter().flatten())
                .min();
            let is_relevant = |event: &Event| match event {
                Event::Beliefs => self.attention() != attention || self.network() != network,
                _ => matches!(event, Event::Schedules | Event::Consent | Event::Settings),
            };
            tokio::select! {
                () = changed.notified() => {}
                () = base.clock.sleep_from(now, next) => {}
                _ = nervous::next(&mut events, is_relevant) => {}
            }
            while events.try_recv().is_ok() {}
            if self.network() != network {
                self.failure.locked().take();
            }
        }
        topic
    }

    /// Tries once to withdraw what was handed over, if the config no longer names this topic.
    async fn leave(&self, config: &config::Push, topic: Option<Topic>) {
        self.failure.locked().take();
        let Some(topic) = topic.filter(|_| self.notices.base.settings().config.push.url != config.url) else {
            return;
        };
        let ids = self.sent().await.change(|sent| sent.take_ahead(self.notices.now())).await;
        let steps: Vec<_> = ids.into_iter().map(|id| Step::Delete { id }).collect();
        if let Err((_, error)) = self.take(&topic, &steps).await {
            tracing::warn!("the former push topic will still deliver its reminders: {error}");
        }
    }

    /// Returns the outbox's notices, with one for each consent request that is open.
    async fn waiting_notices(&self) -> Vec<Notice> {
        let mut notices = self.notices.outbox.read(|outbox| outbox.0.clone()).await;
        // A reminder that is left to another device is not unseen yet.
        for notice in &mut notices {
            notice.due = self.notices.held_until(notice).or(notice.due);
        }
        // The outbox lacks a request while there is no notification server, or while a client shows it, even if
        // that is behind a locked screen.
        let gate = &self.notices.gate;
        let requests = if self.notices.body.is_unattended() { gate.pending() } else { gate.unshown() };
        let known: Vec<_> = notices.extract_if(.., |notice| notice.kind == Kind::Consent).collect();
        for request in requests {
            let due = request.time.checked_add(TIME_TO_SHOW).unwrap_or(request.time);
            let new = Notice::new(request.id, Kind::Consent, request.asker, String::new(), due);
            let known = known.iter().find(|it| it.id == new.id);
            notices.push(known.map_or(new.clone(), |known| Notice { title: new.title, ..known.clone() }));
        }
        notices
    }

    /// Makes the requests that bring the topic in line with `wanted`, unless it is too early to try again.
    async fn update(&self, config: &config::Push, topic: &mut Option<Topic>, wanted: &[Wanted]) {
        let (now, sent) = (self.notices.now(), self.sent().await);
        let is_idle = sent
            .change(|sent| {
                sent.tidy(wanted, now);
                sent.is_empty()
            })
            .await
            && wanted.iter().all(|it| it.timing == Timing::Undecided);
        if is_idle {
            return drop(self.failure.locked().take());
        }
        // A token that was refused may have been replaced where the config refers to it.
        if self
            .failure
            .locked()
            .as_ref()
            .is_some_and(|it| it.error.health == Health::Refused && it.retry_at <= now)
        {
            *topic = None;
        }
        if topic.is_none() && !self.must_wait(&[]) {
            let resolved = Topic::resolve(config, &self.notices.base.settings().environment).await;
            *topic = resolved.map_err(|error| self.fail(Vec::new(), error)).ok();
        }
        let Some(topic) = topic else { return };
        let steps = sent.read(|sent| sent.steps(wanted, |message| topic.fingerprint(message), now)).await;
        if !steps.is_empty() && self.must_wait(&steps) {
            return;
        }
        match self.take(topic, &steps).await {
            Ok(()) => drop(self.failure.locked().take()),
            Err((steps, error)) => self.fail(steps, error),
        }
    }

    /// Goes on after a request that the server refuses, and stops at a failure that the others would meet too. An
    /// error has the steps that remain, and the last cause.
    async fn take(&self, topic: &Topic, steps: &[Step]) -> Result<(), (Vec<Step>, SourceError)> {
        if steps.is_empty() {
            return Ok(());
        }
        let server = topic.connect().map_err(|error| (steps.to_vec(), error))?;
        let (mut remaining, mut cause) = (Vec::new(), None);
        for (index, step) in steps.iter().enumerate() {
            let result = match step {
                Step::Publish { id, message, due: None } => server.publish(id, message, None).await,
                Step::Publish { id, message, due: Some(due) } => {
                    match plan::delay(*due, self.notices.now()) {
                        None => continue,
                        delay => server.publish(id, message, delay).await,
                    }
                }
                Step::Delete { id } => server.delete(id).await,
            };
            match result {
                Ok(()) => {
                    self.sent().await.change(|sent| sent.record(step, |it| topic.fingerprint(it))).await;
                }
                Err(Failed::Request(error)) => {
                    remaining.push(step.clone());
                    cause = Some(error);
                }
                Err(Failed::Server(error)) => return Err(([&remaining, &steps[index..]].concat(), error)),
            }
        }
        cause.map_or(Ok(()), |error| Err((remaining, error)))
    }

    /// Whether all of `steps` have failed too recently. A new one need not wait, since the server may take it.
    fn must_wait(&self, steps: &[Step]) -> bool {
        let now = self.notices.now();
        self.failure.locked().as_ref().is_some_and(|failure| {
            let is_clock_set_back = failure.retry_at > retry_time(failure.earlier_failures, now);
            steps.iter().all(|step| failure.steps.contains(step))
                && failure.retry_at > now
                && !is_clock_set_back
        })
    }

    fn fail(&self, steps: Vec<Step>, error: SourceError) {
        let mut failure = self.failure.locked();
        if failure.as_ref().is_none_or(|earlier| earlier.error.detail != error.detail) {
            tracing::warn!("a push cannot be sent yet: {error}");
        }
        let earlier_failures = failure.as_ref().map_or(0, |it| it.earlier_failures.saturating_add(1));
        let retry_at = retry_time(earlier_failures, self.notices.now());
        *failure = Some(Failure { error, steps, earlier_failures, retry_at });
    }

    /// Reports the last failure, or else what the server holds. It makes no request.
    pub async fn health(&self) -> Option<Dependency> {
        let settings = self.notices.base.settings();
        let config = Some(&settings.config.push).filter(|config| config.is_on())?;
        let failure = self.failure.locked().clone();
        if let Some(Failure { error, retry_at, .. }) = failure {
            let wait = text::format_duration(retry_at.duration_since(self.notices.now()).as_secs().max(1));
            return Some(Dependency::new(DEPENDENCY, error.health, format!("{error}; next try in {wait}")));
        }
        if let SecretRef::Literal(url) = &config.url
            && let Err(error) = Topic::new(url.expose(), None, true)
        {
            return Some(Dependency::new(DEPENDENCY, error.health, error.detail));
        }
        let detail = match self.sent().await.read(|sent| sent.count_ahead(self.notices.now())).await {
            0 => "nothing waits to be sent".into(),
            1 => "1 reminder is handed over".into(),
            count => format!("{count} reminders are handed over"),
        };
        Some(Dependency::new(DEPENDENCY, Health::Live, detail))
    }

    /// Tests the address, the token and the server's version, by deleting a message that does not exist.
    pub async fn examine(&self) -> Option<Dependency> {
        let settings = self.notices.base.settings();
        let config = Some(&settings.config.push).filter(|config| config.is_on())?;
        let test = async {
            let topic = Topic::resolve(config, &settings.environment).await?;
            topic.connect()?.delete("doctor").await.map_err(Failed::cause)
        };
        Some(match test.await {
            Ok(()) => Dependency::new(DEPENDENCY, Health::Live, "the ntfy topic can be written to"),
            Err(error) => Dependency::new(DEPENDENCY, error.health, error.detail)
                .fixed_by("Check [push] in the config, and the ntfy server. Pushes wait until then."),
        })
    }

    async fn sent(&self) -> &Persisted<Sent> {
        let file = self.notices.base.folder.state("push.json");
        self.sent.get_or_init(|| blocking(|| Persisted::load(file))).await
    }

    fn attention(&self) -> Attention {
        let body = &self.notices.body;
        Attention {
            is_away: self.notices.body.is_unattended(),
            is_idle: body.value(key::IDLE) == true,
            is_busy: body.value(key::INTERRUPTIBLE) == false,
        }
    }

    /// Returns the beliefs whose change makes another try worth while.
    fn network(&self) -> [Value; 2] {
        [key::CONNECTIVITY, key::WOKE_AT].map(|key| self.notices.body.value(key))
    }
}

fn retry_time(earlier_failures: u32, now: Timestamp) -> Timestamp {
    now.checked_add(RETRY.delay(earlier_failures)).unwrap_or(now)
}
