//! The `headers` of a provider or an MCP server, whose values may be or contain a secret.

use std::collections::BTreeMap;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Serialize, Serializer};

use super::{Environment, SecretRef};

/// A header with one of these in its name is taken for a secret, even if the config spells its value out.
const SECRET_NAMES: [&str; 7] = ["auth", "key", "token", "secret", "password", "cookie", "-vk"];

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "BTreeMap<String, Header>")]
pub struct Headers(BTreeMap<String, Header>);

/// A header's value, such as `Bearer ${KEYRING:name}`.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Header {
    prefix: String,
    value: SecretRef,
}

impl Headers {
    pub(super) fn secrets(&self) -> impl Iterator<Item = &SecretRef> {
        self.0.iter().filter(|(name, header)| header.is_secret(name)).map(|(_, header)| &header.value)
    }

    /// Looks up the values. Those that are secret are marked as sensitive.
    pub async fn resolve(&self, environment: &Environment) -> Result<HeaderMap, String> {
        let mut resolved = HeaderMap::new();
        for (name, header) in &self.0 {
            let is_secret = header.is_secret(name);
            let value = match &header.value {
                SecretRef::Literal(plain) if !is_secret => Some(plain.clone()),
                secret => secret.resolve(environment).await?,
            };
            let text = format!("{}{}", header.prefix, value.as_ref().map_or("", |value| value.expose()));
            let mut value = HeaderValue::try_from(text)
                .map_err(|_| format!("the header {name} holds a control character"))?;
            value.set_sensitive(is_secret);
            resolved.insert(header_name(name)?, value);
        }
        Ok(resolved)
    }
}

impl TryFrom<BTreeMap<String, Header>> for Headers {
    type Error = String;

    fn try_from(headers: BTreeMap<String, Header>) -> Result<Self, String> {
        headers.keys().try_for_each(|name| header_name(name).map(drop))?;
        Ok(Self(headers))
    }
}

fn header_name(name: &str) -> Result<HeaderName, String> {
    name.parse().map_err(|_| format!("{name:?} cannot be the name of a header"))
}

impl Header {
    fn is_secret(&self, name: &str) -> bool {
        is_secret_header(name) || !matches!(self.value, SecretRef::Literal(_) | SecretRef::None)
    }
}

/// Returns the length of the authentication scheme that a header's value begins with, or 0.
pub fn scheme_length(value: &str) -> usize {
    ["Bearer ", "Basic "].into_iter().find(|scheme| value.starts_with(scheme)).map_or(0, str::len)
}

pub fn is_secret_header(name: &str) -> bool {
    let name = name.to_lowercase();
    SECRET_NAMES.iter().any(|word| name.contains(word))
}

impl TryFrom<String> for Header {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let text = text.trim();
        let (prefix, value) = text.split_at(text.find("${").unwrap_or_else(|| scheme_length(text)));
        Ok(Self { prefix: prefix.to_owned(), value: value.to_owned().try_into()? })
    }
}

impl Serialize for Header {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{}{}", self.prefix, self.value))
    }
}
