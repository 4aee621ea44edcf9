//! The `memory` tool for conversations: reads, writes and searches memory, and starts a compaction.

use std::fmt::Write;

use futures_util::future::BoxFuture;
use serde_json::json;

use super::memory_edit::{edit, guard_change, permitted_path};
use super::memory_search::{around, search};
use super::read_set::Page;
use super::{
    Arguments, Context, Field, Output, PRIVATE_IS_CLOSED, Parameter, Shortcut, Strategy, Tool, ToolInfo,
    commands,
};
use crate::action::authority::ActionSpec;
use crate::base::protocol::{Access, Content, Effect, Error, Quote, Result};
use crate::base::text;
use crate::store::memfs::{self, Edit, FIRST_FILES, MemPath, PRIVATE, Store};

/// The file for a fact that comes without a path, since such a fact is still worth keeping.
const DEFAULT_FILE: &str = "notes";

pub struct Memory;

impl Tool for Memory {
    fn info(&self) -> ToolInfo {
        ToolInfo {
            name: "memory",
            description: "Facts and notes about the person, in files. append keeps one, and search finds one.",
            detail: "write replaces a file, once I have read it. search looks through memory and all conversations for content; with only since or until, it lists that period. \
                read opens a hit by its address, with the messages around it. \
                Journals are append-only, and private/ is for what must not be shared. status says how full my window is, and compact frees it. \
                init restores missing system files. What I remove stays in history: only the person can erase it, with `souveraine memory forget`.",
            parameters: vec![
                commands(&["append", "write", "read", "search", "ls", "delete", "status", "compact", "init"]),
                Parameter::text("path", "A short file name, such as notes.md"),
                Parameter::text("content", "The fact as a whole sentence, or the words to search for").aliases(&["query", "fact"]),
                Parameter::choice("strategy", &["summary", "recent", "results"])
                    .described("For compact: summarise what is old, keep only recent turns, or drop old tool results").advanced(),
                Parameter::text("since", "For search: YYYY-MM-DD").advanced(),
                Parameter::text("until", "For search: YYYY-MM-DD").advanced(),
                Parameter::number("offset", "For read: the first line").advanced(),
            ],
            example: r#"{"command": "append", "path": "reference/TOPIC.md", "content": "THE FACT"}"#,
        }
    }

    fn shortcuts(&self) -> &'static [Shortcut] {
        const {
            &[
                Shortcut {
                    name: "save_fact",
                    summary: "remember, note or keep in mind a fact or a wish that the person tells you",
                    command: "append",
                    parameters: &[Field::new("fact", "what they said, as a sentence")],
                },
                Shortcut {
                    name: "search_memory",
                    summary: "look up something of their own life, people or things that they told you before",
                    command: "search",
                    parameters: &[Field::new("query", "a few key words")],
                },
            ]
        }
    }

    fn needs(&self, effect: Effect) -> Access {
        if effect == Effect::Read { Access::MemoryRead } else { Access::MemoryWrite }
    }

    fn run<'a>(&'a self, arguments: &'a Arguments, context: &'a Context) -> BoxFuture<'a, Output> {
        Box::pin(async move {
            let command = arguments.need("command")?;
            let spec = match command {
                "read" | "search" | "ls" | "status" => arguments.spec(Effect::Read),
                "compact" | "init" => arguments.spec(Effect::Reversible),
                _ => {
                    let spec = guard_change(
                        arguments.text("path").unwrap_or(DEFAULT_FILE),
                        arguments.spec(Effect::Reversible),
                    );
                    let empties = command == "write"
                        && arguments.text("content").is_some_and(|it| it.trim().is_empty());
                    ActionSpec {
                        // Deleting a file writes no text to shared memory.
                        sink: spec.sink.filter(|_| command != "delete"),
                        amounts_to: empties.then(|| "memory.delete".into()),
                        ..spec
                    }
                }
            };
            context.perform_with(arguments, Ok((spec, run_command(command, arguments, context)))).await
        })
    }
}

