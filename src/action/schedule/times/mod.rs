//! When a job runs: the times and events themselves, and how people say them.

mod bounds;
mod clues;
mod day;
mod daytime;
mod describe;
mod mentions;
mod misspelt;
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
pub use period::{describe_period, parse_day_or_time, parse_period};
pub use trigger::{Trigger, is_app};
pub use unquoted::split_time_and_text;
pub use watch::{FileChange, Unit, Watch};
pub use when::{MAX_CLOCK_SKEW, When};

/// Returns the words in their plainest spelling, as "25" for "Twenty-five".
pub fn in_digits(typed: &str) -> String {
    words::plain(typed).join(" ")
}

/// Whether the words are a length of time, and nothing else.
pub fn is_span(typed: &str) -> bool {
    span::parse(&words::borrowed(&words::plain(typed))).is_some()
}

/// Whether the words are a time such as "4pm", with no day.
pub fn is_time_of_day(typed: &str) -> bool {
    let plain = words::plain(typed);
    let words = words::borrowed(&plain);
    let words = words.strip_prefix(&["at"]).unwrap_or(&words);
    !words.iter().any(|word| ["today", "tonight", "this"].contains(word)) && daytime::parse(words).is_some()
}
