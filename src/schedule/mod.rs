//! Schedules: Markdown files that say when to remind the person, and of what.

mod book;
mod daytime;
mod job;
mod phrase;
mod run;
mod trigger;
mod when;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use book::Book;
pub use book::Due;
use jiff::Timestamp;
use job::Job;
use serde::{Deserialize, Serialize};
use serde_json::json;
use when::When;

use crate::authority::{Attempt, Deed, Gate, Inverse, Request, Terms};
use crate::body::Body;
use crate::clock::{self, Clock};
use crate::folder::Folder;
use crate::notices::Notices;
use crate::plexus::key;
use crate::protocol::{ActionOutcome, Caller, Effect, Refusal, RefusalCode, ScheduleInfo};
use crate::sync::blocking;
use crate::{disk, text};

const BOOK: &str = "schedules.json";
const MOST_JOBS: usize = 200;

pub struct Schedules {
    folder: Folder,
    notices: Arc<Notices>,
    gate: Arc<Gate>,
    body: Arc<Body>,
    clock: Clock,
    is_running: AtomicBool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Reminder {
    pub when: String,
    pub text: String,
    pub until_done: bool,
}

/// Each agent's jobs, and why each other file is none.
#[derive(Default)]
struct Shelf {
    jobs: Vec<Job>,
    broken: Vec<(PathBuf, String)>,
}

impl Schedules {
    pub fn new(notices: Arc<Notices>, gate: Arc<Gate>, body: Arc<Body>, clock: Clock) -> Self {
        Self {
            folder: gate.settings().folder.clone(),
            notices,
            gate,
            body,
            clock,
            is_running: AtomicBool::new(false),
        }
    }

    /// The result is a receipt: the job as `list` has it, and `notes` on what could keep it from arriving.
    pub async fn remind(&self, caller: &Caller, agent: &str, reminder: Reminder) -> ActionOutcome {
        self.body.awake().await;
        let (request, count) = (json!(reminder), self.list(agent).await.0.len());
        let deed = self.draft(agent, &reminder, count).map(|job| {
            let terms = Terms::new(Effect::Reversible, format!("Remind you, {}: {}", job.phrase, job.text));
            Deed(terms, async move {
                self.save(job).await.unwrap_or_else(|error| ActionOutcome::failed(error.to_string()).into())
            })
        });
        self.gate.pass(Request::new(caller, "schedule.remind", &request), deed).await
    }

    pub async fn cancel(&self, caller: &Caller, agent: &str, name: &str) -> ActionOutcome {
        let (jobs, _) = self.list(agent).await;
        let hint = format!("there is no schedule {:?}; list shows their names", text::headline(name, 60));
        let found =
            jobs.into_iter().find(|job| job.name == name).ok_or(RefusalCode::InvalidArgument.because(hint));
        let deed = found.map(|job| {
            // Nothing is kept of it, and a reminder that silently fails to come does real harm.
            let terms =
                Terms::new(Effect::Disruptive, format!("Cancel the reminder, {}: {}", job.when, job.text));
            Deed(terms, async move {
                let file = PathBuf::from(&job.file);
                let removed = blocking(move || disk::optional(disk::remove(&file)).map(drop)).await;
                self.notices.withdraw(&format!("{agent}/{name}")).await;
                Attempt::from(removed.map_or_else(
                    |error| ActionOutcome::failed(error.to_string()),
                    |()| ActionOutcome::done(Some(json!(job))),
                ))
            })
        });
        self.gate.pass(Request::new(caller, "schedule.cancel", &json!({"name": name})), deed).await
    }

    /// An agent's jobs and the reminders that are not yet done, the soonest first, and what is wrong with its other files.
    pub async fn list(&self, agent: &str) -> (Vec<ScheduleInfo>, Vec<String>) {
        let (folder, agents, now) = (self.folder.clone(), [agent.to_owned()], self.clock.now());
        let (prefix, sent) = (format!("{agent}/"), self.notices.reminders().await);
        let sent = sent
            .into_iter()
            .filter_map(move |it| Some(ScheduleInfo { name: it.name.strip_prefix(&prefix)?.into(), ..it }));
        blocking(move || {
            let (Shelf { jobs, broken }, book) =
                (Shelf::read(&folder, &agents, now.time_zone()), read_book(&folder));
            let mut jobs: Vec<_> = jobs.iter().map(|job| describe(job, book.next(job, &now))).collect();
            jobs.extend(sent.filter(|sent| jobs.iter().all(|job| job.name != sent.name)).collect::<Vec<_>>());
            jobs.sort_by_key(|job| job.next.unwrap_or(Timestamp::MAX));
            (jobs, broken.iter().map(|(file, why)| format!("{}: {why}", file.display())).collect())
        })
        .await
    }

