//! The `memory` tool for passes. Nobody watches a pass and its model may be weak, so it can change only a few
//! lines, each citing its source, and cannot delete a file.

use futures_util::future::BoxFuture;
use jiff::Timestamp;

use super::{Arguments, Context, Output, Parameter, PassRun, Tool, ToolInfo, commands, memory, memory_edit};
use crate::action::authority::ActionSpec;
use crate::base::protocol::{Access, Effect, Pass};
use crate::base::text;
use crate::store::memfs::{Document, Edit, INBOX, LEDGER, LEDGERS, MemPath};

const MAX_LINE_LENGTH: usize = 600;
const CLOSED_FOLDERS: [&str; 5] = ["system", "skills", "archive", "tasks", INBOX];

pub struct Notes;

impl Tool for Notes {
    fn info(&self) -> ToolInfo {
        ToolInfo {
            name: "memory",
            description: "Memory files and ledgers. append adds one line; replace swaps one stale line for a new one.",
            detail: "write can rework a file that I have read, if no line is lost. search looks through memory and all conversations.",
            parameters: vec![
                commands(&["append", "replace", "read", "search", "ls", "write"]),
                Parameter::text("path", "Such as ledger/commitments.md, journal, or reference/TOPIC.md"),
                Parameter::text("content", "One whole sentence").aliases(&["query", "new"]),
                Parameter::text("old", "For replace: words from the stale line"),
                Parameter::text("source", "The id of the message that shows it"),
                Parameter::number("offset", "For read: the first line").advanced(),
            ],
            example: r#"{"command": "append", "path": "ledger/commitments.md", "content": "THE NOTE", "source": "ID"}"#,
        }
    }

    fn needs(&self, effect: Effect) -> Access {
        memory::Memory.needs(effect)
    }

    fn run<'a>(&'a self, arguments: &'a Arguments, context: &'a Context) -> BoxFuture<'a, Output> {
        Box::pin(async move {
            let command = arguments.need("command")?;
            if ["read", "search", "ls"].contains(&command) {
                return context
                    .perform(Effect::Read, arguments, memory::run_command(command, arguments, context))
                    .await;
            }
            let spec = memory_edit::guard_change(
                arguments.text("path").unwrap_or_default(),
                arguments.spec(Effect::Reversible),
            );
            let spec = ActionSpec { suits_background: true, amounts_to: Some("memory.write".into()), ..spec };
            context.perform_with(arguments, Ok((spec, change(command, arguments, context)))).await
        })
    }
}

async fn change(command: &str, arguments: &Arguments, context: &Context) -> Output {
    let pass_run = context.pass_run()?;
    let now = context.base.clock.now();
    let path = resolve_path(arguments.text("path").unwrap_or_default(), pass_run, context)?;
    let text = arguments.need("content")?;
    let file = path.clone();
    let old =
        context.memory.with(move |store| store.read_if_there(&file)).await.map_err(|it| it.to_string())?;
    // Errors may quote the file's lines, so they need its provenance.
    let file = path.clone();
    let provenance =
        context.memory.with(move |store| store.provenance(&file)).await.map_err(|it| it.to_string())?;
    let with_provenance = |error: String| {
        context.add_provenance(&provenance);
        error
    };
    let body = Document::parse(old.as_deref().unwrap_or_default()).body;
    let source = arguments.text("source").unwrap_or_default();
    let citation = pass_run.citation(source);
    let cite = |line: &str| cited(line, &citation);
    let (edit, changed_lines) = match command {
        "append" if body.lines().any(|line| text::comparable(fact(line)) == text::comparable(fact(text))) => {
            return Err(format!("{path} holds that already."));
        }
        "append" if path.is_in(LEDGER) => {
            (Edit::Append(format!("- [{}] {}", now.strftime("%Y-%m-%d %H:%M"), cite(text)?)), 1)
        }
        "append" => (Edit::Append(format!("- {}", cite(text)?)), 1),
        "replace" => {
            (Edit::Write(replaced(&body, arguments.need("old")?, &cite(text)?).map_err(with_provenance)?), 1)
        }
        _ => reworked(&body, &Document::parse_supplied(text, &Document::default()).body, cite)
            .map_err(with_provenance)?,
    };
    if let (Edit::Write(after), Some(message_time)) = (&edit, pass_run.time_of(source)) {
        check_keeps_owners_lines(&path, &body, after, message_time, context).await?;
    }
    pass_run.spend_lines(changed_lines)?;
    let saved = match (edit, old) {
        (Edit::Write(new), Some(old)) if command == "replace" => {
            memory_edit::patch(path.as_str(), old, new, context).await
        }
        (edit, _) => memory_edit::edit(path.as_str(), edit, context).await,
    };
    // `undo` without arguments is for changes that the user saw, and must not pick this one instead.
    context.forget_inverse();
    saved.map_err(|error| error.to_string())
}

