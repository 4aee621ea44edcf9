//! Keeps a copy of each feed and CalDAV account, so that a calendar is still known while its server is not reached.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use reqwest::StatusCode;
use reqwest::header::IF_NONE_MATCH;
use serde::{Deserialize, Serialize};

use super::caldav::{self, Collection, Item};
use super::client::{self, Client, MAX_BYTES, TOO_LARGE};
use super::ics;
use crate::base::config::{Calendar, SecretRef, Settings};
use crate::base::disk::{self, At};
use crate::base::sync::blocking;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Contents {
    Feed(Item),
    Caldav(Vec<Collection>),
}

pub struct LocalCopy {
    pub contents: Contents,
    /// When the server last confirmed it. This is the file's modification time.
    pub fetched: Timestamp,
}

/// Returns a name that changes with a calendar's address or login.
pub fn account_id(calendar: &Calendar) -> String {
    let address = match &calendar.url {
        SecretRef::Literal(url) => url.expose().to_owned(),
        reference => reference.to_string(),
    };
    let hash = disk::sha256_hex(
        format!("{address}\n{}", calendar.username.as_deref().unwrap_or_default()).as_bytes(),
    );
    hash[..16].to_owned()
}

/// Returns the file of a calendar's copy.
pub fn file(settings: &Settings, calendar: &Calendar) -> PathBuf {
    settings.folder.calendars().join(account_id(calendar) + ".json")
}

/// Deletes the copies of calendars that the config no longer has. Blocks on disk I/O.
pub fn prune(settings: &Settings) -> io::Result<()> {
    let wanted: Vec<_> =
        settings.config.calendars.values().map(|calendar| file(settings, calendar)).collect();
    let copies = disk::children(&settings.folder.calendars())?.into_iter();
    let is_copy = |it: &PathBuf| {
        disk::is_visible_with(it, "json") && it.file_stem().is_some_and(|name| name.len() == 16)
    };
    copies.filter(|it| is_copy(it) && !wanted.contains(it)).try_for_each(|it| disk::remove(&it))
}

/// A copy that cannot be read counts as missing, and the next fetch replaces it. Blocks on disk I/O.
pub fn load(file: &Path) -> Option<LocalCopy> {
    let fetched = file.metadata().ok()?.modified().ok()?.try_into().ok()?;
    Some(LocalCopy { contents: serde_json::from_slice(&std::fs::read(file).ok()?).ok()?, fetched })
}

/// Blocks on disk I/O.
pub fn save(file: &Path, copy: &LocalCopy, has_changed: bool) -> io::Result<()> {
    let fetched = copy.fetched.try_into().map_err(io::Error::other)?;
    if has_changed {
        disk::replace_dated(file, serde_json::to_vec(&copy.contents)?, fetched)
    } else {
        File::open(file).and_then(|copy| copy.set_modified(fetched)).at(file)
    }
}

pub async fn fetch(client: &Client, earlier: Option<&Contents>) -> Result<Contents, String> {
    let (feed, known) = match earlier {
        Some(Contents::Feed(feed)) => (Some(feed), &[][..]),
        Some(Contents::Caldav(known)) => (None, &known[..]),
        None => (None, &[][..]),
    };
    let found = if may_be_caldav(client) { caldav::discover(client).await } else { Ok(None) };
    let mut collections = match found {
        Ok(Some(collections)) => collections,
        Ok(None) => return fetch_feed(client, feed).await,
        // The server of a feed may refuse or drop a request that it does not know.
        Err(why) if known.is_empty() => return fetch_feed(client, feed).await.map_err(|_| why),
        Err(why) => return Err(why),
    };
    let mut bytes = 0;
    for collection in &mut collections {
        let earlier = known.iter().find(|it| it.url == collection.url);
        caldav::fetch(client, collection, earlier).await?;
        bytes += collection.bytes();
        if bytes > MAX_BYTES {
            return Err(TOO_LARGE.into());
        }
    }
    Ok(Contents::Caldav(collections))
}

fn may_be_caldav(client: &Client) -> bool {
    let is_file = Path::new(client.url.path()).extension().is_some_and(|it| it.eq_ignore_ascii_case("ics"));
    let is_file = is_file && !client.url.path().ends_with('/');
    !client.is_webcal && !is_file && client.url.query().is_none()
}

async fn fetch_feed(client: &Client, earlier: Option<&Item>) -> Result<Contents, String> {
    let etag = earlier.and_then(|it| it.etag.as_deref());
    let reply =
        client::send(client::with_header(client.request("GET", &client.url)?, IF_NONE_MATCH, etag)).await?;
    if let Some(earlier) = earlier.filter(|_| reply.status == StatusCode::NOT_MODIFIED) {
        return Ok(Contents::Feed(earlier.clone()));
    }
    let client::Reply { etag, body, content_type, .. } = reply.success()?;
    let stated = crate::base::http::charset(&content_type);
    // Servers add a charset by default, so valid UTF-8 outweighs it.
    let decode = move || {
        ics::decode(&body).or_else(|why| {
            ics::decode(stated.filter(|it| *it != encoding_rs::UTF_8).ok_or(why)?.decode(&body).0.as_bytes())
        })
    };
    let text = blocking(decode).await?;
    ics::check(&text).map_err(|why| format!("the server's answer is no use: {why}"))?;
    Ok(Contents::Feed(Item { etag, text }))
}
