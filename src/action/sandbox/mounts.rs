//! Plans the mounts that a sandboxed command sees. Where rules overlap, the one for the deeper path wins.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use super::cache::Cache;
use super::secrets;
use crate::action::authority::{PathPolicy, Place};
use crate::action::changes::Layer;

pub const ROOT: [&str; 7] = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"];

#[derive(Clone, PartialEq)]
enum Rule {
    Hide,
    Show {
        is_writable: bool,
    },
    Overlay(Layer),
    /// Shows another file or folder here.
    Replace {
        by: PathBuf,
        is_writable: bool,
    },
    /// Makes a writable folder a mount point, so it cannot be renamed to expose the hidden paths below it.
    /// An overlay needs none, since it cannot rename a real folder.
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

/// What a command may see and change, beyond the system's files and the visible part of home.
pub struct Access<'a> {
    /// The workspace and the other folders that the command may change.
    pub folders: &'a [PathBuf],
    /// Their overlays. A folder without one is changed directly.
    pub layers: &'a [Layer],
    pub may_change_home: bool,
    /// The hidden paths that the owner has opened.
    pub opened: &'a [PathBuf],
    pub cache: Option<&'a Cache>,
}

/// Blocks on disk I/O.
pub fn plan(path_policy: &PathPolicy, access: &Access<'_>) -> io::Result<Mounts> {
    let mut rules = Rules::default();
    let opened = access.opened;
    let in_home = Rule::Show { is_writable: access.may_change_home };
    let has_home = path_policy.home.parent().is_some();
    if has_home {
        rules.set([&path_policy.home], &in_home);
    }
    let mut hides_home = false;
    if !path_policy.are_secrets_open {
        let home_secrets = if has_home { secrets::in_home(path_policy) } else { Some(Vec::new()) };
        hides_home = home_secrets.is_none();
        let mut hidden = home_secrets.unwrap_or_else(|| vec![path_policy.home.clone()]);
        hidden.extend(
            path_policy.hidden.iter().filter(|path| !path.starts_with(&path_policy.workspace)).cloned(),
        );
        let in_workspace = secrets::in_workspace(path_policy).ok_or_else(|| {
            io::Error::other("the workspace has too many files like .env to hide; use a smaller folder")
        })?;
        if let Some((cache, (place, text))) =
            access.cache.zip(secrets::exclusions(&path_policy.workspace, &in_workspace))
        {
            rules.0.insert(place, Rule::Replace { by: cache.keep("exclude", &text)?, is_writable: false });
        }
        hidden.extend(in_workspace);
        hidden.extend(secrets::beyond_home(access.folders, path_policy).ok_or_else(|| {
            io::Error::other("a folder has too many files like .env to hide; name a smaller one")
        })?);
        rules
            .set(hidden.iter().filter(|path| !opened.iter().any(|open| path.starts_with(open))), &Rule::Hide);
        rules.open(path_policy, opened, &in_home);
    }
    rules.set(access.folders, &WRITABLE);
    // Without an overlay no change can be held, so what exists is protected instead.
    if access.layers.is_empty() && !access.may_change_home {
        for path in path_policy.guarded_paths().known().into_iter().filter(|path| path.exists()) {
            if access.folders.iter().any(|folder| path.starts_with(folder)) {
                rules.0.entry(path).or_insert(READ_ONLY);
            }
        }
    }
    let cache_layers = access.cache.iter().flat_map(|cache| &cache.layers);
    for layer in access.layers.iter().chain(cache_layers) {
        rules.0.insert(layer.lower.clone(), Rule::Overlay(layer.clone()));
    }
    let mut closed: Vec<&PathBuf> = path_policy.closed.iter().collect();
    if !path_policy.are_secrets_open {
        closed.extend(&path_policy.secrets);
    }
    rules.set(closed.iter().copied(), &Rule::Hide);
    for parent in closed.iter().filter(|path| path.exists()).flat_map(|path| path.ancestors().skip(1)) {
        rules.0.entry(parent.to_owned()).or_insert(Rule::Pin);
    }
    rules.set(&path_policy.readable, &READ_ONLY);
    rules.set(Some(&path_policy.own_skills()).filter(|dir| !dir.is_symlink()), &READ_ONLY);
    rules.set([&PathBuf::from("/run/user")], &Rule::Hide);
    if let Some((place, folder)) = access.cache.and_then(|cache| cache.in_home.as_ref()) {
        // A command could put a symlink where a mount below the cache would go.
        rules.0.retain(|path, _| !path.starts_with(place));
        rules.0.insert(place.clone(), Rule::Replace { by: folder.clone(), is_writable: true });
    }
    Ok(Mounts { arguments: rules.into_arguments(path_policy), hides_home })
}

pub fn overlay(Layer { lower, upper, work }: &Layer) -> [OsString; 6] {
    ["--overlay-src".into(), lower.into(), "--overlay".into(), upper.into(), work.into(), lower.into()]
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
            ROOT.into_iter().chain(["--tmpfs", "/tmp"]).map(Into::into).collect();
        let mut push = |flag: &str, paths: &[&Path]| {
            arguments.push(flag.into());
            arguments.extend(paths.iter().map(Into::into));
        };
        let mut outer = Vec::<(&Path, &Rule)>::new();
        let mut hidden_folders = Vec::new();
        for (path, rule) in &self.0 {
            outer.retain(|(folder, _)| path.starts_with(folder));
            let in_force = match (rule, outer.last().map_or(&READ_ONLY, |(_, rule)| rule)) {
                (Rule::Hide, Rule::Show { .. } | Rule::Overlay(_)) if path.is_dir() => {
                    push("--tmpfs", &[path]);
                    hidden_folders.push(path);
                    rule
                }
                (Rule::Hide, Rule::Show { .. } | Rule::Overlay(_)) => {
                    push("--ro-bind", &["/dev/null".as_ref(), path]);
                    rule
                }
                (Rule::Overlay(Layer { lower, upper, work }), _) => {
                    push("--overlay-src", &[lower]);
                    push("--overlay", &[upper, work, lower]);
                    rule
                }
                (Rule::Replace { by, is_writable }, _) => {
                    push(if *is_writable { "--bind" } else { "--ro-bind" }, &[by, path]);
                    rule
                }
                // The overlay shows it already, and a writable mount would go around that.
                (Rule::Show { .. }, Rule::Overlay(_)) => continue,
                (Rule::Show { is_writable: true }, _) | (Rule::Pin, &WRITABLE) => {
                    push("--bind", &[path, path]);
                    &WRITABLE
                }
                (Rule::Show { is_writable: false }, _) => {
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
        for folder in hidden_folders {
            push("--remount-ro", &[folder]);
        }
        push("--chdir", &[&path_policy.workspace]);
        arguments
    }
}
