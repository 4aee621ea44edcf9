//! Finds the occurrences of events in a period.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ToSpan};

use super::ics::{Component, Repeat};
use super::time::Moment;
use crate::base::protocol::CalendarEvent;

const MAX_OCCURRENCES: usize = 50_000;
/// The limit on the days and times that the rules of one calendar may be tested against.
const MAX_STEPS: usize = 10_000_000;
const TOO_MANY: &str = "it has too many events in that period";

pub struct Occurrence<'a> {
    pub component: &'a Component,
    pub event: CalendarEvent,
}

/// Returns the occurrences that overlap `period`, in no order. `zone` is the device's.
pub fn expand<'a>(
    components: &'a [Component],
    period: &Range<Timestamp>,
    zone: &TimeZone,
) -> Result<Vec<Occurrence<'a>>, String> {
    let mut by_uid = BTreeMap::<_, Vec<_>>::new();
    for (position, component) in components.iter().enumerate() {
        by_uid
            .entry((&component.uid, component.uid.is_empty().then_some(position)))
            .or_default()
            .push(component);
    }
    let mut expansion = Expansion { period, zone, found: Vec::new(), steps: 0 };
    by_uid.values().try_for_each(|related| expansion.add_related(related))?;
    let mut found = expansion.found;
    // A folder may hold two copies of one event.
    let mut ids = HashSet::new();
    found.retain(|it| ids.insert((it.event.id.clone(), &it.component.uid)));
    Ok(found)
}

/// Returns the day that an event's id begins with.
pub fn day_of(id: &str) -> Option<Date> {
    id.split('-').next()?.parse().ok()
}

fn last_start(series: &Component, repeat: &Repeat, zone: &TimeZone) -> Option<DateTime> {
    repeat.until.as_ref().map(|until| match until.timestamp(zone) {
        Some(time) if !series.start.is_date => zone.to_datetime(time),
        _ => until.civil,
    })
}

struct Expansion<'a, 'b> {
    period: &'b Range<Timestamp>,
    zone: &'b TimeZone,
    found: Vec<Occurrence<'a>>,
    steps: usize,
}

