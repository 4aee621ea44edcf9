//! The `todo` tool: adds and lists todos, and changes their status.

use futures_util::future::BoxFuture;

use super::{Arguments, Context, Field, Output, Parameter, Shortcut, Tool, ToolInfo, commands, memory};
use crate::action::Inverse;
use crate::action::authority::{ActionSpec, Sink};
use crate::base::protocol::{Access, Content, Effect, Energy, TodoStatus, wire_name};
use crate::base::sync::Locked;
use crate::store::todos::{self, Change};

pub struct Todo;

impl Tool for Todo {
    fn info(&self) -> ToolInfo {
        ToolInfo {
            name: "todo",
            description: "The todo list: tasks with no set time. Not for facts.",
            detail: "They cool while nobody touches them. A generative one gives energy, as a wish does; a consumptive one takes it, as a chore does. touch warms one up.",
            parameters: vec![
                commands(&["add", "list", "done", "drop", "touch"]),
                Parameter::text("text", "A new todo, or a name").aliases(&["content", "name"]),
                Parameter::choice("energy", &["generative", "consumptive"]).advanced(),
            ],
            example: r#"{"command": "add", "text": "THE THING TO DO", "energy": "consumptive"}"#,
        }
    }

    fn shortcuts(&self) -> &'static [Shortcut] {
        const {
            &[
                Shortcut {
                    name: "add_todo",
                    summary: "put a task with no set time on their list",
                    command: "add",
                    parameters: &[Field::new("text", "")],
                },
                Shortcut {
                    name: "list_todos",
                    summary: "see what is on their list",
                    command: "list",
                    parameters: &[],
                },
                Shortcut {
                    name: "tick_off_todo",
                    summary: "the person has done a task on their list",
                    command: "done",
                    parameters: &[Field::new("text", "one key word of it")],
                },
            ]
        }
    }

    fn needs(&self, effect: Effect) -> Access {
        memory::Memory.needs(effect)
    }

    fn run<'a>(&'a self, arguments: &'a Arguments, context: &'a Context) -> BoxFuture<'a, Output> {
        Box::pin(async move {
            let text = || arguments.need("text").map(str::to_owned);
            let energy = if arguments.text("energy") == Some("generative") {
                Energy::Generative
            } else {
                Energy::Consumptive
            };
            let change = match arguments.need("command")? {
                "list" => return context.perform(Effect::Read, arguments, list(context)).await,
                "add" => Change::Add { text: text()?, energy },
                "done" => Change::Mark { name: text()?, status: TodoStatus::Done },
                "drop" => Change::Mark { name: text()?, status: TodoStatus::Dropped },
                _ => Change::Mark { name: text()?, status: TodoStatus::Open },
            };
            let sink = matches!(change, Change::Add { .. }).then_some(Sink::SharedMemory);
            let spec = ActionSpec { sink, ..arguments.spec(Effect::Reversible) };
            context.perform_with(arguments, Ok((spec, apply(change, context)))).await
        })
    }
}

async fn list(context: &Context) -> Output {
    let now = context.base.clock.now();
    let open =
        context.memory.with(move |store| todos::open(store, &now)).await.map_err(|it| it.to_string())?;
    let lines = open.iter().map(|todo| Content::new(todos::line(todo), todo.provenance.clone()));
    Ok(context.include_lines(lines, "No todo is open.", "they are colder"))
}

async fn apply(change: Change, context: &Context) -> Output {
    let now = context.base.clock.now();
    let author = context.author();
    let is_new = matches!(change, Change::Add { .. });
    let changed = context.memory.with(move |store| todos::change(store, &change, &now, &author)).await;
    let (todo, commit) = changed.map_err(|error| error.to_string())?;
    context.trace.locked().inverse = commit.map(|commit| Inverse::of_commit(&context.memory, commit));
    // A new todo's text came from this context window, so it adds no provenance.
    if !is_new {
        context.add_provenance(&todo.provenance);
    }
    Ok(format!("{} is {}: {}", todo.name, wire_name(todo.status), todo.text))
}
