//! The files of a workspace that other programs run without being told to, so that changing one needs consent.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::base::config::PROJECT_FILE;
use crate::base::disk;

/// The names of guarded files and folders, at any depth, in lower case.
#[rustfmt::skip]
const NAMES: &[&str] = &[
    PROJECT_FILE,
    // Read by a shell on entering the folder.
    ".envrc", ".direnv", ".autoenv", ".mise.toml", "mise.toml", ".mise.local.toml", "mise.local.toml",
    // Run by git's hooks.
    ".husky", ".githooks", ".pre-commit-config.yaml", "lefthook.yml", ".lefthook.yml", "lefthook-local.yml",
    // Editors' tasks and settings.
    ".vscode", ".idea", ".zed", ".helix", ".devcontainer", ".devcontainer.json", ".exrc", ".nvimrc", ".nvim.lua",
    ".lazy.lua", ".dir-locals.el", ".gdbinit",
    // Other agents' hooks and servers.
    ".claude", ".cursor", ".codex", ".gemini", ".mcp.json",
];
const ENDINGS: [&str; 2] = [".code-workspace", ".sublime-project"];
/// Packages often ship their authors' settings, and nobody opens an editor or a shell in there.
const PACKAGE_FOLDERS: [&str; 2] = ["node_modules", "site-packages"];

pub fn is_hidden_name(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".") || name.eq_ignore_ascii_case(PROJECT_FILE)
}

#[derive(Debug, Clone, Default)]
pub struct GuardedPaths {
    workspace: PathBuf,
    /// The paths that are guarded because a link or git's config leads to them.
    targets: Vec<PathBuf>,
    /// Where the service's programs come from. These are guarded outside the workspace too.
    programs: Vec<PathBuf>,
}

impl GuardedPaths {
    /// Blocks on disk I/O.
    pub fn find(workspace: &Path, home: &Path, program_dirs: &[PathBuf]) -> Self {
        let mut sources: Vec<_> = NAMES.iter().map(|name| workspace.join(name)).collect();
        // People link their settings, such as `~/.bashrc`, into a project.
        let in_home = disk::children(home)
            .unwrap_or_default()
            .into_iter()
            .filter(|it| it.file_name().is_some_and(is_hidden_name));
        let settings = in_home.chain(disk::children(&home.join(".config")).unwrap_or_default());
        sources.extend(settings.filter(|it| it.is_symlink()));
        if let Ok(repository) = git2::Repository::discover(workspace) {
            sources.extend(configured_paths(&repository));
            let hooks = disk::children(&repository.commondir().join("hooks")).unwrap_or_default();
            sources.extend(
                hooks.into_iter().chain([repository.commondir().join("hooks")]).filter(|it| it.is_symlink()),
            );
        }
        let targets = sources.iter().map(|path| disk::resolve(path));
        let targets = targets.filter(|path| path.starts_with(workspace) && path != workspace).collect();
        Self { workspace: workspace.to_owned(), targets, programs: program_paths(program_dirs, home) }
    }

    /// Whether a file or a link at `path` is guarded. Git's own folder is not covered, since that depends on what a file holds.
    pub fn contains(&self, path: &Path) -> bool {
        if self.leads_to_program(path) {
            return true;
        }
        let Ok(inner) = path.strip_prefix(&self.workspace) else { return false };
        let names = inner.iter().map(|name| name.to_string_lossy().to_lowercase());
        let mut own_names = names.take_while(|name| !PACKAGE_FOLDERS.contains(&name.as_str()));
        own_names
            .any(|name| NAMES.contains(&name.as_str()) || ENDINGS.iter().any(|ending| name.ends_with(ending)))
            || self.targets.iter().any(|target| path.starts_with(target) || target.starts_with(path))
    }

    pub fn leads_to_program(&self, path: &Path) -> bool {
        self.programs.iter().any(|program| path.parent() == Some(program) || program.starts_with(path))
    }

    /// Returns the guarded paths that are known without a search, with git's hooks and config.
    pub fn known(&self) -> Vec<PathBuf> {
        [".git/hooks", ".git/config"]
            .iter()
            .map(|name| disk::resolve(&self.workspace.join(name)))
            .chain(self.targets.clone())
            .chain(self.programs.iter().map(|path| disk::resolve(path)))
            .collect()
    }

    /// Whether `path` is in a git repository's own folder, or could make one of its folder. Blocks on disk I/O.
    pub fn is_gits_own(&self, path: &Path) -> bool {
        let mut inner = path.ancestors().take_while(|dir| *dir != self.workspace);
        path.ends_with("HEAD") || inner.any(|it| it.ends_with(".git") || it.with_file_name("HEAD").is_file())
    }
}

/// Returns the folders on `PATH`, as written and as resolved, and what the links in the user's own ones lead to.
fn program_paths(dirs: &[PathBuf], home: &Path) -> Vec<PathBuf> {
    let resolved: Vec<_> = dirs.iter().map(|dir| disk::resolve(dir)).collect();
    let own = resolved.iter().filter(|dir| dir.starts_with(home));
    let links = own.flat_map(|dir| disk::children(dir).unwrap_or_default()).filter(|it| it.is_symlink());
    let linked = links.map(|link| disk::resolve(&link)).filter(|target| !target.is_dir());
    linked.chain(dirs.to_vec()).chain(resolved.clone()).collect()
}

/// Returns the hooks' folder and the included files that the repository's config names.
fn configured_paths(repository: &git2::Repository) -> Vec<PathBuf> {
    let Ok(config) = repository.config() else { return Vec::new() };
    let base = repository.workdir().unwrap_or(repository.path());
    let mut paths = Vec::from_iter(config.get_path("core.hookspath").ok().map(|dir| base.join(dir)));
    if let Ok(entries) = config.entries(Some(r"^include(if\..*)?\.path$")) {
        let _ = entries.for_each(|entry| {
            paths.push(repository.commondir().join(&*String::from_utf8_lossy(entry.value_bytes())));
        });
    }
    paths
}