    fn draft(&self, agent: &str, reminder: &Reminder, count: usize) -> Result<Job, Refusal> {
        let (invalid, now) = (|why: String| RefusalCode::InvalidArgument.because(why), self.clock.now());
        let text = job::checked_text(&self.gate.settings().environment.mask().apply(&reminder.text))
            .map_err(invalid)?;
        let when = phrase::parse(&reminder.when, &now).map_err(invalid)?;
        let phrase = match when {
            When::At(time) if time <= now.timestamp() => {
                return Err(invalid(format!("{} is past", clock::spoken(time, &now))));
            }
            When::At(time) => time.display_with_offset(now.time_zone().to_offset(time)).to_string(),
            When::Cron(_) if when.next(now.timestamp(), &now).is_none() => {
                return Err(invalid("that time never comes".into()));
            }
            _ => reminder.when.split_whitespace().collect::<Vec<_>>().join(" "),
        };
        if count >= MOST_JOBS {
            return Err(RefusalCode::RefusedByState
                .because(format!("there are {MOST_JOBS} schedules already; cancel some")));
        }
        let name = name_for(&text);
        Ok(Job {
            agent: agent.to_owned(),
            file: self.folder.schedules(agent).join(format!("{name}.md")),
            saved: now.timestamp(),
            until_done: reminder.until_done,
            skips_missed: false,
            name,
            phrase,
            when,
            text,
        })
    }

    async fn save(&self, job: Job) -> io::Result<Attempt> {
        let (path, content) = (job.file.clone(), job::render(&job.phrase, job.until_done, &job.text));
        let left = disk::sum(content.as_bytes());
        blocking(move || disk::replace(&path, content)).await?;
        let now = self.clock.now();
        let next = job.when.next(job.saved, &now);
        let mut receipt = json!(describe(&job, next));
        receipt["first"] = match next.map(|next| clock::spoken(next, &now)) {
            Some(next) if job.when.repeats() => format!("{next}, and then {}", job.phrase).into(),
            next => next.unwrap_or_else(|| job.phrase.clone()).into(),
        };
        receipt["notes"] = self.caveats(&job.when).into();
        let inverse = Inverse::File { path: job.file, before: None, left, effect: Effect::Reversible };
        Ok(Attempt { outcome: ActionOutcome::done(Some(receipt)), inverse: Some(inverse) })
    }

    fn caveats(&self, when: &When) -> Vec<String> {
        let no_service =
            "No service is running, so it comes only once one is: systemctl --user start souveraine";
        let caveat = match when {
            When::On { trigger, .. } => {
                let is_unknown = self.body.value(trigger.key()).is_null() && trigger.key() != key::FOCUS;
                is_unknown.then(|| format!("It waits on {}, which is unknown now.", trigger.key().name))
            }
            _ => (!self.wakes_device())
                .then(|| "It does not wake the device: if that sleeps then, it comes on waking.".into()),
        };
        (!self.is_running.load(Ordering::Relaxed))
            .then(|| no_service.into())
            .into_iter()
            .chain(caveat)
            .collect()
    }

    /// Never a laptop, which may be in a bag.
    fn wakes_device(&self) -> bool {
        self.body.value(key::FORM_FACTOR) == "phone" && clock::may_wake_device()
    }
}

impl Shelf {
    /// Blocks on the disk.
    fn read(folder: &Folder, agents: &[String], zone: &jiff::tz::TimeZone) -> Self {
        let mut shelf = Self::default();
        for (agent, dir) in agents.iter().map(|agent| (agent, folder.schedules(agent))) {
            let files =
                disk::children(&dir).inspect_err(|error| shelf.broken.push((dir.clone(), error.to_string())));
            for file in files.unwrap_or_default().into_iter().filter(|file| disk::is_visible_with(file, "md"))
            {
                match Job::read(agent, &file, zone) {
                    Ok(job) => shelf.jobs.push(job),
                    Err(why) => shelf.broken.push((file, why)),
                }
            }
        }
        shelf
    }
}

/// With a damaged book, a repeating job runs once more than it should, and none is lost.
fn read_book(folder: &Folder) -> Book {
    let json = std::fs::read_to_string(folder.state(BOOK));
    json.ok().and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default()
}

fn describe(job: &Job, next: Option<Timestamp>) -> ScheduleInfo {
    ScheduleInfo {
        name: job.name.clone(),
        when: job.phrase.clone(),
        repeats: job.when.repeats(),
        text: job.text.clone(),
        until_done: job.until_done,
        file: job.file.display().to_string(),
        next,
    }
}

/// Its first words, and a random ending so that no name is ever used twice.
fn name_for(text: &str) -> String {
    let words =
        text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| (1..=12).contains(&word.len()));
    let ending = uuid::Uuid::new_v4().simple().to_string();
    words.take(3).chain([&ending[..4]]).collect::<Vec<_>>().join("-").to_lowercase()
}

#[cfg(test)]
mod tests;
