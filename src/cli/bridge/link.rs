//! Keeps the bridge's connection to the service, and passes its state and its signals on to the shell. The lock,
//! the launcher and the quick settings wait for none of this.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};
use tokio_util::task::AbortOnDropHandle;
use zbus::fdo::{DBusProxy, StartServiceReply};
use zbus::{Connection, Message, MessageStream};

use super::{calls, emit};
use crate::api::bus;
use crate::base::backoff::Backoff;
use crate::base::config::{Environment, Settings};
use crate::base::folder::Folder;
use crate::base::text;
use crate::device::body::wire::bus::{drain, listen};

const RETRY: Backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(30));
const NOT_RUNNING: &str = "The service is not running.";

enum Status {
    Unknown,
    Offline(String),
    Online(Connection),
}

pub struct Link {
    status: watch::Receiver<Status>,
    _task: AbortOnDropHandle<()>,
}

impl Link {
    pub fn start(environment: Environment) -> Self {
        let (sender, status) = watch::channel(Status::Unknown);
        Self { status, _task: AbortOnDropHandle::new(tokio::spawn(keep(environment, sender))) }
    }

    /// Returns the connection, or why there is none, as soon as that is known.
    pub fn connection(&self) -> impl Future<Output = Result<Connection, bus::Error>> + use<> {
        let mut status = self.status.clone();
        async move {
            match status.wait_for(|status| !matches!(status, Status::Unknown)).await.as_deref() {
                Ok(Status::Online(connection)) => Ok(connection.clone()),
                Ok(Status::Offline(reason)) => Err(bus::Error::Failed(reason.clone())),
                _ => Err(bus::Error::Failed(NOT_RUNNING.into())),
            }
        }
    }
}

async fn keep(environment: Environment, status: watch::Sender<Status>) {
    let mut waits = 0;
    loop {
        let Err(error) = follow(&environment, &status).await;
        if matches!(*status.borrow(), Status::Online(_)) {
            waits = 0;
        }
        go_offline(&status, &format!("{}.", text::capitalized(&error.to_string())));
        tokio::time::sleep(RETRY.delay(waits)).await;
        waits += 1;
    }
}

async fn follow(environment: &Environment, status: &watch::Sender<Status>) -> Result<Infallible> {
    let folder = Folder::new(environment.data_dir()?, None);
    let (connection, mut signals) = connect(environment).await?;
    refresh(&connection, &folder, status).await;
    if connection.is_bus() {
        tokio::spawn(start_service(connection.clone()));
    }
    while let Some(signal) = signals.recv().await {
        let header = signal.header();
        if header.member().is_some_and(|member| member == "NameOwnerChanged") {
            refresh(&connection, &folder, status).await;
        } else if matches!(*status.borrow(), Status::Online(_)) {
            let (path, interface, name) = (header.path(), header.interface(), header.member());
            let args = calls::body(&signal);
            emit(
                &json!({"type": "signal", "path": path, "interface": interface, "name": name, "args": args}),
            );
        }
    }
    bail!("the connection to the service was lost")
}

/// Connects to the configured remote, or else the session bus. A broken config is left for the service to
/// report, so the bridge then still looks for a local service.
async fn connect(environment: &Environment) -> Result<(Connection, mpsc::UnboundedReceiver<Message>)> {
    if let Ok(settings) = Settings::load(environment.clone())
        && let Some(remote) = settings.remote()?
    {
        let connection = crate::api::remote::connect(&remote, &settings, bus::CALL_TIMEOUT).await?;
        let signals = drain(MessageStream::for_match_rule("type='signal'", &connection, None).await?);
        return Ok((connection, signals));
    }
    let connection = zbus::connection::Builder::session().method_timeout(bus::CALL_TIMEOUT).build().await;
    let connection = connection.context("there is no session bus")?;
    let signals = listen(&connection, bus::NAME, &format!("path_namespace='{}'", bus::ROOT)).await?;
    Ok((connection, signals))
}

async fn start_service(connection: Connection) -> Option<StartServiceReply> {
    DBusProxy::new(&connection).await.ok()?.start_service_by_name(bus::NAME.try_into().ok()?, 0).await.ok()
}

async fn refresh(connection: &Connection, folder: &Folder, status: &watch::Sender<Status>) {
    status.send_replace(Status::Unknown);
    let has_our_folder = |objects: &Value| {
        objects[bus::ROOT][bus::NAME]["DataDir"].as_str().is_some_and(|dir| folder.is(dir.as_ref()))
    };
    match calls::snapshot(connection).await {
        Ok(objects) if !connection.is_bus() || has_our_folder(&objects) => {
            status.send_replace(Status::Online(connection.clone()));
            emit(&json!({"type": "online", "objects": objects}));
        }
        Ok(_) => go_offline(status, "The service on this bus holds another data folder."),
        Err(_) => go_offline(status, NOT_RUNNING),
    }
}

fn go_offline(status: &watch::Sender<Status>, reason: &str) {
    status.send_replace(Status::Offline(reason.to_owned()));
    emit(&json!({"type": "offline", "reason": reason}));
}
