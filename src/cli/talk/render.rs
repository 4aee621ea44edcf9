//! Shows a turn as it happens: as JSON lines, as plain text for a pipe, or styled for a terminal.

use std::io::{self, IsTerminal};

use console::style;
use serde_json::{Value, json};

use super::feed::Update;
use super::screen::Screen;
use crate::base::protocol::{Call, CallResult, Kind, Quote, ReflexRun, TurnOutcome, UndoStep, wire_name};
use crate::base::text;
use crate::cli::output::{self, Output, inert};
use crate::store::memfs::Document;

pub enum Renderer {
    Json {
        conversation: String,
    },
    /// Only the reply's text goes to standard output.
    Pipe {
        is_mid_line: bool,
    },
    Terminal(Screen),
}

impl Renderer {
    pub fn new(output: Output, conversation: String) -> Self {
        if output.json {
            Self::Json { conversation }
        } else if io::stdout().is_terminal() && std::env::var_os("TERM").is_some_and(|term| term != "dumb") {
            Self::Terminal(Screen::default())
        } else {
            Self::Pipe { is_mid_line: false }
        }
    }

    /// Shows a line that is not part of the turn's output. It does nothing outside a terminal.
    pub fn print_line(&mut self, line: &str) {
        if let Self::Terminal(screen) = self {
            screen.line(line);
        }
    }

    /// Shows the end of what is being typed, in the last row.
    pub fn typing(&mut self, prompt: &str, typed: &str) -> io::Result<()> {
        let Self::Terminal(screen) = self else { return Ok(()) };
        let hidden = (prompt.len() + typed.chars().count()).saturating_sub(super::screen::columns() - 2);
        screen.footer = prompt.chars().chain(typed.replace('\n', " ").chars().skip(hidden)).collect();
        screen.draw()
    }

    pub fn update(&mut self, update: &Update) -> io::Result<()> {
        match self {
            Self::Json { conversation } => as_json(update, conversation),
            Self::Pipe { is_mid_line } => to_pipe(update, is_mid_line),
            Self::Terminal(screen) => on_screen(update, screen),
        }
    }
}

fn as_json(update: &Update, conversation: &str) -> io::Result<()> {
    let line = match update {
        Update::Text(text) => json!({"type": "text", "text": text}),
        Update::Reasoning(text) => json!({"type": "reasoning", "text": text}),
        Update::Recorded(Kind::ToolCall(call)) => {
            let arguments = serde_json::from_str::<Value>(&call.arguments)
                .unwrap_or_else(|_| call.arguments.clone().into());
            json!({"type": "tool_call", "id": call.call_id, "name": call.name, "arguments": arguments})
        }
        Update::Recorded(Kind::ToolResult(CallResult { call_id, name, output, is_error, .. })) => {
            json!({"type": "tool_result", "id": call_id, "name": name, "output": output, "is_error": is_error})
        }
        Update::Recorded(Kind::Reflex(run)) if run.said.is_empty() => {
            json!({"type": "reflex", "reply": run.reply, "done": run.done})
        }
        Update::Finished { outcome, detail } => {
            note_on_stderr(update);
            json!({"type": "finished", "outcome": outcome, "conversation": conversation, "detail": detail})
        }
        Update::Progress(_) | Update::Recorded(_) | Update::Private => {
            note_on_stderr(update);
            return Ok(());
        }
    };
    output::print(&format!("{line}\n"))
}

fn to_pipe(update: &Update, is_mid_line: &mut bool) -> io::Result<()> {
    if let Update::Text(text) = update {
        *is_mid_line = !text.ends_with('\n');
        return output::print(text);
    }
    // One with words of its own comes from elsewhere, such as the launcher.
    if let Update::Recorded(Kind::Reflex(run)) = update
        && run.said.is_empty()
    {
        return output::print(&format!("{}\n", run.reply));
    }
    if matches!(update, Update::Recorded(Kind::Step(_)) | Update::Finished { .. })
        && std::mem::take(is_mid_line)
    {
        output::print("\n")?;
    }
    note_on_stderr(update);
    Ok(())
}

