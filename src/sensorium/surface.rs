use futures_util::future::BoxFuture;

use super::{About, Arguments, Context, Output, Parameter, Tool, report};
use crate::surfaces::Manifest;

pub struct Surface;

impl Tool for Surface {
    fn about(&self) -> &'static About {
        const ABOUT: About = About {
            name: "surface",
            description: "My reach into the desktop, such as the dock. list shows the methods that exist now, \
                state shows one surface, and call acts. To pin an app I call dock.pin with args {\"app\": NAME}.",
            parameters: &[
                Parameter::choice("command", &["call", "list", "state"]).required(),
                Parameter::text("method", "SURFACE.METHOD"),
                Parameter::object("args", "The method's arguments"),
            ],
            example: r#"{"command": "call", "method": "dock.pin", "args": {"app": "NAME"}}"#,
        };
        &ABOUT
    }

    fn run<'a>(&'a self, arguments: Arguments, context: &'a Context) -> BoxFuture<'a, Output> {
        let surfaces = &context.reach.surfaces;
        Box::pin(async move {
            match arguments.need("command")? {
                "list" => {
                    let lines: Vec<_> = surfaces.manifests().iter().flat_map(Manifest::usage).collect();
                    Ok(if lines.is_empty() {
                        "No surface is offered now: no shell runs.".into()
                    } else {
                        lines.join("\n")
                    })
                }
                "state" => {
                    let name = arguments.need("method")?.split('.').next().unwrap_or_default();
                    surfaces
                        .state(name)
                        .await
                        .map(|state| state.to_string())
                        .map_err(|error| error.to_string())
                }
                _ => report(
                    &surfaces
                        .call(&context.caller, arguments.need("method")?, &arguments.object("args"))
                        .await,
                ),
            }
        })
    }
}
