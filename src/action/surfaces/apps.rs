//! Lists the installed applications, and resolves a name to one of them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use freedesktop_desktop_entry::{DesktopEntry, Iter};
use serde_json::{Value, json};

use crate::base::config::Environment;
use crate::base::sync::blocking;
use crate::base::text;

const MAX_FOUND: usize = 20;

#[derive(Default)]
pub struct Apps(BTreeMap<String, App>);

struct App {
    /// The app's name in lower case.
    name: String,
    entry: DesktopEntry,
}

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
        let mut apps = BTreeMap::new();
        for dir in user_dir.into_iter().chain(system_dirs).map(|dir| dir.join("applications")) {
            for (id, app) in Iter::new(std::iter::once(dir.clone())).filter_map(|file| read(&dir, &file)) {
                apps.entry(id).or_insert(app);
            }
        }
        // Users remove an app by overriding its entry with a hidden one.
        apps.retain(|_, app| !app.entry.hidden());
        Self(apps)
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
            |id, app, wanted| app.name == wanted || id.rsplit('.').next() == Some(wanted),
            |id, app, wanted| id.split(['.', '-', '_']).chain(app.name.split(' ')).any(|word| word == wanted),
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
        let is_start = format!("{} ", self.0.get(&id)?.name).starts_with(&format!("{wanted} "));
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
            let about =
                ["Name", "GenericName", "Keywords", "Comment", "Categories"].map(|key| app.field(key));
            let about = format!("{id} {}", about.join(" ")).to_lowercase();
            let words = query.split_whitespace();
            words
                .map(|word| usize::from(about.contains(word)) + usize::from(app.name.contains(word)))
                .sum::<usize>()
        };
        let mut found: Vec<_> = self.listed().map(|(id, app)| (score(id, app), id, app)).collect();
        found.retain(|(score, ..)| *score > 0 || query.trim().is_empty());
        found.sort_by_key(|(score, ..)| Reverse(*score));
        let line = |app: &App, key| text::headline(app.field(key), 100);
        let found = found.into_iter().take(MAX_FOUND);
        found
            .map(|(_, id, app)| json!({"app": id, "name": line(app, "Name"), "about": line(app, "Comment")}))
            .collect()
    }

    /// Returns the command line that starts an app, and its working directory.
    pub fn command(&self, id: &str) -> Result<(Vec<String>, Option<PathBuf>), String> {
        let app = self.0.get(id).ok_or_else(|| format!("{id} is not installed"))?;
        let words = shlex::split(app.field("Exec")).filter(|words| !words.is_empty());
        let words = words.ok_or_else(|| format!("the entry of {id} has no usable Exec line"))?;
        let words = words.iter().filter_map(|word| without_field_codes(word));
        let terminal = app.entry.terminal().then(|| "xdg-terminal-exec".to_owned());
        Ok((terminal.into_iter().chain(words).collect(), app.entry.path().map(PathBuf::from)))
    }

    /// Returns the desktop id for a window's app id, or else that app id unchanged.
    pub fn of_window<'a>(&'a self, window: &'a str) -> &'a str {
        let matchers: [fn(&str, &App) -> String; 3] = [
            |id, _| id.to_owned(),
            |_, app| app.field("StartupWMClass").to_owned(),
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
        self.0.iter().filter(|(_, app)| !app.entry.no_display())
    }
}

impl App {
    fn field(&self, key: &str) -> &str {
        self.entry.desktop_entry(key).unwrap_or_default()
    }
}

/// Removes field codes such as `%f`, since there are no files to open. An option such as `--file=%f` is
/// dropped whole, but a word with spaces, such as a shell script, is kept.
fn without_field_codes(word: &str) -> Option<String> {
    let strip = |part: &str| {
        "fFuUickdDnNvm".chars().fold(part.to_owned(), |part, code| part.replace(&format!("%{code}"), ""))
    };
    let plain = word.split("%%").map(strip).collect::<Vec<_>>().join("%");
    (word.contains(' ') || plain == word.replace("%%", "%")).then_some(plain)
}

fn read(dir: &Path, file: &Path) -> Option<(String, App)> {
    let id = file.strip_prefix(dir).ok()?.to_str()?.strip_suffix(".desktop")?.replace('/', "-");
    let entry = DesktopEntry::from_path(file, Some(&[] as &[&str])).ok()?;
    let name = entry.desktop_entry("Name").unwrap_or_default().to_lowercase();
    Some((id, App { name, entry }))
}
