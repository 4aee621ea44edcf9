//! Reads one desktop entry as GLib does.

use std::path::{Path, PathBuf};

use freedesktop_desktop_entry::DesktopEntry;
use serde::Serialize;

use crate::base::config::Environment;
use crate::base::disk;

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
    pub entry: DesktopEntry,
}

impl App {
    /// Returns `None` for a file that is no app's entry, or whose app is not installed. Blocks on disk I/O.
    pub fn read(id: &str, file: &Path, environment: &Environment) -> Option<Self> {
        let locales = environment.locales();
        let entry = DesktopEntry::from_str(file, &disk::read_text(file).ok()??, Some(&locales)).ok()?;
        let is_missing = |program: &str| !program.is_empty() && environment.find_program(program).is_none();
        if entry.type_() != Some("Application") || entry.hidden() || entry.try_exec().is_some_and(is_missing)
        {
            return None;
        }
        let translated = |key| entry.desktop_entry_localized(key, &locales).unwrap_or_default().into_owned();
        let plain = |key| entry.desktop_entry(key).unwrap_or_default().to_owned();
        let keywords = format!("{};{}", translated("Keywords"), plain("Keywords"));
        Some(Self {
            id: id.to_owned(),
            name: translated("Name"),
            generic_name: translated("GenericName"),
            comment: translated("Comment"),
            keywords: keywords.split(';').filter(|word| !word.is_empty()).map(str::to_owned).collect(),
            untranslated_name: plain("Name"),
            icon: plain("Icon"),
            is_listed: !entry.no_display() && is_for_desktop(&entry, environment),
            entry,
        })
    }

    /// Returns the translated and the untranslated name, in lower case.
    pub fn names(&self) -> [String; 2] {
        [&self.name, &self.untranslated_name].map(|name| name.to_lowercase())
    }

    pub fn field(&self, key: &str) -> &str {
        self.entry.desktop_entry(key).unwrap_or_default()
    }

    pub fn folder(&self) -> Option<PathBuf> {
        self.entry.path().map(PathBuf::from)
    }

    /// Returns the words of the `Exec` line, for a start without files.
    pub fn command(&self) -> Option<Vec<String>> {
        let words = shlex::split(self.field("Exec"))?;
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
                Some('k') => expanded += &value(&self.entry.path.to_string_lossy()),
                Some(_) if is_script => {}
                Some(_) => return Vec::new(),
            }
        }
        vec![expanded]
    }
}

/// The first of the current desktop's names that the entry mentions decides.
fn is_for_desktop(entry: &DesktopEntry, environment: &Environment) -> bool {
    let (only, not) = (entry.only_show_in(), entry.not_show_in());
    let has = |list: &Option<Vec<&str>>, name: &str| list.as_ref().is_some_and(|list| list.contains(&name));
    let mut desktops = environment.get("XDG_CURRENT_DESKTOP").into_iter().flat_map(|names| names.split(':'));
    desktops.find(|name| has(&only, name) || has(&not, name)).map_or(only.is_none(), |name| has(&only, name))
}
