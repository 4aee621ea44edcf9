//! Runs the real binary against a real `dbus-daemon` and real git. Only the model is scripted.

#![allow(clippy::unwrap_used, clippy::expect_used)]

mod agents;
mod api;
mod atmosphere;
mod authority;
mod body;
mod bridge;
mod builtins;
mod commands;
mod consent;
mod context;
mod errands;
mod files;
mod floors;
mod live;
mod memory;
mod notices;
mod passes;
mod recall;
mod reminders;
mod rules;
mod sandbox;
mod service;
mod sessiond;
mod setup;
mod skills;
mod support;
mod surfaces;
mod terminal;
mod turns;
mod undo;
mod wire;
