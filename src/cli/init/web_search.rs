//! Offers to set up web search.

use anyhow::{Result, anyhow};

use crate::base::config::{self, BaseUrl, SecretRef, Settings};
use crate::base::disk;
use crate::cli::client::reload_service;
use crate::cli::output;
use crate::cli::prompter::Prompter;

const KEY_FILE: &str = "keys/brave";

pub async fn offer(settings: &Settings, prompter: &Prompter) -> Result<()> {
    let question =
        "\nLet your agent search the web? That takes a SearXNG server, or a key for the Brave Search API.";
    if settings.config.web_search.provider.is_some() || !prompter.confirm(question, false)? {
        return Ok(());
    }
    let saved = match prompter.choose("Which do you have?", &["SearXNG".into(), "Brave".into()], 0)? {
        0 => save_searxng(settings, prompter.text("Its URL:")?),
        _ => save_brave(settings, prompter.secret("The key:")?),
    };
    if let Err(error) = saved {
        output::warn(&format!("web search was not set up: {error:#}"));
    }
    reload_service(&settings.folder).await
}

fn save_searxng(settings: &Settings, typed: String) -> Result<()> {
    let url = String::from(BaseUrl::try_from(typed).map_err(|why| anyhow!("the URL: {why}"))?);
    Ok(config::set(&settings.file, "web_search", &[("provider", Some("searxng")), ("url", Some(&url))])?)
}

fn save_brave(settings: &Settings, typed: String) -> Result<()> {
    let key = match SecretRef::try_from(typed).map_err(|why| anyhow!("the key: {why}"))? {
        SecretRef::None => return Err(anyhow!("no key was given")),
        SecretRef::Literal(key) => {
            disk::replace(&settings.environment.config_dir()?.join(KEY_FILE), key.expose())?;
            SecretRef::File(KEY_FILE.into())
        }
        reference => reference,
    };
    // An address left from SearXNG must not get the key.
    let key = key.to_string();
    let changes = [("provider", Some("brave")), ("api_key", Some(&*key)), ("url", None)];
    Ok(config::set(&settings.file, "web_search", &changes)?)
}
