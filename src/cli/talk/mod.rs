//! The `ask`, `chat` and `listen` commands.

mod aloud;
mod chat;
mod commands;
mod completion;
mod consent_prompt;
mod feed;
mod follow;
mod keys;
mod listen;
mod markdown;
mod render;
mod screen;

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::Result;
pub use chat::chat;
use follow::Follower;
pub use listen::{ListenOptions, listen};
use render::Renderer;
pub use render::{call_line, ending_line, reflex_lines, result_line, thought_lines};
use rustix::fs::FileType;

use super::attach::{self, Input};
use super::client::Client;
use super::output::{self, Reported};
use crate::api::bus::{Agent1Proxy, Dict, SendOptions};
use crate::base::protocol::{CallerRole, TurnOutcome};
use crate::mind::agent::Script;

#[derive(clap::Args)]
pub struct ConversationChoice {
    /// Begin a new conversation
    #[arg(long, conflicts_with = "conversation")]
    new: bool,
    /// Continue this conversation instead of the current one
    #[arg(long, short, value_name = "ID")]
    conversation: Option<String>,
    /// Leave nothing on disk; the agent has no tools, and will not remember it
    #[arg(long, conflicts_with_all = ["new", "conversation"])]
    incognito: bool,
}

#[derive(clap::Args)]
pub struct ChatOptions {
    #[command(flatten)]
    choice: ConversationChoice,
    /// A message to begin with
    text: Vec<String>,
}

#[derive(clap::Args)]
pub struct AskOptions {
    #[command(flatten)]
    choice: ConversationChoice,
    /// Run the turn with the permissions of this caller: background, or app:SCOPE,SCOPE
    #[arg(long = "as", value_name = "CALLER")]
    role: Option<CallerRole>,
    /// Also show the reply as a notification
    #[arg(long)]
    notify: bool,
    /// Use this model for this turn, in place of the agent's
    #[arg(long)]
    model: Option<String>,
    /// Use your current conversation even in a script, that is, when the output is not a terminal
    #[arg(long, env = "SOUVERAINE_ASK_CURRENT", value_parser = clap::builder::FalseyValueParser::new())]
    current: bool,
    /// Attach a picture, a PDF, a Word or OpenDocument file, or a text file; may be repeated
    #[arg(long, value_name = "FILE")]
    attach: Vec<PathBuf>,
    /// The message to send; without it, the piped input is the message
    text: Vec<String>,
}

impl ConversationChoice {
    async fn conversation(&self, agent: &Agent1Proxy<'_>) -> Result<String> {
        Ok(if self.incognito {
            agent.new_incognito_conversation().await?
        } else if self.new {
            agent.new_conversation().await?
        } else {
            self.conversation.clone().unwrap_or_default()
        })
    }
}

pub async fn ask(client: &Client, question: AskOptions, piped: Input) -> Result<()> {
    warn_of_missing_attachments(&question, &piped);
    let (text, mut attachments) = match piped.warn_if_clipped("piped input") {
        Input::Text(text) if question.text.is_empty() => (text.trim().to_owned(), Vec::new()),
        piped => (question.text.join(" "), vec![piped.attach("piped input", &client.environment).await?]),
    };
    for file in &question.attach {
        attachments.push(attach::file(file, &client.environment).await?);
    }
    attachments.retain(|attachment| !attachment.is_empty());
    anyhow::ensure!(!text.trim().is_empty() || !attachments.is_empty(), "the message is empty");
    let agent = client.agent(None).await?;
    note_remote_workspace(client, &agent).await?;
    let is_script = !question.current && !io::stdout().is_terminal();
    let script = is_script.then_some(if question.choice.new { Script::New } else { Script::Last });
    let mut follower = Follower::new(client, &agent).await?;
    let options = SendOptions {
        attachments: Some(attachments).filter(|all| !all.is_empty()),
        script,
        role: question.role,
        model: question.model,
        notify: Some(question.notify),
        ..SendOptions::from_here()
    };
    if question.notify && client.is_in_process() {
        output::note("No service is running, so the notification will appear once it starts.");
    }
    let conversation = if script == Some(Script::New) {
        String::new()
    } else {
        question.choice.conversation(&agent).await?
    };
    let running = agent.turns().await?;
    let (conversation, turn) = agent.send(&conversation, &text, Dict(options)).await?;
    if running.get(&conversation) == Some(&turn) {
        output::note("This joins a turn that is running, and shows all its replies. --new keeps them apart.");
    }
    exit_result(
        follower.follow(&conversation, turn, 0, Renderer::new(client.output, conversation.clone())).await?,
    )
}

/// Warns of what the user probably meant to attach, since the model would answer without it.
fn warn_of_missing_attachments(question: &AskOptions, piped: &Input) {
    let words = question.text.iter().filter(|_| !question.attach.is_empty());
    for name in words.take_while(|word| Path::new(word).is_file()) {
        output::warn(&format!(
            "{name} is not attached, and only its name is sent; put --attach before each file"
        ));
    }
    // Programs often start a command with an empty pipe, and mean nothing by it.
    let is_typed_pipe = io::stderr().is_terminal()
        && rustix::fs::fstat(io::stdin())
            .is_ok_and(|it| FileType::from_raw_mode(it.st_mode) == FileType::Fifo);
    if is_typed_pipe && matches!(piped, Input::Text(text) if text.trim().is_empty()) {
        output::warn(
            "the pipe was empty, so nothing is attached from it; to pipe error messages too, add 2>&1",
        );
    }
}

/// The user may expect the agent to work in this folder, which a service on another machine cannot.
async fn note_remote_workspace(client: &Client, agent: &Agent1Proxy<'_>) -> Result<()> {
    if client.is_remote() {
        let workspace = agent.describe().await?.0.workspace;
        output::note(&format!(
            "The agent works in {workspace} on the other machine, and not in this folder."
        ));
    }
    Ok(())
}

fn exit_result(outcome: TurnOutcome) -> Result<()> {
    match outcome {
        TurnOutcome::Completed | TurnOutcome::RaisedHand => Ok(()),
        TurnOutcome::Stopped => Err(Reported(130).into()),
        TurnOutcome::RoundLimit | TurnOutcome::Failed => Err(Reported(1).into()),
    }
}
