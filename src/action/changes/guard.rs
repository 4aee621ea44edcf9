//! Finds the changes that would make another program run something later, outside the sandbox.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::change_set::ChangeSet;
use super::git_state::git_dir;
use super::plan::{Change, Plan};
use super::version::{Content, Version};
use crate::action::authority::{GuardedPaths, is_hidden_name};
use crate::action::git_config::{self, GitConfig};
use crate::action::programs::Programs;
use crate::action::user_file;
use crate::base::disk;

const GIT_CONFIGS: [&str; 2] = ["config", "config.worktree"];

pub struct Guard<'a> {
    workspace: &'a Path,
    guarded: GuardedPaths,
    programs: &'a Programs,
    set: &'a ChangeSet,
    plan: &'a Plan,
    /// The folders that the command could write to.
    roots: &'a [PathBuf],
}

impl<'a> Guard<'a> {
    /// The first of `roots` is the workspace.
    pub fn new(
        roots: &'a [PathBuf],
        guarded: GuardedPaths,
        programs: &'a Programs,
        set: &'a ChangeSet,
        plan: &'a Plan,
    ) -> Self {
        Self { workspace: &roots[0], guarded, programs, set, plan, roots }
    }

    /// Returns each path that needs consent, with what it would hold. Blocks on disk I/O.
    pub fn held(&self) -> Vec<(PathBuf, String)> {
        let placed = self.plan.0.iter().filter_map(|change| Some((change, change.after.as_ref()?)));
        let hold = |(change, after): (&Change, &Version)| match self.hidden_part(&change.path) {
            Some(hidden) if hidden != change.path => {
                Some((hidden.to_owned(), "Files in this hidden folder.".into()))
            }
            Some(hidden) => Some((hidden.to_owned(), self.text(after))),
            None => Some((change.path.clone(), self.examine(change, after)?)),
        };
        let mut paths: Vec<_> = placed.filter(|(_, after)| !after.is_folder()).filter_map(hold).collect();
        paths.dedup();
        paths
    }

    fn examine(&self, Change { path, .. }: &Change, after: &Version) -> Option<String> {
        let parent = path.parent()?;
        let name = path.file_name()?.to_string_lossy();
        let is_git_config = GIT_CONFIGS.contains(&&*name) && self.is_git_dir(parent);
        if is_git_config && after.is_file() {
            return self.new_settings(&self.source(after), Some(path));
        }
        if name == "HEAD"
            && !parent.join("HEAD").exists()
            && let Some(reason) = self.would_wake(parent)
        {
            return Some(reason);
        }
        let is_held = is_git_config
            || self.is_hook(path)
            || (name == "commondir" && self.is_git_dir(parent) && !self.is_of_worktree(parent, after))
            || (name == "git-rebase-todo" && self.may_run_commands(after))
            || (after.state.content == Content::Special && (name == "HEAD" || git_dir(path).is_some()))
            || (name == ".git" && !self.points_inside(parent, after))
            || self.guarded.contains(path);
        is_held.then(|| self.text(after))
    }

    /// Git takes any folder with a `HEAD` for a repository, whatever its name.
    fn is_git_dir(&self, dir: &Path) -> bool {
        let head = dir.join("HEAD");
        dir.ends_with(".git")
            || head.symlink_metadata().is_ok()
            || self.plan.0.binary_search_by(|change| change.path.cmp(&head)).is_ok()
    }

    fn is_hook(&self, path: &Path) -> bool {
        let mut hook_dirs = path.ancestors().take(2).filter(|dir| dir.ends_with("hooks"));
        !is_sample(path) && hook_dirs.any(|dir| dir.parent().is_some_and(|dir| self.is_git_dir(dir)))
    }

