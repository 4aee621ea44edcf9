//! A heartbeat's allowance: how it is checked when it is set, and how its file lists it.

use serde_json::{Value, json};

use crate::base::config::Config;
use crate::base::protocol::Allowance;
use crate::base::{host, text};
use crate::store::memfs::Document;

const MAX_OF_A_KIND: usize = 16;
const MAX_ITEM_BYTES: usize = 1000;

/// Completes the allowance of a new heartbeat with the hosts that its task links to, and checks it.
pub fn complete(mut allowance: Allowance, task: &str, config: &Config) -> Result<Allowance, String> {
    let links = task.match_indices("http").filter_map(|(start, _)| task[start..].split_whitespace().next());
    let links = links.filter(|link| link.starts_with("http://") || link.starts_with("https://"));
    let links = links.map(|link| link.trim_end_matches(|c: char| c.is_ascii_punctuation() && c != ']'));
    allowance.hosts.extend(links.filter_map(host::name_in));
    for tool in &mut allowance.tools {
        if tool.split_once('.').is_some_and(|(server, _)| config.mcp.contains_key(server)) {
            tool.insert_str(0, "mcp.");
        }
        let server = tool.strip_prefix("mcp.").map(|rest| rest.split_once('.').unwrap_or_default().0);
        if server.is_some_and(|server| !config.mcp.contains_key(server)) {
            return Err(format!(
                "tools: {:?} is not mcp.SERVER.TOOL for a server in the config",
                text::headline(tool, 60)
            ));
        }
    }
    checked(allowance)
}

pub fn read(document: &Document) -> Result<Allowance, String> {
    let list = |key: &str| match document.get(key) {
        None => Ok(Vec::new()),
        Some(Value::String(one)) if key == "commands" => Ok(vec![one.clone()]),
        Some(Value::String(all)) => {
            Ok(all.split([',', ' ']).filter(|it| !it.is_empty()).map(str::to_owned).collect())
        }
        Some(other) => {
            serde_json::from_value(other.clone()).map_err(|_| format!("{key}: expected a list of texts"))
        }
    };
    checked(Allowance {
        hosts: list("hosts")?,
        commands: list("commands")?,
        tools: list("tools")?,
        folders: Vec::new(),
    })
}

pub fn render(allowance: &Allowance) -> String {
    let lists = [("hosts", &allowance.hosts), ("commands", &allowance.commands), ("tools", &allowance.tools)];
    let lines = lists
        .iter()
        .filter(|(_, list)| !list.is_empty())
        .map(|(key, list)| format!("{key}: {}\n", json!(list)));
    lines.collect::<Vec<_>>().concat()
}

fn checked(mut allowance: Allowance) -> Result<Allowance, String> {
    for typed in &mut allowance.hosts {
        let name = host::name_in(typed.trim()).filter(|name| !name.contains('*'));
        *typed =
            name.ok_or_else(|| format!("hosts: {:?} is not the name of a host", text::headline(typed, 60)))?;
    }
    let is_method =
        |tool: &&String| tool.contains('.') && !tool.contains(['*', ' ']) && tool.as_str() != "web.fetch";
    if let Some(tool) = allowance.tools.iter().find(|tool| !is_method(tool)) {
        return Err(format!(
            "tools: {:?} cannot be allowed. Name one method, such as web.search or mcp.SERVER.TOOL; pages go under hosts, and shell commands under commands",
            text::headline(tool, 60)
        ));
    }
    for list in [&mut allowance.hosts, &mut allowance.commands, &mut allowance.tools] {
        *list = list.iter().map(|item| item.trim().to_owned()).collect();
        list.sort();
        list.dedup();
        if list.len() > MAX_OF_A_KIND || list.iter().any(|item| !(1..=MAX_ITEM_BYTES).contains(&item.len())) {
            return Err(format!(
                "hosts, commands and tools each take up to {MAX_OF_A_KIND} items, of up to {MAX_ITEM_BYTES} bytes"
            ));
        }
    }
    Ok(allowance)
}
