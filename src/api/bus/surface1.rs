//! Both sides of `Surface1`, the D-Bus interface that a surface's provider implements.

use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use zbus::names::UniqueName;
use zbus::{Connection, OwnedObjectPath, fdo, interface};

use crate::action::surfaces::provider::{self, Provider, ProviderError, Reply};

/// A provider object that forwards each call over a channel. The bridge uses it to pass calls to QML.
pub struct Surface1 {
    pub surface: String,
    pub requests: mpsc::UnboundedSender<Request>,
}

pub struct Request {
    pub surface: String,
    /// A method and its arguments, or `None` to ask for the state.
    pub invocation: Option<(String, String)>,
    pub reply: oneshot::Sender<String>,
}

#[interface(name = "org.souveraine.Surface1", proxy(assume_defaults = false))]
impl Surface1 {
    /// Carries out a method, named without its surface. The arguments are a JSON object that has
    /// passed the manifest's checks. The reply is {"ok": true, "result": ...} or
    /// {"ok": false, "reason": "..."}, within 5 seconds.
    #[zbus(out_args("reply"))]
    async fn invoke(&self, method: String, arguments: String) -> fdo::Result<String> {
        self.forward(Some((method, arguments))).await
    }

    /// The surface's state as JSON, against which each method's "expect" is checked.
    async fn state(&self) -> fdo::Result<String> {
        self.forward(None).await
    }
}

impl Surface1 {
    async fn forward(&self, invocation: Option<(String, String)>) -> fdo::Result<String> {
        let (reply, answer) = oneshot::channel();
        let _ = self.requests.send(Request { surface: self.surface.clone(), invocation, reply });
        answer.await.map_err(|_| fdo::Error::Failed("the shell gave no answer".into()))
    }
}

/// A provider in another program, reached through its `Surface1` object.
pub struct Remote(Surface1Proxy<'static>);

impl Remote {
    pub async fn new(
        connection: &Connection,
        owner: Option<&UniqueName<'_>>,
        path: OwnedObjectPath,
    ) -> zbus::Result<Self> {
        // On a peer-to-peer connection, any destination name reaches the one peer.
        let owner = owner.map_or_else(|| super::NAME.to_owned(), ToString::to_string);
        Surface1Proxy::builder(connection).destination(owner).path(path).build().await.map(Self)
    }
}

impl Provider for Remote {
    fn invoke<'a>(&'a self, method: &'a str, arguments: &'a Value) -> BoxFuture<'a, Reply> {
        Box::pin(async move {
            provider::open_envelope(json(self.0.invoke(method.into(), arguments.to_string()).await)?)
        })
    }

    fn state(&self) -> BoxFuture<'_, Result<Value, ProviderError>> {
        Box::pin(async { json(self.0.state().await) })
    }
}

fn json(answer: fdo::Result<String>) -> Result<Value, ProviderError> {
    provider::parse(&answer.map_err(|error| ProviderError::Failed(format!("the provider failed: {error}")))?)
}
