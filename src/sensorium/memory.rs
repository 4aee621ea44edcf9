use std::fmt::Write;

use futures_util::future::BoxFuture;
use serde_json::json;

use super::{About, Arguments, Context, Output, Parameter, Strategy, Tool, undo};
use crate::memfs::{self, Document, Edit, FIRST_FILES, INBOX, MemPath, PRIVATE, Store};
use crate::protocol::{Access, Effect, Error, Result, SearchOptions};
use crate::sync::Locked;
use crate::text;

pub struct Memory;

impl Tool for Memory {
    fn about(&self) -> &'static About {
        const ABOUT: About = About {
            name: "memory",
            description: "Facts and notes about the person, in files. append keeps one, and search finds one.",
            detail: "write replaces a file, once I have read it. search looks through memory and all conversations for the words in content. \
                Journals are append-only, and private/ is for what must not be shared. status says how full my window is, and compact frees it. \
                init restores missing system files. What I remove stays in history: only the person can erase it, with `souveraine memory forget`.",
            parameters: &[
                Parameter::choice("command", &["append", "write", "read", "search", "ls", "delete", "status", "compact", "init"]).required(),
                Parameter::text("path", "A short file name, such as notes.md"),
                Parameter::text("content", "The fact as a whole sentence, or the words to search for").or(&["query"]),
                Parameter::choice("strategy", &["summary", "recent", "results"])
                    .described("For compact: summarise what is old, keep only recent turns, or drop old tool results").advanced(),
                Parameter::text("since", "For search: YYYY-MM-DD").advanced(),
                Parameter::text("until", "For search: YYYY-MM-DD").advanced(),
                Parameter::number("offset", "For read: the first line").advanced(),
            ],
            example: r#"{"command": "append", "path": "reference/TOPIC.md", "content": "THE FACT"}"#,
        };
        &ABOUT
    }

    fn needs(&self, effect: Effect) -> Access {
        if effect == Effect::Read { Access::MemoryRead } else { Access::MemoryWrite }
    }

    fn run<'a>(&'a self, arguments: Arguments, context: &'a Context) -> BoxFuture<'a, Output> {
        Box::pin(async move {
            let command = arguments.need("command")?;
            let effect = if ["read", "search", "ls", "status"].contains(&command) {
                Effect::Read
            } else {
                Effect::Reversible
            };
            context.gated_as(effect, &arguments, carry_out(command, &arguments, context)).await
        })
    }
}

pub async fn carry_out(command: &str, arguments: &Arguments, context: &Context) -> Output {
    let text = || arguments.need("content").map(str::to_owned);
    let result = match command {
        "compact" => return context.mind.compact(strategy(arguments)).await,
        "ls" => list(arguments.text("path").unwrap_or_default(), context).await,
        "status" => status(context).await,
        "init" => init(context).await,
        "search" => {
            search(
                arguments
                    .text("path")
                    .filter(|_| text().is_err())
                    .map_or_else(text, |path| Ok(path.into()))?,
                arguments,
                context,
            )
            .await
        }
        "read" if arguments.text("path").is_none() && text().is_ok() => {
            search(text()?, arguments, context).await
        }
        "read" => read(arguments.need("path")?, arguments.number("offset").unwrap_or(1), context).await,
        "write" if let Some(path) = arguments.text("path") => edit(path, Edit::Write(text()?), context).await,
        "append" if matches!(arguments.text("path"), Some("journal" | "journal/" | "journal.md")) => {
            edit(&todays_journal(context), Edit::Append(text()?), context).await
        }
        // A fact with no place named is still worth keeping.
        "append" | "write" => {
            edit(arguments.text("path").unwrap_or("notes"), Edit::Append(text()?), context).await
        }
        _ => edit(arguments.need("path")?, Edit::Delete, context).await,
    };
    result.map_err(|error| error.to_string())
}

pub fn todays_journal(context: &Context) -> String {
    format!("journal/{}", context.reach.clock.now().date())
}

/// For a look-up that went to the wrong place.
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

/// A path that this turn may use.
pub fn admit(path: &str, context: &Context) -> Result<MemPath> {
    let path = MemPath::parse(path)?;
    if path.is_in(PRIVATE) && !context.deputy.sees_private {
        return Err(Error::NotPermitted(
            "private/ is open only while the person talks with me directly".into(),
        ));
    }
    context.trace.locked().private |= path.is_in(PRIVATE);
    Ok(path)
}

async fn list(folder: &str, context: &Context) -> Result<String> {
    let folder = memfs::folder(folder)?;
    // Private files are listed only when asked for, since their names make the conversation private too.
    let is_all = folder.is_empty();
    let mut files = context.memory.with(move |store| store.list(&folder)).await?;
    files.retain(|file| !(is_all && file.path.starts_with("private/")));
    let open = files.iter().filter(|file| admit(&file.path, context).is_ok());
    let lines = open.map(|file| format!("{}: {}", file.path, file.description));
    Ok(text::fit_lines(lines, context.room, "No files there.", "list one folder, or search"))
}

