//! Validates the requests that add a job.

use std::io;
use std::sync::atomic::Ordering;

use jiff::ZonedDateTime;
use serde_json::json;

use super::job::{self, Job, SUBCONSCIOUS_HEARTBEAT, Task};
use super::times::{Watch, When, is_time_of_day, phrase};
use super::{Schedules, allowance, limits, remote_copy, rule, watchers};
use crate::action::authority::{ActionSpec, Always, Sink};
use crate::action::call::CallTargets;
use crate::action::inverse::Inverse;
use crate::action::operation::{Action, Attempt, Operation};
use crate::base::protocol::{
    ActionOutcome, AgentId, Allowance, Caller, Effect, Health, Provenance, Refusal, RefusalCode,
    ScheduleKind, wire_name,
};
use crate::base::sync::{Locked, blocking};
use crate::base::{clock, disk, text};
use crate::device::plexus::key;

const TIMES_IN_RECEIPT: usize = 3;
const BRIEF: &str = "Morning brief";

pub struct NewJob {
    pub when: String,
    pub text: String,
    pub task: Task,
    /// Only a heartbeat has one.
    pub allowance: Allowance,
    /// For the copy of a reminder on a remote, its name, which says of what it is a copy.
    pub copy_of: Option<String>,
    /// Whether the agent's own settings turn heartbeats off, which the confirmation then says.
    pub are_heartbeats_off: bool,
}

impl NewJob {
    pub fn new(when: impl Into<String>, text: impl Into<String>, task: Task) -> Self {
        Self {
            when: when.into(),
            text: text.into(),
            task,
            allowance: Allowance::default(),
            copy_of: None,
            are_heartbeats_off: false,
        }
    }

