//! Reads devices and their sysfs attributes through libudev. Every function here blocks.

use udev::{Device, Enumerator};

pub struct Backlight {
    pub name: String,
    level: f64,
    max: f64,
}

pub fn devices(subsystem: &str) -> Vec<Device> {
    let scan = || {
        let mut enumerator = Enumerator::new()?;
        enumerator.match_subsystem(subsystem)?;
        std::io::Result::Ok(enumerator.scan_devices()?.collect())
    };
    scan().unwrap_or_default()
}

/// Returns an attribute's text, or `""` if there is none.
pub fn attribute<'a>(device: &'a Device, name: &str) -> &'a str {
    device.attribute_value(name).and_then(|value| value.to_str()).unwrap_or_default().trim()
}

pub fn number(device: &Device, name: &str) -> Option<f64> {
    attribute(device, name).parse::<i64>().ok().map(|number| number.unsigned_abs() as f64)
}

impl Backlight {
    /// Finds the backlight. Of several interfaces, it prefers firmware and then platform, as the kernel
    /// advises.
    pub fn find() -> Option<Self> {
        let rank =
            |device: &Device| ["platform", "firmware"].iter().position(|it| *it == attribute(device, "type"));
        let device = devices("backlight").into_iter().max_by_key(rank)?;
        let max = number(&device, "max_brightness").filter(|max| *max > 0.0)?;
        Some(Self { name: device.sysname().to_str()?.to_owned(), level: number(&device, "brightness")?, max })
    }

    pub fn percent(&self) -> f64 {
        (100.0 * self.level / self.max).round()
    }

    /// Converts a percentage to a raw level. The result is never 0, which turns some panels off.
    pub fn level_for(&self, percent: f64) -> u32 {
        (self.max * percent / 100.0).round().clamp(1.0, self.max) as u32
    }

    /// Returns the raw level that is `step` percent away, and at least one level away.
    pub fn level_after(&self, step: f64) -> u32 {
        let levels = (self.max * step / 100.0).abs().round().max(1.0).copysign(step);
        (self.level + levels).clamp(1.0, self.max) as u32
    }

    /// Whether the backlight is at the level nearest to `percent`. A panel with few steps cannot match it
    /// exactly.
    pub fn is_at(&self, percent: f64) -> bool {
        self.level_for(percent) == self.level as u32
    }
}
