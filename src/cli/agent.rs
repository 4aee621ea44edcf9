//! The `agent` command, which lists, creates, configures and deletes agents.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::client::Client;
use super::output::{local_time, table};
use super::{continuity, sync, trial};
use crate::api::bus::{self, Dict};
use crate::base::protocol::{AgentInfo, AgentSettings, Pass, wire_name};
use crate::base::text;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List all agents
    List,
    /// Create an agent, with its own memory and signing key
    Create {
        name: String,
        #[command(flatten)]
        settings: Settings,
    },
    /// Show an agent's identity and settings
    Show { name: Option<String> },
    /// Change an agent's name or settings
    Set {
        name: Option<String>,
        /// A new name
        #[arg(long, value_name = "NAME")]
        rename: Option<String>,
        /// Do not test the new model with a tool round first
        #[arg(long, requires = "model")]
        no_check: bool,
        #[command(flatten)]
        settings: Settings,
    },
    /// Show the default agent, or choose another
    Default { name: Vec<String> },
    /// Import an agent from an archive, a Letta agent file, or a folder of OpenClaw or Hermes
    Import { file: PathBuf },
    /// Export an agent as a Letta agent file (NAME.af) or a complete archive (NAME.tar.gz)
    Export { file: PathBuf },
    /// Copy an agent from the git remote that another device syncs it to
    Clone {
        url: String,
        /// Use the recovery key, since no device is left to admit this one; it is asked for, or piped in
        #[arg(long)]
        recover: bool,
    },
    /// Move an agent, with its memory and conversations, to the trash folder
    Delete {
        #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
        name: String,
        /// Do not ask for confirmation
        #[arg(long, short)]
        yes: bool,
    },
    /// Restore a deleted agent from the trash folder; `import` restores a backup
    Restore { name: String },
}

#[derive(clap::Args)]
pub struct Settings {
    /// The agent's model; "" means the config's primary model
    #[arg(long)]
    model: Option<String>,
    /// The agent's context window; 0 means the size that the config or the server states
    #[arg(long, value_name = "TOKENS")]
    context_window: Option<u32>,
    /// The most rounds of tool calls in one turn; 0 turns tools off
    #[arg(long, value_name = "ROUNDS")]
    max_tool_rounds: Option<u32>,
    /// How much tool documentation the model gets; auto chooses by the context window
    #[arg(long, value_name = "CLASS", value_parser = ["auto", "high", "medium", "low", "minimal"])]
    bandwidth: Option<String>,
    /// Switch a background pass for this agent, as in: --pass reflection=off
    #[arg(long = "pass", value_name = "PASS=on|off", value_parser = pass_switch)]
    passes: Vec<(Pass, bool)>,
}

fn pass_switch(switch: &str) -> Result<(Pass, bool), String> {
    let (name, state) = switch.split_once('=').unwrap_or((switch, ""));
    let pass = Pass::ALL.into_iter().find(|pass| wire_name(pass) == name);
    let pass = pass.ok_or_else(|| format!("the passes are {}", text::list(Pass::ALL.map(wire_name))))?;
    match state {
        "on" | "off" => Ok((pass, state == "on")),
        _ => Err(format!("write {name}=on or {name}=off")),
    }
}

impl Settings {
    fn into_dict(self, name: Option<String>) -> Dict<AgentSettings> {
        let Self { model, context_window, max_tool_rounds, bandwidth, passes } = self;
        Dict(AgentSettings {
            name,
            model,
            context_window,
            max_tool_rounds,
            bandwidth,
            passes: (!passes.is_empty()).then(|| passes.into_iter().collect()),
            ..AgentSettings::default()
        })
    }
}

