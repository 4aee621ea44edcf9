//! Makes a rule's calls, and schedules the undo of calls that have an `until`.

use std::ops::ControlFlow;

use jiff::ZonedDateTime;

use super::call::{Call, parse};
use super::job::{Job, Task};
use super::when::When;
use super::{Due, Schedules, phrase};
use crate::action::atmosphere::Theme;
use crate::base::protocol::{ActionOutcome, Caller, Refusal, RefusalCode};
use crate::base::sync::blocking;
use crate::base::{clock, text};

impl Schedules {
    /// Makes a call through the gate. With `until`, it also schedules an undo job for `agent`, and the
    /// outcome's reason says when that runs.
    pub async fn call(
        &self,
        caller: &Caller,
        agent: &str,
        call: &Call,
        until: Option<&str>,
    ) -> ActionOutcome {
        let Some(until) = until.filter(|until| !until.trim().is_empty()) else {
            return self.make(caller, call).await;
        };
        self.body.awake().await;
        let now = self.clock.now();
        let ending = match phrase::refuse_guess(until, &now).and_then(|()| self.ending(agent, until, &now)) {
            Ok(ending) if self.check(call).await != Ok(false) => ending,
            Ok(_) => return cannot_be_put_back(call).into(),
            Err(why) => return RefusalCode::InvalidArgument.because(why).into(),
        };
        let outcome = self.make(caller, call).await;
        let note = match self.put_back_later(ending.clone(), call, &outcome).await {
            _ if !outcome.went_ahead() => return outcome,
            Ok(false) => "nothing is known to have changed, so nothing will be put back".into(),
            Ok(true) => {
                let when = ending
                    .when
                    .next(ending.saved, &now)
                    .map_or(ending.phrase, |time| clock::spoken(time, &now));
                [vec![format!("it will be put back: {when}.")], self.caveats(&ending.when)].concat().join(" ")
            }
            Err(error) => format!("it will not be put back, since that cannot be saved: {error}"),
        };
        let reason = outcome.reason.iter().cloned().chain([note]).collect::<Vec<_>>().join("; ");
        ActionOutcome { reason: Some(reason), ..outcome }
    }

    /// Makes a rule's calls.
    /// A refused call does not stop the others, and the trail records why it was refused.
    pub async fn follow(&self, Due { job: rule, time, .. }: &Due) {
        let (Task::Rule { until }, now) = (&rule.task, self.clock.now()) else { return };
        let due = time.to_zoned_datetime(now.time_zone().clone());
        let Ok(ending) = until.as_ref().map(|until| self.ending(&rule.agent, until, &due)).transpose() else {
            return;
        };
        // Skip a rule that runs so late that its `until` time has passed.
        if ending
            .as_ref()
            .is_some_and(|ending| matches!(ending.when, When::At(end) if end <= now.timestamp()))
        {
            return;
        }
        let caller = Caller::rule(format!("the rule {}", rule.name));
        for call in parse(&rule.text).unwrap_or_default() {
            let outcome = self.make(&caller, &call).await;
            if let Some(ending) = &ending
                && let Err(error) = self.put_back_later(ending.clone(), &call, &outcome).await
            {
                tracing::error!("a rule's call will not be put back: {error}");
            }
        }
    }

    /// Whether a later call of the same method also has a scheduled undo.
    pub async fn is_covered(&self, undo: &Job) -> bool {
        let mut alike = self.job_files(&undo.agent).await.jobs;
        alike.retain(|other| other.text.split(' ').next() == undo.text.split(' ').next());
        let actions = alike.iter().filter_map(Job::undoes).map(str::to_owned).collect();
        self.newest_first(actions).await.iter().skip(1).any(|action| Some(action.as_str()) == undo.undoes())
    }

    /// Sorts action ids newest first by the trail's order, since the clock can jump. Unknown ids come last.
    pub(super) async fn newest_first(&self, mut actions: Vec<String>) -> Vec<String> {
        if actions.len() < 2 {
            return actions;
        }
        let gate = self.gate.clone();
        blocking(move || {
            let mut sorted = Vec::new();
            let walked = gate.walk_trail(|past| {
                sorted.extend(actions.extract_if(.., |action| *action == past.record.id));
                if actions.is_empty() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            });
            if let Err(error) = walked {
                tracing::warn!("calls may be put back out of order: {error}");
            }
            [sorted, actions].concat()
        })
        .await
    }

    /// Validates a rule's calls, and describes them for the owner to approve.
    pub(super) async fn spell_out(&self, text: &str, until: Option<&str>) -> Result<String, Refusal> {
        let invalid = |why| RefusalCode::InvalidArgument.because(why);
        until
            .iter()
            .try_for_each(|until| phrase::end(until, &self.clock.now()).map(drop))
            .map_err(invalid)?;
        let mut lines = Vec::new();
        for call in parse(text).map_err(invalid)? {
            let can_undo = self.check(&call).await?;
            if !can_undo && until.is_some() {
                return Err(cannot_be_put_back(&call));
            }
            lines.push(format!(
                "  {} {}{}",
                call.method,
                call.arguments,
                if can_undo { "" } else { " (it cannot be undone)" }
            ));
        }
        lines.extend(until.map(|until| format!("and put that back: {until}")));
        Ok(lines.join("\n"))
    }

    /// Validates a call, and returns whether it can be undone.
    async fn check(&self, call: &Call) -> Result<bool, Refusal> {
        let Some(name) = call.theme() else {
            return self.surfaces.can_undo(&call.method, &call.arguments).await;
        };
        let theme = Theme::named(name, &self.gate.settings().config.atmosphere);
        theme.map(|_| true).map_err(|fault| RefusalCode::InvalidArgument.because(fault))
    }

    async fn make(&self, caller: &Caller, call: &Call) -> ActionOutcome {
        match call.theme() {
            Some(name) => self.atmosphere.set(caller, name).await,
            None => self.surfaces.call(caller, &call.method, &call.arguments).await,
        }
    }

    /// Drafts the job that will undo a call.
    /// Do this before the call, since its trigger may fire during the call.
    fn ending(&self, agent: &str, until: &str, now: &ZonedDateTime) -> Result<Job, String> {
        let (phrase, when) = phrase::end(until, now)?;
        let is_armed =
            matches!(&when, When::On { trigger, .. } if trigger.holds(&self.body.beliefs()) == Some(false));
        self.draft(agent, &phrase, Task::Undo { is_armed }, "undo", now)
    }

    /// Saves the undo job, and returns whether the call left anything to undo.
    async fn put_back_later(
        &self,
        ending: Job,
        call: &Call,
        outcome: &ActionOutcome,
    ) -> std::io::Result<bool> {
        let Some(action) = &outcome.undoable else { return Ok(false) };
        let name = text::slug(&format!("undo {}", call.method));
        let file = ending.file.with_file_name(format!("{name}.md"));
        self.write(&Job {
            text: format!("{} {}\n{action}", call.method, text::headline(&call.arguments.to_string(), 100)),
            name,
            file,
            ..ending
        })
        .await
        .map(|_| true)
    }
}

fn cannot_be_put_back(call: &Call) -> Refusal {
    RefusalCode::InvalidArgument.because(format!("{} cannot be undone, so it takes no until", call.method))
}
