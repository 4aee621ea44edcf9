//! Lists, finds and starts apps for the shell's launcher.

mod fuzzy;
mod ranking;

use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::{Result, anyhow};
use fuzzy::Target;
use ranking::Ranking;
use serde_json::{Value, json};

use crate::action::surfaces::Parent;
use crate::action::surfaces::apps::{App, Apps};
use crate::base::config::Environment;
use crate::base::sync::Locked;
use crate::base::text;

const MAX_TEXT_LENGTH: usize = 100;
const MAX_TITLE_LENGTH: usize = 200;
const MAX_MATCHES: usize = 30;
const MAX_FAVOURITES: usize = 5;
/// Use can lift an app over a slightly better match, but never over an exact one.
const MAX_USE_BONUS: f64 = 30.0;
/// A title has many words, so a weak match in one means little.
const MIN_TITLE_SCORE: f64 = 15.0;

pub struct Launcher {
    environment: Environment,
    /// The apps of the last listing, shorter names first, which is the order of equal matches.
    targets: Mutex<Vec<(String, Target)>>,
}

impl Launcher {
    pub fn new(environment: Environment) -> Self {
        Self { environment, targets: Mutex::default() }
    }

    /// Blocks on disk I/O.
    pub fn list(&self) -> Vec<Value> {
        let mut targets = self.targets.locked();
        let apps = Apps::installed(&self.environment);
        let mut menu = apps.menu(&self.environment);
        let listing = menu.iter().map(|app| json!(app)).collect();
        menu.sort_by_key(|app| app.name.chars().count());
        *targets = menu.into_iter().map(|app| (app.id.clone(), target(app))).collect();
        listing
    }

    /// Returns the apps and `titles` that match, best first, or for no text the most used apps. Blocks on disk I/O.
    pub fn find(&self, text: &str, titles: &[String]) -> Result<Vec<Value>> {
        let typed = fuzzy::words(if text.chars().count() > MAX_TEXT_LENGTH { "" } else { text });
        if typed.is_empty() && !text.is_empty() {
            return Ok(Vec::new());
        }
        let ranking = Ranking::read(&self.ranking_file()?, now());
        let score_app = |(id, target): &(String, Target)| {
            let uses = ranking.score(id);
            let score = if text.is_empty() { (uses > 0.0).then_some(0.0) } else { target.score(&typed) };
            Some((score? + MAX_USE_BONUS * uses / (uses + 3.0), json!({"app": id})))
        };
        let score_title = |(index, title): (usize, &String)| {
            let score = Target::new(&text::headline(title, MAX_TITLE_LENGTH), "").score(&typed)?;
            let score = score.min(fuzzy::PREFIX) / 2.0;
            (score >= MIN_TITLE_SCORE).then(|| (score, json!({"title": index})))
        };
        let mut found: Vec<_> = self.targets.locked().iter().filter_map(score_app).collect();
        found.extend(titles.iter().enumerate().filter(|_| !text.is_empty()).filter_map(score_title));
        found.sort_by(|a, b| b.0.total_cmp(&a.0));
        found.truncate(if text.is_empty() { MAX_FAVOURITES } else { MAX_MATCHES });
        Ok(found.into_iter().map(|(_, found)| found).collect())
    }

    /// Blocks on disk I/O.
    pub fn add_use(&self, app: String) -> Result<()> {
        Ok(Ranking::add_use(&self.ranking_file()?, now(), app)?)
    }

    pub async fn launch(&self, app: &str) -> Result<()> {
        let apps = Apps::read(&self.environment).await;
        let launched = async { apps.get(app)?.launch(Parent::Caller, &self.environment).await };
        launched.await.map(drop).map_err(|error| anyhow!(error.reason()))
    }

    fn ranking_file(&self) -> Result<PathBuf> {
        Ok(self.environment.xdg("XDG_STATE_HOME", ".local/state")?.join("souveraine/launcher.json"))
    }
}

fn target(app: &App) -> Target {
    let other = [&app.untranslated_name, &app.generic_name, &app.id, &app.keywords.join(" ")];
    Target::new(&app.name, &other.map(String::as_str).join(" "))
}

fn now() -> f64 {
    jiff::Timestamp::now().as_duration().as_secs_f64()
}