    /// Returns what would come into force if `dir`, as it is now, became a repository.
    fn would_wake(&self, dir: &Path) -> Option<String> {
        let has_hooks =
            disk::children(&dir.join("hooks")).is_ok_and(|all| !all.iter().all(|it| is_sample(it)));
        if has_hooks || dir.join("commondir").exists() {
            return Some("This makes a git repository of a folder that has hooks.".into());
        }
        let configs = GIT_CONFIGS.iter().map(|name| dir.join(name));
        configs.filter(|file| file.is_file()).find_map(|file| self.new_settings(&file, None))
    }

    /// Returns the settings in `new` that can run a program, unless `old` has them already.
    fn new_settings(&self, new: &Path, old: Option<&Path>) -> Option<String> {
        let risky = |file: &Path| {
            let config = GitConfig::of_file(file, self.programs)?;
            let settings = config.0.into_iter().filter(|(key, value)| !git_config::is_harmless(key, value));
            Some(settings.map(|(key, value)| format!("{key} = {value}")).collect::<BTreeSet<_>>())
        };
        let Some(new) = risky(new) else { return Some("Git cannot read this file.".into()) };
        let old = old.filter(|file| file.is_file()).and_then(risky).unwrap_or_default();
        let added: Vec<_> = new.difference(&old).cloned().collect();
        (!added.is_empty()).then(|| added.join("\n"))
    }

    /// Whether a `.git` file names a folder in the workspace, as that of a worktree or a submodule does.
    fn points_inside(&self, parent: &Path, after: &Version) -> bool {
        let text = self.text(after);
        let target = text.trim().strip_prefix("gitdir: ").map(|dir| disk::resolve(&parent.join(dir)));
        target.is_some_and(|dir| dir.starts_with(self.workspace))
    }

    /// Whether a `commondir` file leads from a worktree's folder to the `.git` that it is in. Git takes its
    /// config and hooks from there.
    fn is_of_worktree(&self, parent: &Path, after: &Version) -> bool {
        parent.parent().is_some_and(|dir| dir.ends_with(".git/worktrees"))
            && self.text(after).trim() == "../.."
    }

    /// `git rebase --continue` runs the `exec` lines of its list.
    fn may_run_commands(&self, list: &Version) -> bool {
        let bytes = user_file::open(&self.source(list))
            .and_then(|file| user_file::read_all(file, user_file::MAX_BYTES));
        let is_exec = |line: &str| matches!(line.split_whitespace().next(), Some("exec" | "x"));
        bytes.map_or(true, |bytes| String::from_utf8_lossy(&bytes).lines().any(is_exec))
    }

    /// The right to write another folder leaves out its hidden files. Returns the outermost that `path` is in.
    /// Git's folders have their own rules.
    fn hidden_part<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        let root = self.roots[1..].iter().find(|root| path.starts_with(root))?;
        let inner = path.ancestors().take_while(|part| part != root);
        inner
            .filter(|part| part.file_name().is_some_and(is_hidden_name))
            .last()
            .filter(|part| *part == path || !part.ends_with(".git"))
    }

    /// Returns the file that holds `version` now: its slot, or the original of a file that moves.
    fn source(&self, version: &Version) -> PathBuf {
        let slot = self.set.slots.path(version);
        let is_original = |change: &&Change| change.before.as_ref().is_some_and(|it| it.slot == version.slot);
        if slot.symlink_metadata().is_ok() {
            return slot;
        }
        self.plan.0.iter().find(is_original).map_or(slot, |change| change.path.clone())
    }

    fn text(&self, version: &Version) -> String {
        const MAX_SHOWN: usize = 4096;
        let file = self.source(version);
        if let Ok(target) = file.read_link() {
            return format!("A link to {}", target.display());
        }
        let opened = user_file::open(&file).ok();
        match opened.and_then(|file| disk::read_at_most(file, MAX_SHOWN).ok()?) {
            Some(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
            None => format!("{} bytes, which is too long to show.", version.state.size),
        }
    }
}

fn is_sample(hook: &Path) -> bool {
    hook.extension().is_some_and(|ending| ending == "sample")
}
