//! Encodes our types as D-Bus `a{sv}` dictionaries, which can gain keys without breaking a client.

use std::collections::HashMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use zbus::{OwnedVariant, Signature, Type, Variant};

use super::without_nul;
use crate::base::protocol::Object;

/// D-Bus limits nesting, so a value nested deeper than this is sent as JSON text.
const MAX_DEPTH: usize = 8;

/// Encodes the fields of `T` as a dictionary. A field that is `None` is left out.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Dict<T>(pub T);

impl<T> Type for Dict<T> {
    const SIGNATURE: &'static Signature = <HashMap<String, OwnedVariant>>::SIGNATURE;
}

impl<T: Serialize> Serialize for Dict<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match serde_json::to_value(&self.0) {
            Ok(Value::Object(fields)) => dictionary(&fields).serialize(serializer),
            _ => Err(serde::ser::Error::custom("a dictionary needs named fields")),
        }
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Dict<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let fields = HashMap::<String, OwnedVariant>::deserialize(deserializer)?;
        let fields: Value = fields.into_iter().map(|(key, value)| (key, to_json(&value))).collect();
        serde_path_to_error::deserialize(fields).map(Self).map_err(serde::de::Error::custom)
    }
}

/// Converts JSON to a variant: integers become `x` and other numbers `d`. D-Bus has no null, so a null key or
/// item is left out.
pub fn from_json(value: &Value) -> Option<Variant<'static>> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number.as_i64().map(Variant::from).or(number.as_f64().map(Variant::from))?,
        Value::String(text) => without_nul(text).into(),
        Value::Array(items) if items.iter().all(Value::is_string) => {
            items.iter().filter_map(Value::as_str).map(without_nul).collect::<Vec<_>>().into()
        }
        Value::Array(items) if items.iter().all(Value::is_object) => {
            items.iter().filter_map(Value::as_object).map(dictionary).collect::<Vec<_>>().into()
        }
        Value::Array(items) => items.iter().filter_map(from_json).collect::<Vec<_>>().into(),
        Value::Object(fields) => dictionary(fields).into(),
    })
}

fn dictionary(fields: &Object) -> HashMap<String, Variant<'static>> {
    let variant = |value: &Value| {
        if depth(value) > MAX_DEPTH { Some(value.to_string().into()) } else { from_json(value) }
    };
    fields.iter().filter_map(|(key, value)| Some((without_nul(key), variant(value)?))).collect()
}

fn depth(value: &Value) -> usize {
    let deepest_child = match value {
        Value::Array(items) => items.iter().map(depth).max(),
        Value::Object(fields) => fields.values().map(depth).max(),
        _ => None,
    };
    deepest_child.map_or(0, |levels| levels + 1)
}

pub fn to_json(variant: &Variant<'_>) -> Value {
    match variant {
        Variant::Bool(flag) => (*flag).into(),
        Variant::U8(number) => (*number).into(),
        Variant::I16(number) => (*number).into(),
        Variant::U16(number) => (*number).into(),
        Variant::I32(number) => (*number).into(),
        Variant::U32(number) => (*number).into(),
        Variant::I64(number) => (*number).into(),
        Variant::U64(number) => (*number).into(),
        Variant::F64(number) => (*number).into(),
        Variant::Str(text) => text.as_str().into(),
        Variant::ObjectPath(path) => path.as_str().into(),
        Variant::Signature(signature) => signature.to_string().into(),
        Variant::Variant(inner) => to_json(inner),
        Variant::Array(items) => items.iter().map(to_json).collect(),
        Variant::Structure(fields) => fields.fields().iter().map(to_json).collect(),
        Variant::Dict(pairs) => {
            let name = |key: Value| key.as_str().map_or_else(|| key.to_string(), str::to_owned);
            pairs.iter().map(|(key, value)| (name(to_json(key)), to_json(value))).collect()
        }
        Variant::Fd(_) => Value::Null,
    }
}
