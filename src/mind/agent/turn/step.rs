//! One step of a turn: builds a request that fits, sends it, retries on failure and records the model's
//! reply.

use std::collections::BTreeSet;
use std::io;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::Instant;

use super::compose::Composer;
use super::fallback::{Failures, Fallbacks, Next};
use super::fit::Fit;
use super::{Turn, pictures, reflex, spending};
use crate::base::protocol::{self, Attachment, Call, Kind, Progress, Stage, Step};
use crate::bifrost::{self, Delta, Ending, Model, Reply, Retries};
use crate::mind::agent::profile::LlmConfig;
use crate::mind::agent::prompt::PromptInputs;
use crate::mind::agent::{Agent, TurnServices};

/// Why a turn ends early.
pub enum EarlyEnd {
    Stopped,
    Failed(String),
    /// A reflex has answered the message.
    Answered,
}

#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub struct Answer {
    pub calls: Vec<Call>,
    pub ending: Ending,
    pub has_text: bool,
    /// Whether the calls were written as text, which the server did not recognise as calls.
    pub has_written_call: bool,
    pub read_raised_hand: bool,
    /// Whether the reply was cut off because the window was full. The next request will then be smaller.
    pub filled_window: bool,
}

pub struct Steps<'a> {
    agent: &'a Agent,
    services: &'a TurnServices,
    turn: &'a Turn,
    settings: LlmConfig,
    fallbacks: Fallbacks,
    /// Says which model has taken over, once one has.
    pub fallback_note: Option<String>,
    pub composer: Composer,
}

/// The state that is shared by all attempts at one step.
#[derive(Default)]
struct RetryState {
    failures: Failures,
    has_shrunk: bool,
    read_raised_hand: bool,
}

/// The result of one attempt. The outer error ends the turn, and the inner one may be retried.
type Attempt = Result<Result<Answer, bifrost::Error>, EarlyEnd>;

impl<'a> Steps<'a> {
    pub fn new(agent: &'a Agent, turn: &'a Turn, settings: LlmConfig, prompt_inputs: PromptInputs) -> Self {
        let composer = Composer::new(prompt_inputs, agent.base.mask.clone(), agent.base.clock.clone());
        Self {
            agent,
            services: &agent.services,
            turn,
            settings,
            fallbacks: Fallbacks::of(turn, &agent.base.settings().config.bifrost),
            fallback_note: None,
            composer,
        }
    }

    /// Returns roughly how many bytes one tool result may take.
    pub fn result_room(&self) -> usize {
        self.composer.share_of_window(6).clamp(1024, 32 * 1024)
    }

    /// Takes one step. `tools` is `None` for a step without tools, and otherwise names the tools that the
    /// agent has looked up with `skill`.
    pub async fn take(&mut self, tools: Option<BTreeSet<&'static str>>) -> Result<Answer, EarlyEnd> {
        self.composer.forbids_calls = tools.is_none();
        self.composer.tools = tools.or(self.composer.tools.take());
        let mut state = RetryState::default();
        loop {
            let began = Instant::now();
            match self.attempt(&mut state).await? {
                Ok(answer) => return Ok(answer),
                Err(bifrost::Error::Overflow { window, prompt_tokens, .. }) if !state.has_shrunk => {
                    state.has_shrunk = true;
                    let share =
                        window.zip(prompt_tokens).map(|(window, sent)| f64::from(window) / f64::from(sent));
                    self.composer.fit.shrink(self.composer.request.bytes(), share);
                }
                // Few servers say in advance that a model cannot see, and each words its refusal differently.
                Err(error @ bifrost::Error::Rejected(_))
                    if self.composer.request.pictures().next().is_some() =>
                {
                    self.send_fewer_pictures(&error).await?;
                }
                Err(error)
                    if error.is_outage()
                        && self.fallbacks.is_last_model()
                        && Box::pin(reflex::answer(self.agent, self.turn)).await? =>
                {
                    return Err(EarlyEnd::Answered);
                }
                Err(error) => match self.fallbacks.after(&error, began.elapsed(), &mut state.failures) {
                    Next::RetryAfter(wait) => self.wait_for_retry(&error, wait, state.failures.count).await?,
                    Next::FallBackTo(model) => self.fall_back(&model, &error, &mut state).await?,
                    Next::GiveUp => return Err(give_up(&error, state.failures.count)),
                },
            }
        }
    }

