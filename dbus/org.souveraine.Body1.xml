<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
 "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<node>
  <interface name="org.souveraine.Body1">
    <!--
     What the service believes about the device, by key: confidence (d, 0 to 1), trend (s),
     sources and conflicts (as), and value (v) and age_seconds (x) unless it is unknown.
     Growing older is not a change, and is not signalled.
     -->
    <property name="Beliefs" type="a{sa{sv}}" access="read"/>
  </interface>
</node>
