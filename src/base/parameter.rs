//! The parameters of a tool or of a surface's method, and the validation of arguments against them.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::base::protocol::Object;
use crate::base::text;

const MAX_STRING_BYTES: usize = 64 * 1024;

/// A manifest sets the fields that serde reads. A tool uses the constructors, and can set the others too.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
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
    pub options: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    default: Option<Value>,
    /// Whether the argument may be left out although there is no default.
    #[serde(skip)]
    is_optional: bool,
    /// Whether the schema for a small context window leaves the parameter out. It is still accepted.
    #[serde(skip)]
    pub is_advanced: bool,
    /// Other accepted names, which models know from other programs.
    #[serde(skip)]
    aliases: &'static [&'static str],
    /// Groups of words that each stand for the one option among them.
    #[serde(skip)]
    synonyms: &'static [&'static [&'static str]],
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Type {
    /// Text that fits on a command line: at most 64 KiB, and no NUL.
    String,
    Integer,
    Number,
    Boolean,
    Choice,
    /// A name, which the surface resolves to an installed desktop id.
    App,
    /// Any text. A number counts as its digits.
    #[default]
    #[serde(skip_deserializing)]
    Text,
    #[serde(skip_deserializing)]
    Object,
    #[serde(skip_deserializing)]
    Texts,
    #[serde(skip_deserializing)]
    Objects,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Bounds {
    Checked,
    /// Ignores `min` and `max`, so that an undo can restore any earlier value, such as a volume of 120%.
    Ignored,
}

/// Validates the arguments, and returns them normalised and with defaults filled in. A null counts as left out.
pub fn validate(parameters: &[Parameter], given: &Value, bounds: Bounds) -> Result<Object, String> {
    let given = given.as_object().ok_or("the arguments must be a JSON object")?;
    let mut valid = Object::new();
    for (name, value) in given.iter().filter(|(_, value)| !value.is_null()) {
        let parameter = parameters.iter().find(|it| it.name == *name || it.aliases.contains(&name.as_str()));
        let parameter = parameter.ok_or_else(|| unknown_name(name, parameters))?;
        valid.insert(parameter.name.clone(), parameter.accept(value, bounds)?);
    }
    for parameter in parameters.iter().filter(|it| !it.is_optional) {
        if !valid.contains_key(&parameter.name) {
            let default =
                parameter.default.as_ref().ok_or_else(|| format!("{} is missing", parameter.name))?;
            valid.insert(parameter.name.clone(), parameter.accept(default, bounds)?);
        }
    }
    Ok(valid)
}

fn unknown_name(name: &str, parameters: &[Parameter]) -> String {
    let known = text::list(parameters.iter().map(|parameter| &parameter.name));
    if known.is_empty() {
        return format!("there is no parameter {name:?}");
    }
    format!("there is no parameter {name:?}, only {known}")
}

/// The constructors make an optional parameter.
impl Parameter {
    fn new(kind: Type, name: &str, summary: &str) -> Self {
        Self { name: name.to_owned(), kind, is_optional: true, ..Self::default() }.described(summary)
    }

    pub fn text(name: &str, summary: &str) -> Self {
        Self::new(Type::Text, name, summary)
    }

    /// A whole number that is not negative.
    pub fn number(name: &str, summary: &str) -> Self {
        Self { min: Some(0.0), ..Self::new(Type::Integer, name, summary) }
    }

    pub fn flag(name: &str, summary: &str) -> Self {
        Self::new(Type::Boolean, name, summary)
    }

    pub fn choice(name: &str, options: &[&str]) -> Self {
        Self {
            options: options.iter().copied().map(str::to_owned).collect(),
            ..Self::new(Type::Choice, name, "")
        }
    }

    pub fn object(name: &str, summary: &str) -> Self {
        Self::new(Type::Object, name, summary)
    }

    pub fn texts(name: &str, summary: &str) -> Self {
        Self::new(Type::Texts, name, summary)
    }

    pub fn objects(name: &str, summary: &str) -> Self {
        Self::new(Type::Objects, name, summary)
    }

    pub fn described(self, summary: &str) -> Self {
        Self { summary: (!summary.is_empty()).then(|| summary.to_owned()), ..self }
    }

    pub fn aliases(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    pub fn synonyms(self, synonyms: &'static [&'static [&'static str]]) -> Self {
        Self { synonyms, ..self }
    }

    pub fn advanced(self) -> Self {
        Self { is_advanced: true, ..self }
    }

    pub fn required(self) -> Self {
        Self { is_optional: false, ..self }
    }
}

impl Parameter {
    /// Rejects an inconsistent declaration, such as one that no argument could satisfy.
    pub fn check(&self) -> Result<(), String> {
        if self.kind == Type::Choice && self.options.is_empty() {
            return Err("a choice needs options".into());
        }
        let is_numeric = matches!(self.kind, Type::Integer | Type::Number);
        if !is_numeric && (self.min.is_some() || self.max.is_some()) {
            return Err("only a number has a min or a max".into());
        }
        if let (Some(min), Some(max)) = (self.min, self.max)
            && min > max
        {
            return Err("min is above max".into());
        }
        if let Some(default) = &self.default {
            self.accept(default, Bounds::Checked).map_err(|error| format!("default: {error}"))?;
        }
        Ok(())
    }

    pub fn is_required(&self) -> bool {
        self.default.is_none() && !self.is_optional
    }

    /// Describes the parameter in a few words, for a list of methods.
    pub fn usage(&self) -> String {
        let default = self.default.as_ref().map(|default| format!("{default} if left out"));
        let notes: Vec<_> =
            [self.expected()].into_iter().chain(self.summary.clone()).chain(default).collect();
        format!("{:?}: <{}>", self.name, notes.join("; "))
    }

    /// Returns the JSON schema that a model is shown.
    pub fn schema(&self, with_summary: bool) -> Value {
        let mut schema = match self.kind {
            Type::String | Type::Text | Type::App => json!({"type": "string"}),
            Type::Choice => json!({"type": "string", "enum": self.options}),
            Type::Integer => json!({"type": "integer"}),
            Type::Number => json!({"type": "number"}),
            Type::Boolean => json!({"type": "boolean"}),
            Type::Object => json!({"type": "object"}),
            Type::Texts => json!({"type": "array", "items": {"type": "string"}}),
            Type::Objects => json!({"type": "array", "items": {"type": "object"}}),
        };
        if with_summary && let Some(summary) = self.summary.as_deref() {
            schema["description"] = summary.into();
        }
        schema
    }

    fn expected(&self) -> String {
        let bound =
            |word, bound: Option<f64>| bound.map(|bound| format!(" {word} {bound}")).unwrap_or_default();
        let range = bound("from", self.min) + &bound("up to", self.max);
        match self.kind {
            Type::String | Type::Text => "text".into(),
            Type::Integer => format!("a whole number{range}"),
            Type::Number => format!("a number{range}"),
            Type::Boolean => "true or false".into(),
            Type::Choice => format!("one of {}", text::list(&self.options)),
            Type::App => "an app's name".into(),
            Type::Object => "an object".into(),
            Type::Texts | Type::Objects => "a list".into(),
        }
    }

    fn accept(&self, value: &Value, bounds: Bounds) -> Result<Value, String> {
        let name = &self.name;
        if self.kind == Type::String && value.as_str().is_some_and(|text| text.len() > MAX_STRING_BYTES) {
            return Err(format!("{name}: it is over 64 KiB"));
        }
        self.convert(value, bounds).ok_or_else(|| {
            let given = text::headline(&value.to_string(), 60);
            match self.kind {
                Type::Choice => format!("{name} must be {}, not {given}", self.expected()),
                _ => format!("{name}: expected {}, not {given}", self.expected()),
            }
        })
    }

    /// Returns the value in this parameter's type, if its meaning is certain.
    fn convert(&self, value: &Value, bounds: Bounds) -> Option<Value> {
        // Models often put a number, a boolean or an object in quotes.
        let unquoted = || {
            value.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_else(|| value.clone())
        };
        let is_in_range = |n: &f64| {
            bounds == Bounds::Ignored
                || (self.min.is_none_or(|min| *n >= min) && self.max.is_none_or(|max| *n <= max))
        };
        match self.kind {
            Type::Text if value.is_number() => Some(value.to_string().into()),
            Type::Text | Type::App => value.as_str().map(Value::from),
            Type::String => value.as_str().filter(|text| !text.contains('\0')).map(Value::from),
            Type::Choice => self.option_named(value.as_str()?).map(Value::from),
            Type::Boolean => Some(unquoted()).filter(Value::is_boolean),
            Type::Object => Some(unquoted()).filter(Value::is_object),
            Type::Texts | Type::Objects => Some(unquoted()).filter(Value::is_array),
            Type::Number => Some(unquoted()).filter(|it| it.as_f64().is_some_and(|n| is_in_range(&n))),
            Type::Integer => {
                let is_whole = |n: &f64| n.fract() == 0.0 && n.abs() < 2_f64.powi(53);
                unquoted().as_f64().filter(is_in_range).filter(is_whole).map(|n| (n as i64).into())
            }
        }
    }

    fn option_named(&self, word: &str) -> Option<&str> {
        let word = word.trim().to_ascii_lowercase();
        let synonyms = self.synonyms.iter().find(|group| group.contains(&word.as_str()));
        let options = || self.options.iter().map(String::as_str);
        options()
            .find(|option| option.eq_ignore_ascii_case(&word))
            .or_else(|| options().find(|option| synonyms.is_some_and(|group| group.contains(option))))
    }
}
