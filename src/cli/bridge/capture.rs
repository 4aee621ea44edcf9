//! Makes attachments of what the user points at: the selection, the clipboard, a region or the focused window.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reqwest::Url;
use serde::Deserialize;
use serde_json::Value;
use tokio::process::Command;

use crate::action::convert::MAX_FILE_BYTES;
use crate::base::config::Environment;
use crate::base::protocol::Attachment;
use crate::cli::attach::{self, Input};

/// How long the program that owns the clipboard has to hand it over.
const TIMEOUT: Duration = Duration::from_secs(20);
/// Password managers offer this type beside a password.
const SECRET_HINT: &str = "x-kde-passwordManagerHint";

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Selection,
    Region,
    Window,
    Clipboard,
}

pub async fn file(path_or_url: &str, environment: &Environment) -> Result<Attachment> {
    let path = match Url::parse(path_or_url) {
        Ok(url) => url.to_file_path().ok().with_context(|| format!("{url} is not a file on this machine"))?,
        Err(_) => PathBuf::from(path_or_url),
    };
    attach::file(&path, environment).await
}

/// Returns nothing if the user cancels, or if the clipboard has only text, which the shell pastes itself.
pub async fn take(source: Source, environment: &Environment) -> Result<Vec<Attachment>> {
    let tools = Tools(environment);
    let (name, bytes) = match source {
        Source::Selection => ("the selected text", tools.selection().await?),
        Source::Clipboard => return tools.clipboard().await,
        Source::Window => ("the focused window", tools.grim(&tools.focused_window().await?).await?),
        Source::Region => match tools.run("slurp", &[], Duration::MAX).await? {
            Some(region) => {
                ("a region of the screen", tools.grim(String::from_utf8_lossy(&region).trim()).await?)
            }
            None => return Ok(Vec::new()),
        },
    };
    Ok(vec![Input::read(&bytes[..])?.attach(name, environment).await?])
}

struct Tools<'a>(&'a Environment);

impl Tools<'_> {
    async fn selection(&self) -> Result<Vec<u8>> {
        let types = self.text("wl-paste", &["--primary", "--list-types"]).await?;
        ensure!(!types.contains(SECRET_HINT), "the selection is a password");
        let text = self.text("wl-paste", &["--primary", "--no-newline", "--type", "text"]).await?;
        ensure!(!text.trim().is_empty(), "no text is selected");
        Ok(text.into())
    }

    async fn clipboard(&self) -> Result<Vec<Attachment>> {
        let types = self.text("wl-paste", &["--list-types"]).await?;
        let has = |wanted: &&str| types.lines().any(|offered| offered == *wanted);
        let list = if has(&"text/uri-list") {
            self.text("wl-paste", &["--type", "text/uri-list"]).await?
        } else {
            String::new()
        };
        let urls: Vec<_> = list.lines().filter(|url| url.starts_with("file:")).collect();
        ensure!(urls.len() <= Attachment::MAX, "a message may have at most {} attachments", Attachment::MAX);
        let mut attachments = Vec::new();
        for url in urls {
            attachments.push(file(url, self.0).await?);
        }
        // A spreadsheet offers its cells as a picture too, and there the text is meant.
        let picture =
            ["image/png", "image/jpeg", "image/webp", "image/gif", "image/bmp"].into_iter().find(has);
        if let Some(picture) = picture.filter(|_| attachments.is_empty() && !types.contains("text/plain")) {
            let bytes = self
                .run("wl-paste", &["--type", picture], TIMEOUT)
                .await?
                .context("the clipboard has changed")?;
            attachments.push(Input::read(&bytes[..])?.attach("the clipboard", self.0).await?);
        }
        Ok(attachments)
    }

    /// Returns the window's place, as `grim` takes it. Wayland has no protocol for that.
    async fn focused_window(&self) -> Result<String> {
        let place = if self.0.get("HYPRLAND_INSTANCE_SIGNATURE").is_some() {
            let window: Value = serde_json::from_str(&self.text("hyprctl", &["-j", "activewindow"]).await?)?;
            [&window["at"][0], &window["at"][1], &window["size"][0], &window["size"][1]].map(Value::as_i64)
        } else if self.0.get("SWAYSOCK").is_some() {
            let tree = serde_json::from_str(&self.text("swaymsg", &["--type", "get_tree"]).await?)?;
            ["x", "y", "width", "height"].map(|name| focused_in(&tree)?["rect"][name].as_i64())
        } else {
            bail!("this compositor does not say where its windows are; choose a region");
        };
        let [Some(x), Some(y), Some(width), Some(height)] = place else { bail!("no window has the focus") };
        Ok(format!("{x},{y} {width}x{height}"))
    }

    async fn grim(&self, place: &str) -> Result<Vec<u8>> {
        let picture = self.run("grim", &["-l", "1", "-g", place, "-"], TIMEOUT).await?;
        picture.context("the compositor gave no picture of the screen")
    }

    async fn text(&self, program: &str, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run(program, arguments, TIMEOUT).await?.unwrap_or_default())
            .into_owned())
    }

    /// Returns a program's output, or `None` if it fails.
    async fn run(&self, program: &str, arguments: &[&str], limit: Duration) -> Result<Option<Vec<u8>>> {
        let path = self
            .0
            .find_program(program)
            .with_context(|| format!("this needs {program}, which is not installed"))?;
        let mut command = Command::new(path);
        command.args(arguments).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.kill_on_drop(true).spawn()?;
        let finished = async {
            let output = crate::base::disk::read_pipe_at_most(child.stdout.take(), MAX_FILE_BYTES).await?;
            let output = output.context(crate::action::convert::TOO_LARGE)?;
            let status = child.wait().await?;
            ensure!(status.code().is_some(), "{program} has crashed");
            Ok(status.success().then_some(output))
        };
        tokio::time::timeout(limit, finished).await.with_context(|| format!("{program} did not answer"))?
    }
}

/// Finds the focused window in sway's tree. Only a window has a `pid`.
fn focused_in(node: &Value) -> Option<&Value> {
    if node["focused"] == true && node["pid"].is_number() {
        return Some(node);
    }
    ["nodes", "floating_nodes"].iter().filter_map(|list| node[list].as_array()).flatten().find_map(focused_in)
}
