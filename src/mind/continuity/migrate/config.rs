//! Migrates the settings of the old config that still apply, and the owner's skills, surfaces, keys and
//! remotes.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};

use super::layout::read_tree;
use crate::base::config::{self, Environment, NO_REMOTE};
use crate::base::protocol::Result;
use crate::base::{disk, text};
use crate::mind::continuity::foreign::plain;

const RENAMED: [(&str, &str); 5] = [
    ("/subconscious/n1_enabled", "/consciousness/n1_enabled"),
    ("/subconscious/model", "/bifrost/subconscious_model"),
    ("/reflection/enabled", "/consciousness/reflection_enabled"),
    ("/archivist/enabled", "/consciousness/archivist_enabled"),
    ("/schedules/enabled", "/consciousness/heartbeats_enabled"),
];
/// Path settings that are not migrated, since they would point into the old folder.
const PATH_SETTINGS: [&str; 2] = ["/server/data_dir", "/logging/path"];
const REMOTE_KEYS: [&str; 4] = ["url", "api_key", "default_agent", "trusted_network"];

/// The model names that the old config defined.
#[derive(Clone, Default)]
pub struct Models {
    default_provider: String,
    /// Maps each nickname to its provider and model.
    named: BTreeMap<String, (String, String)>,
}

impl Models {
    pub(super) fn name_for(&self, old: &str, provider: Option<&str>) -> String {
        let (provider, model) =
            self.named.get(old).map_or((provider, old), |(provider, model)| (Some(provider), model));
        match provider.filter(|provider| *provider != self.default_provider) {
            Some(provider) => format!("{provider}:{model}"),
            None => model.to_owned(),
        }
    }
}

/// Migrates the config without overwriting any file. Returns the old model names, and notes on what was not
/// migrated. Blocks on disk I/O.
pub fn migrate_config(old: &Path, environment: &Environment) -> Result<(Models, Vec<String>)> {
    let mut notes: Vec<String> = Vec::new();
    let failed = |error: config::Error| std::io::Error::other(error);
    let root = environment.data_dir().map_err(failed)?;
    let file = environment.config_file().map_err(failed)?;
    for (name, to) in [
        ("skills", root.join("skills")),
        ("surfaces", root.join("surfaces")),
        ("keys", file.with_file_name("keys")),
    ] {
        copy_new(&old.join(name), &to, &mut notes)?;
    }
    let mut read = |name: &str| {
        parse(&old.join(name))
            .inspect_err(|why| {
                notes.push(format!("{name} cannot be read, and stays in the old folder: {why}"));
            })
            .ok()
            .flatten()
    };
    let remotes = read("remotes.toml");
    let old_config = read("config.toml").or_else(|| read("config.yaml"));
    if let Some(remotes) = remotes.filter(|_| !file.with_file_name("remotes.toml").exists()) {
        disk::replace(
            &file.with_file_name("remotes.toml"),
            toml::to_string(&known_remotes(remotes)).unwrap_or_default(),
        )?;
    }
    let Some(mut old_config) = old_config else { return Ok((Models::default(), notes)) };
    let models = modernize(&mut old_config);
    let mut new = json!({});
    let mut rejected = Vec::new();
    copy_accepted(&mut new, "", &old_config, &mut rejected);
    let text = toml::to_string(&new).unwrap_or_default();
    match disk::read_text(&file)? {
        None => disk::replace(&file, text)?,
        Some(present) if present != text => {
            notes.push("There is a config already, so the old one was not used.".into());
            return Ok((models, notes));
        }
        Some(_) => {}
    }
    if !rejected.is_empty() {
        notes.push(format!("These parts of the config have no meaning here: {}.", text::list(rejected)));
    }
    Ok((models, notes))
}

/// Copies the files that `to` lacks. The executable bit is kept, since a surface or a skill may have a
/// script.
fn copy_new(from: &Path, to: &Path, notes: &mut Vec<String>) -> std::io::Result<()> {
    for (path, content) in read_tree(from, notes).into_iter().filter(|(path, _)| !to.join(path).exists()) {
        if from.join(&path).metadata()?.permissions().mode() & 0o100 == 0 {
            disk::replace(&to.join(path), content)?;
        } else {
            disk::replace_executable(&to.join(path), content)?;
        }
    }
    Ok(())
}

