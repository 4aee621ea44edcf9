//! The address of a git repository, in the one spelling that grants use.

use std::fmt;
use std::path::PathBuf;

use reqwest::Url;

use crate::base::disk;

#[derive(Debug, PartialEq)]
pub enum Remote {
    Http(Url),
    Ssh { destination: String, port: Option<u16>, path: String },
    Local(PathBuf),
}

impl Remote {
    /// Returns `None` for an address that a shell or `ssh` could take for more than that. Blocks on disk I/O.
    pub fn parse(address: &str) -> Option<Self> {
        if let Some(path) = Some(address.trim_start_matches("file://")).filter(|path| path.starts_with('/')) {
            return Some(Self::Local(disk::resolve(path.as_ref())));
        }
        if !address.contains("://") {
            let (destination, path) = address.split_once(':')?;
            return Self::ssh(destination.to_owned(), None, path);
        }
        let url = Url::parse(address).ok()?;
        match url.scheme() {
            "http" | "https" => {
                (url.query().is_none() && url.fragment().is_none()).then_some(Self::Http(url))
            }
            "ssh" => {
                let user =
                    Some(url.username()).filter(|user| !user.is_empty()).map(|user| format!("{user}@"));
                let path =
                    url.path().strip_prefix('/').filter(|path| path.starts_with('~')).unwrap_or(url.path());
                Self::ssh(user.unwrap_or_default() + url.host_str()?, url.port(), path)
            }
            _ => None,
        }
    }

    fn ssh(destination: String, port: Option<u16>, path: &str) -> Option<Self> {
        let is_plain = |text: &str, extra: &str| {
            !text.is_empty()
                && !text.starts_with('-')
                && text.chars().all(|c| c.is_alphanumeric() || extra.contains(c))
        };
        let is_safe = destination.split('@').all(|part| is_plain(part, "._-")) && is_plain(path, "._-/~+@ ");
        is_safe.then(|| Self::Ssh { destination, port, path: path.to_owned() })
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Http(url) => {
                write!(f, "{}{}", url.origin().ascii_serialization(), url.path().trim_end_matches('/'))
            }
            Self::Ssh { destination, port: None, path } => write!(f, "{destination}:{path}"),
            Self::Ssh { destination, port: Some(port), path } => {
                write!(f, "ssh://{destination}:{port}/{}", path.trim_start_matches('/'))
            }
            Self::Local(path) => path.display().fmt(f),
        }
    }
}

#[cfg(test)]
#[test]
fn an_address_has_one_spelling_without_its_password_or_is_refused() {
    for (address, name) in [
        ("git@forge.example:kiln/glazes.git", Some("git@forge.example:kiln/glazes.git")),
        ("ssh://git@forge.example/glazes", Some("git@forge.example:/glazes")),
        ("ssh://forge.example:2222/~/glazes", Some("ssh://forge.example:2222/~/glazes")),
        ("https://me:word@Forge.example:443/glazes/", Some("https://forge.example/glazes")),
        ("file:///nowhere/../glazes", Some("/glazes")),
        ("-oProxyCommand=x:glazes", None),
        ("forge.example:--help", None),
        ("forge.example:a'; touch b'", None),
        ("ext::sh", None),
    ] {
        assert_eq!(Remote::parse(address).map(|remote| remote.to_string()).as_deref(), name, "{address}");
    }
}
