//! A real ntfy server. It listens on a Unix socket, behind a relay on a free port that a test can cut.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;
use tokio::net::{TcpListener, UnixStream};
use tokio::process::{Child, Command};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::soon;

pub const TOPIC: &str = "kiln-canary-topic";
const TOKEN: &str = "tk_kilncanary0123456789abcdefghi";

pub struct Ntfy {
    url: String,
    client: reqwest::Client,
    is_reachable: watch::Sender<bool>,
    /// Changes whenever a connection through the relay has ended.
    ended: watch::Receiver<()>,
    _parts: (AbortOnDropHandle<()>, Child, tempfile::TempDir),
}

impl Ntfy {
    /// Starts a server that only `TOKEN` may use, and that forwards to no other server.
    pub async fn start() -> Self {
        Self::start_with("").await
    }

    /// Like `start`, with `more` at the end of the server's config.
    pub async fn start_with(more: &str) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let socket = dir.path().join("socket");
        let process = serve(dir.path(), more);
        // Its log says that it listens a moment before it does.
        let listens = async {
            while UnixStream::connect(&socket).await.is_err() {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        soon("ntfy to listen", listens).await;
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/{TOPIC}", listener.local_addr().unwrap());
        let client = reqwest::Client::builder().tls_certs_only([]).unix_socket(&*socket).build().unwrap();
        let (is_reachable, (end, ended)) = (watch::Sender::new(true), watch::channel(()));
        let relay = tokio::spawn(relay(listener, socket, is_reachable.subscribe(), end));
        Self { url, client, is_reachable, ended, _parts: (AbortOnDropHandle::new(relay), process, dir) }
    }

    /// Returns the config's table, which ends with `more`.
    pub fn config(&self, more: &str) -> String {
        format!("[push]\nurl = \"{}\"\ntoken = \"{TOKEN}\"\n{more}\n", self.url)
    }

    pub fn set_reachable(&self, is_reachable: bool) {
        self.is_reachable.send_replace(is_reachable);
    }

    /// Returns the topic's messages and deletions, with the messages that the server holds back.
    pub async fn events(&self) -> Vec<Value> {
        let request = self.client.get(format!("http://localhost/{TOPIC}/json?poll=1&scheduled=1"));
        let response = request.bearer_auth(TOKEN).send().await.unwrap().error_for_status().unwrap();
        response.text().await.unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Waits until these are all the messages that have not been deleted, in any order, and returns them.
    pub async fn holds(&mut self, texts: &[&str]) -> Vec<Value> {
        let mut texts = texts.to_vec();
        texts.sort_unstable();
        loop {
            self.ended.mark_unchanged();
            let events = self.events().await;
            let (deleted, mut messages): (Vec<_>, Vec<_>) =
                events.into_iter().partition(|event| event["event"] == "message_delete");
            messages.retain(|message| deleted.iter().all(|it| it["sequence_id"] != message["sequence_id"]));
            let mut found: Vec<_> = messages.iter().map(|it| it["message"].as_str().unwrap()).collect();
            found.sort_unstable();
            if found == texts {
                return messages;
            }
            soon(&format!("the pushes {texts:?}, not {found:?}"), self.ended.changed()).await.unwrap();
        }
    }
}

fn serve(dir: &Path, more: &str) -> Child {
    // The bcrypt hash of a password that no test uses.
    let user = "me:$2a$10$YLiO8U21sX1uhZamTLJXHuxgVC0Z/GKISibrKCLohPgtG7yIxSk4C:admin";
    let config = format!(
        "listen-http: ''\nlisten-unix: socket\ncache-file: cache.db\nauth-file: auth.db\n\
         auth-default-access: deny-all\nauth-users: ['{user}']\nauth-tokens: ['me:{TOKEN}']\n\
         visitor-request-limit-burst: 10000\n{more}\n"
    );
    std::fs::write(dir.join("server.yml"), config).unwrap();
    let mut command = Command::new("ntfy");
    command.env_clear().env("PATH", std::env::var("PATH").unwrap()).current_dir(dir);
    command.args(["serve", "--config", "server.yml"]).stdout(Stdio::null()).stderr(Stdio::null());
    command.kill_on_drop(true).spawn().expect("ntfy is on PATH, as `make test` has it")
}

async fn relay(
    listener: TcpListener,
    socket: PathBuf,
    is_reachable: watch::Receiver<bool>,
    end: watch::Sender<()>,
) {
    loop {
        let (mut client, _) = listener.accept().await.unwrap();
        if !*is_reachable.borrow() {
            continue;
        }
        let (mut server, end) = (UnixStream::connect(&socket).await.unwrap(), end.clone());
        tokio::spawn(async move {
            let _ = tokio::io::copy_bidirectional(&mut client, &mut server).await;
            end.send_replace(());
        });
    }
}
