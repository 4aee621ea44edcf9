//! The command-line arguments, and the reading of a command's standard input.

use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Parser, Subcommand};

use super::attach::Input;
use super::{
    agenda, agent, atmosphere, body, consent, conversation, device, events, inbox, init, install, job, mcp,
    memory, migrate, model, output, reflex, remote, schedule, search, shell, surface, talk, todo, token,
    trail, usage,
};
use crate::action::convert;
use crate::base::sync::blocking;
use crate::store::memfs::MAX_FILE_BYTES;

/// An AI companion that runs on your device, remembers your conversations and can control your desktop.
#[derive(Parser)]
#[command(
    name = "souveraine",
    version,
    after_help = "New here? Run `souveraine init`, then `souveraine chat`."
)]
pub struct Args {
    #[command(subcommand)]
    pub command: Command,
    /// Print JSON for a program to read
    #[arg(long, global = true, display_order = 100)]
    pub json: bool,
    /// The agent's name or id, if not the default one
    #[arg(long, global = true, value_name = "AGENT", display_order = 100)]
    pub agent: Option<String>,
    /// Use another machine's service; "local" means this machine
    #[arg(long, global = true, value_name = "NAME", display_order = 100)]
    pub remote: Option<String>,
}

#[derive(Subcommand)]
pub enum Command {
    #[command(flatten)]
    Request(Request),
    /// Speak to the agent, and hear its answer
    Listen(talk::ListenOptions),
    /// Choose a model, and set up the service and the shell
    Init(init::Options),
    /// List, choose or install models
    Model {
        #[command(subcommand)]
        command: Option<model::Command>,
    },
    /// Import agents from an older Souveraine's data folder, or from ~/.pi/unified
    Migrate(migrate::Options),
    /// Start the desktop shell, which needs Quickshell
    Shell(shell::Options),
    /// Manage connections to the service on other machines
    Remote {
        #[command(subcommand)]
        command: remote::Command,
    },
    /// Serve the agent to an MCP client on standard input and output, or manage the MCP servers that it uses
    Mcp(mcp::Options),
    /// Install the shell, the QML module, completions and man pages
    Install(install::Options),
    /// Remove what `install` and `init` installed; your data stays
    Uninstall(install::Options),
    /// Run the service in the foreground
    Server,
    /// Expose the D-Bus API as JSON lines, for QML
    Bridge,
    /// Convert a file from standard input; the service runs this in the sandbox
    #[command(hide = true)]
    Convert { parser: convert::Parser },
}

/// The commands that need the engine: the running service, or else one in this process.
#[derive(Subcommand)]
pub enum Request {
    /// Talk with the agent
    Chat(talk::ChatOptions),
    /// Send one message and print the reply; piped input is attached, or else is the message
    Ask(talk::AskOptions),
    /// Show the state of the service, its dependencies and background work
    Status,
    /// Show the tokens and the money that models have used, or the last request that was sent
    Usage(usage::Options),
    /// Test the model, the sandbox and the sensors, and suggest fixes
    Doctor,
    /// Have the service read the config again
    Reload,
    /// Read, change and sync the agent's memory, or have it forget something
    Memory {
        #[command(subcommand)]
        command: memory::Command,
    },
    /// List, read, import and delete conversations
    Conversation {
        #[command(subcommand)]
        command: conversation::Command,
    },
    /// Search memory and all conversations
    Search(search::Options),
    /// Wait until search has caught up, by words and by meaning
    Index,
    /// List and answer the agent's requests for permission
    Consent {
        #[command(subcommand)]
        command: consent::Command,
    },
    /// Manage agents, and back them up with export and import
    Agent {
        #[command(subcommand)]
        command: agent::Command,
    },
    /// List, name and remove the devices that an agent is synced to
    Device {
        #[command(subcommand)]
        command: Option<device::Command>,
    },
    /// Show what the service knows about this device, such as its battery level
    Body(body::Options),
    /// Show or change the shell's colours
    Atmosphere {
        #[command(subcommand)]
        command: Option<atmosphere::Command>,
    },
    /// List and call the methods that control the desktop and apps
    Surface {
        #[command(subcommand)]
        command: surface::Command,
    },
    /// List, add and remove the phrases that act at once, without a model
    Reflex {
        #[command(subcommand)]
        command: Option<reflex::Command>,
    },
    /// Set a reminder; it needs no model
    Remind(schedule::Remind),
    /// List and cancel schedules, and set heartbeats and rules
    Schedule {
        #[command(subcommand)]
        command: Option<schedule::Command>,
    },
    /// Show the events of your calendars
    Agenda(agenda::Options),
    /// List the messages (thoughts) that background work has left for you
    Inbox(inbox::Options),
    /// List and change todos
    Todo {
        #[command(subcommand)]
        command: Option<todo::Command>,
    },
    /// List, read and stop the commands and subagents that run in the background
    Job {
        #[command(subcommand)]
        command: Option<job::Command>,
    },
    /// Create, list and revoke the tokens of the HTTP API
    Token {
        #[command(subcommand)]
        command: token::Command,
    },
    /// Show the event log
    Events(events::Options),
    /// Show the log of actions: who requested each, whether it was allowed, and its result
    Trail(trail::Options),
    /// Undo an action or a whole turn; by default, the last action
    Undo(trail::Undo),
}