/// Parses a TOML or YAML file. The error never quotes the file, which may contain a key.
fn parse(file: &Path) -> std::result::Result<Option<Value>, String> {
    let Some(source) = disk::read_text(file).map_err(|error| error.to_string())? else { return Ok(None) };
    let source = text::normalize(&source);
    let parsed = if disk::is_visible_with(file, "yaml") {
        serde_saphyr::from_str(&source).ok()
    } else {
        toml::from_str(&source).ok()
    };
    parsed.filter(Value::is_object).map(Some).ok_or_else(|| "its syntax is broken".into())
}

fn known_remotes(mut file: Value) -> Value {
    let mut remotes = take(&mut file, "/remote").and_then(|all| all.as_object().cloned()).unwrap_or_default();
    remotes.retain(|name, remote| name != NO_REMOTE && remote["url"].is_string());
    remotes
        .values_mut()
        .filter_map(Value::as_object_mut)
        .for_each(|keys| keys.retain(|key, _| REMOTE_KEYS.contains(&key.as_str())));
    json!({"remote": remotes})
}

/// Converts the settings that have only changed their name or format to the current ones.
fn modernize(old: &mut Value) -> Models {
    let default_provider = take(old, "/inference/provider").map_or("bifrost".into(), |name| plain(&name));
    let named = take(old, "/models").and_then(|all| all.as_object().cloned()).unwrap_or_default();
    let named =
        named.into_iter().map(|(name, it)| (name, (plain(&it["provider"]), plain(&it["model"])))).collect();
    let models = Models { default_provider, named };
    // Other provider types signed in to a subscription, and have no OpenAI-compatible endpoint.
    let is_usable =
        |provider: &Value| provider["type"].as_str().is_none_or(|kind| kind == "openai-compatible");
    let mut usable = old["providers"].as_object().cloned().unwrap_or_default();
    usable.retain(|_, provider| is_usable(provider));
    for (name, mut provider) in usable {
        take(old, &format!("/providers/{name}"));
        take(&mut provider, "/type");
        let path = if name == models.default_provider {
            "/bifrost".to_owned()
        } else {
            format!("/providers/{name}")
        };
        put(old, &path, provider);
    }
    for (from, to) in RENAMED {
        if let Some(value) = take(old, from) {
            put(old, to, value);
        }
    }
    for model in ["/bifrost/primary_model", "/bifrost/subconscious_model"] {
        if let Some(name) = old.pointer_mut(model) {
            *name = models.name_for(&plain(name), None).into();
        }
    }
    let others: Vec<_> = old["providers"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, _)| format!("/providers/{name}"))
        .collect();
    for provider in others.iter().map(String::as_str).chain(["/bifrost"]) {
        if let Some(Value::String(url)) = old.pointer_mut(&format!("{provider}/base_url"))
            && let Ok(parsed) = reqwest::Url::parse(url)
            && parsed.path() == "/"
        {
            *url = format!("{parsed}v1");
        }
    }
    // The old server's only listener served the stock shell.
    if let Some(port) = take(old, "/server/port") {
        take(old, "/server/bind");
        if port != crate::base::config::STOCK_SHELL_PORT {
            put(old, "/server/stock_shell", format!("127.0.0.1:{port}").into());
        }
    }
    models
}

/// Copies `value` whole if the current config accepts it, and otherwise field by field.
fn copy_accepted(new: &mut Value, path: &str, value: &Value, rejected: &mut Vec<String>) {
    let mut candidate = new.clone();
    put(&mut candidate, path, value.clone());
    let is_accepted = PATH_SETTINGS.iter().all(|place| candidate.pointer(place).is_none())
        && toml::to_string(&candidate).is_ok_and(|text| config::is_valid(&text));
    if is_accepted {
        *new = candidate;
        return;
    }
    let name = path.trim_start_matches('/').replace('/', ".");
    if let Some(fields) = value.as_object()
        && value.get("type").is_none()
    {
        let rejected_before = rejected.len();
        for (key, field) in fields {
            copy_accepted(new, &format!("{path}/{key}"), field, rejected);
        }
        // If no field was accepted, name the table instead of each field.
        if new.pointer(path).is_none() && path != "/providers" {
            rejected.truncate(rejected_before);
            rejected.push(name);
        }
    } else if !value.is_null() {
        rejected.push(name);
    }
}

fn take(all: &mut Value, path: &str) -> Option<Value> {
    let (table, key) = path.rsplit_once('/')?;
    all.pointer_mut(table)?.as_object_mut()?.shift_remove(key)
}

fn put(all: &mut Value, path: &str, value: Value) {
    let mut place = all;
    for key in path.split('/').skip(1) {
        if !place.is_object() {
            *place = json!({});
        }
        place = &mut place[key];
    }
    *place = value;
}
