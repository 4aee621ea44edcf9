//! Reflexes: messages that stand for one call, which is made at once and without a model. They come from the
//! manifests' phrases, from a few built-in ones, and from those that the user has added.

mod learned;
mod matching;

use std::io;

use learned::Learned;
pub use matching::Reflex;
use serde_json::json;

use super::call::{Call, CallTargets};
use super::dispatcher::{Dispatcher, Request};
use super::schedule::{NewJob, Task};
use super::surfaces::phrase::Said;
use crate::base::persisted::Persisted;
use crate::base::protocol::{
    ActionOutcome, ActionStatus, AgentId, Caller, Error, ReflexInfo, ReflexRun, Result,
};
use crate::base::scrub::Scrub;
use crate::base::{Base, text};

/// The words with which the user takes up an offer.
const ACCEPT: &str = "make (it|that|this) a reflex";

pub struct Reflexes {
    learned: Persisted<Learned>,
    targets: CallTargets,
    base: Base,
}

impl Reflex {
    /// Says in a few words what will happen.
    pub fn describe(&self) -> String {
        match self {
            Self::Call(call) => describe(call),
            Self::Timer(span) => format!("Set a timer for {span}"),
            Self::AcceptOffer => "Add the reflex that was offered".into(),
        }
    }

    fn as_call(&self) -> Call {
        match self {
            Self::Call(call) => call.clone(),
            Self::Timer(span) => {
                Call { method: "schedule.remind".into(), arguments: json!({"when": format!("in {span}")}) }
            }
            Self::AcceptOffer => Call { method: "reflex.add".into(), arguments: json!({}) },
        }
    }
}

impl Reflexes {
    /// Blocks on disk I/O.
    pub fn load(base: Base, targets: CallTargets) -> Self {
        Self { learned: Persisted::load(base.folder.state("reflexes.json")), targets, base }
    }

    /// Returns the reflex that the whole message matches. If it matches several, the model decides.
    pub async fn find(&self, message: &str, remote_device: Option<&str>) -> Option<Reflex> {
        let said = self.as_command(message)?;
        if self.accepts_offer(message).await {
            return Some(Reflex::AcceptOffer);
        }
        let surfaces = &self.targets.surfaces;
        let own = self.learned.read(|learned| learned.reflexes.get(&said.plain()).cloned()).await;
        let mut reflex = if let Some(call) = own {
            Reflex::Call(call)
        } else {
            let manifests = surfaces.list(remote_device).await.manifests;
            matching::find(&said, &manifests, &self.base.settings().environment).await?
        };
        if let Reflex::Call(call) = &mut reflex {
            call.method = surfaces.seen_from(remote_device, &call.method);
        }
        Some(reflex)
    }

    pub async fn accepts_offer(&self, message: &str) -> bool {
        self.as_command(message).is_some_and(|said| !said.matches(ACCEPT).is_empty())
            && self.learned.read(|learned| learned.offer.is_some()).await
    }

    /// Carries a reflex out. A call or a timer passes the gate.
    pub async fn run(
        &self,
        reflex: &Reflex,
        dispatcher: &Dispatcher,
        caller: &Caller,
        agent: &AgentId,
    ) -> ReflexRun {
        let outcome = match reflex {
            Reflex::Call(call) => dispatcher.dispatch(caller, Request::Call { call, until: None }).await,
            Reflex::Timer(span) => {
                let job = NewJob::new(
                    format!("in {span}"),
                    format!("Timer: {span}"),
                    Task::Reminder { until_done: false },
                );
                dispatcher.dispatch(caller, Request::AddJob { agent, job }).await
            }
            Reflex::AcceptOffer => match self.accept_offer().await {
                Ok(added) => ActionOutcome::done(Some(format!("“{}” is now a reflex.", added.phrase).into())),
                Err(error) => ActionOutcome::failed(error.to_string()),
            },
        };
        let Call { method, arguments } = reflex.as_call();
        ReflexRun {
            said: String::new(),
            method,
            arguments: arguments.to_string(),
            reply: reply(reflex, &outcome),
            done: outcome.went_ahead(),
            action: outcome.undoable,
        }
    }

    /// Notes the one call that a model made for a message, or that it made no single call. Returns an offer for
    /// the user if these words have now led to that call three times in a row.
    pub async fn observe(&self, message: &str, call: Option<Call>) -> Option<String> {
        // "It" can only mean an offer that was the last thing said.
        self.withdraw_offer().await;
        let words = self.as_command(message)?.plain();
        let is_due = self.learned.change(|learned| learned.count(&words, call.as_ref())).await;
        let call = call.filter(|_| is_due)?;
        if self.find(message, None).await.is_some() {
            return None;
        }
        let offer = format!(
            "“{words}” has led to `{}` three times. To have that done at once, with no model, say “make it a reflex”.",
            describe(&call)
        );
        self.learned.change(|learned| learned.offer = Some((words, call))).await;
        Some(offer)
    }

