//! The source for what shells and screen lockers report through `Body1.Report`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{FollowResult, Source};
use crate::base::protocol::{Dependency, Health};
use crate::base::sync::Locked;
use crate::device::body::Body;
use crate::device::body::link::Link;
use crate::device::plexus::{Evidence, key};

pub const SOURCE: Source = Source {
    name: "shell",
    fix: "Run `souveraine shell`, or have your own shell or locker call Body1.Report.",
    socket: None,
    follow: |link| Box::pin(follow(link)),
};

/// One client's report. The client leaves out whatever it does not know.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ShellReport {
    locked: Option<bool>,
    do_not_disturb: Option<bool>,
    screen_shared: Option<bool>,
    microphone: Option<bool>,
    form_factor: Option<FormFactor>,
}

impl ShellReport {
    pub fn of_microphone(is_open: bool) -> Self {
        Self { microphone: Some(is_open), ..Self::default() }
    }
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum FormFactor {
    Desktop,
    Laptop,
    Tablet,
    Phone,
}

#[derive(Default)]
pub struct Shells {
    by_client: BTreeMap<String, ShellReport>,
    /// Whether a client left, or stopped reporting the lock, while it said "locked". Older reports of
    /// "unlocked" from other clients do not override that.
    has_orphan_lock: bool,
}

impl Shells {
    /// Stores a client's report, and returns whether it newly reports an unlock.
    pub fn store(&mut self, client: &str, report: ShellReport) -> bool {
        let before = self.by_client.get(client).and_then(|before| before.locked);
        if report.locked.is_none() {
            self.has_orphan_lock |= before == Some(true);
        } else if report.locked != before {
            self.has_orphan_lock = false;
        }
        let is_unlock = report.locked == Some(false) && before != Some(false);
        self.by_client.insert(client.to_owned(), report);
        is_unlock
    }

    /// Drops the reports of the clients that match `has_left`, and returns whether there were any.
    pub fn forget(&mut self, has_left: impl Fn(&str) -> bool) -> bool {
        let removed: Vec<_> = self.by_client.extract_if(.., |client, _| has_left(client)).collect();
        self.has_orphan_lock |= removed.iter().any(|(_, report)| report.locked == Some(true));
        !removed.is_empty()
    }

    fn evidence(&self) -> Option<Vec<Evidence>> {
        if self.by_client.is_empty() {
            return None;
        }
        let any = |flag: fn(&ShellReport) -> Option<bool>| self.by_client.values().filter_map(flag).max();
        let locked = any(|report| report.locked).filter(|is_locked| *is_locked || !self.has_orphan_lock);
        let form_factor = self.by_client.values().find_map(|report| report.form_factor);
        let evidence = [
            locked.map(|is| Evidence::new(key::LOCKED, is, 0.95)),
            any(|report| report.do_not_disturb).map(|is| Evidence::new(key::QUIET, is, 0.95)),
            any(|report| report.screen_shared).map(|is| Evidence::new(key::SHARED, is, 0.95)),
            Some(Evidence::new(key::MICROPHONE, any(|report| report.microphone) == Some(true), 0.95)),
            form_factor
                .map(|form| Evidence::new(key::FORM_FACTOR, crate::base::protocol::wire_name(form), 0.95)),
        ];
        Some(evidence.into_iter().flatten().collect())
    }
}

/// Passes the shells' reports to the body. This is called directly, and not only from `follow`, so that a
/// lock is in effect before the `Report` call returns.
pub fn report_to_body(body: &Body) {
    if body.settings.borrow().config.body.is_off(SOURCE.name) {
        return;
    }
    let evidence = body.shells.locked().evidence();
    let dependency = match evidence {
        Some(_) => Dependency::new(SOURCE.name, Health::Live, "connected"),
        None => Dependency::new(SOURCE.name, Health::Absent, "no shell reports").fixed_by(SOURCE.fix),
    };
    body.report(SOURCE.name, &dependency, evidence);
}

/// Saves the lock state in a file, since a locker reports only once and its lock must survive a service
/// restart. The file is in the runtime folder, which is in RAM and is removed at logout.
pub fn mark_lock(body: &Body, is_locked: bool) {
    let Some(file) = lock_file(body) else { return };
    if let Err(error) = if is_locked { fs::write(&file, "") } else { fs::remove_file(&file) } {
        tracing::warn!("{}: {error}", file.display());
    }
}

pub fn restore_lock(body: &Body) {
    if lock_file(body).is_some_and(|file| file.exists()) {
        body.report_shell("", ShellReport { locked: Some(true), ..ShellReport::default() });
        body.forget_clients(str::is_empty);
    }
}

fn lock_file(body: &Body) -> Option<PathBuf> {
    Some(Path::new(body.settings.borrow().environment.get("XDG_RUNTIME_DIR")?).join("souveraine-locked"))
}

async fn follow(link: &mut Link) -> FollowResult {
    loop {
        report_to_body(&link.body);
        link.refresh_requested().await;
    }
}
