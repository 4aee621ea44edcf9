//! Runs a turn's background jobs, and delivers their reports.

use std::sync::Arc;

use tokio::sync::mpsc;

use super::Turn;
use crate::action::notices::{Link, Notification};
use crate::base::nervous::TurnEvent;
use crate::base::protocol::{Content, JobInfo, JobKind, JobStatus, Kind, new_id, short_id, wire_name};
use crate::base::text;
use crate::mind::agent::Agent;
use crate::mind::sensorium::{Job, JobWork, Output};

const MAX_UNREAD_EVENTS: usize = 4096;

/// `turn` starts the job, and its report goes to the conversation of `root`, the turn that the user began.
pub fn start(
    turn: &Turn,
    (agent, root): (Arc<Agent>, Arc<Turn>),
    kind: JobKind,
    title: &str,
    work: JobWork,
) -> Output {
    if root.pass().is_some() {
        return Err("Background work cannot start a job. Run it without background.".into());
    }
    let info = JobInfo {
        id: new_id("job"),
        kind,
        title: text::headline(&agent.base.mask.apply(title), 60),
        started: agent.base.clock.now().timestamp(),
        status: JobStatus::Running,
    };
    let started = format!(
        "It has started, as the job {}. Its report will come with a later message.",
        short_id(&info.id)
    );
    let job =
        agent.services.tools.jobs.add(&agent.id, info, turn.window_provenance(), turn.stop.child_token());
    let job = job.map_err(|error| error.to_string())?;
    agent.turns.tasks.clone().spawn(async move {
        let _ended = job.ended.clone().drop_guard();
        let (status, report) = match work(job.clone()).await {
            Ok(report) => (JobStatus::Done, report),
            Err(report) if job.stop.is_cancelled() => (JobStatus::Stopped, report),
            Err(report) => (JobStatus::Failed, report),
        };
        job.finish(status, &report);
        deliver(&agent, &root, &job, &report).await;
    });
    Ok(started)
}

async fn deliver(agent: &Agent, root: &Turn, job: &Job, report: &Content) {
    let JobInfo { id, kind, title, status, .. } = job.info();
    let (what, source) = match kind {
        JobKind::Command => ("command", format!("your background command: {title}")),
        JobKind::Subagent => ("task", format!("your subagent, on: {title}")),
    };
    let ended = match status {
        JobStatus::Done => format!("A background {what} has ended"),
        other => format!("A background {what} has {}", wire_name(other)),
    };
    let notice = format!("{ended}: {title}");
    let entries = vec![Kind::outside(source, report.to_text()), Kind::Notice { text: notice.clone() }];
    agent.add_to(&root.conversation, entries, &job.provenance()).await;
    if status == JobStatus::Stopped {
        return;
    }
    let notification = Notification {
        id,
        title: agent.profile().name,
        text: if job.provenance().is_private() { format!("{ended}.") } else { notice },
        link: Link { agent: agent.id.clone(), conversation: root.conversation.clone() },
    };
    if let Err(error) = agent.services.notices.send_with(notification, &job.provenance()).await {
        tracing::error!("a job's notification cannot be saved: {error}");
    }
}

/// Copies a subagent's words and calls to its job's output, until it has finished.
pub async fn show_progress(subagent: &Turn, job: &Job) {
    let (follower, mut events) = mpsc::channel(MAX_UNREAD_EVENTS);
    let _ = subagent.follow(follower).await;
    while let Some(event) = events.recv().await {
        job.add_provenance(&subagent.window_provenance());
        match event {
            TurnEvent::Text(text) => job.output().push(text.as_bytes()),
            TurnEvent::Recorded { ref entry, .. } if let Kind::ToolCall(call) = &entry.kind => {
                job.output()
                    .push(format!("\n→ {} {}\n", call.name, text::headline(&call.arguments, 200)).as_bytes());
            }
            TurnEvent::Finished { .. } => return,
            _ => {}
        }
    }
}
