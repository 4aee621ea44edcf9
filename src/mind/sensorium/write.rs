//! The `write` tool: creates or replaces a file.

use futures_util::future::BoxFuture;

use super::files::{Target, force_flag};
use super::{Arguments, Context, Field, Output, Parameter, Shortcut, Tool, ToolInfo};

pub struct Write;

impl Tool for Write {
    fn info(&self) -> ToolInfo {
        ToolInfo {
            name: "write",
            description: "I create or replace a file in my workspace.",
            detail: "Elsewhere, and for files like git hooks, the person is asked. It is not for my memory.",
            parameters: vec![
                Parameter::text("path", "").required(),
                Parameter::text("content", "").required(),
                force_flag(),
            ],
            example: r#"{"path": "notes.txt", "content": "TEXT"}"#,
        }
    }

    fn shortcuts(&self) -> &'static [Shortcut] {
        const {
            &[Shortcut {
                name: "create_file",
                summary: "create a new file",
                command: "",
                parameters: &[Field::FILE, Field::new("content", "")],
            }]
        }
    }

    fn run<'a>(&'a self, arguments: &'a Arguments, context: &'a Context) -> BoxFuture<'a, Output> {
        Box::pin(async move {
            let text = arguments.need("content")?;
            let operation = Target::of(arguments, context).await.and_then(|target| {
                let spec =
                    target.spec_to_change(&context.path_policy, &format!("make it hold only\n{text}"))?;
                Ok((spec, async move { target.replace_with(text, context).await }))
            });
            context.perform_with(arguments, operation).await
        })
    }
}
