"""A fake NetworkManager on Wi-Fi, with the properties that the service reads.

The real one would take over the host's network.
usage: network.py none|full"""

import sys

from gi.repository import Gio, GLib

NAME = "org.freedesktop.NetworkManager"
INTERFACE = f"""<node><interface name="{NAME}">
    <property name="Connectivity" type="u" access="read"/>
    <property name="PrimaryConnectionType" type="s" access="read"/>
</interface></node>"""
properties = {
    "Connectivity": GLib.Variant("u", {"none": 1, "full": 4}[sys.argv[1]]),
    "PrimaryConnectionType": GLib.Variant("s", "802-11-wireless"),
}

bus = Gio.bus_get_sync(Gio.BusType.SYSTEM)
manager = Gio.DBusNodeInfo.new_for_xml(INTERFACE).interfaces[0]
bus.register_object("/org/freedesktop/NetworkManager", manager, None, lambda *it: properties[it[4]])
Gio.bus_own_name_on_connection(bus, NAME, 0)
GLib.MainLoop().run()
