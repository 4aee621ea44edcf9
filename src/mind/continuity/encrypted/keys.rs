//! A device's two keys: its seed, which signs, and an age identity, which decrypts.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use age::pq::{Identity, Recipient};
use age::secrecy::ExposeSecret;
use sha2::{Digest, Sha256};

use crate::base::disk::{self, At};
use crate::base::folder::SYNC_KEY_FILE;
use crate::base::identity::Seed;
use crate::base::protocol::{Error, Result};

pub struct Keys {
    pub seed: Arc<Seed>,
    pub identity: Identity,
    /// The identity's public key.
    pub recipient: String,
}

impl Keys {
    /// Loads the age identity in `dir`, or creates it. Blocks on disk I/O.
    pub fn open(dir: &Path, seed: Arc<Seed>) -> Result<Self> {
        if let Some(identity) = load_identity(dir)? {
            return Ok(Self::new(seed, identity));
        }
        let keys = Self::new(seed, Identity::generate());
        keys.save(dir).map(|()| keys)
    }

    pub fn save(&self, dir: &Path) -> Result<()> {
        Ok(disk::replace(&dir.join(SYNC_KEY_FILE), format!("{}\n", self.secret()))?)
    }

    pub fn generate_recovery() -> Result<Self> {
        Self::of_recovery(Identity::generate())
    }

    /// Reads a recovery key as a person copies it from paper: in any letter case, with spaces or line breaks.
    pub fn parse_recovery(typed: &str) -> Result<Self> {
        let key: String = typed.chars().filter(|c| !c.is_whitespace() && *c != '\u{feff}').collect();
        let identity = key.to_uppercase().parse().map_err(|_| {
            Error::InvalidArgument(
                "that is not a recovery key, or it has a typing error; it begins with AGE-SECRET-KEY-PQ-1"
                    .into(),
            )
        })?;
        Self::of_recovery(identity)
    }

    /// The seed is derived from the identity, so that there is only one line to print.
    fn of_recovery(identity: Identity) -> Result<Self> {
        let secret = Sha256::new()
            .chain_update("souveraine recovery seed\n")
            .chain_update(identity.to_string().expose_secret())
            .finalize();
        Ok(Self::new(Arc::new(Seed::from_secret(&secret.into())?), identity))
    }

    fn new(seed: Arc<Seed>, identity: Identity) -> Self {
        Self { recipient: identity.to_public().to_string(), seed, identity }
    }

    pub fn secret(&self) -> String {
        self.identity.to_string().expose_secret().to_owned()
    }

    pub fn public_key(&self) -> &str {
        self.seed.openssh_public_key()
    }

    pub fn device_id(&self) -> String {
        device_id(&self.recipient)
    }
}

pub fn device_id(recipient: &str) -> String {
    disk::sha256_hex(recipient.as_bytes())[..32].to_owned()
}

/// Blocks on disk I/O.
pub fn load_identity(dir: &Path) -> io::Result<Option<Identity>> {
    let file = dir.join(SYNC_KEY_FILE);
    let parse =
        |text: String| text.trim().parse().map_err(|_| io::Error::other("it holds no age key")).at(&file);
    disk::read_text(&file)?.map(parse).transpose()
}

pub fn parse_recipient(text: &str) -> Result<Recipient> {
    text.parse().map_err(|_| Error::InvalidArgument("a device's age key is not valid".into()))
}

pub fn encrypt(recipients: &[Recipient], plain: &[u8]) -> io::Result<Vec<u8>> {
    let recipients = recipients.iter().map(|recipient| recipient as &dyn age::Recipient);
    let mut writer =
        age::Encryptor::with_recipients(recipients).map_err(io::Error::other)?.wrap_output(Vec::new())?;
    writer.write_all(plain)?;
    writer.finish()
}

#[cfg(test)]
#[test]
fn a_recovery_key_is_read_as_it_is_copied_from_paper_and_a_typing_error_is_noticed() {
    let keys = Keys::generate_recovery().unwrap();
    let secret = keys.secret();
    let copied = format!("\u{feff}{} \r\n {}\r\n", secret[..40].to_lowercase(), &secret[40..]);
    let read = Keys::parse_recovery(&copied).unwrap();
    assert_eq!((read.public_key(), read.device_id()), (keys.public_key(), keys.device_id()));

    let wrong = if secret.ends_with('Q') { 'P' } else { 'Q' };
    let mistyped = Keys::parse_recovery(&format!("{}{wrong}", &secret[..secret.len() - 1]));
    assert!(mistyped.is_err_and(|error| error.to_string().contains("typing error")));
}
