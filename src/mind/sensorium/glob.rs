use futures_util::future::BoxFuture;

use super::files::{FORCE, Target, Walk};
use super::{About, Arguments, Context, Output, Parameter, Tool};
use crate::base::text;

pub struct Glob;

impl Tool for Glob {
    fn about(&self) -> &'static About {
        const ABOUT: About = About {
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
            Target::look(&arguments, context, move |target, fence, room| {
                let mut walk = Walk::new(target, fence, Some(&pattern))?;
                let lines = walk.by_ref().map(|file| fence.shorten(&file));
                Ok(text::fit_lines(lines, room, "No file matches.", "give a narrower pattern or path")
                    + &walk.remark())
            })
            .await
        })
    }
}
