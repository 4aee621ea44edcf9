//! An append-only file of JSON lines. What `append` acknowledged survives a kill or a power cut.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::base::disk::{self, At};

const OPEN_FILES: &str = "/proc/self/fd";
const CHUNK: u64 = 64 * 1024;

pub struct Lines {
    file: File,
    path: PathBuf,
}

impl Lines {
    /// Opens or creates the file, and repairs a last line that a crash truncated.
    pub fn open(path: &Path) -> io::Result<Self> {
        let is_new = !path.exists();
        path.parent().map_or(Ok(()), disk::create_dirs)?;
        let file = appending().read(true).open(path).at(path)?;
        if is_new {
            disk::sync_parent(path)?;
        }
        let mut lines = Self { file, path: path.to_owned() };
        lines.repair_last_line().at(path)?;
        Ok(lines)
    }

    /// Returns a path that stays valid while this file is open, even if the file exists only in RAM.
    pub fn lasting_path(&self) -> PathBuf {
        if self.path.starts_with(OPEN_FILES) { path_of(&self.file) } else { self.path.clone() }
    }

    /// Writes all of `values` or none.
    pub fn append(&mut self, values: &[impl Serialize]) -> io::Result<()> {
        let mut bytes = Vec::new();
        for value in values {
            serde_json::to_writer(&mut bytes, value)?;
            bytes.push(b'\n');
        }
        self.append_bytes(&bytes)
    }

    /// Like `append`, for whole lines that are JSON already.
    pub fn append_bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        let length = self.file.metadata().at(&self.path)?.len();
        let written = self.file.write_all(bytes).and_then(|()| self.file.sync_data());
        if written.is_err() {
            // A full disk can leave half a line, which would corrupt the next one.
            let _ = self.file.set_len(length);
        }
        written.at(&self.path)
    }

    /// Moves a truncated last line, which was never acknowledged, to `NAME.torn` to keep the file valid.
    fn repair_last_line(&mut self) -> io::Result<()> {
        let Some(tail) = Backwards::open(&self.path)?.next().transpose()? else { return Ok(()) };
        if tail.is_empty() {
            return Ok(());
        }
        if serde_json::from_slice::<serde::de::IgnoredAny>(&tail).is_ok() {
            return self.file.write_all(b"\n");
        }
        let torn = self.path.with_added_extension("torn");
        let mut file = appending().open(&torn)?;
        file.write_all(&[&tail[..], b"\n"].concat())?;
        file.sync_data().and_then(|()| disk::sync_parent(&torn))?;
        self.file.set_len(self.file.metadata()?.len() - tail.len() as u64)
    }
}

pub fn path_of(file: &impl AsRawFd) -> PathBuf {
    Path::new(OPEN_FILES).join(file.as_raw_fd().to_string())
}

fn appending() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.create(true).append(true).mode(0o600);
    options
}

/// A file's lines from last to first, so that reading the end of a long file costs only the end.
/// The first item is what follows the last newline, and so is usually empty.
pub struct Backwards {
    file: File,
    /// The number of bytes in the file before `buffer`.
    unread: u64,
    buffer: Option<Vec<u8>>,
}

impl Backwards {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path).at(path)?;
        Ok(Self { unread: file.metadata().at(path)?.len(), file, buffer: Some(Vec::new()) })
    }

    /// Takes the file to end at this offset, unless it is shorter.
    #[must_use]
    pub fn ending_at(self, end: u64) -> Self {
        Self { unread: self.unread.min(end), ..self }
    }

    /// Returns the offset at which the line that was read last begins.
    pub fn offset(&self) -> u64 {
        self.buffer.as_ref().map_or(0, |before| self.unread + before.len() as u64 + 1)
    }
}

impl Iterator for Backwards {
    type Item = io::Result<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut buffer = self.buffer.take()?;
        loop {
            if let Some(end) = memchr::memrchr(b'\n', &buffer) {
                let line = buffer.split_off(end + 1);
                buffer.pop();
                self.buffer = Some(buffer);
                return Some(Ok(line));
            }
            if self.unread == 0 {
                return Some(Ok(buffer));
            }
            let size = self.unread.min(CHUNK.max(buffer.len() as u64));
            self.unread -= size;
            let mut chunk = vec![0; size as usize];
            if let Err(error) = self.file.read_exact_at(&mut chunk, self.unread) {
                return Some(Err(error));
            }
            chunk.append(&mut buffer);
            buffer = chunk;
        }
    }
}
