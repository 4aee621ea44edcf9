//! Who began a turn, and with which rights and limits.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use super::Turn;
use crate::action::authority::PathPolicy;
use crate::action::sandbox::Variables;
use crate::base::protocol::DelegatedCaller;
use crate::bifrost::ToolSpec;
use crate::mind::agent::Agent;
use crate::mind::sensorium::PassRun;

pub enum TurnKind {
    /// A message from the user or an app began the turn.
    Conversation,
    /// Like `Conversation`, but the conversation is never written to disk.
    Incognito,
    /// The agent gave itself a task, in a fresh context.
    Subagent(Ancestry),
    /// Another agent asked this one a question.
    Consultation(Ancestry),
    /// A background pass or a heartbeat.
    Background(Arc<PassRun>),
}

/// Where a subtask comes from.
pub struct Ancestry {
    /// The turn that began the chain of subtasks, and its agent.
    pub root: (Arc<Agent>, Arc<Turn>),
    /// The nesting depth, which is 1 if the root turn began this subtask itself.
    pub depth: u32,
}

/// The kind, caller, workspace and limits of a turn.
pub struct TurnOrigin {
    pub kind: TurnKind,
    pub delegate: DelegatedCaller,
    pub path_policy: Arc<PathPolicy>,
    /// The variables of the terminal that the message came from.
    pub variables: Arc<Variables>,
    /// See `Message::only_compacts`.
    pub only_compacts: bool,
    pub max_rounds: Option<u32>,
    /// The model that was chosen for this turn, in place of the agent's.
    pub model: Option<String>,
    /// An app's own tools. The app runs their calls itself, so such a call ends the turn.
    pub app_tools: Vec<ToolSpec>,
    /// How many subtasks have begun. A turn shares the count with all of its subtasks.
    pub subtasks: Arc<AtomicU32>,
}

impl TurnKind {
    pub fn ancestry(&self) -> Option<&Ancestry> {
        match self {
            Self::Subagent(ancestry) | Self::Consultation(ancestry) => Some(ancestry),
            Self::Conversation | Self::Incognito | Self::Background(_) => None,
        }
    }

    pub fn pass_run(&self) -> Option<&Arc<PassRun>> {
        if let Self::Background(run) = self { Some(run) } else { None }
    }
}

impl TurnOrigin {
    pub fn new(kind: TurnKind, delegate: DelegatedCaller, path_policy: PathPolicy) -> Self {
        Self {
            kind,
            delegate,
            path_policy: Arc::new(path_policy),
            variables: Arc::default(),
            only_compacts: false,
            max_rounds: None,
            model: None,
            app_tools: Vec::new(),
            subtasks: Arc::default(),
        }
    }
}
