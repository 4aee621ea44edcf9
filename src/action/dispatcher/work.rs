//! Dispatches work that returns a Rust value, for the APIs: a read, or a change to memory.

use serde_json::{Value, json};

use super::{Dispatcher, Request};
use crate::action::authority::ActionSpec;
use crate::action::inverse::Inverse;
use crate::action::operation::{Action, Attempt, Operation};
use crate::base::protocol::{Access, ActionOutcome, Caller, Effect, Result};
use crate::store::memfs::{MemFs, Store};

impl Dispatcher {
    /// Runs `work`, which changes nothing, if the caller has `scope` and the policy allows `method`.
    pub async fn read<T: Send>(
        &self,
        caller: &Caller,
        method: &str,
        arguments: Value,
        scope: Access,
        work: impl Future<Output = Result<T>> + Send,
    ) -> Result<T> {
        let spec = ActionSpec::new(Effect::Read, format!("{method} {arguments}")).needing(scope);
        self.perform(caller, method, arguments, spec, work, |_| None).await
    }

    /// Changes `target` in memory, so that `undo` can reverse it. `change` returns a value and its commit, if
    /// it made one.
    pub async fn change_memory<T: Send + 'static>(
        &self,
        caller: &Caller,
        memory: &MemFs,
        method: &str,
        target: &str,
        change: impl FnMut(&mut Store) -> Result<(T, Option<String>)> + Send + 'static,
    ) -> Result<(T, Option<String>)> {
        let spec =
            ActionSpec::new(Effect::Reversible, format!("{method} {target}")).needing(Access::MemoryWrite);
        let inverse = |(_, commit): &(T, Option<String>)| Some(Inverse::of_commit(memory, commit.clone()?));
        self.perform(caller, method, json!({"target": target}), spec, memory.with(change), inverse).await
    }

    async fn perform<T: Send>(
        &self,
        caller: &Caller,
        method: &str,
        arguments: Value,
        spec: ActionSpec,
        work: impl Future<Output = Result<T>> + Send,
        inverse: impl FnOnce(&T) -> Option<Inverse> + Send,
    ) -> Result<T> {
        let mut result = None;
        let attempt = async {
            match result.insert(work.await) {
                Ok(value) => Attempt { outcome: ActionOutcome::done(None), inverse: inverse(value) },
                Err(error) => ActionOutcome::failed(error.to_string()).into(),
            }
        };
        let action = Action::new(method, arguments, Ok(Operation::new(spec, attempt)));
        let outcome = self.dispatch(caller, Request::Validated(action)).await;
        result.unwrap_or_else(|| Err(outcome.into_error()))
    }
}
