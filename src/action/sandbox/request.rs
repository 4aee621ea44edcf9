//! Turns a request to run a command into a `Command`, and says what the gate must know of it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::{Command, Isolation, OutputBuffer, Sandbox, Variables};
use crate::action::authority::{ActionSpec, Always, PathPolicy, Place, Sink};
use crate::base::config::Settings;
use crate::base::disk;
use crate::base::protocol::Effect;
use crate::base::sync::blocking;

/// The fields are those of `Command`, but `folders` is as it was typed, and lacks the workspace.
pub struct CommandRequest {
    pub script: String,
    pub is_wide: bool,
    pub folders: Vec<String>,
    pub hosts: Vec<String>,
    pub limit: Duration,
}

impl Sandbox {
    pub async fn plan(
        &self,
        CommandRequest { script, is_wide, folders: named, hosts, limit }: CommandRequest,
        path_policy: Arc<PathPolicy>,
        settings: &Settings,
        variables: &Variables,
    ) -> Result<Command, String> {
        let policy = path_policy.clone();
        let find_folders = move || {
            let mut folders = writable_folders(&named, &policy)?;
            let is_apart =
                |dir: &PathBuf| !folders.iter().any(|it| dir.starts_with(it) || it.starts_with(dir));
            let git_dir = policy.outer_git_dir().filter(is_apart);
            folders.extend(git_dir.clone());
            Ok::<_, String>((
                folders.iter().filter(|it| it.exists()).cloned().collect::<Vec<_>>(),
                folders,
                git_dir,
            ))
        };
        let (existing, folders, git_dir) = blocking(find_folders).await?;
        Ok(Command {
            isolation: self.isolation(&existing, settings).await,
            environment: self.environment(&settings.environment, variables).await,
            data: settings.folder.clone(),
            output: OutputBuffer::default(),
            stop: CancellationToken::new(),
            script,
            is_wide,
            folders,
            git_dir,
            hosts,
            limit,
            path_policy,
        })
    }
}

impl Command {
    pub fn spec(&self) -> ActionSpec {
        let summary =
            |how: &str| format!("Run in {}, {how}:\n{}", self.path_policy.workspace.display(), self.script);
        let each_time = |how, sink| ActionSpec {
            always: Always::Never,
            sink,
            ..ActionSpec::new(Effect::Disruptive, summary(how))
        };
        match (self.isolation, self.is_wide) {
            (Isolation::None, _) => each_time(
                "with NO sandbox (bubblewrap does not work here), so with all your rights",
                Some(Sink::Network),
            ),
            (_, true) => ActionSpec {
                amounts_to: Some("web.fetch".into()),
                ..each_time("with the network, and free to change your home folder", Some(Sink::Network))
            },
            (Isolation::Direct, false) => each_time(
                "with NO undo, and no check of the files that it creates (the sandbox gets no overlay here)",
                None,
            ),
            (Isolation::Overlay, false) => ActionSpec {
                script: Some(self.script.clone()),
                ..ActionSpec::new(Effect::Reversible, summary("in the sandbox"))
            },
        }
    }
}

/// Returns the workspace, and then those of the named folders that are not inside another. Blocks on disk I/O.
fn writable_folders(named: &[String], policy: &PathPolicy) -> Result<Vec<PathBuf>, String> {
    disk::create_dirs(&policy.workspace).map_err(|error| error.to_string())?;
    let mut named: Vec<_> = named.iter().map(|folder| policy.resolve(folder)).collect();
    named.sort();
    let mut folders = vec![policy.workspace.clone()];
    for folder in named {
        if folders.iter().any(|outer| folder.starts_with(outer)) {
            continue;
        }
        let is_too_wide = policy.home.starts_with(&folder) || policy.workspace.starts_with(&folder);
        if is_too_wide || folder.is_file() || policy.place(&folder) != Place::Elsewhere {
            return Err(format!(
                "{} cannot be in folders. Name a folder that is not hidden, and holds neither home nor the workspace.",
                folder.display()
            ));
        }
        folders.push(folder);
    }
    Ok(folders)
}
