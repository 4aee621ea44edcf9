//! The `Schedule1` D-Bus interface: an agent's reminders, heartbeats and rules.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use zbus::interface;
use zbus::object_server::SignalEmitter;

use super::surfaces1::Outcome;
use super::{Dict, Error, without_nul};
use crate::action::schedule::{NewJob, Schedules, Task};
use crate::action::{Dispatcher, Request};
use crate::base::protocol::{AgentId, Allowance, Caller, Pass, ScheduleInfo};
use crate::mind::agent::AgentRegistry;
use crate::mind::consciousness::Consciousness;

pub struct Schedule1 {
    pub schedules: Arc<Schedules>,
    pub dispatcher: Arc<Dispatcher>,
    pub agents: Arc<AgentRegistry>,
    pub consciousness: Arc<Consciousness>,
    pub agent: AgentId,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct RemindOptions {
    #[serde(default)]
    pub until_done: bool,
    pub copy_of: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct RuleOptions {
    pub until: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct HeartbeatOptions {
    #[serde(default)]
    pub brief: bool,
    #[serde(flatten)]
    pub allowance: Allowance,
}

#[interface(
    name = "org.souveraine.Schedule1",
    proxy(default_service = "org.souveraine.Service1", visibility = "pub")
)]
impl Schedule1 {
    /// Sets a reminder, for a time as people type it. The option until_done (b) repeats it until Done
    /// is pressed. The outcome is as for Surfaces1.Call. Its result has the keys of List; first, when
    /// it comes, in words; and notes, on what could keep it from arriving. The option copy_of (s), as
    /// NAME@REMOTE, makes it the copy of a reminder on a remote, with which it ends.
    #[zbus(out_args("outcome"))]
    async fn remind(&self, when: String, text: String, options: Dict<RemindOptions>) -> Dict<Outcome> {
        let RemindOptions { until_done, copy_of } = options.0;
        let job = NewJob { copy_of, ..NewJob::new(when, text, Task::Reminder { until_done }) };
        self.dispatch(Request::AddJob { agent: &self.agent, job }).await
    }

    /// Sets a heartbeat, which wakes the agent with a prompt. The outcome is as for Remind.
    #[zbus(out_args("outcome"))]
    async fn add_heartbeat(&self, when: String, prompt: String) -> Dict<Outcome> {
        self.add_heartbeat_with(when, prompt, Dict::default()).await
    }

    /// Like AddHeartbeat. The options hosts, commands and tools (as) say what it may use without asking.
    /// With brief (b), it sums up the day, and both the time and the prompt may be empty.
    #[zbus(out_args("outcome"))]
    async fn add_heartbeat_with(
        &self,
        when: String,
        prompt: String,
        options: Dict<HeartbeatOptions>,
    ) -> Dict<Outcome> {
        let HeartbeatOptions { brief, allowance } = options.0;
        let task = Task::Heartbeat { by_subconscious: false };
        let job = if brief { NewJob::brief(&when, &prompt) } else { NewJob::new(when, prompt, task) };
        let job = NewJob { allowance, are_heartbeats_off: self.are_heartbeats_off(), ..job };
        self.dispatch(Request::AddJob { agent: &self.agent, job }).await
    }

    /// Starts a trial run of a heartbeat or a rule, which is named as for Cancel. A notification tells how it went.
    #[zbus(out_args("outcome"))]
    async fn run_trial(&self, name: &str) -> Dict<Outcome> {
        let are_heartbeats_off = self.are_heartbeats_off();
        self.dispatch(Request::TryJob { agent: &self.agent, name, are_heartbeats_off }).await
    }

    /// Sets a rule. Each line of the calls is a method, then its arguments as JSON. The option until (s)
    /// says when they are put back. The outcome is as for Remind.
    #[zbus(out_args("outcome"))]
    async fn add_rule(&self, when: String, calls: String, options: Dict<RuleOptions>) -> Dict<Outcome> {
        let job = NewJob::new(when, calls, Task::Rule { until: options.0.until });
        self.dispatch(Request::AddJob { agent: &self.agent, job }).await
    }

    /// The schedules, the soonest first: name, when, text and file (s); kind (s: reminder, heartbeat,
    /// rule or undo); repeats, until_done and held (b); perhaps until and expires (s) and allows (as); and next (s, a time)
    /// unless it waits for an event. A heartbeat that skips runs while the user is away has backed_off (b).
    /// Then what is wrong with the files.
    #[zbus(out_args("schedules", "faults"))]
    async fn list(&self) -> (Vec<Dict<ScheduleInfo>>, Vec<String>) {
        let (mut jobs, faults) = self.schedules.list(&self.agent).await;
        if let Ok(agent) = self.agents.find(&self.agent) {
            self.consciousness.mark_backed_off(&agent, &mut jobs).await;
        }
        (jobs.into_iter().map(Dict).collect(), faults.iter().map(without_nul).collect())
    }

    /// Lets a schedule run that is held, as those of an imported agent are.
    async fn allow(&self, name: &str) -> Result<(), Error> {
        Ok(self.schedules.allow(&self.agent, name).await?)
    }

    /// Removes a schedule by its name, or by words that only it has. The outcome's result is what it was.
    #[zbus(out_args("outcome"))]
    async fn cancel(&self, name: &str) -> Dict<Outcome> {
        self.dispatch(Request::CancelJob { agent: &self.agent, name }).await
    }

    /// What List gives may have changed.
    #[zbus(signal)]
    pub async fn changed(emitter: &SignalEmitter<'_>) -> zbus::Result<()>;
}

impl Schedule1 {
    fn are_heartbeats_off(&self) -> bool {
        self.agents.find(&self.agent).is_ok_and(|agent| !agent.profile().allows(Pass::Heartbeat))
    }

    async fn dispatch(&self, request: Request<'_>) -> Dict<Outcome> {
        Dict(self.dispatcher.dispatch(&Caller::Owner, request).await.into())
    }
}
