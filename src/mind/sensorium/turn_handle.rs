//! What a tool can ask of the turn that it runs in.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use super::{Job, Output};
use crate::base::protocol::{self, Content, Found, JobKind, Provenance, SearchOptions, TurnId};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Strategy {
    Results,
    Recent,
    Summary,
}

/// What a tool looks up in the search index.
#[derive(Clone)]
pub enum Lookup {
    Query(String, SearchOptions),
    /// A message and those around it, by the ends of its conversation's id and of its own.
    Around([String; 2]),
}

/// The result of a subtask.
pub type Report = Result<Content, Content>;

/// What a background job does. It must end soon after the job is stopped.
pub type JobWork = Box<dyn FnOnce(Arc<Job>) -> BoxFuture<'static, Report> + Send>;

/// A tool's interface to the turn that it runs in. `mind::agent` implements it.
pub trait TurnHandle: Send + Sync {
    fn delegate(&self, task: String, in_background: bool) -> BoxFuture<'_, Report>;

    /// Starts `work` in the background, and returns what to tell the model. Its report goes to the conversation.
    fn start_job(&self, kind: JobKind, title: &str, work: JobWork) -> Output;

    /// Runs `work` to its end, even if the turn is stopped. The service waits for it before it exits.
    fn spawn(&self, work: BoxFuture<'static, ()>);

    /// Returns the token that is cancelled when the turn is stopped.
    fn stop_token(&self) -> CancellationToken;

    /// Whether the agent's own settings turn heartbeats off.
    fn are_heartbeats_off(&self) -> bool;

    /// Returns the other agents' names.
    fn other_agents(&self) -> Vec<String>;

    /// Returns `name` as it would be saved, or why the agent cannot take it.
    fn check_name(&self, name: &str) -> Output;

    fn rename(&self, name: String) -> BoxFuture<'_, Result<(), String>>;

    /// Returns a name that is not the agent's own, if `text` would give it one in the memory file `path`.
    fn other_name_in(&self, path: &str, text: &str) -> Option<String>;

    /// Returns a line for each device that the agent is synced to.
    fn devices(&self) -> BoxFuture<'_, Vec<String>>;

    fn consult(&self, agent: String, question: String) -> BoxFuture<'_, Report>;

    fn compact(&self, strategy: Strategy) -> BoxFuture<'_, Output>;

    /// Returns a sentence that says how full the context window is.
    fn pressure(&self) -> String;

    fn search(&self, lookup: Lookup, with_private: bool) -> BoxFuture<'_, protocol::Result<Found>>;

    /// Shows the user a notice in the conversation.
    fn notify(&self, text: String) -> BoxFuture<'_, ()>;

    /// Returns the provenance of everything in the model's context window.
    fn window(&self) -> Provenance;

    /// Returns the address of the model's server.
    fn server(&self) -> String;

    /// Whether the model's server may read private memory. This may ask the owner.
    fn may_send_private(&self) -> BoxFuture<'_, bool>;

    /// Returns the id of the previous turn in the conversation.
    fn previous_turn(&self) -> BoxFuture<'_, Option<TurnId>>;
}
