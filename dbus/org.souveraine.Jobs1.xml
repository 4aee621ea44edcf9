<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
 "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<node>
  <interface name="org.souveraine.Jobs1">
    <!--
     The jobs that run, and the last that have ended, the oldest first: id, title and started (s), kind
     (s: command or subagent) and status (s: running, done, failed or stopped).
     -->
    <method name="List">
      <arg type="aa{sv}" direction="out"/>
    </method>
    <!--
     A job's output so far, or its report once it has ended. The id may be only its end.
     -->
    <method name="Read">
      <arg name="id" type="s" direction="in"/>
      <arg type="s" direction="out"/>
    </method>
    <!--
     Stops a job, and returns it once it has ended.
     -->
    <method name="Stop">
      <arg name="id" type="s" direction="in"/>
      <arg type="a{sv}" direction="out"/>
    </method>
  </interface>
</node>
