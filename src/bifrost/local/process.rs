//! Starts and supervises one `llama-server` child process, on a socket that only this user can reach.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use rustix::process::{Signal, set_parent_process_death_signal};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, ChildStderr, Command};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::base::config::{Environment, Local, Provider, Settings, Verdict};
use crate::base::text;
use crate::bifrost::{Endpoint, Error, library};

/// The only environment variables that the child inherits, so it gets no key and no address of the bus or of
/// systemd. A name that ends in `_` is a prefix.
const INHERITED: [&str; 8] = ["PATH", "HOME", "LD_LIBRARY_PATH", "GGML_", "CUDA_", "HIP_", "HSA_", "VK_"];

/// What a server is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Task {
    Chat,
    Embedding,
}

/// Everything that determines how the server starts. When it changes, the server is replaced.
#[derive(PartialEq)]
pub struct Launch {
    task: Task,
    program: PathBuf,
    model: PathBuf,
    projector: Option<PathBuf>,
    options: Local,
}

pub struct Process {
    pub endpoint: Arc<Endpoint>,
    stop: CancellationToken,
    /// A description of how the process ended, or `None` while it runs.
    ending: watch::Receiver<Option<String>>,
}

pub fn find_server(settings: &Settings) -> Result<PathBuf, Error> {
    if let Some(chosen) = &settings.config.local.server {
        let missing =
            || Error::NotSetUp(format!("local.server names {}, which does not exist", chosen.display()));
        return chosen.is_file().then(|| chosen.clone()).ok_or_else(missing);
    }
    let on_path = std::env::split_paths(settings.environment.get("PATH").unwrap_or_default());
    let dirs = on_path.chain([settings.folder.models().join("runtime/bin")]);
    dirs.map(|dir| dir.join("llama-server")).find(|program| program.is_file()).ok_or_else(|| {
        Error::NotSetUp(
            "The local model needs llama-server. Install llama.cpp, or set local.server in config.toml."
                .into(),
        )
    })
}

impl Launch {
    pub fn new(settings: &Settings, model: &Path, task: Task) -> Result<Self, Error> {
        Ok(Self {
            task,
            program: find_server(settings)?,
            model: model.to_owned(),
            projector: Some(library::projector(model)).filter(|file| file.is_file()),
            options: settings.config.local.clone(),
        })
    }

    pub fn spawn(&self, settings: &Settings) -> Result<Process, Error> {
        let fail =
            |error: String| Error::NotSetUp(format!("{} cannot start: {error}", self.program.display()));
        let runtime =
            settings.environment.get("XDG_RUNTIME_DIR").map(PathBuf::from).filter(|dir| dir.is_dir());
        let dir = tempfile::Builder::new()
            .prefix("souveraine-")
            .permissions(PermissionsExt::from_mode(0o700))
            .tempdir_in(runtime.unwrap_or_else(std::env::temp_dir))
            .map_err(|error| fail(error.to_string()))?;
        let socket = dir.path().join("llm.sock");
        let provider = Provider {
            base_url: "http://localhost/v1".to_owned().try_into().ok(),
            max_output_tokens: self.options.max_output_tokens,
            temperature: self.options.temperature,
            tool_calls: self.options.tool_calls,
            max_retries: 1,
            private_memory: Verdict::Allow,
            ..Provider::default()
        };
        let endpoint =
            Endpoint::new(&provider, &settings.environment).ok_or_else(|| fail("no URL".into()))?;

        let child = self.command(&socket).spawn().map_err(|error| fail(error.to_string()))?;
        if let Some(pid) = child.id() {
            tracing::info!("started llama-server as process {pid}");
            // When memory runs out, the kernel should kill the model and not the user's other programs.
            let _ = std::fs::write(format!("/proc/{pid}/oom_score_adj"), "1000");
        }
        let stop = CancellationToken::new();
        let (ended, ending) = watch::channel(None);
        tokio::spawn(supervise(child, dir, stop.clone(), ended));
        Ok(Process { endpoint: Arc::new(endpoint.over_socket(socket)), stop, ending })
    }

