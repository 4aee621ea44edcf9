//! Splits frontmatter into fields while preserving its exact text.

use std::collections::HashMap;

use crate::base::protocol::Object;

/// The lines of the frontmatter.
#[derive(Default)]
pub struct Header(pub Vec<Field>);

/// A key with all the lines of its value, or else comments and blank lines.
#[derive(Clone)]
pub struct Field {
    pub key: Option<String>,
    pub text: String,
}

impl Header {
    pub fn parse(text: &str) -> Self {
        let is_comment_or_blank = |line: &str| line.trim().is_empty() || line.trim_start().starts_with('#');
        let margin =
            text.lines().find(|line| !is_comment_or_blank(line)).map_or(0, |line| indent(line).len());
        let mut fields = Vec::<Field>::new();
        let mut last_key = None::<usize>;
        for line in text.split_inclusive('\n') {
            let is_deeper = indent(line).len() > margin && !line.trim().is_empty();
            let key = line.split_once(':').map(|(key, _)| key.trim().trim_matches(['"', '\'']));
            match (key.filter(|key| !is_deeper && !key.starts_with(['-', '#'])), last_key) {
                (None, Some(last_key)) if is_deeper || !is_comment_or_blank(line) => {
                    let between: String = fields.drain(last_key + 1..).map(|field| field.text).collect();
                    fields[last_key].text.extend([between.as_str(), line]);
                }
                (key, _) => {
                    last_key = key.map(|_| fields.len()).or(last_key);
                    fields.push(Field { key: key.map(str::to_owned), text: line.to_owned() });
                }
            }
        }
        Self(fields)
    }

    pub fn text(&self) -> String {
        self.0.iter().map(|field| field.text.as_str()).collect()
    }

    /// Converts flow style, such as `{a: 1, b: 2}`, to one key per line.
    /// Returns `None` for other frontmatter.
    pub fn unfolded(&self) -> Option<String> {
        let text = Some(self.text()).filter(|text| text.trim_start().starts_with('{'))?;
        let lines = serde_saphyr::to_string(&serde_saphyr::from_str::<Object>(&text).ok()?).ok()?;
        Some(lines).filter(|lines| lines.ends_with('\n'))
    }

    /// Returns the fields of each key, by its `plain_key`.
    pub fn by_key(&self) -> HashMap<String, Vec<&Field>> {
        let mut fields = HashMap::<_, Vec<_>>::new();
        for (key, field) in self.0.iter().filter_map(|field| Some((field.key.as_ref()?, field))) {
            fields.entry(plain_key(key)).or_default().push(field);
        }
        fields
    }
}

impl Field {
    /// Returns the value as written, without a trailing comment.
    pub fn value(&self) -> &str {
        let value = self.text.split_once(':').unwrap_or_default().1.trim();
        let is_plain = !value.contains(['\n', '"', '\'']);
        value.split_once(" #").filter(|_| is_plain).map_or(value, |(value, _)| value.trim_end())
    }

    pub fn is(&self, key: &str) -> bool {
        self.key.as_ref().is_some_and(|own| same_key(own, key))
    }
}

pub fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// Compares keys ignoring case and separators, since users also write `read_only` as `Read-Only`.
pub fn same_key(a: &str, b: &str) -> bool {
    plain_letters(a).eq(plain_letters(b))
}

/// Returns the one spelling of all the keys that are the `same_key`.
pub fn plain_key(key: &str) -> String {
    plain_letters(key).collect()
}

fn plain_letters(key: &str) -> impl Iterator<Item = char> {
    key.chars().filter(|c| !c.is_whitespace() && !"_-".contains(*c)).flat_map(char::to_lowercase)
}
