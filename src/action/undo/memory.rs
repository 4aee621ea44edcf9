//! Passes the owner's and apps' memory changes through the gate, and reverts any caller's memory commits.

use serde_json::json;

use crate::action::authority::{ActionSpec, Attempt, FnAction, Gate, Inverse, Request, moved_on};
use crate::base::protocol::{Access, ActionOutcome, Caller, Effect, Error, RefusalCode, Result};
use crate::store::memfs::{Author, MemFs, MemPath, Store};

/// Passes a memory change by the owner or an app through the gate, so that the trail records it and `undo`
/// can reverse it. `change` returns a value and its commit, if it made one.
pub async fn change<T: Send + 'static>(
    gate: &Gate,
    caller: &Caller,
    memory: &MemFs,
    (method, target): (&str, &str),
    change: impl FnOnce(&mut Store) -> Result<(T, Option<String>)> + Send + 'static,
) -> Result<(T, Option<String>)> {
    let mut made = None;
    let work = async {
        match made.insert(memory.with(change).await) {
            Ok((_, commit)) => Attempt {
                outcome: ActionOutcome::done(None),
                inverse: commit.clone().map(|it| inverse(memory, it)),
            },
            Err(error) => ActionOutcome::failed(error.to_string()).into(),
        }
    };
    let operation = FnAction(
        ActionSpec::new(Effect::Reversible, format!("{method} {target}")).needing(Access::MemoryWrite),
        work,
    );
    let outcome = gate.pass(Request::new(caller, method, &json!({"target": target})), Ok(operation)).await;
    made.unwrap_or_else(|| Err(outcome.into_error()))
}

pub fn inverse(memory: &MemFs, commit: String) -> Inverse {
    Inverse::Memory { agent: memory.agent().to_owned(), commit }
}

pub(super) async fn revert(
    gate: &Gate,
    caller: &Caller,
    action: &str,
    memory: Option<MemFs>,
    commit: String,
) -> ActionOutcome {
    let author = match caller {
        Caller::Owner => Author::Owner,
        Caller::Delegated(it) => {
            Author::Agent { name: it.title.clone(), turn: it.turn.clone(), outside: Vec::new() }
        }
    };
    let arguments = json!({"commit": commit});
    let spec = ActionSpec::new(Effect::Reversible, format!("Take back the change {commit} to memory"));
    let spec = ActionSpec { amounts_to: Some("memory.write".into()), ..spec.needing(Access::MemoryWrite) };
    let spec =
        ActionSpec { is_standing_order: is_standing_order(memory.as_ref(), commit.clone()).await, ..spec };
    let operation =
        memory.ok_or_else(|| RefusalCode::Unavailable.because("that agent is gone")).map(|memory| {
            FnAction(spec, async move {
                match memory.with(move |store| store.revert(&commit, &author)).await {
                    Ok(new) => {
                        Attempt { outcome: ActionOutcome::done(None), inverse: Some(inverse(&memory, new)) }
                    }
                    Err(Error::Conflict(why) | Error::NotFound(why)) => {
                        ActionOutcome::from(moved_on(&why)).into()
                    }
                    Err(error) => ActionOutcome::failed(error.to_string()).into(),
                }
            })
        });
    gate.pass(Request::new(caller, "memory.revert", &arguments).undoing(action), operation).await
}

/// Whether the commit changed the agent's instructions, in which case reverting it changes them too.
async fn is_standing_order(memory: Option<&MemFs>, commit: String) -> bool {
    let Some(memory) = memory else { return false };
    let changed = memory.with(move |store| store.changed_by(&commit)).await.unwrap_or_default();
    changed.iter().any(MemPath::is_standing_order)
}
