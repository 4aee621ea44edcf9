//! Keeps what a file held before the agent changed it, and puts that back.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::authority::{Always, Attempt, Deed, Gate, Inverse, Request, Scope, Terms};
use crate::disk::{self, At};
use crate::folder::Folder;
use crate::protocol::{ActionOutcome, Caller, Effect, RefusalCode};
use crate::sensorium::files;
use crate::sync::blocking;

const KEPT_FOR: Duration = Duration::from_hours(30 * 24);

pub struct Restore {
    pub path: PathBuf,
    pub before: Option<String>,
    pub left: String,
    pub effect: Effect,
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
    for copy in disk::children(&copies)? {
        if copy.metadata()?.modified()?.elapsed().is_ok_and(|age| age > KEPT_FOR) {
            fs::remove_file(copy)?;
        }
    }
    let before = old.map(|old| disk::replace(&copies.join(sum(old)), old).map(|()| sum(old))).transpose()?;
    Ok(Inverse::File { path: path.to_owned(), before, left: sum(new), effect })
}

impl Restore {
    pub(super) async fn pass(self, gate: &Gate, caller: &Caller, action: &str) -> ActionOutcome {
        let (arguments, copies) = (json!({"path": self.path}), gate.settings().folder.state("undo"));
        let summary = format!("Put {} back as it was before it was changed", self.path.display());
        let terms = Terms {
            always: Always::Within(Scope::File(self.path.clone())),
            ..Terms::new(self.effect, summary)
        };
        let work = async { Attempt::from(blocking(move || self.carry_out(&copies)).await) };
        gate.pass(Request::new(caller, "write", &arguments).undoing(action), Ok(Deed(terms, work))).await
    }

    fn carry_out(&self, copies: &Path) -> ActionOutcome {
        let now = files::open(&self.path).and_then(|file| files::read_all(file, files::LARGEST));
        if now.ok().is_none_or(|now| sum(&now) != self.left) {
            return RefusalCode::RefusedByState
                .because("the file has moved on since, and stays as it is")
                .into();
        }
        let restored = match &self.before {
            None => fs::remove_file(&self.path).and_then(|()| disk::sync_parent(&self.path)),
            Some(before) => match fs::read(copies.join(before)) {
                Ok(old) if sum(&old) == *before => files::replace(&self.path, &old),
                _ => {
                    return RefusalCode::Unavailable
                        .because("the copy is gone; they are kept for 30 days")
                        .into();
                }
            },
        };
        restored
            .at(&self.path)
            .map_or_else(|error| ActionOutcome::failed(error.to_string()), |()| ActionOutcome::done(None))
    }
}

fn sum(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().concat()
}
