//! Writes a git pack and its index in one pass, with each object as a delta of the one before it if that pays.
//!
//! libgit2 searches for the best delta of every object, and then unpacks them all again for the index. That takes
//! minutes for some years of history, and is needless here: `walk` brings the versions of a path in order.

use std::fs::Permissions;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use flate2::write::ZlibEncoder;
use git2::{ObjectType, Oid};
use rustc_hash::FxHashMap;
use sha1::{Digest, Sha1};
use tempfile::NamedTempFile;

use super::delta;
use crate::base::disk::{self, At};
use crate::base::protocol::Result;
use crate::base::text;

pub const HEADER_BYTES: usize = 12;
pub const OFFSET_DELTA: u8 = 6;
/// The longest chain of deltas, as in git. Reading an object applies every delta of its chain.
const MAX_CHAIN: usize = 50;
/// A wide folder has a version for each change in it, and its whole copies would be most of a pack. Versions are
/// read in order, which takes no longer with a long chain, if libgit2 caches the bases. It does up to 1 MiB.
const MAX_TREE_CHAIN: usize = 250;
const MAX_CACHED_BYTES: usize = 1 << 20;
const MIN_COMPRESSED_BYTES: usize = 256;
/// A larger file is most likely a picture or an archive, whose versions share nothing.
const MAX_BASE_BYTES: usize = 4 << 20;

pub struct PackWriter<W: Write> {
    file: BufWriter<W>,
    length: u64,
    /// The offset and the CRC-32 of each entry.
    entries: FxHashMap<Oid, (u64, u32)>,
    previous: Option<Base>,
    compressor: ZlibEncoder<Vec<u8>>,
    /// It only frames the data as zlib does.
    copier: ZlibEncoder<Vec<u8>>,
}

struct Base {
    kind: ObjectType,
    data: Vec<u8>,
    offset: u64,
    chain: usize,
}

pub fn header(count: usize) -> Vec<u8> {
    [*b"PACK", 2_u32.to_be_bytes(), (count as u32).to_be_bytes()].concat()
}

impl<W: Read + Write + Seek> PackWriter<W> {
    pub fn new(file: W) -> Result<Self> {
        let mut file = BufWriter::with_capacity(1 << 16, file);
        file.write_all(&header(0))?;
        let [copier, compressor] =
            [0, 2].map(|level| ZlibEncoder::new(Vec::new(), flate2::Compression::new(level)));
        Ok(Self {
            file,
            length: HEADER_BYTES as u64,
            entries: FxHashMap::default(),
            previous: None,
            compressor,
            copier,
        })
    }

    pub fn add(&mut self, id: Oid, kind: ObjectType, data: &[u8]) -> Result<()> {
        if self.entries.contains_key(&id) {
            return Ok(());
        }
        let offset = self.length;
        let is_cached_tree = kind == ObjectType::Tree && data.len() <= MAX_CACHED_BYTES;
        let max_chain = if is_cached_tree { MAX_TREE_CHAIN } else { MAX_CHAIN };
        let base = self.previous.take().filter(|base| base.kind == kind && base.chain < max_chain);
        let delta = base.and_then(|base| Some((delta::encode(&base.data, data)?, base)));
        let (head, body, chain) = match &delta {
            Some((delta, base)) => {
                let head = [entry_header(OFFSET_DELTA, delta.len()), distance(offset - base.offset)].concat();
                (head, &delta[..], base.chain + 1)
            }
            None => (entry_header(kind.raw() as u8, data.len()), data, 0),
        };
        // A commit is mostly hashes and a signature, and a small delta is too short to shrink.
        let shrinks = kind != ObjectType::Commit && body.len() >= MIN_COMPRESSED_BYTES;
        let encoder = if shrinks { &mut self.compressor } else { &mut self.copier };
        encoder.write_all(body)?;
        let entry = [head, encoder.reset(Vec::new())?].concat();
        self.file.write_all(&entry)?;
        self.length += entry.len() as u64;
        self.entries.insert(id, (offset, crc32fast::hash(&entry)));
        // Commits stay whole, so that reading the log is quick.
        if kind != ObjectType::Commit && data.len() <= MAX_BASE_BYTES {
            self.previous = Some(Base { kind, data: data.to_vec(), offset, chain });
        }
        Ok(())
    }

