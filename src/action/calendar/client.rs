//! Sends the requests of one feed or CalDAV account. Its address is a secret, so no error quotes it.

use reqwest::header::{CONTENT_TYPE, ETAG, HeaderName};
use reqwest::{Method, RequestBuilder, StatusCode, Url};

use crate::base::config::{BaseUrl, Calendar, Environment};
use crate::base::sync::blocking;
use crate::base::text;

/// The limit on a calendar, on disk or as it arrives.
pub const MAX_BYTES: usize = 64 << 20;
pub const TOO_LARGE: &str = "it is over 64 MiB";
const IN_THE_CLEAR: &str =
    "its url is plain HTTP, so the password would travel in the clear; use https, or set trusted_network";

pub struct Client {
    http: reqwest::Client,
    /// The configured address, with any login that it has.
    pub url: Url,
    login: Option<(String, Option<String>)>,
    /// Whether the address was given as `webcal://`.
    pub is_webcal: bool,
}

pub struct Reply {
    pub status: StatusCode,
    /// The address after any redirects.
    pub url: Url,
    pub etag: Option<String>,
    pub content_type: String,
    pub body: Vec<u8>,
}

impl Client {
    pub async fn new(calendar: &Calendar, environment: &Environment) -> Result<Self, String> {
        let address = calendar
            .url
            .resolve(environment)
            .await?
            .ok_or("it is read from a file, which is never changed")?;
        let (scheme, rest) = address.expose().split_once("://").unwrap_or_default();
        let is_webcal = scheme.to_lowercase().starts_with("webcal");
        let url = Url::parse(&format!("{}://{rest}", if is_webcal { "https" } else { scheme })).ok();
        let url =
            url.filter(|url| ["http", "https"].contains(&url.scheme())).ok_or("its url is not valid")?;
        let password = calendar.password.resolve(environment).await?.map(|it| it.expose().to_owned());
        let is_loopback =
            BaseUrl::try_from(url.origin().ascii_serialization()).is_ok_and(|it| it.is_loopback());
        let has_login = password.is_some() || url.password().is_some();
        if has_login && url.scheme() == "http" && !is_loopback && !calendar.trusted_network {
            return Err(IN_THE_CLEAR.into());
        }
        let mut builder = crate::base::http::browser().referer(false).https_only(url.scheme() == "https");
        if is_loopback {
            builder = builder.no_proxy();
        }
        let http = blocking(|| builder.build()).await.map_err(describe)?;
        Ok(Self { http, url, login: calendar.username.clone().map(|name| (name, password)), is_webcal })
    }

    /// Starts a request with the login. A server may send us on to another host, as iCloud does, but only with TLS.
    pub fn request(&self, method: &str, url: &Url) -> Result<RequestBuilder, String> {
        if url.origin() != self.url.origin() && url.scheme() != "https" {
            return Err("the server refers to another one, without encryption".into());
        }
        let mut url = url.clone();
        if self.login.is_none() {
            let _ = url.set_username(self.url.username()).and(url.set_password(self.url.password()));
        }
        let method = Method::from_bytes(method.as_bytes()).map_err(|error| error.to_string())?;
        let request = self.http.request(method, url);
        Ok(match &self.login {
            Some((name, password)) => request.basic_auth(name, password.as_ref()),
            None => request,
        })
    }
}

pub async fn send(request: RequestBuilder) -> Result<Reply, String> {
    let mut response = request.send().await.map_err(describe)?;
    let header = |name| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
    let mut reply = Reply {
        status: response.status(),
        url: response.url().clone(),
        etag: header(ETAG),
        content_type: header(CONTENT_TYPE).unwrap_or_default(),
        body: Vec::new(),
    };
    while let Some(chunk) = response.chunk().await.map_err(describe)? {
        reply.body.extend(chunk);
        if reply.body.len() > MAX_BYTES {
            return Err(TOO_LARGE.into());
        }
    }
    Ok(reply)
}

pub fn with_header(request: RequestBuilder, name: HeaderName, value: Option<&str>) -> RequestBuilder {
    match value {
        Some(value) => request.header(name, value),
        None => request,
    }
}

impl Reply {
    pub fn success(self) -> Result<Self, String> {
        match self.status {
            status if status.is_success() => Ok(self),
            status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
                Err(format!("the server answered {status}; check the calendar's username and password"))
            }
            StatusCode::PRECONDITION_FAILED => Err("the event has just been changed by someone else".into()),
            status => Err(format!("the server answered {status}")),
        }
    }
}

fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let cause = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source()).last();
    text::headline(&cause.map(ToString::to_string).unwrap_or_default(), 200)
}

#[cfg(test)]
#[tokio::test]
async fn a_password_crosses_only_a_trusted_network_in_the_clear() {
    for (table, is_allowed) in [
        ("url = 'http://dav.invalid/'\nusername = 'me'\npassword = 'kiln'", false),
        ("url = 'http://me:kiln@dav.invalid/'", false),
        ("url = 'http://me:kiln@dav.invalid/'\ntrusted_network = true", true),
        ("url = 'http://me:kiln@127.0.0.2/'", true),
        ("url = 'https://me:kiln@dav.invalid/'", true),
        ("url = 'http://feed.invalid/a.ics'", true),
    ] {
        let client = Client::new(&toml::from_str(table).unwrap(), &Environment::default()).await;
        assert_eq!(client.err().as_deref(), (!is_allowed).then_some(IN_THE_CLEAR), "{table}");
    }
}
