//! Decides whether a caller may perform an action, must ask first, or is denied.

use super::secrets::on_secrets;
use super::{AccessRequest, ActionSpec, Always, Secrecy};
use crate::base::config::{MethodPattern, Policy, Verdict};
use crate::base::protocol::{Caller, CallerRole, DelegatedCaller, Effect, Refusal, RefusalCode, wire_name};

/// A rule for the first method of a pair also applies to the listed methods, which have the same effect,
/// unless they have a rule of their own.
const SAME_EFFECT: [(&str, &[&str]); 9] = [
    (
        "memory.write",
        &[
            "memory.append",
            "memory.delete",
            "memory.init",
            "todo.add",
            "todo.done",
            "todo.drop",
            "todo.touch",
        ],
    ),
    ("memory.append", &["memory.write", "memory.replace"]),
    ("memory.read", &["memory.search", "memory.ls", "memory.export", "todo.list"]),
    ("write", &["edit", "bash"]),
    ("edit", &["write", "bash"]),
    ("read", &["grep", "bash"]),
    ("grep", &["bash"]),
    ("list_dir", &["glob", "bash"]),
    ("glob", &["list_dir", "bash"]),
];

/// Returns `Allow` or `Ask`, or a refusal. The policy applies to delegated callers, not to the owner.
pub fn verdict(policy: &Policy, request: &AccessRequest<'_>, spec: &ActionSpec) -> Result<Verdict, Refusal> {
    let Caller::Delegated(DelegatedCaller { role, is_subtask, .. }) = request.caller else {
        return Ok(Verdict::Allow);
    };
    if spec.needs_conversation && (*role != CallerRole::Agent || *is_subtask) {
        return Err(
            RefusalCode::NotPermitted.because("that is only possible in a conversation with the owner")
        );
    }
    let is_in_scope = role.covers(spec.needs);
    // A disruptive action outside the caller's scope is not refused: it needs consent each time.
    if !is_in_scope && spec.effect != Effect::Disruptive {
        let scope = wire_name(spec.needs);
        return Err(RefusalCode::NotPermitted.because(format!("that needs the scope {scope}")));
    }
    let mut by_method = rule(&policy.rules, request.method).unwrap_or(default_verdict(role, spec));
    let mut deciding_method = request.method;
    for (other_verdict, other_method) in rules_of_others(policy, request.method, spec.amounts_to.as_deref()) {
        if other_verdict > by_method {
            by_method = other_verdict;
            deciding_method = other_method;
        }
    }
    let by_secrets = match spec.secrecy {
        Secrecy::None => Verdict::Allow,
        Secrecy::Hidden => on_secrets(policy).unwrap_or(Verdict::Ask),
        Secrecy::Secret => on_secrets(policy).unwrap_or(Verdict::Deny),
    };
    if by_method == Verdict::Deny {
        let reason = if deciding_method == request.method {
            format!("the owner's policy denies {deciding_method}")
        } else {
            format!("the owner's policy denies {deciding_method}, and with it {}", request.method)
        };
        return Err(RefusalCode::NotPermitted.because(reason));
    }
    if by_secrets == Verdict::Deny {
        let reason = "this is where secrets are kept, and the owner's policy does not allow access to them";
        return Err(RefusalCode::NotPermitted.because(reason));
    }
    if matches!(spec.always, Always::Never | Always::Lasting(_)) || !is_in_scope {
        return Ok(Verdict::Ask);
    }
    // The owner approved a rule's calls when the rule was set.
    if *role == CallerRole::Rule {
        return Ok(by_secrets);
    }
    Ok(by_method.max(by_secrets))
}

/// Whether a read with this method would go ahead without a question.
pub fn allows_read(policy: &Policy, method: &str) -> bool {
    let of_others = rules_of_others(policy, method, None).map(|(verdict, _)| verdict);
    rule(&policy.rules, method).into_iter().chain(of_others).all(|verdict| verdict == Verdict::Allow)
}

/// Returns the verdict for a method that the policy has no rule for.
fn default_verdict(role: &CallerRole, spec: &ActionSpec) -> Verdict {
    let is_background_change = *role == CallerRole::Background && spec.effect == Effect::Reversible;
    if spec.effect == Effect::Disruptive || (is_background_change && !spec.suits_background) {
        Verdict::Ask
    } else {
        Verdict::Allow
    }
}

/// Returns the verdict and name of each other method that has the same effect as this action.
fn rules_of_others<'a>(
    policy: &'a Policy,
    method: &'a str,
    amounts_to: Option<&'a str>,
) -> impl Iterator<Item = (Verdict, &'a str)> {
    let has_own_rule = move |other: &str| {
        policy.rules.iter().any(|(pattern, _)| pattern.covers(method) && !pattern.covers(other))
    };
    let alike = SAME_EFFECT
        .iter()
        .filter(move |(other, equivalents)| equivalents.contains(&method) && !has_own_rule(other));
    alike.map(|(other, _)| *other).chain(amounts_to).filter_map(move |other| {
        // A pattern that matches both methods has already been applied.
        let others_only = policy.rules.iter().filter(|(pattern, _)| !pattern.covers(method));
        Some((rule(others_only, other)?, other))
    })
}

