//! The `init` command, which chooses a model, installs the shell and offers to enable the service.

mod server;
mod trial;
mod web_search;

use anyhow::{Context, Result};
use serde::Serialize;
use server::Server;

use super::client::reload_service;
use super::install::{home, systemd};
use super::model;
use super::output::{self, Output};
use super::prompter::Prompter;
use crate::base::config::{self, Settings};
use crate::base::text;
use crate::bifrost::{LOCAL, PRESETS, Preset, library};

#[derive(clap::Args)]
pub struct Options {
    /// OpenAI, Anthropic, Gemini, OpenRouter, Mistral, DeepSeek, Groq, Ollama or LMStudio
    #[arg(long, group = "server", conflicts_with = "local", value_name = "NAME")]
    provider: Option<String>,
    /// Any other model server, such as http://127.0.0.1:8080/v1
    #[arg(long, group = "server", conflicts_with = "local")]
    url: Option<String>,
    /// The server's API key, or a reference such as '${ENV:NAME}'
    #[arg(long, requires = "server")]
    key: Option<String>,
    /// The model for conversations
    #[arg(long, conflicts_with = "local")]
    model: Option<String>,
    /// The model for background work
    #[arg(long, conflicts_with = "local", value_name = "MODEL")]
    background_model: Option<String>,
    /// Run a model on this machine
    #[arg(long)]
    local: bool,
    /// Do not enable the systemd user service
    #[arg(long)]
    no_service: bool,
    /// Accept the defaults without asking
    #[arg(long, short)]
    yes: bool,
}

#[derive(Serialize)]
struct Report {
    /// Whether the service runs the model itself.
    local: bool,
    needs_model: bool,
    service_enabled: bool,
}

pub async fn run(settings: &Settings, options: Options, output: Output) -> Result<()> {
    settings.folder.prepare()?;
    let prompter = Prompter::new(options.yes);
    if !keeps_setup(settings, &options, &prompter)? {
        match choose_server(settings, &options, &prompter).await? {
            Some(server) => server.set_up(settings, &options, &prompter).await?,
            None => use_local_model(settings)?,
        }
        reload_service(&settings.folder).await?;
    }
    offer_recall(settings, &prompter).await?;
    web_search::offer(settings, &prompter).await?;
    if let Err(error) = home::install(&settings.environment) {
        output::warn(&format!("the shell and the man pages were not installed: {error:#}"));
    }
    let service_enabled = !options.no_service && offer_service(settings, &prompter)?;

    let config::Config { bifrost, recall, .. } = Settings::load(settings.environment.clone())?.config;
    let names_local = bifrost.primary_model.as_ref().map(|name| name.starts_with(&format!("{LOCAL}:")));
    let local = names_local.unwrap_or(bifrost.base_url.is_none());
    let needs_model = local && library::installed(&settings.folder.models())?.is_empty();
    output.show(&Report { local, needs_model, service_enabled }, |_| {
        let install = if needs_model { "souveraine model install   get a model (about 2.5 GB)\n  " } else { "" };
        let recall = if recall.model.is_none() { "\n\nTo search memory by meaning too: souveraine model install --for recall" } else { "" };
        format!("\nNext:\n  {install}souveraine chat            talk in the terminal\n  souveraine shell           start the desktop shell{recall}")
    })
}

fn keeps_setup(settings: &Settings, options: &Options, prompter: &Prompter) -> Result<bool> {
    let bifrost = &settings.config.bifrost;
    let newest = library::installed(&settings.folder.models())?.first().map(|file| library::name(file));
    let current = bifrost.primary_model.clone().or(newest.filter(|_| bifrost.base_url.is_none()));
    let asks_for_change = options.local
        || options.url.is_some()
        || options.provider.is_some()
        || options.model.is_some()
        || options.background_model.is_some();
    match current {
        Some(model) if !asks_for_change => {
            prompter.confirm(&format!("Your agent uses {model}. Keep that?"), true)
        }
        _ => Ok(false),
    }
}

