//! Syncs an agent's profile field by field, so that changes to different fields both stay.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use serde_json::{Value, json};

use super::shared::{self, Outcome};
use crate::base::protocol::{AgentId, AgentSettings, Result};
use crate::mind::agent::Profile;

type Fields = BTreeMap<String, Value>;

/// The one field whose own fields are merged separately, as `llm_config.model` is.
const NESTED: &str = "llm_config";
const NAMES: [&str; 2] = ["name", "former_names"];

/// Returns the fields as the other devices should have them. An `alias` stands for the name in `base`.
pub fn of(profile: &Profile, alias: Option<&String>, base: &Fields) -> Fields {
    let entries = |value: &Value| value.as_object().cloned().unwrap_or_default();
    let mut fields: Fields = entries(&json!(profile)).into_iter().collect();
    let nested = entries(&fields.remove(NESTED).unwrap_or_default());
    fields.extend(nested.into_iter().map(|(key, value)| (format!("{NESTED}.{key}"), value)));
    fields.retain(|key, value| key != "id" && !value.is_null());
    if alias == Some(&profile.name) {
        fields.retain(|key, _| !NAMES.contains(&&**key));
        fields.extend(NAMES.iter().filter_map(|key| Some(((*key).to_owned(), base.get(*key)?.clone()))));
    }
    fields
}

pub fn to_profile(id: &AgentId, fields: &Fields) -> Result<Profile> {
    let mut top = json!({});
    let mut nested = json!({});
    for (key, value) in fields {
        match key.strip_prefix(NESTED).and_then(|rest| rest.strip_prefix('.')) {
            Some(inner) => nested[inner] = value.clone(),
            None => top[key] = value.clone(),
        }
    }
    top[NESTED] = nested;
    top["id"] = json!(id);
    let profile: Profile = serde_json::from_value(top).map_err(io::Error::from)?;
    let name = Some(profile.name.clone());
    profile.with(AgentSettings { name, ..AgentSettings::default() })
}

/// Where both sides changed a field, this device's value stays, since it is sent later.
pub fn merge(base: &Fields, mut ours: Fields, theirs: &Fields) -> Fields {
    for key in base.keys().chain(theirs.keys()).collect::<BTreeSet<_>>() {
        if shared::three_way(base.get(key), ours.get(key), theirs.get(key)) == Outcome::TakeTheirs {
            ours.remove(key);
            ours.extend(theirs.get(key).map(|value| (key.clone(), value.clone())));
        }
    }
    ours
}
