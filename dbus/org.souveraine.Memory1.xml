<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
 "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<node>
  <interface name="org.souveraine.Memory1">
    <!--
     The files in and below a folder ("" is all): path and description (s), tags (as),
     read_only (b), length (x), and limit (x) where there is one.
     -->
    <method name="List">
      <arg name="folder" type="s" direction="in"/>
      <arg type="aa{sv}" direction="out"/>
    </method>
    <!--
     A file with its frontmatter. In every path, ".md" may be left out.
     -->
    <method name="Read">
      <arg name="path" type="s" direction="in"/>
      <arg type="s" direction="out"/>
    </method>
    <!--
     Replaces a file's body, and merges any frontmatter in the text into the file's.
     Returns the signed commit once it is on disk, or "" if nothing changed.
     -->
    <method name="Write">
      <arg name="path" type="s" direction="in"/>
      <arg name="text" type="s" direction="in"/>
      <arg type="s" direction="out"/>
    </method>
    <!--
     Adds lines to a file, which need not exist. Returns as Write does.
     -->
    <method name="Append">
      <arg name="path" type="s" direction="in"/>
      <arg name="text" type="s" direction="in"/>
      <arg type="s" direction="out"/>
    </method>
    <!--
     Removes a file; its history stays. Returns as Write does.
     -->
    <method name="Delete">
      <arg name="path" type="s" direction="in"/>
      <arg type="s" direction="out"/>
    </method>
    <!--
     The newest commits to a file ("" is all memory): commit, time, author and summary (s),
     turn (s) where the agent made it, and outside (as), the outside text that the turn had read.
     -->
    <method name="Log">
      <arg name="path" type="s" direction="in"/>
      <arg name="limit" type="u" direction="in"/>
      <arg type="aa{sv}" direction="out"/>
    </method>
    <!--
     What a commit changed, as a unified diff.
     -->
    <method name="Diff">
      <arg name="commit" type="s" direction="in"/>
      <arg type="s" direction="out"/>
    </method>
    <!--
     Takes one change back, by its commit or the start of it, and returns the new commit.
     It fails with Conflict if the same lines have changed since.
     -->
    <method name="Revert">
      <arg name="commit" type="s" direction="in"/>
      <arg type="s" direction="out"/>
    </method>
    <!--
     Memory has a new last commit.
     -->
    <signal name="Committed">
      <arg name="commit" type="s"/>
    </signal>
  </interface>
</node>
