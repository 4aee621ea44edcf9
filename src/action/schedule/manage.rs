//! Validates the requests that add and cancel jobs.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use jiff::{SignedDuration, ZonedDateTime};
use serde_json::json;

use super::job::{self, Job, Task};
use super::times::{Watch, When, phrase};
use super::{JobFiles, Schedules, rule, watchers};
use crate::action::authority::{ActionSpec, Always, Sink};
use crate::action::call::CallTargets;
use crate::action::copies;
use crate::action::inverse::Inverse;
use crate::action::operation::{Action, Attempt, Operation};
use crate::base::disk::At;
use crate::base::folder::Folder;
use crate::base::protocol::{
    ActionOutcome, AgentId, Caller, Effect, Health, Provenance, Refusal, RefusalCode, ScheduleInfo,
    ScheduleKind, wire_name,
};
use crate::base::sync::{Locked, blocking};
use crate::base::{clock, disk, text};
use crate::device::plexus::key;

const CANCEL: &str = "schedule.cancel";
const TIMES_IN_RECEIPT: usize = 3;
const MAX_JOBS: usize = 200;
/// Each run is a paid turn, so only the owner may set a heartbeat that comes more often.
const MIN_AGENT_HEARTBEAT_INTERVAL: SignedDuration = SignedDuration::from_mins(15);
/// This and the next two constants limit the heartbeats that the subconscious creates.
const MAX_HEARTBEATS: usize = 3;
const MIN_HEARTBEAT_INTERVAL: SignedDuration = SignedDuration::from_hours(1);
const MAX_HEARTBEAT_LIFETIME: SignedDuration = SignedDuration::from_hours(7 * 24);
const SUBCONSCIOUS_HEARTBEAT: Task = Task::Heartbeat { by_subconscious: true };

pub struct NewJob {
    pub when: String,
    pub text: String,
    pub task: Task,
}

