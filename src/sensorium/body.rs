use futures_util::future::BoxFuture;

use super::{About, Arguments, Context, Output, Parameter, Tool};
use crate::body::describe;
use crate::protocol::{Belief, Effect, wire_name};
use crate::text;

pub struct Body;

impl Tool for Body {
    fn about(&self) -> &'static About {
        const ABOUT: About = About {
            name: "body",
            description: "What I believe about this device now: its battery and power.",
            detail: "",
            parameters: &[Parameter::text("key", "One belief; leave it out for all")],
            example: "{}",
        };
        &ABOUT
    }

    fn run<'a>(&'a self, arguments: Arguments, context: &'a Context) -> BoxFuture<'a, Output> {
        Box::pin(async move {
            context.gated_as(Effect::Read, &arguments, async { sense(&arguments, context) }).await
        })
    }
}

fn sense(arguments: &Arguments, context: &Context) -> Output {
    let (beliefs, wanted) =
        (context.reach.body.beliefs(), arguments.text("key").unwrap_or_default().to_lowercase());
    let (known, unknown): (Vec<_>, Vec<_>) = beliefs
        .iter()
        .filter(|(key, _)| key.contains(&wanted))
        .partition(|(_, belief)| belief.value.is_some());
    let mut lines: Vec<_> = known.into_iter().map(|(key, belief)| line(key, belief)).collect();
    if !unknown.is_empty() {
        lines.push(format!("Unknown: {}", text::list(unknown.into_iter().map(|(key, _)| key))));
    }
    if lines.is_empty() {
        return Err(format!("There is no belief {wanted:?}. The keys are {}.", text::list(beliefs.keys())));
    }
    Ok(lines.join("\n"))
}

fn line(key: &str, belief: &Belief) -> String {
    format!(
        "{key}: {} (confidence {:.2}, trend {}, from {})",
        describe(key, belief),
        belief.confidence,
        wire_name(belief.trend),
        text::list(&belief.sources)
    )
}
