//! Imports an agent from a file, or clones it from a git remote that another device syncs with.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::os::fd::AsRawFd;
use std::sync::Arc;

use git2::Oid;

use super::agent_file::ImportOptions;
use super::remote::{self, Remote, SHARED};
use super::staging::{StagedAgent, StagingArea};
use super::{Continuity, agent_file, archive, chat_export, encrypted, workspace};
use crate::base::nervous::Event;
use crate::base::protocol::{AgentId, Cloned, Error, ImportedAgent, ImportedConversations, Result};
use crate::base::sync::blocking;
use crate::mind::agent::{Agent, Label};
use crate::store::memfs::{self, Manifest, RepoKind};

const GZIP: [u8; 2] = [0x1f, 0x8b];

impl Continuity {
    /// Imports a Souveraine archive, a Letta agent file, or a folder of OpenClaw or Hermes.
    pub async fn import(&self, file: File) -> Result<Vec<ImportedAgent>> {
        if file.metadata()?.is_dir() {
            let dir = std::fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
            let _busy = self.busy.lock().await;
            let staging = self.staging().await;
            return Ok(vec![
                self.register_staged(blocking(move || workspace::read(&staging, &dir)).await?).await?,
            ]);
        }
        let (is_archive, file) = blocking(move || {
            let mut file = BufReader::new(file);
            Result::Ok((file.fill_buf()?.starts_with(&GZIP), file))
        })
        .await?;
        if !is_archive {
            return self.import_agent_file(file, ImportOptions::default()).await;
        }
        let _busy = self.busy.lock().await;
        let staging = self.staging().await;
        let taken: Vec<_> = self.registry.all().iter().map(|agent| agent.id.clone()).collect();
        let staged = blocking(move || archive::read(&staging, file, &taken)).await?;
        Ok(vec![self.register_staged(staged).await?])
    }

    pub async fn import_agent_file(
        &self,
        file: impl Read + Send + 'static,
        options: ImportOptions,
    ) -> Result<Vec<ImportedAgent>> {
        let _busy = self.busy.lock().await;
        let staging = self.staging().await;
        let app = options.app.clone();
        let mut all = Vec::new();
        for staged in blocking(move || agent_file::read(&staging, file, &options)).await? {
            let imported = self
                .registry
                .register(staged.profile.clone(), None, |profile| staged.move_into_place(profile))
                .await?;
            let agent = self.registry.find(&imported.id)?;
            let ids = agent.records.ids().await?;
            if let Some(app) = &app {
                for id in ids {
                    let is_usual = agent.records.current().as_ref() == Some(&id);
                    let label = Label { app: app.clone(), is_usual, ..Label::default() };
                    agent.labels.try_change(|all| all.insert(id, label)).await.1?;
                }
            }
            all.push(imported);
        }
        Ok(all)
    }

    /// Adds the conversations in an export of ChatGPT or Claude, as far as they are new.
    pub async fn import_conversations(&self, agent: Arc<Agent>, file: File) -> Result<ImportedConversations> {
        let _busy = self.busy.lock().await;
        agent.records.upgrade().await?;
        let scratch = self.base.folder.root().to_owned();
        let imported = blocking(move || chat_export::import(&agent, file, &scratch)).await;
        self.base.event_bus.publish(&Event::Unindexed);
        imported
    }

    /// Clones an agent from a git remote. It keeps its id and name, and gets a new seed for this device.
    pub async fn clone_from(&self, url: String, recovery_key: Option<&str>) -> Result<Cloned> {
        let _busy = self.busy.lock().await;
        let remote = self.remote_at(url).await;
        let staging = self.staging().await;
        let dir = staging.scratch();
        blocking(move || memfs::init_scratch(&dir)).await?;
        let branches = remote.branches(&staging.scratch()).await?;
        if branches.contains_key(encrypted::LOG) {
            drop(staging);
            return Box::pin(self.clone_encrypted(remote, branches, recovery_key)).await;
        }
        if recovery_key.is_some() {
            return Err(Error::InvalidArgument(
                "that remote is not encrypted, so it has no recovery key".into(),
            ));
        }
        self.clone_plain(staging, remote, remote::tips(&branches)).await.map(Cloned::Arrived)
    }

    async fn clone_plain(
        &self,
        staging: Arc<StagingArea>,
        remote: Remote,
        tips: [Option<Oid>; 2],
    ) -> Result<ImportedAgent> {
        let scratch = staging.scratch();
        for tip in tips.into_iter().flatten() {
            remote.fetch(&scratch, tip).await?;
        }
        let staged = blocking(move || {
            let manifest = tips[0].and_then(|tip| Manifest::at(&scratch, tip)).ok_or_else(|| {
                Error::NotFound(format!(
                    "{} holds no agent; first run `memory sync URL` on the device that has it",
                    remote::without_credentials(&remote.url)
                ))
            })?;
            let mut profile = staging.profile(&manifest.name)?;
            profile.id = manifest.id;
            let mut staged = StagedAgent::new(&staging, profile, None)?;
            for ((repo_kind, _), tip) in SHARED.into_iter().zip(tips).filter(|(_, tip)| tip.is_some()) {
                for device in
                    staged.import_history(repo_kind, &memfs::bundle(&scratch, tip)?.unwrap_or_default())?
                {
                    staged.note(format!("Commits from {device} are trusted, since it signed this history."));
                }
            }
            staged.store.repo(RepoKind::Main).set_remote(&remote.url)?;
            staged.note("Conversations, schedules and private/ stay on the device that has them.");
            Result::Ok(staged)
        });
        self.register_staged(staged.await?).await
    }

    pub(super) async fn staging(&self) -> Arc<StagingArea> {
        let base = self.base.clone();
        blocking(move || StagingArea::open(base)).await
    }

    /// Registers a staged agent. On a new device, it replaces the default agent if that has never been used.
    pub(super) async fn register_staged(&self, staged: StagedAgent) -> Result<ImportedAgent> {
        let unused = self.registry.unused().await;
        let imported = self
            .registry
            .register(staged.profile.clone(), unused.as_ref(), |profile| staged.move_into_place(profile))
            .await?;
        self.replace_unused(&imported.id).await.map(|()| imported)
    }

    /// Replaces an unused default agent with `imported`. This is an import's last step, which an interruption
    /// may have left undone.
    pub async fn replace_unused(&self, imported: &AgentId) -> Result<()> {
        if let Some(unused) = self.registry.unused().await.filter(|unused| unused != imported) {
            self.registry.make_default(imported).await?;
            self.registry.delete(&unused).await?;
        }
        Ok(())
    }
}
