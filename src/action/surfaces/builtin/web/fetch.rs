//! The `web` surface: fetches a web page as text.

use std::net::{IpAddr, SocketAddr};

use futures_util::future::BoxFuture;
use reqwest::header::{CONTENT_TYPE, LOCATION};
use reqwest::{Client, Response, Url, redirect};
use serde_json::{Value, json};

use super::address::{self, AddressScope};
use super::page::{self, MAX_BYTES};
use super::{BuiltIn, text};
use crate::action::surfaces::provider::{Admission, Provider, ProviderError, Reply};
use crate::base::protocol::RefusalCode;
use crate::base::sync::blocking;

pub const SURFACE: BuiltIn = BuiltIn { manifest: MANIFEST, provider: |_| Box::new(Web) };

const MANIFEST: &str = r#"
surface = "web"
summary = "Pages on the web"
outside_text = true

[methods.fetch]
summary = "Read a page as text; for more of a long one, give its next as offset"
parameters = [{ name = "url", type = "string" }, { name = "offset", type = "integer", min = 0, default = 0 }]
effect = "disruptive"
only_reads = true
timeout = 30
"#;

const SCHEMES: &[&str] = &["https", "http"];
const MAX_CHARACTERS: usize = 12_000;
const MAX_REDIRECTS: usize = 5;

struct Web;

impl Provider for Web {
    fn check_arguments<'a>(&'a self, _: &'a str, arguments: &'a mut Value) -> BoxFuture<'a, Admission> {
        Box::pin(async {
            let url = address::parse(text(arguments, "url"), SCHEMES)?;
            arguments["url"] = url.as_str().into();
            Ok(Some(address::scope("web.fetch", &url)))
        })
    }

    fn invoke<'a>(&'a self, _: &'a str, arguments: &'a Value) -> BoxFuture<'a, Reply> {
        Box::pin(async {
            let mut url = address::parse(text(arguments, "url"), SCHEMES)?;
            let offset = &arguments["offset"];
            for _ in 0..=MAX_REDIRECTS {
                let (response, scope) = get(&url).await?;
                let Some(next) = redirect_target(&url, &response) else {
                    let content = read(response).await?;
                    return Ok(Some(excerpt(&url, &content, offset.as_u64().unwrap_or(0) as usize)));
                };
                let next = address::parse(next.as_str(), SCHEMES)?;
                if !is_same_site(&url, &next) {
                    if scope == AddressScope::Public && resolve(&next).await?.1 < scope {
                        return Err(RefusalCode::NotPermitted
                            .because(format!("a public page redirects to {next}, which is not public"))
                            .into());
                    }
                    return Ok(Some(json!({"redirect": {"url": next.as_str(), "offset": offset}})));
                }
                url = next;
            }
            Err(ProviderError::Failed(format!("it redirects more than {MAX_REDIRECTS} times")))
        })
    }

    fn redirect(&self, result: &Value) -> Option<Value> {
        result.get("redirect").cloned()
    }
}

fn redirect_target(url: &Url, response: &Response) -> Option<Url> {
    if !response.status().is_redirection() {
        return None;
    }
    let location = response.headers().get(LOCATION)?;
    url.join(&String::from_utf8_lossy(location.as_bytes())).ok()
}

/// Whether a redirect stays on the same origin, or only upgrades the same host to https.
fn is_same_site(from: &Url, to: &Url) -> bool {
    let is_upgrade =
        to.scheme() == "https" && from.port().or(to.port()).is_none() && from.host() == to.host();
    is_upgrade || from.origin() == to.origin()
}

/// Returns the address scope that is evident from the URL's text, without a DNS lookup.
fn literal_scope(url: &Url) -> Option<AddressScope> {
    match url.host_str()?.trim_matches(['[', ']']) {
        name if name.rsplit('.').next() == Some("localhost") => Some(AddressScope::ThisMachine),
        host => host.parse::<IpAddr>().ok().map(address::classify),
    }
}

/// Resolves the host, and returns its addresses and their most local scope. Refuses link-local addresses, and
/// names that lead to this machine without saying so.
async fn resolve(url: &Url) -> Result<(Vec<SocketAddr>, AddressScope), ProviderError> {
    let host = url.host_str().unwrap_or_default();
    let port = url.port_or_known_default().unwrap_or_default();
    let found = tokio::net::lookup_host((host.trim_matches(['[', ']']), port)).await;
    // If the lookup fails, only a proxy can connect: the client is given no address to try.
    let addresses: Vec<_> = found.into_iter().flatten().collect();
    let scope = addresses.iter().map(|it| address::classify(it.ip())).min().unwrap_or(AddressScope::Public);
    if scope == AddressScope::LinkLocal
        || (scope == AddressScope::ThisMachine && literal_scope(url) != Some(scope))
    {
        return Err(RefusalCode::NotPermitted
            .because(format!("{host} leads to this machine or to a link-local address"))
            .into());
    }
    Ok((addresses, scope))
}

/// Connects only to the addresses that were checked, so a second DNS answer cannot lead to this machine.
async fn get(url: &Url) -> Result<(Response, AddressScope), ProviderError> {
    let (addresses, scope) = resolve(url).await?;
    let mut client = Client::builder()
        .redirect(redirect::Policy::none())
        .user_agent(concat!("Souveraine/", env!("CARGO_PKG_VERSION")));
    if scope == AddressScope::ThisMachine {
        client = client.no_proxy();
    }
    if url.scheme() == "http" {
        client = client.tls_certs_only([]);
    }
    let client = client.resolve_to_addrs(url.host_str().unwrap_or_default(), &addresses);
    let client = blocking(|| client.build()).await.map_err(failed)?;
    Ok((client.get(url.clone()).send().await.map_err(failed)?, scope))
}

async fn read(mut response: Response) -> Result<String, ProviderError> {
    if !response.status().is_success() {
        return Err(ProviderError::Failed(format!("the server answered {}", response.status())));
    }
    let content_type = response
        .headers()
        .get(CONTENT_TYPE)
        .and_then(|it| it.to_str().ok())
        .unwrap_or("text/html")
        .to_lowercase();
    if !["text/", "json", "xml"].iter().any(|readable| content_type.contains(readable)) {
        return Err(ProviderError::Failed(format!(
            "it is not text, but {}",
            crate::base::text::headline(&content_type, 40)
        )));
    }
    let mut bytes = Vec::new();
    // Read past the limit, to detect that the page is longer.
    while bytes.len() <= MAX_BYTES
        && let Some(chunk) = response.chunk().await.map_err(failed)?
    {
        bytes.extend(chunk);
    }
    blocking(move || page::to_text(&bytes, &content_type)).await
}

fn excerpt(url: &Url, whole: &str, offset: usize) -> Value {
    let mut rest = whole.chars().skip(offset);
    let text: String = rest.by_ref().take(MAX_CHARACTERS).collect();
    json!({"url": url.as_str(), "next": rest.next().map(|_| offset + MAX_CHARACTERS), "text": text})
}

fn failed(error: reqwest::Error) -> ProviderError {
    ProviderError::Failed(crate::base::text::causes(&error.without_url()))
}
