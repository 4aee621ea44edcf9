use futures_util::future::BoxFuture;

use super::{About, Arguments, Context, Output, Parameter, Tool};
use crate::memfs::{self, Edit, MemPath};
use crate::protocol::Result;

pub struct Memory;

impl Tool for Memory {
    fn about(&self) -> &'static About {
        const ABOUT: About = About {
            name: "memory",
            description: "My memory: files that outlast this conversation. \
                To remember something I append it to a file. write replaces a whole file.",
            parameters: &[
                Parameter::choice("command", &["append", "write", "read", "ls", "delete"]).required(),
                Parameter::text("path", "reference/TOPIC.md, or system/human.md for what I must always know"),
                Parameter::text("content", "The text to keep"),
            ],
            example: r#"{"command": "append", "path": "reference/TOPIC.md", "content": "THE FACT"}"#,
        };
        &ABOUT
    }

    fn run<'a>(&'a self, arguments: Arguments, context: &'a Context) -> BoxFuture<'a, Output> {
        Box::pin(async move {
            let text = || arguments.need("content").map(str::to_owned);
            let result = match arguments.need("command")? {
                "ls" => list(arguments.text("path").unwrap_or_default(), context).await,
                "read" => read(arguments.need("path")?, context).await,
                "write" => edit(arguments.need("path")?, Edit::Write(text()?), context).await,
                "append" => edit(arguments.need("path")?, Edit::Append(text()?), context).await,
                _ => edit(arguments.need("path")?, Edit::Delete, context).await,
            };
            result.map_err(|error| error.to_string())
        })
    }
}

async fn list(folder: &str, context: &Context) -> Result<String> {
    let folder = memfs::folder(folder)?;
    let files = context.memory.with(move |store| store.list(&folder)).await?;
    let lines: Vec<_> = files.iter().map(|file| format!("{}: {}", file.path, file.description)).collect();
    Ok(if lines.is_empty() { "No files there.".into() } else { lines.join("\n") })
}

async fn read(path: &str, context: &Context) -> Result<String> {
    let path = MemPath::parse(path)?;
    context.memory.with(move |store| store.read(&path)).await
}

async fn edit(path: &str, edit: Edit, context: &Context) -> Result<String> {
    let (path, author) = (MemPath::parse(path)?, context.author.clone());
    let verb = if matches!(edit, Edit::Delete) { "Deleted" } else { "Saved" };
    let edit = move |store: &mut memfs::Store| {
        Ok(match store.edit(&path, &edit, &author)? {
            Some(_) => format!("{verb} {path}."),
            None => format!("{path} already holds exactly that."),
        })
    };
    context.memory.with(edit).await
}
