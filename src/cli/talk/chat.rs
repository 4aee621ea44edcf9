//! `chat`: a prompt, a turn, and the prompt again.

use std::collections::VecDeque;
use std::io::{self, IsTerminal};

use anyhow::Result;
use console::style;
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;
use tokio::signal::unix::{SignalKind, signal};

use super::feed::{Feed, Update};
use super::keys::{Key, Keys};
use super::show::Show;
use super::{Place, screen, verdict};
use crate::bus::{Agent1Proxy, Dict, HistoryOptions};
use crate::cli::client::Client;
use crate::cli::output::{self, Output, inert};
use crate::protocol::{Entry, Kind, TurnOutcome};
use crate::sync::blocking;

const PROMPT: &str = "› ";
const HELP: &str = "/new begins a conversation, Ctrl-D leaves. During a reply: Esc raises a hand, Ctrl-C stops, and you can type.";
/// How many entries of the conversation so far are shown at the start.
const RECAP: usize = 12;

struct Chat {
    agent: Agent1Proxy<'static>,
    output: Output,
    conversation: String,
    is_interactive: bool,
    /// Typed during a turn and not sent, so the next prompt starts with it.
    draft: String,
    /// The first failure, if a turn has failed.
    verdict: Result<()>,
}

pub async fn chat(client: &Client, place: &Place) -> Result<()> {
    let agent = client.agent(None).await?;
    let mut chat = Chat {
        conversation: place.conversation(&agent).await?,
        agent,
        output: client.output,
        is_interactive: io::stdin().is_terminal() && !client.output.json,
        draft: String::new(),
        verdict: Ok(()),
    };
    let config = rustyline::Config::builder().max_history_size(1000)?.build();
    let (mut editor, history) = (DefaultEditor::with_config(config)?, client.folder.state("chat-history"));
    if chat.is_interactive {
        let _ = editor.load_history(&history);
        chat.greet().await?;
    }
    loop {
        let (prompt, draft) =
            (if chat.is_interactive { PROMPT } else { "" }, std::mem::take(&mut chat.draft));
        let line;
        tokio::select! {
            read = blocking(move || (editor.readline_with_initial(prompt, (&draft, "")), editor)) => (line, editor) = read,
            // At a terminal, Ctrl-C is a key here.
            _ = tokio::signal::ctrl_c(), if !chat.is_interactive => return verdict(TurnOutcome::Stopped),
        }
        let line = match line {
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => break,
            line => line?,
        };
        if chat.is_interactive && editor.add_history_entry(&line)? {
            let _ = editor.append_history(&history);
        }
        match line.trim() {
            "/quit" | "/exit" => break,
            line => chat.handle(line).await?,
        }
    }
    if chat.is_interactive { Ok(()) } else { chat.verdict }
}

impl Chat {
    /// Says who is here, shows the end of the conversation, and joins a turn that is running.
    async fn greet(&mut self) -> Result<()> {
        let agent = self.agent.describe().await?.0;
        println!(
            "{} {}\n{}\n",
            style(inert(&agent.name)).bold(),
            agent.glyphs,
            style(textwrap::fill(HELP, screen::columns() - 1)).dim()
        );
        let feed = Feed::subscribe(&self.agent).await?;
        let options = Dict(HistoryOptions { limit: Some(RECAP), before: None });
        let (entries, Dict(state)) = self.agent.history(&self.conversation, options).await?;
        let entries =
            entries.into_iter().filter_map(|line| serde_json::from_value::<Entry>(line.0.into()).ok());
        let mut show = Show::new(self.output, state.conversation.clone());
        for entry in entries.skip_while(|entry| !matches!(entry.kind, Kind::User { .. })) {
            recap(entry.kind, &mut show)?;
        }
        self.conversation = state.conversation;
        match state.turn {
            Some(turn) => {
                show.update(&Update::Text(state.text.unwrap_or_default()))?;
                self.follow(feed, show, turn, state.sequence.unwrap_or_default()).await
            }
            None => Ok(()),
        }
    }

