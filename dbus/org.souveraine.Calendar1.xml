<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
 "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<node>
  <interface name="org.souveraine.Calendar1">
    <!--
     The events from one day or time to another, as people type them; a last day is included. If to
     is empty, it is the day, week, month or year that from names, and if both are, the coming week.
     events (aa{sv}) has, in order: summary, start, end, calendar and id (s); all_day and busy (b); and
     perhaps location, description, organizer and as_of (s), attendees (x), declined and private (b).
     problems (as) says what is out of date or left out, and unread (as) names the calendars of which
     nothing is known. period (s) is the period in words.
     -->
    <method name="Agenda">
      <arg name="from" type="s" direction="in"/>
      <arg name="to" type="s" direction="in"/>
      <arg name="agenda" type="a{sv}" direction="out"/>
    </method>
  </interface>
</node>
