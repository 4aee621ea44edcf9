//! What the file tools share: resolving a path, building its action spec, and reading and writing it safely.

pub mod near_match;
pub mod spelling;
mod text_file;
mod walk;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

pub use text_file::TextFile;
pub use walk::{Found, Walk};

use super::read_set::{Knowledge, Page};
use super::{Arguments, Context, Output, PRIVATE_IS_CLOSED, Parameter, ReadSet, memory_edit};
use crate::action::authority::{
    ActionSpec, Always, PathPolicy, Place, Scope, Secrecy, has_secret_name, is_hidden_name,
};
use crate::action::user_file;
use crate::action::{Inverse, copies};
use crate::base::config::Settings;
use crate::base::disk::{self, At};
use crate::base::mask::Mask;
use crate::base::protocol::{Effect, Provenance, Refusal, RefusalCode};
use crate::base::sync::{Locked, blocking};
use crate::base::text;
use crate::store::memfs::{Edit, MemPath, PRIVATE};

pub fn force_flag() -> Parameter {
    Parameter::flag("force", "Allows a path in my memory").advanced()
}

const MAX_BYTES_REPLACED_UNREAD: u64 = 1024;

/// A resolved path that the agent may request access to.
#[derive(Clone)]
pub struct Target {
    pub path: PathBuf,
    place: Place,
    /// Whether other programs act on the file, so that changing it needs consent even in the workspace.
    is_guarded: bool,
    /// A file that exists, and whose name is much like this one, which does not.
    suggestion: Option<PathBuf>,
}

struct Saved {
    size: usize,
    inverse: Option<Inverse>,
    diff: Option<String>,
}

impl Target {
    /// Blocks on disk I/O.
    fn find(typed: &str, path_policy: &PathPolicy) -> Self {
        let as_typed = path_policy.resolve(typed);
        let respelled = Some(spelling::respell(&as_typed, spelling::plain)).filter(|path| *path != as_typed);
        let path = respelled.map_or(as_typed, |path| disk::resolve(&path));
        let is_ordinary = |place: &Place| matches!(place, Place::Workspace | Place::Elsewhere);
        let place = match path_policy.place(&path) {
            // Check the name as typed too, since a secret's name may be a symlink to a harmless one.
            place if is_ordinary(&place) && has_secret_name(&path_policy.workspace.join(typed)) => {
                Place::Hidden
            }
            place => place,
        };
        let suggestion = Some(spelling::respell(&path, spelling::loose))
            .filter(|other| *other != path && other.exists() && is_ordinary(&path_policy.place(other)));
        Self {
            is_guarded: match place {
                Place::Workspace => path_policy.is_guarded(&path),
                Place::Elsewhere => path_policy.guarded_paths().leads_to_program(&path),
                _ => false,
            },
            path,
            place,
            suggestion,
        }
    }

    pub fn with_suggestion(&self, error: String) -> String {
        match &self.suggestion {
            Some(other) => format!("{error}. There is {}.", other.display()),
            None => error,
        }
    }

    /// Resolves the `path` and `force` arguments. The path defaults to the workspace.
    pub async fn of(arguments: &Arguments, context: &Context) -> Result<Self, Refusal> {
        Self::at(arguments.text("path").unwrap_or("."), arguments, context).await
    }

    /// Like `of`, with `typed` in place of the `path` argument.
    async fn at(typed: &str, arguments: &Arguments, context: &Context) -> Result<Self, Refusal> {
        let path_policy = context.path_policy.clone();
        let typed = typed.to_owned();
        let target = blocking(move || Self::find(&typed, &path_policy)).await;
        let refuse = |why: String| Err(RefusalCode::NotPermitted.because(why));
        match &target.place {
            Place::Closed => {
                refuse("that is the service's own (keys, config, records), which no tool reaches".into())
            }
            Place::Memory(_) if target.is_private() && !context.delegate.sees_private => {
                refuse("private/ is closed in this turn".into())
            }
            Place::Memory(path) if !arguments.flag("force") => {
                refuse(format!("that is my memory; use the memory tool with the path {path:?}, or set force"))
            }
            _ => Ok(target),
        }
    }

    /// Runs the read `work` through the gate on a blocking thread, and marks its output as outside text.
    pub async fn run_read(
        arguments: &Arguments,
        context: &Context,
        work: impl FnOnce(&Self, &PathPolicy, usize) -> Output + Send + 'static,
    ) -> Output {
        Self::run_read_then(arguments, context, work, |text| std::future::ready(Ok(text))).await
    }