/// Returns the verdict of the most specific matching rule, or the stricter one on a tie.
fn rule<'a>(rules: impl IntoIterator<Item = &'a (MethodPattern, Verdict)>, method: &str) -> Option<Verdict> {
    let matching = rules.into_iter().filter(|(pattern, _)| pattern.covers(method));
    matching.map(|(pattern, verdict)| (pattern.specificity(), *verdict)).max().map(|(_, verdict)| verdict)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use Verdict::{Allow, Ask, Deny};

    use super::*;

    fn decide(policy: &[(&str, Verdict)], caller: &Caller, method: &str, spec: &ActionSpec) -> Verdict {
        let table: BTreeMap<_, _> =
            policy.iter().map(|(pattern, verdict)| ((*pattern).to_owned(), *verdict)).collect();
        let policy = table.try_into().unwrap();
        verdict(&policy, &AccessRequest { caller, method, is_undo: false }, spec).unwrap_or(Deny)
    }

    fn agent() -> Caller {
        Caller::Delegated(DelegatedCaller::default())
    }

    #[test]
    fn the_most_specific_rule_wins_and_never_binds_the_owner() {
        let policy = [("dock.*", Deny), ("dock.pin", Allow), ("*.wipe", Allow), ("memory", Ask)];
        for (method, effect, expected) in [
            ("dock.pin", Effect::Reversible, Allow),
            ("dock.unpin", Effect::Reversible, Deny),
            ("dock.wipe", Effect::Disruptive, Deny),
            ("disk.wipe", Effect::Disruptive, Allow),
            ("docks.pin", Effect::Reversible, Allow),
            ("mail.send", Effect::Disruptive, Ask),
            ("memory.read", Effect::Read, Ask),
        ] {
            let spec = ActionSpec::new(effect, "");
            assert_eq!(decide(&policy, &agent(), method, &spec), expected, "{method}");
            assert_eq!(decide(&policy, &Caller::Owner, method, &spec), Allow);
        }
    }

    #[test]
    fn a_rule_for_the_surface_tool_binds_its_calls_but_loosens_none() {
        let spec =
            |effect| ActionSpec { amounts_to: Some("surface.call".into()), ..ActionSpec::new(effect, "") };
        for (policy, effect, expected) in [
            (&[("surface", Deny), ("dock.*", Allow)][..], Effect::Reversible, Deny),
            (&[("surface", Allow)], Effect::Disruptive, Ask),
            (&[("*", Deny), ("dock.*", Allow)], Effect::Reversible, Allow),
        ] {
            assert_eq!(decide(policy, &agent(), "dock.pin", &spec(effect)), expected, "{policy:?}");
        }
    }

    #[test]
    fn a_rule_binds_each_way_to_its_effect_that_has_no_rule_of_its_own() {
        for (policy, method, expected) in [
            (&[("memory.write", Ask)][..], "memory.append", Ask),
            (&[("memory.write", Deny)], "todo.add", Deny),
            (&[("memory.write", Ask)], "memory.search", Allow),
            (&[("memory.write", Ask), ("memory.append", Allow)], "memory.append", Allow),
            (&[("memory.write", Deny), ("todo", Allow)], "todo.add", Allow),
            (&[("memory.read", Deny)], "memory.search", Deny),
            (&[("write", Deny)], "edit", Deny),
            (&[("write", Ask)], "bash", Ask),
            (&[("read", Deny), ("bash", Allow)], "bash", Allow),
            (&[("*", Deny), ("edit", Allow)], "edit", Allow),
        ] {
            assert_eq!(
                decide(policy, &agent(), method, &ActionSpec::new(Effect::Reversible, "")),
                expected,
                "{method} {policy:?}"
            );
        }
    }

    #[test]
    fn no_pattern_opens_secrets_or_spares_a_question_that_is_due_each_time() {
        let secret = ActionSpec { secrecy: Secrecy::Secret, ..ActionSpec::new(Effect::Read, "") };
        assert_eq!(decide(&[("*", Allow), ("read", Allow)], &agent(), "read", &secret), Deny);
        assert_eq!(decide(&[("secrets", Ask)], &agent(), "read", &secret), Ask);
        let hidden = ActionSpec { secrecy: Secrecy::Hidden, ..secret };
        assert_eq!(decide(&[("*", Allow), ("read", Allow)], &agent(), "read", &hidden), Ask);
        let each_time = ActionSpec { always: Always::Never, ..ActionSpec::new(Effect::Disruptive, "") };
        assert_eq!(decide(&[("bash", Allow)], &agent(), "bash", &each_time), Ask);
    }
}
