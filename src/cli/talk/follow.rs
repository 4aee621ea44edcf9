//! Shows a turn until it ends, and handles the keyboard meanwhile if there is one.

use std::collections::VecDeque;

use anyhow::Result;
use console::style;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc;

use super::commands::is_command;
use super::consent_prompt::ConsentPrompt;
use super::feed::{Feed, Update};
use super::keys::{Key, Keys};
use super::render::Renderer;
use crate::api::bus::{Agent1Proxy, Dict, SendOptions};
use crate::base::protocol::{Kind, TurnOutcome};
use crate::cli::client::Client;
use crate::cli::output::inert;

pub const PROMPT: &str = "› ";

/// Follows a turn's output. Create it before the turn starts, so that it misses no signal.
pub struct Follower {
    agent: Agent1Proxy<'static>,
    feed: Feed,
    consent: ConsentPrompt,
    interrupts: Signal,
    /// Text that was typed during the turn and not sent.
    pub draft: String,
    /// Gets each update too, and `None` when the user presses a key.
    pub listener: Option<mpsc::UnboundedSender<Option<Update>>>,
}

impl Follower {
    pub async fn new(client: &Client, agent: &Agent1Proxy<'static>) -> Result<Self> {
        let feed = Feed::subscribe(agent).await?;
        let consent = ConsentPrompt::subscribe(client).await?;
        Ok(Self {
            agent: agent.clone(),
            feed,
            consent,
            interrupts: signal(SignalKind::interrupt())?,
            draft: String::new(),
            listener: None,
        })
    }

    /// Shows a turn's events after the sequence number `after`, then any turn started by text typed
    /// meanwhile.
    pub async fn follow(
        &mut self,
        conversation: &str,
        turn: String,
        after: u64,
        mut renderer: Renderer,
    ) -> Result<TurnOutcome> {
        let mut keys = if matches!(renderer, Renderer::Terminal(_)) { Keys::grab().ok() } else { None };
        let mut turns = VecDeque::from([(turn, after)]);
        let mut last_outcome = TurnOutcome::Completed;
        let mut has_failed_reflex = false;
        while let Some((turn, after)) = turns.front().cloned() {
            tokio::select! {
                // Polling in this order shows a consent request after the tool call that it belongs to.
                biased;
                // `stop` and `raise_hand` fail if the turn has just ended, and its last signal is then on the
                // way.
                _ = self.interrupts.recv() => drop(self.agent.stop(&turn).await),
                update = self.feed.next(&turn, after) => {
                    renderer.update(&update)?;
                    match &update {
                        Update::Finished { outcome, .. } => {
                            last_outcome = if has_failed_reflex { TurnOutcome::Failed } else { *outcome };
                            turns.pop_front();
                        }
                        Update::Recorded(Kind::Reflex(run)) => has_failed_reflex = !run.done && run.said.is_empty(),
                        _ => {}
                    }
                    self.tell_listener(Some(update));
                }
                () = self.consent.changed() => {
                    // Text that was being typed when the request arrived must not become its answer.
                    if self.consent.refresh(&turn, keys.is_some(), &mut renderer).await {
                        self.draft.extend(keys.as_mut().map(Keys::take));
                    }
                }
                Some(key) = async { Some(keys.as_mut()?.next().await) } => match key.inspect(|_| self.tell_listener(None))? {
                    Key::Escape => drop(self.agent.raise_hand(&turn).await),
                    Key::Edited => {}
                    Key::Line(text) => {
                        let sent_to = self.submit_line(&text, conversation, &mut renderer).await;
                        if let Some(sent_to) = sent_to
                            && turns.iter().all(|(queued, _)| *queued != sent_to)
                        {
                            turns.push_back((sent_to, 0));
                        }
                    }
                },
            }
            if turns.is_empty() {
                renderer.typing("", "")?;
            } else {
                let typed = keys.as_ref().map(Keys::typed).unwrap_or_default();
                let plain_prompt = if typed.is_empty() { "" } else { PROMPT };
                renderer.typing(self.consent.prompt().unwrap_or(plain_prompt), &typed)?;
            }
        }
        self.draft.extend(keys.as_mut().map(Keys::take));
        Ok(last_outcome)
    }

    fn tell_listener(&self, update: Option<Update>) {
        if let Some(listener) = &self.listener {
            let _ = listener.send(update);
        }
    }

    /// Handles a typed line as an answer to the open request, or else sends it and returns the turn it went
    /// to.
    async fn submit_line(
        &mut self,
        text: &str,
        conversation: &str,
        renderer: &mut Renderer,
    ) -> Option<String> {
        if is_command(text) || text.starts_with('!') {
            renderer.print_line(&style("A command waits until this reply has ended.").dim().to_string());
            text.clone_into(&mut self.draft);
            return None;
        }
        renderer.print_line(&format!("{PROMPT}{}", inert(text)));
        if self.consent.answer(text, renderer).await {
            return None;
        }
        if self.consent.prompt().is_some() {
            renderer.print_line(
                &style("That goes to the agent. The request still needs an answer.").dim().to_string(),
            );
        }
        match self.agent.send(conversation, text, Dict(SendOptions::from_here())).await {
            Ok((_, turn)) => Some(turn),
            Err(error) => {
                renderer
                    .print_line(&style(inert(&format!("Not sent: {}", error.message()))).red().to_string());
                self.draft.push_str(text);
                None
            }
        }
    }
}
