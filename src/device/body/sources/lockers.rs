//! Notices screen lockers that report to nobody, by their processes.
//!
//! The kernel tells an ordinary user of no new process. But starting a program opens its file, and the end of its
//! last process closes it, and inotify reports both.

use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::{FutureExt, StreamExt};
use inotify::{Inotify, WatchMask};

use super::{FollowResult, Source};
use crate::base::config::Environment;
use crate::base::sync::blocking;
use crate::base::text;
use crate::device::body::link::Link;
use crate::device::body::wire::processes;
use crate::device::plexus::{Evidence, key};

pub const SOURCE: Source = Source {
    name: "lockers",
    fix: "Raise the sysctl fs.inotify.max_user_instances.",
    socket: None,
    follow: |link| Box::pin(follow(link)),
};

const LOCKERS: [&str; 7] =
    ["swaylock", "swaylock-plugin", "hyprlock", "gtklock", "waylock", "i3lock", "xsecurelock"];
/// A process takes its name just after its program is opened. `swaylock --version` is over by then.
const START_TIME: Duration = Duration::from_millis(100);
/// A locker that crashes leaves the screen locked, so its process proves less than a report.
const WEIGHT: f64 = 0.7;

async fn follow(link: &mut Link) -> FollowResult {
    let mut events = None;
    let mut has_seen_one = false;
    loop {
        let environment = link.settings().environment.clone();
        let programs = blocking(move || installed(&environment)).await;
        if programs.is_empty() && !has_seen_one {
            link.report("no other screen locker is installed", Vec::new());
            link.refresh_requested().await;
            continue;
        }
        let events = match &mut events {
            Some(events) => events,
            None => events.insert(Inotify::init()?.into_event_stream([0; 1024])?),
        };
        // An upgrade replaces the file, which changes the old one's attributes.
        for program in &programs {
            let _ =
                events.watches().add(program, WatchMask::OPEN | WatchMask::CLOSE_NOWRITE | WatchMask::ATTRIB);
        }
        while let Some(Some(Ok(_))) = events.next().now_or_never() {}
        let runtime_dir = link.settings().environment.get("XDG_RUNTIME_DIR").map(str::to_owned);
        let locker = blocking(move || running(runtime_dir.as_deref())).await;
        has_seen_one |= locker.is_some();
        // Until one has run, the user may well lock in some other way.
        let evidence = has_seen_one.then(|| Evidence::new(key::LOCKED, locker.is_some(), WEIGHT));
        let names = text::list(programs.iter().filter_map(|program| program.file_name()?.to_str()));
        link.report(&format!("watching {names}"), Vec::from_iter(evidence));
        tokio::select! {
            _ = events.next() => tokio::time::sleep(START_TIME).await,
            Some(()) = async { processes::ended(locker?).await.ok() } => {}
            () = link.refresh_requested() => {}
        }
    }
}

fn installed(environment: &Environment) -> Vec<PathBuf> {
    LOCKERS.iter().filter_map(|name| environment.find_program(name)).collect()
}

/// Returns the id of a locker's process in the user's session.
fn running(runtime_dir: Option<&str>) -> Option<i32> {
    let mut lockers = processes::all().filter(|process| LOCKERS.contains(&process.name.as_str()));
    lockers
        .find(|process| process.is_ours() && is_in_session(process.id, runtime_dir))
        .map(|process| process.id)
}

/// A locker may hide its variables, as it does its password. It then counts.
fn is_in_session(id: i32, runtime_dir: Option<&str>) -> bool {
    let Ok(variables) = std::fs::read(Path::new("/proc").join(format!("{id}/environ"))) else { return true };
    let theirs = variables.split(|byte| *byte == 0).find_map(|it| it.strip_prefix(b"XDG_RUNTIME_DIR="));
    theirs == runtime_dir.map(str::as_bytes)
}
