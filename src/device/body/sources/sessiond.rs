//! Reads the device state, lock, screen, charge, placement and network type from SouveraineOS's sessiond.

use futures_util::FutureExt;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{FollowResult, Source};
use crate::base::protocol::Health;
use crate::base::text;
use crate::device::body::link::Link;
use crate::device::body::wire::sessiond::{self, Op, Sessiond};
use crate::device::body::wire::{SourceError, in_time};
use crate::device::plexus::{COMPOSITOR, Evidence, GAUGE, LOCKED_HINT, SENSORS, key};

pub const SOURCE: Source = Source {
    name: "sessiond",
    fix: "It is part of SouveraineOS. Other systems do without it.",
    socket: Some(sessiond::SOCKET),
    follow: |link| Box::pin(follow(link)),
};

// sessiond pushes only state changes. Other values are sampled at each push or query, with these half-lives.
const LONG_HALF_LIFE: SignedDuration = SignedDuration::from_mins(20);
const SHORT_HALF_LIFE: SignedDuration = SignedDuration::from_mins(2);

async fn follow(link: &mut Link) -> FollowResult {
    let mut feed = Sessiond::connect(&link.settings().environment).await?;
    check_reply(in_time(feed.ask(Op::Subscribe)).await?)?;
    let mut pushed = None;
    loop {
        let (state, bearer, logged) = in_time(read(link)).await?;
        let newest = [logged, pushed.clone()].into_iter().flatten().max_by_key(|(time, _)| *time);
        let placement = newest.and_then(|(time, entry)| Some(placement(&entry)?.taken(time)));
        let bearer = one_of(&bearer["applied"], &["wifi", "cellular"])
            .map(|bearer| Evidence::new(key::BEARER, bearer, 0.8).fading(LONG_HALF_LIFE));
        let idle_after = link.settings().config.body.idle_after.0.as_secs();
        let evidence =
            session(&state, idle_after).into_iter().chain(charge(&state)).chain([placement, bearer]);
        link.report(&detail(&state), evidence.flatten().collect());
        tokio::select! {
            entry = feed.next() => pushed = Some((link.body.now(), entry?)),
            () = link.refresh_requested() => {}
        }
        // Drain the queued pushes, since one reading covers them all.
        while let Some(entry) = feed.next().now_or_never() {
            pushed = Some((link.body.now(), entry?));
        }
    }
}

/// Returns the device state, the network bearer, and the newest entry of sessiond's log with its time.
async fn read(link: &Link) -> Result<(Value, Value, Option<(Timestamp, Value)>), SourceError> {
    let mut sessiond = Sessiond::connect(&link.settings().environment).await?;
    let state = check_reply(sessiond.ask(Op::DeviceState).await?)?;
    let bearer = sessiond.ask(Op::Bearer).await.unwrap_or_default();
    let log = sessiond.ask(Op::ForensicLog { count: 1 }).await.unwrap_or_default();
    let entry = log["entries"].as_array().and_then(|entries| entries.last());
    let logged =
        entry.and_then(|entry| Some((Timestamp::from_second(entry["ts"].as_i64()?).ok()?, entry.clone())));
    Ok((state, bearer, logged))
}

fn check_reply(reply: Value) -> Result<Value, SourceError> {
    if reply["ok"] == true {
        return Ok(reply);
    }
    let reason = reply["reason"].as_str().unwrap_or("its answer is malformed");
    Err(SourceError { health: Health::Refused, detail: text::headline(reason, 200) })
}

fn session(state: &Value, idle_after: u64) -> [Option<Evidence>; 5] {
    const STATES: [&str; 8] =
        ["active", "dimmed", "locked", "observed", "doze_light", "doze_deep", "suspending", "asleep"];
    let device = one_of(&state["device_state"], &STATES);
    let idle = state["idle_secs"].as_u64().map(|seconds| seconds >= idle_after);
    [
        device.map(|device| Evidence::new(key::DEVICE_STATE, device, 0.95)),
        device.map(|device| Evidence::new(key::SLEEPING, ["suspending", "asleep"].contains(&device), 0.8)),
        state["locked"].as_bool().map(|is| Evidence::new(key::LOCKED, is, 0.9).repeating(LOCKED_HINT)),
        state["panel_on"].as_bool().map(|is| Evidence::new(key::SCREEN_ON, is, 0.9).fading(SHORT_HALF_LIFE)),
        idle.map(|is| Evidence::new(key::IDLE, is, 0.7).repeating(COMPOSITOR).fading(SHORT_HALF_LIFE)),
    ]
}

fn charge(state: &Value) -> Vec<Option<Evidence>> {
    // sessiond keeps the last values of a reporter that has died.
    if ["down", "silent", "absent"].iter().any(|health| state["sensor_health"]["charge"] == *health) {
        return Vec::new();
    }
    let charge = &state["charge"];
    let level = charge["capacity"].as_f64().filter(|level| (0.0..=100.0).contains(level));
    let source = charge["plugged"].as_bool().map(|is_plugged| if is_plugged { "ac" } else { "battery" });
    let battery = match charge["conclusion"].as_str() {
        Some("charging" | "charging_fast" | "charging_slow") => Some("charging"),
        Some("charged") => Some("full"),
        Some("resting") => Some("resting"),
        Some("on_battery") => Some("discharging"),
        _ => None,
    };
    let sample = |key, value: Option<Value>| {
        Some(Evidence::new(key, value?, 0.85).repeating(GAUGE).fading(LONG_HALF_LIFE))
    };
    vec![
        sample(key::BATTERY_LEVEL, level.map(Value::from)),
        sample(key::POWER_SOURCE, source.map(Value::from)),
        sample(key::BATTERY_STATE, battery.map(Value::from)),
    ]
}

fn placement(entry: &Value) -> Option<Evidence> {
    let placement = &entry["snapshot"]["placement"];
    let belief = one_of(&placement["belief"], &["hand", "table", "pocket", "face"])?;
    Some(
        Evidence::new(key::PLACEMENT, belief, placement["confidence"].as_f64()?)
            .repeating(SENSORS)
            .fading(SHORT_HALF_LIFE),
    )
}

/// Describes the source's health. It omits "absent" sensors, since sessiond expects sensors even on a
/// desktop.
fn detail(state: &Value) -> String {
    let sensors = state["sensor_health"].as_object().into_iter().flatten();
    let silent = sensors.filter(|(_, health)| *health == "down" || *health == "silent").map(|(name, _)| name);
    let silent = text::headline(&text::list(silent), 100);
    if silent.is_empty() {
        "connected".into()
    } else {
        format!("connected; these of its sensors are silent: {silent}")
    }
}

fn one_of(value: &Value, known: &[&'static str]) -> Option<&'static str> {
    known.iter().copied().find(|word| value == word)
}

#[cfg(test)]
#[path = "../../../testing/fuzz/sessiond.rs"]
mod fuzz;
