//! The installed applications, and which one a name means.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use freedesktop_desktop_entry::{DesktopEntry, Iter};

use crate::config::Environment;
use crate::text;

#[derive(Default)]
pub struct Apps(BTreeMap<String, App>);

struct App {
    /// In lower case.
    name: String,
    is_listed: bool,
    /// The person removed it with an entry of their own.
    is_removed: bool,
}

impl Apps {
    /// Blocks on the disk.
    pub fn installed(environment: &Environment) -> Self {
        let own = environment.get("XDG_DATA_HOME").map(PathBuf::from);
        let own = own.or_else(|| Some(environment.home().ok()?.join(".local/share")));
        let shared =
            std::env::split_paths(environment.get("XDG_DATA_DIRS").unwrap_or("/usr/local/share:/usr/share"));
        let mut apps = BTreeMap::new();
        for dir in own.into_iter().chain(shared).map(|dir| dir.join("applications")) {
            for (id, app) in Iter::new(std::iter::once(dir.clone())).filter_map(|file| read(&dir, &file)) {
                apps.entry(id).or_insert(app);
            }
        }
        apps.retain(|_, app| !app.is_removed);
        Self(apps)
    }

    /// An exact desktop id wins. Otherwise the name must fit one app best, or we ask.
    pub fn resolve(&self, asked: &str) -> Result<String, String> {
        let asked = asked.trim();
        if let Some(id) =
            [asked, asked.trim_end_matches(".desktop")].into_iter().find(|id| self.0.contains_key(*id))
        {
            return Ok(id.to_owned());
        }
        let wanted = asked.trim_end_matches(".desktop").to_lowercase();
        let tests: [fn(&str, &App, &str) -> bool; 3] = [
            |id, _, wanted| id == wanted,
            |id, app, wanted| app.name == wanted || id.rsplit('.').next() == Some(wanted),
            |id, app, wanted| id.split(['.', '-', '_']).chain(app.name.split(' ')).any(|word| word == wanted),
        ];
        let listed = || self.0.iter().filter(|(_, app)| app.is_listed);
        for test in tests {
            let found: Vec<_> = listed()
                .filter(|(id, app)| test(&id.to_lowercase(), app, &wanted))
                .map(|(id, _)| id)
                .collect();
            match found[..] {
                [] => {}
                [only] => return Ok(only.clone()),
                _ => return Err(format!("{asked:?} could be {}; name one exactly", text::list(found))),
            }
        }
        let hint = text::nearest(&wanted, listed().map(|(id, _)| id.as_str()))
            .map(|id| format!("; the nearest is {id}"));
        Err(format!("no app {asked:?} is installed{}", hint.unwrap_or_default()))
    }
}

fn read(dir: &Path, file: &Path) -> Option<(String, App)> {
    let id = file.strip_prefix(dir).ok()?.to_str()?.strip_suffix(".desktop")?.replace('/', "-");
    let entry = DesktopEntry::from_path(file, Some(&[] as &[&str])).ok()?;
    let name = entry.desktop_entry("Name").unwrap_or_default().to_lowercase();
    Some((id, App { name, is_listed: !entry.no_display(), is_removed: entry.hidden() }))
}
