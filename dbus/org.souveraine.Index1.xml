<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
 "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<node>
  <interface name="org.souveraine.Index1">
    <!--
     unread (x), the notes and conversations whose words are not indexed yet. With search by meaning,
     also: model (s); passages (x), those that it may read; missing (x), those of them without a vector;
     withheld (x), the private ones that it may not read; and problem (s), if its last request failed.
     -->
    <method name="Status">
      <arg type="a{sv}" direction="out"/>
    </method>
    <!--
     Indexes some more, even on battery, and returns the status. Call it with rescan once, which looks
     at every file, and then without until unread and missing are 0.
     -->
    <method name="Advance">
      <arg name="rescan" type="b" direction="in"/>
      <arg type="a{sv}" direction="out"/>
    </method>
  </interface>
</node>
