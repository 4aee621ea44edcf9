//! The running service, as systemd and the journal see it.

use std::fs;

use rustix::process::Signal;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::UnixDatagram;
use tokio::process::{Child, Command};
use tokio::sync::mpsc;

use super::{PROGRAM, Rig, signal, soon};

pub struct Server {
    child: Child,
    log: mpsc::UnboundedReceiver<String>,
    notifications: UnixDatagram,
}

impl Rig {
    /// Starts the service and waits until it reports that it is ready.
    pub async fn start(&self) -> Server {
        let server = self.spawn_server();
        server.notifies("READY=1").await;
        server
    }

    pub fn spawn_server(&self) -> Server {
        let mut command = self.command(PROGRAM);
        command.arg("server");
        self.spawn(command)
    }

    /// Spawns a command that runs the service, without waiting for it to be ready.
    pub fn spawn(&self, mut command: Command) -> Server {
        let _ = fs::remove_file(self.path("notify"));
        let notifications = UnixDatagram::bind(self.path("notify")).unwrap();
        let mut child = command.spawn().unwrap();
        // Drained all the time, since a full pipe would stop the service.
        let ((sender, log), mut lines) =
            (mpsc::unbounded_channel(), BufReader::new(child.stderr.take().unwrap()).lines());
        tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                let _ = sender.send(line);
            }
        });
        Server { child, log, notifications }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        while let Some(line) = self.log.try_recv().ok().filter(|_| std::thread::panicking()) {
            eprintln!("the service logged: {line}");
        }
    }
}

impl Server {
    pub fn pid(&self) -> u32 {
        self.child.id().unwrap()
    }

    /// Waits for a log line with this text.
    pub async fn logs(&mut self, text: &str) -> String {
        loop {
            let line = soon(text, self.log.recv()).await.expect("the service runs");
            if line.contains(text) {
                return line;
            }
        }
    }

    /// Waits for a message to systemd with this text.
    pub async fn notifies(&self, text: &str) {
        let mut buffer = [0; 1024];
        loop {
            let size = soon(text, self.notifications.recv(&mut buffer)).await.unwrap();
            if String::from_utf8_lossy(&buffer[..size]).contains(text) {
                return;
            }
        }
    }

    /// Sends a signal that ends the service, and returns its exit code.
    pub async fn end(mut self, with: Signal) -> Option<i32> {
        signal(self.pid(), with);
        soon("the service to end", self.child.wait()).await.unwrap().code()
    }
}
