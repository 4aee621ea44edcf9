//! The `listen` command: records a message, has it carried out as a reflex or answered, and speaks the answer.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use super::aloud::Aloud;
use super::exit_result;
use super::feed::Update;
use super::follow::{Follower, PROMPT};
use super::keys::Keys;
use super::render::Renderer;
use crate::api::bus::{Agent1Proxy, Body1Proxy, CALL_TIMEOUT, Dict, HistoryOptions, SendOptions};
use crate::base::config::Settings;
use crate::base::protocol::{Kind, ReflexRun, TurnOutcome};
use crate::bifrost::hearing::Recognizer;
use crate::bifrost::speech::Voice;
use crate::cli::client::Client;
use crate::cli::output::{self, Output, inert};
use crate::cli::voice::{Controls, Microphone, Recording, Speaker};
use crate::device::body::ShellReport;

const NOTHING_HEARD: &str = "no speech was heard, so nothing was sent";

#[derive(clap::Args)]
#[expect(clippy::struct_excessive_bools, reason = "they are the command's flags")]
pub struct ListenOptions {
    /// Hear this sound file in place of the microphone
    #[arg(long, value_name = "FILE", conflicts_with_all = ["hold", "levels"])]
    file: Option<PathBuf>,
    /// Record through pauses, until a key, a line of input or a second `listen`
    #[arg(long)]
    hold: bool,
    /// Only print the words, and send nothing
    #[arg(long)]
    transcribe: bool,
    /// Do not speak the answer
    #[arg(long)]
    silent: bool,
    /// With --json, print the microphone's level ten times a second
    #[arg(long, requires = "json")]
    levels: bool,
    /// Continue this conversation instead of the current one
    #[arg(long, short, value_name = "ID")]
    conversation: Option<String>,
}

type Listener = mpsc::UnboundedSender<Option<Update>>;

pub async fn listen(settings: Settings, agent: String, options: ListenOptions, output: Output) -> Result<()> {
    let recognizer = Recognizer::configured(&settings)?;
    // This comes first, since a running `listen` may hold the data folder.
    let controls = match options.file {
        Some(_) => Some(Controls::default()),
        None => Controls::take_over(&settings.environment).await?,
    };
    let Some(controls) = controls else { return Ok(()) };
    let speaker = if options.silent || options.transcribe { None } else { start_speaker(&settings) };
    let client = Client::connect(settings, agent, output, CALL_TIMEOUT).await?;
    let result = Box::pin(Session { client: &client, options, controls }.run(&recognizer, speaker)).await;
    client.close().await;
    result
}

fn start_speaker(settings: &Settings) -> Option<Speaker> {
    let start = |name| Speaker::start(&Voice::new(settings, name)?, &settings.environment);
    start(settings.config.speech.voice.as_deref()?).inspect_err(warn_of_silence).ok()
}

fn warn_of_silence(error: &anyhow::Error) {
    output::warn(&format!("the answer cannot be spoken: {error}"));
}

struct Session<'a> {
    client: &'a Client,
    options: ListenOptions,
    controls: Controls,
}

