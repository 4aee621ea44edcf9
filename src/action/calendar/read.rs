//! Turns one calendar's texts into its agenda. Every function blocks.

use std::ops::Range;
use std::path::Path;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::client::MAX_BYTES;
use super::expand::expand;
use super::files;
use super::ics::{self, Component};
use super::remote::Contents;
use crate::base::config::Calendar;
use crate::base::protocol::Agenda;

const MAX_PROBLEMS: usize = 5;

pub struct Reader {
    name: String,
    calendar: Calendar,
    zone: TimeZone,
    pub components: Vec<Component>,
    problems: Vec<String>,
}

impl Reader {
    pub fn new(name: &str, calendar: &Calendar, zone: &TimeZone) -> Self {
        Self {
            name: name.to_owned(),
            calendar: calendar.clone(),
            zone: zone.clone(),
            components: Vec::new(),
            problems: Vec::new(),
        }
    }

    pub fn add_files(&mut self, path: &Path) -> Result<(), String> {
        let mut room = MAX_BYTES;
        let listing = files::list(path)?;
        let mut failures = Vec::new();
        for file in &listing.files {
            let added = files::read(file, &mut room).and_then(|text| self.add(&text, None));
            failures.extend(added.err().map(|why| format!("{}: {why}", file.display())));
        }
        if !failures.is_empty() && failures.len() == listing.files.len() {
            return Err(failures.swap_remove(0));
        }
        self.problems.extend(listing.problems.into_iter().chain(failures));
        Ok(())
    }

    pub fn add_remote(&mut self, contents: &Contents) -> Result<(), String> {
        match contents {
            Contents::Feed(feed) => {
                self.add(&feed.text, None)?;
                self.components.iter_mut().for_each(|component| component.event.is_from_others = true);
            }
            Contents::Caldav(collections) => {
                for (href, item) in collections.iter().flat_map(|collection| &collection.items) {
                    if let Err(why) = self.add(&item.text, Some(href)) {
                        self.problems.push(format!("an event is left out: {why}"));
                    }
                }
            }
        }
        Ok(())
    }

    pub fn add(&mut self, text: &str, href: Option<&str>) -> Result<(), String> {
        let parsed = ics::parse(text, self.calendar.username.as_deref(), &self.zone)?;
        self.problems.extend(parsed.problems);
        for mut component in parsed.components {
            component.event.calendar.clone_from(&self.name);
            component.event.href = href.map(str::to_owned);
            component.event.busy &= self.calendar.busy;
            component.event.is_from_others |= !self.calendar.busy;
            self.components.push(component);
        }
        Ok(())
    }

    pub fn agenda(mut self, period: &Range<Timestamp>) -> Result<Agenda, String> {
        let events = expand(&self.components, period, &self.zone)?.into_iter().map(|it| it.event).collect();
        if self.problems.len() > MAX_PROBLEMS {
            let more = self.problems.split_off(MAX_PROBLEMS).len();
            self.problems.push(format!("{more} more cannot be read"));
        }
        let problems =
            self.problems.iter().map(|problem| format!("In the calendar {}, {problem}.", self.name));
        Ok(Agenda { events, problems: problems.collect(), ..Agenda::default() })
    }
}
