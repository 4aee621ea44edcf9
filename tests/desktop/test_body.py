"""The body against the real upowerd, iio-sensor-proxy, libudev and sway."""

import os
import signal
import subprocess

from desktop import Desktop
from hardware import charge
from support import PROGRAM, belief, believes, call, eventually, run, source, souveraine


class Body(Desktop):
    def test_a_drain_and_a_plug_with_upower_and_without(self):
        mains, cell = self.hardware.add("power_supply", "AC", type="Mains", online=0), self.hardware.battery(80)
        self.start_service()
        upowerd = self.start_daemon("upowerd")
        eventually(lambda: belief("battery.level")["sources"] == ["udev", "upower"])
        self.assertEqual(believes("power.source", "battery")["confidence"], 0.95, "one gauge is one witness")
        for level in (79, 78):
            self.hardware.change(cell, **charge(level))
            believes("battery.level", level)
        self.assertEqual(belief("battery.level")["trend"], "falling")
        self.assertGreater(belief("battery.time_left")["value"], 4 * 3600)

        upowerd.send_signal(signal.SIGSTOP)
        eventually(lambda: belief("battery.level")["sources"] == ["udev"])
        self.assertEqual(source("upower")["health"], "silent")
        upowerd.kill()
        eventually(lambda: source("upower")["health"] == "absent")
        levels = iter(range(77, 20, -1))

        def drain():
            self.hardware.change(cell, power_now=0, **charge(level := next(levels)))
            believes("battery.level", level)
            return belief("battery.time_left")["sources"] == ["drain"] and level

        level = eventually(drain)
        self.start_daemon("upowerd")
        eventually(lambda: belief("battery.level")["sources"] == ["udev", "upower"])

        self.hardware.change(mains, online=1)
        self.hardware.change(cell, status="Charging")
        believes("battery.state", "charging")
        eventually(lambda: believes("power.source", "ac")["conflicts"] == [])
        believes("battery.time_left", None)
        levels = iter(range(level + 1, 100))

        def rise():
            self.hardware.change(cell, **charge(level := next(levels)))
            return believes("battery.level", level)["trend"] == "rising"

        eventually(rise)

    def test_a_peripheral_that_measures_no_percentage_is_given_none(self):
        fixed = {"type": "Battery", "scope": "Device", "present": 1, "online": 1, "status": "Discharging"}
        self.hardware.add("power_supply", "hid-1", model_name="Pen", capacity=40, **fixed)
        mouse = self.hardware.add("power_supply", "hid-2", model_name="Mouse", capacity_level="Normal", **fixed)
        self.start_service()
        self.start_daemon("upowerd")
        eventually(lambda: sorted(belief("device.peripherals")["value"] or []) == ["Mouse normal", "Pen 40%"])
        self.hardware.change(mouse, capacity_level="Low")
        eventually(lambda: "Mouse low" in belief("device.peripherals")["value"])
        self.assertIsNone(belief("battery.level")["value"])

    def test_devices_come_and_go(self):
        add = self.hardware.add
        add("dmi", "id", chassis_type=10)
        add("drm", "card0-eDP-1", status="connected")
        add("backlight", "panel", type="raw", brightness=30, max_brightness=120)
        add("input", "input0", **{"capabilities/sw": 1})
        monitor = add("drm", "card0-DP-1", status="disconnected")
        dock = add("platform", "dock.0", type="dock_station", docked=0)
        self.start_service()
        believes("device.form_factor", "laptop")
        believes("screen.brightness", 25)

        # Only signals are read from here on, so each change must come from its event.
        self.start("watch", PROGRAM, "body", "--watch")
        watched = (self.home / "watch.log").read_text
        eventually(lambda: "BELIEF" in watched())
        self.hardware.change(monitor, status="connected")
        self.hardware.change(dock, docked=1)
        add("input", "input1", {"ID_INPUT_KEYBOARD": 1})
        for line in ("screen.displays  DP-1, eDP-1", "device.placement  dock", "device.inputs  keyboard, lid switch"):
            eventually(lambda line=line: line in watched())

    def test_sensors_are_claimed_only_while_someone_looks(self):
        light, proximity, _ = self.hardware.sensors(lux=0)
        self.start_service()
        proxy = self.start_daemon("iio-sensor-proxy")
        eventually(lambda: source("iio-sensor-proxy")["detail"] == "connected; no sensor is claimed")
        believes("device.placement", "hand")
        self.assertIsNone(belief("light.level")["value"], "a sensor that has only said 0 may be dead")
        self.hardware.change(light, in_illuminance_input=120)
        believes("light.level", 120)

        self.hardware.change(light, in_illuminance_input=0)
        self.hardware.change(proximity, in_proximity_raw=250)
        believes("device.placement", "pocket")
        eventually(lambda: belief("light.level")["trend"] == "falling")

        proxy.kill()
        believes("device.covered", None)
        self.start_daemon("iio-sensor-proxy")
        believes("device.covered", True)
        eventually(lambda: source("iio-sensor-proxy")["detail"] == "connected; no sensor is claimed")

    def test_a_compositor_that_comes_late_and_restarts(self):
        runtime = self.home / "run"
        runtime.mkdir(mode=0o700)
        variables = {"XDG_RUNTIME_DIR": str(runtime), "SWAYSOCK": str(runtime / "sway"), "WAYLAND_DISPLAY": "wayland-1"}
        session = os.environ | variables | {"WLR_BACKENDS": "headless", "WLR_RENDERER": "pixman"}
        self.model.configure(self.home, '[body]\nidle_after = "3s"')
        self.start_service(XDG_RUNTIME_DIR=str(runtime), WAYLAND_DISPLAY="")
        eventually(lambda: source("wayland")["health"] == "absent")

        def start_sway():
            (runtime / "sway").unlink(missing_ok=True)
            sway = self.start("sway", "sway", "--config", os.environ["DESKTOP_RIG_DIR"] + "/sway.conf", env=session)
            eventually(lambda: source("wayland")["health"] == "live")
            self.start("foot", "foot", "--title", "My diagnosis", "cat", env=session)
            believes("user.focus", "foot")
            return sway

        sway = start_sway()
        believes("user.presence", "away")
        typist = self.start("wtype", "wtype", "-d", "200", "x" * 1000, env=session)
        believes("user.presence", "present")
        believes("user.interruptible", True)
        run("swaymsg", "fullscreen", env=session)
        self.assertEqual(believes("user.interruptible", False)["sources"], ["user.fullscreen"])
        typist.kill()
        believes("user.idle", True)
        self.assertIsNone(belief("user.presence")["value"], "someone may be watching a film")

        self.assertNotIn("diagnosis", str(souveraine("body")))
        self.reconfigure("[body]\nwindow_titles = true")
        believes("user.focus_title", "My diagnosis")

        sway.kill()
        believes("user.focus", None)
        start_sway()

    def test_the_power_profile(self):
        self.start_service()
        self.assertEqual(call("power.profile", profile="power-saver")["code"], "unavailable")
        self.start_daemon("power-profiles-daemon")
        eventually(lambda: call("power.profile", profile="power-saver")["status"] == "done")
        refusal = call("power.profile", profile="performance")
        self.assertEqual(refusal["code"], "unavailable")
        self.assertIn("performance", refusal["reason"])

    def test_the_unplug_rule_runs_and_is_put_back(self):
        mains = self.hardware.add("power_supply", "AC", type="Mains", online=1)
        cell = self.hardware.battery(80)
        self.hardware.change(cell, status="Charging")
        self.hardware.add("backlight", "panel", type="raw", brightness=90, max_brightness=100)
        self.start("logind", "python3", "tests/desktop/backlight.py", self.hardware.bed.get_root_dir())
        self.start_daemon("power-profiles-daemon")
        service = self.start_service()

        def settings():
            states = [souveraine("surface", "state", name) for name in ("screen", "power")]
            return states[0]["brightness"], states[1]["profile"]

        eventually(lambda: settings() == (90, "balanced"))
        believes("power.source", "ac")
        calls = [
            {"method": "screen.brightness", "args": {"percent": 30}},
            {"method": "power.profile", "args": {"profile": "power-saver"}},
        ]
        rule = {"command": "rule", "when": "when I unplug", "calls": calls, "until": "until I plug in"}
        self.model.script([("schedule", rule)])
        ask = self.start("ask", PROGRAM, "ask", "When I unplug, save power", stdin=subprocess.DEVNULL)
        souveraine("consent", "allow", eventually(lambda: souveraine("consent", "list"))[0]["id"])
        ask.wait()
        run_log = self.home / ".souveraine/state/schedules.json"
        eventually(lambda: run_log.exists() and '"is_armed": true' in run_log.read_text())

        self.hardware.change(mains, online=0)
        self.hardware.change(cell, status="Discharging")
        eventually(lambda: settings() == (30, "power-saver") and len(souveraine("schedule", "list")) == 3)
        service.kill()
        service.wait()
        self.hardware.change(mains, online=1)
        self.hardware.change(cell, status="Charging")
        self.start_service()
        eventually(lambda: settings() == (90, "balanced") and len(souveraine("schedule", "list")) == 1)
        self.assertEqual(len(self.model.requests), 2)
