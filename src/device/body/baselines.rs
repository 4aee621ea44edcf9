//! The body's baselines: feeds them, and finds the process that a departure began with.

use jiff::{SignedDuration, Timestamp, ZonedDateTime};

use super::Body;
use super::wire::processes::{self, Process, TICKS_PER_SECOND};
use crate::base::nervous::Event;
use crate::base::protocol::{Baseline, Topic};
use crate::base::sync::{Locked, blocking};
use crate::device::plexus::{Baselines, Beliefs, Observation};

/// What was learned is saved this often, and only when a reading comes anyway.
pub const SAVE_INTERVAL: SignedDuration = SignedDuration::from_hours(6);
/// A process that has used less of one core than this, over its life, explains no departure.
const MIN_PROCESSOR_SHARE: f64 = 0.25;

#[derive(Default)]
pub struct Learning {
    baselines: Baselines,
    /// The lasting topics and the onset at the last `Event::Baselines`, and the time of that.
    announced: (Vec<Topic>, Option<(Timestamp, Timestamp)>),
    announced_at: Option<Timestamp>,
    /// The id and name of the process that the present departure began with. It is never saved.
    process: Option<(i32, String)>,
}

impl Learning {
    /// Returns whether there is something to tell or to save.
    fn observe(&mut self, beliefs: &Beliefs, now: &ZonedDateTime) -> bool {
        let time = now.timestamp();
        self.baselines.observe(&Observation::of(beliefs), now);
        let state = (self.baselines.lasting(), self.baselines.onset(time));
        let is_save_due = time.duration_since(*self.announced_at.get_or_insert(time)).abs() >= SAVE_INTERVAL;
        if state == self.announced && !is_save_due {
            return false;
        }
        self.process.take_if(|_| state.1 != self.announced.1);
        self.announced = state;
        self.announced_at = Some(time);
        true
    }
}

impl Body {
    pub(super) fn learn(&self, beliefs: &Beliefs) {
        if self.is_learning() && self.learning.locked().observe(beliefs, &self.clock.now()) {
            self.event_bus.publish(&Event::Baselines);
        }
    }

    pub fn is_learning(&self) -> bool {
        self.settings.borrow().config.body.learn
    }

    pub fn learned(&self) -> Baselines {
        self.learning.locked().baselines.clone()
    }

    pub fn set_learned(&self, baselines: Baselines) {
        *self.learning.locked() = Learning { baselines, ..Learning::default() };
    }

    /// Returns what is usual now, and what departs from it. It is empty if learning is turned off.
    pub fn baselines(&self) -> Vec<Baseline> {
        if !self.is_learning() {
            return Vec::new();
        }
        let learning = self.learning.locked();
        let mut all = learning.baselines.describe(&self.clock.now());
        if let Some(first) = all.iter_mut().find(|it| it.topic == Topic::Power && it.departure.is_some()) {
            (first.pid, first.process) = learning.process.clone().unzip();
        }
        all
    }

    /// Looks for the process that the present departure began with. Without a departure it reads nothing.
    pub async fn find_process(&self) {
        if self.learning.locked().baselines.onset(self.now()).is_some() {
            self.choose_process(blocking(|| processes::all().collect()).await);
        }
    }

    /// Chooses the busiest of the processes that started when the present departure did.
    pub fn choose_process(&self, running: Vec<Process>) {
        let now = self.now();
        let mut learning = self.learning.locked();
        let Some((from, to)) = learning.baselines.onset(now) else { return };
        let share = |it: &Process| {
            it.ticks as f64 / ((now.as_second() - it.started).max(1) * TICKS_PER_SECOND) as f64
        };
        let busiest = running
            .into_iter()
            .filter(|it| (from.as_second()..=to.as_second()).contains(&it.started))
            .filter(|it| share(it) >= MIN_PROCESSOR_SHARE)
            .max_by(|a, b| share(a).total_cmp(&share(b)));
        learning.process = busiest.map(|it| (it.id, it.name.replace(char::is_control, " ")));
    }
}
