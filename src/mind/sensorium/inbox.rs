//! The `inbox` tool: lets background work post a thought for the user.

use futures_util::future::BoxFuture;

use super::{Arguments, Context, Output, Parameter, Tool, ToolInfo};
use crate::action::authority::ActionSpec;
use crate::base::protocol::{Effect, Error, Thought, Urgency, new_id, short_id};
use crate::base::text;
use crate::store::inbox;
use crate::store::memfs::Store;

const MAX_THOUGHT_BYTES: usize = 2000;
const MAX_WAITING: usize = 20;
/// The limit on urgent thoughts in 24 hours. Further ones wait for the next turn.
const MAX_INTERRUPTIONS: usize = 3;

pub struct Inbox;

impl Tool for Inbox {
    fn info(&self) -> ToolInfo {
        ToolInfo {
            name: "inbox",
            description: "My only way to reach the person. low shows with their next message; high is a notification now.",
            detail: "",
            parameters: vec![
                Parameter::text("content", "A sentence or two that stands by itself")
                    .aliases(&["text", "message"])
                    .required(),
                Parameter::choice("urgency", &["low", "high"]),
            ],
            example: r#"{"content": "THE THOUGHT", "urgency": "low"}"#,
        }
    }

    fn run<'a>(&'a self, arguments: &'a Arguments, context: &'a Context) -> BoxFuture<'a, Output> {
        Box::pin(async move {
            let spec =
                ActionSpec::new(Effect::Reversible, format!("Tell you: {}", arguments.need("content")?));
            let spec = ActionSpec { suits_background: true, ..spec };
            context.perform_with(arguments, Ok((spec, post(arguments, context)))).await
        })
    }
}

async fn post(arguments: &Arguments, context: &Context) -> Output {
    let pass_run = context.pass_run()?;
    let text = arguments.need("content")?.trim().replace('\0', "");
    if text.len() > MAX_THOUGHT_BYTES || text::comparable(&text).is_empty() {
        return Err(format!("A thought is some words, of at most {MAX_THOUGHT_BYTES} bytes."));
    }
    pass_run.spend_thought()?;
    let mut thought = Thought {
        id: short_id(&new_id("thought")).to_owned(),
        time: context.base.clock.now().timestamp(),
        source: pass_run.name.clone(),
        urgency: if pass_run.is_urgent || arguments.text("urgency") == Some("high") {
            Urgency::High
        } else {
            Urgency::Low
        },
        text,
        waiting: true,
        is_outside: context.turn.window().is_outside(),
    };
    // A thought that the user asked for may repeat an earlier one, since it may well be the same each day.
    let author = context.author();
    let is_asked_for = pass_run.is_asked_for;
    let save = move |store: &mut Store| {
        let earlier = inbox::all(store)?;
        let is_same = |it: &Thought| text::comparable(&it.text) == text::comparable(&thought.text);
        if earlier.iter().any(|it| is_same(it) && (it.waiting || !is_asked_for)) {
            return Err(Error::Conflict("That has been said already.".into()));
        }
        let is_recent = |it: &&Thought| {
            it.urgency == Urgency::High && (0..24).contains(&thought.time.duration_since(it.time).as_hours())
        };
        if !is_asked_for && earlier.iter().filter(is_recent).count() >= MAX_INTERRUPTIONS {
            thought.urgency = Urgency::Low;
        }
        if inbox::waiting(store, thought.urgency)?.len() >= MAX_WAITING {
            return Err(Error::Conflict(format!("{MAX_WAITING} thoughts are waiting already.")));
        }
        inbox::post(store, &thought, &author).map(|()| thought.urgency)
    };
    match context.memory.with(save).await.map_err(|error| error.to_string())? {
        Urgency::High => Ok("It will be a notification, at the next good moment.".into()),
        Urgency::Low => Ok("It will show with their next message.".into()),
    }
}
