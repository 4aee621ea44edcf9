//! Answers a chat front end's own requests, such as for a title. They are not turns: the model gets no memory
//! and no tools, and nothing is recorded.

use super::Agent;
use super::message::MAX_MESSAGE_BYTES;
use crate::base::protocol::{Error, Pass, Purpose, Result, Usage};
use crate::bifrost::{self, Reply, Request};

const DEFAULT_SYSTEM: &str = "Do exactly what is asked, and answer with nothing else.";

impl Agent {
    /// Returns the reply of the model for background work, and its usage.
    pub async fn answer_front_end(&self, instructions: &str, text: &str) -> Result<(String, Usage)> {
        if instructions.len() + text.len() > MAX_MESSAGE_BYTES {
            return Err(Error::InvalidArgument("a message may hold at most 1 MiB".into()));
        }
        let failed = |error: bifrost::Error| Error::Failed(error.to_string());
        let bifrost = &self.services.bifrost;
        bifrost.learn_keys().await;
        let name = self.settings_for(Some(Pass::Subconscious)).model;
        let model = bifrost.model(name.as_deref(), |_| {}).await.map_err(failed)?;
        if let Some(overrun) = self.services.budget.overrun().await.filter(|_| !model.is_free()) {
            return Err(Error::Failed(overrun.to_string()));
        }
        let system = if instructions.trim().is_empty() { DEFAULT_SYSTEM } else { instructions };
        let mask = &self.base.mask;
        let request = Request::single(&mask.apply(system), mask.apply(text), Purpose::FrontEnd);
        let mut reply = Reply::default();
        let ending = model.ask(&request, &mut reply, |_| {}).await;
        bifrost.meter().save().await;
        ending.map_err(failed)?;
        Ok((reply.text, reply.usage.unwrap_or_default()))
    }
}
