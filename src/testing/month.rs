//! Simulates a month of a laptop's use: builds, video calls, breaks, charging, sleep and large downloads.
//! It yields only what the body would see. Load, heat and the disk are read a few times a day, as at turns.

use std::ops::RangeInclusive;

use jiff::{SignedDuration, ZonedDateTime};

use super::simulation::march;
use crate::device::plexus::Observation;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    /// Something adds as much drain as light work causes, and neither heat nor load.
    Drain,
    BusyProcess,
    /// The disk loses 2.5 points a day.
    FillingDisk,
}

impl Fault {
    pub fn days(self) -> RangeInclusive<i8> {
        match self {
            Self::Drain | Self::BusyProcess => 16..=22,
            Self::FillingDisk => 18..=31,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Activity {
    Break,
    Light,
    Call,
    Build,
}

impl Activity {
    /// Returns the drain in points an hour, the load per core, and the temperature.
    fn cost(self) -> [f64; 3] {
        match self {
            Self::Break => [4.0, 0.03, 42.0],
            Self::Light => [9.0, 0.12, 50.0],
            Self::Call => [19.0, 0.45, 68.0],
            Self::Build => [28.0, 1.0, 84.0],
        }
    }
}

/// SplitMix64.
struct Random(u64);

impl Random {
    fn between(&mut self, low: f64, high: f64) -> f64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        low + (high - low) * ((mixed ^ (mixed >> 31)) as f64 / u64::MAX as f64)
    }

    fn chance(&mut self, probability: f64) -> bool {
        self.between(0.0, 1.0) < probability
    }
}

struct Laptop<'a> {
    faults: &'a [Fault],
    random: Random,
    now: ZonedDateTime,
    level: f64,
    disk: f64,
    /// The size of each download in points of the disk, and when it is deleted.
    downloads: Vec<(f64, ZonedDateTime)>,
    state: Observation,
    seen: Vec<(ZonedDateTime, Observation)>,
}

pub fn month(seed: u64, faults: &[Fault]) -> Vec<(ZonedDateTime, Observation)> {
    let mut laptop = Laptop {
        faults,
        random: Random(seed),
        now: march(1, 0, 0),
        level: 100.0,
        disk: 45.0,
        downloads: Vec::new(),
        state: Observation::default(),
        seen: Vec::new(),
    };
    (1..=31).for_each(|day| laptop.day(day));
    laptop.seen
}

impl Laptop<'_> {
    fn day(&mut self, day: i8) {
        // The 1st is a Sunday.
        let sessions: &[(i8, f64)] =
            if day % 7 < 2 { &[(11, 2.0), (19, 2.0)] } else { &[(8, 3.5), (13, 4.5), (20, 1.5)] };
        self.disk += self.random.between(-0.1, 0.3);
        for (hour, hours) in sessions {
            if self.random.chance(0.9) {
                self.now = march(day, *hour, self.random.between(0.0, 59.0) as i8).max(self.now.clone());
                let minutes = 60.0 * hours * self.random.between(0.7, 1.2);
                self.session(minutes as i64);
            }
        }
    }

    /// Wakes the laptop, uses it, and puts it to sleep.
    fn session(&mut self, mut minutes: i64) {
        self.level = if self.random.chance(0.7) { 100.0 } else { self.level - 3.0 };
        self.state.woke_at = Some(self.now.timestamp().to_string().into());
        self.state.is_discharging = self.random.chance(0.65);
        if self.random.chance(0.1) {
            let deleted = &self.now + SignedDuration::from_hours(self.random.between(1.0, 72.0) as i64);
            self.downloads.push((self.random.between(3.0, 12.0), deleted));
        }
        while minutes > 0 {
            let (activity, shortest, longest) = match self.random.between(0.0, 1.0) {
                ..0.09 => (Activity::Call, 25.0, 90.0),
                ..0.27 => (Activity::Build, 3.0, 30.0),
                ..0.45 => (Activity::Break, 5.0, 70.0),
                _ => (Activity::Light, 15.0, 70.0),
            };
            let length = minutes.min(self.random.between(shortest, longest) as i64);
            let effort = self.random.between(0.8, 1.25);
            (0..length).for_each(|_| self.minute(activity, effort));
            minutes -= length;
        }
        self.state.is_discharging = false;
        self.state.is_present = Some(false);
        self.seen.push((self.now.clone(), self.state.clone()));
    }

    fn minute(&mut self, activity: Activity, effort: f64) {
        self.now = &self.now + SignedDuration::from_mins(1);
        let has =
            |fault: Fault| f64::from(self.faults.contains(&fault) && fault.days().contains(&self.now.day()));
        let [drain, load, temperature] = activity.cost();
        let busy = has(Fault::BusyProcess);
        let drain = drain * effort + 9.0 * (has(Fault::Drain) + busy);
        self.level = (self.level + if self.state.is_discharging { -drain } else { 50.0 } / 60.0).min(100.0);
        self.state.is_discharging &= self.level > 15.0;
        self.state.battery_level = Some(self.level.round());
        self.state.is_present = Some(activity != Activity::Break);
        let mut seen = self.state.clone();
        if activity != Activity::Break && self.random.chance(1.0 / 45.0) {
            seen.load = Some(load * self.random.between(0.5, 1.6) + 0.25 * busy);
            seen.temperature = Some((temperature + self.random.between(-5.0, 5.0) + 16.0 * busy).round());
            seen.disk = Some(self.disk_in_use());
        }
        if self.seen.last().is_none_or(|(_, last)| *last != seen) {
            self.seen.push((self.now.clone(), seen));
        }
    }

    fn disk_in_use(&self) -> f64 {
        let downloads =
            self.downloads.iter().filter(|(_, deleted)| *deleted > self.now).map(|(size, _)| size);
        let began = march(*Fault::FillingDisk.days().start(), 0, 0).timestamp();
        let days = (self.now.timestamp().duration_since(began).as_secs_f64() / 86_400.0).max(0.0);
        let leak = 2.5 * days * f64::from(self.faults.contains(&Fault::FillingDisk));
        (self.disk + downloads.sum::<f64>() + leak).ceil().min(100.0)
    }
}
