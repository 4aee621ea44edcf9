<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
 "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<node>
  <interface name="org.souveraine.Atmosphere1">
    <!--
     Changes to a preset, or to a palette made from "#RRGGBB". The options and the outcome are
     those of Surfaces1.Call.
     -->
    <method name="Set">
      <arg name="name" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="outcome" type="a{sv}" direction="out"/>
    </method>
    <!--
     While it is held, only the owner can change it.
     -->
    <method name="Hold">
      <arg name="held" type="b" direction="in"/>
    </method>
    <!--
     "#rrggbb" by Material role: primary, on_primary, surface, on_surface and so on.
     -->
    <property name="Colors" type="a{ss}" access="read"/>
    <!--
     Whether the owner holds it still.
     -->
    <property name="Held" type="b" access="read"/>
    <!--
     The preset's name, or the colour that the palette was made from.
     -->
    <property name="Name" type="s" access="read"/>
    <!--
     The names of the presets, the owner's own last.
     -->
    <property name="Presets" type="as" access="read"/>
    <!--
     "light" or "dark".
     -->
    <property name="Scheme" type="s" access="read"/>
  </interface>
</node>