impl Request {
    /// Returns the timeout for each of this command's D-Bus calls.
    pub fn call_timeout(&self) -> Duration {
        use {agent::Command as Agent, memory::Command as Memory};
        match self {
            Self::Search(_)
            | Self::Index
            | Self::Device { .. }
            | Self::Conversation {
                command: conversation::Command::Import { .. } | conversation::Command::Delete { .. },
            }
            | Self::Memory { command: Memory::Sync(_) | Memory::Forget { .. } }
            | Self::Agent {
                command: Agent::Import { .. } | Agent::Export { .. } | Agent::Clone { .. } | Agent::Set { .. },
            } => Duration::from_hours(24),
            _ => crate::api::bus::CALL_TIMEOUT,
        }
    }

    /// Reads standard input, if this command takes any.
    pub async fn read_input(&self) -> Result<Input> {
        match self {
            Self::Ask(_) if !io::stdin().is_terminal() => {
                let mut reading = std::pin::pin!(blocking(
                    || Input::read(io::stdin().lock()).context("the piped input cannot be read")
                ));
                if let Ok(input) = tokio::time::timeout(Duration::from_secs(5), &mut reading).await {
                    return input;
                }
                output::note("Waiting for the piped input to end.");
                reading.await
            }
            Self::Memory { command } if let Some((path, [])) = command.text_for() => {
                if io::stdin().is_terminal() {
                    output::note(&format!("Type the text for the file {path:?}, then press Ctrl-D."));
                }
                let bytes = crate::base::disk::read_at_most(io::stdin(), MAX_FILE_BYTES)?
                    .context("the text is over the 1 MiB that a memory file may hold")?;
                // Empty input often means that the command before the pipe failed.
                ensure!(
                    !bytes.is_empty(),
                    "standard input was empty, so nothing was written. Give the file, and then the text, as in: \
                     memory append notes I like green tea"
                );
                String::from_utf8(bytes)
                    .ok()
                    .filter(|text| !text.contains('\0'))
                    .map(Input::Text)
                    .context("the input is not UTF-8 text, so it cannot be stored in memory")
            }
            _ => Ok(Input::default()),
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::error::ErrorKind;
    use pulldown_cmark::{CodeBlockKind, Event, Tag};

    use super::*;

    /// Returns the code spans, and the lines of shell examples, of the manual and of the first release's.
    fn code_in_the_manual() -> Vec<String> {
        let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
        let pages = root.join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
        let pages = pages.filter(|path| path.extension().is_some_and(|it| it == "md"));
        let mut code = Vec::new();
        for page in pages.chain(["README.md", "tests/fixtures/released-manual.md"].map(|it| root.join(it))) {
            let text = std::fs::read_to_string(page).unwrap().replace("\\\n", "").replace("\\|", "|");
            let mut events = pulldown_cmark::Parser::new(&text);
            while let Some(event) = events.next() {
                match event {
                    Event::Code(span) => code.push(span.to_string()),
                    Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(kind))) if &*kind == "sh" => {
                        while let Some(Event::Text(block)) = events.next() {
                            code.extend(block.lines().map(str::to_owned));
                        }
                    }
                    _ => {}
                }
            }
        }
        code
    }

    #[test]
    fn every_command_line_in_the_manual_is_accepted() {
        let mut count = 0;
        for line in code_in_the_manual().iter().filter(|line| line.contains("souveraine ")) {
            let words = shlex::split(&line.replace("$(", " ; ").replace(')', " ; ")).expect(line);
            let commands = words.split(|word| ["|", "&&", ";"].contains(&word.as_str()));
            for command in commands.filter(|it| it.first().is_some_and(|word| word == "souveraine")) {
                assert_eq!(Args::try_parse_from(command).err().map(|it| it.to_string()), None, "{line}");
                count += 1;
            }
        }
        assert!(count > 50, "only {count} were found");
    }

    /// The manual's prose writes `todo add|done --flag`, without the program name and often without operands.
    #[test]
    fn every_command_and_flag_that_the_manual_mentions_exists() {
        for span in code_in_the_manual().iter().filter(|span| !span.contains(" = ")) {
            let span = span.replace(['[', ']'], "");
            let Some((first, rest)) = span.split_once(' ').filter(|it| Command::has_subcommand(it.0)) else {
                continue;
            };
            for rest in rest.split('|') {
                let words = ["souveraine", first].into_iter().chain(rest.split(' ')).chain(["--help"]);
                let error = Args::try_parse_from(words).err().expect(&span);
                assert_eq!(error.kind(), ErrorKind::DisplayHelp, "{span}: {error}");
            }
        }
    }

    #[test]
    fn a_call_has_a_minute_and_one_that_syncs_forgets_imports_or_exports_has_a_day() {
        let minutes = |line: &str| {
            let args = Args::try_parse_from(["souveraine"].into_iter().chain(line.split(' '))).expect(line);
            let Command::Request(request) = args.command else { panic!("{line} calls no service") };
            request.call_timeout().as_secs() / 60
        };
        assert_eq!(minutes("agent list"), 1);
        for line in
            ["memory sync", "memory forget kiln", "agent import all.tar.gz", "agent export all.tar.gz"]
        {
            assert_eq!(minutes(line), 24 * 60, "{line}");
        }
    }
}
