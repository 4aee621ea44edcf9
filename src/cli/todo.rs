//! The `todo` command, which lists, adds and closes todos.

use anyhow::Result;
use jiff::ZonedDateTime;

use super::client::Client;
use super::output::{self, table};
use crate::action::schedule::find_times;
use crate::api::bus::{Dict, Todo1Proxy, TodoOptions};
use crate::base::protocol::{Energy, Todo, TodoStatus, wire_name};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the open todos
    List {
        /// Include todos that are done or dropped
        #[arg(long)]
        all: bool,
    },
    /// Add a todo
    Add {
        #[arg(required = true)]
        text: Vec<String>,
        /// Mark it as something that gives energy, such as a wish, and not a chore
        #[arg(long)]
        generative: bool,
    },
    /// Mark a todo as done, by its name or some of its words
    Done(Which),
    /// Give up on a todo
    Drop(Which),
    /// Reopen a todo, or mark it as recently touched
    #[command(visible_alias = "reopen", alias = "undone")]
    Touch(Which),
}

#[derive(clap::Args)]
pub struct Which {
    /// Its name, or words that match no other
    #[arg(required = true)]
    name: Vec<String>,
}

pub async fn run(client: &Client, command: Option<Command>) -> Result<()> {
    let todos = client.of_agent::<Todo1Proxy<'_>>().await?;
    let (verb, changed) = match command.unwrap_or(Command::List { all: false }) {
        Command::List { all } => {
            let all: Vec<_> = todos
                .list(Dict(TodoOptions { all, ..TodoOptions::default() }))
                .await?
                .into_iter()
                .map(|todo| todo.0)
                .collect();
            return client.output.show(&all, |all| {
                if all.is_empty() { "No todo is open.".into() } else { table(all.iter().map(row)) }
            });
        }
        Command::Add { text, generative } => {
            let energy = if generative { Energy::Generative } else { Energy::Consumptive };
            let added = todos.add(text.join(" "), Dict(TodoOptions { energy, all: false })).await?;
            if !client.output.json && !find_times(&added.0.text, &ZonedDateTime::now()).is_empty() {
                output::note("A time in a todo is only text. `souveraine remind` sets a reminder.");
            }
            ("Added", added)
        }
        Command::Done(Which { name }) => ("Done", todos.mark(name.join(" "), "done").await?),
        Command::Drop(Which { name }) => ("Dropped", todos.mark(name.join(" "), "dropped").await?),
        Command::Touch(Which { name }) => ("Open", todos.mark(name.join(" "), "open").await?),
    };
    client.output.show(&changed.0, |todo| format!("{verb}: {} ({})", todo.text, todo.name))
}

fn row(todo: &Todo) -> [String; 4] {
    let state = if todo.status == TodoStatus::Open { wire_name(todo.heat) } else { wire_name(todo.status) };
    [todo.name.clone(), state, wire_name(todo.energy), todo.text.clone()]
}