    /// Completes the pack, and returns it without an index.
    pub fn finish(mut self) -> Result<W> {
        self.seal()?;
        Ok(self.file.into_inner().map_err(io::Error::from)?)
    }

    /// Writes the number of entries into the header, and appends and returns the checksum.
    fn seal(&mut self) -> io::Result<Vec<u8>> {
        self.file.rewind()?;
        self.file.write_all(&header(self.entries.len()))?;
        self.file.rewind()?;
        let (mut hash, mut buffer) = (Sha1::new(), vec![0; 1 << 16]);
        while let count @ 1.. = self.file.get_mut().read(&mut buffer)? {
            hash.update(&buffer[..count]);
        }
        let checksum = hash.finalize().to_vec();
        self.file.write_all(&checksum).and_then(|()| self.file.flush()).map(|()| checksum)
    }
}

impl PackWriter<NamedTempFile> {
    pub fn begin(dir: &Path) -> Result<Self> {
        Self::new(draft_in(dir)?)
    }

    /// Puts the pack and its index durably into `dir`. Returns their name, unless the pack is empty.
    pub fn install(mut self, dir: &Path) -> Result<Option<String>> {
        if self.entries.is_empty() {
            return Ok(None);
        }
        let checksum = self.seal().at(dir)?;
        let name = format!("pack-{}", text::hex(&checksum));
        let mut index = draft_in(dir)?;
        index.write_all(&index_of(self.entries.into_iter().collect(), &checksum))?;
        // git looks for the index, so that comes last.
        for (draft, extension) in [(self.file.into_parts().0, "pack"), (index, "idx")] {
            let file = dir.join(&name).with_extension(extension);
            draft.as_file().sync_data().and_then(|()| Ok(draft.persist(&file)?)).at(&file)?;
            disk::sync(dir)?;
        }
        Ok(Some(name))
    }
}

/// Creates a read-only temporary file, named so that git takes it for one of its own.
pub fn draft_in(dir: &Path) -> Result<NamedTempFile> {
    disk::create_dirs(dir)?;
    let mut builder = tempfile::Builder::new();
    Ok(builder.prefix("tmp_obj_").permissions(Permissions::from_mode(0o400)).tempfile_in(dir).at(dir)?)
}

fn entry_header(kind: u8, size: usize) -> Vec<u8> {
    let mut header = vec![kind << 4 | (size & 0xf) as u8];
    if size > 0xf {
        header[0] |= 0x80;
        delta::push_varint(&mut header, size >> 4);
    }
    header
}

/// Encodes how far before a delta its base begins: 7 bits a byte, the highest first, each but the last less one.
fn distance(mut bytes: u64) -> Vec<u8> {
    let mut encoded = vec![(bytes & 0x7f) as u8];
    while bytes > 0x7f {
        bytes = (bytes >> 7) - 1;
        encoded.insert(0, 0x80 | (bytes & 0x7f) as u8);
    }
    encoded
}

/// Returns a pack's index, in version 2 of that format.
fn index_of(mut entries: Vec<(Oid, (u64, u32))>, pack_checksum: &[u8]) -> Vec<u8> {
    /// Marks an offset as a position in the table of 64-bit offsets.
    const LARGE: u32 = 1 << 31;
    entries.sort_unstable_by(|(a, _), (b, _)| a.as_bytes().cmp(b.as_bytes()));
    let mut index = b"\xfftOc\0\0\0\x02".to_vec();
    for first in 0..=u8::MAX {
        index.extend((entries.partition_point(|(id, _)| id.as_bytes()[0] <= first) as u32).to_be_bytes());
    }
    for (id, _) in &entries {
        index.extend_from_slice(id.as_bytes());
    }
    index.extend(entries.iter().flat_map(|(_, (_, crc))| crc.to_be_bytes()));
    let mut large = Vec::new();
    for (_, (offset, _)) in entries {
        if offset < u64::from(LARGE) {
            index.extend((offset as u32).to_be_bytes());
        } else {
            index.extend((LARGE | large.len() as u32).to_be_bytes());
            large.push(offset.to_be_bytes());
        }
    }
    index.extend(large.as_flattened().iter().chain(pack_checksum));
    let checksum = Sha1::digest(&index);
    [&index[..], &checksum].concat()
}
