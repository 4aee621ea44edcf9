//! Plans the mounts that a sandboxed command sees. Where rules overlap, the one for the deeper path wins.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use super::{Guarded, secrets};
use crate::action::authority::{PathPolicy, Place};

#[derive(Clone, PartialEq)]
enum Rule {
    Hide,
    Show {
        is_writable: bool,
    },
    /// Makes read-only what could otherwise be changed.
    Guard,
    /// Makes a writable folder a mount point, so it cannot be renamed to expose the hidden paths below it.
    Pin,
    /// Recreates a symlink inside a hidden folder.
    Link(PathBuf),
}

const READ_ONLY: Rule = Rule::Show { is_writable: false };
const WRITABLE: Rule = Rule::Show { is_writable: true };

/// The rules, sorted by path so that each folder comes before its contents.
#[derive(Default)]
struct Rules(BTreeMap<PathBuf, Rule>);

pub struct Mounts {
    pub arguments: Vec<OsString>,
    /// Whether home was too large to scan for secrets, and so is hidden except for the workspace.
    pub hides_home: bool,
}

/// Plans the mounts. With `guarded`, only the unguarded workspace is writable; without it, all of the visible
/// home is too. `opened` lists the hidden paths that the owner has allowed. Blocks on disk I/O.
pub fn plan(path_policy: &PathPolicy, guarded: Option<&Guarded>, opened: &[PathBuf]) -> io::Result<Mounts> {
    let mut rules = Rules::default();
    let in_home = Rule::Show { is_writable: guarded.is_none() };
    let has_home = path_policy.home.parent().is_some();
    if has_home {
        rules.set([&path_policy.home], &in_home);
    }
    rules.set(guarded.into_iter().flat_map(Guarded::mountable), &Rule::Guard);
    let mut hides_home = false;
    if !path_policy.are_secrets_open {
        let home_secrets = if has_home { secrets::in_home(path_policy) } else { Some(Vec::new()) };
        hides_home = home_secrets.is_none();
        let mut hidden = home_secrets.unwrap_or_else(|| vec![path_policy.home.clone()]);
        hidden.extend(
            path_policy.hidden.iter().filter(|path| !path.starts_with(&path_policy.workspace)).cloned(),
        );
        hidden.extend(secrets::in_workspace(path_policy).ok_or_else(|| {
            io::Error::other("the workspace has too many files like .env to hide; use a smaller folder")
        })?);
        rules
            .set(hidden.iter().filter(|path| !opened.iter().any(|open| path.starts_with(open))), &Rule::Hide);
        rules.open(path_policy, opened, &in_home);
    }
    rules.set([&path_policy.workspace], &WRITABLE);
    let mut closed: Vec<&PathBuf> = path_policy.closed.iter().collect();
    if !path_policy.are_secrets_open {
        closed.extend(&path_policy.secrets);
    }
    rules.set(closed.iter().copied(), &Rule::Hide);
    for parent in closed.iter().filter(|path| path.exists()).flat_map(|path| path.ancestors().skip(1)) {
        rules.0.entry(parent.to_owned()).or_insert(Rule::Pin);
    }
    rules.set(&path_policy.readable, &READ_ONLY);
    rules.set([&PathBuf::from("/run/user")], &Rule::Hide);
    Ok(Mounts { arguments: rules.into_arguments(path_policy), hides_home })
}

impl Rules {
    fn set<'a>(&mut self, paths: impl IntoIterator<Item = &'a PathBuf>, rule: &Rule) {
        self.0
            .extend(paths.into_iter().filter(|path| path.exists()).map(|path| (path.clone(), rule.clone())));
    }

    /// Exposes the toolchains and the opened paths where a `Hide` rule would cover them.
    fn open(&mut self, path_policy: &PathPolicy, opened: &[PathBuf], rule: &Rule) {
        let is_covered = |path: &Path| {
            !path.starts_with(&path_policy.workspace)
                && path.ancestors().any(|outer| self.0.get(outer) == Some(&Rule::Hide))
        };
        let shown = path_policy.toolchains.iter().map(|(_, real)| real).chain(opened);
        let may_show = |path: &&PathBuf| {
            is_covered(path) && !matches!(path_policy.place(path), Place::Closed | Place::Secret)
        };
        let shown: Vec<_> = shown.filter(may_show).collect();
        self.set(shown, rule);
        for (name, real) in path_policy.toolchains.iter().filter(|(name, real)| name != real) {
            self.0.entry(name.clone()).or_insert_with(|| Rule::Link(real.clone()));
        }
    }

    fn into_arguments(self, path_policy: &PathPolicy) -> Vec<OsString> {
        let mut arguments: Vec<OsString> =
            ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp"]
                .map(Into::into)
                .into();
        let mut push = |flag: &str, paths: &[&Path]| {
            arguments.push(flag.into());
            arguments.extend(paths.iter().map(Into::into));
        };
        let mut outer = Vec::<(&Path, &Rule)>::new();
        let mut hidden_folders = Vec::new();
        for (path, rule) in &self.0 {
            outer.retain(|(folder, _)| path.starts_with(folder));
            let in_force = match (rule, outer.last().map_or(&READ_ONLY, |(_, rule)| rule)) {
                (Rule::Hide, Rule::Show { .. }) if path.is_dir() => {
                    push("--tmpfs", &[path]);
                    hidden_folders.push(path);
                    rule
                }
                (Rule::Hide, Rule::Show { .. }) => {
                    push("--ro-bind", &["/dev/null".as_ref(), path]);
                    rule
                }
                (Rule::Show { is_writable: true }, _) | (Rule::Pin, &WRITABLE) => {
                    push("--bind", &[path, path]);
                    &WRITABLE
                }
                (Rule::Show { is_writable: false }, _) | (Rule::Guard, &WRITABLE) => {
                    push("--ro-bind-try", &[path, path]);
                    &READ_ONLY
                }
                (Rule::Link(target), Rule::Hide) => {
                    push("--symlink", &[target, path]);
                    rule
                }
                _ => continue,
            };
            outer.push((path, in_force));
        }
        // Writes to a hiding tmpfs would be lost silently, so make it read-only.
        // That loss is fine for a cache.
        for folder in hidden_folders.into_iter().filter(|folder| !folder.ends_with(".cache")) {
            push("--remount-ro", &[folder]);
        }
        push("--chdir", &[&path_policy.workspace]);
        arguments
    }
}
