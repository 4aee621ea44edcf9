//! The commands that `chat` takes at its prompt.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Result, bail};

use crate::action::sandbox::OutputBuffer;
use crate::base::text;
use crate::cli::output::{self, inert};

/// How much of a shell command's output goes to the agent.
const MAX_ATTACHED_BYTES: usize = 64 * 1024;
const LAST_OUTPUT_TIMEOUT: Duration = Duration::from_millis(500);

/// Each command, with its line of `/help`.
pub const COMMANDS: [(&str, &str); 8] = [
    ("/new", "Begin a new conversation"),
    ("/attach", "Attach a file to your next message"),
    ("/undo", "Undo what the last turn changed, or with an id, that turn or action"),
    ("/model", "Show the model, or with a name, use that model in this chat"),
    ("/compact", "Summarise the older part of the conversation, to free the model's window"),
    ("/usage", "Show today's tokens and cost"),
    ("/help", "Show this"),
    ("/quit", "Leave; so does Ctrl-D"),
];
const KEYS: [(&str, &str); 5] = [
    ("!COMMAND", "Run it in your own shell; its output goes with your next message"),
    ("Tab", "Complete a command or a file's name"),
    ("Alt-Enter", "Begin a new line"),
    ("Esc", "During a reply, ask the agent to pause"),
    ("Ctrl-C", "During a reply, stop it"),
];

#[derive(Debug, PartialEq)]
pub enum Command<'a> {
    New,
    Attach(&'a str),
    Undo(&'a str),
    Model(&'a str),
    Compact,
    Usage,
    Help,
    Quit,
}

/// Whether the line is meant as a command. A path such as /etc/hosts is not, and nor is "/tmp is full".
pub fn is_command(line: &str) -> bool {
    let (word, rest) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
    let is_known = COMMANDS.iter().any(|(name, _)| name.eq_ignore_ascii_case(word));
    let is_word = word.strip_prefix('/').is_some_and(|name| name.chars().all(char::is_alphabetic));
    is_known || (is_word && (rest.is_empty() || !Path::new(word).exists()))
}

/// Returns the command for what people type out of habit, or copy from a hint, and otherwise the line.
pub fn with_slash(line: &str) -> String {
    let is_short_id = |id: &str| id.len() == 8 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_command = ["quit", "help"].contains(&line) || line.strip_prefix("undo ").is_some_and(is_short_id);
    match line {
        "exit" => "/quit".into(),
        _ if is_command => format!("/{line}"),
        _ => line.into(),
    }
}

pub fn parse(line: &str) -> Result<Command<'_>> {
    let (word, rest) = line.split_once(' ').unwrap_or((line, ""));
    Ok(match (word.to_lowercase().as_str(), rest.trim()) {
        ("/model", name) => Command::Model(name),
        ("/new", "") => Command::New,
        ("/attach", "") => bail!("name a file after /attach"),
        ("/attach", file) => Command::Attach(file),
        ("/undo", id) => Command::Undo(id),
        ("/compact", "") => Command::Compact,
        ("/usage", "") => Command::Usage,
        ("/help", "") => Command::Help,
        ("/quit" | "/exit", "") => Command::Quit,
        (known, _) if COMMANDS.iter().any(|(name, _)| *name == known) => {
            bail!("{word} takes nothing after it")
        }
        _ => bail!(
            "{word} is not a command (for a skill, write {}); there are {}",
            word.replacen('/', "$", 1),
            text::list(COMMANDS.map(|(name, _)| name))
        ),
    })
}

/// Reads the name of a file as it is typed, completed with Tab, or dropped on the terminal.
pub fn file_named(typed: &str, home: &Path) -> PathBuf {
    let path = |name: &str| name.strip_prefix("~/").map_or_else(|| name.into(), |rest| home.join(rest));
    match shlex::split(typed).as_deref() {
        Some([unquoted]) if !path(typed).exists() => path(unquoted),
        _ => path(typed),
    }
}

pub fn help() -> String {
    output::table(COMMANDS.iter().chain(&KEYS).map(|(name, line)| [(*name).to_owned(), (*line).to_owned()]))
}

/// Runs the user's own command, outside any sandbox, and shows its output. Returns the command with that output.
/// Blocks until it has ended.
pub fn run_in_shell(script: &str) -> io::Result<String> {
    let (mut reader, writer) = io::pipe()?;
    let mut child = std::process::Command::new(std::env::var_os("SHELL").unwrap_or_else(|| "sh".into()))
        .args(["-c", script])
        .stdout(Stdio::from(writer.try_clone()?))
        .stderr(writer)
        .spawn()?;
    let kept = OutputBuffer::default();
    let (done, has_ended) = std::sync::mpsc::channel::<()>();
    let copy = kept.clone();
    std::thread::spawn(move || {
        let mut buffer = vec![0; 64 * 1024];
        while let Ok(count @ 1..) = reader.read(&mut buffer) {
            copy.push(&buffer[..count]);
            let _ = io::stderr().write_all(&buffer[..count]);
        }
        drop(done);
    });
    let status = child.wait()?;
    // A program that the command has left running keeps the pipe open.
    let _ = has_ended.recv_timeout(LAST_OUTPUT_TIMEOUT);
    output::note(&inert(&format!("[{status}] The agent gets this with your next message.\n")));
    let kept = kept.text();
    if kept.len() > MAX_ATTACHED_BYTES {
        crate::cli::attach::warn_of_clipping("the output", MAX_ATTACHED_BYTES);
    }
    Ok(format!("$ {script}\n{}[{status}]\n", text::clip(&kept, MAX_ATTACHED_BYTES)))
}

#[test]
fn an_undo_that_a_hint_names_needs_no_slash() {
    let typed = ["undo 76f6d558", "undo that one", "exit"];
    assert_eq!(typed.map(with_slash), ["/undo 76f6d558", "undo that one", "/quit"]);
}
