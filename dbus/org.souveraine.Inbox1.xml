<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
 "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<node>
  <interface name="org.souveraine.Inbox1">
    <!--
     The thoughts that wait, and the last 200 that have surfaced, the newest first: id, time, source
     and text (s), urgency (s: low or high) and waiting (b). A change shows as Memory1.Committed.
     -->
    <method name="List">
      <arg type="aa{sv}" direction="out"/>
    </method>
    <!--
     Drops a thought that waits, by its id or the end of it.
     -->
    <method name="Dismiss">
      <arg name="id" type="s" direction="in"/>
    </method>
    <!--
     A thought has become an entry of a conversation. It has the keys of List.
     -->
    <signal name="Surfaced">
      <arg name="conversation" type="s"/>
      <arg name="thought" type="a{sv}"/>
    </signal>
  </interface>
</node>
