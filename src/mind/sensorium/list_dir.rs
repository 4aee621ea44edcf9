//! The `list_dir` tool: lists the contents of a folder.

use std::path::Path;

use futures_util::future::BoxFuture;

use super::files::{Target, force_flag};
use super::{Arguments, Context, Output, Parameter, Shortcut, Tool, ToolInfo};
use crate::base::{disk, text};

pub struct ListDir;

impl Tool for ListDir {
    fn info(&self) -> ToolInfo {
        ToolInfo {
            name: "list_dir",
            description: "I list a folder. With no path, my workspace.",
            detail: "",
            parameters: vec![Parameter::text("path", ""), force_flag()],
            example: r#"{"path": "."}"#,
        }
    }

    fn shortcuts(&self) -> &'static [Shortcut] {
        const {
            &[Shortcut {
                name: "list_files",
                summary: "see which files are in the workspace",
                command: "",
                parameters: &[],
            }]
        }
    }

    fn run<'a>(&'a self, arguments: &'a Arguments, context: &'a Context) -> BoxFuture<'a, Output> {
        Box::pin(async move {
            Target::run_read(arguments, context, |target, _, room| {
                let children = target
                    .path
                    .metadata()
                    .and_then(|_| disk::children(&target.path))
                    .map_err(|error| error.to_string())?;
                Ok(text::fit_lines(
                    children.iter().map(|child| describe(child)),
                    room,
                    "The folder is empty.",
                    "use glob with a pattern",
                ))
            })
            .await
        })
    }
}

fn describe(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().display();
    match (path.read_link(), path.metadata()) {
        (Ok(target), _) => format!("{name} -> {}", target.display()),
        (_, Ok(meta)) if meta.is_dir() => format!("{name}/"),
        (_, Ok(meta)) => format!("{name} ({} bytes)", meta.len()),
        _ => name.to_string(),
    }
}
