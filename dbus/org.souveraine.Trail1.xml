<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
 "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<node>
  <interface name="org.souveraine.Trail1">
    <!--
     The newest actions, the oldest first. The options are limit (x, 50 by default) and turn (s,
     an id or the end of it). Each action has id, time and perhaps turn (s), and the stages that it
     has reached: request (caller, asker, method, arguments as JSON, perhaps undoes), decision
     (allowed, asked, perhaps effect, code and reason), attempt (s, a time) and result (status, perhaps
     code and reason). undo (s) is "possible", "done", "unconfirmed" or "overtaken", if it has
     an inverse.
     -->
    <method name="List">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg type="aa{sv}" direction="out"/>
    </method>
    <!--
     Takes back an action or a turn, by its id or the end of it; a method is the last use of that,
     and "" the last action that can be undone. With the option turn (b), it takes back the whole
     turn of that action, and for "" the last turn. With redo (b), it takes back the last undo.
     The outcome is as for Surfaces1.Call, and its result lists each step:
     action, what, and its own outcome unless it has no inverse.
     -->
    <method name="Undo">
      <arg name="id" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="outcome" type="a{sv}" direction="out"/>
    </method>
    <!--
     An action other than a read has ended, or was refused.
     -->
    <signal name="Ended">
      <arg name="action" type="s"/>
    </signal>
  </interface>
</node>
