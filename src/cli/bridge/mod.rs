//! The `bridge` command, which exposes the D-Bus API as JSON lines, since QML has no D-Bus client.
//! `docs/own-shell.md` describes the format.

mod blocks;
mod calls;
mod capture;
mod launcher;
mod line;
mod locker;
mod power;
mod rich_text;

use std::collections::HashMap;
use std::mem;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use line::{Command, Line};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader, Stdin};
use tokio::sync::{mpsc, oneshot};
use zbus::fdo::DBusProxy;
use zbus::{Connection, Message, MessageStream};

use super::{desktop, output};
use crate::api::bus::{self, Surface1};
use crate::base::config::{Environment, Settings};
use crate::base::folder::Folder;
use crate::base::sync::blocking;
use crate::device::body::wire::bus::{drain, listen};

/// This fits a message with as many pictures as it may have.
const MAX_LINE_LENGTH: usize = 64 * 1024 * 1024;
/// The variable with the id of the shell's logind session.
const SESSION: &str = "XDG_SESSION_ID";

struct Bridge {
    connection: Connection,
    environment: Environment,
    folder: Folder,
    is_online: bool,
    requests: mpsc::UnboundedSender<bus::Request>,
    unanswered: HashMap<u64, oneshot::Sender<String>>,
    last_request_id: u64,
    launcher: Arc<launcher::Launcher>,
    locker: locker::Locker,
}

pub async fn run(environment: &Environment) -> Result<()> {
    let (connection, mut signals) = connect(environment)
        .await
        .inspect_err(|error| offline(&format!("{}.", crate::base::text::capitalized(&error.to_string()))))?;
    let (requests, mut surface_requests) = mpsc::unbounded_channel();
    let folder = Folder::new(environment.data_dir()?, None);
    let mut bridge = Bridge {
        connection,
        environment: environment.clone(),
        folder,
        is_online: false,
        requests,
        unanswered: HashMap::new(),
        last_request_id: 0,
        launcher: Arc::new(launcher::Launcher::new(environment.clone())),
        locker: locker::Locker::default(),
    };
    bridge.start().await;
    let mut input = BufReader::new(tokio::io::stdin());
    let mut partial_line = Vec::new();
    loop {
        tokio::select! {
            signal = signals.recv() => {
                let Some(signal) = signal else {
                    offline("The connection to the service was lost.");
                    bail!("the connection was lost");
                };
                bridge.forward_signal(&signal).await;
            }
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

/// Connects to the configured remote, or else the session bus. A broken config is left for the service to
/// report, so the bridge then still looks for a local service.
async fn connect(environment: &Environment) -> Result<(Connection, mpsc::UnboundedReceiver<Message>)> {
    if let Ok(settings) = Settings::load(environment.clone())
        && let Some(remote) = settings.remote()?
    {
        let connection = super::remote::connect(&remote, &settings, bus::CALL_TIMEOUT).await?;
        let signals = drain(MessageStream::for_match_rule("type='signal'", &connection, None).await?);
        return Ok((connection, signals));
    }
    let connection = zbus::connection::Builder::session().method_timeout(bus::CALL_TIMEOUT).build().await;
    let connection = connection.context("there is no session bus")?;
    let signals = listen(&connection, bus::NAME, &format!("path_namespace='{}'", bus::ROOT)).await?;
    Ok((connection, signals))
}

impl Bridge {
    /// Reports whether the service is online, and asks the bus to start it.
    async fn start(&mut self) {
        self.refresh_status().await;
        if !self.connection.is_bus() {
            return;
        }
        let connection = self.connection.clone();
        tokio::spawn(async move {
            DBusProxy::new(&connection)
                .await
                .ok()?
                .start_service_by_name(bus::NAME.try_into().ok()?, 0)
                .await
                .ok()
        });
    }

    async fn refresh_status(&mut self) {
        let objects = calls::snapshot(&self.connection).await;
        let has_our_folder = |objects: &Value| {
            objects[bus::ROOT][bus::NAME]["DataDir"].as_str().is_some_and(|dir| self.folder.is(dir.as_ref()))
        };
        self.is_online =
            objects.as_ref().is_ok_and(|objects| !self.connection.is_bus() || has_our_folder(objects));
        match objects {
            Ok(objects) if self.is_online => emit(&json!({"type": "online", "objects": objects})),
            Ok(_) => offline("The service on this bus holds another data folder."),
            Err(_) => offline("The service is not running."),
        }
    }

    async fn forward_signal(&mut self, signal: &Message) {
        let header = signal.header();
        if header.member().is_some_and(|member| member == "NameOwnerChanged") {
            self.refresh_status().await;
        } else if self.is_online {
            let path = header.path();
            let interface = header.interface();
            let name = header.member();
            emit(
                &json!({"type": "signal", "path": path, "interface": interface, "name": name, "args": calls::body(signal)}),
            );
        }
    }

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
        let (connection, environment) = (self.connection.clone(), self.environment.clone());
        let launcher = self.launcher.clone();
        match command {
            Command::Answer { result } => {
                if let Some(sender) = self.unanswered.remove(&id) {
                    let _ = sender.send(result.to_string());
                }
            }
            Command::Markdown { text, plain } => {
                let render = if plain { rich_text::render_plain } else { rich_text::render };
                reply(id, Ok(vec![render(&text).into()]));
            }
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
                reply_later(id, blocking(move || launcher.find(&text, &titles)))
            }
            Command::Used { app } => reply_later(id, blocking(move || launcher.add_use(app).map(nothing))),
            Command::Launch { app } => {
                reply_later(id, async move { launcher.launch(&app).await.map(nothing) })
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
            _ if !self.is_online => reply(id, Err(bus::Error::Failed("The service is not running.".into()))),
            Command::Call(call) => {
                tokio::spawn(async move { reply(id, call.execute(&connection).await) });
            }
            Command::Provide { manifest } => {
                let surface = Surface1 {
                    surface: manifest["surface"].as_str().unwrap_or_default().into(),
                    requests: self.requests.clone(),
                };
                tokio::spawn(async move {
                    reply(id, calls::provide(&connection, surface, &manifest).await.map(nothing));
                });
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

fn offline(reason: &str) {
    emit(&json!({"type": "offline", "reason": reason}));
}

/// Writes one line to the shell. Errors are ignored: if the shell has exited, standard input ends next.
fn emit(line: &Value) {
    let _ = output::print(&format!("{line}\n"));
}