impl Session<'_> {
    async fn run(mut self, recognizer: &Recognizer, speaker: Option<Speaker>) -> Result<()> {
        let (mut terminations, mut interrupts) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let output = self.client.output;
        let text = tokio::select! {
            heard = self.hear(recognizer) => heard?,
            _ = terminations.recv() => return exit_result(TurnOutcome::Stopped),
            _ = interrupts.recv() => return exit_result(TurnOutcome::Stopped),
        };
        if self.options.transcribe {
            return output.show(&json!({"type": "heard", "text": text}), |_| text.clone());
        }
        self.controls.begin_answer();
        announce(output, &json!({"type": "heard", "text": text}), &format!("{PROMPT}{text}"))?;
        let (listener, updates) = mpsc::unbounded_channel();
        let (has_ended, ended) = tokio::sync::oneshot::channel::<()>();
        let answer = async {
            let _has_ended = has_ended;
            answer(self.client, &text, self.options.conversation.as_deref(), listener).await
        };
        let speak = async {
            let Some(speaker) = speaker else { return };
            tokio::select! {
                spoken = Aloud::new(speaker, &text, output).speak(updates) => drop(spoken.inspect_err(warn_of_silence)),
                () = self.controls.interruption() => {}
                _ = interrupts.recv() => {}
                // The follower has the keyboard until the turn ends.
                Some(()) = async { ended.await.err().and(key().await) } => {}
            }
        };
        let done = async {
            let (answered, ()) = tokio::join!(answer, speak);
            answered
        };
        // The turn goes on in the service.
        tokio::select! {
            result = done => result,
            _ = terminations.recv() => Ok(()),
        }
    }

    async fn hear(&mut self, recognizer: &Recognizer) -> Result<String> {
        let recording = match &self.options.file {
            Some(file) => Recording::of_file(file, &self.client.environment).await?,
            None => self.record().await?,
        };
        let speech = recording.speech().context(NOTHING_HEARD)?;
        if self.client.output.json {
            announce(self.client.output, &json!({"type": "transcribing"}), "")?;
        }
        let text = recognizer.transcribe(speech).await?;
        ensure!(!text.is_empty(), NOTHING_HEARD);
        Ok(text)
    }

    /// The body knows of the microphone before it opens, and until it has closed.
    async fn record(&mut self) -> Result<Recording> {
        let body = self.client.root::<Body1Proxy<'_>>().await?;
        body.report(Dict(ShellReport::of_microphone(true))).await?;
        let mut recording = Recording::new();
        let result = tokio::select! {
            result = fill(&mut recording, self.client, &self.options) => result,
            () = self.controls.end_of_recording(self.options.hold) => Ok(()),
            Some(()) = key() => Ok(()),
        };
        if io::stderr().is_terminal() {
            write!(io::stderr(), "\r\x1b[K")?;
        }
        body.report(Dict(ShellReport::of_microphone(false))).await?;
        result.map(|()| recording)
    }
}

async fn fill(recording: &mut Recording, client: &Client, options: &ListenOptions) -> Result<()> {
    let mut microphone = Microphone::open(&client.environment)?;
    recording.push(&microphone.next_frame().await?);
    let how = if options.hold { "Listening. A key ends it." } else { "Listening. A pause or a key ends it." };
    announce(client.output, &json!({"type": "listening"}), how)?;
    while !recording.is_complete(options.hold) {
        recording.push(&microphone.next_frame().await?);
        match recording.level() {
            Some(level) if options.levels => {
                announce(client.output, &json!({"type": "level", "level": level}), "")?;
            }
            Some(level) if io::stderr().is_terminal() => {
                write!(io::stderr(), "\r{}\x1b[K", "▮".repeat((level * 24.0) as usize))?;
            }
            _ => {}
        }
    }
    Ok(())
}

async fn answer(client: &Client, text: &str, conversation: Option<&str>, listener: Listener) -> Result<()> {
    let agent = client.agent(None).await?;
    let conversation = conversation.unwrap_or_default();
    let Dict(reflex) = agent.reflex(text).await?;
    if reflex.matched {
        client.output.show(&json!({"type": "reflex", "reply": reflex.reply, "done": reflex.done}), |_| {
            reflex.reply.clone()
        })?;
        let run = ReflexRun { reply: reflex.reply, ..ReflexRun::default() };
        let _ = listener.send(Some(Update::Recorded(Kind::Reflex(run))));
        return exit_result(if reflex.done { TurnOutcome::Completed } else { TurnOutcome::Failed });
    }
    let mut follower = Follower::new(client, &agent).await?;
    let (conversation, turn) = agent.send(conversation, text, Dict(SendOptions::from_here())).await?;
    if is_private(&agent, &conversation).await? {
        let _ = listener.send(Some(Update::Private));
    }
    follower.listener = Some(listener);
    exit_result(
        follower.follow(&conversation, turn, 0, Renderer::new(client.output, conversation.clone())).await?,
    )
}

/// A reply streams before its entry says that it is private, but each reply inherits that from the last.
async fn is_private(agent: &Agent1Proxy<'_>, conversation: &str) -> Result<bool> {
    let (entries, _) =
        agent.history(conversation, Dict(HistoryOptions { limit: Some(1000), before: None })).await?;
    Ok(entries.iter().any(|Dict(entry)| entry.get("provenance").is_some_and(|it| it["private"] == true)))
}

/// Returns `None` at once if there is no keyboard.
async fn key() -> Option<()> {
    let mut keys = io::stdin().is_terminal().then(Keys::grab)?.ok()?;
    keys.next().await.ok().map(drop)
}

fn announce(output: Output, event: &Value, for_people: &str) -> io::Result<()> {
    if output.json {
        return output::print(&format!("{event}\n"));
    }
    output::note(&inert(for_people));
    Ok(())
}
