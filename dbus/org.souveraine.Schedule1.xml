<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
 "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<node>
  <interface name="org.souveraine.Schedule1">
    <!--
     Sets a reminder, for a time as people type it. The option until_done (b) repeats it until Done
     is pressed. The outcome is as for Surfaces1.Call. Its result has the keys of List; first, when
     it comes, in words; and notes, on what could keep it from arriving. The option copy_of (s), as
     NAME@REMOTE, makes it the copy of a reminder on a remote, with which it ends.
     -->
    <method name="Remind">
      <arg name="when" type="s" direction="in"/>
      <arg name="text" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="outcome" type="a{sv}" direction="out"/>
    </method>
    <!--
     Sets a heartbeat, which wakes the agent with a prompt. The outcome is as for Remind.
     -->
    <method name="AddHeartbeat">
      <arg name="when" type="s" direction="in"/>
      <arg name="prompt" type="s" direction="in"/>
      <arg name="outcome" type="a{sv}" direction="out"/>
    </method>
    <!--
     Like AddHeartbeat. The options hosts, commands and tools (as) say what it may use without asking.
     With brief (b), it sums up the day, and both the time and the prompt may be empty.
     -->
    <method name="AddHeartbeatWith">
      <arg name="when" type="s" direction="in"/>
      <arg name="prompt" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="outcome" type="a{sv}" direction="out"/>
    </method>
    <!--
     Starts a trial run of a heartbeat or a rule, which is named as for Cancel. A notification tells how it went.
     -->
    <method name="RunTrial">
      <arg name="name" type="s" direction="in"/>
      <arg name="outcome" type="a{sv}" direction="out"/>
    </method>
    <!--
     Sets a rule. Each line of the calls is a method, then its arguments as JSON. The option until (s)
     says when they are put back. The outcome is as for Remind.
     -->
    <method name="AddRule">
      <arg name="when" type="s" direction="in"/>
      <arg name="calls" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="outcome" type="a{sv}" direction="out"/>
    </method>
    <!--
     The schedules, the soonest first: name, when, text and file (s); kind (s: reminder, heartbeat,
     rule or undo); repeats, until_done and held (b); perhaps until and expires (s) and allows (as); and next (s, a time)
     unless it waits for an event. A heartbeat that skips runs while the user is away has backed_off (b).
     Then what is wrong with the files.
     -->
    <method name="List">
      <arg name="schedules" type="aa{sv}" direction="out"/>
      <arg name="faults" type="as" direction="out"/>
    </method>
    <!--
     Lets a schedule run that is held, as those of an imported agent are.
     -->
    <method name="Allow">
      <arg name="name" type="s" direction="in"/>
    </method>
    <!--
     Removes a schedule by its name, or by words that only it has. The outcome's result is what it was.
     -->
    <method name="Cancel">
      <arg name="name" type="s" direction="in"/>
      <arg name="outcome" type="a{sv}" direction="out"/>
    </method>
    <!--
     What List gives may have changed.
     -->
    <signal name="Changed">
    </signal>
  </interface>
</node>
