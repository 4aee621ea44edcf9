"""A media player that plays nothing, for playerctl to control."""

from gi.repository import Gio, GLib

INTERFACE = """<node><interface name="org.mpris.MediaPlayer2.Player">
    <method name="Play"/><method name="Pause"/>
    <property name="PlaybackStatus" type="s" access="read"/><property name="Metadata" type="a{sv}" access="read"/>
    <property name="CanPlay" type="b" access="read"/><property name="CanPause" type="b" access="read"/>
</interface></node>"""
track = {"xesam:title": GLib.Variant("s", "Firing"), "xesam:artist": GLib.Variant("as", ["Kiln"])}
properties = {"PlaybackStatus": GLib.Variant("s", "Playing"), "Metadata": GLib.Variant("a{sv}", track)}


def invoke(_bus, _sender, _path, _interface, method, _arguments, invocation):
    properties["PlaybackStatus"] = GLib.Variant("s", {"Play": "Playing", "Pause": "Paused"}[method])
    invocation.return_value(None)


bus = Gio.bus_get_sync(Gio.BusType.SESSION)
player = Gio.DBusNodeInfo.new_for_xml(INTERFACE).interfaces[0]
bus.register_object(
    "/org/mpris/MediaPlayer2", player, invoke, lambda *it: properties.get(it[4], GLib.Variant("b", True))
)
Gio.bus_own_name_on_connection(bus, "org.mpris.MediaPlayer2.kiln", 0)
GLib.MainLoop().run()
