//! Runs a pass as a turn: the usual turn loop with a different prompt, model and tool set, hidden from
//! clients.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use tokio_util::sync::CancellationToken;

use super::{RunSummary, Turn, TurnKind, TurnOrigin, fit, rounds};
use crate::action::authority::{PathPolicy, Place};
use crate::base::nervous::EventBus;
use crate::base::protocol::{CallerRole, DelegatedCaller, Error, Kind, Pass, Provenance, Result, TurnId};
use crate::base::sync::blocking;
use crate::bifrost::{self, Location};
use crate::mind::agent::Agent;
use crate::mind::agent::profile::LlmConfig;
use crate::mind::sensorium::PassRun;

/// The byte limit on one pass run's input. However large its window, a model reads a long input less well.
const MAX_INPUT_BYTES: usize = 48 * 1024;

pub struct PassInput {
    pub pass_run: PassRun,
    pub inputs: Vec<Kind>,
    /// The provenance of `inputs`.
    pub provenance: Provenance,
}

impl Agent {
    /// Runs a pass's turn until it ends or `stop` is cancelled.
    pub async fn run_pass(
        self: &Arc<Self>,
        input: PassInput,
        stop: &CancellationToken,
    ) -> Result<RunSummary> {
        let PassInput { pass_run, inputs, provenance } = input;
        let pass = pass_run.pass;
        let path_policy = self.path_policy(None).await;
        let id = TurnId::generate();
        let delegate = DelegatedCaller {
            id: self.id.to_string(),
            title: pass_run.name.clone(),
            turn: Some(id.clone()),
            sees_private: false,
            role: CallerRole::Background,
            allowance: Box::new(pass_run.allowance.clone()),
            ..DelegatedCaller::default()
        };
        self.count_todos().await;
        let now = self.opening_context(&path_policy, &delegate.role).await;
        let origin = TurnOrigin::new(TurnKind::Background(Arc::new(pass_run)), delegate, path_policy);

        let lock = self.turns.enter().await?;
        let conversation = self.records.with(move |all| Ok(all.clear_for(pass)?)).await?;
        let record = self.records.open(&conversation).await?;
        let turn = Arc::new(Turn {
            event_bus: EventBus::default(),
            ..Turn::new(self, id, conversation, record, origin)?
        });
        turn.append_from(&provenance, [vec![now], inputs].concat()).await?;
        let mut running = self.turns.tasks.spawn(rounds::run(self.clone(), turn.clone()));
        drop(lock);
        let end = if let Some(end) = stop.run_until_cancelled(&mut running).await {
            end
        } else {
            turn.stop.cancel();
            running.await
        };
        let (outcome, detail) = end.map_err(|error| Error::Failed(error.to_string()))?;
        let log = turn.log.lock().await;
        let summary = RunSummary::of(outcome, detail, log.tail.as_ref().map_or(&[], |tail| &tail.entries));
        let was_answered = turn.was_answered.load(Ordering::Relaxed) || summary.was_answered;
        let was_rejected = turn.was_rejected.load(Ordering::Relaxed);
        Ok(RunSummary { was_answered, was_rejected, ..summary })
    }

    /// Whether background work would be allowed to read with `method`, at `path` if it takes one, without a question.
    pub async fn may_read_unasked(&self, method: &str, path: Option<&str>) -> bool {
        let is_open = |policy: PathPolicy, path: String| {
            move || matches!(policy.place(&policy.resolve(&path)), Place::Workspace | Place::Elsewhere)
        };
        self.services.gate.allows_read(method)
            && match path {
                Some(path) => blocking(is_open(self.path_policy(None).await, path.to_owned())).await,
                None => true,
            }
    }

    /// Returns the model settings for a pass, or for a conversation if `pass` is `None`.
    pub(in crate::mind::agent) fn settings_for(&self, pass: Option<Pass>) -> LlmConfig {
        let mut llm_config = self.profile().llm_config;
        let Some(pass) = pass else { return llm_config };
        llm_config.switch_to(self.base.settings().config.bifrost.subconscious_model.as_deref());
        llm_config.max_tool_rounds = llm_config.max_tool_rounds.min(match pass {
            Pass::Subconscious => 4,
            Pass::Archivist => 0,
            Pass::Reflection | Pass::Heartbeat => 10,
        });
        llm_config
    }

    /// Whether `pass` is enabled for this agent. The config and the profile must both allow it, and a pass that
    /// needs tools is off if the agent has no tool rounds.
    pub fn runs(&self, pass: Pass) -> bool {
        let profile = self.profile();
        let has_tools = pass == Pass::Archivist || profile.llm_config.max_tool_rounds > 0;
        has_tools && profile.allows(pass) && self.base.settings().config.consciousness.runs(pass)
    }

    pub fn model_location(&self, pass: Pass) -> Location {
        self.services.bifrost.model_location(self.settings_for(Some(pass)).model.as_deref())
    }

    pub fn has_free_model(&self, pass: Pass) -> bool {
        self.services.bifrost.is_known_free(self.settings_for(Some(pass)).model.as_deref())
    }

    /// Returns roughly how many bytes of input one run of `pass` can take. This may start the local model.
    pub async fn room_for(&self, pass: Pass) -> std::result::Result<usize, bifrost::Error> {
        let settings = self.settings_for(Some(pass));
        let window = match settings.context_window {
            None => self.services.bifrost.model(settings.model.as_deref(), |_| {}).await?.window(None),
            chosen => chosen,
        };
        Ok(window.map_or(MAX_INPUT_BYTES, |window| (fit::guess_bytes(window) / 3).min(MAX_INPUT_BYTES)))
    }
}
