//! The `chat` command: a loop that reads a message and shows the agent's turn.

use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use console::style;
use futures_util::StreamExt;
use rustyline::error::ReadlineError;
use rustyline::{DefaultEditor, ExternalPrinter};
use tokio_util::task::AbortOnDropHandle;

use super::feed::{self, Update};
use super::follow::{Follower, PROMPT, is_command};
use super::render::{Renderer, styled_thought};
use super::{ChatOptions, exit_result, screen};
use crate::api::bus::{Agent1Proxy, Dict, HistoryOptions, Inbox1Proxy, SendOptions};
use crate::base::protocol::{ConversationId, Entry, Kind, TurnOutcome, Urgency};
use crate::base::sync::blocking;
use crate::cli::client::Client;
use crate::cli::output::{self, inert};

const HELP: &str = "/new begins a conversation, Ctrl-D leaves. During a reply: Esc raises a hand, Ctrl-C stops, and you can type.";
/// How many of the conversation's last entries are shown when the chat starts.
const RECAP_ENTRIES: usize = 24;

struct Chat<'a> {
    client: &'a Client,
    agent: Agent1Proxy<'static>,
    conversation: String,
    is_interactive: bool,
    /// Text that was typed during a turn and not sent. The next prompt starts with it.
    draft: String,
    /// The first failure, if a turn has failed.
    result: Result<()>,
}

pub async fn chat(client: &Client, ChatOptions { choice, incognito }: &ChatOptions) -> Result<()> {
    let agent = client.agent(None).await?;
    let mut chat = Chat {
        conversation: if *incognito {
            agent.new_incognito_conversation().await?
        } else {
            choice.conversation(&agent).await?
        },
        client,
        agent,
        is_interactive: io::stdin().is_terminal() && !client.output.json,
        draft: String::new(),
        result: Ok(()),
    };
    let config = rustyline::Config::builder().max_history_size(1000)?.build();
    let mut editor = DefaultEditor::with_config(config)?;
    let history = client.folder.state("chat-history");
    if chat.is_interactive {
        let _ = editor.load_history(&history);
        chat.greet().await?;
    }
    let _printer_task = match editor.create_external_printer() {
        Ok(printer) if chat.is_interactive => Some(print_between_turns(client, printer).await?),
        _ => None,
    };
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
        if chat.is_interactive && editor.add_history_entry(client.mask.apply(&line))? && !incognito {
            let _ = editor.append_history(&history);
        }
        match line.trim() {
            "/quit" | "/exit" => break,
            line => chat.handle(line).await?,
        }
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
            recap(entry.kind, &mut renderer)?;
        }
        self.conversation = state.conversation.into();
        let Some(turn) = state.turn else { return Ok(()) };
        renderer.update(&Update::Text(state.text.unwrap_or_default()))?;
        self.follow(follower, renderer, turn.into(), state.sequence.unwrap_or_default()).await
    }

    async fn handle(&mut self, line: &str) -> Result<()> {
        let result = match line {
            "" => Ok(()),
            "/help" => Ok(output::print(&format!("{HELP}\n"))?),
            "/new" => self.new_conversation().await,
            word if is_command(word) => {
                Err(anyhow::anyhow!("{word} is not a command; there are /new, /help and /quit"))
            }
            text => self.send(text).await,
        };
        match result {
            // The service may be restarting. The text goes back into the prompt.
            Err(error) if self.is_interactive && !error.is::<io::Error>() => {
                output::error(&crate::cli::describe(&error));
                line.clone_into(&mut self.draft);
                Ok(())
            }
            result => result,
        }
    }

    async fn new_conversation(&mut self) -> Result<()> {
        self.conversation = if self.is_incognito() {
            self.agent.new_incognito_conversation().await?
        } else {
            self.agent.new_conversation().await?
        };
        output::note("A new conversation.\n");
        Ok(())
    }

    async fn send(&mut self, text: &str) -> Result<()> {
        let follower = Follower::new(self.client, &self.agent).await?;
        let (conversation, turn) =
            self.agent.send(&self.conversation, text, Dict(SendOptions::from_here())).await?;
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
