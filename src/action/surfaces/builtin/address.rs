//! Validates and classifies the URLs passed to the `open` and `web` surfaces.

use std::net::IpAddr;

use reqwest::Url;

use crate::action::authority::Scope;
use crate::base::protocol::{Refusal, RefusalCode};
use crate::base::text;

const MAX_URL_LENGTH: usize = 2048;

/// Parses a URL into the form that is both shown for consent and used. A look-alike host appears as Punycode.
pub fn parse(typed: &str, schemes: &[&str]) -> Result<Url, Refusal> {
    let invalid =
        |why: &str| RefusalCode::InvalidArgument.because(format!("{:?}: {why}", text::headline(typed, 100)));
    let url = Url::parse(typed.trim()).map_err(|error| invalid(&format!("{error}; give the whole URL")))?;
    if !schemes.contains(&url.scheme()) {
        return Err(invalid(&format!("the scheme must be one of {}", text::list(schemes))));
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err(invalid("a user name before the host hides where it leads"));
    }
    if url.as_str().len() > MAX_URL_LENGTH {
        return Err(invalid(&format!("it is over {MAX_URL_LENGTH} characters")));
    }
    // Some mail programs would attach any file that the link names.
    if url.scheme() == "mailto"
        && url.query_pairs().any(|(name, _)| name.to_lowercase().starts_with("attach"))
    {
        return Err(invalid("it cannot attach a file"));
    }
    Ok(url)
}

/// Returns the URL's scheme, host and port, or only the scheme if it has no host.
fn site(url: &Url) -> String {
    if url.has_host() { url.origin().ascii_serialization() } else { format!("{}:", url.scheme()) }
}

pub fn scope(method: &str, url: &Url) -> Scope {
    Scope::Place { method: method.to_owned(), place: site(url) }
}

/// How local an IP address is, most local first. More local services tend to trust their clients more.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum AddressScope {
    /// Link-local addresses, where cloud providers serve a machine's credentials.
    LinkLocal,
    ThisMachine,
    Private,
    Public,
}

pub fn classify(address: IpAddr) -> AddressScope {
    match address.to_canonical() {
        address if address.is_loopback() || address.is_unspecified() => AddressScope::ThisMachine,
        IpAddr::V4(address) if address.is_link_local() => AddressScope::LinkLocal,
        IpAddr::V6(address) if address.is_unicast_link_local() => AddressScope::LinkLocal,
        IpAddr::V4(address) if address.is_private() || matches!(address.octets(), [100, 64..128, ..]) => {
            AddressScope::Private
        }
        IpAddr::V6(address) if address.is_unique_local() => AddressScope::Private,
        _ => AddressScope::Public,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_shown_for_what_it_is() {
        let shown = |typed| parse(typed, &["https", "mailto"]).map(|url| site(&url)).ok();
        assert_eq!(shown(" https://ex\u{430}mple.org/a b").unwrap(), "https://xn--exmple-4nf.org");
        assert_eq!(shown("https://0x7f.1:8443").unwrap(), "https://127.0.0.1:8443");
        for refused in
            ["example.org", "file:///etc/passwd", "https://bank.example@evil.example", "mailto:a@b?Attach=/x"]
        {
            assert_eq!(shown(refused), None, "{refused}");
        }
        let all = ["::ffff:169.254.0.9", "0.0.0.0", "100.64.0.1", "192.0.2.1"]
            .map(|it| classify(it.parse().unwrap()));
        assert_eq!(
            all,
            [AddressScope::LinkLocal, AddressScope::ThisMachine, AddressScope::Private, AddressScope::Public]
        );
    }
}
