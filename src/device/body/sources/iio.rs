//! Reads light, proximity and orientation from iio-sensor-proxy. A claimed sensor is polled, which costs
//! battery, so the sensors are claimed only while a client wants their readings.

use std::collections::BTreeSet;

use tokio::time::Instant;
use zbus::Connection;

use super::Source;
use super::peer::{self, Peer, Reading};
use crate::device::body::link::Link;
use crate::device::body::wire::SourceError;
use crate::device::body::wire::bus::{Object, Properties};
use crate::device::plexus::{Evidence, key};

pub const SOURCE: Source = Source {
    name: "iio-sensor-proxy",
    fix: "If this device has a light, proximity or motion sensor, install iio-sensor-proxy.",
    socket: None,
    follow: |link| Box::pin(peer::follow::<Sensors>(link)),
};

/// Each sensor's name in the claim and release methods, and the property that says whether it exists.
const SENSORS: [(&str, &str); 3] =
    [("Light", "HasAmbientLight"), ("Proximity", "HasProximity"), ("Accelerometer", "HasAccelerometer")];

#[derive(Default)]
struct Sensors {
    claimed: BTreeSet<&'static str>,
    /// The light level last reported. A dead sensor always reads 0, so 0 counts only after a higher reading.
    lux: Option<f64>,
}

impl Peer for Sensors {
    const ROOT: Object<'static> = Object {
        service: "net.hadess.SensorProxy",
        path: "/net/hadess/SensorProxy",
        interface: "net.hadess.SensorProxy",
    };
    const WATCHED: &[&str] = &[
        "HasAmbientLight",
        "HasProximity",
        "HasAccelerometer",
        "LightLevel",
        "ProximityNear",
        "AccelerometerOrientation",
        "AccelerometerTilt",
    ];

    async fn read(&mut self, bus: &Connection, link: &Link) -> Reading {
        let mut proxy = Self::ROOT.properties(bus).await?;
        for (sensor, exists) in SENSORS {
            let is_wanted = link.are_sensors_wanted() && proxy.is(exists);
            if is_wanted != self.claimed.contains(sensor) {
                self.set_claim(bus, sensor, is_wanted).await?;
                proxy = Self::ROOT.properties(bus).await?;
            }
        }
        if self.claimed.is_empty() {
            return Ok(("connected; no sensor is claimed", Vec::new()));
        }
        let has_light = proxy.is("HasAmbientLight");
        let light = self.light(&proxy);
        let covered = proxy.get::<bool>("ProximityNear").filter(|_| proxy.is("HasProximity"));
        let evidence = [
            light.map(|lux| Evidence::new(key::LIGHT, lux, 0.8)),
            covered.map(|is| Evidence::new(key::COVERED, is, 0.85)),
            orientation(&proxy).map(|side| Evidence::new(key::ORIENTATION, side, 0.85)),
        ];
        let detail = if has_light && light.is_none() {
            "claimed; the light sensor has no usable reading"
        } else {
            "claimed"
        };
        Ok((detail, evidence.into_iter().flatten().collect()))
    }

    fn restart(&mut self) {
        self.claimed.clear();
    }

    fn due(&self, link: &Link) -> Option<Instant> {
        link.sensors_wanted_until().filter(|_| !self.claimed.is_empty())
    }
}

impl Sensors {
    /// Claims or releases a sensor. If the call is never answered, the sensor counts as claimed, so that it
    /// is released later.
    async fn set_claim(
        &mut self,
        bus: &Connection,
        sensor: &'static str,
        is_wanted: bool,
    ) -> Result<(), SourceError> {
        self.claimed.insert(sensor);
        let method = format!("{}{sensor}", if is_wanted { "Claim" } else { "Release" });
        let answer = Self::ROOT.call::<()>(bus, &method, &()).await;
        if !is_wanted || answer.is_err() {
            self.claimed.remove(sensor);
        }
        answer
    }

    /// Returns the light level, ignoring small changes as noise.
    fn light(&mut self, proxy: &Properties) -> Option<f64> {
        let is_in_lux = proxy.is("HasAmbientLight") && proxy.text("LightLevelUnit") != "vendor";
        let lux = proxy.get::<f64>("LightLevel").filter(|lux| is_in_lux && lux.is_finite() && *lux >= 0.0)?;
        if self.lux.map_or(lux > 0.0, |reported| (lux - reported).abs() > (reported * 0.1).max(1.0)) {
            self.lux = Some(lux);
        }
        self.lux
    }
}

fn orientation(proxy: &Properties) -> Option<&str> {
    let flat = Some(proxy.text("AccelerometerTilt")).filter(|tilt| ["face-up", "face-down"].contains(tilt));
    let upright = Some(proxy.text("AccelerometerOrientation"))
        .filter(|side| ["normal", "bottom-up", "left-up", "right-up"].contains(side));
    flat.or(upright).filter(|_| proxy.is("HasAccelerometer"))
}
