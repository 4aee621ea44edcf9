<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
 "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<node>
  <interface name="org.souveraine.Continuity1">
    <!--
     Syncs an agent's memory with its git remote. Options: url (s), a new remote; accept (as), strangers
     by their glyphs, key or commit; after_forget (b), to replace a history that holds what was forgotten;
     all (b), to sync everything from now on, encrypted. For such a sync, accept admits devices; remove (s)
     removes one or declines its request; name (s) renames this one; and new_recovery_key (b) replaces that key.
     The result has remote (s); received, sent, forgot and may_remain (b), the last if a forgotten
     phrase could not be made out; conflicts (aa{sv}), each with a path and
     a copy (s), and renamed (b) if one device renamed the copy to the path while the other changed it;
     and waiting (aa{sv}), the strangers that stopped it: a kind of "device" with glyphs and
     key (s), or of "unsigned" with commit and author (s). It also has encrypted (b); notes (as);
     requests (aa{sv}), the devices that ask to join, each with public_key and glyphs (s); own_request (a{sv}),
     while this device waits to be admitted; and recovery_key (s), if a new one was made.
     -->
    <method name="Sync">
      <arg name="agent" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg type="a{sv}" direction="out"/>
    </method>
    <!--
     The devices of an encrypted sync, as of the last sync. Each has name, kind, glyphs, public_key and
     last_contact (s); is_this, is_in_use and is_on_battery (b); battery_percent (x); and surfaces (as).
     -->
    <method name="Devices">
      <arg name="agent" type="s" direction="in"/>
      <arg type="aa{sv}" direction="out"/>
    </method>
    <!--
     Names the socket of the caller's ssh-agent, for Sync, CloneAgent and automatic syncs. The service
     remembers it until it stops. It is ignored from a remote device.
     -->
    <method name="UseSshAgent">
      <arg name="socket" type="s" direction="in"/>
    </method>
    <!--
     Where a phrase is, in all of the data folder: found (aa{sv}), each with a place and a sample (s)
     and a count (x); words (a{sv}), its words that also occur by themselves, each with a count of files (x);
     within (as), longer words that hold it, and stay; unsearched (as), files that
     cannot be searched; unreached (as), where else copies would stay; and reaches_other_devices (b),
     whether an encrypted sync would pass the phrase on.
     -->
    <method name="Find">
      <arg name="phrase" type="s" direction="in"/>
      <arg type="a{sv}" direction="out"/>
    </method>
    <!--
     Stops every turn, and removes a phrase for good. The result is as for Find.
     -->
    <method name="Forget">
      <arg name="phrase" type="s" direction="in"/>
      <arg type="a{sv}" direction="out"/>
    </method>
    <!--
     As Forget, and with the phrase goes each "line" that holds it, or each "file" of memory.
     -->
    <method name="ForgetWhole">
      <arg name="phrase" type="s" direction="in"/>
      <arg name="extent" type="s" direction="in"/>
      <arg type="a{sv}" direction="out"/>
    </method>
    <!--
     Stops every turn, and removes a conversation for good, with the work that it handed on.
     It is named by its id, or the end of that. Returns the whole id.
     -->
    <method name="DeleteConversation">
      <arg name="agent" type="s" direction="in"/>
      <arg name="conversation" type="s" direction="in"/>
      <arg type="s" direction="out"/>
    </method>
    <!--
     Writes an agent to a file, in the format "archive" or "af". Returns notes on what that leaves out.
     -->
    <method name="Export">
      <arg name="agent" type="s" direction="in"/>
      <arg name="format" type="s" direction="in"/>
      <arg name="file" type="h" direction="in"/>
      <arg type="as" direction="out"/>
    </method>
    <!--
     Makes the agents of an archive, an agent file, or a folder of OpenClaw or Hermes.
     Each has id and name (s); the numbers of files,
     conversations, messages and schedules (x); and notes (as), on what did not come over as it was.
     -->
    <method name="Import">
      <arg name="file" type="h" direction="in"/>
      <arg type="aa{sv}" direction="out"/>
    </method>
    <!--
     Adds the conversations in an export of ChatGPT or Claude, its zip or its JSON, as far as they are new.
     The file's offset tells the progress. The result has the numbers of conversations and messages that
     were added, and of unchanged conversations (x); and notes (as), on what was left out.
     -->
    <method name="ImportConversations">
      <arg name="agent" type="s" direction="in"/>
      <arg name="file" type="h" direction="in"/>
      <arg type="a{sv}" direction="out"/>
    </method>
    <!--
     Makes the agent that another device syncs with this git remote. The result is as for Import. Until this
     device is admitted to an encrypted remote, the result has waiting (b), public_key and glyphs (s).
     -->
    <method name="CloneAgent">
      <arg name="url" type="s" direction="in"/>
      <arg type="a{sv}" direction="out"/>
    </method>
    <!--
     As CloneAgent, with the recovery key in place of a device that admits this one.
     -->
    <method name="RecoverAgent">
      <arg name="url" type="s" direction="in"/>
      <arg name="key" type="s" direction="in"/>
      <arg type="a{sv}" direction="out"/>
    </method>
  </interface>
</node>