    /// `wishes` says what else the brief should have. Unless `when` says more than "each morning", the brief comes
    /// at the day's first unlock.
    pub fn brief(when: &str, wishes: &str) -> Self {
        let vague = ["each", "every", "day", "daily", "everyday", "in", "the", "morning", "mornings"];
        let is_vague = when.split_whitespace().all(|word| vague.contains(&&*text::comparable(word)));
        let text =
            if wishes.trim().is_empty() { BRIEF.to_owned() } else { format!("{BRIEF}: {}", wishes.trim()) };
        let when = match when {
            _ if is_vague => "first unlock of the day".into(),
            time if is_time_of_day(time) => format!("every day at {}", time.trim().trim_start_matches("at ")),
            other => other.to_owned(),
        };
        Self::new(when, text, Task::Brief)
    }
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
        if !new.allowance.phrases().is_empty() {
            arguments["allows"] = new.allowance.phrases().into();
        }
        Action { method, arguments, operation: self.add_operation(caller, agent, new, targets).await }
    }

    async fn add_operation(
        &self,
        caller: &Caller,
        agent: &AgentId,
        new: NewJob,
        targets: &CallTargets,
    ) -> Result<Operation<'_>, Refusal> {
        let invalid = |why| RefusalCode::InvalidArgument.because(why);
        let now = self.base.clock.now();
        let heartbeats_off = self.heartbeats_off(new.are_heartbeats_off);
        let job = self.draft_new(caller, agent, new, &now).await.map_err(invalid)?;
        limits::check(caller, &job, &self.job_files(agent).await.jobs, &now)?;
        let facts = watchers::check(&self.sources(), &job).await.map_err(invalid)?;
        // The name of a file is not for every caller.
        let note = match caller {
            Caller::Owner => watchers::caveat(&self.sources(), &job, &facts).await,
            Caller::Delegated(_) => None,
        };
        let note = note.or_else(|| end_of_first_run(&job, &now));
        let mut spec = spec_to_add(&job, targets, &now).await?;
        if matches!(job.when, When::Watching { watch: Watch::Event { .. }, .. }) {
            spec.amounts_to = Some("calendar.agenda".into());
        }
        let is_owner = *caller == Caller::Owner;
        Ok(Operation::new(spec, async move {
            // This tells of the calendar, so it comes after the gate.
            let note = match Box::pin(watchers::confirm(&self.sources(), &job, is_owner)).await {
                Ok(first_event) => first_event.or(note),
                Err(why) => return ActionOutcome::from(RefusalCode::InvalidArgument.because(why)).into(),
            };
            if matches!(job.when, When::Watching { .. }) {
                self.baselines.locked().insert(job.id(), facts);
            }
            let off = heartbeats_off.filter(|_| job.task.kind() == ScheduleKind::Heartbeat);
            let off = off.map(|place| format!("Heartbeats are turned off {place}, so it does not run."));
            let saved = self.save(job, note.into_iter().chain(off).collect()).await;
            saved.unwrap_or_else(|error| ActionOutcome::failed(error.to_string()).into())
        }))
    }

    async fn draft_new(
        &self,
        caller: &Caller,
        agent: &AgentId,
        mut new: NewJob,
        now: &ZonedDateTime,
    ) -> Result<Job, String> {
        if let Task::Rule { until: Some(until) } = &mut new.task {
            *until = phrase::clarify(until, now)?;
            // A process may well not run until the rule does.
            if matches!(phrase::end(until, now)?.1, When::Watching { watch, .. } if !matches!(watch, Watch::Process(_)))
            {
                self.draft_undo(agent, until).await?;
            }
        }
        let mask = &self.base.mask;
        let mut job =
            self.draft(agent, &phrase::clarify(&new.when, now)?, new.task, &mask.apply(&new.text), now)?;
        if let Some(name) = new.copy_of {
            job = remote_copy::from_draft(job, name)?;
        }
        match job.task {
            // Only the owner sees a reminder, so it needs no consent. It stores its provenance instead.
            Task::Reminder { .. } => job.provenance = caller.provenance(),
            SUBCONSCIOUS_HEARTBEAT => {
                job.expires = now.timestamp().checked_add(limits::MAX_HEARTBEAT_LIFETIME).ok();
            }
            Task::Heartbeat { .. } | Task::Brief => {
                new.allowance.commands.iter_mut().for_each(|command| *command = mask.apply(command));
                job.allowance = allowance::complete(new.allowance, &job.text, &self.base.settings().config)?;
            }
            Task::Rule { .. } | Task::Undo { .. } => {}
        }
        Ok(job)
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
            warning: None,
            agent: agent.to_owned(),
            file: self.base.folder.schedules(agent).join(format!("{name}.md")),
            written: now.timestamp(),
            saved: now.timestamp(),
            skips_missed: false,
            expires: None,
            provenance: Provenance::default(),
            allowance: Allowance::default(),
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

    async fn save(&self, job: Job, mut notes: Vec<String>) -> io::Result<Attempt> {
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
        if job.task.kind() == ScheduleKind::Reminder
            && Box::pin(self.notices.health()).await.is_some_and(|server| server.health != Health::Live)
        {
            notes.push("No notification server is running, so it shows only after one starts.".into());
        }
        if !job.allowance.phrases().is_empty() {
            notes.push(format!("Without asking, it may {}.", text::list(job.allowance.phrases())));
        }
        if job.task == Task::Brief || job.has_command() || !job.allowance.phrases().is_empty() {
            notes.push(format!("For a trial run now: souveraine schedule try {}", job.name));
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

/// Says when a timed rule is first undone, which shows an `until` that is meant for the same day and falls on the next.
fn end_of_first_run(job: &Job, now: &ZonedDateTime) -> Option<String> {
    let Task::Rule { until: Some(until) } = &job.task else { return None };
    let start = job.when.next(now.timestamp(), now)?.to_zoned_datetime(now.time_zone().clone());
    let (_, When::At(end)) = phrase::end(until, &start).ok()? else { return None };
    Some(format!("Its first run is undone {}.", clock::format_time(end, now)))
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
        Task::Heartbeat { .. } | Task::Brief => {
            let mut spec = ActionSpec {
                suits_background: job.task == SUBCONSCIOUS_HEARTBEAT,
                sink: Some(Sink::Background),
                is_standing_order: true,
                ..ActionSpec::new(Effect::Reversible, format!("Wake the agent, {phrase}: {text}"))
            };
            if let phrases @ [_, ..] = &job.allowance.phrases()[..] {
                spec.summary = format!(
                    "{}\nThis heartbeat may then, without asking:\n  {}",
                    spec.summary,
                    phrases.join("\n  ")
                );
                spec.always = Always::Never;
            }
            spec
        }
        Task::Reminder { .. } | Task::Undo { .. } => {
            ActionSpec::new(Effect::Reversible, format!("Remind you, {phrase}: {text}"))
        }
    })
}