impl Schedules {
    /// The action's result is the job as `list` shows it, plus `notes` on what could keep it from running.
    pub(in crate::action) async fn validate_add(
        &self,
        caller: &Caller,
        agent: &AgentId,
        new: NewJob,
        targets: &CallTargets,
    ) -> Action<'_> {
        self.body.wait_until_ready().await;
        let method = match new.task.kind() {
            ScheduleKind::Reminder => "schedule.remind".into(),
            kind => format!("schedule.{}", wire_name(kind)),
        };
        let mut arguments = json!({"when": new.when, "text": new.text});
        if let Task::Rule { until: Some(until) } = &new.task {
            arguments["until"] = json!(until);
        }
        Action { method, arguments, operation: self.add_operation(caller, agent, new, targets).await }
    }

    /// Finds the job to cancel by its name, a prefix of its name, or words that only its text has.
    pub(in crate::action) async fn validate_cancel(
        &self,
        caller: &Caller,
        agent: &AgentId,
        wanted: &str,
    ) -> Action<'_> {
        let (mut jobs, _) = self.list(agent).await;
        let is_exact = jobs.iter().any(|job| job.name == wanted);
        // Word matches and job names would reveal a private reminder, so hide those from other callers.
        let may_see_private = *caller == Caller::Owner || caller.provenance().is_private();
        let fits = |job: &ScheduleInfo| {
            text::has_words(&job.text, wanted) || (wanted.contains('-') && job.name.starts_with(wanted))
        };
        jobs.retain(|job| !is_exact && (may_see_private || !job.provenance.is_private()) && fits(job));
        let name = match &jobs[..] {
            [] => wanted,
            [only] => &only.name,
            several => {
                let names = text::list(several.iter().take(5).map(|job| &job.name));
                let why = format!("{:?} fits several schedules: {names}", text::headline(wanted, 60));
                return Action::new(
                    CANCEL,
                    json!({"name": wanted}),
                    Err(RefusalCode::InvalidArgument.because(why)),
                );
            }
        };
        Action::new(CANCEL, json!({"name": name}), self.cancel_operation(agent, name, false).await)
    }

    /// The subconscious may cancel its own heartbeats, and needs no consent for that.
    pub(in crate::action) async fn validate_cancel_own(&self, agent: &AgentId, name: &str) -> Action<'_> {
        Action::new(CANCEL, json!({"name": name}), self.cancel_operation(agent, name, true).await)
    }

    async fn cancel_operation(
        &self,
        agent: &AgentId,
        name: &str,
        only_own: bool,
    ) -> Result<Operation<'_>, Refusal> {
        let jobs = self.job_files(agent).await.jobs;
        let is_own = jobs.iter().any(|job| job.name == name && job.task == SUBCONSCIOUS_HEARTBEAT);
        let Some(job) = self.list(agent).await.0.into_iter().find(|job| job.name == name) else {
            let why = format!("there is no schedule {:?}; list shows their names", text::headline(name, 60));
            return Err(RefusalCode::InvalidArgument.because(why));
        };
        if only_own && !is_own {
            return Err(RefusalCode::NotPermitted.because("that schedule was set by the user"));
        }
        // Cancelling is disruptive, since a reminder that silently never comes does real harm.
        let effect = if is_own { Effect::Reversible } else { Effect::Disruptive };
        let summary = format!("Cancel the {}, {}: {}", wire_name(job.kind), job.when, job.text);
        let spec = ActionSpec { suits_background: only_own, ..ActionSpec::new(effect, summary) };
        let id = format!("{agent}/{name}");
        Ok(Operation::new(spec, async move {
            let folder = self.base.folder.clone();
            let file = PathBuf::from(&job.file);
            let removed = blocking(move || delete_file(&folder, &file)).await;
            self.notices.withdraw(&id).await;
            match removed {
                Ok(inverse) => Attempt {
                    outcome: ActionOutcome::done(Some(json!(job))),
                    inverse: inverse.filter(|_| !only_own),
                },
                Err(error) => ActionOutcome::failed(error.to_string()).into(),
            }
        }))
    }

    async fn add_operation(
        &self,
        caller: &Caller,
        agent: &AgentId,
        NewJob { when, text, mut task }: NewJob,
        targets: &CallTargets,
    ) -> Result<Operation<'_>, Refusal> {
        let invalid = |why| RefusalCode::InvalidArgument.because(why);
        let now = self.base.clock.now();
        if let Task::Rule { until: Some(until) } = &mut task {
            *until = phrase::clarify(until, &now).map_err(invalid)?;
            let (_, end) = phrase::end(until, &now).map_err(invalid)?;
            // A process may well not run until the rule does.
            if matches!(end, When::Watching { watch, .. } if !matches!(watch, Watch::Process(_))) {
                self.draft_undo(agent, until).await.map_err(invalid)?;
            }
        }
        let when = phrase::clarify(&when, &now).map_err(invalid)?;
        let mut job = self.draft(agent, &when, task, &self.base.mask.apply(&text), &now).map_err(invalid)?;
        let others = self.job_files(agent).await;
        if others.jobs.len() >= MAX_JOBS {
            return Err(RefusalCode::RefusedByState
                .because(format!("there are {MAX_JOBS} schedules already; cancel some")));
        }
        let facts = watchers::check(&self.base, &job).await.map_err(invalid)?;
        // The name of a file is not for every caller.
        let note = facts
            .first()
            .filter(|_| *caller == Caller::Owner)
            .map(|fact| format!("It waits for the next time, since this was so already: {}.", fact.text));
        let spec = spec_to_add(&job, targets, &now).await?;
        // Only the owner sees a reminder, so it needs no consent. It stores its provenance instead.
        if job.task.kind() == ScheduleKind::Reminder {
            job.provenance = caller.provenance();
        }
        if job.task == SUBCONSCIOUS_HEARTBEAT {
            job.expires = now.timestamp().checked_add(MAX_HEARTBEAT_LIFETIME).ok();
            check_limits(&job, &others, &now).map_err(|why| RefusalCode::NotPermitted.because(why))?;
        } else if job.task.kind() == ScheduleKind::Heartbeat
            && *caller != Caller::Owner
            && has_gap_under(MIN_AGENT_HEARTBEAT_INTERVAL, &job, &now)
        {
            return Err(RefusalCode::NotPermitted.because(
                "a heartbeat may come at most every 15 minutes, unless the user sets it with `souveraine schedule heartbeat`",
            ));
        }
        Ok(Operation::new(spec, async move {
            if matches!(job.when, When::Watching { .. }) {
                self.baselines.locked().insert(job.id(), facts);
            }
            self.save(job, note).await.unwrap_or_else(|error| ActionOutcome::failed(error.to_string()).into())
        }))
    }

    pub(super) fn draft(
        &self,
        agent: &AgentId,
        typed: &str,
        task: Task,
        text: &str,
        now: &ZonedDateTime,
    ) -> Result<Job, String> {
        let text = job::checked_text(text)?;
        let when = task.when(typed, now)?;
        if let When::At(time) = when
            && time <= now.timestamp()
        {
            return Err(format!("{} is past", clock::format_time(time, now)));
        }
        let phrase = when.stored(typed, now);
        let name = text::slug(&text);
        Ok(Job {
            agent: agent.to_owned(),
            file: self.base.folder.schedules(agent).join(format!("{name}.md")),
            written: now.timestamp(),
            saved: now.timestamp(),
            skips_missed: false,
            expires: None,
            provenance: Provenance::default(),
            name,
            phrase,
            when,
            task,
            text,
        })
    }

    /// Writes the job's file, and returns its SHA-256 hash.
    pub(super) async fn write(&self, job: &Job) -> io::Result<String> {
        let path = job.file.clone();
        let content = job.render();
        let saved = job.saved;
        blocking(move || {
            // Relative times count from the file's mtime, which must match the time used for the result.
            disk::replace_dated(&path, &content, saved.try_into().map_err(io::Error::other)?)?;
            Ok(disk::sha256_hex(content.as_bytes()))
        })
        .await
    }

    async fn save(&self, job: Job, note: Option<String>) -> io::Result<Attempt> {
        let left = self.write(&job).await?;
        let now = self.base.clock.now();
        let times: Vec<_> = job.when.following(job.saved, &now).take(TIMES_IN_RECEIPT).collect();
        let mut receipt = json!(job.describe(times.first().copied(), &now));
        let mut times = times.into_iter().map(|time| clock::format_time(time, &now));
        receipt["first"] = match times.next() {
            Some(next) if job.when.repeats() => format!("{next}, and then {}", job.said(&now)).into(),
            next => next.unwrap_or_else(|| job.said(&now)).into(),
        };
        if job.when.repeats() {
            receipt["then"] = times.collect();
        }
        let mut notes = Vec::from_iter(note);
        if job.task.kind() == ScheduleKind::Heartbeat
            && !self.base.settings().config.consciousness.heartbeats_enabled
        {
            notes.push("Heartbeats are turned off in the config, so it does not run.".into());
        }
        if job.task.kind() == ScheduleKind::Reminder
            && Box::pin(self.notices.health()).await.is_some_and(|server| server.health != Health::Live)
        {
            notes.push("No notification server is running, so it shows only after one starts.".into());
        }
        notes.extend(self.caveats(&job.when));
        receipt["notes"] = notes.into();
        // The subconscious's own heartbeats get no inverse: a plain `undo` is for changes that the user saw.
        let inverse = (job.task != SUBCONSCIOUS_HEARTBEAT).then_some(Inverse::File {
            path: job.file,
            before: None,
            left: Some(left),
            effect: Effect::Reversible,
            modified: None,
        });
        Ok(Attempt { outcome: ActionOutcome::done(Some(receipt)), inverse })
    }

    /// Returns a sentence for each thing that could keep a job from running at `when`.
    pub(super) fn caveats(&self, when: &When) -> Vec<String> {
        let mut caveats = Vec::new();
        if !self.is_running.load(Ordering::Relaxed) {
            caveats.push(format!(
                "No service is running, so it runs only after the service starts. {}",
                crate::base::protocol::HOW_TO_START
            ));
        }
        if let When::On { trigger, .. } = when {
            if self.body.value(trigger.key()).is_null() && trigger.key() != key::FOCUS {
                caveats.push(format!("It waits on {}, which is unknown now.", trigger.key().name));
            }
        } else if !when.is_event() && !self.wakes_device() {
            caveats
                .push("It does not wake the device: if the device is asleep then, it runs on waking.".into());
        }
        caveats
    }
}

