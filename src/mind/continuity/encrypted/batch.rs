//! The format of a batch, which is what one sync sends. Every function blocks on disk I/O.
//!
//! Its first file is a signed header, encrypted to every member. The other files are its parts: gzipped tar files,
//! encrypted to a key that is in the header.

use std::io::{self, Read};

use age::pq::{Identity, Recipient};
use age::secrecy::ExposeSecret;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use git2::Oid;
use serde::{Deserialize, Serialize};

use super::fault::{Attempt, Fault};
use super::keys::{self, Keys};
use super::scratch::Scratch;
use crate::base::protocol::{AgentId, Error, Object, Result};
use crate::base::{disk, identity};

const FORMAT: u32 = 1;
const SIGNATURE: &str = "souveraine-batch";
/// A part is closed once it holds this much, since git servers refuse large files.
const PART_BYTES: usize = 16 << 20;
/// The limit on a part's unpacked size.
const MAX_PART_BYTES: u64 = 64 << 20;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    format: u32,
    pub agent: AgentId,
    pub device: String,
    /// It grows by one with each batch, and goes on from one log to the next.
    pub sequence: u64,
    /// The digest of the batch before it. A log's first batch has none, and holds everything.
    pub previous: Option<String>,
    /// The change to the shared state.
    pub patch: Object,
    /// The SHA-256 hash of each part, and the age identity that decrypts them.
    parts: Vec<String>,
    key: String,
    /// The size of the parts together.
    part_bytes: u64,
}

/// A batch whose header has a valid signature.
pub struct Batch {
    pub commit: Oid,
    pub header: Header,
    /// The key that signed it.
    pub signer: String,
    /// The SHA-256 hash of the header.
    pub digest: String,
    pub bytes: u64,
}

pub struct Writer<'a> {
    scratch: &'a Scratch,
    header: Header,
    identity: Option<Identity>,
    blobs: Vec<Oid>,
    part: Option<tar::Builder<GzEncoder<Vec<u8>>>>,
    /// How much has been added to `part`.
    filled: usize,
}

impl Header {
    pub fn new(
        agent: AgentId,
        device: String,
        sequence: u64,
        previous: Option<String>,
        patch: Object,
    ) -> Self {
        Self { format: FORMAT, agent, device, sequence, previous, patch, ..Self::default() }
    }
}

impl<'a> Writer<'a> {
    pub fn new(scratch: &'a Scratch, header: Header) -> Self {
        Self { scratch, header, identity: None, blobs: Vec::new(), part: None, filled: 0 }
    }

    /// Adds an item. A large one becomes several entries of the same name.
    pub fn add(&mut self, name: &str, content: &[u8]) -> Result<()> {
        for piece in content.chunks(PART_BYTES) {
            let new_part = || tar::Builder::new(GzEncoder::new(Vec::new(), flate2::Compression::fast()));
            let mut entry = tar::Header::new_gnu();
            entry.set_size(piece.len() as u64);
            self.part.get_or_insert_with(new_part).append_data(&mut entry, name, piece)?;
            self.filled += piece.len() + 4 * size_of::<tar::Header>();
            if self.filled >= PART_BYTES {
                self.close_part()?;
            }
        }
        Ok(())
    }

    fn close_part(&mut self) -> Result<()> {
        let Some(part) = self.part.take() else { return Ok(()) };
        let recipient = self.identity.get_or_insert_with(Identity::generate).to_public();
        let encrypted = keys::encrypt(&[recipient], &part.into_inner()?.finish()?)?;
        self.header.parts.push(disk::sha256_hex(&encrypted));
        self.header.part_bytes += encrypted.len() as u64;
        self.blobs.push(self.scratch.blob(&encrypted)?);
        self.filled = 0;
        Ok(())
    }

    /// Signs and commits the batch, after the commit `parent`.
    pub fn finish(mut self, keys: &Keys, recipients: &[Recipient], parent: Option<Oid>) -> Result<Batch> {
        self.close_part()?;
        self.header.key.extend(self.identity.map(|identity| identity.to_string().expose_secret().to_owned()));
        let json = serde_json::to_vec(&self.header).map_err(io::Error::from)?;
        let signature = keys.seed.sign(SIGNATURE, &json)?;
        let encrypted = keys::encrypt(recipients, &[&json, &b"\n"[..], signature.as_bytes()].concat())?;
        self.blobs.insert(0, self.scratch.blob(&encrypted)?);
        Ok(Batch {
            commit: self.scratch.commit(&self.blobs, parent)?,
            signer: keys.public_key().to_owned(),
            digest: disk::sha256_hex(&json),
            bytes: encrypted.len() as u64 + self.header.part_bytes,
            header: self.header,
        })
    }
}

impl Batch {
    pub fn open(scratch: &Scratch, commit: Oid, reader: &Identity) -> Attempt<Self> {
        let encrypted = scratch.file(commit, 0)?;
        let plain = decrypt(reader, &encrypted)?;
        let (json, signature) = plain.split_at(memchr::memchr(b'\n', &plain).unwrap_or(0));
        let signer = identity::signer_of(SIGNATURE, json, signature.trim_ascii_start())
            .ok_or_else(|| Fault::invalid("a signature is not valid"))?;
        let header: Header = serde_json::from_slice(json).map_err(Fault::invalid)?;
        if header.format > FORMAT {
            return Err(Error::Conflict("a later release has synced there; upgrade Souveraine".into()).into());
        }
        let bytes = header.part_bytes.saturating_add(encrypted.len() as u64);
        Ok(Self { commit, header, signer, digest: disk::sha256_hex(json), bytes })
    }

    /// Calls `take` with the name and the content of each item.
    pub fn read_items(
        &self,
        scratch: &Scratch,
        mut take: impl FnMut(&str, Vec<u8>) -> Result<()>,
    ) -> Attempt<()> {
        let mut item: Option<(String, Vec<u8>)> = None;
        for index in 0..self.header.parts.len() {
            let part = self.part(scratch, index)?;
            let mut archive = tar::Archive::new(GzDecoder::new(&part[..]).take(MAX_PART_BYTES));
            for entry in archive.entries().map_err(Fault::invalid)? {
                let mut entry = entry.map_err(Fault::invalid)?;
                let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
                if let Some((name, content)) = item.take_if(|(earlier, _)| *earlier != name) {
                    take(&name, content)?;
                }
                entry.read_to_end(&mut item.get_or_insert((name, Vec::new())).1).map_err(Fault::invalid)?;
            }
        }
        Ok(item.map_or(Ok(()), |(name, content)| take(&name, content))?)
    }

    fn part(&self, scratch: &Scratch, index: usize) -> Attempt<Vec<u8>> {
        let encrypted = scratch.file(self.commit, index + 1)?;
        if disk::sha256_hex(&encrypted) != self.header.parts[index] {
            return Err(Fault::invalid("a file is not the one that was signed"));
        }
        decrypt(&self.header.key.parse().map_err(Fault::invalid)?, &encrypted)
    }
}

pub fn decrypt(identity: &Identity, encrypted: &[u8]) -> Attempt<Vec<u8>> {
    age::decrypt(identity, encrypted).map_err(|error| match error {
        age::DecryptError::NoMatchingKeys => Fault::NotForUs,
        _ => Fault::invalid("a file cannot be decrypted"),
    })
}

#[cfg(test)]
#[path = "../../../testing/fuzz/batches.rs"]
mod fuzz;
