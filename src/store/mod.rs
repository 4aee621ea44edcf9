//! What is kept on disk for an agent: memory, conversations, the search index, skills, thoughts and todos.
//!
//! It may use only `base`.

pub mod blobs;
pub mod inbox;
pub mod memfs;
pub mod recall;
pub mod record;
pub mod skills;
pub mod todos;
mod watch;
