"""The fixture for the bar: the services that a laptop has. PipeWire is real, and the radios are mocks."""

from person import Person, sway
from PIL import Image
from support import PROGRAM, call, eventually, run, souveraine
from wifi import DEVICE, PASSWORD, POINTS

MOCK = "python3", "-m", "dbusmock", "--system", "--template"
HEADPHONES = "AA:BB:CC:DD:EE:01"
# Two outputs, and a microphone that hears the first. That keeps both running: an idle null device keeps no volume.
SOUND_DEVICES = """
context.objects = [
    { factory = adapter, args = { factory.name = support.null-audio-sink, media.class = Audio/Sink,
        audio.position = [ FL FR ], node.name = Speakers, priority.session = 2 } }
    { factory = adapter, args = { factory.name = support.null-audio-sink, media.class = Audio/Sink,
        audio.position = [ FL FR ], node.name = Monitor, priority.session = 1 } }
]
context.modules = [
    { name = libpipewire-module-loopback, args = {
        capture.props = { stream.capture.sink = true, target.object = Speakers }
        playback.props = { media.class = Audio/Source, node.name = Webcam, node.description = Webcam,
            priority.session = 3 } } }
]
"""


def state(surface):
    """A surface's state, once the shell has offered it."""
    return eventually(lambda: souveraine("surface", "state", surface))


def volume():
    return int(run("pactl", "get-sink-volume", "@DEFAULT_SINK@").split("%")[0].split()[-1])


class Laptop(Person):
    def setUp(self):
        super().setUp()
        self.addCleanup(sway, "workspace 1")

    def wait_for_name(self, name):
        eventually(lambda: name in run("busctl", "--system", "list", "--acquired"))

    def start_shell(self, **variables):
        # Only the bridge sees the fake hardware, because Quickshell does not start under umockdev.
        fake = " ".join(f"{name}={self.hardware.environment()[name]}" for name in ("LD_PRELOAD", "UMOCKDEV_DIR"))
        self.write("bin/souveraine", f'#!/bin/sh\n{fake} exec {PROGRAM} "$@"\n')
        (self.home / "bin/souveraine").chmod(0o755)
        super().start_shell(PATH=f"{self.home}/bin:/usr/bin", **variables)

    def start_pipewire(self):
        self.write(".config/pipewire/pipewire.conf.d/devices.conf", SOUND_DEVICES)
        self.start("pipewire", "pipewire")
        eventually(lambda: run("pw-cli", "info", "0"))
        self.start("metadata", "pw-metadata", "--monitor")
        self.start("wireplumber", "wireplumber")
        self.start("pipewire-pulse", "pipewire-pulse")
        self.wait_for_output("Speakers")
        eventually(lambda: run("pw-dump").count('"state": "running"') == 3)
        eventually(lambda: run("pactl", "set-sink-volume", "Speakers", "40%") == "" and volume() == 40)

    def wait_for_output(self, name):
        """Waits until this is the default output. It must not poll with `pactl`: PipeWire tells no other client of a
        change while one connects, and never again if that one leaves halfway."""
        line = f"""key:'default.audio.sink' value:'{{"name":"{name}"}}'"""
        eventually(lambda: line in (self.home / "metadata.log").read_text())

    def start_logind(self):
        self.backlight = self.hardware.add("backlight", "panel", type="raw", brightness=140, max_brightness=200)
        self.start("logind", "python3", "tests/desktop/backlight.py", self.hardware.bed.get_root_dir())
        self.wait_for_name("login1")

    def start_radios(self):
        self.start("wifi", *MOCK, "tests/desktop/wifi.py")
        self.start("bluez", *MOCK, "bluez5")
        self.wait_for_name("org.bluez")
        mock = "busctl", "--system", "call", "org.bluez", "/", "org.bluez.Mock"
        run(*mock, "AddAdapter", "ss", "hci0", "laptop")
        run(*mock, "AddDevice", "sss", "hci0", HEADPHONES, "Headphones")
        run(*mock, "PairDevice", "ss", "hci0", HEADPHONES)
        run(*mock, "AddDevice", "sss", "hci0", "AA:BB:CC:DD:EE:02", "A stranger's phone")
        self.wait_for_name("NetworkManager")

    def join_wifi(self):
        root = "/org/freedesktop/NetworkManager"
        manager = "org.freedesktop.NetworkManager"
        password = "1", "802-11-wireless-security", "1", "psk", "s", PASSWORD
        join = "AddAndActivateConnection", "a{sa{sv}}oo", *password, DEVICE, POINTS + "Studio"
        run("busctl", "--system", "call", manager, root, manager, *join)

    def start_player(self, name="kiln", title="Slow Firing", status="Playing", cover=None):
        picture = self.home / "cover.png"
        ramp = Image.linear_gradient("L")
        Image.merge(
            "RGB", (ramp.point(lambda it: 250 - it // 3), ramp.rotate(90).point(lambda it: 60 + it // 2), ramp)
        ).save(picture)
        return self.start(
            "player", "python3", "tests/desktop/player.py", name, title, status, cover or picture.as_uri()
        )

    def start_tray_app(self, title="Kiln", icon="folder"):
        return self.start("tray", "python3", "tests/desktop/tray.py", title, icon)

    def start_everything(self):
        self.start_radios()
        self.join_wifi()
        self.start_logind()
        self.start_daemon("power-profiles-daemon")
        self.start_pipewire()
        self.start_player()
        self.start_tray_app()
        self.wait_for_name("PowerProfiles")

    def open_window(self, title, workspace):
        sway(f"workspace {workspace}")
        window = self.start("foot", "foot", "--app-id", "notes", "--title", title, "cat")
        eventually(lambda: f'"pid": {window.pid}' in run("swaymsg", "-t", "get_tree"))
        return window

    def press(self, key):
        return self.ipc("key", "press", key)

    def printed(self, name):
        """The lines that a fake program has printed."""
        return [
            line
            for line in (self.home / f"{name}.log").read_text().splitlines()
            if "Warning" not in line and not line.startswith(" ")
        ]

    def assert_done_and_undone(self, method, **arguments):
        surface = method.split(".")[0]
        before = state(surface)
        outcome = call(method, **arguments)
        self.assertEqual(outcome["status"], "done", outcome)
        self.assertNotEqual(state(surface), before)
        run(PROGRAM, "undo")
        eventually(lambda: state(surface) == before)
