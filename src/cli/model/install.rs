//! Installs a model into `models/`. The file gets its final name only once it is complete and verified.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use indicatif::HumanBytes;
use reqwest::StatusCode;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::hub::{Hub, RemoteFile, is_projector};
use crate::base::config::Settings;
use crate::base::disk::{self, At};
use crate::bifrost::{LOCAL, library};
use crate::cli::output::{self, Output, bytes_bar};

const DEFAULT: &str = "Qwen/Qwen3-4B-GGUF/Qwen3-4B-Q4_K_M.gguf";
const DEFAULT_FOR_SMALL_MACHINES: &str = "Qwen/Qwen3-1.7B-GGUF/Qwen3-1.7B-Q8_0.gguf";
/// This is just under the total RAM that a machine with 8 GB reports.
const SMALL_MACHINE_BYTES: u64 = 7_000_000_000;

pub async fn chat_model(
    settings: &Settings,
    source: Option<String>,
    sha256: Option<String>,
    projector: Option<String>,
    output: Output,
) -> Result<()> {
    let source = source.unwrap_or_else(|| default_source().into());
    ensure!(
        !is_projector(Path::new(&source).file_name().unwrap_or_default().to_str().unwrap_or_default()),
        "{source} is a projector, and not a model; install its model, and give this as --projector"
    );
    let (file, sha256) = gguf(settings, &source, sha256, &settings.folder.models()).await?;
    let projector = match projector {
        None if !is_local(&source) => Hub::new(&settings.environment)?.projector(&source).await?,
        given => given,
    };
    if let Some(projector) = projector {
        // Until it has its own name, it lies where it cannot be taken for a model.
        let dir = settings.folder.models().join("partial");
        let (copy, _) = gguf(settings, &projector, None, &dir).await?;
        disk::relocate(&copy, &library::projector(&file))?;
        let _ = fs::remove_dir(dir);
    }
    let name = format!("{LOCAL}:{}", library::name(&file));
    let bifrost = &settings.config.bifrost;
    output.show(&json!({"name": name, "path": file, "sha256": sha256}), |_| {
        match (&bifrost.base_url, &bifrost.primary_model) {
            (None, None) => format!("Installed {name}, which your agent now uses."),
            _ => format!("Installed {name}. To talk with it: souveraine model use {name}"),
        }
    })
}

/// Copies or downloads a GGUF file into `dir`. Returns its path and its checksum.
pub async fn gguf(
    settings: &Settings,
    source: &str,
    sha256: Option<String>,
    dir: &Path,
) -> Result<(PathBuf, String)> {
    disk::create_dirs(dir)?;
    let (part, hub_sha256) = if is_local(source) {
        (copy(Path::new(source), dir)?, None)
    } else {
        let hub = Hub::new(&settings.environment)?;
        let file = hub.find(source).await?;
        (download(&hub, &file, dir).await?, Some(file.sha256))
    };
    part.finish(sha256.iter().chain(&hub_sha256))
}

pub fn is_local(source: &str) -> bool {
    Path::new(source).exists() || source.starts_with('/')
}

/// Downloads a file that is only needed for a while, and returns its verified content. An interrupted download
/// resumes from what it left in `dir`.
pub async fn fetch(hub: &Hub, remote: &RemoteFile, dir: &Path) -> Result<Vec<u8>> {
    let part = download(hub, remote, dir).await?;
    let content = fs::read(&part.path).at(&part.path)?;
    fs::remove_file(&part.path).at(&part.path)?;
    check(&remote.name, &content, Some(&remote.sha256)).map(|()| content)
}

pub fn check(name: &str, content: &[u8], sha256: Option<&str>) -> Result<()> {
    let Some(expected) = sha256 else { return Ok(()) };
    let actual = disk::sha256_hex(content);
    ensure!(
        expected.trim().eq_ignore_ascii_case(&actual),
        "the checksum (SHA-256) of {name} is {actual}, not {expected}"
    );
    Ok(())
}

