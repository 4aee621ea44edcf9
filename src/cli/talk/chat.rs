//! The `chat` command: a loop that reads a message and shows the agent's turn.

use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result, ensure};
use console::style;
use futures_util::StreamExt;
use rustyline::ExternalPrinter;
use rustyline::error::ReadlineError;
use tokio_util::task::AbortOnDropHandle;

use super::commands::{self, Command, is_command};
use super::feed::{self, Update};
use super::follow::{Follower, PROMPT};
use super::render::{Renderer, styled_thought};
use super::{ChatOptions, completion, exit_result, note_remote_workspace, screen};
use crate::api::bus::{Agent1Proxy, Dict, HistoryOptions, Inbox1Proxy, SendOptions, TrialOptions};
use crate::base::protocol::{Attachment, ConversationId, Entry, Kind, TurnOutcome, Urgency};
use crate::base::sync::blocking;
use crate::cli::client::Client;
use crate::cli::output::{self, inert};
use crate::cli::{attach, trail, usage};

const HELP: &str = "/help lists the commands, Ctrl-D leaves. During a reply: Esc raises a hand, Ctrl-C stops, and you can type.";
/// How many of the conversation's last entries are shown when the chat starts.
const RECAP_ENTRIES: usize = 24;

struct Chat<'a> {
    client: &'a Client,
    agent: Agent1Proxy<'static>,
    conversation: String,
    is_interactive: bool,
    /// Text that was typed during a turn and not sent. The next prompt starts with it.
    draft: String,
    /// The model that `/model` has chosen.
    model: Option<String>,
    /// The user's own commands and their output, which go with the next message.
    attached: String,
    /// The files that go with the next message.
    files: Vec<Attachment>,
    /// The last turn that a message started or joined.
    last_turn: Option<String>,
    /// Whether that turn has used up its tool rounds, so that Enter lets the agent go on.
    may_go_on: bool,
    /// The first failure, if a turn has failed.
    result: Result<()>,
}

pub async fn chat(client: &Client, ChatOptions { choice, text }: &ChatOptions) -> Result<()> {
    let agent = client.agent(None).await?;
    note_remote_workspace(client, &agent).await?;
    let mut chat = Chat {
        conversation: choice.conversation(&agent).await?,
        client,
        agent,
        is_interactive: io::stdin().is_terminal() && !client.output.json,
        draft: String::new(),
        model: None,
        attached: String::new(),
        files: Vec::new(),
        last_turn: None,
        may_go_on: false,
        result: Ok(()),
    };
    let mut editor = completion::editor()?;
    let history = client.folder.state("chat-history");
    if chat.is_interactive {
        let _ = editor.load_history(&history);
        chat.greet().await?;
    }
    let _printer_task = match editor.create_external_printer() {
        Ok(printer) if chat.is_interactive => Some(print_between_turns(client, printer).await?),
        _ => None,
    };
    if !text.is_empty() {
        chat.send(&text.join(" ")).await?;
    }
    loop {
        let prompt = if chat.is_interactive { PROMPT } else { "" };
        let draft = std::mem::take(&mut chat.draft);
        let line;
        tokio::select! {
            read = blocking(move || (editor.readline_with_initial(prompt, (&draft, "")), editor)) => (line, editor) = read,
            // At a terminal, the line editor reads Ctrl-C as a key, so no signal arrives.
            _ = tokio::signal::ctrl_c(), if !chat.is_interactive => return exit_result(TurnOutcome::Stopped),
        }
        let line = match line {
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => break,
            line => line?,
        };
        if chat.is_interactive
            && editor.add_history_entry(client.environment.mask().apply(&line))?
            && !choice.incognito
        {
            let _ = editor.append_history(&history);
        }
        let line = &if chat.is_interactive { commands::with_slash(line.trim()) } else { line.trim().into() };
        if commands::parse(line).is_ok_and(|command| command == Command::Quit) {
            break;
        }
        chat.handle(line).await?;
    }
    if chat.is_interactive { Ok(()) } else { chat.result }
}