/// Chooses the model server. `None` means the local model.
async fn choose_server(
    settings: &Settings,
    options: &Options,
    prompter: &Prompter,
) -> Result<Option<Server>> {
    if options.local {
        return Ok(None);
    }
    if let Some(name) = &options.provider {
        let names = || text::list(PRESETS.iter().map(|preset| preset.name));
        let preset = Preset::named(name)
            .with_context(|| format!("--provider must be one of {}, not {name:?}", names()))?;
        return Server::of(settings, preset, options.key.clone(), prompter).await.map(Some);
    }
    if let Some(url) = &options.url {
        return Server::at(settings, url, options.key.clone(), prompter).await.map(Some);
    }
    let names_a_model = options.model.is_some() || options.background_model.is_some();
    if names_a_model && let Some(url) = &settings.config.bifrost.base_url {
        return Server::at(settings, &String::from(url.clone()), Some(String::new()), prompter)
            .await
            .map(Some);
    }
    let mut found = Server::probe(settings).await;
    anyhow::ensure!(
        options.model.is_none() || !found.is_empty(),
        "no server was found for --model; give one with --url"
    );
    let presets: Vec<_> = PRESETS.iter().filter(|preset| found.iter().all(|it| !it.is_at(preset))).collect();
    let mut labels: Vec<_> = found.iter().map(Server::label).collect();
    labels.push("On this machine: private and free, but a download of about 2.5 GB".into());
    labels.extend(presets.iter().map(|preset| preset.name.to_owned()));
    labels.push("On another server: I have its URL and a key".into());
    let choice = prompter.choose("Where should your agent's model run?", &labels, 0)?;
    if choice < found.len() {
        return found.swap_remove(choice).authenticate(settings, prompter).await.map(Some);
    }
    let Some(place) = choice.checked_sub(found.len() + 1) else { return Ok(None) };
    if let Some(preset) = presets.get(place) {
        return Server::of(settings, preset, None, prompter).await.map(Some);
    }
    loop {
        match Server::at(settings, &prompter.text("URL:")?, None, prompter).await {
            Ok(server) => return Ok(Some(server)),
            Err(error) => output::error(&format!("{error:#}")),
        }
    }
}

/// Switches to the local model. A configured server stays reachable through the names of its models.
fn use_local_model(settings: &Settings) -> Result<()> {
    output::note("The service will run a model on this machine.");
    let bifrost = &settings.config.bifrost;
    if bifrost.base_url.is_some() || bifrost.primary_model.is_some() {
        let newest = format!("{LOCAL}:");
        config::set(
            &settings.file,
            "bifrost",
            &[("primary_model", Some(&newest)), ("subconscious_model", None)],
        )?;
    }
    Ok(())
}

/// The default is no, so that a script downloads nothing unasked.
async fn offer_recall(settings: &Settings, prompter: &Prompter) -> Result<()> {
    let question =
        "\nSearch memory by meaning too? That downloads a model of 220 MB, and llama.cpp if it is missing.";
    if settings.config.recall.model.is_none()
        && prompter.confirm(question, false)?
        && let Err(error) = model::recall::install(settings, None, None).await
    {
        output::warn(&format!("search stays by words: {error:#}"));
    }
    Ok(())
}

fn offer_service(settings: &Settings, prompter: &Prompter) -> Result<bool> {
    if let Err(why) = systemd::check(&settings.environment) {
        output::note(&format!(
            "The user unit was not enabled: {why}. `souveraine server` runs the service by hand."
        ));
        return Ok(false);
    }
    if !systemd::is_enabled() && !prompter.confirm("\nStart the service now, and at every login?", true)? {
        return Ok(false);
    }
    systemd::enable(&settings.environment)?;
    output::note("The service is running, and starts at every login.");
    Ok(true)
}