    pub async fn withdraw_offer(&self) {
        self.learned.change(|learned| learned.offer = None).await;
    }

    pub async fn accept_offer(&self) -> Result<ReflexInfo> {
        let offer = self.learned.read(|learned| learned.offer.clone()).await;
        let (words, call) = offer.ok_or_else(|| Error::NotFound("no reflex has been offered".into()))?;
        self.save(words, call).await
    }

    pub async fn add(&self, phrase: &str, call: Call) -> Result<ReflexInfo> {
        let said = Said::new(phrase)
            .ok_or_else(|| Error::InvalidArgument("a reflex has 1 to 24 words, on one line".into()))?;
        if phrase.contains(['$', '[', '|']) {
            return Err(Error::InvalidArgument(
                "your own reflex is exact words; only a manifest can have a pattern".into(),
            ));
        }
        self.targets.can_undo(&call).await.map_err(|refusal| Error::InvalidArgument(refusal.reason))?;
        self.save(said.plain(), call).await
    }

    async fn save(&self, words: String, call: Call) -> Result<ReflexInfo> {
        let info = learned::info(&words, &call);
        let (added, saved) = self.learned.try_change(|learned| learned.add(words, call)).await;
        added.and(saved.map_err(Into::into)).map(|()| info)
    }

    pub async fn remove(&self, phrase: &str) -> Result<()> {
        let words = Said::new(phrase).map(|said| said.plain()).unwrap_or_default();
        let (removed, saved) = self.learned.try_change(|learned| learned.reflexes.remove(&words)).await;
        saved?;
        removed.map(drop).ok_or_else(|| {
            Error::NotFound(format!(
                "you have no reflex {:?} of your own; the others cannot be removed",
                text::headline(phrase, 80)
            ))
        })
    }

    /// Returns the user's own reflexes, and then those that are built in or come from a surface.
    pub async fn list(&self, remote_device: Option<&str>) -> Vec<ReflexInfo> {
        let own = |learned: &Learned| {
            learned.reflexes.iter().map(|(words, call)| learned::info(words, call)).collect()
        };
        let mut all: Vec<_> = self.learned.read(own).await;
        all.extend(matching::list(&self.targets.surfaces.list(remote_device).await.manifests));
        all
    }

    pub async fn scrub(&self, scrub: &Scrub) -> io::Result<()> {
        let has_phrase =
            |words: &str, call: &Call| scrub.finds(format!("{words} {}", call.arguments).as_bytes());
        let forget = |learned: &mut Learned| {
            learned.reflexes.retain(|words, call| !has_phrase(words, call));
            learned.offer.take_if(|(words, call)| has_phrase(words, call));
        };
        self.learned.try_change(forget).await.1
    }

    fn as_command(&self, message: &str) -> Option<Said> {
        Said::new(message).filter(|_| self.base.settings().config.reflexes.enabled)
    }
}

fn describe(Call { method, arguments }: &Call) -> String {
    let values = arguments.as_object().into_iter().flatten().map(|(name, value)| match value.as_str() {
        Some(text) => format!(" {name}={text}"),
        None => format!(" {name}={value}"),
    });
    text::headline(&(method.clone() + &values.collect::<String>()), 120)
}

/// Returns what the user is told. The first line says it all, and is the one that is spoken.
fn reply(reflex: &Reflex, outcome: &ActionOutcome) -> String {
    let result = outcome.result.clone().unwrap_or_default();
    let reason = outcome.reason.as_deref().unwrap_or_default().trim_end_matches('.');
    match (reflex, outcome.status) {
        _ if !outcome.went_ahead() => format!("That did not work: {reason}."),
        (Reflex::Timer(span), _) => {
            let notes = result["notes"].as_array().into_iter().flatten().filter_map(|note| note.as_str());
            notes.fold(format!("A timer is set for {span}."), |reply, note| format!("{reply}\n{note}"))
        }
        (_, ActionStatus::Unconfirmed) => format!("Sent.\n{}.", text::capitalized(reason)),
        _ => result
            .as_str()
            .filter(|it| !it.trim().is_empty())
            .map_or_else(|| "Done.".into(), |it| text::headline(it, 300)),
    }
}
