<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
 "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<node>
  <interface name="org.souveraine.Consent1">
    <!--
     Answers a request, by its id or the end of it: "once", "always" or "no".
     -->
    <method name="Answer">
      <arg name="id" type="s" direction="in"/>
      <arg name="answer" type="s" direction="in"/>
    </method>
    <!--
     Says that the caller has put this request before the owner. One that no client has shown
     within 2 seconds becomes a notification.
     -->
    <method name="Shown">
      <arg name="id" type="s" direction="in"/>
    </method>
    <!--
     What "always" has allowed: id, time, caller and scope (s).
     -->
    <method name="ListGrants">
      <arg type="aa{sv}" direction="out"/>
    </method>
    <!--
     Takes a grant back, by its id or the end of it.
     -->
    <method name="Revoke">
      <arg name="id" type="s" direction="in"/>
    </method>
    <!--
     The requests that wait, the oldest first: id, time, agent, turn and method (s); asker (s),
     who asks; action (s), exactly what will happen; and always (s), what that answer would cover,
     unless it cannot be given. With lasting (b), every yes counts as "always". Show all of it as
     plain text.
     -->
    <property name="Pending" type="aa{sv}" access="read"/>
  </interface>
</node>
