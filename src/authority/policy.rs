//! Whether a caller may do something, must ask, or may not.

use std::collections::BTreeMap;

use super::{Always, Request, Terms};
use crate::config::Verdict;
use crate::protocol::{Caller, Deputy, Effect, Mandate, Refusal, RefusalCode, wire_name};

/// The key that opens well-known secrets. No pattern does.
const SECRETS: &str = "secrets";

/// `Allow` or `Ask`. The policy binds those who act for the owner, not the owner.
pub fn verdict(
    policy: &BTreeMap<String, Verdict>,
    request: &Request<'_>,
    terms: &Terms,
) -> Result<Verdict, Refusal> {
    let Caller::Deputy(Deputy { mandate, .. }) = request.caller else { return Ok(Verdict::Allow) };
    let is_in_scope = mandate.covers(terms.needs);
    let usual = match (terms.effect, mandate) {
        (Effect::Disruptive, _) => Verdict::Ask,
        _ if !is_in_scope => {
            return Err(
                RefusalCode::NotPermitted.because(format!("that needs the scope {}", wire_name(terms.needs)))
            );
        }
        (Effect::Reversible, Mandate::Background) if !terms.suits_background => Verdict::Ask,
        _ => Verdict::Allow,
    };
    // A pattern that fits both names has had its say already.
    let others_only = policy
        .iter()
        .filter(|(pattern, _)| !fits(&pattern.trim().to_lowercase(), &request.method.to_lowercase()));
    let by_other = terms.amounts_to.as_ref().and_then(|other| rule(others_only, other));
    let by_method = rule(policy, request.method).unwrap_or(usual).max(by_other.unwrap_or(Verdict::Allow));
    let by_secrets = if terms.touches_secrets { on_secrets(policy) } else { Verdict::Allow };
    match (by_method, by_secrets) {
        (Verdict::Deny, _) => {
            Err(RefusalCode::NotPermitted.because(format!("the owner's policy denies {}", request.method)))
        }
        (_, Verdict::Deny) => Err(RefusalCode::NotPermitted
            .because("this is where secrets are kept, and the owner's policy does not open them")),
        _ if matches!(terms.always, Always::Never | Always::Lasting(_)) || !is_in_scope => Ok(Verdict::Ask),
        _ if *mandate == Mandate::Rule => Ok(by_secrets),
        _ => Ok(by_method.max(by_secrets)),
    }
}

/// No pattern opens them: they must be named.
pub fn on_secrets(policy: &BTreeMap<String, Verdict>) -> Verdict {
    let named = policy.iter().filter(|(name, _)| name.trim().eq_ignore_ascii_case(SECRETS));
    named.map(|(_, verdict)| *verdict).max().unwrap_or(Verdict::Deny)
}

/// The most specific rule that fits, and of two such the stricter. `memory` also covers `memory.read`.
fn rule<'a>(policy: impl IntoIterator<Item = (&'a String, &'a Verdict)>, method: &str) -> Option<Verdict> {
    let method = method.to_lowercase();
    let family = method.split('.').next().unwrap_or_default();
    let rules = policy.into_iter().map(|(pattern, verdict)| (pattern.trim().to_lowercase(), *verdict));
    let fitting =
        rules.filter(|(pattern, _)| fits(pattern, &method) || pattern.trim_end_matches(".*") == family);
    fitting
        .map(|(pattern, verdict)| (pattern.replace('*', "").len(), verdict))
        .max()
        .map(|(_, verdict)| verdict)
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

    fn decide(policy: &[(&str, Verdict)], caller: &Caller, method: &str, terms: &Terms) -> Verdict {
        let policy = policy.iter().map(|(pattern, verdict)| ((*pattern).to_owned(), *verdict)).collect();
        verdict(&policy, &Request::new(caller, method, &().into()), terms).unwrap_or(Deny)
    }

    fn agent() -> Caller {
        Caller::Deputy(Deputy::default())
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
            let terms = Terms::new(effect, "");
            assert_eq!(decide(&policy, &agent(), method, &terms), expected, "{method}");
            assert_eq!(decide(&policy, &Caller::Owner, method, &terms), Allow);
        }
    }

    #[test]
    fn a_rule_for_the_surface_tool_binds_its_calls_but_loosens_none() {
        let terms = |effect| Terms { amounts_to: Some("surface.call".into()), ..Terms::new(effect, "") };
        for (policy, effect, expected) in [
            (&[("surface", Deny), ("dock.*", Allow)][..], Effect::Reversible, Deny),
            (&[("surface", Allow)], Effect::Disruptive, Ask),
            (&[("*", Deny), ("dock.*", Allow)], Effect::Reversible, Allow),
        ] {
            assert_eq!(decide(policy, &agent(), "dock.pin", &terms(effect)), expected, "{policy:?}");
        }
    }

    #[test]
    fn no_pattern_opens_secrets_or_spares_a_question_that_is_due_each_time() {
        let secret = Terms { touches_secrets: true, ..Terms::new(Effect::Read, "") };
        assert_eq!(decide(&[("*", Allow), ("read", Allow)], &agent(), "read", &secret), Deny);
        assert_eq!(decide(&[("secrets", Ask)], &agent(), "read", &secret), Ask);
        let each_time = Terms { always: Always::Never, ..Terms::new(Effect::Disruptive, "") };
        assert_eq!(decide(&[("bash", Allow)], &agent(), "bash", &each_time), Ask);
    }
}
