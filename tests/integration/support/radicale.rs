//! A real CalDAV server, with one account.

use std::process::Stdio;

use jiff::{SignedDuration, Timestamp};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use super::{Rig, soon};

const PASSWORD: &str = "kiln-canary-42";

pub struct Radicale {
    pub url: String,
    pub process: Child,
}

/// Returns a calendar with one event, whose lines are separated by `|`.
pub fn ics(uid: &str, lines: &str) -> String {
    format!("BEGIN:VCALENDAR|VERSION:2.0|PRODID:test|BEGIN:VEVENT|UID:{uid}|DTSTAMP:20260101T000000Z|{lines}|END:VEVENT|END:VCALENDAR|")
        .replace('|', "\r\n")
}

/// Returns a time from now, as a calendar writes it.
pub fn in_minutes(minutes: i64) -> String {
    (Timestamp::now() + SignedDuration::from_mins(minutes)).strftime("%Y%m%dT%H%M%SZ").to_string()
}

impl Radicale {
    /// Starts the server with the calendar `/me/home/`.
    pub async fn start(rig: &Rig) -> Self {
        rig.write("radicale/users", format!("me:{PASSWORD}"));
        let mut command = Command::new("radicale");
        command.args([
            "--config",
            "",
            "--server-hosts",
            "127.0.0.1:0",
            "--logging-level",
            "info",
            "--auth-delay",
            "0",
        ]);
        command.args([
            "--auth-type",
            "htpasswd",
            "--auth-htpasswd-encryption",
            "plain",
            "--auth-htpasswd-filename",
        ]);
        command.arg(rig.path("radicale/users")).arg("--storage-filesystem-folder").arg(rig.path("radicale"));
        let mut process =
            command.stderr(Stdio::piped()).kill_on_drop(true).spawn().expect("radicale is installed");
        let mut log = BufReader::new(process.stderr.take().unwrap()).lines();
        let port = loop {
            let line = soon("Radicale to listen", log.next_line()).await.unwrap().expect("Radicale starts");
            if line.contains("Listening on") {
                break line.rsplit(':').next().unwrap().trim_end_matches('\'').to_owned();
            }
        };
        tokio::spawn(async move { while let Ok(Some(_)) = log.next_line().await {} });
        let server = Self { url: format!("http://127.0.0.1:{port}"), process };
        server.send("MKCALENDAR", "home/", String::new()).await;
        server
    }

    /// Returns the config's table for the calendar `dav`.
    pub fn config(&self, path: &str) -> String {
        format!(
            "[calendars.dav]\nurl = \"{}{path}\"\nusername = \"me\"\npassword = \"{PASSWORD}\"\n",
            self.url
        )
    }

    pub async fn put(&self, uid: &str, lines: &str) {
        self.send("PUT", &format!("home/{uid}.ics"), ics(uid, lines)).await;
    }

    pub async fn send(&self, method: &str, path: &str, body: String) -> String {
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let request = client.request(method.parse().unwrap(), format!("{}/me/{path}", self.url));
        let response = request.basic_auth("me", Some(PASSWORD)).body(body).send().await.unwrap();
        response.error_for_status().unwrap().text().await.unwrap()
    }
}
