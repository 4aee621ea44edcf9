//! `memory` as background work has it. Nobody watches a pass, and its model may be weak, so it can
//! change only a few lines, each with its source, and can remove no file.

use futures_util::future::BoxFuture;
use jiff::ZonedDateTime;

use super::{About, Arguments, Context, Output, Parameter, Shift, Tool, memory};
use crate::authority::Terms;
use crate::memfs::{Document, Edit, INBOX, LEDGER, LEDGERS, MemPath};
use crate::protocol::{Effect, Pass};
use crate::text;

const LONGEST_LINE: usize = 600;
const CLOSED: [&str; 5] = ["system", "skills", "archive", "tasks", INBOX];

pub struct Notes;

impl Tool for Notes {
    fn about(&self) -> &'static About {
        const ABOUT: About = About {
            name: "memory",
            description: "Memory files and ledgers. append adds one line; replace swaps one stale line for a new one.",
            detail: "write can rework a file that I have read, if most of its lines stay. search looks through memory and all conversations.",
            parameters: &[
                Parameter::choice("command", &["append", "replace", "read", "search", "ls", "write"])
                    .required(),
                Parameter::text("path", "Such as ledger/commitments.md, journal, or reference/TOPIC.md"),
                Parameter::text("content", "One whole sentence").or(&["query", "new"]),
                Parameter::text("old", "For replace: words from the stale line"),
                Parameter::text("source", "The id of the message that shows it"),
                Parameter::number("offset", "For read: the first line").advanced(),
            ],
            example: r#"{"command": "append", "path": "ledger/commitments.md", "content": "THE NOTE", "source": "ID"}"#,
        };
        &ABOUT
    }

    fn run<'a>(&'a self, arguments: Arguments, context: &'a Context) -> BoxFuture<'a, Output> {
        Box::pin(async move {
            let command = arguments.need("command")?;
            if ["read", "search", "ls"].contains(&command) {
                return context
                    .gated_as(Effect::Read, &arguments, memory::carry_out(command, &arguments, context))
                    .await;
            }
            let terms =
                Terms::new(Effect::Reversible, format!("{} {}", arguments.method(), arguments.to_json()));
            let terms = Terms { suits_background: true, amounts_to: Some("memory.write".into()), ..terms };
            context.gated(&arguments, Ok((terms, change(command, &arguments, context)))).await
        })
    }
}

async fn change(command: &str, arguments: &Arguments, context: &Context) -> Output {
    let (shift, now) = (context.shift()?, context.reach.clock.now());
    let path = place(arguments.text("path").unwrap_or_default(), shift, &now, context)?;
    let (text, file) = (arguments.need("content")?, path.clone());
    let old =
        context.memory.with(move |store| store.read_if_there(&file)).await.map_err(|it| it.to_string())?;
    let body = Document::parse(old.as_deref().unwrap_or_default()).body;
    let citation = shift.citation(arguments.text("source").unwrap_or_default());
    let cite = |line: &str| cited(line, &citation);
    let (edit, changed) = match command {
        "append" if text::essence(&body).contains(&text::essence(text)) => {
            return Err(format!("{path} holds that already."));
        }
        "append" if path.is_in(LEDGER) => {
            (Edit::Append(format!("- [{}] {}", now.strftime("%Y-%m-%d %H:%M"), cite(text)?)), 1)
        }
        "append" => (Edit::Append(format!("- {}", cite(text)?)), 1),
        "replace" => {
            context.seen.note(&path, old.as_deref().unwrap_or_default());
            (Edit::Write(replaced(&body, arguments.need("old")?, &cite(text)?)?), 1)
        }
        _ => reworked(&body, &Document::parse_supplied(text).body, cite)?,
    };
    shift.spend_lines(changed)?;
    let saved = memory::edit(path.as_str(), edit, context).await.map_err(|error| error.to_string());
    // A bare `undo` is for what the person saw happen, and must not find this instead.
    context.forget_inverse();
    saved
}

/// The file that a pass means, if it may change it.
fn place(typed: &str, shift: &Shift, now: &ZonedDateTime, context: &Context) -> Result<MemPath, String> {
    let bare = typed.trim().trim_end_matches(".md").trim_end_matches('/');
    let is_ledger = |name: &str| LEDGERS.iter().any(|(ledger, _)| *ledger == name);
    let path = match bare.split_once('/').unwrap_or((bare, "")) {
        ("" | "journal", _) => format!("journal/{}", now.date()),
        (name, "") | (LEDGER, name) if is_ledger(name) => format!("{LEDGER}/{name}"),
        (LEDGER, _) => return Err(format!("The ledgers are {}.", text::list(LEDGERS.map(|(name, _)| name)))),
        _ => typed.to_owned(),
    };
    let path = memory::admit(&path, context).map_err(|error| error.to_string())?;
    let is_reflections = ["system/human.md", "system/subconscious.md"].contains(&path.as_str());
    if CLOSED.iter().any(|folder| path.is_in(folder)) && !(is_reflections && shift.pass == Pass::Reflection) {
        return Err(format!("{path} is not for this pass to change. Use journal, or reference/TOPIC.md."));
    }
    Ok(path)
}

fn cited(text: &str, citation: &str) -> Result<String, String> {
    let line = text.trim_start_matches(['-', ' ']).split_whitespace().collect::<Vec<_>>().join(" ");
    if line.len() > LONGEST_LINE || text::essence(&line).is_empty() {
        return Err(format!("A note is one sentence of at most {LONGEST_LINE} bytes."));
    }
    Ok(format!("{line} {citation}"))
}

fn replaced(body: &str, old: &str, new: &str) -> Result<String, String> {
    let wanted = text::essence(old);
    let is_it = |line: &str| !wanted.is_empty() && text::essence(line).contains(&wanted);
    match body.lines().filter(|line| is_it(line)).count() {
        1 => Ok(body
            .lines()
            .map(|line| if is_it(line) { format!("- {new}\n") } else { format!("{line}\n") })
            .collect()),
        count => {
            Err(format!("old must be words from exactly one line, and fits {count}. Read the file first."))
        }
    }
}

/// Gives the edit, and how many lines it changes.
fn reworked(
    before: &str,
    after: &str,
    cite: impl Fn(&str) -> Result<String, String>,
) -> Result<(Edit, usize), String> {
    let is_in = |text: &str, line: &str| text.lines().any(|other| other.trim() == line.trim());
    let worded = |line: &&str| !text::essence(line).is_empty();
    let (had, lost) = (
        before.lines().filter(worded),
        before.lines().filter(worded).filter(|line| !is_in(after, line)).count(),
    );
    if lost > (had.count() / 4).max(1) {
        return Err(format!("That would drop {lost} lines, so nothing was changed. Use append or replace."));
    }
    let is_new = |line: &str| worded(&line) && !is_in(before, line);
    let sourced = |line: &str| {
        if is_new(line) && !line.starts_with('#') {
            cite(line).map(|line| format!("- {line}\n"))
        } else {
            Ok(format!("{line}\n"))
        }
    };
    let text = after.lines().filter(|line| line.trim() != "---").map(sourced).collect::<Result<_, _>>()?;
    Ok((Edit::Write(text), after.lines().filter(|line| is_new(line)).count().max(lost)))
}
