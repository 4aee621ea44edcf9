use std::sync::Arc;

use serde::{Deserialize, Serialize};
use zbus::interface;

use super::Dict;
use super::surfaces1::Outcome;
use crate::protocol::{Caller, ScheduleInfo};
use crate::schedule::{Reminder, Schedules};

pub struct Schedule1 {
    pub schedules: Arc<Schedules>,
    pub agent: String,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct RemindOptions {
    #[serde(default)]
    pub until_done: bool,
}

#[interface(
    name = "org.souveraine.Schedule1",
    proxy(default_service = "org.souveraine.Service1", visibility = "pub")
)]
impl Schedule1 {
    /// Sets a reminder, for a time as people type it. The option until_done (b) repeats it until Done
    /// is pressed. The outcome is as for Surfaces1.Call. Its result has the keys of List; first, when
    /// it comes, in words; and notes, on what could keep it from arriving.
    #[zbus(out_args("outcome"))]
    async fn remind(&self, when: String, text: String, options: Dict<RemindOptions>) -> Dict<Outcome> {
        let reminder = Reminder { when, text, until_done: options.0.until_done };
        Dict(self.schedules.remind(&Caller::Owner, &self.agent, reminder).await.into())
    }

    /// The schedules, the soonest first: name, when, text and file (s), repeats and until_done (b),
    /// and next (s, a time) unless it waits for an event. Then what is wrong with each other file.
    #[zbus(out_args("schedules", "faults"))]
    async fn list(&self) -> (Vec<Dict<ScheduleInfo>>, Vec<String>) {
        let (jobs, faults) = self.schedules.list(&self.agent).await;
        (jobs.into_iter().map(Dict).collect(), faults)
    }

    /// Removes a schedule by its name. The outcome's result is what it was.
    #[zbus(out_args("outcome"))]
    async fn cancel(&self, name: &str) -> Dict<Outcome> {
        Dict(self.schedules.cancel(&Caller::Owner, &self.agent, name).await.into())
    }
}
