//! Tells the user which command has the data folder, and how to get on.

use crate::base::protocol::HOW_TO_START;

pub fn waiting_note(pid: u32) -> String {
    // Only the command's name is shown, since its arguments may be a private message.
    let line = std::fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    let name = command_in(&line);
    let holder = name.map_or_else(|| "another command".into(), |name| format!("`souveraine {name}`"));
    let until = if name == Some("chat") { "you leave that chat" } else { "it ends" };
    format!(
        "Waiting for {holder} (process {pid}), which has the data folder until {until}. Ctrl-C gives up.\n\
         With the service, commands run side by side. {HOW_TO_START}"
    )
}

/// Returns the first argument that is neither a global option nor its value.
fn command_in(line: &str) -> Option<&str> {
    let words: Vec<_> = line.split_terminator('\0').collect();
    let is_command =
        |[before, word]: &&[&str; 2]| !word.starts_with('-') && !["--agent", "--remote"].contains(before);
    words.array_windows().find(is_command).map(|[_, word]| *word)
}
