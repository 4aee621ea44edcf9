//! The `model` command. It works on the config and on `models/`, so it needs no running service.

mod bert;
mod gguf;
mod hub;
mod install;
pub mod recall;
mod runtime;
mod voice;
mod weights;
mod whisper;

use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::json;

use super::client::{Client, reload_service};
use super::output::{self, Output, table};
use crate::api::bus::{CALL_TIMEOUT, Dict};
use crate::base::clock::Clock;
use crate::base::config::{self, Settings};
use crate::base::protocol::AgentSettings;
use crate::base::text;
use crate::bifrost::{Bifrost, LOCAL};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the installed models, and those that the configured servers offer
    List,
    /// Set the primary model, or with --agent the model of that agent
    Use {
        name: String,
        /// What the model is for, if not for talking
        #[arg(long = "for")]
        purpose: Option<Use>,
    },
    /// Download a model from Hugging Face, or copy a local file
    Install {
        /// A local file, OWNER/REPO, or OWNER/REPO/FILE.gguf; the default suits this machine and the purpose
        source: Option<String>,
        /// Install all that this purpose needs, and turn it on
        #[arg(long = "for")]
        purpose: Option<Purpose>,
        /// Refuse the file unless it has this SHA-256
        #[arg(long, value_name = "HEX")]
        sha256: Option<String>,
        /// The projector (mmproj) with which the model sees; one beside it on Hugging Face is found anyway
        #[arg(long, value_name = "SOURCE", conflicts_with = "purpose")]
        projector: Option<String>,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Purpose {
    /// Search by meaning
    Recall,
    /// Turn speech into text, for `listen`
    Hearing,
    /// Speak the answers of `listen`
    Speech,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Use {
    /// Search by meaning
    Recall,
    /// Turn speech into text, for `listen`
    Hearing,
    /// Speak the answers of `listen`
    Speech,
    /// Take over when a message has a picture that the agent's own model cannot see
    Vision,
}

const RECALL_IS_ON: &str = "The service indexes in the background, and `souveraine index` waits for that.";

#[derive(Serialize)]
struct ListedModel {
    name: String,
    is_primary: bool,
}

pub async fn run(settings: &Settings, command: Option<Command>, agent: &str, output: Output) -> Result<()> {
    ensure!(
        settings.remote()?.is_none(),
        "`model` works on this machine's config; give --remote local, or run it on the other machine"
    );
    match command.unwrap_or(Command::List) {
        Command::Install { source, purpose, sha256, projector } => {
            settings.folder.prepare()?;
            match purpose {
                Some(purpose) => install_for(purpose, source.as_deref(), sha256, settings, output).await,
                None => install::chat_model(settings, source, sha256, projector, output).await,
            }
        }
        Command::Use { name, purpose: Some(purpose) } => use_for(purpose, &name, settings, output).await,
        Command::Use { name, purpose: None } => choose(settings, &name, agent, output).await,
        Command::List => {
            let (names, is_complete) = offered(settings).await;
            let bifrost = &settings.config.bifrost;
            ensure!(is_complete || !names.is_empty(), "no model could be listed");
            let primary =
                bifrost.primary_model.as_ref().or(names.first().filter(|_| bifrost.base_url.is_none()));
            let models: Vec<_> = names
                .iter()
                .map(|name| ListedModel { name: name.clone(), is_primary: Some(name) == primary })
                .collect();
            output.show(&models, |models| match models.as_slice() {
                [] => "No model was found. `souveraine init` sets one up.".into(),
                all => {
                    table(all.iter().map(|model| {
                        [model.name.clone(), if model.is_primary { "primary" } else { "" }.into()]
                    }))
                }
            })
        }
    }
}

async fn install_for(
    purpose: Purpose,
    source: Option<&str>,
    sha256: Option<String>,
    settings: &Settings,
    output: Output,
) -> Result<()> {
    let ((name, path), effect) = match purpose {
        Purpose::Recall => (
            recall::install(settings, source, sha256).await?,
            format!("search now goes by meaning too.\n{RECALL_IS_ON}"),
        ),
        Purpose::Hearing => (
            voice::install_hearing(settings, source, sha256.as_deref()).await?,
            "`souveraine listen` now hears you.".into(),
        ),
        Purpose::Speech => (
            voice::install_speech(settings, source, sha256.as_deref()).await?,
            "`souveraine listen` now speaks its answers.".into(),
        ),
    };
    output.show(&json!({"name": name, "path": path}), |_| format!("Installed {name}, and {effect}"))
}

async fn use_for(purpose: Use, name: &str, settings: &Settings, output: Output) -> Result<()> {
    settings.folder.prepare()?;
    let said = match purpose {
        Use::Recall => recall::turn_on(settings, name)
            .await
            .map(|()| format!("Search now goes by meaning too, with {name}.\n{RECALL_IS_ON}"))?,
        Use::Hearing => voice::turn_on_hearing(settings, name)
            .await
            .map(|()| format!("`listen` now hears with {name}."))?,
        Use::Speech => {
            voice::turn_on_speech(settings, name).await.map(|()| format!("`listen` now speaks as {name}."))?
        }
        Use::Vision => {
            let name = spelled_out(settings, name).await?;
            config::set(&settings.file, "bifrost", &[("vision_model", Some(&name))])?;
            reload_service(&settings.folder).await?;
            format!("{name} now takes over when an agent's model cannot see a picture.")
        }
    };
    output.show(&json!({"name": name}), |_| said)
}

/// Returns every model's name, and whether every server answered.
async fn offered(settings: &Settings) -> (Vec<String>, bool) {
    let (names, errors) = Bifrost::load(settings.clone().into(), Clock::System).offered().await;
    for error in &errors {
        output::warn(&error.to_string());
    }
    (names, errors.is_empty())
}

/// Returns the full name of a model, and fails if it is known not to exist.
async fn spelled_out(settings: &Settings, name: &str) -> Result<String> {
    let (names, is_complete) = offered(settings).await;
    let spellings = [name.to_owned(), format!("{LOCAL}:{name}"), format!("{name}:latest")];
    let known = spellings.iter().find(|spelling| names.contains(spelling));
    let hint =
        text::nearest(name, names.iter().map(String::as_str)).map(|name| format!("; the nearest is {name}"));
    ensure!(
        known.is_some() || !is_complete,
        "`souveraine model list` has no {name:?}{}",
        hint.unwrap_or_default()
    );
    Ok(known.map_or(name, String::as_str).to_owned())
}

async fn choose(settings: &Settings, name: &str, agent: &str, output: Output) -> Result<()> {
    let name = spelled_out(settings, name).await?;
    let name = name.as_str();
    if agent.is_empty() {
        config::set(&settings.file, "bifrost", &[("primary_model", Some(name))])?;
        reload_service(&settings.folder).await?;
    } else {
        let client = Client::connect(settings.clone(), agent.to_owned(), output, CALL_TIMEOUT).await?;
        let change = Dict(AgentSettings { model: Some(name.into()), ..Default::default() });
        let changed = async { anyhow::Ok(client.agent(None).await?.configure(change).await?) }.await;
        client.close().await;
        changed?;
    }
    output.show(&json!({"name": name}), |_| {
        if agent.is_empty() {
            format!("{name} is now the model of each agent that has none of its own.")
        } else {
            format!("{agent} now uses {name}.")
        }
    })
}

#[cfg(test)]
#[path = "../../testing/fuzz/model_files.rs"]
mod fuzz;
