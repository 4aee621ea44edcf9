//! Converts the old formats of the inbox, todos and schedules to the current ones. It does no I/O.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::base::protocol::{Thought, Urgency, new_id, short_id};
use crate::base::text;
use crate::mind::continuity::foreign::plain;
use crate::store::inbox;
use crate::store::memfs::Document;

/// Converts an inbox file, which is a YAML list or, in older folders, prose.
pub fn thoughts(source: &str) -> String {
    let body = Document::parse(source).body;
    let thought = |item: &Value| {
        let thought = Thought {
            id: short_id(
                &item["id"].as_str().map_or_else(|| new_id("thought"), |id| id.replace([' ', ']'], "")),
            )
            .to_owned(),
            time: plain(&item["created_at"]).parse().unwrap_or_default(),
            source: item["source"].as_str().unwrap_or("subconscious").to_owned(),
            urgency: if matches!(item["urgency"].as_str(), Some("high" | "critical")) {
                Urgency::High
            } else {
                Urgency::Low
            },
            text: item["content"].as_str()?.trim().to_owned(),
            waiting: false,
            is_outside: false,
        };
        Some(inbox::render(&thought))
    };
    let listed = serde_saphyr::from_str::<Vec<Value>>(&body)
        .ok()
        .and_then(|list| list.iter().map(thought).collect::<Option<Vec<_>>>());
    let prose = || {
        let lines: Vec<_> = body.lines().filter(|line| !line.starts_with('#')).collect();
        inbox::list_items(&lines.join("\n"))
    };
    listed.unwrap_or_else(prose).iter().map(|item| inbox::list_item(item)).collect()
}

pub fn todo(source: &str) -> String {
    let (mut fields, body) = parse_frontmatter(source);
    let Some(text) = fields.remove("text") else { return source.to_owned() };
    let is_wish = matches!(fields.get("nature").map(String::as_str), Some("desire" | "investigation"));
    fields.entry("energy".into()).or_insert(if is_wish { "generative" } else { "consumptive" }.into());
    let status = match fields.remove("status").as_deref() {
        Some("done") => "done",
        Some("cancelled") => "dropped",
        _ => "open",
    };
    let touched = fields.remove("last_touched").or_else(|| fields.get("created_at").cloned());
    fields.extend(touched.map(|time| ("touched".into(), time)));
    fields.retain(|key, _| !["id", "momentum", "description"].contains(&key.as_str()));
    let rest: Vec<_> = fields.iter().map(|(key, value)| format!("{key}: {}\n", json!(value))).collect();
    format!("---\ndescription: {}\nstatus: {status}\n{}---\n{body}", json!(text), rest.concat())
}

/// Converts a schedule to a heartbeat file, and returns whether the old schedule was still active.
pub fn schedule(source: &str, now: Timestamp) -> (String, bool) {
    let (fields, prompt) = parse_frontmatter(source);
    let field = |key: &str| fields.get(key).map(|value| value.to_lowercase()).unwrap_or_default();
    let written = fields.get("schedule").cloned().unwrap_or_default();
    let is_past = written.parse::<Timestamp>().is_ok_and(|time| time < now);
    let when = match field("kind").as_str() {
        "interval" => match written.parse::<u32>().unwrap_or(3600).max(60) {
            seconds if seconds % 3600 == 0 => format!("every {} h", seconds / 3600),
            seconds if seconds % 60 == 0 => format!("every {} min", seconds / 60),
            seconds => format!("every {seconds} seconds"),
        },
        "cron" => cron(&written),
        _ => written,
    };
    let by = if field("source") == "subconscious" { "by: subconscious\n" } else { "" };
    (
        format!("---\nkind: heartbeat\nwhen: {}\n{by}---\n{prompt}", json!(when)),
        field("enabled") != "false" && !is_past,
    )
}

/// Converts an old cron line, which is in UTC, starts with seconds and numbers weekdays from 1 for Sunday.
fn cron(line: &str) -> String {
    let shift_weekday = |part: &str| match part.parse::<u8>() {
        Ok(day) => day.saturating_sub(1).to_string(),
        Err(_) => part.to_owned(),
    };
    let days = |item: &str| {
        let (range, step) = item.split_at(item.find('/').unwrap_or(item.len()));
        range.split('-').map(shift_weekday).collect::<Vec<_>>().join("-") + step
    };
    match line.replace('?', "*").split_whitespace().collect::<Vec<_>>()[..] {
        [_, minute, hour, day, month, week] | [_, minute, hour, day, month, week, "*"] => {
            format!(
                "{minute} {hour} {day} {month} {} UTC",
                week.split(',').map(days).collect::<Vec<_>>().join(",")
            )
        }
        _ => format!("{line} UTC"),
    }
}

/// Parses frontmatter line by line, since the old format is not always YAML: a value may have an unquoted
/// colon.
fn parse_frontmatter(source: &str) -> (BTreeMap<String, String>, String) {
    let source = text::normalize(source);
    let parts = source.trim_start().strip_prefix("---").and_then(|rest| rest.split_once("\n---"));
    let Some((header, body)) = parts else { return (BTreeMap::new(), source) };
    let field = |line: &str| {
        line.split_once(':')
            .map(|(key, value)| (key.trim().to_lowercase(), unquoted(value.trim()).to_owned()))
    };
    (header.lines().filter_map(field).collect(), body.trim_start().to_owned())
}

fn unquoted(value: &str) -> &str {
    ['"', '\''].iter().find_map(|quote| value.strip_prefix(*quote)?.strip_suffix(*quote)).unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_cron_lines_keep_their_times() {
        for (old, new) in [
            ("0 30 9 * * 2-6", "30 9 * * 1-5 UTC"),
            ("0 0 */2 ? * 1,7 *", "0 */2 * * 0,6 UTC"),
            ("0 0 8 * * Mon-Fri/2", "0 8 * * Mon-Fri/2 UTC"),
            ("0 0 8 * * 1-7/2", "0 8 * * 0-6/2 UTC"),
        ] {
            assert_eq!(cron(old), new);
        }
    }
}

#[cfg(test)]
#[path = "../../../testing/fuzz/old_notes.rs"]
mod fuzz;
