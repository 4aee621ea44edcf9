//! Reads the JSON in which other programs configure MCP servers, as people copy it from a README.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, bail, ensure};
use regex::{Captures, Regex};
use serde_json::Value;

use crate::base::protocol::Object;
use crate::base::text;

/// Where Claude, VS Code, Zed and OpenCode keep their servers.
const ROOTS: [&str; 5] = ["/mcpServers", "/mcp/servers", "/servers", "/context_servers", "/mcp"];
const URL_KEYS: [&str; 3] = ["url", "serverUrl", "httpUrl"];
const CWD_KEYS: [&str; 2] = ["cwd", "working_directory"];
const ENV_KEYS: [&str; 2] = ["env", "environment"];
/// The other keys that are understood, or that change nothing here.
const OTHER_KEYS: [&str; 9] =
    ["command", "args", "headers", "disabled", "enabled", "type", "transport", "description", "source"];

#[derive(Debug, Default, PartialEq)]
pub struct PastedServer {
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: Option<String>,
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub disabled: bool,
    /// The keys that have no counterpart here.
    pub left_out: Vec<String>,
}

/// Returns the servers by name. `name` is for JSON that holds one server and does not name it.
pub fn parse(text: &str, name: Option<&str>) -> Result<Vec<(String, PastedServer)>> {
    let json = parse_json(text)?;
    let servers = if is_server(&json) {
        Object::from_iter([(
            name.context("this JSON does not name its server; give --name")?.to_owned(),
            json,
        )])
    } else {
        let root =
            ROOTS.iter().find_map(|root| json.pointer(root).filter(|it| !is_server(it))).unwrap_or(&json);
        root.as_object().cloned().unwrap_or_default()
    };
    ensure!(
        servers.values().any(is_server),
        "this JSON has no MCP server, which needs a \"command\" or a \"url\""
    );
    ensure!(
        name.is_none() || servers.len() == 1,
        "--name is for one server, and this JSON has {}",
        servers.len()
    );
    let server = |(given, json): (&String, &Value)| {
        let server = parse_server(json).with_context(|| format!("the server {given:?}"))?;
        Ok((name.unwrap_or(given).trim().replace(['.', '*', ' '], "-"), server))
    };
    servers.iter().map(server).collect()
}

/// READMEs have code fences, comments and trailing commas, and often show only a part of the file.
fn parse_json(text: &str) -> Result<Value> {
    let text = text::normalize(text);
    let lines: Vec<_> =
        text.lines().map(|line| if line.trim().starts_with("```") { "" } else { line }).collect();
    let text = lines.join("\n");
    let whole = if text.trim_start().starts_with('"') { format!("{{{text}\n}}") } else { text };
    let parsed =
        jsonc_parser::parse_to_serde_value::<Option<Value>>(&whole, &jsonc_parser::ParseOptions::default());
    parsed.map_err(|error| anyhow!("that is not JSON: {error}"))?.context("no JSON was given")
}

fn is_server(json: &Value) -> bool {
    json["command"].is_string()
        || json["command"].is_array()
        || URL_KEYS.iter().any(|key| json[key].is_string())
}

fn parse_server(json: &Value) -> Result<PastedServer> {
    ensure!(is_server(json), "it has no \"command\" and no \"url\"");
    let first = |keys: &[&str]| keys.iter().map(|key| &json[key]).find(|value| !value.is_null());
    let mut words = match &json["command"] {
        // Some READMEs put the whole command line here.
        Value::String(line) if json["args"].is_null() && !line.starts_with(['/', '~']) => {
            shlex::split(line).context("its command has a quote that is not closed")?
        }
        command => list(command)?,
    };
    words.extend(list(&json["args"])?);
    let mut words = words.iter().map(|word| with_home(word));
    let keys = json.as_object().into_iter().flat_map(Object::keys);
    let is_known = |key: &str| [&URL_KEYS[..], &CWD_KEYS, &ENV_KEYS, &OTHER_KEYS].concat().contains(&key);
    Ok(PastedServer {
        command: words.next().map(|command| command.trim().to_owned()).filter(|command| !command.is_empty()),
        args: words.collect(),
        env: map(first(&ENV_KEYS))?,
        cwd: first(&CWD_KEYS).map(scalar).transpose()?.map(|cwd| with_home(&cwd)),
        url: first(&URL_KEYS).map(scalar).transpose()?.map(|url| url.trim().to_owned()),
        headers: map(first(&["headers"]))?,
        disabled: json["disabled"] == true || json["enabled"] == false,
        left_out: keys.filter(|key| !is_known(key)).cloned().collect(),
    })
}

