"""The quick settings, the on-screen display and the keys, on real sound servers and mocked radios."""

import os
import struct
import subprocess
from contextlib import suppress
from pathlib import Path

from compositor import OnAnotherCompositor
from laptop import Laptop, state, volume
from person import surface
from support import PROGRAM, believes, call, eventually, run, souveraine
from wifi import DEVICE, PASSWORD


class Controls(Laptop):
    def open_controls(self):
        self.click("Quick settings", "bar")
        self.find("Do not disturb", "controls")

    def test_a_missing_service_hides_its_part(self):
        self.start_shell()
        self.open_controls()
        for name in ("Wi-Fi", "Bluetooth", "Volume", "Microphone", "Brightness", "Power profile", "Battery", "Play"):
            self.assertNotIn(name, self.words("controls"))
        self.assertEqual(self.press("volume-up") + self.press("brightness-up") + self.press("media-next"), "")
        self.assertIn("The keys are: volume-up,", self.press("constructor"))
        self.click("Do not disturb")
        self.see("Quiet", "bar")
        self.click("Settings", "controls")
        self.miss("Do not disturb", "controls")

    def test_sound(self):
        self.start_pipewire()
        self.start_shell()
        self.see("Sound", "bar")
        self.assertEqual(self.windows("osd"), [], "the first reading is no change")
        run("pactl", "set-sink-volume", "Speakers", "70%")
        self.see("70%", "osd")
        self.press("volume-mute")
        self.see("Muted", "osd")
        self.press("volume-up")
        self.see("75%", "osd")
        eventually(lambda: volume() == 75 and "no" in run("pactl", "get-sink-mute", "Speakers"))
        self.press("microphone-mute")
        self.see("Microphone volume | Muted", "osd")
        eventually(lambda: "yes" in run("pactl", "get-source-mute", "Webcam"))
        self.point(*self.find("Quick settings"))
        self.scroll(2)
        eventually(lambda: volume() == 65)
        self.miss("Volume", "osd")

        self.open_controls()
        self.tab_to("Volume")
        self.keys("End", "Right", "Left")
        eventually(lambda: volume() == 95)
        self.assertEqual(self.windows("osd"), [])
        self.click("Sound devices")
        self.see("Webcam")
        self.click("Unmute the microphone")
        eventually(lambda: "no" in run("pactl", "get-source-mute", "Webcam"))
        self.click("Monitor")
        self.wait_for_output("Monitor")
        self.start_service()
        self.assert_done_and_undone("sound.output", name="Speakers")
        self.assertIn("there is no", call("sound.output", name="--help")["reason"])

    def test_wifi_is_connected_even_if_its_network_is_unknown(self):
        self.start_radios()
        device = "org.freedesktop.NetworkManager", DEVICE, "org.freedesktop.NetworkManager.Device"
        activated = "100"
        run("busctl", "--system", "set-property", *device, "State", "u", activated)
        self.start_shell()
        self.open_controls()
        self.see("Wi-Fi | Connected", "controls")
        self.start_service()
        self.assertEqual(state("wifi"), {"on": True, "connected": True})

    def test_wifi_and_bluetooth(self):
        self.start_radios()
        self.start_shell()
        self.open_controls()
        self.see("Not connected", "controls")
        self.join_wifi()
        self.see("Studio", "controls")
        self.tab_to("Wi-Fi")
        self.keys("Down", "Return")
        self.see("Do not disturb | On")
        self.keys("Return")
        self.click("Wi-Fi networks")
        self.click("Campus")
        self.see("Set this network up in NetworkManager first")
        self.click("Glazeworks")
        self.say("short")
        self.see("8 to 63 characters")
        self.say(" and wrong")
        self.see("The password was not accepted")
        self.click("Show the password")
        self.screenshot("controls-password")
        self.keys("ctrl+a")
        self.say(PASSWORD)
        self.see("Glazeworks | Connected")
        self.miss("Password")
        self.click("Library")
        self.see("Library | Connected")
        self.click("Library")
        self.click("Disconnect")
        self.see("Library | Saved")
        self.keys("Escape")
        self.see("Not connected")

        self.click("Bluetooth devices")
        self.click("Headphones")
        self.see("Bluetooth is connected", "bar")
        self.assertNotIn("stranger", self.words())
        self.click("Back")
        self.click("Wi-Fi")
        self.see("Wi-Fi | Off")
        self.click("Bluetooth")
        self.see("Bluetooth | Off")

        self.start_service()
        self.assert_done_and_undone("wifi.enable")
        [device] = eventually(lambda: souveraine("surface", "state", "bluetooth"))["connected"]
        self.assertRegex(device, "^[a-z-]+-ee01$")
        self.assertEqual(call("bluetooth.labels")["result"], [{"name": device, "label": "Headphones"}])
        self.assertEqual(call("bluetooth.connect", device=device)["reason"], "Bluetooth is off")
        self.assert_done_and_undone("bluetooth.enable")
        call("bluetooth.enable")
        self.assert_done_and_undone("bluetooth.disconnect", device=device)
        self.model.script([surface("bluetooth.disable")])
        self.start("ask", PROGRAM, "ask", "Turn Bluetooth off", stdin=subprocess.DEVNULL)
        self.find("Allow once", "consent")

    def test_brightness_power_and_the_session(self):
        self.start_logind()
        self.start_daemon("power-profiles-daemon")
        self.wait_for_name("PowerProfiles")
        self.start_shell()
        level = Path(self.hardware.bed.get_root_dir() + self.backlight, "brightness")
        self.open_controls()
        self.see("Brightness | 70%")
        self.tab_to("Brightness")
        self.keys("Home")
        eventually(lambda: level.read_text() == "1")
        self.click("Power profile")
        profiles = "org.freedesktop.UPower.PowerProfiles"
        ask = "busctl", "--system", "get-property", profiles, "/" + profiles.replace(".", "/"), profiles
        eventually(lambda: "power-saver" in run(*ask, "ActiveProfile"))

        self.click("Session")
        self.click("Power off")
        self.see("Power off?")
        self.keys("Return")
        self.click("Restart")
        self.click("Restart now")
        self.see("An update is running")
        self.click("An update is running")
        self.assertEqual(self.printed("logind"), [], "Enter cancels")
        self.click("Session")
        self.click("Suspend")
        eventually(lambda: self.printed("logind") == ["Suspend"])
        self.open_controls()
        self.click("Session")
        self.click("Power off")
        self.click("Power off now")
        eventually(lambda: self.printed("logind") == ["Suspend", "PowerOff"])

        self.press("brightness-up")
        self.see("Brightness | 6%", "osd")
        self.start_service()
        believes("screen.brightness", 6)
        self.hardware.change(self.backlight, brightness=100)
        self.see("Brightness | 50%", "osd")


class LoggingOut(OnAnotherCompositor):
    def test_sway_exits_once_it_is_confirmed(self):
        self.size = 1280, 720
        self.write("sway.conf", "xwayland disable\nswaybg_command -\n")
        own = {"SWAYSOCK": str(self.home / "sway.sock")}
        # The fixture expects wayland-0, which sway never takes.
        Path(os.environ["XDG_RUNTIME_DIR"], "wayland-0").symlink_to("wayland-2")
        self.start_compositor("sway", "--config", self.home / "sway.conf", **own)
        self.plug_in_pointer()
        self.start_shell(**own)
        for name in ("Quick settings", "Session", "Log out"):
            self.click(name)
        self.point(*self.find("Log out now"))
        self.mouse.button(True)
        with suppress(OSError, struct.error):
            self.mouse.button(False)
        eventually(lambda: self.shell.poll() is not None)
        # The shell ends with its compositor, and warns of that. It may first see sway's own socket close.
        log = self.home / "shell.log"
        text = log.read_text().replace("WARN quickshell.I3.ipc: I3 socket error: QLocalSocket::PeerClosedError", "")
        log.write_text(text.replace("WARN: The Wayland connection broke", ""))
