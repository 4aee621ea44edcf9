//! The part of CalDAV (RFC 4791) that finds an account's calendars and fetches their events.

use std::collections::BTreeMap;

use reqwest::{StatusCode, Url};
use serde::{Deserialize, Serialize};

use super::client::{self, Client, MAX_BYTES, TOO_LARGE};
use super::multistatus::{self, Response};
use crate::base::sync::blocking;
use crate::base::text;

const NAMESPACES: &str =
    r#"xmlns:d="DAV:" xmlns:c="urn:ietf:params:xml:ns:caldav" xmlns:s="http://calendarserver.org/ns/""#;
const PROPERTIES: &str = "<d:prop><d:resourcetype/><d:displayname/><s:getctag/><d:current-user-principal/>\
    <c:calendar-home-set/><c:supported-calendar-component-set/></d:prop>";
const ALL_EVENTS: &str = r#"<d:prop><d:getetag/></d:prop><c:filter><c:comp-filter name="VCALENDAR"><c:comp-filter name="VEVENT"/></c:comp-filter></c:filter>"#;
const EVENTS_PER_REQUEST: usize = 200;
const MAX_CALENDARS: usize = 64;

/// One calendar of an account.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Collection {
    pub url: String,
    pub name: String,
    /// It changes whenever an event does. Some servers have none.
    pub version: Option<String>,
    /// The events, by their address.
    pub items: BTreeMap<String, Item>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub etag: Option<String>,
    pub text: String,
}

/// What a server says of one resource.
struct Resource {
    url: Url,
    /// The address as the server spells it.
    href: String,
    is_collection: bool,
    holds_events: bool,
    name: Option<String>,
    version: Option<String>,
    principal: Option<Url>,
    home: Option<Url>,
    item: Item,
}

/// Returns the calendars at the client's address, without their events, or `None` if no CalDAV server is there.
/// The address may be that of one calendar, of an account or of the server.
pub async fn discover(client: &Client) -> Result<Option<Vec<Collection>>, String> {
    let mut found = describe(client, &client.url, 0).await?;
    if found.is_empty() && client.url.path() == "/" {
        let well_known = client.url.join("/.well-known/caldav").map_err(|error| error.to_string())?;
        found = describe(client, &well_known, 0).await?;
    }
    let Some(first) = found.first().filter(|it| it.is_collection) else { return Ok(None) };
    if !first.holds_events {
        let (principal, home) = (first.principal.clone(), first.home.clone());
        found = describe(client, &first.url, 1).await?;
        if !found.iter().any(|it| it.holds_events) {
            found = in_home(client, principal, home).await?;
        }
    }
    let collection = |it: Resource| Collection {
        name: text::headline(it.name.as_deref().unwrap_or(it.url.path()), 80),
        url: it.url.into(),
        version: it.version,
        items: BTreeMap::new(),
    };
    let all: Vec<_> = found.into_iter().filter(|it| it.holds_events).map(collection).collect();
    match all.len() {
        0 => Err("the server has no calendar at that address".into()),
        1..=MAX_CALENDARS => Ok(Some(all)),
        _ => Err(format!("the account has over {MAX_CALENDARS} calendars; give the url of one")),
    }
}

async fn in_home(
    client: &Client,
    principal: Option<Url>,
    mut home: Option<Url>,
) -> Result<Vec<Resource>, String> {
    if let (None, Some(principal)) = (&home, principal) {
        home = describe(client, &principal, 0).await?.into_iter().find_map(|it| it.home);
    }
    let Some(home) = home else { return Ok(Vec::new()) };
    describe(client, &home, 1).await
}

