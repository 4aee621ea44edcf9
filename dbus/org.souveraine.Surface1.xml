<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
 "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<node>
  <interface name="org.souveraine.Surface1">
    <!--
     Carries out a method, named without its surface. The arguments are a JSON object that has
     passed the manifest's checks. The reply is {"ok": true, "result": ...} or
     {"ok": false, "reason": "..."}, within 5 seconds.
     -->
    <method name="Invoke">
      <arg name="method" type="s" direction="in"/>
      <arg name="arguments" type="s" direction="in"/>
      <arg name="reply" type="s" direction="out"/>
    </method>
    <!--
     The surface's state as JSON, against which each method's "expect" is checked.
     -->
    <method name="State">
      <arg type="s" direction="out"/>
    </method>
  </interface>
</node>
