//! A log file that rotates when it is full. The files are `NAME`, `NAME.1` and so on, newest first.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use crate::base::disk::{self, At};

pub struct RotatingFile {
    path: PathBuf,
    max_bytes: u64,
    /// The number of files to keep, including the current one.
    max_files: u32,
    file: Option<File>,
}

impl RotatingFile {
    pub fn new(path: PathBuf, max_bytes: u64, max_files: u32) -> Self {
        Self { path, max_bytes, max_files, file: None }
    }

    pub fn open(&mut self) -> io::Result<&mut File> {
        match &mut self.file {
            Some(file) => Ok(file),
            closed => {
                self.path.parent().map_or(Ok(()), disk::create_dirs)?;
                let file = OpenOptions::new().create(true).append(true).mode(0o600).open(&self.path);
                Ok(closed.insert(file.at(&self.path)?))
            }
        }
    }

    pub fn append(&mut self, line: &[u8]) -> io::Result<()> {
        let size = self.open()?.metadata()?.len();
        if size > 0 && size + line.len() as u64 > self.max_bytes {
            self.rotate()?;
        }
        self.open()?.write_all(line)
    }

    fn rotate(&mut self) -> io::Result<()> {
        self.file = None;
        let name = |age: u32| {
            if age == 0 { self.path.clone() } else { self.path.with_added_extension(age.to_string()) }
        };
        let oldest = (0..u32::MAX).take_while(|age| name(*age).exists()).last().unwrap_or(0);
        for age in (0..=oldest).rev() {
            if age + 1 < self.max_files {
                fs::rename(name(age), name(age + 1))?;
            } else {
                disk::optional(fs::remove_file(name(age)))?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_newest_lines_in_at_most_max_files() {
        let dir = tempfile::tempdir().unwrap();
        let mut log = RotatingFile::new(dir.path().join("log"), 4, 3);
        for line in 1..=9 {
            log.append(format!("{line}\n").as_bytes()).unwrap();
        }
        let files = disk::children(dir.path()).unwrap();
        let contents: Vec<_> = files.iter().map(|file| fs::read_to_string(file).unwrap()).collect();
        assert_eq!(contents, ["9\n", "7\n8\n", "5\n6\n"]);
    }
}
