//! Reads one desktop entry as GLib does.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::keys::Keys;
use crate::base::config::Environment;
use crate::base::{disk, text};

const MAX_FILE_BYTES: usize = 1 << 20;

#[derive(Serialize)]
pub struct App {
    pub id: String,
    /// In the user's language, like the next three fields.
    pub name: String,
    pub generic_name: String,
    pub comment: String,
    pub keywords: Vec<String>,
    pub untranslated_name: String,
    pub icon: String,
    /// Whether menus show it. Others can still be started by their id.
    #[serde(skip)]
    pub is_listed: bool,
    #[serde(skip)]
    pub keys: Keys,
    #[serde(skip)]
    file: PathBuf,
}

impl App {
    /// Returns `None` for a file that is no app's entry, or whose app is not installed. Blocks on disk I/O.
    pub fn read(id: &str, file: &Path, environment: &Environment) -> Option<Self> {
        let locales = environment.locales();
        let bytes = disk::read_at_most(std::fs::File::open(file).ok()?, MAX_FILE_BYTES).ok()??;
        let keys = Keys::parse(&text::normalize(&String::from_utf8_lossy(&bytes)), &locales);
        let is_missing = |program: &str| !program.is_empty() && environment.find_program(program).is_none();
        // People leave `Type` out of entries that they write by hand.
        let is_app = ["Application", ""].contains(&keys.text("Type")) && !keys.text("Name").is_empty();
        if !is_app || keys.is("Hidden") || is_missing(keys.text("TryExec")) {
            return None;
        }
        let translated = |key| keys.translated(key, &locales).to_owned();
        let plain = |key| keys.text(key).to_owned();
        let keywords = format!("{};{}", translated("Keywords"), plain("Keywords"));
        Some(Self {
            id: id.to_owned(),
            name: translated("Name"),
            generic_name: translated("GenericName"),
            comment: translated("Comment"),
            keywords: keywords.split(';').filter(|word| !word.is_empty()).map(str::to_owned).collect(),
            untranslated_name: plain("Name"),
            icon: plain("Icon"),
            is_listed: !keys.is("NoDisplay") && is_for_desktop(&keys, environment),
            keys,
            file: file.to_owned(),
        })
    }

    /// Returns the translated and the untranslated name, in lower case.
    pub fn names(&self) -> [String; 2] {
        [&self.name, &self.untranslated_name].map(|name| name.to_lowercase())
    }

    pub fn folder(&self) -> Option<PathBuf> {
        Some(self.keys.text("Path")).filter(|path| !path.is_empty()).map(PathBuf::from)
    }

    /// Returns the words of the `Exec` line, for a start without files.
    pub fn command(&self) -> Option<Vec<String>> {
        let words = shlex::split(self.keys.text("Exec"))?;
        let words: Vec<_> = words.iter().flat_map(|word| self.expand(word)).collect();
        (!words.is_empty()).then_some(words)
    }

    /// Replaces field codes. A word that asks for a file, such as `--file=%f`, is dropped whole. A word with
    /// spaces may be a shell's script, so it is kept, and what goes into it is quoted.
    fn expand(&self, word: &str) -> Vec<String> {
        if word == "%i" {
            return if self.icon.is_empty() { Vec::new() } else { vec!["--icon".into(), self.icon.clone()] };
        }
        let is_script = word.contains(' ');
        let value = |text: &str| {
            if is_script { shlex::try_quote(text).unwrap_or_default().into_owned() } else { text.to_owned() }
        };
        let mut expanded = String::new();
        let mut characters = word.chars().peekable();
        while let Some(character) = characters.next() {
            match characters.next_if(|code| character == '%' && "%ckfFuUidDnNvm".contains(*code)) {
                None | Some('%') => expanded.push(character),
                Some('c') => expanded += &value(&self.name),
                Some('k') => expanded += &value(&self.file.to_string_lossy()),
                Some(_) if is_script => {}
                Some(_) => return Vec::new(),
            }
        }
        vec![expanded]
    }
}

/// The first of the current desktop's names that the entry mentions decides.
fn is_for_desktop(keys: &Keys, environment: &Environment) -> bool {
    let mut desktops = environment.get("XDG_CURRENT_DESKTOP").into_iter().flat_map(|names| names.split(':'));
    let mentioned = desktops.find(|name| keys.lists("OnlyShowIn", name) || keys.lists("NotShowIn", name));
    mentioned.map_or(keys.text("OnlyShowIn").is_empty(), |name| keys.lists("OnlyShowIn", name))
}

#[cfg(test)]
#[path = "../../../testing/fuzz/desktop_entries.rs"]
mod fuzz;
