//! The `surface` command, which lists surfaces, prints their state and calls their methods.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};

use super::client::Client;
use super::output::{self, Output, Reported, table};
use crate::action::surfaces::Manifest;
use crate::api::bus::{CallOptions, Dict, Surfaces1Proxy};
use crate::base::protocol::{ActionOutcome, CallerRole, RefusalCode, wire_name};
use crate::base::text;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the available methods
    List {
        /// Show how to call this surface's methods
        surface: Option<String>,
    },
    /// Print a surface's state
    State { surface: String },
    /// Call a method, as in: surface call dock.pin '{"app": "foot"}'
    Call {
        method: String,
        #[arg(value_name = "JSON")]
        arguments: Option<String>,
        /// Call it with the permissions of this caller: agent, background, or app:SCOPE,SCOPE
        #[arg(long = "as", value_name = "CALLER")]
        role: Option<CallerRole>,
        /// When to undo the call, such as "noon" or "I plug in"
        #[arg(long, value_name = "WHEN")]
        until: Option<String>,
    },
}

pub async fn run(client: &Client, command: Command) -> Result<()> {
    let surfaces = client.root::<Surfaces1Proxy<'_>>().await?;
    match command {
        Command::List { surface } => {
            output::warn_each(&surfaces.list_faults().await?);
            let mut by_name: BTreeMap<_, _> = surfaces.manifests().await?.into_iter().collect();
            if let Some(surface) = &surface {
                ensure!(
                    by_name.contains_key(surface),
                    "there is no surface {surface:?}, only {}",
                    text::list(by_name.keys())
                );
                by_name.retain(|name, _| name == surface);
            }
            let manifests = by_name
                .values()
                .map(|json| serde_json::from_str(json))
                .collect::<Result<Vec<Manifest>, _>>()?;
            client.output.show(&manifests, |manifests| match surface {
                Some(_) => manifests.iter().flat_map(Manifest::usage).collect::<Vec<_>>().join("\n"),
                None => table(manifests.iter().flat_map(rows)),
            })
        }
        Command::State { surface } => {
            let state: serde_json::Value = serde_json::from_str(&surfaces.state(&surface).await?)?;
            client.output.show(&state, |state| format!("{state:#}"))
        }
        Command::Call { method, arguments, role, until } => {
            let outcome = surfaces
                .call(&method, &arguments.unwrap_or_default(), Dict(CallOptions { role, until }))
                .await?;
            show_outcome(client.output, &outcome.0.into())
        }
    }
}

fn rows(manifest: &Manifest) -> impl Iterator<Item = [String; 3]> {
    manifest.methods.iter().map(|(name, method)| {
        let parameters = text::list(method.parameters.iter().map(|parameter| &parameter.name));
        [
            format!("{}.{name}({parameters})", manifest.surface),
            wire_name(method.effect),
            text::headline(&method.summary, 80),
        ]
    })
}

/// Prints an action's outcome, and fails unless the action went ahead.
pub fn show_outcome(output: Output, outcome: &ActionOutcome) -> Result<()> {
    let code = outcome.code.map(|code| format!(" ({})", wire_name(code))).unwrap_or_default();
    let reason = outcome.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    let result = outcome.result.as_ref().map(|result| format!("\n{result:#}")).unwrap_or_default();
    let text = format!("{}{code}{reason}{result}", wire_name(outcome.status));
    if outcome.went_ahead() {
        return output.show(outcome, |_| text);
    }
    if output.json {
        output.show(outcome, |_| text)?;
        return Err(Reported(1).into());
    }
    match (outcome.code, &outcome.reason) {
        // These codes add nothing to the reason.
        (Some(RefusalCode::InvalidArgument | RefusalCode::RefusedByState), Some(reason)) => {
            bail!("{reason}{result}")
        }
        _ => bail!(text),
    }
}
