//! The `mcp` command. Alone it serves the agent to an MCP client, and its subcommands manage the MCP servers that
//! the agent uses.

mod add;
mod login;
mod pasted;
mod serve;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::client::reload_service;
use super::output::{Output, table};
use crate::base::config::{self, McpServer, Settings};
use crate::base::text;
use crate::mind::sensorium;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Options {
    #[command(subcommand)]
    command: Option<Command>,
    /// The client's permissions; the default is chat,memory_read,body, or the scopes of the token in SOUVERAINE_API_KEY
    #[arg(long = "scope", value_name = "SCOPE,SCOPE")]
    scopes: Vec<String>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Add the servers in the "mcpServers" JSON that a server's README shows
    Add(add::Options),
    /// List the MCP servers in the config
    List,
    /// Remove a server from the config, with its saved keys
    Remove { name: String },
    /// Log in to a server that uses OAuth
    Login { name: String },
    /// Delete a server's OAuth tokens
    Logout { name: String },
}

pub async fn run(settings: Settings, options: Options, agent: String, output: Output) -> Result<()> {
    let Some(command) = options.command else {
        return serve::run(settings, &options.scopes, agent, output).await;
    };
    ensure!(
        settings.remote()?.is_none(),
        "this works on this machine's config; give --remote local, or run it on the other machine"
    );
    let (name, done) = match command {
        Command::List => return list(&settings, output),
        Command::Add(options) => return add::run(&settings, options, output).await,
        Command::Login { name } => {
            login::run(&name, find(&settings, &name)?, &settings.environment).await?;
            (name, "is logged in")
        }
        Command::Logout { name } => {
            let had_tokens = sensorium::log_out(&name, &settings.environment).map_err(anyhow::Error::msg)?;
            ensure!(had_tokens, "{name} is not logged in");
            (name, "is logged out")
        }
        Command::Remove { name } => {
            let server = find(&settings, &name)?;
            config::set_table(&settings.file, "mcp", &name, None)?;
            sensorium::log_out(&name, &settings.environment).map_err(anyhow::Error::msg)?;
            add::remove_keys(&settings, &name, server, "")?;
            (name, "was removed")
        }
    };
    reload_service(&settings.folder).await?;
    output.show(&json!({"name": name}), |_| format!("{name} {done}."))
}

fn find<'a>(settings: &'a Settings, name: &str) -> Result<&'a McpServer> {
    let servers = &settings.config.mcp;
    servers.get(name).with_context(|| match text::list(servers.keys()).as_str() {
        "" => "the config has no MCP server; `souveraine mcp add` adds one".to_owned(),
        names => format!("the config has no MCP server {name:?}, only {names}"),
    })
}

fn list(settings: &Settings, output: Output) -> Result<()> {
    let servers = &settings.config.mcp;
    let describe = |server: &McpServer| settings.environment.mask().apply(&add::describe(server));
    let entry = |(name, server): (&String, &McpServer)| json!({"name": name, "runs": describe(server), "disabled": server.disabled});
    let row = |(name, server): (&String, &McpServer)| {
        [name.clone(), describe(server), if server.disabled { "disabled" } else { "" }.into()]
    };
    output.show(&servers.iter().map(entry).collect::<Vec<_>>(), |all| {
        if all.is_empty() {
            "No MCP server is set up. `souveraine mcp add` adds one.".into()
        } else {
            table(servers.iter().map(row))
        }
    })
}
