//! The `surface` tool: lists surfaces, reads their state, calls their methods and undoes actions.

use std::sync::atomic::Ordering;

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::{Arguments, Context, Output, Parameter, Tool, ToolInfo, commands};
use crate::action::authority::ActionSpec;
use crate::action::convert::Picture;
use crate::action::surfaces::{Manifest, shorten_page};
use crate::action::{Call, Request, UndoTarget};
use crate::base::protocol::{Access, ActionOutcome, ActionStatus, Attachment, Effect};
use crate::base::text;

pub struct Surface;

impl Tool for Surface {
    fn info(&self) -> ToolInfo {
        ToolInfo {
            name: "surface",
            description: "My reach into the desktop, dock, machine and web. dock.pin takes args {\"app\": NAME}.",
            detail: "list names the methods that exist now, and with a surface as method says how to call them. state shows one surface, \
                and call acts. undo takes back my last change, also to colours, memory or a file; with a method, my last use of that, and with \"turn\", the whole turn.",
            parameters: vec![
                commands(&["call", "list", "state", "undo"]),
                Parameter::text("method", "Such as dock.pin or dock.unpin"),
                Parameter::object("args", "The method's arguments"),
                Parameter::text("until", "For call: when to put it back, as in noon, or I plug in")
                    .advanced(),
            ],
            example: r#"{"command": "call", "method": "dock.pin", "args": {"app": "NAME"}}"#,
        }
    }

    fn needs(&self, _: Effect) -> Access {
        Access::Surfaces
    }

    fn run<'a>(&'a self, arguments: &'a Arguments, context: &'a Context) -> BoxFuture<'a, Output> {
        Box::pin(async move {
            let method = arguments.text("method").unwrap_or_default();
            let surface = method.split('.').next().unwrap_or_default();
            match arguments.need("command")? {
                "call" => {
                    let call = Call {
                        method: context.locate(arguments.need("method")?),
                        arguments: arguments.object("args"),
                    };
                    let mut outcome = context.call(&call, arguments.text("until")).await;
                    if let Some(result) = &mut outcome.result {
                        take_pictures(result, method, context).await;
                        if surface == "web" {
                            shorten_page(result, context.room);
                        }
                        shorten_list(result, context.room);
                    }
                    // A provider's error message can quote untrusted input too.
                    if outcome.result.is_some() || outcome.status == ActionStatus::Failed {
                        note_outside_text(surface, &format!("{method} {}", call.arguments), context).await;
                    }
                    context.report(&outcome)
                }
                "undo" => {
                    context.perform(Effect::Read, arguments, async { Ok(String::new()) }).await?;
                    context.report(&undo(method, context).await)
                }
                "list" => context.perform(Effect::Read, arguments, list(surface, context)).await,
                _ => {
                    let spec = ActionSpec::new(
                        Effect::Read,
                        format!("Read the state of {}", arguments.need("method")?),
                    );
                    let spec = ActionSpec {
                        amounts_to: Some(format!("{surface}.state")),
                        runs_when_locked: false,
                        ..spec
                    };
                    context.perform_with(arguments, Ok((spec, state(surface, context)))).await
                }
            }
        })
    }
}

/// Moves the `pictures` of a result to the call's output, and leaves their number in their place.
async fn take_pictures(result: &mut Value, method: &str, context: &Context) {
    // Any other list of that name, such as of files, is the surface's own.
    let is_base64 = |item: &Value| item.as_str().is_some_and(Picture::is_in);
    let Some(list) =
        result.get_mut("pictures").filter(|it| it.as_array().is_some_and(|all| all.iter().any(is_base64)))
    else {
        return;
    };
    context.mark_outside(method);
    let include = async {
        let mut pictures = Vec::new();
        for base64 in list.as_array().into_iter().flatten().filter_map(Value::as_str).take(Attachment::MAX) {
            pictures.push(Picture::from_base64(base64, &context.base.settings().environment).await?);
        }
        let count = pictures.len();
        context.include_pictures(pictures).await.map(|()| count)
    };
    *list = include.await.map_or_else(|why| format!("left out: {why}").into(), Value::from);
}

/// Drops the last of a list of results until it fits, and says how many are left out.
fn shorten_list(result: &mut Value, room: usize) {
    let Some(items) = result.get_mut("results").and_then(Value::as_array_mut) else { return };
    let mut used = 0;
    let kept = items.iter().take_while(|item| {
        used += item.to_string().len() + 1;
        used <= room
    });
    let left_out = items.split_off(kept.count().max(items.len().min(1))).len();
    if left_out > 0 {
        result["left_out"] = left_out.into();
    }
}

async fn undo(what: &str, context: &Context) -> ActionOutcome {
    let memories = std::slice::from_ref(&context.memory);
    let dispatch = |target| context.dispatch(Request::Undo { target, memories });
    if what != "turn" {
        return dispatch(UndoTarget::Action(what.to_owned())).await;
    }
    // "Undo that" means the previous turn, unless this one has already changed something.
    let previous = context.turn.previous_turn().await.filter(|_| !context.has_acted.load(Ordering::Relaxed));
    dispatch(UndoTarget::Turn(previous.or_else(|| context.delegate.turn.clone()).unwrap_or_default())).await
}

async fn list(surface: &str, context: &Context) -> Output {
    let manifests = context.services.surfaces.list(context.delegate.remote_device.as_deref()).await.manifests;
    if let Some(manifest) = manifests.iter().find(|manifest| manifest.surface == surface) {
        return Ok(text::fit_lines(
            manifest.usage().into_iter(),
            context.room,
            "It has no methods.",
            "call one to learn of it",
        ));
    }
    let line = |manifest: &Manifest| {
        let methods = manifest.methods.keys().map(|method| format!("{}.{method}", manifest.surface));
        format!("{} ({})", text::list(methods), text::headline(&manifest.summary, 80)).replace(" ()", "")
    };
    let lines = text::fit_lines(manifests.iter().map(line), context.room, "", "name a surface as method");
    Ok(lines + "\nFor the arguments, list again with one of these as method.")
}

async fn state(surface: &str, context: &Context) -> Output {
    let state =
        context.services.surfaces.state(&context.locate(surface)).await.map_err(|error| error.to_string())?;
    note_outside_text(surface, surface, context).await;
    Ok(state.to_string())
}

async fn note_outside_text(surface: &str, source: &str, context: &Context) {
    if context.services.surfaces.gives_outside_text(&context.locate(surface)).await {
        context.mark_outside(source);
    }
}
