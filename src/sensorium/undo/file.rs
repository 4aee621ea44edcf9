//! Puts back what a file held before an action changed it.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::json;

use crate::authority::{Always, Attempt, Deed, Fence, Gate, Place, Request, Scope, Terms, moved_on};
use crate::disk::{self, At, sum};
use crate::protocol::{ActionOutcome, Caller, Effect, RefusalCode};
use crate::sensorium::files;
use crate::sync::blocking;

pub struct Restore {
    pub path: PathBuf,
    pub before: Option<String>,
    pub left: Option<String>,
    pub effect: Effect,
}

impl Restore {
    pub(super) async fn pass(self, gate: &Gate, caller: &Caller, action: &str) -> ActionOutcome {
        let (settings, path) = (gate.settings(), self.path.clone());
        let (arguments, copies) =
            (json!({"path": path, "delete": self.before.is_none()}), settings.folder.state("undo"));
        let summary = match self.before {
            Some(_) if self.left.is_none() => format!("Bring back {}", path.display()),
            Some(_) => format!("Put {} back as it was before it was changed", path.display()),
            None => format!("Delete {}, which it had made", path.display()),
        };
        // The rules may have changed since the file was written.
        let place = blocking(move || Fence::new(&settings, "none", None).place(&path)).await;
        let is_a_schedule = (self.before.is_none() || self.left.is_none())
            && self.path.parent() == Some(&*gate.settings().folder.schedules(caller.id()));
        // What comes back may be a rule.
        let always =
            if self.left.is_none() { Always::Never } else { Always::Within(Scope::File(self.path.clone())) };
        let terms =
            Terms { always, touches_secrets: place == Place::Secret, ..Terms::new(self.effect, summary) };
        let work = async {
            let outcome = blocking(move || self.carry_out(&copies)).await;
            Attempt::from(outcome.unwrap_or_else(|error| ActionOutcome::failed(error.to_string())))
        };
        let deed = match place {
            Place::Closed if *caller != Caller::Owner && !is_a_schedule => {
                Err(RefusalCode::NotPermitted.because("that file is the service's own now"))
            }
            _ => Ok(Deed(terms, work)),
        };
        gate.pass(Request::new(caller, "write", &arguments).undoing(action), deed).await
    }

    fn carry_out(&self, copies: &Path) -> io::Result<ActionOutcome> {
        if !self.is_as_left()? {
            return Ok(moved_on("the file has changed or gone since").into());
        }
        let Some(before) = &self.before else {
            return disk::remove(&self.path).map(|()| ActionOutcome::done(None));
        };
        let copy = copies.join(before);
        let Some(old) = disk::optional(fs::read(&copy)).at(&copy)?.filter(|old| sum(old) == *before) else {
            return Ok(RefusalCode::Unavailable
                .because("the copy is gone; they are kept for 30 days")
                .into());
        };
        files::replace(&self.path, &old).at(&self.path).map(|()| ActionOutcome::done(None))
    }

    fn is_as_left(&self) -> io::Result<bool> {
        let about = disk::optional(self.path.symlink_metadata()).at(&self.path)?;
        if !about.as_ref().is_some_and(|it| it.is_file() && it.len() <= files::LARGEST as u64) {
            return Ok(about.is_none() && self.left.is_none());
        }
        let content = files::open(&self.path).and_then(|file| files::read_all(file, files::LARGEST));
        Ok(Some(sum(&content.map_err(io::Error::other)?)) == self.left)
    }
}
