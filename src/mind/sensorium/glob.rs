//! The `glob` tool: finds files by a name pattern.

use futures_util::future::BoxFuture;

use super::files::{Target, force_flag};
use super::{Arguments, Context, Output, Parameter, Tool, ToolInfo};
use crate::base::text;

pub struct Glob;

impl Tool for Glob {
    fn info(&self) -> ToolInfo {
        ToolInfo {
            name: "glob",
            description: "I find files by name.",
            detail: "What git ignores is left out.",
            parameters: vec![
                Parameter::text("pattern", "Such as *.rs or src/**/mod.rs").required(),
                Parameter::text("path", "The folder"),
                force_flag(),
            ],
            example: r#"{"pattern": "*.txt"}"#,
        }
    }

    fn run<'a>(&'a self, arguments: &'a Arguments, context: &'a Context) -> BoxFuture<'a, Output> {
        Box::pin(async move {
            Target::run_walk(
                Some(arguments.need("pattern")?),
                arguments,
                context,
                |start, path_policy, room| {
                    let mut walk = start()?;
                    let if_none = walk.if_none("No file matches.");
                    let lines = walk.by_ref().map(|file| path_policy.shorten(&file.path));
                    Ok(text::fit_lines(lines, room, &if_none, "give a narrower pattern or path")
                        + &walk.remark())
                },
            )
            .await
        })
    }
}
