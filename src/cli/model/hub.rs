//! Finds a model's files on Hugging Face, with the size and checksum that the hub states for them.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reqwest::{Client, RequestBuilder, Response, StatusCode, Url};
use serde::Deserialize;

use crate::base::config::Environment;
use crate::base::text;

const HUB: &str = "https://huggingface.co";
/// The quantisation to pick when a repository offers several. It is the usual balance of size and quality.
const PREFERRED: &str = "q4_k_m";
pub const WEIGHTS: &str = "model.safetensors";
const MAX_SMALL_FILE_BYTES: usize = 64 << 20;

pub struct Hub {
    client: Client,
    base: Url,
    token: Option<String>,
}

pub struct RemoteFile {
    pub name: String,
    pub url: Url,
    pub size: u64,
    pub sha256: String,
}

#[derive(Deserialize)]
struct TreeEntry {
    path: String,
    lfs: Option<Lfs>,
}

#[derive(Deserialize)]
struct Lfs {
    oid: String,
    size: u64,
}

impl Hub {
    pub fn new(environment: &Environment) -> Result<Self> {
        let base =
            environment.get("HF_ENDPOINT").unwrap_or(HUB).parse().context("HF_ENDPOINT is not a URL")?;
        let client = crate::base::http::client()
            .connect_timeout(Duration::from_secs(15))
            .read_timeout(Duration::from_mins(5));
        Ok(Self { client: client.build()?, base, token: environment.get("HF_TOKEN").map(str::to_owned) })
    }

    /// Looks up a model file. `source` is `OWNER/REPO`, `OWNER/REPO/FILE.gguf`, or the file's URL on the hub.
    pub async fn find(&self, source: &str) -> Result<RemoteFile> {
        let (repo, revision, file) = parse(source)?;
        let entries = self.list(&repo, revision, &file[..file.len().saturating_sub(1)]).await?;
        let (path, lfs) = choose(entries, &file.join("/")).with_context(|| repo.join("/"))?;
        self.remote_file(&repo, revision, &path, lfs)
    }

    /// Returns, as a source, the projector that lies beside a model, if there is one.
    pub async fn projector(&self, source: &str) -> Result<Option<String>> {
        let (repo, revision, file) = parse(source)?;
        let entries = self.list(&repo, revision, &file[..file.len().saturating_sub(1)]).await?;
        let projectors = entries.into_iter().filter(|entry| entry.is_gguf() && is_projector(&entry.path));
        let smallest = projectors.filter_map(|entry| Some((entry.lfs?.size, entry.path))).min();
        Ok(smallest.map(|(_, path)| format!("{}/resolve/{revision}/{path}", repo.join("/"))))
    }

    /// Looks up a large file of any type, given as `OWNER/REPO/PATH`.
    pub async fn file(&self, source: &str) -> Result<RemoteFile> {
        let (repo, revision, file) = parse(source)?;
        let entries = self.list(&repo, revision, &file[..file.len().saturating_sub(1)]).await?;
        let path = file.join("/");
        let lfs = entries.into_iter().find(|entry| entry.path == path).and_then(|entry| entry.lfs);
        self.remote_file(
            &repo,
            revision,
            &path,
            lfs.with_context(|| format!("{} has no {path}", repo.join("/")))?,
        )
    }

    /// Returns the weights of the repository `OWNER/REPO` as safetensors, unless it has none, or has a GGUF file.
    pub async fn weights(&self, source: &str) -> Result<Option<RemoteFile>> {
        let repo = repo_of(source);
        let entries = if repo.len() == 2 { self.list(&repo, "main", &[]).await? } else { Vec::new() };
        if entries.iter().any(TreeEntry::is_gguf) {
            return Ok(None);
        }
        let lfs = entries.into_iter().find(|entry| entry.path == WEIGHTS).and_then(|entry| entry.lfs);
        lfs.map(|lfs| self.remote_file(&repo, "main", WEIGHTS, lfs)).transpose()
    }

    /// Returns a small file of the repository `OWNER/REPO`.
    pub async fn read(&self, source: &str, path: &str) -> Result<Vec<u8>> {
        let url = self.url(&[repo_of(source), vec!["resolve", "main"], path.split('/').collect()].concat());
        read_small(self.get(url), path).await
    }

    async fn list(&self, repo: &[&str], revision: &str, folder: &[&str]) -> Result<Vec<TreeEntry>> {
        let listing = self.get(self.url(&[&["api", "models"], repo, &["tree", revision], folder].concat()));
        serde_json::from_slice(&read_small(listing, &repo.join("/")).await?)
            .context("the hub's listing is malformed")
    }

