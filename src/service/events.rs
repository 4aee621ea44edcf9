//! The event log: one JSON line per event, in one file per day. It holds no conversation or memory text.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::civil::Date;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::action::atmosphere::Atmosphere;
use crate::action::authority::Gate;
use crate::base::Base;
use crate::base::disk::{self, At};
use crate::base::nervous::{Event, TurnEvent};
use crate::base::protocol::{Kind, Object};
use crate::base::sync::blocking;
use crate::device::body::Body;
use crate::device::plexus::key::{self, Key};
use crate::store::record::Backwards;

const KEPT_DAYS: i64 = 30;
/// Logging these beliefs would record what the user looks at, or fill the log with noise.
const UNLOGGED: [Key; 7] =
    [key::FOCUS, key::FOCUS_TITLE, key::LIGHT, key::LOAD, key::MEMORY, key::TEMPERATURE, key::TIME_LEFT];

/// The parts whose state the log quotes.
pub struct EventLog {
    pub base: Base,
    pub body: Arc<Body>,
    pub gate: Arc<Gate>,
    pub atmosphere: Arc<Atmosphere>,
}

impl EventLog {
    /// Writes events until the service stops. It never fsyncs, since the record and the trail are the durable
    /// history.
    pub async fn write(self, mut events: mpsc::Receiver<Event>) {
        let mut beliefs = Object::new();
        let mut last_pruned = None;
        while let Some(event) = events.recv().await {
            let now = self.base.clock.now();
            let is_last = matches!(event, Event::Stopping);
            let Some(Value::Object(fields)) = self.describe(event, &mut beliefs) else { continue };
            let line: Object =
                [("time".to_owned(), json!(now.timestamp()))].into_iter().chain(fields).collect();
            let dir = self.base.folder.events();
            let today = now.date();
            let text = format!("{}\n", json!(line));
            let is_new_day = last_pruned.replace(today) != Some(today);
            if let Err(error) = blocking(move || append(&dir, today, &text, is_new_day)).await {
                tracing::debug!("the event log cannot be written: {error}");
            }
            if is_last {
                return;
            }
            self.base.event_bus.publish(&Event::Logged(line));
        }
    }

    /// Returns the fields to log for an event, if any. `beliefs` holds the values that were last logged.
    fn describe(&self, event: Event, beliefs: &mut Object) -> Option<Value> {
        Some(match event {
            Event::Turn { turn, .. } if turn.is_incognito() => return None,
            Event::Turn { agent, turn, event, .. } => match event {
                TurnEvent::Finished { outcome, .. } => {
                    json!({"type": "turn", "agent": agent, "turn": turn, "outcome": outcome})
                }
                TurnEvent::Recorded { conversation, entry } if matches!(entry.kind, Kind::User { .. }) => {
                    json!({"type": "message", "agent": agent, "conversation": conversation, "turn": turn})
                }
                _ => return None,
            },
            Event::Beliefs => {
                let mut changed = Object::new();
                for key in key::ALL.iter().filter(|key| !UNLOGGED.contains(key)) {
                    let value = self.body.value(*key);
                    let previous = beliefs.insert(key.name.to_owned(), value.clone()).unwrap_or_default();
                    if previous != value {
                        changed.insert(key.name.to_owned(), value);
                    }
                }
                if changed.is_empty() {
                    return None;
                }
                json!({"type": "beliefs", "changed": changed})
            }
            Event::Memory { agent, commit } => json!({"type": "memory", "agent": agent, "commit": commit}),
            Event::Pass { agent, pass, outcome } => {
                json!({"type": "pass", "agent": agent, "pass": pass, "outcome": outcome.map_or(json!("begun"), |it| json!(it))})
            }
            Event::Surfaced { agent, conversation, thought } => {
                json!({"type": "thought", "agent": agent, "conversation": conversation, "thought": thought.id, "urgency": thought.urgency})
            }
            Event::Opened { agent, conversation } => {
                json!({"type": "opened", "agent": agent, "conversation": conversation})
            }
            Event::Due { agent, kind } => json!({"type": "schedule", "agent": agent, "kind": kind}),
            Event::Trail { action } => json!({"type": "action", "action": action}),
            Event::Consent => json!({"type": "consent", "pending": self.gate.pending().len()}),
            Event::Concerns => {
                json!({"type": "concerns", "names": self.body.concerns().descriptions.keys().collect::<Vec<_>>()})
            }
            Event::Atmosphere => json!({"type": "atmosphere", "name": self.atmosphere.current().theme.name}),
            Event::Agents => json!({"type": "agents"}),
            Event::Surfaces => json!({"type": "surfaces"}),
            Event::Settings => json!({"type": "reloaded"}),
            Event::Stopping => json!({"type": "stopped"}),
            Event::Agent { .. }
            | Event::Received { .. }
            | Event::Backlog
            | Event::Baselines
            | Event::Unindexed
            | Event::Damage
            | Event::Sources
            | Event::Schedules
            | Event::Logged(_) => {
                return None;
            }
        })
    }
}