/// Fills `collection` with its events. Those that are unchanged since `earlier` are taken from there.
pub async fn fetch(
    client: &Client,
    collection: &mut Collection,
    earlier: Option<&Collection>,
) -> Result<(), String> {
    if let Some(earlier) = earlier.filter(|it| it.version.is_some() && it.version == collection.version) {
        collection.items.clone_from(&earlier.items);
        return Ok(());
    }
    let url = Url::parse(&collection.url).map_err(|error| error.to_string())?;
    let mut changed = Vec::new();
    for listed in
        report(client, &url, "calendar-query", ALL_EVENTS).await?.into_iter().filter(|it| it.url != url)
    {
        let known = earlier.and_then(|it| it.items.get(listed.url.as_str()));
        match known.filter(|known| known.etag.is_some() && known.etag == listed.item.etag) {
            Some(known) => drop(collection.items.insert(listed.url.into(), known.clone())),
            None => changed.push(format!("<d:href>{}</d:href>", quick_xml::escape::escape(&listed.href))),
        }
    }
    for hrefs in changed.chunks(EVENTS_PER_REQUEST) {
        let body = format!("<d:prop><d:getetag/><c:calendar-data/></d:prop>{}", hrefs.concat());
        let fetched = report(client, &url, "calendar-multiget", &body).await?;
        collection.items.extend(fetched.into_iter().map(|it| (it.url.into(), it.item)));
        if collection.bytes() > MAX_BYTES {
            return Err(TOO_LARGE.into());
        }
    }
    Ok(())
}

impl Collection {
    pub fn bytes(&self) -> usize {
        self.items.values().map(|item| item.text.len()).sum()
    }
}

/// Returns nothing if the server does not speak WebDAV at `url`.
async fn describe(client: &Client, url: &Url, depth: u8) -> Result<Vec<Resource>, String> {
    let reply =
        ask(client, "PROPFIND", url, depth, format!("<d:propfind {NAMESPACES}>{PROPERTIES}</d:propfind>"))
            .await?;
    match reply.status {
        StatusCode::MULTI_STATUS => blocking(move || resources(&reply)).await,
        StatusCode::UNAUTHORIZED => reply.success().map(|_| Vec::new()),
        _ => Ok(Vec::new()),
    }
}

async fn report(client: &Client, url: &Url, kind: &str, body: &str) -> Result<Vec<Resource>, String> {
    let reply = ask(client, "REPORT", url, 1, format!("<c:{kind} {NAMESPACES}>{body}</c:{kind}>"))
        .await?
        .success()?;
    blocking(move || resources(&reply)).await
}

async fn ask(
    client: &Client,
    method: &str,
    url: &Url,
    depth: u8,
    xml: String,
) -> Result<client::Reply, String> {
    let request = client.request(method, url)?.header("depth", u16::from(depth));
    client::send(request.header("content-type", "application/xml; charset=utf-8").body(xml)).await
}

fn resources(reply: &client::Reply) -> Result<Vec<Resource>, String> {
    let mut base = reply.url.clone();
    let _ = base.set_username("").and(base.set_password(None));
    let responses =
        multistatus::parse(&reply.body).map_err(|why| format!("the server's answer is not CalDAV: {why}"))?;
    Ok(responses.iter().filter_map(|response| resource(response, &base)).collect())
}

/// Returns `None` for a resource that has no properties, such as one that was deleted a moment ago.
fn resource(response: &Response, base: &Url) -> Option<Resource> {
    let href = response.text("response", "href").filter(|_| response.has("response", "propstat"))?;
    let text = |name| response.text("prop", name).map(str::to_owned);
    let link = |name| base.join(response.text(name, "href")?).ok();
    let is = |kind| response.has("resourcetype", kind);
    Some(Resource {
        url: base.join(href).ok()?,
        href: href.to_owned(),
        is_collection: is("collection") || is("principal"),
        holds_events: is("calendar")
            && response
                .text("supported-calendar-component-set", "comp")
                .is_none_or(|it| it.contains("VEVENT")),
        name: text("displayname"),
        version: text("getctag"),
        principal: link("current-user-principal"),
        home: link("calendar-home-set"),
        item: Item { etag: text("getetag"), text: text("calendar-data").unwrap_or_default() },
    })
}
