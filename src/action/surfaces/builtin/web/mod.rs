//! The `web` surface: fetches a page as text, and searches the web.

mod fetch;
mod markdown;
mod page;
mod part;
mod search;

use futures_util::future::BoxFuture;
pub use part::shorten_page;
use reqwest::Response;
use serde_json::Value;

use super::{BuiltIn, address, text};
use crate::action::surfaces::provider::{Admission, Provider, ProviderError, Reply};
use crate::base::Base;

pub const SURFACE: BuiltIn = BuiltIn { manifest: MANIFEST, provider: |device| Box::new(Web(device.base)) };

const MANIFEST: &str = r#"
surface = "web"
summary = "Pages on the web"
outside_text = true

[methods.fetch]
summary = "Read a page, a PDF or a picture; for more of a long one, give its next as offset"
parameters = [{ name = "url", type = "string" }, { name = "offset", type = "integer", min = 0, default = 0 }]
effect = "disruptive"
only_reads = true
when_locked = "allow"
timeout = 30

[methods.search]
summary = "Search the web"
parameters = [{ name = "query", type = "string" }]
effect = "disruptive"
only_reads = true
when_locked = "allow"
timeout = 30
"#;

const SCHEMES: &[&str] = &["https", "http"];
/// The limit on a body, after it is decompressed.
const MAX_BYTES: usize = 2 << 20;
/// The same for a picture or a document.
const MAX_FILE_BYTES: usize = 32 << 20;

struct Web(Base);

impl Provider for Web {
    fn check_arguments<'a>(&'a self, method: &'a str, arguments: &'a mut Value) -> BoxFuture<'a, Admission> {
        Box::pin(async move {
            if method == "search" {
                let url = search::url(&self.0.settings(), text(arguments, "query"))?;
                return Ok(Some(address::scope("web.search", &url)));
            }
            let url = address::parse(text(arguments, "url"), SCHEMES)?;
            arguments["url"] = url.as_str().into();
            Ok(Some(address::scope("web.fetch", &url)))
        })
    }

    fn invoke<'a>(&'a self, method: &'a str, arguments: &'a Value) -> BoxFuture<'a, Reply> {
        Box::pin(async move {
            if method == "search" {
                return search::search(&self.0.settings(), text(arguments, "query")).await.map(Some);
            }
            let offset = arguments["offset"].as_u64().unwrap_or(0) as usize;
            let url = address::parse(text(arguments, "url"), SCHEMES)?;
            fetch::fetch(url, offset, &self.0.settings().environment).await.map(Some)
        })
    }

    fn redirect(&self, result: &Value) -> Option<Value> {
        result.get("redirect").cloned()
    }
}

fn client() -> reqwest::ClientBuilder {
    crate::base::http::browser().redirect(reqwest::redirect::Policy::none())
}

/// Adds to `bytes` until the body ends or they are over `max`, so that the caller can tell which it was.
async fn read_body(
    response: &mut Response,
    mut bytes: Vec<u8>,
    max: usize,
) -> Result<Vec<u8>, ProviderError> {
    while bytes.len() <= max
        && let Some(chunk) = response.chunk().await.map_err(failed)?
    {
        bytes.extend(chunk);
    }
    Ok(bytes)
}

fn failed(error: reqwest::Error) -> ProviderError {
    ProviderError::Failed(crate::base::text::causes(&error.without_url()))
}
