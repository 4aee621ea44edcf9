//! Undoes a file change by restoring the file's earlier content.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;

use crate::action::authority::{ActionSpec, Always, PathPolicy, Place, Scope, Secrecy};
use crate::action::inverse::overtaken;
use crate::action::operation::{Action, Attempt, Operation};
use crate::action::{copies, user_file};
use crate::base::config::Settings;
use crate::base::disk::{self, At, sha256_hex};
use crate::base::folder::Folder;
use crate::base::protocol::{ActionOutcome, Caller, Effect, Refusal, RefusalCode};
use crate::base::sync::blocking;

/// The fields of `Inverse::File`.
pub struct Restore {
    pub path: PathBuf,
    pub before: Option<String>,
    pub left: Option<String>,
    pub effect: Effect,
    pub modified: Option<jiff::Timestamp>,
}

impl Restore {
    pub async fn validate(self, caller: &Caller, settings: Arc<Settings>) -> Action<'static> {
        let path = self.path.clone();
        let arguments = json!({"path": path, "delete": self.before.is_none()});
        let folder = settings.folder.clone();
        let summary = match self.before {
            Some(_) if self.left.is_none() => format!("Bring back {}", path.display()),
            Some(_) => format!("Put {} back as it was before it was changed", path.display()),
            None => format!("Delete {}, which that action created", path.display()),
        };
        // The rules may have changed since the file was written.
        let place = blocking(move || PathPolicy::for_no_agent(&settings).place(&path)).await;
        let creates_or_deletes = self.before.is_none() || self.left.is_none();
        let is_callers_schedule =
            creates_or_deletes && self.path.parent() == Some(&*folder.schedules(&caller.id().into()));
        // Restoring a deleted file could bring back a rule, so it needs consent each time.
        let always =
            if self.left.is_none() { Always::Never } else { Always::Within(Scope::File(self.path.clone())) };
        let spec = ActionSpec {
            always,
            secrecy: if place == Place::Secret { Secrecy::Secret } else { Secrecy::None },
            ..ActionSpec::new(self.effect, summary)
        };
        let work = async {
            let attempt = blocking(move || self.carry_out(&folder)).await;
            attempt.unwrap_or_else(|error| ActionOutcome::failed(error.to_string()).into())
        };
        let operation = match place {
            Place::Closed if *caller != Caller::Owner && !is_callers_schedule => {
                Err(RefusalCode::NotPermitted
                    .because("that file now belongs to the service, and only the owner may change it"))
            }
            _ => Ok(Operation::new(spec, work)),
        };
        Action::new("write", arguments, operation)
    }

    fn carry_out(&self, folder: &Folder) -> io::Result<Attempt> {
        let refuse = |refusal: Refusal| Ok(ActionOutcome::from(refusal).into());
        let refuse_changed = || refuse(overtaken("the file has changed or gone since"));
        let current = match disk::optional(self.path.symlink_metadata()).at(&self.path)? {
            None => None,
            Some(metadata) if metadata.is_file() && metadata.len() <= user_file::MAX_BYTES as u64 => {
                let file = user_file::open(&self.path).map_err(io::Error::other)?;
                Some(user_file::read_all(file, user_file::MAX_BYTES).map_err(io::Error::other)?)
            }
            Some(_) => return refuse_changed(),
        };
        if current.as_deref().map(sha256_hex) != self.left {
            return refuse_changed();
        }
        let old = match &self.before {
            Some(hash) => copies::store(folder).get(hash)?,
            None => None,
        };
        if self.before.is_some() && old.is_none() {
            let reason = "the copy is gone; copies for undo are kept for 30 days";
            return refuse(RefusalCode::Unavailable.because(reason));
        }
        // Undoing this deletion would set the schedule again, which may need the owner's consent.
        let effect = if old.is_none() && self.is_schedule(folder) { Effect::Disruptive } else { self.effect };
        let inverse = copies::keep(folder, &self.path, current.as_deref(), old.as_deref(), effect)?;
        match (old, self.modified) {
            // A schedule keeps its modification time, from which its times count. Any other file must look
            // changed, or a build would skip it.
            (Some(old), Some(time)) if self.is_schedule(folder) => {
                disk::replace_dated(&self.path, old, time.try_into().map_err(io::Error::other)?)?;
            }
            (Some(old), _) => user_file::replace(&self.path, &old).at(&self.path)?,
            (None, _) => disk::remove(&self.path)?,
        }
        Ok(Attempt { outcome: ActionOutcome::done(None), inverse: Some(inverse) })
    }

    fn is_schedule(&self, folder: &Folder) -> bool {
        self.path.starts_with(folder.agents())
    }
}
