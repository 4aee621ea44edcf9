"""What the shell passes to the agent besides typed text: attachments, captures, speech and reflexes."""

import base64
import io
import json
import math
import os
import socket
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path

from gi.repository import Gio, GLib
from mouse import Mouse
from person import PHONE, Person, ask_sway, sway
from PIL import Image, ImageDraw
from support import PROGRAM, believes, eventually, run, souveraine

GREEN = (0, 160, 80)


def green_area(image):
    """Counts the green pixels. A window that has faded in can be off by a shade."""
    colours = image.convert("RGB").getcolors(image.width * image.height)
    return sum(count for count, colour in colours if math.dist(colour, GREEN) < 6)


class Listener:
    """The test's end of one run of probe/listen."""

    def __init__(self, server):
        self.socket, _ = server.accept()
        self.socket.settimeout(30)
        self.lines = self.socket.makefile()
        self.arguments = json.loads(self.lines.readline())

    def emit(self, kind, **fields):
        self.socket.sendall(f"{json.dumps({'type': kind, **fields})}\n".encode())

    def fail(self, reason):
        self.socket.sendall(f"{json.dumps(reason)}\n".encode())

    def gets_a_line(self):
        return self.lines.readline() == "\n"

    def is_terminated(self):
        with suppress(ConnectionResetError):
            return self.lines.readline() == ""
        return True

    def close(self):
        self.lines.close()
        self.socket.close()


class Senses(Person):
    scheme = "dark"

    def setUp(self):
        super().setUp()
        self.addCleanup(Path(os.environ["XDG_RUNTIME_DIR"], "souveraine-locked").unlink, missing_ok=True)

    def show(self, state):
        """Saves a screenshot, and checks that a finger can press each button."""
        self.screenshot(f"senses-{self.size[0]}-{self.scheme}-{state}")
        for item in self.items():
            if item["isButton"] and self.size == PHONE:
                self.assertGreaterEqual(min(item["size"]), 44, item)

    def lock(self, is_locked):
        self.ipc("report", "locked", json.dumps(is_locked))
        believes("session.locked", is_locked)

    def make_picture(self):
        picture = Image.new("RGB", (640, 400), GREEN)
        ImageDraw.Draw(picture).ellipse((220, 100, 420, 300), "orange")
        picture.save(path := self.home / "glaze.png")
        return path

    def make_note(self, name="firing log.txt"):
        self.write(name, "Cone 10 on <b>Friday</b>.\nHold for twenty minutes.")
        return self.home / name

    def copy(self, data, kind="text/plain", *options):
        (self.home / "copied").write_bytes(data)
        with open(self.home / "copied") as file:
            self.start("wl-copy", "wl-copy", "--foreground", "--type", kind, *options, stdin=file)
        paste = ["wl-paste", "--no-newline", "--type", kind, *options]
        eventually(lambda: subprocess.run(paste, capture_output=True, check=False).stdout == data)

    def paste_files(self, *paths):
        self.copy("".join(f"{path.as_uri()}\r\n" for path in paths).encode(), "text/uri-list")
        self.keys("ctrl+v")

    def attached(self):
        names = (item["name"] for item in sorted(self.items("panel"), key=lambda item: item["box"][1]))
        return [name.removeprefix("Remove ") for name in names if name.startswith("Remove ")]

    def draft(self):
        return next(item["text"] for item in self.items("panel") if item["name"].endswith("something"))

    def sent_pictures(self):
        messages = eventually(lambda: self.model.requests)[-1]["messages"]
        parts = [part for it in messages if isinstance(it["content"], list) for part in it["content"]]
        urls = [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]
        return [Image.open(io.BytesIO(base64.b64decode(url.split(",")[1]))) for url in urls]

    def see_green(self, area):
        eventually(lambda: green_area(self.grab()) > area)

    def begin_with_voice(self):
        listen = Path("tests/desktop/probe/listen").resolve()
        self.write("bin/souveraine", f'#!/bin/sh\n[ "$1" = listen ] && exec "{listen}" "$@"\nexec "{PROGRAM}" "$@"\n')
        (self.home / "bin/souveraine").chmod(0o755)
        self.server = self.enterContext(socket.create_server(str(self.home / "listen"), family=socket.AF_UNIX))
        self.server.settimeout(30)
        self.service = self.start_service()
        self.start_shell(PATH=f"{self.home}/bin:/usr/bin")
        self.see("I am Souveraine")

    def listener(self):
        listener = self.enterContext(closing(Listener(self.server)))
        listener.emit("listening")
        self.see("Listening")
        return listener

    def children(self):
        return run("pgrep", "--parent", str(self.shell.pid)).split()


