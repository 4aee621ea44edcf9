//! Tool parameters: the schema that the model sees, and the validation of the arguments that it sends.

use serde_json::{Value, json};

use super::Tool;
use super::ToolInfo;
use crate::action::authority::ActionSpec;
use crate::base::protocol::{Access, Effect, Object};
use crate::base::text;

/// Groups of command names that models use interchangeably. No tool offers two from the same group.
const SYNONYMS: [&[&str]; 5] = [
    &["add", "append", "remind", "create", "new", "save", "remember"],
    &["cancel", "drop"],
    &["done", "complete", "finish"],
    &["list", "ls"],
    &["search", "find", "recall"],
];

pub struct Parameter {
    name: &'static str,
    shape: Shape,
    description: &'static str,
    is_required: bool,
    /// Whether the parameter is left out of the schema for a small window. It is still accepted.
    is_advanced: bool,
    /// Other accepted names, which models know from other programs.
    aliases: &'static [&'static str],
}

#[derive(Clone, Copy)]
enum Shape {
    Text,
    Number,
    Flag,
    Choice(&'static [&'static str]),
    Object,
    /// A list of objects.
    List,
}

impl ToolInfo {
    pub(super) fn commands(&self) -> &'static [&'static str] {
        match self.parameters.iter().find(|it| it.name == "command").map(|it| it.shape) {
            Some(Shape::Choice(commands)) => commands,
            _ => &[],
        }
    }
}

impl Parameter {
    pub const fn text(name: &'static str, description: &'static str) -> Self {
        Self { name, shape: Shape::Text, description, is_required: false, is_advanced: false, aliases: &[] }
    }

