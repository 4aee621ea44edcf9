//! The `bash` tool: runs a shell command in the sandbox, or with wider access if the user consents.

use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::{Arguments, Context, Output, Parameter, Tool, ToolInfo};
use crate::action::authority::{ActionSpec, Always, Sink};
use crate::action::sandbox::{self, SandboxMode};
use crate::base::protocol::{Effect, new_id};
use crate::base::sync::blocking;
use crate::base::{disk, text};

const DEFAULT_SECONDS: usize = 120;
const MAX_SECONDS: usize = 1800;
const OUTPUTS_KEPT: usize = 20;

pub struct Bash;

impl Tool for Bash {
    fn info(&self) -> ToolInfo {
        ToolInfo {
            name: "bash",
            description: "I run a shell command in my workspace, without network.",
            detail: "It can change only the workspace, and no hidden file there, such as .git. For more I set widen, and the person is asked. \
                Nothing that it starts or puts in /tmp outlives it, and it reaches no bus or socket: the desktop is for surface.",
            parameters: vec![
                Parameter::text("command", "").required(),
                Parameter::flag("widen", "Network, and changes anywhere in the home folder")
                    .aliases(&["network"]),
                Parameter::number("timeout", "Seconds; 120, at most 1800").advanced(),
            ],
            example: r#"{"command": "ls -l"}"#,
        }
    }

    fn run<'a>(&'a self, arguments: &'a Arguments, context: &'a Context) -> BoxFuture<'a, Output> {
        Box::pin(async move {
            let command = arguments.need("command")?;
            let mode = SandboxMode::choose(arguments.flag("widen")).await;
            let work = execute(command, mode, time_limit(arguments.number("timeout")), context);
            context
                .perform_with(
                    arguments,
                    Ok((spec(command, mode, &context.path_policy.workspace), Box::pin(work))),
                )
                .await
        })
    }
}

fn time_limit(asked: Option<usize>) -> Duration {
    Duration::from_secs(
        asked.filter(|seconds| *seconds > 0).unwrap_or(DEFAULT_SECONDS).min(MAX_SECONDS) as u64
    )
}

fn spec(command: &str, mode: SandboxMode, workspace: &Path) -> ActionSpec {
    let summary = |how: &str| format!("Run in {}, {how}:\n{command}", workspace.display());
    let each_time = |how| ActionSpec {
        always: Always::Never,
        sink: Some(Sink::Network),
        ..ActionSpec::new(Effect::Disruptive, summary(how))
    };
    match mode {
        SandboxMode::Tight => ActionSpec::new(Effect::Reversible, summary("in the sandbox")),
        SandboxMode::Wide => ActionSpec {
            amounts_to: Some("web.fetch".into()),
            ..each_time("with the network, and free to change your home folder")
        },
        SandboxMode::None => {
            each_time("with NO sandbox (bubblewrap does not work here), so with all your rights")
        }
    }
}

async fn execute(command: &str, mode: SandboxMode, limit: Duration, context: &Context) -> Output {
    let settings = context.base.settings();
    let opened = context.services.dispatcher.opened_to(&context.delegate.role);
    let ran = sandbox::run(command, mode, limit, context.path_policy.clone(), opened, &settings.environment)
        .await
        .map_err(|error| format!("The command did not start: {error}"))?;
    context.mark_outside(&format!("bash {command}"));
    let mut report = clip_and_save(context.base.mask.apply(&ran.output), context).await;
    if !ran.held.is_empty() {
        context
            .turn
            .notify(format!(
                "Hidden files appeared while a command ran, and were renamed: {}.",
                text::list(&ran.held)
            ))
            .await;
        let _ = write!(
            report,
            "\n[Hidden files need consent, so these new ones were renamed: {}. Use widen for that.]",
            text::list(&ran.held)
        );
    }
    if ran.hides_home {
        report.push_str("\n[The home folder is too large to check for secrets, so commands see only the workspace of it.]");
    }
    let has_access_error = ["Permission denied", "No such file"].iter().any(|sign| ran.output.contains(sign));
    let names_hidden_path = ran.output.contains("/.") || ran.output.contains(".env");
    if has_access_error && names_hidden_path && mode != SandboxMode::None {
        report.push_str("\n[Commands cannot see .env files, or hidden paths in home. The read tool asks the person to open one.]");
    }
    let may_be_sandbox_error = mode == SandboxMode::Tight
        && ["Read-only file system", "resolve", "unreachable"].iter().any(|sign| ran.output.contains(sign));
    let hint = if may_be_sandbox_error {
        "; if the sandbox is the cause, widen asks the person for more"
    } else {
        ""
    };
    match ran.status {
        Some(status) if status.success() => {
            Ok(if report.is_empty() { "[No output.]".into() } else { report })
        }
        Some(status) => Err(format!("{report}\n[{status}{hint}]")),
        None => {
            Err(format!("{report}\n[Ended after its time limit of {limit:?}, with all that it started.]"))
        }
    }
}

/// Clips the output to fit. The full text is then saved to a file, where `read` and `grep` can reach it.
async fn clip_and_save(output: String, context: &Context) -> String {
    let shown = text::clip(output.trim_end(), context.room).into_owned();
    if output.len() <= context.room {
        return shown;
    }
    let dir = context.path_policy.outputs.clone();
    let save = move || {
        let mut kept = disk::children(&dir)?;
        let file = dir.join(new_id("output"));
        // Names sort by time. One that sorts after the new file predates a clock reset, and counts as old.
        kept.sort_by_key(|other| *other < file);
        kept.iter().rev().skip(OUTPUTS_KEPT - 1).try_for_each(std::fs::remove_file)?;
        disk::replace(&file, output).map(|()| file)
    };
    blocking(save).await.map_or_else(
        |_| shown.clone(),
        |file| format!("{shown}\n[The whole output is in {}.]", file.display()),
    )
}

#[cfg(test)]
#[test]
fn a_command_has_2_minutes_or_up_to_30() {
    let seconds = [None, Some(0), Some(1800), Some(1801)].map(|asked| time_limit(asked).as_secs());
    assert_eq!(seconds, [120, 120, 1800, 1800]);
}