pub async fn run_command(command: &str, arguments: &Arguments, context: &Context) -> Output {
    let text = || arguments.need("content").map(str::to_owned);
    let result = match command {
        "compact" => {
            return context
                .turn
                .compact(strategy(arguments))
                .await
                .inspect(|_| context.read_set.forget_tool_reads());
        }
        "ls" => list(arguments.text("path").unwrap_or_default(), context).await,
        "status" => status(context).await,
        "init" => init(context).await,
        "search" => {
            // A model may put the query in `path`.
            let query = match arguments.text("path") {
                Some(path) if text().is_err() => path.to_owned(),
                _ if arguments.text("since").or(arguments.text("until")).is_some() => {
                    text().unwrap_or_default()
                }
                _ => text()?,
            };
            search(query, arguments, context).await
        }
        "read" if arguments.text("path").is_none() && text().is_ok() => {
            search(text()?, arguments, context).await
        }
        "read" if let Some((conversation, entry)) = arguments.text("path").and_then(Quote::parse_address) => {
            around(conversation, entry, context).await
        }
        "read" => read(arguments.need("path")?, arguments.number("offset").unwrap_or(1), context).await,
        "write" if let Some(path) = arguments.text("path") => edit(path, Edit::Write(text()?), context).await,
        "append" if matches!(arguments.text("path"), Some("journal" | "journal/" | "journal.md")) => {
            edit(&todays_journal(context), Edit::Append(text()?), context).await
        }
        "append" | "write" => {
            edit(arguments.text("path").unwrap_or(DEFAULT_FILE), Edit::Append(text()?), context).await
        }
        _ => edit(arguments.need("path")?, Edit::Delete, context).await,
    };
    result.map_err(|error| error.to_string())
}

pub fn todays_journal(context: &Context) -> String {
    format!("journal/{}", context.base.clock.now().date())
}

/// Returns a hint on how to search memory, for a lookup that used a wrong path or tool.
pub fn how_to_search(words: &str) -> String {
    let words = text::headline(words.trim_end_matches(".md"), 60).replace(['_', '/'], " ");
    format!("To find a fact, call memory like this: {}", json!({"command": "search", "content": words}))
}

fn strategy(arguments: &Arguments) -> Strategy {
    match arguments.text("strategy").or(arguments.text("content")) {
        Some("results") => Strategy::Results,
        Some("recent") => Strategy::Recent,
        _ => Strategy::Summary,
    }
}

async fn list(folder: &str, context: &Context) -> Result<String> {
    let folder = memfs::folder(folder)?;
    // Private files are listed only when asked for, since their names make the conversation private too.
    let with_private = !folder.is_empty();
    let describe = move |store: &mut Store| {
        let mut paths = store.paths(&folder)?;
        paths.retain(|path| with_private || !path.is_in(PRIVATE));
        let line = |path: &MemPath| {
            let text = format!("{path}: {}", store.describe(path).ok()?.description);
            Some(store.provenance(path).map(|provenance| Content::new(text, provenance)))
        };
        paths.iter().filter_map(line).collect::<Result<Vec<_>>>()
    };
    let mut lines = context.memory.with(describe).await?;
    let remark = context.filter_private(&mut lines, |line| line.provenance.is_private()).await;
    Ok(context.include_lines(lines.into_iter(), "No files there.", "list one folder, or search") + remark)
}

async fn read(path: &str, offset: usize, context: &Context) -> Result<String> {
    let path = permitted_path(path, context)?;
    // Check this first, so that a refused file is not marked as read.
    if path.is_in(PRIVATE) && !context.may_read_private().await {
        return Err(Error::NotPermitted(PRIVATE_IS_CLOSED.into()));
    }
    let file = path.clone();
    let (text, provenance) =
        context.memory.with(move |store| Ok((store.read(&file), store.provenance(&file)?))).await?;
    context.add_provenance(&provenance);
    let text = text.map_err(|error| match error {
        Error::NotFound(why) => Error::NotFound(format!("{why}. {}", how_to_search(path.as_str()))),
        other => other,
    })?;
    let first = offset.max(1);
    let rest: Vec<_> = text.lines().skip(first - 1).collect();
    let mut size = 0;
    let fitting = rest.iter().take_while(|line| {
        size += line.len() + 1;
        size <= context.room
    });
    let count = fitting.count();
    context.read_set.note_page(&path, &text, &Page { first, count, reaches_end: count == rest.len() });
    let how = format!("read on with the offset {}", first + count.max(1));
    Ok(text::fit_lines(rest.into_iter().map(str::to_owned), context.room, "Nothing there.", &how))
}

async fn status(context: &Context) -> Result<String> {
    let (all, system) =
        context.memory.with(|store| Ok((store.paths("")?.len(), store.list("system")?))).await?;
    let mut status = format!("{}\nMemory holds {all} files. Always in my prompt:", context.turn.pressure());
    for file in system {
        let limit = file.limit.map(|limit| format!(" of {limit}")).unwrap_or_default();
        let _ = write!(status, "\n{}: {}{limit} characters", file.path, file.length);
    }
    Ok(status)
}

async fn init(context: &Context) -> Result<String> {
    let author = context.author();
    let restore = move |store: &mut Store| {
        let mut restored = Vec::new();
        for (name, text) in FIRST_FILES {
            let path = MemPath::parse(name)?;
            if store.read_if_there(&path)?.is_none() {
                store.edit(&path, &Edit::Write(text.into()), &author)?;
                restored.push(name);
            }
        }
        Ok(if restored.is_empty() {
            "Nothing was missing.".into()
        } else {
            format!("Restored {}.", text::list(restored))
        })
    };
    context.memory.with(restore).await
}