/// Refuses an edit that removes a line which the owner wrote after the cited message, since the line is
/// newer.
async fn check_keeps_owners_lines(
    path: &MemPath,
    before: &str,
    after: &str,
    message_time: Timestamp,
    context: &Context,
) -> Result<(), String> {
    let file = path.clone();
    let newer = context
        .memory
        .with(move |store| store.owners_lines(&file, message_time))
        .await
        .map_err(|it| it.to_string())?;
    let is_lost =
        |line: &&String| !text::comparable(line).is_empty() && is_in(before, line) && !is_in(after, line);
    if let Some(line) = newer.iter().find(is_lost) {
        return Err(format!("The person wrote this after that message, so it stays: {line}"));
    }
    Ok(())
}

fn is_in(text: &str, line: &str) -> bool {
    text.lines().any(|other| other.trim() == line.trim())
}

/// Resolves the path that a pass gave, and refuses it if the pass may not change that file.
fn resolve_path(typed: &str, pass_run: &PassRun, context: &Context) -> Result<MemPath, String> {
    let bare = typed.trim().trim_end_matches(".md").trim_end_matches('/');
    let is_ledger = |name: &str| LEDGERS.iter().any(|(ledger, _)| *ledger == name);
    let path = match bare.split_once('/').unwrap_or((bare, "")) {
        ("" | "journal", _) => memory::todays_journal(context),
        (name, "") | (LEDGER, name) if is_ledger(name) => format!("{LEDGER}/{name}"),
        (LEDGER, _) => return Err(format!("The ledgers are {}.", text::list(LEDGERS.map(|(name, _)| name)))),
        _ => typed.to_owned(),
    };
    let path = memory_edit::permitted_path(&path, context).map_err(|error| error.to_string())?;
    let is_open_to_reflection = ["system/human.md", "system/subconscious.md"].contains(&path.as_str());
    if CLOSED_FOLDERS.iter().any(|folder| path.is_in(folder))
        && !(is_open_to_reflection && pass_run.pass == Pass::Reflection)
    {
        return Err(format!("{path} is not for this pass to change. Use journal, or reference/TOPIC.md."));
    }
    Ok(path)
}

fn cited(text: &str, citation: &str) -> Result<String, String> {
    let line = text.trim_start_matches(['-', ' ']).split_whitespace().collect::<Vec<_>>().join(" ");
    if line.len() > MAX_LINE_LENGTH || text::comparable(&line).is_empty() {
        return Err(format!("A note is one sentence of at most {MAX_LINE_LENGTH} bytes."));
    }
    Ok(format!("{line} {citation}"))
}

/// Returns a line without its bullet, its time and its citation.
fn fact(line: &str) -> &str {
    let line = line.trim().trim_start_matches("- ");
    let line = line.strip_prefix("[2").and_then(|rest| rest.split_once("] ")).map_or(line, |(_, rest)| rest);
    ["(message", "(heartbeat"].iter().find_map(|start| line.rsplit_once(start)).map_or(line, |(fact, _)| fact)
}

/// Whether `new` may replace `old`. They must share a word, and a paragraph may not shrink to a sentence.
fn may_replace(old: &str, new: &str) -> bool {
    let old = fact(old);
    let new = fact(new);
    text::overlap(new, old) > 0.0 && old.len() <= new.len() * 3 / 2 + 40
}

fn replaced(body: &str, old: &str, new: &str) -> Result<String, String> {
    let wanted = text::comparable(old);
    let found: Vec<_> =
        body.lines().filter(|line| !wanted.is_empty() && text::comparable(line).contains(&wanted)).collect();
    match found[..] {
        [stale] if may_replace(stale, new) => Ok(body
            .lines()
            .map(|line| if line == stale { format!("- {new}\n") } else { format!("{line}\n") })
            .collect()),
        [stale] => {
            Err(format!("The new line must be this one, put right, with all that is still true: {stale}"))
        }
        _ => Err(format!(
            "old must be words from exactly one line, and fits {}. Read the file first.",
            found.len()
        )),
    }
}

/// Checks that a rewrite loses no line and cites its new lines. Returns the edit and how many lines it
/// changes.
fn reworked(
    before: &str,
    after: &str,
    cite: impl Fn(&str) -> Result<String, String>,
) -> Result<(Edit, usize), String> {
    let has_words = |line: &&str| !text::comparable(line).is_empty();
    let is_new = |line: &str| has_words(&line) && !is_in(before, line);
    let lost: Vec<_> = before.lines().filter(has_words).filter(|line| !is_in(after, line)).collect();
    if let Some(line) = lost.iter().find(|old| !after.lines().any(|new| is_new(new) && may_replace(old, new)))
    {
        return Err(format!("Nothing was changed, since this line would be lost: {line}"));
    }
    let with_citation = |line: &str| {
        if is_new(line) && !line.starts_with('#') {
            cite(line).map(|line| format!("- {line}\n"))
        } else {
            Ok(format!("{line}\n"))
        }
    };
    let text =
        after.lines().filter(|line| line.trim() != "---").map(with_citation).collect::<Result<_, _>>()?;
    Ok((Edit::Write(text), after.lines().filter(|line| is_new(line)).count().max(lost.len())))
}
