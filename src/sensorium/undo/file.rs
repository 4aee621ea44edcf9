//! Keeps what a file held before the agent changed it, and puts that back.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use serde_json::json;

use crate::authority::{Always, Attempt, Deed, Fence, Gate, Inverse, Place, Request, Scope, Terms, moved_on};
use crate::disk::{self, At, sum};
use crate::folder::Folder;
use crate::protocol::{ActionOutcome, Caller, Effect, RefusalCode};
use crate::sensorium::files;
use crate::sync::blocking;

const KEPT_FOR: Duration = Duration::from_hours(30 * 24);
/// An age beyond this says more of the clock than of the copy.
const OLDEST_BELIEVED: Duration = Duration::from_hours(365 * 24);

pub struct Restore {
    pub path: PathBuf,
    pub before: Option<String>,
    pub left: String,
    pub effect: Effect,
}

/// Removes the copies that are past their time. Blocks on the disk.
pub fn prune(folder: &Folder) -> io::Result<()> {
    prune_at(&folder.state("undo"), SystemTime::now())
}

/// A copy whose age cannot be right starts its time anew.
fn prune_at(copies: &Path, now: SystemTime) -> io::Result<()> {
    for copy in disk::children(copies)? {
        let prune = || match now.duration_since(copy.metadata()?.modified()?) {
            Ok(age) if age <= KEPT_FOR => Ok(()),
            Ok(age) if age <= OLDEST_BELIEVED => fs::remove_file(&copy),
            _ => fs::File::open(&copy)?.set_modified(now),
        };
        disk::optional(prune()).at(&copy)?;
    }
    Ok(())
}

/// Call it before `path` goes from `old` to `new`. Blocks on the disk.
pub fn keep(
    folder: &Folder,
    path: &Path,
    old: Option<&[u8]>,
    new: &[u8],
    effect: Effect,
) -> io::Result<Inverse> {
    let copies = folder.state("undo");
    prune(folder)?;
    let before = old.map(|old| disk::replace(&copies.join(sum(old)), old).map(|()| sum(old))).transpose()?;
    Ok(Inverse::File { path: path.to_owned(), before, left: sum(new), effect })
}

impl Restore {
    pub(super) async fn pass(self, gate: &Gate, caller: &Caller, action: &str) -> ActionOutcome {
        let (settings, path) = (gate.settings(), self.path.clone());
        let (arguments, copies) =
            (json!({"path": path, "delete": self.before.is_none()}), settings.folder.state("undo"));
        let summary = match self.before {
            Some(_) => format!("Put {} back as it was before it was changed", path.display()),
            None => format!("Delete {}, which it had made", path.display()),
        };
        let always = Always::Within(Scope::File(path.clone()));
        // The rules may have changed since the file was written.
        let place = blocking(move || Fence::new(&settings, "none", None).place(&path)).await;
        let is_a_schedule = self.before.is_none()
            && self.path.parent() == Some(&*gate.settings().folder.schedules(caller.id()));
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
        if !about.is_some_and(|it| it.is_file() && it.len() <= files::LARGEST as u64) {
            return Ok(false);
        }
        let content = files::open(&self.path).and_then(|file| files::read_all(file, files::LARGEST));
        Ok(sum(&content.map_err(io::Error::other)?) == self.left)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_outlasts_a_jump_of_the_clock_and_still_goes_in_time() {
        let dir = tempfile::tempdir().unwrap();
        let (copy, day) =
            (dir.path().join("copy"), |count: u64| SystemTime::UNIX_EPOCH + Duration::from_hours(24 * count));
        disk::replace_dated(&copy, "text", day(20_000)).unwrap();
        let is_kept_on = |count| prune_at(dir.path(), day(count)).map(|()| copy.exists()).unwrap();
        assert_eq!([23_000, 20_001, 20_031, 20_032].map(is_kept_on), [true, true, true, false]);
    }
}
