//! Keeps the last request of each purpose, so that the user can see exactly what was sent, and to whom.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Mutex;

use reqwest::header::HeaderMap;

use super::request::Request;
use crate::base::clock::Clock;
use crate::base::protocol::{Purpose, SentRequest};
use crate::base::sync::{Locked, blocking};
use crate::base::{disk, persisted};

/// The requests stay in RAM, and go to `file` only when the process ends. A turn therefore waits for no write.
pub struct SentRequests {
    latest: Mutex<BTreeMap<Purpose, SentRequest>>,
    file: PathBuf,
    clock: Clock,
}

impl SentRequests {
    pub fn new(file: PathBuf, clock: Clock) -> Self {
        Self { latest: Mutex::default(), file, clock }
    }

    pub(super) fn keep(&self, request: &Request, url: String, headers: &HeaderMap, body: &str) {
        let origin = &request.origin;
        if origin.is_incognito {
            return;
        }
        let headers = headers.iter().map(|(name, value)| {
            let shown =
                if value.is_sensitive() { "[key]".into() } else { String::from_utf8_lossy(value.as_bytes()) };
            (name.to_string(), shown.into())
        });
        let sent = SentRequest {
            time: self.clock.now().timestamp(),
            purpose: origin.purpose,
            url,
            headers: headers.collect(),
            body: request.pictures().fold(body.to_owned(), |body, it| body.replace(&*it.base64, "[picture]")),
        };
        self.latest.locked().insert(origin.purpose, sent);
    }

    /// Returns the last request, or the last one with this purpose.
    pub async fn last(&self, purpose: Option<Purpose>) -> io::Result<Option<SentRequest>> {
        let all = self.all().await?.into_iter();
        Ok(all
            .filter(|sent| purpose.is_none_or(|purpose| sent.purpose == purpose))
            .max_by_key(|sent| sent.time))
    }

    /// Drops every request, since any of them may hold what the user is erasing.
    pub async fn clear(&self) -> io::Result<()> {
        self.latest.locked().clear();
        let file = self.file.clone();
        blocking(move || disk::optional(disk::remove(&file))).await.map(drop)
    }

    pub(super) async fn save(&self) -> io::Result<()> {
        if self.latest.locked().is_empty() {
            return Ok(());
        }
        let json = serde_json::to_string(&self.all().await?)?;
        let file = self.file.clone();
        blocking(move || disk::replace(&file, json)).await
    }

    async fn all(&self) -> io::Result<Vec<SentRequest>> {
        let file = self.file.clone();
        let mut all: Vec<SentRequest> = blocking(move || persisted::read(&file)).await?;
        let latest = self.latest.locked();
        all.retain(|saved| !latest.contains_key(&saved.purpose));
        all.extend(latest.values().cloned());
        Ok(all)
    }
}
