//! Tells the agent which of its devices it is on, and what the others last reported.

use jiff::Timestamp;

use super::Agent;
use crate::base::protocol::DeviceInfo;
use crate::base::text;

impl Agent {
    /// Returns the words about the devices for the start of a turn, or `None` if there is only this one.
    pub(super) async fn devices_summary(&self) -> Option<String> {
        let now = self.base.clock.now().timestamp();
        self.devices.read(|all| summary(all, now)).await
    }

    /// Returns a line for each device of an encrypted sync.
    pub(super) async fn describe_devices(&self) -> Vec<String> {
        let now = self.base.clock.now().timestamp();
        self.devices.read(|all| all.iter().map(|device| describe(device, now)).collect()).await
    }
}

fn summary(all: &[DeviceInfo], now: Timestamp) -> Option<String> {
    let this = all.iter().find(|device| device.is_this)?;
    let other = |device: &DeviceInfo| format!("{} {}", title(device), heard(device, now));
    let others = text::list(all.iter().filter(|device| !device.is_this).map(other));
    (!others.is_empty()).then(|| format!("I am on the device {}; my other devices: {others}", title(this)))
}

fn describe(device: &DeviceInfo, now: Timestamp) -> String {
    let report = &device.report;
    let surfaces = format!("surfaces: {}", text::list(&report.surfaces));
    if device.is_this {
        return format!("{}, which I am on; {surfaces}", title(device));
    }
    if report.last_contact.is_none() {
        return format!("{}, {}", title(device), heard(device, now));
    }
    let state = [
        Some(if report.is_in_use { "in use" } else { "not seen in use" }.to_owned()),
        report.is_on_battery.then(|| "on battery".into()),
        report.battery_percent.map(|percent| format!("{percent}% charged")),
    ];
    let state = text::list(state.into_iter().flatten());
    format!("{}, {}: it was {state}; {surfaces}", title(device), heard(device, now))
}

fn title(device: &DeviceInfo) -> String {
    match &*device.report.kind {
        "unknown" | "" => device.name.clone(),
        kind => format!("{} ({kind})", device.name),
    }
}

fn heard(device: &DeviceInfo, now: Timestamp) -> String {
    let ago = |time| text::format_duration(now.duration_since(time).as_secs().max(0));
    device
        .report
        .last_contact
        .map_or_else(|| "not yet heard from".into(), |time| format!("heard {} ago", ago(time)))
}
