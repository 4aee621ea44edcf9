//! One reply of the model: fit the request, ask, try again under strain, and record what came.

use std::io;

use super::fit::Fit;
use super::{Log, Turn};
use crate::agent::profile::LlmConfig;
use crate::agent::{World, view};
use crate::bifrost::{self, Delta, Ending, Model, Reply, Request, Retries, ToolSpec};
use crate::protocol::{self, Call, Kind, Progress, Stage, Step, View};
use crate::record::Tail;

/// For failures before a model is known, and with it its own setting.
const RETRIES_WITHOUT_MODEL: u32 = 2;

/// Why a turn ends early.
pub enum Halt {
    Stopped,
    Failed(String),
}

pub struct Answer {
    pub calls: Vec<Call>,
    pub ending: Ending,
    pub spoke: bool,
    pub read_raised_hand: bool,
    /// It was the window that cut the reply, and the next request will be smaller.
    pub filled_window: bool,
}

pub struct Steps<'a> {
    world: &'a World,
    turn: &'a Turn,
    settings: LlmConfig,
    request: Request,
    fit: Fit,
}

/// What carries over between the tries of one step.
#[derive(Default)]
struct Tries {
    retries: Option<Retries>,
    failures: u32,
    has_shrunk: bool,
    read_raised_hand: bool,
}

/// The outer error ends the turn; the inner one may be tried again.
type Attempt = Result<Result<Answer, bifrost::Error>, Halt>;

impl<'a> Steps<'a> {
    pub fn new(world: &'a World, turn: &'a Turn, settings: LlmConfig, system: String) -> Self {
        Self { world, turn, settings, request: Request { system, ..Request::default() }, fit: Fit::default() }
    }

    pub async fn take(&mut self, tools: Vec<ToolSpec>) -> Result<Answer, Halt> {
        self.request.tools = tools;
        let mut tries = Tries::default();
        loop {
            match self.attempt(&mut tries).await? {
                Ok(answer) => return Ok(answer),
                Err(bifrost::Error::Overflow { window, prompt_tokens, .. }) if !tries.has_shrunk => {
                    tries.has_shrunk = true;
                    let share =
                        window.zip(prompt_tokens).map(|(window, sent)| f64::from(window) / f64::from(sent));
                    self.fit.shrink(self.request.bytes(), share);
                }
                Err(error) => self.wait_out(&error, &mut tries).await?,
            }
        }
    }

    async fn attempt(&mut self, tries: &mut Tries) -> Attempt {
        let turn = self.turn;
        let finding = self
            .world
            .bifrost
            .model(self.settings.model.as_deref(), |progress| turn.show(Delta::Progress(progress)));
        let model = match self.unless_stopped(finding).await? {
            Ok(model) => model,
            Err(error) => return Ok(Err(error)),
        };
        tries.retries.get_or_insert_with(|| Retries::new(model.endpoint.max_retries()));
        self.fit.window = match self.settings.context_window {
            None => self.unless_stopped(model.window()).await?,
            chosen => chosen,
        };
        tries.read_raised_hand |= self.compose(&model).await?.contains(&Kind::RaisedHand);

        let mut reply = Reply::default();
        let result =
            self.unless_stopped(model.ask(&self.request, &mut reply, |delta| turn.show(delta))).await;
        let spoke = !reply.text.trim().is_empty();
        let failure = match result {
            Ok(Ok(ending)) => return self.accept(&model, reply, ending, tries).await.map(Ok),
            Ok(Err(error)) if !spoke => Ok(Err(error)),
            // A second try would say again what the person has already read.
            Ok(Err(error)) => Err(Halt::Failed(error.to_string())),
            Err(halt) => Err(halt),
        };
        if spoke || !reply.reasoning.text.is_empty() {
            // The words of a reply that did not end are kept. Its calls were never whole.
            reply.calls.clear();
            self.record(&model, reply, true).await?;
        }
        failure
    }

