//! The keys of a desktop entry's main group. As in GLib, a fault in one value does not cost the others.

use std::collections::HashMap;

pub struct Keys(HashMap<String, String>);

impl Keys {
    /// Keeps only the translations for `locales`, since an entry may have a hundred.
    pub fn parse(text: &str, locales: &[String]) -> Self {
        let is_wanted = |key: &str| {
            key.split_once('[')
                .is_none_or(|(_, locale)| locales.iter().any(|it| locale.strip_suffix(']') == Some(it)))
        };
        let lines = text.lines().map(str::trim).skip_while(|line| *line != "[Desktop Entry]").skip(1);
        let lines = lines.take_while(|line| !line.starts_with('[')).filter(|line| !line.starts_with('#'));
        let pairs =
            lines.filter_map(|line| line.split_once('=')).filter(|(key, _)| is_wanted(key.trim_end()));
        Self(pairs.map(|(key, value)| (key.trim_end().to_owned(), unescape(value.trim_start()))).collect())
    }

    /// Returns `""` for a key that is not there.
    pub fn text(&self, key: &str) -> &str {
        self.0.get(key).map_or("", String::as_str)
    }

    pub fn translated(&self, key: &str, locales: &[String]) -> &str {
        locales
            .iter()
            .find_map(|locale| self.0.get(&format!("{key}[{locale}]")))
            .map_or(self.text(key), String::as_str)
    }

    pub fn is(&self, key: &str) -> bool {
        ["true", "1"].contains(&self.text(key))
    }

    pub fn lists(&self, key: &str, item: &str) -> bool {
        self.text(key).split(';').any(|it| it == item)
    }
}

/// Any other escape stays, for the quoting of `Exec`.
fn unescape(value: &str) -> String {
    let part =
        |part: &str| part.replace("\\s", " ").replace("\\n", "\n").replace("\\t", "\t").replace("\\r", "\r");
    value.split("\\\\").map(part).collect::<Vec<_>>().join("\\")
}
