//! Fetches a page, and keeps a public one from leading to this machine or its network.

use std::net::{IpAddr, SocketAddr};

use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE, LOCATION};
use reqwest::{Response, Url};
use serde_json::{Value, json};

use super::{MAX_BYTES, MAX_FILE_BYTES, SCHEMES, client, failed, page, part, read_body};
use crate::action::convert::{Document, Format, Picture, SNIFF_BYTES};
use crate::action::surfaces::builtin::address::{self, AddressScope};
use crate::action::surfaces::provider::ProviderError;
use crate::base::config::Environment;
use crate::base::protocol::RefusalCode;
use crate::base::sync::blocking;
use crate::base::text;

const MAX_REDIRECTS: usize = 5;

/// Returns a part of the page, or the arguments of a redirect to another site.
pub async fn fetch(mut url: Url, offset: usize, environment: &Environment) -> Result<Value, ProviderError> {
    for _ in 0..=MAX_REDIRECTS {
        let (response, scope) = get(&url).await?;
        let Some(next) = redirect_target(&url, &response) else {
            return read(response, offset, environment).await;
        };
        let next = address::parse(next.as_str(), SCHEMES)?;
        if !is_same_site(&url, &next) {
            if scope == AddressScope::Public && resolve(&next).await?.1 < scope {
                return Err(RefusalCode::NotPermitted
                    .because(format!("a public page redirects to {next}, which is not public"))
                    .into());
            }
            return Ok(json!({"redirect": {"url": next.as_str(), "offset": offset}}));
        }
        url = next;
    }
    Err(ProviderError::Failed(format!("it redirects more than {MAX_REDIRECTS} times")))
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
    let mut client = client();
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

async fn read(
    mut response: Response,
    offset: usize,
    environment: &Environment,
) -> Result<Value, ProviderError> {
    if !response.status().is_success() {
        return Err(ProviderError::Failed(format!("the server answered {}", response.status())));
    }
    let header = |name| Some(response.headers().get(name)?.to_str().ok()?.to_lowercase());
    // The client removes this header when it decompresses.
    if let Some(coding) = header(CONTENT_ENCODING)
        .filter(|it| ["gzip", "zstd", "compress"].iter().any(|name| it.contains(name)))
    {
        return Err(ProviderError::Failed(format!(
            "it is compressed as {}, which was not asked for",
            text::headline(&coding, 40)
        )));
    }
    let content_type = header(CONTENT_TYPE).unwrap_or_else(|| "text/html".into());
    let url = response.url().clone();
    let start = read_body(&mut response, Vec::new(), SNIFF_BYTES).await?;
    // Servers often label a document as mere bytes, or even as a page.
    if let Some(format @ (Format::Picture | Format::Pdf | Format::Zip)) = Format::of(&start) {
        let bytes = read_body(&mut response, start, MAX_FILE_BYTES).await?;
        return Box::pin(read_document(&url, format, bytes, offset, environment))
            .await
            .map_err(ProviderError::Failed);
    }
    if !["text/", "json", "xml", "javascript", "yaml"].iter().any(|readable| content_type.contains(readable))
    {
        return Err(ProviderError::Failed(format!(
            "it is not text, but {}",
            text::headline(&content_type, 40)
        )));
    }
    let bytes = read_body(&mut response, start, MAX_BYTES).await?;
    blocking(move || Ok(part::of(&url, &page::to_text(&bytes, &content_type, &url)?, offset))).await
}

async fn read_document(
    url: &Url,
    format: Format,
    bytes: Vec<u8>,
    offset: usize,
    environment: &Environment,
) -> Result<Value, String> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err("it is over 32 MiB".into());
    }
    let document = Document::read(format, bytes, environment).await?;
    let mut part = part::of(url, &document.text, offset);
    let pictures = document.pictures_in(part["text"].as_str().unwrap_or_default(), environment).await?;
    if !pictures.is_empty() {
        part["pictures"] = pictures.iter().map(Picture::to_base64).collect();
    }
    Ok(part)
}