    /// Like `run_read`, where `finish` makes the output from what `work` has read.
    pub async fn run_read_then<T: Send + 'static, F: Future<Output = Output> + Send>(
        arguments: &Arguments,
        context: &Context,
        work: impl FnOnce(&Self, &PathPolicy, usize) -> Result<T, String> + Send + 'static,
        finish: impl FnOnce(T) -> F + Send,
    ) -> Output {
        Self::run_read_at(arguments.text("path").unwrap_or("."), arguments, context, work, finish).await
    }

    /// Like `run_read`, for a walk of the files that match `pattern`, which may begin with folders of its own.
    pub async fn run_walk(
        pattern: Option<&str>,
        arguments: &Arguments,
        context: &Context,
        work: impl FnOnce(&dyn Fn() -> Result<Walk, String>, &PathPolicy, usize) -> Output + Send + 'static,
    ) -> Output {
        let path = arguments.text("path").unwrap_or(".").to_owned();
        let pattern = pattern.map(str::to_owned);
        let path_policy = context.path_policy.clone();
        let (path, pattern) = blocking(move || walk::split_pattern(path, pattern, &path_policy)).await;
        let work = move |target: &Self, path_policy: &PathPolicy, room| {
            work(
                &|| Walk::new(&target.path, &target.place, path_policy, pattern.as_deref()),
                path_policy,
                room,
            )
        };
        Self::run_read_at(&path, arguments, context, work, |text| std::future::ready(Ok(text))).await
    }

    async fn run_read_at<T: Send + 'static, F: Future<Output = Output> + Send>(
        typed: &str,
        arguments: &Arguments,
        context: &Context,
        work: impl FnOnce(&Self, &PathPolicy, usize) -> Result<T, String> + Send + 'static,
        finish: impl FnOnce(T) -> F + Send,
    ) -> Output {
        let operation = Self::at(typed, arguments, context).await.map(|target| {
            let summary = format!("{} {}", arguments.method(), target.path.display());
            let spec = target.spec(Effect::Read, &summary);
            let path_policy = context.path_policy.clone();
            let room = context.room;
            let is_private = target.is_private();
            let read = move || {
                if target.path == path_policy.workspace {
                    disk::create_dirs(&target.path).map_err(|error| error.to_string())?;
                }
                work(&target, &path_policy, room).map_err(|why| target.with_suggestion(why))
            };
            let work = async move {
                if is_private {
                    context.add_provenance(&Provenance::private());
                    if !context.may_read_private().await {
                        return Err(PRIVATE_IS_CLOSED.into());
                    }
                }
                let read = blocking(read).await?;
                context.mark_outside(&summary);
                finish(read).await
            };
            (spec, work)
        });
        context.perform_with(arguments, operation).await
    }

    /// Returns the action spec for changing the file. `change` says exactly what will be done to it.
    pub fn spec_to_change(&self, path_policy: &PathPolicy, change: &str) -> Result<ActionSpec, Refusal> {
        if self.place == Place::ReadOnly {
            return Err(RefusalCode::NotPermitted.because("that is the owner's, and only for reading"));
        }
        // One "always" grant must never cover the home folder, or the other files beside a hidden one.
        let folder = self.path.parent().filter(|folder| {
            !path_policy.home.starts_with(folder)
                && !self.is_guarded
                && !self.path.file_name().is_some_and(is_hidden_name)
        });
        let scope =
            folder.map_or_else(|| Scope::File(self.path.clone()), |folder| Scope::Folder(folder.to_owned()));
        let summary = format!("Change {}: {change}", self.path.display());
        let spec =
            ActionSpec { always: Always::Within(scope), ..self.spec(self.effect_of_change(), &summary) };
        Ok(if let Place::Memory(path) = &self.place { memory_edit::guard_change(path, spec) } else { spec })
    }

    fn is_private(&self) -> bool {
        // Ignore case as `MemPath` does, so that `Private` also counts as the private folder.
        matches!(&self.place, Place::Memory(path) if path.split('/').next().is_some_and(|top| top.eq_ignore_ascii_case(PRIVATE)))
    }

    fn effect_of_change(&self) -> Effect {
        if matches!(self.place, Place::Workspace | Place::Memory(_)) && !self.is_guarded {
            Effect::Reversible
        } else {
            Effect::Disruptive
        }
    }

    fn spec(&self, effect: Effect, summary: &str) -> ActionSpec {
        let in_memory = if effect == Effect::Read { "memory.read" } else { "memory.write" };
        let amounts_to = matches!(self.place, Place::Memory(_)).then(|| in_memory.into());
        let spec = ActionSpec { amounts_to, ..ActionSpec::new(effect, summary) };
        match self.place {
            Place::Secret => ActionSpec { secrecy: Secrecy::Secret, ..spec },
            Place::Hidden if effect == Effect::Read => ActionSpec {
                secrecy: Secrecy::Hidden,
                always: Always::Within(Scope::Read(self.path.clone())),
                summary: format!("{summary}\nIt may hold passwords or keys, and the model would get it."),
                ..spec
            },
            _ => spec,
        }
    }

    /// Records which lines of this file the agent has been shown. Blocks on disk I/O.
    pub fn note_as_seen(&self, read_set: &ReadSet, page: &Page, mask: &Mask) {
        match &self.place {
            Place::Memory(path) => {
                if let (Ok(path), Ok(bytes)) = (MemPath::parse(path), fs::read(&self.path)) {
                    read_set.note_page(&path, &mask.apply(&text::decode_lossy(&bytes)), page);
                }
            }
            _ => read_set.note_page(&self.path.display(), &self.version(), page),
        }
    }

    fn version(&self) -> Option<(u64, i64, i64)> {
        self.path.metadata().ok().map(|file| (file.len(), file.mtime(), file.mtime_nsec()))
    }

    /// Replaces the file's content with `new`, unless the agent has read only part of the file.
    pub async fn replace_with(&self, new: &str, context: &Context) -> Output {
        if let Place::Memory(path) = &self.place {
            return memory_edit::edit(path, Edit::Write(new.into()), context)
                .await
                .map_err(|error| error.to_string());
        }
        let name = self.path.display();
        let version = self.version();
        let unseen_from = match (context.read_set.of(&name, &version), version) {
            (Knowledge::Partial(line), Some(_)) => Some(line),
            // The agent may know some lines from `grep`, from a command, or from before a restart.
            (Knowledge::Unread, Some((size, ..))) if size > MAX_BYTES_REPLACED_UNREAD => Some(1),
            _ => None,
        };
        if let Some(line) = unseen_from {
            return Err(format!(
                "{name} has a part that I have not seen, so nothing was changed. Use edit, or read it from the offset {line} to its end."
            ));
        }
        let new = new.to_owned();
        let report = self.save(move |old| text_file::encode_like(old, &new), context).await?;
        context.read_set.note_whole(&name, &self.version());
        Ok(report)
    }

    /// Saves a partial change to the file, whose content was `old`. A change to a memory file is committed as
    /// usual.
    pub async fn patch(&self, old: &[u8], new: Vec<u8>, context: &Context) -> Output {
        let Place::Memory(path) = &self.place else { return self.save(|_| Ok(new), context).await };
        let old = context.base.mask.apply(&text::decode_lossy(old));
        let new = text::decode(&new).map_err(|error| format!("{path}: {error}"))?;
        memory_edit::patch(path, old, new, context).await.map_err(|error| error.to_string())
    }

    /// `change` makes the file's new content from its old.
    async fn save(
        &self,
        change: impl FnOnce(&[u8]) -> Result<Vec<u8>, String> + Send + 'static,
        context: &Context,
    ) -> Output {
        let target = self.clone();
        let settings = context.base.settings();
        let Saved { size, inverse, diff } = blocking(move || target.overwrite(change, &settings)).await?;
        let mut trace = context.trace.locked();
        trace.inverse = inverse;
        trace.diff = diff;
        Ok(format!("Wrote {} to {}.", crate::base::text::counted(size, "byte"), self.path.display()))
    }

    fn overwrite(
        &self,
        change: impl FnOnce(&[u8]) -> Result<Vec<u8>, String> + Send + 'static,
        settings: &Settings,
    ) -> Result<Saved, String> {
        let path = &self.path;
        let metadata = disk::optional(path.symlink_metadata()).at(path).map_err(|error| error.to_string())?;
        let old = metadata
            .map(|_| user_file::read_all(user_file::open(path)?, user_file::MAX_BYTES))
            .transpose()?;
        let new = &*change(old.as_deref().unwrap_or_default())?;
        if settings.environment.mask().would_lose_a_secret(new, old.as_deref().unwrap_or_default()) {
            return Err(
                "[secret] stands for a real key in this file, which this would destroy. Use edit, around it."
                    .into(),
            );
        }
        let inverse = if old.as_deref() == Some(new) {
            None
        } else {
            let saved =
                copies::keep(&settings.folder, path, old.as_deref(), Some(new), self.effect_of_change());
            Some(saved.map_err(|error| error.to_string())?)
        };
        user_file::replace(path, new).at(path).map_err(|error| error.to_string())?;
        // A diff is stored with the conversation, and would show a secret's neighbouring lines.
        let is_ordinary = matches!(self.place, Place::Workspace | Place::Elsewhere);
        let diff = is_ordinary.then(|| text_file::diff(old.as_deref().unwrap_or_default(), new)).flatten();
        Ok(Saved { size: new.len(), inverse, diff })
    }
}
