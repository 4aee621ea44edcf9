//! The command line. A `Request` is a client of the D-Bus API, wherever the service runs. The other commands work
//! on local files.

mod agenda;
mod agent;
mod args;
mod atmosphere;
mod attach;
mod body;
mod bridge;
mod client;
mod consent;
mod continuity;
mod conversation;
mod desktop;
mod device;
mod doctor;
mod events;
mod forget;
mod holder;
mod import;
mod inbox;
mod index;
mod init;
mod install;
mod job;
mod mcp;
mod memory;
mod migrate;
mod model;
mod output;
mod prompter;
mod reflex;
mod reload;
mod remote;
mod remote_reminder;
mod schedule;
mod search;
mod shell;
mod status;
mod surface;
mod sync;
mod talk;
mod tips;
mod todo;
mod token;
mod trail;
mod trial;
mod usage;
mod voice;

use std::io;
use std::process::ExitCode;

use anyhow::Result;
use args::{Args, Command, Request};
use attach::Input;
use clap::Parser;
use client::Client;
use output::{Output, Reported};

use crate::api::bus;
use crate::base::config::{self, Environment, Settings};
use crate::base::folder::{self, Folder};
use crate::daemon;

/// The systemd unit lists these two exit codes in `RestartPreventExitStatus`.
const EXIT_CONFIG: u8 = 78;
const EXIT_ALREADY_RUNNING: u8 = 73;

/// Runs the program with this process's arguments and environment.
#[must_use]
pub fn main() -> ExitCode {
    if let Some(code) = crate::action::sandbox::main_inside() {
        return code;
    }
    crate::base::process::use_one_heap();
    crate::base::process::unset_unit_tunables();
    let args = Args::try_parse().unwrap_or_else(|error| {
        let words: Vec<_> = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
        tips::improve(error, &words).exit()
    });
    let output = Output { json: args.json };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .on_thread_stop(crate::base::process::release_memory)
        .build();
    let result = runtime.map_err(Into::into).and_then(|runtime| {
        let result = runtime.block_on(run(args, output));
        // Do not wait for blocking tasks, since a read of standard input may never return.
        runtime.shutdown_background();
        crate::base::process::prepare_to_exit();
        result
    });
    result.map_or_else(|error| fail(&error), |()| ExitCode::SUCCESS)
}

/// Returns the definition of every command and option, for completions and man pages.
fn command_line() -> clap::Command {
    <Args as clap::CommandFactory>::command()
}

async fn run(Args { command, agent, remote, .. }: Args, output: Output) -> Result<()> {
    let mut environment = Environment::of_process();
    let agent = agent.unwrap_or_default();
    if let Some(name) = remote {
        environment.set("SOUVERAINE_DEFAULT_REMOTE", &name);
        // These two variables belong to another remote, whose key must not be sent to this one.
        if environment.get("SOUVERAINE_REMOTE_URL").is_some() {
            environment.set("SOUVERAINE_REMOTE_URL", "");
            environment.set("SOUVERAINE_API_KEY", "");
        }
    }
    match command {
        Command::Server => {
            let settings = load(environment.clone().of_service())?;
            tokio::task::spawn_blocking(move || install::home::renew_shell(&environment));
            Box::pin(daemon::run(settings)).await
        }
        Command::Install(options) => install::install(&environment, &options, output),
        Command::Uninstall(options) => install::uninstall(&environment, &options, output),
        Command::Migrate(options) => migrate::run(environment, options, output).await,
        Command::Bridge => bridge::run(&environment).await,
        Command::Convert { parser } => Ok(crate::action::convert::run(parser)?),
        Command::Listen(options) => {
            let settings = load_and_warn(environment)?;
            let agent = if agent.is_empty() { project_agent(&settings)? } else { agent };
            Box::pin(talk::listen(settings, agent, options, output)).await
        }
        Command::Shell(options) => shell::run(&environment, &options, &agent, output),
        Command::Init(options) => init::run(&load_and_warn(environment)?, options, output).await,
        Command::Model { command } => model::run(&load_and_warn(environment)?, command, &agent, output).await,
        Command::Remote { command } => {
            remote::run(&load_and_warn(environment)?, command, &agent, output).await
        }
        Command::Mcp(options) => {
            Box::pin(mcp::run(load_and_warn(environment)?, options, agent, output)).await
        }
        Command::Request(request @ (Request::Status | Request::Doctor | Request::Reload)) => {
            // These name the config's problems in their own output, which a failure cuts short.
            let settings = load(environment)?;
            let warnings = settings.warnings.clone();
            let result = connect_and_send(request, settings, agent, output).await;
            result.inspect_err(|error| warn_of_the_rest(&warnings, error))
        }
        Command::Request(request) => {
            connect_and_send(request, load_and_warn(environment)?, agent, output).await
        }
    }
}

