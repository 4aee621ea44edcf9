<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
 "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<node>
  <interface name="org.souveraine.Body1">
    <!--
     One belief and its grounds, in a few sentences.
     -->
    <method name="Explain">
      <arg name="key" type="s" direction="in"/>
      <arg type="s" direction="out"/>
    </method>
    <!--
     Tells what a shell or a locker knows, in place of all that the caller told before: locked,
     do_not_disturb, screen_shared and microphone (b), and form_factor (s: desktop, laptop, tablet or phone).
     Leave out what you do not know. It counts until the caller leaves the bus, and a lock even
     then, until an unlock is reported. From another device, it is ignored.
     -->
    <method name="Report">
      <arg name="state" type="a{sv}" direction="in"/>
    </method>
    <!--
     Keeps the light, proximity and motion sensors claimed, until the caller says false or leaves
     the bus. That costs battery, so watch only while their beliefs are on screen.
     -->
    <method name="Watch">
      <arg name="watching" type="b" direction="in"/>
    </method>
    <!--
     The battery's charge over the last 24 hours that the service saw, the oldest first: time (s) and level (d).
     -->
    <method name="BatteryHistory">
      <arg type="aa{sv}" direction="out"/>
    </method>
    <!--
     What is usual for this device at this time: name and topic (s), days_needed (x), and usual (s) unless there
     is too little to go on. While something is unusual, also departure (s), and perhaps the pid (x) and the name
     (process, s) of a process that began with it. It is empty if body.learn is off.
     -->
    <method name="Baselines">
      <arg type="aa{sv}" direction="out"/>
    </method>
    <!--
     What the service believes about the device, by key: confidence (d, 0 to 1), trend (s),
     sources and conflicts (as), and value (v) and age_seconds (x) unless it is unknown.
     Growing older is not a change, and is not signalled. Reading this has each source read
     anew, and claims the sensors for 20 seconds.
     -->
    <property name="Beliefs" type="a{sa{sv}}" access="read"/>
    <!--
     What is wrong now, in a few words, by name: battery_low, draining, hot, memory_full and
     disk_full. Each comes once and goes once, however the readings wobble.
     -->
    <property name="Concerns" type="a{ss}" access="read"/>
    <!--
     Each source's standing, with the keys of a neighbour in Service1.Status.
     -->
    <property name="Sources" type="aa{sv}" access="read"/>
  </interface>
</node>