fn note_on_stderr(update: &Update) {
    match update {
        Update::Progress(progress) => output::note(&progress.detail),
        Update::Recorded(Kind::Notice { text }) => output::note(text),
        Update::Recorded(Kind::Recalled { quotes }) => output::note(&recalled_line(quotes)),
        Update::Recorded(Kind::Thought { source, text, .. }) => output::note(&thought_lines(source, text)),
        Update::Recorded(Kind::ToolCall(call)) => output::note(&call_line(call)),
        Update::Recorded(Kind::ToolResult(result)) => output::note(&result_line(result)),
        Update::Finished { outcome: TurnOutcome::Failed, detail } => output::error(detail),
        Update::Finished { outcome, detail } => {
            if let Some(line) = ending_line(*outcome, detail) {
                output::note(&line);
            }
        }
        _ => {}
    }
}

/// Names where the quotes are from. `conversation show` prints them whole.
fn recalled_line(quotes: &[Quote]) -> String {
    let source = |quote: &Quote| match quote.conversation {
        Some(_) => format!("a conversation of {}", quote.day),
        None => quote.from.clone(),
    };
    let mut seen = std::collections::HashSet::new();
    format!(
        "Recalled {}.",
        text::list(quotes.iter().map(source).filter(|source| seen.insert(source.clone())))
    )
}

fn on_screen(update: &Update, screen: &mut Screen) -> io::Result<()> {
    screen.activity = match update {
        Update::Reasoning(_) => "Thinking".into(),
        Update::Progress(progress) => progress.detail.clone(),
        Update::Recorded(_) | Update::Private => "…".into(),
        Update::Text(_) | Update::Finished { .. } => String::new(),
    };
    match update {
        Update::Text(text) => screen.push_reply(text),
        Update::Recorded(Kind::Step(_)) => screen.end_reply(),
        Update::Recorded(Kind::ToolCall(call)) => screen.line(style(inert(&call_line(call))).cyan()),
        Update::Recorded(Kind::ToolResult(result)) => {
            for line in result.diff.iter().flat_map(|diff| diff.lines()) {
                let styled = style(format!("  {}", inert(line)));
                screen.line(match line.chars().next() {
                    Some('+') => styled.green(),
                    Some('-') => styled.red(),
                    _ => styled.dim(),
                });
            }
            let line = style(inert(&result_line(result)));
            screen.line(if result.is_error { line.yellow() } else { line.dim() });
        }
        Update::Recorded(Kind::Notice { text }) => screen.line(style(inert(text)).yellow()),
        Update::Recorded(Kind::Thought { source, text, .. }) => screen.line(styled_thought(source, text)),
        Update::Recorded(Kind::Recalled { quotes }) => {
            screen.line(style(inert(&recalled_line(quotes))).dim());
        }
        Update::Recorded(Kind::Reflex(run)) => screen.line(inert(&reflex_lines(run))),
        Update::Recorded(Kind::RaisedHand) => screen.line(style("You raised a hand.").dim()),
        Update::Finished { outcome, detail } => {
            screen.end_reply();
            if let Some(line) = ending_line(*outcome, detail).map(|line| style(inert(&line))) {
                screen.line(if *outcome == TurnOutcome::Failed { line.red() } else { line.dim() });
            }
            screen.footer.clear();
        }
        _ => {}
    }
    screen.draw()
}

/// Formats a thought with a mark in the margin, so that it cannot be mistaken for a reply.
pub fn thought_lines(source: &str, text: &str) -> String {
    let width = super::screen::columns().clamp(20, 100) - 1;
    let text =
        textwrap::fill(text, textwrap::Options::new(width).initial_indent("┊ ").subsequent_indent("┊ "));
    format!("┊ a thought, from {source}\n{text}")
}

pub fn styled_thought(source: &str, text: &str) -> String {
    style(inert(&thought_lines(source, text))).magenta().to_string()
}

pub fn reflex_lines(run: &ReflexRun) -> String {
    let said = if run.said.is_empty() { String::new() } else { format!("“{}” ", run.said) };
    format!("{said}→ {} (a reflex)\n{}", run.method, run.reply)
}

pub fn call_line(call: &Call) -> String {
    let arguments = match serde_json::from_str::<Value>(&call.arguments) {
        Ok(Value::Object(fields)) => {
            let shown = fields.iter().map(|(name, value)| match value {
                Value::String(text) => text.clone(),
                Value::Bool(true) => format!("({name})"),
                Value::Array(_) | Value::Object(_) => value.to_string(),
                _ => format!("({name}: {value})"),
            });
            shown.map(|value| text::headline(&value, 60)).collect::<Vec<_>>().join(" ")
        }
        _ => text::headline(&call.arguments, 100),
    };
    format!("→ {} {arguments}", text::headline(&call.name, 40))
}

