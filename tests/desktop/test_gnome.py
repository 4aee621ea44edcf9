"""The shell under GNOME, which has no layer-shell."""

import os
from unittest.mock import patch

from compositor import OnAnotherCompositor
from gi.repository import Gio, GLib
from support import HOLD, eventually, run, souveraine

REMOTE = "org.gnome.Mutter.RemoteDesktop"
KEYSYMS = {"Return": 0xFF0D, "Tab": 0xFF09, "Escape": 0xFF1B}


class Gnome(OnAnotherCompositor):
    def start_gnome(self):
        # GNOME starts many services. On buses of its own, they end with the test.
        for name in ("SESSION", "SYSTEM"):
            address = f"unix:path={self.home}/{name}"
            self.enterContext(patch.dict(os.environ, {f"DBUS_{name}_BUS_ADDRESS": address}))
            self.start("bus", "dbus-daemon", "--session", "--nofork", f"--address={address}")
            eventually((self.home / name).exists)
        options = "--headless", "--wayland", "--no-x11", "--virtual-monitor", "1280x800"
        self.start_compositor("gnome-shell", *options, LIBGL_ALWAYS_SOFTWARE="1")
        eventually(lambda: "GNOME Shell started" in (self.home / "compositor.log").read_text())
        # The rig has no activation file for any notification server.
        self.start("notifications", "gjs", "-m", "/usr/share/gnome-shell/org.gnome.Shell.Notifications")
        eventually(lambda: "org.freedesktop.Notifications" in run("busctl", "--user", "list", "--acquired"))
        flags = Gio.DBusConnectionFlags.AUTHENTICATION_CLIENT | Gio.DBusConnectionFlags.MESSAGE_BUS_CONNECTION
        self.bus = Gio.DBusConnection.new_for_address_sync(os.environ["DBUS_SESSION_BUS_ADDRESS"], flags)
        self.addCleanup(self.bus.close_sync)
        [self.session] = self.call("/org/gnome/Mutter/RemoteDesktop", REMOTE, "CreateSession")
        self.call(self.session, f"{REMOTE}.Session", "Start")

    def call(self, path, interface, method, arguments=None):
        return self.bus.call_sync(REMOTE, path, interface, method, arguments, None, 0, -1).unpack()

    def keys(self, *keys):
        """Types through GNOME's remote desktop, since it has no virtual keyboard."""
        for key in keys:
            for is_down in (True, False):
                arguments = GLib.Variant("(ub)", (KEYSYMS.get(key) or ord(key), is_down))
                self.call(self.session, f"{REMOTE}.Session", "NotifyKeyboardKeysym", arguments)

    def show_overview(self, is_shown):
        overview = "org.gnome.Shell", "/org/gnome/Shell", "org.gnome.Shell", "OverviewActive"
        run("busctl", "--user", "set-property", *overview, "b", str(is_shown).lower())
        eventually(lambda: run("busctl", "--user", "get-property", *overview) == f"b {is_shown}".lower())

    def wait_for_keyboard(self, name):
        eventually(lambda: [it["name"] for it in self.windows() if it["hasKeyboard"]] == [name])

    def bus_calls(self):
        return (self.home / "monitor.log").read_text()

    def ask_consent(self, command):
        self.model.script([HOLD, ("bash", {"command": command, "widen": True})], [f"That was {command}."])
        self.wait_for_keyboard("Souveraine")
        self.keys(*"run it", "Return")
        self.see("Stop")

    def refuse(self):
        self.wait_for_keyboard("Consent")
        eventually(lambda: any(it["name"] == "Refuse" and it["isReady"] for it in self.windows("Consent")[0]["items"]))
        self.keys("Escape")

    def test_ordinary_windows_talk_and_ask_and_an_unseen_request_is_a_notification(self):
        self.start_gnome()
        self.start("monitor", "dbus-monitor", "--session", "member=Notify", "member=Shown")
        self.show_overview(False)
        self.keys("Escape")
        self.begin()
        self.assertEqual([it["name"] for it in self.windows()], ["Souveraine"])
        self.assertNotIn("dock", [it["surface"] for it in souveraine("surface", "list")])

        self.ask_consent("true")
        self.model.released.release()
        eventually(lambda: "member=Shown" in self.bus_calls())
        self.refuse()
        self.see("That was true.")

        # No window has the keyboard in the overview.
        self.ask_consent("false")
        self.show_overview(True)
        eventually(lambda: not any(it["hasKeyboard"] for it in self.windows()))
        self.model.released.release()
        self.see("false", "Consent")
        eventually(lambda: "souveraine consent list" in self.bus_calls().split("member=Shown")[-1])
        self.assertEqual(self.bus_calls().count("member=Shown"), 1)
        self.show_overview(False)
        self.refuse()
        self.see("That was false.")

        self.wait_for_keyboard("Souveraine")
        self.miss("Stop")
        self.keys("Escape")
        eventually(lambda: not self.windows())
        self.ipc("panel", "open")
        self.see("That was false.")
