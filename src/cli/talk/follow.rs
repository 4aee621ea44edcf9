//! Shows a turn until it ends, and handles the keyboard meanwhile if there is one.

use std::collections::VecDeque;

use anyhow::Result;
use console::style;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::consent_prompt::ConsentPrompt;
use super::feed::{Feed, Update};
use super::keys::{Key, Keys};
use super::render::Renderer;
use crate::api::bus::{Agent1Proxy, Dict, SendOptions};
use crate::base::protocol::TurnOutcome;
use crate::cli::client::Client;
use crate::cli::output::inert;

pub const PROMPT: &str = "› ";

/// Whether the line is a chat command such as /new. A path such as /etc/hosts is not.
pub fn is_command(line: &str) -> bool {
    line.trim().strip_prefix('/').is_some_and(|name| name.chars().all(char::is_alphabetic))
}

/// Follows a turn's output. Create it before the turn starts, so that it misses no signal.
pub struct Follower {
    agent: Agent1Proxy<'static>,
    feed: Feed,
    asking: ConsentPrompt,
    interrupts: Signal,
    /// Text that was typed during the turn and not sent.
    pub draft: String,
}

impl Follower {
    pub async fn new(client: &Client, agent: &Agent1Proxy<'static>) -> Result<Self> {
        let feed = Feed::subscribe(agent).await?;
        let asking = ConsentPrompt::subscribe(client).await?;
        Ok(Self {
            agent: agent.clone(),
            feed,
            asking,
            interrupts: signal(SignalKind::interrupt())?,
            draft: String::new(),
        })
    }

    /// Shows a turn's events after the sequence number `after`, then any turn started by text typed
    /// meanwhile.
    pub async fn follow(
        &mut self,
        conversation: &str,
        turn: String,
        after: u64,
        mut show: Renderer,
    ) -> Result<TurnOutcome> {
        let mut keys = matches!(show, Renderer::Terminal(_)).then(Keys::grab).and_then(Result::ok);
        let mut turns = VecDeque::from([(turn, after)]);
        let mut last = TurnOutcome::Completed;
        while let Some((turn, after)) = turns.front().cloned() {
            tokio::select! {
                // Polling in this order shows a consent request after the tool call that it belongs to.
                biased;
                // `stop` and `raise_hand` fail if the turn has just ended, and its last signal is then on the
                // way.
                _ = self.interrupts.recv() => drop(self.agent.stop(&turn).await),
                update = self.feed.next(&turn, after) => {
                    show.update(&update)?;
                    if let Update::Finished { outcome, .. } = update {
                        last = outcome;
                        turns.pop_front();
                    }
                }
                () = self.asking.changed() => {
                    // Text that was being typed when the request arrived must not become its answer.
                    if self.asking.refresh(&turn, keys.is_some(), &mut show).await {
                        self.draft.extend(keys.as_mut().map(Keys::take));
                    }
                }
                Some(key) = async { Some(keys.as_mut()?.next().await) } => match key? {
                    Key::Escape => drop(self.agent.raise_hand(&turn).await),
                    Key::Edited => {}
                    Key::Line(text) => {
                        let started = self.enter(&text, conversation, &mut show).await;
                        turns.extend(started.filter(|started| turns.iter().all(|(turn, _)| turn != started)).map(|turn| (turn, 0)));
                    }
                },
            }
            let typed = keys.as_ref().filter(|_| !turns.is_empty()).map(Keys::typed).unwrap_or_default();
            let question = self.asking.prompt().filter(|_| !turns.is_empty());
            show.typing(question.or((!typed.is_empty()).then_some(PROMPT)).unwrap_or_default(), &typed)?;
        }
        self.draft.extend(keys.as_mut().map(Keys::take));
        Ok(last)
    }

    /// Handles a typed line as an answer to the open request, or else sends it and returns the turn it went
    /// to.
    async fn enter(&mut self, text: &str, conversation: &str, show: &mut Renderer) -> Option<String> {
        if is_command(text) {
            show.aside(&style("A command waits until this reply has ended.").dim().to_string());
            text.clone_into(&mut self.draft);
            return None;
        }
        show.aside(&format!("{PROMPT}{}", inert(text)));
        if self.asking.answer(text, show).await {
            return None;
        }
        if self.asking.prompt().is_some() {
            show.aside(&style("That goes to the agent. The request still waits.").dim().to_string());
        }
        let sent = self.agent.send(conversation, text, Dict(SendOptions::from_here())).await;
        if let Err(error) = &sent {
            show.aside(&style(inert(&format!("Not sent: {}", error.message()))).red().to_string());
            self.draft.push_str(text);
        }
        sent.ok().map(|(_, turn)| turn)
    }
}