    async fn attempt(&mut self, state: &mut RetryState) -> Attempt {
        let turn = self.turn;
        let model = match self.choose_model(state).await? {
            Ok(model) => model,
            Err(error) => {
                self.fallbacks.drop_those_with(&error, &self.services.bifrost);
                return Ok(Err(error));
            }
        };
        state.failures.model = Some(model.name.clone());
        state.failures.retries.get_or_insert_with(|| Retries::new(model.endpoint.max_retries()));
        self.unless_stopped(self.check_budget(&model)).await??;
        self.fit_composer_to(&model).await;
        let gate = &self.services.gate;
        let dispatcher = &self.services.tools.dispatcher;
        let is_fallback = self.fallback_note.is_some();
        turn.set_recipient(&model);
        if is_fallback && turn.has_withheld_write(gate).await {
            let why = format!("This turn is private, and {} may not read private memory.", model.endpoint);
            return Ok(Err(bifrost::Error::Refused(why)));
        }
        let notes = self
            .unless_stopped(turn.withhold_private(is_fallback, self.composer.fit.window, gate, dispatcher))
            .await??;
        if !notes.is_empty() {
            turn.append(notes).await?;
        }
        Box::pin(self.recall()).await?;
        let new_inputs = self.composer.compose(turn, &model.id, gate).await?;
        state.read_raised_hand |= new_inputs.contains(&Kind::RaisedHand);
        let blobs = self.agent.records.conversations.blobs(&turn.conversation);
        turn.tell_once(pictures::load(&mut self.composer.request, &blobs).await?).await?;

        let mut reply = Reply::default();
        reply.may_be_empty = turn.pass().is_some();
        let result = self
            .unless_stopped(model.ask(&self.composer.request, &mut reply, |delta| turn.emit_delta(delta)))
            .await;
        let has_text = !reply.text.trim().is_empty();
        self.note_result(&reply, result.as_ref().ok().and_then(|result| result.as_ref().err()));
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

    /// Finds the model. If the turn is about a picture that it cannot see, `vision_model` takes over.
    async fn choose_model(
        &mut self,
        state: &mut RetryState,
    ) -> Result<Result<Model, bifrost::Error>, EarlyEnd> {
        loop {
            let on_progress = |progress| self.turn.emit_delta(Delta::Progress(progress));
            let lookup = Box::pin(self.services.bifrost.model(self.settings.model.as_deref(), on_progress));
            let model = match self.unless_stopped(lookup).await? {
                Ok(model) => model,
                failed => return Ok(failed),
            };
            if model.is_blind() {
                self.composer.max_pictures = 0;
            }
            let needs_other = self.composer.max_pictures == 0
                && self.turn.is_about_pictures(model.window(self.settings.context_window)).await?;
            let Some(other) = self.fallbacks.for_pictures.take_if(|_| needs_other) else {
                return Ok(Ok(model));
            };
            self.hand_over(&other, &format!("{} cannot see pictures", model.name), "", state).await?;
        }
    }

    /// Leaves out the pictures of earlier turns, or all if there are no others, and tells the user of the latter.
    async fn send_fewer_pictures(&mut self, error: &bifrost::Error) -> io::Result<()> {
        tracing::warn!("a request of {} is tried again with fewer pictures", self.turn.id);
        let own = self.turn.pictures().await;
        self.composer.max_pictures = if own < self.composer.request.pictures().count() { own } else { 0 };
        self.composer.request.messages.clear();
        if own > 0 && self.composer.max_pictures == 0 {
            let text = format!("The request with the pictures was refused: {error}");
            self.turn.append(vec![Kind::Notice { text }]).await?;
        }
        Ok(())
    }

    async fn recall(&self) -> Result<(), EarlyEnd> {
        let Some(query) = self.turn.take_recall_query(self.agent, self.composer.fit.window).await? else {
            return Ok(());
        };
        let hits =
            self.unless_stopped(query.recall(self.agent, self.turn.is_trusted(&self.services.gate))).await?;
        Ok(self.turn.record_recalled(self.agent, &query, &hits, self.composer.share_of_window(16)).await?)
    }

    async fn fit_composer_to(&mut self, model: &Model) {
        self.composer.fit.window = model.window(self.settings.context_window);
        self.composer.bandwidth = self.settings.bandwidth;
        if !model.needs_constraints() {
            self.composer.action_surfaces = None;
        } else if self.composer.action_surfaces.is_none() {
            let listing =
                self.services.tools.surfaces.list(self.turn.origin.delegate.remote_device.as_deref()).await;
            self.composer.action_surfaces = Some(listing.manifests);
        }
    }

    async fn check_budget(&self, model: &Model) -> Result<(), EarlyEnd> {
        let budget = &self.services.budget;
        if self.turn.pass().is_some() {
            let is_used_up = budget.has_no_background_tokens().await
                || (!model.is_free() && budget.has_no_background_money().await);
            return if is_used_up { Err(EarlyEnd::Stopped) } else { Ok(()) };
        }
        if model.is_free() {
            return Ok(());
        }
        spending::refusal(self.turn, self.services).await.map_or(Ok(()), |why| Err(EarlyEnd::Failed(why)))
    }

    fn note_result(&self, reply: &Reply, error: Option<&bifrost::Error>) {
        self.turn.was_answered.fetch_or(reply.size() > 0, Ordering::Relaxed);
        self.turn.was_rejected.store(error.is_some_and(|error| !error.is_outage()), Ordering::Relaxed);
    }

    async fn accept(
        &mut self,
        model: &Model,
        reply: Reply,
        ending: Ending,
        state: &RetryState,
    ) -> Result<Answer, EarlyEnd> {
        let used = reply.usage.unwrap_or_default().total();
        let filled_window = ending == Ending::Truncated
            && self.composer.fit.window.is_some_and(|window| used >= window - window / 100);
        if filled_window {
            self.composer.fit.shrink(self.composer.request.bytes(), None);
        }
        let answer = Answer {
            calls: reply.calls.clone(),
            ending,
            has_text: !reply.text.trim().is_empty(),
            has_written_call: reply.has_written_call,
            read_raised_hand: state.read_raised_hand,
            filled_window,
        };
        self.record(model, reply, ending == Ending::Truncated).await?;
        Ok(answer)
    }

    async fn record(&self, model: &Model, reply: Reply, partial: bool) -> io::Result<()> {
        let reasoning = reply.kept_reasoning();
        let Reply { text, calls, usage, .. } = reply;
        let mut kinds = vec![Kind::Step(Step {
            model: model.id.clone(),
            unread: 0,
            private: false,
            tokens: self.turn.pressure().tokens,
            window: self.turn.pressure().window,
            request_bytes: self.composer.request.bytes(),
            usage,
        })];
        kinds.extend(reasoning.map(Kind::Reasoning));
        if !text.trim().is_empty() {
            kinds.push(Kind::Assistant { text, name: None, partial });
        }
        kinds.extend(calls.into_iter().map(Kind::ToolCall));
        self.turn.append(kinds).await
    }

    /// Reports each failure to the user and the first one to the agent, then waits until the next retry.
    async fn wait_for_retry(
        &self,
        error: &bifrost::Error,
        wait: Duration,
        failures: u32,
    ) -> Result<(), EarlyEnd> {
        // The log does not get the error, since a server may quote the conversation in it.
        tracing::warn!("a request of {} failed; trying again in {wait:.1?}", self.turn.id);
        if failures == 1 {
            let strain = format!("Strain: a request to your model failed and was retried. {error}");
            self.turn.append(vec![Kind::context("strain", strain)]).await?;
        }
        let detail = format!("{error}; retrying in {:.0} s", wait.as_secs_f64().ceil());
        self.turn.emit_delta(Delta::Progress(Progress { stage: Stage::Strain, detail }));
        self.unless_stopped(tokio::time::sleep(wait)).await
    }

    async fn fall_back(
        &mut self,
        model: &str,
        error: &bifrost::Error,
        state: &mut RetryState,
    ) -> io::Result<()> {
        let failed =
            state.failures.model.as_deref().or(self.settings.model.as_deref()).unwrap_or("The model");
        self.hand_over(model, &format!("{failed} is not available"), &error.to_string(), state).await
    }

    /// Gives the rest of the turn to another model, and tells the user why.
    async fn hand_over(
        &mut self,
        model: &str,
        why: &str,
        detail: &str,
        state: &mut RetryState,
    ) -> io::Result<()> {
        tracing::warn!("{} goes on with {model}", self.turn.id);
        self.settings.switch_to(Some(model));
        self.composer.fit = Fit::default();
        self.composer.max_pictures = Attachment::MAX;
        state.failures = Failures::default();
        state.has_shrunk = false;
        let note = self.fallback_note.insert(format!("{why}, so {model} takes over for this turn."));
        let text = format!("{note} {detail}").trim_end().to_owned();
        self.turn.append(vec![Kind::Notice { text }]).await
    }

    /// Runs `work` until the turn is stopped. Never use this for a write to the record, which must not be
    /// dropped halfway.
    async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T, EarlyEnd> {
        self.turn.stop.run_until_cancelled(work).await.ok_or(EarlyEnd::Stopped)
    }
}

fn give_up(error: &bifrost::Error, failures: u32) -> EarlyEnd {
    let count = if failures > 1 { format!(" (tried {failures} times)") } else { String::new() };
    EarlyEnd::Failed(format!("{error}{count}"))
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
