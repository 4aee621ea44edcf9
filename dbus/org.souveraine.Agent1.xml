<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
 "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<node>
  <interface name="org.souveraine.Agent1">
    <!--
     Says something to the agent, and returns once it is on disk. "" is the current conversation,
     and the one spoken in becomes the current one. If a turn runs there, the text joins it.
     The turn's first signals can come before this reply, so subscribe first.
     Options: outside_text (s), data that is attached but not obeyed; outside_source (s), its name;
     attachments (aa{sv}), more such data, each with source and text (s) and pictures (as; files in base64);
     workspace (s), the absolute folder that the person is in, where a new turn may change files;
     as (s), fewer rights for the turn, as in Surfaces1.Call; notify (b), to have the answer as a
     notification too; model (s), the model for this turn alone; variables (a{sv}), those of the
     person's terminal, such as PATH, for commands; compact (b), to compact the conversation in place of
     saying anything; script (s), to leave the current conversation alone: "" then stands for the
     scripts' "last" conversation, or for a "new" one.
     -->
    <method name="Send">
      <arg name="conversation" type="s" direction="in"/>
      <arg name="text" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="conversation" type="s" direction="out"/>
      <arg name="turn" type="s" direction="out"/>
    </method>
    <!--
     Carries out the reflex that the whole text matches, if any, and records it in the current conversation.
     It returns matched (b), and for a match reply (s), a few lines for the person, and done (b).
     -->
    <method name="Reflex">
      <arg name="text" type="s" direction="in"/>
      <arg type="a{sv}" direction="out"/>
    </method>
    <!--
     Says in a few words what Reflex would do with this text, or returns "" if it matches none.
     -->
    <method name="FindReflex">
      <arg name="text" type="s" direction="in"/>
      <arg type="s" direction="out"/>
    </method>
    <!--
     Tells the agent that the person wants to speak. It reads that at its next step, and decides.
     -->
    <method name="RaiseHand">
      <arg name="turn" type="s" direction="in"/>
    </method>
    <!--
     Stops a turn, whatever the agent wants. What it said so far is kept.
     -->
    <method name="Stop">
      <arg name="turn" type="s" direction="in"/>
    </method>
    <!--
     Begins a conversation, makes it the current one, and returns its id.
     -->
    <method name="NewConversation">
      <arg type="s" direction="out"/>
    </method>
    <!--
     Begins a conversation of which nothing is written to disk, and returns its id. The agent has
     no tools there, and no pass reads it. It is never the current one, and ends when the caller leaves.
     -->
    <method name="NewIncognitoConversation">
      <arg type="s" direction="out"/>
    </method>
    <!--
     The conversations in which something was said, the latest first: id, title, created and
     updated (s), and is_current (b).
     -->
    <method name="ListConversations">
      <arg type="aa{sv}" direction="out"/>
    </method>
    <!--
     Makes one conversation of messages from elsewhere, and returns its id. Each has role and
     content (s), and perhaps name and time (s).
     -->
    <method name="ImportConversation">
      <arg name="messages" type="aa{sv}" direction="in"/>
      <arg type="s" direction="out"/>
    </method>
    <!--
     Searches memory and all conversations, the best first: text, time and source (s), score (d),
     and either path or conversation, entry, role and perhaps speaker (s).
     Options: limit (u; 10, at most 200); since and until (s), each a day, a month or a year.
     With a period and no words, it lists that period, the oldest first.
     -->
    <method name="Search">
      <arg name="query" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg type="aa{sv}" direction="out"/>
    </method>
    <!--
     The end of a conversation's record, oldest first, and a state with its id as conversation (s).
     While a turn runs, the state also has turn (s), sequence (x), the text and reasoning (s) that
     are not yet recorded, and perhaps progress (a{sv}). To catch up: subscribe, call this, and
     drop that turn's signals up to and including sequence.
     Options: limit (u; 200, at most 1000); before (s), an entry's id.
     -->
    <method name="History">
      <arg name="conversation" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="entries" type="aa{sv}" direction="out"/>
      <arg name="state" type="a{sv}" direction="out"/>
    </method>
    <!--
     Returns, in base64, a picture that an entry of the conversation names in its media.
     -->
    <method name="ReadBlob">
      <arg name="conversation" type="s" direction="in"/>
      <arg name="sha256" type="s" direction="in"/>
      <arg type="s" direction="out"/>
    </method>
    <!--
     id, name, glyphs, public_key, created, memory_dir and workspace (s), is_default (b), max_tool_rounds (x),
     passes_off (as), and model (s), context_window (x) and bandwidth (s) where the agent has its own.
     -->
    <method name="Describe">
      <arg type="a{sv}" direction="out"/>
    </method>
    <!--
     Changes any of name (s), model (s), context_window (u), max_tool_rounds (u), bandwidth and
     description (s), tags (as), metadata (a{sv}) and passes (a{sv}: a pass's name, and b for on or off).
     A model of "", a window of 0 or a bandwidth of "auto" goes back to the default.
     -->
    <method name="Configure">
      <arg name="settings" type="a{sv}" direction="in"/>
    </method>
    <!--
     The person has opened a notification. Show them this conversation; "" is the current one.
     -->
    <signal name="Opened">
      <arg name="conversation" type="s"/>
    </signal>
    <!--
     A sync has added another device's entries to this conversation, perhaps before the last. Read it again.
     -->
    <signal name="Synced">
      <arg name="conversation" type="s"/>
    </signal>
    <!--
     More of the agent's speech. A turn's signals share one sequence, which counts from 1.
     -->
    <signal name="Text">
      <arg name="turn" type="s"/>
      <arg name="sequence" type="t"/>
      <arg name="delta" type="s"/>
    </signal>
    <!--
     More of the model's reasoning, which is not speech.
     -->
    <signal name="Reasoning">
      <arg name="turn" type="s"/>
      <arg name="sequence" type="t"/>
      <arg name="delta" type="s"/>
    </signal>
    <!--
     Why there is nothing to show yet, until the next signal: the stage is "loading", "reading"
     or "strain", and the detail is a line for the person.
     -->
    <signal name="Progress">
      <arg name="turn" type="s"/>
      <arg name="sequence" type="t"/>
      <arg name="stage" type="s"/>
      <arg name="detail" type="s"/>
    </signal>
    <!--
     An entry is on disk: a message, a tool call, its result. The keys are the record's.
     A "step" entry ends the streamed text and reasoning, which then follow as entries.
     -->
    <signal name="Recorded">
      <arg name="turn" type="s"/>
      <arg name="sequence" type="t"/>
      <arg name="conversation" type="s"/>
      <arg name="entry" type="a{sv}"/>
    </signal>
    <!--
     A turn's last signal. The outcome is "completed", "raised_hand", "stopped", "round_limit"
     or "failed", and the detail is empty or a sentence for the person.
     -->
    <signal name="Finished">
      <arg name="turn" type="s"/>
      <arg name="outcome" type="s"/>
      <arg name="detail" type="s"/>
    </signal>
    <!--
     The id of the conversation that "" stands for. Empty before the first one.
     -->
    <property name="CurrentConversation" type="s" access="read"/>
    <!--
     Four glyphs drawn from the agent's public key.
     -->
    <property name="Glyphs" type="s" access="read">
      <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="const"/>
    </property>
    <!--
     The agent's id, which never changes.
     -->
    <property name="Id" type="s" access="read">
      <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="const"/>
    </property>
    <!--
     The agent's name.
     -->
    <property name="Name" type="s" access="read"/>
    <!--
     The background work that runs now: "subconscious", "reflection", "archivist", "heartbeat" or "".
     It sends none of a turn's signals.
     -->
    <property name="Pass" type="s" access="read"/>
    <!--
     The running turns, by conversation.
     -->
    <property name="Turns" type="a{ss}" access="read"/>
  </interface>
</node>
