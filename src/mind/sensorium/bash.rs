//! The `bash` tool: runs a shell command in the sandbox, now or in the background.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::Value;

use super::{Arguments, Context, Job, Output, Parameter, Tool, ToolInfo};
use crate::action::sandbox::{Command, CommandRequest, End, Isolation, Ran};
use crate::base::protocol::{Content, JobKind, Provenance, new_id};
use crate::base::sync::{Locked, blocking};
use crate::base::{disk, text};

/// The default and the longest time limit, in seconds.
const IN_FOREGROUND: (usize, usize) = (120, 1800);
const IN_BACKGROUND: (usize, usize) = (4 * 3600, 24 * 3600);
const OUTPUTS_KEPT: usize = 20;

/// What a failing command prints when it has met the sandbox, and what the model can do about that.
const HINTS: [(&str, &str); 6] = [
    ("Read-only file system", "To change a folder outside the workspace, name it in folders."),
    ("Invalid cross-device link", "The sandbox could not rename that folder. Try mv."),
    ("hardlink different from source", "In the sandbox, git clone of a folder needs --no-hardlinks."),
    ("Value too large for defined data type", "The sandbox cannot change files of another user or group."),
    ("unsupported file type", "Git cannot read a changed file like .env here. Add the other files by name."),
    ("resolve", "Only programs that use https_proxy reach the network. For others, set widen."),
];

pub struct Bash;

impl Tool for Bash {
    fn info(&self) -> ToolInfo {
        ToolInfo {
            name: "bash",
            description: "I run a shell command in my workspace. Its changes can be undone.",
            detail: "Git and package managers work as usual; the person is asked once for a new host or a push. \
                Nothing that it starts or puts in /tmp outlives it, and it reaches no bus: the desktop is for surface.",
            parameters: vec![
                Parameter::text("command", "").required(),
                Parameter::texts("folders", "Folders outside the workspace that it will change"),
                Parameter::texts("hosts", "Hosts that it will need, to ask for all at once").advanced(),
                Parameter::flag("background", "Go on now; its changes and result come when it ends")
                    .advanced(),
                Parameter::flag("widen", "Last resort: all of the network and of home")
                    .aliases(&["network"])
                    .advanced(),
                Parameter::number("timeout", "Seconds; 120, at most 1800; in background 4 h, at most 24")
                    .advanced(),
            ],
            example: r#"{"command": "ls -l"}"#,
        }
    }

    fn run<'a>(&'a self, arguments: &'a Arguments, context: &'a Context) -> BoxFuture<'a, Output> {
        Box::pin(async move {
            let command = Box::pin(prepare(arguments, context)).await?;
            if !arguments.flag("background") {
                return in_foreground(command, arguments.to_json(), context).await;
            }
            let title = command.script.clone();
            let arguments = arguments.to_json();
            let detached = context.detach();
            let work = move |job: Arc<Job>| {
                async move {
                    job.add_provenance(&Provenance::outside("a background command"));
                    let command = Command { output: job.output(), stop: job.stop.clone(), ..command };
                    let output = dispatch(command, arguments, &detached).await;
                    let provenance = detached.take_trace().provenance;
                    output
                        .map(|text| Content::new(text, provenance.clone()))
                        .map_err(|text| Content::new(text, provenance))
                }
                .boxed()
            };
            context.turn.start_job(JobKind::Command, &title, Box::new(work))
        })
    }
}

async fn prepare(arguments: &Arguments, context: &Context) -> Result<Command, String> {
    let limits = if arguments.flag("background") { IN_BACKGROUND } else { IN_FOREGROUND };
    let request = CommandRequest {
        script: arguments.need("command")?.to_owned(),
        is_wide: arguments.flag("widen"),
        folders: arguments.texts("folders")?,
        hosts: arguments.texts("hosts")?,
        limit: time_limit(arguments.number("timeout"), limits),
    };
    let settings = context.base.settings();
    let command =
        context.services.sandbox.plan(request, context.path_policy.clone(), &settings, &context.variables);
    Ok(Command { stop: context.turn.stop_token(), ..command.await? })
}

