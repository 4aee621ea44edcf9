"""What the shell must not do: answer by accident, show private text, fetch, or work while idle."""

import json
import os
import signal
import time
from pathlib import Path

from person import Person, pinned
from support import HOLD, PROGRAM, belief, believes, call, eventually, run, souveraine


def pending():
    return souveraine("consent", "list")


def another_program_reports_a_lock():
    body = "org.souveraine.Service1", "/org/souveraine", "org.souveraine.Body1"
    run("busctl", "--user", "call", *body, "Report", "a{sv}", "1", "locked", "b", "true")


class Guards(Person):
    def setUp(self):
        super().setUp()
        self.addCleanup(Path(os.environ["XDG_RUNTIME_DIR"], "souveraine-locked").unlink, missing_ok=True)

    def ask_consent(self, command="true"):
        self.model.script([HOLD, ("bash", {"command": command, "widen": True})], ["Answered"])
        self.say("Run it")

    def test_typing_in_progress_cannot_give_consent(self):
        self.begin()
        self.ask_consent()
        # These key sequences would focus and press a button, if continuous typing did not keep the buttons disabled.
        typist = self.start("wtype", "wtype", "-d", "10", "--", "x\t\nx\t\t " * 2000)
        self.model.released.release()
        self.see("Allow once", "consent")
        [request] = pending()
        time.sleep(2)
        typist.terminate()
        typist.wait()
        self.assertEqual(pending(), [request])

        self.find("Allow once")
        self.keys("Return", "space")
        self.find("Allow once")
        self.assertEqual(pending(), [request], "no answer has the focus at first")
        self.keys("Tab", "Return")
        eventually(lambda: not pending())
        self.assertEqual(
            next(it for it in souveraine("trail") if it["decision"]["asked"])["decision"]["code"], "declined"
        )

    def test_a_request_keeps_its_colours_and_is_read_to_its_end(self):
        self.begin()
        self.ask_consent("echo safe\n" * 80 + "echo \u202eevil\U000e0041\ufe01\u3164 é🔥")
        self.model.released.release()
        self.see("Scroll to the end", "consent")
        self.see("echo \\u{202e}evil\\u{e0041}\\u{fe01}\\u{3164} é🔥", "consent")
        x, y = self.find("Refuse")
        self.assertFalse(next(it for it in self.items() if it["name"] == "Allow once")["isReady"])

        card = (x - 90, 100, x + 310, y + 20)
        before = self.screenshot("consent-long")
        self.reconfigure('[atmosphere]\nscheme = "light"')
        eventually(lambda: self.grab().getpixel((5, 300)) != before.getpixel((5, 300)))
        self.assertEqual(self.screenshot("consent-long").crop(card), before.crop(card))

        self.keys("End")
        self.click("Allow once")
        self.see("Answered")

    def test_private_memory_is_asked_for_once_and_a_reply_hides_nothing(self):
        self.begin()
        souveraine("memory", "append", "private/health", "Takes 10 mg")
        read = ("memory", {"command": "read", "path": "private/health"})
        self.model.script([read], ["Take ~~20 mg~~ 10 mg, says [your doctor](https://other.example/)"])
        self.say("My dose?")
        self.see("Send private memory", "consent")
        self.assertNotIn("Allow once", self.words("consent"))
        self.screenshot("consent-private")
        self.click("Always")
        self.see("your doctor (")
        self.assertIn("https://other.example/", self.words())
        self.screenshot("struck-out")

    def test_a_lock_hides_private_text_and_blocks_dock_changes(self):
        self.begin()
        self.pin("foot")
        self.ask_consent("echo diagnosis")
        self.model.released.release()
        self.see("diagnosis", "consent")

        self.ipc("report", "doNotDisturb", "true")
        self.see("Quiet", "bar")
        self.ipc("report", "locked", "true")
        believes("session.locked", True)
        self.see("Kept private")
        for page in ("today", "memory", "conversation"):
            self.ipc("panel", "page", page)
            self.assertNotRegex(self.words(), "diagnosis|Run it|persona")
        self.assertEqual(call("dock.unpin", app="foot")["code"], "refused_by_state")
        self.click("Foot", "dock", "button3")
        self.click("Unpin")
        self.ipc("report", "locked", "false")
        self.click("Refuse")
        self.assertEqual(pinned(), ["foot"])

    def test_a_lock_outlasts_the_service_until_an_unlock_is_reported(self):
        self.begin()
        self.say("My diagnosis")
        self.see("My diagnosis | ok")
        # An unlock reported before the lock must not end it, in this run of the service or the next.
        self.ipc("report", "locked", "false")
        believes("session.locked", False)
        another_program_reports_a_lock()
        self.see("Kept private")
        self.service.kill()
        self.see("The agent is away")
        self.assertNotIn("diagnosis", self.words())
        self.screenshot("locked-and-away")

        self.click("Start it")
        self.miss("Offline", "bar")
        service = souveraine("status")["pid"]
        try:
            self.pin()
            self.assertIs(belief("session.locked")["value"], True)
            self.assertNotIn("diagnosis", self.words())
        finally:
            os.kill(service, signal.SIGKILL)

        self.see("Offline", "bar")
        self.ipc("report", "locked", "false")
        self.see("My diagnosis")
        self.start_service()
        believes("session.locked", False)
        another_program_reports_a_lock()
        self.see("Kept private")

    def test_a_list_that_cannot_be_read_is_not_shown_as_empty(self):
        self.begin()
        trail = self.home / ".souveraine/state/trail.jsonl"
        trail.unlink(missing_ok=True)
        trail.symlink_to(trail)
        self.service.terminate()
        self.service.wait()
        self.start_service()
        self.ipc("panel", "page", "today")
        self.see("This cannot be read")
        self.assertNotIn("Nothing yet today", self.words())
        self.screenshot("today-unreadable")

    def test_no_text_makes_the_shell_fetch_anything(self):
        bait = f'<img src="{self.model.url}/bait"> ![cat]({self.model.url}/bait)'
        self.write(
            ".local/share/applications/bait.desktop", f"[Desktop Entry]\nType=Application\nName={bait}\nExec=true\n"
        )
        self.begin()
        memory = ("memory", {"command": "write", "path": "reference/bait", "content": bait})
        self.model.script(
            [f"<think>{bait}</think>", (bait, {"name": bait}), memory], [f"{bait}\n\n```{bait}\n{bait}\n```\nEnd"]
        )
        self.say(bait)
        self.see("End")
        self.click("Reasoning")
        for page, shown in (("apps", "<img"), ("today", "<img"), ("memory", "bait")):
            self.ipc("panel", "page", page)
            self.see(shown, "apps" if page == "apps" else "panel")
        self.click("bait")
        self.see('/bait"> cat')
        self.screenshot("bait")
        self.assertNotIn("/bait", self.model.fetched)