pub async fn run(client: &Client, command: Command) -> Result<()> {
    let service = client.service().await?;
    let agent = match command {
        Command::List => return list(client).await,
        Command::Delete { name, yes } => return delete(client, &name, yes).await,
        Command::Import { file } => return continuity::import(client, &file).await,
        Command::Export { file } => return continuity::export(client, &file).await,
        Command::Clone { url, recover } => return sync::clone(client, url, recover).await,
        Command::Show { name } => client.agent(name.as_deref()).await?,
        Command::Restore { name } => match service.restore_agent(&name).await {
            Err(bus::Error::NotFound(_)) if Path::new(&name).is_file() => {
                bail!(
                    "`agent restore` brings back a deleted agent. For a backup, run: souveraine agent import {name}"
                )
            }
            id => client.agent(Some(&id?)).await?,
        },
        Command::Create { name, settings } => {
            service.create_agent(&name, settings.into_dict(None)).await?;
            client.agent(Some(&name)).await?
        }
        Command::Set { name, rename, no_check, settings } => {
            let agent = client.agent(name.as_deref()).await?;
            if let Some(model) =
                settings.model.as_deref().filter(|model| !no_check && !model.trim().is_empty())
            {
                let trial = async { Ok(service.try_model(model, Dict::default()).await?) };
                trial::run(model, trial)
                    .await
                    .context("nothing was changed (--no-check sets the model anyway)")?;
            }
            agent.configure(settings.into_dict(rename)).await?;
            agent
        }
        Command::Default { name } => {
            let name = if name.is_empty() { client.agent.clone() } else { name.join(" ") };
            if !name.is_empty() {
                service.set_default_agent(&name).await?;
            }
            client.agent(Some("")).await?
        }
    };
    client.output.show(&agent.describe().await?.0, describe)
}

async fn list(client: &Client) -> Result<()> {
    let agents: Vec<_> =
        client.service().await?.list_agents().await?.into_iter().map(|agent| agent.0).collect();
    client.output.show(&agents, |agents| {
        table(agents.iter().map(|agent| {
            let mark = if agent.is_default { "default" } else { "" };
            [agent.glyphs.clone(), agent.name.clone(), agent.id.to_string(), mark.into()]
        }))
    })
}

async fn delete(client: &Client, name: &str, yes: bool) -> Result<()> {
    let agent = client.agent(Some(name)).await?.describe().await?.0;
    let question = format!("Delete {} {}?", agent.name, agent.glyphs);
    // Without a terminal the deletion goes ahead unconfirmed, since the trash folder keeps everything.
    let prompter = super::prompter::Prompter::new(yes || client.output.json);
    if prompter.is_interactive() {
        anyhow::ensure!(prompter.confirm(&question, false)?, "{} was not deleted", agent.name);
    }
    let trash = client.service().await?.delete_agent(&agent.id).await?;
    let default = client.agent(Some("")).await?.describe().await?.0.name;
    let new_default =
        if agent.is_default { format!(" {default} is the default agent now.") } else { String::new() };
    client.output.show(&json!({"id": agent.id, "trash": trash}), |_| {
        format!(
            "Deleted {0}.{new_default}\n`souveraine agent restore {0:?}` brings it back. Its memory stays in {trash}, \
             and its conversations in the server's trash folder, until you remove them.",
            agent.name
        )
    })
}

fn describe(agent: &AgentInfo) -> String {
    let rows = [
        ("id", agent.id.to_string()),
        ("created", local_time(agent.created)),
        ("model", agent.model.clone().unwrap_or_else(|| "the config's primary model".into())),
        (
            "context window",
            agent.context_window.map_or_else(|| "the model's".into(), |tokens| format!("{tokens} tokens")),
        ),
        ("tool rounds", agent.max_tool_rounds.to_string()),
        ("bandwidth", agent.bandwidth.map_or_else(|| "chosen by the context window".into(), wire_name)),
        (
            "passes",
            match &agent.passes_off[..] {
                [] => "as in the config".into(),
                off => format!("{} off; others as in the config", text::list(off)),
            },
        ),
        ("memory", agent.memory_dir.clone()),
        ("public key", agent.public_key.clone()),
    ];
    let mark = if agent.is_default { " (default)" } else { "" };
    format!(
        "{} {}{mark}\n\n{}",
        agent.name,
        agent.glyphs,
        table(rows.map(|(label, value)| [label.to_owned(), value]))
    )
}
