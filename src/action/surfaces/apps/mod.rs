//! Lists the installed applications, and resolves a name to one of them.

mod entry;
mod keys;
mod launch;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

pub use entry::App;
use ignore::{DirEntry, WalkBuilder};
use serde_json::{Value, json};

use super::provider::ProviderError;
use crate::base::config::Environment;
use crate::base::sync::blocking;
use crate::base::text;

const MAX_FOUND: usize = 20;

#[derive(Default)]
pub struct Apps(BTreeMap<String, App>);

impl Apps {
    pub async fn read(environment: &Environment) -> Self {
        let environment = environment.clone();
        blocking(move || Self::installed(&environment)).await
    }

    /// Reads the desktop entries. Blocks on disk I/O.
    pub fn installed(environment: &Environment) -> Self {
        let user_dir = environment.xdg("XDG_DATA_HOME", ".local/share").ok();
        let system_dirs =
            std::env::split_paths(environment.get("XDG_DATA_DIRS").unwrap_or("/usr/local/share:/usr/share"));
        // The first file of an id counts even if it is no app, since users remove an app by overriding its entry.
        let mut files = BTreeMap::new();
        for dir in user_dir.into_iter().chain(system_dirs).map(|dir| dir.join("applications")) {
            let walk = WalkBuilder::new(&dir).standard_filters(false).follow_links(true).build().flatten();
            for file in
                walk.filter(|it| it.file_type().is_some_and(|kind| kind.is_file())).map(DirEntry::into_path)
            {
                if let Some(id) = id_of(&dir, &file) {
                    files.entry(id).or_insert(file);
                }
            }
        }
        let apps = files.iter().filter_map(|(id, file)| App::read(id, file, environment));
        Self(apps.map(|app| (app.id.clone(), app)).collect())
    }

    pub fn get(&self, id: &str) -> Result<&App, ProviderError> {
        self.0
            .get(id)
            .ok_or_else(|| ProviderError::unavailable(format!("{} is not installed", text::headline(id, 80))))
    }

    /// Returns the apps for a launcher to show. An entry that has outlived its program is left out. Blocks on disk I/O.
    pub fn menu(&self, environment: &Environment) -> Vec<&App> {
        let can_start = |app: &&App| match app.command() {
            Some(words) => environment.find_program(&words[0]).is_some(),
            None => app.keys.is("DBusActivatable"),
        };
        self.listed().map(|(_, app)| app).filter(can_start).collect()
    }

    /// Resolves a name to a desktop id. An exact id wins; otherwise exactly one app must match best.
    pub fn resolve(&self, asked: &str) -> Result<String, String> {
        let asked = asked.trim();
        if let Some(id) =
            [asked, asked.trim_end_matches(".desktop")].into_iter().find(|id| self.0.contains_key(*id))
        {
            return Ok(id.to_owned());
        }
        let wanted = asked.trim_end_matches(".desktop").to_lowercase();
        let matchers: [fn(&str, &App, &str) -> bool; 3] = [
            |id, _, wanted| id == wanted,
            |id, app, wanted| {
                app.names().iter().any(|name| name == wanted) || id.rsplit('.').next() == Some(wanted)
            },
            |id, app, wanted| {
                id.split(['.', '-', '_']).chain(app.names().join(" ").split(' ')).any(|word| word == wanted)
            },
        ];
        for matcher in matchers {
            let found: Vec<_> = self
                .listed()
                .filter(|(id, app)| matcher(&id.to_lowercase(), app, &wanted))
                .map(|(id, _)| id)
                .collect();
            match found[..] {
                [] => {}
                [only] => return Ok(only.clone()),
                _ => return Err(format!("{asked:?} could be {}; name one exactly", text::list(found))),
            }
        }
        let hint = text::nearest(&wanted, self.listed().map(|(id, _)| id.as_str()))
            .map(|id| format!("; the nearest is {id}"));
        Err(format!("no app {asked:?} is installed{}", hint.unwrap_or_default()))
    }

    /// Like `resolve`, but the app's name must begin with the words asked for. "Open settings" must not start
    /// "Print Settings" on a machine that has no other.
    pub fn resolve_strictly(&self, asked: &str) -> Option<String> {
        let id = self.resolve(asked).ok()?;
        let wanted = asked.trim().to_lowercase();
        let is_start =
            self.0.get(&id)?.names().iter().any(|name| format!("{name} ").starts_with(&format!("{wanted} ")));
        let is_id = [Some(&*id), id.rsplit('.').next()]
            .into_iter()
            .flatten()
            .any(|it| it.eq_ignore_ascii_case(&wanted));
        (is_start || is_id).then_some(id)
    }

    /// Returns the apps that match the most words of `query`.
    pub fn search(&self, query: &str) -> Value {
        let query = query.to_lowercase();
        let score = |id: &str, app: &App| {
            let names = app.names().join(" ");
            let untranslated =
                ["GenericName", "Comment", "Categories"].map(|key| app.keys.text(key)).join(" ");
            let about = [id, &names, &app.generic_name, &app.comment, &app.keywords.join(" "), &untranslated];
            let about = about.join(" ").to_lowercase();
            let words = query.split_whitespace();
            words
                .map(|word| usize::from(about.contains(word)) + usize::from(names.contains(word)))
                .sum::<usize>()
        };
        let mut found: Vec<_> = self.listed().map(|(id, app)| (score(id, app), id, app)).collect();
        found.retain(|(score, ..)| *score > 0 || query.trim().is_empty());
        found.sort_by_key(|(score, ..)| Reverse(*score));
        let line = |words: &str| text::headline(words, 100);
        let found = found.into_iter().take(MAX_FOUND);
        found
            .map(|(_, id, app)| json!({"app": id, "name": line(&app.name), "about": line(&app.comment)}))
            .collect()
    }

    /// Returns the desktop id for a window's app id, or else that app id unchanged.
    pub fn of_window<'a>(&'a self, window: &'a str) -> &'a str {
        let matchers: [fn(&str, &App) -> String; 3] = [
            |id, _| id.to_owned(),
            |_, app| app.keys.text("StartupWMClass").to_owned(),
            |id, _| id.rsplit('.').next().unwrap_or(id).to_owned(),
        ];
        let find_app = |matcher: fn(&str, &App) -> String| {
            self.0.iter().find(|(id, app)| matcher(id, app).eq_ignore_ascii_case(window))
        };
        if window.is_empty() {
            return window;
        }
        matchers.into_iter().find_map(find_app).map_or(window, |(id, _)| id)
    }

    fn listed(&self) -> impl Iterator<Item = (&String, &App)> {
        self.0.iter().filter(|(_, app)| app.is_listed)
    }
}

fn id_of(dir: &Path, file: &Path) -> Option<String> {
    Some(file.strip_prefix(dir).ok()?.to_str()?.strip_suffix(".desktop")?.replace('/', "-"))
}

#[cfg(test)]
mod tests;
