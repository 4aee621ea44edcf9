//! The calls of a rule: how its file lists them, and how the owner is shown them.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::action::call::{Call, CallTargets};
use crate::base::protocol::{Refusal, RefusalCode};
use crate::base::text;

const MAX_CALLS: usize = 10;
const COMMAND: &str = "bash";
const DEFAULT_SECONDS: u64 = 600;
const MAX_SECONDS: u64 = 4 * 3600;

/// One line of a rule.
pub enum Step {
    Call(Call),
    Command(RuleCommand),
}

/// The arguments of `bash` in a rule.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RuleCommand {
    pub command: String,
    #[serde(default)]
    pub folders: Vec<String>,
    #[serde(default)]
    pub hosts: Vec<String>,
    timeout: Option<u64>,
}

impl RuleCommand {
    pub fn limit(&self) -> Duration {
        Duration::from_secs(self.timeout.unwrap_or(DEFAULT_SECONDS))
    }

    fn parse(arguments: Value) -> Result<Self, String> {
        let command: Self =
            serde_json::from_value(arguments).map_err(|error| format!("{COMMAND}: {error}"))?;
        if command.command.trim().is_empty() || !(1..=MAX_SECONDS).contains(&command.limit().as_secs()) {
            return Err(format!("{COMMAND} needs a command, and its timeout is 1 to {MAX_SECONDS} seconds"));
        }
        Ok(command)
    }

    fn describe(&self) -> String {
        let named = |verb: &str, all: &[String]| {
            (!all.is_empty()).then(|| format!(", which may {verb} {}", text::list(all)))
        };
        let rights = [named("change", &self.folders), named("reach", &self.hosts)].into_iter().flatten();
        format!(
            "  a command in the sandbox{}:\n    {}",
            rights.collect::<String>(),
            self.command.replace('\n', "\n    ")
        )
    }
}

/// Parses a rule's calls. Each line is a method followed by its arguments as JSON.
pub fn parse_steps(text: &str) -> Result<Vec<Step>, String> {
    let lines = text.lines().map(|line| line.trim().trim_start_matches("- ").trim());
    let call = |line: &str| {
        let (method, json) = line.split_at(line.find([' ', '\t', '{']).unwrap_or(line.len()));
        let arguments = serde_json::from_str(if json.is_empty() { "{}" } else { json }).ok();
        let arguments = arguments
            .filter(|it: &Value| it.is_object() && (method.contains('.') || method == COMMAND))
            .ok_or_else(|| {
                format!(
                    "{:?} is not a call. Write one a line, as in: screen.brightness {{\"percent\": 30}}",
                    text::headline(line, 60)
                )
            })?;
        if method == COMMAND {
            return RuleCommand::parse(arguments).map(Step::Command);
        }
        Ok(Step::Call(Call { method: method.to_owned(), arguments }))
    };
    let calls = lines.filter(|line| !line.is_empty() && !line.starts_with(['#', '`'])).map(call);
    let calls = calls.collect::<Result<Vec<_>, String>>()?;
    if !(1..=MAX_CALLS).contains(&calls.len()) {
        return Err(format!("a rule makes 1 to {MAX_CALLS} calls"));
    }
    Ok(calls)
}

/// Validates a rule's calls, and describes them for the owner to approve.
pub(super) async fn describe(
    text: &str,
    until: Option<&str>,
    targets: &CallTargets,
) -> Result<String, Refusal> {
    let mut lines = Vec::new();
    for step in parse_steps(text).map_err(|why| RefusalCode::InvalidArgument.because(why))? {
        let call = match step {
            Step::Call(call) => call,
            Step::Command(_) if until.is_some() => {
                return Err(RefusalCode::InvalidArgument.because("a rule with a command takes no until"));
            }
            Step::Command(command) => {
                lines.push(command.describe());
                continue;
            }
        };
        let can_undo = targets.can_undo(&call).await?;
        if !can_undo && until.is_some() {
            return Err(call.refuse_until());
        }
        let warning = if can_undo { "" } else { " (it cannot be undone)" };
        lines.push(format!("  {} {}{warning}", call.method, call.arguments));
    }
    lines.extend(until.map(|until| format!("and put that back: {until}")));
    Ok(lines.join("\n"))
}
