"""The bar: workspaces, the focused window, media and the tray."""

from compositor import OnAnotherCompositor
from laptop import Laptop, state
from person import ask_sway, most_common_colour, sway
from support import HOLD, call, eventually, run


def focused_workspace():
    return next(it["name"] for it in ask_sway("workspaces") if it["focused"])


class Bar(Laptop):
    def test_workspaces_and_the_focused_window(self):
        markup = f'<img src="{self.model.url}/title">'
        notes = self.open_window(markup, "1")
        self.open_window("Letters", '"mail; exit"')
        self.open_window("Glazes", "10")
        self.start_shell()
        self.see("Workspace 1 | 1 | Workspace 10 | 10 | Workspace mail; exit", "bar")
        self.see("Glazes", "bar")
        self.click("Quick settings")
        eventually(lambda: any(window["hasKeyboard"] for window in self.windows("controls")))
        self.screenshot("bar-title")
        self.see("Glazes", "bar")
        self.click("Close")
        self.click("Workspace mail; exit")
        self.see("Letters", "bar")
        sway(f"[pid={notes.pid}] urgent enable")
        self.see("Workspace 1, urgent")
        self.point(*self.find("Workspace 10"))
        self.scroll(-1)
        self.see("Glazes", "bar")
        self.click("Workspace 1, urgent")
        self.see(markup, "bar")
        self.miss("urgent")
        self.assertEqual(self.model.fetched, [])

        self.ipc("report", "locked", "true")
        self.miss("<img", "bar")
        self.miss("mail", "bar")
        self.see("Workspace 10", "bar")
        self.ipc("report", "locked", "false")
        sway("workspace 5")
        self.miss("Focused window")
        self.start_service()
        self.assert_done_and_undone("workspaces.focus", name="10")
        self.assertEqual(focused_workspace(), "5")
        self.assertEqual(call("workspaces.focus", name='1"; exit')["status"], "refused")

        sway("create_output")
        second = ask_sway("outputs")[-1]["name"]
        self.addCleanup(sway, f"output {second} unplug")
        sway("workspace 10", f"move workspace to output {second}")

        def workspaces(screen):
            bars = [it for it in self.windows("bar") if it["screen"] == screen]
            return {item["name"] for it in bars for item in it["items"] if item["name"].startswith("Workspace")}

        eventually(lambda: "Workspace 10" in workspaces(second) - workspaces("HEADLESS-1"))
        self.assertNotIn("Workspace 1", workspaces(second))

    def test_media_follows_the_player_that_plays(self):
        self.start_player("browser", "An advert", "Paused", f"{self.model.url}/cover")
        self.start_shell()
        self.see("An advert", "bar")
        self.click("Quick settings")
        self.see("An advert", "controls")
        player = self.start_player()
        self.see("Slow Firing", "bar")
        self.click("Next track")
        self.see("Cooling", "bar")
        self.click("Pause the track")
        self.see("Play the track | Cooling")
        self.press("media-previous")
        self.press("media-toggle")
        self.see("Pause the track | Slow Firing")
        self.assertEqual(run("playerctl", "--player=browser", "status"), "Paused")
        self.ipc("report", "locked", "true")
        self.miss("Slow Firing")
        self.ipc("report", "locked", "false")
        player.kill()
        self.see("An advert", "bar")
        self.assertEqual(self.model.fetched, [])

    def test_the_tray(self):
        app = self.start_tray_app()
        self.start_tray_app("Wheel", "not-in-the-theme")
        self.start_tray_app("Chat", "mail-unread-symbolic")
        self.start_shell()
        self.see("Wheel | W", "bar")
        x, y = self.find("Chat", "bar")
        eventually(lambda: self.grab().crop((x - 9, y - 9, x + 9, y + 9)).convert("L").getextrema()[1] > 180)
        # A tooltip is light, and the backdrop dark.
        self.point(x, y)
        eventually(lambda: min(most_common_colour(self.grab().crop((x - 15, 42, x + 15, 62)))) > 180)
        self.screenshot("tray-tooltip")
        self.click("Kiln", "bar", "button3")
        self.see("Quit")
        self.keys("Escape")
        eventually(lambda: self.windows("controls") == [])
        self.click("Kiln", "bar")
        self.scroll(1)
        self.click("Kiln", "bar", "button3")
        self.see("Open the <b>log</b>", "controls")
        self.screenshot("tray-menu")
        self.click("Cone")
        self.see("Cone 6")
        self.click("Back")
        self.click("Cone")
        self.click("Cone 10")
        eventually(lambda: self.windows("controls") == [])

        self.ipc("panel", "page", "controls")
        self.tab_to("Menu of Kiln")
        self.keys("Return")
        self.tab_to("Quit")
        self.keys("Return")
        expected = ["Activate", "Scroll", "Cone 10", "Quit"]
        eventually(lambda: self.assertEqual(self.printed("tray"), expected) or True)

        self.start_service()
        eventually(lambda: "Kiln" in str(call("tray.list").get("result")))
        self.click("Kiln", "bar", "button3")
        self.see("Quit")
        app.kill()
        self.miss("Kiln")
        self.see("Do not disturb")
        eventually(lambda: "Kiln" not in str(call("tray.list")))

    def test_the_bell_and_the_mark_of_an_answer(self):
        self.hardware.battery(64)
        self.begin()
        self.model.script([HOLD, "Friday."])
        self.say("When do I fire?")
        self.see("Thinking", "bar")
        self.click("Charge", "bar")
        self.see("Battery state", "panel")
        self.click("Close")
        self.model.released.release()
        self.see("An answer is waiting", "bar")
        self.click("Agent", "bar")
        self.miss("An answer is waiting")

        self.find("Notifications", "bar")
        run("notify-send", "The kiln has cooled")
        self.click("Notifications, 1 unread", "bar")
        self.see("The kiln has cooled", "notifications")


class OnLabwc(OnAnotherCompositor):
    def test_workspaces_by_ext_workspace(self):
        names = "<names><name>Mail</name><name>Studio</name></names>"
        self.write(".config/labwc/rc.xml", f"<labwc_config><desktops>{names}</desktops></labwc_config>")
        self.size = 1280, 720
        self.start_compositor("labwc")
        self.plug_in_pointer()
        self.start_shell()
        self.start_service()
        self.assertEqual(state("workspaces")["all"], ["Mail", "Studio"])
        self.click("Workspace Studio", "bar")
        eventually(lambda: state("workspaces")["focused"] == "Studio")
        self.assertEqual(call("workspaces.focus", name="Mail")["status"], "done")
        self.assertEqual(call("workspaces.focus", name="3")["status"], "refused")
