"""A fake logind that sets a backlight, and prints the requests to end the session.

The real one would write to the host's /sys."""

import os
import sys
from pathlib import Path

from gi.repository import Gio, GLib

INTERFACES = """<node><interface name="org.freedesktop.login1.Manager">
    <method name="ListSessions"><arg type="a(susso)" direction="out"/></method>
    <method name="CanSuspend"><arg type="s" direction="out"/></method>
    <method name="CanReboot"><arg type="s" direction="out"/></method>
    <method name="CanPowerOff"><arg type="s" direction="out"/></method>
    <method name="Suspend"><arg type="b"/></method>
    <method name="Reboot"><arg type="b"/></method>
    <method name="PowerOff"><arg type="b"/></method>
</interface><interface name="org.freedesktop.login1.Session">
    <method name="SetBrightness"><arg type="s"/><arg type="s"/><arg type="u"/></method>
    <method name="Terminate"/>
</interface></node>"""
SESSION = "/org/freedesktop/login1/session/one"


def invoke(_bus, _sender, _path, _interface, method, arguments, invocation):
    answer = None
    if method == "ListSessions":
        answer = GLib.Variant("(a(susso))", ([("one", os.getuid(), "someone", "seat0", SESSION)],))
    elif method.startswith("Can"):
        answer = GLib.Variant("(s)", ("yes",))
    elif method == "SetBrightness":
        subsystem, device, level = arguments
        Path(sys.argv[1], "sys/class", subsystem, device, "brightness").write_text(str(level))
    elif method == "Reboot":
        return invocation.return_dbus_error("org.freedesktop.login1.BlockedByInhibitorLock", "An update is running")
    else:
        print(method, flush=True)
    return invocation.return_value(answer)


bus = Gio.bus_get_sync(Gio.BusType.SYSTEM)
manager, session = Gio.DBusNodeInfo.new_for_xml(INTERFACES).interfaces
bus.register_object("/org/freedesktop/login1", manager, invoke)
bus.register_object(SESSION, session, invoke)
bus.register_object("/org/freedesktop/login1/session/auto", session, invoke)
Gio.bus_own_name_on_connection(bus, "org.freedesktop.login1", 0)
GLib.MainLoop().run()
