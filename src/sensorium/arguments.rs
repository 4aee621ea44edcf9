//! A tool's parameters: the schema that the model sees, and the check of what it sends.

use serde_json::{Value, json};

use super::About;
use crate::protocol::Object;
use crate::text;

pub struct Parameter {
    name: &'static str,
    shape: Shape,
    description: &'static str,
    is_required: bool,
}

#[derive(Clone, Copy)]
enum Shape {
    Text,
    Choice(&'static [&'static str]),
    Object,
}

impl Parameter {
    pub const fn text(name: &'static str, description: &'static str) -> Self {
        Self { name, shape: Shape::Text, description, is_required: false }
    }

    pub const fn choice(name: &'static str, options: &'static [&'static str]) -> Self {
        Self { shape: Shape::Choice(options), ..Self::text(name, "") }
    }

    pub const fn object(name: &'static str, description: &'static str) -> Self {
        Self { shape: Shape::Object, ..Self::text(name, description) }
    }

    pub const fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    fn schema(&self) -> Value {
        let mut schema = match self.shape {
            Shape::Text => json!({"type": "string"}),
            Shape::Choice(options) => json!({"type": "string", "enum": options}),
            Shape::Object => json!({"type": "object"}),
        };
        if !self.description.is_empty() {
            schema["description"] = self.description.into();
        }
        schema
    }

    /// Lenient where the meaning is certain: a number for text, an object inside a string.
    fn accept(&self, value: Value) -> Result<Value, String> {
        let name = self.name;
        match (self.shape, value) {
            (Shape::Text, text @ Value::String(_)) => Ok(text),
            (Shape::Text, Value::Number(number)) => Ok(number.to_string().into()),
            (Shape::Text, _) => Err(format!("{name} must be text")),
            (Shape::Choice(options), value) => {
                let given = value.as_str().unwrap_or_default().trim().to_lowercase();
                let fault = || format!("{name} must be one of {}, not {value}", text::list(options));
                options.contains(&given.as_str()).then(|| given.into()).ok_or_else(fault)
            }
            (Shape::Object, value) => {
                let unquoted = value.as_str().and_then(|text| serde_json::from_str(text).ok());
                Some(unquoted.unwrap_or(value))
                    .filter(Value::is_object)
                    .ok_or(format!("{name} must be an object"))
            }
        }
    }
}

pub fn schema(parameters: &[Parameter]) -> Value {
    let properties: Object =
        parameters.iter().map(|parameter| (parameter.name.to_owned(), parameter.schema())).collect();
    let required: Vec<_> =
        parameters.iter().filter(|parameter| parameter.is_required).map(|parameter| parameter.name).collect();
    json!({"type": "object", "properties": properties, "required": required})
}

/// Arguments that fit their tool's parameters.
pub struct Arguments {
    about: &'static About,
    values: Object,
}

impl Arguments {
    pub(super) fn parse(about: &'static About, json: &str) -> Result<Self, String> {
        let mut arguments = Self { about, values: Object::new() };
        let given: Object = serde_json::from_str(if json.trim().is_empty() { "{}" } else { json })
            .map_err(|error| arguments.wrong(&format!("The arguments are not a JSON object ({error})")))?;
        for (name, value) in given.into_iter().filter(|(_, value)| !value.is_null()) {
            let Some(parameter) = about.parameters.iter().find(|parameter| parameter.name == name) else {
                let known = text::list(about.parameters.iter().map(|parameter| parameter.name));
                return Err(arguments.wrong(&format!("There is no parameter {name:?}, only {known}")));
            };
            let value = parameter.accept(value).map_err(|fault| arguments.wrong(&fault))?;
            arguments.values.insert(name, value);
        }
        for parameter in about.parameters.iter().filter(|parameter| parameter.is_required) {
            arguments.need(parameter.name)?;
        }
        Ok(arguments)
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.values.get(name)?.as_str()
    }

    /// Text that this call cannot do without.
    pub fn need(&self, name: &str) -> Result<&str, String> {
        self.text(name).ok_or_else(|| self.wrong(&format!("{name} is missing")))
    }

    pub fn object(&self, name: &str) -> Value {
        self.values.get(name).cloned().unwrap_or_else(|| json!({}))
    }

    fn wrong(&self, fault: &str) -> String {
        format!("{fault}. Call {} like this: {}", self.about.name, self.about.example)
    }
}
