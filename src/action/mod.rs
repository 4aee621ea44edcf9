//! Everything that changes the world outside the service.
//!
//! A caller gives a `Request` to the `Dispatcher`. The module that owns the subject, such as `surfaces`,
//! validates it. The `Gate` decides on it, and the `Trail` records each stage. A tool builds its own `Action`,
//! and must make its changes inside that.
//!
//! It may use `store`, `bifrost`, `device` and `base`.

pub mod atmosphere;
pub mod authority;
pub mod calendar;
mod call;
pub mod changes;
pub mod convert;
pub mod copies;
mod dispatcher;
mod git_config;
mod inverse;
pub mod notices;
mod operation;
mod programs;
pub mod reflex;
mod retention;
pub mod sandbox;
pub mod schedule;
pub mod surfaces;
mod trail;
mod undo;
pub mod user_file;

pub use call::{Call, CallTargets};
pub use dispatcher::{Dispatcher, Request, Until};
pub use inverse::Inverse;
pub use operation::{Action, Attempt, Operation};
pub use trail::Trail;
pub use undo::UndoTarget;
