//! The `atmosphere` tool: changes the desktop shell's colour theme.

use futures_util::future::BoxFuture;

use super::{Arguments, Context, Field, Output, Parameter, Shortcut, Tool, ToolInfo};
use crate::action::Call;

pub struct Atmosphere;

impl Tool for Atmosphere {
    fn info(&self) -> ToolInfo {
        ToolInfo {
            name: "atmosphere",
            description: "I change the colours and the mood of the screen.",
            detail: "",
            parameters: vec![Parameter::text(
                "name",
                "ocean, forest, sunset, autumn, midnight, aurora, lavender, mint, amber, cherry, neon, default, or #RRGGBB",
            )
            .required(),
            Parameter::text("until", "When to change back, as in noon").advanced()],
            example: r#"{"name": "forest"}"#,
        }
    }

    fn shortcuts(&self) -> &'static [Shortcut] {
        const {
            &[Shortcut {
                name: "set_atmosphere",
                summary: "change the colours and the mood of the screen",
                command: "",
                parameters: &[Field::new(
                    "name",
                    "ocean, forest, sunset, autumn, midnight, aurora, lavender, mint, amber, cherry, neon or default",
                )],
            }]
        }
    }

    fn run<'a>(&'a self, arguments: &'a Arguments, context: &'a Context) -> BoxFuture<'a, Output> {
        Box::pin(async move {
            context.report(
                &context.call(&Call::atmosphere(arguments.need("name")?), arguments.text("until")).await,
            )
        })
    }
}