async fn connect_and_send(request: Request, settings: Settings, agent: String, output: Output) -> Result<()> {
    // Read before locking the data folder: the pipe's writer may be another of our commands.
    let input = request.read_input().await?;
    let agent = if agent.is_empty() { project_agent(&settings)? } else { agent };
    // A file's times come from a clock that may be a tick behind.
    let began = std::time::SystemTime::now() - std::time::Duration::from_millis(10);
    let shows_damage = matches!(request, Request::Status | Request::Doctor);
    let client = Client::connect(settings, agent, output, request.call_timeout()).await?;
    let result = send(&client, request, input).await;
    if !shows_damage {
        output::warn_each(&client.damage_found_since(began).await);
    }
    client.close().await;
    result
}

async fn send(client: &Client, request: Request, input: Input) -> Result<()> {
    if !matches!(request, Request::Reload) {
        reload::warn_if_due(client).await;
    }
    match request {
        Request::Reload => reload::run(client).await,
        Request::Ask(options) => talk::ask(client, options, input).await,
        Request::Chat(options) => talk::chat(client, &options).await,
        Request::Trail(options) => trail::run(client, options).await,
        Request::Undo(undo) => trail::undo(client, undo).await,
        Request::Reflex { command } => reflex::run(client, command).await,
        Request::Remind(options) => schedule::remind(client, options).await,
        Request::Schedule { command } => schedule::run(client, command).await,
        Request::Agenda(options) => agenda::run(client, options).await,
        Request::Inbox(options) => inbox::run(client, options).await,
        Request::Todo { command } => todo::run(client, command).await,
        Request::Job { command } => job::run(client, command).await,
        Request::Events(options) => events::run(client, options).await,
        Request::Token { command } => token::run(client, command).await,
        Request::Status => status::run(client).await,
        Request::Agent { command } => agent::run(client, command).await,
        Request::Memory { command } => memory::run(client, command, input.into_text()).await,
        Request::Conversation { command } => conversation::run(client, command).await,
        Request::Device { command } => device::run(client, command).await,
        Request::Search(options) => search::run(client, options).await,
        Request::Index => index::run(client).await,
        Request::Consent { command } => consent::run(client, command).await,
        Request::Body(options) => body::run(client, options).await,
        Request::Usage(options) => usage::run(client, options).await,
        Request::Doctor => doctor::run(client).await,
        Request::Atmosphere { command } => atmosphere::run(client, command).await,
        Request::Surface { command } => surface::run(client, command).await,
    }
}

/// Returns the agent chosen by the project config around the working directory, or `""`.
fn project_agent(settings: &Settings) -> Result<String> {
    let Ok(cwd) = std::env::current_dir() else { return Ok(String::new()) };
    let project = config::Project::around(&cwd, &settings.environment.home()?)?;
    output::warn_each(&project.warnings);
    Ok(project.agent.unwrap_or_default())
}

fn load(environment: Environment) -> Result<Settings> {
    // Check the folder first, since another program's config would only give a confusing error.
    Folder::new(environment.data_dir()?, None).check()?;
    Ok(crate::device::body::check_sources(Settings::load(environment)?)?)
}

fn load_and_warn(environment: Environment) -> Result<Settings> {
    let settings = load(environment)?;
    output::warn_each(&settings.warnings);
    Ok(settings)
}

/// Prints the config's `warnings`, except the one that `error` is about to name.
fn warn_of_the_rest(warnings: &[String], error: &anyhow::Error) {
    if !error.is::<Reported>() && !is_broken_pipe(error) {
        let message = describe(error);
        output::warn_each(warnings.iter().filter(|warning| !warning.starts_with(&message)));
    }
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

fn fail(error: &anyhow::Error) -> ExitCode {
    if let Some(Reported(code)) = error.downcast_ref() {
        return ExitCode::from(*code);
    }
    // A closed pipe is not a failure: the reader has all the output that it wanted.
    if is_broken_pipe(error) {
        return ExitCode::SUCCESS;
    }
    output::error(&describe(error));
    match error.downcast_ref::<folder::Error>() {
        Some(folder::Error::Io(_)) => ExitCode::FAILURE,
        Some(_) => EXIT_CONFIG.into(),
        None if error.is::<config::Error>() => EXIT_CONFIG.into(),
        None if error.is::<daemon::AlreadyRunning>() => EXIT_ALREADY_RUNNING.into(),
        None => ExitCode::FAILURE,
    }
}

fn describe(error: &anyhow::Error) -> String {
    match error.downcast_ref::<bus::Error>() {
        Some(error) => error.message(),
        // A zbus error's message already includes its cause.
        None if error.chain().take(1).any(<dyn std::error::Error>::is::<zbus::Error>) => error.to_string(),
        None => format!("{error:#}"),
    }
}
