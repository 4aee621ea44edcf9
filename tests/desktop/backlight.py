"""A fake logind that only sets a backlight. The real one would write to the host's /sys."""

import os
import sys
from pathlib import Path

from gi.repository import Gio, GLib

INTERFACES = """<node><interface name="org.freedesktop.login1.Manager">
    <method name="ListSessions"><arg type="a(susso)" direction="out"/></method>
</interface><interface name="org.freedesktop.login1.Session">
    <method name="SetBrightness"><arg type="s"/><arg type="s"/><arg type="u"/></method>
</interface></node>"""
SESSION = "/org/freedesktop/login1/session/one"


def list_sessions(*call):
    call[-1].return_value(GLib.Variant("(a(susso))", ([("one", os.getuid(), "someone", "seat0", SESSION)],)))


def set_brightness(*call):
    subsystem, device, level = call[-2]
    Path(sys.argv[1], "sys/class", subsystem, device, "brightness").write_text(str(level))
    call[-1].return_value(None)


bus = Gio.bus_get_sync(Gio.BusType.SYSTEM)
manager, session = Gio.DBusNodeInfo.new_for_xml(INTERFACES).interfaces
bus.register_object("/org/freedesktop/login1", manager, list_sessions)
bus.register_object(SESSION, session, set_brightness)
Gio.bus_own_name_on_connection(bus, "org.freedesktop.login1", 0)
GLib.MainLoop().run()
