//! The `token` command, which creates, lists and revokes the tokens of the HTTP API.

use anyhow::Result;
use serde_json::json;

use super::client::Client;
use super::output::{self, local_time, table};
use crate::api::bus::Tokens1Proxy;
use crate::base::text;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create a token for an app or another device; it is shown only once
    Create {
        name: String,
        /// Any of chat, memory_read, memory_write, body, surfaces, all, and owner for a remote
        #[arg(long = "scope", value_name = "SCOPE,SCOPE", value_delimiter = ',', default_value = "chat")]
        scopes: Vec<String>,
    },
    /// List the tokens
    List,
    /// Revoke a token, and close its open streams
    Revoke { name: String },
}

pub async fn run(client: &Client, command: Command) -> Result<()> {
    let tokens = client.root::<Tokens1Proxy<'_>>().await?;
    match command {
        Command::Create { name, scopes } => {
            let token = tokens.create(&name, scopes.clone()).await?;
            if !client.output.json {
                output::note(&format!(
                    "The token {name} may use: {}. It cannot be shown again.",
                    text::list(&scopes)
                ));
            }
            client.output.show(&json!({"token": token, "name": name}), |_| token.clone())
        }
        Command::List => {
            let all: Vec<_> = tokens.list().await?.into_iter().map(|token| token.0).collect();
            client.output.show(&all, |all| match all.as_slice() {
                [] => "There is no token.".into(),
                all => {
                    table(all.iter().map(|token| {
                        [token.name.clone(), local_time(token.created), text::list(&token.scopes)]
                    }))
                }
            })
        }
        Command::Revoke { name } => {
            tokens.revoke(&name).await?;
            client.output.show(&json!({"name": name}), |_| format!("{name} is revoked."))
        }
    }
}
