//! Changes keys of `config.toml` and keeps the rest as the person wrote it.

use std::io;
use std::path::Path;

use toml_edit::DocumentMut;

use crate::disk::{self, At};
use crate::text;

/// Sets each key of `table`, or removes it where the value is `None`.
pub fn set(file: &Path, table: &str, changes: &[(&str, Option<&str>)]) -> io::Result<()> {
    // A dotfile manager's link stays a link.
    let file = disk::optional(file.canonicalize()).at(file)?.unwrap_or_else(|| file.to_owned());
    let source = text::normalize(&disk::read_text(&file)?.unwrap_or_default());
    let mut document: DocumentMut = source.parse().map_err(io::Error::other).at(&file)?;
    let keys = document.entry(table).or_insert(toml_edit::table()).as_table_like_mut();
    let keys = keys.ok_or_else(|| io::Error::other(format!("{table} is not a table"))).at(&file)?;
    for (key, value) in changes {
        match value {
            Some(value) => *keys.entry(key).or_insert(toml_edit::Item::None) = toml_edit::value(*value),
            None => drop(keys.remove(key)),
        }
    }
    disk::replace(&file, document.to_string())
}
