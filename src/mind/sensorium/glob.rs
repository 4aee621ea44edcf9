//! The `glob` tool: finds files by a name pattern.

use futures_util::future::BoxFuture;

use super::files::{Target, Walk, force_flag};
use super::{Arguments, Context, Output, Parameter, Tool, ToolInfo};
use crate::base::text;

pub struct Glob;

impl Tool for Glob {
    fn info(&self) -> ToolInfo {
        ToolInfo {
            name: "glob",
            description: "I find files by name.",
            detail: "What .gitignore names is left out.",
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
            let pattern = arguments.need("pattern")?.to_owned();
            Target::run_read(arguments, context, move |target, path_policy, room| {
                let mut walk = Walk::new(target, path_policy, Some(&pattern))?;
                let lines = walk.by_ref().map(|file| path_policy.shorten(&file));
                Ok(text::fit_lines(lines, room, "No file matches.", "give a narrower pattern or path")
                    + &walk.remark())
            })
            .await
        })
    }
}
