//! The APIs through which other programs reach the service: D-Bus, HTTP and MCP.
//!
//! These modules translate requests and forward them to `service`. They hold no business logic.

pub mod bus;
pub mod http;
pub mod mcp;
pub mod remote;
