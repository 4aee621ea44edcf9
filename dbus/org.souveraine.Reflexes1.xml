<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
 "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<node>
  <interface name="org.souveraine.Reflexes1">
    <!--
     Every reflex, the person's own first: phrase, method and arguments (s; JSON), and is_own (b).
     -->
    <method name="List">
      <arg type="aa{sv}" direction="out"/>
    </method>
    <!--
     Makes these exact words a reflex that calls a surface's method, or atmosphere.set.
     -->
    <method name="Add">
      <arg name="phrase" type="s" direction="in"/>
      <arg name="method" type="s" direction="in"/>
      <arg name="arguments" type="a{sv}" direction="in"/>
      <arg type="a{sv}" direction="out"/>
    </method>
    <!--
     Adds the reflex that the agent offered last.
     -->
    <method name="AcceptOffer">
      <arg type="a{sv}" direction="out"/>
    </method>
    <!--
     Removes one of the person's own reflexes.
     -->
    <method name="Remove">
      <arg name="phrase" type="s" direction="in"/>
    </method>
  </interface>
</node>
