"""A dbusmock template: its NetworkManager with four networks, and the parts that it lacks for joining one."""

import dbusmock
from dbusmock.templates import networkmanager as stock
from dbusmock.templates.networkmanager import *  # noqa: F403
from gi.repository import GLib

import dbus

PASSWORD = "cone ten glaze"
PSK, EAP = 0x100, 0x200
NETWORKS = {"Studio": (90, PSK), "Glazeworks": (70, PSK), "Library": (50, 0), "Campus": (20, EAP)}
DEVICE = "/org/freedesktop/NetworkManager/Devices/wlan0"
POINTS = "/org/freedesktop/NetworkManager/AccessPoint/"
CONNECTING, CONNECTED, ENDED = 1, 2, 4


def load(mock, parameters):
    stock.load(mock, parameters)
    manager = dbusmock.get_object(stock.MANAGER_OBJ)
    manager.AddProperties(
        stock.MANAGER_IFACE,
        {
            "PrimaryConnectionType": "802-11-wireless",
            "ConnectivityCheckAvailable": False,
            "ConnectivityCheckEnabled": False,
        },
    )
    manager.AddMethod(stock.MANAGER_IFACE, "GetAllDevices", "", "ao", f"ret = ['{DEVICE}']")
    manager.add_and_activate_connection = add_and_activate
    manager.activate_connection = activate
    mock.AddWiFiDevice("wlan0", "wlan0", 30)
    device = dbusmock.get_object(DEVICE)
    device.AddProperties(
        stock.DEVICE_IFACE, {"HwAddress": "11:22:33:44:55:66", "Autoconnect": True, "InterfaceFlags": dbus.UInt32(1)}
    )
    device.AddProperties(
        stock.WIRELESS_DEVICE_IFACE, {"LastScan": dbus.Int64(-1), "ActiveAccessPoint": dbus.ObjectPath("/")}
    )
    device.AddMethod(stock.DEVICE_IFACE, "Disconnect", "", "", "self.end(2)")
    device.end = lambda reason: end(manager, reason)
    for name, (strength, security) in NETWORKS.items():
        mock.AddAccessPoint(DEVICE, name, name, "00:11:22:33:44:55", 2, 2425, 5400, strength, security)
        if security:
            # The stock template names no cipher, and then no security scheme matches.
            dbusmock.get_object(POINTS + name).props[stock.ACCESS_POINT_IFACE]["RsnFlags"] = dbus.UInt32(
                security | 0x88
            )


def add_and_activate(manager, settings, _device, point):
    name = point.removeprefix(POINTS)
    path = stock.AddWiFiConnection(manager, DEVICE, name, name, "")
    saved = dbusmock.get_object(path).settings
    if NETWORKS[name][1]:
        saved["802-11-wireless-security"] = {"key-mgmt": "wpa-psk", **settings["802-11-wireless-security"]}
    return path, activate(manager, path, DEVICE, point)


def activate(manager, connection, _device, _point):
    end(manager, 2)
    name = connection.rsplit("/", 1)[1]
    security = dbusmock.get_object(connection).settings.get("802-11-wireless-security", {})
    active = stock.AddActiveConnection(manager, [], connection, POINTS + name, name, CONNECTING)
    dbusmock.get_object(DEVICE).Set(stock.DEVICE_IFACE, "ActiveConnection", dbus.ObjectPath(active))

    def finish():
        if security and security.get("psk") != PASSWORD:
            return end(manager, 3)
        set_states(active, CONNECTED, 1, device_state=100, device_reason=0)

    # As on the air, the answer takes a while. A client subscribes to the new connection meanwhile.
    GLib.timeout_add(700, finish)
    return active


def end(manager, reason):
    """Ends the active connection. Reason 2 is the user's wish, and 3 a failure, here for want of the password."""
    active = dbusmock.get_object(DEVICE).Get(stock.DEVICE_IFACE, "ActiveConnection")
    if active != "/":
        set_states(active, ENDED, reason, device_state=120 if reason == 3 else 30, device_reason=7)
        stock.RemoveActiveConnection(manager, DEVICE, active)


def set_states(active, state, reason, device_state, device_reason):
    device, connection = dbusmock.get_object(DEVICE), dbusmock.get_object(active)
    device.EmitSignal(stock.DEVICE_IFACE, "StateChanged", "uuu", [device_state, 50, device_reason])
    device.Set(stock.DEVICE_IFACE, "State", dbus.UInt32(device_state))
    connection.EmitSignal(stock.ACTIVE_CONNECTION_IFACE, "StateChanged", "uu", [state, reason])
    connection.Set(stock.ACTIVE_CONNECTION_IFACE, "State", dbus.UInt32(state))
