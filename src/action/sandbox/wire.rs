//! What the service and the code inside the sandbox say to each other.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Where the sandbox has this program and its links.
pub const HELPERS: &str = "/tmp/.souveraine";
/// The name under which this program is the sandbox's first process.
pub const INIT: &str = "souveraine-init";
/// The variable that holds a `Contact`, as JSON.
pub const CONTACT_VARIABLE: &str = "SOUVERAINE_BROKER";
/// The variable that holds a `Setup`, as JSON. Other users could read an argument.
pub const SETUP_VARIABLE: &str = "SOUVERAINE_SANDBOX";
/// The limit on `Setup::ports`.
pub const MAX_PORTS: usize = 16;

/// The first process gets this, and the script as its argument. It sends the service its
/// listening sockets: the proxy's, that for a `Request`, and one for each of `ports` that it could have.
#[derive(Serialize, Deserialize)]
pub struct Setup {
    pub token: String,
    pub has_network: bool,
    /// The ports of this machine that are passed through, for registries that run here.
    pub ports: Vec<u16>,
    /// The folders that have an overlay.
    pub overlays: Vec<PathBuf>,
}

/// How a helper reaches the broker.
#[derive(Serialize, Deserialize)]
pub struct Contact {
    /// With the network, other users' programs can reach the ports too. They do not know this.
    pub token: String,
    pub proxy_port: u16,
    pub request_port: u16,
    /// The folder of git's real helpers.
    pub git_core: PathBuf,
}

/// A helper sends one line of `(token, Request)`, and gets one line of `Answer`.
#[derive(Serialize, Deserialize)]
pub enum Request {
    /// After an `Ok`, the connection carries git's protocol.
    Git { url: String, is_push: bool },
    /// After an `Ok`, the connection leads to this host.
    Connect { host: String, port: u16 },
    /// `object` is a commit or a tag, in base64.
    Sign { folder: PathBuf, is_ssh: bool, object: String },
}

pub type Answer = Result<Signature, String>;

/// It is empty, except in the answer to `Request::Sign`.
#[derive(Default, Serialize, Deserialize)]
pub struct Signature {
    pub text: String,
    /// What the signing program wrote to standard error, where git looks for gpg's status.
    pub status: String,
}
