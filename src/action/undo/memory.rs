//! Undoes a memory change by reverting its commit.

use serde_json::json;

use crate::action::authority::ActionSpec;
use crate::action::inverse::{Inverse, overtaken};
use crate::action::operation::{Action, Attempt, Operation};
use crate::base::protocol::{Access, ActionOutcome, Caller, Effect, Error, RefusalCode};
use crate::store::memfs::{Author, MemFs, MemPath};

/// `memory` is `None` if the agent that it belonged to is gone.
pub async fn validate_revert<'a>(caller: &Caller, memory: Option<&'a MemFs>, commit: String) -> Action<'a> {
    let arguments = json!({"commit": commit});
    let operation = match memory {
        Some(memory) => {
            Ok(Operation::new(spec(memory, &commit).await, revert(memory, commit, author(caller))))
        }
        None => Err(RefusalCode::Unavailable.because("that agent is gone")),
    };
    Action::new("memory.revert", arguments, operation)
}

async fn spec(memory: &MemFs, commit: &str) -> ActionSpec {
    let summary = format!("Take back the change {commit} to memory");
    ActionSpec {
        amounts_to: Some("memory.write".into()),
        is_standing_order: is_standing_order(memory, commit.to_owned()).await,
        ..ActionSpec::new(Effect::Reversible, summary).needing(Access::MemoryWrite)
    }
}

async fn revert(memory: &MemFs, commit: String, author: Author) -> Attempt {
    match memory.with(move |store| store.revert(&commit, &author)).await {
        Ok(new) => {
            Attempt { outcome: ActionOutcome::done(None), inverse: Some(Inverse::of_commit(memory, new)) }
        }
        Err(Error::Conflict(why) | Error::NotFound(why)) => ActionOutcome::from(overtaken(&why)).into(),
        Err(error) => ActionOutcome::failed(error.to_string()).into(),
    }
}

fn author(caller: &Caller) -> Author {
    match caller {
        Caller::Owner => Author::Owner,
        Caller::Delegated(it) => {
            Author::Agent { name: it.title.clone(), turn: it.turn.clone(), outside: Vec::new() }
        }
    }
}

/// Whether the commit changed the agent's instructions, in which case reverting it changes them too.
async fn is_standing_order(memory: &MemFs, commit: String) -> bool {
    let changed = memory.with(move |store| store.changed_by(&commit)).await.unwrap_or_default();
    changed.iter().any(MemPath::is_standing_order)
}
