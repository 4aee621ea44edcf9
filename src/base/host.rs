//! The names by which grants and questions know a host.

use reqwest::Url;

pub const LOCALHOST: &str = "localhost";

/// Returns the name of a host and port. The web's two ports go without saying.
pub fn name(host: &str, port: u16) -> Result<String, String> {
    let url = Url::parse(&format!("http://{host}/")).ok();
    let parsed = url.as_ref().and_then(Url::host_str).filter(|parsed| parsed.eq_ignore_ascii_case(host));
    let host = match parsed.ok_or_else(|| format!("{host:?} is not the name of a host"))? {
        "127.0.0.1" | "[::1]" => LOCALHOST,
        host => host,
    };
    Ok(if [80, 443].contains(&port) { host.to_owned() } else { format!("{host}:{port}") })
}

/// Like `name`, for a URL or for `HOST[:PORT]`.
pub fn name_in(address: &str) -> Option<String> {
    let url =
        Url::parse(&if address.contains("://") { address.to_owned() } else { format!("http://{address}") })
            .ok()?;
    let default_port = (url.scheme() == "git").then_some(9418);
    name(url.host_str()?, url.port_or_known_default().or(default_port)?).ok()
}
