//! Syncs schedule files. Every function blocks on disk I/O.
//!
//! A reminder at a time runs on every device. A heartbeat, or a reminder that waits for something on its device,
//! runs on one, and is held on the others. Rules and undos act on a device, and are not synced. Nor is the copy of a
//! remote's reminder, since the remote's name means something only here.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;

use super::shared::{self, Outcome, RunsOn, Schedule};
use crate::action::schedule::{HELD, Job, RemoteCopy, Task};
use crate::base::disk::{self, At};
use crate::base::protocol::AgentId;
use crate::base::text;

type ByName = BTreeMap<String, Schedule>;

/// One agent's schedules on this device.
pub struct ScheduleFolder {
    pub dir: PathBuf,
    pub agent: AgentId,
    pub device: String,
    pub zone: TimeZone,
}

impl ScheduleFolder {
    /// Returns the schedules as the other devices should have them. `base` is what they have.
    pub fn scan(&self, base: &ByName) -> io::Result<ByName> {
        let mut all = ByName::new();
        // The running ones come second, so that one replaces a held one of the same name.
        for (dir, is_held) in [(self.dir.join(HELD), true), (self.dir.clone(), false)] {
            for file in disk::children(&dir)?.iter().filter(|file| disk::is_visible_with(file, "md")) {
                let name = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
                let known = base.get(&name);
                // A file with a typing error has not been deleted, so it counts as unchanged.
                let schedule =
                    self.read(file, is_held, known).or_else(|| known.filter(|_| file.exists()).cloned());
                all.extend(schedule.map(|schedule| (name, schedule)));
            }
        }
        Ok(all)
    }

    fn read(&self, file: &Path, is_held: bool, known: Option<&Schedule>) -> Option<Schedule> {
        let job = self.shareable(file)?;
        let text = text::decode(&std::fs::read(file).ok()?).ok()?;
        let runs_on = match known.map(|known| &known.runs_on) {
            _ if !is_held && job.is_timed_reminder() => RunsOn::Every,
            _ if !is_held => RunsOn::One(self.device.clone()),
            Some(RunsOn::One(other)) if *other != self.device => RunsOn::One(other.clone()),
            _ => RunsOn::None,
        };
        // File systems round times differently, which must not count as a change.
        let modified = known.filter(|known| known.text == text).map_or(job.written, |known| known.modified);
        Some(Schedule { text, modified, runs_on })
    }

    fn shareable(&self, file: &Path) -> Option<Job> {
        Job::read(&self.agent, file, &self.zone)
            .ok()
            .filter(|job| RemoteCopy::parse(&job.name).is_none())
            .filter(|job| {
                matches!(
                    job.task,
                    Task::Reminder { .. } | Task::Brief | Task::Heartbeat { by_subconscious: false }
                )
            })
    }

    /// Makes the changes that lead from `base` to `theirs`. A schedule whose text both sides changed is kept twice.
    pub fn merge(&self, base: &ByName, theirs: &ByName) -> io::Result<()> {
        if base == theirs {
            return Ok(());
        }
        let ours = self.scan(base)?;
        for name in
            base.keys().chain(theirs.keys()).filter(|name| is_file_name(name)).collect::<BTreeSet<_>>()
        {
            match shared::three_way(base.get(name), ours.get(name), theirs.get(name)) {
                Outcome::KeepOurs => continue,
                Outcome::Conflict if ours[name].text != theirs[name].text => self.keep_copy(name)?,
                Outcome::TakeTheirs | Outcome::Conflict => {}
            }
            self.put(name, theirs.get(name))?;
        }
        Ok(())
    }

    fn keep_copy(&self, name: &str) -> io::Result<()> {
        for file in self.files(name).iter().filter(|file| file.exists()) {
            disk::relocate(file, &file.with_file_name(format!("{}.md", text::slug(name))))?;
        }
        Ok(())
    }

    /// Writes or removes a schedule, unless a rule or a file that is being edited has its name.
    fn put(&self, name: &str, schedule: Option<&Schedule>) -> io::Result<()> {
        let [running, held] = self.files(name);
        if running.exists() && self.shareable(&running).is_none() {
            return Ok(());
        }
        let Some(Schedule { text, modified, runs_on }) = schedule else {
            return [running, held].iter().try_for_each(|file| disk::optional(disk::remove(file)).map(drop));
        };
        let runs_here = *runs_on == RunsOn::Every || *runs_on == RunsOn::One(self.device.clone());
        // It is checked among the held ones, so that a rule from elsewhere never runs. Hidden, it is not scanned.
        let draft = held.with_file_name(disk::draft_prefix());
        disk::replace_dated(&draft, text, (*modified).try_into().map_err(io::Error::other).at(&held)?)?;
        let (file, other) =
            if runs_here && self.shareable(&draft).is_some() { (running, held) } else { (held, running) };
        disk::relocate(&draft, &file)?;
        disk::optional(disk::remove(&other)).map(drop)
    }

    /// Returns the paths of a schedule that runs, and of one that is held.
    fn files(&self, name: &str) -> [PathBuf; 2] {
        [self.dir.clone(), self.dir.join(HELD)].map(|dir| dir.join(format!("{name}.md")))
    }
}

fn is_file_name(name: &str) -> bool {
    (1..=250).contains(&name.len()) && !name.starts_with('.') && !name.contains(['/', '\0'])
}