fn time_limit(asked: Option<usize>, (default, max): (usize, usize)) -> Duration {
    Duration::from_secs(asked.filter(|seconds| *seconds > 0).unwrap_or(default).min(max) as u64)
}

/// The command runs in a task of its own. A stopped turn drops its call, but changes that are being applied must
/// still reach the trail.
async fn in_foreground(command: Command, arguments: Value, context: &Context) -> Output {
    let detached = context.detach();
    let (sender, receiver) = tokio::sync::oneshot::channel();
    context.turn.spawn(Box::pin(async move {
        let _ = sender.send((dispatch(command, arguments, &detached).await, detached));
    }));
    let (output, detached) = receiver.await.map_err(|_| "A bug in Souveraine ended this command.")?;
    context.rejoin(&detached);
    output
}

async fn dispatch(command: Command, arguments: Value, context: &Context) -> Output {
    let operation = (command.spec(), execute(&command, context).boxed());
    context.perform_named("bash", arguments, Ok(operation)).await
}

async fn execute(command: &Command, context: &Context) -> Output {
    let ran = context.services.sandbox.run(command, &context.services.dispatcher, &context.caller()).await;
    let Ran { end, changes, mut remarks } =
        ran.map_err(|error| format!("The command did not start: {error}"))?;
    context.trace.locked().inverse = changes.inverse;
    context.mark_outside(&format!("bash {}", command.script));
    let output = context.base.mask.apply(&command.output.text());
    let has_succeeded = matches!(end, End::Exited(status) if status.success());
    remarks.extend(hints(&output, has_succeeded, command).map(str::to_owned));
    remarks.extend(ending(end, command));
    let is_whole = changes.refusals.is_empty();
    let remarks = remarks.into_iter().chain(changes.refusals).map(|remark| format!("[{remark}]"));
    let shown = Some(clip_and_save(output, context).await).filter(|shown| !shown.is_empty());
    let report = shown.into_iter().chain(remarks).collect::<Vec<_>>().join("\n");
    match report {
        report if !has_succeeded || !is_whole => Err(report),
        report if report.is_empty() => Ok("[No output.]".into()),
        report => Ok(report),
    }
}

fn hints<'a>(
    output: &'a str,
    has_succeeded: bool,
    command: &Command,
) -> impl Iterator<Item = &'static str> + 'a {
    let is_sandboxed = command.isolation != Isolation::None;
    let has_access_error = ["Permission denied", "No such file"].iter().any(|sign| output.contains(sign));
    let names_hidden_path = output.contains("/.") || output.contains(".env");
    let about_secrets = (is_sandboxed && has_access_error && names_hidden_path).then_some(
        "Commands cannot see .env files, or hidden paths in home. The read tool asks the person to open one.",
    );
    let may_be_sandbox = is_sandboxed && !has_succeeded && !command.is_wide;
    HINTS
        .iter()
        .filter(move |(sign, _)| may_be_sandbox && output.contains(sign))
        .map(|(_, hint)| *hint)
        .chain(about_secrets)
}

fn ending(end: End, command: &Command) -> Option<String> {
    let changes = match (command.isolation, command.is_wide) {
        (Isolation::Overlay, false) => " None of its changes was applied.",
        (Isolation::Overlay, true) => " Its changes in the workspace were not applied.",
        _ => "",
    };
    match end {
        End::Exited(status) => (!status.success()).then(|| status.to_string()),
        End::TimedOut => Some(format!(
            "Ended after its time limit of {:?}, with all that it started.{changes}",
            command.limit
        )),
        End::Stopped => Some(format!("It was stopped, with all that it started.{changes}")),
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
    let seconds =
        [None, Some(0), Some(1800), Some(1801)].map(|asked| time_limit(asked, IN_FOREGROUND).as_secs());
    assert_eq!(seconds, [120, 120, 1800, 1800]);
}
