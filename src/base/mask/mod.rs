//! Masks secrets in text before it reaches the record, git, an app or a model. It hides both the values that
//! the service knows and anything that looks like a key.

mod shapes;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use memchr::memmem;
use serde_json::Value;

use crate::base::sync::Locked;

/// Shorter values are placeholders such as "ollama", and would match ordinary words.
const MIN_SECRET_LENGTH: usize = 8;
const HIDDEN: &str = "[secret]";

/// The set of known secrets to hide. Clones share the set.
#[derive(Clone, Default)]
pub struct Mask(Arc<Mutex<BTreeSet<String>>>);

impl Mask {
    pub fn learn(&self, secret: &str) {
        if secret.len() >= MIN_SECRET_LENGTH {
            self.0.locked().insert(secret.to_owned());
        }
    }

    pub fn apply(&self, text: &str) -> String {
        match self.apply_to_bytes(text.as_bytes()) {
            Cow::Borrowed(_) => text.to_owned(),
            Cow::Owned(masked) => String::from_utf8_lossy(&masked).into_owned(),
        }
    }

    /// Masks bytes in any ASCII-compatible encoding. Returns the input borrowed if it holds no secret.
    pub fn apply_to_bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let secrets = self.find(bytes);
        if secrets.is_empty() {
            return bytes.into();
        }
        let mut masked = Vec::new();
        let mut done = 0;
        for secret in secrets {
            if secret.start >= done {
                masked.extend([&bytes[done..secret.start], HIDDEN.as_bytes()].concat());
            }
            done = done.max(secret.end);
        }
        masked.extend(&bytes[done..]);
        masked.into()
    }

    pub fn finds(&self, bytes: &[u8]) -> bool {
        !self.find(bytes).is_empty()
    }

    /// Returns the byte ranges of secrets, sorted by start. They may overlap.
    fn find(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let mut found = shapes::find(bytes);
        for secret in self.0.locked().iter() {
            found.extend(memmem::find_iter(bytes, secret).map(|start| start..start + secret.len()));
        }
        found.sort_by_key(|secret| secret.start);
        found
    }

    /// Whether `new` has a placeholder where the `old` text that it replaces has a real secret.
    pub fn would_lose_a_secret(&self, new: &[u8], old: &[u8]) -> bool {
        let is_lost = |secret: Range<usize>| memmem::find(new, &old[secret]).is_none();
        memmem::find(new, HIDDEN.as_bytes()).is_some() && self.find(old).into_iter().any(is_lost)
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
mod tests {
    use super::*;

    #[test]
    fn a_secret_that_holds_another_is_hidden_whole() {
        let mask = Mask::default();
        mask.learn("zzzzzzzz");
        mask.learn("admin:zzzzzzzz:pin");
        assert_eq!(mask.apply("admin:zzzzzzzz:pin and zzzzzzzz"), "[secret] and [secret]");
    }

    #[test]
    fn keys_are_known_by_their_shape_also_in_a_sentence() {
        let random = |length: usize| "Zq7Lm2Xc9Rt4Vb8N".chars().cycle().take(length).collect::<String>();
        for key in [
            format!("ghp_{}", random(36)),
            format!("ghp_{}", random(44)),
            format!("github_pat_{}_{}", random(22), random(59)),
            format!("glpat-{}", random(20)),
            format!("sk-ant-api03-{}AA", random(93)),
            format!("sk-proj-{}", random(48)),
            format!("AKIA{}", random(16).to_uppercase()),
            format!("AIza{}", random(35)),
            format!("xoxb-123456789012-123456789012-{}", random(24)),
            format!("sk_live_{}", random(24)),
            format!("npm_{}", random(36)),
            format!("hf_{}", random(34)),
            format!("sv_{}", "0a".repeat(32)),
            format!("eyJ{0}.eyJ{0}.{0}", random(30)),
            format!("-----BEGIN {0} KEY-----\n{1}\n-----END {0} KEY-----", "OPENSSH PRIVATE", random(70)),
        ] {
            for (before, after) in
                [("Remember my token ", "."), ("令牌是", "，谢谢"), ("KEY=\"", "\"\n"), ("", "")]
            {
                let masked = Mask::default().apply(&format!("{before}{key}{after}"));
                assert_eq!(masked, format!("{before}[secret]{after}"), "{key}");
            }
        }
    }

    #[test]
    fn a_key_of_no_known_shape_is_known_by_its_label() {
        let key = "Zq7Lm2Xc9Rt4Vb8N".repeat(2);
        for text in [
            "aws_secret_access_key = #",
            "api_key=#",
            "Authorization: Bearer #",
            "my token is #.",
            "pg://bob:#@db/x",
        ] {
            assert_eq!(Mask::default().apply(&text.replace('#', &key)), text.replace('#', HIDDEN));
        }
    }

    #[test]
    fn what_only_looks_technical_stays() {
        for text in [
            "LinkedIn: johnsmithpotter, sourcegraph at 073eaa7073eaa7073eaa7073eaa7073eaa707300",
            "turn-01932026-0000-7000-8000-000000002026 and task-for-the-long-weekend-in-the-mountains",
            "sk-learn-pipeline-for-classification-of-glazes, s.getAbsoluteCanonicalPath()",
            "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl",
            "token = readTokenFromTheConfiguration(), https://user:${PASSWORD}@host, http://127.0.0.1:8283/a@b",
            "password = os.environ['DATABASE_PASSWORD_FOR_STAGING']",
        ] {
            assert_eq!(Mask::default().apply(text), text);
        }
    }
}
