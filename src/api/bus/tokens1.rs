//! The `Tokens1` D-Bus interface: creates, lists and revokes the tokens of the HTTP API.

use std::sync::Arc;

use zbus::interface;

use super::{Dict, Error};
use crate::base::protocol::TokenInfo;
use crate::service::Service;

pub struct Tokens1 {
    pub service: Arc<Service>,
}

#[interface(
    name = "org.souveraine.Tokens1",
    proxy(default_service = "org.souveraine.Service1", default_path = "/org/souveraine", visibility = "pub")
)]
impl Tokens1 {
    /// Makes a token for the HTTP API, and returns it this once. The scopes are any of chat,
    /// memory_read, memory_write, body, surfaces, all and owner.
    async fn create(&self, name: &str, scopes: Vec<String>) -> Result<String, Error> {
        let token =
            self.service.gate.tokens.create(name, scopes, self.service.base.clock.now().timestamp()).await?;
        self.service.base.mask.learn(&token);
        Ok(token)
    }

    /// The tokens, the oldest first: name and created (s), and scopes (as).
    async fn list(&self) -> Vec<Dict<TokenInfo>> {
        self.service.gate.tokens.list().await.into_iter().map(Dict).collect()
    }

    /// Revokes a token by its name, and ends its streams and their turns.
    async fn revoke(&self, name: &str) -> Result<(), Error> {
        Ok(self.service.gate.tokens.revoke(name).await?)
    }
}