    pub const fn choice(name: &'static str, options: &'static [&'static str]) -> Self {
        Self { shape: Shape::Choice(options), ..Self::text(name, "") }
    }

    pub const fn object(name: &'static str, description: &'static str) -> Self {
        Self { shape: Shape::Object, ..Self::text(name, description) }
    }

    pub const fn list(name: &'static str, description: &'static str) -> Self {
        Self { shape: Shape::List, ..Self::text(name, description) }
    }

    pub const fn number(name: &'static str, description: &'static str) -> Self {
        Self { shape: Shape::Number, ..Self::text(name, description) }
    }

    pub const fn flag(name: &'static str, description: &'static str) -> Self {
        Self { shape: Shape::Flag, ..Self::text(name, description) }
    }

    pub const fn described(self, description: &'static str) -> Self {
        Self { description, ..self }
    }

    pub const fn or(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    pub const fn advanced(self) -> Self {
        Self { is_advanced: true, ..self }
    }

    pub const fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    fn schema(&self, is_described: bool) -> Value {
        let mut schema = match self.shape {
            Shape::Text => json!({"type": "string"}),
            Shape::Choice(options) => json!({"type": "string", "enum": options}),
            Shape::Number => json!({"type": "integer"}),
            Shape::Flag => json!({"type": "boolean"}),
            Shape::Object => json!({"type": "object"}),
            Shape::List => json!({"type": "array", "items": {"type": "object"}}),
        };
        if is_described && !self.description.is_empty() {
            schema["description"] = self.description.into();
        }
        schema
    }

    /// Validates a value, and converts it where the meaning is certain, such as a number given for text or an
    /// object encoded in a string.
    fn accept(&self, value: Value) -> Result<Value, String> {
        let name = self.name;
        match (self.shape, value) {
            (Shape::Text, text @ Value::String(_)) => Ok(text),
            (Shape::Text, Value::Number(number)) => Ok(number.to_string().into()),
            (Shape::Text, _) => Err(format!("{name} must be text")),
            (Shape::Choice(options), value) => {
                let given = value.as_str().unwrap_or_default().trim().to_lowercase();
                let fault = || format!("{name} must be one of {}, not {value}", text::list(options));
                let is_meant = |option: &&&str| {
                    SYNONYMS.iter().any(|alike| alike.contains(*option) && alike.contains(&given.as_str()))
                };
                let exact = options.iter().find(|option| **option == given);
                exact
                    .or_else(|| options.iter().find(is_meant))
                    .map(|option| (*option).into())
                    .ok_or_else(fault)
            }
            (shape, value) => {
                let value = value.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or(value);
                let (fits, wanted) = match shape {
                    Shape::Number => (value.is_u64(), "a whole number"),
                    Shape::Flag => (value.is_boolean(), "true or false"),
                    Shape::List => (value.is_array(), "a list"),
                    _ => (value.is_object(), "an object"),
                };
                fits.then_some(value).ok_or(format!("{name} must be {wanted}"))
            }
        }
    }
}

pub fn schema(parameters: &[Parameter], with_advanced: bool, is_described: bool) -> Value {
    let shown = parameters.iter().filter(|parameter| with_advanced || !parameter.is_advanced);
    let properties: Object =
        shown.map(|parameter| (parameter.name.to_owned(), parameter.schema(is_described))).collect();
    let required: Vec<_> =
        parameters.iter().filter(|parameter| parameter.is_required).map(|parameter| parameter.name).collect();
    let mut schema = json!({"type": "object", "properties": properties});
    if !required.is_empty() {
        schema["required"] = required.into();
    }
    schema
}

/// A call's arguments, validated against its tool's parameters.
pub struct Arguments {
    tool: &'static dyn Tool,
    values: Object,
}

impl Arguments {
    pub(super) fn parse(tool: &'static dyn Tool, json: &str) -> Result<Self, String> {
        let about = tool.about();
        let mut arguments = Self { tool, values: Object::new() };
        let given: Object = serde_json::from_str(if json.trim().is_empty() { "{}" } else { json })
            .map_err(|error| arguments.wrong(&format!("The arguments are not a JSON object ({error})")))?;
        for (name, value) in given.into_iter().filter(|(_, value)| !value.is_null()) {
            let Some(parameter) = about
                .parameters
                .iter()
                .find(|parameter| parameter.name == name || parameter.aliases.contains(&name.as_str()))
            else {
                let known = text::list(about.parameters.iter().map(|parameter| parameter.name));
                return Err(arguments.wrong(&format!("There is no parameter {name:?}, only {known}")));
            };
            let value = parameter.accept(value).map_err(|fault| arguments.wrong(&fault))?;
            arguments.values.insert(parameter.name.into(), value);
        }
        for parameter in about.parameters.iter().filter(|parameter| parameter.is_required) {
            arguments.need(parameter.name)?;
        }
        Ok(arguments)
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.values.get(name)?.as_str()
    }

    /// Returns a required text argument, or an error for the model if it is missing.
    pub fn need(&self, name: &str) -> Result<&str, String> {
        self.text(name).ok_or_else(|| self.wrong(&format!("{name} is missing")))
    }

    pub fn number(&self, name: &str) -> Option<usize> {
        self.values.get(name)?.as_u64()?.try_into().ok()
    }

    pub fn flag(&self, name: &str) -> bool {
        self.values.get(name) == Some(&Value::Bool(true))
    }

    /// Returns the call's name in the policy and the trail, such as `bash` or `memory.write`.
    pub fn method(&self) -> String {
        let about = self.tool.about();
        match self.text("command").filter(|_| !about.commands().is_empty()) {
            Some(command) => format!("{}.{command}", about.name),
            None => about.name.to_owned(),
        }
    }

    /// Returns an action spec whose summary is just the method and its arguments.
    pub fn spec(&self, effect: Effect) -> ActionSpec {
        ActionSpec::new(effect, format!("{} {}", self.method(), self.to_json()))
    }

    pub fn scope(&self, effect: Effect) -> Access {
        self.tool.needs(effect)
    }

    pub fn to_json(&self) -> Value {
        self.values.clone().into()
    }

    pub fn object(&self, name: &str) -> Value {
        self.values.get(name).cloned().unwrap_or_else(|| json!({}))
    }

    pub fn list(&self, name: &str) -> &[Value] {
        self.values.get(name).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    fn wrong(&self, fault: &str) -> String {
        let about = self.tool.about();
        format!("{fault}. Call {} like this: {}", about.name, about.example)
    }
}