class Attachments(Senses):
    def test_a_pasted_picture_is_shown_kept_and_sent_without_text(self):
        self.begin()
        self.copy(self.make_picture().read_bytes(), "image/png")
        self.keys("ctrl+v")
        [name] = eventually(self.attached)
        self.see_green(1500)
        self.click(name)
        self.see_green(30_000)

        self.click("Close")
        self.miss("Say something")
        self.ipc("panel", "open")
        self.see_green(1500)
        self.lock(True)
        self.see("Kept private")
        eventually(lambda: green_area(self.grab()) == 0)
        self.lock(False)
        self.click("Send")
        self.assertEqual([it.size for it in self.sent_pictures()], [(640, 400)])
        self.see("ok")
        self.assertEqual(self.attached(), [])
        self.see_green(20_000)

    def test_copied_files_are_attached_and_dropped_by_button_and_by_key(self):
        self.begin()
        self.type("Read these")
        self.paste_files(*(self.make_note(name) for name in "abcd"))
        eventually(lambda: len(self.attached()) == 4)
        self.assertEqual(self.draft(), "Read these", "the files' names are not pasted as text")
        self.see("Cone 10 on <b>Friday</b>. Hold")
        a, b, c, _ = self.attached()
        self.click(f"Remove {a}")
        self.tab_to(b)
        self.keys("Delete")
        self.keys("ctrl+a", "BackSpace", "BackSpace")
        eventually(lambda: self.attached() == [c])
        self.say("When?")
        self.see("ok")
        self.assertEqual(self.texts("outside"), [c])
        self.assertEqual(json.dumps(self.model.requests[0]["messages"]).count("Hold for twenty"), 1)

    def test_text_is_pasted_in_order_and_sent_at_once(self):
        self.begin()
        self.copy(b"the kiln")
        self.type("Fire ")
        self.keys("ctrl+v", "s", "Return")
        self.see("Fire the kilns | ok")

    def test_enter_does_not_send_an_attachment_before_it_is_shown(self):
        self.begin()
        self.copy(self.make_picture().read_bytes(), "image/png")
        self.type("Look")
        self.keys("ctrl+v", "Return")
        eventually(self.attached)
        self.assertEqual((self.draft(), self.model.requests), ("Look", []))

    def test_failures_are_shown_and_lose_nothing(self):
        self.begin()
        self.paste_files(self.home / "missing.pdf")
        eventually(lambda: any("missing.pdf" in it["name"] for it in self.items("panel")))
        self.keys("ctrl+a", "BackSpace")
        self.paste_files(self.make_note())
        before = eventually(self.attached)
        self.service.kill()
        self.see("Offline", "bar")
        self.say("When?")
        self.see("Not sent.")
        self.assertEqual((self.draft(), self.attached()), ("When?", before))

    def test_files_are_dropped_on_the_panel(self):
        self.begin()
        self.ipc("panel", "close")
        urls = [self.make_note("100% #1 é.txt").as_uri(), "https://example.org/kiln"]
        manager = "tests/desktop/probe/FileManager.qml"
        self.start("files", "qs", "-p", manager, env=os.environ | {"URLS": "\r\n".join(urls)})
        eventually(lambda: self.grab().getpixel((100, 400)) == (255, 0, 0))
        self.ipc("panel", "open")
        # Beside an app the panel holds the keyboard, and a transparent window covers the app.
        eventually(lambda: self.windows("elsewhere"))
        self.point(100, 400)
        with closing(Mouse()) as mouse:

            def wiggle():
                # A window learns of the pointer, and of a drag, only when it moves. The cover ignores a move
                # of less than a finger's width.
                mouse.move(60, 0)
                mouse.move(-60, 0)
                return True

            eventually(lambda: wiggle() and self.grab().getpixel((50, 350)) == (0, 255, 0))
            mouse.button(True)
            eventually(lambda: self.grab().getpixel((50, 350)) == (0, 0, 255))
            for _ in range(30):
                mouse.move(30, 0)
            eventually(lambda: wiggle() and "Drop to attach" in self.words())
            self.show("drop")
            mouse.button(False)
        self.see("Cone 10 on")
        self.assertIn("100% #1 é.txt", self.attached()[0])
        self.assertEqual(self.draft(), urls[1])

    def test_a_picture_that_a_tool_returns_is_shown_and_costs_nothing_at_rest(self):
        self.begin()
        self.model.script([("read", {"path": str(self.make_picture())})], ["A green tile"])
        self.say("Look at it")
        self.see("A green tile")
        self.see_green(20_000)
        self.ipc("panel", "close")
        self.miss("Say something")
        self.ipc("panel", "open")
        self.see_green(20_000)
        self.show("tool-picture")
        drawn = self.windows("panel")[0]["frames"]
        time.sleep(1)
        self.assertEqual(self.windows("panel")[0]["frames"], drawn)