    /// Builds the request's messages, and gives the inputs that it carries for the first time.
    async fn compose(&mut self, model: &Model) -> io::Result<Vec<Kind>> {
        let mut log = self.turn.log.lock().await;
        let mut tail = match log.tail.take() {
            Some(tail) => tail,
            None => log.record.tail(self.fit.window).await?,
        };
        self.request.messages.clear();
        let room = self.fit.bytes(&tail.entries).saturating_sub(self.request.bytes());
        self.leave_out_overflow(&mut log, &mut tail, model, room).await?;
        self.request.messages = view::messages(&tail, &model.id, room);
        log.tail = Some(tail);
        Ok(std::mem::take(&mut log.unread))
    }

    async fn leave_out_overflow(
        &self,
        log: &mut Log,
        tail: &mut Tail,
        model: &Model,
        room: usize,
    ) -> io::Result<()> {
        let count = view::overflow(&tail.entries, &model.id, room);
        let dropped = tail.entries.drain(..count);
        let spoken =
            dropped.filter(|entry| matches!(entry.kind, Kind::User { .. } | Kind::Assistant { .. })).count();
        let Some(first) = tail.entries.first().filter(|_| count > 0) else { return Ok(()) };
        let left_out = spoken + tail.view.as_ref().map_or(0, |view| view.left_out);
        let view =
            tail.view.insert(View { from: first.id.clone(), window: self.fit.view_window(), left_out });
        self.turn.append_to(log, vec![Kind::View(view.clone())]).await
    }

    async fn accept(
        &mut self,
        model: &Model,
        reply: Reply,
        ending: Ending,
        tries: &Tries,
    ) -> Result<Answer, Halt> {
        let used = reply.usage.map_or(0, |usage| usage.prompt_tokens.saturating_add(usage.completion_tokens));
        let filled_window =
            ending == Ending::Cut && self.fit.window.is_some_and(|window| used >= window - window / 100);
        if filled_window {
            self.fit.shrink(self.request.bytes(), None);
        }
        let (calls, spoke) = (reply.calls.clone(), !reply.text.trim().is_empty());
        self.record(model, reply, ending == Ending::Cut).await?;
        Ok(Answer { calls, ending, spoke, read_raised_hand: tries.read_raised_hand, filled_window })
    }

    async fn record(&self, model: &Model, reply: Reply, partial: bool) -> io::Result<()> {
        let Reply { text, reasoning, calls, usage, .. } = reply;
        let mut kinds = vec![Kind::Step(Step {
            model: model.id.clone(),
            unread: 0,
            request_bytes: self.request.bytes(),
            usage,
        })];
        if reasoning != protocol::Reasoning::default() {
            kinds.push(Kind::Reasoning(reasoning));
        }
        if !text.trim().is_empty() {
            kinds.push(Kind::Assistant { text, partial });
        }
        kinds.extend(calls.into_iter().map(Kind::ToolCall));
        self.turn.append(kinds).await
    }

    /// Tells the person of each failure and the agent of the first, then waits.
    async fn wait_out(&self, error: &bifrost::Error, tries: &mut Tries) -> Result<(), Halt> {
        tries.failures += 1;
        let retries = tries.retries.get_or_insert_with(|| Retries::new(RETRIES_WITHOUT_MODEL));
        let Some(wait) = retries.after(error) else {
            let count =
                if tries.failures > 1 { format!(" (tried {} times)", tries.failures) } else { String::new() };
            return Err(Halt::Failed(format!("{error}{count}")));
        };
        tracing::warn!("a request of {} failed; trying again in {wait:.1?}", self.turn.id);
        if tries.failures == 1 {
            let strain = format!("Strain: a request to your model failed and was retried. {error}");
            self.turn.append(vec![Kind::context("strain", strain)]).await?;
        }
        let detail = format!("{error}; retrying in {:.0} s", wait.as_secs_f64().ceil());
        self.turn.show(Delta::Progress(Progress { stage: Stage::Strain, detail }));
        self.unless_stopped(tokio::time::sleep(wait)).await
    }

    /// Never wrap a write to the record in this: it must not be dropped half way.
    async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T, Halt> {
        self.turn.stop.run_until_cancelled(work).await.ok_or(Halt::Stopped)
    }
}

impl From<io::Error> for Halt {
    fn from(error: io::Error) -> Self {
        Self::Failed(format!("The record cannot be used: {error}"))
    }
}

impl From<protocol::Error> for Halt {
    fn from(error: protocol::Error) -> Self {
        Self::Failed(error.to_string())
    }
}
