"""Reading and writing in the conversation: copying, editing, selecting, the reader's place and the panel's size."""

import os
import re
import subprocess
from contextlib import closing
from datetime import datetime
from pathlib import Path

from mouse import Mouse
from person import PHONE, Person, sway
from PIL import Image
from support import HOLD, PROGRAM, believes, eventually, run

TABLE = """| Glaze | Cone | Atmosphere | Thickness | Recipe | Remarks |
|---|---|---|---|---|---|
| Celadon | 10 | reduction | thick | feldspar, whiting and silica | Crazes on porcelain |
| Tenmoku | 9 | either | medium | Donaudampfschifffahrtsgesellschaftskapitän | Breaks rust at the rim |"""


def paragraphs(numbers):
    return "".join(
        f"Firing {n} went well, and the glaze came out as it should.{' So it went.' * 9}\n\n" for n in numbers
    )


def clipboard():
    return subprocess.run(["wl-paste", "--no-newline"], capture_output=True, text=True, check=False).stdout


class Talk(Person):
    def exchange(self, question, *reply):
        count = len(self.rows("assistant"))
        self.model.script(reply)
        self.say(question)
        eventually(lambda: len(self.rows("assistant")) > count)
        self.miss("Stop")
        self.rendered("panel")

    def item(self, text):
        """The last text on the screen that contains `text`, once it has stopped moving."""

        def look():
            found = [it for it in self.items("panel") if text in it["text"] and it["isReady"]]
            assert found, f"{text!r} is not among {self.words('panel')}"
            return found[-1]

        return eventually(lambda: (found := look()) == look() and found)

    def press_on(self, text):
        def aim():
            x, y, width, height = self.item(text)["box"]
            self.point(round(x + width / 8), round(y + min(height / 2, 10)))
            return self.item(text)["hasPointer"]

        eventually(aim)
        sway("seat seat0 cursor press button1", "seat seat0 cursor release button1")

    def expect_draft(self, text):
        def drafts():
            fields = (it for it in self.items("panel") if it["name"].endswith("something"))
            return [it["text"].replace("\u2029", "\n") for it in fields]

        eventually(lambda: self.assertEqual(drafts(), [text]) or True)

    def expect_clipboard(self, text):
        eventually(lambda: self.assertEqual(clipboard(), text) or True)

    def paste(self, text, kind="text/plain"):
        self.write("copied", text)
        with open(self.home / "copied") as file:
            self.start("wl-copy", "wl-copy", "--foreground", "--type", kind, stdin=file)
        self.expect_clipboard(text)
        self.keys("ctrl+v")

    def view(self):
        """The texts of the conversation that are on the screen, and where."""
        return [(it["text"], it["box"]) for it in self.items("panel") if it["text"].startswith("Firing")]