/// Prints urgent thoughts and notices that arrive between turns, above the line being typed.
async fn print_between_turns(
    client: &Client,
    mut printer: impl ExternalPrinter + Send + 'static,
) -> Result<AbortOnDropHandle<()>> {
    let surfaced = client.of_agent::<Inbox1Proxy<'static>>().await?.receive_surfaced().await?;
    let thoughts = surfaced.filter_map(|signal| {
        let urgent =
            signal.args().ok().map(|args| args.thought.0).filter(|thought| thought.urgency == Urgency::High);
        std::future::ready(urgent.map(|thought| styled_thought(&thought.source, &thought.text)))
    });
    let notices =
        feed::notices(&client.agent(None).await?).await?.map(|text| style(inert(&text)).yellow().to_string());
    let print = move |text| {
        let _ = printer.print(format!("{text}\n\n"));
        std::future::ready(())
    };
    Ok(AbortOnDropHandle::new(tokio::spawn(futures_util::stream::select(thoughts, notices).for_each(print))))
}

impl Chat<'_> {
    fn is_incognito(&self) -> bool {
        ConversationId::from(&*self.conversation).is_incognito()
    }

    /// Shows the agent's name and the end of the conversation, and follows its turn if one is running.
    async fn greet(&mut self) -> Result<()> {
        let agent = self.agent.describe().await?.0;
        let help = textwrap::fill(HELP, screen::columns() - 1);
        let name = style(inert(&agent.name)).bold();
        let glyphs = inert(&agent.glyphs);
        writeln!(io::stdout(), "{name} {glyphs}\n{}\n", style(help).dim())?;
        if self.is_incognito() {
            output::note("Incognito: nothing is kept here, but your model's provider still reads it.\n");
        }
        let follower = Follower::new(self.client, &self.agent).await?;
        let options = Dict(HistoryOptions { limit: Some(RECAP_ENTRIES), before: None });
        let (entries, Dict(state)) = self.agent.history(&self.conversation, options).await?;
        let entries =
            entries.into_iter().filter_map(|line| serde_json::from_value::<Entry>(line.0.into()).ok());
        let mut renderer = Renderer::new(self.client.output, state.conversation.to_string());
        for entry in
            entries.skip_while(|entry| !matches!(entry.kind, Kind::User { .. } | Kind::Thought { .. }))
        {
            if matches!(entry.kind, Kind::User { .. }) {
                self.last_turn = Some(entry.turn.into());
            }
            recap(entry.kind, &mut renderer)?;
        }
        self.conversation = state.conversation.into();
        let Some(turn) = state.turn else { return Ok(()) };
        renderer.update(&Update::Text(state.text.unwrap_or_default()))?;
        self.follow(follower, renderer, turn.into(), state.sequence.unwrap_or_default()).await
    }

    async fn handle(&mut self, line: &str) -> Result<()> {
        // Piped lines may come from anywhere, so none of them runs in the user's shell.
        let script = line.strip_prefix('!').filter(|_| self.is_interactive);
        let result = match line {
            "" if self.may_go_on => self.send("Go on.").await,
            "" => Ok(()),
            _ if let Some(script) = script => self.run_in_shell(script).await,
            _ if is_command(line) => self.run_command(line).await,
            text => self.send(text).await,
        };
        match result {
            Err(error) if self.is_interactive && !crate::cli::is_broken_pipe(&error) => {
                if !error.is::<output::Reported>() {
                    output::error(&crate::cli::describe(&error));
                }
                // The service may be restarting, so a message goes back into the prompt.
                if script.is_none() && !is_command(line) {
                    line.clone_into(&mut self.draft);
                }
                Ok(())
            }
            result => result,
        }
    }

    async fn run_command(&mut self, line: &str) -> Result<()> {
        match commands::parse(line)? {
            Command::New => self.new_conversation().await,
            Command::Attach(file) => self.attach(file).await,
            Command::Undo("") => {
                let turn = self.last_turn.clone().context("no message has been sent in this conversation")?;
                trail::undo(self.client, trail::Undo::of_turn(turn)).await
            }
            Command::Undo(id) => trail::undo(self.client, trail::Undo::of(id)).await,
            Command::Model(name) => self.choose_model(name).await,
            Command::Compact => {
                self.start_turn("", SendOptions { compact: Some(true), ..SendOptions::default() }).await
            }
            Command::Usage => usage::run(self.client, usage::Options::TODAY).await,
            Command::Help => Ok(output::print(&format!("{}\n\n", commands::help()))?),
            Command::Quit => Ok(()),
        }
    }

    async fn run_in_shell(&mut self, script: &str) -> Result<()> {
        // Ctrl-C is for the command, and must not end the chat.
        let _interrupts = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::interrupt())?;
        let script = script.trim().to_owned();
        let output = blocking(move || commands::run_in_shell(&script)).await;
        self.attached += &output.map_err(|error| anyhow::anyhow!("the shell did not run: {error}"))?;
        Ok(())
    }

    async fn attach(&mut self, typed: &str) -> Result<()> {
        // Piped lines may come from anywhere, so none of them sends a file.
        ensure!(self.is_interactive, "/attach works only at a terminal; use `ask --attach`");
        ensure!(self.files.len() + 1 < Attachment::MAX, "one message takes no more files");
        let environment = &self.client.environment;
        let file = attach::file(&commands::file_named(typed, &environment.home()?), environment).await?;
        output::note(&format!("{} goes with your next message.\n", file.source));
        self.files.push(file);
        Ok(())
    }

    async fn choose_model(&mut self, name: &str) -> Result<()> {
        if !name.is_empty() {
            self.client.service().await?.try_model(name, Dict(TrialOptions::default())).await?;
            self.model = Some(name.to_owned());
        }
        let model = if let Some(name) = &self.model {
            format!("{name}, until you leave this chat")
        } else {
            let status = self.client.service().await?.status(&self.client.agent).await?.0;
            status
                .neighbours
                .into_iter()
                .find(|it| it.name == "model")
                .map(|it| it.detail)
                .unwrap_or_default()
        };
        output::note(&format!("The model is {model}.\n"));
        Ok(())
    }

    async fn new_conversation(&mut self) -> Result<()> {
        self.conversation = if self.is_incognito() {
            self.agent.new_incognito_conversation().await?
        } else {
            self.agent.new_conversation().await?
        };
        self.files.clear();
        self.last_turn = None;
        self.may_go_on = false;
        output::note("A new conversation.\n");
        Ok(())
    }

    async fn send(&mut self, text: &str) -> Result<()> {
        let options = SendOptions {
            outside_text: Some(self.attached.clone()).filter(|output| !output.is_empty()),
            outside_source: Some("commands that the person ran".into()),
            attachments: Some(self.files.clone()).filter(|files| !files.is_empty()),
            ..SendOptions::from_here()
        };
        self.start_turn(text, options).await
    }

    async fn start_turn(&mut self, text: &str, options: SendOptions) -> Result<()> {
        let follower = Follower::new(self.client, &self.agent).await?;
        let options = SendOptions { model: self.model.clone(), ..options };
        let (conversation, turn) = self.agent.send(&self.conversation, text, Dict(options)).await?;
        if !text.is_empty() {
            self.attached.clear();
            self.files.clear();
            self.last_turn = Some(turn.clone());
        }
        self.conversation.clone_from(&conversation);
        self.follow(follower, Renderer::new(self.client.output, conversation), turn, 0).await
    }

    async fn follow(
        &mut self,
        mut follower: Follower,
        renderer: Renderer,
        turn: String,
        after: u64,
    ) -> Result<()> {
        let outcome = follower.follow(&self.conversation, turn, after, renderer).await?;
        self.draft = follower.draft;
        self.may_go_on = self.is_interactive && outcome == TurnOutcome::RoundLimit;
        if self.may_go_on {
            output::note("Or just press Enter.");
        }
        if self.result.is_ok() {
            self.result = exit_result(outcome);
        }
        if self.is_interactive {
            output::print("\n")?;
        }
        Ok(())
    }
}

fn recap(kind: Kind, renderer: &mut Renderer) -> io::Result<()> {
    match kind {
        Kind::User { text, .. } => {
            renderer.print_line(&format!("{PROMPT}{}", inert(&text)));
            Ok(())
        }
        Kind::Assistant { text, .. } => {
            renderer.update(&Update::Text(text))?;
            renderer.update(&Update::Recorded(Kind::Step(crate::base::protocol::Step::default())))
        }
        Kind::Finished { outcome, detail } => {
            renderer.update(&Update::Finished { outcome, detail }).and_then(|()| output::print("\n"))
        }
        other => renderer.update(&Update::Recorded(other)),
    }
}