/// Returns the last `limit` lines, oldest first. This does blocking disk I/O.
pub fn recent(dir: &Path, today: Date, limit: usize) -> io::Result<Vec<Object>> {
    // A time zone change can date a file one day ahead. A later date means that the clock was wrong.
    let is_plausible = |(day, _): &&(Date, _)| day.duration_since(today).as_hours() <= 24;
    let mut lines = Vec::new();
    for (_, file) in days(dir)?.iter().rev().filter(is_plausible) {
        let parsed = Backwards::open(file)?
            .map_while(Result::ok)
            .filter_map(|line| serde_json::from_slice(&line).ok());
        lines.extend(parsed.take(limit - lines.len()));
    }
    lines.reverse();
    Ok(lines)
}

fn append(dir: &Path, today: Date, line: &str, is_new_day: bool) -> io::Result<()> {
    disk::create_dirs(dir)?;
    if is_new_day {
        prune(dir, today)?;
    }
    let path = dir.join(format!("events-{today}.jsonl"));
    OpenOptions::new()
        .create(true)
        .append(true)
        .mode(0o600)
        .open(&path)
        .and_then(|mut file| file.write_all(line.as_bytes()))
        .at(&path)
}

/// Deletes old files. Age is measured from the last logged day before today, so that one day with a wrong
/// clock does not empty the log.
fn prune(dir: &Path, today: Date) -> io::Result<()> {
    let days = days(dir)?;
    let Some(last) = days.iter().map(|(day, _)| *day).rfind(|day| *day < today) else { return Ok(()) };
    let is_old = |(day, _): &(Date, _)| last.duration_since(*day).as_hours() >= KEPT_DAYS * 24;
    days.into_iter().filter(is_old).for_each(|(_, file)| drop(fs::remove_file(file)));
    Ok(())
}

fn days(dir: &Path) -> io::Result<Vec<(Date, PathBuf)>> {
    let day = |file: &Path| {
        file.file_name()?.to_str()?.strip_prefix("events-")?.strip_suffix(".jsonl")?.parse().ok()
    };
    Ok(disk::children(dir)?.into_iter().filter_map(|file| Some((day(&file)?, file))).collect())
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    #[test]
    fn thirty_days_are_kept_also_through_a_day_with_a_wrong_clock() {
        let dir = tempfile::tempdir().unwrap();
        let first_after = |day| {
            append(dir.path(), day, "{}\n", true).unwrap();
            days(dir.path()).unwrap()[0].0.day()
        };
        assert!((1..=31).all(|day| first_after(date(2093, 3, day)) == 1));
        assert_eq!([date(2099, 1, 1), date(2093, 4, 1), date(2093, 4, 2)].map(first_after), [2, 2, 3]);
    }

    #[test]
    fn the_log_goes_on_after_a_wrong_clock_and_after_its_folder_was_lost() {
        let home = tempfile::tempdir().unwrap();
        let dir = home.path().join("events");
        let today = date(2093, 3, 1);
        append(&dir, date(2099, 3, 1), "{\"type\": \"far\"}\n", false).unwrap();
        append(&dir, today, "{\"type\": \"near\"}\n", true).unwrap();
        assert_eq!(json!(recent(&dir, today, 1).unwrap()), json!([{"type": "near"}]));
    }
}
