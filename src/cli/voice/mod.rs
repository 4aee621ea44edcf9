//! The sound of `listen`: the microphone, the speakers, and the signals that end either. All of it runs in the
//! command's own process, so the service never has a microphone open and pays nothing for it.

mod controls;
mod recording;
mod sentences;
mod speaker;

pub use controls::Controls;
pub use recording::{Microphone, Recording};
pub use sentences::Sentences;
pub use speaker::Speaker;
