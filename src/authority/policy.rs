//! Whether a caller may do something, must ask, or may not.

use std::collections::BTreeMap;

use crate::config::Verdict;
use crate::protocol::{Caller, Effect};

/// The policy binds those who act for the owner, not the owner.
pub fn verdict(policy: &BTreeMap<String, Verdict>, caller: &Caller, method: &str, effect: Effect) -> Verdict {
    match (caller, effect) {
        (Caller::Owner, _) => Verdict::Allow,
        (Caller::Agent { .. }, Effect::Read | Effect::Reversible) => {
            rule(policy, method).unwrap_or(Verdict::Allow)
        }
        (Caller::Agent { .. }, Effect::Disruptive) => rule(policy, method).unwrap_or(Verdict::Ask),
    }
}

/// The most specific rule that fits, and of two such the stricter.
fn rule(policy: &BTreeMap<String, Verdict>, method: &str) -> Option<Verdict> {
    let fitting =
        policy.iter().filter(|(pattern, _)| fits(&pattern.trim().to_lowercase(), &method.to_lowercase()));
    let ranked = fitting.map(|(pattern, verdict)| (pattern.replace('*', "").len(), *verdict));
    ranked.max().map(|(_, verdict)| verdict)
}

fn fits(pattern: &str, method: &str) -> bool {
    match pattern.split_once('*') {
        None => pattern == method,
        Some((start, rest)) => method.strip_prefix(start).is_some_and(|tail| {
            (0..=tail.len()).filter_map(|skip| tail.get(skip..)).any(|tail| fits(rest, tail))
        }),
    }
}

#[cfg(test)]
mod tests {
    use Verdict::{Allow, Ask, Deny};

    use super::*;

    #[test]
    fn the_most_specific_rule_wins_and_never_binds_the_owner() {
        let policy = [("dock.*", Deny), ("dock.pin", Allow), ("*.wipe", Allow)];
        let policy = policy.into_iter().map(|(pattern, verdict)| (pattern.to_owned(), verdict)).collect();
        let agent = Caller::Agent { id: "a".into(), turn: "t".into() };
        for (method, effect, expected) in [
            ("dock.pin", Effect::Reversible, Allow),
            ("dock.unpin", Effect::Reversible, Deny),
            ("dock.wipe", Effect::Disruptive, Deny),
            ("disk.wipe", Effect::Disruptive, Allow),
            ("docks.pin", Effect::Reversible, Allow),
            ("mail.send", Effect::Disruptive, Ask),
        ] {
            assert_eq!(verdict(&policy, &agent, method, effect), expected, "{method}");
            assert_eq!(verdict(&policy, &Caller::Owner, method, effect), Allow);
        }
    }
}