    async fn handle(&mut self, line: &str) -> Result<()> {
        let result = match line {
            "" => Ok(()),
            "/help" => Ok(output::print(&format!("{HELP}\n"))?),
            "/new" => self.begin_anew().await,
            text => self.say(text).await,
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

    async fn begin_anew(&mut self) -> Result<()> {
        self.conversation = self.agent.new_conversation().await?;
        output::note("A new conversation.\n");
        Ok(())
    }

    async fn say(&mut self, text: &str) -> Result<()> {
        let feed = Feed::subscribe(&self.agent).await?;
        let turn = self.send(text).await?;
        self.follow(feed, Show::new(self.output, self.conversation.clone()), turn, 0).await
    }

    async fn send(&mut self, text: &str) -> Result<String> {
        let turn;
        (self.conversation, turn) = self.agent.send(&self.conversation, text, Dict::default()).await?;
        Ok(turn)
    }

    /// Shows a turn to its end, and any that text typed meanwhile has started.
    async fn follow(&mut self, mut feed: Feed, mut show: Show, turn: String, after: u64) -> Result<()> {
        let mut interrupts = signal(SignalKind::interrupt())?;
        let mut keys = if self.is_interactive { Keys::grab().ok() } else { None };
        let mut turns = VecDeque::from([(turn, after)]);
        while let Some((turn, after)) = turns.front().cloned() {
            tokio::select! {
                // Either call fails if the turn has just ended, and then its last signal is on the way.
                _ = interrupts.recv() => drop(self.agent.stop(&turn).await),
                Some(key) = async { Some(keys.as_mut()?.next().await) } => match key? {
                    Key::Escape => drop(self.agent.raise_hand(&turn).await),
                    Key::Edited => {}
                    Key::Line(text) => {
                        echo(&text, &mut show);
                        let joined = self.send(&text).await?;
                        if turns.iter().all(|(turn, _)| *turn != joined) {
                            turns.push_back((joined, 0));
                        }
                    }
                },
                update = feed.next(&turn, after) => {
                    show.update(&update)?;
                    if let Update::Finished { outcome, .. } = update {
                        self.verdict = std::mem::replace(&mut self.verdict, Ok(())).and(verdict(outcome));
                        turns.pop_front();
                    }
                }
            }
            self.draft = keys.as_ref().map(Keys::typed).unwrap_or_default();
            show_typing(if turns.is_empty() { "" } else { &self.draft }, &mut show)?;
        }
        if self.is_interactive {
            output::print("\n")?;
        }
        Ok(())
    }
}

fn recap(kind: Kind, show: &mut Show) -> io::Result<()> {
    match kind {
        Kind::User { text } => {
            echo(&text, show);
            Ok(())
        }
        Kind::Assistant { text, .. } => {
            show.update(&Update::Text(text))?;
            show.update(&Update::Recorded(Kind::Step(crate::protocol::Step::default())))
        }
        Kind::Finished { outcome, detail } => {
            show.update(&Update::Finished { outcome, detail }).and_then(|()| output::print("\n"))
        }
        other => show.update(&Update::Recorded(other)),
    }
}

fn echo(text: &str, show: &mut Show) {
    if let Show::Terminal(screen) = show {
        screen.line(format!("{PROMPT}{}", inert(text)));
    }
}

fn show_typing(typed: &str, show: &mut Show) -> io::Result<()> {
    let Show::Terminal(screen) = show else { return Ok(()) };
    let hidden = typed.chars().count().saturating_sub(screen::columns() - 4);
    let footer = if typed.is_empty() {
        String::new()
    } else {
        PROMPT.chars().chain(typed.chars().skip(hidden)).collect()
    };
    screen.footer = footer.replace('\n', " ");
    screen.draw()
}
