//! The `todo` command, which lists, adds and closes todos.

use anyhow::Result;

use super::client::Client;
use super::output::table;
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
    Done { name: String },
    /// Give up on a todo
    Drop { name: String },
    /// Mark a todo as recently touched, or reopen it
    Touch { name: String },
}

pub async fn run(client: &Client, command: Option<Command>) -> Result<()> {
    let todos = client.of_agent::<Todo1Proxy<'_>>().await?;
    let changed = match command.unwrap_or(Command::List { all: false }) {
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
            todos.add(text.join(" "), Dict(TodoOptions { energy, all: false })).await?
        }
        Command::Done { name } => todos.mark(name, "done").await?,
        Command::Drop { name } => todos.mark(name, "dropped").await?,
        Command::Touch { name } => todos.mark(name, "open").await?,
    };
    client.output.show(&changed.0, |todo| table([row(todo)]))
}

fn row(todo: &Todo) -> [String; 4] {
    let state = if todo.status == TodoStatus::Open { wire_name(todo.heat) } else { wire_name(todo.status) };
    [todo.name.clone(), state, wire_name(todo.energy), todo.text.clone()]
}
