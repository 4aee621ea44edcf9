//! Asks the gate for what a command needs beyond its sandbox. Each question is an action of its own in the trail.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::broker::{Need, places};
use crate::action::authority::{ActionSpec, Always, Scope, Sink};
use crate::action::programs::Programs;
use crate::action::{Action, Dispatcher, Request};
use crate::base::protocol::{Caller, Effect};
use crate::base::sync::blocking;
use crate::base::text;

/// The names by which the policy and the trail know these questions.
pub const METHODS: [&str; 5] = ["network", "push", "sign", "folder", "hold"];
/// The limit on the places that one command can ask about, so that it cannot flood the owner with questions.
const MAX_QUESTIONS: usize = 100;
const MAX_REFUSALS: usize = 3;
const MAX_SCRIPT_SHOWN: usize = 1000;

pub struct Rights<'a> {
    dispatcher: &'a Dispatcher,
    caller: &'a Caller,
    script: &'a str,
    project: &'a Path,
    stop: &'a CancellationToken,
    /// The hosts that the model has named. A question about the network covers them too.
    pub named: BTreeSet<String>,
    /// The project's registries. A question about one of these, or about a remote, covers them all.
    pub registries: BTreeSet<String>,
    decided: HashMap<Need, Result<(), String>>,
}

impl<'a> Rights<'a> {
    pub fn new(
        dispatcher: &'a Dispatcher,
        caller: &'a Caller,
        script: &'a str,
        project: &'a Path,
        stop: &'a CancellationToken,
    ) -> Self {
        Self {
            dispatcher,
            caller,
            script,
            project,
            stop,
            named: BTreeSet::new(),
            registries: BTreeSet::new(),
            decided: HashMap::new(),
        }
    }

    /// A decision holds for the rest of the command.
    pub async fn decide(&mut self, need: Need, programs: &Programs) -> Result<(), String> {
        if let Some(decision) = self.decided.get(&need) {
            return decision.clone();
        }
        if self.decided.len() >= MAX_QUESTIONS
            || self.decided.values().filter(|it| it.is_err()).count() >= MAX_REFUSALS
        {
            return Err("This command may ask for no more places.".into());
        }
        let decision = match &need {
            Need::Reach(place) => self.reach(place, programs).await,
            Need::Push(repository) => self.push(repository).await,
            Need::Sign => {
                let spec = ActionSpec {
                    effect: Effect::Reversible,
                    ..self.spec("Sign commits and tags with your key")
                };
                self.ask("sign", json!({}), spec).await
            }
        };
        self.decided.insert(need, decision.clone());
        decision
    }

    async fn reach(&mut self, place: &str, programs: &Programs) -> Result<(), String> {
        let mut places = vec![place.to_owned()];
        if !self.is_granted(place) {
            places.extend(self.companions(place, programs).await);
        }
        let request = format!("Let a command in {} reach {}", self.project.display(), text::list(&places));
        let scope = Scope::Network { project: self.project.to_owned(), places: places.clone() };
        let spec = ActionSpec { amounts_to: Some("web.fetch".into()), ..self.outward(&request, scope) };
        let decision = self.ask("network", json!({"places": places}), spec).await;
        decision.map_err(|why| format!("Reaching {place} was refused: {why}."))?;
        self.decided.extend(places.into_iter().map(|place| (Need::Reach(place), Ok(()))));
        Ok(())
    }

    /// Returns the other places that the work will probably need, and that have no grant yet.
    async fn companions(&self, place: &str, programs: &Programs) -> Vec<String> {
        let project = self.project.to_owned();
        let programs = programs.clone();
        let mut usual = blocking(move || places::remotes(&project, &programs)).await;
        usual.extend(self.registries.iter().cloned());
        if !usual.contains(place) {
            usual.clear();
        }
        usual.union(&self.named).filter(|other| *other != place && !self.is_granted(other)).cloned().collect()
    }

    fn is_granted(&self, place: &str) -> bool {
        let scope = Scope::Network { project: self.project.to_owned(), places: vec![place.to_owned()] };
        matches!(self.caller, Caller::Delegated(delegate) if self.dispatcher.is_granted(delegate, &scope))
    }

    async fn push(&self, repository: &str) -> Result<(), String> {
        let request = format!("Push from {} to {repository}", self.project.display());
        let scope = Scope::Push { project: self.project.to_owned(), repository: repository.to_owned() };
        let decision =
            self.ask("push", json!({"repository": repository}), self.outward(&request, scope)).await;
        decision.map_err(|why| format!("Pushing to {repository} was refused: {why}."))
    }

    pub async fn write_to(&self, folder: &Path) -> Result<(), String> {
        let spec = ActionSpec {
            always: Always::Within(Scope::Folder(PathBuf::from(folder))),
            amounts_to: Some("write".into()),
            ..self.spec(&format!("Let a command change files in {}", folder.display()))
        };
        self.ask("folder", json!({"path": folder.to_string_lossy()}), spec).await
    }

    /// Asks whether to apply a change that the command has made. The owner is asked each time.
    pub async fn apply(&self, question: &str, paths: &str) -> Result<(), String> {
        let summary = format!("{question}\nThe command was:\n{}", text::clip(self.script, MAX_SCRIPT_SHOWN));
        let spec = ActionSpec { always: Always::Never, ..ActionSpec::new(Effect::Disruptive, summary) };
        self.ask("hold", json!({"paths": paths}), spec).await
    }

    fn outward(&self, request: &str, scope: Scope) -> ActionSpec {
        ActionSpec { always: Always::Within(scope), sink: Some(Sink::Network), ..self.spec(request) }
    }

    fn spec(&self, request: &str) -> ActionSpec {
        ActionSpec::new(Effect::Disruptive, format!("{request}, for:\n{}", self.script))
    }

    async fn ask(&self, method: &str, arguments: Value, spec: ActionSpec) -> Result<(), String> {
        let request = Request::Validated(Action::question(method, arguments, spec));
        let outcome = self.stop.run_until_cancelled(self.dispatcher.dispatch(self.caller, request)).await;
        let outcome = outcome.ok_or("it was stopped before the owner answered")?;
        if outcome.went_ahead() { Ok(()) } else { Err(outcome.reason.unwrap_or_default()) }
    }
}
