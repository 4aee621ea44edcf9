import Quickshell

Scope {}