class Scale(Person):
    def test_two_thousand_messages_open_scroll_and_are_searched(self):
        self.start_service()
        lines = [{"role": ("user", "assistant")[n % 2], "content": f"Firing **{n}** went well."} for n in range(2000)]
        lines[301]["content"] = "The celadon cracked."
        self.write("talk.jsonl", "".join(json.dumps(line) + "\n" for line in lines))
        run(PROGRAM, "conversation", "import", self.home / "talk.jsonl")
        run(PROGRAM, "ask", "--new", "Something else")
        self.start_shell()
        self.click("Agent")
        self.click("Conversations and search")
        self.point(*self.find("Firing **0** went well."))
        began = time.monotonic()
        self.click("Firing **0** went well.")
        self.see("Firing 1999 went")
        print(f"opened in {time.monotonic() - began:.2f} s", end=" ... ", flush=True)
        self.assertLess(len(self.rows("user")), 200, "only the end is read")

        def page_up():
            self.keys(*["Prior"] * 8)
            return len(self.rows("user")) > 200

        eventually(page_up)
        self.assertNotIn("Firing 1999 went", self.words())
        self.click("To the end")
        self.see("Firing 1999 went")
        self.assertLess(len(self.rows("user")), 500, "only the pages that were reached are read")
        self.scroll(-10)
        self.miss("Firing 1999 went")

        # The second time, the page with the hit is already loaded.
        for _ in range(2):
            self.keys("ctrl+f")
            self.type("celadon")
            self.click("The celadon cracked.")
            self.see("Firing **300** went")
            self.screenshot("found")
            self.keys("Prior", "Prior")
            self.miss("The celadon cracked.")
        said = self.texts("user")
        self.assertEqual(said, [line["content"] for line in lines[::2]][-len(said) :])

    def test_a_long_reply_streams_without_moving_a_scrolled_view(self):
        self.begin()
        words = [f"word{n}" + ("\n\n" if n % 50 == 49 else " ") for n in range(10_000)]
        self.model.script([*words[:9000], HOLD, *words[9000:], "The end."])
        began = time.monotonic()
        self.say("Tell me all")
        self.see("word8999")
        print(f"9,000 pieces shown in {time.monotonic() - began:.2f} s", end=" ... ", flush=True)

        self.keys("Prior", "Prior")
        self.find("To the end")
        read = [item for item in self.items() if item["text"].startswith("word")][:1]
        self.model.released.release()
        self.miss("Stop")
        self.assertEqual([item for item in self.items() if item["text"].startswith("word")][:1], read)
        self.click("To the end")
        self.see("The end.")
        self.assertEqual(self.texts("assistant"), ["".join(words) + "The end."])
