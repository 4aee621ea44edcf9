//! Runs one command, and classifies its result as success or failure.

use std::io;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use super::Format;
use crate::action::surfaces::provider::ProviderError;
use crate::action::surfaces::{Manifest, session};
use crate::base::config::Environment;
use crate::base::process::ProcessGroup;
use crate::base::text;

const MAX_OUTPUT: usize = 1 << 20;
/// How long to keep reading after exit, since a leftover child may hold the pipes open, as with `wl-copy`.
const SHUTDOWN_GRACE: Duration = Duration::from_millis(50);

pub struct CommandOutput {
    status: ExitStatus,
    output: String,
    error_output: String,
}

/// Runs a command. It and its children are killed if the future is dropped, such as on a timeout.
pub async fn run(
    program: &Path,
    arguments: &[String],
    input: Option<String>,
    environment: &Environment,
) -> io::Result<CommandOutput> {
    let mut command = session::command(program, environment).await;
    // Patterns are written for untranslated output.
    command.args(arguments).env("LC_ALL", "C.UTF-8").env_remove("LANGUAGE");
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .process_group(0)
        .spawn()?;
    let group = ProcessGroup::of(&child);
    let stdin = child.stdin.take();
    let stdout = child.stdout.take();
    let stderr = child.stderr.take();
    let mut output = Vec::new();
    let mut error_output = Vec::new();
    let status = {
        let feed = async { stdin?.write_all(input?.as_bytes()).await.ok() };
        let mut transfer = std::pin::pin!(async {
            tokio::join!(feed, drain(stdout, &mut output), drain(stderr, &mut error_output))
        });
        tokio::select! {
            _ = &mut transfer => child.wait().await?,
            status = child.wait() => {
                let _ = tokio::time::timeout(SHUTDOWN_GRACE, transfer).await;
                status?
            }
        }
    };
    group.release();
    if output.len() > MAX_OUTPUT {
        return Err(io::Error::other("it printed over 1 MiB"));
    }
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ok(CommandOutput { status, output: text(&output), error_output: text(&error_output) })
}

async fn drain(pipe: Option<impl AsyncRead + Unpin>, into: &mut Vec<u8>) -> Option<usize> {
    pipe?.take(MAX_OUTPUT as u64 + 1).read_to_end(into).await.ok()
}

impl CommandOutput {
    /// Returns the output on success. It also checks for `unavailable` phrases, since some programs exit with
    /// 0 when what they control is missing.
    pub fn into_result(self, name: &str, manifest: &Manifest) -> Result<String, ProviderError> {
        let says_unavailable =
            |text: &&str| manifest.unavailable.iter().any(|phrase| text.trim_start().starts_with(phrase));
        // The output of a successful text command is data, so it is not checked for those phrases.
        let is_data = self.status.success() && manifest.output == Format::Text;
        if !is_data
            && let Some(message) =
                [self.error_output.as_str(), &self.output].into_iter().find(says_unavailable)
        {
            return Err(ProviderError::unavailable(format!("{name}: {}", text::headline(message, 200))));
        }
        if self.status.success() {
            return Ok(self.output);
        }
        if let Err(refusal @ ProviderError::Refused(_)) = manifest.output.read(&self.output) {
            return Err(refusal);
        }
        let message = text::headline(&format!("{}\n{}", self.error_output, self.output), 200);
        Err(ProviderError::Failed(format!("{name} failed ({}) {message}", self.status).trim_end().to_owned()))
    }
}
