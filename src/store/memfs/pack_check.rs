//! Finds damaged packs, and saves what can still be read of one.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use flate2::bufread::ZlibDecoder;
use git2::{ErrorClass, Indexer, Repository};
use sha1::{Digest, Sha1};

use super::damaged_dir;
use super::pack_writer::{self, HEADER_BYTES, OFFSET_DELTA};
use crate::base::disk::{self, At};
use crate::base::protocol::Result;

const CHECKSUM_BYTES: usize = 20;
const REFERENCE_DELTA: u8 = 7;

fn packs(git_dir: &Path) -> io::Result<Vec<PathBuf>> {
    let files = disk::children(&git_dir.join("objects/pack"))?;
    Ok(files.into_iter().filter(|file| disk::is_visible_with(file, "pack")).collect())
}

/// Whether some pack does not end in the checksum that its index has for it, as when either is cut short.
pub fn has_torn_pack(git_dir: &Path) -> bool {
    packs(git_dir).unwrap_or_default().iter().any(|pack| is_torn(pack).unwrap_or(false))
}

fn is_torn(pack: &Path) -> io::Result<bool> {
    let checksum = |path: &Path, from_end: usize| {
        let file = File::open(path).at(path)?;
        let start = file.metadata()?.len().checked_sub(from_end as u64);
        let mut checksum = [0; CHECKSUM_BYTES];
        start.map(|start| file.read_exact_at(&mut checksum, start).map(|()| checksum)).transpose()
    };
    let own = checksum(pack, CHECKSUM_BYTES)?;
    Ok(own.is_none() || own != checksum(&pack.with_extension("idx"), 2 * CHECKSUM_BYTES)?)
}

/// Returns the packs that are torn, or whose index is missing or damaged. git cannot open those at all.
pub fn damaged_packs(git_dir: &Path) -> Result<Vec<PathBuf>> {
    let mut damaged = Vec::new();
    for pack in packs(git_dir)? {
        let index = pack.with_extension("idx");
        if !index.exists() {
            // A new pack is put in place just before its index.
            std::thread::sleep(std::time::Duration::from_millis(250));
        }
        let index = disk::optional(fs::read(&index)).at(&index)?.unwrap_or_default();
        let (body, checksum) = index.split_at(index.len().saturating_sub(CHECKSUM_BYTES));
        let is_intact = *Sha1::digest(body) == *checksum && disk::optional(is_torn(&pack))? != Some(true);
        // `git repack` may have just deleted it.
        damaged.extend((!is_intact && pack.exists()).then_some(pack));
    }
    Ok(damaged)
}

/// Replaces a damaged pack by one of the entries that come before the damage. The old one is set aside only once
/// the new one is on disk, so a full disk or a crash loses nothing more.
pub fn salvage(git: &Repository, pack: &Path) -> Result<()> {
    let dir = git.path().join("objects/pack");
    let scratch =
        tempfile::Builder::new().prefix("tmp_salvage_").tempdir_in(git.path().join("objects")).at(&dir)?;
    let objects = git.odb()?;
    let mut indexer = Indexer::new(Some(&objects), scratch.path(), 0o400, false)?;
    indexer.write_all(&intact_part(&fs::read(pack).at(pack)?))?;
    match indexer.commit() {
        Err(error) if matches!(error.class(), ErrorClass::Os | ErrorClass::NoMemory) => {
            return Err(error.into());
        }
        // The base of a delta was in the part that is gone.
        Err(_) => {}
        Ok(name) => {
            // Its own name may be that of the damaged pack.
            let new = dir.join(format!("pack-{}", uuid::Uuid::new_v4().simple()));
            for extension in ["pack", "idx"] {
                let file = scratch.path().join(format!("pack-{name}.{extension}"));
                disk::sync(&file).and_then(|()| disk::relocate(&file, &new.with_extension(extension)))?;
            }
        }
    }
    let is_its_own =
        |file: &PathBuf| file.file_stem() == pack.file_stem() || file.ends_with("multi-pack-index");
    disk::children(&dir)?
        .into_iter()
        .filter(is_its_own)
        .try_for_each(|file| damaged_dir::set_aside(git.path(), &file))
}

pub fn intact_part(old: &[u8]) -> Vec<u8> {
    let entries = old.get(HEADER_BYTES..).unwrap_or_default();
    let (mut rest, mut count) = (entries, 0);
    while let Some(after) = skip_entry(rest) {
        (rest, count) = (after, count + 1);
    }
    let mut new = pack_writer::header(count);
    new.extend_from_slice(&entries[..entries.len() - rest.len()]);
    new.extend_from_slice(&Sha1::digest(&new));
    new
}

/// Returns what follows the first entry, if that is whole.
fn skip_entry(entries: &[u8]) -> Option<&[u8]> {
    fn skip_number(bytes: &[u8]) -> Option<&[u8]> {
        bytes.get(bytes.iter().position(|byte| byte & 0x80 == 0)? + 1..)
    }
    let after_size = skip_number(entries)?;
    let body = match entries[0] >> 4 & 7 {
        1..=4 => after_size,
        OFFSET_DELTA => skip_number(after_size)?,
        REFERENCE_DELTA => after_size.get(CHECKSUM_BYTES..)?,
        _ => return None,
    };
    let mut decoder = ZlibDecoder::new(body);
    io::copy(&mut decoder, &mut io::sink()).ok()?;
    // A stream that is cut short ends with the file, where a whole pack has its checksum.
    Some(decoder.into_inner()).filter(|rest| !rest.is_empty())
}
