<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
 "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<node>
  <interface name="org.souveraine.Todo1">
    <!--
     The open todos, the most recently touched first: name, text and touched (s), energy (s:
     generative or consumptive), status (s: open, done or dropped) and heat (s: hot, warm or cold).
     With the option all (b), the closed ones too. A change shows as Memory1.Committed.
     -->
    <method name="List">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg type="aa{sv}" direction="out"/>
    </method>
    <!--
     Adds a todo, and returns it. Option: energy (s).
     -->
    <method name="Add">
      <arg name="text" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg type="a{sv}" direction="out"/>
    </method>
    <!--
     Gives a todo a status, and returns it. It is found by its name, or by words that only one open
     todo has. To mark an open one as open warms it up.
     -->
    <method name="Mark">
      <arg name="name" type="s" direction="in"/>
      <arg name="status" type="s" direction="in"/>
      <arg type="a{sv}" direction="out"/>
    </method>
  </interface>
</node>