async fn spec_to_add(job: &Job, targets: &CallTargets, now: &ZonedDateTime) -> Result<ActionSpec, Refusal> {
    let (phrase, text) = (job.said(now), &job.text);
    Ok(match &job.task {
        Task::Rule { until } => {
            let calls = rule::describe(text, until.as_deref(), targets).await?;
            let how_often = if job.when.repeats() { "each time" } else { "once" };
            let summary =
                format!("Set a rule that makes these calls without asking, {how_often}: {phrase}\n{calls}");
            ActionSpec {
                always: Always::Never,
                sink: Some(Sink::Network),
                is_standing_order: true,
                ..ActionSpec::new(Effect::Reversible, summary)
            }
        }
        Task::Heartbeat { by_subconscious } => ActionSpec {
            suits_background: *by_subconscious,
            sink: Some(Sink::Background),
            is_standing_order: true,
            ..ActionSpec::new(Effect::Reversible, format!("Wake the agent, {phrase}: {text}"))
        },
        Task::Reminder { .. } | Task::Undo { .. } => {
            ActionSpec::new(Effect::Reversible, format!("Remind you, {phrase}: {text}"))
        }
    })
}

/// Deletes a job's file, keeping a copy for undo. A fired reminder may have no file left. Blocks on disk I/O.
fn delete_file(folder: &Folder, file: &Path) -> io::Result<Option<Inverse>> {
    let Some(content) = disk::optional(std::fs::read(file)).at(file)? else { return Ok(None) };
    let inverse = copies::keep(folder, file, Some(&content), None, Effect::Disruptive)?;
    disk::optional(disk::remove(file)).map(|_| Some(inverse))
}

