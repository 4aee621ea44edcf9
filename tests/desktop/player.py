"""A media player that plays nothing.

usage: player.py [NAME TITLE Playing|Paused [COVER_URL]]"""

import sys

from gi.repository import Gio, GLib

PATH, PLAYER = "/org/mpris/MediaPlayer2", "org.mpris.MediaPlayer2.Player"
name, title, status, *cover = sys.argv[1:] or ("kiln", "Firing", "Playing")


def track(title):
    texts = {"xesam:title": title} | ({"mpris:artUrl": cover[0]} if cover else {})
    fields = {key: GLib.Variant("s", text) for key, text in texts.items()}
    return GLib.Variant("a{sv}", fields | {"xesam:artist": GLib.Variant("as", ["Kiln"])})


def flags(names):
    return {name: GLib.Variant("b", True) for name in names.split()}


CHANGES = {
    "Play": {"PlaybackStatus": GLib.Variant("s", "Playing")},
    "Pause": {"PlaybackStatus": GLib.Variant("s", "Paused")},
    "Next": {"Metadata": track("Cooling")},
    "Previous": {"Metadata": track(title)},
}
interfaces = {
    PLAYER: {"PlaybackStatus": GLib.Variant("s", status), "Metadata": track(title)}
    | flags("CanControl CanPlay CanPause CanSeek CanGoNext CanGoPrevious"),
    "org.mpris.MediaPlayer2": {"Identity": GLib.Variant("s", name)}
    | dict.fromkeys(("SupportedUriSchemes", "SupportedMimeTypes"), GLib.Variant("as", []))
    | flags("CanQuit CanRaise"),
}


def invoke(bus, _sender, _path, _interface, method, _arguments, invocation):
    interfaces[PLAYER] |= CHANGES[method]
    change = GLib.Variant("(sa{sv}as)", (PLAYER, CHANGES[method], []))
    bus.emit_signal(None, PATH, "org.freedesktop.DBus.Properties", "PropertiesChanged", change)
    invocation.return_value(None)


bus = Gio.bus_get_sync(Gio.BusType.SESSION)
for interface, properties in interfaces.items():
    members = [f'<method name="{method}"/>' for method in CHANGES if interface == PLAYER]
    members += [f'<property name="{k}" type="{v.get_type_string()}" access="read"/>' for k, v in properties.items()]
    node = Gio.DBusNodeInfo.new_for_xml(f'<node><interface name="{interface}">{"".join(members)}</interface></node>')
    bus.register_object(PATH, node.interfaces[0], invoke, lambda *it: interfaces[it[3]][it[4]])
Gio.bus_own_name_on_connection(bus, f"org.mpris.MediaPlayer2.{name}", 0)
GLib.MainLoop().run()
