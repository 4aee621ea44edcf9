//! Support for the unit tests of every layer. It is not part of the program.

pub mod fuzz;
pub mod timeouts;