    fn command(&self, socket: &Path) -> Command {
        let mut command = Environment::of_process().command(&self.program);
        command.arg("--model").arg(&self.model).arg("--host").arg(socket);
        command.arg("--no-webui");
        if self.task == Task::Embedding {
            // A text must fit in one batch. With several slots, short texts share a batch.
            command.args(["--embedding", "--ctx-size", "2048", "--parallel", "4", "--batch-size", "512"]);
            command.args(["--ubatch-size", "512"]);
        } else {
            command.args(["--ctx-size", &self.options.context_window.to_string()]);
            // One slot bounds the memory use. Small batches make it report progress often.
            command.args(["--parallel", "1", "--batch-size", "128", "--jinja"]);
            if let Some(projector) = &self.projector {
                command.arg("--mmproj").arg(projector);
            }
            if let Some(template) = &self.options.chat_template {
                command.arg("--chat-template-file").arg(template);
            }
        }
        command
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_inherited)));
        // No extra prompt cache, and no downloads. An older build ignores these variables, but would refuse to
        // start with the same settings as options.
        command.env("LLAMA_ARG_CACHE_RAM", "0").env("LLAMA_OFFLINE", "1");
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
        // Use a separate process group, so that Ctrl-C in a terminal stops the turn and not the model.
        command.process_group(0).kill_on_drop(true);
        #[expect(unsafe_code)]
        // SAFETY: the closure makes one system call, and neither allocates nor locks.
        unsafe {
            command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?));
        }
        command
    }
}

fn is_inherited(name: &str) -> bool {
    INHERITED.iter().any(|known| name == *known || (known.ends_with('_') && name.starts_with(known)))
}

impl Process {
    pub fn is_alive(&self) -> bool {
        !self.stop.is_cancelled() && self.ending.borrow().is_none()
    }

    /// Waits for the process to end, and returns a description of how it ended.
    pub async fn ended(&self) -> String {
        let mut ending = self.ending.clone();
        let ending = ending.wait_for(Option::is_some).await;
        ending.ok().and_then(|ending| ending.clone()).unwrap_or_default()
    }

    pub async fn stop(&self) {
        self.stop.cancel();
        self.ended().await;
    }
}

async fn supervise(
    mut child: Child,
    dir: TempDir,
    stop: CancellationToken,
    ended: watch::Sender<Option<String>>,
) {
    let error_line = stop.run_until_cancelled(first_error_line(child.stderr.take())).await;
    if stop.run_until_cancelled(child.wait()).await.is_none() {
        // The server keeps nothing on disk, so it needs no graceful shutdown.
        let _ = child.kill().await;
    }
    let status = child.wait().await.map_or_else(|error| error.to_string(), |status| status.to_string());
    drop(dir);
    if !stop.is_cancelled() {
        tracing::warn!("llama-server ended ({status})");
    }
    let error_line = error_line.flatten().map(|line| format!("; it said: {line}"));
    ended.send_replace(Some(status + &error_line.unwrap_or_default()));
}

/// Drains the server's standard error, and returns the first line that reports an error. Nothing is logged,
/// since the output can quote a prompt.
async fn first_error_line(stderr: Option<ChildStderr>) -> Option<String> {
    let mut lines = BufReader::new(stderr?).split(b'\n');
    let mut error_line = None;
    while let Ok(Some(line)) = lines.next_segment().await {
        let line = String::from_utf8_lossy(&line);
        if error_line.is_none() && ["error", "failed"].iter().any(|word| line.contains(word)) {
            error_line = Some(text::headline(&line, 200));
        }
    }
    error_line
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_variable_is_not_inherited_for_starting_like_another() {
        let names = ["HOME", "CUDA_VISIBLE_DEVICES", "HOMEBREW_GITHUB_API_TOKEN"];
        assert_eq!(names.map(super::is_inherited), [true, true, false]);
    }
}
