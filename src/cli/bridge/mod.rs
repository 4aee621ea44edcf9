//! The `bridge` command, which exposes the D-Bus API as JSON lines, since QML has no D-Bus client.
//! `docs/own-shell.md` describes the format.

mod blocks;
mod calls;
mod capture;
mod launcher;
mod line;
mod link;
mod locker;
mod power;
mod rich_text;

use std::collections::HashMap;
use std::mem;
use std::sync::Arc;

use anyhow::{Result, ensure};
use line::{Command, Line};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader, Stdin};
use tokio::sync::{mpsc, oneshot};

use super::{desktop, output};
use crate::api::bus::{self, Surface1};
use crate::base::config::Environment;
use crate::base::sync::blocking;

/// This fits a message with as many pictures as it may have.
const MAX_LINE_LENGTH: usize = 64 * 1024 * 1024;
/// The variable with the id of the shell's logind session.
const SESSION: &str = "XDG_SESSION_ID";

struct Bridge {
    link: link::Link,
    environment: Environment,
    requests: mpsc::UnboundedSender<bus::Request>,
    unanswered: HashMap<u64, oneshot::Sender<String>>,
    last_request_id: u64,
    launcher: Arc<launcher::Launcher>,
    locker: locker::Locker,
}

pub async fn run(environment: &Environment) -> Result<()> {
    let (requests, mut surface_requests) = mpsc::unbounded_channel();
    let mut bridge = Bridge {
        link: link::Link::start(environment.clone()),
        environment: environment.clone(),
        requests,
        unanswered: HashMap::new(),
        last_request_id: 0,
        launcher: Arc::new(launcher::Launcher::new(environment.clone())),
        locker: locker::Locker::default(),
    };
    let mut input = BufReader::new(tokio::io::stdin());
    let mut partial_line = Vec::new();
    loop {
        tokio::select! {
            Some(request) = surface_requests.recv() => bridge.forward_request(request),
            line = next_line(&mut input, &mut partial_line) => match line? {
                Some(line) => bridge.handle_line(&line),
                None => return Ok(()),
            },
        }
    }
}

/// Reads one line. What has arrived stays in `partial_line`, so a cancelled read loses no data.
async fn next_line(input: &mut BufReader<Stdin>, partial_line: &mut Vec<u8>) -> Result<Option<Vec<u8>>> {
    input.take((MAX_LINE_LENGTH + 1 - partial_line.len()) as u64).read_until(b'\n', partial_line).await?;
    ensure!(partial_line.len() <= MAX_LINE_LENGTH, "a line of input is over 64 MiB");
    Ok(Some(mem::take(partial_line)).filter(|line| !line.is_empty()))
}

impl Bridge {
    fn forward_request(&mut self, request: bus::Request) {
        self.last_request_id += 1;
        let id = self.last_request_id;
        let surface = request.surface;
        self.unanswered.retain(|_, reply| !reply.is_closed());
        self.unanswered.insert(id, request.reply);
        emit(&match request.invocation {
            None => json!({"type": "state", "id": id, "surface": surface}),
            Some((method, arguments)) => {
                let arguments = serde_json::from_str::<Value>(&arguments).unwrap_or_default();
                json!({"type": "invoke", "id": id, "surface": surface, "method": method, "arguments": arguments})
            }
        });
    }

    fn handle_line(&mut self, line: &[u8]) {
        let Line { id, command } = match serde_json::from_slice(line) {
            Ok(line) => line,
            Err(error) => {
                let id = serde_json::from_slice::<Value>(line).ok().and_then(|line| line["id"].as_u64());
                return reply(
                    id.unwrap_or(0),
                    Err(bus::Error::InvalidArgument(format!("bad line: {error}"))),
                );
            }
        };
        let (connection, environment) = (self.link.connection(), self.environment.clone());
        let launcher = self.launcher.clone();
        match command {
            Command::Answer { result } => {
                if let Some(sender) = self.unanswered.remove(&id) {
                    let _ = sender.send(result.to_string());
                }
            }
            Command::Markdown { text } => reply(id, Ok(vec![rich_text::render(&text).into()])),
            Command::Blocks { text, plain } => {
                reply(id, Ok(blocks::render(&text, plain).iter().map(|block| json!(block)).collect()));
            }
            Command::Attach { path } => {
                reply_later(id, async move { Ok(vec![json!(capture::file(&path, &environment).await?)]) });
            }
            Command::Capture { what } => reply_later(id, async move {
                Ok(capture::take(what, &environment).await?.iter().map(|it| json!(it)).collect())
            }),
            Command::Protocols => reply_later(id, async move {
                Ok(desktop::protocols(&environment).await?.into_iter().map(Value::from).collect())
            }),
            Command::Apps => reply_later(id, blocking(move || Ok(launcher.list()))),
            Command::Match { text, titles } => {
                reply_later(id, blocking(move || launcher.find(&text, &titles)));
            }
            Command::Used { app } => reply_later(id, blocking(move || launcher.add_use(app).map(nothing))),
            Command::Launch { app } => {
                reply_later(id, async move { launcher.launch(&app).await.map(nothing) });
            }
            Command::Brightness { percent, step } => reply_later(id, async move {
                Ok(vec![power::brightness(percent, step, environment.get(SESSION)).await?.into()])
            }),
            Command::Power { action: None } => {
                reply_later(id, async move { Ok(power::offered(environment.get(SESSION)).await) });
            }
            Command::Power { action: Some(action) } => {
                reply_later(id, async move { Ok(action.run(environment.get(SESSION)).await.map(nothing)?) });
            }
            Command::Locker { on } => {
                self.locker.turn(on, &environment);
                reply_later(id, async move { Ok(vec![locker::describe(&environment).await]) });
            }
            Command::Locked { value } => {
                self.locker.set_locked(value);
                reply(id, Ok(Vec::new()));
            }
            Command::Call(call) => {
                tokio::spawn(
                    async move { reply(id, async { call.execute(&connection.await?).await }.await) },
                );
            }
            Command::Provide { manifest } => {
                let surface = Surface1 {
                    surface: manifest["surface"].as_str().unwrap_or_default().into(),
                    requests: self.requests.clone(),
                };
                let provide = async move { calls::provide(&connection.await?, surface, &manifest).await };
                tokio::spawn(async move { reply(id, provide.await.map(nothing)) });
            }
        }
    }
}

fn reply(id: u64, result: Result<Vec<Value>, bus::Error>) {
    emit(&match result {
        Ok(result) => json!({"type": "reply", "id": id, "result": result}),
        Err(error) => {
            json!({"type": "reply", "id": id, "error": error.message(), "name": zbus::DBusError::name(&error)})
        }
    });
}

fn reply_later(id: u64, result: impl Future<Output = Result<Vec<Value>>> + Send + 'static) {
    tokio::spawn(
        async move { reply(id, result.await.map_err(|error| bus::Error::Failed(format!("{error:#}")))) },
    );
}

fn nothing((): ()) -> Vec<Value> {
    Vec::new()
}

/// Writes one line to the shell. Errors are ignored: if the shell has exited, standard input ends next.
fn emit(line: &Value) {
    let _ = output::print(&format!("{line}\n"));
}
