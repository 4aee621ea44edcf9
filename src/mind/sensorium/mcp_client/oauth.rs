//! Logs in to an MCP server with OAuth, and keeps its tokens beside the other keys. The library refreshes them.

use std::path::PathBuf;

use rmcp::transport::auth::{
    AuthError, AuthorizationCallback, AuthorizationManager, CredentialStore, OAuthClientConfig,
    StoredCredentials,
};
use serde::{Deserialize, Serialize};

use super::explain;
use crate::base::config::Environment;
use crate::base::mask::Mask;
use crate::base::sync::blocking;
use crate::base::{disk, persisted};

/// A login that waits for the user's answer in a browser.
pub struct Login {
    /// The page to open.
    pub page: String,
    manager: AuthorizationManager,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Saved {
    /// The server that the tokens are for. They are never sent to another that takes its name.
    url: String,
    client_secret: Option<String>,
    credentials: Option<StoredCredentials>,
}

#[derive(Clone)]
struct TokenFile {
    path: PathBuf,
    url: String,
    client_secret: Option<String>,
    mask: Mask,
}

impl Login {
    /// Registers with the server's authorization server, which will send the browser back to `redirect`.
    pub async fn begin(
        name: &str,
        url: &str,
        redirect: &str,
        environment: &Environment,
    ) -> Result<Self, String> {
        let file = TokenFile::new(name, url, environment)?;
        let begin = async {
            let mut manager = new_manager(url).await?;
            let metadata = manager.resolve_metadata().await?;
            if !metadata.source.is_discovered() {
                return Err(AuthError::NoAuthorizationSupport);
            }
            manager.set_metadata(metadata.metadata);
            let scopes = manager.select_scopes(None, &[]);
            let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
            let client = manager.register_client("Souveraine", redirect, &scopes).await?;
            manager.set_credential_store(TokenFile { client_secret: client.client_secret, ..file });
            Ok(Self { page: manager.get_authorization_url(&scopes).await?, manager })
        };
        Box::pin(begin).await.map_err(|error| describe(&error))
    }

    /// Exchanges the code in the address that the browser came back to, and saves the tokens.
    pub async fn finish(&self, address: &str) -> Result<(), String> {
        let finish = async {
            let AuthorizationCallback { code, csrf_token, issuer, .. } =
                AuthorizationCallback::from_redirect_url(address)?;
            self.manager.exchange_code_for_token_with_issuer(&code, &csrf_token, issuer.as_deref()).await
        };
        Box::pin(finish).await.map(drop).map_err(|error| describe(&error))
    }
}

/// Deletes a server's tokens, and returns whether it had any. Blocks on disk I/O.
pub fn log_out(name: &str, environment: &Environment) -> Result<bool, String> {
    let removed = disk::optional(disk::remove(&TokenFile::new(name, "", environment)?.path));
    removed.map(|removed| removed.is_some()).map_err(|error| error.to_string())
}

/// Returns the saved login for a server, if it has one.
pub(super) async fn restore(
    name: &str,
    url: &str,
    environment: &Environment,
) -> Result<Option<AuthorizationManager>, String> {
    let file = TokenFile::new(name, url, environment)?;
    let restore = async {
        let Saved { client_secret, credentials: Some(credentials), .. } = file.read().await? else {
            return Ok(None);
        };
        let mut manager = new_manager(url).await?;
        manager.set_credential_store(TokenFile { client_secret: client_secret.clone(), ..file });
        if !manager.initialize_from_store().await? {
            return Ok(None);
        }
        if let Some(secret) = client_secret {
            manager.configure_client(
                OAuthClientConfig::new(credentials.client_id, url).with_client_secret(secret),
            )?;
        }
        Ok(Some(manager))
    };
    Box::pin(restore).await.map_err(|error| describe(&error))
}

/// The library keeps a public server from pointing us at the home network. A server on that network, such as
/// Home Assistant, needs to.
async fn new_manager(url: &str) -> Result<AuthorizationManager, AuthError> {
    let host = reqwest::Url::parse(url)?.host_str().unwrap_or_default().to_owned();
    let is_at_home = [".local", ".lan", ".home.arpa", ".internal"].iter().any(|end| host.ends_with(end));
    if is_at_home || !host.contains(['.', ':']) {
        return AuthorizationManager::new_allowing_private_addresses(url).await;
    }
    AuthorizationManager::new(url).await
}

fn describe(error: &AuthError) -> String {
    match error {
        AuthError::NoAuthorizationSupport => {
            "it offers no login; give it an api_key or headers instead".into()
        }
        AuthError::RegistrationFailed(why) => {
            format!("it does not let new programs register ({why}); give it a token as its api_key instead")
        }
        AuthError::HttpError(error) => explain::of_connection(error),
        AuthError::DiscoveryRequestFailed { .. } => {
            format!("it cannot be reached: {}", explain::root_cause(error))
        }
        other => other.to_string(),
    }
}

impl TokenFile {
    fn new(name: &str, url: &str, environment: &Environment) -> Result<Self, String> {
        let keys = environment.config_dir().map_err(|error| error.to_string())?.join("keys");
        Ok(Self {
            path: keys.join(format!("mcp-{}.oauth.json", name.replace('/', "%2F"))),
            url: url.to_owned(),
            client_secret: None,
            mask: environment.mask().clone(),
        })
    }

    async fn read(&self) -> Result<Saved, AuthError> {
        let path = self.path.clone();
        let saved: Saved = blocking(move || persisted::read(&path)).await.map_err(store_error)?;
        self.learn_tokens(saved.credentials.as_ref());
        Ok(if saved.url == self.url { saved } else { Saved::default() })
    }

    async fn write(&self, credentials: Option<StoredCredentials>) -> Result<(), AuthError> {
        self.learn_tokens(credentials.as_ref());
        let saved = Saved { url: self.url.clone(), client_secret: self.client_secret.clone(), credentials };
        let path = self.path.clone();
        blocking(move || disk::replace(&path, serde_json::to_string(&saved)?)).await.map_err(store_error)
    }

    fn learn_tokens(&self, credentials: Option<&StoredCredentials>) {
        let tokens =
            serde_json::json!(credentials.and_then(|credentials| credentials.token_response.as_ref()));
        for token in ["access_token", "refresh_token"].iter().filter_map(|kind| tokens[kind].as_str()) {
            self.mask.learn(token);
        }
    }
}

#[expect(clippy::needless_pass_by_value, reason = "it is given to `map_err`")]
fn store_error(error: std::io::Error) -> AuthError {
    AuthError::CredentialStoreError(error.to_string())
}

#[async_trait::async_trait]
impl CredentialStore for TokenFile {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(self.read().await?.credentials)
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        self.write(Some(credentials)).await
    }

    async fn clear(&self) -> Result<(), AuthError> {
        self.write(None).await
    }
}
