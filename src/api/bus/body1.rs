//! The `Body1` D-Bus interface: beliefs about the device, and reports from shells and screen lockers.

use std::collections::HashMap;
use std::sync::Arc;

use zbus::message::Header;
use zbus::{Connection, interface};

use super::{Dict, Error, RemoteDevice, clients, without_nul};
use crate::base::protocol::{Baseline, Belief, Charge, Dependency};
use crate::device::body::ShellReport;
use crate::device::plexus::key::Key;
use crate::service::Service;

pub struct Body1 {
    pub service: Arc<Service>,
    pub remote_device: RemoteDevice,
}

#[interface(
    name = "org.souveraine.Body1",
    proxy(default_service = "org.souveraine.Service1", default_path = "/org/souveraine", visibility = "pub")
)]
impl Body1 {
    /// One belief and its grounds, in a few sentences.
    async fn explain(&self, key: &str) -> Result<String, Error> {
        let body = &self.service.body;
        let key = Key::named(key).map_err(Error::NotFound)?;
        body.refresh().await;
        Ok(without_nul(body.explain(key)))
    }

    /// Tells what a shell or a locker knows, in place of all that the caller told before: locked,
    /// do_not_disturb, screen_shared and microphone (b), and form_factor (s: desktop, laptop, tablet or phone).
    /// Leave out what you do not know. It counts until the caller leaves the bus, and a lock even
    /// then, until an unlock is reported. From another device, it is ignored.
    async fn report(
        &self,
        state: Dict<ShellReport>,
        #[zbus(header)] header: Header<'_>,
        #[zbus(connection)] connection: &Connection,
    ) {
        if self.remote_device.is_none() {
            self.service.body.report_shell(clients::name(&header, connection), state.0);
        }
        clients::forget_if_gone(&header, connection, &self.service).await;
    }

    /// Keeps the light, proximity and motion sensors claimed, until the caller says false or leaves
    /// the bus. That costs battery, so watch only while their beliefs are on screen.
    async fn watch(
        &self,
        watching: bool,
        #[zbus(header)] header: Header<'_>,
        #[zbus(connection)] connection: &Connection,
    ) {
        self.service.body.watch(clients::name(&header, connection), watching);
        clients::forget_if_gone(&header, connection, &self.service).await;
    }

    /// The battery's charge over the last 24 hours that the service saw, the oldest first: time (s) and level (d).
    fn battery_history(&self) -> Vec<Dict<Charge>> {
        self.service.body.battery_history().into_iter().map(Dict).collect()
    }

    /// What is usual for this device at this time: name and topic (s), days_needed (x), and usual (s) unless there
    /// is too little to go on. While something is unusual, also departure (s), and perhaps the pid (x) and the name
    /// (process, s) of a process that began with it. It is empty if body.learn is off.
    async fn baselines(&self) -> Vec<Dict<Baseline>> {
        self.service.body.refresh_quickly().await;
        self.service.body.baselines().into_iter().map(Dict).collect()
    }

    /// What the service believes about the device, by key: confidence (d, 0 to 1), trend (s),
    /// sources and conflicts (as), and value (v) and age_seconds (x) unless it is unknown.
    /// Growing older is not a change, and is not signalled. Reading this has each source read
    /// anew, and claims the sensors for 20 seconds.
    #[zbus(property)]
    async fn beliefs(&self, #[zbus(header)] call: Option<Header<'_>>) -> HashMap<String, Dict<Belief>> {
        let body = &self.service.body;
        // Without a header, the value is being read for our own change signal, which needs no refresh.
        if call.is_some() {
            body.refresh().await;
        }
        body.beliefs().into_iter().map(|(key, belief)| (key, Dict(belief))).collect()
    }

    /// What is wrong now, in a few words, by name: battery_low, draining, hot, memory_full and
    /// disk_full. Each comes once and goes once, however the readings wobble.
    #[zbus(property)]
    fn concerns(&self) -> HashMap<String, String> {
        self.service
            .body
            .concerns()
            .descriptions
            .into_iter()
            .map(|(name, words)| (name.into(), words.into()))
            .collect()
    }

    /// Each source's standing, with the keys of a neighbour in Service1.Status.
    #[zbus(property)]
    fn sources(&self) -> Vec<Dict<Dependency>> {
        self.service.body.sources().into_iter().map(Dict).collect()
    }
}