class Messages(Talk):
    def test_messages_are_copied_edited_recalled_and_sent_again(self):
        self.begin()
        Image.new("RGB", (64, 40), "teal").save(self.home / "glaze.png")
        self.paste((self.home / "glaze.png").as_uri(), "text/uri-list")
        self.see("Remove glaze.png")
        self.exchange("What is <this>?", "It is **celadon**.")
        self.click("Copy the reply")
        self.expect_clipboard("It is **celadon**.")
        self.press_on("What is <this>?")
        self.click("Copy the message")
        self.expect_clipboard("What is <this>?")

        self.type("Half a thought")
        self.press_on("What is <this>?")
        self.click("Send again")
        eventually(lambda: self.texts("assistant") == ["It is **celadon**.", "ok"])
        self.assertEqual(self.texts("user"), ["What is <this>?"] * 2)
        self.assertEqual(str(self.model.requests[-1]["messages"]).count("data:image"), 2)
        self.expect_draft("Half a thought")
        self.click("Edit the question")
        self.expect_draft("Half a thought\n\nWhat is <this>?\n(Attached above: glaze.png)")

        self.keys("ctrl+a")
        self.exchange("And the rim?", "Rust.")
        self.keys("Up")
        self.expect_draft("And the rim?")
        self.keys("ISO_Left_Tab", "Return")
        eventually(lambda: self.texts("user")[2:] == ["And the rim?"] * 2)

    def test_a_selection_spans_blocks_and_survives_streaming(self):
        self.begin()
        start, rest = "Load it.\n\n```\nfire --slow\n```\n\nThen wait", f" a day.\n\n{paragraphs(range(60))}The end."
        self.model.script([start, HOLD, rest], ["On and on", HOLD])
        self.say("How?")
        (x, y, _, _), (end_x, end_y, width, _) = self.item("Load it.")["box"], self.item("Then wait")["box"]
        with self.dragging((round(x + 1), round(y + 8)), (end_x + width - 20, end_y + 8)):
            pass
        self.model.released.release()
        self.miss("Stop")
        self.see("Then wait a day.")
        self.screenshot("talk-selection")
        self.keys("ctrl+c")
        self.expect_clipboard("Load it.\n\nfire --slow\n\nThen wait")
        self.keys("ctrl+a", "ctrl+c")
        self.expect_clipboard(start + rest)

        self.paste("More")
        self.expect_draft("More")
        self.keys("Return")
        self.press_on("On and on")
        self.keys("ctrl+c")
        self.see("Stopped.")

    def test_the_place_is_kept_and_a_hit_is_marked(self):
        self.addCleanup(Path(os.environ["XDG_RUNTIME_DIR"], "souveraine-locked").unlink, missing_ok=True)
        self.begin()
        self.exchange("The log", f"{paragraphs(range(30))}The **celadon** cracked.\n\n{paragraphs(range(30, 60))}")
        self.exchange("The rest", paragraphs(range(60, 75)))
        self.keys("Prior", "Prior", "Prior")
        self.find("To the end")
        self.screenshot("talk-place")
        place = self.view()
        self.click("Close")
        self.miss("Talk tab")
        self.assertNotIn("An answer is waiting", self.words("bar"))
        run(PROGRAM, "ask", "Meanwhile")
        self.see("An answer is waiting", "bar")
        self.ipc("panel", "open")
        self.miss("An answer is waiting", "bar")
        eventually(lambda: self.assertEqual(self.view(), place) or True)
        self.ipc("report", "locked", "true")
        self.see("Kept private")
        self.ipc("report", "locked", "false")
        eventually(lambda: self.assertEqual(self.view(), place) or True)

        self.keys("ctrl+End")
        self.miss("To the end")

        self.keys("ctrl+f")
        self.type("celadon")
        self.see("The celadon cracked.")
        self.keys("Return")
        self.find("Match")
        self.screenshot("talk-hit")

    def test_the_view_comes_to_rest_at_a_hit_near_the_end_of_a_long_reply(self):
        self.begin()
        self.exchange("The log", f"{paragraphs(range(60))}The tenmoku held.")
        self.exchange("The rest", paragraphs(range(60, 95)))
        self.keys("ctrl+f")
        self.type("tenmoku")
        self.see("The tenmoku held.")
        self.keys("Return")
        self.find("Match")
        self.screenshot("talk-late-hit")
        eventually(lambda: len({self.rendered("panel")[0]["frames"] for _ in range(20)}) == 1)


