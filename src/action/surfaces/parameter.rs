//! The types of a method's parameters, and the check of a caller's arguments against them.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::apps::Apps;
use crate::base::protocol::Object;
use crate::base::text;

const MAX_TEXT_LENGTH: usize = 64 * 1024;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Parameter {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: Type,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    summary: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    min: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    max: Option<f64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    options: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    default: Option<Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Type {
    String,
    Integer,
    Number,
    Boolean,
    Choice,
    /// A name that resolves to an installed desktop id.
    App,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Bounds {
    Kept,
    /// Ignores `min` and `max`, so that an undo can restore any earlier value, such as a volume of 120%.
    Lifted,
}

/// Validates the arguments, and returns them normalised and with defaults filled in.
pub fn validate(
    parameters: &[Parameter],
    given: &Value,
    apps: &Apps,
    bounds: Bounds,
) -> Result<Object, String> {
    let given = given.as_object().ok_or("the arguments must be a JSON object")?;
    if let Some(extra) = given.keys().find(|key| parameters.iter().all(|parameter| parameter.name != **key)) {
        return Err(format!("there is no parameter {extra:?}"));
    }
    let check = |parameter: &Parameter| {
        let name = &parameter.name;
        let value = given.get(name).filter(|value| !value.is_null()).or(parameter.default.as_ref());
        let value = value.ok_or_else(|| format!("{name} is missing"))?;
        let value = parameter.accept(value, apps, bounds).map_err(|fault| format!("{name}: {fault}"))?;
        Ok((name.clone(), value))
    };
    parameters.iter().map(check).collect()
}

impl Parameter {
    /// Rejects an inconsistent declaration, such as one that no argument could satisfy.
    pub fn check(&self) -> Result<(), String> {
        match (self.min, self.max, &self.default) {
            _ if self.kind == Type::Choice && self.options.is_empty() => Err("a choice needs options".into()),
            (Some(_), ..) | (_, Some(_), _) if ![Type::Integer, Type::Number].contains(&self.kind) => {
                Err("only a number has a min or a max".into())
            }
            (Some(min), Some(max), _) if min > max => Err("min is above max".into()),
            (.., Some(default)) if self.kind != Type::App => self
                .accept(default, &Apps::default(), Bounds::Kept)
                .map(drop)
                .map_err(|fault| format!("default: {fault}")),
            _ => Ok(()),
        }
    }

    pub fn is_required(&self) -> bool {
        self.default.is_none()
    }

    pub fn usage(&self) -> String {
        let default = self.default.as_ref().map(|default| format!("{default} if left out"));
        let notes: Vec<_> = [self.wanted()].into_iter().chain(self.summary.clone()).chain(default).collect();
        format!("{:?}: <{}>", self.name, notes.join("; "))
    }

    fn wanted(&self) -> String {
        let bound =
            |word, bound: Option<f64>| bound.map(|bound| format!(" {word} {bound}")).unwrap_or_default();
        let range = bound("from", self.min) + &bound("up to", self.max);
        match self.kind {
            Type::String => "text".into(),
            Type::Integer => format!("a whole number{range}"),
            Type::Number => format!("a number{range}"),
            Type::Boolean => "true or false".into(),
            Type::Choice => format!("one of {}", text::list(&self.options)),
            Type::App => "an app's name".into(),
        }
    }

    fn accept(&self, value: &Value, apps: &Apps, bounds: Bounds) -> Result<Value, String> {
        // Models often quote a number or a boolean, and the meaning is certain.
        let unquoted =
            value.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_else(|| value.clone());
        let is_in_range = |n: f64| self.min.is_none_or(|min| n >= min) && self.max.is_none_or(|max| n <= max);
        let number = unquoted.as_f64().filter(|n| bounds == Bounds::Lifted || is_in_range(*n));
        let accepted = match (self.kind, value.as_str()) {
            (Type::App, Some(name)) => return apps.resolve(name).map(Value::from),
            (Type::String, Some(text)) if text.len() > MAX_TEXT_LENGTH => {
                return Err("it is over 64 KiB".into());
            }
            (Type::String, Some(text)) if !text.contains('\0') => Some(value.clone()),
            (Type::Choice, Some(text)) => {
                self.options.iter().find(|option| option.eq_ignore_ascii_case(text)).cloned().map(Value::from)
            }
            (Type::Boolean, _) => unquoted.as_bool().map(Value::from),
            (Type::Number, _) => number.map(|_| unquoted),
            (Type::Integer, _) => {
                number.filter(|n| n.fract() == 0.0 && n.abs() < 2_f64.powi(53)).map(|n| (n as i64).into())
            }
            _ => None,
        };
        accepted.ok_or_else(|| {
            format!("expected {}, not {}", self.wanted(), text::headline(&value.to_string(), 60))
        })
    }
}
