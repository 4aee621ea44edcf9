//! The context that a tool runs in, and the helpers that give its actions to the dispatcher.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::{Arguments, Jobs, Output, PassRun, ReadSet, Report, Servers, ToolSet, TurnHandle};
use crate::action::authority::{ActionSpec, PathPolicy};
use crate::action::calendar::Calendars;
use crate::action::convert::Picture;
use crate::action::sandbox::{Sandbox, Variables};
use crate::action::schedule::Schedules;
use crate::action::surfaces::Surfaces;
use crate::action::{Action, Attempt, Call, Dispatcher, Inverse, Operation, Request, Until};
use crate::base::Base;
use crate::base::protocol::{
    ActionId, ActionOutcome, ActionStatus, Caller, Content, DelegatedCaller, Effect, Part, Provenance,
    Refusal, RefusalCode, wire_name,
};
use crate::base::sync::Locked;
use crate::base::text;
use crate::device::body::Body;
use crate::store::blobs::Blobs;
use crate::store::memfs::{Author, MemFs};
use crate::store::skills::Skills;

/// The services that all agents' tools can use. A tool reads from any of them, and acts through the
/// dispatcher.
pub struct ToolServices {
    pub dispatcher: Arc<Dispatcher>,
    pub body: Arc<Body>,
    pub surfaces: Arc<Surfaces>,
    pub schedules: Arc<Schedules>,
    pub calendars: Arc<Calendars>,
    pub mcp: Arc<Servers>,
    pub sandbox: Arc<Sandbox>,
    pub jobs: Arc<Jobs>,
}

/// Everything that a tool can use during one turn of one agent.
pub struct Context {
    pub base: Base,
    pub services: Arc<ToolServices>,
    pub memory: MemFs,
    pub turn: Arc<dyn TurnHandle>,
    pub delegate: DelegatedCaller,
    /// The pass run, if this turn is background work.
    pub pass_run: Option<Arc<PassRun>>,
    pub path_policy: Arc<PathPolicy>,
    pub variables: Arc<Variables>,
    pub skills: Skills,
    pub read_set: ReadSet,
    pub blobs: Blobs,
    /// Roughly how many bytes of the context window one tool result may take.
    pub room: usize,
    /// The tools whose documentation the agent has read with `skill`.
    pub looked_up_tools: Mutex<BTreeSet<&'static str>>,
    /// Whether a call of this turn has changed anything.
    pub has_acted: AtomicBool,
    pub trace: Mutex<Trace>,
}

/// What the running tool call has read and done, apart from its output.
#[derive(Default)]
pub struct Trace {
    pub(super) provenance: Provenance,
    /// The untrusted source, if any, that the output is attributed to when the model is shown it as data.
    pub(super) outside: Option<String>,
    pub(super) media: Vec<Part>,
    pub(super) diff: Option<String>,
    pub(super) acted: bool,
    pub(super) action: Option<ActionId>,
    pub(super) status: Option<ActionStatus>,
    pub(super) reason: Option<String>,
    pub(super) inverse: Option<Inverse>,
}

impl Context {
    pub(super) fn caller(&self) -> Caller {
        Caller::Delegated(DelegatedCaller { provenance: self.turn.window(), ..self.delegate.clone() })
    }

    pub fn tool_set(&self) -> ToolSet {
        let pass = self.pass_run.as_ref().map(|pass_run| pass_run.pass);
        let has_jobs = !self.services.jobs.of(self.memory.agent()).is_empty();
        ToolSet { has_jobs, ..ToolSet::new(pass, &self.base.settings().config) }
    }

    /// Returns a context for a call that runs in a task of its own.
    pub(super) fn detach(&self) -> Self {
        Self {
            base: self.base.clone(),
            services: self.services.clone(),
            memory: self.memory.clone(),
            turn: self.turn.clone(),
            delegate: self.delegate.clone(),
            pass_run: self.pass_run.clone(),
            path_policy: self.path_policy.clone(),
            variables: self.variables.clone(),
            skills: Skills::new(),
            read_set: ReadSet::default(),
            blobs: self.blobs.clone(),
            room: self.room,
            looked_up_tools: Mutex::default(),
            has_acted: false.into(),
            trace: Mutex::default(),
        }
    }

