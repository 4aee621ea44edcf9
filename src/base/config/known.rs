//! The keys that the config has, and which of them a wrong one was meant to be.

use serde_json::Value;

use super::Config;
use super::fault::GROUPS;
use crate::base::text;

/// Returns the tree of valid keys. It is derived from the config types, so the two cannot drift apart.
pub fn keys(config: &Config) -> Value {
    let mut known = serde_json::to_value(config).unwrap_or_default();
    // The keys that choose models are valid only in `[bifrost]`.
    let providers = known["providers"].as_object_mut().into_iter().flat_map(|all| all.values_mut());
    for provider in providers.filter_map(Value::as_object_mut) {
        provider.retain(|key, _| !key.ends_with("_model") && key != "fallback_models");
    }
    known
}

/// Returns the key in `siblings` that `name` is, give or take a slip of the fingers.
pub fn spelt<'a>(name: &str, siblings: &'a Value) -> Option<&'a str> {
    let (name, max_slips) = (name.to_lowercase(), if name.len() < 6 { 1 } else { 2 });
    let all = siblings.as_object()?.keys().map(|key| (strsim::osa_distance(&name, key), key.as_str()));
    all.min().filter(|(slips, _)| *slips <= max_slips).map(|(_, key)| key)
}

/// Returns as much of a written key as can be recognised.
pub fn recognise(written: &[String], mut known: &Value) -> Vec<String> {
    let mut key = Vec::<String>::new();
    for part in written {
        let is_own_name = matches!(&key[..], [group] if GROUPS.contains(&&**group));
        let Some(name) = is_own_name.then_some(&**part).or_else(|| spelt(part, known)) else { break };
        key.push(name.to_owned());
        known = &known[name];
    }
    key
}

/// Returns the tables that have a key of this name.
pub fn tables_with(name: &str) -> Vec<String> {
    let known = keys(&Config::default());
    let tables = known.as_object().into_iter().flatten();
    tables.filter(|(_, keys)| keys.get(name).is_some()).map(|(table, _)| table.clone()).collect()
}

/// Says what an unknown key may have been meant to be. If nothing is close, it lists the keys of its table.
pub fn advice(name: &str, siblings: &Value, prefix: &str) -> String {
    let keys: Vec<_> = siblings.as_object().into_iter().flatten().map(|(key, _)| key.as_str()).collect();
    let longer = keys.iter().copied().filter(|key| key.split('_').any(|word| word == name));
    let here: Vec<_> = spelt(name, siblings).map_or_else(|| longer.collect(), |key| vec![key]);
    match (&here[..], &tables_with(name)[..]) {
        ([], [table]) => format!("did you mean {table}.{name}?"),
        ([], _) => format!("the keys there are {}", text::list(keys)),
        (here, _) => {
            let here: Vec<_> = here.iter().map(|key| format!("{prefix}{key}")).collect();
            format!("did you mean {}?", here.join(" or "))
        }
    }
}
