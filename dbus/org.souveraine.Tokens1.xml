<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
 "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<node>
  <interface name="org.souveraine.Tokens1">
    <!--
     Makes a token for the HTTP API, and returns it this once. The scopes are any of chat,
     memory_read, memory_write, body, surfaces, all and owner.
     -->
    <method name="Create">
      <arg name="name" type="s" direction="in"/>
      <arg name="scopes" type="as" direction="in"/>
      <arg type="s" direction="out"/>
    </method>
    <!--
     The tokens, the oldest first: name and created (s), and scopes (as).
     -->
    <method name="List">
      <arg type="aa{sv}" direction="out"/>
    </method>
    <!--
     Revokes a token by its name, and ends its streams and their turns.
     -->
    <method name="Revoke">
      <arg name="name" type="s" direction="in"/>
    </method>
  </interface>
</node>
