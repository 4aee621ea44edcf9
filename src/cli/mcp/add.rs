//! `mcp add`: writes pasted MCP servers to the config, and their keys to files of their own.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use toml_edit::{Array, InlineTable, Table, value};

use super::pasted::{self, PastedServer};
use crate::base::config::{self, McpServer, SecretRef, Settings};
use crate::base::disk::{self, At};
use crate::base::protocol::new_id;
use crate::base::text;
use crate::cli::client::reload_service;
use crate::cli::output::{self, Output};
use crate::cli::prompter::Prompter;

const MAX_JSON_BYTES: usize = 1024 * 1024;

#[derive(clap::Args)]
pub struct Options {
    /// The JSON, or a file that holds it; without this, it is read from standard input
    #[arg(value_name = "JSON")]
    source: Option<String>,
    /// The server's name, if the JSON gives none or you want another
    #[arg(long)]
    name: Option<String>,
    /// Replace a server that has the same name
    #[arg(long)]
    replace: bool,
}

/// A server's table, and the key files that it refers to.
struct Draft {
    name: String,
    table: Table,
    keys: Vec<(PathBuf, String)>,
    /// The command line or the address, as it was pasted.
    runs: String,
}

pub async fn run(settings: &Settings, options: Options, output: Output) -> Result<()> {
    let servers = pasted::parse(&read(options.source.as_deref())?, options.name.as_deref())?;
    let mut drafts: Vec<Draft> = Vec::new();
    for (name, server) in servers {
        ensure!(
            options.replace || !settings.config.mcp.contains_key(&name),
            "the config has a server named {name} already; give --replace, or another --name"
        );
        ensure!(drafts.iter().all(|draft| draft.name != name), "two servers would be named {name}");
        drafts
            .push(Draft::new(&name, server, settings).with_context(|| format!("nothing was added: {name}"))?);
    }
    settings.folder.prepare()?;
    for Draft { name, table, keys, .. } in &drafts {
        for (file, key) in keys {
            disk::replace(&settings.environment.config_dir()?.join(file), key)?;
        }
        config::set_table(&settings.file, "mcp", name, Some(table.clone()))?;
        if let Some(replaced) = settings.config.mcp.get(name) {
            remove_keys(settings, name, replaced, &table.to_string())?;
        }
    }
    reload_service(&settings.folder).await?;
    let added: Vec<_> = drafts.iter().map(|draft| json!({"name": draft.name})).collect();
    output.show(&added, |_| {
        let lines = drafts.iter().map(|draft| format!("Added {}: {}\n", draft.name, draft.runs));
        lines.collect::<Vec<_>>().concat() + "`souveraine doctor` tests each server."
    })
}

fn read(source: Option<&str>) -> Result<String> {
    let bytes = match source.filter(|source| *source != "-") {
        Some(json) if json.contains(['{', '"']) => return Ok(json.to_owned()),
        Some(path) => disk::read_at_most(std::fs::File::open(path).at(path.as_ref())?, MAX_JSON_BYTES)?,
        None => {
            if io::stdin().is_terminal() {
                output::note("Paste the JSON, then press Enter and Ctrl-D.");
            }
            disk::read_at_most(io::stdin(), MAX_JSON_BYTES)?
        }
    };
    Ok(text::decode(&bytes.context("the JSON is over 1 MiB")?)?)
}

/// Returns a server's command line, or its address without the query, which may hold a key.
pub fn describe(server: &McpServer) -> String {
    match (&server.command, &server.url) {
        (Some(command), _) => [std::slice::from_ref(command), &server.args].concat().join(" "),
        (None, url) => url.iter().filter_map(|url| url.split('?').next()).collect(),
    }
}

/// Deletes the key files that `mcp add` made for a server, except those that the TOML text `successor` uses.
pub fn remove_keys(settings: &Settings, name: &str, server: &McpServer, successor: &str) -> Result<()> {
    for secret in server.secrets() {
        if let SecretRef::File(file) = secret
            && file.to_string_lossy().starts_with(&key_prefix(name))
            && !successor.contains(&secret.to_string())
        {
            disk::optional(disk::remove(&settings.environment.config_dir()?.join(file)))?;
        }
    }
    Ok(())
}

fn key_prefix(server: &str) -> String {
    format!("keys/mcp-{}.", server.replace('/', "%2F"))
}