impl<'a> Expansion<'a, '_> {
    /// Adds the components that share a UID. Of two versions of the same thing, the later counts.
    fn add_related(&mut self, related: &[&'a Component]) -> Result<(), String> {
        let mut changed = BTreeMap::new();
        let mut in_order = related.to_vec();
        in_order.sort_by_key(|component| component.sequence);
        for (component, original) in in_order.iter().filter_map(|it| Some((*it, it.replaces.as_ref()?))) {
            changed.insert(original.timestamp(self.zone), component);
        }
        in_order.retain(|component| component.replaces.is_none());
        let latest = in_order.last().map(|series| (series.sequence, series.is_cancelled));
        if latest.is_some_and(|(_, is_cancelled)| is_cancelled) {
            return Ok(());
        }
        for series in in_order.into_iter().filter(|it| Some((it.sequence, it.is_cancelled)) == latest) {
            self.spend(changed.len())?;
            let replaced = changed.values().filter_map(|component| component.replaces.as_ref());
            self.add_series(series, series.excluded.iter().chain(replaced))?;
        }
        changed.values().filter(|it| !it.is_cancelled).try_for_each(|it| self.add(it, &it.start, it.length))
    }

    fn add_series<'m>(
        &mut self,
        series: &'a Component,
        skipped: impl Iterator<Item = &'m Moment>,
    ) -> Result<(), String> {
        let zone = series.start.zone.as_ref().unwrap_or(self.zone).clone();
        // Programs name an occurrence by its day or by its time, whichever kind the series is of.
        let (days, times): (Vec<_>, Vec<_>) = skipped.partition(|it| it.is_date || series.start.is_date);
        let days: HashSet<_> = days.iter().map(|moment| moment.civil.date()).collect();
        let times: HashSet<_> = times.iter().map(|moment| moment.timestamp(&zone)).collect();
        // A program that cuts a series before its first occurrence leaves a rule that ends before it starts.
        let is_cut =
            |repeat: &Repeat| last_start(series, repeat, &zone).is_some_and(|last| last < series.start.civil);
        let has_first = series.repeats.is_empty() || !series.repeats.iter().all(is_cut);
        let mut starts = Vec::from_iter(has_first.then(|| (series.start.clone(), None)));
        starts.extend(series.added.iter().cloned());
        for repeat in &series.repeats {
            let repeated = self.repetitions(series, repeat, &zone)?;
            starts.extend(repeated.into_iter().map(|civil| (Moment { civil, ..series.start.clone() }, None)));
        }
        starts.retain(|(start, _)| {
            !days.contains(&start.civil.date()) && !times.contains(&start.timestamp(&zone))
        });
        starts.iter().try_for_each(|(start, length)| self.add(series, start, length.unwrap_or(series.length)))
    }

    /// Returns the starts after the first that may touch the period.
    fn repetitions(
        &mut self,
        series: &Component,
        repeat: &Repeat,
        zone: &TimeZone,
    ) -> Result<Vec<DateTime>, String> {
        let start = series.start.civil;
        let until = last_start(series, repeat, zone);
        let last =
            zone.to_datetime(self.period.end).saturating_add(1.day()).min(until.unwrap_or(DateTime::MAX));
        let first = zone.to_datetime(self.period.start).saturating_sub(series.length).saturating_sub(1.day());
        // A count can only be followed from the beginning.
        let first_day = if repeat.count.is_some() { start } else { first.max(start) }.date();
        let mut left = repeat.count.map_or(usize::MAX, |count| count as usize - 1);
        let mut starts = Vec::new();
        for day in first_day.series(1.day()).take_while(|day| *day <= last.date()) {
            let times = repeat.rule.times_on(day, start);
            self.spend(1 + times.len() + repeat.rule.cost())?;
            let times = times.into_iter().map(|time| day.to_datetime(time));
            for time in times.filter(|time| *time > start && *time <= last).take(left) {
                left -= 1;
                starts.extend((time >= first).then_some(time));
            }
            if starts.len() > MAX_OCCURRENCES {
                return Err(TOO_MANY.into());
            }
            if left == 0 {
                break;
            }
        }
        Ok(starts)
    }

    fn spend(&mut self, steps: usize) -> Result<(), String> {
        self.steps += steps;
        if self.steps > MAX_STEPS { Err(TOO_MANY.into()) } else { Ok(()) }
    }

    fn add(&mut self, component: &'a Component, start: &Moment, length: Span) -> Result<(), String> {
        let Some((start, end)) = self.times(component, start, length) else { return Ok(()) };
        if start >= self.period.end || (end <= self.period.start && start < self.period.start) {
            return Ok(());
        }
        if self.found.len() >= MAX_OCCURRENCES {
            return Err(TOO_MANY.into());
        }
        let identity =
            format!("{}\n{}\n{}\n{start}", component.event.calendar, component.uid, component.event.summary);
        let day = self.zone.to_datetime(start).strftime("%Y%m%d");
        let id = format!("{day}-{:08x}", crc32fast::hash(identity.as_bytes()));
        self.found.push(Occurrence {
            component,
            event: CalendarEvent { start, end, id, ..component.event.clone() },
        });
        Ok(())
    }

    fn times(&self, component: &Component, start: &Moment, length: Span) -> Option<(Timestamp, Timestamp)> {
        let mut first = start.in_zone(component.start.zone.as_ref().unwrap_or(self.zone))?;
        // The year 9999 stands for "no end", and is past what a timestamp holds.
        let mut last = first.checked_add(length).or_else(|_| first.checked_add(100.years())).ok()?;
        // Outlook may give a day as midnight to midnight in the organizer's zone, or in UTC.
        if component.event.all_day {
            let day = first.checked_add(12.hours()).ok()?.date();
            let end = last.checked_add(12.hours()).ok()?.date().max(day.tomorrow().ok()?);
            first = day.to_zoned_datetime(self.zone.clone()).ok()?;
            last = end.to_zoned_datetime(self.zone.clone()).ok()?;
        }
        Some((first.timestamp(), last.timestamp()))
    }
}
