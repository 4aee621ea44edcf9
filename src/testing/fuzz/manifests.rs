//! Fuzzes the manifests that programs register.

use serde_json::json;

use super::Manifest;
use super::inverse::ObservedCall;
use crate::testing::fuzz;

const DOCK: &str = r#"{"surface": "dock", "summary": "Apps", "methods": {
    "pin": {"parameters": [{"name": "app", "type": "app"}, {"name": "at", "type": "integer", "min": 0, "max": 9, "default": 1}],
        "effect": "reversible", "when_locked": "allow", "timeout": 3, "expect": {"at": "/pinned", "contains": "$app", "within": 1},
        "undo": {"method": "show", "arguments": {"how": "$before/how"}}},
    "show": {"parameters": [{"name": "how", "type": "choice", "options": ["big", "small"]}], "effect": "read"}}}"#;

/// Runs each method's usage, timeout, undo and expectation logic, as a real call would.
pub(super) fn exercise(manifest: &Manifest) {
    let arguments = json!({"app": "foot", "at": 1});
    let state = json!({"pinned": ["foot"], "how": "big"});
    assert_eq!(manifest.usage().len(), manifest.methods.len());
    for method in manifest.methods.values() {
        assert!(method.timeout().as_secs() <= 30);
        let expect = method.expect.as_ref();
        let seen =
            ObservedCall { arguments: &arguments, expect, before: &state, after: &state, result: &state };
        if let Some((given, _)) = method.undo.as_ref().and_then(|undo| undo.resolve(&seen)) {
            assert!(given.is_object());
        }
        if let Some(expect) = expect {
            let is_met = [&state, &json!(null)].map(|state| expect.is_met(state, &arguments));
            assert!(expect.at.is_empty() || !is_met[1], "a place that the state lacks meets nothing");
        }
    }
}

#[test]
fn a_manifest_that_is_taken_can_be_called_and_handed_on() {
    assert!(Manifest::parse(DOCK).is_ok());
    fuzz::run_on_text(2000, &[DOCK], |json| {
        let Ok(manifest) = Manifest::parse(json) else { return };
        exercise(&manifest);
        assert_eq!(Manifest::parse(&json!(manifest).to_string()).unwrap().usage(), manifest.usage());
    });
}
