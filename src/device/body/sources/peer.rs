//! The loop shared by the sources on the system bus: subscribe, read, and read again on each change.

use std::collections::HashMap;

use futures_util::stream::{SelectAll, abortable};
use futures_util::{Stream, StreamExt};
use tokio::time::{Instant, sleep_until};
use zbus::{Connection, Message, MessageStream, OwnedVariant};

use super::FollowResult;
use crate::base::backoff::Backoff;
use crate::base::protocol::Health;
use crate::device::body::link::{FIRST_RETRY, Link, MAX_RETRY_DELAY_IF_PRESENT};
use crate::device::body::wire::bus::{self, Object};
use crate::device::body::wire::{SourceError, in_time};
use crate::device::plexus::Evidence;

const RETRY: Backoff = Backoff::new(FIRST_RETRY, MAX_RETRY_DELAY_IF_PRESENT);

/// A short description of the source's state, and all of its evidence.
pub type Reading = Result<(&'static str, Vec<Evidence>), SourceError>;

pub trait Peer: Default + Send {
    const ROOT: Object<'static>;
    /// The properties whose change triggers a new reading.
    const WATCHED: &[&str];

    fn read(&mut self, bus: &Connection, link: &Link) -> impl Future<Output = Reading> + Send;

    /// Returns the objects besides the root to subscribe to, as of the last reading. Keep the list short:
    /// each signal wakes us, and some objects signal every few seconds.
    fn children(&self) -> Vec<String> {
        Vec::new()
    }

    /// Handles each signal other than `PropertiesChanged` and `NameOwnerChanged`.
    fn handle_signal(&mut self, _signal: &Message, _link: &Link) {}

    /// Handles changed properties at once, since the reading that they trigger may never be answered.
    fn handle_change(&mut self, _signal: &Message, _changed: &HashMap<&str, OwnedVariant>, _link: &Link) {}

    /// Resets the state when the daemon's bus name changes owner or loses it.
    fn restart(&mut self) {}

    /// Returns when to read again even if nothing has changed.
    fn due(&self, _link: &Link) -> Option<Instant> {
        None
    }
}

pub async fn follow<P: Peer>(link: &mut Link) -> FollowResult {
    let bus = bus::system().await?;
    let Object { service, path, .. } = P::ROOT;
    let mut signals = SelectAll::new();
    let owners = format!("sender='org.freedesktop.DBus',member='NameOwnerChanged',arg0='{service}'");
    signals.push(abortable(subscribe(&bus, owners).await?).0);
    let mut subscriptions = HashMap::new();
    let mut wanted = vec![path.to_owned()];
    let mut peer = P::default();
    let mut has_left = false;
    let mut backlog = Vec::new();
    let mut failures = 0;
    loop {
        for path in wanted {
            let rule = format!("sender='{service}',path='{path}'");
            let (stream, subscription) =
                abortable(while_buffering(&mut signals, &mut backlog, subscribe(&bus, rule)).await?);
            signals.push(stream);
            subscriptions.insert(path, subscription);
        }
        // Do not call a daemon that was stopped on purpose, since the bus would start it again.
        let reading = if has_left {
            Err(SourceError::absent("not running"))
        } else {
            while_buffering(&mut signals, &mut backlog, in_time(peer.read(&bus, link))).await
        };
        let due = match reading {
            Ok((detail, evidence)) => {
                failures = 0;
                let due = peer.due(link);
                link.report(detail, evidence);
                due
            }
            Err(error) => {
                failures += 1;
                // No signal announces the end of a hang, so retry on a timer.
                let must_retry = error.health == Health::Silent || peer.due(link).is_some();
                let due = must_retry.then(|| Instant::now() + RETRY.delay(failures));
                link.report_error(error);
                due
            }
        };
        wanted = peer.children();
        // Unsubscribe from old objects: each login has a new path, and the bus limits match rules.
        for (_, departed) in subscriptions.extract_if(|known, _| known != path && !wanted.contains(known)) {
            departed.abort();
        }
        wanted.retain(|path| !subscriptions.contains_key(path));
        // Read again if there is a new child, since it may change before we have subscribed to it.
        let mut is_stale = !wanted.is_empty();
        while !is_stale {
            if backlog.is_empty() {
                tokio::select! {
                    signal = signals.next() => backlog.push(signal.ok_or_else(|| SourceError::absent("the bus has gone"))?),
                    () = link.refresh_requested() => break,
                    () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => break,
                }
            }
            for signal in backlog.drain(..) {
                is_stale |= dispatch_signal(&mut peer, &signal?, &mut has_left, link);
            }
        }
    }
}

async fn subscribe(bus: &Connection, rule: String) -> Result<MessageStream, SourceError> {
    let rule = format!("type='signal',{rule}");
    in_time(async { Ok(MessageStream::for_match_rule(rule.as_str(), bus, None).await?) }).await
}

/// Runs `work` while draining signals into `backlog`, since unread signals would stall the connection.
async fn while_buffering<S: Stream + Unpin, T>(
    signals: &mut S,
    backlog: &mut Vec<S::Item>,
    work: impl Future<Output = T>,
) -> T {
    let mut work = std::pin::pin!(work);
    loop {
        tokio::select! {
            done = &mut work => return done,
            Some(signal) = signals.next() => backlog.push(signal),
        }
    }
}

/// Handles a signal, and returns whether it requires a new reading.
fn dispatch_signal<P: Peer>(peer: &mut P, signal: &Message, has_left: &mut bool, link: &Link) -> bool {
    match signal.header().member().map(zbus::names::MemberName::as_str) {
        Some("NameOwnerChanged") => {
            *has_left =
                signal.body().deserialize::<(&str, &str, &str)>().is_ok_and(|(.., owner)| owner.is_empty());
            peer.restart();
        }
        Some("PropertiesChanged") => {
            let body = signal.body();
            let Ok((_, changed, invalid)) =
                body.deserialize::<(&str, HashMap<&str, OwnedVariant>, Vec<&str>)>()
            else {
                return false;
            };
            peer.handle_change(signal, &changed, link);
            return changed.keys().chain(&invalid).any(|name| P::WATCHED.contains(name));
        }
        _ => peer.handle_signal(signal, link),
    }
    true
}
