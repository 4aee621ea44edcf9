"""A /sys faked by umockdev, for the real daemons and the service to read."""

import os

import gi

gi.require_version("UMockdev", "1.0")
from gi.repository import UMockdev  # noqa: E402

# Only the programs that are given `Hardware.environment` see the fake.
PRELOAD = os.environ.pop("LD_PRELOAD")


def flat(pairs):
    return [str(item) for pair in pairs.items() for item in pair]


def charge(percent):
    return {"capacity": percent, "energy_now": percent * 600_000}


class Hardware:
    def __init__(self):
        self.bed = UMockdev.Testbed.new()

    def environment(self):
        return os.environ | {"LD_PRELOAD": PRELOAD, "UMOCKDEV_DIR": self.bed.get_root_dir()}

    def add(self, subsystem, device, properties=None, **attributes):
        return self.bed.add_device(subsystem, device, None, flat(attributes), flat(properties or {}))

    def change(self, device, **attributes):
        for name, value in attributes.items():
            self.bed.set_attribute(device, name, str(value))
        self.bed.uevent(device, "change")

    def battery(self, percent):
        fixed = {"type": "Battery", "present": 1, "energy_full": 60 * 10**6, "voltage_now": 12 * 10**6}
        return self.add("power_supply", "BAT0", status="Discharging", power_now=10**7, **fixed, **charge(percent))

    def sensors(self, lux):
        """Light, proximity, and an accelerometer that is held upright."""

        def sensor(number, kind, more=None, **attributes):
            properties = {"IIO_SENSOR_PROXY_TYPE": f"iio-poll-{kind}", **(more or {})}
            return self.add("iio", f"iio:device{number}", properties, name=kind, **attributes)

        upright = {"in_accel_x_raw": 0, "in_accel_y_raw": -256, "in_accel_z_raw": 0, "in_accel_scale": 0.0383}
        return (
            sensor(0, "als", in_illuminance_input=lux),
            sensor(1, "proximity", {"PROXIMITY_NEAR_LEVEL": 100}, in_proximity_raw=0),
            sensor(2, "accel", **upright),
        )
