use futures_util::future::BoxFuture;

use super::{About, Arguments, Context, Output, Parameter, Tool};
use crate::protocol::Effect;
use crate::text;

pub struct Surface;

impl Tool for Surface {
    fn about(&self) -> &'static About {
        const ABOUT: About = About {
            name: "surface",
            description: "My reach into the desktop and its dock. To pin an app: command call, method dock.pin, args {\"app\": NAME}.",
            detail: "list shows the methods that exist now, state shows one surface, and call acts.",
            parameters: &[
                Parameter::choice("command", &["call", "list", "state"]).required(),
                Parameter::text("method", "Such as dock.pin or dock.unpin"),
                Parameter::object("args", "The method's arguments"),
            ],
            example: r#"{"command": "call", "method": "dock.pin", "args": {"app": "NAME"}}"#,
        };
        &ABOUT
    }

    fn run<'a>(&'a self, arguments: Arguments, context: &'a Context) -> BoxFuture<'a, Output> {
        Box::pin(async move {
            let surfaces = &context.reach.surfaces;
            if arguments.need("command")? == "call" {
                return context.report(
                    &surfaces
                        .call(&context.caller(), arguments.need("method")?, &arguments.object("args"))
                        .await,
                );
            }
            let look = async {
                if arguments.need("command")? == "list" {
                    let lines = surfaces.manifests().into_iter().flat_map(|manifest| manifest.usage());
                    return Ok(text::fit_lines(
                        lines,
                        context.room,
                        "No surface is offered now: no shell runs.",
                        "a wrong call lists a surface's methods",
                    ));
                }
                let name = arguments.need("method")?.split('.').next().unwrap_or_default();
                surfaces.state(name).await.map(|state| state.to_string()).map_err(|error| error.to_string())
            };
            context.gated_as(Effect::Read, &arguments, look).await
        })
    }
}
