//! Edits keys of a TOML file, preserving the user's formatting and comments.

use std::io;
use std::path::Path;

use toml_edit::{DocumentMut, Item, Table, TableLike};

use crate::base::disk::{self, At};

/// Sets each key of `table`, or removes it where the value is `None`.
pub fn set(file: &Path, table: &str, changes: &[(&str, Option<&str>)]) -> io::Result<()> {
    change(file, table, |keys| {
        for (key, value) in changes {
            match value {
                Some(value) => *keys.entry(key).or_insert(Item::None) = toml_edit::value(*value),
                None => drop(keys.remove(key)),
            }
        }
    })
}

/// Sets the whole of `[table.name]`, or removes it.
pub fn set_table(file: &Path, table: &str, name: &str, inner: Option<Table>) -> io::Result<()> {
    change(file, table, |keys| match inner {
        Some(inner) => drop(keys.insert(name, Item::Table(inner))),
        None => drop(keys.remove(name)),
    })
}

fn change(file: &Path, table: &str, change: impl FnOnce(&mut dyn TableLike)) -> io::Result<()> {
    // Resolve symlinks, so that a dotfile manager's link is not replaced by a plain file.
    let file = disk::optional(file.canonicalize()).at(file)?.unwrap_or_else(|| file.to_owned());
    let source = super::file::text_of(&file)?;
    // The whole error would quote the line, which may hold a secret.
    let parsed = source.parse::<DocumentMut>().map_err(|error| io::Error::other(error.message()));
    let mut document = parsed.at(&file)?;
    let mut new = Table::new();
    new.set_implicit(true);
    let keys = document.entry(table).or_insert(Item::Table(new)).as_table_like_mut();
    change(keys.ok_or_else(|| io::Error::other(format!("{table} is not a table"))).at(&file)?);
    disk::replace(&file, document.to_string())
}
