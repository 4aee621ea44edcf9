"""The morning brief, from a real Radicale and a page on loopback, in the real mako."""

import os
import re
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

from desktop import Desktop
from gi.repository import Gio, GLib
from support import PROGRAM, believes, eventually, run, souveraine
from test_notices import on_screen

EVENT = "BEGIN:VCALENDAR\nBEGIN:VEVENT\nUID:a\nSUMMARY:Dentist\nDTSTART:{}T093000\nEND:VEVENT\nEND:VCALENDAR\n"


def zone_in_which_it_is(hours):
    """Returns a POSIX zone whose clocks show this time of day now, and the date there."""
    east = round(hours * 3600 - time.time() % 86400)
    offset = time.strftime("%H:%M:%S", time.gmtime(abs(east)))
    return f"XYZ{'-' if east > 0 else '+'}{offset}", time.strftime("%Y%m%d", time.gmtime())


def report_lock(is_locked):
    """Reports the lock as a shell does. It returns once the service has taken the report."""
    bus = Gio.bus_get_sync(Gio.BusType.SESSION)
    report = GLib.Variant("(a{sv})", [{"locked": GLib.Variant("b", is_locked)}])
    bus.call_sync("org.souveraine.Service1", "/org/souveraine", "org.souveraine.Body1", "Report", report, None, 0, -1)


class Brief(Desktop):
    def serve(self, name, *command):
        """Starts a server on a free port, and returns its address."""
        self.start(name, *command)
        log = self.home / f"{name}.log"
        return "http://127.0.0.1:" + eventually(lambda: re.search(r"127.0.0.1]?:([1-9]\d+)", log.read_text()))[1]

    def test_it_is_set_up_in_one_exchange_and_comes_at_the_first_unlock(self):
        options = (
            "--server-hosts=127.0.0.1:0",
            "--logging-level=info",
            "--auth-type=none",
            "--rights-type=authenticated",
        )
        server = self.serve(
            "radicale", "radicale", "--config=", f"--storage-filesystem-folder={self.home}/dav", *options
        )
        (self.home / "weather.txt").write_text("Rain until noon")
        site = self.serve("site", sys.executable, "-u", "-m", "http.server", "-b127.0.0.1", f"-d{self.home}", "0")
        night, today = zone_in_which_it_is(3)
        login = {"authorization": "Basic bWU6eA=="}
        put = urllib.request.Request(f"{server}/me/home/", EVENT.format(today).encode(), login, method="PUT")
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(put).close()
        self.model.configure(self.home, f'[calendars.home]\nurl = "{server}"\nusername = "me"\npassword = "x"')
        self.start("mako", "mako")
        service = self.start_service(TZ=night)
        run(PROGRAM, "todo", "add", "Buy clay")

        page = f"{site}/weather.txt"
        self.model.script([("schedule", {"command": "brief", "text": f"the weather from {page}"})], ["It is set."])
        ask = self.start(
            "ask", PROGRAM, "ask", "Give me a brief each morning, with the weather", stdin=subprocess.DEVNULL
        )
        run(PROGRAM, "consent", "allow", eventually(lambda: souveraine("consent", "list"))[0]["id"])
        ask.wait()

        # The device is locked while four o'clock passes.
        report_lock(True)
        believes("session.locked", True)
        set_at = time.time()
        service.terminate()
        service.wait()
        eventually(lambda: time.time() > set_at + 2)
        self.model.requests.clear()
        self.model.script([("surface", {"command": "call", "method": "web.fetch", "args": {"url": page}})])
        self.model.script(["Dentist at 9:30, and rain until noon."])
        self.start_service(TZ=zone_in_which_it_is(4 + 0.5 / 3600)[0])
        believes("session.locked", True)
        self.assertEqual((self.model.requests, on_screen()), ([], []))

        report_lock(False)
        run("wtype", "x")
        eventually(lambda: on_screen() == [("Souveraine", "Dentist at 9:30, and rain until noon.")])
        run("grim", Path(os.environ["SCREENSHOTS"], "brief.png"))
        told = str(self.model.requests[-1]["messages"])
        self.assertTrue(all(fact in told for fact in ("09:30 Dentist", "Buy clay", "Rain until noon")), told)
        asked = [it["request"]["method"] for it in souveraine("trail") if it["decision"]["asked"]]
        self.assertEqual(asked, ["schedule.heartbeat"])
