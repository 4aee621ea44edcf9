//! Speaks to logind for the shell's lock screen. It passes on requests to lock, delays sleep until the screen is
//! locked, and keeps the session's locked hint.

use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use zbus::{Connection, Message, OwnedFd};

use super::emit;
use crate::base::config::Environment;
use crate::cli::desktop;
use crate::device::body::wire::bus;
use crate::device::body::wire::logind::{LOGIND, Session, delay_sleep};
use crate::device::body::wire::{self, SourceError};

#[derive(Default)]
pub struct Locker {
    /// Whether the shell holds the lock.
    is_locked: watch::Sender<bool>,
    task: Option<AbortOnDropHandle<()>>,
}

impl Locker {
    pub fn turn(&mut self, is_on: bool, environment: &Environment) {
        if !is_on {
            self.task = None;
        } else if self.task.as_ref().is_none_or(AbortOnDropHandle::is_finished) {
            let (is_locked, environment) = (self.is_locked.subscribe(), environment.clone());
            // Without logind the shell still locks, only not for logind.
            let task = async move { drop(follow(is_locked, &environment).await) };
            self.task = Some(AbortOnDropHandle::new(tokio::spawn(task)));
        }
    }

    pub fn set_locked(&self, is_locked: bool) {
        self.is_locked.send_replace(is_locked);
    }
}

/// Tells the shell how to check a password, or why it must not lock.
pub async fn describe(environment: &Environment) -> Value {
    match desktop::check_lock(environment).await {
        Ok(pam) => json!({"pam": pam.service, "pam_dir": pam.folder, "obstacle": ""}),
        Err(obstacle) => json!({"pam": "", "pam_dir": "", "obstacle": obstacle.reason}),
    }
}

async fn follow(mut is_locked: watch::Receiver<bool>, environment: &Environment) -> Result<(), SourceError> {
    let id = environment.get(super::SESSION);
    let bus = bus::system().await?;
    let mut signals = bus::listen(&bus, LOGIND.service, &format!("path_namespace='{}'", LOGIND.path)).await?;
    let mut logind = Logind::connect(&bus, id).await;
    // The hint is cleared only when the shell reports an unlock, since another locker may have set it.
    let mut must_tell = *is_locked.borrow() || is_locked.has_changed().unwrap_or(false);
    loop {
        let state = *is_locked.borrow_and_update();
        if std::mem::take(&mut must_tell) {
            logind.set_hint(&bus, state).await;
        }
        if logind.is_going_to_sleep && state {
            logind.inhibitor = None;
        }
        let signal = tokio::select! {
            Ok(()) = is_locked.changed() => {
                must_tell = true;
                continue;
            }
            signal = signals.recv() => signal.ok_or_else(|| SourceError::absent("the bus has closed"))?,
        };
        match logind.read(&signal) {
            Some(Request::Lock) => {
                emit(&json!({"type": "lock"}));
                // Sleep need not wait for a lock that will not come.
                if logind.is_going_to_sleep && desktop::check_lock(environment).await.is_err() {
                    logind.inhibitor = None;
                }
            }
            Some(Request::Reconnect) => (logind, must_tell) = (Logind::connect(&bus, id).await, state),
            None => {}
        }
    }
}

enum Request {
    Lock,
    /// logind has restarted, or the device has woken.
    Reconnect,
}

struct Logind {
    session: Option<Session>,
    /// Sleep waits until this is closed, or until logind's patience ends.
    inhibitor: Option<OwnedFd>,
    is_going_to_sleep: bool,
}

impl Logind {
    async fn connect(bus: &Connection, id: Option<&str>) -> Self {
        let session = wire::in_time(Session::own(bus, id)).await.ok();
        let inhibitor = delay_sleep(bus, "The screen locks first").await;
        Self { session, inhibitor, is_going_to_sleep: false }
    }

    async fn set_hint(&self, bus: &Connection, is_locked: bool) {
        if let Some(session) = &self.session {
            let _ = wire::in_time(session.object().call::<()>(bus, "SetLockedHint", &is_locked)).await;
        }
    }

    fn read(&mut self, signal: &Message) -> Option<Request> {
        let header = signal.header();
        match header.member()?.as_str() {
            "Lock" => {
                (self.session.as_ref()?.object().path == header.path()?.as_str()).then_some(Request::Lock)
            }
            "PrepareForSleep" => {
                self.is_going_to_sleep = signal.body().deserialize().ok()?;
                Some(if self.is_going_to_sleep { Request::Lock } else { Request::Reconnect })
            }
            "NameOwnerChanged" => Some(Request::Reconnect),
            _ => None,
        }
    }
}