    /// Takes over what a call has done in a context from `detach`.
    pub(super) fn rejoin(&self, detached: &Self) {
        self.has_acted.fetch_or(detached.has_acted.load(Ordering::Relaxed), Ordering::Relaxed);
        *self.trace.locked() = detached.take_trace();
    }

    pub(super) fn pass_run(&self) -> Result<&PassRun, String> {
        self.pass_run.as_deref().ok_or_else(|| "That is for background work alone.".into())
    }

    pub(super) fn author(&self) -> Author {
        let window = self.turn.window();
        // Hide the sources' names, since a name such as a shell command can quote private text.
        let outside = if window.is_private() && window.is_outside() {
            vec!["a private conversation's sources".into()]
        } else {
            window.sources().to_vec()
        };
        Author::Agent { name: self.delegate.title.clone(), turn: self.delegate.turn.clone(), outside }
    }

    /// Dispatches `request` as this turn's caller.
    pub(super) async fn dispatch(&self, request: Request<'_>) -> ActionOutcome {
        self.services.dispatcher.dispatch(&self.caller(), request).await
    }

    /// Dispatches the tool's own work, which runs only if the gate allows it.
    pub(super) fn perform_with<'a>(
        &'a self,
        arguments: &'a Arguments,
        operation: Result<(ActionSpec, impl Future<Output = Output> + Send + 'a), Refusal>,
    ) -> impl Future<Output = Output> + Send + 'a {
        // Box the future, so that the code below is compiled once for all tools.
        let operation = operation
            .map(|(spec, work)| (ActionSpec { needs: arguments.scope(spec.effect), ..spec }, work.boxed()));
        async move { self.perform_named(&arguments.method(), arguments.to_json(), operation).await }
    }

    /// Like `perform_with`, but with a method name other than the tool's own.
    pub(super) async fn perform_named(
        &self,
        method: &str,
        arguments: serde_json::Value,
        operation: Result<(ActionSpec, BoxFuture<'_, Output>), Refusal>,
    ) -> Output {
        let is_change = operation.as_ref().is_ok_and(|(spec, _)| spec.effect != Effect::Read);
        let operation = operation.map(|(spec, work)| Operation::new(spec, self.attempt(work)));
        let outcome = self.dispatch(Request::Validated(Action::new(method, arguments, operation))).await;
        let text = outcome
            .result
            .as_ref()
            .and_then(|result| result.as_str())
            .or(outcome.reason.as_deref())
            .unwrap_or_default();
        if outcome.status == ActionStatus::Refused {
            self.note_verdict(&outcome);
        }
        if is_change {
            self.note_change(&outcome);
        }
        match (outcome.status, outcome.code) {
            (ActionStatus::Done, _) => Ok(text.to_owned()),
            (_, Some(code)) => Err(format!("Refused ({}): {}", wire_name(code), with_advice(text, code))),
            (_, None) => Err(text.to_owned()),
        }
    }

    /// Runs `work`. Its output goes in `ActionOutcome::result`, which the trail does not store.
    async fn attempt(&self, work: impl Future<Output = Output>) -> Attempt {
        let outcome = match work.await {
            Ok(text) => ActionOutcome::done(Some(text.into())),
            Err(text) => ActionOutcome {
                result: Some(text.as_str().into()),
                ..ActionOutcome::failed(text::headline(&text, 200))
            },
        };
        Attempt { outcome, inverse: self.trace.locked().inverse.take() }
    }

    /// Like `perform_with`, with an action spec built from `effect` and the arguments.
    pub(super) async fn perform(
        &self,
        effect: Effect,
        arguments: &Arguments,
        work: impl Future<Output = Output> + Send,
    ) -> Output {
        self.perform_with(arguments, Ok((arguments.spec(effect), work))).await
    }

    /// Resolves the name of a surface or a method for the device that this turn's user is at.
    pub(super) fn locate(&self, name: &str) -> String {
        self.services.surfaces.seen_from(self.delegate.remote_device.as_deref(), name)
    }

    pub(super) async fn call(&self, call: &Call, until: Option<&str>) -> ActionOutcome {
        self.dispatch(Request::Call { call, until: Until::new(until, self.memory.agent()) }).await
    }

    /// Converts the outcome of an action that was dispatched to tool output, as plain JSON.
    pub(super) fn report(&self, outcome: &ActionOutcome) -> Output {
        self.note_verdict(outcome);
        self.note_change(outcome);
        let mut outcome = outcome.clone();
        if let (Some(reason), Some(code)) = (&mut outcome.reason, outcome.code) {
            *reason = with_advice(reason, code);
        }
        let json = serde_json::to_string(&outcome).map_err(|error| error.to_string())?;
        if outcome.went_ahead() { Ok(json) } else { Err(json) }
    }

    fn note_verdict(&self, outcome: &ActionOutcome) {
        let mut trace = self.trace.locked();
        trace.status = Some(outcome.status);
        trace.reason.clone_from(&outcome.reason);
    }

    fn note_change(&self, outcome: &ActionOutcome) {
        self.has_acted.fetch_or(outcome.went_ahead(), Ordering::Relaxed);
        let mut trace = self.trace.locked();
        trace.acted = outcome.went_ahead();
        trace.action.clone_from(&outcome.undoable);
    }

    pub(super) fn forget_inverse(&self) {
        self.trace.locked().inverse = None;
    }

    /// Marks the running call's output as text from an untrusted source.
    pub(super) fn mark_outside(&self, source: &str) {
        self.add_provenance(&Provenance::outside(&self.base.mask.apply(source)));
    }

    /// Adds `provenance` to that of the running call's output.
    pub(super) fn add_provenance(&self, provenance: &Provenance) {
        let mut trace = self.trace.locked();
        trace.provenance.join(provenance);
        trace.outside = provenance.sources().last().cloned().or(trace.outside.take());
    }

    /// Adds the provenance and media of `content` to the running call's output, and returns its text.
    pub(super) fn include_content(&self, content: Content) -> String {
        self.add_provenance(&content.provenance);
        let text = content.to_text();
        let media = content.parts.into_iter().filter(|part| !matches!(part, Part::Text { .. }));
        self.trace.locked().media.extend(media);
        text
    }

    /// Adds pictures to the running call's output.
    pub(super) async fn include_pictures(&self, pictures: Vec<Picture>) -> Result<(), String> {
        for picture in pictures {
            let part = picture.store(self.blobs.clone()).await.map_err(|error| error.to_string())?;
            self.trace.locked().media.push(part);
        }
        Ok(())
    }

    pub(super) fn include_report(&self, report: Report) -> Output {
        report.map(|content| self.include_content(content)).map_err(|content| self.include_content(content))
    }

    /// Returns as many of `lines` as fit in one result. The other arguments are those of `text::fit_lines`.
    pub(super) fn include_lines(
        &self,
        lines: impl Iterator<Item = Content>,
        if_none: &str,
        how: &str,
    ) -> String {
        text::fit_lines(lines.map(|line| self.include_content(line)), self.room, if_none, how)
    }

    /// Whether this turn may read private memory. This may ask the owner.
    pub(super) async fn may_read_private(&self) -> bool {
        self.delegate.sees_private && self.turn.may_send_private().await
    }

    /// Removes the private items unless this turn may read them. Returns a remark for the model if any were
    /// removed.
    pub(super) async fn filter_private<T>(
        &self,
        items: &mut Vec<T>,
        is_private: fn(&T) -> bool,
    ) -> &'static str {
        if !items.iter().any(is_private) || self.may_read_private().await {
            return "";
        }
        items.retain(|item| !is_private(item));
        // An app is not even told that private items exist.
        if self.delegate.sees_private {
            "\n[There is also something private, which the person has not opened to this model.]"
        } else {
            ""
        }
    }

    pub(super) fn take_trace(&self) -> Trace {
        std::mem::take(&mut self.trace.locked())
    }
}

/// Adds what the model should do about a refusal. The user is shown the reason alone.
fn with_advice(reason: &str, code: RefusalCode) -> String {
    match code {
        RefusalCode::Declined => {
            format!("{reason}; do not try another way to the same end, unless they ask for one")
        }
        _ => reason.to_owned(),
    }
}
