//! One step of a turn: builds a request that fits, sends it, retries on failure and records the model's
//! reply.

use std::collections::BTreeSet;
use std::io;
use std::sync::atomic::Ordering;

use super::Turn;
use super::compose::Composer;
use crate::base::mask::Mask;
use crate::base::protocol::{self, Call, Kind, Progress, Stage, Step};
use crate::bifrost::{self, Delta, Ending, Model, Reply, Retries};
use crate::mind::agent::TurnServices;
use crate::mind::agent::profile::LlmConfig;
use crate::mind::agent::prompt::PromptInputs;

/// The retry limit for failures that occur before the model, and so its own limit, is known.
const RETRIES_WITHOUT_MODEL: u32 = 2;

/// Why a turn ends early.
pub enum EarlyEnd {
    Stopped,
    Failed(String),
}

pub struct Answer {
    pub calls: Vec<Call>,
    pub ending: Ending,
    pub has_text: bool,
    pub read_raised_hand: bool,
    /// Whether the reply was cut off because the window was full. The next request will then be smaller.
    pub filled_window: bool,
}

pub struct Steps<'a> {
    services: &'a TurnServices,
    turn: &'a Turn,
    settings: LlmConfig,
    composer: Composer,
}

/// The state that is shared by all attempts at one step.
#[derive(Default)]
struct RetryState {
    retries: Option<Retries>,
    failures: u32,
    has_shrunk: bool,
    read_raised_hand: bool,
}

/// The result of one attempt. The outer error ends the turn, and the inner one may be retried.
type Attempt = Result<Result<Answer, bifrost::Error>, EarlyEnd>;

impl<'a> Steps<'a> {
    pub fn new(
        services: &'a TurnServices,
        turn: &'a Turn,
        settings: LlmConfig,
        prompt_inputs: PromptInputs,
        mask: Mask,
    ) -> Self {
        let composer = Composer::new(prompt_inputs, settings.bandwidth, mask);
        Self { services, turn, settings, composer }
    }

    /// Returns roughly how many bytes one tool result may take.
    pub fn result_room(&self) -> usize {
        self.composer.share_of_window(6).clamp(1024, 32 * 1024)
    }

    /// Takes one step. `tools` is `None` for a step without tools, and otherwise names the tools that the
    /// agent has looked up with `skill`.
    pub async fn take(&mut self, tools: Option<BTreeSet<&'static str>>) -> Result<Answer, EarlyEnd> {
        self.composer.tools = tools;
        let mut state = RetryState::default();
        loop {
            match self.attempt(&mut state).await? {
                Ok(answer) => return Ok(answer),
                Err(bifrost::Error::Overflow { window, prompt_tokens, .. }) if !state.has_shrunk => {
                    state.has_shrunk = true;
                    let share =
                        window.zip(prompt_tokens).map(|(window, sent)| f64::from(window) / f64::from(sent));
                    self.composer.fit.shrink(self.composer.request.bytes(), share);
                }
                Err(error) => self.wait_for_retry(&error, &mut state).await?,
            }
        }
    }

    async fn attempt(&mut self, state: &mut RetryState) -> Attempt {
        let turn = self.turn;
        let is_background = self.turn.pass().is_some();
        if is_background {
            turn.charge_tokens(&self.services.budget).await;
            if self.services.budget.is_used_up().await {
                return Err(EarlyEnd::Stopped);
            }
        }
        let lookup = self
            .services
            .bifrost
            .model(self.settings.model.as_deref(), |progress| turn.emit_delta(Delta::Progress(progress)));
        let model = match self.unless_stopped(lookup).await? {
            Ok(model) => model,
            Err(error) => return Ok(Err(error)),
        };
        state.retries.get_or_insert_with(|| Retries::new(model.endpoint.max_retries()));
        self.composer.fit.window = match self.settings.context_window {
            None => self.unless_stopped(model.window()).await?,
            chosen => chosen,
        };
        let gate = &self.services.gate;
        let dispatcher = &self.services.tools.dispatcher;
        let notes = self
            .unless_stopped(turn.set_recipient(&model, self.composer.fit.window, gate, dispatcher))
            .await??;
        if !notes.is_empty() {
            turn.append(notes).await?;
        }
        let new_inputs = self.composer.compose(turn, &model.id, gate).await?;
        state.read_raised_hand |= new_inputs.contains(&Kind::RaisedHand);

        let mut reply = Reply::to(&self.composer.request);
        reply.may_be_empty = is_background;
        let result = self
            .unless_stopped(model.ask(&self.composer.request, &mut reply, |delta| turn.emit_delta(delta)))
            .await;
        let has_text = !reply.text.trim().is_empty();
        self.note_cost(&reply, result.as_ref().ok().and_then(|result| result.as_ref().err()));
        let failure = match result {
            Ok(Ok(ending)) => return self.accept(&model, reply, ending, state).await.map(Ok),
            Ok(Err(error)) if !has_text => Ok(Err(error)),
            // A retry would repeat text that the user has already read.
            Ok(Err(error)) => Err(EarlyEnd::Failed(error.to_string())),
            Err(early_end) => Err(early_end),
        };
        if has_text || !reply.reasoning.text.is_empty() {
            // Keep the text of an interrupted reply, but not its tool calls, which may be incomplete.
            reply.calls.clear();
            self.record(&model, reply, true).await?;
        }
        failure
    }

