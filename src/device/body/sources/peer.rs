//! What the sources on the system bus share: subscribe, read, and read again when something changes.

use std::collections::HashMap;

use futures_util::stream::{SelectAll, abortable};
use futures_util::{Stream, StreamExt};
use tokio::time::{Instant, sleep_until};
use zbus::{Connection, Message, MessageStream, OwnedVariant};

use super::Following;
use crate::base::protocol::Health;
use crate::device::body::link::{FIRST_RETRY, Link, MAX_RETRY_DELAY_IF_PRESENT};
use crate::device::body::wire::bus::{self, Object};
use crate::device::body::wire::{SourceError, in_time};
use crate::device::plexus::Evidence;

/// A few words on the source's state, and all that it says.
pub type Reading = Result<(&'static str, Vec<Evidence>), SourceError>;

pub trait Peer: Default + Send {
    const ROOT: Object<'static>;
    /// The properties whose change is worth a new reading.
    const WATCHED: &[&str];

    fn read(&mut self, bus: &Connection, link: &Link) -> impl Future<Output = Reading> + Send;

    /// The objects other than the root whose signals count, as of the last reading. Each signal wakes
    /// us, and some objects signal every few seconds.
    fn children(&self) -> Vec<String> {
        Vec::new()
    }

    /// Sees each signal other than a change of properties, and of the name's owner.
    fn notice(&mut self, _signal: &Message, _link: &Link) {}

    /// Sees the new values before the reading that they call for, which may never be answered.
    fn notice_change(&mut self, _signal: &Message, _changed: &HashMap<&str, OwnedVariant>, _link: &Link) {}

    /// Another process has the name now, or none has.
    fn restart(&mut self) {}

    /// When to read again though nothing has changed.
    fn due(&self, _link: &Link) -> Option<Instant> {
        None
    }
}

pub async fn follow<P: Peer>(link: &mut Link) -> Following {
    let bus = bus::system().await?;
    let Object { service, path, .. } = P::ROOT;
    let mut signals = SelectAll::new();
    let owners = format!("sender='org.freedesktop.DBus',member='NameOwnerChanged',arg0='{service}'");
    signals.push(abortable(subscribe(&bus, owners).await?).0);
    let mut followed = HashMap::new();
    let mut wanted = vec![path.to_owned()];
    let mut peer = P::default();
    let mut has_left = false;
    let mut backlog = Vec::new();
    let mut pause = FIRST_RETRY;
    loop {
        for path in wanted {
            let rule = format!("sender='{service}',path='{path}'");
            let (stream, subscription) =
                abortable(collecting(&mut signals, &mut backlog, subscribe(&bus, rule)).await?);
            signals.push(stream);
            followed.insert(path, subscription);
        }
        // A call to a daemon that was stopped on purpose would have the bus start it again.
        let reading = if has_left {
            Err(SourceError::absent("not running"))
        } else {
            collecting(&mut signals, &mut backlog, in_time(peer.read(&bus, link))).await
        };
        // No signal tells that a hang is over.
        let must_retry = |loss: &SourceError| loss.health == Health::Silent || peer.due(link).is_some();
        pause = if reading.is_ok() { FIRST_RETRY } else { MAX_RETRY_DELAY_IF_PRESENT.min(pause * 2) };
        let due = match &reading {
            Ok(_) => peer.due(link),
            Err(loss) => must_retry(loss).then(|| Instant::now() + pause),
        };
        match reading {
            Ok((detail, evidence)) => link.report(detail, evidence),
            Err(loss) => link.lose(loss),
        }
        wanted = peer.children();
        // Each login has a new path, and a bus allows only so many match rules.
        for (_, departed) in followed.extract_if(|known, _| known != path && !wanted.contains(known)) {
            departed.abort();
        }
        wanted.retain(|path| !followed.contains_key(path));
        // A new child may change before we have subscribed to it.
        let mut is_stale = !wanted.is_empty();
        while !is_stale {
            if backlog.is_empty() {
                tokio::select! {
                    signal = signals.next() => backlog.push(signal.ok_or_else(|| SourceError::absent("the bus has gone"))?),
                    () = link.asked() => break,
                    () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => break,
                }
            }
            for signal in backlog.drain(..) {
                is_stale |= take_in(&mut peer, &signal?, &mut has_left, link);
            }
        }
    }
}

async fn subscribe(bus: &Connection, rule: String) -> Result<MessageStream, SourceError> {
    let rule = format!("type='signal',{rule}");
    in_time(async { Ok(MessageStream::for_match_rule(rule.as_str(), bus, None).await?) }).await
}

/// Signals are drained while we wait for an answer, or enough of them would stall the connection.
async fn collecting<S: Stream + Unpin, T>(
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

/// Tells whether the signal calls for a new reading.
fn take_in<P: Peer>(peer: &mut P, signal: &Message, has_left: &mut bool, link: &Link) -> bool {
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
            peer.notice_change(signal, &changed, link);
            return changed.keys().chain(&invalid).any(|name| P::WATCHED.contains(name));
        }
        _ => peer.notice(signal, link),
    }
    true
}
