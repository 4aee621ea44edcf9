use futures_util::future::BoxFuture;
use jiff::ZonedDateTime;

use super::{About, Arguments, Context, Output, Parameter, Tool};
use crate::protocol::{Effect, ScheduleInfo};
use crate::schedule::Reminder;
use crate::{clock, text};

pub struct Schedule;

impl Tool for Schedule {
    fn about(&self) -> &'static About {
        const ABOUT: About = About {
            name: "schedule",
            description: "I set reminders, which reach the person later as notifications. Without its receipt, I have set none.",
            detail: "The text arrives just as I write it. when can also be \"every weekday at 9\", a cron line, \"next unlock\", \
                \"when I plug in\", \"battery under 15%\" or \"when firefox opens\". list gives the names that cancel takes.",
            parameters: &[
                Parameter::choice("command", &["remind", "list", "cancel"]).required(),
                Parameter::text("when", "As the person said it: in 20 minutes, tomorrow 8:00"),
                Parameter::text("text", "What to remind them of").or(&["content", "message"]),
                Parameter::flag("until_done", "Repeat it until they press Done").advanced(),
                Parameter::text("name", "For cancel"),
            ],
            example: r#"{"command": "remind", "when": "in 20 minutes", "text": "THE THING TO DO"}"#,
        };
        &ABOUT
    }

    fn run<'a>(&'a self, arguments: Arguments, context: &'a Context) -> BoxFuture<'a, Output> {
        Box::pin(async move {
            let (schedules, caller, agent) = (&context.reach.schedules, context.caller(), &context.deputy.id);
            let mut outcome = match arguments.need("command")? {
                "list" => return context.gated_as(Effect::Read, &arguments, list(context)).await,
                "cancel" => schedules.cancel(&caller, agent, arguments.need("name")?).await,
                _ => {
                    let (when, text) = (arguments.need("when")?.into(), arguments.need("text")?.into());
                    schedules
                        .remind(
                            &caller,
                            agent,
                            Reminder { when, text, until_done: arguments.flag("until_done") },
                        )
                        .await
                }
            };
            if let Some(receipt) = outcome.result.as_mut().and_then(|result| result.as_object_mut()) {
                receipt.retain(|field, _| ["name", "first", "repeats", "notes"].contains(&field.as_str()));
                // From the scheduler itself, whatever the model goes on to say.
                if let Some(first) = receipt.get("first").and_then(|first| first.as_str()) {
                    context.mind.notify(format!("A reminder is set: {first}.")).await;
                }
            }
            context.report(&outcome)
        })
    }
}

async fn list(context: &Context) -> Output {
    let (jobs, _) = context.reach.schedules.list(&context.deputy.id).await;
    let now = ZonedDateTime::now();
    let line = |job: &ScheduleInfo| {
        let next = job.next.map(|next| clock::spoken(next, &now));
        let phrase = (job.repeats || next.is_none()).then(|| job.when.clone());
        format!(
            "{} ({}): {}",
            job.name,
            text::list(next.into_iter().chain(phrase)),
            text::headline(&job.text, 120)
        )
    };
    let lines = jobs.iter().map(line);
    Ok(text::fit_lines(lines, context.room, "Nothing is scheduled.", "they come later"))
}
