"""An app with a status icon and a menu. It prints what it is asked to do.

usage: tray.py TITLE ICON"""

import sys

from gi.repository import Gio, GLib

WATCHER = "org.kde.StatusNotifierWatcher"
ITEM = """<interface name="org.kde.StatusNotifierItem">
    <method name="Activate"><arg type="i"/><arg type="i"/></method>
    <method name="Scroll"><arg type="i"/><arg type="s"/></method>{}
</interface>"""
MENU = """<interface name="com.canonical.dbusmenu">
    <method name="GetLayout"><arg type="i"/><arg type="i"/><arg type="as"/>
        <arg type="u" direction="out"/><arg type="(ia{sv}av)" direction="out"/></method>
    <method name="AboutToShow"><arg type="i"/><arg type="b" direction="out"/></method>
    <method name="Event"><arg type="i"/><arg type="s"/><arg type="v"/><arg type="u"/></method>
</interface>"""
# Each entry's properties and children, by its id.
ENTRIES = [
    ({"children-display": "submenu"}, [1, 2, 3, 6, 7, 8]),
    ({"label": "_Open the <b>log</b>"}, []),
    ({"label": "Keep warm", "toggle-type": "checkmark", "toggle-state": 1}, []),
    ({"label": "Cone", "children-display": "submenu"}, [4, 5]),
    ({"label": "Cone 6"}, []),
    ({"label": "Cone 10"}, []),
    ({"label": "Unload", "enabled": False}, []),
    ({"type": "separator"}, []),
    ({"label": "Quit"}, []),
]
title, icon = sys.argv[1:]
texts = {"Id": title, "Title": title, "Status": "Active", "Category": "ApplicationStatus", "IconName": icon}
properties = {key: GLib.Variant("s", text) for key, text in texts.items()} | {"Menu": GLib.Variant("o", "/Menu")}


def layout(number):
    fields, children = ENTRIES[number]
    typed = {key: GLib.Variant({str: "s", int: "i", bool: "b"}[type(it)], it) for key, it in fields.items()}
    return number, typed, [GLib.Variant("(ia{sv}av)", layout(child)) for child in children]


def invoke(_bus, _sender, _path, _interface, method, arguments, invocation):
    answer = None
    if method == "GetLayout":
        answer = GLib.Variant("(u(ia{sv}av))", (1, layout(arguments[0])))
    elif method == "AboutToShow":
        answer = GLib.Variant("(b)", (False,))
    elif method != "Event":
        print(method, flush=True)
    elif arguments[1] == "clicked":
        print(ENTRIES[arguments[0]][0]["label"], flush=True)
    invocation.return_value(answer)


def register(bus, *_):
    name = GLib.Variant("(s)", [bus.get_unique_name()])
    bus.call(WATCHER, "/StatusNotifierWatcher", WATCHER, "RegisterStatusNotifierItem", name, None, 0, -1)


bus = Gio.bus_get_sync(Gio.BusType.SESSION)
members = "".join(f'<property name="{k}" type="{v.get_type_string()}" access="read"/>' for k, v in properties.items())
item, menu = Gio.DBusNodeInfo.new_for_xml(f"<node>{ITEM.format(members)}{MENU}</node>").interfaces
bus.register_object("/StatusNotifierItem", item, invoke, lambda *it: properties[it[4]])
bus.register_object("/Menu", menu, invoke)
Gio.bus_watch_name_on_connection(bus, WATCHER, 0, register, None)
GLib.MainLoop().run()