impl Draft {
    fn new(name: &str, pasted: PastedServer, settings: &Settings) -> Result<Self> {
        let mut draft =
            Self { name: name.to_owned(), table: Table::new(), keys: Vec::new(), runs: String::new() };
        let url = pasted.url.iter().filter_map(|url| url.split('?').next());
        draft.runs = pasted
            .command
            .iter()
            .chain(&pasted.args)
            .map(String::as_str)
            .chain(url)
            .collect::<Vec<_>>()
            .join(" ");
        confirm_references(&pasted)?;
        let fill_in =
            |text: &str| pasted::fill_in(text, |variable, default| ask_for(variable, default, settings));
        let fill_in_clear = |text: &str| {
            let filled = fill_in(text)?;
            if filled != text {
                output::warn(&format!(
                    "{name}: the value of {text} is written into the config itself, so do not share that"
                ));
            }
            anyhow::Ok(filled)
        };
        for (key, text) in [("command", &pasted.command), ("cwd", &pasted.cwd), ("url", &pasted.url)] {
            if let Some(text) = text {
                draft.table[key] = value(fill_in_clear(text)?);
            }
        }
        if !pasted.args.is_empty() {
            draft.table["args"] =
                value(pasted.args.iter().map(|it| fill_in_clear(it)).collect::<Result<Array>>()?);
        }
        draft.add_values("env", &pasted.env, |name| config::is_secret_name(&name.to_uppercase()), fill_in)?;
        draft.add_values("headers", &pasted.headers, config::is_secret_header, fill_in)?;
        if pasted.disabled {
            draft.table["disabled"] = value(true);
        }
        let parsed = toml::from_str(&draft.table.to_string());
        let server: McpServer =
            parsed.map_err(|error: toml::de::Error| anyhow::anyhow!("{}", error.message()))?;
        if let Some(problem) = server.find_problem(name) {
            bail!(problem);
        }
        if !pasted.left_out.is_empty() {
            output::warn(&format!(
                "{name}: these keys mean nothing here, and are left out: {}",
                text::list(pasted.left_out)
            ));
        }
        Ok(draft)
    }

    /// Adds the table `env` or `headers`. A key goes to a file, since people share their configs.
    fn add_values(
        &mut self,
        table: &str,
        values: &BTreeMap<String, String>,
        is_secret: fn(&str) -> bool,
        fill_in: impl Fn(&str) -> Result<String>,
    ) -> Result<()> {
        let mut inline = InlineTable::new();
        for (name, given) in values {
            let mut text = fill_in(given)?;
            // Only the first line of a key file is read.
            let fits_file = !text.contains("${") && text.trim().lines().count() == 1;
            if (is_secret(name) || text != *given) && fits_file {
                let key = text.split_off(if table == "headers" { config::scheme_length(&text) } else { 0 });
                // The name is new, so that a server which this one replaces keeps its key until the config changes.
                let file = PathBuf::from(key_prefix(&self.name) + &new_id("key"));
                text += &SecretRef::File(file.clone()).to_string();
                self.keys.push((file, key));
            }
            inline.insert(name, text.into());
        }
        if !inline.is_empty() {
            self.table[table] = value(inline);
        }
        Ok(())
    }
}

/// A reference such as `${CMD:…}` runs a command or reads a file for the server, which is easy to overlook.
fn confirm_references(pasted: &PastedServer) -> Result<()> {
    for (name, text) in pasted.env.iter().chain(&pasted.headers).filter(|(_, text)| text.contains("${")) {
        let kinds = ["${CMD:", "${FILE:", "${KEYRING:"];
        let is_reference = kinds.iter().any(|kind| text.to_uppercase().contains(kind));
        output::note(&format!("The server will get {text} as {name}."));
        let prompter = Prompter::new(false);
        ensure!(
            !is_reference || !prompter.is_interactive() || prompter.confirm("Allow that?", false)?,
            "you said no"
        );
    }
    Ok(())
}

/// Returns a placeholder's value now, since the service does not have the terminal's variables.
fn ask_for(variable: &str, default: Option<&str>, settings: &Settings) -> Result<String> {
    if let Some(known) = settings.environment.get(variable).or(default) {
        return Ok(known.to_owned());
    }
    let typed = Prompter::new(false).secret(&format!("The value of {variable}:"))?;
    ensure!(!typed.is_empty(), "{variable} is not set; set it, or put its value into the JSON");
    Ok(typed)
}