class Captures(Senses):
    def start_green_app(self):
        self.start("foot", "foot", "--override=colors.background={:02x}{:02x}{:02x}".format(*GREEN), "cat")
        self.see_green(200_000)

    def ask_region(self):
        # slurp crashes if the seat has no active keyboard, as after a wtype has exited. This one stays.
        self.start("wtype", "wtype", "-k", "Shift_L", "-s", "100000")
        self.ipc("ask", "region")
        eventually(lambda: run("pgrep", "--exact", "slurp"))
        self.assertEqual(self.windows("panel"), [])
        # slurp tints the screen once it takes input.
        eventually(lambda: green_area(self.grab()) == 0)

    def test_the_selection_goes_into_the_draft_unsent(self):
        self.begin()
        self.click("Close")
        self.copy(b"Celadon needs reduction", "text/plain", "--primary")
        self.ipc("ask", "selection")
        self.see("Celadon needs reduction", "panel")
        self.assertEqual(self.model.requests, [])
        self.say("Why?")
        self.see("ok")
        self.assertIn("Celadon needs reduction", json.dumps(self.model.requests[0]["messages"]))

    def test_a_window_is_captured_without_the_panel(self):
        self.begin()
        self.start_green_app()
        self.ipc("panel", "open")
        self.ipc("ask", "window")
        eventually(self.attached)
        self.say("What is this?")
        [picture] = self.sent_pictures()
        self.assertGreater(green_area(picture), 0.9 * picture.width * picture.height)

    def test_a_region_is_cancelled_and_then_captured(self):
        self.begin()
        self.start_green_app()
        self.ask_region()
        eventually(lambda: run("wtype", "-s", "100", "-k", "Escape") or self.windows("panel"))
        self.assertEqual(self.attached(), [])

        self.ask_region()
        with self.dragging((900, 200), (1100, 300)):
            pass
        eventually(self.attached)
        self.say("And this?")
        [picture] = self.sent_pictures()
        self.assertAlmostEqual(picture.width, 200, delta=2)
        self.assertGreater(green_area(picture), 0.9 * picture.width * picture.height)

    def test_nothing_is_captured_while_locked_and_a_failure_is_shown(self):
        self.begin()
        self.click("Close")
        self.copy(b"A secret", "text/plain", "--primary")
        self.lock(True)
        for what in ("selection", "region", "window"):
            self.ipc("ask", what)
        time.sleep(1)
        self.assertEqual(self.windows("panel"), [])
        self.lock(False)
        self.assertNotIn("app_id", json.dumps(ask_sway("tree")))
        self.ipc("ask", "window")
        self.see("No window has the focus", "panel")
        self.assertEqual(self.attached(), [])


