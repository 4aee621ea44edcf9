//! The `Memory1` D-Bus interface: an agent's memory files and their history.

use std::sync::Arc;

use zbus::interface;
use zbus::object_server::SignalEmitter;

use super::{Dict, Error};
use crate::action::Dispatcher;
use crate::base::protocol::{self, Caller, Change, MemoryFile};
use crate::store::memfs::{self, Author, Edit, MemFs, MemPath, Store};

pub struct Memory1 {
    pub memory: MemFs,
    pub dispatcher: Arc<Dispatcher>,
}

#[interface(
    name = "org.souveraine.Memory1",
    proxy(default_service = "org.souveraine.Service1", visibility = "pub")
)]
impl Memory1 {
    /// The files in and below a folder ("" is all): path and description (s), tags (as),
    /// read_only (b), length (x), and limit (x) where there is one.
    async fn list(&self, folder: &str) -> Result<Vec<Dict<MemoryFile>>, Error> {
        let folder = memfs::folder(folder)?;
        Ok(self.memory.with(move |store| store.list(&folder)).await?.into_iter().map(Dict).collect())
    }

    /// A file with its frontmatter. In every path, ".md" may be left out.
    async fn read(&self, path: &str) -> Result<String, Error> {
        let path = MemPath::parse(path)?;
        Ok(self.memory.with(move |store| store.read(&path)).await?)
    }

    /// Replaces a file's body, and merges any frontmatter in the text into the file's.
    /// Returns the signed commit once it is on disk, or "" if nothing changed.
    async fn write(&self, path: &str, text: String) -> Result<String, Error> {
        self.edit(path, Edit::Write(text)).await
    }

    /// Adds lines to a file, which need not exist. Returns as Write does.
    async fn append(&self, path: &str, text: String) -> Result<String, Error> {
        self.edit(path, Edit::Append(text)).await
    }

    /// Removes a file; its history stays. Returns as Write does.
    async fn delete(&self, path: &str) -> Result<String, Error> {
        self.edit(path, Edit::Delete).await
    }

    /// The newest commits to a file ("" is all memory): commit, time, author and summary (s),
    /// turn (s) where the agent made it, and outside (as), the outside text that the turn had read.
    async fn log(&self, path: &str, limit: u32) -> Result<Vec<Dict<Change>>, Error> {
        let path = (!path.is_empty()).then(|| MemPath::parse(path)).transpose()?;
        let changes = self.memory.with(move |store| store.log(path.as_ref(), limit as usize)).await?;
        Ok(changes.into_iter().map(Dict).collect())
    }

    /// What a commit changed, as a unified diff.
    async fn diff(&self, commit: String) -> Result<String, Error> {
        Ok(self.memory.with(move |store| store.diff(&commit)).await?)
    }

    /// Takes one change back, by its commit or the start of it, and returns the new commit.
    /// It fails with Conflict if the same lines have changed since.
    async fn revert(&self, commit: String) -> Result<String, Error> {
        let target = commit.clone();
        self.change("memory.revert", &target, move |store| store.revert(&commit, &Author::Owner).map(Some))
            .await
    }

    /// Memory has a new last commit.
    #[zbus(signal)]
    pub async fn committed(emitter: &SignalEmitter<'_>, commit: &str) -> zbus::Result<()>;
}

impl Memory1 {
    async fn edit(&self, path: &str, edit: Edit) -> Result<String, Error> {
        let method = edit.method();
        let file = MemPath::parse(path)?;
        self.change(method, path, move |store| store.edit(&file, &edit, &Author::Owner)).await
    }

    /// Returns the commit that `change` made, or `""` if it made none.
    async fn change(
        &self,
        method: &str,
        target: &str,
        mut change: impl FnMut(&mut Store) -> protocol::Result<Option<String>> + Send + 'static,
    ) -> Result<String, Error> {
        let change = move |store: &mut Store| Ok(((), change(store)?));
        let ((), commit) =
            self.dispatcher.change_memory(&Caller::Owner, &self.memory, method, target, change).await?;
        Ok(commit.unwrap_or_default())
    }
}