class Panel(Talk):
    def test_today_has_a_calendar(self):
        self.begin()
        self.click("Time")
        today = datetime.now().astimezone()
        self.see(f"{today:%B %Y}", "panel")
        self.screenshot("today-calendar")
        for _ in range(today.month + 10):
            self.click("Previous month")
        self.see(f"February {today.year - 1}")
        self.see("27 | 28")
        self.miss("29 | 30")

    def card_width(self):
        return self.size[0] - self.find("Resize the panel")[0]

    def test_the_width_is_dragged_and_remembered(self):
        self.begin()
        before, (x, y) = self.card_width(), self.find("Resize the panel")
        with self.dragging((x, y), (x - 300, y)):
            pass
        eventually(lambda: self.card_width() == before + 300)
        self.tab_to("Resize the panel")
        self.keys("Right")
        eventually(lambda: self.card_width() == before + 260)
        saved = self.home / ".local/state/quickshell/by-shell/souveraine/panel.json"
        eventually(lambda: saved.read_text() == '{"width":788}')
        self.shell.terminate()
        self.shell.wait()
        self.start_shell()
        self.assertEqual(self.card_width(), before + 260)

    def test_the_app_beside_it_gets_the_wheel_and_the_keys(self):
        self.begin()
        self.click("Close")
        eventually(lambda: not self.windows("panel"))
        # The terminal is asked to report the mouse, where the wheel is button 64.
        typed = self.home / "typed"
        self.start("foot", "foot", "sh", "-c", r"printf '\033[?1000;1006h'; stty raw; exec tee $0", typed)
        believes("user.focus", "foot")
        self.point(100, 300)
        self.ipc("panel", "open")
        self.say("For the agent")
        self.see("For the agent | ok")
        self.point(110, 300)
        self.say("Still")
        self.see("Still | ok")

        self.point(500, 400)
        eventually(lambda: not any(it["hasKeyboard"] or it["name"] == "elsewhere" for it in self.windows()))
        with closing(Mouse()) as mouse:
            mouse.move(0, 10)
            mouse.wheel(-3)
        run("wtype", "-s", "300", "For the app")
        eventually(lambda: self.assertRegex(typed.read_text(), r"^(\x1b\[<64;[\d;]+M)+For the app$") or True)

        # Another layer that appears does not send the next words to the app.
        self.click("Say something")
        eventually(lambda: self.windows("elsewhere"))
        height = self.windows("panel")[0]["size"][1]
        self.start("wvkbd", "wvkbd-mobintl", "-H", "50", "-L", "50")
        eventually(lambda: self.windows("panel")[0]["size"][1] < height)
        self.say("And back")
        self.see("And back | ok")

    def test_it_keeps_the_keys_under_the_pointer_when_the_first_app_opens(self):
        self.begin()
        # The focus goes to the app and comes straight back, which Qt misses about one time in seven.
        for n in range(20):
            self.click("Say something")
            eventually(lambda: self.windows("panel")[0]["hasKeyboard"])
            app = self.start("foot", "foot", "cat")
            eventually(lambda: self.windows("elsewhere"))
            self.say(f"Round {n}")
            self.see(f"Round {n} | ok")
            app.kill()
            self.ipc("panel", "close")
            eventually(lambda: not self.windows("panel"))
            self.ipc("panel", "open")

    def test_it_comes_back_over_a_fullscreen_app_after_a_request(self):
        self.begin()
        self.click("Close")
        eventually(lambda: not self.windows("panel"))
        self.start("foot", "foot", "--fullscreen", "cat")
        believes("user.focus", "foot")
        self.ipc("panel", "open")
        self.model.script([("bash", {"command": "true", "widen": True})], ["Left alone."])
        self.say("Run it")
        self.click("Refuse")
        self.press_on("Left alone.")
        self.say("Thanks")
        self.see("Thanks | ok")

    def test_a_click_elsewhere_closes_any_other_sheet(self):
        self.begin()
        self.ipc("panel", "page", "controls")
        self.point(100, 300)

        def click():
            sway("seat seat0 cursor press button1", "seat seat0 cursor release button1")
            return not self.windows("controls")

        eventually(lambda: self.windows("controls"))
        eventually(click)

    def test_only_a_long_reply_keeps_the_session_awake(self):
        def inhibitors():
            log = (self.home / "shell.log").read_text()
            return log.count(".create_inhibitor(") - len(re.findall(r"zwp_idle_inhibitor_v1.\d+\.destroy", log))

        self.start_service()
        self.start_shell(WAYLAND_DEBUG="client")
        self.exchange("Briefly", "Yes.")
        self.assertEqual(inhibitors(), 0)
        self.exchange("At length", paragraphs(range(20)))
        eventually(lambda: inhibitors() == 1)
        self.keys("Escape")
        eventually(lambda: inhibitors() == 0)


class OnADesktop(Talk):
    def test_a_paste_folds_a_table_scrolls_and_an_address_is_a_link(self):
        self.write("bin/xdg-open", f'#!/bin/sh\necho "$1" > {self.home}/opened\n')
        (self.home / "bin/xdg-open").chmod(0o755)
        self.start_service()
        self.start_shell(PATH=f"{self.home}/bin:{Path(PROGRAM).parent}:/usr/bin")
        self.see("I am Souveraine")
        log = "\n".join(f"{n:02}:00  {n * 30} °C" for n in range(40))
        self.paste(log)
        self.exchange("", f"Two glazes suit that curve:\n{TABLE}\n\n{self.model.url}/glazes?cone=10&kind=a_b.")
        self.assertEqual(self.texts("user"), [log])
        self.assertNotIn("39:00", self.words())

        self.press_on("/glazes?")
        opened = self.home / "opened"
        eventually(lambda: opened.exists() and opened.read_text() == f"{self.model.url}/glazes?cone=10&kind=a_b\n")
        self.rest()
        for scheme in ("light", "dark"):
            self.switch_scheme(scheme, seen_at=(self.size[0] - 20, 56))
            self.screenshot(f"talk-{self.size[0]}-{scheme}")

        table = self.item("Tenmoku")
        self.assertGreater(table["size"][0], table["box"][2])
        x, y = self.find("Scroll sideways")
        before = self.grab()
        with self.dragging((x - 100, y), (x + 150, y)):
            pass
        x, y, width, height = table["box"]
        cells = (x, y, x + width, y + height)
        self.assertNotEqual(self.screenshot(f"talk-{self.size[0]}-table").crop(cells), before.crop(cells))
        self.click("Show all")
        self.see("39:00")

        self.click("Say something")
        self.exchange("As code", f"Call `fire`:\n```python\ndef fire():\n    return {'cone + ' * 20}1\n```")
        self.find("Scroll sideways")
        self.assertLess(self.item("def fire")["size"][1], 45, "two lines stay two lines")
        self.screenshot(f"talk-{self.size[0]}-code")


class OnAPhone(OnADesktop):
    size = PHONE
