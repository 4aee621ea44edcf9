//! The API tokens that authenticate apps and remote devices. Only their hashes are stored.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Mutex;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::base::persisted::Persisted;
use crate::base::protocol::{CallerRole, Error, Result, TokenInfo};
use crate::base::sync::Locked;
use crate::base::{disk, text};

const OWNER: &str = "owner";
const UNKNOWN_SCOPE: &str = "the scopes are chat, memory_read, memory_write, body, surfaces, all and owner";
const MAX_NAME_LENGTH: usize = 40;

pub struct Tokens {
    all: Persisted<Vec<Token>>,
    /// A cancellation token for each token name, cancelled when that token is revoked.
    in_use: Mutex<HashMap<String, CancellationToken>>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Token {
    #[serde(flatten)]
    info: TokenInfo,
    /// A token is 256 random bits, so a fast hash is enough.
    sha256: String,
}

/// The identity and rights that come from a token, or from a listener that needs none.
#[derive(Clone)]
pub struct Credential {
    /// The id that owns the holder's conversations, so a later token of the same name cannot inherit them.
    pub id: String,
    pub name: String,
    /// The holder's role, or `None` for the owner.
    pub role: Option<CallerRole>,
    pub revoked: CancellationToken,
}

impl Tokens {
    /// Blocks on disk I/O.
    pub fn load(file: PathBuf) -> Self {
        Self { all: Persisted::load(file), in_use: Mutex::default() }
    }

    /// Creates a token and returns its secret, which cannot be retrieved again.
    pub async fn create(&self, name: &str, scopes: Vec<String>, created: Timestamp) -> Result<String> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
        if !(1..=MAX_NAME_LENGTH).contains(&name.len()) || !name.chars().all(is_plain) {
            return Err(Error::InvalidArgument(format!(
                "a token's name is 1 to {MAX_NAME_LENGTH} letters, digits, - and _"
            )));
        }
        let info = TokenInfo {
            name: name.to_owned(),
            scopes: scopes.iter().map(|it| it.trim().to_lowercase().replace(['-', ':', ' '], "_")).collect(),
            created,
        };
        role(&info).map_err(Error::InvalidArgument)?;
        let mut bits = [0; 32];
        getrandom::fill(&mut bits).map_err(|error| Error::Failed(error.to_string()))?;
        let secret = format!("sv_{}", text::hex(&bits));
        let add = |all: &mut Vec<Token>| {
            if all.iter().any(|token| token.info.name == name) {
                return Err(Error::Conflict(format!(
                    "there is already a token named {name}; revoke it first"
                )));
            }
            all.push(Token { info, sha256: disk::sha256_hex(secret.as_bytes()) });
            Ok(())
        };
        let (added, saved) = self.all.try_change(add).await;
        if added.is_ok() && saved.is_err() {
            self.all.change(|all| all.retain(|token| token.info.name != name)).await;
        }
        added?;
        saved?;
        Ok(secret)
    }

    pub async fn list(&self) -> Vec<TokenInfo> {
        self.all.read(|all| all.iter().map(|token| token.info.clone()).collect()).await
    }

    pub async fn revoke(&self, name: &str) -> Result<()> {
        let (count, saved) =
            self.all.try_change(|all| all.extract_if(.., |it| it.info.name == name).count()).await;
        if let Some(revoked) = self.in_use.locked().remove(name) {
            revoked.cancel();
        }
        if count == 0 {
            return Err(Error::NotFound(format!("there is no token {:?}", text::headline(name, 60))));
        }
        saved
            .map_err(|error| Error::Failed(format!("it is revoked only until the service restarts: {error}")))
    }

    pub async fn check(&self, secret: &str) -> Option<Credential> {
        let sum = disk::sha256_hex(secret.trim().as_bytes());
        let find = |all: &Vec<Token>| {
            let info = &all.iter().find(|token| token.sha256 == sum)?.info;
            let revoked = self.in_use.locked().entry(info.name.clone()).or_default().clone();
            let id = format!("{} {sum:.8}", info.name);
            Some(Credential { id, name: info.name.clone(), role: role(info).ok()?, revoked })
        };
        self.all.read(find).await
    }
}

/// Validates a token's scopes, and returns its role, or `None` for the owner.
fn role(info: &TokenInfo) -> std::result::Result<Option<CallerRole>, String> {
    let app_scopes = text::list(info.scopes.iter().filter(|scope| *scope != OWNER));
    let has_scope = info.scopes.iter().any(|scope| !scope.is_empty());
    let app_role = match format!("app:{app_scopes}").parse::<CallerRole>() {
        Ok(role) if has_scope => role,
        _ => return Err(UNKNOWN_SCOPE.into()),
    };
    let is_owner = info.scopes.iter().any(|scope| scope == OWNER);
    Ok(if is_owner { None } else { Some(app_role) })
}

#[cfg(test)]
#[tokio::test]
async fn a_refused_duplicate_leaves_the_first_token_while_the_disk_fails() {
    let dir = tempfile::tempdir().unwrap();
    let state = dir.path().join("state");
    let tokens = Tokens::load(state.join("tokens.json"));
    let create = async |name| tokens.create(name, vec!["chat".into()], Timestamp::UNIX_EPOCH).await;
    let first = create("first").await.unwrap();
    std::fs::remove_dir_all(&state).unwrap();
    std::fs::write(&state, "").unwrap();
    assert!(create("second").await.is_err() && create("first").await.is_err());
    assert!(tokens.check(&first).await.is_some());
}
