//! Config value types that are written as text and validated during deserialization.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use reqwest::Url;
use serde::{Deserialize, Deserializer, Serialize, de};
use tracing::level_filters::LevelFilter;

/// Reads `""` as "not set".
pub fn blank_is_none<'de, D, T>(deserializer: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: TryFrom<String, Error: fmt::Display>,
{
    let text = String::deserialize(deserializer)?;
    let text = Some(text.trim().to_owned()).filter(|text| !text.is_empty());
    text.map(T::try_from).transpose().map_err(de::Error::custom)
}

/// A socket address to listen on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Address(pub SocketAddr);

impl Address {
    pub fn loopback(port: u16) -> Self {
        Self((Ipv4Addr::LOCALHOST, port).into())
    }
}

impl TryFrom<String> for Address {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let address = text.trim().replace("localhost:", "127.0.0.1:").parse().map(Self);
        address.map_err(|_| format!("{text:?} is not an address with a port, like \"127.0.0.1:8283\""))
    }
}

/// Where to listen for the stock SouveraineOS shell.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum StockShell {
    /// Listen on the stock shell's usual port, if that shell is installed.
    Auto,
    Off,
    At(Address),
}

impl TryFrom<String> for StockShell {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.trim().to_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "" | "off" => Ok(Self::Off),
            _ => text.try_into().map(Self::At),
        }
    }
}

impl From<StockShell> for String {
    fn from(place: StockShell) -> Self {
        match place {
            StockShell::Auto => "auto".into(),
            StockShell::Off => Self::new(),
            StockShell::At(address) => address.0.to_string(),
        }
    }
}

/// The root of an HTTP API, without a slash at its end.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct BaseUrl(Url);

impl BaseUrl {
    /// Returns the URL of a route under the base, such as `/models`. A base without a path gets `/v1`.
    pub fn join(&self, route: &str) -> Url {
        let base = self.0.path().trim_end_matches('/');
        self.with_path(&format!("{}{route}", if base.is_empty() { "/v1" } else { base }))
    }

    /// Returns the URL of a server-specific route, which is outside `/v1`.
    pub fn beside(&self, route: &str) -> Url {
        let base = self.0.path().trim_end_matches('/').trim_end_matches("/v1");
        self.with_path(&format!("{base}{route}"))
    }

    /// Like `join`, but without the password and the query, for showing.
    pub fn shown_with(&self, route: &str) -> String {
        Self(self.join(route)).to_string()
    }

    pub fn host(&self) -> &str {
        self.0.host_str().unwrap_or_default()
    }

    pub fn is_encrypted(&self) -> bool {
        self.0.scheme() == "https"
    }

    pub fn is_loopback(&self) -> bool {
        let host = self.host().trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
    }

    fn with_path(&self, path: &str) -> Url {
        let mut url = self.0.clone();
        url.set_path(path);
        url
    }
}

impl TryFrom<String> for BaseUrl {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // People often paste the address of a route.
        let base = text.trim().trim_end_matches('/');
        let routes = ["/chat/completions", "/responses", "/messages"];
        let base = routes.iter().find_map(|route| base.strip_suffix(route)).unwrap_or(base);
        match Url::parse(base) {
            Ok(url) if ["http", "https"].contains(&url.scheme()) => Ok(Self(url)),
            _ => Err(format!("{text:?} is not a URL like \"http://127.0.0.1:11434/v1\"")),
        }
    }
}

impl From<BaseUrl> for String {
    fn from(url: BaseUrl) -> Self {
        url.0.as_str().trim_end_matches('/').to_owned()
    }
}

/// Omits the password and query, since the output goes into messages and logs.
impl fmt::Display for BaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let origin = self.0.origin().ascii_serialization();
        write!(f, "{origin}{}", self.0.path().trim_end_matches('/'))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Level(pub LevelFilter);

impl Default for Level {
    fn default() -> Self {
        Self(LevelFilter::INFO)
    }
}

impl TryFrom<String> for Level {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let name = text.trim().to_lowercase().replace("warning", "warn");
        // The parser takes "" for `error`.
        let level = name.parse().ok().filter(|_| !name.is_empty()).map(Self);
        level.ok_or_else(|| format!("{text:?} is not one of off, error, warn, info, debug, trace"))
    }
}

impl From<Level> for String {
    fn from(level: Level) -> Self {
        level.0.to_string()
    }
}

/// A number, or text with a unit.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a positive number, or text with a unit")]
enum Quantity {
    Plain(u64),
    Text(String),
}

/// A size in bytes, written as `"100MB"` or `"4 MiB"`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Quantity")]
pub struct Size(pub u64);

impl TryFrom<Quantity> for Size {
    type Error = String;

    fn try_from(quantity: Quantity) -> Result<Self, String> {
        let bytes = match &quantity {
            Quantity::Plain(bytes) => Some(*bytes),
            Quantity::Text(text) => parse_size::parse_size(text.trim()).ok(),
        };
        let size = bytes.filter(|bytes| *bytes > 0).map(Self);
        size.ok_or_else(|| "expected a size above zero, like \"100MB\"".into())
    }
}

/// A span of time, written as seconds or as `"15m"`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Quantity")]
pub struct Seconds(pub Duration);

impl Seconds {
    const MAX_DURATION: Duration = Duration::from_hours(365 * 24);

    pub const fn new(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }
}

impl TryFrom<Quantity> for Seconds {
    type Error = String;

    fn try_from(quantity: Quantity) -> Result<Self, String> {
        let span = match &quantity {
            Quantity::Plain(seconds) => Some(Duration::from_secs(*seconds)),
            Quantity::Text(text) => {
                let span = text.trim().to_lowercase().parse::<jiff::SignedDuration>();
                span.ok().and_then(|span| span.try_into().ok())
            }
        };
        let span = span.filter(|span| !span.is_zero() && *span <= Self::MAX_DURATION).map(Self);
        span.ok_or_else(|| "expected a time above zero and under a year, like \"90s\" or \"15m\"".into())
    }
}

/// A colour, written as `#rrggbb`, `rrggbb` or `#rgb`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Color(pub u32);

impl TryFrom<String> for Color {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let digits = match text.trim().strip_prefix('#') {
            Some(short) if short.len() == 3 => short.chars().flat_map(|digit| [digit; 2]).collect(),
            long => long.unwrap_or(text.trim()).to_owned(),
        };
        let is_hex = digits.len() == 6 && digits.chars().all(|digit| digit.is_ascii_hexdigit());
        let value = u32::from_str_radix(&digits, 16).ok().filter(|_| is_hex);
        value.map(Self).ok_or_else(|| "expected a colour like \"#4169e1\"".into())
    }
}

impl From<Color> for String {
    fn from(color: Color) -> Self {
        format!("#{:06x}", color.0)
    }
}