fn scalar(value: &Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => bail!("it has a list or an object where text belongs"),
    }
}

fn list(value: &Value) -> Result<Vec<String>> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter(|item| !item.is_null()).map(scalar).collect()
}

fn map(value: Option<&Value>) -> Result<BTreeMap<String, String>> {
    let Some(value) = value else { return Ok(BTreeMap::new()) };
    let fields = value.as_object().context("its env and its headers must be objects")?;
    let given = fields.iter().filter(|(_, value)| !value.is_null());
    given.map(|(name, value)| Ok((name.clone(), with_home(&scalar(value)?)))).collect()
}

fn with_home(text: &str) -> String {
    let rest = ["${HOME}", "$HOME/", "${userHome}"].iter().find_map(|home| text.strip_prefix(home));
    match rest {
        Some("") => "~".into(),
        Some(rest) => format!("~/{}", rest.trim_start_matches('/')),
        None => text.to_owned(),
    }
}

/// Replaces each of other programs' placeholders, such as `$TOKEN`, `${TOKEN}` or `${input:token}`, with what `value_of`
/// returns for its name and its default. Our own references, such as `${KEYRING:name}`, stay.
pub fn fill_in(text: &str, mut value_of: impl FnMut(&str, Option<&str>) -> Result<String>) -> Result<String> {
    static PLACEHOLDER: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
        Regex::new(r"\$\{(?:env:|input:)?([A-Za-z0-9_-]+)(?::-([^}]*))?\}|^(Bearer )?\$([A-Z][A-Z0-9_]+)$")
    });
    let mut failure = None;
    let filled = PLACEHOLDER.as_ref()?.replace_all(text, |found: &Captures<'_>| {
        let [braced, default, scheme, bare] =
            [1, 2, 3, 4].map(|group| found.get(group).map(|it| it.as_str()));
        let value = value_of(braced.or(bare).unwrap_or_default(), default).unwrap_or_else(|error| {
            failure.get_or_insert(error);
            String::new()
        });
        format!("{}{value}", scheme.unwrap_or_default())
    });
    failure.map_or(Ok(filled.into_owned()), Err)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_is_the_same_in_every_programs_spelling() {
        let server = r#"{"command": "npx", "args": ["-y", "~/a"], "env": {"PORT": "1"}}"#;
        let expected = parse(server, Some("my-files")).unwrap();
        assert_eq!(expected[0].1.args, ["-y", "~/a"]);
        for text in [
            format!(r#"{{"mcpServers": {{"my-files": {server}}}}}"#),
            format!("\u{feff}```json\r\n{{\"servers\": {{\"my files\": {server},}}, // VS Code\r\n}}\r\n```\r\n"),
            format!(r#""mcpServers": {{"my.files": {server}}}"#),
            format!(r#""my-files": {server},"#),
            r#"{"mcp": {"my-files": {"type": "local", "command": ["npx", "-y", "${HOME}/a"], "environment": {"PORT": 1}}}}"#.into(),
            r#"{"my-files": {"command": " npx ", "args": ["-y", "~/a"], "env": {"PORT": 1}}}"#.into(),
            r#"{"my-files": {"command": "npx -y '~/a'", "env": {"PORT": 1}, "cwd": null}}"#.into(),
        ] {
            assert_eq!(parse(&text, None).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn what_is_wrong_is_named() {
        for (text, cause) in [
            ("", "no JSON"),
            ("{\"a\": ", "not JSON"),
            ("[]", "no MCP server"),
            (r#"{"url": "https://a.example"}"#, "give --name"),
            (r#"{"a": {"url": "https://a.example"}, "b": {}}"#, r#"the server "b": it has no "command""#),
            (r#"{"a": {"command": "a", "env": []}}"#, "must be objects"),
        ] {
            let error = format!("{:#}", parse(text, None).unwrap_err());
            assert!(error.contains(cause), "{text}: {error}");
        }
    }
}

#[cfg(test)]
#[path = "../../testing/fuzz/pasted_servers.rs"]
mod fuzz;
