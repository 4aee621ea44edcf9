//! The `model` command. It works on the config and on `models/`, so it needs no running service.

mod bert;
mod gguf;
mod hub;
mod install;
pub mod recall;

use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::json;

use super::client::{Client, reload_service};
use super::output::{self, Output, table};
use crate::api::bus::Dict;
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
        purpose: Option<Purpose>,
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
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Purpose {
    /// Search by meaning
    Recall,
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
        Command::Install { source, purpose, sha256 } => {
            settings.folder.prepare()?;
            let Some(Purpose::Recall) = purpose else {
                return install::chat_model(settings, source, sha256, output).await;
            };
            let (name, path) = recall::install(settings, source.as_deref(), sha256).await?;
            output.show(&json!({"name": name, "path": path}), |_| {
                format!("Installed {name}, and search now goes by meaning too.\n{RECALL_IS_ON}")
            })
        }
        Command::Use { name, purpose: Some(Purpose::Recall) } => {
            settings.folder.prepare()?;
            recall::turn_on(settings, &name).await?;
            output.show(&json!({"name": name}), |_| {
                format!("Search now goes by meaning too, with {name}.\n{RECALL_IS_ON}")
            })
        }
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

/// Returns every model's name, and whether every server answered.
async fn offered(settings: &Settings) -> (Vec<String>, bool) {
    let (names, errors) = Bifrost::load(settings.clone().into(), Clock::System).offered().await;
    for error in &errors {
        output::warn(&error.to_string());
    }
    (names, errors.is_empty())
}

async fn choose(settings: &Settings, name: &str, agent: &str, output: Output) -> Result<()> {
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
    let name = known.map_or(name, String::as_str);
    if agent.is_empty() {
        config::set(&settings.file, "bifrost", &[("primary_model", Some(name))])?;
        reload_service(&settings.folder).await?;
    } else {
        let client = Client::connect(settings.clone(), agent.to_owned(), output).await?;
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