class Speech(Senses):
    def test_a_held_key_talks_while_the_panel_is_closed(self):
        self.begin_with_voice()
        self.say("Hello")
        self.see("Hello | ok")
        self.click("Close")
        self.ipc("voice", "start")
        listener = self.listener()
        [conversation] = souveraine("conversation", "list")
        expected = ["listen", "--json", "--levels", "--hold", "--conversation", conversation["id"], "--agent"]
        self.assertEqual(listener.arguments[:-1], expected)
        self.ipc("voice", "start")
        listener.emit("level", level=0.6)
        self.see("Level: 60%", "overlay")
        self.see("The microphone is on", "bar")
        self.assertFalse(self.windows("overlay")[0]["hasKeyboard"])

        self.ipc("voice", "stop")
        self.assertTrue(listener.gets_a_line())
        self.see("Transcribing", "overlay")
        self.miss("The microphone is on")
        listener.emit("heard", text="volume <b>30</b>")
        self.see("volume <b>30</b>", "overlay")
        listener.emit("reflex", reply="The volume is 30.", done=True)
        listener.close()
        self.see("The volume is 30.", "overlay")
        eventually(lambda: not self.windows("overlay"))
        self.assertEqual(len(self.children()), 1, "only the bridge is left")

    def test_the_button_is_held_and_tapped(self):
        self.begin_with_voice()
        self.point(*self.find("Speak"))
        with closing(Mouse()) as mouse:
            mouse.button(True)
            held = self.listener()
            time.sleep(0.5)
            mouse.button(False)
        self.assertIn("--hold", held.arguments)
        self.assertTrue(held.gets_a_line())
        self.assertEqual(self.windows("overlay"), [])
        held.fail("nothing was heard")
        self.see("Nothing was heard", "panel")

        self.click("Speak")
        # The press starts a held recording, which the release may end before it has connected.
        while "--hold" in (tapped := self.enterContext(closing(Listener(self.server)))).arguments:
            self.assertTrue(tapped.is_terminated())
        tapped.emit("listening")
        self.see("Listening", "panel")
        self.click("Speak")
        self.assertTrue(tapped.gets_a_line())

    def test_speech_is_stopped_by_a_key_by_its_button_and_by_talking(self):
        self.begin_with_voice()
        for stop in (
            lambda: self.type("x"),
            lambda: self.click("Stop speaking"),
            lambda: self.keys("Shift_L"),
            lambda: self.ipc("voice", "start"),
        ):
            self.ipc("voice", "toggle")
            listener = self.listener()
            self.assertNotIn("--hold", listener.arguments)
            self.keys("End")  # A key does not end a recording.
            self.ipc("voice", "toggle")
            self.assertTrue(listener.gets_a_line())
            listener.emit("heard", text="Tell a story")
            listener.emit("speaking")
            self.see("Stop speaking")
            stop()
            self.assertTrue(listener.is_terminated())
        self.assertIn("--hold", self.listener().arguments)

    def test_a_lock_ends_the_recording_and_keeps_it_from_starting(self):
        self.begin_with_voice()
        self.click("Close")
        self.ipc("voice", "start")
        listener = self.listener()
        self.lock(True)
        self.assertTrue(listener.is_terminated())
        for function in ("start", "toggle"):
            self.ipc("voice", function)
        self.assertEqual(len(self.children()), 1)
        self.lock(False)
        self.assertEqual(self.windows("overlay"), [])

    def test_the_bar_shows_a_microphone_that_another_program_has_opened(self):
        self.begin()
        bus, body = Gio.bus_get_sync(Gio.BusType.SESSION), ("org.souveraine.Service1", "/org/souveraine")
        for is_open, check in ((True, self.see), (False, self.miss)):
            report = GLib.Variant("(a{sv})", [{"microphone": GLib.Variant("b", is_open)}])
            bus.call_sync(*body, "org.souveraine.Body1", "Report", report, None, Gio.DBusCallFlags.NONE, -1)
            check("The microphone is on", "bar")

    def test_the_real_command_says_why_it_cannot_listen(self):
        self.begin()
        self.click("Close")
        self.ipc("voice", "toggle")
        self.see("install", "overlay")


