//! Learns at which hours the user is usually here. Of earlier days it keeps only a count for each hour.

use jiff::civil::{Date, Weekday};
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};

use super::MIN_DAYS;
use crate::base::protocol::{Baseline, Topic};
use crate::base::text;

/// At this number of days all counts are halved, so that old habits fade.
const MAX_DAYS: u8 = 40;
/// An hour is unusual if the user was here then, or in the hour before or after, on under this share of days.
const RARE: f64 = 0.1;
/// A presence that seems unbroken for longer has a sleep in it that nothing reported.
const MAX_UNBROKEN: SignedDuration = SignedDuration::from_hours(6);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hours {
    weekdays: Counts,
    weekends: Counts,
    /// The latest day on which the user was here, with a bit for each hour. It is counted once it is over.
    latest: Option<(Date, u32)>,
    /// The time of the last observation, if the user was here then.
    #[serde(skip)]
    present_at: Option<Timestamp>,
}

/// On how many days the user was here at all, and on how many of those in each hour.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Counts {
    days: u8,
    by_hour: [u8; 24],
}

impl Hours {
    pub fn observe(&mut self, is_present: bool, now: &ZonedDateTime) {
        let time = now.timestamp();
        let before = std::mem::replace(&mut self.present_at, is_present.then_some(time));
        // Nothing reports a presence that goes on, so the hours since the last observation count too.
        let unbroken =
            before.map(|it| time.duration_since(it)).filter(|it| it.is_positive() && *it < MAX_UNBROKEN);
        for hours in (0..=unbroken.map_or(-1, |span| span.as_hours())).rev() {
            if let Ok(earlier) = time.checked_sub(SignedDuration::from_hours(hours)) {
                self.mark(&earlier.to_zoned_datetime(now.time_zone().clone()));
            }
        }
        if is_present {
            self.mark(now);
        }
    }

    pub fn forget_presence(&mut self) {
        self.present_at = None;
    }

    pub fn describe(&self, now: &ZonedDateTime) -> Baseline {
        let (counts, days) = if is_weekend(now.date()) {
            (&self.weekends, "at weekends")
        } else {
            (&self.weekdays, "on weekdays")
        };
        let days_needed = MIN_DAYS.saturating_sub(counts.days.into());
        let hour = now.hour() as usize;
        let is_rare = [hour + 23, hour, hour + 1].iter().all(|hour| counts.share(hour % 24) < RARE);
        let departs = days_needed == 0 && is_rare && self.present_at.is_some();
        Baseline {
            usual: (days_needed == 0).then(|| format!("{} {days}", counts.usual_hours())),
            departure: departs.then(|| "the user is rarely here at this hour".into()),
            ..Baseline::new("presence", Topic::Presence, days_needed)
        }
    }

    fn mark(&mut self, time: &ZonedDateTime) {
        if let Some((day, hours)) = self.latest.take_if(|(day, _)| *day != time.date()) {
            if is_weekend(day) { &mut self.weekends } else { &mut self.weekdays }.add(hours);
        }
        self.latest.get_or_insert((time.date(), 0)).1 |= 1 << time.hour();
    }
}

impl Counts {
    fn add(&mut self, hours: u32) {
        if self.days >= MAX_DAYS {
            self.by_hour.iter_mut().chain([&mut self.days]).for_each(|count| *count /= 2);
        }
        self.days += 1;
        for (hour, count) in self.by_hour.iter_mut().enumerate() {
            *count = count.saturating_add((hours & (1 << hour) != 0).into());
        }
    }

    fn share(&self, hour: usize) -> f64 {
        f64::from(self.by_hour[hour]) / f64::from(self.days.max(1))
    }

    /// Lists the hours at which the user is here on most days, as in `9:00–12:00, 13:00–18:00`.
    fn usual_hours(&self) -> String {
        let hours: Vec<_> = (0..24).filter(|hour| self.share(*hour) >= 0.5).collect();
        let spans = hours.chunk_by(|a, b| a + 1 == *b);
        let list = text::list(spans.map(|span| format!("{}:00–{}:00", span[0], span[0] + span.len())));
        if list.is_empty() { "no regular hours".into() } else { list }
    }
}

fn is_weekend(day: Date) -> bool {
    matches!(day.weekday(), Weekday::Saturday | Weekday::Sunday)
}
