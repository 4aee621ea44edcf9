//! The `Todo1` D-Bus interface: lists and changes an agent's todos.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use zbus::interface;

use super::{Dict, Error};
use crate::action::Dispatcher;
use crate::base::clock::Clock;
use crate::base::protocol::{Caller, Energy, Todo, from_wire_name};
use crate::store::memfs::{Author, MemFs, Store};
use crate::store::todos::{self, Change};

pub struct Todo1 {
    pub memory: MemFs,
    pub dispatcher: Arc<Dispatcher>,
    pub clock: Clock,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TodoOptions {
    pub all: bool,
    pub energy: Energy,
}

#[interface(
    name = "org.souveraine.Todo1",
    proxy(default_service = "org.souveraine.Service1", visibility = "pub")
)]
impl Todo1 {
    /// The open todos, the most recently touched first: name, text and touched (s), energy (s:
    /// generative or consumptive), status (s: open, done or dropped) and heat (s: hot, warm or cold).
    /// With the option all (b), the closed ones too. A change shows as Memory1.Committed.
    async fn list(&self, options: Dict<TodoOptions>) -> Result<Vec<Dict<Todo>>, Error> {
        let now = self.clock.now();
        let list = if options.0.all { todos::list } else { todos::open };
        Ok(self.memory.with(move |store| list(store, &now)).await?.into_iter().map(Dict).collect())
    }

    /// Adds a todo, and returns it. Option: energy (s).
    async fn add(&self, text: String, options: Dict<TodoOptions>) -> Result<Dict<Todo>, Error> {
        self.change("todo.add", &text.clone(), Change::Add { text, energy: options.0.energy }).await
    }

    /// Gives a todo a status, and returns it. It is found by its name, or by words that only one open
    /// todo has. To mark an open one as open warms it up.
    async fn mark(&self, name: String, status: &str) -> Result<Dict<Todo>, Error> {
        self.change("todo.mark", &name.clone(), Change::Mark { name, status: from_wire_name(status)? }).await
    }
}

impl Todo1 {
    async fn change(&self, method: &str, target: &str, change: Change) -> Result<Dict<Todo>, Error> {
        let now = self.clock.now();
        let work = move |store: &mut Store| todos::change(store, &change, &now, &Author::Owner);
        let (todo, _) =
            self.dispatcher.change_memory(&Caller::Owner, &self.memory, method, target, work).await?;
        Ok(Dict(todo))
    }
}
