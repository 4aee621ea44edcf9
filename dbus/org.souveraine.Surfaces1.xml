<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
 "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<node>
  <interface name="org.souveraine.Surfaces1">
    <!--
     Offers a surface. The provider is the caller's own object that implements Surface1, and the
     manifest is JSON. The surface goes when the caller leaves the bus, and until then no other
     program can take its name. Register again after the service restarts. One from another device
     is seen only from there, and by the turns begun there, and for them hides ours of that name.
     -->
    <method name="Register">
      <arg name="provider" type="o" direction="in"/>
      <arg name="manifest" type="s" direction="in"/>
    </method>
    <!--
     Withdraws a surface that the caller registered.
     -->
    <method name="Unregister">
      <arg name="surface" type="s" direction="in"/>
    </method>
    <!--
     Calls "surface.method" through the gate, with a JSON object of arguments ("" is none).
     With the option as (s), the call has only the rights of "agent", "background" or
     "app:SCOPE,SCOPE", and may wait for consent. With the option until (s), a time or a change as for
     a reminder, the call is undone then. The outcome has a status (s) of "done",
     "unconfirmed", "refused" or "failed", and perhaps a code (s), a reason (s) and a result (s, JSON).
     -->
    <method name="Call">
      <arg name="method" type="s" direction="in"/>
      <arg name="arguments" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="outcome" type="a{sv}" direction="out"/>
    </method>
    <!--
     A surface's state, as JSON.
     -->
    <method name="State">
      <arg name="surface" type="s" direction="in"/>
      <arg type="s" direction="out"/>
    </method>
    <!--
     What is wrong with each file in surfaces/ that was refused.
     -->
    <method name="ListFaults">
      <arg type="as" direction="out"/>
    </method>
    <!--
     The manifest of each surface that exists now, as JSON, by its name. A change to a file in
     surfaces/ counts at once, but is signalled only at a reload.
     -->
    <property name="Manifests" type="a{ss}" access="read"/>
  </interface>
</node>