async fn read(path: &str, offset: usize, context: &Context) -> Result<String> {
    let path = admit(path, context)?;
    let file = path.clone();
    let text = match context.memory.with(move |store| store.read(&file)).await {
        Err(Error::NotFound(why)) => {
            return Err(Error::NotFound(format!("{why}. {}", how_to_search(path.as_str()))));
        }
        read => read?,
    };
    let rest: Vec<_> = text.lines().skip(offset.saturating_sub(1)).collect();
    // A file counts as read once its end has been shown.
    if (!rest.is_empty() || text.is_empty())
        && (rest.len() == 1 || rest.iter().map(|line| line.len() + 1).sum::<usize>() <= context.room)
    {
        context.seen.note(&path, &text);
    }
    let how = format!("these start at line {}, so read on with a higher offset", offset.max(1));
    Ok(text::fit_lines(rest.into_iter().map(str::to_owned), context.room, "Nothing there.", &how))
}

async fn search(query: String, arguments: &Arguments, context: &Context) -> Result<String> {
    let bound = |name| arguments.text(name).map(str::to_owned);
    let hits = context
        .mind
        .search(query, SearchOptions { limit: Some(8), since: bound("since"), until: bound("until") })
        .await?;
    context.trace.locked().private =
        hits.iter().any(|hit| hit.path.as_ref().is_some_and(|path| path.starts_with("private/")));
    let lines = hits.iter().map(|hit| {
        let from = hit.path.as_ref().or(hit.speaker.as_ref()).or(hit.role.as_ref()).unwrap_or(&hit.source);
        format!(
            "[{from}, {}] {}",
            hit.time.strftime("%Y-%m-%d"),
            text::clip(&hit.text, 600).replace('\n', " ")
        )
    });
    Ok(text::fit_lines(lines, context.room, "Nothing was found. Try other words.", "use rarer words"))
}

async fn status(context: &Context) -> Result<String> {
    let (all, system) =
        context.memory.with(|store| Ok((store.paths("")?.len(), store.list("system")?))).await?;
    let mut status = format!("{}\nMemory holds {all} files. Always in my prompt:", context.mind.pressure());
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

/// Every change that the agent makes to memory comes through here, also a forced one.
pub async fn edit(path: &str, edit: Edit, context: &Context) -> Result<String> {
    let (path, author, seen) = (admit(path, context)?, context.author(), context.seen.clone());
    if path.is_in(INBOX) {
        return Err(Error::NotPermitted(format!("{INBOX}/ is kept by the service")));
    }
    let verb = if matches!(edit, Edit::Delete) { "Deleted" } else { "Saved" };
    let file = path.clone();
    let change = move |store: &mut Store| {
        let old = store.read_if_there(&file)?;
        let is_current = old.as_ref().map_or(Some(true), |old| seen.is_current(&file, old));
        let stale = match (&edit, is_current) {
            (Edit::Write(_) | Edit::Delete, Some(false)) => Some("has changed since I read it"),
            (Edit::Write(_), None) => Some("exists, and I have not read it"),
            _ => None,
        };
        if let Some(stale) = stale {
            return Err(Error::Conflict(format!(
                "{file} {stale}, so nothing was changed. Read it first, or append"
            )));
        }
        let commit = store.edit(&file, &edit, &author)?;
        let new = store.read_if_there(&file)?;
        if let (Some(new), Some(true)) = (&new, is_current) {
            seen.note(&file, new);
        }
        let length = |text: Option<String>| Document::parse(&text.unwrap_or_default()).length();
        Ok((commit, length(old), length(new)))
    };
    let (Some(commit), before, after) = context.memory.with(change).await? else {
        return Ok(format!("{path} already holds exactly that."));
    };
    context.trace.locked().inverse = Some(undo::memory::inverse(&context.memory, commit.clone()));
    let Some(concern) = concern(&path, before, after, context) else {
        return Ok(format!("{verb} {path}."));
    };
    context
        .mind
        .notify(format!("{concern} To take that back: souveraine memory revert {}", &commit[..8]))
        .await;
    Ok(format!("{verb} {path}. The person has been told: {concern}"))
}

/// A change that the person should hear of.
fn concern(path: &MemPath, before: usize, after: usize, context: &Context) -> Option<String> {
    let outside = context.mind.outside_sources();
    if let Some(shift) = context.shift.as_ref().filter(|_| path.is_in("system")) {
        Some(format!("{path} was changed in the background, by {}.", shift.name))
    } else if !outside.is_empty() && (path.is_in("system") || path.is_in("skills")) {
        Some(format!("{path} was changed in a turn that read outside text ({}).", text::list(outside)))
    } else {
        (before >= 200 && after < before / 2)
            .then(|| format!("{path} shrank from {before} to {after} characters."))
    }
}
