//! An agent's Ed25519 seed, which signs every change to its memory.

use std::path::Path;
use std::{fs, io};

use ed25519_dalek::{Signer, SigningKey};
use ssh_key::public::{Ed25519PublicKey, KeyData};
use ssh_key::{Algorithm, HashAlg, LineEnding, PublicKey, Signature, SshSig};

use crate::base::damage;
use crate::base::disk::{self, At};

/// A second copy of `private.key`, without which one bad sector would end the agent's identity.
const BACKUP: &str = "backup.key";

const GLYPHS: [char; 16] = ['◇', '◆', '○', '●', '△', '▲', '▽', '▼', '□', '■', '◐', '◑', '◒', '◓', '☆', '★'];

pub struct Seed {
    /// `ssh_key`'s own private key would derive this again for each signature, which doubles its cost.
    key: SigningKey,
    public: [u8; 32],
    openssh: String,
}

impl Seed {
    pub fn create(dir: &Path) -> io::Result<Self> {
        let mut secret = [0; 32];
        getrandom::fill(&mut secret).map_err(io::Error::other)?;
        Self::save(dir, secret)
    }

    pub fn save(dir: &Path, secret: [u8; 32]) -> io::Result<Self> {
        let seed = Self::from_secret(&secret)?;
        disk::replace(&dir.join("private.key"), secret)?;
        disk::replace(&dir.join("public.key"), seed.public)?;
        disk::replace(&dir.join(BACKUP), secret)?;
        Ok(seed)
    }

    /// Loads a seed, and restores any one of its three files from the other two.
    pub fn load(dir: &Path) -> io::Result<Self> {
        let public = fs::read(dir.join("public.key")).unwrap_or_default();
        let backup = fs::read(dir.join(BACKUP)).ok().and_then(|bytes| <[u8; 32]>::try_from(bytes).ok());
        let is_right = |secret: &[u8; 32]| Self::from_secret(secret).is_ok_and(|seed| *public == seed.public);
        let own = Self::read_secret(dir);
        let secret = match (backup.filter(|it| own.as_ref().ok() != Some(it) && is_right(it)), own) {
            (_, Err(error)) if error.kind() == io::ErrorKind::PermissionDenied => return Err(error),
            (Some(backup), _) => {
                damage::restore(&dir.join("private.key"), backup);
                backup
            }
            (None, own) => own?,
        };
        let seed = Self::from_secret(&secret)?;
        damage::back_up(&dir.join(BACKUP), &secret);
        damage::back_up(&dir.join("public.key"), &seed.public);
        Ok(seed)
    }

    pub fn read_secret(dir: &Path) -> io::Result<[u8; 32]> {
        let path = dir.join("private.key");
        <[u8; 32]>::try_from(fs::read(&path).at(&path)?)
            .map_err(|bytes| io::Error::other(format!("holds {} bytes, not 32", bytes.len())))
            .at(&path)
    }

    pub fn from_secret(secret: &[u8; 32]) -> io::Result<Self> {
        let key = SigningKey::from_bytes(secret);
        let public = key.verifying_key().to_bytes();
        let openssh = PublicKey::from(KeyData::Ed25519(Ed25519PublicKey(public))).to_openssh();
        Ok(Self { key, public, openssh: openssh.map_err(io::Error::other)? })
    }

    /// Returns four glyphs that help the user tell agents apart. They are too short to authenticate a key.
    pub fn glyphs(&self) -> String {
        glyphs(&self.public[..2])
    }

    pub fn openssh_public_key(&self) -> &str {
        &self.openssh
    }

    /// Returns an SSH signature. It is valid only for the purpose that `namespace` names.
    pub fn sign(&self, namespace: &str, message: &[u8]) -> io::Result<String> {
        let sign = || {
            let signed = SshSig::signed_data(namespace, HashAlg::Sha512, message)?;
            let signature = Signature::new(Algorithm::Ed25519, &self.key.sign(&signed).to_bytes()[..])?;
            SshSig::new(
                KeyData::Ed25519(Ed25519PublicKey(self.public)),
                namespace,
                HashAlg::Sha512,
                signature,
            )?
            .to_pem(LineEnding::LF)
        };
        sign().map_err(|error: ssh_key::Error| io::Error::other(error))
    }
}

/// Returns the public key that made `signature`, in OpenSSH format, if the signature is valid.
pub fn signer_of(namespace: &str, message: &[u8], signature: &[u8]) -> Option<String> {
    let signature = SshSig::from_pem(signature).ok()?;
    let key = PublicKey::from(signature.public_key().clone());
    key.verify(namespace, message, &signature).ok().and(key.to_openssh().ok())
}

/// Returns the glyphs of a public key in OpenSSH format.
pub fn glyphs_of(key: &str) -> Option<String> {
    Some(glyphs(&bytes_of(key)?[..2]))
}

/// Like `glyphs_of`, with four more groups. They show 80 bits, too many to find another key that has them.
pub fn long_glyphs_of(key: &str) -> Option<String> {
    Some(bytes_of(key)?.chunks(2).take(5).map(glyphs).collect::<Vec<_>>().join("-"))
}

fn bytes_of(key: &str) -> Option<[u8; 32]> {
    Some(PublicKey::from_openssh(key).ok()?.key_data().ed25519()?.0)
}

fn glyphs(bytes: &[u8]) -> String {
    let nibbles = bytes.iter().flat_map(|byte| [byte >> 4, byte & 0xf]);
    nibbles.map(|nibble| GLYPHS[usize::from(nibble)]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn glyphs_spell_the_first_two_bytes() {
        assert_eq!(glyphs(&[0x3a, 0x71]), "●◐▼◆");
    }

    #[test]
    fn a_seed_outlives_damage_to_one_file_and_a_lost_one_is_named() {
        let dir = tempfile::tempdir().unwrap();
        let made = Seed::create(dir.path()).unwrap();
        assert_eq!(Seed::load(dir.path()).unwrap().openssh, made.openssh);
        assert_eq!(fs::read(dir.path().join("public.key")).unwrap(), made.public);

        for (file, damaged) in [
            ("private.key", &[1; 32][..]),
            ("private.key", &[]),
            ("public.key", &[2; 32]),
            (BACKUP, &[3; 32]),
        ] {
            let intact = fs::read(dir.path().join(file)).unwrap();
            fs::write(dir.path().join(file), damaged).unwrap();
            assert_eq!(Seed::load(dir.path()).unwrap().openssh, made.openssh);
            assert_eq!(fs::read(dir.path().join(file)).unwrap(), intact);
        }

        fs::remove_file(dir.path().join(BACKUP)).unwrap();
        fs::write(dir.path().join("private.key"), [1; 5]).unwrap();
        let error = Seed::load(dir.path()).err().unwrap().to_string();
        assert!(error.ends_with("private.key: holds 5 bytes, not 32"), "{error}");
    }
}
