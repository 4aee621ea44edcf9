//! The `server` command: the service's start-up, readiness, reload and shutdown.

mod logging;
mod remote_reminders;
mod rotating;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use futures_util::TryFutureExt;
use sd_notify::NotifyState;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::{error, info, warn};

use crate::api::bus::{self, BusConnection};
use crate::api::http::Listeners;
use crate::base::backoff::Backoff;
use crate::base::clock::{Clock, Timer};
use crate::base::config::Settings;
use crate::base::folder::{Folder, Holder, Lock};
use crate::device::body::wire::bus::owner;
use crate::service::Service;

const RECONNECT: Backoff = Backoff::new(Duration::from_millis(250), Duration::from_mins(1));

/// Another instance of the service is running, so restarting this one will not help.
#[derive(Debug, thiserror::Error)]
#[error("another Souveraine service is already running: {0}")]
pub struct AlreadyRunning(String);

pub async fn run(settings: Settings) -> anyhow::Result<()> {
    // Install the handlers before anything slow, since until then these signals kill the process.
    let mut hangups = signal(SignalKind::hangup())?;
    let stop = stop_on_signal()?;

    refuse_if_name_is_taken().await?;
    settings.folder.prepare()?;
    let _claim = settings
        .folder
        .try_claim_for_service()?
        .ok_or_else(|| AlreadyRunning(format!("it holds {}", settings.folder.root().display())))?;
    let logs = logging::start(&settings);
    tokio::spawn(feed_watchdog().inspect_err(|error| error!("cannot ping the systemd watchdog: {error}")));
    let Some(lock) = stop.run_until_cancelled(lock_folder(&settings.folder)).await else { return Ok(()) };

    let service = Service::start(settings, lock?, Clock::System).await?;
    service.body.restore_lock();
    service.body.start();
    tokio::spawn(logs.follow(service.watch_settings()));
    for fault in &service.agents.faults {
        error!("{fault}");
    }
    for hint in service.continuity.migration_hints().await {
        warn!("{hint}");
    }
    let mut listeners = Listeners::open(service.clone()).await;
    let mut connection = connect(&service).await?;
    announce_ready(&service, connection.is_some());
    let reloads = async {
        while hangups.recv().await.is_some() {
            reload(&service).await;
        }
    };
    let result = tokio::select! {
        () = service.run_background(&stop) => Ok(()),
        () = reloads => Ok(()),
        () = remote_reminders::follow(&service) => Ok(()),
        () = listeners.follow_config() => Ok(()),
        taken = stay_connected(&service, &mut connection) => Err(taken.into()),
    };

    notify(&[NotifyState::Stopping]);
    service.shut_down().await;
    tokio::join!(
        listeners.close(),
        futures_util::future::OptionFuture::from(connection.map(BusConnection::close))
    );
    info!("stopped");
    result
}

fn stop_on_signal() -> std::io::Result<CancellationToken> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let stop = CancellationToken::new();
    let trigger = stop.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => trigger.cancel(),
            _ = interrupt.recv() => trigger.cancel(),
        }
    });
    Ok(stop)
}

/// Checks the bus name before the data folder is touched. Requesting the name later resolves any race.
async fn refuse_if_name_is_taken() -> Result<(), AlreadyRunning> {
    let name_owner = async {
        let connection =
            zbus::connection::Builder::session().method_timeout(bus::CALL_TIMEOUT).build().await.ok()?;
        owner(&connection, bus::NAME).await
    };
    if name_owner.await.is_some() { Err(name_is_taken()) } else { Ok(()) }
}

fn name_is_taken() -> AlreadyRunning {
    AlreadyRunning(format!("it owns the bus name {}", bus::NAME))
}

async fn lock_folder(folder: &Folder) -> anyhow::Result<Lock> {
    if let Some(lock) = folder.try_lock(Holder::Service)? {
        return Ok(lock);
    }
    let waiting = format!("waiting for a command that is using {}", folder.root().display());
    info!("{waiting}");
    notify(&[NotifyState::Status(&waiting)]);
    // Use a plain thread, since the runtime would wait for a blocking-pool task at shutdown.
    let (sender, lock) = tokio::sync::oneshot::channel();
    let folder = folder.clone();
    std::thread::spawn(move || sender.send(folder.wait_for_lock(Holder::Service)));
    lock.await?.context("cannot lock the data folder")
}

/// Connects to the session bus, or returns `None` if there is none.
async fn connect(service: &Arc<Service>) -> Result<Option<BusConnection>, AlreadyRunning> {
    match BusConnection::on_session_bus(service.clone()).await {
        Ok(connection) => Ok(Some(connection)),
        Err(zbus::Error::NameTaken) => Err(name_is_taken()),
        Err(error) => {
            tracing::debug!("no session bus: {error}");
            Ok(None)
        }
    }
}

/// Reconnects whenever the session bus comes back. It returns only if another service took the name first.
async fn stay_connected(service: &Arc<Service>, connection: &mut Option<BusConnection>) -> AlreadyRunning {
    let mut attempts = 0;
    loop {
        if let Some(open) = connection {
            open.connection.closed().await;
            warn!("the session bus went away; waiting for it");
            *connection = None;
            attempts = 0;
        }
        sleep(RECONNECT.delay(attempts)).await;
        attempts += 1;
        match connect(service).await {
            Ok(opened) => *connection = opened.inspect(|_| info!("on the session bus")),
            Err(taken) => return taken,
        }
    }
}

fn announce_ready(service: &Service, is_on_bus: bool) {
    if !is_on_bus {
        warn!("there is no session bus, so no client can reach the service yet; waiting for it");
    }
    let agent = service.agents.describe(&service.agents.default_agent());
    let ready = format!("ready: {} {}", agent.name, agent.glyphs);
    info!("{ready}, version {}, in {}", env!("CARGO_PKG_VERSION"), service.base.folder.root().display());
    notify(&[NotifyState::Ready, NotifyState::Status(&ready)]);
}

async fn reload(service: &Service) {
    if let Ok(now) = NotifyState::monotonic_usec_now() {
        notify(&[NotifyState::Reloading, now]);
    }
    // A failure is logged with the config's other warnings.
    if service.reload().await.is_ok() {
        info!("reloaded the config");
    }
    notify(&[NotifyState::Ready]);
}

/// Pings systemd's watchdog from the thread that does all async work, so a hang there stops the pings. It
/// uses a kernel timer, since tokio's timer wakes three times during a one-minute sleep.
async fn feed_watchdog() -> std::io::Result<()> {
    let Some(limit) = sd_notify::watchdog_enabled() else { return Ok(()) };
    let mut timer = Timer::every(limit / 2)?;
    loop {
        notify(&[NotifyState::Watchdog]);
        timer.tick().await?;
    }
}

fn notify(states: &[NotifyState<'_>]) {
    if let Err(error) = sd_notify::notify(states) {
        warn!("cannot notify systemd: {error}");
    }
}
