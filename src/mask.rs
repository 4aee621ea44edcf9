//! Hides known secret values in text, before it reaches the record, git or a model.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::sync::Locked;

/// Shorter values are placeholders such as "ollama", and would match ordinary words.
const SHORTEST: usize = 8;
const HIDDEN: &str = "[secret]";

/// Clones share what they know.
#[derive(Clone, Default)]
pub struct Mask(Arc<Mutex<BTreeSet<(usize, String)>>>);

impl Mask {
    pub fn learn(&self, secret: &str) {
        if secret.len() >= SHORTEST {
            self.0.locked().insert((secret.len(), secret.to_owned()));
        }
    }

    pub fn apply(&self, text: &str) -> String {
        // The longest first, since it may hold a shorter one.
        self.0.locked().iter().rev().fold(text.to_owned(), |text, (_, secret)| text.replace(secret, HIDDEN))
    }

    /// Whether `new` has a placeholder where the `old` text that it replaces has a real secret.
    pub fn would_lose_a_secret(&self, new: &[u8], old: impl FnOnce() -> Vec<u8>) -> bool {
        let new = String::from_utf8_lossy(new);
        new.contains(HIDDEN) && {
            let old = String::from_utf8_lossy(&old()).into_owned();
            self.0.locked().iter().any(|(_, secret)| old.contains(secret) && !new.contains(secret))
        }
    }

    pub fn apply_to_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.apply(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.apply_to_json(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.apply_to_json(field)),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
}

impl fmt::Debug for Mask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Mask(…)")
    }
}

#[cfg(test)]
#[test]
fn a_secret_that_holds_another_is_hidden_whole() {
    let mask = Mask::default();
    mask.learn("zzzzzzzz");
    mask.learn("admin:zzzzzzzz:pin");
    assert_eq!(mask.apply("admin:zzzzzzzz:pin and zzzzzzzz"), "[secret] and [secret]");
}
