//! Decides whether the allowance of a heartbeat or a rule covers an action.

use super::{ActionSpec, Always, Scope, Secrecy};
use crate::base::host;
use crate::base::protocol::Allowance;

/// An allowance stands in for "always", so it covers nothing that needs consent each time.
pub fn covers(allowance: &Allowance, method: &str, spec: &ActionSpec) -> bool {
    let is_named_tool = allowance.tools.iter().any(|tool| tool.eq_ignore_ascii_case(method));
    let is_named_command =
        spec.script.as_ref().is_some_and(|script| allowance.commands.iter().any(|it| it == script.trim()));
    spec.secrecy == Secrecy::None
        && match &spec.always {
            Always::ThisMethod => is_named_tool || is_named_command,
            Always::Within(scope) => is_named_tool || covers_scope(allowance, scope),
            Always::Lasting(_) | Always::Never => false,
        }
}

pub fn covers_scope(allowance: &Allowance, scope: &Scope) -> bool {
    // A site often redirects between its name with and without `www`.
    let has_host = |name: &str| {
        allowance.hosts.iter().any(|it| it.trim_start_matches("www.") == name.trim_start_matches("www."))
    };
    match scope {
        Scope::Place { method, place } => {
            method == "web.fetch" && host::name_in(place).is_some_and(|it| has_host(&it))
        }
        Scope::Network { places, .. } => places.iter().all(|place| has_host(place)),
        Scope::Folder(folder) => allowance.folders.contains(folder),
        _ => false,
    }
}
