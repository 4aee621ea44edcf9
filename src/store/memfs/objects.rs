//! Writes git objects durably. libgit2 would compress each tree, and fsync each object before it writes the next.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::ZlibEncoder;
use git2::{ObjectType, Odb, OdbLookupFlags, Oid, Repository};
use sha1::{Digest, Sha1};
use tempfile::NamedTempFile;

use super::pack_writer::{PackWriter, draft_in};
use crate::base::disk::{self, At};
use crate::base::protocol::Result;

/// More files than this are stored as one pack, which takes two fsyncs and not two for each.
const MAX_LOOSE_FILES: usize = 32;

/// Where new objects go.
pub trait Sink {
    fn write(&mut self, kind: ObjectType, data: &[u8]) -> Result<Oid>;
}

/// Stores nothing, and only computes the ids.
pub struct DryRun;

impl Sink for DryRun {
    fn write(&mut self, kind: ObjectType, data: &[u8]) -> Result<Oid> {
        id_of(kind, data)
    }
}

pub fn id_of(kind: ObjectType, data: &[u8]) -> Result<Oid> {
    Ok(Oid::from_bytes(&Sha1::new_with_prefix(header(kind, data)).chain_update(data).finalize())?)
}

fn header(kind: ObjectType, data: &[u8]) -> String {
    format!("{} {}\0", kind.str(), data.len())
}

/// New objects for a repository. They can be read once `finish` has returned.
pub struct Batch<'a> {
    dir: PathBuf,
    objects: Odb<'a>,
    /// Each loose object's temporary file, and where it belongs.
    drafts: Vec<(NamedTempFile, PathBuf)>,
    pack: Option<PackWriter<NamedTempFile>>,
}

impl<'a> Batch<'a> {
    /// Begins a batch for a change to this many files.
    pub fn new(git: &'a Repository, files: usize) -> Result<Self> {
        let dir = git.path().join("objects");
        let pack = (files > MAX_LOOSE_FILES).then(|| PackWriter::begin(&dir.join("pack"))).transpose()?;
        Ok(Self { dir, objects: git.odb()?, drafts: Vec::new(), pack })
    }

    /// Begins a batch for a whole history.
    pub fn packed(git: &'a Repository) -> Result<Self> {
        Self::new(git, usize::MAX)
    }

    pub fn finish(self) -> Result<()> {
        if let Some(pack) = self.pack {
            pack.install(&self.dir.join("pack"))?;
        }
        let mut folders = BTreeSet::new();
        for (draft, file) in &self.drafts {
            draft.as_file().sync_data().at(file)?;
        }
        for (draft, file) in self.drafts {
            draft.persist(&file).map_err(std::io::Error::from).at(&file)?;
            folders.extend(file.parent().map(Path::to_owned));
        }
        Ok(folders.iter().try_for_each(|folder| disk::sync(folder))?)
    }
}

impl Sink for Batch<'_> {
    fn write(&mut self, kind: ObjectType, data: &[u8]) -> Result<Oid> {
        let id = id_of(kind, data)?;
        if kind != ObjectType::Commit && self.objects.exists_ext(id, OdbLookupFlags::NO_REFRESH) {
            return Ok(id);
        }
        if let Some(pack) = &mut self.pack {
            return pack.add(id, kind, data).map(|()| id);
        }
        let name = id.to_string();
        let folder = self.dir.join(&name[..2]);
        let draft = draft_in(&folder)?;
        compress(draft.as_file(), kind, data).at(&folder)?;
        self.drafts.push((draft, folder.join(&name[2..])));
        Ok(id)
    }
}

fn compress(file: &File, kind: ObjectType, data: &[u8]) -> std::io::Result<()> {
    // Half of a tree is hashes, which do not shrink, and the next repack turns it into a small delta anyway.
    let level = if kind == ObjectType::Tree { Compression::none() } else { Compression::fast() };
    let mut encoder = ZlibEncoder::new(file, level);
    encoder.write_all(header(kind, data).as_bytes())?;
    encoder.write_all(data)?;
    encoder.finish().map(drop)
}
