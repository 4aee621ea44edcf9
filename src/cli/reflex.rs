//! The `reflex` command, which lists, adds and removes reflexes.

use anyhow::{Context, Result};
use serde_json::json;

use super::client::Client;
use super::output::table;
use crate::api::bus::{Dict, Reflexes1Proxy};
use crate::base::protocol::ReflexInfo;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List your own reflexes, and those of the surfaces
    List,
    /// Add the reflex that the agent has offered, or one as in: reflex add 'focus time' quiet.set '{"minutes": 50}'
    Add {
        #[arg(requires = "method")]
        phrase: Option<String>,
        method: Option<String>,
        #[arg(value_name = "JSON")]
        arguments: Option<String>,
    },
    /// Remove one of your own reflexes
    Remove {
        #[arg(required = true)]
        phrase: Vec<String>,
    },
}

pub async fn run(client: &Client, command: Option<Command>) -> Result<()> {
    let reflexes = client.root::<Reflexes1Proxy<'_>>().await?;
    match command.unwrap_or(Command::List) {
        Command::List => {
            let all: Vec<_> = reflexes.list().await?.into_iter().map(|reflex| reflex.0).collect();
            let row =
                |it: &ReflexInfo| [if it.is_own { "yours" } else { "" }.into(), it.phrase.clone(), call(it)];
            client.output.show(&all, |all| table(all.iter().map(row)))
        }
        Command::Add { phrase, method, arguments } => {
            let arguments = serde_json::from_str(arguments.as_deref().unwrap_or("{}"))
                .context("give the phrase in quotes, then a method, then its arguments as a JSON object")?;
            let added = match phrase.zip(method) {
                Some((phrase, method)) => reflexes.add(&phrase, &method, Dict(arguments)).await?,
                None => reflexes.accept_offer().await?,
            };
            client.output.show(&added.0, |added| format!("“{}” now calls {}.", added.phrase, call(added)))
        }
        Command::Remove { phrase } => {
            let phrase = phrase.join(" ");
            reflexes.remove(&phrase).await?;
            client.output.show(&json!({"phrase": phrase}), |_| format!("“{phrase}” is no longer a reflex."))
        }
    }
}

fn call(reflex: &ReflexInfo) -> String {
    format!("{} {}", reflex.method, reflex.arguments).trim_end_matches(" {}").to_owned()
}
