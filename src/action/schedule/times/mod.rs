//! When a job runs: the times and events themselves, and how people say them.

mod bounds;
mod day;
mod daytime;
mod describe;
mod mentions;
mod moment;
mod period;
pub mod phrase;
mod recurrence;
mod repeat;
mod repeat_days;
mod repeat_times;
mod span;
mod trigger;
mod unquoted;
mod watch;
mod when;
mod words;
mod zone;

pub use mentions::find_times;
pub use period::{parse_day_or_time, parse_period};
pub use trigger::{Trigger, is_app};
pub use unquoted::split_time_and_text;
pub use watch::{FileChange, Unit, Watch};
pub use when::{MAX_CLOCK_SKEW, When};
