<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
 "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<node>
  <interface name="org.souveraine.Service1">
    <!--
     Every agent, the oldest first, with the keys of Agent1.Describe.
     -->
    <method name="ListAgents">
      <arg type="aa{sv}" direction="out"/>
    </method>
    <!--
     The object of the agent with this id or name. "" is the default agent.
     -->
    <method name="FindAgent">
      <arg name="agent" type="s" direction="in"/>
      <arg type="o" direction="out"/>
    </method>
    <!--
     Makes an agent with a seed and a memory of its own. The settings are those of
     Agent1.Configure.
     -->
    <method name="CreateAgent">
      <arg name="name" type="s" direction="in"/>
      <arg name="settings" type="a{sv}" direction="in"/>
      <arg type="o" direction="out"/>
    </method>
    <!--
     Makes the agent with this id or name the default.
     -->
    <method name="SetDefaultAgent">
      <arg name="agent" type="s" direction="in"/>
    </method>
    <!--
     Stops an agent's turns and moves its files to the trash folder, whose path it returns.
     The only agent cannot be deleted.
     -->
    <method name="DeleteAgent">
      <arg name="agent" type="s" direction="in"/>
      <arg type="s" direction="out"/>
    </method>
    <!--
     Brings a deleted agent back from the trash folder, by its id or its name. Returns its id.
     -->
    <method name="RestoreAgent">
      <arg name="agent" type="s" direction="in"/>
      <arg type="s" direction="out"/>
    </method>
    <!--
     How things stand for an agent ("" is the default one): version (s), pid (x), data_dir (s),
     agent (a{sv}), warnings (as); passes (aa{sv}), each with a name (s), enabled and running (b), a
     backlog (x), and perhaps last_success and waiting (s); today's tokens by kind (a{sv}), and
     daily_tokens (x), the cap on background work; and neighbours (aa{sv}), each with a name, a detail and a
     health of "live", "silent", "absent" or "refused", and perhaps a fix. It asks the model's
     server, so it can take seconds.
     -->
    <method name="Status">
      <arg name="agent" type="s" direction="in"/>
      <arg type="a{sv}" direction="out"/>
    </method>
    <!--
     Tries every neighbour: has an agent's model do a tool round, runs the sandbox, opens the keyring and
     reads each source. Each has the keys that it has in Status.
     -->
    <method name="Examine">
      <arg name="agent" type="s" direction="in"/>
      <arg type="aa{sv}" direction="out"/>
    </method>
    <!--
     Has a model do a whole tool round, and returns whether it called a tool. It fails if the model does, and
     can take minutes. Options, for a server that [bifrost] does not name yet: base_url and api_key (s), as in
     the config. A remote device may not give them.
     -->
    <method name="TryModel">
      <arg name="model" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg type="b" direction="out"/>
    </method>
    <!--
     What all agents have used in the last days, counting today: requests, estimated_requests, input_tokens,
     cached_tokens and output_tokens (x); known_cost (d), and cost (d) unless a part of it is unknown; since (s);
     perhaps daily_limit (d); and rows (aa{sv}), each with the same figures for a day, a model and a purpose (s).
     -->
    <method name="Usage">
      <arg name="days" type="u" direction="in"/>
      <arg type="a{sv}" direction="out"/>
    </method>
    <!--
     The last request to a model with this purpose, or with "" the last of all: time, purpose, url and
     body (s), and headers (a{sv}) with their keys hidden.
     -->
    <method name="LastRequest">
      <arg name="purpose" type="s" direction="in"/>
      <arg type="a{sv}" direction="out"/>
    </method>
    <!--
     Serves MCP on a stream socket, until its other end closes. Options: agent (s); token (s), to be
     that token's app; scopes (s), a list with commas that the session is kept within.
     -->
    <method name="ServeMcp">
      <arg name="socket" type="h" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
    </method>
    <!--
     The last lines of the event log, at most 10000, the oldest first. Each has a time and a type (s).
     -->
    <method name="ListEvents">
      <arg name="limit" type="u" direction="in"/>
      <arg type="aa{sv}" direction="out"/>
    </method>
    <!--
     A line has been added to the event log.
     -->
    <signal name="Logged">
      <arg name="event" type="a{sv}"/>
    </signal>
    <!--
     Reads the config again, as SIGHUP does. If it has an error, this fails with that, and the rest takes effect.
     -->
    <method name="Reload">
    </method>
    <!--
     The config has been read again.
     -->
    <signal name="Reloaded">
    </signal>
    <!--
     The data folder that this service holds.
     -->
    <property name="DataDir" type="s" access="read">
      <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="const"/>
    </property>
    <!--
     The agent that clients talk to unless the person picks another.
     -->
    <property name="DefaultAgent" type="o" access="read"/>
    <!--
     Whether the config file has changed since the service last read it.
     -->
    <property name="NeedsReload" type="b" access="read">
      <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="false"/>
    </property>
    <!--
     The release of the service.
     -->
    <property name="Version" type="s" access="read">
      <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="const"/>
    </property>
  </interface>
</node>