fn default_source() -> &'static str {
    let machine = rustix::system::sysinfo();
    let memory = machine.totalram as f64 * f64::from(machine.mem_unit);
    if memory < SMALL_MACHINE_BYTES as f64 { DEFAULT_FOR_SMALL_MACHINES } else { DEFAULT }
}

/// A partly written model file, locked against a concurrent install.
struct PartialFile {
    file: File,
    path: PathBuf,
    target: PathBuf,
}

impl PartialFile {
    /// Opens the partial file. Its name includes `version`, so that a download never resumes a different
    /// file.
    fn open(dir: &Path, name: &Path, version: &str) -> Result<Self> {
        let target = dir.join(format!("{}.gguf", library::name(name)));
        let path = target.with_added_extension(format!("{version}.part"));
        let file = OpenOptions::new().create(true).append(true).open(&path).at(&path)?;
        file.try_lock().ok().context("another command is installing this model")?;
        Ok(Self { file, path, target })
    }

    fn finish<'a>(self, mut expected: impl Iterator<Item = &'a String>) -> Result<(PathBuf, String)> {
        let sha256 = checksum(&self.path).at(&self.path)?;
        let mut magic = Vec::new();
        File::open(&self.path)?.take(4).read_to_end(&mut magic)?;
        let problem = match expected.find(|expected| !expected.trim().eq_ignore_ascii_case(&sha256)) {
            Some(expected) => format!("its checksum (SHA-256) is {sha256}, not {expected}"),
            None if magic != b"GGUF" => "it is not a GGUF file".to_owned(),
            None => {
                self.file.sync_all()?;
                disk::relocate(&self.path, &self.target)?;
                return Ok((self.target, sha256));
            }
        };
        fs::remove_file(&self.path).at(&self.path)?;
        bail!("{} was not installed: {problem}", library::name(&self.target))
    }
}

fn copy(source: &Path, dir: &Path) -> Result<PartialFile> {
    ensure!(source.is_file(), "{} is not a file", source.display());
    let from = File::open(source).at(source)?;
    let mut part = PartialFile::open(dir, source, "copy")?;
    part.file.set_len(0)?;
    let mut from =
        bytes_bar("Copying", from.metadata()?.len()).wrap_read(io::BufReader::with_capacity(1 << 20, from));
    io::copy(&mut from, &mut part.file).at(&part.path)?;
    Ok(part)
}

async fn download(hub: &Hub, remote: &RemoteFile, dir: &Path) -> Result<PartialFile> {
    let mut part = PartialFile::open(dir, remote.name.as_ref(), &remote.sha256[..12])?;
    let downloaded = part.file.metadata()?.len();
    if downloaded >= remote.size {
        return Ok(part);
    }
    let resumed =
        if downloaded > 0 { format!(", resuming at {}", HumanBytes(downloaded)) } else { String::new() };
    output::note(&format!("Downloading {} ({}{resumed}).", remote.name, HumanBytes(remote.size)));
    let mut response = hub.download(remote, downloaded).await?;
    if response.status() != StatusCode::PARTIAL_CONTENT {
        part.file.set_len(0)?;
    }
    let progress = bytes_bar("Downloading", remote.size).with_position(part.file.metadata()?.len());
    while progress.position() < remote.size {
        let chunk = response
            .chunk()
            .await
            .ok()
            .flatten()
            .context("the download was interrupted; run this again to resume it")?;
        part.file.write_all(&chunk).at(&part.path)?;
        progress.inc(chunk.len() as u64);
    }
    Ok(part)
}

fn checksum(path: &Path) -> io::Result<String> {
    let file = File::open(path)?;
    let mut hasher = Sha256::new();
    let mut buffer = vec![0; 1 << 20];
    let mut file = bytes_bar("Checking", file.metadata()?.len()).wrap_read(file);
    while let count @ 1.. = file.read(&mut buffer)? {
        hasher.update(&buffer[..count]);
    }
    Ok(crate::base::text::hex(&hasher.finalize()))
}
