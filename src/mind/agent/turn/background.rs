//! Background work: the same turn loop with another prompt, model and tool set, which no client sees.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use tokio_util::sync::CancellationToken;

use super::{Account, Brief, Turn, fit, rounds};
use crate::action::authority::Fence;
use crate::base::nervous::Nerves;
use crate::base::protocol::{Deputy, Error, Kind, Mandate, Pass, Provenance, Result, new_id};
use crate::base::sync::blocking;
use crate::bifrost::{self, Whereabouts};
use crate::mind::agent::profile::LlmConfig;
use crate::mind::agent::{Agent, prompt};
use crate::mind::sensorium::Shift;

/// However large the window, a model reads a long batch worse.
const MOST_MATERIAL: usize = 48 * 1024;

pub struct Assignment {
    pub shift: Shift,
    pub inputs: Vec<Kind>,
    /// Of the inputs.
    pub provenance: Provenance,
}

impl Agent {
    /// Runs until the work ends or `stop` is cancelled.
    pub async fn work(self: &Arc<Self>, assignment: Assignment, stop: &CancellationToken) -> Result<Account> {
        let Assignment { shift, inputs, provenance } = assignment;
        let (settings, id, pass) = (self.world.settings(), self.id.clone(), shift.pass);
        let fence = blocking(move || Fence::new(&settings, &id, None)).await;
        let deputy = Deputy {
            id: self.id.clone(),
            title: shift.name.clone(),
            turn: new_id("turn"),
            sees_private: false,
            mandate: Mandate::Background,
            ..Deputy::default()
        };
        let (id, now) = (deputy.turn.clone(), prompt::now(self, &fence));
        let brief = Brief { shift: Some(Arc::new(shift)), ..Brief::new(deputy, fence) };

        let doorway = self.enter().await?;
        let conversation = self.with_conversations(move |all| Ok(all.clear_for(pass)?)).await?;
        let record = self.open_record(&conversation).await?;
        let turn =
            Arc::new(Turn { nerves: Nerves::default(), ..Turn::new(self, id, conversation, record, brief)? });
        turn.append_from(&provenance, [vec![now], inputs].concat()).await?;
        let mut running = self.tasks.spawn(rounds::run(self.clone(), turn.clone()));
        drop(doorway);
        let end = if let Some(end) = stop.run_until_cancelled(&mut running).await {
            end
        } else {
            turn.stop.cancel();
            running.await
        };
        let (outcome, detail) = end.map_err(|error| Error::Failed(error.to_string()))?;
        let log = turn.log.lock().await;
        let account = Account::of(outcome, detail, log.tail.as_ref().map_or(&[], |tail| &tail.entries));
        let [was_answered, was_rejected] =
            [&turn.was_answered, &turn.was_rejected].map(|flag| flag.load(Ordering::Relaxed));
        Ok(Account { was_answered: was_answered || account.was_answered, was_rejected, ..account })
    }

    /// The agent's own window and class belong to its own model.
    pub(super) fn settings_for(&self, pass: Option<Pass>) -> LlmConfig {
        let mut own = self.profile().llm_config;
        let Some(pass) = pass else { return own };
        let chosen = self.world.settings().config.bifrost.subconscious_model.clone();
        if chosen.is_some() && chosen != own.model {
            (own.model, own.context_window, own.bandwidth) = (chosen, None, None);
        }
        own.max_tool_rounds = own.max_tool_rounds.min(match pass {
            Pass::Subconscious => 4,
            Pass::Archivist => 0,
            Pass::Reflection | Pass::Heartbeat => 10,
        });
        own
    }

    /// A pass that needs tools is off for an agent that has none.
    pub fn runs(&self, pass: Pass) -> bool {
        let has_tools = pass == Pass::Archivist || self.profile().llm_config.max_tool_rounds > 0;
        has_tools && self.world.settings().config.consciousness.runs(pass)
    }

    pub fn whereabouts(&self, pass: Pass) -> Whereabouts {
        self.world.bifrost.whereabouts(self.settings_for(Some(pass)).model.as_deref())
    }

    /// About how many bytes of material one run can take. It starts the local model.
    pub async fn room_for(&self, pass: Pass) -> std::result::Result<usize, bifrost::Error> {
        let settings = self.settings_for(Some(pass));
        let window = match settings.context_window {
            None => self.world.bifrost.model(settings.model.as_deref(), |_| {}).await?.window().await,
            chosen => chosen,
        };
        Ok(window.map_or(MOST_MATERIAL, |window| (fit::guess_bytes(window) / 3).min(MOST_MATERIAL)))
    }
}
