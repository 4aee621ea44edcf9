use serde_json::json;

use super::*;

#[test]
fn arguments_are_checked_against_type_and_range() {
    let check = |declared: Value, given: Value| {
        let mut parameter = json!({"name": "x"});
        parameter.as_object_mut().unwrap().extend(declared.as_object().unwrap().clone());
        let parameters = [serde_json::from_value(parameter).unwrap()];
        parameter::validate(&parameters, &json!({"x": given}), Bounds::Checked)
            .map(|valid| valid["x"].clone())
    };
    let level = || json!({"type": "integer", "min": 0, "max": 100});
    assert_eq!(check(level(), json!("40")), Ok(json!(40)));
    assert_eq!(
        check(level(), json!(101)).unwrap_err(),
        "x: expected a whole number from 0 up to 100, not 101"
    );
    assert!(check(level(), json!(1.5)).is_err());
    assert_eq!(check(json!({"type": "boolean"}), json!("true")), Ok(json!(true)));
    assert_eq!(check(json!({"type": "choice", "options": ["left"]}), json!("Left")), Ok(json!("left")));
    assert!(check(json!({"type": "string"}), json!(7)).is_err());
}

#[test]
fn a_bad_manifest_is_refused_with_the_place_and_the_cause() {
    for (method, expected) in [
        (json!({"effect": "harmless"}), "methods.m.effect: unknown variant `harmless`"),
        (json!({"effect": "read", "when_lockd": "allow"}), "unknown field `when_lockd`"),
        (
            json!({"effect": "read", "expect": {"at": "/a", "equals": "$x"}}),
            "methods.m: expect: $x is not a parameter",
        ),
        (json!({"effect": "reversible", "only_reads": true}), "only_reads is for a disruptive method"),
        (
            json!({"effect": "read", "parameters": [{"name": "x", "type": "string", "max": 3}]}),
            "only a number",
        ),
        (json!({"effect": "read", "undo": {"method": "n"}}), "methods.m: undo: there is no method \"n\""),
    ] {
        let error =
            Manifest::parse(&json!({"surface": "s", "methods": {"m": method}}).to_string()).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}

#[test]
fn a_missing_place_confirms_nothing() {
    let lacks: expect::Expect = serde_json::from_value(json!({"at": "/pinned", "lacks": "$app"})).unwrap();
    let arguments = json!({"app": "foot"});
    assert!(lacks.is_met(&json!({"pinned": ["kitty"]}), &arguments));
    assert!(!lacks.is_met(&json!({"pinned": ["foot"]}), &arguments));
    assert!(!lacks.is_met(&json!({}), &arguments));
}

#[test]
fn a_step_can_pick_a_lists_item_by_its_id() {
    let expect = |json| serde_json::from_value::<expect::Expect>(json).unwrap();
    let has = expect(json!({"at": "/stacks/$stack/members", "contains": "$app"}));
    let lacks = expect(json!({"at": "/stacks/$stack/members", "lacks": "$app"}));
    let state = json!({"stacks": [{"id": "a", "members": []}, {"id": "b", "members": ["foot"]}]});
    for (stack, is_there) in [("a", false), ("b", true), ("emptied", false)] {
        let arguments = json!({"stack": stack, "app": "foot"});
        assert_eq!((has.is_met(&state, &arguments), lacks.is_met(&state, &arguments)), (is_there, !is_there));
    }
}

#[test]
fn every_built_in_manifest_is_sound() {
    for built_in in BUILT_IN {
        let manifest: Manifest = toml::from_str(built_in.manifest).unwrap();
        assert_eq!(manifest.check(), Ok(()), "{}", manifest.surface);
    }
}
