//! Ends the copy of a remote's reminder when the original ends, and the other way round. A copy fires by itself,
//! so a remote that cannot be reached costs at most a reminder too many.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::task::JoinSet;
use zbus::proxy::CacheProperties;
use zbus::{Connection, MessageStream};

use crate::action::schedule::RemoteCopy;
use crate::api::bus::{self, Schedule1Proxy, Service1Proxy};
use crate::api::remote;
use crate::base::backoff::Backoff;
use crate::base::config::Remote;
use crate::base::nervous::{self, Event};
use crate::base::protocol::AgentId;
use crate::base::sync::blocking;
use crate::device::body::wire::bus::drain;
use crate::service::Service;

const RETRY: Backoff = Backoff::new(Duration::from_secs(2), Duration::from_mins(5));

type Copies = Vec<(AgentId, RemoteCopy)>;

/// Runs forever. It is connected to a remote only while this machine has a copy of one of its reminders.
pub async fn follow(service: &Arc<Service>) {
    let mut events = service.base.event_bus.listen();
    // They are tasks, since one that is not polled could hold the outbox's lock while this loop waits for it.
    let (mut followed, mut followers) = (BTreeSet::new(), JoinSet::new());
    loop {
        for label in service.schedules.copied_remotes().await {
            if followed.contains(&label) {
                continue;
            }
            let copies = copies(service, &label).await;
            if !copies.is_empty() && remote(service, &label).await.is_some() {
                tracing::info!("following the reminders of the remote {label}");
                followed.insert(label.clone());
                let service = service.clone();
                followers.spawn(async move { follow_remote(&service, label, copies).await });
            }
        }
        tokio::select! {
            Some(Ok(label)) = followers.join_next() => drop(followed.remove(&label)),
            _ = nervous::next(&mut events, |event| matches!(event, Event::Schedules)) => {}
        }
    }
}

async fn remote(service: &Service, label: &str) -> Option<Remote> {
    let (settings, label) = (service.base.settings(), label.to_owned());
    blocking(move || settings.remote_labelled(&label)).await
}

async fn copies(service: &Service, label: &str) -> Copies {
    let mut all = Vec::new();
    for agent in service.agents.all() {
        let own = service.schedules.remote_copies(&agent.id).await.into_iter();
        all.extend(own.filter(|copy| copy.remote == label).map(|copy| (agent.id.clone(), copy)));
    }
    all
}

/// Returns the label once no copy is left, or the remote has been removed.
async fn follow_remote(service: &Service, label: String, mut known: Copies) -> String {
    let mut failures = 0;
    while let Some(remote) = remote(service, &label).await {
        let session = async {
            let connection = remote::connect(&remote, &service.base.settings(), bus::CALL_TIMEOUT).await?;
            follow_connection(service, &connection, &label, &mut known, &mut failures).await
        };
        let Err(error) = Box::pin(session).await else { break };
        if failures == 0 {
            tracing::warn!("a reminder that is cancelled on {label} may still show here: {error:#}");
        }
        let now = service.base.clock.now().timestamp();
        service.base.clock.sleep_from(now, now.checked_add(RETRY.delay(failures)).ok()).await;
        failures = failures.saturating_add(1);
        if copies(service, &label).await.is_empty() {
            break;
        }
    }
    label
}

async fn follow_connection(
    service: &Service,
    connection: &Connection,
    label: &str,
    known: &mut Copies,
    failures: &mut u32,
) -> Result<()> {
    let rule = "type='signal',interface='org.souveraine.Schedule1'";
    let mut changes = drain(MessageStream::for_match_rule(rule, connection, None).await?);
    let mut events = service.base.event_bus.listen();
    loop {
        // A copy is made after its original, so reading the copies first never makes one look orphaned.
        let copies = copies(service, label).await;
        known.retain(|copy| !copies.contains(copy));
        let ended = std::mem::replace(known, copies);
        compare(service, connection, known, &ended).await?;
        *failures = 0;
        if known.is_empty() {
            return Ok(());
        }
        tokio::select! {
            change = changes.recv() => drop(change.context("the connection has closed")?),
            _ = nervous::next(&mut events, |event| matches!(event, Event::Schedules)) => {}
        }
    }
}

/// Removes the `copies` that have no original, and ends the fired originals of those that have `ended`.
async fn compare(service: &Service, connection: &Connection, copies: &Copies, ended: &Copies) -> Result<()> {
    let root = Service1Proxy::builder(connection).cache_properties(CacheProperties::No).build().await?;
    let mut orphans: Vec<_> = copies.iter().collect();
    for agent in root.list_agents().await? {
        let schedules =
            Schedule1Proxy::builder(connection).path(bus::agent_path(&agent.0.id)).build().await?;
        let (jobs, faults) = schedules.list().await?;
        // An original whose file is being edited, or cannot be read, has not ended.
        orphans.retain(|(_, copy)| {
            jobs.iter().all(|job| !copy.is_of(&job.0.name))
                && faults.iter().all(|it| !it.contains(&copy.original))
        });
        // Only a reminder that has fired has no file.
        for job in jobs.iter().filter(|job| job.0.file.is_empty()) {
            if ended.iter().any(|(_, copy)| copy.original == job.0.name) {
                schedules.cancel(&job.0.name).await?;
            }
        }
    }
    for (agent, copy) in orphans {
        service.schedules.remove_remote_copy(agent, copy).await;
    }
    Ok(())
}