    fn remote_file(&self, repo: &[&str], revision: &str, path: &str, lfs: Lfs) -> Result<RemoteFile> {
        let path: Vec<_> = path.split('/').collect();
        ensure!(crate::base::disk::is_sha256_hex(lfs.oid.as_bytes()), "the hub gave no checksum");
        Ok(RemoteFile {
            name: path.last().copied().unwrap_or_default().to_owned(),
            url: self.url(&[repo, &["resolve", revision], &path].concat()),
            size: lfs.size,
            sha256: lfs.oid,
        })
    }

    /// Requests the file from `offset` on. A server that ignores the range answers 200 with the whole file.
    pub async fn download(&self, file: &RemoteFile, offset: u64) -> Result<Response> {
        send(self.get(file.url.clone()).header("range", format!("bytes={offset}-")), &file.name).await
    }

    fn get(&self, url: Url) -> RequestBuilder {
        let request = self.client.get(url);
        match &self.token {
            Some(token) => request.bearer_auth(token),
            None => request,
        }
    }

    fn url(&self, parts: &[&str]) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(parts);
        }
        url
    }
}

impl TreeEntry {
    fn is_gguf(&self) -> bool {
        self.path.to_lowercase().rsplit('.').next() == Some("gguf")
    }
}

pub fn is_projector(path: &str) -> bool {
    path.to_lowercase().contains("mmproj")
}

/// Splits a source into its repository, its revision and the parts of its path.
fn parse(source: &str) -> Result<([&str; 2], &str, Vec<&str>)> {
    let path = source.trim_start_matches(HUB).split('?').next().unwrap_or_default();
    let parts: Vec<_> = path.split('/').filter(|part| !part.is_empty()).collect();
    Ok(match parts[..] {
        [owner, repo, "resolve" | "blob", revision, ref file @ ..] => {
            ([owner, repo], revision, file.to_vec())
        }
        [owner, repo, ref file @ ..] if !owner.contains([':', '~']) && !owner.starts_with('.') => {
            ([owner, repo], "main", file.to_vec())
        }
        _ => bail!("{source} is neither a file here nor OWNER/REPO/FILE.gguf on Hugging Face"),
    })
}

fn repo_of(source: &str) -> Vec<&str> {
    source.trim_start_matches(HUB).split('/').filter(|part| !part.is_empty()).collect()
}

async fn read_small(request: RequestBuilder, name: &str) -> Result<Vec<u8>> {
    let mut response = send(request, name).await?;
    let mut content = Vec::new();
    while let Some(chunk) = response.chunk().await.context("the download was interrupted")? {
        content.extend(chunk);
        ensure!(content.len() <= MAX_SMALL_FILE_BYTES, "{name} is over 64 MiB");
    }
    Ok(content)
}

async fn send(request: RequestBuilder, what: &str) -> Result<Response> {
    let response = request.send().await.context("cannot reach Hugging Face")?;
    match response.status() {
        status if status.is_success() => Ok(response),
        status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
            bail!(
                "Hugging Face refused {what} ({status}): the name is wrong, or it needs HF_TOKEN, or this network blocks it"
            )
        }
        status => bail!("Hugging Face answered {status} for {what}"),
    }
}

fn choose(entries: Vec<TreeEntry>, wanted: &str) -> Result<(String, Lfs)> {
    let mut models: Vec<_> = entries
        .into_iter()
        .filter(|entry| entry.is_gguf() && (!wanted.is_empty() || !is_projector(&entry.path)))
        .filter_map(|entry| Some((entry.path, entry.lfs?)))
        .collect();
    let found = match wanted {
        "" if models.len() == 1 => Some(0),
        "" => models.iter().position(|(path, _)| path.to_lowercase().contains(PREFERRED)),
        wanted => models.iter().position(|(path, _)| path.eq_ignore_ascii_case(wanted)),
    };
    ensure!(!models.is_empty(), "it holds no GGUF file");
    let Some(index) = found else {
        bail!("name one of its files: {}", text::list(models.iter().map(|(path, _)| path)))
    };
    let (path, lfs) = models.swap_remove(index);
    ensure!(!path.contains("-of-000"), "{path} is one part of a split model; name a model that is one file");
    Ok((path, lfs))
}

#[cfg(test)]
#[tokio::test(start_paused = true)]
async fn the_hub_has_15_seconds_to_connect_and_5_minutes_to_send_more() {
    use crate::testing::timeouts::{Silent, timed};
    for (server, limit) in [(Silent::at_connecting(), 15), (Silent::after_connecting(), 300)] {
        let address = format!("http://{}", server.address);
        let hub = Hub::new(&[("HF_ENDPOINT", address.as_str())].into_iter().collect()).unwrap();
        let (found, seconds) = timed(hub.find("owner/repo")).await;
        assert_eq!((found.is_err(), seconds), (true, limit));
    }
}
