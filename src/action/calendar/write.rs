//! Writes one event to a CalDAV server, and reads it back.

use reqwest::header::{CONTENT_TYPE, IF_MATCH, IF_NONE_MATCH};
use reqwest::{StatusCode, Url};
use serde_json::Value;

use super::caldav::Item;
use super::client::{self, Client};
use super::{Calendars, Fetch, edit, in_time, remote};
use crate::action::copies;
use crate::action::inverse::{EventVersion, Inverse};
use crate::action::operation::Attempt;
use crate::base::config::{Calendar, Settings};
use crate::base::protocol::{ActionOutcome, Effect, Refusal, RefusalCode};
use crate::base::sync::blocking;
use crate::base::text;

/// One resource on a server, and what it should hold.
pub struct Write {
    pub account: String,
    pub client: Client,
    pub url: Url,
    /// `None` means that it does not exist yet, or should no longer exist.
    pub before: Option<Item>,
    pub after: Option<String>,
    pub effect: Effect,
    pub receipt: Option<Value>,
}

impl Calendars {
    pub(super) async fn client(&self, account: &str) -> Result<Client, Refusal> {
        let settings = self.base.settings();
        let calendar = find_account(&settings, account)
            .ok_or_else(|| unavailable("the config no longer has that calendar"))?;
        Client::new(calendar, &settings.environment).await.map_err(unavailable)
    }

    pub(super) fn account_of(&self, name: &str) -> String {
        self.base.settings().config.calendars.get(name).map(remote::account_id).unwrap_or_default()
    }

    pub(super) async fn open(
        &self,
        account: &str,
        href: &str,
    ) -> Result<(Client, Url, Option<Item>), Refusal> {
        let client = self.client(account).await?;
        let url = client.url.join(href).map_err(|error| unavailable(error.to_string()))?;
        let current = get(&client, &url)
            .await
            .map_err(|why| unavailable(format!("the calendar cannot be reached: {why}")))?;
        Ok((client, url, current))
    }

    pub(super) async fn carry_out(&self, write: Write) -> Attempt {
        self.try_write(write)
            .await
            .unwrap_or_else(|why| ActionOutcome::failed(self.base.mask.apply(&why)).into())
    }

    async fn try_write(&self, write: Write) -> Result<Attempt, String> {
        let folder = self.base.folder.clone();
        let earlier = write.before.as_ref().map(|it| it.text.clone());
        let keep = move || earlier.map(|text| copies::store(&folder).put(text.as_bytes())).transpose();
        let before = blocking(keep).await.map_err(|error| error.to_string())?;
        // Only a server that answered a moment ago can have made a change whose answer is lost.
        if write.before.is_none() {
            get(&write.client, &write.url)
                .await
                .map_err(|why| format!("the calendar cannot be reached: {why}"))?;
        }
        let sent = in_time(Fetch::NOW.timeout, put(&write)).await;
        // The server may have made the change though its answer was lost, so look in either case.
        let seen = get(&write.client, &write.url).await.map(|it| it.map(|it| edit::fingerprint(&it.text)));
        let is_unchanged = seen == Ok(write.before.as_ref().map(|it| edit::fingerprint(&it.text)));
        let (outcome, left) = match (sent, seen) {
            (Ok(Err(refused)), _) => return Err(refused),
            (Err(lost), _) if is_unchanged => return Err(lost),
            (Ok(Ok(())), _) if is_unchanged => {
                return Ok(ActionOutcome::unconfirmed(
                    "it was accepted, but the event is as it was",
                    write.receipt,
                )
                .into());
            }
            (_, Ok(left)) => (ActionOutcome::done(write.receipt), left),
            (_, Err(why)) => (
                ActionOutcome::unconfirmed(format!("the event cannot be read back: {why}"), write.receipt),
                write.after.as_deref().map(edit::fingerprint),
            ),
        };
        if let Some(calendar) = find_account(&self.base.settings(), &write.account) {
            let _ = self.local_copy(calendar, Fetch::NOW).await;
        }
        let href = write
            .client
            .url
            .make_relative(&write.url)
            .map_or_else(|| write.url.into(), |it| format!("./{it}"));
        let version = EventVersion { account: write.account, href, before, left, effect: write.effect };
        Ok(Attempt { outcome, inverse: Some(Inverse::Event(version)) })
    }
}

fn find_account<'a>(settings: &'a Settings, account: &str) -> Option<&'a Calendar> {
    settings.config.calendars.values().find(|calendar| remote::account_id(calendar) == account)
}

/// The outer error means that no answer came, and the inner one that the server refused.
async fn put(Write { client, url, before, after, .. }: &Write) -> Result<Result<(), String>, String> {
    let request = match after {
        Some(text) => client
            .request("PUT", url)?
            .header(CONTENT_TYPE, "text/calendar; charset=utf-8")
            .body(text.clone()),
        None => client.request("DELETE", url)?,
    };
    let request = match before {
        Some(before) => client::with_header(request, IF_MATCH, before.etag.as_deref()),
        None => request.header(IF_NONE_MATCH, "*"),
    };
    Ok(client::send(request).await?.success().map(drop))
}

async fn get(client: &Client, url: &Url) -> Result<Option<Item>, String> {
    // Apache changes the tag of what it compresses, and `If-Match` would then never hold.
    let request = client.request("GET", url)?.header("accept-encoding", "identity");
    let reply = in_time(Fetch::NOW.timeout, client::send(request)).await?;
    if [StatusCode::NOT_FOUND, StatusCode::GONE].contains(&reply.status) {
        return Ok(None);
    }
    let reply = reply.success()?;
    Ok(Some(Item { text: text::decode(&reply.body).map_err(|error| error.to_string())?, etag: reply.etag }))
}

pub fn unavailable(why: impl Into<String>) -> Refusal {
    RefusalCode::Unavailable.because(why)
}
