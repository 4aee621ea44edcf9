//! File operations that survive a power cut, with errors that name the path.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;
use std::time::SystemTime;

use sha2::{Digest, Sha256};
use tokio::io::{AsyncRead, AsyncReadExt};

/// The name prefix of the temporary files that `replace` writes before renaming them.
pub const DRAFT_PREFIX: &str = ".souveraine-draft-";

const MAX_LINKS: usize = 40;

pub trait At<T> {
    /// Adds the path to an error's message.
    fn at(self, path: &Path) -> io::Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> io::Result<T> {
        self.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))
    }
}

/// Turns "not found" into `None`.
pub fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Reads all of `source`, or returns `None` if it has more than `max` bytes. It may be endless, as `/dev/zero` is.
pub fn read_at_most(source: impl Read, max: usize) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    let count = source.take(max as u64 + 1).read_to_end(&mut bytes)?;
    Ok((count <= max).then_some(bytes))
}

/// Like `read_at_most`, for the output of a child process. A pipe that was not asked for is empty.
pub async fn read_pipe_at_most(
    pipe: Option<impl AsyncRead + Unpin>,
    max: usize,
) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(max as u64 + 1).read_to_end(&mut bytes).await?;
    }
    Ok((bytes.len() <= max).then_some(bytes))
}

pub fn read_text(path: &Path) -> io::Result<Option<String>> {
    optional(fs::read_to_string(path)).at(path)
}

/// Lists the paths in a folder, sorted. A missing folder counts as empty.
pub fn children(dir: &Path) -> io::Result<Vec<PathBuf>> {
    Ok(typed_children(dir)?.into_iter().map(|(path, _)| path).collect())
}

/// Like `children`, with the type of each, which the listing gives without a `stat`. A link is not followed.
pub fn typed_children(dir: &Path) -> io::Result<Vec<(PathBuf, fs::FileType)>> {
    let mut children = Vec::new();
    for entry in optional(fs::read_dir(dir)).at(dir)?.into_iter().flatten() {
        let entry = entry.at(dir)?;
        children.extend(optional(entry.file_type()).at(dir)?.map(|kind| (entry.path(), kind)));
    }
    // Compare as bytes, to avoid parsing both paths in each comparison.
    children.sort_unstable_by(|(a, _), (b, _)| a.as_os_str().cmp(b.as_os_str()));
    Ok(children)
}

/// Creates a folder and its parents with mode 0700.
pub fn create_dirs(dir: &Path) -> io::Result<()> {
    create_dirs_with(dir, 0o700)
}

pub fn create_dirs_with(dir: &Path, mode: u32) -> io::Result<()> {
    if dir.is_dir() {
        return Ok(());
    }
    create_dirs_with(parent(dir), mode)?;
    DirBuilder::new().recursive(true).mode(mode).create(dir).at(dir)?;
    sync_parent(dir)
}

/// Writes `content` to `path` atomically and durably, with mode 0600.
pub fn replace(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    replace_with(path, content.as_ref(), File::sync_data)
}

/// Like `replace`, but sets the modification time before the rename, so the file never shows another time.
pub fn replace_dated(path: &Path, content: impl AsRef<[u8]>, modified: SystemTime) -> io::Result<()> {
    replace_with(path, content.as_ref(), |draft| draft.set_modified(modified).and_then(|()| draft.sync_all()))
}

/// Like `replace`, for a file that exists and is to keep its modification time.
pub fn replace_keeping_time(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    replace_dated(path, content, path.metadata().and_then(|file| file.modified()).at(path)?)
}

/// Like `replace`, but makes the file executable before the rename.
pub fn replace_executable(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    replace_with(path, content.as_ref(), |draft| {
        draft.set_permissions(Permissions::from_mode(0o700)).and_then(|()| draft.sync_all())
    })
}

fn replace_with(path: &Path, content: &[u8], finish: impl Fn(&File) -> io::Result<()>) -> io::Result<()> {
    create_dirs(parent(path))?;
    let write = || {
        let mut draft = tempfile::Builder::new().prefix(draft_prefix()).tempfile_in(parent(path))?;
        draft.write_all(content)?;
        finish(draft.as_file())?;
        draft.persist(path)?;
        Ok(())
    };
    write().at(path)?;
    sync_parent(path)
}