class Reflexes(Senses):
    def open_launcher(self):
        eventually(lambda: not self.windows("apps"))
        self.ipc("panel", "page", "apps")
        self.click(self.search_field())

    def test_a_reflex_is_shown_run_and_undone(self):
        self.begin()
        self.open_launcher()
        self.type("timer ten minutes")
        self.miss("No such app")
        self.assertEqual(souveraine("schedule", "list"), [], "typing runs nothing")
        self.keys("Return")
        eventually(lambda: self.windows("overlay") and not self.windows("apps"))
        reply = self.items("overlay")[0]["name"]
        self.assertEqual(len(souveraine("schedule", "list")), 1)
        eventually(lambda: not self.windows("overlay"))

        self.ipc("panel", "open")
        self.see("timer ten minutes")
        self.see(reply)
        self.click(next(it["name"] for it in self.items("panel") if it["name"].startswith("Undo")))
        self.see("Undone")
        self.assertEqual((souveraine("schedule", "list"), self.model.requests), ([], []))

    def test_an_app_starts_if_it_is_named_or_chosen_or_no_reflex_matches(self):
        for name in ("Pause", "Dark theme editor"):
            app = name.split()[0].lower()
            entry = f"[Desktop Entry]\nType=Application\nName={name}\nExec=foot --app-id {app} cat\n"
            self.write(f".local/share/applications/{app}.desktop", entry)
        self.begin()
        for text, app in (("mus", "music"), ("pause", "pause"), ("dark theme", "dark")):
            self.open_launcher()
            self.type(text)
            if app == "dark":
                eventually(lambda: self.find("Dark theme editor")[1] > self.find(self.search_field())[1] + 90)
                self.keys("Down")
            self.keys("Return")
            believes("user.focus", app)
            sway(f"[app_id={app}] kill")
        self.assertEqual(self.rows("reflex"), [])

        self.service.kill()
        self.see("Offline", "bar")
        self.open_launcher()
        self.say("not")
        eventually(lambda: '"app_id": "notes"' in json.dumps(ask_sway("tree")))
        sway("[app_id=notes] kill")


class OnADesktop(Senses):
    def test_every_state(self):
        self.hardware.battery(86)
        self.model.configure(self.home, f'[atmosphere]\nscheme = "{self.scheme}"')
        self.begin_with_voice()
        self.paste_files(self.make_picture(), self.make_note())
        eventually(lambda: len(self.attached()) == 2)
        self.show("draft")
        self.say("Which glaze is this?")
        self.see("ok")
        self.see_green(20_000)

        self.ipc("panel", "page", "apps")
        self.click(self.search_field())
        self.type("timer ten minutes")
        self.miss("No such app")
        self.show("launcher")
        self.keys("Return")
        eventually(lambda: self.windows("overlay"))
        self.show("reply")

        self.ipc("voice", "start")
        self.listener().emit("level", level=0.6)
        self.see("Level: 60%")
        self.show("overlay")
        self.ipc("panel", "open")
        self.see("Level: 60%", "panel")
        self.rest()
        self.show("listening")


class OnALightDesktop(OnADesktop):
    scheme = "light"


class OnAPhone(OnADesktop):
    size = PHONE


class OnALightPhone(OnAPhone):
    scheme = "light"