pub fn result_line(result: &CallResult) -> String {
    let summary = match (result.status.map(wire_name), &result.reason) {
        (Some(status), Some(reason)) => format!("{status}: {reason}"),
        (Some(status), None) => undone(&result.output).unwrap_or(status),
        (None, _) if result.name == "bash" => return command_lines(result),
        // Skip any frontmatter, or a file's summary would be the `---` line.
        (None, _) => {
            let document = Document::parse(&result.output);
            if document.body.trim().is_empty() { document.description() } else { document.body }
        }
    };
    format!("  {} {}", if result.is_error { "✗" } else { "✓" }, text::headline(&summary, 160))
}

/// Formats the end of a command's output, where its result usually is, and whether it has succeeded.
fn command_lines(result: &CallResult) -> String {
    const SHOWN: usize = 6;
    let lines: Vec<_> = result.output.lines().filter(|line| !line.trim().is_empty()).collect();
    let (earlier, last) = lines.split_at(lines.len().saturating_sub(SHOWN));
    let earlier = (!earlier.is_empty()).then(|| format!("  │ … {} more", earlier.len()));
    let last = last.iter().map(|line| format!("  │ {}", text::clip(line, 400).replace('\n', " ")));
    let status = match result {
        CallResult { is_error: true, .. } => "  ✗ failed",
        CallResult { acted: true, .. } => "  ✓ exit status 0",
        _ => "  ✓",
    };
    earlier.into_iter().chain(last).chain([status.into()]).collect::<Vec<_>>().join("\n")
}

fn undone(output: &str) -> Option<String> {
    let steps: Vec<UndoStep> =
        serde_json::from_value(serde_json::from_str::<Value>(output).ok()?.get_mut("result")?.take()).ok()?;
    let undone = text::list(steps.iter().filter(|step| step.outcome.is_some()).map(|step| &step.what));
    (!undone.is_empty()).then(|| format!("undone: {undone}"))
}

/// Returns a line that tells the user how a turn ended, if there is anything to say.
pub fn ending_line(outcome: TurnOutcome, detail: &str) -> Option<String> {
    if !detail.is_empty() {
        return Some(detail.to_owned());
    }
    (outcome == TurnOutcome::Stopped).then(|| "Stopped.".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_line_says_what_came_back() {
        for (name, output, expected) in [
            (
                "memory",
                "---\ndescription: The kiln\n---\nIt fires on Fridays.\nLate.",
                "It fires on Fridays.",
            ),
            ("memory", "---\ndescription: The kiln\n---", "The kiln"),
            ("read", r#"{"status":"refused"}"#, r#"{"status":"refused"}"#),
        ] {
            let result = Call { name: name.into(), ..Call::default() }.answer(Ok(output.into()));
            assert_eq!(result_line(&result), format!("  ✓ {expected}"));
        }
        let failed =
            Call { name: "bash".into(), ..Call::default() }.answer(Err("200\nfatal: no\n[1]".into()));
        assert_eq!(result_line(&failed), "  │ 200\n  │ fatal: no\n  │ [1]\n  ✗ failed");
        let long =
            Call { name: "bash".into(), ..Call::default() }.answer(Ok("1\n2\n3\n4\n5\n6\n7\n-5\n".into()));
        let long = result_line(&CallResult { acted: true, ..long });
        assert!(
            long.starts_with("  │ … 2 more\n  │ 3\n") && long.ends_with("  │ -5\n  ✓ exit status 0"),
            "{long}"
        );
        let status = Some(crate::base::protocol::ActionStatus::Refused);
        let reason = Some("locked".into());
        let refused = CallResult { status, reason, ..Call::default().answer(Err("{}".into())) };
        assert_eq!(result_line(&refused), "  ✗ refused: locked");
    }

    #[test]
    fn a_flag_or_a_number_is_not_shown_as_part_of_a_command() {
        let arguments = r#"{"command": "git init", "widen": true, "timeout": 5}"#.into();
        let call = Call { name: "bash".into(), arguments, ..Call::default() };
        assert_eq!(call_line(&call), "→ bash git init (widen) (timeout: 5)");
    }
}