/// Whether two of the job's next runs are closer than `interval`.
fn has_gap_under(interval: SignedDuration, job: &Job, now: &ZonedDateTime) -> bool {
    let times: Vec<_> = job.when.following(job.saved, now).take(50).collect();
    times.array_windows().any(|[first, second]| second.duration_since(*first) < interval)
}

fn check_limits(job: &Job, job_files: &JobFiles, now: &ZonedDateTime) -> Result<(), String> {
    let own: Vec<_> = job_files.jobs.iter().filter(|other| other.task == SUBCONSCIOUS_HEARTBEAT).collect();
    let is_too_often = job.when.is_event() || has_gap_under(MIN_HEARTBEAT_INTERVAL, job, now);
    if own.iter().any(|other| text::comparable(&other.text) == text::comparable(&job.text)) {
        Err("that heartbeat is set already".into())
    } else if own.len() >= MAX_HEARTBEATS {
        Err(format!("the subconscious may have {MAX_HEARTBEATS} heartbeats; cancel one first"))
    } else if job.when.repeats() && is_too_often {
        Err("a heartbeat set by the subconscious may repeat only by the clock, and at most once an hour"
            .into())
    } else if job.when.next(job.saved, now).is_some_and(|first| Some(first) >= job.expires) {
        Err("a heartbeat set by the subconscious must come within a week".into())
    } else {
        Ok(())
    }
}
