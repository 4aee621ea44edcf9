//! The lines that the shell sends.

use serde::Deserialize;
use serde_json::Value;

use super::{calls, capture, power};

#[derive(Deserialize)]
pub struct Line {
    #[serde(default)]
    pub id: u64,
    #[serde(flatten)]
    pub command: Command,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Command {
    Call(calls::Call),
    /// Registers a surface, whose calls then come back as `invoke` and `state` lines.
    Provide {
        manifest: Value,
    },
    /// Answers an `invoke` or `state` line.
    Answer {
        result: Value,
    },
    Markdown {
        text: String,
    },
    /// Renders Markdown in parts that the shell can lay out one by one.
    Blocks {
        text: String,
        /// The text is not Markdown.
        #[serde(default)]
        plain: bool,
    },
    /// Makes an attachment of a file, given by its path or its `file:` URL.
    Attach {
        path: String,
    },
    Capture {
        what: capture::Source,
    },
    /// Lists the compositor's global interfaces.
    Protocols,
    /// Lists the apps for a launcher.
    Apps,
    Launch {
        app: String,
    },
    /// Finds the apps of the last list, and the titles, that match what was typed.
    Match {
        text: String,
        #[serde(default)]
        titles: Vec<String>,
    },
    /// Counts a use of an app, which ranks it higher.
    Used {
        app: String,
    },
    Brightness {
        percent: Option<f64>,
        step: Option<f64>,
    },
    /// Without an action, it lists those that there are.
    Power {
        action: Option<power::Action>,
    },
    /// Says whether the shell is the session's screen locker, and asks whether it may lock.
    Locker {
        on: bool,
    },
    Locked {
        value: bool,
    },
}
