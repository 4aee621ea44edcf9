//! The `glob` tool: finds files by a name pattern.

use futures_util::future::BoxFuture;

use super::files::{FORCE, Target, Walk};
use super::{Arguments, Context, Output, Parameter, Tool, ToolInfo};
use crate::base::text;

pub struct Glob;

impl Tool for Glob {
    fn about(&self) -> &'static ToolInfo {
        const ABOUT: ToolInfo = ToolInfo {
            name: "glob",
            description: "I find files by name.",
            detail: "What .gitignore names is left out.",
            parameters: &[
                Parameter::text("pattern", "Such as *.rs or src/**/mod.rs").required(),
                Parameter::text("path", "The folder"),
                FORCE,
            ],
            example: r#"{"pattern": "*.txt"}"#,
        };
        &ABOUT
    }

    fn run<'a>(&'a self, arguments: Arguments, context: &'a Context) -> BoxFuture<'a, Output> {
        Box::pin(async move {
            let pattern = arguments.need("pattern")?.to_owned();
            Target::look(&arguments, context, move |target, path_policy, room| {
                let mut walk = Walk::new(target, path_policy, Some(&pattern))?;
                let lines = walk.by_ref().map(|file| path_policy.shorten(&file));
                Ok(text::fit_lines(lines, room, "No file matches.", "give a narrower pattern or path")
                    + &walk.remark())
            })
            .await
        })
    }
}