/// Returns the name prefix of this process's drafts, which tells them from those that a killed one has left.
pub fn draft_prefix() -> &'static str {
    static PREFIX: LazyLock<String> =
        LazyLock::new(|| format!("{DRAFT_PREFIX}{}", uuid::Uuid::new_v4().simple()));
    &PREFIX
}

pub fn is_draft(path: &Path) -> bool {
    name_starts_with(path, DRAFT_PREFIX)
}

/// Whether this is another process's draft. In the data folder, which has one writer, nothing will finish it.
pub fn is_leftover(path: &Path) -> bool {
    is_draft(path) && !name_starts_with(path, draft_prefix())
}

pub fn name_starts_with(path: &Path, prefix: &str) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
}

pub fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path).at(path).and_then(|()| sync_parent(path))
}

/// Renames a file or folder durably.
pub fn relocate(from: &Path, to: &Path) -> io::Result<()> {
    create_dirs(parent(to))?;
    fs::rename(from, to).at(from)?;
    sync_parent(from).and_then(|()| sync_parent(to))
}

/// Whether `file` has this extension and is not hidden, as editors' temporary files are.
pub fn is_visible_with(file: &Path, extension: &str) -> bool {
    !name_starts_with(file, ".")
        && file.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

/// Resolves symlinks and `..` as the kernel would, even if the end of the path does not exist yet.
pub fn resolve(path: &Path) -> PathBuf {
    resolve_given("/".as_ref(), path)
}

/// Like `resolve`, but it saves the work on a folder of `path` that is `resolved` already.
pub fn resolve_given(resolved: &Path, path: &Path) -> PathBuf {
    let (start, rest) = path.strip_prefix(resolved).map_or(("/".as_ref(), path), |rest| (resolved, rest));
    let (mut real, mut rest) = (start.to_owned(), rest.to_owned());
    let mut links = 0;
    loop {
        let mut parts = rest.components();
        let Some(part) = parts.next() else { return real };
        let mut after = parts.as_path().to_owned();
        match part {
            Component::CurDir | Component::Prefix(_) => {}
            Component::RootDir => real = "/".into(),
            Component::ParentDir => drop(real.pop()),
            Component::Normal(name) => match real.join(name).read_link() {
                Ok(target) if links < MAX_LINKS => {
                    after = target.join(after);
                    links += 1;
                }
                // A symlink left unresolved is refused when the file is opened.
                _ => real.push(name),
            },
        }
        rest = after;
    }
}

/// Returns the SHA-256 hash of `content` in hex.
pub fn sha256_hex(content: &[u8]) -> String {
    crate::base::text::hex(&Sha256::digest(content))
}

pub fn is_sha256_hex(text: &[u8]) -> bool {
    text.len() == 64 && text.iter().all(u8::is_ascii_hexdigit)
}

/// Makes the creation, renaming or removal of `path` durable.
pub fn sync_parent(path: &Path) -> io::Result<()> {
    sync(parent(path))
}

/// Calls `fsync` on a file or a folder.
pub fn sync(path: &Path) -> io::Result<()> {
    File::open(path).and_then(|file| file.sync_all()).at(path)
}

/// Calls `fsync` on `path` and everything below it, for files that a library wrote without syncing.
pub fn sync_tree(path: &Path) -> io::Result<()> {
    for entry in ignore::WalkBuilder::new(path).standard_filters(false).build() {
        sync(entry.map_err(io::Error::other)?.path())?;
    }
    sync_parent(path)
}

fn parent(path: &Path) -> &Path {
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty());
    parent.unwrap_or(Path::new("."))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use inotify::{EventMask, Inotify, WatchMask};

    use super::*;

    #[test]
    fn a_dated_file_has_its_time_before_it_has_its_name() {
        let dir = tempfile::tempdir().unwrap();
        let mut inotify = Inotify::init().unwrap();
        let file = dir.path().join("job.md");
        let time = SystemTime::UNIX_EPOCH + Duration::from_hours(24);
        inotify.watches().add(&dir, WatchMask::MOVED_TO | WatchMask::MODIFY | WatchMask::ATTRIB).unwrap();

        replace_dated(&file, "text", time).unwrap();

        let mut buffer = [0; 4096];
        let events = inotify.read_events(&mut buffer).unwrap().filter(|event| event.name == file.file_name());
        assert_eq!(events.map(|event| event.mask).collect::<Vec<_>>(), [EventMask::MOVED_TO]);
        assert_eq!(file.metadata().unwrap().modified().unwrap(), time);
    }
}