    /// Adds up the tokens used, by the server's count or else by estimate, since a stopped or broken request
    /// costs tokens too.
    fn note_cost(&self, reply: &Reply, error: Option<&bifrost::Error>) {
        let reply_bytes = reply.text.len()
            + reply.reasoning.text.len()
            + reply.calls.iter().map(|call| call.arguments.len()).sum::<usize>();
        let is_rejected =
            matches!(error, Some(bifrost::Error::Rejected(_) | bifrost::Error::Overflow { .. }));
        self.turn.was_answered.fetch_or(reply_bytes > 0, Ordering::Relaxed);
        self.turn.was_rejected.store(is_rejected, Ordering::Relaxed);
        if reply_bytes > 0 || error.is_none() {
            self.turn.add_tokens(reply, self.composer.request.bytes() + reply_bytes);
        }
    }

    async fn accept(
        &mut self,
        model: &Model,
        reply: Reply,
        ending: Ending,
        state: &RetryState,
    ) -> Result<Answer, EarlyEnd> {
        let used = reply.usage.map_or(0, |usage| usage.prompt_tokens.saturating_add(usage.completion_tokens));
        let filled_window = ending == Ending::Truncated
            && self.composer.fit.window.is_some_and(|window| used >= window - window / 100);
        if filled_window {
            self.composer.fit.shrink(self.composer.request.bytes(), None);
        }
        let calls = reply.calls.clone();
        let has_text = !reply.text.trim().is_empty();
        self.record(model, reply, ending == Ending::Truncated).await?;
        Ok(Answer { calls, ending, has_text, read_raised_hand: state.read_raised_hand, filled_window })
    }

    async fn record(&self, model: &Model, reply: Reply, partial: bool) -> io::Result<()> {
        let Reply { text, reasoning, calls, usage, .. } = reply;
        let mut kinds = vec![Kind::Step(Step {
            model: model.id.clone(),
            unread: 0,
            private: false,
            tokens: self.turn.pressure().tokens,
            window: self.turn.pressure().window,
            request_bytes: self.composer.request.bytes(),
            usage,
        })];
        if reasoning != protocol::Reasoning::default() {
            kinds.push(Kind::Reasoning(reasoning));
        }
        if !text.trim().is_empty() {
            kinds.push(Kind::Assistant { text, name: None, partial });
        }
        kinds.extend(calls.into_iter().map(Kind::ToolCall));
        self.turn.append(kinds).await
    }

    /// Reports each failure to the user and the first one to the agent, then waits until the next retry.
    async fn wait_for_retry(&self, error: &bifrost::Error, state: &mut RetryState) -> Result<(), EarlyEnd> {
        state.failures += 1;
        let retries = state.retries.get_or_insert_with(|| Retries::new(RETRIES_WITHOUT_MODEL));
        let Some(wait) = retries.after(error) else {
            let count =
                if state.failures > 1 { format!(" (tried {} times)", state.failures) } else { String::new() };
            return Err(EarlyEnd::Failed(format!("{error}{count}")));
        };
        tracing::warn!("a request of {} failed; trying again in {wait:.1?}", self.turn.id);
        if state.failures == 1 {
            let strain = format!("Strain: a request to your model failed and was retried. {error}");
            self.turn.append(vec![Kind::context("strain", strain)]).await?;
        }
        let detail = format!("{error}; retrying in {:.0} s", wait.as_secs_f64().ceil());
        self.turn.emit_delta(Delta::Progress(Progress { stage: Stage::Strain, detail }));
        self.unless_stopped(tokio::time::sleep(wait)).await
    }

    /// Runs `work` until the turn is stopped. Never use this for a write to the record, which must not be
    /// dropped halfway.
    async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T, EarlyEnd> {
        self.turn.stop.run_until_cancelled(work).await.ok_or(EarlyEnd::Stopped)
    }
}

impl From<io::Error> for EarlyEnd {
    fn from(error: io::Error) -> Self {
        Self::Failed(format!("The record cannot be used: {error}"))
    }
}

impl From<protocol::Error> for EarlyEnd {
    fn from(error: protocol::Error) -> Self {
        Self::Failed(error.to_string())
    }
}
